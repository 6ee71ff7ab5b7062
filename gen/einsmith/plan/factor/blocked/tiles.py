"""Register tiles over rows that are padded to whole vectors.

A tile starts from its old values and takes its terms one at a time, in order. So neither its shape
nor the width of its vectors changes a bit of the result.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from einsmith.plan.factor.blocked.code import Code
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Op, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine

Word = Literal["madd", "msub"]
Tile = list[list[Value]]  # by row, and then by vector

_WORDS = ("load", "store", "splat", "lane", "pad", "neg", "add", "mul", "div", "madd", "msub")


def usable(machine: Machine, scalar: Vector) -> list[Vector]:
    """The types in which the target can do all of this, from the scalar to the widest."""
    words = _WORDS + ("conj", "compose") * (scalar.dtype.kind == "complex")
    target = machine.target
    widths = () if scalar.dtype.name in target.unvectorised else sorted(target.widths)
    vectors = (Vector(scalar.dtype, x) for x in widths if x <= heuristics.FACTOR_VECTOR_BYTES)
    return [scalar, *(x for x in vectors if all(machine.has(word, x) for word in words))]


def is_lean(machine: Machine) -> bool:
    """Whether code is too scarce, or the core too simple, for a choice of tiles."""
    return machine.small or not machine.target.big_core


def widths(machine: Machine, vector: Vector) -> Sequence[int]:
    """Of tiles, in vectors. Each takes a register for every row, and one or two for b."""
    each = heuristics.FACTOR_TILE_ROWS + (2 if vector.dtype.kind == "complex" else 1)
    most = min((machine.target.registers - 1) // each, heuristics.FACTOR_TILE_VECTORS)
    return range(1 if is_lean(machine) else max(most, 1), 0, -1)


def heights(machine: Machine, vectors: Number) -> Sequence[int]:
    """Of tiles over so many vectors. A single vector needs more rows to hide latency."""
    rows = heuristics.FACTOR_TILE_ROWS
    if machine.small:
        return (1,)
    is_tall = vectors == 1 and not is_lean(machine) and machine.target.registers > 2 * rows + 3
    return (2 * rows, rows, rows // 2, 1) if is_tall else (rows, 1)


def loaded(code: Code, vector: Vector, out: Matrix, height: int, width: int) -> Tile:
    code.anchor(out, writable=True)
    places = ([out.at(i, j * vector.lanes) for j in range(width)] for i in range(height))
    return [[code.variable("sum", code.load(x, vector)) for x in row] for row in places]


def store(code: Code, out: Matrix, tile: Tile) -> None:
    for i, row in enumerate(tile):
        for j, value in enumerate(row):
            code.store(out.at(i, j * value.type.lanes), value)


def accumulate(
    code: Code, tile: Tile, word: Word, a: Matrix, b: Matrix, depth: Number, conj: bool = False
) -> None:
    """Add a b to the tile, or take it away. `conj` is for a."""
    vector = tile[0][0].type
    for k in code.loop("k", 0, depth):
        code.anchor(a.at(0, k))
        code.anchor(b.at(k, 0))
        places = (b.at(k, j * vector.lanes) for j in range(len(tile[0])))
        row = [code.load(x, vector, pinned=len(tile) > 1) for x in places]
        add_term(code, tile, word, a.at(0, k), row, conj)
        if not vector.width:
            code.as_written()


def add_term(
    code: Code, tile: Tile, word: Word, column: Matrix, row: Sequence[Value], conj: bool = False
) -> None:
    """One term: the first column of a matrix, times a row of vectors."""
    vector = row[0].type
    if not (vector.width and vector.dtype.kind == "complex"):
        for i, sums in enumerate(tile):
            factor = code.splat(column.at(i, 0), vector)
            factor = code.op("conj", factor) if conj else factor
            for total, x in zip(sums, row, strict=True):
                code.update(total, word, factor, x)
        return
    # a x is re(a) x + im(a) (i x): two real multiply-adds, with the shuffle shared by all rows.
    carrier, zero = Vector(vector.dtype.part, vector.width), code.constant(0, vector)
    rotated = [code.op("compose", zero, x) for x in row]
    second = {"madd": "msub", "msub": "madd"}[word] if conj else word
    for i, sums in enumerate(tile):
        real = code.splat(column.at(i, 0), vector, "splat_real")
        for total, x in zip(sums, row, strict=True):
            code.assign(total, Op(word, carrier, (real, x, total)))
        imaginary = code.splat(column.at(i, 0), vector, "splat_imag")
        for total, x in zip(sums, rotated, strict=True):
            code.assign(total, Op(second, carrier, (imaginary, x, total)))


def multiply(
    code: Code,
    vector: Vector,
    word: Word,
    out: Matrix,
    a: Matrix,
    b: Matrix,
    shape: tuple[Number, Number, Number],
    conj: bool = False,
) -> None:
    """out += a b, or -=. The shape is the output's rows and vectors, and the depth of the sum."""
    rows, vectors, depth = shape
    if depth == 0:
        return
    for i, height in code.pieces("row", rows, heights(code.machine, vectors)):
        for j, width in code.pieces("vector", vectors, widths(code.machine, vector)):
            column = j * vector.lanes
            tile = loaded(code, vector, out.at(i, column), height, width)
            accumulate(code, tile, word, a.at(i, 0), b.at(0, column), depth, conj)
            store(code, out.at(i, column), tile)


def cells(
    code: Code, vector: Vector, rows: Number, vectors: Number
) -> Iterator[tuple[Number, Number]]:
    """The row and the first column of each vector of a block."""
    for i in code.loop("row", 0, rows):
        for j in code.loop("vector", 0, vectors):
            yield i, j * vector.lanes
            code.as_written()


def clear(code: Code, vector: Vector, block: Matrix, rows: Number, vectors: Number) -> None:
    for cell in cells(code, vector, rows, vectors):
        code.store(block.at(*cell), code.constant(0, vector))


def change(
    code: Code, vector: Vector, block: Matrix, rows: Number, vectors: Number, *words: str
) -> None:
    """Apply words of one argument in place. Reals need no "conj"."""
    words = tuple(x for x in words if x != "conj" or vector.dtype.kind == "complex")
    for cell in cells(code, vector, rows, vectors) if words else ():
        value = code.load(block.at(*cell), vector)
        for word in words:
            value = code.op(word, value)
        code.store(block.at(*cell), value)
