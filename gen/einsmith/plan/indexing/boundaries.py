"""Boundary conditions: find where a subscript stays inside its axis, and partition loops there.

As much is settled at build time as the sizes allow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from einsmith.plan.ir.indexing import Boundary
from einsmith.plan.ir.loops import branch, each
from einsmith.plan.ir.numbers import Number, terms, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Hold, Let, Test
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver

NOTHING = Schedule("out of bounds")
Function = Literal["smaller", "larger", "quotient"]


def is_never_negative(number: Number) -> bool:
    """For a polynomial in sizes, strides and counters, none of which is negative."""
    return all(coefficient >= 0 for _, coefficient in terms(number))


def span(steps: Mapping[str, int], extents: Mapping[str, Number]) -> tuple[Number, Number]:
    """The least and the greatest sum of index times step."""
    ends = [(step, step * (extents[letter] - 1)) for letter, step in steps.items()]
    return sum(end for step, end in ends if step < 0), sum(end for step, end in ends if step > 0)


def is_inside(boundary: Boundary, extents: Mapping[str, Number]) -> bool:
    low, high = (boundary.offset + end for end in span(boundary.steps, extents))
    return is_never_negative(low) and is_never_negative(boundary.extent - 1 - high)


def _is_outside(boundary: Boundary, extents: Mapping[str, Number]) -> bool:
    low, high = (boundary.offset + end for end in span(boundary.steps, extents))
    return any(map(is_never_negative, (-1 - high, low - boundary.extent, 0 - boundary.extent)))


def without(view: View, boundaries: Sequence[Boundary]) -> View:
    if not view.indexing:
        return view
    kept = tuple(x for x in view.indexing.boundaries if x not in boundaries)
    return replace(view, indexing=replace(view.indexing, boundaries=kept))


def replaced(problem: Problem, old: View, new: View) -> Problem:
    return problem.with_views(lambda view: new if view == old else view)


def settled(problem: Problem, solve: Solver) -> Schedule | None:
    """Take away the boundary conditions that always hold or never do, if there are any."""
    for view in reversed(problem.views):
        if any(_is_outside(boundary, problem.extents) for boundary in view.indexing.boundaries):
            return _out_of_bounds(problem, view, solve)
    boundaries = (boundary for view in problem.views for boundary in view.indexing.boundaries)
    holding = [boundary for boundary in boundaries if is_inside(boundary, problem.extents)]
    return solve(problem.with_views(lambda view: without(view, holding))) if holding else None


def clipped(problem: Problem, view: View, solve: Solver) -> Schedule:
    """Take away a view's first boundary condition, whose letters must all be free."""
    boundary = view.indexing.boundaries[0]
    letters = sorted(boundary.steps, key=lambda x: problem.typical([x]))
    if letters[1:]:
        return each(problem, letters[0], solve)
    inside, place = replaced(problem, view, without(view, [boundary])), problem.views.index(view)

    def outside(part: Problem) -> Schedule:
        return _out_of_bounds(part, part.views[place], solve)

    if letters:
        return _Partition(problem, letters[0], [boundary]).schedule(inside, solve, outside)
    index, main = boundary.offset, solve(inside)
    tests = [Test("at_least", index, 0), Test("at_least", boundary.extent, index + 1)]
    return replace(main, body=branch(tests, main.body, (outside(problem),)))


def peeled(problem: Problem, solve: Solver, solve_border: Solve) -> Schedule | None:
    """Peel both borders off one free letter, to leave an interior that needs no padding there."""
    boundaries = [boundary for view in problem.views for boundary in view.indexing.boundaries]

    def longest(boundary: Boundary) -> str | None:
        free = (x for x in boundary.steps if x in problem.free)
        return max(free, key=lambda x: problem.typical([x]), default=None)

    letter = next((x for x in problem.free if x in map(longest, boundaries)), None)
    if letter is None:
        return None
    chosen = [boundary for boundary in boundaries if longest(boundary) == letter]
    partition = _Partition(problem, letter, chosen)
    start, stop = partition.interior
    if start == stop:
        return None
    interior = problem.with_views(lambda view: without(view, chosen))
    return partition.schedule(interior, solve, solve_border).under("border peeling", along=letter)


def _out_of_bounds(problem: Problem, view: View, solve: Solver) -> Schedule:
    """For a view wholly outside its operand: an input is its fill, and an output is dropped."""
    if view == problem.output:
        return NOTHING
    fill = View(problem.fresh("fill"), view.dtype, {}, cast=view.cast)
    inner = solve(replaced(problem, view, fill))
    return inner.after(Hold(fill.pointer, fill.dtype, view.indexing.fill))


@dataclass
class _Partition:
    """Cuts a letter into two borders and an interior, in which the boundary conditions hold
    whatever the other letters' indices are. Halide calls this loop partitioning."""

    problem: Problem
    letter: str
    boundaries: Sequence[Boundary]
    _lets: list[Let] = field(default_factory=list)  # that work out the cuts at run time

    @cached_property
    def interior(self) -> tuple[Number, Number]:
        """Its start and stop, where 0 <= start <= stop <= the letter's extent."""
        extents = self.problem.extents
        start: Number = 0
        stop = extents[self.letter]
        for boundary in self.boundaries:
            step = boundary.steps[self.letter]
            others = {x: n for x, n in boundary.steps.items() if x != self.letter}
            low, high = (boundary.offset + end for end in span(others, extents))
            short, room = 0 - low, boundary.extent - high
            if step < 0:
                short, room = 1 - room, 1 - short
            start = self._let("start", "larger", start, self._steps("start", short, abs(step)))
            stop = self._let("stop", "smaller", stop, self._steps("stop", room, abs(step)))
        return self._let("start", "smaller", start, stop), stop

    def schedule(self, inside: Problem, solve: Solver, solve_border: Solve) -> Schedule:
        """`inside` is the problem without the boundary conditions, and serves in the interior."""
        problem, letter, (start, stop) = self.problem, self.letter, self.interior

        def part(first: Number, length: Number, is_border: bool) -> Schedule:
            if length == 0:
                return NOTHING
            bound = None if isinstance(length, int) else problem.bound(letter)
            whole, solve_part = (problem, solve_border) if is_border else (inside, solve)
            inner, share = solve_part(whole.part(letter, first, length, bound)), 1.0
            if is_border and not isinstance(length, int):
                share = min(heuristics.TYPICAL_BORDER / problem.typical([letter]), 0.5)
            body = branch([Test("at_least", length, 1)], inner.body)
            return replace(inner, cycles=inner.cycles * share, body=body)

        before, middle = part(0, start, is_border=True), part(start, stop - start, is_border=False)
        parts = (before, middle, part(stop, problem.extents[letter] - stop, is_border=True))
        schedule = in_turn(parts, middle)
        return schedule.after(*self._lets) if self._lets else schedule

    def _steps(self, name: str, distance: Number, step: int) -> Number:
        """How many steps it takes to go at least so far."""
        ahead = self._let(name, "larger", distance, 0) + step - 1
        if isinstance(ahead, int):
            return ahead // step
        return ahead if step == 1 else self._let(name, "quotient", ahead, step)

    def _let(self, name: str, function: Function, left: Number, right: Number) -> Number:
        """`function(left, right)`, as a new variable unless it is known which is the larger."""
        for greater, lesser in ((left, right), (right, left)):
            if function != "quotient" and is_never_negative(greater - lesser):
                return greater if function == "larger" else lesser
        fresh = self.problem.fresh(f"{name}{len(self._lets)}_{self.letter}")
        self._lets.append(Let(fresh, function, left, right))
        return variable(fresh)
