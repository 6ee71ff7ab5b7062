"""Do away with `/` and `%` in a statement's subscripts, in the first way that applies.

| The division                       | Is                                                         |
|------------------------------------|------------------------------------------------------------|
| stays within one period            | a sum of multiples of letters                              |
| holds no letter that varies        | worked out once, in a variable                             |
| is of one letter, plus a shift     | split: `i` is `4*outer + inner`, with a head and a tail    |
| is in a factor of a sum            | in a copy of that factor                                   |
| is any other                       | in a loop over one of its letters                          |
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from einsmith.model.arithmetic import ARG_REDUCTIONS
from einsmith.model.formula import (
    Division,
    Element,
    Expression,
    Fold,
    Literal,
    Statement,
    Subscript,
    Term,
    free_indices,
)
from einsmith.model.ranges import Range
from einsmith.model.sizes import Size
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.lower import pieces, subscripts, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.dependence import can_sum_in_target
from einsmith.plan.lower.epilogue import ReductionSplit
from einsmith.plan.lower.evaluation import Evaluator
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.stages import Stage, sequenced
from einsmith.plan.lower.subscripts import combined, of
from einsmith.plan.machine import heuristics


def stages(
    statement: Statement, split: ReductionSplit, frame: Frame, assigner: Assigner
) -> list[Stage] | None:
    """None if the only divisions are in arguments that will be materialised."""
    core = split.core
    if frame.capacity(core.summed) == 0 and any(map(frame.open_divisions, core.arguments)):
        zeros = tuple(Literal(0, x.dtype) for x in core.arguments)
        return assigner.assign(
            trees.replaced(statement, core, replace(core, arguments=zeros)), frame
        )
    own = {*statement.target.indices, *core.summed, *frame.turns}
    leaves = [statement.target, *_exposed(statement.value)]
    found = [x for leaf in leaves for x in frame.open_divisions(leaf) if own >= {*of(x).indices}]
    if fixed := [x for x in found if not _varying(of(x), frame)]:
        values = Evaluator(frame, assigner.solve)
        known = {**frame.quotients, **{x: values.number(of(x)) for x in fixed}}
        inner = assigner.assign(statement, replace(frame, quotients=known))
        return [Stage.of(sequenced(inner).after(*values.steps), statement)]
    if not found:
        return None
    if simpler := _simplified(statement, frame, assigner):
        return pieces.afresh(*simpler, assigner)
    splitter = _Splitter(statement, core, frame, assigner)
    if division := splitter.choice(leaves):
        return splitter.stages(division)
    for leaf in (statement.target, *split.arguments):
        if divisions := [] if isinstance(leaf, trees.Compound) else frame.open_divisions(leaf):
            return _point_by_point(statement, core, leaf, divisions[0], frame, assigner)
    return None


def _exposed(value: Expression) -> Iterator[Expression]:
    """Its leaves, but for those within ranges."""
    outside = (x for x in trees.nodes(value) if not (isinstance(x, Fold) and x.ranges))
    return (x for node in outside for x in node.arguments if not isinstance(x, trees.Compound))


def _varying(subscript: Subscript, frame: Frame) -> list[str]:
    letters = (x for x in dict.fromkeys(subscript.indices) if x not in frame.turns)
    return [x for x in letters if frame.span(x).length != 1]


def _point_by_point(
    statement: Statement,
    core: Fold,
    leaf: Expression,
    division: Division,
    frame: Frame,
    assigner: Assigner,
) -> list[Stage]:
    letters = _varying(of(division), frame)
    if core.summed and leaf in core.arguments and leaf != statement.target:
        is_reused = frame.capacity({*free_indices(core), *core.summed} - {*free_indices(leaf)}) > 1
        if is_reused or set(letters) & set(core.summed):
            copying = trees.substituted(core, leaf, trees.as_fold(leaf))
            return assigner.assign(trees.replaced(statement, core, copying), frame)
    steps = dict(division.dividend.terms)
    letter = min(letters, key=lambda x: (steps.get(x) in (1, -1), frame.typical([x])))

    def each(inner: Frame) -> list[Stage]:
        return assigner.assign(statement, inner)

    return [pieces.in_blocks(statement, letter, 1, frame, assigner, each)]


# Simplification


def _simplified(
    statement: Statement, frame: Frame, assigner: Assigner
) -> tuple[Statement, Frame] | None:
    """With its divisions in their normal form; None if they are so already."""

    def change(subscript: Subscript) -> Subscript:
        return _normal(subscript, frame) if any(subscripts.divisions(subscript)) else subscript

    old, target = statement.target, subscripts.changed(statement.target, change)
    assert isinstance(target, Element)
    letters = (x for division in frame.open_divisions(old) for x in _varying(of(division), frame))
    if not all(_may_reorder(statement, x, frame, assigner) for x in letters):
        target = old
    value = trees.as_fold(subscripts.changed(statement.value, change))
    if (target, value) == (old, statement.value):
        return None
    # Along a letter that the target has lost, `+=` sums and `=` keeps the last.
    lost = [x for x in dict.fromkeys(old.indices) if x not in target.indices]
    if any(map(frame.may_be_empty, lost)):
        return None if value == statement.value else (replace(statement, value=value), frame)
    if not statement.accumulate:
        lost = [x for x in lost if x in free_indices(value)]
        frame = _at_last(frame, lost)
    return replace(statement, target=target, value=_summed_over(value, lost)), frame


def _at_last(frame: Frame, letters: list[str]) -> Frame:
    """With only the last index of each, so that a sum over them is one term and continues none."""
    for letter in letters:
        start, length, *_ = frame.span(letter)
        frame = frame.within(letter, Span(start + length - 1, 1))
    return frame


def _summed_over(value: Fold, letters: list[str]) -> Fold:
    how = value.arithmetic
    if not letters:
        return value
    if how.reduction in ARG_REDUCTIONS:
        return trees.fold("mul", value.dtype, [value], letters)
    if how.reduction != "mean" and (value.summed or not trees.contracts(value)):
        return replace(value, summed=(*letters, *value.summed))
    around = replace(how, casts=(how.accumulator,), operation="mul", reduction=trees.joining(value))
    return Fold(
        around, tuple(letters), (replace(value, arithmetic=replace(how, result=how.accumulator)),)
    )


def _may_reorder(statement: Statement, letter: str, frame: Frame, assigner: Assigner) -> bool:
    """Whether a letter of the target can be cut up, whatever the order of the other letters."""
    target = statement.target
    if not frame.view(target, written=True).indexing.serial:
        return True
    if statement.accumulate:
        return not assigner.solve.machine.reproducible
    own = (x for x in target.subscripts if letter in x.indices)
    return all(_varying(x, frame) == [letter] and x.indices.count(letter) == 1 for x in own)


def _normal(subscript: Subscript, frame: Frame) -> Subscript:
    def term(old: Term) -> Subscript:
        if not isinstance(old, Division) or not _varying(of(old), frame):
            return of(old)
        return _divided(_normal(old.dividend, frame), old.divisor, frame)[old.remainder]

    return subscripts.with_terms(subscript, term)


def _divided(dividend: Subscript, divisor: int, frame: Frame) -> tuple[Subscript, Subscript]:
    """The quotient and the remainder. If one letter varies in steps of 1, a division that is left
    is of that letter plus a shift that is less than the divisor."""
    multiples = tuple((x, n // divisor) for x, n in dividend.terms if n % divisor == 0)
    whole = Subscript(multiples, dividend.offset // divisor)
    rest = combined((dividend, 1), (whole, -divisor))
    ends = _range_of(rest, frame)
    if ends and (period := ends.low // divisor) == ends.high // divisor:
        return combined((whole, 1), offset=period), combined((rest, 1), offset=-period * divisor)
    if (common := math.gcd(divisor, *(n for _, n in rest.terms))) > 1:
        reduced = Subscript(tuple((x, n // common) for x, n in rest.terms), rest.offset // common)
        quotient, remainder = _divided(reduced, divisor // common, frame)
        left = combined((remainder, common), offset=rest.offset % common)
        return combined((whole, 1), (quotient, 1)), left
    letter = _lone_letter(rest, frame)
    if letter and (letter, -1) in rest.terms:
        quotient, remainder = _divided(combined((rest, -1), offset=divisor - 1), divisor, frame)
        return combined((whole, 1), (quotient, -1)), combined((remainder, -1), offset=divisor - 1)
    if letter and not _is_short(shift := combined((rest, 1), (of(letter), -1)), divisor):
        whole = combined((whole, 1), (of(Division(shift, divisor)), 1))
        rest = combined((of(letter), 1), (of(Division(shift, divisor, True)), 1))
    return combined((whole, 1), (of(Division(rest, divisor)), 1)), of(Division(rest, divisor, True))


def _lone_letter(subscript: Subscript, frame: Frame) -> str | None:
    """Its only letter that varies, if that stands by itself with a factor of 1 or -1."""
    letter, *others = _varying(subscript, frame) or [""]
    alone = not others and subscript.indices.count(letter) == 1
    return letter if alone and dict(subscript.terms).get(letter) in (1, -1) else None


def _is_short(shift: Subscript, divisor: int) -> bool:
    match shift:
        case Subscript(((Division(_, own, True), 1),), 0):
            return own <= divisor
    return not shift.terms


def _range_of(subscript: Subscript, frame: Frame) -> Range | None:
    total = Range(subscript.offset, subscript.offset)
    for term, factor in subscript.terms:
        if isinstance(term, Division) and term.remainder:
            own = Range(0, term.divisor - 1)
        elif not isinstance(term, str):
            return None
        else:
            start, most, size = frame.span(term).start, frame.bound(term), frame.facts.sizes[term]
            ends = [size.offset] * (not size.follows)
            ends += [start + most] if isinstance(start, int) and most else []
            if not ends:
                return None
            own = Range(start if isinstance(start, int) else 0, min(ends) - 1)
        total = total.plus(own.times(factor))
    return total


# Splitting


class _Piece(NamedTuple):
    outer: Span
    inner: Span

    @property
    def varying(self) -> Span:
        """The one whose length may differ from call to call, and be 0 or less."""
        return self.inner if self.outer.length == 1 else self.outer


class _Splitter(NamedTuple):
    statement: Statement
    core: Fold
    frame: Frame
    assigner: Assigner

    def choice(self, leaves: list[Expression]) -> Division | None:
        """The one with the largest divisor, since that may leave the others in one period. None if
        they would cut the statement into too many pieces."""
        written = (y for x in leaves if isinstance(x, Element) for y in x.subscripts)
        found = (replace(x, remainder=False) for y in written for x in subscripts.divisions(y))
        fitting = [x for x in dict.fromkeys(found) if self._can_split(x)]
        lengths = (self.frame.span(self._letter(x)).length for x in fitting)
        count = math.prod(2 if isinstance(x, int) else 3 for x in lengths)
        if self.assigner.solve.machine.small or count > heuristics.MOST_SPLIT_PIECES:
            return None
        return max(fitting, key=lambda x: x.divisor, default=None)

    def _letter(self, division: Division) -> str:
        return _lone_letter(division.dividend, self.frame) or ""

    def _can_split(self, division: Division) -> bool:
        statement, frame, letter = self.statement, self.frame, self._letter(division)
        shift = combined((division.dividend, 1), (of(letter), -1))
        if not (letter and _is_short(shift, division.divisor) and shift.offset >= 0):
            return False
        if letter in self.core.summed:
            ordered = self.assigner.solve.machine.reproducible
            return not (ordered or frame.open_divisions(statement.target))
        if letter not in statement.target.indices:
            return False
        written = (x for y in statement.target.subscripts for x in subscripts.divisions(y))
        own = {replace(x, remainder=False) for x in written if letter in of(x).indices}
        keeps_last = statement.accumulate or own <= {division}
        return keeps_last and _may_reorder(statement, letter, frame, self.assigner)

    def stages(self, division: Division) -> list[Stage]:
        statement, core, frame, assigner = self
        letter, divisor, facts = self._letter(division), division.divisor, frame.facts
        found, size = Evaluator(frame, assigner.solve), facts.sizes[letter]
        parts = self._pieces(division, found)
        is_summed = letter in core.summed
        if is_summed and parts[1:] and not can_sum_in_target(statement, ReductionSplit(core)):
            return assigner.summed_in_scratch(statement, core, frame)
        shift = combined((division.dividend, 1), (of(letter), -1))
        end = size.offset + (divisor - 1 if shift.terms else shift.offset)
        periods = size if size.follows else Size(ceil_div(end, divisor))
        done = []
        for place, part in enumerate(parts):
            outer, inner = facts.window(periods), facts.window(Size(divisor))
            outer = replace(outer, period=divisor if size.follows else 1)
            names = tuple(facts.letter_on(x, letter) for x in (outer, inner))
            index = combined((of(names[0]), divisor), (of(names[1]), 1), (shift, -1))
            here = frame.within(outer.name, part.outer).within(inner.name, part.inner)
            if is_summed:
                new = subscripts.with_letter(core, letter, index)
                summed = tuple(y for x in core.summed for y in (names if x == letter else [x]))
                piece = trees.replaced(statement, core, replace(trees.as_fold(new), summed=summed))
                piece = replace(piece, accumulate=statement.accumulate or place > 0)
            else:
                target = subscripts.with_letter(statement.target, letter, index)
                assert isinstance(target, Element)
                value = trees.as_fold(subscripts.with_letter(statement.value, letter, index))
                # The shift cancels in the target, which may so lose letters that have one index.
                gone = {*statement.target.indices} - {*target.indices, *frame.turns}
                lost = [x for x in free_indices(value) if x in gone]
                piece = replace(statement, target=target, value=_summed_over(value, lost))
                here = _at_last(here, lost)
            window = inner if part.varying is part.inner else outer
            span = part.varying._replace(past=frame.span(letter).past if is_summed else 0)
            schedule = pieces.on_window(piece, piece, window, span, here, assigner)
            done.append(Stage.of(replace(schedule, passes=() if place else schedule.passes), piece))
        whole = sequenced(done).under("split", of=letter, by=divisor)
        return [Stage.of(whole.after(*found.steps), statement)]

    def _pieces(self, division: Division, found: Evaluator) -> list[_Piece]:
        """The whole periods, and the parts of one before and after them."""
        letter, divisor = self._letter(division), division.divisor
        low, length = found.number(division.dividend), self.frame.span(letter).length
        first, last = (found.quotient(x, divisor) for x in (low + divisor - 1, low + length))
        ahead, most = first * divisor - low, self.frame.bound(letter)

        def partial(start: Number, length: Number) -> Span:
            return Span(start, length, min(divisor - 1, most or divisor))

        head = _Piece(
            Span(first - 1, 1), partial(divisor - ahead, ahead and found.smaller(ahead, length))
        )
        main = _Piece(Span(first, last - first, most and most // divisor), Span(0, divisor))
        last = found.larger(first, last) if ahead != 0 else last
        tail = _Piece(Span(last, 1), partial(0, low + length - last * divisor))
        parts = (main, head, tail) if letter in self.core.summed else (head, main, tail)
        sizes = ((x, x.varying.length) for x in parts if x.varying.bound != 0)
        return [x for x, n in sizes if not isinstance(n, int) or n > 0] or [main]
