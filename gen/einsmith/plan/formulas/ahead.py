"""Fetch the operands of a batch's item while the passes before their first use compute.

Passes over temporaries leave memory idle, and the hardware's prefetcher stops with it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from einsmith.model.formula import Access, Statement
from einsmith.plan.formulas import trees
from einsmith.plan.formulas.frame import Frame
from einsmith.plan.formulas.pieces import NOTHING, Piece
from einsmith.plan.numbers import Number, ceil_div, variable, variables
from einsmith.plan.problem import View
from einsmith.plan.steps import Block, Let, Loop, Prefetch, Scope, Step, Tile, walk

LINE = 64  # bytes
LEAST_BYTES = 1024  # of an item's part of an operand; the hardware keeps up with less
CYCLES_A_LINE = 6  # of computing, below which the prefetches would be the larger cost
MOST_AT_ONCE = 16  # lines


class Stretch(NamedTuple):
    view: View  # at its first element
    count: int


def fetching_ahead(
    pieces: list[Piece], statements: Sequence[Statement], frame: Frame, letter: str, end: Number
) -> list[Piece]:
    """`pieces` are for one index of `letter`, whose indices stop at `end`."""
    working = [piece for piece in pieces if piece.plan is not NOTHING]
    index, following = frame.span(letter).start, f"next{frame.depth}_{letter}"
    items = _items(statements, frame, letter)
    now, later = [], []
    for piece in working:
        for name in sorted(piece.touches & items.keys()):
            view, count = items.pop(name)
            if piece is working[0]:
                later.append(Stretch(view.at({letter: variable(following) - index}), count))
            else:
                now.append(Stretch(view, count))
    queue = now + later
    total = sum(count * view.dtype.size for view, count in queue)
    cycles = sum(piece.plan.cycles for piece in working)
    if len(working) < 2 or not queue or cycles < CYCLES_A_LINE * total / LINE:
        return pieces

    # The last item fetches itself again, as nothing may be touched past an operand.
    clamp = Let(following, "smaller", index + 1, end - 1)

    def with_share(piece: Piece) -> Piece:
        share = [] if piece.plan is NOTHING else _taken(queue, total * piece.plan.cycles / cycles)
        steps = piece.plan.steps
        plan = replace(piece.plan, steps=lambda: _declaring(clamp, _spread(steps(), share)))
        return replace(piece, plan=plan) if share else piece

    return list(map(with_share, pieces))


def _items(statements: Sequence[Statement], frame: Frame, letter: str) -> dict[str, Stretch]:
    """The operands of which an index of the letter is one run of memory."""
    found = {}
    for element in (x for statement in statements for x in trees.elements_of(statement)):
        stored = frame.storage.get(element.operand)
        if stored and stored.dense and not (stored.scratch or stored.known):
            first = isinstance(element, Access) and element.indices[:1] == (letter,)
            count = stored.strides[0] if first else 0
            if isinstance(count, int) and count * stored.dtype.size >= LEAST_BYTES:
                view = View(stored.pointer, stored.dtype, {letter: count})
                found[element.operand] = Stretch(view.at({letter: frame.span(letter).start}), count)
    return found


def _taken(queue: list[Stretch], size: float) -> list[Stretch]:
    """About `size` bytes from the head of the queue."""
    taken = []
    while queue and size >= LINE:
        view, count = queue.pop(0)
        part = min(count, ceil_div(int(size), LINE) * LINE // view.dtype.size)
        taken.append(Stretch(view, part))
        size -= part * view.dtype.size
        if part < count:
            queue.insert(0, Stretch(_moved(view, part), count - part))
    return taken


def _moved(view: View, distance: Number) -> View:
    return replace(view, offset=view.offset + distance)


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


def _spread(block: Block, stretches: Sequence[Stretch]) -> Block:
    """With the prefetches shared evenly among the tiles of its loops."""
    queue, weights = list(stretches), list(map(_weight, block))
    total = sum(count * view.dtype.size for view, count in queue)
    steps: list[Step] = []
    for step, weight in zip(block, weights, strict=True):
        share = _taken(queue, total * weight / (sum(weights) or 1))
        if isinstance(step, Loop) and isinstance(step.step, int) and (trips := _trips(step)):
            turn = Let(
                f"turn_{step.counter}", "quotient", variable(step.counter) - step.start, step.step
            )
            paces = [Stretch(view, count // trips) for view, count in share if count >= trips]
            inner = [
                Stretch(_moved(view, variable(turn.name) * pace), pace) for view, pace in paces
            ]
            body = _spread(step.body, inner)
            steps.append(replace(step, body=_declaring(turn, body)))
        elif isinstance(step, Scope) and any(isinstance(x, Loop | Tile) for x in step.body):
            steps.append(Scope(_spread(step.body, share)))
        else:
            lines = (
                Prefetch(_moved(view, first))
                for view, count in share
                for first in range(0, count, LINE // view.dtype.size)
            )
            steps += [*list(lines)[:MOST_AT_ONCE], step]
    return tuple(steps)
