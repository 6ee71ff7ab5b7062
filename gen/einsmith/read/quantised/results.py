"""The last steps of every quantised statement: scale, add the zero point, clamp and narrow."""

import math
from dataclasses import dataclass
from operator import neg

from einsmith.model.dtypes import F32, I32
from einsmith.model.formula import Element, Expression, Fold, Literal
from einsmith.read.quantised.grids import Grid, mapped, single
from einsmith.read.quantised.operands import Operands, limits, quantise
from einsmith.read.quantised.trees import call, clamped, converted, fold, is_number, shifted, stored

SAFE_LIFT = 8  # bits by which a sum may be shifted up unchecked, as TFLite does with any

Multiplier = tuple[int, int]  # q and e, which stand for q * 2**(e - 31)


def multiplier(real: float) -> Multiplier:
    """As TFLite's QuantizeMultiplier."""
    fraction, exponent = math.frexp(min(real, 2.0**30 - 1))
    q = math.floor(fraction * 2**31 + 0.5)
    if q == 2**31:
        q, exponent = q // 2, exponent + 1
    return (q, exponent) if q and exponent >= -31 else (0, -31)


def scaled(
    operands: Operands, value: Expression, by: Grid[Multiplier], name: str, ties_up: bool = False
) -> Expression:
    """`value` times multipliers. `ties_up` says that no negative result will matter."""

    def part(noun: str, values: list[int]) -> Expression:
        return operands.expression(Grid(by.indices, by.shape, values), f"{name}_{noun}", I32)

    if by.uniform == (2**30, 1):
        return value
    if any(e > 0 for _, e in by.values):
        value = call("shift_left", value, part("lifts", [max(e, 0) for _, e in by.values]))
    shifts = [max(-e, 0) for _, e in by.values]
    function = "rescale_up" if ties_up and min(shifts) >= 2 else "rescale"
    multipliers = part("multipliers", [q for q, _ in by.values])
    return call(function, value, multipliers, part("shifts", shifts))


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
        return self._rounded(Literal(real, F32))

    def _rounded(self, real: Expression) -> Expression:
        operands = self.operands
        ties = "away" if operands.quantisation.rounding == "tflite" else "even"
        zero = converted(operands.zero_of(self.target), I32)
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

    def rescaled(self, value: Expression, by: Grid[Multiplier] | float) -> Fold:
        """From a count of other steps, by TFLite's rule."""
        operands, target = self.operands, self.target
        by = by if isinstance(by, Grid) else single(multiplier(by))
        zero, lowest = operands.zero(target), limits(operands.dtype(target))[0]
        floored = self.least >= 0 or (isinstance(zero, Grid) and zero.uniform == lowest)
        if any(e > SAFE_LIFT for _, e in by.values):  # so that it saturates, and does not wrap
            reach = Grid(by.indices, by.shape, [2 ** (31 - max(e, 0)) - 1 for _, e in by.values])
            least = operands.expression(mapped(neg, reach), f"{target.operand}_below", I32)
            value = clamped(
                value, least, operands.expression(reach, f"{target.operand}_above", I32)
            )
        return self.offset(scaled(operands, value, by, target.operand, floored))

    def quantised(self, real: Expression) -> Fold:
        return self.clamped(self._rounded(real))
