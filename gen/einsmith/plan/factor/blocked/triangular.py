"""Substitution, with a row of right sides in each vector."""

from typing import Literal

from einsmith.plan.factor.blocked import problems, tiles
from einsmith.plan.factor.blocked.code import Code, at_least, routine
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Op, Value, Vector

# A unit diagonal is not read. One of square roots is real, and its reciprocals cannot overflow.
# Any other is divided by.
Diagonal = Literal["unit", "roots", "any"]


@routine("substitute", "Forward substitution for the rows from first on.")
def substitute(
    code: Code,
    vector: Vector,
    diagonal: Diagonal,
    *,
    first: Number,
    rows: Number,
    vectors: Number,
    lower: Matrix,
    x: Matrix,
) -> None:
    heights = tiles.heights(code.machine, vectors)
    for offset, height in code.growing_pieces("row", rows, heights):
        i = first + offset
        corner = lower.at(i, i)
        for j, width in code.pieces("vector", vectors, tiles.widths(code.machine, vector)):
            band = x.at(0, j * vector.lanes)
            tile = tiles.loaded(code, vector, band.at(i, 0), height, width)
            tiles.accumulate(code, tile, "msub", lower.at(i, 0), band, i)
            code.anchor(corner)
            for k, row in enumerate(tile):
                _divide(code, row, diagonal, corner.at(k, k))
                tiles.store(code, band.at(i + k, 0), [row])
                tiles.add_term(code, tile[k + 1 :], "msub", corner.at(k + 1, k), row)


def _divide(code: Code, row: list[Value], diagonal: Diagonal, pivot: Matrix) -> None:
    vector = row[0].type
    if diagonal == "roots":
        real = Vector(vector.dtype.part)
        reciprocal = code.op("div", code.constant(1, real), code.splat(pivot, real))
        factor = code.converted(reciprocal, vector)
        for x in row:
            code.update(x, "mul", factor)
    elif diagonal == "any":
        divisor = code.splat(pivot, vector)
        for x in row:
            code.assign(x, Op("div", vector, (x, divisor)))


def solve_lower(
    code: Code,
    vector: Vector,
    diagonal: Diagonal,
    lower: Matrix,
    x: Matrix,
    n: Number,
    vectors: Number,
    backwards: bool = False,
) -> None:
    """x = inv(lower) x. `backwards` says that both matrices are views of reversed ones."""
    size = problems.block_size(code.machine, n)
    for start, stop in code.blocks("block", n, size):
        corner, solved = lower.at(start, start), x.at(start, 0)
        substitute(
            code,
            vector,
            diagonal,
            first=0,
            rows=stop - start,
            vectors=vectors,
            lower=corner,
            x=solved,
        )
        if size:
            a, rest, rows = lower.at(start + size, start), x.at(start + size, 0), n - start - size
            if backwards:  # products run forwards
                a, solved, rest = a.reversed(rows, size), solved.reversed(size), rest.reversed(rows)
            subtract_product(code, vector, rest, a, solved, (rows, vectors, size))


def solve_upper(
    code: Code,
    vector: Vector,
    diagonal: Diagonal,
    upper: Matrix,
    x: Matrix,
    n: Number,
    vectors: Number,
) -> None:
    solve_lower(code, vector, diagonal, upper.reversed(n, n), x.reversed(n), n, vectors, True)


def subtract_product(
    code: Code, vector: Vector, out: Matrix, a: Matrix, b: Matrix, shape: tuple[Number, Number, int]
) -> None:
    """As `tiles.multiply`, for large blocks. A product only adds, so b is negated meanwhile."""
    rows, vectors, depth = shape
    with code.when(at_least(rows, 1)):
        tiles.change(code, vector, b, depth, vectors, "neg")
        problems.add_product(
            code, depth, rows=rows, columns=vectors * vector.lanes, a=a, b=b, out=out
        )
        tiles.change(code, vector, b, depth, vectors, "neg")
