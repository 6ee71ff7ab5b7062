"""Vectors along a letter of a sparse constant, leaving out those that hold only zeros.

The zeros within a vector must not meet an infinity. So either their lanes are cleared in the other
factor, or that input is first seen to be finite, with an exact plan kept for when it is not.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Scope, Scratch, WhenZero
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.sparse.blocked_csr import BlockedCsr
from einsmith.plan.sparse.blocked_unrolled import BlockedSpmm, VectorBlock
from einsmith.plan.sparse.lanes import Lanes
from einsmith.plan.sparse.product import Product, is_sparse
from einsmith.plan.sparse.unrolled import most_operations


def candidates(
    product: Product, machine: Machine, solve: Solve, exact: Schedule
) -> Iterator[Schedule]:
    problem, lane = product.problem, product.problem.innermost
    dense = [n for n, view in enumerate(problem.inputs) if not view.entries]
    if not (product.fixed and lane in product.letters and len(dense) == 1) or product.loose:
        return
    if (
        product.count > heuristics.BLOCKED_SPMM_TERMS
        or product.height > heuristics.BLOCKED_SPMM_TERMS
    ):
        return
    source = problem.inputs[dense[0]]
    constant = all(term.reads == (dense[0],) for terms in product.rows.values() for term in terms)
    if not constant or problem.work.kind == "complex" or not product.summed:
        return
    if any(axis.letter in source.strides for axis in product.axes):
        return
    extent, vectors = problem.typical([lane]), machine.vectors(problem)
    for vector in [v for v in vectors if v.lanes < 2 * extent][:2]:
        lanes = Lanes(problem, machine, lane, vector)
        row = max(reversed(product.others), key=lambda x: problem.typical([x]), default=None)
        found = _stripes(product, lanes)
        stripes = BlockedSpmm(product, lanes, dense[0], row, found)
        careful = problem.work.kind == "float" and any(map(is_sparse, problem.inputs))
        if careful and problem.typical([row]) < 4:
            yield from _best(replace(stripes, clears=True))
        plans = _best(stripes)
        if len(product.axes) == len(product.summed) == 1:
            columns = {stripe.piece.offset: stripe.columns for stripe in found}
            plans.append(BlockedCsr(product, lanes, dense[0], row, columns).plan())
        for plan in plans:
            yield _if_finite(problem, source, plan, exact, solve) if careful else plan


def _best(stripes: BlockedSpmm) -> list[Schedule]:
    heights = range(1, min(stripes.product.problem.typical([stripes.row]), 6) + 1)
    choices = (replace(stripes, height=height) for height in heights)
    plans = [x.plan() for x in choices if x.operations <= most_operations(stripes.lanes)]
    return sorted(plans, key=lambda plan: plan.cycles)[:2]


def _stripes(product: Product, lanes: Lanes) -> list[VectorBlock]:
    letters = [axis.letter for axis in product.axes]
    place, strip = (
        letters.index(lanes.letter or ""),
        lanes.strip(product.problem.typical([lanes.letter])),
    )
    found: dict[tuple[Indices, int], VectorBlock] = {}
    for row in product.written():
        others, piece = row[:place] + row[place + 1 :], strip[row[place] // lanes.vector.lanes]
        position = {x: i for x, i in zip(letters, row, strict=True) if x != lanes.letter}
        stripe = found.setdefault((others, piece.offset), VectorBlock(position, piece, {}))
        for term in product.rows.get(row, ()):
            stripe.columns.setdefault(term.column, {})[row[place] - piece.offset] = term.weight
    return [found[key] for key in sorted(found)]


def _if_finite(
    problem: Problem, source: View, fast: Schedule, exact: Schedule, solve: Solve
) -> Schedule:
    """A sum less itself is 0 only if no infinity or NaN went into it."""
    total, work = View(problem.fresh("total"), problem.work, {}, scratch=True), problem.work
    extents = {x: problem.extents[x] for x in source.strides}
    summing = solve(
        Problem(extents, (source,), total, "mul", "add", work, work, bounds=problem.bounds)
    )
    check = solve(Problem({}, (total, total), total, "sub", "add", work, work))
    choice = WhenZero(total, (fast,), (exact,))
    body = (Scope((Scratch(total.pointer, work, 1), summing, check, choice)),)
    cycles = fast.cycles + summing.cycles + check.cycles
    return Schedule("finiteness test", {}, (fast, exact), cycles, body)
