"""The tensors that `arith.constant` gives."""

import re
from collections.abc import Sequence
from math import prod

from einsmith.importers.mlir.operations import Operation
from einsmith.importers.mlir.tokens import Tokens, flattened, joined, split
from einsmith.importers.mlir.types import Type, read_number
from einsmith.importers.mlir.values import Extent, Storage, Value
from einsmith.importers.refusal import require
from einsmith.model.dtypes import BOOL, Scalar
from einsmith.read.data.npy import decoded, npy_bytes


def dense_constant(operation: Operation, found: Type) -> Value:
    literal = operation.literal
    shape = [n for n in found.shape if n is not None]
    dense = len(literal) == 2 and literal[0].text == "dense" and len(shape) == len(found.shape)
    require(dense and found.dtype.kind != "complex", "only dense real constants are supported")
    storage = Storage(found, [Extent(n) for n in shape])
    numbers: list[Scalar]
    if packed := re.fullmatch(r'"0x((?:[0-9A-Fa-f]{2})*)"', joined(literal[1].items)):
        content = bytes.fromhex(packed[1])
        whole = len(content) % found.dtype.size == 0 and found.dtype is not BOOL
        require(whole, "its bytes are not supported for this type")
        numbers = list(decoded(content, found.dtype))
    else:
        text = "".join(x.text for x in flattened(literal[1].items) if x.text != "[")
        numbers = [read_number(x, found.dtype) for x in text.split(",") if x]
        is_list = any(x.text == "[" for x in literal[1].items)
        fits = not is_list or _has_shape(literal[1].items, shape)
        require(fits, f"its elements are not of the shape {shape}")
    if len(numbers) == 1:
        return Value(storage, numbers[0].real, is_writable=False)
    require(len(numbers) == prod(shape), f"it has {len(numbers)} elements for the shape {shape}")
    storage.content = npy_bytes(shape, found.dtype, numbers)
    return Value(storage, is_writable=False)


def _has_shape(tokens: Tokens, shape: Sequence[int]) -> bool:
    """Whether they are lists within lists, of these lengths."""
    if not shape:
        return all(x.text != "[" for x in tokens)
    if [x.text for x in tokens] != ["["]:
        return False
    parts = split(tokens[0].items)
    return len(parts) == shape[0] and all(_has_shape(part, shape[1:]) for part in parts)
