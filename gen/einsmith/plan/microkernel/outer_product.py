"""The outer-product micro-kernel, as in BLIS: vectors run along a letter of the output, and each
step multiplies broadcast elements of one input by a row of the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import even_runs, nest, repeat
from einsmith.plan.ir.numbers import variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Parameter, Schedule, parameters, ranked
from einsmith.plan.ir.steps import Block, Column, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel import forwarding, streams
from einsmith.plan.microkernel.micro_panels import MicroPanels
from einsmith.plan.microkernel.packing import Packing, packings
from einsmith.plan.microkernel.rows import Layout, fixed_row, layouts, run_time_row, tails
from einsmith.plan.microkernel.tiler import Tiler


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    machine = solve.machine
    for lane, vector in _axes(problem, machine):
        for tail, row in product(
            tails(problem, lane, vector, machine), _row_letters(problem, lane)
        ):
            letters = [row, lane, *problem.summed]
            for packing in packings(problem, machine, letters, lane, vector, tail):
                yield from _schedules(problem, solve, row, packing)


def cheapest(problem: Problem, solve: Solver) -> Schedule:
    return ranked(candidates(problem, solve))[0]


def _axes(problem: Problem, machine: Machine) -> Iterator[tuple[str | None, Vector]]:
    """The letters along which lanes might run, each with the vectors that suit it."""
    output, vectors = problem.output, machine.vectors(problem)
    innermost = problem.innermost
    if output.padded:
        yield innermost, next(v for v in vectors if v.lanes == output.padded)
        return
    if vectors[1:] and streams.stores_split_lines(problem, machine, vectors[0]):
        vectors = vectors[1:]
    contiguous = False
    for lane in problem.free:
        reads = any(view.runs_along(lane) for view in problem.inputs)
        if lane == innermost or (reads and problem.summed):
            extent = problem.bound(lane) or 1 << 30
            snug = [v for v in vectors if v.lanes < 2 * extent or v is vectors[-1]]
            for vector in (
                snug[: 1 if extent >= _searched(problem) * snug[0].lanes else 2] if snug else ()
            ):
                forms = {machine.read_form(view, lane, vector) for view in problem.inputs}
                if machine.small and (lane != innermost or "lanes" in forms or extent <= 3):
                    continue
                contiguous |= lane == innermost and "lanes" not in forms and extent > 3
                yield lane, vector
    if not contiguous:
        yield innermost or next(reversed(problem.free), None), Vector(problem.work)


def _searched(problem: Problem) -> int:
    """The vectors in a row, below which narrower ones are weighed too."""
    return heuristics.SEARCHED_TAIL_VECTORS if problem.summed else 2


def _row_letters(problem: Problem, lane: str | None) -> list[str | None]:
    """The letter for a tile's rows, if they would share loads or hide a short row's latency."""
    others = [x for x in problem.free if x != lane]
    streamed = [view for view in problem.inputs if lane in view.strides]
    sharing = [x for x in others if any(x not in view.strides for view in streamed)]
    if sharing and problem.summed:
        return [max(reversed(sharing), key=lambda x: min(problem.typical([x]), 12))]
    return [others[-1] if others and problem.typical([lane]) <= 32 else None]


def _cuts(tiler: Tiler, tail: Column | None) -> Iterator[tuple[MicroPanels, Layout]]:
    """The layouts of a row. Where rows can overrun, masked stores are a choice too."""
    panels = MicroPanels(tiler)
    for layout in layouts(panels, tail):
        yield panels, layout
        if tiler.step and tiler.machine.target.masks and panels.overruns(layout[-1][0]):
            yield MicroPanels(tiler, may_overrun=False), layout


def _schedules(
    problem: Problem, solve: Solver, row: str | None, packing: Packing
) -> Iterator[Schedule]:
    lane, vector = packing.lane, packing.vector
    outer = [x for x in problem.free if x not in (row, lane)]
    packed = packing.views(problem)
    steps = problem.summed[-1:] if problem.ordered else problem.summed
    steps = [x for x in reversed(steps) if x not in problem.gathered]
    step = max(steps, key=lambda x: problem.typical([x]), default=None)
    tiler = Tiler(packed, solve.machine, vector, row, lane, step)
    invariant = all(x not in problem.inputs[i].strides for i in packing.indices for x in outer)
    repeats = problem.typical(outer)
    pack_cycles = packing.cycles(problem, solve) * (1 if invariant else repeats)

    by_rows = (view for view in (*problem.inputs, problem.output) if view.runs_along(lane))
    pack_cycles += forwarding.between_stages(problem, solve.machine, vector, *by_rows)

    for panels, layout in _cuts(tiler, packing.tail):
        heights = [panels.height(columns) for columns, _ in layout]
        if not all(most for _, most in heights):
            continue
        cycles = sum(c * count for (c, _), (_, count) in zip(heights, layout, strict=True))
        correction = 1 if vector.width else solve.machine.cpu.scalar_tile_factor
        cycles *= _cache_penalty(panels.tiler, layout) * correction
        cycles += _scattered_stores(panels) / repeats
        if _waits_for_its_tail(problem, layout, solve.machine):
            cycles = forwarding.between_turns(solve.machine, cycles)
        elif outer and problem.accumulate != 0 and _is_masked(problem, layout, solve.machine):
            cycles += forwarding.wait(solve.machine)  # the mask reaches into the next item
        yield Schedule(
            "outer-product micro-kernel",
            _parameters(panels, layout, heights[-1][1], packing),
            cycles=cycles * repeats + pack_cycles,
            body=(_OuterProduct(problem, panels, layout, outer, packing, invariant, solve),),
            short_vectors=vector.width <= 16 and not packing.indices,
        )


@dataclass(frozen=True)
class _OuterProduct(ir.Deferred):
    problem: Problem
    panels: MicroPanels
    layout: Layout
    outer: list[str]  # the letters of the loops around the tiles
    packing: Packing
    packs_once: bool  # outside those loops, since what is packed does not move with them
    solve: Solver

    def outline(self) -> Block:
        problem, outer, packing, solve = self.problem, self.outer, self.packing, self.solve
        if self.packs_once:
            return packing.around(problem, solve, lambda here: nest(here, outer, self._across))
        return nest(problem, outer, lambda here: packing.around(here, solve, self._across))

    def _across(self, here: Problem) -> Block:
        """The micro-panels. Each would walk down the output in a narrow strip, so where the stores
        are most of the work, they go in bands of rows that are one tile high."""
        tiler, (widest, count) = self.panels.tiler, self.layout[0]
        row, height = tiler.row or "", self.panels.height(widest)[1]
        several = count > 1 or len(self.layout) > 1
        if not (several and streams.is_shallow(tiler.problem, tiler.machine) and row):
            return self._panels(here)
        extent, counter = here.extents[row], here.fresh(f"top_{row}")
        if not isinstance(extent, int):
            name = here.fresh(f"rows_{row}")
            band = self._panels(here.part(row, variable(counter), variable(name), height))
            clamp = ir.Let(name, "smaller", extent - variable(counter), height)
            return (ir.Loop(counter, 0, extent, height, (clamp, *band)),)
        whole, left = divmod(extent, height)
        bands = repeat(counter, 0, whole, height, lambda n: self._panels(here.part(row, n, height)))
        return bands + (self._panels(here.part(row, extent - left, left)) if left else ())

    def _panels(self, here: Problem) -> Block:
        if isinstance(here.extent(self.packing.lane), int):
            return fixed_row(here, self.panels, self.layout)
        return run_time_row(here, self.panels, self.layout[0][0])


def _cache_penalty(tiler: Tiler, layout: Layout) -> float:
    """A micro-panel walks down its operand. If that misses the cache, narrow ones miss more."""
    problem, cpu = tiler.problem, tiler.machine.cpu
    panels = sum(count for _, count in layout)
    largest = max(problem.typical(v.strides) * v.dtype.size for v in problem.views)
    if panels <= 1 or largest <= cpu.l1_bytes or not (tiler.row or tiler.step):
        return 1
    return 1 + 0.1 / len(layout[0][0])


def _is_masked(problem: Problem, layout: Layout, machine: Machine) -> bool:
    partial = layout[-1][0][-1].used is not None
    return partial and machine.target.masks and not problem.output.padded


def _waits_for_its_tail(problem: Problem, layout: Layout, machine: Machine) -> bool:
    """Whether it is one turn of a loop over a sum, and loads a masked or overlapping tail that the
    turn before has stored. Neither is forwarded to the load."""
    tail = layout[-1][0][-1]
    overlaps = tail.offset != tail.packed_offset
    return (_is_masked(problem, layout, machine) or overlaps) and not isinstance(
        problem.accumulate, int
    )


def _scattered_stores(panels: MicroPanels) -> int:
    """What it costs if each lane goes to a cache line of its own, in a large output."""
    tiler = panels.tiler
    output, machine = tiler.problem.output, tiler.machine
    stride, elements = output.strides.get(tiler.column or ""), tiler.problem.typical(output.strides)
    apart = not isinstance(stride, int) or stride * output.dtype.size >= machine.cpu.line_bytes
    large = elements * output.dtype.size > machine.cpu.l1_bytes and not output.scratch
    return (
        elements * machine.cpu.scattered_store_cycles * (apart and large and tiler.vector.width > 0)
    )


def _parameters(
    panels: MicroPanels, layout: Layout, most: int, packing: Packing
) -> dict[str, Parameter]:
    tiler, columns = panels.tiler, layout[-1][0]
    rows = even_runs(tiler.problem.typical([tiler.row]), most)[-1][0]
    widths = "+".join(dict.fromkeys(str(len(columns)) for columns, _ in layout))
    last = columns[-1]
    tail = {}
    if last.used is not None:
        tail = {"overrunning_rows" if panels.overruns(columns) else "partial_tail": True}
    elif last.offset != last.packed_offset:
        tail = {"overlapping_tail": True}
    elif last.width != tiler.vector.width:
        tail = {"narrower_tail": True}
    return parameters(
        type=str(tiler.vector),
        along=tiler.column,
        tile=f"{rows}x{widths}",
        **tail,
        **tiler.unrolling(panels.tile(rows, columns)[1]),
        packed=packing.operands,
    )
