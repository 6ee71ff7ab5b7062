"""Dense code for a factor such as a triangle, in blocks of rows that each skip their empty ends."""

from collections.abc import Iterator
from dataclasses import replace

from einsmith.model.dtypes import F32
from einsmith.plan.constants.layouts import swapped
from einsmith.plan.constants.window import window
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver


def candidates(problem: Problem, view: View, solve: Solver) -> Iterator[Schedule]:
    """`view` is a factor in a sum of products, and its memory holds its zeros too."""
    found = window(problem, view)
    rows = [x for x in found.letters if x in problem.free]
    terms = [x for x in found.letters if x in problem.summed]
    if not (found.fixed and len(rows) == len(terms) == 1):
        return
    [row], [term] = rows, terms
    count, multiple = problem.typical([row]), heuristics.TYPICAL_VECTOR_BYTES // F32.size
    size = ceil_div(count, heuristics.MOST_TRIANGLE_BLOCKS * multiple) * multiple
    used: dict[int, list[int]] = {start: [] for start in range(0, count, size)}
    for place, _ in found.entries():
        index = dict(zip(found.letters, place, strict=True))
        used[index[row] // size * size].append(index[term])
    if len(used) < 2 or not all(used.values()):
        return
    dense, parts = swapped(problem, view, replace(view, entries=None)), []
    for start, own in used.items():
        lengths = {row: min(size, count - start), term: max(own) + 1 - min(own)}
        block = dense.at({row: start, term: min(own)})
        parts.append(solve(replace(block, extents={**problem.extents, **lengths})))
    cycles, chosen = sum(x.cycles for x in parts), parameters(along=row, size=size)
    yield Schedule("nonzero blocks", chosen, (parts[-1],), cycles, tuple(x.after() for x in parts))
