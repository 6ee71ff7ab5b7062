"""The copies, and the large products, that are left to the search as ordinary problems."""

from collections.abc import Mapping
from dataclasses import replace

from einsmith.plan.factor.blocked import tiles
from einsmith.plan.factor.blocked.code import Code, at_least, routine
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Hold, Scope, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Unsolved


def block_size(machine: Machine, n: Number) -> int | None:
    """The depth of the products that update a matrix of this side. None if tiles do it all."""
    fits = isinstance(n, int) and n <= heuristics.FACTOR_BLOCK
    cramped = machine.scratch < heuristics.LEAST_GEMM_SCRATCH
    plain = tiles.is_lean(machine) or machine.reproducible
    return None if fits or cramped or plain else heuristics.FACTOR_BLOCK


def _view(matrix: Matrix, row: str, column: str) -> View:
    strides = {x: step for x, step in ((row, matrix.row), (column, matrix.column)) if step != 0}
    return replace(matrix.view, strides=strides, dense=False, scratch=False)


def _problem(extents: Mapping[str, Number], inputs: tuple[View, ...], output: View) -> Problem:
    return Problem(extents, inputs, output, "mul", "add", output.dtype, output.dtype)


@routine("add_product", "Adds the product of a block of columns and a block of rows.")
def add_product(
    code: Code, depth: int, *, rows: Number, columns: Number, a: Matrix, b: Matrix, out: Matrix
) -> None:
    extents = {"m": rows, "n": columns, "k": depth}
    problem = _problem(extents, (_view(a, "m", "k"), _view(b, "k", "n")), _view(out, "m", "n"))
    code.steps.append(Unsolved(replace(problem, accumulate=1, threads=code.threads), code.solve))


def _copy(code: Code, rows: Number, columns: Number, source: Matrix, out: Matrix) -> None:
    if tiles.is_lean(code.machine):
        for cell in tiles.cells(code, Vector(out.view.dtype), rows, columns):
            code.store(out.at(*cell), code.load(source.at(*cell)))
        return
    extents = {"j": columns, "i": rows} if out.row == 1 else {"i": rows, "j": columns}
    problem = _problem(extents, (_view(source, "i", "j"),), _view(out, "i", "j"))
    with code.when(at_least(rows, 1), at_least(columns, 1)):
        code.steps.append(Scope((Unsolved(problem, code.solve.tiled),)))
    code.written.add(out.view.pointer)


@routine("copy", "Copies a matrix.")
def copy(code: Code, *, rows: Number, columns: Number, source: Matrix, out: Matrix) -> None:
    if rows != 0 and columns != 0:
        _copy(code, rows, columns, source, out)


def fill(code: Code, out: Matrix, rows: Number, columns: Number, number: complex) -> None:
    code.steps.append(hold := Hold(code.name("constant"), out.view.dtype, number))
    source = Matrix(View(hold.name, hold.dtype, {}), 0, 0)
    copy(code, rows=rows, columns=columns, source=source, out=out)


def copy_padded(
    code: Code, vector: Vector, rows: Number, columns: Number, source: Matrix, out: Matrix
) -> None:
    """Copy a matrix, with zeros after each row as far as a whole vector."""
    if not isinstance(columns, int) or columns % vector.lanes:
        last = code.floor(columns - 1, vector.lanes)
        tiles.clear(code, vector, out.at(0, last), rows, int(vector.lanes > 1))
    copy(code, rows=rows, columns=columns, source=source, out=out)


@routine("copy_lower", "Copies a lower triangle, and reads nothing above it.")
def copy_lower(code: Code, *, n: Number, source: Matrix, out: Matrix) -> None:
    side = heuristics.TRIANGLE_COPY_SIDE

    def element(i: Number, j: Number) -> None:
        code.store(out.at(i, j), code.load(source.at(i, j)))

    whole = 0 if tiles.is_lean(code.machine) else code.floor(n, side)
    for i in code.loop("row", 0, whole, side):
        for j in code.loop("column", 0, i, side):
            _copy(code, side, side, source.at(i, j), out.at(i, j))
        code.anchor(source.at(i, i))
        code.anchor(out.at(i, i), writable=True)
        for row in range(side):
            for column in range(row + 1):
                element(i + row, i + column)
    for i in code.loop("row", whole, n):
        for j in code.loop("column", 0, i + 1):
            element(i, j)
            code.as_written()
