"""TFLite's operators that move elements, and those that converters use to work out shapes."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ai_edge_litert import schema_py_generated as schema

from einsmith.importers.graph import moves
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.maps import number
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import require
from einsmith.importers.tflite.file import UNSET_TYPE, enum_name
from einsmith.importers.tflite.node import Node
from einsmith.model.dtypes import I32


def _reshape(node: Node) -> Tensor:
    """The kernel takes its shape from the options, unless the input is a vector of i32."""
    shape, listed = node.optional(1), node.options("Reshape").newShape
    if shape is not None and shape.rank == 1 and (shape.dtype is I32 or listed is None):
        return moves.reshape(node.moved(), shape.integers("shape"))
    extents = [] if listed is None else [int(n) for n in listed]
    return moves.reshape(node.moved(), [] if extents == [0] else extents)  # old files' scalar


def _squeeze(node: Node) -> Tensor:
    axes = node.options("Squeeze").squeezeDims
    return moves.squeeze(node.moved(), [] if axes is None else [int(axis) for axis in axes])


def _expand_dims(node: Node) -> Tensor:
    axes = node.input(1).integers("axis")
    require(len(axes) == 1, f"it needs one axis, not {len(axes)}")
    return moves.unsqueeze(node.moved(), axes)


def _transpose(node: Node) -> Layer:
    return moves.transpose(node.moved(), node.input(1).integers("permutation"))


def _pad(node: Node) -> Layer:
    margins, value = _pairs(node.input(1), "paddings"), node.optional(2)
    require(all(min(pair) >= 0 for pair in margins), f"the paddings {margins} are negative")
    require(not value or value.dtype is node.result.dtype, f"its value, {value}, has another type")
    return moves.pad(node.moved(), margins, number(value, "value") if value else _zero(node))


def _gather(node: Node) -> Layer:
    options = node.options("Gather")
    return moves.gather(node.moved(), node.input(1).raw, options.axis, options.batchDims)


def _space_to_batch(node: Node) -> Layer:
    blocks, margins = node.input(1).integers("blocks"), _pairs(node.input(2), "paddings")
    return moves.space_to_batch(node.moved(), blocks, margins, _zero(node))


def _batch_to_space(node: Node) -> Layer:
    blocks, crops = node.input(1).integers("blocks"), _pairs(node.input(2), "crops")
    return moves.batch_to_space(node.moved(), blocks, crops)


def _between_space_and_depth(node: Node) -> Layer:
    if node.name == "SPACE_TO_DEPTH":
        return moves.space_to_depth(node.moved(), node.options("SpaceToDepth").blockSize, True)
    return moves.depth_to_space(node.moved(), node.options("DepthToSpace").blockSize, True)


def _pairs(tensor: Tensor, role: str) -> list[tuple[int, int]]:
    require(tensor.shape[1:] == (2,), f"its {role} must be pairs, not {tensor}")
    numbers = tensor.integers(role)
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _zero(node: Node) -> int:
    """What the result stores for 0."""
    found = node.result.quantisation
    zero_points = set(
        found.zero_point.integers("zero point") if found and found.zero_point else [0]
    )
    require(len(zero_points) == 1, "cannot pad a tensor with several zero points")
    return zero_points.pop()


def _shape(node: Node) -> Tensor:
    require(node.result.dtype.is_integer, f"the type {node.result.dtype} is not supported")
    kind = enum_name(schema.TensorType, node.options("Shape").outType)
    agrees = kind in (UNSET_TYPE, f"INT{8 * node.result.dtype.size}")
    require(agrees, f"its out_type is {kind}, but its result is {node.result.dtype}")
    return Tensor.constant(node.result.dtype, node.input(0).shape)


def _join(node: Node) -> Tensor:
    parts = node.every_input()
    node.moved()
    if node.name == "PACK":
        options = node.options("Pack")
        count, axis = options.valuesCount, options.axis
        require(count == len(parts), f"its values_count is {count}, but it has {len(parts)} inputs")
        return moves.joined([moves.unsqueeze(x, [axis]) for x in parts], axis)
    options = node.options("Concatenation")
    return moves.joined(parts, options.axis)


def _strided_slice(node: Node) -> Layer:
    x, options = node.moved(), node.options("StridedSlice")
    plain = not (options.ellipsisMask or options.newAxisMask or options.offset)
    require(plain, "an ellipsis, a new axis or an offset is not supported")
    masks = options.beginMask, options.endMask, options.shrinkAxisMask
    begins, ends, steps = (node.input(place).integers("bounds") for place in (1, 2, 3))
    sound = len(begins) == len(ends) == len(steps) <= x.rank and all(steps)
    require(sound, f"its bounds and strides do not fit {x}")
    ranges = list(map(range, x.shape))
    for axis, (begin, end, step) in enumerate(zip(begins, ends, steps, strict=True)):
        whole = ranges[axis]
        from_start, to_end, shrinks = (mask >> axis & 1 for mask in masks)
        if shrinks:
            place = 0 if from_start else begin
            require(step > 0, f"shrinking axis {axis} with the stride {step} is not supported")
            require(-len(whole) <= place < len(whole), f"axis {axis} of {x} has no place {place}")
            ranges[axis] = whole[place:][:1]
        else:
            ranges[axis] = whole[None if from_start else begin : None if to_end else end : step]
    shrunk = options.shrinkAxisMask & ((1 << len(begins)) - 1)
    shape = tuple(len(r) for axis, r in enumerate(ranges) if not shrunk >> axis & 1)
    return replace(moves.sliced(x, ranges), shape=shape)


OPERATORS: Mapping[str, Callable[[Node], Layer | Tensor]] = {
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": _expand_dims,
    "TRANSPOSE": _transpose,
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "GATHER": _gather,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    **dict.fromkeys(("SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), _between_space_and_depth),
    "SHAPE": _shape,
    **dict.fromkeys(("PACK", "CONCATENATION"), _join),
    "STRIDED_SLICE": _strided_slice,
}
