"""TFLite's fixed-point multipliers, applied to 32 bits as it does, and by its rule to more."""

import math
from collections.abc import Callable

from einsmith.model.dtypes import F64, I32, I64, Dtype
from einsmith.model.formula import Expression
from einsmith.read.quantised.grids import Grid
from einsmith.read.quantised.operands import Operands
from einsmith.read.quantised.trees import call, clamped, converted, fold
from einsmith.read.ranges import limits

Multiplier = tuple[int, int]  # q and e, which stand for q * 2**(e - 31)

ONE: Multiplier = (2**30, 1)
_LEAST_EXPONENT = -31  # of a multiplier that leaves anything of an i32


def multiplier(real: float) -> Multiplier:
    """As TFLite's QuantizeMultiplier."""
    return flushed(unflushed(real))


def unflushed(real: float) -> Multiplier:
    """With however small an exponent."""
    fraction, exponent = math.frexp(min(real, 2.0**30 - 1))
    q = math.floor(fraction * 2**31 + 0.5)
    return (q // 2, exponent + 1) if q == 2**31 else (q, exponent)


def flushed(by: Multiplier, least: int = _LEAST_EXPONENT) -> Multiplier:
    return by if by[0] and by[1] >= least else (0, least)


def gain(by: Multiplier) -> float:
    return math.ldexp(by[0], by[1] - 31)


def scaled(
    operands: Operands, value: Expression, by: Grid[Multiplier], name: str, ties_up: bool = False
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


def wide_scaled(
    operands: Operands, value: Expression, by: Grid[Multiplier], name: str
) -> Expression:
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
    operands: Operands, by: Grid[Multiplier], name: str
) -> Callable[[str, Dtype, Callable[[int, int], float]], Expression]:
    """Makes a literal, or a constant called `name`_noun, of a function of each q and e."""

    def part(noun: str, dtype: Dtype, function: Callable[[int, int], float]) -> Expression:
        grid = Grid(by.indices, by.shape, [function(q, e) for q, e in by.values])
        return operands.expression(grid, f"{name}_{noun}", dtype)

    return part
