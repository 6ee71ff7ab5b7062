"""ONNX's operators that compute, but for those that slide a window or are quantised."""

from collections.abc import Callable, Mapping
from math import inf, isfinite, isnan
from sys import float_info

from einsmith.importers.graph import maps, products
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Stored, Tensor
from einsmith.importers.literals import literal
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.tensors import dtype_of
from einsmith.importers.refusal import require
from einsmith.model.dtypes import BF16, F16, F32, F64

_GREATEST = {F16: 65504.0, BF16: 2.0**128 - 2.0**120, F32: 2.0**128 - 2.0**104, F64: float_info.max}


def _matmul(node: Node) -> Layer:
    a, b = node.alike(2)
    return products.matmul(a, b, a.stored)


def _gemm(node: Node) -> Layer:
    a, b = node.alike(2)
    node.ignore("broadcast")  # which old opsets had to ask for
    alpha, beta = node.real("alpha", 1.0), node.real("beta", 1.0)
    sound = all(isfinite(x) if a.dtype.kind == "float" else x.is_integer() for x in (alpha, beta))
    require(sound, f"alpha = {alpha} and beta = {beta} are not supported for {a.dtype}")
    transposed = bool(node.integer("transA", 0)), bool(node.integer("transB", 0))
    return products.gemm(a, b, node.optional(2), alpha, beta, transposed)


def _einsum(node: Node) -> Layer:
    return products.einsum(node.string("equation"), node.alike(len(node.inputs) or 1))


def _binary(node: Node) -> Layer:
    a, b = node.alike(2)
    # Before opset 7, `axis` says where the axes of b start among those of a.
    broadcasts, axis = node.flag("broadcast"), node.integer("axis", None)
    if broadcasts and axis is not None:
        b = b.reshaped([*b.shape, *[1] * (a.rank - a.axis(axis) - b.rank)])
    return maps.combine(node.name.lower(), a, b, a.stored)


def _relu(node: Node) -> Layer:
    (x,) = node.alike(1)
    return maps.clamped(maps.convert("relu", x, x.stored), 0)


def _clip(node: Node) -> Layer:
    """A bound that is left out is the dtype's finite limit, or before opset 11 that of f32."""
    (x,) = node.alike(1)
    greatest = inf if x.dtype.is_integer else _GREATEST[x.dtype if node.opset >= 11 else F32]

    def bound(place: int, name: str, sign: int) -> Tensor | int | float:
        given = node.optional(place)
        if given and given.buffer.data is None:
            return given.reshaped([])
        found = maps.number(given, name) if given else node.real(name, sign * greatest)
        if not given and isfinite(found):
            found = literal(found, x.dtype)
        require(not isnan(found) and found != -sign * inf, f"its {name} is {found}")
        return found

    return maps.clip(x, bound(1, "min", -1), bound(2, "max", 1))


def _reduce_mean(node: Node) -> Layer:
    x, axes = node.input(0), node.listed("axes", 1)
    require(x.dtype.kind not in ("bool", "complex"), f"the type {x.dtype} is not supported")
    everything = [] if node.flag("noop_with_empty_axes") else range(x.rank)
    return maps.mean(x, axes or everything, node.flag("keepdims", True), x.stored)


def _softmax(node: Node) -> Layer:
    """Before opset 13, all the axes from `axis` on go together."""
    (x,) = node.alike(1, ["float"])
    first = x.axis(node.integer("axis", -1 if node.opset >= 13 else 1))
    return maps.softmax(x, first, first if node.opset >= 13 else x.rank - 1, 1, x.stored)


def _cast(node: Node) -> Layer | Tensor:
    x, dtype = node.input(0), dtype_of(node.integer("to", 0))
    node.ignore("saturate", "round_mode")  # which are for 8-bit floats
    require("complex" not in (x.dtype.kind, dtype.kind), "it does not take complex numbers")
    return x if dtype is x.dtype else maps.convert("cast", x, Stored(dtype))


OPERATORS: Mapping[str, Callable[[Node], Layer | Tensor]] = {
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Einsum": _einsum,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _binary),
    "Relu": _relu,
    "Clip": _clip,
    "ReduceMean": _reduce_mean,
    "Softmax": _softmax,
    "Cast": _cast,
}
