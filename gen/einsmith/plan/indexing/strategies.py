"""Take away what strides cannot say, one thing at a time, so that other strategies never see it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from einsmith.plan.constants.layouts import as_it_is
from einsmith.plan.constants.window import has_memory, is_stored_whole
from einsmith.plan.indexing import borders, halos, indices
from einsmith.plan.ir.loops import each
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform.blocking import staged


def applies(problem: Problem, _: Machine) -> bool:
    return any(view.indexing for view in problem.views)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    output = problem.output
    if plan := borders.settled(problem, solve):
        yield plan
    elif constants := [view for view in problem.views if view.indexing and is_stored_whole(view)]:
        yield as_it_is(problem, constants[0], solve)
    elif gather := indices.still(problem):
        yield indices.read(problem, gather, solve)
    elif letters := (*output.indexing.serial, *indices.letters(output)):
        yield each(problem, letters[0], solve)
    elif output.indexing:
        yield borders.clipped(problem, output, solve)
    elif _pads_a_vast_constant(problem):
        yield halos.banded(problem, solve)
    elif any(view.indexing.gathers for view in problem.views):
        yield from _gathering(problem, solve)
    else:
        yield from _padding(problem, solve.machine, solve)


def _pads_a_vast_constant(problem: Problem) -> bool:
    """Or gathers from one, in more than a copy. Any other constant has been stored whole by now."""
    is_copy = len(problem.views) == 2 and not problem.summed
    return not is_copy and any(view.indexing and not has_memory(view) for view in problem.views)


def _gathering(problem: Problem, solve: Solve) -> Iterator[Schedule]:
    picking = {x for view in problem.views for x in indices.letters(view)}
    letter = next(x for x in problem.extents if x in picking)
    if letter in problem.summed and not problem.resumable:
        yield staged(problem, solve)
    else:
        yield each(problem, letter, solve)
    # Rows that are copied together can share a tile, or fill a vector.
    shares = any(picking.isdisjoint(view.strides) and view.strides for view in problem.inputs)
    short = problem.typical(set(problem.extents) - picking) < heuristics.GATHER_IN_PLACE_ROW
    if len(problem.views) > 2 and (shares or short):
        yield halos.banded(problem, solve)


def _padding(problem: Problem, machine: Machine, solve: Solve) -> Iterator[Schedule]:
    padded = [view for view in problem.views if view.indexing]
    if not problem.summed and all(view == padded[0] for view in padded):
        yield borders.clipped(problem, padded[0], solve)
        return
    yield halos.banded(problem, solve)
    sizes = {x: problem.typical([x]) for x in problem.extents}
    copied = sum(halos.InputTile(view, sizes).count for view in padded)
    light = problem.typical(problem.extents) < heuristics.HALO_COPY_TERMS * copied
    border = partial(halos.banded, solve=solve, is_border=True)
    if light and not machine.small and (plan := borders.split(problem, solve, border)):
        yield replace(plan, cycles=plan.cycles * machine.cpu.border_peeling_factor)
