"""ONNX's convolution and pools."""

from collections.abc import Callable, Mapping, Sequence

from einsmith.importers.graph import maps, windows
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Stored, Tensor
from einsmith.importers.graph.windows import Sliding, Window
from einsmith.importers.onnx.node import Node
from einsmith.importers.refusal import require


def convolution(
    node: Node, x: Tensor, weights: Tensor, bias: Tensor | None, stored: Stored
) -> Layer:
    sizes = list(weights.shape[2:])
    fits = node.integers("kernel_shape", sizes) == sizes and weights.rank == x.rank
    require(fits, f"its weights, {weights}, do not fit its input or its kernel_shape")
    groups = node.integer("group", 1)
    return windows.convolution(x, weights, bias, _sliding(node, x, sizes), groups, stored)


def _conv(node: Node) -> Layer:
    x, weights = node.alike(2, ["float"])
    return convolution(node, x, weights, node.optional(2), x.stored)


def _max_pool(node: Node) -> Layer:
    (x,) = node.alike(1)
    node.ignore("storage_order")  # which is for its second output
    return windows.max_pool(x, _pooling(node, x))


def _average_pool(node: Node) -> Layer:
    (x,) = node.alike(1, ["float"])
    return windows.average_pool(x, _pooling(node, x), node.flag("count_include_pad"))


def _global_max_pool(node: Node) -> Layer:
    (x,) = node.alike(1, ["float"])
    return windows.max_pool(x, _sliding(node, x, x.shape[2:]))


def _global_average_pool(node: Node) -> Layer:
    (x,) = node.alike(1, ["float"])
    return maps.mean(x, range(2, x.rank), True, x.stored)


def _pooling(node: Node, x: Tensor) -> Sliding:
    sizes = node.integers("kernel_shape", list[int]())
    sliding = _sliding(node, x, sizes, node.flag("ceil_mode"))
    padding = node.string("auto_pad")
    if padding.startswith("SAME") and any(_is_disputed(w, padding) for w in sliding.windows):
        node.warnings.append(
            f"ONNX Runtime places these windows differently for auto_pad = {padding}; the table "
            "follows ONNX's specification, and explicit pads mean the same in both"
        )
    return sliding


def _is_disputed(window: Window, padding: str) -> bool:
    """Whether ONNX Runtime's pools pad this axis otherwise.

    They pad a dilated window as if it were not dilated. Where the last window ends before the
    input does, they skip half of the spare elements at the start.
    """
    spare = window.extent - (window.steps - 1) * window.stride - window.span
    return window.span > window.size or spare - (padding == "SAME_LOWER") >= 2


def _sliding(node: Node, x: Tensor, sizes: Sequence[int], overhangs: bool = False) -> Sliding:
    count = x.rank - 2
    require(count > 0, f"its input must have three axes or more, not be {x}")
    strides, dilations = (node.integers(name, [1] * count) for name in ("strides", "dilations"))
    pads = node.integers("pads", [0] * 2 * count)
    fits = len(sizes) == len(strides) == len(dilations) == count and len(pads) == 2 * count
    require(fits, f"its kernel_shape, strides, dilations or pads do not fit {x}")
    padding = node.choice("auto_pad", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    require(padding == "NOTSET" or not any(pads), "it has both pads and auto_pad")
    axes = (x.shape[2:], sizes, strides, dilations, pads[:count], pads[count:])
    found = list(map(Window, *axes, [overhangs] * count))
    if padding.startswith("SAME"):
        found = [window.same(odd_one_first=padding == "SAME_LOWER") for window in found]
    for window in found:
        # ONNX's formula rounds a negative quotient down, to no places. Its runtime rounds it up.
        disputed = window.extent and not window.steps and window.room % window.stride
        cause = f"its window of {window.span} does not fit an extent of {window.extent}"
        require(not disputed, cause)
    return Sliding(found, channels_last=False)


OPERATORS: Mapping[str, Callable[[Node], Layer]] = {
    "Conv": _conv,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "GlobalMaxPool": _global_max_pool,
    "GlobalAveragePool": _global_average_pool,
}
