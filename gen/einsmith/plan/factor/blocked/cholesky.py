"""Cholesky's factorisation, a few rows at a time.

The workspace holds the transpose of L, so that vectors run along the columns of L. A pivot that is
not positive leaves 0 or NaN on the diagonal.
"""

from einsmith.plan.factor.blocked import problems, tiles, triangular
from einsmith.plan.factor.blocked.code import Code, at_least, routine
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Value, Vector
from einsmith.plan.machine import heuristics


@routine("cholesky", "The transposed Cholesky factor of a lower triangle.")
def factorise(code: Code, vector: Vector, *, n: Number, source: Matrix, work: Matrix) -> None:
    machine, lanes = code.machine, vector.lanes
    size, vectors = problems.block_size(machine, n), code.vectors(n, vector)
    # The height changes how it rounds.
    heights = (1,) if machine.small and not machine.reproducible else (heuristics.CHOLESKY_ROWS, 1)
    # Tiles overrun both ends of a row of the triangle, and must find numbers there.
    for i in code.loop("row", 0, n) if lanes > 1 or heights[0] > 1 else ():
        highest = i - code.smaller(i, heuristics.CHOLESKY_ROWS - 1)  # that shares a tile with it
        first = code.quotient(highest, lanes)
        count = code.quotient(i, lanes) - first + 1
        tiles.clear(code, vector, work.at(i, first * lanes), 1, count)
        tiles.clear(code, vector, work.at(i, (vectors - 1) * lanes), 1, int(lanes > 1))
    problems.copy_lower(code, n=n, source=source, out=work.transposed)

    for start, stop in code.blocks("block", n, size):
        for depth, height in code.growing_pieces("row", stop - start, heights):
            i = start + depth
            skipped = code.quotient(i, lanes)
            out, b = work.at(i, skipped * lanes), work.at(start, skipped * lanes)
            shape = (height, vectors - skipped, depth)
            tiles.multiply(code, vector, "msub", out, work.at(start, i).transposed, b, shape, True)
            _finish_rows(code, vector, work, i, height, vectors)
        if size:
            with code.when(at_least(n, start + size + 1)):
                _update_rest(code, vector, work.at(start, start), n - start - size, size)


def _finish_rows(
    code: Code, vector: Vector, work: Matrix, first: Number, height: int, vectors: Number
) -> None:
    """Factorise a block of the diagonal in scalars, and solve for the rest of its rows.

    The block is eliminated as for LDL, so that no step waits for a square root.
    """
    scalar, real = Vector(vector.dtype), Vector(vector.dtype.part)
    corner, rows = work.at(first, first), range(height)
    code.anchor(corner, writable=True)
    block = {(i, j): code.load(corner.at(i, j)) for i in rows for j in rows[i:]}
    multipliers: dict[tuple[int, int], Value] = {}
    scales: list[Value] = []
    for k in rows:
        pivot = code.converted(block[k, k], real)
        for i in rows[k + 1 :]:
            entry = code.op("conj", block[k, i])
            multiplier = code.op("div", entry, code.converted(pivot, scalar))
            multipliers[i, k] = code.converted(multiplier, vector)
            for j in rows[i:]:
                block[i, j] = code.op("msub", multiplier, block[k, j], block[i, j])
        root = code.op("sqrt", pivot)
        scale = code.converted(code.op("div", code.constant(1, real), root), scalar)
        scales.append(code.converted(scale, vector))
        block[k, k] = code.converted(root, scalar)
        for j in rows[k + 1 :]:
            block[k, j] = code.op("mul", block[k, j], scale)

    for place in code.loop("vector", code.quotient(first + height, vector.lanes), vectors):
        column = work.at(first, place * vector.lanes)
        code.anchor(column, writable=True)
        values = [code.load(column.at(i, 0), vector) for i in rows]
        for k in rows:
            for i in rows[k + 1 :]:
                values[i] = code.op("msub", multipliers[i, k], values[k], values[i])
            code.store(column.at(k, 0), code.op("mul", values[k], scales[k]))
    # A vector may have crossed the block, but only these entries agree with the multipliers.
    for cell, value in block.items():
        code.store(corner.at(*cell), value)


def _update_rest(code: Code, vector: Vector, work: Matrix, n: Number, size: int) -> None:
    """Take the first `size` rows' part from the n rows below them, in bands of columns.
    The product's left factor is put in the unused triangle."""
    right, below, rest = work.at(0, size), work.at(size, 0), work.at(size, size)
    problems.copy(code, rows=n, columns=size, source=right.transposed, out=below)
    tiles.change(code, vector, below, n, size // vector.lanes, "conj", "neg")
    for start, stop in code.blocks("band", n, size):
        with code.when(at_least(start, 1)):
            b, out = right.at(0, start), rest.at(0, start)
            problems.add_product(
                code, size, rows=start, columns=stop - start, a=below, b=b, out=out
            )
        # Tiles follow the diagonal, where a product would do the whole square.
        for row, height in code.pieces("row", stop - start, (heuristics.CHOLESKY_ROWS, 1)):
            first = code.floor(start + row, vector.lanes)
            out, a, b = rest.at(start + row, first), below.at(start + row, 0), right.at(0, first)
            shape = (height, code.vectors(stop - first, vector), size)
            tiles.multiply(code, vector, "madd", out, a, b, shape)


def solve(
    code: Code,
    vector: Vector,
    work: Matrix,
    x: Matrix,
    n: Number,
    vectors: Number,
    transposed: bool,
    zeros: Number = 0,
) -> None:
    """x starts with so many rows of `zeros`. To solve with a conjugated factor, x is conjugated
    before and after."""
    if transposed:
        tiles.change(code, vector, x, n, vectors, "conj")
    lower = work.transposed.at(zeros, zeros)
    triangular.solve_lower(code, vector, "roots", lower, x.at(zeros, 0), n - zeros, vectors)
    tiles.change(code, vector, x, n, vectors, "conj")
    triangular.solve_upper(code, vector, "roots", work, x, n, vectors)
    if not transposed:
        tiles.change(code, vector, x, n, vectors, "conj")
