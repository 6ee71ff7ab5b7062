"""NumPy's .npy format, versions 1 to 3."""

import ast
import re
import struct
import sys
import warnings
from array import array
from collections.abc import Sequence
from math import prod
from typing import Any

from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype, Scalar
from einsmith.read.data.stored import MAX_ENTRIES, DataError, Stored
from einsmith.read.data.values import typecode
from einsmith.read.wording import printable

MAGIC = b"\x93NUMPY"
_MAX_HEADER = 10_000  # as in NumPy
_KINDS = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}
_DESCRS = {x: f"{_KINDS[x.kind]}{x.size}" for x in dtypes.ALL} | {dtypes.BF16: "V2"}  # ml_dtypes
_DTYPES = {descr: dtype for dtype, descr in _DESCRS.items()}
_NATIVE = "<" if sys.byteorder == "little" else ">"


def parse_npy(data: bytes) -> Stored:
    """The array in a file's bytes, or else a DataError."""
    header, start = _header(data)
    descr, shape = header["descr"], header["shape"]
    found = re.fullmatch(r"([<>|=]?)(\w\d*)", descr) if isinstance(descr, str) else None
    if found and found[2].startswith("O"):
        raise DataError("it holds pickled objects, which are never read; save a numeric array")
    if not found or found[2] not in _DTYPES:
        raise DataError(
            f"its dtype {printable(repr(descr))} is none of einsmith's; "
            "convert it before saving, as with astype(numpy.float64)"
        )
    dtype, count = _DTYPES[found[2]], prod(shape)
    if max((count, *shape)) > MAX_ENTRIES:
        raise DataError(f"its shape is over the limit of {MAX_ENTRIES:,} entries")
    if (held := len(data) - start) != count * dtype.size:
        state = "truncated" if held < count * dtype.size else "too long"
        raise DataError(
            f"it is {state}: {list(shape)} of {dtype} takes {count * dtype.size:,} bytes, "
            f"but it holds {held:,}"
        )
    values = decoded(data[start:], dtype, ">" if found[1] == ">" else "<")
    if header["fortran_order"]:
        values = row_major(values, shape)
    return Stored(shape, range(count), values, dtype)


def npy_bytes(shape: Sequence[int], dtype: Dtype, values: Sequence[Scalar] | bytes) -> bytes:
    """A file of `values` in row-major order: numbers of `dtype`, or their little-endian bytes."""
    body = values if isinstance(values, bytes) else encoded(values, dtype)
    assert len(body) == prod(shape) * dtype.size, "the values fill the shape"
    descr = ("|" if dtype.size == 1 else "<") + _DESCRS[dtype]
    header = f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {tuple(shape)!r}, }}"
    header += " " * (-(len(header) + 11) % 64) + "\n"
    return MAGIC + struct.pack("<BBH", 1, 0, len(header)) + header.encode() + body


def decoded(body: bytes, dtype: Dtype, order: str = "<") -> Sequence[Scalar]:
    """The numbers that raw bytes hold."""
    if dtype.kind == "complex":
        parts: Any = decoded(body, dtypes.F32 if dtype == dtypes.C64 else dtypes.F64, order)
        return list(map(complex, parts[::2], parts[1::2]))
    if dtype == dtypes.F16:
        return array("f", struct.unpack(f"{order}{len(body) // 2}e", body))
    if dtype == dtypes.BF16:  # the upper half of an f32
        wide, upper = bytearray(2 * len(body)), 2 * (order == "<")
        wide[upper::4], wide[upper + 1 :: 4] = body[::2], body[1::2]
        body = bytes(wide)
    if dtype == dtypes.BOOL:
        body = body.translate(b"\0" + b"\1" * 255)
    values = array(typecode(dtype), body)
    if order != _NATIVE:
        values.byteswap()
    return values


def row_major(values: Sequence[Scalar], shape: Sequence[int]) -> Sequence[Scalar]:
    """An array's entries, given them in column-major order."""
    if not values or len(shape) < 2:
        return values
    starts, step = [0], 1
    for extent in shape[:-1]:
        starts = [start + i * step for start in starts for i in range(extent)]
        step *= extent
    found: Any = values[:0]
    for start in starts:
        found += values[start::step]
    ordered: Sequence[Scalar] = found
    return ordered


def encoded(values: Sequence[Scalar], dtype: Dtype) -> bytes:
    if dtype.kind == "complex":
        parts = [part for value in values for part in (value.real, value.imag)]
        return encoded(parts, dtypes.F32 if dtype == dtypes.C64 else dtypes.F64)
    body = struct.pack(f"<{len(values)}{'e' if dtype == dtypes.F16 else typecode(dtype)}", *values)
    return memoryview(body).cast("H")[1::2].tobytes() if dtype == dtypes.BF16 else body


def _header(data: bytes) -> tuple[dict[str, Any], int]:
    """The header's checked fields, and where the numbers start."""
    major = data[len(MAGIC) : len(MAGIC) + 1]
    if major not in (b"", b"\1", b"\2", b"\3"):
        raise DataError(f"it is of version {major[0]} of the .npy format; 1 to 3 are read")
    begin = 10 if major == b"\1" else 12
    end = begin + int.from_bytes(data[8:begin], "little")
    if end > len(data):
        raise DataError("it is truncated within its header")
    # Python 2 wrote long integers with an L.
    text = re.sub(r"(?<=\d)L\b", "", data[begin:end][:_MAX_HEADER].decode("latin-1"))
    try:
        with warnings.catch_warnings(action="ignore"):
            header = ast.literal_eval(text.strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        header = None
    match header:
        case {"descr": _, "fortran_order": bool(), "shape": tuple(shape)}:
            if all(type(extent) is int and extent >= 0 for extent in shape):
                return header, end
    raise DataError(f"its header is damaged: {printable(text.strip())}")
