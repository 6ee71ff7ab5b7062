"""Cut a problem where its subscripts leave their axes."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.plan.indexing.ranges import Cuts, is_inside, is_outside
from einsmith.plan.ir.indexing import Boundary
from einsmith.plan.ir.loops import branch, each
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Hold, Test
from einsmith.plan.machine import heuristics

NOTHING = Schedule("out of bounds")


def settled(problem: Problem, solve: Solve) -> Schedule | None:
    """Take away the limits that the sizes decide, if there are any."""
    for view in reversed(problem.views):
        if any(is_outside(boundary, problem.extents) for boundary in view.indexing.boundaries):
            return _beyond(view, problem, solve)
    boundaries = (boundary for view in problem.views for boundary in view.indexing.boundaries)
    kept = [boundary for boundary in boundaries if is_inside(boundary, problem.extents)]
    return solve(problem.with_views(lambda view: _less(view, kept))) if kept else None


def clipped(problem: Problem, view: View, solve: Solve) -> Schedule:
    """Take away a view's first limit, whose letters are free. Outside it the view is its fill."""
    boundary = view.indexing.boundaries[0]
    letters = sorted(boundary.steps, key=lambda x: problem.typical([x]))
    if letters[1:]:
        return each(problem, letters[0], solve)
    inside = replaced(problem, view, _less(view, [boundary]))
    place = problem.views.index(view)

    def beyond(part: Problem) -> Schedule:
        return _beyond(part.views[place], part, solve)

    if letters:
        return _in_three(problem, letters[0], [boundary], (inside, solve), (problem, beyond))
    tests = [
        Test("at_least", boundary.offset, 0),
        Test("at_least", boundary.extent, boundary.offset + 1),
    ]
    main = solve(inside)
    return replace(main, body=branch(tests, main.body, (beyond(problem),)))


def split(problem: Problem, solve: Solve, solve_border: Solve) -> Schedule | None:
    """An interior along one free letter, where its limits hold, between two borders."""
    boundaries = [boundary for view in problem.views for boundary in view.indexing.boundaries]

    def longest(boundary: Boundary) -> str | None:
        free = (x for x in boundary.steps if x in problem.free)
        return max(free, key=lambda x: problem.typical([x]), default=None)

    letter = next((x for x in problem.free if x in map(longest, boundaries)), None)
    if letter is None:
        return None
    chosen = [boundary for boundary in boundaries if longest(boundary) == letter]
    start, stop = Cuts(problem, letter).inside(chosen)
    if start == stop:
        return None
    interior = problem.with_views(lambda view: _less(view, chosen))
    plan = _in_three(problem, letter, chosen, (interior, solve), (problem, solve_border))
    return plan.under("border peeling", along=letter)


def _in_three(
    problem: Problem,
    letter: str,
    boundaries: Sequence[Boundary],
    middle: tuple[Problem, Solve],
    sides: tuple[Problem, Solve],
) -> Schedule:
    """One form of the problem over the stretch in which `limits` hold, and another either side."""
    cuts, extent = Cuts(problem, letter), problem.extents[letter]
    start, stop = cuts.inside(boundaries)

    def part(form: tuple[Problem, Solve], first: Number, length: Number) -> Schedule:
        whole, solve = form
        if length == 0:
            return NOTHING
        bound = None if isinstance(length, int) else problem.bound(letter)
        plan = solve(whole.part(letter, first, length, bound))
        share = 1.0
        if form is sides and not isinstance(length, int):
            share = min(heuristics.TYPICAL_BORDER / problem.typical([letter]), 0.5)
        if plan is NOTHING:
            return plan
        body = branch([Test("at_least", length, 1)], plan.body)
        return replace(plan, cycles=plan.cycles * share, body=body)

    parts = (
        part(sides, 0, start),
        part(middle, start, stop - start),
        part(sides, stop, extent - stop),
    )
    return replace(in_turn(parts, parts[1]), body=cuts.scope([start, stop], parts))


def replaced(problem: Problem, old: View, new: View) -> Problem:
    return problem.with_views(lambda view: new if view == old else view)


def _less(view: View, boundaries: Sequence[Boundary]) -> View:
    kept = tuple(boundary for boundary in view.indexing.boundaries if boundary not in boundaries)
    return (
        replace(view, indexing=replace(view.indexing, boundaries=kept)) if view.indexing else view
    )


def _beyond(view: View, problem: Problem, solve: Solve) -> Schedule:
    """For a view that lies wholly outside its operand."""
    if view == problem.output:
        return NOTHING
    fill = View(problem.fresh("fill"), view.dtype, {}, cast=view.cast)
    plan = solve(replaced(problem, view, fill))
    return plan.after(Hold(fill.pointer, fill.dtype, view.indexing.fill))
