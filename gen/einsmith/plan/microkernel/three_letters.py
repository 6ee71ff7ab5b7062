"""A register tile over three letters of the output: its rows, its columns and its lanes.

An outer-product tile has its columns and its lanes along one letter. That shares too few loads if
the letter is only a vector or so long, and none along the columns if both inputs have it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product as choices

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import cover, even_runs, nest, repeat
from einsmith.plan.ir.names import accumulator_name
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import groups
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Column, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.tile import TileBuilder
from einsmith.plan.microkernel.tiler import Shape, Tiler


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    machine, lane = solve.machine, problem.innermost
    if machine.small or not lane or len(problem.free) < 3 or problem.resumes:
        return
    is_deep = problem.typical(problem.summed) >= heuristics.THREE_LETTER_TERMS
    if not (is_deep and (found := groups(problem))):
        return
    if problem.output.padded or any(view.strides for view in problem.epilogue_operands):
        return
    rows, columns = (
        [x for x in letters if x != lane and problem.typical([x]) >= heuristics.THREE_LETTER_SIDE]
        for letters in (found.m, found.n)
    )
    vectors, extent = machine.vectors(problem), problem.typical([lane])
    if not (rows and columns and vectors):
        return
    # Two vectors are columns enough for an outer product, unless its sums come in short pieces.
    if lane in found.n and extent > min(2, len(problem.summed)) * vectors[0].lanes:
        return
    vector = next((v for v in reversed(vectors) if v.lanes >= extent), vectors[0])
    step = max(reversed(problem.summed), key=lambda x: problem.typical([x]))
    step = problem.summed[-1] if problem.ordered else step
    row = next((x for x in rows if problem.inputs[found.a].runs_along(x)), rows[0])
    tiles = _Tiles(Tiler(problem, machine, vector, row, columns[0], step, across=lane))
    forms = {tiles.epilogue.read, tiles.epilogue.write}
    if "lanes" in forms or not tiles.tiler.counts_at_run_time:
        return
    # The loops that move a go innermost, so that a tile's columns of b stay in the cache. But if
    # a has the lanes too, it is too large to pass by once for each vector and each few columns.
    others = [x for x in problem.free if x not in (row, columns[0], lane)]
    inner = [x for x in others if x in found.m and lane in found.n]
    outer = [x for x in others if x not in inner]
    for width in heuristics.THREE_LETTER_COLUMNS:
        if not (height := tiles.tiler.most_rows(tiles.columns(width, None))):
            continue
        runs = (
            even_runs(problem.typical([row]), height),
            even_runs(problem.typical(columns[:1]), width),
        )
        cycles = sum(tiles.best(r, c)[0] * down * along for (r, down), (c, along) in choices(*runs))
        cycles *= ceil_div(extent, vector.lanes) * problem.typical(others)
        r, c = (sizes[-1][0] for sizes in runs)
        chosen = parameters(type=str(vector), along=lane, rows=row, columns=columns[0])
        chosen |= parameters(tile=f"{r}x{c}", **tiles.tiler.unrolling(tiles.best(r, c)[1]))
        body = (_Nest(tiles, height, width, outer, inner),)
        yield Schedule("three-letter micro-kernel", chosen, (), cycles, body)


@dataclass(frozen=True)
class _Tiles:
    tiler: Tiler
    _best: dict[tuple[int, int], tuple[float, Shape]] = field(default_factory=dict)

    @property
    def epilogue(self) -> ir.Epilogue:
        tiler = self.tiler
        return tiler.machine.epilogue(tiler.problem, tiler.lane, tiler.vector.width, tiler.row)

    def columns(self, count: int, used: Number | None) -> tuple[Column, ...]:
        return tuple(Column(j, j, self.tiler.vector.width, used) for j in range(count))

    def best(self, rows: int, columns: int) -> tuple[float, Shape]:
        if (rows, columns) not in self._best:
            tiler = self.tiler
            used = tiler.problem.typical([tiler.lane]) % tiler.vector.lanes or None
            write = tiler.machine.write_work(tiler.problem.output, "vector", tiler.vector, used)
            stores = Work().plus(write, rows * columns)
            self._best[rows, columns] = tiler.best(rows, self.columns(columns, used), stores)
        return self._best[rows, columns]

    def tile(self, here: Problem, rows: int, columns: int, used: Number | None) -> Block:
        """`used` counts the lanes, if not all hold sums."""
        tiler, strides = self.tiler, here.output.strides
        down, along = (strides[x or ""] for x in (tiler.row, tiler.column))
        type = Vector(here.accumulator, tiler.vector.width)
        results = []
        for i, j in choices(range(rows), range(columns)):
            value, index = ir.Value(accumulator_name(i, j), type), i * down + j * along
            results.append(ir.Result(value, index, used, i, 0, used))
        store = ir.StoreTile(self.epilogue, tuple(results), None, 1)
        shape = self.best(rows, columns)[1]._replace(columns=self.columns(columns, used))
        return (TileBuilder(tiler, here, shape).build((store,)),)


@dataclass(frozen=True)
class _Nest(ir.Deferred):
    tiles: _Tiles
    height: int
    width: int
    outer: list[str]  # the letters of the loops around the lanes
    inner: list[str]  # and of those between the columns and the rows

    def outline(self) -> Block:
        return nest(self.tiles.tiler.problem, self.outer, self._lanes)

    def _lanes(self, problem: Problem) -> Block:
        lane, lanes = self.tiles.tiler.lane or "", self.tiles.tiler.vector.lanes
        extent, counter = problem.extents[lane], problem.fresh(f"i_{lane}")

        def vector(start: Number, used: Number | None = None) -> Block:
            return self._plane(problem.at({lane: start}), used)

        if not isinstance(extent, int):
            at = variable(counter)
            return (ir.SplitLoop(counter, extent, ((lanes, vector(at)),), vector(at, extent - at)),)
        whole, left = divmod(extent, lanes)
        last = vector(extent - left, left) if left else ()
        return repeat(counter, 0, whole, lanes, vector) + last

    def _plane(self, problem: Problem, used: Number | None) -> Block:
        """All the rows and columns, for one vector of lanes."""
        tiles, tiler = self.tiles, self.tiles.tiler

        def panel(start: Problem, columns: int) -> Block:
            def tile(here: Problem, rows: int) -> Block:
                return tiles.tile(here, rows, columns, used)

            return nest(start, self.inner, lambda p: cover(p, tiler.row, self.height, tile, "ends"))

        return cover(problem, tiler.column, self.width, panel, "ends")
