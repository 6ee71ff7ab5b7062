"""Take a product between DequantizeLinear and QuantizeLinear as a product of integers.

Quantisers write int8 models so. The nodes of floats are left with no reader, and so make no rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from einsmith.importers.graph import maps, moves, products
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.tensors import Array, Stored, Tensor
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.quantised import BYTES, dequantised, quantised
from einsmith.importers.onnx.sliding import convolution
from einsmith.model.dtypes import I32


def integer_product(quantise: Node, source: Callable[[Node, int], Node | None]) -> Layer | None:
    """`source` gives the node that an input comes from."""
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
        turned = replace(found, axis=0) if found and found.axis is not None else found
        weights = replace(node.add(moves.transpose(weights.raw, [1, 0])), quantisation=turned)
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
