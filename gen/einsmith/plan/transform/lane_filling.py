"""Fill idle lanes with terms of the sum, where a narrow matrix is reduced down its columns.

The rows lie end to end, so several of them are read as one row of whole vectors. That leaves
several partial sums for each column, which a second, short reduction joins.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.loops import branch, each
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import TYPICAL_EXTENT, Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Let, Scope, Scratch, Test
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver


def candidates(problem: Problem, solve: Solver, _: Schedule) -> Iterator[Schedule]:
    column, vectors = problem.innermost, solve.machine.vectors(problem)
    width = problem.extent(column)
    if not (column and vectors and isinstance(width, int) and len(problem.summed) == 1):
        return
    if problem.ordered or problem.output.padded or isinstance(problem.work, KPack):
        return
    [depth], lanes = problem.summed, vectors[0].lanes
    end_to_end = all(
        x.strides.get(column) == 1 and x.strides.get(depth) == width for x in problem.inputs
    )
    rows = lanes // math.gcd(lanes, width)  # that fill whole vectors
    narrow = width < lanes and rows * width <= heuristics.MOST_TILE_VECTORS * lanes
    if end_to_end and narrow and problem.capacity([depth]) >= heuristics.FILLED_STEPS * rows:
        yield _for_each_matrix(solve.tiled, column, rows, problem)


def _for_each_matrix(solve: Solver, column: str, rows: int, problem: Problem) -> Schedule:
    problem = problem.without_unit_letters()
    if outer := [x for x in problem.free if x != column]:
        return each(problem, outer[0], partial(_for_each_matrix, solve, column, rows))
    [depth], width = problem.summed, problem.typical([column])
    length, name = problem.extents[depth], problem.fresh(f"groups_{depth}")
    groups = length // rows if isinstance(length, int) else variable(name)
    left = length - groups * rows
    sums = View(problem.fresh("partial_sums"), problem.accumulator, {column: 1}, scratch=True)
    plain = replace(problem, output=sums, divisor=None, epilogue_ops=(), triangle=None)

    def long_rows(count: Number, elements: Number, first: Number, accumulate: int) -> Schedule:
        views = (view.at({depth: first}) for view in problem.inputs)
        inputs = tuple(replace(x, strides={depth: rows * width, column: 1}) for x in views)
        extents, bounds = {column: elements, depth: count}, {column: rows * width}
        return solve(
            replace(plain, extents=extents, inputs=inputs, accumulate=accumulate, bounds=bounds)
        )

    main = long_rows(groups, rows * width, 0, accumulate=0)
    parts = [long_rows(1, left * width, groups * rows, accumulate=1)] if left != 0 else []
    joining = solve(
        replace(
            problem,
            extents={column: width, depth: rows},
            inputs=(replace(sums, strides={depth: width, column: 1}),),
            operation="mul",
            work=problem.accumulator,
        )
    )
    body: Block = (
        Scratch(sums.pointer, sums.dtype, rows * width),
        main,
        *branch([Test("at_least", left, 1)], tuple(parts)),
        joining,
    )
    chosen = parameters(along=column, rows=rows)
    if isinstance(length, int):
        cycles = sum(x.cycles for x in (main, *parts, joining))
        return Schedule("terms in idle lanes", chosen, (main,), cycles, (Scope(body),))
    is_long = Test("at_least", length, heuristics.FILLED_STEPS * rows)
    body = branch([is_long], (Let(name, "quotient", length, rows), *body), (solve(problem),))
    cycles = main.cycles / rows * problem.typical([depth]) / TYPICAL_EXTENT  # groups has no bound
    return Schedule("terms in idle lanes", chosen, (main,), cycles, body)
