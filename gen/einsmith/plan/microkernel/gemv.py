"""The multi-stream GEMV: a tile takes rows that lie far apart, so that each is one long stream.

Neighbouring rows that are shorter than a page or two are too brief for the hardware's prefetcher,
and reach under half of the memory's bandwidth.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from einsmith.plan.ir.loops import branch, nest
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Deferred, Let, Scope, Test
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.dot_product import DotTiles
from einsmith.plan.microkernel.tiler import Tiler

STREAM = "far"  # the letter that goes from one stream to the next


def candidates(problem: Problem, solve: Solver, ordinary: Schedule) -> Iterator[Schedule]:
    """`ordinary` serves the run-time sizes that are too small."""
    machine, cpu = solve.machine, solve.machine.cpu
    vectors = [] if problem.ordered else machine.vectors(problem)
    if not (vectors and len(problem.free) == len(problem.summed) == 1):
        return
    [row], [step] = problem.free, problem.summed
    matrix = next((v for v in problem.inputs if row in v.strides and v.runs_along(step)), None)
    if matrix is None or not machine.target.big_core:
        return
    size = matrix.dtype.size * matrix.unit
    least = cpu.gemv_chunk_bytes if problem.threads else cpu.gemv_matrix_bytes
    rows, depth, streams = problem.extents[row], problem.extents[step], cpu.gemv_streams
    short_rows = problem.capacity([step]) * size < cpu.gemv_row_bytes
    few_rows = isinstance(rows, int) and rows < 4 * streams
    if short_rows or few_rows or problem.capacity([row, step]) * size < least:
        return
    name = problem.fresh(f"apart_{row}")
    apart: Number = rows // streams if isinstance(rows, int) else variable(name)

    def in_streams(view: View) -> View:
        far = {STREAM: view.strides[row] * apart} if row in view.strides else {}
        return replace(view, strides={**far, **view.strides})

    main = replace(
        problem.with_views(in_streams), extents={STREAM: streams, row: apart, step: depth}
    )
    tiler = Tiler(main, machine, vectors[0], STREAM, None, step, folded=True)
    if not tiler.counts_at_run_time:
        return

    tests = [
        Test("at_least", depth * size, cpu.gemv_row_bytes),
        Test("product_reaches", rows * depth * size, least),
    ]
    chosen = parameters(type=str(vectors[0]), along=step, streams=streams)
    fallback = () if isinstance(rows, int) and isinstance(depth, int) else (ordinary,)
    body = branch(tests, (_Streams(problem, tiler, name),), (ordinary,))
    yield Schedule("multi-stream GEMV", chosen, fallback, 0.9 * ordinary.cycles, body)


@dataclass(frozen=True)
class _Streams(Deferred):
    problem: Problem
    tiler: Tiler  # of the rows that the streams cover
    distance: str  # the variable for the rows between streams, if the sizes do not decide that

    def outline(self) -> Block:
        tiler, [row] = self.tiler, self.problem.free
        rows, streams = self.problem.extents[row], tiler.machine.cpu.gemv_streams
        covered = streams * tiler.problem.extents[row]
        steps = nest(tiler.problem, [row], lambda here: DotTiles(tiler).steps(here, streams, 1))
        rest = self.problem.part(row, covered, rows - covered)
        if rest.extents[row] != 0:
            steps += DotTiles(replace(tiler, problem=rest, row=row, lean_below=2)).steps(rest, 1, 1)
        if isinstance(rows, int):
            return steps
        return (Scope((Let(self.distance, "quotient", rows, streams), *steps)),)
