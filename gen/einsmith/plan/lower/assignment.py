"""Plan one statement. What its tile cannot read from memory is first computed into scratch, in
blocks if it would not fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product as choices

from einsmith.model.formula import Access, Expression, Fold, Literal, Statement, free_indices
from einsmith.plan import parallel
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Deferred, Test
from einsmith.plan.lower import cuts, layouts, sparsity, trees
from einsmith.plan.lower.epilogue import ReductionSplit, split_reduction, through_scratch
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.parallel import in_chunks
from einsmith.plan.lower.passes import passes
from einsmith.plan.lower.pieces import Piece, blocked, cycles, sealed, touched
from einsmith.plan.lower.prefetch import fetching_ahead
from einsmith.plan.lower.problems import guarded, problem_of, readings
from einsmith.plan.lower.sparsity import Triangle
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver


@dataclass(frozen=True)
class Assigner:
    solve: Solver
    limit: int  # bytes of one temporary
    chunks: Iterator[str] | None = None  # names for the routines of threads, if it may use them
    _names: dict[Expression, Access] = field(default_factory=dict)
    _done: dict[str, list[Piece]] = field(default_factory=dict)

    @property
    def machine(self) -> Machine:
        return self.solve.machine

    def assign(self, statement: Statement, frame: Frame, triangle: Triangle = None) -> list[Piece]:
        """With `triangle`, the target's other elements may be given any value."""
        found = trees.elements_of(statement)
        letters = dict.fromkeys(x for element in found for x in element.indices)
        stored = [frame.storage[element.operand] for element in found]
        key = repr((statement, triangle, stored, list(map(frame.span, letters)), frame.depth))
        if key not in self._done:
            self._done[key] = self._assign(statement, _narrowed(frame, triangle), triangle)
        return self._done[key]

    def _assign(self, statement: Statement, frame: Frame, triangle: Triangle) -> list[Piece]:
        if frame.capacity(statement.target.indices) == 0:
            return []
        whole = self.machine.reproducible and statement.accumulate  # the old target joins last
        statement, *others = [statement] if whole else passes(statement, frame, self.limit)
        if others:
            return [x for part in (statement, *others) for x in self.assign(part, frame, triangle)]
        split = split_reduction(statement)
        if statement.value.summed:  # which may now go through scratch
            statement = replace(statement, value=split.core)
        if frame.capacity(split.core.summed) == 0 and (blank := _blank(split.core)) != split.core:
            changed = trees.substituted(statement.value, split.core, blank)
            return self._assign(trees.revalued(statement, changed), frame, triangle)
        frame = frame if self.machine.reproducible else _trimmed(split.core, frame)
        if not split.virtuals:
            return [self._solved(statement, split, frame, triangle)]
        if small := [x for x in split.virtuals if self.fits(x, frame)]:
            # Of many, the largest goes first, while the others do not yet hold scratch.
            first = small[-1 if len(small) > heuristics.WEIGHED_TEMPORARIES else 0]
            return self._materialised(statement, first, frame, triangle)
        return self._in_blocks(statement, split, frame, triangle)

    def fits(self, expression: Expression, frame: Frame) -> bool:
        return frame.capacity(free_indices(expression)) * expression.dtype.size <= self.limit

    def over(
        self,
        statements: Sequence[Statement],
        frame: Frame,
        cut: cuts.Cut,
        body: Callable[[Frame], list[Piece]],
    ) -> list[Piece]:
        """`body` for each block of a letter that all the statements' targets have."""
        letter, size = cut
        edge = any(letter in (sparsity.triangle_of(s) or ()) for s in statements)
        written_out = (
            edge and frame.capacity([letter]) <= heuristics.UNROLLED_TRIANGLE_BLOCKS * size
        )

        def blocks(outer: Frame) -> Schedule:
            cached = self.machine.target.big_core

            def one(inner: Frame) -> Schedule:
                pieces = body(inner)
                if size == 1 and cached and not self.machine.small:
                    pieces = fetching_ahead(pieces, statements, inner, letter, self.machine.cpu)
                return sealed(pieces)

            return blocked(outer, letter, size, one, written_out)

        serial = any(
            frame.view(s.target, True).indexing.serial
            for s in statements
            if s.target.operand in frame.storage
        )
        if self.chunks and not (frame.depth or serial):
            plan = in_chunks(next(self.chunks), statements, frame, letter, size, blocks)
        else:
            plan = blocks(frame)
        return [Piece(plan, touched(statements))]

    def _solved(
        self,
        statement: Statement,
        split: ReductionSplit,
        frame: Frame,
        triangle: Triangle,
        divisor: Number | None = None,
    ) -> Piece:
        aligned = triangle and frame.span(triangle[0]).start == frame.span(triangle[1]).start

        def plan(reading: ReductionSplit) -> Schedule:
            problem = problem_of(statement, reading, frame, divisor)
            problem = self.machine.adopted(replace(problem, triangle=triangle if aligned else None))
            if not self.chunks or frame.depth:
                return guarded(problem, split, frame, self.solve, self.solve)
            name = next(self.chunks)

            def threaded(whole: Problem) -> Schedule:
                return parallel.plan(replace(whole, threads=True).simplified(), name, self.solve)

            return guarded(problem, split, frame, self.solve, threaded)

        ways = [split] if self.machine.reproducible else readings(statement, split, frame)
        best = min(map(plan, ways), key=lambda found: found.cycles)
        return Piece(best.under("statement", target=statement.target.operand), touched([statement]))

    def _materialised(
        self, statement: Statement, virtual: Expression, frame: Frame, triangle: Triangle
    ) -> list[Piece]:
        """Compute a part into scratch, laid out as suits it and the rest best, then the rest."""
        facts, access = frame.facts, self._name(virtual, frame)
        still = all(isinstance(frame.span(x).start, int) for x in access.indices)
        still = (
            still and not self.machine.reproducible
        )  # or the blocks would decide what is dropped
        known = sparsity.structure(virtual, access.indices, facts) if still else None
        rest = trees.revalued(statement, trees.substituted(statement.value, virtual, access))
        first = Statement(access, trees.as_fold(virtual))
        own = triangle if triangle and set(triangle) <= set(access.indices) else None

        def laid_out(order: Sequence[int]) -> list[Piece]:
            inner, scratch = frame.holding(access, order, known)
            return [
                Piece(opens=(access.operand, scratch)),
                *self.assign(first, inner, own),
                *self.assign(rest, inner, triangle),
            ]

        orders = list(layouts.orders(access, virtual, statement, frame))
        weighed = len(split_reduction(rest).virtuals) < heuristics.WEIGHED_TEMPORARIES
        return min(map(laid_out, orders if weighed else orders[:1]), key=cycles)

    def _name(self, virtual: Expression, frame: Frame) -> Access:
        if virtual not in self._names:
            access = frame.facts.let("part", virtual).target
            assert isinstance(access, Access)
            frame.facts.patterns[access] = sparsity.pattern(virtual, frame.facts)
            self._names[virtual] = access
        return self._names[virtual]

    def _in_blocks(
        self, statement: Statement, split: ReductionSplit, frame: Frame, triangle: Triangle
    ) -> list[Piece]:
        virtual = max(split.virtuals, key=lambda x: frame.capacity(free_indices(x)))
        cut = cuts.cut(virtual, statement, self.limit, frame)
        for node in (node for part in split.virtuals for node in trees.nodes(part)):
            invariant = cut.letter not in free_indices(node) and trees.contracts(node)
            if invariant and self.fits(node, frame):
                return self._materialised(statement, node, frame, triangle)
        if cut.letter in statement.target.indices:
            turned = layouts.with_turned_factor(statement, cut.letter, frame)
            if turned and cut.size < heuristics.FUSED_BLOCK_MULTIPLE:
                return self._materialised(*turned, frame, triangle)
            return self._free_blocks(statement, frame, triangle, cut)
        if letter := next(filter(frame.may_be_empty, split.core.summed), None):
            return [
                Piece(self._unless_empty(statement, frame, triangle, letter), touched([statement]))
            ]
        ordered = self.machine.reproducible
        if not _resumes(statement, split) or (ordered and statement.accumulate):
            return self._staged(statement, split.core, frame, triangle)
        if (
            ordered
            and (first := next(x for x in split.core.summed if frame.bound(x) != 1)) != cut[0]
        ):
            cut = cuts.Cut(first, 1)
        plan = blocked(frame, *cut, lambda inner: sealed(self.assign(statement, inner, triangle)))
        return [Piece(plan, touched([statement]))]

    def _unless_empty(
        self, statement: Statement, frame: Frame, triangle: Triangle, letter: str
    ) -> Schedule:
        """With other code for when a summed letter has no length."""
        length, empty = frame.span(letter).length, frame.within(letter, Span(0, 0))
        if length == 0:
            return sealed(self.assign(statement, empty, triangle))
        plan = sealed(self.assign(statement, frame.filled([letter]), triangle))
        otherwise = _Unplanned(self, statement, empty, triangle)
        return replace(plan, body=branch([Test("at_least", length, 1)], plan.body, (otherwise,)))

    def _free_blocks(
        self, statement: Statement, frame: Frame, triangle: Triangle, cut: cuts.Cut
    ) -> list[Piece]:
        serial = frame.view(statement.target, True).indexing.serial
        if letter := next((x for x in serial if frame.bound(x) != 1), None):
            cut = cuts.Cut(letter, 1)
        return self.over([statement], frame, cut, lambda f: self.assign(statement, f, triangle))

    def _staged(
        self, statement: Statement, core: Fold, frame: Frame, triangle: Triangle
    ) -> list[Piece]:
        """The sum goes to scratch, where it can rest between blocks, and is finished from there."""
        how = core.arithmetic
        plain = replace(how, reduction=trees.joining(core), result=how.accumulator)
        total = replace(core, arithmetic=plain)
        if not self.fits(total, frame):
            cut = cuts.cut(total, statement, self.limit, frame)
            return self._free_blocks(statement, frame, triangle, cut)
        if total == core:
            return self._materialised(statement, total, frame, triangle)
        access = self._name(total, frame)
        inner, scratch = frame.holding(access)
        last = replace(statement, value=replace(through_scratch(core), arguments=(access,)))
        count = product(frame.span(x).length for x in core.summed)
        return [
            Piece(opens=(access.operand, scratch)),
            *self.assign(Statement(access, total), inner),
            self._solved(
                last,
                ReductionSplit(last.value),
                inner,
                None,
                count if how.reduction == "mean" else None,
            ),
        ]


@dataclass(frozen=True)
class _Unplanned(Deferred):
    assigner: Assigner
    statement: Statement
    frame: Frame
    triangle: Triangle

    def outline(self) -> Block:
        return (sealed(self.assigner.assign(self.statement, self.frame, self.triangle)),)


def _resumes(statement: Statement, split: ReductionSplit) -> bool:
    """Whether a partial sum can rest in the target."""
    how, target = split.core.arithmetic, statement.target
    plain = split.core is statement.value and isinstance(target, Access)
    unread = target.operand not in trees.names_in(statement.value)
    return plain and unread and how.reduction != "mean" and how.accumulator == target.dtype


def _blank(core: Fold) -> Fold:
    """An empty sum with nothing to compute first."""
    arguments = (
        Literal(0, x.dtype) if isinstance(x, trees.Compound) else x for x in core.arguments
    )
    return replace(core, arguments=tuple(arguments))


def _narrowed(frame: Frame, triangle: Triangle) -> Frame:
    """Without the rows and columns that lie wholly above the diagonal."""
    if not triangle:
        return frame
    rows, columns = map(frame.span, triangle)
    match (*rows[:2], *columns[:2]):
        case (int(top), int(height), int(left), int(width)):
            first, end = max(top, left), min(left + width, top + height)
            frame = frame.within(triangle[0], Span(first, max(0, top + height - first)))
            return frame.within(triangle[1], Span(left, max(0, end - left)))
    return frame


def _trimmed(core: Fold, frame: Frame) -> Frame:
    """Without the ends of a sum where one factor is 0, at which the others are not needed."""
    if not (trees.is_product(core) and core.arithmetic.reduction == "add"):
        return frame
    if any(isinstance(factor, trees.Compound) for factor in core.arguments):
        for letter, factor in choices(core.summed, core.arguments):
            hull = sparsity.hull(factor, letter, frame.facts)
            if hull and letter not in frame.spans:
                frame = frame.within(letter, Span(hull.start, len(hull)))
    return frame
