"""Operators that work element by element, or along some axes."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, isfinite, prod

from einsmith.importers.graph.layers import Draft, Layer, Read
from einsmith.importers.graph.tensors import Stored, Tensor, broadcast
from einsmith.importers.literals import literal
from einsmith.importers.refusal import require
from einsmith.importers.syntax import Reduce, Tree, apply
from einsmith.model.dtypes import F32, F64

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def number(x: Tensor, role: str) -> int | float:
    """The one element of a constant."""
    require(
        x.size == 1 and x.dtype.kind != "complex", f"its {role} must be one real number, not {x}"
    )
    return literal(x.values(role).item(), x.dtype)


def factor(draft: Draft, role: str, x: Tensor, indices: Sequence[str]) -> Tree:
    """`x` broadcast to `indices`. A lone float is written out."""
    data = x.buffer.data
    if data is not None and x.size == 1 and x.dtype in (F32, F64) and isfinite(data[0]):
        return number(x, role)
    return draft.read(role, x, draft.stretched(indices, x.shape))


def combine(op: str, a: Tensor, b: Tensor, stored: Stored) -> Layer:
    """`op` is one of a table's."""
    if op == "div" and b.dtype.is_integer and not b.quantisation and b.buffer.data is not None:
        require(b.buffer.data.all(), "it divides integers by a constant 0, which has no result")
    draft = Draft()
    axes = draft.indices(broadcast(a.shape, b.shape))
    value = apply(_OPERATORS.get(op, op), factor(draft, "a", a, axes), factor(draft, "b", b, axes))
    return draft.layer(op, stored, axes, value)


def convert(kind: str, x: Tensor, stored: Stored) -> Layer:
    draft = Draft()
    axes = draft.indices(x.shape)
    return draft.layer(kind, stored, axes, draft.read("x", x, axes))


def clamped(layer: Layer, least: Tree = -inf, most: Tree = inf) -> Layer:
    """Where the bounds cross, `most` wins."""
    if least == -inf:
        value = layer.value if most == inf else apply("min", layer.value, most)
    elif most == inf:
        value = apply("max", layer.value, least)
    else:
        value = apply("clamp", layer.value, least, most)
    return replace(layer, value=value)


def clip(x: Tensor, least: Tensor | int | float, most: Tensor | int | float) -> Layer:
    """A bound that is a tensor has no axes."""
    bounds = {"least": least, "most": most}.items()
    reads = (Draft().read(role, b, []) if isinstance(b, Tensor) else b for role, b in bounds)
    return clamped(convert("clip", x, x.stored), *reads)


def from_the_end(ids: Tensor, extent: int) -> Layer:
    """Turn indices that count from the end of an axis, being negative, into ordinary ones."""
    layer = convert("indices", ids, ids.stored)
    assert isinstance(layer.value, Read)
    shift = apply("*", extent, apply("lt", layer.value, 0))
    return replace(layer, value=apply("+", layer.value, shift))


def mean(x: Tensor, axes: Sequence[int], keep: bool, stored: Stored) -> Layer:
    """`keep` leaves the axes in the result, with an extent of 1."""
    chosen = sorted(x.axes(axes))
    draft = Draft()
    indices = draft.indices(x.shape)
    summed = tuple(indices[axis] for axis in chosen)
    read = draft.read("x", x, indices)
    result = [() if i in summed else (i,) for i in indices if keep or i not in summed]
    return draft.layer("mean", stored, result, Reduce("mean", summed, read) if summed else read)


def softmax(x: Tensor, first: int, last: int, beta: float, stored: Stored) -> Layer:
    """Over the axes from `first` to `last`, taken together."""
    parts = x.shape[:first], x.shape[first : last + 1], x.shape[last + 1 :]
    draft = Draft(m=prod(parts[0]), n=prod(parts[1]), k=prod(parts[2]))
    read = draft.read("x", x.reshaped(map(prod, parts)), "mnk")
    body = read if beta == 1 else apply("*", literal(beta, F64 if x.dtype is F64 else F32), read)
    layer = draft.layer("softmax", stored, "mnk", Reduce("softmax", ("n",), body))
    return replace(layer, shape=x.shape)
