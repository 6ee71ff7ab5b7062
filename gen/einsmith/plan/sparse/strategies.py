"""The plans for a product that leaves out the zeros of its inputs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from einsmith.plan.constants import data
from einsmith.plan.constants.window import fullness, is_constant
from einsmith.plan.ir.loops import branch, each
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Hold, Test, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.sparse import blocked, csr_sweeps, lanes, staging, unrolled
from einsmith.plan.sparse.product import Product, is_sparse, product
from einsmith.plan.transform.blocking import staged


def is_in_place(problem: Problem) -> bool:
    """Whether some output is an input that other outputs need."""
    output = problem.output
    return any(
        view.pointer == output.pointer and (view.strides != output.strides or bool(problem.summed))
        for view in problem.inputs
    )


def can_drop(problem: Problem) -> bool:
    """Whether it is a sum of products, with zeros or fixed entries that are worth a look."""
    plain = problem.is_product and problem.work == problem.accumulator and len(problem.inputs) <= 2
    if not plain or any(view.indexing for view in problem.views):
        return False
    if problem.ordered and not (any(map(is_sparse, problem.inputs)) or is_in_place(problem)):
        return False
    for view in problem.inputs:
        if view.entries:
            known = view.entries.known
            if is_constant(known) and not is_sparse(view):
                few = len(known.values) <= heuristics.FEW_CONSTANT_ENTRIES and (
                    fullness(known) < 1 or is_wide(problem)
                )
                if not ((few and problem.summed) or is_in_place(problem)):
                    return False
            exact = data.holds(view.cast or problem.work, view.dtype)
            if not (exact and data.holds(problem.work, view.cast or view.dtype)):
                return False
    return True


def is_wide(problem: Problem) -> bool:
    """Whether a small constant meets long rows of floats, which only tables prefetch."""
    lane, dense = problem.innermost, [view for view in problem.inputs if not view.entries]
    if not (lane and len(dense) == 1 and problem.summed and problem.work.kind == "float"):
        return False
    [other] = (view for view in problem.inputs if view.entries)
    plain = (
        dense[0].dtype == problem.work and dense[0].runs_along(lane) and lane not in other.strides
    )
    still = all(x not in dense[0].strides for x in problem.free if x in other.strides)
    many = (
        heuristics.PREFETCHED_STREAMS
        < problem.capacity(other.strides) ** 0.5
        <= heuristics.FEW_CONSTANT_ENTRIES**0.5
    )
    return plain and still and many and problem.capacity([lane]) > heuristics.WIDE_SPMM_COLUMNS


def must_drop(problem: Problem) -> bool:
    """Whether a zero that was kept could make a NaN that is promised not to be, or fill memory."""
    for view in filter(is_sparse, problem.inputs):
        assert view.entries
        known = view.entries.known
        huge = (
            math.prod(known.shape) > heuristics.FEW_CONSTANT_ENTRIES
            and fullness(known) < heuristics.INTEGER_DENSITY
        )
        if huge or problem.work.kind in ("float", "complex"):
            return True
    return False


def candidates(problem: Problem, machine: Machine, solve: Solve) -> Iterator[Schedule]:
    found = product(problem)
    if found is None:
        return
    if problem.ordered and found.loose != problem.summed[len(problem.summed) - len(found.loose) :]:
        # A row's terms come outside the dense letters, which is not the order of this sum.
        yield (
            each(problem, problem.summed[0], solve) if problem.resumable else staged(problem, solve)
        )
    elif found.mostly_empty and not (is_in_place(problem) or _may_clear_first(problem)):
        yield staged(problem, solve)
    elif not is_in_place(problem):
        yield from _direct(problem, machine, solve)
        yield from () if problem.resumes else _turned(found, machine, solve, False)
    elif _rows_are_apart(found) and found.height * problem.work.size <= min(
        problem.scratch, heuristics.IN_PLACE_COLUMN_BYTES
    ):

        def best(part: Problem) -> Schedule:
            return min(_in_place(part, machine, solve), key=lambda plan: plan.cycles)

        if plan := staging.changed_part(found, solve, best):
            yield plan
        else:
            yield from _in_place(problem, machine, solve)


def _direct(problem: Problem, machine: Machine, solve: Solve) -> Iterator[Schedule]:
    """The plans that take the operands as they lie."""
    found = product(problem.simplified())
    assert found
    looped: list[Schedule] = []
    for choice in lanes.choices(found.problem, machine, found.others):
        looped += _from_tables(found, choice, solve)
        if not (machine.small or problem.resumes):
            yield from unrolled.candidates(found, choice, False)
    yield from looped
    if not (machine.small or problem.ordered):
        scalars = lanes.Lanes(
            found.problem, replace(machine, small=True), None, Vector(problem.work)
        )
        exact = next(_from_tables(found, scalars, solve))
        yield from blocked.candidates(found, machine, solve, exact)


def _from_tables(found: Product, choice: lanes.Lanes, solve: Solve) -> Iterator[Schedule]:
    plans = csr_sweeps.candidates(found, choice)
    if not found.mostly_empty or found.problem.accumulate == 1:
        return plans
    clearing = _clearing(found.problem, solve)
    return (staging.scoped([clearing, plan], plan) for plan in plans)


def _may_clear_first(problem: Problem) -> bool:
    """Whether the result is right if all rows are first taken for empty, and some then redone."""
    unread = all(view.pointer != problem.output.pointer for view in problem.views[:-1])
    if problem.accumulate == 0:
        return unread
    plain = problem.divisor is None and not problem.epilogue_ops
    joins_last = problem.ordered and not problem.continues  # which turns an old -0 into 0
    return plain and not joins_last and (unread or problem.accumulate == 1)


def _clearing(problem: Problem, solve: Solve) -> Schedule:
    """Give every output the value of an empty sum, unless the old output is to be added to."""
    zero = View(problem.fresh("zero"), problem.accumulator, {})
    extents = {x: problem.extents[x] for x in problem.free}
    whole = replace(problem, extents=extents, inputs=(zero,), accumulate=0, triangle=None)
    plan = solve(whole).after(Hold(zero.pointer, zero.dtype, 0))
    return replace(plan, body=branch([Test("equal", problem.accumulate, 0)], plan.body))


def _turned(found: Product, machine: Machine, solve: Solve, in_place: bool) -> Iterator[Schedule]:
    problem = found.problem
    direct = partial(_direct, machine=machine, solve=solve)
    for lane in found.others if machine.vectors(problem) and not machine.small else ():
        moving = ((n, view) for n, view in enumerate(problem.inputs) if lane in view.strides)
        inputs = tuple(n for n, view in moving if not view.runs_along(lane))
        output = lane != problem.innermost
        staged_product = staging.Staging(machine, solve, direct, lane, inputs, output or in_place)
        if (
            (inputs or output)
            and problem.typical([lane]) > 2
            and staged_product.fits(problem, found.others)
        ):
            yield staged_product.plan(problem, found.others)


def _rows_are_apart(found: Product) -> bool:
    """Whether an update in place mixes only elements that agree in the other letters."""
    output = found.problem.output
    shared = [view for view in found.problem.inputs if view.pointer == output.pointer]
    alike = all(view.strides.get(x) == output.strides[x] for view in shared for x in found.others)
    return found.fixed and alike and not any(view.entries for view in shared)


def _in_place(problem: Problem, machine: Machine, solve: Solve) -> Iterator[Schedule]:
    found = product(problem)
    assert found
    for choice in lanes.choices(problem, machine, found.others) if not machine.small else ():
        yield from unrolled.candidates(found, choice, True)
    yield from _turned(found, machine, solve, True)
    direct = partial(_direct, machine=machine, solve=solve)
    lane = (
        problem.innermost
        if problem.innermost in found.others
        else next(reversed(found.others), None)
    )
    yield staging.Staging(machine, solve, direct, lane, (), True).plan(problem, found.others)
