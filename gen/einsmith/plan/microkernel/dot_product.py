"""The dot-product micro-kernel: vectors run along a summed letter. A tile computes several dot
products at once, and they share the shuffles of one horizontal reduction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import product as choices

from einsmith.plan.ir.loops import Remainders, cover, even_runs, nest, step_sizes
from einsmith.plan.ir.names import accumulator_name
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.roles import roles
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Column, Deferred, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.packing import Packing, packings
from einsmith.plan.microkernel.ssa import CostedBlock
from einsmith.plan.microkernel.tile import TileBuilder
from einsmith.plan.microkernel.tiler import Shape, Tiler


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    machine = solve.machine
    vectors = [] if problem.ordered else machine.vectors(problem)
    free: list[str | None] = [None, None, *problem.free]
    column, row = free[-2:]
    for step in problem.summed:
        if step in problem.gathered or not any(view.runs_along(step) for view in problem.inputs):
            continue
        extent = problem.bound(step) or 1 << 30
        snug = [v for v in vectors if v.lanes < 2 * extent or v is vectors[-1]]
        for vector in snug[: 1 if extent >= 2 * vectors[0].lanes else 2] if snug else ():
            shares = column and any(column not in view.strides for view in problem.inputs)
            letters = [column if shares else None, row, *problem.summed]
            for packing in packings(problem, machine, letters, step, vector):
                if not _may_pay(problem, packing, step):
                    continue
                packed = packing.views(problem)
                tiler = Tiler(packed, machine, vector, row, letters[0], step, folded=True)
                fixed = isinstance(problem.extents[step], int) and not machine.small
                if fixed or tiler.counts_at_run_time:
                    yield from _schedules(problem, DotTiles(tiler), packing, solve)


def _may_pay(problem: Problem, packing: Packing, step: str) -> bool:
    """Dot products lose where the output has whole vectors, unless the inputs suit them."""
    transposed = [v for v in problem.inputs if step in v.strides and not v.runs_along(step)]
    wide = problem.typical([problem.innermost]) >= packing.vector.lanes
    if wide and any(problem.innermost in view.strides for view in transposed):
        return False
    short = problem.typical([step]) < 2 * packing.vector.lanes
    return not (wide and short and len(problem.free) > 1 and roles(problem))


@dataclass(frozen=True)
class DotTiles:
    """Covers a problem's outputs with tiles of dot products."""

    tiler: Tiler
    _best: dict[tuple[int, int], tuple[float, Shape]] = field(default_factory=dict)

    def columns(self, count: int) -> tuple[Column, ...]:
        return tuple(Column(j, j, self.tiler.vector.width) for j in range(count))

    def fold(self, problem: Problem, rows: int, columns: int) -> CostedBlock:
        """Reduce the accumulators horizontally to vectors of neighbouring outputs, and store."""
        tiler, output = self.tiler, problem.output
        vector = Vector(problem.accumulator, tiler.vector.width)
        row_stride = output.strides.get(tiler.row or "", 1)
        column_stride = output.strides.get(tiler.column or "", 0)
        runs: list[tuple[Number, list[Value]]] = []
        for j in range(columns):
            if not runs or problem.epilogue_ops or column_stride != rows * row_stride:
                runs.append((j * column_stride, []))
            runs[-1][1].extend(Value(accumulator_name(i, j), vector) for i in range(rows))
        ssa = CostedBlock(tiler.machine)
        epilogue = tiler.machine.epilogue(problem, tiler.row, vector.width, tiler.column)
        for run, (index, cells) in enumerate(runs):
            for start in range(0, len(cells), vector.lanes):
                group = cells[start : start + vector.lanes]
                sums = [(cell, [n] * vector.lanes) for n, cell in enumerate(group)]
                value = ssa.fold(problem.reduction, sums, vector.lanes)
                place = index + start * row_stride
                ssa.store(value, output, epilogue, place, len(group), row_stride, (run, start))
        return ssa

    def tile(self, rows: int, columns: int) -> tuple[float, Shape]:
        if (rows, columns) not in self._best:
            stores = self.fold(self.tiler.problem, rows, columns).work
            self._best[rows, columns] = self.tiler.best(rows, self.columns(columns), stores)
        return self._best[rows, columns]

    def runs(self, letter: str | None, most: int) -> tuple[tuple[int, int], ...]:
        return even_runs(self.tiler.problem.typical([letter]), most)

    def steps(
        self, problem: Problem, rows: int, columns: int, remainders: Remainders = "halves"
    ) -> Block:
        tiler = self.tiler

        def tile(here: Problem, rows: int, columns: int) -> Block:
            stores = tuple(self.fold(here, rows, columns).steps)
            return (TileBuilder(tiler, here, self.tile(rows, columns)[1]).build(stores),)

        def down(here: Problem, body: Callable[[Problem, int], Block]) -> Block:
            return cover(here, tiler.row, rows, body, remainders)

        def across(here: Problem, body: Callable[[Problem, int], Block]) -> Block:
            return cover(here, tiler.column, columns, body, remainders)

        # The longer letter goes outside, so that its operand passes through the cache once.
        if problem.typical([tiler.row]) > problem.typical([tiler.column]):
            return down(problem, lambda p, r: across(p, lambda q, c: tile(q, r, c)))
        return across(problem, lambda p, c: down(p, lambda q, r: tile(q, r, c)))


def _schedules(
    problem: Problem, dots: DotTiles, packing: Packing, solve: Solver
) -> Iterator[Schedule]:
    tiler = dots.tiler
    outer = [x for x in problem.free if x not in (tiler.row, tiler.column)]
    repeats = problem.typical(outer)
    pack_cycles = packing.cycles(problem, solve)
    just_stored = any(view.scratch and tiler.step in view.strides for view in problem.inputs)
    if (packing.indices or just_stored) and problem.typical([tiler.step]) % tiler.vector.lanes:
        pack_cycles += solve.machine.cpu.partial_forwarding_cycles
    sizes = step_sizes(solve.machine.cpu.most_strided_rows)
    heights = {min(n, problem.typical([tiler.row])) for n in sizes}
    widths = range(1, min(heuristics.MOST_DOT_COLUMNS, problem.typical([tiler.column])) + 1)
    for rows, columns in [(1, 1)] if tiler.machine.small else choices(sorted(heights)[-3:], widths):
        if not tiler.fits(Shape(rows, dots.columns(columns))):
            continue
        tiles = list(choices(dots.runs(tiler.row, rows), dots.runs(tiler.column, columns)))
        cycles = sum(dots.tile(r, c)[0] * down * across for (r, down), (c, across) in tiles)
        # The horizontal sums weigh more in a long batch whose sums are each part of one vector.
        tiny = problem.capacity([tiler.step or ""]) < tiler.vector.lanes
        tiny &= problem.typical([tiler.row]) >= heuristics.LEAST_BATCH
        cycles *= solve.machine.cpu.dot_tile_factor if tiler.column or tiny else 1
        (r, _), (c, _) = tiles[-1]
        unrolling = tiler.unrolling(dots.tile(r, c)[1])
        layout = parameters(type=str(tiler.vector), along=tiler.step, tile=f"{r}x{c}")
        yield Schedule(
            "dot-product micro-kernel",
            layout | parameters(**unrolling, packed=packing.operands),
            cycles=(cycles + pack_cycles) * repeats,
            body=(_DotProducts(problem, dots, rows, columns, outer, packing, solve),),
            short_vectors=tiler.vector.width <= 16 and not packing.indices,
        )


@dataclass(frozen=True)
class _DotProducts(Deferred):
    problem: Problem
    dots: DotTiles
    rows: int
    columns: int
    outer: list[str]  # the letters of the loops around the tiles
    packing: Packing
    solve: Solver

    def outline(self) -> Block:
        tiles = partial(self.dots.steps, rows=self.rows, columns=self.columns)
        return nest(self.problem, self.outer, lambda p: self.packing.around(p, self.solve, tiles))
