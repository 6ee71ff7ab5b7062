"""Scalar replacement: what one turn leaves for the next goes in a small temporary.

Nothing else can point into such a temporary, so the C compiler keeps it in registers. In a block of
a batch it has one item in each lane, and so is never transposed again.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.formula import Element, Statement, Subscript
from einsmith.model.operand import Operand
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.loops.nest import (
    Body,
    IfAnyTurn,
    Nest,
    Placed,
    Room,
    element_of,
    per_turn,
    plain,
    shape_of,
    turn_letters,
    uses_of,
)
from einsmith.plan.machine import heuristics
from einsmith.read import reach


@dataclass(frozen=True)
class Footprint:
    """The slices of one operand that a loop uses, where those are simple: one that stays, or some
    neighbours that move along an axis with the loop's index."""

    operand: Operand
    uses: Sequence[Element]
    moving: int | None  # that axis
    whole: dict[int, str]  # the axes within a slice, and a letter that spans each
    facts: Facts

    @classmethod
    def of(cls, body: Body, name: str, facts: Facts) -> Footprint | None:
        operand, uses, letter = facts.operands[name], uses_of(body.inside, name), body.loop.letter
        outer = turn_letters(body.outer)
        turns = {x for one in body.inside for x in turn_letters(one.scopes)}
        moving, whole, shape = None, dict[int, str](), shape_of(operand, facts)
        for axis, subscripts in enumerate(zip(*(x.subscripts for x in uses), strict=True)):
            first, letters = subscripts[0], {y for x in subscripts for y in x.indices}
            if any(x.index_operands for x in subscripts):
                return None
            if letters.isdisjoint(turns):
                own = first.plain or "all"
                spans = {*subscripts} == {plain(own)} and facts.sizes[own] == shape[axis]
                usable = spans and own not in whole.values()
                whole[axis] = own if usable else facts.fresh_letter(shape[axis], own)
            elif moving is None and all(x.terms == ((letter, 1),) for x in subscripts):
                moving = axis
            elif (
                {*subscripts} != {first}
                or not letters <= outer
                or not reach.stays_inside(first, shape[axis], facts.sizes)
            ):
                return None
        rank = len(shape)
        if operand.known or (operand.symmetry and not {rank - 2, rank - 1} <= whole.keys()):
            return None
        return cls(operand, uses, moving, whole, facts)

    def offset(self, use: Element) -> int:
        """From the loop's index, along the moving axis."""
        return 0 if self.moving is None else use.subscripts[self.moving].offset

    def runs_along(self, lane: str | None, frame: Frame) -> bool:
        """Whether neighbouring items of a batch lie side by side, as they do in a temporary."""
        stored = frame.storage.get(self.operand.name)
        axes = (axis for axis, letter in self.whole.items() if letter == lane)
        return not stored or any(stored.strides[axis] == 1 for axis in axes)

    def slice(self, offset: int = 0) -> Element:
        subscripts = list(self.uses[0].subscripts)
        for axis, letter in self.whole.items():
            subscripts[axis] = plain(letter)
        if self.moving is not None:
            subscripts[self.moving] = Subscript(subscripts[self.moving].terms, offset)
        return element_of(self.operand, subscripts, self.facts)

    def temporary(self, stem: str, first: Sequence[str] = ()) -> Element:
        """The whole of a new temporary for one slice, or for one at each index of `first`."""
        letters = (*first, *self.whole.values())
        made = self.facts.let(f"{stem}_{self.operand.name}", self.uses[0], letters).target
        own = self.facts.operands[made.operand]
        self.facts.operands[made.operand] = replace(own, fill=self.operand.fill)
        return made

    def moved(self, use: Element, temporary: Element) -> Element:
        """The element of a temporary that holds this one's slice."""
        first = temporary.subscripts[: len(temporary.subscripts) - len(self.whole)]
        subscripts = (*first, *(use.subscripts[axis] for axis in self.whole))
        found = element_of(self.facts.operands[temporary.operand], subscripts, self.facts)
        return per_turn(found) if use.subscripts else found


def in_temporaries(body: Body, room: Room, lane: str | None) -> Nest:
    """`lane` is the letter of a batch that has one item in each lane."""
    facts, beside = room.facts, (*body.outer, IfAnyTurn(body.loop))
    lets, ends_early = body.lets(facts), any(x.stops for x in body.inside)
    names = (x.operand for one in body.inside for x in trees.elements_of(one.statement))
    first, inside, last = list[Statement](), body.inside, list[Statement]()
    for name in dict.fromkeys(names):
        is_written = name in body.written
        # An input gains only where that takes the tests for its padding out of the loop.
        if name in lets or not (is_written or facts.operands[name].fill is not None):
            continue
        if not (footprint := Footprint.of(body._replace(inside=inside), name, facts)):
            continue
        size = room.frame.capacity(footprint.whole.values())
        if size * footprint.operand.dtype.size > room.limit:
            continue
        in_lanes = lane in footprint.whole.values()
        transposes = in_lanes and not footprint.runs_along(lane, room.frame)
        if footprint.moving is not None:
            padded = in_lanes and footprint.operand.fill is not None
            if transposes or padded or size <= heuristics.ROTATED_ELEMENTS:
                inside = _rotated(footprint, body._replace(inside=inside), first)
            continue
        may_wait = is_written and not ends_early  # for the end of the loop, to be written back
        suits = transposes or size <= heuristics.CARRIED_ELEMENTS
        if may_wait and suits and _gains_from_copy(footprint, inside):
            inside = _held(footprint, inside, first, last)
    ahead, behind = ([Placed(x, beside) for x in own] for own in (first, last))
    return body.holding([*ahead, *inside, *behind])


def _gains_from_copy(footprint: Footprint, inside: Nest) -> bool:
    """Whether a turn reads what an earlier one wrote, and not from a small temporary already."""
    name, operand = footprint.operand.name, footprint.operand
    is_read = any(name in x.sources or (x.name == name and x.statement.accumulate) for x in inside)
    return is_read and (operand.role == "output" or len(footprint.whole) < len(operand.axes))


def _held(
    footprint: Footprint, inside: Nest, first: list[Statement], last: list[Statement]
) -> Nest:
    """The loop's statements with a slice that stays in a temporary. The copies to it and from it
    are added to `first` and `last`."""
    facts, operand, held = footprint.facts, footprint.operand, footprint.temporary("state")
    facts.operands[held.operand] = replace(facts.operands[held.operand], symmetry=operand.symmetry)
    first.append(Statement(held, trees.as_fold(footprint.slice())))
    last.append(Statement(footprint.slice(), trees.as_fold(held)))

    def change(x: Element) -> Element:
        return footprint.moved(x, held) if x.operand == operand.name else x

    return [x.with_elements(change) for x in inside]


def _rotated(footprint: Footprint, body: Body, first: list[Statement]) -> Nest:
    """The loop's statements with a temporary for each slice that trails the leading one. Each turn
    ends by moving them on. The copies that start them are added to `first`."""
    name, step = footprint.operand.name, -1 if body.loop.reverse else 1
    offsets = sorted(map(footprint.offset, footprint.uses), reverse=body.loop.reverse)
    oldest, lead = offsets[0], offsets[-1]
    written = {footprint.offset(x.statement.target) for x in body.inside if x.name == name}
    if written - {lead} or not 0 < abs(lead - oldest) <= heuristics.ROTATED_SLICES:
        return body.inside
    held = {offset: footprint.temporary("earlier") for offset in range(oldest, lead, step)}
    first += (Statement(x, trees.as_fold(footprint.slice(offset))) for offset, x in held.items())
    sources = [*list(held.values())[1:], footprint.slice(lead)]
    moves = (Statement(x, trees.as_fold(y)) for x, y in zip(held.values(), sources, strict=True))

    def change(x: Element) -> Element:
        trails = x.operand == name and footprint.offset(x) != lead
        return footprint.moved(x, held[footprint.offset(x)]) if trails else x

    ending = (Placed(x, (*body.outer, body.loop)) for x in moves)
    return [*(x.with_elements(change) for x in body.inside), *ending]
