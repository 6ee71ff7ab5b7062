"""Make a statement of a linalg operation. Its body decides the op and the reduction."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.importers.mlir.bodies import Scalar
from einsmith.importers.mlir.structured import Structured
from einsmith.importers.mlir.types import Affine, identity, with_sign, wrapped
from einsmith.importers.mlir.values import Extent, Statement, Storage, Use, Value
from einsmith.importers.refusal import Refusal, require
from einsmith.model.dtypes import BOOL

_REDUCTIONS = ("add", "min", "max", "or")


def statement(
    structured: Structured, operands: Sequence[Value], scalars: Sequence[Value], target: Storage
) -> Statement:
    """The last operand has the output's old elements. `scalars` are those that the body names."""
    values = [*operands, *scalars]
    maps = [*structured.maps, *[()] * len(scalars)]
    uses = [Use(value.storage, found) for value, found in zip(values, maps, strict=True)]
    written = [x.loop for x in structured.maps[-1]]
    require(None not in written, "its output's map must list loops")
    require(len(set(written)) == len(written), "its output's map has a loop twice")
    old = Scalar("element", target.type.dtype, value=len(operands) - 1)
    found = Statement(_loops(uses), uses, Use(target, structured.maps[-1]), structured.body)
    if parts := _reduction(structured.body, old):
        found = replace(found, reduction=parts[0], value=parts[1], start=old)
    elif found.summed:
        raise Refusal("its body is no add, min, max or or of the output and another value")
    start = found.start and _with_numbers(found.start, values)
    found = replace(found, value=_with_numbers(found.value, values), start=start)
    places = {int(x.value) for x in found.value.parts() if x.op == "element"}
    varying = {loop for place in places for x in uses[place].map for loop in x.terms}
    require(
        varying.issuperset(found.summed), "it reduces a value that is the same all along a loop"
    )
    return replace(found, start=None) if _starts_afresh(found) else found


def _loops(uses: Sequence[Use]) -> list[Extent]:
    count = len({loop for use in uses for x in use.map for loop in x.terms})
    loops = [Extent() for _ in range(count)]
    axes = [pair for use in uses for pair in zip(use.map, use.storage.extents, strict=True)]
    for subscript, extent in axes:
        if subscript.loop is not None:
            extent.equate(loops[subscript.loop])
    sized = {subscript.loop for subscript, _ in axes}
    require(sized.issuperset(range(count)), "no operand gives the size of one of its loops")
    for subscript, extent in axes:
        require(leaves(subscript, extent, loops) is not True, "a subscript leaves its operand")
    return loops


def leaves(subscript: Affine, extent: Extent, loops: Sequence[Extent]) -> bool | None:
    """Whether a subscript goes outside its axis; None if that depends on a dynamic size."""
    sizes = {loop: loops[loop].root.value for loop in subscript.terms}
    if subscript.loop is not None or 0 in sizes.values():
        return False
    reaches = [subscript.terms[loop] * (n - 1) for loop, n in sizes.items() if n]
    if len(reaches) < len(sizes) or extent.root.value is None:
        return None
    least, most = (subscript.offset + sum(f(x, 0) for x in reaches) for f in (min, max))
    return least < 0 or most >= extent.root.value


def _reduction(body: Scalar, old: Scalar) -> tuple[Scalar, Scalar] | None:
    """The operation that joins a value to the old output, and that value."""
    if body.op == "mul" and body.dtype is BOOL:
        body = replace(body, op="min")
    if body.op in _REDUCTIONS and old in body.arguments:
        value = body.arguments[body.arguments[0] == old]
    elif body.op == "sub" and body.arguments[0] == old:
        body, value = replace(body, op="add"), Scalar("neg", body.dtype, body.arguments[1:])
    else:
        return None
    return None if old in value.parts() else (replace(body, arguments=()), value)


def _with_numbers(x: Scalar, values: Sequence[Value]) -> Scalar:
    if x.op == "element" and (splat := values[int(x.value)].splat) is not None:
        return Scalar("number", x.dtype, value=splat)
    return replace(x, arguments=tuple(_with_numbers(y, values) for y in x.arguments))


def _starts_afresh(found: Statement) -> bool:
    if not found.reduction or not found.start or found.start.op != "number":
        return False
    dtype = with_sign(found.start.dtype, found.reduction.signed)
    start = wrapped(int(found.start.value), dtype) if dtype.is_integer else found.start.value
    return start == identity(found.reduction.op, dtype) and not found.reduction.skips_nan
