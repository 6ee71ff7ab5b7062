"""Short rows of a sparse matrix times a vector, as a segmented sum.

A loop over each row would end at a place that the CPU cannot predict, and that costs more than a
short row's work. But the rows of a block lie end to end. So one loop computes all their terms into
scratch, and then each row is one masked load from there. A vector's worth of rows share the
shuffles that add up their lanes.
"""

from dataclasses import dataclass, replace

from einsmith.model.arithmetic import ARG_REDUCTIONS
from einsmith.model.dtypes import I32, I64
from einsmith.model.formula import Access, Element, Fold, Statement, free_indices
from einsmith.model.ranges import limits
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Index,
    Let,
    Load,
    Loop,
    Op,
    Scope,
    Scratch,
    SplitLoop,
    Test,
    Update,
    Value,
    Vector,
    output_binds,
)
from einsmith.plan.lower import pieces, trees
from einsmith.plan.lower.assignment import Assigner, Body
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.problems import problem_of
from einsmith.plan.lower.stages import Stage, blocked, sequenced
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver, Unsolved
from einsmith.plan.microkernel.gathered import Terms
from einsmith.plan.microkernel.interleaving import plain_store
from einsmith.plan.microkernel.ssa import CostedBlock

TERMS, FIRST, LAST = "row_terms", "first_term", "last_term"  # in the C, for one block of rows


def stage(
    statement: Statement, core: Fold, row: str, frame: Frame, assigner: Assigner, one_row: Body
) -> Stage | None:
    """None unless it is such a product. `one_row` serves for a block whose rows are long, or out
    of order."""
    machine, split = assigner.solve.machine, split_reduction(statement)
    letter, start, stop = core.ranges[0]
    others = (x for x in (*statement.target.indices, *core.summed) if x not in (row, letter))
    if (
        any(frame.span(x).length != 1 for x in others)
        or core.ranges[1:]
        or core.arithmetic.reduction in ("mean", *ARG_REDUCTIONS)
        or split.to_materialise
        or any(map(frame.open_divisions, trees.elements_of(statement)))
        or any(row in free_indices(x) for x in core.arguments)
        or not isinstance(statement.target, Access)
        or machine.scratch < heuristics.SEGMENT_BYTES
        or not machine.target.big_core
    ):
        return None
    match start.terms, stop.terms:
        case [(starts, 1)], [(stops, 1)] if start.offset == stop.offset:
            pass
        case _:
            return None
    if not (isinstance(starts, Element) and isinstance(stops, Element)):
        return None
    if frame.view(starts).at({row: 1}) != frame.view(stops):
        return None

    def segments(inner: Frame) -> _Segments:
        inner = inner.within(letter, Span(variable(FIRST), variable(LAST) - variable(FIRST)))
        problem = machine.adopted(problem_of(statement, split, inner))
        terms = Terms(problem.without_unit_letters(), letter, machine)
        return _Segments(terms, row, inner.view(starts), start.offset, assigner.solve)

    if frame.capacity([row]) < heuristics.LEAST_SEGMENTS or not segments(frame).is_possible:
        return None

    def block(inner: Frame) -> list[Stage]:
        slow = blocked(inner, row, 1, lambda x: sequenced(one_row(x)))
        if not inner.varies(row):
            return [Stage.of(slow, statement)]
        fast = slow.under("segmented sum", type=str(segments(inner).terms.vectors[0]))
        return [Stage.of(replace(fast, body=segments(inner).steps((slow,))), statement)]

    return pieces.in_blocks(statement, row, heuristics.SEGMENT_ROWS, frame, assigner, block)


@dataclass(frozen=True)
class _Segments:
    """The code for one block of rows."""

    terms: Terms  # from the first row's start on
    row: str
    starts: View  # of the rows, and then of the one after them
    bias: int  # that is added to each start
    solve: Solver

    @property
    def is_possible(self) -> bool:
        problem = self.terms.problem
        indices = [x for view in problem.inputs for x in view.indexing.indices]
        known = any(view.entries for view in (*problem.views, self.starts, *indices))
        padded = any(view.indexing.boundaries for view in (*problem.inputs, self.starts))
        plain = not (known or padded or any(x.indexing for x in problem.epilogue_operands))
        return (
            plain
            and bool(self.terms.vectors)
            and self.terms.machine.has("pad", self.terms.vectors[0])
        )

    def _start(self, name: str, row: Number, shift: Number = 0) -> Index:
        return Index(name, ((self.starts.at({self.row: row}), 1),), self.bias + shift)

    def steps(self, otherwise: Block) -> Block:
        problem, rows = self.terms.problem, self.terms.problem.extents[self.row]
        work, count = problem.work, variable(LAST) - variable(FIRST)
        signed = I32 if limits(self.starts.dtype).fits(I32) else I64
        held = View("held_shortest", signed, {}, scratch=True)
        ends = (self.starts.at({self.row: 1}), self.starts)
        lengths = Problem({self.row: rows}, ends, held, "sub", "min", signed, signed)
        room, lanes = heuristics.SEGMENT_BYTES // work.size, self.terms.vectors[0].lanes
        tests = [
            Test("at_least", variable("shortest"), 0),
            Test("at_least", room - lanes, count),
            Test("at_least", rows * heuristics.LONGEST_SEGMENTS, count),
        ]
        fast = (Scratch(TERMS, work, room), Scope(self._terms(count)), self._sums(rows))
        return (
            Scope(
                (
                    self._start(FIRST, 0),
                    self._start(LAST, rows),
                    Scratch(held.pointer, signed, 1),
                    Scope((Unsolved(replace(lengths, bounds=problem.bounds), self.solve),)),
                    Index("shortest", ((held, 1),), 0),
                    *branch(tests, fast, otherwise),
                )
            ),
        )

    def _terms(self, count: Number) -> Block:
        terms, index = self.terms, variable("i_term")
        built, scratch = terms.built, View(TERMS, terms.problem.work, {}, scratch=True)

        def turn(type: Vector, times: int = 1) -> Block:
            ssa, how = CostedBlock(terms.machine), plain_store("vector" if type.width else "splat")
            for place in (index + n * type.lanes for n in range(times)):
                value = terms.term(ssa, terms.factors(ssa, place, type))
                ssa.store(value, scratch, how, place, type.lanes, bound=TERMS)
            return tuple(ssa.steps)

        main = (2 * built.lanes, (*terms.prefetches(index), *turn(built, 2)))
        loop = SplitLoop("i_term", count, (main, (1, turn(Vector(built.dtype)))))
        return (*terms.binds, Bind(TERMS, scratch, writable=True, concealed=True), loop)

    def _sums(self, rows: Number) -> SplitLoop:
        lanes = self.terms.vectors[0].lanes
        return SplitLoop("i_segment", rows, tuple((n, self._group(n)) for n in (lanes, 1)))

    def _group(self, count: int) -> Block:
        """The sums of some neighbouring rows, through the epilogue to the output."""
        machine, vector, first = self.terms.machine, self.terms.vectors[0], variable("i_segment")
        problem = self.terms.problem.at({self.row: first})
        word, scratch = problem.reduction, View(TERMS, vector.dtype, {}, scratch=True)
        ends = [variable(f"end{n}") for n in range(count + 1)]

        def terms_at(start: Number, stop: Number) -> Block:
            return (Let("left", "smaller", stop - start, vector.lanes),)

        def masked(start: Number) -> Op:
            whole = Load(TERMS, "vector", vector, start)
            return Op("pad", vector, (whole, variable("left"), Op("identity", vector, (word,))))

        steps: Block = (
            Bind(TERMS, scratch, concealed=True),
            self._start("end0", first, 0 - variable(FIRST)),
        )
        sums = [Value(f"sums{n}", vector) for n in range(count)]
        for n, total in enumerate(sums):
            start, stop, more = ends[n], ends[n + 1], variable("i_term")
            later = (*terms_at(more, stop), Update(total, Op(word, vector, (total, masked(more)))))
            steps += (
                self._start(f"end{n + 1}", first + n + 1, 0 - variable(FIRST)),
                Update(total, Op("identity", vector, (word,)), declares=True),
                Scope((*terms_at(start, stop), Update(total, masked(start)))),
                Loop("i_term", start + vector.lanes, stop, vector.lanes, later, unroll=1),
            )
        ssa = CostedBlock(machine)
        value = ssa.fold(word, [(x, [n] * vector.lanes) for n, x in enumerate(sums)], vector.lanes)
        epilogue, stride = (
            machine.epilogue(problem, self.row, vector.width),
            problem.output.strides[self.row],
        )
        ssa.store(value, problem.output, epilogue, 0, count, stride)
        return (*steps, *output_binds(problem), *ssa.steps)
