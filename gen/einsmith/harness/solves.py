"""Recognise the statements that store a matrix function's value, or that solve with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from einsmith.model.formula import (
    Access,
    Expression,
    Fold,
    Function,
    MatrixStatement,
    Statement,
    free_indices,
)
from einsmith.model.matrices import MATRIX_FUNCTIONS

Made = Mapping[str, MatrixStatement]  # by the name of the temporary


@dataclass(frozen=True)
class Result:
    """A statement's value as a function's, times any right sides."""

    made: MatrixStatement
    element: Access  # of the function's value
    negated: bool
    sides: Expression | None = None
    transposed: bool = False  # whether the sides are summed against the value's rows

    @property
    def batch(self) -> tuple[str, ...]:
        return self.element.indices[:-2]

    @property
    def axes(self) -> tuple[str, ...]:
        return self.element.indices[-2:]

    @property
    def summed(self) -> str:
        return self.axes[not self.transposed]

    @property
    def kept(self) -> str:
        return self.axes[self.transposed]


def matrix_temporaries(statements: tuple[Statement, ...]) -> Made:
    return {s.target.operand: s for s in statements if isinstance(s, MatrixStatement)}


def result_of(statement: Statement, made: Made) -> Result | None:
    """What a statement stores, if that is all of such a result and each element once."""
    target = statement.target
    if type(statement) is not Statement or statement.accumulate or not isinstance(target, Access):
        return None
    value, negated = _bare(statement.value)
    found = solve_of(value, made) if isinstance(value, Fold) else _whole_value(value, made)
    if not found or found.element.dtype != target.dtype:
        return None
    fixed = {loop.letter for loop in statement.loops}
    spanned = {*found.batch, *((found.kept,) if found.sides else found.axes)}
    if not spanned <= set(target.indices) - fixed:
        return None
    return replace(found, negated=found.negated != negated)


def solve_of(fold: Fold, made: Made) -> Result | None:
    """A sum of products as an inverse times the other factors."""
    how = fold.arithmetic
    is_product = (how.operation, how.reduction) == ("mul", "add") and len(fold.arguments) > 1
    if not is_product or fold.ranges or {*how.casts, how.accumulator} != {fold.dtype}:
        return None
    for place, factor in enumerate(fold.arguments):
        found = _whole_value(_bare(factor)[0], made)
        if not found or not MATRIX_FUNCTIONS[found.made.function].is_inverse:
            continue
        shared = [x for x in fold.summed if x in found.element.indices]
        if len(shared) != 1 or shared[0] not in found.axes or factor.dtype != fold.dtype:
            continue
        others = fold.arguments[:place] + fold.arguments[place + 1 :]
        summed = tuple(x for x in fold.summed if x not in shared)
        sides = Fold(replace(how, casts=how.casts[1:]), summed, others)
        transposed = shared[0] == found.axes[0]
        found = Result(found.made, found.element, _bare(factor)[1], sides, transposed)
        if found.kept not in free_indices(sides) and found.summed in free_indices(sides):
            return found
    return None


def _whole_value(x: Expression, made: Made) -> Result | None:
    if not (isinstance(x, Access) and x.operand in made and len(set(x.indices)) == len(x.indices)):
        return None
    is_matrix = MATRIX_FUNCTIONS[made[x.operand].function].rank == 2
    return Result(made[x.operand], x, False) if is_matrix else None


def _bare(x: Expression) -> tuple[Expression, bool]:
    """`x` without its signs and copies, and whether that negates it."""
    if isinstance(x, Function) and x.name == "neg":
        inner, negated = _bare(x.arguments[0])
        return inner, not negated
    if isinstance(x, Fold) and not x.summed and len(x.arguments) == 1:
        how = x.arithmetic
        if {*how.casts, how.accumulator, how.result} == {x.arguments[0].dtype}:
            return _bare(x.arguments[0])
    return x, False
