"""Sums of narrow products, two or four terms at a time, on a target that has such a word."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from einsmith.plan.ir.kpack import KPACKS, KPack
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Block, Let, Schedule, Scope, Solve, Test
from einsmith.plan.machine.machine import Machine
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

    def finished(self, main: Schedule, solve_singly: Solve) -> Schedule:
        """`main`, a plan for the whole groups, and then the terms that are left over."""
        problem, letter, members = self.problem, self.letter, self.group.members
        extent, count = problem.extents[letter], self._count
        left = extent - members * count

        def rest() -> Schedule:
            length = 1 if members == 2 else left
            return solve_singly(problem.part(letter, members * count, length, members - 1))

        def steps() -> Block:
            body = branch([Test("at_least", count, 1)], main.steps)
            body += branch([Test("at_least", left, 1)], lambda: rest().steps())
            if isinstance(extent, int):
                return body
            return (Scope((Let(self._name, "quotient", extent, members), *body)),)

        cycles = main.cycles + (rest().cycles if isinstance(left, int) and left else 0)
        return Schedule(
            f"{letter} in {'pairs' if members == 2 else 'fours'}; {main.label}", cycles, steps
        )


def in_lanes(problem: Problem, machine: Machine) -> KPacking | None:
    """The grouping whose sums stay in their own lanes, and so suit every strategy."""
    return next((g for g in _packings(problem, machine) if machine.keeps_lanes(g.group)), None)


def folded(
    problem: Problem, machine: Machine, solve: Solve, solve_singly: Solve
) -> Iterator[Schedule]:
    """Dot products by a word that may add a product to any lane, since they fold them all."""
    for packing in _packings(problem, machine):
        if all(view.runs_along(packing.letter) for view in problem.inputs):
            for plan in dot_product.candidates(packing.whole.simplified(), machine, solve):
                yield packing.finished(plan, solve_singly)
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
