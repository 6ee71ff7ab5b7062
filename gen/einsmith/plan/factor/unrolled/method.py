"""The variants of unrolled code that are offered for a task, and their schedules.

The code tests its pivots once, before its first store to the result. Unless all are well within
range, the general method does the job again, and so it alone decides that a matrix is singular.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from einsmith.model.sizes import Size
from einsmith.plan.factor.blocked import method as blocked
from einsmith.plan.factor.blocked.layout import is_small
from einsmith.plan.factor.job import Job, Matrix, Method, Task
from einsmith.plan.factor.unrolled.arrays import Array, bound
from einsmith.plan.factor.unrolled.code import TooLongError
from einsmith.plan.factor.unrolled.fallback import Fallback
from einsmith.plan.factor.unrolled.jobs import (
    FACTORISATIONS,
    FACTORS,
    MATRIX,
    RESULT,
    SIDES,
    Layout,
    Variant,
    fitting,
    vectors_for,
    written,
)
from einsmith.plan.factor.unrolled.lu import MOST_LANES, Lu
from einsmith.plan.factor.unrolled.triangle import Triangle
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import variable
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver


@dataclass(frozen=True)
class Unrolled:
    variant: Variant
    general: Method  # to fall back on
    cycles: float
    workspace: tuple[Size, Size] | None

    @property
    def name(self) -> Schedule:
        strategy = f"unrolled {FACTORISATIONS[self.variant.function].NAME}"
        return Schedule(strategy, parameters(type=str(self.variant.vector)), cycles=self.cycles)

    def schedule(self, job: Job, solve: Solver) -> Schedule:
        variant = self.variant
        code = written(variant, _layout(job), solve.machine)
        arrays = {MATRIX: job.matrix, SIDES: job.sides and job.sides.matrix, RESULT: job.result}
        pointers = (bound(name, x.view, name == RESULT) for name, x in arrays.items() if x)
        fallback = Fallback(self.general, variant.dtype, job, solve)
        guard = ir.Rarely((code.is_irregular,), (fallback,), code.rest)
        body = (ir.Scope((*pointers, *code.start, guard)),)
        narrow = all(x.value.type.width <= 16 for x in ir.walk(body) if isinstance(x, ir.Define))
        return replace(self.name, cycles=code.cycles, body=body, short_vectors=narrow)


def methods(task: Task, may_fuse: bool, machine: Machine) -> Iterator[Unrolled]:
    if machine.small or machine.reproducible or task.rows.follows or task.columns.follows:
        return
    widest = min(task.rows.offset, heuristics.UNROLLED_MATRIX_COLUMNS)
    limit = machine.target.unroll_limit * heuristics.UNROLLED_MATRIX_FACTOR
    size = task.rows.offset * task.columns.offset
    if not 0 < task.columns.offset <= widest or size > limit or Size(0) in task.uses:
        return
    if not is_small(task):  # the general method's solves would then write to the workspace
        return
    is_fused = may_fuse and len(task.uses) == 1
    general = next(blocked.methods(task, is_fused, replace(machine, small=True)))
    shape = general.workspace or (Size(0),)
    reserved = math.prod(x.offset for x in shape)
    if any(x.follows for x in shape) or reserved * task.dtype.size > machine.scratch:
        return
    for variant in _variants(task, reserved, machine):
        try:
            jobs = [written(variant, x, machine, limit) for x in _usual_layouts(task, is_fused)]
        except TooLongError:
            continue
        if sum(x.values for x in jobs) <= limit and all(x.scratch <= machine.scratch for x in jobs):
            workspace = None if is_fused else (Size(1), Size(jobs[0].workspace))
            yield Unrolled(variant, general, sum(x.cycles for x in jobs), workspace)


def _variants(task: Task, reserved: int, machine: Machine) -> Iterator[Variant]:
    dtype, rows, columns = task.dtype, task.rows.offset, task.columns.offset
    kind, is_real = FACTORISATIONS[task.function], dtype.kind == "float"
    vectors = vectors_for(dtype, machine, kind.WORDS)
    vectors *= machine.cpu.shuffle_ports >= heuristics.LEAST_SHUFFLE_PORTS
    types = [fitting(vectors, dtype, columns)] if vectors else []
    is_tiny = rows * columns <= heuristics.SCALAR_MATRIX_ELEMENTS
    if kind is Lu:
        types *= rows * dtype.size // dtype.part.size <= MOST_LANES
    elif is_real and kind is Triangle:  # which has no lines of its own
        types = [Vector(dtype)]
    elif is_real and (is_tiny or not vectors):
        types.append(Vector(dtype))
    for type in types:
        in_memory = bool(type.width) or not is_tiny
        yield Variant(task.function, dtype, rows, columns, type, in_memory, reserved)


def _usual_layouts(task: Task, is_fused: bool) -> list[Layout]:
    """Those of its jobs, if every array is dense and row-major."""
    matrix, uses = Array(MATRIX, task.columns.offset, 1), []
    for use in task.uses:
        if use is None:
            width = task.rows if task.function == "pinv" else task.columns
            uses.append(Layout(None, Array(RESULT, width.offset, 1)))
        else:
            count = variable("count") if use.follows else use.offset
            uses.append(Layout(None, Array(RESULT, count, 1), Array(SIDES, count, 1), count))
    if is_fused:
        return [uses[0]._replace(matrix=matrix)]
    return [x._replace(workspace=(FACTORS, 0)) for x in (Layout(matrix, None), *uses)]


def _layout(job: Job) -> Layout:
    def array(name: str, matrix: Matrix | None) -> Array | None:
        return Array(name, matrix.row, matrix.column) if matrix else None

    layout = Layout(array(MATRIX, job.matrix), array(RESULT, job.result))
    if job.workspace:
        assert job.workspace.column == 1
        layout = layout._replace(workspace=(job.workspace.view.pointer, job.workspace.view.offset))
    if job.sides:
        sides, count, transposed = job.sides
        layout = layout._replace(sides=array(SIDES, sides), side_count=count, transposed=transposed)
    return layout
