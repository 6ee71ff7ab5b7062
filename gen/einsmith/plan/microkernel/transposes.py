"""In-register transposes, for a copy whose source and output are contiguous along other letters."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import each, lazy_branch, nest, repeat
from einsmith.plan.ir.names import OUTPUT, operand_name
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel import outer_product
from einsmith.plan.microkernel.ssa import CostedBlock


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    return (x.schedule() for x in _transposes(problem, solve))


def prefetched(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """For an output that is too large for the L1 cache, and has too many rows for the hardware to
    prefetch. Stores that miss wait for one another, and so take most of the time."""
    output, target, cpu = problem.output, solve.machine.target, solve.machine.cpu
    large = 2 * problem.capacity(problem.free) * output.dtype.size > cpu.l1_bytes
    if not (large and target.big_core) or output.scratch or output.padded:
        return
    for plain in _transposes(problem, solve):
        whole_lines = problem.capacity([plain.lane]) * output.dtype.size >= cpu.line_bytes
        if whole_lines and problem.capacity([plain.across]) > cpu.blocked_streams:
            rival = plain.schedule()
            cycles = rival.cycles * cpu.prefetched_transpose_factor
            body = (_Prefetched(plain),)
            yield Schedule("prefetched transpose", rival.parameters, (), cycles, body)


def _transposes(problem: Problem, solve: Solver) -> Iterator["_Transpose"]:
    machine = solve.machine
    is_copy = not (problem.summed or problem.epilogue_ops) and problem.accumulate == 0
    if not is_copy or len(problem.inputs) != 1 or machine.small:
        return
    source, output, lane = problem.inputs[0], problem.output, problem.innermost
    across = next((x for x in problem.free if source.runs_along(x)), None)
    if across is None or lane is None or across == lane or lane not in source.strides:
        return
    for vector in machine.vectors(problem):
        fits = vector.lanes == output.padded or problem.typical([lane]) >= vector.lanes
        readable = machine.read_form(source, across, vector) != "lanes"
        if fits and readable and problem.work == problem.accumulator:
            yield _Transpose(problem, solve, vector, lane, across)
            if machine.cpu.wide_shuffle_cost <= 1 or output.padded:
                return


@dataclass(frozen=True)
class Patch:
    """Transposes 16 bytes from each of a vector's worth of rows.

    Each 16-byte block is loaded from its own row, so that no shuffle crosses blocks.
    """

    ssa: CostedBlock
    vector: Vector
    load: Callable[[int], Value]  # the 16 bytes of a row
    _made: dict[tuple[int, int], Value] = field(default_factory=dict)

    def column(self, index: int) -> Value:
        """That element of every row."""
        return self._value(self.vector.block, index)

    def _value(self, stage: int, index: int) -> Value:
        """A stage interleaves vectors n and n + block / 2, low lanes then high."""
        lanes, block = self.vector.lanes, self.vector.block
        if stage == 1:
            return self.ssa.join([self.load(index + start) for start in range(0, lanes, block)])
        if (stage, index) not in self._made:
            first, second = (self._value(stage // 2, index // 2 + n) for n in (0, block // 2))
            base = index % 2 * block // 2
            order = [
                start + base + n // 2 + n % 2 * lanes
                for start in range(0, lanes, block)
                for n in range(block)
            ]
            self._made[stage, index] = self.ssa.shuffle(first, second, order)
        return self._made[stage, index]


@dataclass(frozen=True)
class _Transpose(ir.Deferred):
    problem: Problem
    solve: Solver
    vector: Vector
    lane: str  # along which the output is contiguous
    across: str  # and the source

    @cached_property
    def shape(self) -> tuple[int, int]:
        """A patch's extents along `lane` and `across`."""
        extent, depth = self.problem.extents[self.across], self.vector.block
        rows = min(self.vector.lanes, self.problem.typical([self.lane]))
        return rows, min(depth, extent) if isinstance(extent, int) else depth

    @property
    def _patches(self) -> int:
        extents = (self.problem.typical([x]) for x in (self.lane, self.across))
        return math.prod(map(ceil_div, extents, self.shape))

    @property
    def outer(self) -> list[str]:
        return [x for x in self.problem.free if x not in (self.lane, self.across)]

    def _shuffles(self, problem: Problem, skip: int = 0) -> CostedBlock:
        """Transpose one patch into vectors of the output, and store all but the first `skip`."""
        machine, vector, lane, across = self.solve.machine, self.vector, self.lane, self.across
        source, output, (rows, depth) = problem.inputs[0], problem.output, self.shape
        ssa, block, narrow = CostedBlock(machine), vector.block, Vector(vector.dtype, 16)
        name, form = operand_name(0), machine.read_form(source, across, narrow)
        count = depth if depth < block else None

        def load(row: int) -> Value:
            index = min(row, rows - 1) * source.strides[lane]
            return ssa.read(source, ir.Load(name, form, narrow, index, count))

        epilogue = machine.epilogue(problem, lane, vector.width)
        patch = Patch(ssa, vector, load)
        results = {index: patch.column(index) for index in range(skip, depth)}
        for index, result in results.items():
            ssa.store(result, output, epilogue, index * output.strides[across], vector.lanes)
        return ssa

    def patch(self, here: Problem, skip: int = 0) -> Block:
        source = ir.Bind(operand_name(0), here.inputs[0])
        output = ir.Bind(OUTPUT, here.output, writable=True)
        return (ir.Scope((source, output, *self._shuffles(here, skip).steps)),)

    def schedule(self) -> Schedule:
        cpu = self.solve.machine.cpu.at(self.vector.width)
        cycles = self._shuffles(self.problem).work.cycles(cpu)
        cycles = cycles * self._patches * self.problem.typical(self.outer)
        tile = "{}x{}".format(*self.shape)
        chosen = parameters(type=str(self.vector), along=self.lane, tile=tile)
        return Schedule("in-register transpose", chosen, (), cycles, (self,))

    def outline(self) -> Block:
        problem, lane, across = self.problem, self.lane, self.across
        (rows, depth), few = self.shape, self._patches <= heuristics.UNROLLED_TRANSPOSES
        along_rows = partial(_clamped, letter=across, size=depth, few=few, body=self.patch)

        def sweep(here: Problem) -> Block:
            return _clamped(here, lane, rows, few, lambda p, _: along_rows(p))

        # A run-time extent may be less than one patch.
        least = ((lane, rows), (across, depth))
        tests = [ir.Test("at_least", problem.extents[x], n) for x, n in least]
        return lazy_branch(tests, lambda: nest(problem, self.outer, sweep), self.smaller)

    def smaller(self) -> Block:
        """For less than a patch: patches of 16 bytes, or else no transposes."""
        problem, narrow = self.problem, Vector(self.vector.dtype, 16)
        if not isinstance(problem.extents[self.lane], int) and self.vector.width > 16:
            form = self.solve.machine.read_form(problem.inputs[0], self.across, narrow)
            if (
                narrow.lanes > 2
                and form != "lanes"
                and narrow in self.solve.machine.vectors(problem)
            ):
                return (replace(self, vector=narrow),)
        if problem.output.scratch:  # it is small, and may be padded
            return (outer_product.cheapest(problem, self.solve),)
        return nest(problem, self.outer, self._by_elements)

    def _by_elements(self, problem: Problem) -> Block:
        """For a plane with one very short side, such as the channels of a signal. The loop along
        its long side is the inner one."""
        lane, across = self.lane, self.across
        plane = replace(problem, extents={x: problem.extents[x] for x in (lane, across)})
        plane = plane.with_views(lambda view: view.without(self.outer))
        short_lane = ir.Test("at_least", self.shape[0] - 1, problem.extents[lane])
        return lazy_branch(
            [short_lane],
            partial(_strided_copies, plane, lane, across, self.solve),
            partial(_strided_copies, plane, across, lane, self.solve),
        )


def _strided_copies(plane: Problem, short: str, long: str, solve: Solver) -> Block:
    """Blocks of the long letter, so that each cache line is still near for the next short index."""
    start, count = (plane.fresh(f"{x}_{long}") for x in ("piece", "length"))
    extent, size = plane.extents[long], heuristics.STRIDED_COPY_ELEMENTS
    is_one_block = isinstance(extent, int) and extent <= size
    part = plane if is_one_block else plane.part(long, variable(start), variable(count), size)
    copies = each(part, short, lambda x: outer_product.cheapest(x.simplified(), solve))
    if is_one_block:  # gcc would warn of remainder loops that never run
        return (copies,)
    clamp = ir.Let(count, "smaller", extent - variable(start), size)
    return (ir.Loop(start, 0, extent, size, (clamp, copies)),)


@dataclass(frozen=True)
class _Prefetched(ir.Deferred):
    """Fills one cache line in each of a band of the output's rows, and prefetches the next."""

    plain: _Transpose

    @cached_property
    def _span(self) -> int:
        """The elements along the lane of the patches that make up a line."""
        problem, (rows, _) = self.plain.problem, self.plain.shape
        line = self.plain.solve.machine.cpu.line_bytes // problem.output.dtype.size
        return max(1, min(line, problem.typical([self.plain.lane])) // rows) * rows

    def outline(self) -> Block:
        plain, problem = self.plain, self.plain.problem
        least = ((plain.lane, self._span), (plain.across, plain.shape[1]))
        tests = [ir.Test("at_least", problem.extents[x], n) for x, n in least]
        return lazy_branch(tests, self._planes, plain.smaller)

    def _planes(self) -> Block:
        """If a plane is small, its rows have few lines to come, so the next plane is prefetched."""
        plain, problem = self.plain, self.plain.problem
        size = problem.capacity([plain.lane, plain.across]) * problem.output.dtype.size
        if not plain.outer or 4 * size > plain.solve.machine.cpu.l1_bytes:
            return nest(problem, plain.outer, lambda p: self._plane(p, p.output, 2 * self._span))
        *outer, letter = plain.outer

        def planes(start: Problem) -> Block:
            counter, coming = start.fresh(f"i_{letter}"), start.fresh(f"next_{letter}")
            extent, here = start.extents[letter], start.at({letter: variable(counter)})
            body = self._plane(here, start.output.at({letter: variable(coming)}), self._span)
            clamp = ir.Let(coming, "smaller", variable(counter) + 1, extent - 1)
            return (ir.Loop(counter, 0, extent, 1, (clamp, *body)),)

        return nest(problem, outer, planes)

    def _plane(self, problem: Problem, coming: View, distance: int) -> Block:
        """Prefetch from `coming`, at the last of the next `distance` elements along the lane."""
        lane, across, (rows, depth) = self.plain.lane, self.plain.across, self.plain.shape
        length, height, span = problem.extents[lane], problem.extents[across], self._span
        band, stop, j, row = (problem.fresh(f"{x}_{across}") for x in ("band", "end", "i", "first"))
        i, column, ahead = (problem.fresh(f"{x}_{lane}") for x in ("i", "first", "ahead"))
        # The last patch along each letter overlaps the one before.
        body: Block = (ir.Let(row, "smaller", variable(j), height - depth),)
        for n in range(depth):
            body += (ir.Prefetch(coming.at({across: variable(row) + n, lane: variable(ahead)})),)
        for n in range(0, span, rows):
            body += self.plain.patch(
                problem.at({across: variable(row), lane: variable(column) + n})
            )
        body = (
            ir.Let(column, "smaller", variable(i), length - span),
            ir.Let(ahead, "smaller", variable(i) + distance - 1, length - 1),
            ir.Loop(j, variable(band), variable(stop), depth, body),
        )
        clamp = ir.Let(stop, "smaller", variable(band) + heuristics.DEFAULT_BLOCK, height)
        lines = ir.Loop(i, 0, length, span, body)
        return (ir.Loop(band, 0, height, heuristics.DEFAULT_BLOCK, (clamp, lines)),)


def _clamped(
    problem: Problem, letter: str, size: int, few: bool, body: Callable[[Problem, int], Block]
) -> Block:
    """Cover a letter with pieces of `size`. The last overlaps, and `body` is told by how much."""
    extent, counter = problem.extents[letter], problem.fresh(f"i_{letter}")

    def piece(index: Number, overlap: int = 0) -> Block:
        return body(problem.at({letter: index}), overlap)

    if not isinstance(extent, int):
        bodies = ((size, piece(variable(counter))),)
        return (ir.SplitLoop(counter, extent, bodies, piece(extent - size)),)
    whole, left = divmod(extent, size)
    if few:
        steps = tuple(step for n in range(whole) for step in piece(n * size))
    else:
        steps = repeat(counter, 0, whole, size, piece)
    return steps + (piece(extent - size, size - left) if left else ())
