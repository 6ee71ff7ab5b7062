"""TFLite's moves, pools and MEAN: what is done to one quantised operand."""

import math

from einsmith.model.dtypes import I32
from einsmith.model.formula import Element, Expression, Fold
from einsmith.read.quantised.grids import Grid, f32, mapped, single
from einsmith.read.quantised.operands import uniform
from einsmith.read.quantised.results import Result, multiplier
from einsmith.read.quantised.trees import call, converted, reduced, shifted, stored


def moved(source: Element, result: Result, value: Expression | None = None) -> Fold | None:
    """`source`, or a `value` that is quantised as it is, in the target's steps."""
    operands, target = result.operands, result.target
    scale, out = operands.scale(source), operands.scale(target)
    if not (isinstance(scale, Grid) and isinstance(out, Grid)):
        return None
    same = scale == out and operands.zero(source) == operands.zero(target)
    if same and operands.pads_exactly(source):
        value, dtype = value or operands.raw(source), operands.dtype(target)
        fits = operands.dtype(source) == dtype and not result.is_bounded
        return stored(value, dtype) if fits else result.clamped(converted(value, I32))
    if operands.quantisation.rounding != "tflite":
        return None
    if value is None:
        steps = converted(operands.centred(source, I32), I32)
    else:
        steps = shifted("sub", converted(value, I32), operands.zero_of(source))
    ratio = f32 if result.is_bounded else float  # as RELU has it, or QUANTIZE
    return result.rescaled(steps, mapped(lambda a, y: multiplier(ratio(a / y)), scale, out))


def _is_level(source: Element, over: tuple[str, ...], result: Result) -> bool:
    """Whether one scale and zero point hold for all that is reduced to one value."""
    operands = result.operands
    indices = (*operands.scale(source).indices, *operands.zero(source).indices)
    return set(over).isdisjoint(indices)


def extreme(by: str, source: Element, over: tuple[str, ...], result: Result) -> Fold | None:
    operands = result.operands
    if not (_is_level(source, over, result) and operands.pads_exactly(source)):
        return None
    return moved(source, result, reduced(by, over, operands.raw(source), operands.dtype(source)))


def average(
    source: Element, over: tuple[str, ...], count: Expression, result: Result
) -> Fold | None:
    """The stored integers are averaged as they are, so their zero point decides the ties."""
    operands = result.operands
    if operands.real_fill(source) or not _is_level(source, over, result):
        return None
    total = reduced("add", over, operands.raw(source, fill=0))
    return moved(source, result, call("div_round", total, count))


def mean(source: Element, over: tuple[str, ...], result: Result) -> Fold | None:
    operands = result.operands
    scale, out = uniform(operands.scale(source)), uniform(operands.scale(result.target))
    zero = uniform(operands.zero(source))
    if scale is None or out is None or zero is None or not operands.pads_exactly(source):
        return None
    count = math.prod(operands.extent(x, "a quantised mean") for x in over)
    q, e = multiplier(scale / out)
    lift = min(max(count, 1).bit_length() - 1, 32, 31 + e)
    correction = (int(zero) * count + 2**31) % 2**32 - 2**31
    total = shifted("sub", reduced("add", over, operands.raw(source)), correction)
    return result.rescaled(total, single(((q << lift) // max(count, 1), e - lift)))
