"""Plan a kernel with less and less scratch, and then for size, until it fits its stack."""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.model.kernel import Kernel
from einsmith.plan import kernels
from einsmith.plan.budgets import stack
from einsmith.plan.machine import Machine
from einsmith.plan.steps import Plan

LEAST_SCRATCH = 64  # bytes: a few elements of any dtype
AMPLE_SCRATCH = 1024  # with which a plan for size would be no faster
MOST_WEIGHED = 4  # of the plans for one limit

Sized = tuple[int, Plan]  # with the bytes of stack that it is expected to take


def candidates(kernel: Kernel, machine: Machine, budget: int) -> list[Plan]:
    """The plans that are expected to fit, from the cheapest; or else the one that takes least."""
    tried: list[Sized] = []
    fitting: list[Plan] = []
    for style in [machine] if machine.small else [machine, replace(machine, small=True)]:
        for limit, found in _descent(kernel, style, budget):
            tried += found
            if good := [plan for size, plan in found if size <= budget]:
                if limit >= AMPLE_SCRATCH and not fitting:
                    return good
                fitting += good
                break
    if fitting:
        return sorted(fitting, key=lambda plan: plan.cycles)
    return [min(tried, key=lambda pair: (pair[0], pair[1].cycles))[1]]


def _descent(kernel: Kernel, machine: Machine, budget: int) -> Iterator[tuple[int, list[Sized]]]:
    """Each limit on scratch that changes anything, with its plans."""
    limit = machine.scratch
    while limit > max(LEAST_SCRATCH, 2 * budget):
        limit //= 2
    while limit >= LEAST_SCRATCH:
        limited = replace(machine, target=replace(machine.target, scratch_bytes=limit))
        plans = kernels.candidates(kernel, limited)[:MOST_WEIGHED]
        bodies = [plan.steps() for plan in plans]
        yield (
            limit,
            [
                (stack.expected(body, machine.small), replace(plan, small=machine.small))
                for plan, body in zip(plans, bodies, strict=True)
            ],
        )
        used = max(map(stack.least, bodies))
        limit //= 2
        while limit > 2 * used and limit >= LEAST_SCRATCH * 2 ** bool(used):
            limit //= 2
