"""K-packing: two or four neighbouring terms of a sum share a 32-bit lane, and one instruction
multiplies and adds them all. PMADDWD, VPDPBUSD and SDOT are such instructions."""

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
    """A problem with one summed letter taken a k-pack at a time."""

    problem: Problem
    letter: str
    kpack: KPack

    @property
    def _count_name(self) -> str:
        return self.problem.fresh(f"packs_{self.letter}")

    @property
    def _count(self) -> Number:
        extent, members = self.problem.extents[self.letter], self.kpack.members
        return extent // members if isinstance(extent, int) else variable(self._count_name)

    @property
    def packed(self) -> Problem:
        """The problem over the whole k-packs, without the terms that are left over."""
        problem, letter, members = self.problem, self.letter, self.kpack.members

        def k_packed(view: View) -> View:
            stride = view.strides[letter]
            strides = {**view.strides, letter: members * stride}
            return replace(view, strides=strides, partner=stride, members=members)

        bound = problem.bound(letter)
        part = problem.part(letter, 0, self._count, bound and max(1, bound // members))
        return replace(part, inputs=tuple(map(k_packed, problem.inputs)), work=self.kpack)

    def with_remainder(self, main: Schedule, solve: Solver) -> Schedule:
        """`main`, a schedule for `packed`, and then the remaining terms one by one."""
        problem, letter, members = self.problem, self.letter, self.kpack.members
        extent, count = problem.extents[letter], self._count
        left = extent - members * count
        rest = problem.part(letter, members * count, 1 if members == 2 else left, members - 1)
        last = solve(rest) if isinstance(left, int) and left else Unsolved(rest, solve)
        body = branch([Test("at_least", count, 1)], (main,))
        body += branch([Test("at_least", left, 1)], (last,))
        if not isinstance(extent, int):
            body = (Scope((Let(self._count_name, "quotient", extent, members), *body)),)
        cycles = main.cycles + (last.cycles if isinstance(last, Schedule) else 0)
        chosen = parameters(along=letter, pairs=members == 2, quads=members == 4)
        return Schedule("k-packing", chosen, (main,), cycles, body)


def applies(problem: Problem, machine: Machine) -> bool:
    return lanewise(problem, machine) is not None


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    if packing := lanewise(problem, solve.machine):
        yield packing.with_remainder(solve(packing.packed), solve.tiled)


def lanewise(problem: Problem, machine: Machine) -> KPacking | None:
    """A k-packing whose instruction keeps each sum in its own lane, and so suits any strategy."""
    return next((x for x in _packings(problem, machine) if machine.keeps_lanes(x.kpack)), None)


def dot_products(problem: Problem, solve: Solver, _: Schedule) -> Iterator[Schedule]:
    """Dot products, which sum all the lanes in the end, so that any k-packing suits them."""
    for packing in _packings(problem, solve.machine):
        if all(view.runs_along(packing.letter) for view in problem.inputs):
            for schedule in dot_product.candidates(packing.packed.simplified(), solve):
                yield packing.with_remainder(schedule, solve.tiled)
            return


def _packings(problem: Problem, machine: Machine) -> Iterator[KPacking]:
    """Those that the target has an instruction for, from the most terms at a time."""
    inputs = problem.inputs
    if len(inputs) != 2 or not problem.is_product or any(view.cast for view in inputs):
        return
    shared = [x for x in problem.summed if all(x in view.strides for view in inputs)]
    letter = max(reversed(shared), key=lambda x: problem.typical([x]), default=None)
    if letter is None:
        return
    extent = problem.extents[letter]
    for kpack in KPACKS:
        holds = all(view.dtype in held for view, held in zip(inputs, kpack.factors, strict=True))
        even = isinstance(extent, int) and extent % kpack.members == 0
        enough = problem.capacity([letter]) >= kpack.members
        suits = holds and problem.work == kpack.total and enough and (even or problem.resumable)
        if suits and machine.instruction(kpack):
            yield KPacking(problem, letter, kpack)
