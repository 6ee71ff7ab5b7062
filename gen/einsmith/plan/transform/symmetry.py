"""Symmetric outputs: compute little more than the lower triangle, and mirror it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from einsmith.plan.ir.loops import branch, nest
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Block, Let, Loop, Schedule, Solve, Test

MOST_BANDS = 4  # of a fixed triangle, each with code for its own width
BAND = 96  # rows of a large one
PATCH = 4
MOST_PATCHES = 8  # along the diagonal, up to which the mirror has no loop over them


def candidates(problem: Problem, solve: Solve) -> Iterator[Schedule]:
    """The whole square, or bands of rows that each stop at the diagonal."""
    assert problem.triangle
    (row, column), square = problem.triangle, replace(problem, triangle=None)
    whole = solve(square)
    yield whole
    rows, columns = problem.extents[row], problem.extents[column]
    if rows != columns or not problem.summed:
        return
    if not isinstance(rows, int) or rows > MOST_BANDS * BAND:
        counter, count = problem.fresh(f"band_{row}"), problem.fresh(f"rows_{row}")
        start, length = variable(counter), variable(count)
        band = solve(square.part(row, start, length, BAND).part(column, 0, start + length))
        clamp = Let(count, "smaller", rows - start, BAND)
        cycles = 0.6 * whole.cycles
        label = f"the lower triangle in bands of {BAND}; {band.label}"
        yield Schedule(
            label, cycles, lambda: (Loop(counter, 0, rows, BAND, (clamp, *band.steps())),)
        )
        return
    heights = {PATCH * ceil_div(rows, PATCH * count) for count in range(2, MOST_BANDS + 1)}
    for height in sorted(h for h in heights if h < rows):
        spans = [(top, min(height, rows - top)) for top in range(0, rows, height)]
        bands = [solve(square.part(row, top, n).part(column, 0, top + n)) for top, n in spans]
        yield _joined(f"the lower triangle in bands of {height}; {bands[-1].label}", bands)


def _joined(label: str, plans: list[Schedule]) -> Schedule:
    def steps() -> Block:
        return tuple(step for plan in plans for step in plan.steps())

    return Schedule(label, sum(plan.cycles for plan in plans), steps)


def mirror(
    source: View, view: View, extents: Mapping[str, Number], solve: Solve, small: bool = False
) -> Schedule:
    """Copy the lower triangle of the last two letters into the upper.

    `source` and `view` are one operand, as it is read and as it is written.
    """
    *batch, row, column = extents
    turned = {**view.strides, row: view.strides[column], column: view.strides[row]}
    dtype = view.dtype.working
    whole = Problem(extents, (source,), replace(view, strides=turned), "mul", "add", dtype, dtype)
    size = extents[row]

    def copy(here: Problem, top: Number, rows: Number, left: Number, columns: Number) -> Schedule:
        part = here.part(row, top, rows).part(column, left, columns)
        return solve(replace(part, extents={**part.extents, **dict.fromkeys(batch, 1)}))

    def corner(here: Problem, top: Number, rows: int) -> list[Schedule]:
        """Within a patch on the diagonal, an element at a time."""
        return [copy(here, top + r, 1, top + c, 1) for r in range(rows) for c in range(r)]

    def written_out(here: Problem, size: int) -> Schedule:
        plans = []
        for top in range(0, size, PATCH):
            rows = min(PATCH, size - top)
            plans += [copy(here, top, rows, 0, top)] if top else []
            plans += corner(here, top, rows)
        return _joined("", plans)

    def looped(here: Problem) -> Block:
        top_name, line_name, count = map(here.fresh, ("patch", "line", "lines"))
        top, line = variable(top_name), variable(line_name)
        left = branch([Test("at_least", top, 1)], copy(here, top, variable(count), 0, top).steps)
        inside = Loop(
            line_name, 1, variable(count), 1, copy(here, top + line, 1, top, line).steps()
        )
        clamp = Let(count, "smaller", size - top, 2 * PATCH)
        return (Loop(top_name, 0, size, 2 * PATCH, (clamp, *left, inside)),)

    def one(here: Problem) -> Block:
        if small:
            name = here.fresh("line")
            return (
                Loop(name, 1, size, 1, copy(here, variable(name), 1, 0, variable(name)).steps()),
            )
        if isinstance(size, int) and size <= MOST_PATCHES * PATCH:
            return written_out(here, size).steps()
        return looped(here)

    cycles = whole.typical(extents) / 4
    return Schedule("mirrored", cycles, lambda: nest(whole, batch, one))
