"""Choose among the strategies: list those that suit a problem, and take the cheapest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from einsmith.plan import choose as known
from einsmith.plan.gemm import convolution, driver
from einsmith.plan.gemm.quantised import strategy as narrow
from einsmith.plan.indexing import strategies as lookups
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import Roles, roles
from einsmith.plan.ir.steps import Schedule
from einsmith.plan.machine.machine import Machine
from einsmith.plan.microkernel import dot_product, gemv, outer_product, slp, transposes
from einsmith.plan.transform import blocking, cache_blocking, kpacking, symmetry

SECOND_PASS = 1.4  # measured: a short pass over the same rows overlaps little with the first
FEW = 8  # rows or columns of a large product, up to which dot products may beat its strips


@dataclass(frozen=True)
class Search:
    machine: Machine

    def solve(self, problem: Problem) -> Schedule:
        return self.candidates(problem)[0]

    def candidates(self, problem: Problem) -> list[Schedule]:
        """The plans for a problem, from the cheapest."""
        return _ranked(self._strategies(self.machine.adopted(problem).simplified()))

    def _strategies(self, problem: Problem) -> Iterator[Schedule]:
        machine = self.machine
        if layer := narrow.plan(problem, machine, self.solve):
            yield layer
        elif lookups.applies(problem):
            yield from lookups.candidates(problem, machine, self.solve)
        elif known.applies(problem):
            yield from known.candidates(problem, machine, self.solve, self._tiled)
        elif machine.small:
            yield from self._tiles(replace(problem, triangle=None))
        elif problem.triangle:
            yield from symmetry.candidates(problem, self.solve)
        elif grouping := kpacking.in_lanes(problem, machine):
            yield grouping.finished(self.solve(grouping.whole), self._tiled)
        elif convolution.applies(problem, machine):
            yield from convolution.candidates(problem, machine, self.solve, self._tiled)
        elif (found := roles(problem)) and driver.is_large(problem, found):
            yield self._large(problem, found)
            if min(problem.capacity([found.m]), problem.capacity([found.n])) <= FEW:
                yield from dot_product.candidates(problem, machine, self.solve)
        elif cut := cache_blocking.cut(problem, machine):
            yield blocking.blocked(problem, *cut, self.solve)
        else:
            plans = self._tiles(problem)
            yield from plans
            yield from self._remainder(problem)
            yield from kpacking.folded(problem, machine, self.solve, self._tiled)
            yield from () if problem.ordered else gemv.candidates(problem, machine, plans[0])
            yield from slp.candidates(problem, machine, self._tiled, plans[0].cycles)

    def _tiles(self, problem: Problem) -> list[Schedule]:
        """The plans that lay tiles over the problem as it is."""
        machine = self.machine

        def by_columns(part: Problem) -> Schedule:
            return _ranked(outer_product.candidates(part, machine, self.solve))[0]

        return _ranked(
            [
                *outer_product.candidates(problem, machine, self.solve),
                *dot_product.candidates(problem, machine, self.solve),
                *(() if machine.small else transposes.candidates(problem, machine, by_columns)),
            ]
        )

    def _tiled(self, problem: Problem) -> Schedule:
        return self._tiles(self.machine.adopted(problem).simplified())[0]

    def _large(self, problem: Problem, found: Roles) -> Schedule:
        if not problem.resumable:
            return blocking.staged(problem, self.solve, blocking.BLOCK)  # squares pack the least
        if extra := [x for x in problem.summed if x != found.k]:
            return blocking.blocked(problem, extra[0], 1, self.solve)
        return driver.plan(problem, self.machine, self._tiled, found)

    def _remainder(self, problem: Problem) -> Iterator[Schedule]:
        """Take the last column or two apart, where they would cost a whole vector."""
        lane, vectors = problem.innermost, self.machine.vectors(problem)
        extent = problem.extent(lane)
        if not (lane and vectors and isinstance(extent, int) and roles(problem)):
            return
        lanes = vectors[0].lanes
        left = extent % lanes
        if extent > lanes and 0 < left <= lanes // 4 and problem.typical(problem.summed) >= lanes:
            main = self._tiled(problem.part(lane, 0, extent - left))
            rest = self._tiled(problem.part(lane, extent - left, left))
            label = f"{main.label}; the last {left} of {lane} by {rest.label}"
            cycles = main.cycles + SECOND_PASS * rest.cycles
            yield Schedule(label, cycles, lambda: main.steps() + rest.steps())


def _ranked(plans: Iterable[Schedule]) -> list[Schedule]:
    unique = {plan.label: plan for plan in sorted(plans, key=lambda p: -p.cycles)}
    return sorted(unique.values(), key=lambda plan: (plan.cycles, plan.label))
