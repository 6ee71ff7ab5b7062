"""The code of a register tile, which is the heart of every micro-kernel:

    acc[i,j] = reduction over the steps of operation(a, b, ...)     for each row i and column j

The tiler has chosen its shape. This module writes its loop and selects its instructions. It runs
only when a schedule's steps are asked for, so most candidates never come here.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count, product
from typing import NamedTuple

from einsmith.model.dtypes import C64, F32, F64
from einsmith.plan.ir.loops import nest
from einsmith.plan.ir.names import accumulator_name, operand_name, suffixed
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Calculation, Problem, View
from einsmith.plan.ir.steps import (
    AS_WRITTEN,
    Bind,
    Block,
    Expression,
    Index,
    Load,
    Loop,
    Op,
    OperandLoad,
    Prefetch,
    Scope,
    SplitLoop,
    Step,
    Subscript,
    Term,
    Tile,
    Update,
    Value,
    Vector,
    output_binds,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.microkernel.ssa import SsaBlock
from einsmith.plan.microkernel.tiler import Shape, Tiler


class _Cell(NamedTuple):
    row: int
    column: int
    part: int = 0  # 1 for the imaginary part of a complex factor


@dataclass
class _Step:
    """One step along the summed letter, and its instructions so far."""

    serial: int  # among all that the tile's code holds, which makes its names unique
    ordinal: int  # in the sum, or in one iteration of its loop
    position: Number
    lanes: Number | None  # how many are in use, in a partial step of a dot product
    overrun: bool  # partial columns are loaded whole, as the next step's elements follow them
    ssa: SsaBlock = field(default_factory=SsaBlock)
    loaded: dict[Hashable, Value] = field(default_factory=dict)  # saves building a load again


class TileBuilder:
    """Builds the tile that starts where `problem`, a shifted `tiler.problem`, does."""

    def __init__(self, tiler: Tiler, problem: Problem, shape: Shape) -> None:
        self.tiler, self.problem, self.shape = tiler, problem, shape
        self.by_lane, self.by_column = tiler.by_lane(shape), tiler.by_column(shape)
        self.crowded = tiler.is_crowded(shape)
        self.term_dtype = tiler.machine.term_dtype(problem, tiler.vector.width)
        self.factor_types = [Vector(tiler.factor_dtype, column.width) for column in shape.columns]
        self.sum_types = [Vector(problem.accumulator, column.width) for column in shape.columns]
        self.cells = [
            _Cell(*x) for x in product(*map(range, (shape.rows, len(shape.columns), tiler.parts)))
        ]
        self._serials = count()
        self._lane_vectors: dict[int, Value] = {}  # by the first row that each serves

    def build(self, stores: Block, resume: Block = ()) -> Tile:
        """`resume` comes before the first step, and `stores` last. Both may use the output."""
        tiler, problem, shape = self.tiler, self.problem, self.shape
        # In straight-line code, the first step of each split initialises its accumulators.
        fixed = isinstance(problem.extent(tiler.step), int) and not tiler.outer_sums
        looped = not fixed or (tiler.machine.small and tiler.steps > 1)
        cleared = looped or bool(resume) or not problem.inputs

        def body(here: Problem) -> Block:
            # A compiler that sees a splat of what was just stored makes shuffles of it.
            # And gcc carries a window's loads from tile to tile, through the stack if need be.
            loads = (x for x in tiler.loads if x.form == "splat" or tiler.slides(x))
            opaque = {x.name for x in loads if tiler.vector.width}
            indices, views = _gathered(here)
            named = ((operand_name(index), view) for index, view in enumerate(views))
            binds = [Bind(x, view, concealed=view.scratch and x in opaque) for x, view in named]
            first = (*indices, *self._next_blocks(here, views), *binds)
            return (*first, *self._reduction_loop(here, cleared)) if binds else ()

        steps = nest(problem, tiler.outer_sums, body)
        return Tile(
            problem.operation if isinstance(problem.operation, str) else "calculation",
            problem.reduction,
            tiler.factor_dtype,
            self.term_dtype,
            *shape,
            tiler.parts,
            self.crowded,
            tiler.loads,
            start=tuple(self._start(cleared)),
            body=(Scope((*output_binds(problem), *resume)), *steps) if resume else steps,
            merge=tuple(self._merge()),
            stores=(*output_binds(problem), *stores),
        )

    def _next_blocks(self, here: Problem, views: Sequence[View]) -> Iterator[Prefetch]:
        """Prefetch the small blocks of a sparse matrix, which lie end to end. They are read by
        masked loads, and the hardware's prefetcher does not follow those on every CPU. That goes
        for the vector too, through which a banded matrix moves. `views` have gathered it."""
        machine, ahead = self.tiler.machine, heuristics.BLOCK_PREFETCH_BYTES
        line, blocks = machine.cpu.line_bytes, list[Prefetch]()
        for view in here.inputs if machine.target.big_core and not machine.small else ():
            steps = [view.strides.get(x, 0) for x in here.gathered if not view.indexing]
            size = max((x for x in steps if isinstance(x, int)), default=0) * view.dtype.size
            if view.dtype.size < size <= ahead // 4 and not view.scratch:
                blocks += (Prefetch(view, ahead + n) for n in range(0, size, line))
        yield from blocks
        for view, part in zip(here.inputs, views, strict=True) if blocks else ():
            row = here.typical(x for x, stride in part.strides.items() if stride != 0)
            is_short = row * view.dtype.size < line
            if view.indexing.gathers and is_short and machine.target.masks:
                yield Prefetch(part, ahead)

    def _accumulator(self, cell: _Cell, split: int = 0) -> Value:
        name = accumulator_name(cell.row, cell.column, split, cell.part)
        return Value(name, self.sum_types[cell.column])

    def _identity(self, type: Vector) -> Op:
        return Op("identity", type, (self.problem.reduction,))

    def _start(self, cleared: bool) -> Iterator[Update]:
        problem, everywhere = self.problem, list(product(range(self.shape.splits), self.cells))
        # A sum that starts from -0 has the same bits as one that starts with its first term.
        keeps_sign = problem.ordered and problem.reduction == "add" and problem.inputs
        for split, cell in everywhere if cleared else ():
            total = self._accumulator(cell, split)
            first = Op("minus_zero", total.type) if keeps_sign else self._identity(total.type)
            yield Update(total, first, declares=True)
        for split, cell in everywhere if self.tiler.bias else ():
            bias, owner = self._bias_sum(cell, split)
            if cell == owner:
                yield Update(bias, self._identity(bias.type), declares=True)

    def _merge(self) -> Iterator[Update]:
        """Leave one accumulator for each row and column."""
        splits = self.shape.splits
        for split, cell in product(range(splits), self.cells) if self.tiler.bias else ():
            total, (bias, _) = self._accumulator(cell, split), self._bias_sum(cell, split)
            yield _combined("sub", total, _low_lanes(bias, total.type))
        while splits > 1:
            kept = ceil_div(splits, 2)
            for split, cell in product(range(kept, splits), self.cells):
                into = self._accumulator(cell, split - kept)
                yield _combined(self.problem.reduction, into, self._accumulator(cell, split))
            splits = kept
        for cell in (x for x in self.cells if x.part):
            real = self._accumulator(cell._replace(part=0))
            yield _combined("compose", real, self._accumulator(cell))

    def _bias_sum(self, cell: _Cell, split: int) -> tuple[Value, _Cell]:
        """The sum that undoes a cell's `Bias`, and the first of the cells that share it."""
        assert self.tiler.bias
        row, column = self.tiler.loads[1 - self.tiler.bias.load].place(cell.row, cell.column)
        bias = Value(suffixed("bias", row, column, split or None), self.sum_types[column or 0])
        return bias, _Cell(row or 0, column or 0)

    def _reduction_loop(self, here: Problem, cleared: bool) -> Iterator[Step]:
        """An iteration takes one step for each split. The compiler is asked to unroll the loop,
        since gcc allocates addresses and registers badly in one that is unrolled in the source."""
        tiler, shape = self.tiler, self.shape
        extent, stride, period = here.extent(tiler.step), tiler.stride, tiler.period(shape)
        counter, unroll = here.fresh(f"i_{tiler.step}"), max(1, tiler.unroll(shape) // period)
        index, overrun = variable(counter), tiler.may_overrun(shape)

        def step(n: int, start: Number, lanes: Number | None, overrun: bool) -> _Step:
            return _Step(next(self._serials), n, start + n * stride, lanes, overrun)

        def iteration(steps: int) -> Block:
            terms = (self._term(step(n, index, None, overrun)) for n in range(steps))
            return (*(Prefetch(x.view, x.bytes * index) for x in tiler.ahead), *terms)

        if not isinstance(extent, int):
            bodies = tuple((n * stride, iteration(n)) for n in dict.fromkeys((period, 1)))
            rest = (self._term(step(0, index, extent - index, False)),) if stride > 1 else ()
            yield SplitLoop(counter, extent, bodies, rest, unroll=unroll)
            return

        steps, unrolled = ceil_div(extent, stride), tiler.fully_unrolled(shape)

        def single(n: int) -> Term:
            left, first = extent - n * stride, n < shape.splits and not cleared
            # A compiler would reorder a long sum of integers, and hold all its terms to do so.
            pins = unrolled and here.accumulator.is_integer and not first
            lanes = left if left < stride else None
            return self._term(step(n, 0, lanes, overrun and left > 1), first, pins)

        head = steps if unrolled else 0 if cleared else period
        peeled = overrun or extent % stride != 0
        end = head + max(0, steps - head - peeled) // period * period
        yield from map(single, range(head))
        if end > head:
            span = (head * stride, end * stride, period * stride)
            yield Loop(counter, *span, iteration(period), unroll=unroll)
        yield from map(single, range(end, steps))

    def _term(self, step: _Step, first: bool = False, pins: bool = False) -> Term:
        """Update every cell, or with `first`, initialise it. Each value is loaded just before
        its first use: any earlier, and compilers spill accumulators."""
        tiler, code, split = self.tiler, step.ssa.steps, step.ordinal % self.shape.splits
        if tiler.strided_scalars and step.ordinal == 0:
            code.append(AS_WRITTEN)
        outer = (lambda x: x.column) if self.by_column else (lambda x: (x.row, x.part))
        for cell in sorted(self.cells, key=outer):
            factors = [self._factor(step, cell, load) for load in tiler.loads]
            total, type = self._accumulator(cell, split), self.factor_types[cell.column]
            if flip := tiler.bias:
                factors[flip.load] = Op("flip", type, (factors[flip.load],))
            code.append(self._update(step, cell, total, factors, first))
            if flip and (shared := self._bias_sum(cell, split))[1] == cell:
                factors[flip.load] = Op("flip", type, (Op("splat", type, (0,)),))
                code.append(self._update(step, cell, shared[0], factors, False))
            if pins:
                code.append(Op("keep", total.type, (total,)))
        return Term(tuple(code))

    def _factor(self, step: _Step, cell: _Cell, load: OperandLoad) -> Expression:
        """An input's value for one cell."""
        type, way = self.factor_types[cell.column], self.by_lane
        if way and load is self.tiler.loads[way.load] and (lane := self._lane(step, cell)):
            return Op("splat", type, (Op("lane", lane[0].type, lane),))
        value = self._load(step, cell, load)
        pairs = way and way.along == "step" and load.column is not None and cell.row == 0
        if pairs and cell.column % 2 == 0 and cell.column + 1 < len(self.shape.columns):
            # Neighbouring columns are loaded side by side, so that one instruction can load both.
            self._load(step, cell._replace(column=cell.column + 1), load)
        return _low_lanes(value, type)

    def _load(self, step: _Step, cell: _Cell, load: OperandLoad) -> Value:
        """One load serves all the cells of a step that have the same elements."""
        row, column = load.place(cell.row, cell.column)
        if (key := (load.name, row, column, cell.part)) not in step.loaded:
            step.loaded[key] = self._new_load(step, cell, load)
        return step.loaded[key]

    def _new_load(self, step: _Step, cell: _Cell, load: OperandLoad) -> Value:
        row, column = load.place(cell.row, cell.column)
        type, splat = self.factor_types[column or 0], load.form == "splat"
        whole = splat or load.padded or step.overrun
        lanes = None if whole else self.shape.columns[cell.column].used or step.lanes
        read = Load(load.name, load.form, type, self._index(step, cell, load), lanes, load.lane)
        expression: Load | Op = read
        part = None
        if self.tiler.parts == 2 and load is self.tiler.loads[0]:
            part = "im" if cell.part else "re"
            if splat:
                expression = read._replace(form="splat_imag" if cell.part else "splat_real")
            else:
                expression = Op("imag" if cell.part else "real", type, (read,))
        name = suffixed(f"{load.name}{step.serial}", row, column, part)
        return step.ssa.define(Value(name, type), expression, self._pins(load))

    def _index(self, step: _Step, cell: _Cell, load: OperandLoad) -> Subscript:
        column = self.shape.columns[cell.column]
        across = column.packed_offset if load.packed else column.offset
        return Subscript.of((cell.row, load.row), (step.position, load.step), (across, load.column))

    def _pins(self, load: OperandLoad) -> bool:
        """Whether to force a loaded value into a register. A compiler would load it again for
        each use, or at the width of a narrower column that shares it. It does so in a crowded
        tile, and for any vector that it can make a memory operand."""
        several_rows = self.shape.rows * self.tiler.parts > 1
        splat = load.form == "splat"
        reused = self.by_column if splat else several_rows and load.row is None
        reloads = self.crowded or (not splat and self.tiler.machine.target.memory_operands)
        reused |= self.tiler.folded and load.column is None and len(self.shape.columns) > 1
        two_widths = load.column is None and self.factor_types[-1] != self.factor_types[0]
        return (reused and reloads) or two_widths

    def _lane(self, step: _Step, cell: _Cell) -> tuple[Value, int] | None:
        """The vector and the lane of it that hold a cell's broadcast input, if it is `ByLane`."""
        way, type = self.by_lane, self.factor_types[0]
        if not way or (place := cell.row if way.along == "row" else step.ordinal) >= way.covered:
            return None
        load, lane = self.tiler.loads[way.load], place % type.block
        row, _ = load.place(cell.row - lane if way.along == "row" else cell.row, 0)
        if lane == 0:
            form = way.form if type.width == 16 else "repeat16"
            value = Value(suffixed(f"{load.name}{step.serial}", row), type)
            read = Load(load.name, form, type, self._index(step, cell, load))
            self._lane_vectors[row or 0] = step.ssa.define(value, read)
        return self._lane_vectors[row or 0], lane

    def _update(
        self, step: _Step, cell: _Cell, total: Value, factors: Sequence[Expression], first: bool
    ) -> Update:
        """Bring the term that these factors make into a sum."""
        tiler, problem, type = self.tiler, self.problem, self.factor_types[cell.column]
        if tiler.bias:
            type = Vector(tiler.bias.kpack, type.width)
        elif tiler.parts == 2:
            type = Vector(F32 if type.dtype == C64 else F64, type.width)

        def operate(left: Expression, right: Expression) -> Expression:
            return Op(str(problem.operation), type, (left, right))

        pads = step.lanes is not None and tiler.pads
        if problem.is_product and len(factors) > 1 and not (first or pads):
            pair = (reduce(operate, factors[:-1]), factors[-1])
            return Update(total, self._multiply_add(step, cell, type, pair, total))
        if isinstance(problem.operation, Calculation) and len(factors) > 1:
            (word, arguments), adds = problem.operation, problem.reduction == "add"
            values = tuple(_calculated(step, x, type, factors) for x in arguments)
            if word == "mul" and adds and not (first or pads):
                return Update(total, Op("madd", type, (*values, total)))
            term: Expression = Op(word, type, values)
        else:
            term = reduce(operate, factors)
        if self.term_dtype != total.type.dtype:
            source = () if type.width else (self.term_dtype.name,)
            term = Op("convert" if type.width else "cast", total.type, (*source, term))
        if step.lanes is not None and pads:
            term = Op("pad", total.type, (term, step.lanes, self._identity(total.type)))
        return Update(total, term, True) if first else _combined(problem.reduction, total, term)

    def _multiply_add(
        self, step: _Step, cell: _Cell, type: Vector, pair: Sequence[Expression], total: Value
    ) -> Op:
        """Multiply by a lane or by a scalar where the target can, which saves the broadcast."""
        if self.by_lane and (found := self._lane(step, cell)):
            (vector, lane), other = found, pair[1 - self.by_lane.load]
            return Op("madd_lane", type, (_low_lanes(vector, type), lane, other, total))
        forms = [load.form for load in self.tiler.loads]
        if len(forms) == 2 and "splat" in forms and self.tiler.machine.multiplies_by_scalar(type):
            scalar = forms.index("splat")
            return Op("madd_by", type, (pair[scalar], pair[1 - scalar], total))
        return Op("madd", type, (*pair, total))


def _gathered(problem: Problem) -> tuple[Block, list[View]]:
    """Steps that load the gather indices of one turn of the outer sums, and the inputs there."""
    steps, views = list[Step](), []
    for view in problem.inputs:
        for gather in view.indexing.gathers:
            name = problem.fresh(f"gathered_{len(steps)}")
            steps.append(Index(name, gather.terms, gather.bias))
            view = view.along(gather.axis, variable(name))
        views.append(view)
    return tuple(steps), views


def _calculated(
    step: _Step, part: Calculation | int, type: Vector, factors: Sequence[Expression]
) -> Expression:
    if isinstance(part, int):
        return factors[part]
    values = tuple(_calculated(step, x, type, factors) for x in part.arguments)
    return step.ssa.define(step.ssa.fresh(f"t{step.serial}_", type), Op(part.word, type, values))


def _combined(word: str, total: Value, other: Expression) -> Update:
    return Update(total, Op(word, total.type, (total, other)))


def _low_lanes(value: Value, type: Vector) -> Expression:
    """A narrower column takes the low lanes of a value that it shares with the others."""
    result: Expression = value
    whole = value.type
    while whole.width > type.width:
        result, whole = Op("low", whole, (result,)), whole.half
    return result
