"""Build a straight run of loads and of additions to some sums."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Clear, Form, Instruction, Read, Step, Update, Value, Vector


@dataclass
class Sums:
    steps: list[Step] = field(default_factory=list)
    begun: set[Value] = field(default_factory=set)  # the sums that are declared
    _made: dict[Hashable, Value] = field(default_factory=dict)
    _count: int = 0

    def _new(self, key: Hashable, stem: str, type: Vector) -> Value:
        self._made[key], self._count = Value(f"{stem}{self._count}", type), self._count + 1
        return self._made[key]

    def read(
        self,
        name: str,
        form: Form,
        type: Vector,
        index: Number,
        count: Number | None = None,
        kept: bool = False,
    ) -> Value:
        """With `kept`, the compiler may not load it again for each use."""
        key = (name, type, index, count)
        if key not in self._made:
            value = self._new(key, f"{name[0]}_", type)
            self.steps.append(Read(value, name, form, index, count, kept and type.width > 0))
        return self._made[key]

    def forget(self, name: str) -> None:
        """Read this view afresh, so that what was read so far need not stay in registers."""
        self._made = {
            key: value
            for key, value in self._made.items()
            if not (isinstance(key, tuple) and key[0] == name)
        }

    def apply(self, word: str, *operands: Value, indices: tuple[int, ...] = ()) -> Value:
        key, type = (None, word, operands, indices), operands[0].type
        if key not in self._made:
            self.steps.append(Instruction(self._new(key, "v", type), word, type, operands, indices))
        return self._made[key]

    def zero(self, type: Vector) -> Value:
        if type not in self._made:
            self.steps.append(Clear(self._new(type, "zero", type)))
        return self._made[type]

    def finished(self, total: Value) -> Value:
        """The sum, which is 0 if nothing was added to it."""
        if total not in self.begun:
            self.begun.add(total)
            self.steps.append(Clear(total))
        return total

    def add(self, total: Value, factors: Sequence[Value], negated: bool = False) -> None:
        """Add a product of one to three factors to a sum, or take it away."""
        if len(factors) > (1 if negated else 2):
            self.add(total, [self.apply("mul", *factors[:2]), *factors[2:]], negated)
        elif negated:
            self.steps.append(Update(self.finished(total), "sub", (total, *factors)))
        elif total not in self.begun:
            self.begun.add(total)
            self.steps.append(Update(total, "mul" if factors[1:] else "", tuple(factors), True))
        else:
            self.steps.append(Update(total, "madd" if factors[1:] else "add", (*factors, total)))
