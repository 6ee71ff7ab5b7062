"""Compose schedules: stages in sequence with their scratch, blocked loops, and parallel loops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from einsmith.model.formula import Element, Fold, Statement, free_indices
from einsmith.model.operand import Known
from einsmith.plan import parallel
from einsmith.plan.ir import dump
from einsmith.plan.ir.loops import repeat
from einsmith.plan.ir.numbers import Number, product, variable, variables
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.simplify import flattened
from einsmith.plan.ir.steps import (
    Alias,
    Block,
    Borrow,
    Comment,
    Deferred,
    Let,
    Loop,
    Scope,
    Scratch,
    SplitLoop,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, Growth, Literals, Span
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.pins import Pins

LoopBody = Callable[[Frame], Schedule]
_NOTHING = Schedule("sequence", short_vectors=True)


@dataclass(frozen=True)
class Stage:
    """One of the things that a kernel does in turn: run a schedule, or allocate a temporary."""

    schedule: Schedule = _NOTHING
    operands: frozenset[str] = frozenset()  # that the schedule reads or writes
    allocation: tuple[str, Scratch | Borrow] | None = None  # a temporary's name and scratch
    passes: tuple[Pass, ...] = ()  # to count beside the schedule's

    @classmethod
    def of(cls, schedule: Schedule, *statements: Statement) -> "Stage":
        return cls(schedule, trees.operands_of(*statements))


def allocate(
    temporary: Element,
    frame: Frame,
    known: Known | None = None,
    order: Sequence[int] | None = None,
    borrowed: bool = False,
) -> tuple[Stage, Frame]:
    """The stage that allocates a temporary, and the frame for the stages that follow it."""
    frame, scratch = frame.with_scratch(temporary, known, order, borrowed)
    return Stage(allocation=(temporary.operand, scratch)), frame


def cycles(stages: Iterable[Stage]) -> float:
    return sum(stage.schedule.cycles for stage in stages)


def cheapest(node: str, ways: Iterable[tuple[Schedule, list[Stage]]], pins: Pins) -> list[Stage]:
    """The stages of the cheapest way, unless `node` is pinned to another. Each way comes with a
    schedule that serves only to name it."""
    ranked = sorted(ways, key=lambda way: cycles(way[1]))
    if not (pins and ranked[1:] and all(stages for _, stages in ranked)):
        return ranked[0][1]
    if guide := pins.guide:
        return max((stages for _, stages in ranked), key=lambda x: guide(node, sequenced(x)) > 0)
    names = [replace(name, cycles=cycles(stages), body=()) for name, stages in ranked]
    taken = pins.applied(node, names, lambda _: names)[0]
    *stages, last = next(stages for name, stages in ranked if name.key == taken.key)
    body = (*taken.body, *last.schedule.body)
    own = replace(last.schedule, cycles=taken.cycles - cycles(stages), body=body)
    return [*stages, replace(last, schedule=own)]


def sequenced(stages: Sequence[Stage]) -> Schedule:
    """The schedule that declares the stages' temporaries, and runs the stages in turn."""
    parts = [stage.schedule for stage in stages if stage.schedule is not _NOTHING]
    nested = (x.children if x.strategy == "sequence" and x.children else [x] for x in parts)
    children = tuple(child for group in nested for child in group)
    body = (_Sequence(parts, _declarations(stages), len(parts) > 1),)
    short = all(part.short_vectors for part in parts)
    passes = tuple(one for x in stages for one in (*x.passes, *x.schedule.passes))
    return Schedule("sequence", {}, children, cycles(stages), body, short, passes=passes)


def _declarations(stages: Sequence[Stage]) -> list[Scratch | Borrow | Alias]:
    """Allocation by linear scan: temporaries whose live ranges are disjoint share an array."""
    uses = [(name, place) for place, stage in enumerate(stages) for name in stage.operands]
    first, last = dict(reversed(uses)), dict(uses)
    live = [x.allocation for x in stages if x.allocation and x.allocation[0] in last]
    slots: list[Scratch | Borrow] = []
    busy_until: list[int] = []
    slot_of: dict[str, int] = {}
    for name, scratch in sorted(live, key=lambda allocation: first[allocation[0]]):
        idle = (n for n, until in enumerate(busy_until) if until < first[name])
        free = (n for n in idle if _shared(slots[n], scratch))
        n = slot_of.setdefault(scratch.name, next(free, len(slots)))
        if n == len(slots):
            slots.append(scratch)
            busy_until.append(0)
        slots[n] = _shared(slots[n], scratch) or scratch
        busy_until[n] = max(busy_until[n], last[name])
    aliases = (Alias(name, slots[n]) for name, n in slot_of.items() if slots[n].name != name)
    return [*slots, *aliases]


def _shared(slot: Scratch | Borrow, other: Scratch | Borrow) -> Scratch | Borrow | None:
    """The slot with room for the other array too; None if they are better kept apart."""
    if slot.dtype != other.dtype:
        return None
    if isinstance(slot, Borrow) and isinstance(other, Borrow):
        return replace(slot, shapes=tuple(dict.fromkeys(slot.shapes + other.shapes)))
    if isinstance(slot, Scratch) and isinstance(other, Scratch):
        smaller, larger = sorted((slot.count, other.count))
        if smaller * slot.dtype.size > heuristics.REGISTER_TEMPORARY_BYTES:
            return replace(slot, count=larger)
    return None


@dataclass(frozen=True)
class _Sequence(Deferred):
    parts: Sequence[Schedule]
    temporaries: Sequence[Scratch | Borrow | Alias] = ()
    braces: bool = True  # around each part that declares a name, since a neighbour might too

    def outline(self) -> Block:
        body: Block = ()
        for part in self.parts:
            block = tuple(flattened(part.body))
            declares = any(isinstance(step, Let | Scratch) for step in block)
            body += (Comment(dump.one_line(part)),) if part.title and block else ()
            body += (Scope(block),) if declares and self.braces else block
        return (Scope((*self.temporaries, *body)),) if self.temporaries else body


def blocked(
    frame: Frame, letter: str, size: int, body: LoopBody, unroll: bool = False, peel: bool = False
) -> Schedule:
    """A loop over a letter in blocks of about `size`. One of fixed length has its remainder
    peeled, or with `unroll`, is fully unrolled. `peel` does the former at a run-time length too."""
    start, length, _, _, past, _ = frame.span(letter)
    inside = replace(frame, depth=frame.depth + 1)
    counter, count = f"block{inside.depth}_{letter}", f"count{inside.depth}_{letter}"
    index = variable(counter)

    def at(offset: Number, length: Number, bound: int | None = None) -> Schedule:
        return body(inside.within(letter, Span(start + offset, length, bound, True, past + offset)))

    if isinstance(length, int):
        size = next((n for n in range(size, size // 2, -1) if length % n == 0 == n % 8), size)
        trips = 0 if unroll or length < 2 * size else length // size
        looped = at(index, size) if trips else _NOTHING
        peeled = [at(n, min(size, length - n)) for n in range(trips * size, length, size)]
        inner = looped if trips else peeled[0]
        total = looped.cycles * trips + sum(x.cycles for x in peeled)
        steps = (*repeat(counter, 0, trips, size, lambda _: (looped,)), _Sequence(peeled))
    elif peel and size > 1:
        inner, last = at(index, size), at(index, variable(count), size - 1)
        total = inner.cycles * frame.typical([letter]) / size
        rest = (Let(count, "smaller", length - index, size - 1), last)
        steps = (SplitLoop(counter, length, ((size, (inner,)),), rest),)
    else:
        inner = at(index, variable(count), size) if size > 1 else at(index, 1)
        total = inner.cycles * frame.typical([letter]) / size
        clamp = (Let(count, "smaller", length - index, size),) * (size > 1)
        steps = (Loop(counter, 0, length, size, (*clamp, inner)),)
    chosen = parameters(along=letter, size=size) if size > 1 else parameters(each=letter)
    passes = tuple(one.within(letter, size) for one in inner.passes)
    return Schedule("fused loop", chosen, (inner,), total, steps, passes=passes)


def growing(frame: Frame, letter: str, growth: Growth, body: LoopBody) -> Schedule:
    """A loop over a letter, in blocks whose size is worked out from the run-time sizes."""
    start, length, _, _, past, _ = frame.span(letter)
    depth, lets = frame.depth + 1, list[Let]()

    def let(function: Literal["smaller", "larger", "quotient"], *sides: Number) -> Number:
        lets.append(Let(f"size{depth}_{len(lets)}_{letter}", function, *sides))
        return variable(lets[-1].name)

    size: Number = growth.most
    for elements, extents in growth.limits:
        fitting: Number = elements
        for extent in extents:
            fitting = let("quotient", fitting, let("larger", extent, 1))
        size = let("smaller", size, fitting)
    size = let("larger", size, growth.planned)
    counter, count = f"block{depth}_{letter}", f"count{depth}_{letter}"
    index = variable(counter)
    span = Span(start + index, variable(count), growth.most, True, past + index, growth)
    inner = body(replace(frame, depth=depth).within(letter, span))
    loop = Loop(counter, 0, length, size, (Let(count, "smaller", length - index, size), inner))
    chosen = parameters(along=letter, size=growth.planned, up_to=growth.most)
    total = inner.cycles * frame.typical([letter]) / growth.most
    passes = tuple(one.within(letter, growth.planned) for one in inner.passes)
    return Schedule("fused loop", chosen, (inner,), total, (Scope((*lets, loop)),), passes=passes)


def threaded(
    name: str, group: Sequence[Statement], frame: Frame, letter: str, grain: int, body: LoopBody
) -> Schedule:
    """A parallel loop over chunks of a letter, each a multiple of `grain`. `body` computes the
    statements of `group` for one chunk, and is outlined into a routine called `name`."""
    nodes = (node for statement in group for node in trees.nodes(statement.value))
    nests = ((*free_indices(x), *(x.summed if isinstance(x, Fold) else ())) for x in nodes)
    inner_nests = ([x for x in nest if x != letter] for nest in nests if letter in nest)
    largest = max(inner_nests, key=frame.typical, default=[])
    work = product(frame.span(x).length + frame.may_be_empty(x) for x in largest)
    span, inside = frame.span(letter), replace(frame, depth=frame.depth + 1)
    chunks = parallel.Chunks(name, letter, span.length, grain, work, "chunk")
    if chunks.is_too_small:
        return body(inside)
    chunk = Span(span.start + variable(chunks.start), variable(chunks.length))
    inner = body(inside.within(letter, chunk))
    facts, storage = frame.facts, frame.storage
    names = sorted(x for x in trees.operands_of(*group) if x in storage and not storage[x].is_flag)
    passed = {x: storage[x] for x in names if facts.operands[x].role != "constant"}
    views = [View(x.pointer, x.dtype, {}) for x in passed.values()]
    scratch = (x for s in group if isinstance(s, trees.Opaque) for x in s.scratch)
    targets = (s.target.operand for s in group)
    written = {passed[x].pointer for x in (*targets, *scratch) if x in passed}
    sizes = {f"n_{size.follows}" for size in facts.sizes.values() if size.follows}
    wholes = (storage[facts.whole_operand(x)] for x in passed)
    strides = {v for x in wholes for stride in x.strides for v in variables(stride)}
    inner = replace(inner, body=(Literals(frame), *inner.body))
    flag = next((View(x.pointer, x.dtype, {}) for x in storage.values() if x.is_flag), None)
    shared = chunks.schedule(inner, views, written, sizes | strides | frame.counters, flag)
    return replace(shared, passes=inner.passes)
