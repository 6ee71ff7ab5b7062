"""Take the entries out of a problem, one view at a time, by the strategies that suit each."""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.plan.constants.layouts import as_it_is, swapped
from einsmith.plan.constants.window import is_stored_whole, is_vast, window
from einsmith.plan.gemm.prepacked import Prepacker
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse import densify, strategies
from einsmith.plan.sparse.product import is_sparse


def applies(problem: Problem, _: Machine) -> bool:
    return any(view.entries for view in problem.views)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """An update in place may have no schedule."""
    machine = solve.machine

    def in_full(view: View) -> Schedule:
        if is_stored_whole(view):
            return as_it_is(problem, view, solve)
        return densify.plan(problem, view, solve)

    known = [view for view in problem.inputs if view.entries]
    in_place = strategies.is_in_place(problem)
    plain = [view for view in problem.views[:-1] if view.entries and densify.is_all_read(view)]
    if plain and not in_place:
        yield solve(swapped(problem, plain[0], replace(plain[0], entries=None)))
    elif epilogue_operands := [view for view in problem.epilogue_operands if view.entries]:
        yield in_full(epilogue_operands[0])
    elif not known:
        yield solve(replace(problem, output=replace(problem.output, entries=None)))
    elif _copies_a_window(problem):
        yield in_full(known[0])
    else:
        # Tables of terms take several times the room of a constant that has few zeros.
        worth = not machine.small or in_place or any(map(is_sparse, known))
        drops = worth and strategies.can_drop(problem)
        # With two, the fuller one goes first, so that the other can keep its vectors.
        view = next((view for view in known if not is_sparse(view)), known[0])
        if drops and (len(known) == 1 or all(map(is_sparse, known))):
            plans = list(strategies.candidates(problem, machine, solve))
            yield from plans
            if in_place or (
                plans and (strategies.must_drop(problem) or strategies.is_wide(problem))
            ):
                return
        if in_place:
            return
        if is_stored_whole(view):
            index = next(n for n, other in enumerate(problem.inputs) if other is view)
            yield from Prepacker(machine, solve).candidates(problem, index)
        else:
            yield in_full(view)


def _copies_a_window(problem: Problem) -> bool:
    """Whether it copies a vast operand in a way that would list each entry many times."""
    view = problem.inputs[0]
    alone = len(problem.inputs) == 1 and not problem.summed
    return alone and is_vast(view) and not window(problem, view).is_nested
