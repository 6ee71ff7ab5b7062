"""Run straight-line code that may give up, and plain code wherever it does.

A graph with a matrix function or a `require` checks its guards before it stores anything. If one
fails, plain code starts again from the same operands. So that code alone deals with singular and
badly scaled matrices, and decides what the kernel returns and what it has written by then.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.dtypes import I32, I64
from einsmith.model.formula import Statement
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.liveness import most_alive
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.steps import Block, Let, Loop, Op, Scope, Test, Value, Vector
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch.graph import Graph
from einsmith.plan.lower.batch.nests import Nest
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.machine import heuristics


@dataclass(frozen=True)
class Fallbacks:
    item: Block  # for the one item at which the loops' counters stand
    whole: Block

    @classmethod
    def of(
        cls,
        graph: Graph,
        statements: Sequence[Statement],
        frame: Frame,
        loops: Sequence[str],
        assigner: Assigner,
    ) -> "Fallbacks":
        """They are planned for size, unless the items that fill no vector are left to them."""
        seldom = assigner.seldom
        assert seldom
        one = replace(frame, depth=frame.depth + 1) if loops else frame
        for letter in loops:
            span = frame.span(letter)
            index = variable(_counter(letter, 1) if letter == loops[-1] else f"i_{letter}")
            one = one.within(letter, Span(span.start + index, 1, None, True, span.past + index))
        small = not loops or _has_narrower_copies(graph)
        return cls(
            (seldom(statements, one, small),) if graph.guards.item else (),
            (seldom(statements, frame, True),) if graph.guards.whole else (),
        )


def _has_narrower_copies(graph: Graph) -> bool:
    return len(graph.operations) <= heuristics.LEFT_OVER_OPERATIONS


def _counter(lane: str, lanes: int) -> str:
    return f"group{lanes}_{lane}" if lanes > 1 else f"item_{lane}"


@dataclass(frozen=True)
class GuardedNest(Nest):
    """A group of items that fails a guard, or is too short, goes to narrower code, and at last
    item by item to the fallback."""

    fallbacks: Fallbacks

    @property
    def _counters(self) -> dict[str, Number]:
        counters, lane = super()._counters, self._lane
        if lane and self.graph.guards.item:
            counters[lane] = variable(_counter(lane, self.lanes))
        return counters

    @property
    def _is_small(self) -> bool:
        return super()._is_small and not self.graph.guards.item

    @property
    def _remainders(self) -> list[int]:
        if not self.graph.guards.item:
            return super()._remainders
        kept = 1 if self._overlaps else 2
        return list(self.narrower[-kept:]) if _has_narrower_copies(self.graph) else []

    @property
    def alive_bytes(self) -> int:
        """The most that its values take at one time, in registers and on the stack."""
        alive = most_alive(tuple(self.main.blocks[-1].steps))
        return alive * (self.main.width or self.graph.widest.size)

    def outline(self) -> Block:
        (scope,) = super().outline()
        assert isinstance(scope, Scope)
        if self._lane and not self.graph.guards.whole:
            return (scope,)
        fallback = self.fallbacks.whole if self._lane else self.fallbacks.item
        return _attempt("pending", (), scope.body, fallback)

    def _along_lanes(self, lane: str, body: Block) -> Block:
        if not self.graph.guards.item:
            return super()._along_lanes(lane, body)
        return self._groups(lane, 0, self.extents[lane], [self.lanes, *self._remainders], body)

    def _groups(
        self, lane: str, start: Number, stop: Number, widths: Sequence[int], main: Block = ()
    ) -> Block:
        """A loop from `start` to `stop`, in groups of the first of these numbers of lanes."""
        if not widths:
            return (Loop(_counter(lane, 1), start, stop, 1, self.fallbacks.item),)
        lanes, counter = widths[0], _counter(lane, widths[0])
        index = variable(counter)
        code = main or self._other(lanes, index)
        if lanes == 1:
            turn = _attempt("pending_item", (), code, self.fallbacks.item)
            return (Loop(counter, start, stop, 1, (ir.AS_WRITTEN, *turn)),)
        room = stop - index
        if main and self._overlaps:
            room, code = stop, (Let(f"first_{lane}", "smaller", index, stop - lanes), *code)
        end = Let(f"end{lanes}_{lane}", "smaller", index + lanes, stop)
        narrower = (end, *self._groups(lane, index, variable(end.name), widths[1:]))
        turn = _attempt(f"pending{lanes}", [Test("at_least", room, lanes)], code, narrower)
        return (Loop(counter, start, stop, lanes, turn),)


def _in_basic_blocks(code: Block) -> Block:
    size, cut = heuristics.BASIC_BLOCK_STEPS, Op("new_block", Vector(I64))
    starts = range(0, len(code), size)
    return tuple(step for start in starts for step in (cut, *code[start : start + size]))[1:]


def _attempt(name: str, tests: Sequence[Test], code: Block, fallback: Block) -> Block:
    """Run `code` if the tests hold, and `fallback` unless that gets past its guards. `name` is for
    the variable that tells."""
    pending = Value(name, Vector(I32))
    yes, no = (Op("splat", pending.type, (n,)) for n in (1, 0))
    code = _in_basic_blocks(code)
    place, check = next((n, x) for n, x in enumerate(code) if isinstance(x, ir.Rarely))
    rest = (*code[place + 1 :], ir.Update(pending, no))
    guarded = (*code[:place], replace(check, otherwise=rest))
    tried = branch(tests, guarded) if tests else (Scope(guarded),)
    return (
        Scope((ir.Update(pending, yes, declares=True), *tried, ir.Rarely((pending,), fallback))),
    )
