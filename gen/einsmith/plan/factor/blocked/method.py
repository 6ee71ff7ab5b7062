"""The general method, and the code for each of its jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from einsmith.model.dtypes import BOOL
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.sizes import Size
from einsmith.plan.factor.blocked import cholesky, cost, lu, problems, qr, tiles, triangular
from einsmith.plan.factor.blocked.code import Code, at_least, fails, holds
from einsmith.plan.factor.blocked.layout import Layout, is_small, may_need_buffer, narrowest
from einsmith.plan.factor.job import Job, Matrix, Task
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import TYPICAL_EXTENT, View, likely
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Deferred, Scope, Scratch, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver


def methods(task: Task, may_fuse: bool, machine: Machine) -> Iterator["Blocked"]:
    def typical(size: Size) -> int:
        return size.offset + TYPICAL_EXTENT * bool(size.follows)

    layout, m, n = Layout.of(task, machine), typical(task.rows), typical(task.columns)
    cycles = cost.factorising(layout, machine.cpu, m, n)
    for sides in task.uses:
        cycles += cost.using(layout, machine.cpu, m, n, typical(sides) if sides else None)
    # A triangle is its own factor, and is copied only if it may change before it is used.
    in_place = cost.algorithm(task.function) == "triangle" and not may_need_buffer(task)
    yield Blocked(layout, cycles, None if in_place and may_fuse else layout.shape)


@dataclass(frozen=True)
class Blocked:
    layout: Layout
    cycles: float
    workspace: tuple[Size, Size] | None

    @property
    def name(self) -> Schedule:
        return Schedule("blocked", cycles=self.cycles)

    def schedule(self, job: Job, solve: Solver) -> Schedule:
        layout, cpu, m, n = self.layout, solve.machine.cpu, likely(job.rows), likely(job.columns)
        cycles, widest = 0.0, layout.vector
        if job.matrix and job.workspace:
            cycles += cost.factorising(layout, cpu, m, n)
        if job.result:
            cycles += cost.using(layout, cpu, m, n, job.sides and likely(job.sides.columns))
            widest = layout.side_vector if job.sides else widest
        block = problems.block_size(solve.machine, job.columns)
        name = f"blocked {cost.algorithm(job.function) if job.matrix else 'solve'}"
        chosen = parameters(type=str(widest), block=block)
        return Schedule(name, chosen, (), cycles, (_Job(job, layout, solve),))


@dataclass(frozen=True)
class _Job(Deferred):
    job: Job
    layout: Layout
    solve: Solver

    def outline(self) -> Block:
        job, n = self.job, self.job.columns
        is_short = isinstance(n, int) and n <= heuristics.UNSHARED_FACTOR_SIDE
        shares = self.solve.machine.small or not (is_short and isinstance(job.rows, int))
        code = Code(self.solve, shares, job.threads)
        if job.workspace:
            work = Matrix(job.workspace.view, self.layout.pitch(code, n), 1)
        else:
            assert job.matrix
            work = job.matrix
        if job.matrix and job.workspace and n != 0:
            with code.when(at_least(job.rows, n), at_least(n, 1)):
                self._factorise(code, job.matrix, work)

        tests = []
        if MATRIX_FUNCTIONS[job.function].can_fail and (job.matrix or job.in_batch):
            is_regular = self._is_regular(code, work)
            tests.append(holds(is_regular))
            with code.when(fails(is_regular)):
                code.steps += job.on_singular if job.matrix else ()
                if job.result and job.in_batch:
                    is_complex = self.layout.task.dtype.kind == "complex"
                    nan = complex(math.nan, math.nan) if is_complex else math.nan
                    problems.fill(code, job.result, *self._result_shape, nan)
        if job.result:
            with code.when(*tests):
                self._use(code, work, job.result)
        return (Scope(tuple(code.steps)),)

    @property
    def _result_shape(self) -> tuple[Number, Number]:
        job, m, n = self.job, self.job.rows, self.job.columns
        if job.sides:
            return m if job.sides.transposed else n, job.sides.columns
        return n, m if job.function == "pinv" else n

    def _factorise(self, code: Code, source: Matrix, work: Matrix) -> None:
        m, n, layout, vector = self.job.rows, self.job.columns, self.layout, self.layout.vector
        match cost.algorithm(self.job.function):
            case "lu":
                problems.copy_padded(code, vector, n, n, source, work)
                lu.factorise(code, vector, n=n, work=work)
            case "cholesky":
                cholesky.factorise(code, vector, n=n, source=source, work=work)
            case "qr":
                matrix = work.at(layout.reflectors, 0)
                if layout.overrun:
                    tiles.clear(code, vector, matrix.at(0, n - 1), m, 1)
                    tiles.clear(code, vector, work, 1, code.vectors(n, vector))
                problems.copy_padded(code, vector, m, n, source, matrix)
                qr.factorise(code, vector, layout.reflectors, m=m, n=n, work=work)
                if self.job.function == "qr_r":
                    qr.make_diagonal_positive(code, vector, work, n)
            case _ if self.job.function == "inv_lower":
                problems.copy_lower(code, n=n, source=source, out=work)
            case _:
                problems.copy_lower(code, n=n, source=source.transposed, out=work.transposed)

    def _is_regular(self, code: Code, work: Matrix) -> Value:
        """Whether the matrix is not wide, and nothing on the factors' diagonal is 0 or NaN."""
        m, n = self.job.rows, self.job.columns
        is_regular = code.variable("regular", code.constant(0, Vector(BOOL)))
        with code.when(at_least(m, n)):
            code.assign(is_regular, code.constant(1, Vector(BOOL)))
            for i in code.loop("row", 0, n):
                size = code.magnitude(code.load(work.at(i, i)))
                code.update(is_regular, "and", code.op("gt", size, 0))
                code.as_written()
        return is_regular

    def _use(self, code: Code, work: Matrix, result: Matrix) -> None:
        job, n = self.job, self.job.columns
        if job.function == "det":
            lu.determinant(code, n=n, work=work, out=result)
        elif job.function in ("chol", "qr_r"):
            problems.fill(code, result, n, n, 0)
            lower = result if job.function == "chol" else result.transposed
            problems.copy_lower(code, n=n, source=work.transposed, out=lower)
        elif job.sides:
            self._solve(code, work, result, job.sides.columns, job.sides.transposed)
        elif job.function == "pinv":  # its transpose takes n right sides, where it takes m
            self._solve(code, work, result.transposed, n, True)
        else:
            self._solve(code, work, result, n, False)
            if (part := MATRIX_FUNCTIONS[job.function].result) != "whole":
                lower = result if part == "lower" else result.transposed
                for i in code.loop("row", 0, n - 1):  # 0 times an infinity has left NaN there
                    problems.fill(code, lower.at(i, i + 1), 1, n - 1 - i, 0)

    def _solve(
        self, code: Code, work: Matrix, result: Matrix, columns: Number, transposed: bool
    ) -> None:
        """For the job's right sides, or else for those of the identity."""
        job, layout, dtype = self.job, self.layout, self.layout.task.dtype
        m, n, in_result = job.rows, job.columns, layout.buffer == "result"
        given, wanted = (n, m) if transposed else (m, n)
        vectors = [
            x
            for x in tiles.usable(code.machine, Vector(dtype))
            if x.width <= layout.side_vector.width
        ]
        vector = narrowest(vectors, columns)
        if layout.buffer == "stack":
            assert is_small(layout.task)
            count = max(1, layout.task.rows.offset + layout.reflectors) * layout.band
            code.steps.append(scratch := Scratch(code.name("sides"), dtype, count))
            buffer = View(scratch.name, dtype, {})
        else:
            buffer = work.at(m + layout.spare_rows, 0).view

        for first, stop in code.blocks("band", columns, None if in_result else layout.band):
            count_now = stop - first
            width = code.vectors(count_now, vector)
            x = result if in_result else Matrix(buffer, width * vector.lanes, 1)
            if job.sides:
                source = job.sides.matrix.at(0, first)
                problems.copy_padded(code, vector, given, count_now, source, x)
            else:
                tiles.clear(code, vector, x, n, width)
                for j in code.loop("column", 0, count_now):
                    code.store(x.at(first + j, j), code.constant(1, Vector(dtype)))
            # The identity's zeros save work, but which of them do so depends on the target.
            rows = (0, n) if job.sides or code.machine.reproducible else (first, stop)
            self._solve_band(code, vector, work, x, width, transposed, rows)
            if not in_result:
                out = result.at(0, first)
                problems.copy(code, rows=wanted, columns=count_now, source=x, out=out)

    def _solve_band(
        self,
        code: Code,
        vector: Vector,
        work: Matrix,
        x: Matrix,
        vectors: Number,
        transposed: bool,
        nonzero_rows: tuple[Number, Number],
    ) -> None:
        function, n, (first, stop) = self.job.function, self.job.columns, nonzero_rows
        if function == "inv":
            lu.solve(code, vector, work, x, n, vectors, transposed)
        elif function == "inv_spd":
            cholesky.solve(code, vector, work, x, n, vectors, transposed, first)
        elif function == "pinv":
            shape = self.job.rows, n, vectors
            qr.solve(code, vector, self.layout.reflectors, work, x, shape, transposed)
        else:
            triangle = work.transposed if transposed else work
            if (function == "inv_lower") != transposed:
                lower, rest = triangle.at(first, first), x.at(first, 0)
                triangular.solve_lower(code, vector, "any", lower, rest, n - first, vectors)
            else:
                triangular.solve_upper(code, vector, "any", triangle, x, stop, vectors)
