"""TFLite's moves, pools and MEAN: what is done to one quantised operand."""

import math

from einsmith.model.dtypes import F64, I32, I64
from einsmith.model.formula import Element, Expression, Fold, Literal
from einsmith.read.quantised import totals
from einsmith.read.quantised.grids import Grid, f32, mapped, single
from einsmith.read.quantised.multipliers import multiplier
from einsmith.read.quantised.operands import Operands, uniform
from einsmith.read.quantised.results import Result
from einsmith.read.quantised.totals import Total
from einsmith.read.quantised.trees import call, clamped, converted, fold, reduced, shifted, stored
from einsmith.read.ranges import Range, limits


def moved(source: Element, result: Result, total: Total | None = None) -> Fold | None:
    """`source`, or a `total` that is quantised as it is, in the target's steps."""
    operands, target = result.operands, result.target
    scale, out = operands.scale(source), operands.scale(target)
    if not (isinstance(scale, Grid) and isinstance(out, Grid)):
        return None
    same = scale == out and operands.zero(source) == operands.zero(target)
    if same and operands.pads_exactly(source):
        dtype = operands.dtype(target)
        value = total.saturated().value if total else operands.raw(source)
        fits = operands.dtype(source) == dtype and not result.is_bounded
        if fits and (total is None or total.bounds.fits(dtype)):
            return stored(value, dtype)
        return result.clamped(converted(value, I32))
    if operands.quantisation.rounding != "tflite":
        return None
    steps = operands.steps(source) if total is None else _less_zero(total, source, operands, 1)
    ratio = f32 if result.is_bounded else float  # as RELU has it, or QUANTIZE
    return result.rescaled(steps, mapped(lambda a, y: multiplier(ratio(a / y)), scale, out))


def _less_zero(total: Total, source: Element, operands: Operands, times: int) -> Total:
    """`total`, less the zero point of `source` so many times."""
    bounds = operands.zero_bounds(source).times(times)
    dtype = totals.holding(Range.of([*bounds, *total.bounds, *total.bounds.minus(bounds)]))
    zero = operands.zero_of(source)
    if isinstance(zero, Literal):
        zero = Literal(int(zero.value.real) * times, dtype)
    elif times != 1:
        zero = fold("mul", zero, times, dtype=dtype)
    value = shifted("sub", converted(total.value, dtype), zero, dtype)
    return Total(value, total.bounds.minus(bounds))


def _is_level(source: Element, over: tuple[str, ...], result: Result) -> bool:
    """Whether one scale and zero point hold for all that is reduced to one value."""
    operands = result.operands
    indices = (*operands.scale(source).indices, *operands.zero(source).indices)
    return set(over).isdisjoint(indices)


def extreme(by: str, source: Element, over: tuple[str, ...], result: Result) -> Fold | None:
    operands = result.operands
    if not (_is_level(source, over, result) and operands.pads_exactly(source)):
        return None
    dtype = operands.dtype(source)
    return moved(
        source, result, Total(reduced(by, over, operands.raw(source), dtype), limits(dtype))
    )


def average(
    source: Element, over: tuple[str, ...], count: Expression, result: Result
) -> Fold | None:
    """The stored integers are averaged as they are, so their zero point decides the ties."""
    operands = result.operands
    if operands.real_fill(source) or not _is_level(source, over, result):
        return None
    if not isinstance(count, Literal):
        return moved(source, result, _over_operand(source, over, count, operands))
    number = int(count.value.real)
    total = _as_if_counted(source, over, number, operands)
    quotient = Range(total.bounds.low // number, -(-total.bounds.high // number))
    return moved(source, result, _divided(total, count, number // 2, quotient))


def _over_operand(
    source: Element, over: tuple[str, ...], count: Expression, operands: Operands
) -> Total:
    """The average as stored, for a count that may be any i32."""
    zeros, most = operands.zero_bounds(source), limits(I32).high
    if zeros == (0, 0) or operands.real_fill(source) is not None:
        # A padded window's count is that of its other elements, each of which holds a zero point.
        term = limits(operands.dtype(source))
        bounds = term.times(operands.most_terms(over, term, most // 2))
        total = totals.summed([operands.raw(source, fill=0)], over, term, bounds)
        return _divided(total, count, most // 2, Range(-bounds.magnitude, bounds.magnitude))
    total = _as_if_counted(source, over, 0, operands)
    reach = total.bounds.magnitude
    # Any count over twice the sum gives the zero point, so a clamp changes nothing.
    most = min(2 * reach + 1, most)
    count, added = clamped(count, -most, most), zeros.times(Range(-most, most))
    product = fold("mul", operands.zero_of(source), count, dtype=totals.holding(added))
    return _divided(total.plus(product, added), count, most // 2, zeros.plus(Range(-reach, reach)))


def _as_if_counted(source: Element, over: tuple[str, ...], count: int, operands: Operands) -> Total:
    """A sum of stored integers that holds the zero point `count` times, whatever its length."""
    sizes = [operands.sizes[x] for x in over]
    is_fixed = not any(x.follows for x in sizes) and operands.pads_exactly(source)
    is_raw = is_fixed or operands.zero_bounds(source) == (0, 0)
    term = limits(operands.dtype(source)) if is_raw else operands.bounds(source)
    value = operands.raw(source) if is_raw else operands.centred(source)
    bounds = term.times(operands.most_terms(over, term, count // 2))
    total = totals.summed([value], over, term, bounds)
    held = math.prod(x.offset for x in sizes) if is_fixed else 0
    return total if held == count else _less_zero(total, source, operands, held - count)


def _divided(total: Total, count: Expression, half: int, bounds: Range) -> Total:
    """As div_round, at any width. `half` is at least half the count."""
    nudged = total.bounds.plus(Range(-half, half))
    if total.is_narrow and nudged.fits(I32):
        return Total(call("div_round", total.value, count), bounds)
    dtype = I64 if nudged.fits(I64) else F64
    value = converted(total.value, dtype)
    nudge = fold("mul", clamped(value, -1, 1, dtype), fold("div", count, 2), dtype=dtype)
    quotient = fold("div", fold("add", value, nudge, dtype=dtype), count, dtype=dtype)
    return Total(converted(quotient, I64), bounds)


def mean(source: Element, over: tuple[str, ...], result: Result) -> Fold | None:
    operands = result.operands
    scale, out = uniform(operands.scale(source)), uniform(operands.scale(result.target))
    zero = uniform(operands.zero(source))
    if scale is None or out is None or zero is None or not operands.pads_exactly(source):
        return None
    count = math.prod(operands.extent(x, "a quantised mean") for x in over)
    q, e = multiplier(scale / out)
    lift = min(max(count, 1).bit_length() - 1, 32, 31 + e)
    term = limits(operands.dtype(source))
    total = totals.summed([operands.raw(source)], over, term, term.times(count))
    total = _less_zero(total, source, operands, count)
    return result.rescaled(total, single(((q << lift) // max(count, 1), e - lift)))
