"""LU with partial pivoting, in Crout's order over panels that are one vector wide.

L and U take the matrix's place. The row below them lists the row that each step swapped in.
A zero pivot does not stop it, so any NaN reaches the diagonal.
"""

from einsmith.plan.factor.blocked import problems, tiles, triangular
from einsmith.plan.factor.blocked.code import INDEX, Code, at_least, holds, routine
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Op, Value, Vector

# By the bytes of a real: any number comes within this of 1 in two such steps, and its square fits.
_DETERMINANT_STEP = {4: 2.0**50, 8: 2.0**400}


@routine("lu", "LU with partial pivoting, in place.")
def factorise(code: Code, vector: Vector, *, n: Number, work: Matrix) -> None:
    lanes, size = vector.lanes, problems.block_size(code.machine, n)
    vectors = code.vectors(n, vector)
    for start, stop in code.blocks("block", n, size):
        for panel in code.loop("panel", code.quotient(start, lanes), code.vectors(stop, vector)):
            first = panel * lanes
            left, above = work.at(first, start), work.at(start, first)
            with code.when(at_least(first - start, 1)):
                shape = (n - first, 1, first - start)
                tiles.multiply(code, vector, "msub", work.at(first, first), left, above, shape)
            _panel(code, vector, work, n, first, vectors)
            with code.when(at_least(vectors - panel, 2)):
                triangular.substitute(
                    code,
                    vector,
                    "unit",
                    first=first - start,
                    rows=lanes,
                    vectors=vectors - panel - 1,
                    lower=work.at(start, start),
                    x=above.at(0, lanes),
                )
        if size:
            end = start + size
            left, above, width = (
                work.at(end, start),
                work.at(start, end),
                code.vectors(n - end, vector),
            )
            rest = work.at(end, end)
            triangular.subtract_product(code, vector, rest, left, above, (n - end, width, size))


def _panel(
    code: Code, vector: Vector, work: Matrix, n: Number, first: Number, vectors: Number
) -> None:
    """Eliminate a panel's columns one by one. Each pass over its rows also seeks the next pivot."""
    scalar, real = Vector(vector.dtype), Vector(vector.dtype.part)
    largest = code.variable("largest", code.constant(0, real))
    best = code.variable("best", code.index(first))

    def consider(i: Number, entry: Value) -> None:
        size = code.magnitude(entry)
        code.assign(best, code.where(code.op("gt", size, largest), code.index(i), best))
        # Compared the other way round, these two become a conditional move and a maximum.
        code.assign(largest, code.where(code.op("gt", largest, size), largest, size))

    for i in code.loop("row", first, n):
        consider(i, code.load(work.at(i, first)))
    for lane in code.loop("lane", 0, code.smaller(n - first, vector.lanes)):
        j, chosen = first + lane, code.number(best)
        code.store(work.at(n, j), best)
        pivot = code.variable("pivot", code.load(work.at(chosen, j)))
        pivot_row = code.load(work.at(chosen, first), vector)
        following = first + code.smaller(lane + 1, vector.lanes - 1)
        beside_pivot = code.splat(work.at(chosen, following), vector)
        with code.when(holds(code.op("eq", code.magnitude(pivot), 0))):
            code.assign(pivot, code.constant(1, scalar))
        _swap(code, vector, work, j, chosen, vectors)
        if vector.lanes > 1:
            code.assign(largest, code.constant(0, real))
            code.assign(best, code.index(j + 1))
        for i in code.loop("row", j + 1, n):
            code.anchor(work.at(i, first), writable=True)
            # A reciprocal might overflow, and would not make equal rows cancel exactly.
            multiplier = code.converted(code.op("div", code.load(work.at(i, j)), pivot), vector)
            row = code.load(work.at(i, first), vector)
            reduced = code.op("msub", multiplier, pivot_row, row)
            if vector.lanes > 1:  # worked out again, so that the search need not wait for the store
                old = code.splat(work.at(i, following), vector)
                consider(i, code.first_lane(code.op("msub", multiplier, beside_pivot, old)))
            code.store(work.at(i, first), code.spliced(row, lane, multiplier, reduced))


def _swap(code: Code, vector: Vector, x: Matrix, i: Number, other: Number, vectors: Number) -> None:
    for _, j in tiles.cells(code, vector, 1, vectors):
        one, two = (code.load(x.at(row, j), vector) for row in (i, other))
        code.store(x.at(i, j), two)
        code.store(x.at(other, j), one)


def _swapped_in(code: Code, work: Matrix, n: Number, step: Number) -> Value:
    stored = code.splat(work.at(n, step), Vector(work.view.dtype.part))
    # Or clang converts several at once on RISC-V, by an instruction that aborts qemu 7.2.
    return code.concealed(code.define(Op("as_index", INDEX, (stored,))))


def solve(
    code: Code,
    vector: Vector,
    work: Matrix,
    x: Matrix,
    n: Number,
    vectors: Number,
    transposed: bool,
) -> None:
    def permute() -> None:
        for count in code.loop("step", 0, n):
            step = n - 1 - count if transposed else count
            _swap(code, vector, x, step, code.number(_swapped_in(code, work, n, step)), vectors)

    if transposed:
        triangular.solve_lower(code, vector, "any", work.transposed, x, n, vectors)
        triangular.solve_upper(code, vector, "unit", work.transposed, x, n, vectors)
        permute()
    else:
        permute()
        triangular.solve_lower(code, vector, "unit", work, x, n, vectors)
        triangular.solve_upper(code, vector, "any", work, x, n, vectors)


@routine("determinant", "The determinant from LU's factors, with no overflow on the way to it.")
def determinant(code: Code, *, n: Number, work: Matrix, out: Matrix) -> None:
    scalar, real = Vector(out.view.dtype), Vector(out.view.dtype.part)
    up = _DETERMINANT_STEP[real.dtype.size]
    product = code.variable("product", code.constant(1, scalar))
    steps = code.variable("steps", code.constant(0, INDEX))  # it stands for product * up**steps

    def move_towards_one(x: Value) -> None:
        size = code.magnitude(x)
        for relation, limit, step in (("gt", up, 1), ("lt", 1 / up, -1)):
            with code.when(holds(code.op(relation, size, code.constant(limit, real)))):
                code.update(x, "mul", code.constant(1 / limit, scalar))
                code.update(steps, "add", code.constant(step, INDEX))

    for i in code.loop("row", 0, n):
        pivot = code.load(work.at(i, i))
        stayed = code.op("eq", _swapped_in(code, work, n, i), code.index(i))
        factor = code.variable("factor", code.where(stayed, pivot, code.op("neg", pivot)))
        for _ in code.loop("turn", 0, 2):
            move_towards_one(factor)
        code.update(product, "mul", factor)
        move_towards_one(product)
    count = code.number(steps)
    for turns, scale in ((count, up), (0 - count, 1 / up)):
        for _ in code.loop("turn", 0, turns):
            code.update(product, "mul", code.constant(scale, scalar))
    code.store(out, product)
