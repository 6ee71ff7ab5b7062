"""ONNX's types and constants, as the graph has them."""

from collections.abc import Mapping
from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, TypeProto

from einsmith.files import file_name
from einsmith.importers.graph.declared import Declared, fixed_shape
from einsmith.importers.graph.tensors import Buffer, Tensor, checked_shape
from einsmith.importers.refusal import Refusal, refuse_unread, require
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
_FIELDS = {
    "float_data": "<f4",
    "double_data": "<f8",
    "int32_data": "<i4",
    "int64_data": "<i8",
    "uint64_data": "<u8",
}
_EXTERNAL_KEYS = {"location", "offset", "length", "checksum", "basepath"}


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")


def dtype_of(code: int) -> Dtype:
    names = {number: name for name, number in TensorProto.DataType.items()}
    require(code in DTYPES, f"the type {names.get(code, f'number {code}')} is not supported")
    return DTYPES[code]


def declared_type(proto: TypeProto) -> Declared:
    require(proto.WhichOneof("value") in (None, "tensor_type"), "it is not a tensor")
    found = proto.tensor_type
    extents = [
        x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else text(x.dim_param)
        for x in found.shape.dim
    ]
    dtype = dtype_of(found.elem_type) if found.elem_type else None
    return Declared(dtype, extents if found.HasField("shape") else None)


def blank(declared: Declared, symbols: Mapping[str, int]) -> Tensor:
    """A tensor of this type, on a new buffer."""
    if declared.dtype is None or declared.extents is None:
        raise Refusal(f"the model does not give its {'shape' if declared.dtype else 'type'}")
    return Tensor(Buffer(declared.dtype), fixed_shape(declared.extents, symbols))


def type_of(tensor: Tensor) -> TypeProto:
    code = next(code for code, dtype in DTYPES.items() if dtype is tensor.dtype)
    return onnx.helper.make_tensor_type_proto(code, tensor.shape)


def constant(proto: TensorProto, folder: Path) -> Tensor:
    dtype, shape = dtype_of(proto.data_type), checked_shape(proto.dims)
    wanted, label = prod(shape) * dtype.size, f"the constant {shown(text(proto.name))}"
    require(not proto.HasField("segment"), f"{label} is in segments, which are not supported")
    if proto.data_location == TensorProto.EXTERNAL:
        content = _external(proto, folder, wanted)
    elif proto.HasField("raw_data"):
        content = proto.raw_data
    else:
        content = _listed(proto, dtype)
    require(len(content) == wanted, f"{label} needs {wanted:,} bytes, but has {len(content):,}")
    return Tensor(Buffer.holding(dtype, content), shape)


def _listed(proto: TensorProto, dtype: Dtype) -> bytes:
    """The bytes of elements that are listed as numbers.

    The package's own reader is no use, as what it gives for bf16 depends on its version.
    """
    name = onnx.helper.tensor_dtype_to_field(proto.data_type)
    numbers = np.array(getattr(proto, name), _FIELDS[name])
    if numbers.dtype.kind == "f":  # a complex number is two of them
        return numbers.tobytes()
    # A 16-bit float is listed as its bits.
    return numbers.astype(bool if dtype is dtypes.BOOL else f"<u{dtype.size}").tobytes()


def _external(proto: TensorProto, folder: Path, wanted: int) -> bytes:
    """Only from a file in the model's folder, so that a model cannot take in any other."""
    entries = {text(entry.key): text(entry.value) for entry in proto.external_data}
    refuse_unread("key of external data", sorted(entries.keys() - _EXTERNAL_KEYS))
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
