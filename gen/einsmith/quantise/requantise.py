"""Requantisation, the end of a quantised statement: scale, add the zero point, clamp and narrow.

TFLite scales by a fixed-point multiplier, and ONNX by an f32. A "step" is one unit of a quantised
value, so a count of steps is the stored integer less its zero point.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from einsmith.model.dtypes import F32, F64, I32, I64, Dtype
from einsmith.model.formula import Element, Expression, Fold, Literal
from einsmith.model.ranges import Range, limits
from einsmith.quantise import expressions
from einsmith.quantise.expressions import Total, call, clamped, converted, fold, shifted
from einsmith.quantise.grids import Grid, mapped
from einsmith.quantise.operands import Operands, quantise

_ROUNDED = 2**30  # the model rounds a float to an integer of at most this magnitude

Multiplier = tuple[int, int]  # q and e, which stand for q * 2**(e - 31)
Multipliers = Grid[Multiplier]

ONE: Multiplier = (2**30, 1)
_LEAST_EXPONENT = -31  # of a multiplier that leaves anything of an i32


def multiplier(real: float) -> Multiplier:
    """As TFLite's QuantizeMultiplier."""
    return flushed(unflushed(real))


def unflushed(real: float) -> Multiplier:
    """`multiplier`, before one that is too small is flushed to 0."""
    fraction, exponent = math.frexp(min(real, 2.0**30 - 1))
    q = math.floor(fraction * 2**31 + 0.5)
    return (q // 2, exponent + 1) if q == 2**31 else (q, exponent)


def flushed(by: Multiplier, least: int = _LEAST_EXPONENT) -> Multiplier:
    return by if by[0] and by[1] >= least else (0, least)


def gain(by: Multiplier) -> float:
    return math.ldexp(by[0], by[1] - 31)


def scaled(
    operands: Operands, value: Expression, by: Multipliers, name: str, ties_up: bool = False
) -> Expression:
    """An i32 times multipliers. `ties_up` says that no negative result will matter."""
    if by.uniform == ONE:
        return value
    by = Grid(by.indices, by.shape, list(map(flushed, by.values)))
    part = parts_of(operands, by, name)
    if any(e > 0 for _, e in by.values):
        value = call("shift_left", value, part("lifts", I32, lambda _, e: max(e, 0)))
    function = "rescale_up" if ties_up and all(e <= -2 for _, e in by.values) else "rescale"
    multipliers = part("multipliers", I32, lambda q, _: q)
    return call(function, value, multipliers, part("shifts", I32, lambda _, e: max(-e, 0)))


def wide_scaled(operands: Operands, value: Expression, by: Multipliers, name: str) -> Expression:
    """Any total times multipliers, as an i64. A result is exact unless it is beyond 2**32."""
    if value.dtype == F64:
        # It is scaled down until all that the clamp cuts off would give more than that.
        drop = parts_of(operands, by, name)("drops", F64, lambda _, e: 2.0 ** min(e + 29, 0))
        value = clamped(fold("mul", value, drop, dtype=F64), -(2.0**62), 2.0**62, F64)
        by = Grid(by.indices, by.shape, [(q, max(e, -29)) for q, e in by.values])
    value = converted(value, I64)
    if by.uniform == ONE:
        return clamped(value, -(2**62), 2**62, I64)
    by = Grid(by.indices, by.shape, [flushed(x, -63) for x in by.values])
    part = parts_of(operands, by, f"{name}_wide")
    lifts = any(e >= 0 for _, e in by.values)
    if lifts:
        most = part("above", I64, lambda _, e: 2**34 >> e if e >= 0 else limits(I64).high)
        least = part("below", I64, lambda _, e: -(2**34 >> e) if e >= 0 else limits(I64).low)
        lift = part("lifts", I64, lambda _, e: 2 ** max(e, 0))
        value = _wide("mul", clamped(value, least, most, I64), lift)
    # Of value = high * 2**31 + low, only the low part's product needs rounding.
    low, q = _wide("and", value, 2**31 - 1), part("multipliers", I32, lambda q, _: q)
    high = _wide("div", _wide("sub", value, low), 2**31)
    value = _wide("add", _wide("mul", high, q), call("rescale", converted(low, I32), q, 0))
    # Twice the quotient by 2**-e, truncated, less its own half, has its ties away from zero.
    if lifts:
        value = _wide("mul", value, part("doublers", I64, lambda _, e: 2 if e >= 0 else 1))
    twice = _wide("div", value, part("divisors", I64, lambda _, e: 2 ** max(-e - 1, 0)))
    return _wide("sub", twice, _wide("div", twice, 2))


def _wide(operation: str, left: Expression, right: Expression | int) -> Expression:
    return fold(operation, left, right, dtype=I64)


def parts_of(
    operands: Operands, by: Multipliers, name: str
) -> Callable[[str, Dtype, Callable[[int, int], float]], Expression]:
    """A function that tabulates any f(q, e) over `by`, as a literal or a constant `name`_noun."""

    def part(noun: str, dtype: Dtype, function: Callable[[int, int], float]) -> Expression:
        grid = Grid(by.indices, by.shape, [function(q, e) for q, e in by.values])
        return operands.expression(grid, f"{name}_{noun}", dtype)

    return part


@dataclass(frozen=True)
class Result:
    """Requantises values to a target. `least` and `most` are its activation's real bounds."""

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
        """Clamp an integer to the activation and to the dtype, and store it."""
        dtype = self.operands.dtype(self.target)
        bounds = self._bound(self.least, "least"), self._bound(self.most, "most")
        for operation, bound, idle in zip(("max", "min"), bounds, limits(dtype), strict=True):
            if not expressions.is_number(bound, idle):
                value = fold(operation, value, bound)
        return expressions.stored(value if dtype == I32 else call(f"fit_{dtype}", value), dtype)

    def offset(self, steps: Expression) -> Fold:
        """Add the zero point to a count of the target's steps, then clamp and store."""
        return self.clamped(shifted("add", steps, self.operands.zero_of(self.target)))

    def saturates(self, gains: Sequence[float]) -> bool:
        """True if saturating a total to i32 changes no result, at any of these multipliers."""
        operands, target = self.operands, self.target
        if operands.dtype(target) == I32:
            return set(gains) == {1} and operands.zero_bounds(target) == (0, 0)
        # Two steps past the target's range, so that no rounding brings it back inside.
        return min(gains, default=1) * 2**31 >= operands.bounds(target).magnitude + 2

    def rescaled(self, total: Total, by: Multipliers) -> Fold:
        """Requantise `total` as TFLite does, by fixed-point multipliers."""
        operands, target, name = self.operands, self.target, self.target.operand
        if self.saturates(list(map(gain, by.values))):
            total = total.saturated()
        lift = 0 if by.uniform == ONE else max((e for _, e in by.values), default=0)
        # With a negative exponent, nothing is left beyond half the total and a rounding.
        steps = total.bounds.times(2**lift) if lift >= 0 else _shrunk(total.bounds, -lift)
        fits = steps.fits(I32) and steps.plus(operands.zero_bounds(target)).fits(I32)
        if not total.is_i32 or (not fits and operands.dtype(target) == I32):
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
        """Requantise `total` as ONNX does, in f32. `gains` are the values of `by`, if known."""
        if gains is not None and self.saturates(gains):
            total = total.saturated()
        real = fold("mul", total.value, by, dtype=F32)
        steps = call("rescale_float", *((total.value, by) if total.is_i32 else (1, real)))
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
        """`offset` for an i32 target: `steps` is `real` rounded, but only within 2**30 of 0."""
        whole = converted(clamped(real, -(2.0**33), 2.0**33, F32), I64)
        rest = fold("sub", whole, clamped(whole, -_ROUNDED, _ROUNDED, I64), dtype=I64)
        return self._wide_offset(fold("add", rest, steps, dtype=I64))

    def _wide_offset(self, steps: Expression) -> Fold:
        """`offset` for an i64, which must have room for the zero point."""
        value = shifted("add", steps, self.operands.zero_of(self.target), I64)
        return self.clamped(Total(value, limits(I64)).saturated().value)


def _shrunk(bounds: Range, shift: int) -> Range:
    return Range((bounds.low >> shift) - 1, (bounds.high >> shift) + 1)
