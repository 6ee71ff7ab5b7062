"""Strip mining: a loop takes its turns a strip at a time, and what needs no earlier turn is done
for the whole strip first.

An RNN's `W[o,i] * x[t,i]` thus becomes one product of matrices, and a batch of signals is
transposed in whole tiles.
"""

from dataclasses import dataclass, field, replace

from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Function,
    MatrixStatement,
    Statement,
    free_indices,
    is_own_element,
)
from einsmith.model.functions import CHEAP
from einsmith.plan.lower import trees
from einsmith.plan.lower.loops.carried import Footprint
from einsmith.plan.lower.loops.nest import (
    Body,
    Nest,
    Placed,
    Room,
    Strips,
    shape_of,
    turn_letters,
    with_axis,
)
from einsmith.plan.lower.temporaries import whole_vectors
from einsmith.plan.machine import heuristics
from einsmith.read import reach


def in_strips(body: Body, room: Room, lane: str | None) -> Nest:
    """`lane` is the letter of a batch that has one item in each lane."""
    facts, loop = room.facts, body.loop
    turns = room.frame.capacity([loop.letter])
    if turns < heuristics.LEAST_STRIP_TURNS:
        return body.holding(body.inside)
    mined = _Strip(body, room, list(body.inside))
    if lane:
        mined.transpose_streams(lane)
    elif not facts.reproducible:  # where the stack's size must not decide how a sum is rounded
        mined.take_products()
    if not mined.turn_bytes:
        return body.holding(body.inside)
    size = heuristics.STRIP_TURNS
    fitting = whole_vectors(int(room.limit // mined.turn_bytes))
    if not room.borrows or fitting >= min(turns, heuristics.STACK_STRIP_TURNS):
        size = min(size, fitting)
    outer = (*body.outer, Strips(loop, size))
    ahead, behind = ([Placed(x, outer) for x in own] for own in (mined.ahead, mined.behind))
    inside = (x._replace(scopes=(*outer, *x.scopes[len(body.outer) :])) for x in mined.inside)
    return body.holding([*ahead, *inside, *behind])


@dataclass
class _Strip:
    body: Body
    room: Room
    inside: list[Placed]  # what is left of the loop's statements
    ahead: list[Statement] = field(default_factory=list)
    behind: list[Statement] = field(default_factory=list)
    turn_bytes: float = 0  # of all the new temporaries, for one turn

    def take_products(self) -> None:
        facts, letter, lets = (
            self.room.facts,
            self.body.loop.letter,
            self.body.lets(self.room.facts),
        )
        place = 0
        while place < len(self.inside):
            one = self.inside[place]
            old = one.statement
            if one.scopes[-1] == self.body.loop and not isinstance(old, MatrixStatement):
                alone = sum(x.name == one.name for x in self.inside) == 1 and one.name in lets
                whole = alone and type(old) is Statement and letter not in old.target.indices
                if whole and self._goes_ahead(old.value) and self._reserve(old.target):
                    self.inside = with_axis(self.inside, one.name, letter, facts)
                    self.ahead.append(self.inside.pop(place).statement)
                    continue
                change = self._changed if trees.can_store_value(old) else self._within
                if (value := change(old.value)) != old.value:
                    self.inside[place] = one._replace(statement=trees.with_value(old, value))
            place += 1

    def _changed(self, node: Expression) -> Expression:
        if not (self._goes_ahead(node) and self._reserve(node)):
            return self._within(node)
        fixed = turn_letters(self.inside[0].scopes)
        others = (x for x in self.room.facts.axes(node) if x not in fixed)
        self.ahead.append(self.room.facts.let("ahead", node, (self.body.loop.letter, *others)))
        return self.ahead[-1].target

    def _within(self, node: Expression) -> Expression:
        if not isinstance(node, trees.Compound) or (isinstance(node, Fold) and node.ranges):
            return node
        return replace(node, arguments=tuple(map(self._changed, node.arguments)))

    def _goes_ahead(self, node: Expression) -> bool:
        nest = (*self.body.before, *self.inside)
        made = {x.name for x in nest if isinstance(x.statement, MatrixStatement)}
        if not trees.names_in(node).isdisjoint({*made, *(x.name for x in self.inside)}):
            return False
        return self.body.loop.letter in free_indices(node) and any(
            map(self._gains, trees.nodes(node))
        )

    def _gains(self, node: trees.Compound) -> bool:
        """Whether one turn's worth of it leaves lanes idle, or uses a matrix for few rows."""
        letter, size = self.body.loop.letter, self.room.frame.typical
        letters = self._own_letters(node)
        if letter not in free_indices(node):
            return False
        if isinstance(node, Function):
            return node.name not in CHEAP and size(letters) <= heuristics.SHORT_AXIS
        if not (node.summed and trees.is_product(node)) or node.ranges:
            return False
        shared = {
            y for x in node.arguments if letter not in free_indices(x) for y in self._own_letters(x)
        }
        if not letters:  # as a filter's taps are
            return bool(shared)
        few_rows = size(letters - shared) < heuristics.STACK_STRIP_TURNS
        return few_rows and size(shared) >= heuristics.LEAST_STRIP_MATRIX

    def _own_letters(self, node: Expression) -> set[str]:
        return set(free_indices(node)) - turn_letters((*self.body.outer, self.body.loop))

    def _reserve(self, value: Expression) -> bool:
        """Count a temporary that holds it for each turn, unless strips would then be too short."""
        size = self.room.frame.capacity(self._own_letters(value)) * value.dtype.size
        fits = (self.turn_bytes + size) * heuristics.LEAST_STRIP_TURNS <= self.room.limit
        if kept := size > 0 and (fits or self.room.borrows):
            self.turn_bytes += size
        return kept

    def transpose_streams(self, lane: str) -> None:
        """Give a copy to each operand of which a turn uses a few elements from every item."""
        facts, letter = self.room.facts, self.body.loop.letter
        used = (x.operand for one in self.inside for x in trees.elements_of(one.statement))
        for name in [x for x in dict.fromkeys(used) if not facts.is_temporary(x)]:
            footprint = Footprint.of(self.body._replace(inside=self.inside), name, facts)
            if not (
                footprint and self._is_stream(footprint, lane) and self._reserve(footprint.slice())
            ):
                continue
            held = footprint.temporary("lanes", [letter])
            whole = footprint.slice(footprint.offset(footprint.uses[0]))
            if not self._is_overwritten(footprint):
                self.ahead.append(Statement(held, trees.as_fold(whole)))
            if name in self.body.written:
                self.behind.append(Statement(whole, trees.as_fold(held)))

            def change(
                x: Element, footprint: Footprint = footprint, held: Element = held
            ) -> Element:
                return footprint.moved(x, held) if x.operand == footprint.operand.name else x

            self.inside = [x.with_elements(change) for x in self.inside]

    def _is_stream(self, footprint: Footprint, lane: str) -> bool:
        frame, operand, letters = self.room.frame, footprint.operand, set(footprint.whole.values())
        if footprint.moving is None or lane not in letters or operand.symmetry:
            return False
        along = {x.subscripts[footprint.moving] for x in footprint.uses}
        extent = shape_of(operand, frame.facts)[footprint.moving]
        inside = all(reach.stays_inside(x, extent, frame.facts.sizes) for x in along)
        if len(along) > 1 or not (inside or operand.name not in self.body.written):
            return False
        if any(x.operand == operand.name for x in self._index_operands()):
            return False
        few = frame.capacity(letters - {lane}) <= heuristics.SHORT_AXIS
        axis = next(axis for axis, x in footprint.whole.items() if x == lane)
        return few and axis < footprint.moving and not footprint.runs_along(lane, frame)

    def _index_operands(self) -> list[Element]:
        used = (x for one in self.inside for x in trees.elements_of(one.statement))
        return [y for x in used for subscript in x.subscripts for y in subscript.index_operands]

    def _is_overwritten(self, footprint: Footprint) -> bool:
        """Whether each turn writes its whole slice before it reads any of it."""
        name = footprint.operand.name
        first = next(x for x in self.inside if name in trees.operands_of(x.statement))
        target = first.statement.target
        if first.name != name or name in first.sources or first.statement.accumulate:
            return False
        whole = footprint.slice(footprint.offset(target))
        return first.scopes[-1] == self.body.loop and is_own_element(whole, target)
