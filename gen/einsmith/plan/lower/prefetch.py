"""Fetch the next item of a long batch, a little with each tile of this one.

Passes over temporaries leave memory idle, and the hardware's prefetcher stops with it. It runs
best when all the operands advance together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from einsmith.model.formula import Access, Statement
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, variable, variables
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Block,
    Deferred,
    Let,
    Loop,
    Prefetch,
    Scope,
    Step,
    Test,
    Tile,
    walk,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, extent_of
from einsmith.plan.lower.pieces import Piece
from einsmith.plan.machine.cpu import Cpu


class Stretch(NamedTuple):
    view: View  # at its first element
    length: int

    def moved(self, distance: Number, length: int) -> "Stretch":
        return Stretch(replace(self.view, offset=self.view.offset + distance), length)


def fetching_ahead(
    pieces: list[Piece], statements: Sequence[Statement], frame: Frame, letter: str, cpu: Cpu
) -> list[Piece]:
    """`pieces` are for one index of `letter`."""
    extent, following = extent_of(frame.facts.sizes[letter]), f"next{frame.depth}_{letter}"
    items = list(_items(statements, frame, letter, variable(following), cpu).values())
    size = sum(length * view.dtype.size for view, length in items)
    cycles = [piece.plan.cycles for piece in pieces]
    if sum(map(bool, cycles)) < 2 or not 0 < cpu.prefetch_line_cycles * size / cpu.line_bytes < sum(
        cycles
    ):
        return pieces
    long = Test("at_least", extent, cpu.prefetch_batch_bytes // size + 2)
    # The last item fetches itself again, as nothing may be touched past an operand.
    clamp = Let(following, "smaller", frame.span(letter).start + 1, extent - 1)

    def fetching(piece: Piece, share: list[Stretch]) -> Piece:
        body = (_Prefetching(piece.plan, share, clamp, long, cpu),)
        return replace(piece, plan=replace(piece.plan, body=body)) if share else piece

    return list(map(fetching, pieces, _shares(items, cycles)))


@dataclass(frozen=True)
class _Prefetching(Deferred):
    schedule: Schedule
    stretches: list[Stretch]
    next_item: Let
    is_long: Test
    cpu: Cpu

    def outline(self) -> Block:
        steps = _spread(self.schedule.steps(), self.stretches, self.is_long, self.cpu)
        return _declaring(self.next_item, steps)


def _items(
    statements: Sequence[Statement], frame: Frame, letter: str, index: Number, cpu: Cpu
) -> dict[str, Stretch]:
    """The operands of which an index of the letter is one run of memory."""
    found = {}
    for element in (x for statement in statements for x in trees.elements_of(statement)):
        stored = frame.storage.get(element.operand)
        if stored and stored.dense and not (stored.scratch or stored.known):
            first = isinstance(element, Access) and element.indices[:1] == (letter,)
            length = stored.strides[0] if first else 0
            if isinstance(length, int) and length * stored.dtype.size >= cpu.prefetch_item_bytes:
                view = View(stored.pointer, stored.dtype, {}, index * length)
                found[element.operand] = Stretch(view, length)
    return found


def _shares(stretches: Sequence[Stretch], weights: Sequence[float]) -> Iterator[list[Stretch]]:
    """For each weight, its part of every stretch."""
    total = sum(weights) or 1
    for edges in pairwise(accumulate(weights, initial=0.0)):
        cuts = ([round(x.length * edge / total) for edge in edges] for x in stretches)
        yield [x.moved(a, b - a) for x, (a, b) in zip(stretches, cuts, strict=True) if b > a]


def _declaring(let: Let, block: Block) -> Block:
    """After `let`, if one of its prefetches uses that."""
    used = (variables(x.view.offset) for x in walk(block) if isinstance(x, Prefetch))
    return (Scope((let, *block)),) if any(let.name in names for names in used) else block


def _trips(step: Step) -> int:
    match step:
        case Loop(start=int(start), stop=int(stop), step=int(stride)):
            return ceil_div(stop - start, stride)
    return 0


def _weight(step: Step) -> int:
    """Roughly, its share of the time."""
    if isinstance(step, Tile):
        return step.rows * len(step.columns) * sum(1 + _trips(x) for x in walk(step.body))
    if isinstance(step, Loop | Scope):
        return max(1, _trips(step)) * sum(max(1, _weight(x)) for x in step.body)
    return 0


def _spread(block: Block, stretches: Sequence[Stretch], long: Test, cpu: Cpu) -> Block:
    """With the prefetches shared among the tiles of its loops, for when the batch is `long`."""
    steps: list[Step] = []
    for step, share in zip(block, _shares(stretches, list(map(_weight, block))), strict=True):
        trips = _trips(step)
        often = trips and all(
            2 * x.length * x.view.dtype.size >= trips * cpu.line_bytes for x in share
        )
        if isinstance(step, Loop) and often:
            passed = variable(step.counter) - step.start
            turn = Let(f"turn_{step.counter}", "quotient", passed, step.step)
            paces = ((x, x.length // trips) for x in share)
            inner = [x.moved(variable(turn.name) * pace, pace) for x, pace in paces]
            steps.append(replace(step, body=_declaring(turn, _spread(step.body, inner, long, cpu))))
        elif isinstance(step, Scope) and any(isinstance(x, Loop | Tile) for x in step.body):
            steps.append(Scope(_spread(step.body, share, long, cpu)))
        else:
            steps += [*_fetched(share, long, cpu), step]
    return tuple(steps)


def _fetched(stretches: Sequence[Stretch], long: Test, cpu: Cpu) -> Block:
    every = (
        Prefetch(x.moved(first, 1).view)
        for x in stretches
        for first in range(0, x.length, cpu.line_bytes // x.view.dtype.size)
    )
    lines = tuple(islice(every, cpu.prefetch_burst_lines))
    return branch([long], lines) if lines else ()
