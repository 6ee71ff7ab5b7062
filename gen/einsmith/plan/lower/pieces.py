"""Plans that run one after another, and the scratch that passes between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.loops import repeat
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import (
    Alias,
    Block,
    Deferred,
    Let,
    Loop,
    Scope,
    Scratch,
    Step,
    with_blocks,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.machine import heuristics

NOTHING = Schedule("sequence", short_vectors=True)


@dataclass(frozen=True)
class Piece:
    plan: Schedule = NOTHING
    touches: frozenset[str] = frozenset()  # operands
    opens: tuple[str, Scratch] | None = None  # a temporary that later pieces use


def touched(statements: Iterable[Statement]) -> frozenset[str]:
    return frozenset(x.operand for s in statements for x in trees.elements_of(s))


def cycles(pieces: Iterable[Piece]) -> float:
    return sum(piece.plan.cycles for piece in pieces)


def declarations(pieces: Sequence[Piece]) -> list[Scratch | Alias]:
    """Temporaries that are never alive together share their scratch."""
    last = {name: place for place, piece in enumerate(pieces) for name in piece.touches}
    first = {
        name: place for place in reversed(range(len(pieces))) for name in pieces[place].touches
    }
    opened = [piece.opens for piece in pieces if piece.opens and piece.opens[0] in last]
    slots: list[Scratch] = []
    busy_until: list[int] = []
    homes: dict[str, int] = {}
    for name, scratch in sorted(opened, key=lambda temporary: first[temporary[0]]):
        free = (
            n
            for n, slot in enumerate(slots)
            if busy_until[n] < first[name] and slot.dtype == scratch.dtype
            if min(slot.count, scratch.count) * scratch.dtype.size
            > heuristics.REGISTER_TEMPORARY_BYTES
        )
        home = homes.setdefault(scratch.name, next(free, len(slots)))
        if home == len(slots):
            slots.append(scratch)
            busy_until.append(0)
        slots[home] = replace(slots[home], count=max(slots[home].count, scratch.count))
        busy_until[home] = max(busy_until[home], last[name])
    aliases = (Alias(name, slots[n]) for name, n in homes.items() if slots[n].name != name)
    return [*slots, *aliases]


def sealed(pieces: Sequence[Piece]) -> Schedule:
    """One plan, which declares the temporaries."""
    plans = [piece.plan for piece in pieces if piece.plan is not NOTHING]
    parts = (
        plan.children if plan.strategy == "sequence" and plan.children else [plan] for plan in plans
    )
    children = tuple(child for part in parts for child in part)
    body = (_Sequence(plans, declarations(pieces), len(plans) > 1),)
    short = all(plan.short_vectors for plan in plans)
    return Schedule("sequence", {}, children, cycles(pieces), body, short)


@dataclass(frozen=True)
class _Sequence(Deferred):
    parts: Sequence[Schedule]
    temporaries: Sequence[Scratch | Alias] = ()
    braces: bool = True  # around each part that declares a name, since a neighbour might too

    def outline(self) -> Block:
        body: Block = ()
        for block in (part.steps() for part in self.parts):
            declares = any(isinstance(step, Let | Scratch) for step in block)
            body += (Scope(block),) if declares and self.braces else block
        return (Scope((*self.temporaries, *body)),) if self.temporaries and body else body


@dataclass(frozen=True)
class UnlessIdle(Deferred):
    """A loop or a test, which is left out if `part` of it turns out to have no steps."""

    step: Step
    part: Schedule

    def outline(self) -> Block:
        made = self.part.steps()

        def filled(block: Block) -> Block:
            return tuple(x for step in block for x in (made if step is self.part else [step]))

        return (with_blocks(self.step, filled),) if made else ()


def blocked(
    frame: Frame,
    letter: str,
    size: int,
    body: Callable[[Frame], Schedule],
    written_out: bool = False,
) -> Schedule:
    """`body` for `size` indices of a letter at a time."""
    start, length, _, _, past = frame.span(letter)
    depth = frame.depth + 1
    counter, count = f"block{depth}_{letter}", f"count{depth}_{letter}"
    inside = replace(frame, depth=depth)

    def at(offset: Number, length: Number, bound: int | None = None) -> Schedule:
        return body(inside.within(letter, Span(start + offset, length, bound, True, past + offset)))

    if isinstance(length, int):
        size = next((n for n in range(size, size // 2, -1) if length % n == 0 == n % 8), size)
        whole = 0 if written_out or length < 2 * size else length // size
        singles = range(whole * size, length, size)
        looped = at(variable(counter), size) if whole else NOTHING
        rest = [at(first, min(size, length - first)) for first in singles]
        inner, total = (
            looped if whole else rest[0],
            looped.cycles * whole + sum(p.cycles for p in rest),
        )
        steps = (*repeat(counter, 0, whole, size, lambda _: (looped,)), _Sequence(rest))
    else:
        inner = (
            at(variable(counter), variable(count), size) if size > 1 else at(variable(counter), 1)
        )
        total = inner.cycles * frame.typical([letter]) / size
        clamp = (Let(count, "smaller", length - variable(counter), size),) * (size > 1)
        steps = (UnlessIdle(Loop(counter, 0, length, size, (*clamp, inner)), inner),)
    chosen = parameters(along=letter, size=size) if size > 1 else parameters(each=letter)
    return Schedule("fused loop", chosen, (inner,), total, steps)
