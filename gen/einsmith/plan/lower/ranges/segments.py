"""A sparse matrix of many rows times a vector.

If the rows are short and of unlike lengths, a loop over each ends where the CPU cannot predict, and
that costs more than the row's work. But the rows of a block lie end to end. So a segmented sum
computes all their terms into scratch in one loop, and then takes each row from there with a mask. A
vector's worth of rows share the shuffles that add up their lanes.

Any other rows go one at a time.
"""

import hashlib
from dataclasses import dataclass, replace

from einsmith.model.arithmetic import ARG_REDUCTIONS
from einsmith.model.dtypes import I32, I64, Dtype
from einsmith.model.formula import Access, Element, Fold, Statement, free_indices
from einsmith.model.ranges import limits
from einsmith.plan.indexing import indices
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Define,
    Index,
    Let,
    Load,
    Loop,
    Op,
    Prefetch,
    Scope,
    Scratch,
    SplitLoop,
    Step,
    Test,
    Update,
    Value,
    Vector,
    output_binds,
)
from einsmith.plan.lower import pieces, trees
from einsmith.plan.lower.assignment import Assigner, Body
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.frame import Frame, Span, extent_of
from einsmith.plan.lower.outlining import outlined
from einsmith.plan.lower.problems import problem_of
from einsmith.plan.lower.stages import LoopBody, Stage, blocked, sequenced
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver, Unsolved
from einsmith.plan.microkernel.gathered import Terms
from einsmith.plan.microkernel.interleaving import plain_store
from einsmith.plan.microkernel.ssa import CostedBlock

# For one block of rows: two arrays in scratch, and where its entries start and stop.
TERMS, LENGTHS = "row_terms", "row_lengths"
FIRST, LAST = variable("first_term"), variable("last_term")


def stage(
    statement: Statement, core: Fold, row: str, frame: Frame, assigner: Assigner, one_row: Body
) -> Stage | None:
    """None unless it is such a product. `one_row` lowers it for a frame that has one row."""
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
        inner = inner.within(letter, Span(FIRST, LAST - FIRST))
        problem = machine.adopted(problem_of(statement, split, inner))
        terms, whole = Terms(problem.without_unit_letters(), letter, machine), extent_of(size)
        return _Segments(terms, row, inner.view(starts), start.offset, whole, assigner.solve)

    size = frame.facts.sizes[letter]
    if frame.capacity([row]) < heuristics.UNPREDICTED_ROWS or not segments(frame).is_possible:
        return None

    def blocks(outer: Frame) -> list[Stage]:
        if not outer.varies(row):
            return one_row(outer)
        (first, rows, *_), code = outer.span(row), segments(outer)
        span = Span(first + variable("block_rows"), variable("rows"), code.most_rows, True)
        inner = replace(outer, depth=outer.depth + 1).within(row, span)
        slow = blocked(inner, row, 1, lambda x: sequenced(one_row(x)))
        sizing, step = code.block_size()
        count = Let("rows", "smaller", rows - variable("block_rows"), step)
        loop = Loop("block_rows", 0, rows, step, (count, *segments(inner).steps((slow,))))
        direct = _routine("sparse_rows", statement, row, outer, lambda x: sequenced(one_row(x)))
        fetching = _routine("prefetched_sparse_rows", statement, row, outer, prefetching)
        body = branch([code.is_large], (fetching,), (direct,))
        many = Test("at_least", extent_of(frame.facts.sizes[row]), heuristics.UNPREDICTED_ROWS)
        survey, irregular = code.survey()
        choice = (*survey, *branch(irregular, (*sizing, loop), body))
        body = branch([many], (Scope(choice),), (direct,))
        return [Stage.of(replace(direct.under("sparse rows"), body=body), statement)]

    def prefetching(inner: Frame) -> Schedule:
        usual = sequenced(one_row(inner))
        return replace(usual, body=(Scope(segments(inner).prefetches()), Scope(usual.body)))

    return pieces.in_blocks(statement, row, heuristics.SEGMENT_SURVEY_ROWS, frame, assigner, blocks)


def _routine(stem: str, statement: Statement, row: str, frame: Frame, body: LoopBody) -> Schedule:
    """The loop over the rows needs every register, and amid other code a compiler spills some."""
    stored = [frame.storage[x] for x in sorted(trees.operands_of(statement))]
    sizes = sorted({str(x.follows) for x in frame.facts.sizes.values()})
    context = (
        statement,
        stored,
        sizes,
        frame.spans,
        frame.turns,
        frame.quotients,
        frame.facts.slices,
    )
    name = f"{stem}_{hashlib.sha256(repr(context).encode()).hexdigest()[:12]}"
    note = "Rows of a sparse matrix times a vector, one at a time."
    return outlined(blocked(frame, row, 1, body), name, [statement], frame, False, note)


@dataclass(frozen=True)
class _Segments:
    """The code for one block of rows."""

    terms: Terms  # from the first row's start on
    row: str
    starts: View  # of the rows, and then of the one after them
    bias: int  # that is added to each start
    entries: Number  # of the whole matrix
    solve: Solver
    most_rows: int = heuristics.SEGMENT_ROWS

    @property
    def vector(self) -> Vector:
        return self.terms.vectors[0]

    @property
    def _counts(self) -> Vector:
        """The type of the rows' lengths."""
        return Vector(I32 if self.vector.dtype.size == I32.size else I64, self.vector.width)

    @property
    def _rows(self) -> Number:
        return self.terms.problem.extents[self.row]

    @property
    def _room(self) -> int:
        return heuristics.SEGMENT_BYTES // self.vector.dtype.size

    @property
    def is_possible(self) -> bool:
        problem, machine = self.terms.problem, self.terms.machine
        columns = [x for view in problem.inputs for x in view.indexing.indices]
        known = any(view.entries for view in (*problem.views, self.starts, *columns))
        padded = any(view.indexing.boundaries for view in (*problem.inputs, self.starts))
        if known or padded or any(x.indexing for x in problem.epilogue_operands):
            return False
        if not self.terms.vectors:
            return False
        needed = (("where_lt", self.vector), ("add", self._counts), ("max", self._counts))
        return all(machine.has(*word) for word in needed)

    def _start(self, name: str, row: Number, shift: Number = 0) -> Index:
        return Index(name, ((self.starts.at({self.row: row}), 1),), self.bias + shift)

    @property
    def is_large(self) -> Test:
        """Whether the matrix has to come from memory, so that prefetching pays."""
        size = max(1, sum(x.dtype.size for x in self._streams))
        return Test("at_least", self.entries, heuristics.PREFETCHED_MATRIX_BYTES // size)

    @property
    def _streams(self) -> list[View]:
        """Of the matrix's values and columns."""
        inputs = self.terms.problem.inputs
        views = (*inputs, *(y for x in inputs for y in x.indexing.indices))
        return [x for x in views if x.runs_along(self.terms.letter)]

    @property
    def _line(self) -> int:
        """The terms in a cache line."""
        return self.terms.machine.cpu.line_bytes // self.vector.dtype.size

    def _ahead(self, index: Number) -> Block:
        here = (x.at({self.terms.letter: index}) for x in self._streams)
        return tuple(Prefetch(x, heuristics.SEGMENT_PREFETCH_TERMS * x.dtype.size) for x in here)

    def prefetches(self) -> Block:
        """For one row: of as many entries as it has, some way past it. A short one has no loop."""
        others = self._ahead(variable("i_term") - FIRST)
        loop = Loop("i_term", FIRST + self._line, LAST, self._line, others, unroll=1)
        return self._start("first_term", 0), self._start("last_term", 1), *self._ahead(0), loop

    def _lengths(self, output: View, reduction: str) -> Block:
        ends, extents = (self.starts.at({self.row: 1}), self.starts), {self.row: self._rows}
        problem = Problem(extents, ends, output, "sub", reduction, output.dtype, output.dtype)
        return (Scope((Unsolved(replace(problem, bounds=self.terms.problem.bounds), self.solve),)),)

    @property
    def _signed(self) -> Dtype:
        """That holds any difference of two starts."""
        return I32 if limits(self.starts.dtype).fits(I32) else I64

    def survey(self) -> tuple[Block, list[Test]]:
        """Steps that measure the rows, and tests that they are short and of unlike lengths."""
        held, entries = (
            View("held_longest_row", self._signed, {}, scratch=True),
            variable("entries"),
        )
        steps = (
            self._start("first_entry", 0),
            self._start("last_entry", self._rows),
            Let("entries", "larger", variable("last_entry") - variable("first_entry"), 1),
            Scratch(held.pointer, held.dtype, 1),
            *self._lengths(held, "max"),
            Index("longest_row", ((held, 1),), 0),
            Let("full_length", "larger", variable("longest_row"), 1),
            Let("full_rows", "quotient", entries, variable("full_length")),
        )
        regular, whole = heuristics.REGULAR_ROWS
        short = min(heuristics.SEGMENT_VECTORS * self.vector.lanes, heuristics.SEGMENT_TERMS)
        return steps, [
            Test("at_least", self._rows * short, entries),
            Test("at_least", self._rows * regular, variable("full_rows") * whole),
        ]

    def block_size(self) -> tuple[Block, Number]:
        """After the survey: steps that find how many rows fill half the scratch, and that."""
        lanes, rows = self.vector.lanes, self._rows
        steps = (
            Let("fitting", "quotient", rows * (self._room // 2 // lanes), variable("entries")),
            Let("some", "larger", variable("fitting"), 1),
            Let("groups", "smaller", variable("some"), self.most_rows // lanes),
        )
        return steps, variable("groups") * lanes

    def steps(self, otherwise: Block) -> Block:
        """A row that ends before it starts has a negative length, which as an unsigned number is
        longer than any that fits."""
        lengths = View(LENGTHS, self._signed, {self.row: 1}, scratch=True)
        lengths = replace(lengths, dtype=I64) if self._counts.dtype == I64 else lengths
        extents = {self.row: self._rows}
        finding, longest, tests = indices.saturated("longest", lengths, extents, "max", self.solve)
        tests.append(Test("at_least", self._room - self.vector.lanes - longest, LAST - FIRST))
        groups = ((n, self._group(n, lengths)) for n in (self.vector.lanes, 1))
        fast = (
            Scratch(TERMS, self.vector.dtype, self._room),
            Scope(self._terms()),
            SplitLoop("i_segment", self._rows, tuple(groups)),
        )
        return (
            self._start("first_term", 0),
            self._start("last_term", self._rows),
            Scratch(LENGTHS, lengths.dtype, self.most_rows),
            *self._lengths(lengths, "add"),
            *finding,
            *branch(tests, fast, otherwise),
        )

    def _terms(self) -> Block:
        terms, index = self.terms, variable("i_term")
        built, scratch = terms.built, View(TERMS, terms.problem.work, {}, scratch=True)

        def turn(type: Vector, times: int = 1) -> Block:
            ssa, how = CostedBlock(terms.machine), plain_store("vector" if type.width else "splat")
            for place in (index + n * type.lanes for n in range(times)):
                value = terms.term(ssa, terms.factors(ssa, place, type))
                ssa.store(value, scratch, how, place, type.lanes, bound=TERMS)
            return tuple(ssa.steps)

        def loop(*first: Step) -> Block:
            main = (self._line, (*first, *turn(built, self._line // built.lanes)))
            rest = (built.lanes, turn(built)), (1, turn(Vector(built.dtype)))
            return (SplitLoop("i_term", LAST - FIRST, (main, *rest)),)

        loops = branch([self.is_large], loop(*self._ahead(index)), loop())
        return (*terms.binds, Bind(TERMS, scratch, writable=True, concealed=True), *loops)

    def _group(self, count: int, lengths: View) -> Block:
        """The sums of some neighbouring rows, through the epilogue to the output. All of them take
        as many steps as the longest."""
        machine, vector, first = self.terms.machine, self.vector, variable("i_segment")
        problem, counts = self.terms.problem.at({self.row: first}), self._counts
        word, step, lengths = problem.reduction, variable("i_term"), lengths.at({self.row: first})
        held = View("held_most", lengths.dtype, {}, scratch=True)
        longest = Problem({self.row: count}, (lengths,), held, "mul", "max", held.dtype, held.dtype)
        sums, places = [Value(f"sums{n}", vector) for n in range(count)], Value("places", counts)
        turn: Block = ()
        for n, total in enumerate(sums):
            term = Load(TERMS, "vector", vector, variable(f"start{n}") + step)
            joined, length = Value(f"joined{n}", vector), Load(LENGTHS, "splat", counts, n)
            turn += (
                Define(joined, Op(word, vector, (total, term))),
                Update(total, Op("where_lt", vector, (joined, total, places, length))),
            )
        turn += (Update(places, Op("add", counts, (places, Op("splat", counts, (vector.lanes,))))),)
        ssa = CostedBlock(machine)
        value = ssa.fold(word, [(x, [n] * vector.lanes) for n, x in enumerate(sums)], vector.lanes)
        epilogue = machine.epilogue(problem, self.row, vector.width)
        ssa.store(value, problem.output, epilogue, 0, count, problem.output.strides[self.row])
        return (
            Scratch(held.pointer, held.dtype, 1),
            Scope((Unsolved(longest, self.solve),)),
            Index("most", ((held, 1),), 0),
            Bind(TERMS, View(TERMS, vector.dtype, {}), concealed=True),
            Bind(LENGTHS, lengths, concealed=True),
            *(self._start(f"start{n}", first + n, 0 - FIRST) for n in range(count)),
            *(Update(x, Op("identity", vector, (word,)), declares=True) for x in sums),
            Update(places, Op("build", counts, tuple(range(vector.lanes))), declares=True),
            Loop("i_term", 0, variable("most"), vector.lanes, turn, unroll=1),
            *output_binds(problem),
            *ssa.steps,
        )
