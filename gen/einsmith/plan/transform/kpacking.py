"""Sums of narrow products, two or four terms at a time, on a target that has such a word."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from einsmith.plan.ir.kpack import KPACKS, KPack
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Let, Scope, Test
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver, Unsolved
from einsmith.plan.microkernel import dot_product


@dataclass(frozen=True)
class KPacking:
    """A problem with one summed letter taken a group at a time."""

    problem: Problem
    letter: str
    group: KPack

    @property
    def _name(self) -> str:
        return self.problem.fresh(f"groups_{self.letter}")

    @property
    def _count(self) -> Number:
        extent = self.problem.extents[self.letter]
        return extent // self.group.members if isinstance(extent, int) else variable(self._name)

    @property
    def whole(self) -> Problem:
        """The problem over the whole groups."""
        problem, letter, members = self.problem, self.letter, self.group.members

        def grouped(view: View) -> View:
            stride = view.strides[letter]
            strides = {**view.strides, letter: members * stride}
            return replace(view, strides=strides, partner=stride, members=members)

        bound = problem.bound(letter)
        part = problem.part(letter, 0, self._count, bound and max(1, bound // members))
        return replace(part, inputs=tuple(map(grouped, problem.inputs)), work=self.group)

    def finished(self, main: Schedule, solve_singly: Solver) -> Schedule:
        """`main`, a plan for the whole groups, and then the terms that are left over."""
        problem, letter, members = self.problem, self.letter, self.group.members
        extent, count = problem.extents[letter], self._count
        left = extent - members * count
        rest = problem.part(letter, members * count, 1 if members == 2 else left, members - 1)
        last = (
            solve_singly(rest) if isinstance(left, int) and left else Unsolved(rest, solve_singly)
        )
        body = branch([Test("at_least", count, 1)], (main,))
        body += branch([Test("at_least", left, 1)], (last,))
        if not isinstance(extent, int):
            body = (Scope((Let(self._name, "quotient", extent, members), *body)),)
        cycles = main.cycles + (last.cycles if isinstance(last, Schedule) else 0)
        chosen = parameters(along=letter, pairs=members == 2, quads=members == 4)
        return Schedule("k-packing", chosen, (main,), cycles, body)


def applies(problem: Problem, machine: Machine) -> bool:
    return in_lanes(problem, machine) is not None


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    if packing := in_lanes(problem, solve.machine):
        yield packing.finished(solve(packing.whole), solve.tiled)


def in_lanes(problem: Problem, machine: Machine) -> KPacking | None:
    """The grouping whose sums stay in their own lanes, and so suit every strategy."""
    return next((g for g in _packings(problem, machine) if machine.keeps_lanes(g.group)), None)


def dot_products(problem: Problem, solve: Solver, _: Schedule) -> Iterator[Schedule]:
    """Dot products by a word that may add a product to any lane, since they fold them all."""
    for packing in _packings(problem, solve.machine):
        if all(view.runs_along(packing.letter) for view in problem.inputs):
            for plan in dot_product.candidates(packing.whole.simplified(), solve):
                yield packing.finished(plan, solve.tiled)
            return


def _packings(problem: Problem, machine: Machine) -> Iterator[KPacking]:
    inputs = problem.inputs
    if len(inputs) != 2 or not problem.is_product or any(view.cast for view in inputs):
        return
    shared = [x for x in problem.summed if all(x in view.strides for view in inputs)]
    letter = max(reversed(shared), key=lambda x: problem.typical([x]), default=None)
    if letter is None:
        return
    extent = problem.extents[letter]
    for group in KPACKS:
        holds = all(view.dtype in held for view, held in zip(inputs, group.factors, strict=True))
        even = isinstance(extent, int) and extent % group.members == 0
        enough = problem.capacity([letter]) >= group.members
        suits = holds and problem.work == group.total and enough and (even or problem.resumable)
        if suits and machine.instruction(group):
            yield KPacking(problem, letter, group)
