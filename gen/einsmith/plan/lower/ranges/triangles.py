"""Triangles, bands and causal masks, a block of rows at a time.

The range that all the rows of a block have in common makes a rectangle, which is an ordinary
product. What is left on either side of it is done in smaller blocks, and in the end row by row:

    #
    # #          # is done row by row
    a a #        a is the rectangle of a block of 2 rows
    a a # #      A is the rectangle of a block of 4 rows
    A A A A #
    A A A A # #
    A A A A a a #
    A A A A a a # #
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from einsmith.model.arithmetic import ARG_REDUCTIONS
from einsmith.model.formula import (
    Access,
    Bounds,
    Expression,
    Fold,
    Statement,
    Subscript,
    elements,
    folds,
    free_indices,
    rewritten,
)
from einsmith.plan.ir.numbers import Number
from einsmith.plan.lower import pieces, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.dependence import can_sum_in_target
from einsmith.plan.lower.epilogue import ReductionSplit, split_reduction
from einsmith.plan.lower.evaluation import Evaluator
from einsmith.plan.lower.facts import Window
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.ranges import windows
from einsmith.plan.lower.stages import Stage, sequenced
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine

Ends = tuple[Number, Number]  # a start and a stop


def applies(statement: Statement, core: Fold, row: str, frame: Frame, machine: Machine) -> bool:
    """Whether rows share what they read or lie side by side, and may take terms in any order. A
    block computes a little outside its rows' ranges, where no index has been checked."""
    bounds, facts = core.ranges[0], frame.facts
    if machine.small or machine.reproducible or not isinstance(statement.target, Access):
        return False
    if core.ranges[1:] or core.arithmetic.reduction in ("mean", *ARG_REDUCTIONS):
        return False
    if frame.capacity([row]) <= heuristics.UNROLLED_RANGE_ROWS:
        return False
    terms = (x for bound in core.bounds for x, _ in bound.terms if x != row)
    if any(row in Subscript(((x, 1),)).indices for x in terms):
        return False
    alike = windows.sharing(statement, bounds, frame)
    if any(x.ranges[1:] or x not in alike for x in folds(core) if x.ranges):
        return False
    read = [facts.unsliced(x) for node in alike for y in node.arguments for x in elements(y)]
    if any(x.index_operands for element in read for x in element.subscripts):
        return False
    if alike[1:] and not all(row in free_indices(replace(x, ranges=())) for x in alike):
        return False
    ranged = {y.letter for x in alike for y in x.ranges}
    along = (x for y in core.arguments for x in elements(y) if x.operand in frame.storage)
    if any(frame.view(x).runs_along(row) and bounds.letter in x.indices for x in along):
        return True
    return any(row not in x.indices and not ranged.isdisjoint(x.indices) for x in read)


def stages(
    statement: Statement, core: Fold, row: str, frame: Frame, assigner: Assigner
) -> list[Stage]:
    bounds, target = core.ranges[0], statement.target
    triangle = _Triangle(statement, bounds, row, assigner)
    is_within_hull = isinstance(frame.facts.sizes[bounds.letter], Window)
    if windows.sharing(statement, bounds, frame)[1:] and not is_within_hull:
        size = heuristics.CAUSAL_BLOCK_ROWS
        return [pieces.in_blocks(statement, row, size, frame, assigner, triangle.within_hull)]
    if can_sum_in_target(statement, ReductionSplit(core)):
        top, *sizes = heuristics.TRIANGLE_LEVELS
        top = min(top, frame.typical([row]))
        is_whole = frame.span(row).start == 0 and frame.capacity([row]) < 2 * top
        sizes = [top] * (not is_whole) + [x for x in sizes if 2 * x <= top]
        return [triangle.blocks(frame, sizes)]
    unread = not statement.accumulate and target.operand not in trees.names_in(statement.value)
    if unread and target.dtype == core.dtype == core.arithmetic.accumulator:
        steps = Statement(target, core), trees.replaced(statement, core, target)
        return [stage for step in steps for stage in assigner.assign(step, frame)]
    return assigner.summed_in_scratch(statement, core, frame)


@dataclass(frozen=True)
class _Triangle:
    statement: Statement
    bounds: Bounds
    row: str
    assigner: Assigner

    def _slope(self, bound: Subscript) -> int:
        return dict(bound.terms).get(self.row, 0)

    def _extreme(self, bound: Subscript, sign: int, found: Evaluator) -> Number:
        """The greatest that a bound is among the frame's rows, or with -1 the least."""
        start, length, *_ = found.frame.span(self.row)
        is_last = self._slope(bound) * sign > 0
        return found.number(bound, {self.row: start + (length - 1) * is_last})

    def blocks(
        self,
        frame: Frame,
        sizes: Sequence[int],
        edge: Ends | None = None,
        most: int | None = None,
        is_right: bool = False,
    ) -> Stage:
        """All of each row, or else add its terms within an edge, of which it has at `most` so
        many. No row's own range starts within an edge on the right."""
        size, *smaller = sizes

        def block(inner: Frame) -> list[Stage]:
            (_, first, last), found = self.bounds, Evaluator(inner, self.assigner.solve)
            start = edge[0] if edge and is_right else self._extreme(first, 1, found)
            stop = self._extreme(last, -1, found)
            if edge:
                start, stop = found.larger(start, edge[0]), found.smaller(stop, edge[1])
            sides = []
            if smaller:
                low, high = edge or (self._extreme(first, -1, found), self._extreme(last, 1, found))
                start = found.smaller(start, high)
                stop = found.larger(stop, start)
                side = partial(self.blocks, inner, smaller)
                rows = inner.typical([self.row]) - 1
                left, right = (abs(self._slope(x)) * rows for x in (first, last))
                sides += [side((low, start), left)] if left and not is_right else []
                sides += [side((stop, high), right, True)] if right else []
            statement = replace(self.statement, accumulate=self.statement.accumulate or bool(edge))
            middle = windows.between(
                statement, self.bounds, (start, stop), inner, self.assigner, most, self._is_core
            )
            whole = sequenced([Stage.of(middle, statement), *sides])
            # The edges are a small part of the work.
            whole = replace(whole, cycles=middle.cycles, passes=middle.passes)
            return [Stage.of(whole.after(*found.steps), statement)]

        return pieces.in_blocks(self.statement, self.row, size, frame, self.assigner, block)

    def _is_core(self, node: Fold) -> bool:
        return self.bounds.letter in node.summed

    def within_hull(self, frame: Frame) -> list[Stage]:
        """One block of rows of a statement that has several reductions with its range. What they
        share is computed once, from the least start to the greatest stop."""
        facts, (letter, first, last) = frame.facts, self.bounds
        found, size = Evaluator(frame, self.assigner.solve), facts.sizes[letter]
        start = self._extreme(first, -1, found)
        length = found.larger(self._extreme(last, 1, found) - start, 0)
        window = facts.window(size, (first, last))
        frame = frame.within(
            window.name, Span(start, length, None if size.follows else size.offset)
        )
        statement = windows.opened(self.statement, self.bounds, window, frame)
        group: list[Statement] = []

        def ranged(node: Expression) -> Expression:
            own = [x for x in getattr(node, "summed", ()) if facts.sizes[x] == window]
            if not (own and isinstance(node, Fold)):
                return node
            return replace(node, ranges=(Bounds(own[0], first, last),))

        def named(node: Expression, core: Fold) -> Expression:
            if not isinstance(node, trees.Compound):
                return node
            done = replace(node, arguments=tuple(named(x, core) for x in node.arguments))
            if node is core or not (isinstance(done, Fold) and done.ranges):
                return done
            group.append(facts.let("part", done))
            return group[-1].target

        for shared in pieces.with_common_parts(statement, frame):
            shared = trees.with_value(shared, rewritten(shared.value, ranged))
            last_part = trees.with_value(shared, named(shared.value, split_reduction(shared).core))
            group.append(pieces.reordered(last_part, frame, self.assigner))
        lowered = sequenced(pieces.in_turn(group, frame, self.assigner))
        return [Stage.of(lowered.after(*found.steps), self.statement)]
