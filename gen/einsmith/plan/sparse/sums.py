"""Build the straight-line blocks of sparse products: loads, and additions to accumulators."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Clear, Form, Load, Op, Update, Value, Vector
from einsmith.plan.microkernel.ssa import SsaBlock


@dataclass
class Sums(SsaBlock):
    """A block that adds products to accumulators, and declares each at its first use."""

    begun: set[Value] = field(default_factory=set)  # the accumulators that are declared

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
        load = Load(name, form, type, index, count)
        return self.define(self.fresh(f"{name[0]}_", type), load, kept and type.width > 0)

    def apply(self, word: str, *operands: Value, indices: tuple[int, ...] = ()) -> Value:
        type = operands[0].type
        return self.define(self.fresh("v", type), Op(word, type, operands, indices))

    def zero(self, type: Vector) -> Value:
        return self.finished(self.values.setdefault(type, self.fresh("zero", type)))

    def finished(self, total: Value) -> Value:
        """The sum, which is 0 if nothing was added to it."""
        if total not in self.begun:
            self.begun.add(total)
            self.steps.append(Clear(total))
        return total

    def add(self, total: Value, factors: Sequence[Value], negated: bool = False) -> None:
        """Add a product of one to three factors to a sum, or take it away."""
        type = total.type
        if len(factors) > (1 if negated else 2):
            self.add(total, [self.apply("mul", *factors[:2]), *factors[2:]], negated)
        elif negated:
            self.steps.append(Update(self.finished(total), Op("sub", type, (total, *factors))))
        elif total not in self.begun:
            self.begun.add(total)
            first = Op("mul", type, tuple(factors)) if factors[1:] else factors[0]
            self.steps.append(Update(total, first, declares=True))
        else:
            word = "madd" if factors[1:] else "add"
            self.steps.append(Update(total, Op(word, type, (*factors, total))))
