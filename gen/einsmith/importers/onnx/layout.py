"""ONNX's operators that move elements, and those that exporters use to work out shapes."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np
from onnx import AttributeProto

from einsmith.importers.graph import maps, moves
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Tensor, checked_shape
from einsmith.importers.literals import literal, rounded
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.tensors import constant
from einsmith.importers.refusal import Refusal, require
from einsmith.model.dtypes import F32, I32, I64
from einsmith.read.data.stored import MAX_ENTRIES

_MAX_REPEATED = 1 << 24  # the extent of an axis that is padded with its own elements
# ONNX Runtime takes these as no end, whichever way a slice runs.
_OPEN_ENDS = (2**31 - 1, 2**63 - 1)

_NUMBERS = {
    "value_float": (AttributeProto.FLOAT, F32),
    "value_floats": (AttributeProto.FLOATS, F32),
    "value_int": (AttributeProto.INT, I64),
    "value_ints": (AttributeProto.INTS, I64),
}


def _reshape(node: Node) -> Tensor:
    x, shape = node.input(0), node.required("shape", 1)
    if not node.flag("allowzero"):
        shape = [extent or x.shape[x.axis(axis)] for axis, extent in enumerate(shape)]
    return moves.reshape(x, shape)


def _flatten(node: Node) -> Tensor:
    x, axis = node.input(0), node.integer("axis", 1)
    require(-x.rank <= axis <= x.rank, f"{x} has no axis {axis}")
    return x.reshaped([prod(x.shape[:axis]), prod(x.shape[axis:])])


def _transpose(node: Node) -> Layer:
    x = node.input(0)
    return moves.transpose(x, node.integers("perm", range(x.rank)[::-1]))


def _pad(node: Node) -> Layer | Tensor:
    x, value, listed = node.input(0), node.optional(2), node.optional(3)
    pads = node.integers("paddings", None) or node.required("pads", 1)
    axes = x.axes(listed.integers("axes")) if listed else range(x.rank)
    require(len(pads) == 2 * len(axes), f"it needs {2 * len(axes)} pads, not {len(pads)}")
    margins = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    fill = node.real("value", 0.0)
    fill = literal(rounded(fill, x.dtype) if x.dtype.kind == "float" else fill, x.dtype)
    if value and value.size:
        require(value.dtype is x.dtype, f"its value, {value}, has another type")
        fill = maps.number(value, "value")
    mode = node.choice("mode", ("constant", "edge", "reflect", "wrap"))
    if mode == "constant":
        return moves.pad(x, [margins.get(axis, (0, 0)) for axis in range(x.rank)], fill)
    for axis, (before, after) in margins.items():
        if before or after:
            ids = _repeating(x.shape[axis], before, after, mode)
            x = node.add(moves.gather(x, ids, axis))
    return x


def _repeating(extent: int, before: int, after: int, mode: str) -> Tensor:
    """The places that an axis is read from when it is padded with its own elements."""
    first, count = max(-before, 0), extent - max(-before, 0) - max(-after, 0)
    sound = count > 0 and extent + max(before, 0) + max(after, 0) <= _MAX_REPEATED
    require(sound, f"cannot pad an extent of {extent} by {before} and {after} in the mode {mode}")
    places = np.arange(-max(before, 0), count + max(after, 0))
    if mode == "reflect":
        places = count - 1 - abs(places % max(2 * count - 2, 1) - (count - 1))
    return Tensor.constant(
        I32, first + (places % count if mode == "wrap" else places.clip(0, count - 1))
    )


def _gather(node: Node) -> Layer:
    x, ids = node.input(0), node.input(1)
    axis = x.axis(node.integer("axis", 0))
    require(ids.dtype in (I32, I64), f"its indices must be i32 or i64, not {ids.dtype}")
    return moves.gather(x, node.add(maps.from_the_end(ids, x.shape[axis])), axis)


def _slice(node: Node) -> Layer:
    x, starts, ends = node.input(0), node.required("starts", 1), node.required("ends", 2)
    axes = x.axes(node.listed("axes", 3) or range(len(starts)))
    steps = node.listed("steps", 4) or [1] * len(starts)
    sound = len(starts) == len(ends) == len(axes) == len(steps) and all(steps)
    require(sound, "its starts, ends, axes and steps do not agree, or a step is 0")
    ranges = list(map(range, x.shape))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        require(
            step > 0 or end not in _OPEN_ENDS,
            f"a step of {step} to the end {end} takes nothing by ONNX's specification, "
            "but runs to the start in ONNX Runtime; the least integer means that in both",
        )
        ranges[axis] = ranges[axis][max(start, -x.shape[axis]) : end : step]
    return moves.sliced(x, ranges)


def _depth_to_space(node: Node) -> Layer:
    blocks_last = node.choice("mode", ("DCR", "CRD")) == "CRD"
    return moves.depth_to_space(node.input(0), node.integer("blocksize", 0), False, blocks_last)


def _constant(node: Node) -> Tensor:
    if (proto := node.attribute("value", AttributeProto.TENSOR)) is not None:
        return constant(proto, node.folder)
    for name, (kind, dtype) in _NUMBERS.items():
        if (numbers := node.attribute(name, kind)) is not None:
            return Tensor.constant(dtype, numbers)
    node.check_attributes()
    raise Refusal("it has no value")


def _constant_of_shape(node: Node) -> Tensor:
    proto = node.attribute("value", AttributeProto.TENSOR)
    value = Tensor.constant(F32, 0) if proto is None else constant(proto, node.folder)
    shape = checked_shape(node.input(0).integers("shape"))
    repeated = np.broadcast_to(value.reshaped([]).values("value"), shape)
    require(repeated.size <= MAX_ENTRIES, f"it is over the limit of {MAX_ENTRIES:,} elements")
    return Tensor.constant(value.dtype, repeated)


def _shape(node: Node) -> Tensor:
    return Tensor.constant(
        I64, node.input(0).shape[node.integer("start", 0) : node.integer("end", None)]
    )


def _concat(node: Node) -> Tensor:
    return moves.joined(node.every_input(), node.integer("axis", 1))


OPERATORS: Mapping[str, Callable[[Node], Layer | Tensor]] = {
    "Identity": lambda node: node.input(0),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda node: moves.squeeze(node.input(0), node.listed("axes", 1) or []),
    "Unsqueeze": lambda node: moves.unsqueeze(node.input(0), node.required("axes", 1)),
    "Transpose": _transpose,
    "Pad": _pad,
    "Gather": _gather,
    "Slice": _slice,
    "SpaceToDepth": lambda node: moves.space_to_depth(
        node.input(0), node.integer("blocksize", 0), False
    ),
    "DepthToSpace": _depth_to_space,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
    "Concat": _concat,
}
