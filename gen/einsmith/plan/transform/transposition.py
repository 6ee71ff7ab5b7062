"""An operand that lies across the others is transposed through scratch, a block at a time, so
that the rest runs in whole vectors."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial

from einsmith.plan.ir.loops import each
from einsmith.plan.ir.names import stem_of
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.roles import groups
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Scratch, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform import blocking


def candidates(problem: Problem, solve: Solver, _: Schedule) -> Iterator[Schedule]:
    yield from of_equals(problem, solve)
    yield from of_a_product(problem, solve)


def _unit(problem: Problem, view: View) -> str | None:
    """The letter along which it is contiguous, if that is long enough to transpose."""
    long = (x for x in view.strides if problem.typical([x]) >= heuristics.TRANSPOSED_LEAST_EXTENT)
    return next(filter(view.runs_along, long), None)


def _may_cut_sums(problem: Problem) -> bool:
    return not problem.summed or (problem.resumable and not problem.ordered)


def of_equals(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """For operands that have all the letters, as in `A[i,j] + B[j,i]` or the trace of a product."""
    views = enumerate(problem.views)
    units = {n: _unit(problem, x) for n, x in views if len(x.strides) == len(problem.extents)}
    lane, along, *_ = (*dict.fromkeys(filter(None, reversed(units.values()))), None, None)
    is_copy = len(problem.views) == 2 and problem.accumulate == 0
    if not (lane and along and _may_cut_sums(problem)) or is_copy or problem.output.padded:
        return
    moved = [n for n, unit in units.items() if unit == along]
    views_moved = [problem.views[n] for n in moved]
    if any(x.partner or x.pointer == problem.output.pointer for x in views_moved):
        return
    room = problem.scratch // sum(x.dtype.working.size for x in views_moved)
    # With as few rows as one transpose in registers makes, the other operands are long streams.
    rows = max(heuristics.TRANSPOSED_LEAST_ROWS, Vector(views_moved[0].dtype.working).block)
    if solve.machine.vectors(problem) and room >= rows * heuristics.TRANSPOSED_SHORT_ROW:
        length = min(solve.machine.cpu.transposed_row, room // rows)
        most = dict.fromkeys(problem.extents, 1) | {along: rows, lane: length}
        yield _in_blocks(problem, most, partial(_from_scratch, moved, lane, solve.tiled))


def of_a_product(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """For the one operand of a contraction that disagrees with the others on the letter for the
    vectors: a batch letter, or the output's fastest."""
    if (
        len(problem.free) < 3
        or problem.typical(problem.extents) < heuristics.CONTRACTION_LEAST_MADDS
    ):
        return
    found, vectors = groups(problem), solve.machine.vectors(problem)
    if not (found and vectors) or problem.output.padded or any(x.partner for x in problem.inputs):
        return
    views = dict(enumerate(problem.inputs)) | {len(problem.views) - 1: problem.output}
    units = {n: _unit(problem, view) for n, view in views.items()}
    *of_inputs, innermost = units.values()
    batch = [x for x in units.values() if x in problem.free and x not in found.m + found.n]
    if batch and batch.count(batch[0]) == 3:
        return
    if batch and batch.count(batch[0]) == 2:  # the third joins them
        index, lane = next(n for n in units if units[n] != batch[0]), batch[0]
    elif batch:  # it joins the other two
        index = next(n for n in units if units[n] == batch[0])
        wanted = (*of_inputs, found.n[0]) if views[index] is problem.output else (innermost,)
        own = (x for x in wanted if x in found.m + found.n and x in views[index].strides)
        lane = next(own, found.k[0])
    elif innermost not in of_inputs and (free := [x for x in of_inputs if x in problem.free]):
        index, lane = len(problem.views) - 1, max(free, key=lambda x: problem.typical([x]))
    else:
        return
    view, along = views[index], units[index]
    is_output = view is problem.output
    if not (lane and along and (is_output or _may_cut_sums(problem))):
        return
    # The batch letter, or the output's, takes one vector, and the other of the two a few.
    short, long = (lane, along) if lane in batch else (along, lane)
    room = problem.scratch // (2 if is_output else 1) // problem.work.size
    most, lanes = {}, max(vectors[0].lanes, heuristics.TRANSPOSED_LEAST_EXTENT)
    others = (x for x in reversed(list(view.strides)) if x not in (short, long))
    for letter, wish in (
        (short, lanes),
        (long, heuristics.TRANSPOSED_SHORT_ROW),
        *((x, room) for x in others),
    ):
        most[letter] = min(wish, room, problem.bound(letter) or wish)
        room //= most[letter]

    def in_two_passes(part: Problem) -> Schedule:
        return (solve.tiled if part.summed else solve)(part)

    if is_output:
        block = partial(blocking.staged, solve=in_two_passes, innermost=lane)
    else:
        block = partial(_from_scratch, [index], lane, solve.tiled)
    yield _in_blocks(problem, dict(reversed(most.items())), block)


def _in_blocks(problem: Problem, most: Mapping[str, int], solve: Solve) -> Schedule:
    """Solve blocks of at most these extents. Letters that go one index at a time are outermost."""
    again: Callable[[Problem], Schedule] = partial(_in_blocks, most=most, solve=solve)
    for letter in sorted(most, key=lambda x: most[x] > 1):
        if problem.capacity([letter]) > most[letter]:
            if most[letter] == 1:
                return each(problem, letter, again)
            return blocking.blocked(problem, letter, most[letter], again)
    return solve(problem)


def _from_scratch(moved: Collection[int], lane: str, solve: Solve, problem: Problem) -> Schedule:
    """Copy the views at these places in `problem.views` into scratch that runs along `lane`."""
    scratch: list[Scratch] = []
    copies: list[Schedule] = []
    held: dict[int, View] = {}
    for view in (problem.views[n] for n in moved):
        letters, dtype = sorted(view.strides, key=lambda x: x == lane), view.dtype.working
        name = problem.fresh(f"transposed{len(scratch) or ''}_{stem_of(view.pointer)}")
        strides = dense_strides(letters, {x: problem.typical([x]) for x in letters})
        copied = View(name, dtype, strides, scratch=True)
        scratch.append(Scratch(name, dtype, problem.typical(letters)))
        copies.append(solve(copy(replace(view, cast=None), copied, problem)))
        held[id(view)] = replace(copied, cast=view.cast)
    rest = solve(problem.with_views(lambda view: held.get(id(view), view)))
    return in_turn([*copies, rest], rest.under("transposed block")).after(*scratch)
