"""Other code for a batch whose items turn out to be tiny at run time.

A micro-kernel is planned for long letters. It pays for masks, remainders and horizontal sums once
for each item, and in the widest vectors.
"""

import math
from dataclasses import dataclass, replace

from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import product
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import roles
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Deferred, Test, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver, Unsolved
from einsmith.plan.microkernel.outer_product import MicroPanels, whole_columns
from einsmith.plan.microkernel.tiler import Tiler


def guarded(problem: Problem, solve: Solver, schedule: Schedule) -> Schedule:
    """The same schedule, whose code first tests for tiny items if it would be slow on those."""
    if not (_is_batch(problem, solve.machine) and (found := _fallback(problem, solve, schedule))):
        return schedule
    is_long, code = found
    return replace(schedule, body=branch([is_long], schedule.body, (code,)))


def _is_batch(problem: Problem, machine: Machine) -> bool:
    """True if the output's first letter counts items, each with a sum and a run-time size."""
    if machine.small or problem.ordered or not (problem.free and len(problem.summed) == 1):
        return False
    if any(view.indexing or view.entries or not view.dense for view in problem.views):
        return False
    batch, *item = *problem.free, *problem.summed
    holders = [view for view in problem.inputs if batch in view.strides]
    if len(holders) < (len(problem.inputs) if roles(problem) else 1):
        return False
    apart = not any(view.runs_along(batch) for view in holders)
    unbounded = any(problem.bound(x) is None for x in item)
    return apart and unbounded and problem.capacity([batch]) >= heuristics.SCALAR_TILE_ITEMS


def _fallback(problem: Problem, solve: Solver, schedule: Schedule) -> tuple[Test, Deferred] | None:
    """A test for the sizes that suit the schedule, and the code for the others."""
    machine, cpu, [summed] = solve.machine, solve.machine.cpu, problem.summed
    if not (vectors := machine.vectors(problem)):
        return None
    scalars, depth = _Scalars(problem, machine), problem.extents[summed]
    if gemm := roles(problem):
        letters = [*problem.free[1:], summed]
        # The GEMM driver has micro-kernels for small products that need no packing or epilogue.
        served = problem.resumable and problem.inputs[gemm.b].runs_along(gemm.n)
        if served or math.prod(problem.bound(x) or 1 for x in letters) > cpu.scalar_item_terms:
            return None
        terms = product(problem.extents[x] for x in letters)
        return Test("product_reaches", terms, cpu.scalar_item_terms + 1), scalars
    by_dot_products = any(x.strategy == "dot-product micro-kernel" for x in schedule.tree())
    if not by_dot_products or problem.bound(summed):
        return None
    if problem.free[1:] and problem.reduction == "add":
        return Test("at_least", depth, cpu.scalar_sum_terms + 1), scalars
    if vectors[0].width <= cpu.short_sum_bytes:
        return None
    lanes = Vector(problem.work, cpu.short_sum_bytes).lanes
    short = replace(problem, bounds={**(problem.bounds or {}), summed: lanes})
    return Test("at_least", depth, lanes + 1), Unsolved(short, solve.tiled)


@dataclass(frozen=True)
class _Scalars(Deferred):
    """A tile's rows are several items, which share the loops over one item's letters."""

    problem: Problem
    machine: Machine

    def outline(self) -> Block:
        problem, scalar = self.problem, Vector(self.problem.work)
        (batch, *inner), [summed] = problem.free, problem.summed
        tiler = Tiler(
            problem,
            self.machine,
            scalar,
            batch,
            None,
            summed,
            lean_below=heuristics.SCALAR_TILE_ITEMS + 1,
        )
        panels = MicroPanels(tiler, splits=False)
        return panels.steps(
            problem, whole_columns(scalar, 1), heuristics.SCALAR_TILE_ITEMS, "ends", inner=inner
        )
