"""Softmax, in TFLite's fixed point."""

import math

from einsmith.model.dtypes import I32, I64
from einsmith.model.formula import Element, Expression, Fold
from einsmith.read.quantised.elementwise import far_rescaled
from einsmith.read.quantised.grids import single
from einsmith.read.quantised.multipliers import multiplier, scaled
from einsmith.read.quantised.operands import uniform
from einsmith.read.quantised.results import Result
from einsmith.read.quantised.trees import call, clamped, converted, fold, reduced

EXP_BITS = 26  # after the point, in what fixed_exp takes
SUM_BITS = 12  # before the point, in the sum of exponentials


def in_integers(
    beta: float,
    value: Element,
    greatest: tuple[tuple[str, ...], Element],
    total: tuple[tuple[str, ...], Element],
    result: Result,
) -> Fold | None:
    """None unless it is of bytes, and the target's steps span 0 to 1."""
    operands = result.operands
    scale, out = uniform(operands.scale(value)), uniform(operands.scale(result.target))
    bits = 8 * operands.dtype(result.target).size
    level = uniform(operands.zero(value)) is not None and operands.dtype(value).size == 1
    if not (
        level and scale and out and bits <= 16 and abs(out * 2**bits - 1) <= 0.001 and beta > 0
    ):
        return None
    q, e = multiplier(beta * scale * 2**EXP_BITS)
    reach = math.floor(31 * 2.0 ** (EXP_BITS - e))  # differences past it count for nothing
    top = reduced("max", greatest[0], operands.raw(greatest[1]), operands.dtype(value))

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
