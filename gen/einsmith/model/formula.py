"""Formulas, the one description of what a kernel computes. A pattern is shorthand for one.

Every node has a dtype and an exact meaning, so nothing after the reader consults the rules.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import Dtype, Scalar


@dataclass(frozen=True)
class Access:
    """An operand's element, with an index for each axis: `a[m,k]`. A bare scalar has none."""

    operand: str
    indices: tuple[str, ...]
    dtype: Dtype

    @property
    def subscripts(self) -> tuple[Subscript, ...]:
        return tuple(Subscript(((x, 1),)) for x in self.indices)

    def __str__(self) -> str:
        return f"{self.operand}[{','.join(self.indices)}]"


@dataclass(frozen=True)
class Subscript:
    """`offset`, plus multiples of indices and of elements of index operands."""

    terms: tuple[tuple[str | Access, int], ...]
    offset: int = 0

    @property
    def plain(self) -> str | None:
        """The index, if that is all there is."""
        match self.terms, self.offset:
            case ((str(index), 1),), 0:
                return index
        return None


@dataclass(frozen=True)
class Lookup:
    """An element with some subscript that is no plain index: `x[2*y + r - 1, c]`, `E[ids[t], d]`.

    Outside its shape an operand reads as its `fill`, and a write is dropped. A subscript that
    holds an index operand must lie inside, or the kernel returns an error and writes nothing.
    """

    operand: str
    subscripts: tuple[Subscript, ...]
    dtype: Dtype

    @property
    def index_operands(self) -> tuple[Access, ...]:
        return tuple(x for s in self.subscripts for x, _ in s.terms if isinstance(x, Access))

    @property
    def indices(self) -> tuple[str, ...]:
        found = (x for subscript in self.subscripts for x, _ in subscript.terms)
        return tuple(y for x in found for y in ((x,) if isinstance(x, str) else x.indices))


@dataclass(frozen=True)
class Literal:
    """A number, which its dtype holds exactly."""

    value: Scalar
    dtype: Dtype
    signs: tuple[float, ...] = field(init=False, repr=False)  # so that 0.0 and -0.0 are unequal

    def __post_init__(self) -> None:
        parts = (self.value.real, self.value.imag)
        object.__setattr__(self, "signs", tuple(math.copysign(1, x) for x in parts if x == 0))


@dataclass(frozen=True)
class Function:
    """A call of an elementwise function of model.functions. It has its first argument's dtype."""

    name: str
    arguments: tuple[Expression, ...]

    @property
    def dtype(self) -> Dtype:
        return self.arguments[0].dtype


@dataclass(frozen=True)
class Fold:
    """An operation on its arguments, reduced over `summed`, just as `Arithmetic` says.

    So a product, a sum of terms, an op such as `max(x[i], 0)` and a conversion are each one. The
    operations within floating-point sums of products may be done in any order.
    """

    arithmetic: Arithmetic
    summed: tuple[str, ...]
    arguments: tuple[Expression, ...]

    @property
    def dtype(self) -> Dtype:
        return self.arithmetic.result


Element = Access | Lookup
Expression = Access | Lookup | Literal | Function | Fold


def elements(expression: Expression) -> Iterator[Element]:
    """The elements that `expression` reads, from left to right, index operands included."""
    match expression:
        case Access():
            yield expression
        case Lookup():
            yield expression
            yield from expression.index_operands
        case Function() | Fold():
            for argument in expression.arguments:
                yield from elements(argument)


def is_own_element(read: Element, target: Element) -> bool:
    """Whether a statement reads just the element that it writes, and writes no element twice."""
    terms = [subscript.terms for subscript in target.subscripts]
    one_to_one = all(len(x) <= 1 and all(isinstance(y, str) and n for y, n in x) for x in terms)
    same = (read.operand, read.subscripts) == (target.operand, target.subscripts)
    return same and one_to_one


def reads(expression: Expression, operand: str) -> list[Element]:
    """The elements of `operand` that `expression` reads."""
    return [x for x in elements(expression) if x.operand == operand]


def on_one_axis(uses: Iterable[Element], index: str) -> bool:
    """Whether these elements of one operand all have just this index on the same axis."""
    axes = zip(*(element.subscripts for element in uses), strict=True)
    return any(all(subscript.plain == index for subscript in axis) for axis in axes)


def folds(expression: Expression) -> Iterator[Fold]:
    """Every Fold in `expression`, the outermost first."""
    if isinstance(expression, Fold):
        yield expression
    if isinstance(expression, Fold | Function):
        for argument in expression.arguments:
            yield from folds(argument)


def free_indices(expression: Expression) -> tuple[str, ...]:
    """The indices on which its value depends, in order of first appearance."""
    match expression:
        case Access() | Lookup():
            return tuple(dict.fromkeys(expression.indices))
        case Literal():
            return ()
    summed = expression.summed if isinstance(expression, Fold) else ()
    found = (x for argument in expression.arguments for x in free_indices(argument))
    return tuple(x for x in dict.fromkeys(found) if x not in summed)


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """`expression` with `change` applied to every node, from the leaves up."""
    if isinstance(expression, Function | Fold):
        arguments = tuple(rewritten(argument, change) for argument in expression.arguments)
        expression = replace(expression, arguments=arguments)
    return change(expression)


@dataclass(frozen=True)
class Statement:
    """`target = value`, or with `accumulate`, the old target joined by the value's reduction.

    The value has the target's dtype, and is read as it was before the statement. It is the same
    all along an index that only the target has. Where a Lookup names one element twice, the
    values accumulate, or else the last in the order of its indices stays.
    """

    target: Element
    value: Fold
    accumulate: bool = False


@dataclass(frozen=True)
class Formula:
    statements: tuple[Statement, ...]
    lines: tuple[str, ...]  # the statements as a user would write them
    lettering: tuple[str, ...] = ()  # the indices in the order of `lines`, if since rewritten

    @cached_property
    def reads(self) -> tuple[Element, ...]:
        return tuple(element for s in self.statements for element in elements(s.value))

    @property
    def folds(self) -> Iterator[Fold]:
        return (fold for s in self.statements for fold in folds(s.value))

    @cached_property
    def lookups(self) -> tuple[Lookup, ...]:
        """The distinct ones, read or written."""
        found = (*self.reads, *(statement.target for statement in self.statements))
        return tuple(dict.fromkeys(x for x in found if isinstance(x, Lookup)))

    @cached_property
    def indices(self) -> tuple[str, ...]:
        """Every index, in order of first appearance on the right sides, and then on the left."""
        found = (*self.reads, *(statement.target for statement in self.statements))
        indices = (x for element in found for x in element.indices)
        return tuple(dict.fromkeys((*self.lettering, *indices)))

    def __str__(self) -> str:
        return "; ".join(self.lines)
