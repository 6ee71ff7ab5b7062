"""A library's read-only data: each array once, however many kernels and targets read it."""

import math
import sys
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.model import dtypes
from einsmith.model.dtypes import Dtype
from einsmith.plan.ir.steps import Block, Constant, Data, walk
from einsmith.plan.machine.machine import unsigned
from einsmith.targets import Target

OWN_BYTES = 64  # up to this size, an array is a static local of its function
READABLE = 1 << 14  # most elements written as decimal numbers; hex bits compile far faster
LISTED = 1 << 16  # most bytes always written as a list, as some compilers limit strings
FILE_BYTES = 1 << 20
LINE_BYTES = 32


@dataclass(frozen=True)
class Spelling:
    """How an array is written: as a list, or as a string, which compiles far faster.

    A string fixes the byte order, so one array may need both spellings.
    """

    name: str
    is_string: bool
    data: Data = field(compare=False)

    @property
    def symbol(self) -> str:
        return self.name + "_bytes" * self.is_string

    @property
    def arguments(self) -> tuple[str, Dtype, int]:
        if self.is_string:
            return self.symbol, dtypes.U8, self.data.bytes + 1
        return self.symbol, _stored(self.data), len(self.data.bits)


def shared(blocks: Iterable[Block], target: Target | None = None) -> list[Spelling]:
    """The arrays that these blocks need the library to define, on `target` or else on any."""

    def spelling(data: Data) -> Spelling:
        little_endian = bool(target and target.widths) or data.bits.itemsize == 1
        return Spelling(data.name, data.bytes > LISTED and little_endian, data)

    found = (step.data for block in blocks for step in walk(block) if isinstance(step, Constant))
    return list(dict.fromkeys(spelling(data) for data in found if data.bytes > OWN_BYTES))


def pointer(step: Constant) -> Call:
    data = step.data
    if data.bytes > OWN_BYTES:
        return call("CONSTANT", step.name, data.dtype, data.name)
    return call("OWN_CONSTANT", step.name, data.dtype, _stored(data), ", ".join(_numbers(data)))


def declaration(spelling: Spelling) -> Call:
    return call("DECLARE_DATA", spelling.name, *spelling.arguments)


def units(
    library: str, used: Mapping[Target, Sequence[Spelling]], most_files: int | None
) -> list[Unit]:
    users: dict[Spelling, list[Target]] = {}
    for target, spellings in used.items():
        for spelling in spellings:
            users.setdefault(spelling, []).append(target)
    total = sum(spelling.data.bytes for spelling in users)
    share = max(FILE_BYTES, total // most_files + 1 if most_files else 0)
    files: list[list[Call]] = []
    load = share
    for spelling, targets in users.items():
        if load >= share:
            files, load = [*files, [call("BEGIN_DATA")]], 0
        aligned = spelling.data.bytes >= 4 * OWN_BYTES
        files[-1] += [call("USED_BY", target.name) for target in targets]
        files[-1].append(call("DEFINE_DATA", *spelling.arguments, aligned, _lines(spelling)))
        load += spelling.data.bytes
    return [unit(f"{library}_data_{n}.c", library, ["data.m4"], x) for n, x in enumerate(files)]


@lru_cache(maxsize=64)
def _stored(data: Data) -> Dtype:
    """The element type of the C array: the data's own where it is readable, else raw bits."""
    size, kind = data.bits.itemsize, data.dtype.kind
    if len(data.bits) > READABLE:
        return unsigned(size)
    if kind in ("float", "complex") and size >= 4:
        real = dtypes.F32 if size == 4 else dtypes.F64
        return real if all(map(math.isfinite, _as(data, real))) else unsigned(size)
    return data.dtype if kind == "int" and size < 8 else unsigned(size)


def _as(data: Data, dtype: Dtype) -> Sequence[float]:
    codes = {"f32": "f", "f64": "d", "i8": "b", "i16": "h", "i32": "i"}
    return array(codes[dtype.name], data.bits.tobytes()) if dtype.name in codes else data.bits


def _numbers(data: Data) -> list[str]:
    stored = _stored(data)
    values = _as(data, stored)
    if stored == dtypes.F32:
        return [f"{_shortest(value)!r}f" for value in values]
    counts = data.dtype.kind in ("uint", "bool") and stored.size < 8
    return list(map(hex, data.bits) if stored.kind == "uint" and not counts else map(repr, values))


def _shortest(value: float) -> float:
    """A short decimal that reads back as this f32."""
    short = float(f"{value:.6g}")
    return short if array("f", [short])[0] == value else float(f"{value:.9g}")


def _lines(spelling: Spelling) -> str:
    bits = spelling.data.bits[:]
    if len(bits) <= READABLE and not spelling.is_string:
        items, each = _numbers(spelling.data), min(16, LINE_BYTES // bits.itemsize)
        rows = [", ".join(items[n : n + each]) for n in range(0, len(items), each)]
        return "    " + ",\n    ".join(rows)
    if sys.byteorder != ("little" if spelling.is_string else "big"):
        bits.byteswap()
    raw, size = bits.tobytes(), 1 if spelling.is_string else bits.itemsize
    rows = [raw[n : n + LINE_BYTES].hex("_", size) for n in range(0, len(raw), LINE_BYTES)]
    if spelling.is_string:
        return ('    "_' + '"\n    "_'.join(rows) + '"').replace("_", "\\x")
    return "    0x" + ",\n    0x".join(rows).replace("_", ", 0x")
