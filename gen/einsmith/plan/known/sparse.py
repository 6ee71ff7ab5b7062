"""The plans for a product that leaves out the zeros of its inputs."""

import math
from collections.abc import Iterator

from einsmith.plan.known import data, lanes
from einsmith.plan.known.product import is_sparse, product
from einsmith.plan.known.tables import Tables
from einsmith.plan.known.window import fullness, is_constant
from einsmith.plan.machine import Machine
from einsmith.plan.problem import Problem
from einsmith.plan.steps import Plan, Solve

FEW_ENTRIES = 2048  # up to which a fuller constant may still do better term by term
INTEGERS_SPARSE = 0.25  # the share of entries from which dense code for integers is weighed too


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
    if not plain or any(view.reach for view in problem.views):
        return False
    for view in problem.inputs:
        if view.entries:
            known = view.entries.known
            if is_constant(known) and not is_sparse(view):
                few = len(known.values) <= FEW_ENTRIES and fullness(known) < 1
                if not (few or is_in_place(problem)):
                    return False
            exact = data.holds(view.cast or problem.work, view.dtype)
            if not (exact and data.holds(problem.work, view.cast or view.dtype)):
                return False
    return True


def must_drop(problem: Problem) -> bool:
    """Whether a zero that was kept could make a NaN that is promised not to be, or fill memory."""
    for view in filter(is_sparse, problem.inputs):
        assert view.entries
        known = view.entries.known
        huge = math.prod(known.shape) > FEW_ENTRIES and fullness(known) < INTEGERS_SPARSE
        if huge or problem.work.kind in ("float", "complex"):
            return True
    return False


def candidates(problem: Problem, machine: Machine, solve: Solve) -> Iterator[Plan]:
    found = product(problem)
    if found is None or is_in_place(problem):
        return
    for choice in lanes.choices(problem, machine, found.others):
        yield Tables(found, choice).plan()
