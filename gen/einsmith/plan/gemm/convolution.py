"""Products whose rows or sums span several letters, as a convolution's do.

A driver would pack the second input again for each index of the extra letters. Here one narrow
panel of it is packed, stays in the first-level cache, and serves all the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from einsmith.plan.gemm import driver
from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.loops import each
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import Roles, roles
from einsmith.plan.ir.schedule import Schedule, in_turn
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.packing import Packing
from einsmith.plan.transform.blocking import blocked, staged


def applies(problem: Problem, machine: Machine) -> bool:
    found = roles(problem)
    if problem.scratch < heuristics.LEAST_GEMM_SCRATCH:
        return False
    if not (found and machine.vectors(problem)) or isinstance(problem.work, KPack):
        return False
    rows, b = _rows(problem, found), problem.inputs[found.b]
    several = len(rows) > 1 or len(problem.summed) > 1
    fixed = all(isinstance(problem.extents[x], int) for x in (found.n, *problem.summed))
    by_driver = problem.threads and len(rows) == 1  # which then has nothing else to share out
    if not (several and fixed) or by_driver or problem.typical(rows) < heuristics.PANEL_LEAST_ROWS:
        return False
    if problem.typical([found.n]) < machine.vectors(problem)[0].lanes:
        return False
    size = problem.typical(x for x in (found.n, *problem.summed) if x in b.strides)
    return size * problem.work.size > problem.scratch or driver.is_large(problem, found)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """Wider panels suit an image whose rows are too short for tall tiles."""
    found, narrow = roles(problem), max(2, solve.machine.target.registers // 8)
    assert found
    for vectors in (narrow, narrow * 3 // 2):
        yield _Panels(solve.machine, found, vectors, solve).plan(problem)


def _rows(problem: Problem, found: Roles) -> list[str]:
    return [x for x in problem.free if x not in problem.inputs[found.b].strides]


@dataclass(frozen=True)
class _Panels:
    machine: Machine
    found: Roles
    vectors: int  # across a panel
    solve: Solver

    def plan(self, problem: Problem) -> Schedule:
        found, vector = self.found, self.machine.vectors(problem)[0]
        if not problem.summed or len(problem.inputs) < 2:  # the pass that finishes staged sums
            return self.solve(problem)
        rows, lane = _rows(problem, found), found.n
        if batch := [x for x in problem.free if x not in (*rows, lane) and problem.bound(x) != 1]:
            return each(problem, batch[0], self.plan)
        width = min(vector.lanes * self.vectors, problem.typical([lane]))
        room = problem.scratch * 3 // 4 // (ceil_div(width, vector.lanes) * vector.width)
        deep = [x for x in problem.summed if problem.bound(x) != 1]
        if problem.typical(deep) > room and not problem.resumable:
            return staged(problem, self.plan)
        if outer := self._far_rows(problem, rows):
            return blocked(problem, *outer, self.plan)
        if problem.typical([lane]) > width:
            return self._across(problem, width)
        if problem.typical(deep) > room:
            extent, most = problem.typical(deep[:1]), max(1, room // problem.typical(deep[1:]))
            return blocked(problem, deep[0], ceil_div(extent, ceil_div(extent, most)), self.plan)
        packing = Packing((found.b,), (*problem.summed, lane), lane, vector, None)
        inner = self.solve.tiled(packing.views(problem))
        cycles = inner.cycles + packing.cycles(problem, self.solve)
        body = packing.around(problem, self.solve, lambda _: (inner,))
        return Schedule("packed panel", {}, (inner,), cycles, body)

    def _across(self, problem: Problem, width: int) -> Schedule:
        """Panels of just this width, and then one for what is left."""
        lane, extent = self.found.n, problem.typical([self.found.n])
        left = extent % width
        main = blocked(problem.part(lane, 0, extent - left), lane, width, self.plan)
        if not left:
            return main
        rest = self.plan(problem.part(lane, extent - left, left))
        return in_turn([main, rest], main)

    @staticmethod
    def _far_rows(problem: Problem, rows: list[str]) -> tuple[str, int] | None:
        """A block of rows, so that they stay in the cache from one panel to the next."""
        for place, letter in enumerate(rows):
            size = ceil_div(heuristics.PANEL_AMPLE_ROWS, problem.typical(rows[place + 1 :]))
            if problem.capacity([letter]) > 2 * size:
                return letter, size
        return None
