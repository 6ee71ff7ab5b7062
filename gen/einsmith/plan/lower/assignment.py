"""Lower one statement to problems.

A micro-kernel reads its arguments from memory, so one that is an expression is first materialised:
computed into a temporary. If that would not fit in scratch, the statement is blocked until it does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product as choices

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Literal,
    Statement,
    folds,
    free_indices,
)
from einsmith.model.functions import CHEAP, FUNCTIONS
from einsmith.plan import parallel
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Test, WhenZero
from einsmith.plan.lower import arg_reductions, counting, even_odd, sparsity, temporaries, trees
from einsmith.plan.lower.beta_zero import beta_scalars, with_beta_zero
from einsmith.plan.lower.calculations import with_calculation
from einsmith.plan.lower.dependence import Group, blocks_are_disjoint, can_sum_in_target
from einsmith.plan.lower.epilogue import (
    ReductionSplit,
    reads_target,
    split_reduction,
    through_scratch,
)
from einsmith.plan.lower.frame import Frame, Growth, Span
from einsmith.plan.lower.prefetch import with_prefetches
from einsmith.plan.lower.problems import guarded, problem_of, readings
from einsmith.plan.lower.stages import (
    Stage,
    allocate,
    blocked,
    cheapest,
    cycles,
    growing,
    sequenced,
    threaded,
)
from einsmith.plan.lower.temporaries import Blocking
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform import symmetry

Body = Callable[[Frame], list[Stage]]
# Another way to lower a whole statement. It is given the usual stages, and returns the cheaper.
Rival = Callable[[Statement, Frame, "Assigner", list[Stage]], list[Stage]]
# Lowers a statement that has a range or a division, by cutting it up; None for any other.
Cutter = Callable[[Statement, ReductionSplit, Frame, "Assigner"], list[Stage] | None]
# Lowers statements with no rival, threads or arena, for code that seldom runs; if asked, for size.
Seldom = Callable[[Sequence[Statement], Frame, bool], Schedule]


@dataclass(frozen=True)
class Assigner:
    """Lowers the statements of one kernel, and remembers the results."""

    solve: Solver
    limit: int  # the most bytes in one temporary
    routine_names: Iterator[str] | None = None  # for parallel loops; None if there are no threads
    sketching: bool = False  # whether to find just the loops and passes, and solve no problem
    rival: Rival | None = None
    # Lowers a statement that `even_odd` has marked. Without it, the matrix is applied whole.
    in_halves: Callable[[Statement, Frame, "Assigner"], Stage] | None = None
    opaque: Callable[[trees.Opaque, Frame, "Assigner"], Stage] | None = None  # lowers those
    seldom: Seldom | None = None
    cutter: Cutter | None = None
    once: bool = False  # whether temporaries may go in an arena, so that none is computed twice
    _temporaries: dict[Expression, Access] = field(default_factory=dict)
    _lowered: dict[str, list[Stage]] = field(default_factory=dict)

    @property
    def threads(self) -> bool:
        return self.routine_names is not None

    def statement(self, statement: Statement, frame: Frame) -> list[Stage]:
        """The stages for one of a formula's own statements, whose target has its storage."""
        if isinstance(statement, trees.Unneeded) and frame.storage[statement.target.operand].known:
            return []
        if self.opaque and isinstance(statement, trees.Opaque):
            return [self.opaque(statement, frame, self)]
        if self.in_halves and even_odd.can_expand(statement, frame.facts):
            return [self.in_halves(statement, frame, self)]
        if not isinstance(statement, trees.Mirror):
            triangle = sparsity.triangle_of(statement)
            stages = self._specialised(statement, replace(frame, triangle=triangle), [])
            return self._or_rival(statement, frame, stages)
        indices = statement.target.indices
        if self.sketching or frame.capacity(indices) == 0:
            return []
        extents = {x: frame.span(x).length for x in indices}
        source, target = (frame.view(statement.target, written) for written in (False, True))
        how = statement.conjugates, statement.diagonal_only
        mirror = symmetry.mirror(source, target, extents, self.solve, *how)
        name = statement.target.operand
        title = f"mirror the lower triangle of {name}" + ", conjugated" * statement.conjugates
        title = f"make the diagonal of {name} real" if statement.diagonal_only else title
        return [Stage.of(replace(mirror, title=title, parameters={"target": name}), statement)]

    def _or_rival(self, statement: Statement, frame: Frame, stages: list[Stage]) -> list[Stage]:
        return self.rival(statement, frame, self, stages) if self.rival else stages

    def _specialised(self, statement: Statement, frame: Frame, tested: list[Access]) -> list[Stage]:
        """The statement, with a branch for beta = 0 on each such scalar that is not yet tested."""
        beta = next((x for x in beta_scalars(statement, frame.facts) if x not in tested), None)
        if beta is None:
            return self.assign(statement, frame)
        cases = (with_beta_zero(statement, beta, frame.facts), statement)
        zero, usual = (sequenced(self._specialised(x, frame, [*tested, beta])) for x in cases)
        body = (WhenZero((frame.view(beta),), (zero,), (usual,)),)
        return [Stage.of(replace(usual, body=body), statement)]

    def assign(self, statement: Statement, frame: Frame) -> list[Stage]:
        """The stages that compute the part of a statement that is within `frame`."""
        found = trees.elements_of(statement)
        summed = (x for node in folds(statement.value) for x in node.summed)
        letters = dict.fromkeys((*(x for e in found for x in e.indices), *summed))
        spans = [*map(frame.span, letters), *frame.quotients.values()]
        stored = [frame.storage[element.operand] for element in found]
        key = repr((statement, frame.triangle, stored, spans, frame.depth))
        if key not in self._lowered:
            self._lowered[key] = self._assign(statement, _clipped_to_triangle(frame))
        return self._lowered[key]

    def _assign(self, statement: Statement, frame: Frame) -> list[Stage]:
        if frame.capacity(statement.target.indices) == 0:
            return []
        if counting.applies(statement):
            return counting.stages(statement, frame, self)
        if arg_reductions.applies(statement):
            return arg_reductions.stages(statement, frame, self)
        reproducible = self.solve.machine.reproducible
        whole = reproducible and statement.accumulate  # the old target must be added last
        statement, *others = [statement] if whole else updates(statement, frame, self.limit)
        if others:
            return [x for update in (statement, *others) for x in self.assign(update, frame)]
        fixed = [
            x for x in statement.target.indices if frame.is_narrowed(x) and not frame.varies(x)
        ]
        split = split_reduction(statement, fixed)
        core = split.core
        if statement.value.summed:  # which may now go through scratch
            statement = replace(statement, value=core)
        if self.cutter and (cut := self.cutter(statement, split, frame, self)) is not None:
            return cut
        if frame.capacity(core.summed) == 0 and (empty := _without_temporaries(core)) != core:
            return self._assign(trees.replaced(statement, core, empty), frame)
        frame = frame if reproducible else _clipped_to_nonzeros(core, frame)
        fused = with_calculation(split, frame) if split.to_materialise else None
        if fused and reads_target(fused.core, statement.target):
            return self.summed_in_scratch(statement, core, frame)
        if fused and all(self.fits(x, frame) for x in fused.to_materialise):
            split = split if any(map(frame.open_divisions, fused.arguments)) else fused
        stages = self._with_arguments(statement, split, frame)
        weighs = not (self.sketching or reproducible or self.solve.machine.small)
        if weighs and _has_function_of_sum(statement, split, frame):
            *rows, column = statement.target.indices
            # A tile of dot products ends with only a few sums in each vector.
            if frame.capacity(rows) > 1 and stages[-1].schedule.uses("dot-product micro-kernel"):
                return self.summed_in_scratch(statement, core, frame)
            if frame.capacity([column]) < heuristics.FUSED_BLOCK_MULTIPLE:
                return min(stages, self.summed_in_scratch(statement, core, frame), key=cycles)
        return stages

    def _with_arguments(
        self, statement: Statement, split: ReductionSplit, frame: Frame
    ) -> list[Stage]:
        """The statement, after whatever of it has to be materialised."""
        if not split.to_materialise:
            return [self._solved(statement, split, frame)]
        if small := [x for x in split.to_materialise if self.fits(x, frame)]:
            # Of many temporaries, the most complex goes first, before the others hold scratch.
            first = small[-1 if len(small) > heuristics.WEIGHED_TEMPORARIES else 0]
            return self._materialised(statement, first, frame)
        return self._in_blocks(statement, split, frame)

    def fits(self, value: Expression, frame: Frame) -> bool:
        return frame.bytes_for(value) <= self.limit

    def loop(
        self,
        group: Group,
        frame: Frame,
        by: Blocking,
        body: Body,
        whole_blocks: bool = False,
        growth: Growth | None = None,
    ) -> Stage:
        """A loop over blocks of a letter along which `group` can be fused. `body` lowers the
        group for one block. The outermost such loop is the parallel one. With `whole_blocks`, or
        if items are small, all blocks but the last have code for their fixed size."""
        (letter, size), machine = by, self.solve.machine
        triangular = any(letter in (sparsity.triangle_of(s) or ()) for s in group)
        few = frame.capacity([letter]) <= heuristics.UNROLLED_TRIANGLE_BLOCKS * size
        letters = {x for s in group for element in trees.elements_of(s) for x in element.indices}
        item = frame.capacity(letters - {letter})
        peel = len(group) > 1 and size <= heuristics.FIXED_BLOCK_ITEMS
        peel &= not (machine.small or self.sketching) and (
            whole_blocks or item <= heuristics.FIXED_BLOCK_ITEM_TERMS
        )

        def block(inner: Frame) -> Schedule:
            stages = body(inner)
            if size == 1 and machine.target.big_core and not machine.small:
                stages = with_prefetches(stages, group, inner, letter, machine.cpu)
            return sequenced(stages)

        def blocks(outer: Frame) -> Schedule:
            if growth:
                return growing(outer, letter, growth, lambda inner: sequenced(body(inner)))
            return blocked(outer, letter, size, block, triangular and few, peel)

        if frame.may_be_empty(letter) and any(letter not in s.target.indices for s in group):
            usual, empty = blocks(frame), sequenced(body(frame.within(letter, Span(0, 0))))
            steps = branch([Test("at_least", frame.span(letter).length, 1)], usual.body, (empty,))
            return Stage.of(replace(usual, body=steps), *group)
        stored = (s.target for s in group if s.target.operand in frame.storage)
        serial = any(frame.view(target, True).indexing.serial for target in stored)
        serial |= len(group) > 1 and not blocks_are_disjoint(group, letter)
        if not self.routine_names or frame.depth or serial:
            return Stage.of(blocks(frame), *group)
        name = next(self.routine_names)
        return Stage.of(threaded(name, group, frame, letter, size, blocks), *group)

    def _solved(
        self, statement: Statement, split: ReductionSplit, frame: Frame, count: Number | None = None
    ) -> Stage:
        """The stage for a statement whose arguments are all in memory. `count` divides a mean."""
        machine, triangle = self.solve.machine, frame.triangle
        facts, used = frame.facts, {x: frame.storage[x] for x in trees.operands_of(statement)}
        held = {name: stored.held for name, stored in used.items() if stored.held is not None}
        table = (facts.sizes, facts.operands, facts.patterns)
        passes = (Pass(statement, triangle, held, used[statement.target.operand].borrowed, *table),)
        if self.sketching:
            return Stage.of(Schedule("statement", passes=passes), statement)
        aligned = triangle and frame.span(triangle[0]).start == frame.span(triangle[1]).start

        def schedule(reading: ReductionSplit) -> Schedule:
            problem = problem_of(statement, reading, frame, count)
            problem = machine.adopted(replace(problem, triangle=triangle if aligned else None))
            if not self.routine_names or frame.depth:
                return guarded(problem, split, frame, self.solve, self.solve)
            name = next(self.routine_names)

            def in_parallel(whole: Problem) -> Schedule:
                return parallel.plan(replace(whole, threads=True).simplified(), name, self.solve)

            return guarded(problem, split, frame, self.solve, in_parallel)

        ways = [split] if machine.reproducible else readings(statement, split, frame)
        best = min(map(schedule, ways), key=lambda x: x.cycles)
        best = best.under("statement", target=statement.target.operand)
        return Stage.of(
            replace(best, title=trees.statement_text(statement), passes=passes), statement
        )

    def _materialised(self, statement: Statement, value: Expression, frame: Frame) -> list[Stage]:
        """Compute a subexpression into a temporary, in the layout that costs least for producer
        and consumer together, and then the rest of the statement."""
        temporary = self._temporary(value, frame)
        fixed = all(isinstance(frame.span(x).start, int) for x in temporary.indices)
        # For reproducible results, the blocking must not decide which terms are dropped as zero.
        sparse = fixed and not self.solve.machine.reproducible
        known = sparsity.structure(value, temporary.indices, frame.facts) if sparse else None
        producer = Statement(temporary, trees.as_fold(value))
        consumer = trees.replaced(statement, value, temporary)
        others = split_reduction(consumer).to_materialise
        triangle = frame.triangle if set(frame.triangle or ()) <= set(temporary.indices) else None

        def laid_out(order: Sequence[int]) -> tuple[Schedule, list[Stage]]:
            allocation, inner = allocate(temporary, frame, known, order)
            produced = self.assign(producer, replace(inner, triangle=triangle))
            produced = self._or_rival(producer, inner, produced)
            consumed = self.assign(consumer, inner)
            if not (others or frame.triangle):
                consumed = self._or_rival(consumer, inner, consumed)
            axes = ",".join(temporary.indices[axis] for axis in order)
            return Schedule("layout", {"axes": axes}), [allocation, *produced, *consumed]

        orders = list(temporaries.layouts(temporary, value, statement, frame))
        weighed = len(others) < heuristics.WEIGHED_TEMPORARIES
        weighed &= not self.sketching
        ways = map(laid_out, orders if weighed else orders[:1])
        return cheapest(f"the layout of {temporary}", ways, self.solve.machine.pins)

    def _temporary(self, value: Expression, frame: Frame) -> Access:
        if value not in self._temporaries:
            access = frame.facts.let("part", value).target
            assert isinstance(access, Access)
            frame.facts.patterns[access] = sparsity.pattern(value, frame.facts)
            self._temporaries[value] = access
        return self._temporaries[value]

    def _in_blocks(self, statement: Statement, split: ReductionSplit, frame: Frame) -> list[Stage]:
        """Split a loop, as no temporary fits whole. What is invariant in it is hoisted first."""
        largest = max(split.to_materialise, key=lambda x: frame.capacity(free_indices(x)))
        by = temporaries.blocking(largest, statement, self.limit, frame)
        for node in (node for value in split.to_materialise for node in trees.nodes(value)):
            invariant = by.letter not in free_indices(node) and trees.contracts(node)
            if invariant and self.fits(node, frame):
                return self._materialised(statement, node, frame)
        if by.letter in statement.target.indices:
            factor = temporaries.factor_to_transpose(statement, by.letter, frame)
            if factor and by.size < heuristics.FUSED_BLOCK_MULTIPLE:
                copy = trees.as_fold(factor)
                return self._materialised(trees.replaced(statement, factor, copy), copy, frame)
            return self._output_blocks(statement, frame, by)
        if letter := next(filter(frame.may_be_empty, split.core.summed), None):
            return [Stage.of(self._unless_empty(statement, frame, letter), statement)]
        reproducible = self.solve.machine.reproducible
        if not can_sum_in_target(statement, split) or (reproducible and statement.accumulate):
            return self.summed_in_scratch(statement, split.core, frame)
        if reproducible and (outer := next(filter(frame.varies, split.core.summed))) != by.letter:
            by = Blocking(outer, 1)  # which keeps the order of the terms
        loop = blocked(frame, *by, lambda inner: sequenced(self.assign(statement, inner)))
        return [Stage.of(loop, statement)]

    def _unless_empty(self, statement: Statement, frame: Frame, letter: str) -> Schedule:
        """The statement, with a branch for when a summed letter has size 0."""
        length, empty = frame.span(letter).length, frame.within(letter, Span(0, 0))
        if length == 0:
            return sequenced(self.assign(statement, empty))
        usual = sequenced(self.assign(statement, frame.nonempty([letter])))
        otherwise = sequenced(self.assign(statement, empty))
        return replace(usual, body=branch([Test("at_least", length, 1)], usual.body, (otherwise,)))

    def _output_blocks(self, statement: Statement, frame: Frame, by: Blocking) -> list[Stage]:
        """Block a letter of the target. A scatter's letters go first, to keep its order."""
        serial = frame.view(statement.target, True).indexing.serial
        if letter := next(filter(frame.varies, serial), None):
            by = Blocking(letter, 1)
        return [self.loop([statement], frame, by, lambda inner: self.assign(statement, inner))]

    def summed_in_scratch(self, statement: Statement, core: Fold, frame: Frame) -> list[Stage]:
        """Keep the partial sums in a temporary, and apply the epilogue once they are complete."""
        how = core.arithmetic
        plain = replace(how, reduction=trees.joining(core), result=how.accumulator)
        total = replace(core, arithmetic=plain)
        if not self.fits(total, frame):
            by = temporaries.blocking(total, statement, self.limit, frame)
            return self._output_blocks(statement, frame, by)
        if total == core:
            return self._materialised(statement, total, frame)
        temporary = self._temporary(total, frame)
        allocation, inner = allocate(temporary, replace(frame, triangle=None))
        summing = self.assign(Statement(temporary, total), inner)
        last = replace(statement, value=replace(through_scratch(core), arguments=(temporary,)))
        terms = product(frame.span(x).length for x in core.summed)
        count = terms if how.reduction == "mean" else None
        return [allocation, *summing, self._solved(last, ReductionSplit(last.value), inner, count)]


def updates(statement: Statement, frame: Frame, limit: int) -> list[Statement]:
    """A sum of several contractions, as statements that each add one of them to the target.

    It stays one statement, with all but the last contraction grouped for a temporary, if that
    temporary would stay in registers or save passes over a long output.
    """
    value, target = statement.value, statement.target
    if not trees.is_sum(value):
        return [statement]
    dtype = value.arithmetic.accumulator

    def is_contraction(term: Expression) -> bool:
        whole = set(target.indices) <= set(free_indices(term))
        return whole and term.dtype == dtype and trees.contracts(term)

    def update(term: Expression) -> Statement:
        if not trees.signed(term)[0]:
            return trees.with_value(replace(statement, accumulate=True), term)
        return replace(statement, value=trees.fold("add", dtype, [target, term]), accumulate=False)

    heavy = [x for x in value.arguments if is_contraction(x)]
    light = [x for x in value.arguments if not is_contraction(x)]
    if len(heavy) < 2:
        return [statement]
    read = {name for term in heavy for name in trees.names_in(term)}
    adds = target.dtype == dtype and isinstance(target, Access) and trees.joining(value) == "add"
    bounded = [x for x in target.indices if frame.bound(x) is not None]
    size = frame.capacity(bounded) * dtype.size
    temporary_pays = size <= min(limit, heuristics.REGISTER_TEMPORARY_BYTES // 2)
    if len(bounded) < len(target.indices):
        temporary_pays = len(bounded) + 1 == len(target.indices) and size <= limit // 8
        # A product with a constant runs along whole rows, which a temporary's blocks cut short.
        temporary_pays &= not any(frame.storage[name].known for name in read & frame.storage.keys())
    is_temporary = frame.facts.is_temporary(target.operand)
    if adds and target.operand not in read and (is_temporary or not temporary_pays):
        first = trees.sum_of([heavy[0], *light], dtype)
        return [trees.with_value(statement, first), *map(update, heavy[1:])]
    if len(heavy) == 2:
        return [statement]
    terms = (trees.fold("add", dtype, heavy[:-1]), heavy[-1], *light)
    how = replace(value.arithmetic, casts=(dtype,) * len(terms))
    return [replace(statement, value=Fold(how, (), terms))]


def _has_function_of_sum(statement: Statement, split: ReductionSplit, frame: Frame) -> bool:
    """Whether a function such as exp follows a sum, for enough outputs to fill its vectors."""
    costly = any(op.word in FUNCTIONS and op.word not in CHEAP for op in split.epilogue_ops)
    many = frame.capacity(statement.target.indices) > heuristics.FUSED_BLOCK_MULTIPLE
    return costly and many and bool(split.core.summed)


def _without_temporaries(core: Fold) -> Fold:
    """A sum of no terms, with 0 for each argument that would have to be materialised."""
    leaves = (
        x if isinstance(x, Element | Literal) else Literal(0, x.dtype) for x in core.arguments
    )
    return replace(core, arguments=tuple(leaves))


def _clipped_to_triangle(frame: Frame) -> Frame:
    """The frame without the rows and columns that lie wholly above the diagonal."""
    if not frame.triangle:
        return frame
    row, column = frame.triangle
    match (*frame.span(row)[:2], *frame.span(column)[:2]):
        case (int(top), int(height), int(left), int(width)):
            first, end = max(top, left), min(left + width, top + height)
            frame = frame.within(row, Span(first, max(0, top + height - first)))
            return frame.within(column, Span(left, max(0, end - left)))
    return frame


def _clipped_to_nonzeros(core: Fold, frame: Frame) -> Frame:
    """The frame without the ends of a sum where a factor is 0, so that temporaries skip them."""
    is_sum_of_products = trees.is_product(core) and core.arithmetic.reduction == "add"
    if is_sum_of_products and trees.is_nested(core):
        for letter, factor in choices(core.summed, core.arguments):
            hull = sparsity.hull(factor, letter, frame.facts)
            if hull and not frame.is_narrowed(letter):
                frame = frame.within(letter, Span(hull.start, len(hull)))
    return frame
