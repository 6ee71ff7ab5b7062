"""Formulas, the one description of what a kernel computes. A pattern is shorthand for one.

Every node has a dtype and an exact meaning, so nothing after the reader consults the rules.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.matrices import MATRIX_FUNCTIONS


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
class Division:
    """Part of a subscript: `h/3`, which rounds down, or `i%4`, which is never negative."""

    dividend: Subscript
    divisor: int  # at least 2
    remainder: bool = False


@dataclass(frozen=True)
class Subscript:
    """`offset`, plus multiples of indices, of elements of index operands, and of divisions.

    An index operand is a Lookup only in the bound of a range, as in `ptr[r+1]`.
    """

    terms: tuple[tuple[Term, int], ...]
    offset: int = 0

    @property
    def plain(self) -> str | None:
        """The index, if that is all there is."""
        match self.terms, self.offset:
            case ((str(index), 1),), 0:
                return index
        return None

    @property
    def leaves(self) -> Iterator[str | Element]:
        """Its indices and index operands, with those within divisions."""
        for term, _ in self.terms:
            yield from term.dividend.leaves if isinstance(term, Division) else (term,)

    @property
    def index_operands(self) -> tuple[Element, ...]:
        return tuple(x for x in self.leaves if not isinstance(x, str))

    @property
    def indices(self) -> tuple[str, ...]:
        return tuple(y for x in self.leaves for y in ((x,) if isinstance(x, str) else x.indices))

    def with_leaves(self, change: Callable[[str | Element], str | Element]) -> Subscript:
        def changed(term: Term) -> Term:
            if isinstance(term, Division):
                return replace(term, dividend=term.dividend.with_leaves(change))
            return change(term)

        return Subscript(tuple((changed(x), times) for x, times in self.terms), self.offset)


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
    def index_operands(self) -> tuple[Element, ...]:
        return tuple(x for subscript in self.subscripts for x in subscript.index_operands)

    @property
    def indices(self) -> tuple[str, ...]:
        return tuple(x for subscript in self.subscripts for x in subscript.indices)


@dataclass(frozen=True)
class Position:
    """`index(i)`: a subscript's value, converted to `dtype`. With `is_delta` it is instead 1 where
    that value is 0, and 0 elsewhere, so `delta(i,j)` has the subscript `i - j`."""

    subscript: Subscript
    dtype: Dtype
    is_delta: bool = False

    @property
    def indices(self) -> tuple[str, ...]:
        return self.subscript.indices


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


class Bounds(NamedTuple):
    """Keeps a summed index from `start` up to, but not including, `stop`.

    Both must lie from 0 to the index's size, or the kernel returns an error and writes nothing.
    They may hold the indices that the reduction lists before this one.
    """

    letter: str
    start: Subscript
    stop: Subscript


@dataclass(frozen=True)
class Fold:
    """An operation on its arguments, reduced over `summed`, just as `Arithmetic` says.

    So a product, a sum of terms, an op such as `max(x[i], 0)` and a conversion are each one. The
    operations within floating-point sums of products may be done in any order.
    """

    arithmetic: Arithmetic
    summed: tuple[str, ...]
    arguments: tuple[Expression, ...]
    ranges: tuple[Bounds, ...] = ()  # nothing outside them is read, or counted by a mean

    @property
    def dtype(self) -> Dtype:
        return self.arithmetic.result

    @property
    def bounds(self) -> tuple[Subscript, ...]:
        return tuple(x for _, start, stop in self.ranges for x in (start, stop))


Element = Access | Lookup
Term = str | Element | Division
Expression = Access | Lookup | Position | Literal | Function | Fold


def elements(expression: Expression) -> Iterator[Element]:
    """The elements that `expression` reads, from left to right, index operands included."""
    match expression:
        case Access():
            yield expression
        case Lookup():
            yield expression
            yield from expression.index_operands
        case Position():
            yield from expression.subscript.index_operands
        case Function() | Fold():
            for bound in expression.bounds if isinstance(expression, Fold) else ():
                yield from bound.index_operands
            for argument in expression.arguments:
                yield from elements(argument)


def written_indices(expression: Expression) -> Iterator[str]:
    """Every index in it, summed ones too, from left to right and with repeats."""
    if isinstance(expression, Element | Position):
        yield from expression.indices
    elif isinstance(expression, Function | Fold):
        for letter, start, stop in expression.ranges if isinstance(expression, Fold) else ():
            yield from (letter, *start.indices, *stop.indices)
        for argument in expression.arguments:
            yield from written_indices(argument)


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
        case Access() | Lookup() | Position():
            return tuple(dict.fromkeys(expression.indices))
        case Literal():
            return ()
    found = [x for argument in expression.arguments for x in free_indices(argument)]
    if isinstance(expression, Function):
        return tuple(dict.fromkeys(found))
    if expression.ranges:
        found[:0] = (x for bound in expression.bounds for x in bound.indices)
    return tuple(x for x in dict.fromkeys(found) if x not in expression.summed)


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """`expression` with `change` applied to every node, from the leaves up."""
    if isinstance(expression, Function | Fold):
        arguments = tuple(rewritten(argument, change) for argument in expression.arguments)
        expression = replace(expression, arguments=arguments)
    return change(expression)


class ForLoop(NamedTuple):
    """`for t { ... }`. Neighbouring statements that have the same one run in it together."""

    letter: str
    reverse: bool
    number: int  # which tells it from the formula's other loops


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
    # Those around it, from the outermost. Their letters have one value each time that it runs.
    loops: tuple[ForLoop, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Requirement(Statement):
    """`require`. Its target is a bool temporary with no axes, which nothing reads. If that comes
    out false, the kernel returns ES_ERROR_REQUIRE."""


@dataclass(frozen=True)
class MatrixStatement(Statement):
    """Gives a temporary a function of model.matrices, of the matrices in one element.

    The value is that element, converted to the target's dtype. Its last two subscripts are letters
    that nothing else has, and which span the matrix. The target has the letters of the element's
    other subscripts, less those of the loops, and then the result's axes. It stands just before
    the first statement that reads it, and no other statement writes it.
    """

    function: str = field(kw_only=True)

    @property
    def matrix(self) -> Element:
        (element,) = self.value.arguments
        assert isinstance(element, Element)
        return element

    @property
    def axes(self) -> tuple[str, str]:
        """The letters of the matrix's rows and of its columns."""
        row, column = self.matrix.indices[-2:]
        return row, column

    @property
    def batch(self) -> tuple[str, ...]:
        return self.target.indices[: -MATRIX_FUNCTIONS[self.function].rank or None]


@dataclass(frozen=True)
class Formula:
    statements: tuple[Statement, ...]
    lines: tuple[str, ...]  # the statements as a user would write them, and the braces of loops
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
        """Every index, in order of first appearance on the right sides, then on the left, and then
        in loops. The letters that span the arguments of matrix functions come last."""
        written = [s for s in self.statements if not isinstance(s, MatrixStatement)]
        found = (
            *self.lettering,
            *(x for statement in written for x in written_indices(statement.value)),
            *(x for statement in written for x in statement.target.indices),
            *(loop.letter for statement in written for loop in statement.loops),
            *(x for s in self.matrix_statements for x in (*s.matrix.indices, *s.target.indices)),
        )
        return tuple(dict.fromkeys(found))

    @property
    def has_loops(self) -> bool:
        return any(s.loops for s in self.statements)

    @cached_property
    def matrix_statements(self) -> tuple[MatrixStatement, ...]:
        return tuple(s for s in self.statements if isinstance(s, MatrixStatement))

    def __str__(self) -> str:
        joined = "; ".join(line.strip() for line in self.lines)
        return joined.replace("{;", "{").replace("; }", " }")
