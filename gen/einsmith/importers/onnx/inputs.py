"""A model's inputs, with a value for each size that it leaves open."""

from collections.abc import Sequence

from onnx import ValueInfoProto

from einsmith.importers.graph.tensors import Buffer, Tensor, checked_shape
from einsmith.importers.onnx.tensors import dtype_of, extents_of, text
from einsmith.importers.refusal import Refusal, require
from einsmith.importers.request import Request
from einsmith.read.wording import printable, shown


def symbol_values(inputs: Sequence[ValueInfoProto], request: Request) -> dict[str, int]:
    """A symbol that stands first in any shape is the batch size in all of them."""
    shapes = [x.type.tensor_type.shape.dim for x in inputs]
    symbols = {text(x.dim_param) for shape in shapes for x in shape} - {""}
    for symbol in request.sizes:
        require(symbol in symbols, f"--size: its inputs have no size called {shown(symbol)}")
    if request.batch is None:
        return dict(request.sizes)
    first = [
        x for shape in shapes for x in shape[:1] if x.dim_value < 0 or not x.HasField("dim_value")
    ]
    require(first, "--batch has no use, as the model fixes its batch size")
    return {text(x.dim_param): request.batch for x in first if x.dim_param} | dict(request.sizes)


def input_tensor(declared: ValueInfoProto, values: dict[str, int], batch: int | None) -> Tensor:
    shape = []
    for axis, extent in enumerate(extents_of(declared.type)):
        value = extent if isinstance(extent, int) else values.get(extent, None if axis else batch)
        if value is None:
            raise Refusal(
                f"the extent of its axis {axis} is left open; {_advice(axis, str(extent))}"
            )
        shape.append(value)
    return Tensor(Buffer(dtype_of(declared.type.tensor_type.elem_type)), checked_shape(shape))


def _advice(axis: int, symbol: str) -> str:
    flags = ["--batch N"] * (axis == 0) + [f"--size {printable(symbol)}=N"] * bool(symbol)
    return f"fix it with {' or '.join(flags)}" if flags else "export the model with a fixed shape"
