"""The last steps of every quantised statement: scale, add the zero point, clamp and narrow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.dtypes import F32, I32, I64
from einsmith.model.formula import Element, Expression, Fold, Literal
from einsmith.read.quantised.grids import Grid, mapped
from einsmith.read.quantised.multipliers import ONE, Multiplier, gain, parts_of, scaled, wide_scaled
from einsmith.read.quantised.operands import Operands, quantise
from einsmith.read.quantised.totals import Total
from einsmith.read.quantised.trees import call, clamped, converted, fold, is_number, shifted, stored
from einsmith.read.ranges import Range, limits

_ROUNDED = 2**30  # the model rounds a float to an integer of at most this magnitude


@dataclass(frozen=True)
class Result:
    """A quantised target, and the real bounds of its activation."""

    operands: Operands
    target: Element
    least: float = -math.inf
    most: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return (self.least, self.most) != (-math.inf, math.inf)

    def _bound(self, real: float, noun: str) -> Expression | int:
        operands, target = self.operands, self.target
        dtype, rounding = operands.dtype(target), operands.quantisation.rounding
        if math.isinf(real):
            return limits(dtype)[real > 0]
        scale, zero = operands.scale(target), operands.zero(target)
        if isinstance(scale, Grid) and isinstance(zero, Grid):
            grid = mapped(lambda s, z: quantise(real, s, z, dtype, rounding), scale, zero)
            return operands.expression(grid, f"{target.operand}_{noun}", I32)
        return self._rounded(Literal(real, F32), converted(operands.zero_of(target), I32))

    def _rounded(self, real: Expression, zero: Expression | int) -> Expression:
        operands = self.operands
        ties = "away" if operands.quantisation.rounding == "tflite" else "even"
        return call(f"quantise_{ties}", zero, real, operands.scale_of(self.target))

    def clamped(self, value: Expression) -> Fold:
        """From the integer to store, which may be out of range."""
        dtype = self.operands.dtype(self.target)
        bounds = self._bound(self.least, "least"), self._bound(self.most, "most")
        for operation, bound, idle in zip(("max", "min"), bounds, limits(dtype), strict=True):
            if not is_number(bound, idle):
                value = fold(operation, value, bound)
        return stored(value if dtype == I32 else call(f"fit_{dtype}", value), dtype)

    def offset(self, steps: Expression) -> Fold:
        """From a count of the target's steps."""
        return self.clamped(shifted("add", steps, self.operands.zero_of(self.target)))

    def saturates(self, gains: Sequence[float]) -> bool:
        """Whether, times any of these, a total beyond i32 gives what the nearest i32 gives."""
        operands, target = self.operands, self.target
        if operands.dtype(target) == I32:
            return set(gains) == {1} and operands.zero_bounds(target) == (0, 0)
        # Two steps past the target's range, so that no rounding brings it back inside.
        return min(gains, default=1) * 2**31 >= operands.bounds(target).magnitude + 2

    def rescaled(self, total: Total, by: Grid[Multiplier]) -> Fold:
        """From a count of other steps, by TFLite's rule."""
        operands, target, name = self.operands, self.target, self.target.operand
        if self.saturates(list(map(gain, by.values))):
            total = total.saturated()
        lift = 0 if by.uniform == ONE else max((e for _, e in by.values), default=0)
        # With a negative exponent, nothing is left beyond half the total and a rounding.
        steps = total.bounds.times(2**lift) if lift >= 0 else _shrunk(total.bounds, -lift)
        fits = steps.fits(I32) and steps.plus(operands.zero_bounds(target)).fits(I32)
        if not total.is_narrow or (not fits and operands.dtype(target) == I32):
            return self._wide_offset(wide_scaled(operands, total.value, by, name))
        value = total.value
        if not fits:  # all that is cut off would saturate
            part, (least, most) = parts_of(operands, by, name), limits(I32)
            below = part("below", I32, lambda _, e: -(2**30 >> e) if e >= 0 else least)
            above = part("above", I32, lambda _, e: 2**30 >> e if e >= 0 else most)
            value = clamped(value, below, above)
        zero, lowest = operands.zero(target), limits(operands.dtype(target)).low
        floored = self.least >= 0 or (isinstance(zero, Grid) and zero.uniform == lowest)
        return self.offset(scaled(operands, value, by, name, floored))

    def float_rescaled(self, total: Total, by: Expression, gains: Sequence[float] | None) -> Fold:
        """From a count of other steps, by ONNX's rule. `gains` are the values of `by`, if known."""
        if gains is not None and self.saturates(gains):
            total = total.saturated()
        real = fold("mul", total.value, by, dtype=F32)
        steps = call("rescale_float", *((total.value, by) if total.is_narrow else (1, real)))
        most = math.inf if gains is None else max(gains, default=0) * total.bounds.magnitude
        reach = most + self.operands.zero_bounds(self.target).magnitude
        if self.operands.dtype(self.target) != I32 or reach < _ROUNDED:
            return self.offset(steps)
        return self._far_offset(steps, real)

    def quantised(self, real: Expression) -> Fold:
        operands, target = self.operands, self.target
        if operands.dtype(target) != I32:
            return self.clamped(self._rounded(real, converted(operands.zero_of(target), I32)))
        quotient = fold("div", real, operands.scale_of(target), dtype=F32)
        return self._far_offset(self._rounded(real, 0), quotient)

    def _far_offset(self, steps: Expression, real: Expression) -> Fold:
        """From `real` rounded to `steps`, and what that left out, which is a whole number."""
        whole = converted(clamped(real, -(2.0**33), 2.0**33, F32), I64)
        rest = fold("sub", whole, clamped(whole, -_ROUNDED, _ROUNDED, I64), dtype=I64)
        return self._wide_offset(fold("add", rest, steps, dtype=I64))

    def _wide_offset(self, steps: Expression) -> Fold:
        """From a count of the target's steps in an i64, with room for the zero point."""
        value = shifted("add", steps, self.operands.zero_of(self.target), I64)
        return self.clamped(Total(value, limits(I64)).saturated().value)


def _shrunk(bounds: Range, shift: int) -> Range:
    return Range((bounds.low >> shift) - 1, (bounds.high >> shift) + 1)
