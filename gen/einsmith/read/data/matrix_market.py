"""The Matrix Market exchange format."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from einsmith.files import text_of
from einsmith.model.dtypes import Scalar
from einsmith.read.data.npy import row_major
from einsmith.read.data.stored import MAX_ENTRIES, DataError, Stored
from einsmith.read.limits import MAX_SIZE
from einsmith.read.wording import counted, shown

_EXAMPLE = "%%MatrixMarket matrix coordinate real general"
# How many numbers make a value.
_FIELDS = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
# Fortran writes 1.5D+03, and drops the letter from an exponent of three digits.
_FORTRAN = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[dq]|(?=[+-][0-9]{3}$))([+-]?[0-9]+)")

_Line = tuple[int, list[str]]  # its number and its words


class _Banner(NamedTuple):
    is_vector: bool
    is_sparse: bool
    field: str
    symmetry: str

    def mirrored(self, value: Scalar) -> Scalar:
        if self.symmetry == "hermitian":
            return value.conjugate()
        return 0 - value if self.symmetry == "skew-symmetric" else value


def parse_matrix_market(data: bytes) -> Stored:
    """The matrix in a file's bytes, or else a DataError."""
    lines = text_of(data).lower().rstrip("\x1a").split("\n")
    start = next((n for n, line in enumerate(lines) if line.strip()), None)
    if start is None:
        raise DataError("it is empty")
    banner = _banner(lines[start], start + 1)
    body = (
        (number, words)
        for number, line in enumerate(lines, 1)
        if (words := line.partition("%")[0].split())
    )
    rows, columns, count = _sizes(next(body, None), banner)
    if banner.is_sparse:
        entries = _coordinates(body, banner, rows, columns, count)
        positions = sorted(place for place, value in entries.items() if value != 0)
        values = [entries[place] for place in positions]
        return Stored((rows, columns), positions, values, is_pattern=banner.field == "pattern")
    dense = _array(body, banner, rows, columns, count)
    return Stored((rows, columns), range(rows * columns), dense)


def _banner(text: str, line: int) -> _Banner:
    words = text.strip().lstrip("%").split()
    if words[:1] != ["matrixmarket"] or not text.lstrip().startswith("%"):
        raise DataError(f'it is no .npy file, nor does it start like "{_EXAMPLE}"', line)
    if len(words) < 4:
        raise DataError(f'the banner is incomplete; write one such as "{_EXAMPLE}"', line)
    kind, layout, field, symmetry = (*words, "general")[1:5]
    symmetry = "skew-symmetric" if symmetry in ("skew", "skew_symmetric") else symmetry
    choices = (("matrix", "vector"), ("coordinate", "array"), _FIELDS, _SYMMETRIES)
    for word, known in zip((kind, layout, field, symmetry), choices, strict=True):
        if word not in known:
            raise DataError(f"the banner has {shown(word)} for one of {', '.join(known)}", line)
    if field == "pattern" and layout == "array":
        raise DataError("a pattern lists coordinates, so it cannot be an array", line)
    return _Banner(kind == "vector", layout == "coordinate", field, symmetry)


def _sizes(found: _Line | None, banner: _Banner) -> tuple[int, int, int]:
    """The rows, the columns, and how many entries the file lists."""
    if found is None:
        raise DataError("it is truncated: the line of sizes is missing")
    line, words = found
    names = ["rows", *["columns"] * (not banner.is_vector), *["entries"] * banner.is_sparse]
    if len(words) != len(names) or not all(re.fullmatch(r"\+?[0-9]{1,30}", x) for x in words):
        wanted = " and ".join(names)
        raise DataError(f"expected the numbers of {wanted}, not {shown(' '.join(words))}", line)
    rows, columns = int(words[0]), 1 if banner.is_vector else int(words[1])
    if banner.symmetry != "general" and rows != columns:
        raise DataError(f"a {banner.symmetry} matrix is square, not {rows} x {columns}", line)
    count = int(words[-1]) if banner.is_sparse else rows * columns
    if count > MAX_ENTRIES:
        raise DataError(f"{count:,} entries are over the limit of {MAX_ENTRIES:,}", line)
    if max(rows, columns, rows * columns) > MAX_SIZE:
        raise DataError(f"no operand can be as large as {rows} x {columns}", line)
    if not banner.is_sparse and banner.symmetry != "general":
        count = rows * (rows - 1 if banner.symmetry == "skew-symmetric" else rows + 1) // 2
    return rows, columns, count


def _coordinates(
    body: Iterator[_Line], banner: _Banner, rows: int, columns: int, count: int
) -> dict[int, Scalar]:
    """By position, with duplicates summed."""
    entries: dict[int, Scalar] = {}
    axes, parts, seen = 2 - banner.is_vector, _FIELDS[banner.field], 0
    for seen, (line, words) in enumerate(body, 1):
        if seen > count:
            raise _miscount(seen, count, line)
        if len(words) != axes + parts:
            wanted = counted(axes + parts, "number")
            raise DataError(f"expected an entry of {wanted}, not {shown(' '.join(words))}", line)
        i, j = _place(words[0], rows, line), _place(words[1], columns, line) if axes == 2 else 0
        value = _value(words[axes:], banner.field, line) if parts else 1
        listed = [(i * columns + j, value)]
        if banner.symmetry != "general" and i != j:
            listed.append((j * columns + i, banner.mirrored(value)))
        elif banner.symmetry == "skew-symmetric" and value != 0:
            raise DataError("a skew-symmetric matrix has only zeros on its diagonal", line)
        for place, value in listed:
            entries[place] = entries[place] + value if parts and place in entries else value
    if seen < count:
        raise _miscount(seen, count)
    return entries


def _array(
    body: Iterator[_Line], banner: _Banner, rows: int, columns: int, count: int
) -> Sequence[Scalar]:
    """In row-major order. The file goes down the columns, with any number of values to a line."""
    values = [_number(word, banner.field, line) for line, words in body for word in words]
    parts = _FIELDS[banner.field]
    if len(values) != count * parts:
        held = -(-len(values) // parts) if values[count * parts :] else len(values) // parts
        raise _miscount(held, count)
    if parts == 2:
        values = list(map(complex, values[::2], values[1::2]))
    if banner.symmetry == "general":
        return row_major(values, (rows, columns))
    whole: list[Scalar] = [0] * (rows * rows)
    below = banner.symmetry == "skew-symmetric"
    places = ((i, j) for j in range(rows) for i in range(j + below, rows))
    for (i, j), value in zip(places, values, strict=True):
        whole[j * rows + i] = banner.mirrored(value)
        whole[i * rows + j] = value
    return whole


def _miscount(seen: int, count: int, line: int | None = None) -> DataError:
    if seen < count:
        return DataError(f"it is truncated: it has {seen:,} of its {count:,} entries")
    return DataError(f"it has more entries than the {count:,} that it declares", line)


def _place(word: str, extent: int, line: int) -> int:
    number = _number(word, "integer", line)
    if not (isinstance(number, int) and 1 <= number <= extent):
        raise DataError(f"the coordinate {shown(word)} is not within 1 to {extent}", line)
    return number - 1


def _value(words: Sequence[str], field: str, line: int) -> Scalar:
    first = _number(words[0], field, line)
    return complex(first, _number(words[1], field, line)) if words[1:] else first


def _number(word: str, field: str, line: int) -> Scalar:
    try:
        value = float(word)
    except ValueError:
        if not (found := _FORTRAN.fullmatch(word)):
            advice = "; write a decimal point" * ("," in word)
            raise DataError(f"{shown(word)} is not a number{advice}", line) from None
        value = float(f"{found[1]}e{found[2]}")
    if math.isinf(value) and "inf" not in word:
        raise DataError(f"{shown(word)} is too large for any dtype", line)
    if field.endswith("integer") or (abs(value) >= 2**53 and field != "complex"):
        if word.lstrip("+-").isdecimal() and len(word) < 40:
            return int(word)  # exactly
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
        if field.endswith("integer") and not (value.is_integer() or math.isnan(value)):
            raise DataError(f"{shown(word)} is no integer, though the banner says so", line)
    return value
