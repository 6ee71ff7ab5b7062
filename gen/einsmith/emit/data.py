"""A library's read-only data: each array once, however many kernels and targets read it."""

import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype
from einsmith.plan.machine import unsigned
from einsmith.plan.steps import Block, Constant, Data, walk
from einsmith.targets import Target

OWN_BYTES = 64  # up to which a function keeps an array to itself
READABLE = 1 << 14  # elements up to which floats are written as such; bits compile far faster
LISTED = 1 << 16  # bytes up to which they are numbers and not a string, which some compilers limit
FILE_BYTES = 1 << 20
_ESCAPES = [f"\\{byte:o}" for byte in range(256)]


def shared(blocks: Iterable[Block]) -> list[Data]:
    """The arrays that these blocks need the library to define."""
    found = (step.data for block in blocks for step in walk(block) if isinstance(step, Constant))
    return list({data.name: data for data in found if data.bytes > OWN_BYTES}.values())


def pointer(step: Constant) -> Call:
    data = step.data
    if data.bytes > OWN_BYTES:
        return call("CONSTANT", step.name, data.dtype, _stored(data), data.name)
    return call("OWN_CONSTANT", step.name, data.dtype, _stored(data), ", ".join(_numbers(data)))


def declaration(data: Data) -> Call:
    return call("DECLARE_DATA", data.name, _stored(data), _count(data))


def units(
    library: str, used: Mapping[Target, Sequence[Data]], most_files: int | None
) -> list[Unit]:
    arrays = {data.name: data for listed in used.values() for data in listed}
    names = {target.name: {data.name for data in listed} for target, listed in used.items()}
    total = sum(data.bytes for data in arrays.values())
    share = max(FILE_BYTES, total // most_files + 1 if most_files else 0)
    files: list[list[Call]] = []
    load = share
    for name, data in arrays.items():
        if load >= share:
            files, load = [*files, [call("BEGIN_DATA")]], 0
        files[-1] += [call("USED_BY", target) for target in names if name in names[target]]
        described = (name, _stored(data), _count(data), data.bytes >= 4 * OWN_BYTES)
        files[-1].append(call("DEFINE_DATA", *described, _lines(data)))
        load += data.bytes
    return [unit(f"{library}_data_{n}.c", library, ["data.m4"], x) for n, x in enumerate(files)]


@lru_cache(maxsize=64)
def _stored(data: Data) -> Dtype:
    size = data.bits.itemsize
    if data.dtype.kind in ("float", "complex") and size >= 4 and len(data.bits) <= READABLE:
        real = dtypes.F32 if size == 4 else dtypes.F64
        if all(map(math.isfinite, _as(data, real))):
            return real
    return data.dtype if data.dtype.kind == "int" and size < 8 else unsigned(size)


def _as(data: Data, dtype: Dtype) -> Sequence[float]:
    codes = {"f32": "f", "f64": "d", "i8": "b", "i16": "h", "i32": "i"}
    return array(codes[dtype.name], data.bits.tobytes()) if dtype.name in codes else data.bits


def _is_string(data: Data) -> bool:
    return data.bits.itemsize == 1 and data.bytes > LISTED


def _count(data: Data) -> int:
    return len(data.bits) + _is_string(data)


def _numbers(data: Data) -> list[str]:
    stored = _stored(data)
    values = _as(data, stored)
    if stored == dtypes.F32:
        return [f"{_shortest(value)!r}f" for value in values]
    if data.dtype.kind == "uint" and stored.size < 8:
        return list(map(str, values))
    return list(map(hex, data.bits) if stored.kind == "uint" else map(repr, values))


def _shortest(value: float) -> float:
    """A number of few digits that is nearest to this f32."""
    short = float(f"{value:.6g}")
    return short if array("f", [short])[0] == value else float(f"{value:.9g}")


def _lines(data: Data) -> str:
    if _is_string(data):
        items = list(map(_ESCAPES.__getitem__, data.bits))
        return "\n".join(f'    "{"".join(items[n : n + 64])}"' for n in range(0, len(items), 64))
    items = _numbers(data)
    each = 16 if data.bits.itemsize < 4 else 32 // data.bits.itemsize
    return ",\n".join("    " + ", ".join(items[n : n + each]) for n in range(0, len(items), each))
