"""ONNX's operators that give constants, with which exporters work out shapes."""

from collections.abc import Callable, Mapping

import numpy as np
from onnx import AttributeProto

from einsmith.importers.graph import moves
from einsmith.importers.graph.tensors import Tensor, checked_shape
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.tensors import constant
from einsmith.importers.refusal import Refusal, require
from einsmith.model.dtypes import F32, I64
from einsmith.read.data.stored import MAX_ENTRIES

_NUMBERS = {
    "value_float": (AttributeProto.FLOAT, F32),
    "value_floats": (AttributeProto.FLOATS, F32),
    "value_int": (AttributeProto.INT, I64),
    "value_ints": (AttributeProto.INTS, I64),
}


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


OPERATORS: Mapping[str, Callable[[Node], Tensor]] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Shape": _shape,
    "Concat": _concat,
}
