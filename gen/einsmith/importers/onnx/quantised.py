"""ONNX's quantised operators, in both the QOperator and the QDQ format."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from einsmith.importers.graph import maps, moves, products
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Array, Quantisation, Stored, Tensor
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.sliding import convolution
from einsmith.importers.onnx.tensors import dtype_of
from einsmith.importers.refusal import require
from einsmith.model.dtypes import F32, I8, I16, I32, U8, Dtype

BYTES = (I8, U8)


def quantised(node: Node) -> Stored:
    """How a QuantizeLinear stores its result."""
    x, zero_point = node.input(0), node.optional(2)
    node.ignore("saturate")  # which is for 8-bit floats
    _check_floats(node, x.dtype, "precision")
    named = node.integer("output_dtype", 0)
    dtype = zero_point.dtype if zero_point else dtype_of(named) if named else U8
    agrees = not named or dtype_of(named) is dtype
    require(agrees, f"its output_dtype is not that of its zero point, {dtype}")
    return _stored(dtype, node.input(1), zero_point, _axis(node, x), (*BYTES, I16))


def dequantised(node: Node) -> Tensor:
    """What a DequantizeLinear reads."""
    x = node.input(0)
    _check_floats(node, F32, "output_dtype")
    stored = _stored(x.dtype, node.input(1), node.optional(2), _axis(node, x), (*BYTES, I16, I32))
    return replace(x, quantisation=stored.quantisation)


def _check_floats(node: Node, dtype: Dtype, attribute: str) -> None:
    named = node.integer(attribute, 0)
    for found in (dtype, dtype_of(named) if named else F32):
        require(found is F32, f"the type {found} is not supported")


def _axis(node: Node, x: Tensor) -> int | None:
    require(node.integer("block_size", 0) == 0, "the attribute block_size is not supported")
    axis = node.integer("axis", 1)
    scale = node.input(1)
    require(scale.size == 1 or scale.rank == 1, f"a scale of {scale} is not supported")
    return None if scale.size == 1 else x.axis(axis)


def _matmul_integer(node: Node) -> Layer:
    return products.matmul(*_shifted(node, -2, -1), Stored(I32))


def _conv_integer(node: Node) -> Layer:
    return convolution(node, *_shifted(node, None, 0), None, Stored(I32))


def _shifted(node: Node, first_axis: int | None, second_axis: int) -> tuple[Tensor, Tensor]:
    """Two factors that have zero points and no scales."""

    def factor(place: int, axis: int | None) -> Tensor:
        x = node.input(place)
        zero_point = node.optional(place + 2) or Tensor.constant(x.dtype, 0)
        return _factor(x, None, zero_point, axis)

    return factor(0, first_axis), factor(1, second_axis)


def _qlinear_matmul(node: Node) -> Layer:
    return products.matmul(_scaled(node, 0, -2), _scaled(node, 3, -1), _result(node))


def _qlinear_conv(node: Node) -> Layer:
    bias = node.optional(8)
    require(bias is None or bias.dtype is I32, f"its bias is {bias}, and must be i32")
    return convolution(node, _scaled(node, 0, None), _scaled(node, 3, 0), bias, _result(node))


def _scaled(node: Node, place: int, axis: int | None) -> Tensor:
    return _factor(node.input(place), node.input(place + 1), node.input(place + 2), axis)


def _result(node: Node) -> Stored:
    return _stored(node.input(7).dtype, node.input(6), node.input(7), None, BYTES)


def _factor(x: Tensor, scale: Tensor | None, zero_point: Tensor, axis: int | None) -> Tensor:
    stored = _stored(x.dtype, scale, zero_point, axis if x.rank > 1 else None, BYTES)
    for given in filter(None, (scale, zero_point)):
        along = given.rank < 2 or axis is None or given.shape[axis] == given.size
        require(along, f"a scale or zero point of {given} is not supported")
    return replace(x, quantisation=stored.quantisation)


def _stored(
    dtype: Dtype,
    scale: Tensor | None,
    zero_point: Tensor | None,
    axis: int | None,
    dtypes: Collection[Dtype],
) -> Stored:
    """`axis` is the one along which there may be several scales or zero points."""
    require(dtype in dtypes, f"the quantised type {dtype} is not supported")
    require(not scale or scale.dtype is F32, f"a scale of {scale} is not supported")
    require(
        not zero_point or zero_point.dtype is dtype, f"the zero point {zero_point} is not {dtype}"
    )
    single = all(x.size == 1 for x in (scale, zero_point) if x)
    require(single or axis is not None, "it must have one scale and one zero point here")
    stored = Stored(dtype, Quantisation(scale, zero_point, None if single else axis))
    stored.check_scales()
    return stored


def integer_product(quantise: Node, source: Callable[[Node, int], Node | None]) -> Layer | None:
    """QDQ: take a product between DequantizeLinear and QuantizeLinear as one of integers.

    `source` gives the node that an input comes from. The nodes of floats are left with no reader,
    and so make no rows.
    """
    node, stored = source(quantise, 0), quantised(quantise)
    rectifies = bool(node and node.name == "Relu")
    node = source(node, 0) if node and rectifies else node
    if not node or node.name not in ("Conv", "Gemm", "MatMul") or not _is_fixed(stored, None):
        return None
    sources = [source(node, place) for place, x in enumerate(node.inputs) if x]
    operands = [dequantised(x) for x in sources if x and x.name == "DequantizeLinear"]
    if len(operands) != len(sources):
        return None
    x, weights, bias = *operands[:2], operands[2] if operands[2:] else None
    by_rows = node.name == "Conv" or bool(node.integer("transB", 0))
    axis = 0 if by_rows else weights.rank - 1
    if not (_is_fixed(x.stored, None) and _is_fixed(weights.stored, axis) and weights.rank > 1):
        return None
    if bias and not _counts_in_products(bias, x, weights, weights.shape[axis]):
        return None
    layer = _product(node, x, weights, bias, stored)
    return maps.clamped(layer, 0) if layer and rectifies else layer


def _product(
    node: Node, x: Tensor, weights: Tensor, bias: Tensor | None, stored: Stored
) -> Layer | None:
    if node.name == "Conv":
        return convolution(node, x, weights, bias, stored)
    if node.name == "MatMul":
        return None if bias else products.matmul(x, weights, stored)
    if (node.real("alpha", 1), node.real("beta", 1), node.integer("transA", 0)) != (1, 1, 0):
        return None
    if not node.integer("transB", 0):
        found = weights.quantisation
        transposed = replace(found, axis=0) if found and found.axis is not None else found
        weights = replace(node.add(moves.transpose(weights.raw, [1, 0])), quantisation=transposed)
    return products.dense(x, weights, bias, stored)


def _is_fixed(stored: Stored, axis: int | None) -> bool:
    """Whether it is 8-bit, and its scales and zero points are constants, varying only on `axis`."""
    found = stored.quantisation
    assert found
    known = all(x.buffer.data is not None for x in (found.scale, found.zero_point) if x)
    return known and stored.dtype in BYTES and found.axis in (None, axis)


def _counts_in_products(bias: Tensor, x: Tensor, weights: Tensor, count: int) -> bool:
    """Whether its unit is the product of the two scales, as an integer product takes it to be."""
    found = bias.quantisation
    assert found
    given = [t.buffer.data for t in (found.scale, found.zero_point) if t]
    if bias.dtype is not I32 or bias.shape != (count,) or any(data is None for data in given):
        return False
    centred = not found.zero_point or not found.zero_point.values("zero point").any()
    return centred and bool(np.allclose(_scales(bias), _scales(x) * _scales(weights), 1e-6, 0))


def _scales(x: Tensor) -> Array:
    assert x.quantisation and x.quantisation.scale
    return x.quantisation.scale.values("scale").reshape(-1)


OPERATORS: Mapping[str, Callable[[Node], Layer]] = {
    "QuantizeLinear": lambda node: maps.convert("quantise", node.input(0), quantised(node)),
    "DequantizeLinear": lambda node: maps.convert("dequantise", dequantised(node), Stored(F32)),
    "MatMulInteger": _matmul_integer,
    "ConvInteger": _conv_integer,
    "QLinearMatMul": _qlinear_matmul,
    "QLinearConv": _qlinear_conv,
}
