"""Householder QR, over panels that are one vector wide, within blocks of reflectors.

A reflector is I - v v^H. A block of them, with their vectors as the columns of V, multiplies by
I - V inv(G) V^H, where G is the lower triangle of V^H V with a unit diagonal.

The matrix starts one block of rows down the workspace, and V takes its place, with all its zeros.
Each finished row of R moves up by that much, and has the row of its block's G on its left.
"""

from collections.abc import Callable

from einsmith.plan.factor.blocked import tiles, triangular
from einsmith.plan.factor.blocked.code import Code, at_least, holds, routine
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Value, Vector
from einsmith.plan.machine import heuristics

# By the bytes of a real: the least and the most that a sum of squares may be, and what a column
# is scaled by if its sum is less or more.
_SQUARES = {4: (2.0**-100, 2.0**120), 8: (2.0**-900, 2.0**1000)}
_SCALES = {4: (2.0**100, 2.0**-80), 8: (2.0**700, 2.0**-600)}


@routine("qr", "Householder QR, in place.")
def factorise(code: Code, vector: Vector, size: int, *, m: Number, n: Number, work: Matrix) -> None:
    """`size` reflectors make a block: a multiple of the lanes, or else 1."""
    matrix, panel = work.at(size, 0), vector if size > 1 else Vector(vector.dtype)

    def update(first: Number, count: int, stop: Number) -> None:
        """Reflect the columns up to `stop`, and move up the rows that are then finished."""
        with code.when(at_least(stop, first + count + 1)):
            vectors = code.vectors(stop - first - count, vector)
            v, g = matrix.at(first, first), work.at(first, first)
            x, spare = v.at(0, count), g.at(0, count)
            reflect(
                code,
                vector,
                False,
                rows=m - first,
                count=count,
                vectors=vectors,
                v=v,
                g=g,
                spare=spare,
                x=x,
            )
            for cell in tiles.cells(code, vector, count, vectors):
                code.store(spare.at(*cell), code.load(x.at(*cell), vector))
                code.store(x.at(*cell), code.constant(0, vector))

    for start, stop in code.blocks("block", n, size):
        for offset, end in code.blocks(
            "panel", stop - start, panel.lanes if size > panel.lanes else None
        ):
            first, count = start + offset, end - offset
            for lane in code.loop("lane", 0, count):
                j = first + lane
                _eliminate(code, panel, matrix.at(j, first), work.at(j, first), m - j, lane)
            if size > panel.lanes:
                g, vectors = work.at(first, start), code.quotient(offset, vector.lanes)
                tiles.clear(code, vector, g, count, vectors)
                a, b = matrix.at(first, first).transposed, matrix.at(first, start)
                tiles.multiply(code, vector, "madd", g, a, b, (count, vectors, m - first), True)
                update(first, panel.lanes, stop)
        update(start, size, n)


def _summed(
    code: Code, first: Value, start: int, stop: Number, add: Callable[[Value, Number], None]
) -> Value:
    """`first` and a term for each row. Partial sums hide latency, unless the order matters."""
    machine = code.machine
    ways = 1 if machine.reproducible or tiles.is_lean(machine) else heuristics.HOUSEHOLDER_SUMS
    sums = [code.variable("sum", code.constant(0, first.type) if n else first) for n in range(ways)]
    for i, count in code.pieces("row", stop - start, sorted({ways, 1}, reverse=True)):
        for n in range(count):
            add(sums[n], start + i + n)
        code.as_written()
    while sums[1:]:
        sums = [*sums[2:], code.op("add", *sums[:2])]
    return sums[0]


def _squares(code: Code, column: Matrix, rows: Number) -> tuple[Value, Value]:
    """A column's sum of squares, and the power of two that it has been scaled by to give that."""
    scalar, real = Vector(column.view.dtype), Vector(column.view.dtype.part)

    def add(total: Value, i: Number) -> None:
        for part in code.parts(code.load(column.at(i, 0))):
            code.update(total, "madd", part, part)

    total = code.variable("squares", _summed(code, code.constant(0, real), 0, rows, add))
    scale = code.variable("scale", code.constant(1, real))
    least, most = (code.constant(x, real) for x in _SQUARES[real.dtype.size])
    is_low = code.op("lt", total, least)
    with code.when(holds(code.op("or", is_low, code.op("gt", total, most)))):
        up, down = (code.constant(x, real) for x in _SCALES[real.dtype.size])
        code.assign(scale, code.where(is_low, up, down))
        code.assign(total, code.constant(0, real))
        for i in code.loop("row", 0, rows):
            scaled = code.op("mul", code.load(column.at(i, 0)), code.converted(scale, scalar))
            code.store(column.at(i, 0), scaled)
            add(total, i)
            code.as_written()
    return total, scale


def _polar(code: Code, x: Value) -> tuple[Value, Value]:
    """The real modulus of x, and its phase, which is 1 for 0."""
    one, real = code.constant(1, x.type), Vector(x.type.dtype.part)
    if x.type == real:
        return code.op("abs", x), code.where(code.op("lt", x, 0), code.op("neg", one), one)
    modulus = code.converted(code.op("modulus", x), real)
    phase = code.where(code.op("eq", modulus, 0), one, x)
    for _ in range(2):  # a subnormal modulus is rough
        phase = code.op("div", phase, code.op("modulus", phase))
    return modulus, phase


def _eliminate(
    code: Code, vector: Vector, panel: Matrix, finished: Matrix, rows: Number, lane: Number
) -> None:
    """Make the reflector for one column of a panel, and apply it to the later ones."""
    column, scalar = panel.at(0, lane), Vector(vector.dtype)
    code.anchor(panel, writable=True)
    squares, scale = _squares(code, column, rows)
    head, norm = code.load(column), code.op("sqrt", squares)
    modulus, phase = _polar(code, head)
    length = code.op("sqrt", code.op("madd", norm, modulus, squares))
    factor = code.converted(code.op("div", code.constant(1, length.type), length), scalar)
    shift = code.op("mul", phase, code.converted(norm, scalar))
    top = code.converted(code.op("mul", code.op("add", head, shift), factor), vector)
    pivot = code.op("mul", phase, code.converted(code.op("div", norm, scale), scalar))
    pivot, factor = code.converted(code.op("neg", pivot), vector), code.converted(factor, vector)

    def entry(i: Number) -> Value:
        return code.op("mul", code.splat(column.at(i, 0), vector), factor)

    def add(total: Value, i: Number) -> None:
        code.update(total, "madd", code.op("conj", entry(i)), code.load(panel.at(i, 0), vector))

    row = dots = code.load(panel, vector)
    if vector.lanes > 1:  # v^H times the panel, of which the lanes to the left are a row of G
        dots = _summed(code, code.op("mul", code.op("conj", top), row), 1, rows, add)
    code.store(finished, code.spliced(dots, lane, pivot, code.op("msub", top, dots, row)))
    code.store(panel, code.spliced(row, lane, top, code.constant(0, vector)))
    for i in code.loop("row", 1, rows):
        v, row = entry(i), code.load(panel.at(i, 0), vector)
        code.store(panel.at(i, 0), code.spliced(row, lane, v, code.op("msub", v, dots, row)))
        code.as_written()


@routine("reflect", "Applies a block of reflectors, or its transpose.")
def reflect(
    code: Code,
    vector: Vector,
    transposed: bool,
    *,
    rows: Number,
    count: Number,
    vectors: Number,
    v: Matrix,
    g: Matrix,
    spare: Matrix,
    x: Matrix,
) -> None:
    """`spare` has a row for each reflector. A band of columns goes through both products while it
    is in the cache."""
    lean = tiles.is_lean(code.machine)
    for start, stop in code.blocks("band", vectors, tiles.widths(code.machine, vector)[0]):
        band, z, width = (
            x.at(0, start * vector.lanes),
            spare.at(0, start * vector.lanes),
            stop - start,
        )
        tiles.clear(code, vector, z, count, width)
        for top, end in code.blocks("part", rows, None if lean else heuristics.REFLECTED_ROWS):
            a, shape = v.at(top, 0).transposed, (count, width, end - top)
            tiles.multiply(code, vector, "madd", z, a, band.at(top, 0), shape, not transposed)
        if count != 1:
            lower, y = (
                (g.transposed.reversed(count, count), z.reversed(count)) if transposed else (g, z)
            )
            triangular.substitute(
                code, vector, "unit", first=0, rows=count, vectors=width, lower=lower, x=y
            )
        tiles.multiply(code, vector, "msub", band, v, z, (rows, width, count), transposed)


def solve(
    code: Code,
    vector: Vector,
    size: int,
    work: Matrix,
    x: Matrix,
    shape: tuple[Number, Number, Number],
    transposed: bool,
) -> None:
    """x has m rows and a block more. The side that has only n of them is the first n."""
    m, n, vectors = shape
    if transposed:
        triangular.solve_lower(code, vector, "any", work.transposed, x, n, vectors)
        tiles.clear(code, vector, x.at(n, 0), m - n, vectors)
    blocks = code.quotient(n + size - 1, size)
    for block in code.loop("block", 0, blocks):
        first = (blocks - 1 - block if transposed else block) * size
        divides = size == 1 or (isinstance(n, int) and n % size == 0)
        reflect(
            code,
            vector,
            transposed,
            rows=m - first,
            count=size if divides else code.smaller(n - first, size),
            vectors=vectors,
            v=work.at(size + first, first),
            g=work.at(first, first),
            spare=x.at(m, 0),
            x=x.at(first, 0),
        )
    if not transposed:
        triangular.solve_upper(code, vector, "any", work, x, n, vectors)


def make_diagonal_positive(code: Code, vector: Vector, work: Matrix, n: Number) -> None:
    """Scale each row of R by a phase. The workspace then serves no solve."""
    for i in code.loop("row", 0, n):
        modulus, phase = _polar(code, code.load(work.at(i, i)))
        factor = code.converted(code.op("conj", phase), vector)
        first = code.floor(i, vector.lanes)
        for _, j in tiles.cells(code, vector, 1, code.vectors(n - first, vector)):
            place = work.at(i, first + j)
            code.store(place, code.op("mul", code.load(place, vector), factor))
        code.store(work.at(i, i), modulus)
