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
    Bind,
    Block,
    Expression,
    Index,
    Load,
    Op,
    Prefetch,
    Scope,
    SplitLoop,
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
    def binds(self) -> Block:
        """Where an index decides, only the operand's start is sure to lie within it."""
        starts = (replace(x, offset=0) if x.indexing else x for x in self.problem.inputs)
        return tuple(Bind(operand_name(place), view) for place, view in enumerate(starts))

    def prefetches(self, position: Number) -> Block:
        """For the inputs and the indices that run along the letter, as a sparse matrix's do. The
        gathers keep so many loads waiting that the hardware's own prefetcher falls behind."""
        inputs = self.problem.inputs
        views = (
            *(x for x in inputs if not x.indexing),
            *(y for x in inputs for y in x.indexing.indices),
        )
        runs = (x for x in views if x.runs_along(self.letter) and not x.scratch)
        ahead = heuristics.GATHER_PREFETCH_TERMS
        if not self.machine.target.big_core or self.problem.capacity([self.letter]) < ahead:
            return ()
        return tuple(Prefetch(x.at({self.letter: position}), ahead * x.dtype.size) for x in runs)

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
            return ssa.read(view, Load(name, form, type, position * step, None, step))
        offsets = (self._offset(ssa, view, position + lane) for lane in range(type.lanes))
        elements = tuple(Load(name, "splat", Vector(type.dtype), offset) for offset in offsets)
        return ssa.build(view, type, elements) if type.width else ssa.read(view, elements[0])

    def _offset(self, ssa: CostedBlock, view: View, position: Number) -> Number:
        here = view.at({self.letter: position})
        offset = here.offset
        for gather in here.indexing.gathers:
            name = f"gathered_{len(ssa.steps)}"
            ssa.append(Index(name, gather.terms, gather.bias), Work(loads=len(gather.terms)))
            offset += variable(name) * gather.axis.stride
        return offset


def dot_products(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """For one sum along one letter. Two vectors of sums take the terms in turn."""
    machine, letter = solve.machine, problem.summed[0]
    terms, extent = Terms(problem, letter, machine), problem.extents[letter]
    if len(problem.extents) > 1 or not terms.vectors:
        return
    vector, scalar, counter = terms.built, Vector(problem.work), problem.fresh(f"i_{letter}")
    total, sums = Value("sum", scalar), [Value(f"sums{n}", vector) for n in range(2)]

    def start(value: Value) -> Update:
        return Update(value, Op("identity", value.type, (problem.reduction,)), declares=True)

    def turn(*totals: Value) -> CostedBlock:
        ssa = CostedBlock(machine)
        for place, value in enumerate(totals):
            terms.join(ssa, value, variable(counter) + place * vector.lanes)
        return ssa

    main, half, single = turn(*sums), turn(sums[0]), turn(total)
    folding, storing = CostedBlock(machine), CostedBlock(machine)
    lanes = (folding.apply(problem.reduction, *sums), [0] * vector.lanes)
    folded = folding.fold(problem.reduction, [lanes], vector.lanes)
    joined = Op(problem.reduction, scalar, (total, Op("lane", folded.type, (folded, 0))))
    storing.store(total, problem.output, machine.epilogue(problem, None, 0), 0, 1)

    loops = (
        (2 * vector.lanes, (*terms.prefetches(variable(counter)), *main.steps)),
        (vector.lanes, tuple(half.steps)),
        (1, tuple(single.steps)),
    )
    long = (
        *map(start, sums),
        SplitLoop(counter, extent, loops),
        *folding.steps,
        Update(total, joined),
    )
    short = (SplitLoop(counter, extent, loops[-1:]),)
    summing = branch([Test("at_least", extent, vector.lanes)], (Scope(long),), short)
    body = (*terms.binds, start(total), *summing, *output_binds(problem), *storing.steps)
    turns, left = divmod(problem.typical([letter]), 2 * vector.lanes)
    work = folding.work.plus(storing.work).plus(main.work.plus(LOOP_TURN), turns)
    cycles = work.plus(single.work, left).cycles(machine.cpu, machine.cpu.latency * turns)
    chosen = {"type": str(vector), "along": letter}
    yield Schedule("gathered dot product", chosen, (), cycles, (Scope(body),), vector.width <= 16)
