"""Encode numbers as the read-only arrays of the generated library."""

import math
import struct
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product as cartesian

from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.operand import Known
from einsmith.plan.constants.window import Axis
from einsmith.plan.ir.limits import Refusal
from einsmith.plan.ir.steps import Data
from einsmith.read.limits import unexpandable

UNSIGNED_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


def holds(wide: Dtype, narrow: Dtype) -> bool:
    """True if `encoded` converts values of `narrow` to `wide` as a kernel would."""
    if wide.is_integer:
        return narrow.is_integer or narrow == dtypes.BOOL
    digits = wide.size // (2 if wide.kind == "complex" else 1)
    if narrow.kind == "complex":
        return wide.kind == "complex" and wide.size >= narrow.size
    room = digits >= narrow.size if narrow.kind == "float" else digits > narrow.size
    return wide == narrow or (wide.kind in ("float", "complex") and digits >= 4 and room)


def encoded(values: Iterable[Scalar], dtype: Dtype) -> "array[int]":
    """The bits of each value, or of each part of a complex one."""
    if dtype.kind == "complex":
        parts = (part for z in values for part in (z.real, z.imag))
        return encoded(parts, dtypes.F32 if dtype == dtypes.C64 else dtypes.F64)
    code = UNSIGNED_CODES[dtype.size]
    if dtype == dtypes.F16:
        halves = list(values)
        return array(code, struct.pack(f"={len(halves)}e", *halves))
    if dtype == dtypes.BF16:
        return array(code, [bits >> 16 for bits in encoded(values, dtypes.F32)])
    if dtype.kind == "float":
        reals = array("f" if dtype == dtypes.F32 else "d", values)  # type: ignore[type-var]
        return array(code, reals.tobytes())
    if isinstance(values, array) and values.typecode.upper() == code:
        return array(code, values.tobytes())
    mask = (1 << 8 * dtype.size) - 1
    return array(code, [int(value.real) & mask for value in values])


def listed(values: Iterable[Scalar], dtype: Dtype) -> Data:
    return Data(dtype, encoded(values, dtype))


def indices(values: Sequence[int]) -> Data:
    """An index array, in the narrowest unsigned type that holds these values."""
    choices = (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.U64)
    return listed(values, next(t for t in choices if max(values, default=0) >> 8 * t.size == 0))


def full_size(known: Known, dtype: Dtype) -> int:
    """The number of entries, zeros included. Refuses an operand too large to store dense."""
    if cause := unexpandable(known, dtype):
        raise Refusal(cause)
    return math.prod(known.shape)


@lru_cache(maxsize=8)
def _dense_bits(known: Known, dtype: Dtype) -> "array[int]":
    """The bits of every entry in row-major order, with 0 for those that are read at run time."""
    size = full_size(known, dtype)
    if len(known.positions) == size and isinstance(known.values, array):
        return encoded(known.values, dtype)
    bits = encoded((0 if value is None else value for value in known.values), dtype)
    if len(known.positions) == size:
        return bits
    parts = dtype.size // bits.itemsize
    every = array(bits.typecode, [0]) * (size * parts)
    for part in range(parts):
        for position, value in zip(known.positions, bits[part::parts], strict=True):
            every[position * parts + part] = value
    return every


# A window's offset and axes, and then the offset and strides of its copy.
Placement = tuple[int, Sequence[Axis], int, Mapping[str, int]]


def arranged(known: Known, dtype: Dtype, count: int, copies: Iterable[Placement]) -> "array[int]":
    """Pack windows of `known` into an array of `count` elements, whose other elements are 0."""
    source, parts = _dense_bits(known, dtype), 2 if dtype.kind == "complex" else 1
    made = array(source.typecode, [0]) * (count * parts)
    for offset, axes, start, strides in copies:
        # The longest forward axis is copied by slices, and the others index by index.
        ordered = sorted(axes, key=lambda axis: (axis.stride > 0, axis.extent))
        along = ordered.pop() if ordered and ordered[-1].stride > 0 else Axis("", 1, 1)
        step, pitch = along.stride * parts, strides.get(along.letter, 1) * parts
        moves = ([(i * x.stride, i * strides[x.letter]) for i in range(x.extent)] for x in ordered)
        for move in cartesian(*moves, [(offset, start)]):
            first, place = (parts * sum(side) for side in zip(*move, strict=True))
            skipped = max(0, -(first // step))  # a window may overhang the array at either end
            for part in range(parts * (skipped < along.extent)):
                end = min(first + along.extent * step, len(source))
                run = source[first + part + skipped * step : end : step]
                begin = place + part + skipped * pitch
                made[begin : begin + len(run) * pitch : pitch] = run
    return made


def remembered(key: object, make: Callable[[], Data]) -> Data:
    """The data that `key` describes, made once for all the kernels and targets that want it."""
    box = _box(key)
    if not box:
        box.append(make())
    return box[0]


@lru_cache(maxsize=64)
def _box(_key: object) -> list[Data]:
    return []
