"""Choose how to use operands whose entries are known at build time: constants and structures.

Each schedule deals with at least one such operand, by skipping its zeros, prepacking it, storing it
as it is or densifying it. The search then solves the problem that is left.
"""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.plan.constants.layouts import stored_unpacked, swapped
from einsmith.plan.constants.window import density, is_stored_dense, is_vast, window
from einsmith.plan.gemm.prepacked import Prepacker
from einsmith.plan.ir.loops import each
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse import densify, hulls, strategies
from einsmith.plan.sparse.product import is_sparse


def applies(problem: Problem, _: Machine) -> bool:
    return any(view.entries for view in problem.views)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """The schedules to choose from. An update in place may have none."""
    stored = (x for x in problem.inputs if x.entries and x.entries.known.is_stored)
    if not (view := next(stored, None)):
        yield from _with_entries(problem, solve)
        return
    assert view.entries
    batch = [x for x in view.strides if x not in view.entries.strides]
    skips = strategies.can_skip_zeros(problem) and bool(problem.summed)
    skips &= problem.resumable or set(batch) <= set(problem.free)
    if strategies.is_in_place(problem):
        yield from () if batch else _with_entries(problem, solve)
        return
    is_full = density(view.entries.known) > heuristics.RIVALLED_DENSITY
    if not skips or ((batch or is_full) and not problem.ordered):
        yield solve(swapped(problem, view, replace(view, entries=None))).under("whole operand")
    if skips and is_full and not (batch or problem.ordered or solve.machine.small):
        yield from hulls.candidates(problem, view, solve)
    if skips:
        yield from [each(problem, batch[0], solve)] if batch else _with_entries(problem, solve)


def _with_entries(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    def as_dense(view: View) -> Schedule:
        if view.entries and view.entries.known.is_stored:
            return solve(swapped(problem, view, replace(view, entries=None)))
        if is_stored_dense(view):
            return stored_unpacked(problem, view, solve)
        return densify.schedule(problem, view, solve)

    known = [view for view in problem.inputs if view.entries]
    in_place = strategies.is_in_place(problem)
    trivial = [x for x in problem.views[:-1] if x.entries and densify.is_trivial_structure(x)]
    if trivial and not in_place:
        yield solve(swapped(problem, trivial[0], replace(trivial[0], entries=None)))
    elif epilogue_operands := [view for view in problem.epilogue_operands if view.entries]:
        yield as_dense(epilogue_operands[0])
    elif not known:
        yield solve(replace(problem, output=replace(problem.output, entries=None)))
    elif _copies_overlapping_windows(problem):
        yield as_dense(known[0])
    else:
        # CSR takes several times the room of a constant that has few zeros.
        affordable = not solve.machine.small or in_place or any(map(is_sparse, known))
        # Of two known inputs, a dense one is dealt with first, so that the other keeps its vectors.
        view = next((view for view in known if not is_sparse(view)), known[0])
        ready = len(known) == 1 or all(map(is_sparse, known))
        if affordable and ready and strategies.can_skip_zeros(problem):
            sparse = list(strategies.candidates(problem, solve))
            yield from sparse
            if sparse and not in_place and strategies.rules_out_dense(problem):
                return
        if in_place:
            return
        if is_stored_dense(view):
            index = next(n for n, other in enumerate(problem.inputs) if other is view)
            yield from Prepacker(solve).candidates(problem, index)
        else:
            yield as_dense(view)


def _copies_overlapping_windows(problem: Problem) -> bool:
    """True for a copy, such as im2col, that would list each entry of a huge operand many times."""
    view = problem.inputs[0]
    alone = len(problem.inputs) == 1 and not problem.summed
    return alone and is_vast(view) and not window(problem, view).is_nested
