"""TFLite's other integer operators, bit for bit: arithmetic, copies, pooling, MEAN and SOFTMAX.

Each returns None if it does not apply, and the statement is then computed in f32.
"""

import math
from dataclasses import replace

from einsmith.model.dtypes import F64, I32, I64
from einsmith.model.formula import Element, Expression, Fold, Literal
from einsmith.model.ranges import Range, limits
from einsmith.quantise.expressions import (
    Total,
    call,
    clamped,
    converted,
    fold,
    holding,
    reduced,
    shifted,
    stored,
    sum_of_products,
)
from einsmith.quantise.grids import Grid, f32, mapped, single
from einsmith.quantise.operands import Operands, uniform
from einsmith.quantise.requantise import Result, multiplier, scaled, unflushed

EXP_BITS = 26  # after the point, in what fixed_exp takes
SUM_BITS = 12  # before the point, in the sum of exponentials

Indices = tuple[str, ...]
_Over = tuple[Indices, Element]  # the indices of a reduction, and what it reduces


def binary(operation: str, left: Element, right: Element, result: Result) -> Fold | None:
    """ADD, SUB, MUL or DIV. It needs per-tensor scales, and dtypes of at most 16 bits."""
    operands, elements = result.operands, (left, right, result.target)
    a, b, y = (uniform(operands.scale(x)) for x in elements)
    size = max(operands.dtype(x).size for x in elements)
    if a is None or b is None or y is None or size > 2:
        return None
    x, z = (operands.steps(element).value for element in (left, right))
    if operation == "mul":
        bounds = operands.bounds(left).times(operands.bounds(right))
        product = sum_of_products((x, z), (), bounds, bounds)
        return result.rescaled(product, single(unflushed(f32(f32(a * b) / y))))
    if operation == "div":
        return _quotient(x, z, f32(a / (f32(b * y) or b * y)), result) if size == 1 else None
    lift, common = 20 if size == 1 else 15, 2 * max(a, b)

    def term(value: Expression, scale: float) -> Expression:
        q, e = multiplier(scale / common)
        if q == 2**30 and lift + e > 0:  # a power of two loses nothing
            return call("shift_left", value, lift + e - 1)
        return scaled(operands, call("shift_left", value, lift), single((q, e)), "")

    # Each term is scaled by at most a half.
    most = max(operands.bounds(element).magnitude for element in (left, right)) << lift
    total = Total(fold(operation, term(x, a), term(z, b)), Range(-most, most))
    return result.rescaled(total, single(multiplier(common / (2**lift * y))))


def _quotient(top: Expression, bottom: Expression, real: float, result: Result) -> Fold:
    """Multiply by the divisor's reciprocal. A divisor of 0, which TFLite refuses, gives 0."""
    q, e = multiplier(real)
    sign = clamped(bottom, -1, 1)
    top, bottom = fold("mul", top, sign), fold("max", fold("mul", bottom, sign), 1)
    room = call("headroom", top)
    ratio = call("rescale", call("shift_left", top, room), call("fixed_reciprocal", bottom), 0)
    shift = fold("add", fold("sub", room, call("headroom", bottom)), 30 - e)
    return result.offset(far_rescaled(ratio, q, shift))


def far_rescaled(value: Expression, q: Expression | int, shift: Expression) -> Expression:
    """`rescale` with any shift: past 31 it leaves 0, and below 0 it counts as 0."""
    live = fold("mul", q, clamped(fold("sub", 32, shift), 0, 1))
    return call("rescale", value, live, clamped(shift, 0, 31))


def copied(source: Element, result: Result, total: Total | None = None) -> Fold | None:
    """Requantise `source` to the target, or else a `total` with its scale and zero point."""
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
    dtype = holding(Range.of([*bounds, *total.bounds, *total.bounds.minus(bounds)]))
    zero = operands.zero_of(source)
    if isinstance(zero, Literal):
        zero = Literal(int(zero.value.real) * times, dtype)
    elif times != 1:
        zero = fold("mul", zero, times, dtype=dtype)
    value = shifted("sub", converted(total.value, dtype), zero, dtype)
    return Total(value, total.bounds.minus(bounds))


def _is_uniform(source: Element, over: Indices, operands: Operands) -> bool:
    """Whether one scale and zero point hold for all that is reduced to one value."""
    indices = (*operands.scale(source).indices, *operands.zero(source).indices)
    return set(over).isdisjoint(indices)


def extreme(by: str, source: Element, over: Indices, result: Result) -> Fold | None:
    """Max or min pooling."""
    operands = result.operands
    if not (_is_uniform(source, over, operands) and operands.pads_exactly(source)):
        return None
    dtype = operands.dtype(source)
    total = Total(reduced(by, over, operands.raw(source), dtype), limits(dtype))
    return copied(source, result, total)


def chosen_index(real: Fold, source: Element, operands: Operands) -> Fold | None:
    """ARG_MAX or ARG_MIN. With one scale, the stored integers are in the order of their values."""
    if not (_is_uniform(source, real.summed, operands) and operands.pads_exactly(source)):
        return None
    dtype = operands.dtype(source)
    how = replace(real.arithmetic, casts=(dtype,), accumulator=dtype)
    return replace(real, arithmetic=how, arguments=(operands.raw(source),))


def average(source: Element, over: Indices, count: Expression, result: Result) -> Fold | None:
    """Average pooling. It averages the stored integers, so their zero point decides ties."""
    operands = result.operands
    if operands.real_fill(source) or not _is_uniform(source, over, operands):
        return None
    if not isinstance(count, Literal):
        return copied(source, result, _over_operand(source, over, count, operands))
    number = int(count.value.real)
    total = _as_if_counted(source, over, number, operands)
    quotient = Range(total.bounds.low // number, -(-total.bounds.high // number))
    return copied(source, result, _divided(total, count, number // 2, quotient))


def _over_operand(source: Element, over: Indices, count: Expression, operands: Operands) -> Total:
    """The average of the stored integers, when the count is known only at run time."""
    zeros, most = operands.zero_bounds(source), limits(I32).high
    if zeros == (0, 0) or operands.real_fill(source) is not None:
        # A padded window's count is that of its other elements, each of which holds a zero point.
        term = limits(operands.dtype(source))
        bounds = term.times(operands.most_terms(over, term, most // 2))
        total = sum_of_products([operands.raw(source, fill=0)], over, term, bounds)
        return _divided(total, count, most // 2, Range(-bounds.magnitude, bounds.magnitude))
    total = _as_if_counted(source, over, 0, operands)
    reach = total.bounds.magnitude
    # Any count over twice the sum gives the zero point, so a clamp changes nothing.
    most = min(2 * reach + 1, most)
    count, added = clamped(count, -most, most), zeros.times(Range(-most, most))
    product = fold("mul", operands.zero_of(source), count, dtype=holding(added))
    return _divided(total.plus(product, added), count, most // 2, zeros.plus(Range(-reach, reach)))


def _as_if_counted(source: Element, over: Indices, count: int, operands: Operands) -> Total:
    """A sum of stored integers that holds the zero point `count` times, whatever its length."""
    sizes = [operands.sizes[x] for x in over]
    is_fixed = not any(x.follows for x in sizes) and operands.pads_exactly(source)
    is_raw = is_fixed or operands.zero_bounds(source) == (0, 0)
    term = limits(operands.dtype(source)) if is_raw else operands.bounds(source)
    value = operands.raw(source) if is_raw else operands.centred(source)
    bounds = term.times(operands.most_terms(over, term, count // 2))
    total = sum_of_products([value], over, term, bounds)
    held = math.prod(x.offset for x in sizes) if is_fixed else 0
    return total if held == count else _less_zero(total, source, operands, held - count)


def _divided(total: Total, count: Expression, half: int, bounds: Range) -> Total:
    """As div_round, at any width. `half` is at least half the count."""
    nudged = total.bounds.plus(Range(-half, half))
    if total.is_i32 and nudged.fits(I32):
        return Total(call("div_round", total.value, count), bounds)
    dtype = I64 if nudged.fits(I64) else F64
    value = converted(total.value, dtype)
    nudge = fold("mul", clamped(value, -1, 1, dtype), fold("div", count, 2), dtype=dtype)
    quotient = fold("div", fold("add", value, nudge, dtype=dtype), count, dtype=dtype)
    return Total(converted(quotient, I64), bounds)


def mean(source: Element, over: Indices, result: Result) -> Fold | None:
    operands = result.operands
    scale, out = uniform(operands.scale(source)), uniform(operands.scale(result.target))
    zero = uniform(operands.zero(source))
    if scale is None or out is None or zero is None or not operands.pads_exactly(source):
        return None
    count = math.prod(operands.extent(x, "a quantised mean") for x in over)
    q, e = multiplier(scale / out)
    lift = min(max(count, 1).bit_length() - 1, 32, 31 + e)
    term = limits(operands.dtype(source))
    total = sum_of_products([operands.raw(source)], over, term, term.times(count))
    total = _less_zero(total, source, operands, count)
    return result.rescaled(total, single(((q << lift) // max(count, 1), e - lift)))


def softmax(beta: float, value: Element, peak: _Over, total: _Over, result: Result) -> Fold | None:
    """SOFTMAX. It needs an input of bytes, and a target whose range is 0 to 1."""
    operands = result.operands
    scale, out = uniform(operands.scale(value)), uniform(operands.scale(result.target))
    bits = 8 * operands.dtype(result.target).size
    per_tensor = uniform(operands.zero(value)) is not None and operands.dtype(value).size == 1
    spans_one = out and bits <= 16 and abs(out * 2**bits - 1) <= 0.001
    if not (per_tensor and scale and spans_one and beta > 0):
        return None
    q, e = multiplier(beta * scale * 2**EXP_BITS)
    reach = math.floor(31 * 2.0 ** (EXP_BITS - e))  # differences past it count for nothing
    top = reduced("max", peak[0], operands.raw(peak[1]), operands.dtype(value))

    def exponential(element: Element) -> Expression:
        below = fold("sub", operands.raw(element), top)
        near = below if reach >= 255 else fold("max", below, -reach)
        power = call("fixed_exp", scaled(operands, near, single((q, e)), ""))
        if near is below:
            return power
        return fold("mul", power, clamped(fold("add", below, reach + 1), 0, 1))

    over, sizes = total[0], [operands.sizes[x] for x in total[0]]
    term = call("shift_round", exponential(total[1]), SUM_BITS)
    spare: Expression | int = SUM_BITS + 30 - bits
    if any(size.follows for size in sizes) or math.prod(x.offset for x in sizes) >= 2**SUM_BITS:
        wide = reduced("add", over, term, I64)
        if bits == 8:  # from a sum of 2**31 on, every byte rounds to 0
            wide = fold("min", wide, 2**31 - 1, dtype=I64)
        else:
            excess = converted(fold("div", wide, 2**31, dtype=I64), I32)
            dropped = fold("sub", 31, call("headroom", excess))
            wide = fold("div", wide, call("shift_left", 1, dropped), dtype=I64)
            spare = fold("add", dropped, spare)
        whole = converted(wide, I32)
    else:
        whole = reduced("add", over, term)
    shift = fold("sub", spare, call("headroom", whole))
    return result.offset(far_rescaled(exponential(value), call("fixed_reciprocal", whole), shift))
