"""TFLite's ADD, SUB, MUL and DIV of two quantised operands."""

from einsmith.model.formula import Element, Expression, Fold
from einsmith.read.quantised import totals
from einsmith.read.quantised.grids import f32, single
from einsmith.read.quantised.multipliers import multiplier, scaled, unflushed
from einsmith.read.quantised.operands import uniform
from einsmith.read.quantised.results import Result
from einsmith.read.quantised.totals import Total
from einsmith.read.quantised.trees import call, clamped, fold
from einsmith.read.ranges import Range


def paired(operation: str, left: Element, right: Element, result: Result) -> Fold | None:
    """None unless each of the three has one scale, and room for the shifts."""
    operands, elements = result.operands, (left, right, result.target)
    a, b, y = (uniform(operands.scale(x)) for x in elements)
    size = max(operands.dtype(x).size for x in elements)
    if a is None or b is None or y is None or size > 2:
        return None
    x, z = (operands.steps(element).value for element in (left, right))
    if operation == "mul":
        bounds = operands.bounds(left).times(operands.bounds(right))
        product = totals.summed((x, z), (), bounds, bounds)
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
    """By the divisor's reciprocal. A divisor of 0, which TFLite refuses, gives 0."""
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
