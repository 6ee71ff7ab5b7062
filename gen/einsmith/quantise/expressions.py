"""Build the nodes of an integer formula, and track the bounds of its values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import F32, F64, I32, I64, Dtype
from einsmith.model.formula import Bounds, Expression, Fold, Function, Literal
from einsmith.model.ranges import Range, limits

Argument = Expression | int | float  # a number is a literal: i32 or f32 unless the node says


def _node(argument: Argument, dtype: Dtype | None = None) -> Expression:
    if isinstance(argument, int | float):
        return Literal(argument, dtype or (I32 if isinstance(argument, int) else F32))
    return argument


def fold(
    operation: str,
    *arguments: Argument,
    dtype: Dtype = I32,
    over: tuple[str, ...] = (),
    by: str = "add",
) -> Fold:
    arithmetic = Arithmetic((dtype,) * len(arguments), operation, by, dtype, dtype)
    return Fold(arithmetic, over, tuple(_node(argument, dtype) for argument in arguments))


def reduced(by: str, over: tuple[str, ...], value: Expression, dtype: Dtype = I32) -> Fold:
    return fold("mul", value, dtype=dtype, over=over, by=by)


def call(name: str, *arguments: Argument) -> Function:
    return Function(name, tuple(map(_node, arguments)))


def is_number(value: Argument, number: float) -> bool:
    return (value.value if isinstance(value, Literal) else value) == number


def shifted(operation: str, value: Expression, amount: Argument, dtype: Dtype = I32) -> Expression:
    """`value` plus or minus `amount`, which is left out if it is 0."""
    return value if is_number(amount, 0) else fold(operation, value, amount, dtype=dtype)


def stored(value: Expression, dtype: Dtype) -> Fold:
    """`value` converted, as a statement's right side."""
    if isinstance(value, Fold) and value.dtype == value.arithmetic.accumulator:
        return replace(value, arithmetic=replace(value.arithmetic, result=dtype))
    work = value.dtype.working
    return Fold(Arithmetic((value.dtype,), "mul", "add", work, dtype), (), (value,))


def converted(value: Expression, dtype: Dtype) -> Expression:
    return value if value.dtype == dtype else fold("mul", value, dtype=dtype)


def clamped(value: Expression, least: Argument, most: Argument, dtype: Dtype = I32) -> Fold:
    return fold("min", fold("max", value, least, dtype=dtype), most, dtype=dtype)


def holding(bounds: Range) -> Dtype:
    """The narrowest of i32, i64 and f64 that holds these bounds."""
    return next((dtype for dtype in (I32, I64) if bounds.fits(dtype)), F64)


@dataclass(frozen=True)
class Total:
    """An integer expression, with proved bounds on its value."""

    value: Expression  # an f64 one is exact up to 2**53, and rounded beyond
    bounds: Range

    @property
    def is_i32(self) -> bool:
        return self.value.dtype.size <= I32.size

    def plus(self, term: Expression, bounds: Range) -> Total:
        both = self.bounds.plus(bounds)
        dtype = holding(Range.of([*both, *self.bounds]))
        return Total(shifted("add", converted(self.value, dtype), term, dtype), both)

    def saturated(self) -> Total:
        """The nearest i32."""
        if self.is_i32:
            return self
        inside = clamped(self.value, *limits(I32), self.value.dtype)
        return Total(converted(inside, I32), limits(I32))


def sum_of_products(
    factors: Sequence[Expression],
    over: tuple[str, ...],
    term: Range,
    bounds: Range,
    ranges: tuple[Bounds, ...] = (),
) -> Total:
    """The sum of a product of `factors`, each of whose terms lies within `term`."""
    dtype = holding(bounds)
    work = I32 if dtype == I32 or term.fits(I32) else I64
    whole = I32 if dtype == I32 else I64
    how = Arithmetic((work,) * len(factors), "mul", "add", whole, whole)
    wrapped = Fold(how, over, tuple(factors), ranges)
    if dtype != F64:
        return Total(wrapped, bounds)
    # The i64 sum is right but for a multiple of 2**64. A sum in f64 is near enough to tell which,
    # in whatever order it is taken, so the result is the same on every target.
    low = converted(wrapped, F64)
    near = replace(fold("mul", *factors, dtype=F64, over=over), ranges=ranges)
    lost = fold("sub", near, low, dtype=F64)
    carries = call("rescale_float", 1, converted(fold("mul", lost, 2.0**-64, dtype=F64), F32))
    return Total(fold("add", low, fold("mul", carries, 2.0**64, dtype=F64), dtype=F64), bounds)
