"""Plans that run one after another, and the scratch that passes between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.loops import branch, repeat
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.steps import Alias, Block, Let, Loop, Schedule, Scope, Scratch, Test
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, Span

REGISTER_BYTES = 512  # up to which a temporary has its own array, and so may stay in registers
NOTHING = Schedule("", 0, tuple, narrow=True)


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
            if min(slot.count, scratch.count) * scratch.dtype.size > REGISTER_BYTES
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

    def steps() -> Block:
        body = tuple(step for plan in plans for step in _closed(plan.steps(), len(plans) > 1))
        names = declarations(pieces)
        return (Scope((*names, *body)),) if names and body else body

    label = "; ".join(plan.label for plan in plans if plan.label) or "nothing to do"
    return Schedule(label, cycles(pieces), steps, all(plan.narrow for plan in plans))


def _closed(block: Block, among_others: bool) -> Block:
    """In braces, if it declares a name that a neighbour might."""
    declares = any(isinstance(step, Let | Scratch) for step in block)
    return (Scope(block),) if declares and among_others else block


def unless_empty(
    frame: Frame,
    letter: str,
    body: Callable[[Frame], Schedule],
    otherwise: Callable[[Frame], Schedule],
) -> Schedule:
    """`body` where the letter has some length, and `otherwise` where it has none."""
    span = frame.span(letter)
    empty = frame.within(letter, Span(0, 0))
    if span.length == 0:
        return otherwise(empty)
    plan = body(frame.filled([letter]))
    if not frame.may_be_empty(letter):
        return plan
    tests = [Test("at_least", span.length, 1)]
    return replace(plan, steps=lambda: branch(tests, plan.steps, lambda: otherwise(empty).steps()))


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

    steps: Callable[[], Block]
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

        def steps() -> Block:
            loop = repeat(counter, 0, whole, size, lambda _: looped.steps())
            return loop + tuple(step for plan in rest for step in _closed(plan.steps(), True))

    else:
        inner = (
            at(variable(counter), variable(count), size) if size > 1 else at(variable(counter), 1)
        )
        total = inner.cycles * frame.typical([letter]) / size

        def steps() -> Block:
            block = inner.steps()
            clamp = (Let(count, "smaller", length - variable(counter), size),) * (size > 1)
            return (Loop(counter, 0, length, size, clamp + block),) if block else ()

    head = f"blocks of {size} along {letter}" if size > 1 else f"for each {letter}"
    return Schedule(f"{head}; {inner.label}", total, steps)
