"""Integers with proved bounds, held in the narrowest of i32, i64 and f64 that they fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import F32, F64, I32, I64, Dtype
from einsmith.model.formula import Expression, Fold
from einsmith.read.quantised.trees import call, clamped, converted, fold, shifted
from einsmith.read.ranges import Range, limits


def holding(bounds: Range) -> Dtype:
    return next((dtype for dtype in (I32, I64) if bounds.fits(dtype)), F64)


@dataclass(frozen=True)
class Total:
    value: Expression  # an f64 one is exact up to 2**53, and rounded beyond
    bounds: Range

    @property
    def is_narrow(self) -> bool:
        return self.value.dtype.size <= I32.size

    def plus(self, term: Expression, bounds: Range) -> Total:
        both = self.bounds.plus(bounds)
        dtype = holding(Range.of([*both, *self.bounds]))
        return Total(shifted("add", converted(self.value, dtype), term, dtype), both)

    def saturated(self) -> Total:
        """The nearest i32."""
        if self.is_narrow:
            return self
        inside = clamped(self.value, *limits(I32), self.value.dtype)
        return Total(converted(inside, I32), limits(I32))


def summed(
    factors: Sequence[Expression], over: tuple[str, ...], term: Range, bounds: Range
) -> Total:
    """The sum of a product of `factors`, each of whose terms lies within `term`."""
    dtype = holding(bounds)
    work = I32 if dtype == I32 or term.fits(I32) else I64
    whole = I32 if dtype == I32 else I64
    wrapped = Fold(
        Arithmetic((work,) * len(factors), "mul", "add", whole, whole), over, (*factors,)
    )
    if dtype != F64:
        return Total(wrapped, bounds)
    # The i64 sum is right but for a multiple of 2**64. A sum in f64 is near enough to tell which,
    # in whatever order it is taken, so the result is the same on every target.
    low = converted(wrapped, F64)
    lost = fold("sub", fold("mul", *factors, dtype=F64, over=over), low, dtype=F64)
    carries = call("rescale_float", 1, converted(fold("mul", lost, 2.0**-64, dtype=F64), F32))
    return Total(fold("add", low, fold("mul", carries, 2.0**64, dtype=F64), dtype=F64), bounds)
