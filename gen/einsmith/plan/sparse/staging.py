"""Take a sparse product through scratch, to turn an operand or to update one in place."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Scratch
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.sparse.product import Product
from einsmith.plan.transform import blocking


def stretch(problem: Problem, letter: str, span: range) -> Problem:
    """A part of a letter, which keeps the triangle where that still holds all that is wanted."""
    keeps = span.start == 0 or letter == (problem.triangle or ("", ""))[1]
    part = problem.part(letter, span.start, len(span))
    return replace(
        part, accumulate=problem.accumulate, triangle=problem.triangle if keeps else part.triangle
    )


def scoped(parts: list[Schedule], main: Schedule, *scratch: Scratch) -> Schedule:
    """One part after another in a scope. `main` is the one whose choices stand for the whole."""
    short = all(part.short_vectors for part in parts)
    return replace(in_turn(parts, main), short_vectors=short).after(*scratch)


def changed_part(product: Product, solve: Solve, inner: Solve) -> Schedule | None:
    """In place, the rows at either end that merely repeat the input need not be computed."""
    problem = product.problem
    if not (product.fixed and len(product.axes) == len(product.summed) == 1):
        return None
    row, depth = product.axes[0], product.summed[0]
    changed = [index for index in product.all_rows() if not product.is_identity(index)]
    span = range(changed[0][0], changed[-1][0] + 1) if changed else range(0)
    if len(span) == row.extent:
        return None
    plans = []
    if span:
        columns = [t.column[0] for n in span for t in product.rows.get((n,), ())]
        part = stretch(problem, row.letter, span)
        part = stretch(part, depth.letter, range(max(columns, default=0) + 1))
        if part.triangle and part.triangle[0] == row.letter:
            column = part.triangle[1]
            if isinstance(extent := part.extents[column], int):
                part = stretch(part, column, range(min(extent, span.stop)))
        plans.append(inner(part))
    for rest in (range(span.start), range(span.stop, row.extent)):
        if rest and not product.stores_the_sum:
            part = stretch(problem, row.letter, rest)
            extents = {x: part.extents[x] for x in part.free}
            plans.append(
                solve(replace(part, extents=extents, inputs=(part.output,), operation="mul"))
            )
    if not span:
        return scoped(plans, Schedule("identity"))
    return scoped(
        plans, plans[0].under("changed rows", along=row.letter, start=span.start, stop=span.stop)
    )


@dataclass(frozen=True)
class Staging:
    """`direct` plans the product itself, once its operands run along `lane`."""

    machine: Machine
    solve: Solve
    direct: Callable[[Problem], Iterator[Schedule]]
    lane: str | None
    inputs: tuple[int, ...]  # those that are copied first
    output: bool  # whether the sums are copied afterwards

    def _letters(self, problem: Problem) -> list[list[str]]:
        views = [*(problem.inputs[n] for n in self.inputs), *[problem.output] * self.output]
        return [sorted(view.strides, key=lambda x: x == self.lane) for view in views]

    def fits(self, problem: Problem, others: list[str]) -> bool:
        """Whether blocks along `others` can bound the scratch."""
        least = sum(problem.capacity(set(x) - set(others)) for x in self._letters(problem))
        lanes = self._lanes(problem) if self.inputs else 1
        return least * lanes * problem.work.size <= problem.scratch

    def _lanes(self, problem: Problem) -> int:
        vectors = self.machine.vectors(problem)
        return vectors[0].lanes if vectors and self.lane else 1

    def plan(self, problem: Problem, others: list[str]) -> Schedule:
        """`others` are the letters along which the product may be cut."""
        room = (
            min(
                problem.scratch // 2,
                heuristics.SMALL_CODE_STAGING_BYTES if self.machine.small else math.inf,
            )
            // problem.work.size
        )
        needed = sum(map(problem.capacity, self._letters(problem)))
        lanes = self._lanes(problem)
        cuts = [x for x in others if problem.capacity([x]) > (lanes if x == self.lane else 1)]
        if needed > room and cuts:
            letter, size = min(cuts, key=lambda x: x == self.lane), 1
            if letter == self.lane:
                each = sum(problem.capacity(set(x) - {letter}) for x in self._letters(problem))
                size = (
                    max(1, min(int(room // each), problem.typical([letter]) - 1) // lanes) * lanes
                )
            return blocking.blocked(problem, letter, size, lambda part: self.plan(part, others))

        opening: list[Scratch] = []

        def scratch(name: str, view: View) -> View:
            letters = sorted(view.strides, key=lambda x: x == self.lane)
            extents: dict[str, Number] = {x: problem.typical([x]) for x in letters}
            count = problem.typical(x for x in letters if x != self.lane)
            if self.lane in letters and self.lane:
                grain = 1 if self.machine.small else lanes
                extents[self.lane] = pitch = ceil_div(problem.typical([self.lane]), grain) * grain
                count *= pitch
            opening.append(Scratch(problem.fresh(name), problem.work, count))
            return View(
                opening[-1].name, problem.work, dense_strides(letters, extents), scratch=True
            )

        inputs, before, after = list(problem.inputs), [], []
        for n in self.inputs:
            inputs[n] = scratch(f"turned{n}", inputs[n])
            before.append(self.solve(copy(problem.inputs[n], inputs[n], problem)))
        inner = replace(problem, inputs=tuple(inputs))
        if self.output:
            sums = scratch("sparse_sums", problem.output)
            # The copy reads every sum, so none may be left out that it would not overwrite.
            inner = replace(inner, output=sums, accumulate=0, divisor=None, epilogue_ops=())
            after = self._copied_out(problem, sums, scratch)
        main = min(self.direct(inner), key=lambda plan: plan.cycles)
        named = main.under("staging through scratch", operands=len(opening))
        plan = scoped([*before, main, *after], named, *opening)
        return replace(
            plan, cycles=plan.cycles + self.machine.cpu.pass_forwarding_cycles * len(opening)
        )

    def _copied_out(
        self, problem: Problem, sums: View, scratch: Callable[[str, View], View]
    ) -> list[Schedule]:
        extents = {x: problem.extents[x] for x in problem.free}
        last = replace(problem, extents=extents, inputs=(sums,), operation="mul")
        plain = problem.accumulate == 0 and problem.divisor is None and not problem.epilogue_ops
        if plain or problem.innermost in (None, self.lane) or self.machine.small:
            return [self.solve(last)]
        # Only a plain copy is turned in registers.
        upright = replace(self, lane=problem.innermost)
        letters = sorted(problem.free, key=lambda x: x == upright.lane)
        made, view = blocking.temporary(problem, "upright_sums", letters)
        plans = [self.solve(copy(sums, view, problem)), self.solve(replace(last, inputs=(view,)))]
        return [scoped(plans, plans[0], made)]
