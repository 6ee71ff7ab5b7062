"""Take away what strides cannot say, one thing at a time, so that other strategies never see it."""

from collections.abc import Iterator
from functools import partial

from einsmith.plan.blocks import staged
from einsmith.plan.lookups import bands, borders, indices
from einsmith.plan.loops import each
from einsmith.plan.problem import Problem
from einsmith.plan.steps import Plan, Solve

LIGHT_WORK = 48  # terms for each element of a band, below which copying it takes a real share
LONG_ROW = 64  # elements of a gathered row, from which it pays to work on each where it lies


def applies(problem: Problem) -> bool:
    return any(view.reach for view in problem.views)


def candidates(problem: Problem, solve: Solve) -> Iterator[Plan]:
    output = problem.output
    if plan := borders.settled(problem, solve):
        yield plan
    elif pick := indices.still(problem):
        yield indices.read(problem, pick, solve)
    elif letters := (*output.reach.serial, *indices.letters(output)):
        yield each(problem, letters[0], solve)
    elif output.reach:
        yield borders.clipped(problem, output, solve)
    elif any(view.reach.picks for view in problem.views):
        yield from _gathering(problem, solve)
    else:
        yield from _padding(problem, solve)


def _gathering(problem: Problem, solve: Solve) -> Iterator[Plan]:
    picking = {x for view in problem.views for x in indices.letters(view)}
    letter = next(x for x in problem.extents if x in picking)
    if letter in problem.summed and not problem.resumable:
        yield staged(problem, solve)
    else:
        yield each(problem, letter, solve)
    # Rows that are copied together can share a tile, or fill a vector.
    shares = any(picking.isdisjoint(view.strides) and view.strides for view in problem.inputs)
    short = problem.typical(set(problem.extents) - picking) < LONG_ROW
    if len(problem.views) > 2 and (shares or short):
        yield bands.banded(problem, solve)


def _padding(problem: Problem, solve: Solve) -> Iterator[Plan]:
    padded = [view for view in problem.views if view.reach]
    if not problem.summed and all(view == padded[0] for view in padded):
        yield borders.clipped(problem, padded[0], solve)
        return
    banded = partial(bands.banded, solve=solve)
    yield banded(problem)
    sizes = {x: problem.typical([x]) for x in problem.extents}
    copied = sum(bands.Band(view, sizes).count for view in padded)
    light = problem.typical(problem.extents) < LIGHT_WORK * copied
    if light and (plan := borders.split(problem, solve, banded)):
        yield plan
