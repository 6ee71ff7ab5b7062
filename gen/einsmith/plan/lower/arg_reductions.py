"""Lower argmax and argmin to ordinary reductions, a block of the axis at a time.

The first pass over a block finds its extreme, and the second the least index at which that stands.
Both read the same values from memory, so they cannot disagree about how those round. Along a long
axis, the best so far is carried from block to block. If there is only one row, a block that does
not beat it needs no second pass.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import BOOL, F32, I16, I32, I64, U8, Dtype
from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Statement,
    free_indices,
)
from einsmith.model.functions import SELECTIONS
from einsmith.model.ranges import limits
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Test, WhenZero
from einsmith.plan.lower import trees
from einsmith.plan.lower.counting import Numbers
from einsmith.plan.lower.epilogue import ReductionSplit
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import Stage, allocate, blocked, sequenced
from einsmith.plan.lower.temporaries import Blocking, whole_vectors
from einsmith.plan.machine import heuristics

if TYPE_CHECKING:
    from einsmith.plan.lower.assignment import Assigner


def applies(statement: Statement) -> bool:
    """Whether it does no more than store such a reduction, once for each of its rows."""
    value, target = statement.value, statement.target
    if not trees.is_arg_reduction(value) or statement.accumulate:
        return False
    return isinstance(target, Access) and {*target.indices} == {*free_indices(value)}


def stages(statement: Statement, frame: Frame, assigner: Assigner) -> list[Stage]:
    if statement.value.ranges:  # it comes back here with a span in the place of its range
        split = ReductionSplit(statement.value)
        cut = assigner.cutter and assigner.cutter(statement, split, frame, assigner)
        assert cut is not None
        return cut
    return _Search.of(statement, replace(frame, triangle=None), assigner).rows(frame)


def _where(relation: str, x: Expression, y: Expression, a: Expression, b: Expression) -> Function:
    return Function(SELECTIONS[relation], (a, b, x, y))


@dataclass(frozen=True)
class _Search:
    statement: Statement
    assigner: Assigner
    letter: str
    extreme: str  # "min" or "max"
    block: int  # indices of the letter at a time
    most_rows: int  # at a time
    copy: Statement | None  # of the values into scratch, unless they are read where they lie
    transposes: bool  # whether that scratch has the letter as its outermost axis
    # The temporaries, which have an element for each row.
    top: Element  # the block's extreme
    place: Element  # where that is in the block
    best: Element  # the extreme of the blocks so far
    index: Element  # where that is
    beats: Element  # 1 if `top` is to replace `best`

    @classmethod
    def of(cls, statement: Statement, frame: Frame, assigner: Assigner) -> _Search:
        node, facts, rows = statement.value, frame.facts, statement.target.indices
        how, (letter,), (values,) = node.arithmetic, node.summed, node.arguments
        lanes = how.accumulator if how.accumulator.size > 1 else I16  # which hold a place too
        lies = isinstance(values, Access) and not facts.operands[values.operand].known
        lies &= values.dtype.working == how.accumulator
        short = frame.capacity([letter]) <= heuristics.SHORT_SEARCH < frame.capacity(rows)
        along = _runs_along(values, letter, frame)
        copy = None
        if not lies or (short and along):
            copy = facts.let("values", trees.converted(values, how.accumulator))
        room = heuristics.SEARCHED_BYTES
        room = (min(room, assigner.limit) if copy else room) // how.accumulator.size
        together = 1 if along and not trees.contracts(values) else heuristics.SEARCHED_ROWS
        together = int(min(together, frame.capacity(rows), math.isqrt(room)))
        machine = assigner.solve.machine
        roomy = machine.target.big_core and not machine.small
        block = heuristics.SEARCHED_INDICES if roomy else heuristics.RAMP_INDICES
        block = int(min(whole_vectors(min(block, room // together)), frame.capacity([letter]))) or 1
        whole = I64 if node.dtype.size == 8 else I32
        most_rows = min(room // block, assigner.limit // (2 * max(lanes.size, whole.size)))

        def temporary(stem: str, dtype: Dtype) -> Element:
            return facts.let(stem, Literal(0, dtype), rows).target

        names = ("top", lanes), ("place", lanes), ("best", lanes), ("index", whole), ("beats", I32)
        sizes = block, max(1, most_rows)
        temporaries = (temporary(*x) for x in names)
        extreme = how.reduction.removeprefix("arg")
        return cls(statement, assigner, letter, extreme, *sizes, copy, short, *temporaries)

    def rows(self, frame: Frame) -> list[Stage]:
        """Loops over blocks of rows, around the search of one block."""
        frame, rows = replace(frame, triangle=None), self.statement.target.indices
        if frame.capacity(rows) > self.most_rows:
            outer, *inner = filter(frame.varies, rows)
            size = whole_vectors(int(self.most_rows / frame.capacity(inner)))
            return [self.assigner.loop([self.statement], frame, Blocking(outer, size), self.rows)]
        span, index = frame.span(self.letter), self.index
        zero = Statement(self.statement.target, trees.as_fold(Literal(0, index.dtype), self._dtype))
        if span.length == 0:
            return self.assigner.assign(zero, frame)
        found = self._search(frame.within(self.letter, span._replace(past=0, nonempty=True)))
        if frame.may_be_empty(self.letter):
            empty = sequenced(self.assigner.assign(zero, frame))
            tests = [Test("at_least", span.length, 1)]
            found = replace(found, body=branch(tests, found.body, (empty,)))
        chosen = parameters(along=self.letter, block=self.block)
        named = replace(found.under(f"arg{self.extreme}"), parameters=chosen)
        return [
            Stage.of(replace(named, title=trees.statement_text(self.statement)), self.statement)
        ]

    @property
    def _dtype(self) -> Dtype:
        return self.statement.target.dtype

    def _search(self, frame: Frame) -> Schedule:
        target = self.statement.target
        if frame.capacity([self.letter]) <= self.block:
            numbers = Numbers(frame)
            first, finding, index = self._passes(numbers)
            last = Statement(target, trees.as_fold(index, self._dtype))
            return numbers.around(self._lowered([*first, finding, last], numbers.frame))
        numbers, dtype = Numbers(frame), self.best.dtype
        ends = limits(dtype) if dtype.is_integer else (-math.inf, math.inf)
        start = numbers.scalar(frame.span(self.letter).start, self.index.dtype)
        stages, frame = [], numbers.frame
        for kept, value in (
            (self.best, Literal(ends[self.extreme == "min"], dtype)),
            (self.index, start),
        ):
            allocation, frame = allocate(kept, frame)
            stages += [allocation, *self._lowered([Statement(kept, trees.as_fold(value))], frame)]
        loop = blocked(frame, self.letter, self.block, self._carried)
        stages.append(Stage(loop, trees.operands_of(self.statement, *self._kept)))
        last = Statement(target, trees.as_fold(self.index, self._dtype))
        return numbers.around([*stages, *self._lowered([last], frame)])

    @property
    def _kept(self) -> list[Statement]:
        return [Statement(x, trees.as_fold(x)) for x in (self.best, self.index)]

    def _carried(self, frame: Frame) -> Schedule:
        """One block of several."""
        numbers = Numbers(frame.within(self.letter, frame.span(self.letter)._replace(past=0)))
        first, finding, index = self._passes(numbers)
        best = Statement(
            self.best, trees.fold(self.extreme, self.best.dtype, [self.best, self.top])
        )
        if frame.capacity(self.top.indices) > 1:
            moved = Statement(self.index, trees.as_fold(self._if_beaten(index, self.index)))
            return numbers.around(self._lowered([*first, finding, moved, best], numbers.frame))
        test = self._if_beaten(Literal(1, I32), Literal(0, I32))
        first.append(Statement(self.beats, trees.as_fold(test)))
        stages, frame = self._with_storage(first, numbers.frame)
        rest = [finding, Statement(self.index, trees.as_fold(index)), best]
        second = sequenced(self._lowered(rest, frame))
        body = (WhenZero((frame.view(self.beats),), (), (second,)),)
        # Few blocks beat all those before them.
        seldom = replace(second, body=body, cycles=0, passes=())
        return numbers.around([*stages, Stage.of(seldom, *rest, first[-1])])

    def _if_beaten(self, a: Expression, b: Expression) -> Expression:
        """a where the block's extreme is beyond the best so far, or is the first NaN."""
        less, more = (self.top, self.best) if self.extreme == "max" else (self.best, self.top)
        chosen = _where("le", less, more, b, a)
        return (
            _where("eq", self.best, self.best, chosen, b) if self.best.dtype.is_inexact else chosen
        )

    def _passes(self, numbers: Numbers) -> tuple[list[Statement], Statement, Expression]:
        """The statements that find the block's extreme, the one that finds its place, and the
        index that this gives."""
        how, letter, lanes = self.statement.value.arithmetic, self.letter, self.top.dtype
        values = self.copy.target if self.copy else self.statement.value.arguments[0]
        own = U8 if how.accumulator == BOOL else how.accumulator
        top = Fold(Arithmetic((own,), "mul", self.extreme, own, lanes), (letter,), (values,))

        span, value = numbers.frame.span(letter), trees.converted(values, lanes)
        ramp, last = numbers.ramp(letter, lanes), numbers.scalar(span.length - 1, lanes)
        other = _where("eq", value, value, last, ramp) if lanes.is_inexact else last
        places = _where("eq", value, self.top, ramp, other)
        place = Fold(Arithmetic((lanes,), "mul", "min", lanes, lanes), (letter,), (places,))

        whole = self.index.dtype
        index = trees.converted(self.place, whole)
        if (lanes, whole) == (F32, I32):  # a conversion has no vector form, but this rounding has
            index = Function("rescale_float", (Literal(1, I32), self.place))
        if span.start != 0:
            index = trees.fold("add", whole, [index, numbers.scalar(span.start, whole)])
        first = [*filter(None, [self.copy]), Statement(self.top, top)]
        return first, Statement(self.place, place), index

    def _lowered(self, statements: list[Statement], frame: Frame) -> list[Stage]:
        return self._with_storage(statements, frame)[0]

    def _with_storage(self, statements: list[Statement], frame: Frame) -> tuple[list[Stage], Frame]:
        """Their stages, and the frame that has their temporaries."""
        stages = []
        for statement in statements:
            if (target := statement.target).operand not in frame.storage:
                axes = range(len(target.indices))
                order = sorted(
                    axes, key=lambda n: self.transposes and target.indices[n] != self.letter
                )
                allocation, frame = allocate(target, frame, None, order)
                stages.append(allocation)
            stages += self.assigner.statement(statement, frame)
        return stages, frame


def _runs_along(values: Expression, letter: str, frame: Frame) -> bool:
    """Whether the letter is the last that varies in the largest array that they are made of."""
    varying = [x for x in frame.facts.axes(values) if frame.varies(x)]
    return varying[-1:] in ([], [letter])
