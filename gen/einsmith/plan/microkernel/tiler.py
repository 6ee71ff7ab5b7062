"""Size register tiles: how they load their inputs, which shapes fit, and what each shape costs.

A tile has rows, and columns of one vector each. Each cell is an accumulator, to which every step
along a summed letter adds one term.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.plan.ir.kpack import PAIR, SHORT, KPack
from einsmith.plan.ir.names import operand_name
from einsmith.plan.ir.numbers import Number, ceil_div, is_multiple
from einsmith.plan.ir.problem import Calculation, Problem, View
from einsmith.plan.ir.schedule import Parameter, parameters
from einsmith.plan.ir.steps import Column, Form, OperandLoad, Prefetch, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.machine.machine import Machine


class Shape(NamedTuple):
    rows: int
    columns: tuple[Column, ...]
    splits: int = 1  # sets of accumulators, which steps use in turn to hide latency

    @property
    def cells(self) -> int:
        return self.rows * len(self.columns)


class Bias(NamedTuple):
    """For products of bytes whose signs are not those of the target's instruction.

    Flipping a byte's top bit and reading it with the other sign adds or subtracts 128, so exactly

        sum of a * b = sum of flip(a) * b - sum of flip(0) * b

    The last sum, the bias, is shared by all the cells that share b.
    """

    load: int  # the input that is flipped
    kpack: Dtype  # in which the target then multiplies


class ByLane(NamedTuple):
    """For a target that multiplies by one lane of a register: load a broadcast input 16 bytes at a
    time, which hold its elements for several steps or rows. A wider vector repeats those bytes."""

    load: int
    form: Form
    along: Literal["step", "row"]
    covered: int = 0  # how many steps or rows fill whole vectors; the rest are broadcast as usual


@dataclass(frozen=True)
class Tiler:
    """Sizes the tiles whose rows, columns and steps follow three given letters of a problem."""

    problem: Problem
    machine: Machine
    vector: Vector
    row: str | None
    column: str | None
    step: str | None
    folded: bool = False  # for dot products: the lanes run along the step, not the column
    lean_below: int = 0  # tiles with fewer rows are seldom run, so their sums are not unrolled
    across: str | None = None  # a letter for the lanes, if they follow neither column nor step
    ahead: tuple[Prefetch, ...] = ()  # in a tile's loop; each goes on by its `bytes` in every step
    _reads: dict[Hashable, Work] = field(default_factory=dict, init=False)

    @property
    def lane(self) -> str | None:
        return self.step if self.folded else self.across or self.column

    @cached_property
    def loads(self) -> tuple[OperandLoad, ...]:
        loads, letters = [], (self.row, self.column, self.step, self.lane)
        for index, view in enumerate(self.problem.inputs):
            row, column, step, lane = (view.strides.get(x or "") for x in letters)
            form = self.machine.read_form(view, self.lane, self.vector)
            strides, padded = (row, column, step, lane or 0), bool(view.padded)
            loads.append(OperandLoad(operand_name(index), form, *strides, padded, view.packed))
        if self.parts == 2:  # the first input is split into parts, which is free for a splat
            loads.sort(key=lambda load: (load.form != "splat", load.row is not None))
        return tuple(loads)

    @cached_property
    def parts(self) -> int:
        """2 if a complex product sums by the real and by the imaginary part of one input apart."""
        problem = self.problem
        pair = problem.is_product and len(problem.inputs) == 2 and self.step is not None
        pair = pair and not problem.ordered
        return 2 if pair and problem.work.kind == "complex" and self.vector.width else 1

    @cached_property
    def _dot_instruction(self) -> bool:
        """Whether the tile uses a dot-product instruction, whose latency is like that of an FMA."""
        work = self.problem.work
        return isinstance(work, KPack) and work != PAIR and self.vector.width > 0

    @cached_property
    def factor_dtype(self) -> Dtype:
        """The dtype of the inputs in registers."""
        return SHORT if self.machine.shortens(self.problem, self.vector) else self.problem.work

    @cached_property
    def bias(self) -> Bias | None:
        """If the signs do not suit the target, the flip that needs the fewest extra sums."""
        work, width = self.problem.work, self.vector.width
        if not (self._dot_instruction and isinstance(work, KPack) and len(self.loads) == 2):
            return None
        if self.machine.instruction(work) == work:
            return None
        flips = [Bias(index, flipped) for index in (0, 1) if (flipped := work.flipped(index))]
        usable = [x for x in flips if self.machine.has("mul", Vector(x.kpack, width))]
        return min(usable, key=lambda x: self.loads[1 - x.load].values(rows=3, columns=2))

    @cached_property
    def _lane_loads(self) -> tuple[ByLane, ...]:
        """The ways to load a broadcast input in whole vectors."""
        problem, vector = self.problem, self.vector
        plain = problem.is_product and len(self.loads) == 2 and self.parts == 1 and not self.bias
        if not (plain and self.step and not self.folded and self.machine.has("madd_lane", vector)):
            return ()
        found, forms = [], ("vector", "resize") if vector.width == 16 else ("vector",)
        fixed = isinstance(problem.extent(self.step), int) and self.steps >= vector.block
        for index, (load, view) in enumerate(zip(self.loads, problem.inputs, strict=True)):
            by_row = self.machine.read_form(view, self.row, vector)
            by_step = self.machine.read_form(view, self.step, vector)
            if load.form == "splat" and by_row in forms:
                found.append(ByLane(index, by_row, "row"))
            elif load.form == "splat" and by_step in forms and fixed:
                found.append(ByLane(index, by_step, "step"))
        return tuple(found)

    @cached_property
    def counts_at_run_time(self) -> bool:
        """Whether the length of a partial vector may be a run-time value."""
        return all(load.form != "lanes" for load in self.loads)

    @cached_property
    def stride(self) -> int:
        """How far one step goes along its letter."""
        return self.vector.lanes if self.folded else 1

    @cached_property
    def steps(self) -> int:
        return ceil_div(self.problem.typical([self.step]), self.stride)

    @cached_property
    def outer_sums(self) -> list[str]:
        return [x for x in self.problem.summed if x != self.step]

    @cached_property
    def strided_scalars(self) -> bool:
        """Whether it loads scalars at a run-time stride, in a loop that gcc must not vectorise."""
        strides = (stride for view in self.problem.inputs for stride in view.strides.values())
        return not self.vector.width and not all(isinstance(stride, int) for stride in strides)

    @cached_property
    def pads(self) -> bool:
        """Whether the zeros that fill a partial step would change the result."""
        problem = self.problem
        keeps_zero = len(problem.inputs) == 1 or problem.operation in ("mul", "add", "sub")
        zero_filled = all(load.form in ("vector", "resize", "zip") for load in self.loads)
        return not (keeps_zero and zero_filled and problem.reduction == "add")

    def by_lane(self, shape: Shape) -> ByLane | None:
        lanes = self.vector.block
        for way in self._lane_loads:
            if way.along == "row" and shape.rows >= lanes:
                return way._replace(covered=shape.rows - shape.rows % lanes)
            held = shape.cells * shape.splits + shape.rows + min(2, len(shape.columns))
            held += self._registers // 10  # gcc needs a few to rename sums after an iteration
            allowed = self.vector.width == 16 or shape.rows <= self.machine.cpu.by_lane_rows
            fits = allowed and held <= self._registers
            if way.along == "step" and fits and lanes % shape.splits == 0:
                return way._replace(covered=self.steps - self.steps % lanes)
        return None

    def period(self, shape: Shape) -> int:
        """The steps in one iteration of the loop."""
        way = self.by_lane(shape)
        return self.vector.block if way and way.along == "step" else shape.splits

    def _biases(self, shape: Shape) -> int:
        """The number of extra accumulators for a `Bias`."""
        other = self.bias and self.loads[1 - self.bias.load]
        return other.values(shape.rows, len(shape.columns)) if other else 0

    def _held(self, shape: Shape, by_column: bool) -> int:
        """The registers that loaded values occupy during a step."""
        held, columns = 0, len(shape.columns)
        for index, load in enumerate(self.loads):
            by_row, by_col = load.row is not None, load.column is not None
            if by_column and by_row and not by_col and columns > 1:
                held += shape.rows * (self.parts if index == 0 else 1)
            elif not by_column and by_col and not by_row and shape.rows * self.parts > 1:
                held += columns
            else:
                held += 1
        return held

    @cached_property
    def _registers(self) -> int:
        """The registers that are left once constants, conversions and unfused ops have theirs."""
        problem = self.problem
        spare = 0 if problem.is_product and problem.work.kind in ("float", "complex") else 1
        converted = any(load.form in ("resize", "zip", "lanes") for load in self.loads)
        spare += 2 * (converted and self.factor_dtype != SHORT)
        spare += self.bias is not None
        if self._dot_instruction and self.machine.target.registers >= 32:
            spare += 1  # gcc copies a sum on its way into the intrinsic's type
        if isinstance(problem.work, KPack) and not self.machine.target.widths:
            spare += problem.work.members  # addresses and unpacked members share these registers
        return self.machine.target.registers - spare - self.folded

    def _room(self, shape: Shape, by_column: bool) -> int:
        """How many splits the registers hold."""
        masks = shape.columns[-1].used is not None
        free = self._registers - masks - self._held(shape, by_column)
        return free // (shape.cells * self.parts + self._biases(shape))

    def by_column(self, shape: Shape) -> bool:
        """Whether a step goes column by column, holding the rows' values in registers. Otherwise
        it goes row by row, and holds the columns'."""
        way = self.by_lane(shape)
        if way and way.along == "step":
            return True
        return self._room(shape, False) < shape.splits <= self._room(shape, True)

    def is_crowded(self, shape: Shape) -> bool:
        return self._registers - shape.cells * shape.splits * self.parts <= 7

    def most_splits(self, shape: Shape) -> int:
        return max(self._room(shape, False), self._room(shape, True), shape.cells == 1)

    def fits(self, shape: Shape) -> bool:
        return self.most_splits(shape) >= shape.splits

    def most_rows(self, columns: tuple[Column, ...]) -> int:
        if self.row is None:
            return 1
        if self.machine.small:  # one tile for all the rows
            extent, worth = self.problem.extents[self.row], self.vector.width and self.step
            even = (n for n in heuristics.SMALL_CODE_TILE_ROWS if is_multiple(extent, n))
            return next((n for n in even if self.fits(Shape(n, columns))), 1) if worth else 1
        fixed = all(isinstance(v.strides.get(self.row, 0), int) for v in self.problem.views)
        most = self.machine.cpu.most_tile_rows if fixed else self.machine.cpu.most_strided_rows
        most = min(most, self.problem.typical([self.row]))
        most = min(most, self._registers // (len(columns) * self.parts)) or 1
        return next((r for r in range(most, 0, -1) if self.fits(Shape(r, columns))), 0)

    def best(self, rows: int, columns: tuple[Column, ...], stores: Work) -> tuple[float, Shape]:
        """The cycles of a tile with the best number of splits, and its shape."""
        shape = Shape(rows, columns)
        step, cpu = self._step_work(shape), self.machine.cpu
        # More chains than keep every port busy gain nothing.
        enough = ceil_div(int(cpu.latency * cpu.arithmetic_ports), shape.cells * self.parts)
        enough = 1 if self.problem.ordered or self.machine.small else enough
        best = self._cycles(shape, step, stores), shape
        most = min(cpu.most_accumulators, self.steps, self.most_splits(shape), enough)
        for splits in range(2, most + 1):
            split = Shape(rows, columns, splits)
            if (cycles := self._cycles(split, step, stores) * (1 + splits / 200)) < best[0]:
                best = cycles, split
        return best

    @cached_property
    def _cell_work(self) -> Work:
        problem, count = self.problem, len(self.problem.inputs)
        if isinstance(problem.work, KPack) and not self.machine.keeps_lanes(problem.work):
            return Work(arithmetic=problem.work.members)
        if self._dot_instruction or self.factor_dtype == SHORT:
            return Work(arithmetic=1)
        if isinstance(problem.work, KPack):
            return Work(arithmetic=self.machine.cpu.arithmetic_ports, simple=1)
        if problem.is_product:
            complex_cost = 4 if problem.work.kind == "complex" and self.parts == 1 else self.parts
            integer_cost = 2 if problem.work.is_integer else 1
            return Work(arithmetic=max(count - 1, 1) * complex_cost * integer_cost)
        joining = 1 if problem.reduction == "add" else 3  # a minimum also looks for NaN
        if isinstance(problem.operation, Calculation):
            fused = (problem.operation.word, problem.reduction) == ("mul", "add")
            return Work(arithmetic=len(problem.words), simple=0 if fused else joining)
        return Work(simple=count - 1 + joining)

    def _step_work(self, shape: Shape) -> Work:
        work, overrun = Work().plus(self._cell_work, shape.cells), self.may_overrun(shape)
        first, last = shape.columns[0], shape.columns[-1]
        if self.bias:
            flips = self.loads[self.bias.load].values(shape.rows, len(shape.columns))
            work = work.plus(self._cell_work, self._biases(shape)).plus(Work(simple=flips))
        way = self.by_lane(shape)
        for load in self.loads:
            times: float = shape.rows if load.row is not None else 1
            if way and load is self.loads[way.load]:
                share = times * way.covered / (shape.rows if way.along == "row" else self.steps)
                whole = self._read(replace(load, form=way.form), first.width, None)
                work, times = work.plus(whole, share / self.vector.block), times - share
            if self.parts == 2 and load is self.loads[0]:
                times *= 2
            full = self._read(load, first.width, None)
            if load.column is None:
                work = work.plus(full, times)
            else:
                work = work.plus(full, times * (len(shape.columns) - 1))
                used = None if load.padded or overrun else last.used
                work = work.plus(self._read(load, last.width, used), times)
        return work

    def slides(self, load: OperandLoad) -> bool:
        """Whether a later step of the sum loads what an earlier one does for other outputs."""
        view, step = self._view(load), load.step
        others = ((view.strides.get(x, 0), self.problem.typical([x])) for x in self.problem.free)
        spans = (range(n, n * extent) for n, extent in others if isinstance(n, int))
        return isinstance(step, int) and any(step in span for span in spans)

    def _view(self, load: OperandLoad) -> View:
        views = enumerate(self.problem.inputs)
        return next(view for index, view in views if operand_name(index) == load.name)

    def _read(self, load: OperandLoad, width: int, used: Number | None) -> Work:
        key = (load.name, load.form, width, used)
        if key not in self._reads:
            vector = Vector(SHORT if self.factor_dtype == SHORT else self.vector.dtype, width)
            self._reads[key] = self.machine.read_work(self._view(load), load.form, vector, used)
        return self._reads[key]

    def _cycles(self, shape: Shape, step: Work, stores: Work) -> float:
        cpu = self.machine.cpu.at(self.vector.width)
        steps = self.steps * self.problem.typical(self.outer_sums)
        merges = (shape.splits * self.parts - 1) * shape.cells
        per_trip = math.inf if self.fully_unrolled(shape) else self.unroll(shape)
        trips = steps / max(per_trip, self.period(shape))
        work = stores.plus(step, steps).plus(Work(simple=merges, overhead=3 + 3 * trips))
        if self.folded and self.pads and self.problem.typical([self.step]) % self.stride:
            work = work.plus(Work(simple=shape.cells))
        chain = steps / shape.splits + shape.splits.bit_length()
        return work.cycles(cpu, self._latency * chain)

    @cached_property
    def _latency(self) -> float:
        """Of adding one term to a sum."""
        problem, cpu = self.problem, self.machine.cpu
        if problem.work.kind in ("float", "complex") or self._dot_instruction:
            return cpu.latency
        if problem.reduction == "add" or not self.vector.width:
            return 1
        # Few targets have a minimum of 64-bit lanes, so it is a comparison and then a blend.
        return 2 * cpu.latency if problem.work.size == 8 else heuristics.EXTREME_LATENCY

    def fully_unrolled(self, shape: Shape) -> bool:
        fixed = isinstance(self.problem.extent(self.step), int)
        if self.machine.small:
            return fixed and self.steps == 1
        weight = 1 if self.counts_at_run_time else self.vector.lanes
        size = self.steps * shape.cells * self.parts * weight
        small = size <= self.machine.target.unroll_limit and shape.rows >= self.lean_below
        return fixed and (small or self.steps < shape.splits + 2 * self.unroll(shape))

    def unroll(self, shape: Shape) -> int:
        """The steps in one iteration of the loop, once the compiler has unrolled it."""
        target, cpu = self.machine.target, self.machine.cpu
        if shape.rows < self.lean_below or self.machine.small:
            return 1
        madds = min(cpu.loop_body_madds, target.unroll_limit // 4)
        times = ceil_div(madds, shape.cells * shape.splits * self.parts)
        if target.big_core:
            times = max(times, ceil_div(self.steps, cpu.predicted_trips * shape.splits))
        return shape.splits * min(times, max(1, 4 // shape.splits))

    def unrolling(self, shape: Shape) -> dict[str, Parameter]:
        """How the sum is unrolled, as parameters of a schedule."""
        if self.step is None:
            return {"elementwise": True}
        whole = self.fully_unrolled(shape)
        return parameters(
            sum_over=self.step,
            fully_unrolled=whole,
            unroll=None if whole else self.unroll(shape),
            accumulators=shape.splits > 1 and shape.splits,
        )

    def may_overrun(self, shape: Shape) -> bool:
        """Whether a partial column may be loaded whole in every step but the last, because the
        next step's elements follow it in memory."""
        column, fixed = shape.columns[-1], isinstance(self.problem.extent(self.step), int)
        if not (fixed and isinstance(column.used, int)) or self.machine.small or self.across:
            return False
        excess = Vector(self.vector.dtype, column.width).lanes - column.used
        return self.counts_at_run_time and all(
            view.padded or (view.dense and isinstance(step, int) and step >= excess * view.unit)
            for view in self.problem.inputs
            if self.column in view.strides
            for step in [view.strides.get(self.step or "", 0)]
        )
