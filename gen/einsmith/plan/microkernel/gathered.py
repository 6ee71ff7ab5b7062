"""Sums whose terms are gathered, as in a row of a sparse matrix times a vector.

A vector of gathered elements is built lane by lane, which on most CPUs is no slower than their
gather instruction. The other inputs are loaded whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from einsmith.model.arithmetic import COMPARISONS
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.names import operand_name
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Advance,
    Bind,
    Block,
    Expression,
    Index,
    Let,
    Load,
    Loop,
    Op,
    Paired,
    Scope,
    Test,
    Update,
    Value,
    Vector,
    output_binds,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import LOOP_TURN, Work
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel.ssa import CostedBlock


@dataclass(frozen=True)
class Terms:
    """Computes a problem's terms along one letter."""

    problem: Problem
    letter: str
    machine: Machine

    @property
    def vectors(self) -> list[Vector]:
        """Those that it can use, widest first."""
        problem, machine = self.problem, self.machine
        word = problem.operation
        plain = isinstance(word, str) and word.partition("_")[0] not in COMPARISONS
        real = problem.work == problem.accumulator and problem.work.kind not in ("complex", "bool")
        if not (plain and real) or problem.work.size < 4 or problem.ordered or machine.small:
            return []
        return machine.vectors(problem)

    @property
    def built(self) -> Vector:
        """The vector that takes the fewest shuffles for each lane that is loaded."""
        return next(
            (x for x in self.vectors if x.lanes <= heuristics.BUILT_LANES), self.vectors[-1]
        )

    @property
    def origin(self) -> Number:
        """The place of the first index in its operand. A counter that starts there serves the
        values of a sparse matrix as well as its columns, with no pointer for the row."""
        first = next((y for x in self.problem.inputs for y in x.indexing.indices), None)
        return first.offset if first and first.runs_along(self.letter) else 0

    def _base(self, view: View) -> Number:
        """Of its pointer. Where an index decides, only the operand's start is sure to be in it."""
        return 0 if view.indexing or view.offset == self.origin else view.offset

    @property
    def binds(self) -> Block:
        starts = (replace(x, offset=self._base(x)) for x in self.problem.inputs)
        return tuple(Bind(operand_name(place), view) for place, view in enumerate(starts))

    def factors(self, ssa: CostedBlock, position: Number, type: Vector) -> list[Value]:
        return [self._input(ssa, n, position, type) for n in range(len(self.problem.inputs))]

    def term(self, ssa: CostedBlock, factors: Sequence[Value]) -> Value:
        return reduce(lambda a, b: ssa.apply(str(self.problem.operation), a, b), factors)

    def join(self, ssa: CostedBlock, total: Value, position: Number) -> None:
        """Bring the terms from `position` on into the lanes of a sum."""
        *firsts, last = factors = self.factors(ssa, position, total.type)
        joined: Expression
        if self.problem.is_product and firsts:
            joined = Op("madd", total.type, (self.term(ssa, firsts), last, total))
        else:
            joined = Op(self.problem.reduction, total.type, (total, self.term(ssa, factors)))
        ssa.append(Update(total, joined), Work(arithmetic=1))

    def _input(self, ssa: CostedBlock, place: int, position: Number, type: Vector) -> Value:
        view, name = self.problem.inputs[place], operand_name(place)
        step = view.strides.get(self.letter, 0)
        if not view.indexing:
            form = self.machine.read_form(view, self.letter, type)
            offset = view.offset - self._base(view) + position * step
            return ssa.read(view, Load(name, form, type, offset, None, step))
        offsets = (self._offset(ssa, view, position, n, type) for n in range(type.lanes))
        elements = tuple(Load(name, "splat", Vector(type.dtype), offset) for offset in offsets)
        return ssa.build(view, type, elements) if type.width else ssa.read(view, elements[0])

    def _offset(
        self, ssa: CostedBlock, view: View, position: Number, lane: int, type: Vector
    ) -> Number:
        here = view.at({self.letter: position + lane})
        offset = here.offset
        for gather in here.indexing.gathers:
            name = f"gathered_{len(ssa.steps)}"
            terms = tuple((self._paired(x, lane) if type.width else x, n) for x, n in gather.terms)
            ssa.append(Index(name, terms, gather.bias), Work(loads=len(terms)))
            offset += variable(name) * gather.axis.stride
        return offset

    def _paired(self, index: View, lane: int) -> View | Paired:
        """The index of a lane. Loads are what limits a gather, so two lanes share one."""
        if index.runs_along(self.letter) and self.machine.has("one_of_two", Vector(index.dtype)):
            return Paired(index.at({self.letter: -(lane % 2)}), lane % 2)
        return index


def dot_products(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """For one sum along one letter. Such sums are short and many, so the code around the loop is
    kept small, and neighbouring sums hide the latency of its one vector of sums."""
    machine, letter = solve.machine, problem.summed[0]
    terms, extent = Terms(problem, letter, machine), problem.extents[letter]
    if len(problem.extents) > 1 or not terms.vectors:
        return
    vector, counter = terms.built, problem.fresh(f"i_{letter}")
    total, sums = Value("sum", Vector(problem.work)), Value("sums", vector)

    def start(value: Value) -> Update:
        return Update(value, Op("identity", value.type, (problem.reduction,)), declares=True)

    def step(value: Value, position: Number) -> CostedBlock:
        terms.join(ssa := CostedBlock(machine), value, position)
        return ssa

    # The terms that fill no vector are the last few, so nothing needs the counter after its loop.
    turns = problem.fresh("turns")
    whole = (extent // vector.lanes if isinstance(extent, int) else variable(turns)) * vector.lanes
    rest: Block = ()
    for place in range(vector.lanes - 1, 0, -1):
        term = Scope(tuple(step(total, extent - place).steps))
        rest = branch([Test("at_least", extent - whole, place)], (term, *rest))
    main, storing = step(sums, variable(counter) - terms.origin), CostedBlock(machine)
    storing.store(total, problem.output, machine.epilogue(problem, None, 0), 0, 1)
    folding, end = _folded(sums, total, problem.reduction, machine), terms.origin + extent
    turn = (*main.steps, Advance(counter, vector.lanes))
    loop = Loop(counter, terms.origin, end - (vector.lanes - 1), 0, turn)
    long = branch([Test("at_least", extent, vector.lanes)], (start(sums), loop, *folding.steps))
    summing = (start(total), Scope(long), Let(turns, "quotient", extent, vector.lanes), *rest)
    body = (*terms.binds, *summing, *output_binds(problem), *storing.steps)
    count, left = divmod(problem.typical([letter]), vector.lanes)
    work = folding.work.plus(storing.work).plus(main.work.plus(LOOP_TURN), count)
    cycles = work.plus(step(total, 0).work, left).cycles(machine.cpu, machine.cpu.latency * count)
    chosen = {"type": str(vector), "along": letter}
    yield Schedule("gathered dot product", chosen, (), cycles, (Scope(body),), vector.width <= 16)


def _folded(sums: Value, total: Value, word: str, machine: Machine) -> CostedBlock:
    """Give `total` the reduction of a vector's lanes."""
    ssa, live = CostedBlock(machine), sums.type.lanes
    while live > 2:
        live, lanes = live // 2, sums.type.lanes
        if ssa.halves(sums.type):
            sums = ssa.apply(word, ssa.half("low", sums), ssa.half("high", sums))
        else:
            upper = ssa.shuffle(sums, sums, [live + n % live for n in range(lanes)])
            sums = ssa.apply(word, sums, upper)
    pair = tuple(Op("lane", sums.type, (sums, n)) for n in range(2))
    ssa.append(Update(total, Op(word, total.type, pair)), Work(shuffles=1, simple=1))
    return ssa
