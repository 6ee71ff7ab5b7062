"""Sum products of narrow integers in f64, which has vector multiply-adds where i64 has none.

An f64 holds every integer up to 2**53, so a sum that stays below that is exact in any order.
"""

from dataclasses import replace
from math import prod

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import F64, I32, I64
from einsmith.model.formula import Expression, Fold, Literal, Statement, rewritten
from einsmith.model.kernel import FastPath, Kernel
from einsmith.read.ranges import Range, limits

# As a quantised row has it where each product fits 32 bits, and their sum may not.
_WIDENING = Arithmetic((I32, I32), "mul", "add", I64, I64)
_IN_DOUBLES = Arithmetic((F64, F64), "mul", "add", F64, F64)
_TO_I64 = Arithmetic((I64,), "mul", "add", I64, I64)


def in_doubles(kernel: Kernel) -> FastPath | None:
    """The kernel's formula with such sums in f64, or None if it has none."""
    most_terms: dict[tuple[str, ...], int] = {}

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and node.summed and node.arithmetic == _WIDENING):
            return node
        term = _bounds(node.arguments[0]).times(_bounds(node.arguments[1]))
        most = 2**53 // max(term.magnitude, 1)
        sizes = [kernel.sizes[x] for x in node.summed]
        if not term.fits(I32) or prod(x.offset for x in sizes if not x.follows) > most:
            return node
        most = min(most, limits(I32).high)  # so that any size_t holds it
        most_terms[node.summed] = min(most, most_terms.get(node.summed, most))
        return Fold(_TO_I64, (), (replace(node, arithmetic=_IN_DOUBLES),))

    def statement(old: Statement) -> Statement:
        value = rewritten(old.value, change)
        assert isinstance(value, Fold)
        return replace(old, value=value)

    formula = replace(kernel.formula, statements=tuple(map(statement, kernel.formula.statements)))
    return FastPath(formula, tuple(most_terms.items())) if most_terms else None


def _bounds(factor: Expression) -> Range:
    """Of an integer, which may have had a zero point subtracted."""
    if isinstance(factor, Literal):
        return Range.of([factor.value.real])
    if isinstance(factor, Fold) and factor.arithmetic.operation == "sub" and not factor.summed:
        first, *others = map(_bounds, factor.arguments)
        if len(others) == 1 and (difference := first.minus(others[0])).fits(factor.dtype):
            return difference
    return limits(factor.dtype)
