"""The general method's code, for a matrix that is singular or whose pivots are out of range."""

import hashlib
from dataclasses import dataclass, replace

from einsmith.model.dtypes import Dtype
from einsmith.plan.factor.job import Job, Matrix, Method
from einsmith.plan.ir.numbers import variable, variables
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import Block, Deferred, Invoke, Routine, Scratch
from einsmith.plan.machine.solver import Solver


@dataclass(frozen=True)
class Fallback(Deferred):
    general: Method  # which keeps its factors at the start of the job's workspace, if it has one
    dtype: Dtype
    job: Job
    solve: Solver

    def outline(self) -> Block:
        """A routine, so that the usual code pays nothing for its frame. A batch pays that once."""
        job = self.job
        if job.in_batch:
            return self._steps(job)
        views: dict[str, View] = {}  # for each of its pointers
        numbers = variables(job.sides.columns) if job.sides else set()

        def formal(name: str, matrix: Matrix) -> Matrix:
            views[f"p_{name}"] = matrix.view
            numbers.update(variables(matrix.row), variables(matrix.column))
            return matrix._replace(view=View(f"p_{name}", self.dtype, {}))

        own = replace(
            job,
            matrix=job.matrix and formal("matrix", job.matrix),
            sides=job.sides and job.sides._replace(matrix=formal("sides", job.sides.matrix)),
            workspace=job.workspace and formal("factors", job.workspace),
            result=job.result and formal("result", job.result),
        )
        *inputs, output = ((pointer, self.dtype) for pointer in views)  # it writes only the last
        contents = repr((own, self.general, self.solve.machine.scratch)).encode()
        name = f"fallback_{job.function}_{self.dtype}_{hashlib.sha256(contents).hexdigest()[:8]}"
        note = f"The general code for {job.function}, for what unrolled code leaves."
        body, names = simplified(self._steps(own)), tuple(sorted(numbers))
        routine = Routine(name, tuple(inputs), output, names, body, note, small=True)
        return (Invoke(routine, tuple(views.values()), tuple(map(variable, names))),)

    def _steps(self, job: Job) -> Block:
        general, job = self.general, replace(job, threads=False)
        solve = self.solve.on(replace(self.solve.machine, small=True))
        if not general.workspace:
            return (general.schedule(job, solve),)
        height, width = (size.offset for size in general.workspace)
        if job.workspace:
            workspace = Matrix(job.workspace.view, width, 1)
            return (general.schedule(replace(job, workspace=workspace), solve),)
        scratch = Scratch("general_factors", self.dtype, height * width)
        both = replace(job, workspace=Matrix(View(scratch.name, self.dtype, {}), width, 1))
        jobs = replace(both, result=None, sides=None), replace(both, matrix=None, on_singular=())
        return scratch, *(general.schedule(x, solve) for x in jobs)
