"""What a pattern can say: one reduction of one operation on inputs, into another operand."""

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Access, Fold, Formula, Statement

_WRITTEN_AS = {"div_saturate": "div", "min_number": "min", "max_number": "max"}


@dataclass(frozen=True)
class Contraction:
    inputs: tuple[Access, ...]
    target: Access
    arithmetic: Arithmetic
    accumulate: bool = False

    @classmethod
    def of_pattern(
        cls,
        inputs: Sequence[Sequence[str]],
        output: Sequence[str],
        dtypes: Sequence[Dtype],
        arithmetic: Arithmetic,
        accumulate: bool = False,
    ) -> "Contraction":
        """With the inputs `a`, `b`, ... and the result `out`."""
        factors = tuple(
            Access(chr(ord("a") + i), tuple(term), dtypes[i]) for i, term in enumerate(inputs)
        )
        return cls(factors, Access("out", tuple(output), arithmetic.result), arithmetic, accumulate)

    @property
    def dtypes(self) -> tuple[Dtype, ...]:
        """Of the inputs, as they are stored."""
        return tuple(access.dtype for access in self.inputs)

    @property
    def indices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(x for access in self.inputs for x in access.indices))

    @property
    def summed(self) -> tuple[str, ...]:
        return tuple(x for x in self.indices if x not in self.target.indices)

    @property
    def formula(self) -> Formula:
        value = Fold(self.arithmetic, self.summed, self.inputs)
        return Formula((Statement(self.target, value, self.accumulate),), (self._text(),))

    def _text(self) -> str:
        how = self.arithmetic
        op, reduction = (_WRITTEN_AS.get(x, x) for x in (how.operation, how.reduction))
        factors = list(map(str, self.inputs))
        value = " * ".join(factors) if op == "mul" else f"{op}({', '.join(factors)})"
        if reduction != "add" and self.summed:
            value = f"{reduction}({','.join(self.summed)}: {value})"
        if self.accumulate and reduction not in ("add", "mean"):
            return f"{self.target} = {reduction}({self.target}, {value})"
        return f"{self.target} {'+=' if self.accumulate else '='} {value}"
