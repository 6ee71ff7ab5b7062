"""Plan a layer. Its shape settles the tiles, so that a model of many layers builds quickly."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from einsmith.plan.constants.layouts import as_it_is, swapped
from einsmith.plan.gemm.prepacked import cut_in_two
from einsmith.plan.gemm.quantised.input_tile import Widened, widened
from einsmith.plan.gemm.quantised.recognise import Layer, layer_of
from einsmith.plan.gemm.quantised.sharing import shared
from einsmith.plan.gemm.quantised.weights import packed
from einsmith.plan.ir.indexing import Indexing
from einsmith.plan.ir.loops import nest, repeat
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn, parameters
from einsmith.plan.ir.steps import Block, Deferred
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.outer_product import Columns, MicroPanels, whole_columns
from einsmith.plan.microkernel.tiler import Tiler
from einsmith.plan.transform.blocking import blocked


def applies(problem: Problem, machine: Machine) -> bool:
    layer = layer_of(problem, machine)
    band = layer and widened(problem, layer, machine.target)
    return bool(layer and band and (band.run or layer.is_depthwise))


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    machine, target = solve.machine, solve.machine.target
    if (layer := layer_of(problem, machine)) and (band := widened(problem, layer, target)):
        lean = replace(
            target,
            unroll_limit=min(target.unroll_limit, machine.cpu.quantised_unroll_limit),
            big_core=False,
        )
        yield _Planner(layer, band, replace(machine, target=lean), solve).plan(problem)


@dataclass(frozen=True)
class _Planner:
    layer: Layer
    band: Widened
    machine: Machine
    solve: Solve

    def plan(self, problem: Problem) -> Schedule:
        if tap := next((view for view in problem.epilogue_operands if view.entries), None):
            return as_it_is(problem, tap, self.plan)
        layer = self.layer
        panels, left = divmod(problem.typical([layer.lane]), heuristics.WEIGHT_PANEL_LANES)
        if panels > 1 and not left and layer.vector.width and not layer.is_depthwise:
            problem = cut_in_two(
                problem, layer.lane, f"{layer.lane}_panel", panels, heuristics.WEIGHT_PANEL_LANES
            )
        weights = packed(problem, layer, self.band.run)
        problem = swapped(problem, layer.views(problem)[1], weights.view)
        plan = shared(problem, self.machine, self._banded)
        return plan.after(weights)

    def _banded(self, problem: Problem) -> Schedule:
        band, data = self.band, self.layer.views(problem)[0]
        if not band.sizes:
            return self._tiles(self._grouped(problem, replace(data, indexing=Indexing())))
        plans = [self._blocks(problem, band.cut)]
        if data.indexing or band.overruns:
            plans.insert(0, self.solve(band.clearing()))
        return in_turn(plans, plans[-1]).after(band.scratch)

    def _blocks(self, problem: Problem, letters: list[str]) -> Schedule:
        if letters:
            size = self.band.sizes[letters[0]]
            return blocked(problem, letters[0], size, lambda part: self._blocks(part, letters[1:]))
        copy, view = self.band.filled(problem)
        copying, tiles = self.solve(copy), self._tiles(self._grouped(problem, view))
        dtype = self.band.scratch.dtype.name
        return in_turn([copying, tiles], tiles.under("widened input tile", dtype=dtype))

    def _grouped(self, problem: Problem, view: View) -> Problem:
        """The problem that a tile sees, with `view` for its data."""
        layer, run, members = self.layer, self.band.run, self.layer.members
        extents = {x: extent for x, extent in problem.extents.items() if x not in run}
        if run:
            extents[run[-1]] = ceil_div(problem.typical(run), members)
            strides = {**view.without(run).strides, run[-1]: members}
            view = replace(
                view, strides=strides, partner=1 if members > 1 else None, members=members
            )
        elif layer.vector.width:
            view = replace(view, dtype=layer.work, padded=layer.vector.lanes)
        problem = swapped(problem, layer.views(problem)[0], view)
        return replace(problem, extents=extents, work=layer.work)

    def _cells(self, problem: Problem, step: str) -> int:
        """The most in a tile. Sums of integers need few, and the finishes want registers too."""
        most = self.machine.target.registers // (2 if self.layer.vector.width else 3)
        strides = self.layer.views(problem)[0].strides
        steps = problem.typical([step])
        slides = any(
            strides.get(self.layer.row or "") == n * strides[step]
            for n in range(1, heuristics.SLIDING_STEPS)
        )
        # In a loop, gcc would carry what one row has read on to the next row's turn, and spill it.
        return (
            min(most, max(4, self.machine.cpu.quantised_unroll_limit // steps)) if slides else most
        )

    def _tiles(self, problem: Problem) -> Schedule:
        """A strip of the weights stays in the cache for all the rows of the band."""
        lane, row, vector = self.layer.lane, self.layer.row, self.layer.vector
        step = max(reversed(problem.summed), key=lambda x: problem.typical([x]))
        strips = MicroPanels(Tiler(problem, self.machine, vector, row, lane, step))
        width = self.machine.target.registers // (4 if problem.typical([row]) < 4 else 8)
        width = max(
            1 + (self.machine.target.registers >= 12),
            min(width, heuristics.WEIGHT_PANEL_LANES // vector.lanes),
        )
        count, left = divmod(problem.typical([lane]), width * vector.lanes)
        *whole, last = whole_columns(vector, ceil_div(left, vector.lanes) or 1)
        rest = (*whole, last._replace(used=left % vector.lanes or None))
        layout = [(whole_columns(vector, width), count), (rest, int(left > 0))]
        layout = [(columns, times) for columns, times in layout if times]
        weights = self.layer.views(problem)[1]
        outer = [x for x in problem.free if x != lane and x in weights.strides]
        inner = [x for x in problem.free if x not in (*outer, lane, row)]

        cells = self._cells(problem, step)

        def height(columns: Columns) -> int:
            most = max(1, min(strips.tiler.most_rows(columns), cells // len(columns)))
            extent = problem.extent(row)
            even = (
                n for n in range(most, most // 2, -1) if isinstance(extent, int) and extent % n == 0
            )
            return next(even, most)

        repeats = problem.typical([*outer, *inner, row])
        cycles = sum(strips.tile(height(c), c)[0] / height(c) * n * repeats for c, n in layout)
        first = layout[0][0]
        chosen = parameters(vector=str(vector), along=lane, tile=f"{height(first)}x{len(first)}")
        tiles = [(columns, height(columns), times) for columns, times in layout]
        body = nest(problem, outer, lambda here: (_Tiles(here, strips, tiles, inner),))
        return Schedule("quantised GEMM", chosen, (), cycles, body)


@dataclass(frozen=True)
class _Tiles(Deferred):
    problem: Problem
    strips: MicroPanels
    layout: list[tuple[Columns, int, int]]  # each kind of micro-panel, its tiles' rows, its count
    inner: list[str]  # the letters of the loops that share one micro-panel

    def outline(self) -> Block:
        lane, lanes = self.strips.tiler.column or "", self.strips.tiler.vector.lanes
        steps: Block = ()
        start, counter = 0, self.problem.fresh(f"i_{lane}")
        for columns, rows, times in self.layout:
            panel = partial(self._panel, lane, columns, rows)
            steps += repeat(counter, start, times, len(columns) * lanes, panel)
            start += times * len(columns) * lanes
        return steps

    def _panel(self, lane: str, columns: Columns, rows: int, index: Number) -> Block:
        there = self.problem.at({lane: index})
        return nest(there, self.inner, lambda p: self.strips.steps(p, columns, rows, "ends"))
