"""ONNX's types and constants, as the graph has them."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import onnx
from onnx import TensorProto, TypeProto, numpy_helper

from einsmith.files import file_name
from einsmith.importers.graph.tensors import Buffer, Tensor, checked_shape
from einsmith.importers.refusal import Refusal, require
from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype
from einsmith.read.wording import shown

DTYPES: Mapping[int, Dtype] = {
    TensorProto.BOOL: dtypes.BOOL,
    TensorProto.INT8: dtypes.I8,
    TensorProto.UINT8: dtypes.U8,
    TensorProto.INT16: dtypes.I16,
    TensorProto.UINT16: dtypes.U16,
    TensorProto.INT32: dtypes.I32,
    TensorProto.UINT32: dtypes.U32,
    TensorProto.INT64: dtypes.I64,
    TensorProto.UINT64: dtypes.U64,
    TensorProto.FLOAT16: dtypes.F16,
    TensorProto.BFLOAT16: dtypes.BF16,
    TensorProto.FLOAT: dtypes.F32,
    TensorProto.DOUBLE: dtypes.F64,
    TensorProto.COMPLEX64: dtypes.C64,
    TensorProto.COMPLEX128: dtypes.C128,
}


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")


def dtype_of(code: int) -> Dtype:
    names = {number: name for name, number in TensorProto.DataType.items()}
    require(code in DTYPES, f"the type {names.get(code, f'number {code}')} is not supported")
    return DTYPES[code]


def extents_of(declared: TypeProto) -> list[int | str]:
    """One that is left open is its symbol, or else empty."""
    require(declared.HasField("tensor_type"), "it is not a tensor")
    require(declared.tensor_type.HasField("shape"), "the model does not give its shape")
    return [
        x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else text(x.dim_param)
        for x in declared.tensor_type.shape.dim
    ]


def blank(declared: TypeProto) -> Tensor:
    """A tensor of this type, on a new buffer."""
    extents = extents_of(declared)
    shape = [n for n in extents if isinstance(n, int)]
    require(shape == extents, "its shape is left open")
    return Tensor(Buffer(dtype_of(declared.tensor_type.elem_type)), checked_shape(shape))


def type_of(tensor: Tensor) -> TypeProto:
    code = next(code for code, dtype in DTYPES.items() if dtype is tensor.dtype)
    return onnx.helper.make_tensor_type_proto(code, tensor.shape)


def constant(proto: TensorProto, folder: Path) -> Tensor:
    dtype, shape = dtype_of(proto.data_type), checked_shape(proto.dims)
    wanted, label = prod(shape) * dtype.size, f"the constant {shown(text(proto.name))}"
    if proto.data_location == TensorProto.EXTERNAL:
        content = _external(proto, folder, wanted)
    elif proto.HasField("raw_data"):
        content = proto.raw_data
    else:
        try:
            return Tensor.constant(dtype, numpy_helper.to_array(proto))
        except (ValueError, TypeError) as error:
            raise Refusal(f"the elements of {label} do not fit its shape") from error
    require(len(content) == wanted, f"{label} needs {wanted:,} bytes, but has {len(content):,}")
    return Tensor(Buffer.holding(dtype, content), shape)


def _external(proto: TensorProto, folder: Path, wanted: int) -> bytes:
    """Only from a file in the model's folder, so that a model cannot take in any other."""
    entries = {text(entry.key): text(entry.value) for entry in proto.external_data}
    location = entries.get("location", "")
    offset, length = entries.get("offset", "0"), entries.get("length", str(wanted))
    label = f"the external data {shown(location)}"
    require(length == str(wanted), f"{label} has a length of {shown(length)}, not {wanted}")
    require(offset.isdecimal() and len(offset) < 19, f"{label} has an offset of {shown(offset)}")
    try:
        path = (folder / file_name(location)).resolve()
        beside = path.is_relative_to(folder.resolve()) and not Path(location).is_absolute()
        require(beside, f"{label} is outside the model's folder")
        require(path.is_file(), f"{label} is not a file beside the model")
        require(int(offset) + wanted <= path.stat().st_size, f"{label} is truncated")
        with path.open("rb") as file:
            file.seek(int(offset))
            return file.read(wanted)
    except (OSError, ValueError, RuntimeError) as error:
        raise Refusal(f"{label} cannot be read") from error
