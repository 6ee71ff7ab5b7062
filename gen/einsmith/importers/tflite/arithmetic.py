"""TFLite's operators that compute."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from ai_edge_litert import schema_py_generated as schema

from einsmith.importers.graph import maps, products, windows
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Stored, Tensor
from einsmith.importers.refusal import require
from einsmith.importers.tflite.file import UNSET_TYPE, Fields, enum_name
from einsmith.importers.tflite.node import ACTIVATIONS, Node
from einsmith.model.dtypes import BF16, F16, F32, I8, I16, I32, U8


def _fully_connected(node: Node) -> Layer:
    options = node.options("FullyConnected")
    require(options.weightsFormat == 0, "shuffled weights are not supported")
    options.ignore("asymmetricQuantizeInputs")  # which is for dynamic range
    x, weights = _factors(node, per_axis=0)
    _check_accumulator(node, options)
    if weights.quantisation and weights.quantisation.axis is not None:
        _check_per_channel(weights)
    layer = products.dense(x, weights, _bias(node), node.result)
    if options.keepNumDims:
        require(x.shape[-1:] == weights.shape[1:], f"{x} does not fit the weights {weights}")
        layer = replace(layer, shape=(*x.shape[:-1], weights.shape[0]))
    return node.activated(layer, options)


def _batch_matmul(node: Node) -> Layer:
    options, a, b = node.options("BatchMatMul"), node.input(0), node.input(1)
    options.ignore("asymmetricQuantizeInputs")  # which is for dynamic range
    require(min(a.rank, b.rank) >= 2, f"{a} and {b} must have two axes or more")
    require(a.dtype.kind != "complex", f"the type {a.dtype} is not supported")
    if not (a.stored == b.stored == Stored(I8) and node.result == Stored(I32)):
        _factors(node)
    return products.matmul(a, b, node.result, (bool(options.adjX), bool(options.adjY)))


def _conv(node: Node) -> Layer:
    options = node.options("Conv2D")
    x, weights, sliding = _image_and_kernel(node, options, per_axis=0)
    _check_accumulator(node, options)
    groups = x.shape[3] // (weights.shape[3] or 1)
    layer = windows.convolution(x, weights, _bias(node), sliding, groups, node.result)
    return node.activated(layer, options)


def _depthwise(node: Node) -> Layer:
    options = node.options("DepthwiseConv2D")
    options.ignore("depthMultiplier")  # the kernels go by the shapes
    x, weights, sliding = _image_and_kernel(node, options, per_axis=3)
    return node.activated(windows.depthwise(x, weights, _bias(node), sliding, node.result), options)


def _image_and_kernel(
    node: Node, options: Fields, per_axis: int
) -> tuple[Tensor, Tensor, windows.Sliding]:
    x, weights = _factors(node, per_axis)
    require(weights.rank == 4, f"its weights must have four axes, not be {weights}")
    # The int8 kernels work out each channel's multiplier in f64, even from one scale.
    if weights.quantisation and weights.dtype is I8:
        weights = replace(weights, quantisation=replace(weights.quantisation, axis=per_axis))
    if weights.quantisation and weights.quantisation.axis is not None:
        _check_per_channel(weights)
    dilations = options.dilationHFactor, options.dilationWFactor
    return x, weights, _sliding(x, weights.shape[1:3], dilations, options)


def _factors(node: Node, per_axis: int | None = None) -> list[Tensor]:
    hybrid = node.input(0).dtype is F32 and node.input(1).quantisation
    require(not hybrid, "f32 inputs with quantised weights (dynamic range) are not supported")
    return node.operands(2, per_axis)


def _check_per_channel(weights: Tensor) -> None:
    """The kernels that scale each channel alone never subtract the weights' zero point."""
    assert weights.quantisation and weights.quantisation.zero_point
    centred = not any(weights.quantisation.zero_point.integers("zero point"))
    require(centred, "a zero point other than 0 is not supported for its weights")


def _check_accumulator(node: Node, options: Fields) -> None:
    kind = enum_name(schema.TensorType, options.quantizedBiasType)
    sound = not node.result.quantisation or kind in (UNSET_TYPE, "INT32")
    require(sound, f"the option quantized_bias_type = {kind} is not supported")


def _bias(node: Node) -> Tensor | None:
    bias, wanted = node.optional(2), I32 if node.result.quantisation else node.result.dtype
    require(bias is None or bias.dtype is wanted, f"its bias is {bias}, and must be {wanted}")
    return bias


def _sliding(
    x: Tensor, sizes: Sequence[int], dilations: Sequence[int], options: Fields
) -> windows.Sliding:
    require(x.rank == 4, f"its input must have four axes, not be {x}")
    padding = enum_name(schema.Padding, options.padding)
    require(padding in ("SAME", "VALID"), f"the padding {padding} is not supported")
    found = map(windows.Window, x.shape[1:3], sizes, (options.strideH, options.strideW), dilations)
    return windows.Sliding([w.same() if padding == "SAME" else w for w in found], True)


def _pool(node: Node) -> Layer:
    options, x = node.options("Pool2D"), _real(node)
    sliding = _sliding(x, (options.filterHeight, options.filterWidth), (1, 1), options)
    # The kernels never rescale: only the activation's bounds depend on a scale, the result's.
    x = replace(x, quantisation=node.result.quantisation)
    pool = windows.max_pool if node.name == "MAX_POOL_2D" else windows.average_pool
    return node.activated(pool(x, sliding), options)


def _softmax(node: Node) -> Layer:
    widens = node.input(0).dtype in (I8, U8) and node.result.dtype is I16
    x = _real(
        replace(node, result=replace(node.result, dtype=node.input(0).dtype)) if widens else node
    )
    beta = node.options("Softmax").beta
    require(isfinite(beta) and beta > 0, f"its beta, {beta}, is not a positive number")
    return maps.softmax(x, x.axis(-1), x.axis(-1), beta, node.result)


def _real(node: Node) -> Tensor:
    (x,) = node.operands(1)
    require(x.quantisation or x.dtype.kind == "float", f"the type {x.dtype} is not supported")
    return x


def _binary(node: Node) -> Layer:
    a, b = node.operands(2)
    layer = maps.combine(node.name.lower(), a, b, node.result)
    options = node.options(node.name.title())
    options.ignore("potScaleInt16")  # which is for quantised int16
    return node.activated(layer, options)


def _mean(node: Node) -> Layer:
    (x,) = node.operands(1)
    axes = node.input(1).integers("axes")
    return maps.mean(x, axes, node.options("Reducer").keepDims, node.result)


def _activation(node: Node) -> Layer:
    return maps.clamped(maps.convert("relu", _real(node), node.result), *ACTIVATIONS[node.name])


def _conversion(node: Node) -> Layer:
    x, result = node.input(0), node.result
    quantised = x.quantisation and x.dtype in (I8, U8, I16, I32)
    if node.name == "QUANTIZE":
        to_integers = result.quantisation and result.dtype in (I8, U8, I16, I32)
        sound = (quantised or x.dtype is F32) and to_integers
    else:
        sound = (quantised or x.dtype in (F16, BF16)) and result.dtype is F32
    require(
        sound, f"the types {x.dtype} -> {result.dtype} are not supported, or a scale is missing"
    )
    if x.quantisation and result.quantisation:
        # The kernel that goes from one scale to another reads no list of scales.
        single = x.quantisation.axis is None and result.quantisation.axis is None
        require(single, "requantising with scales along an axis is not supported")
    x.stored.check_scales()
    result.check_scales()
    return maps.convert(node.name.lower().replace("z", "s"), x, result)


OPERATORS: Mapping[str, Callable[[Node], Layer]] = {
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), _pool),
    "SOFTMAX": _softmax,
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), _binary),
    "MEAN": _mean,
    **dict.fromkeys(ACTIVATIONS.keys() - {"NONE"}, _activation),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE"), _conversion),
}
