"""A plan's steps as calls of the macros in templates/kernel."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

from einsmith.emit import indices
from einsmith.emit.calls import Call, call
from einsmith.emit.leaves import leaf
from einsmith.emit.numbers import bare, condition, factor, literal, number, pointer
from einsmith.m4 import shield
from einsmith.plan.ir.steps import (
    Alias,
    Block,
    Branch,
    CheckIndex,
    Constant,
    Driver,
    Hold,
    Index,
    Invoke,
    Let,
    Loop,
    Prefetch,
    Return,
    Routine,
    Scope,
    Scratch,
    SplitLoop,
    Step,
    Streaming,
    Tile,
    Vector,
    WhenZero,
)

SCOPE, CLOSE = call("SCOPE"), call("CLOSE")

Name = Callable[[Routine], str]
Declaration = Alias | Constant | Hold | Scratch  # left out if nothing uses it


def calls(block: Block, name: Name) -> Iterator[Call]:
    """`name` gives a routine's C name."""
    parts, used = [], set[str]()
    declares = any(isinstance(step, Declaration) for step in block)
    for step in reversed(block):
        if not isinstance(step, Declaration) or shield(step.name) in used:
            parts.append(list(_step(step, name)))
            used |= words(parts[-1]) if declares else set()
    for part in reversed(parts):
        yield from part


def words(source: Sequence[Call]) -> set[str]:
    """The names that these calls mention, as shielded."""
    return set(re.findall(r"[@\w]+", "\n".join(source)))


def body(block: Block, name: Name) -> list[Call]:
    """The calls for a block within braces, where a lone step needs no braces of its own."""
    inner = list(calls(block, name))
    return inner[1:-1] if len(block) == 1 and inner[:1] == [SCOPE] else inner


def _step(step: Step, name: Name) -> Iterator[Call]:
    match step:
        case Scope():
            yield from (SCOPE, *body(step.body, name), CLOSE)
        case Loop():
            if step.parallel:
                yield call("IN_PARALLEL")
            if step.unroll:
                yield call("UNROLL_STEPS", step.unroll)
            yield call("LOOP", step.counter, *map(number, (step.start, step.stop, step.step)))
            yield from (*body(step.body, name), CLOSE)
        case SplitLoop() if (
            needed := step.needed()
        ).bodies != step.bodies or needed.rest != step.rest:
            yield from _step(needed, name)
        case SplitLoop(bodies=((1, only),), rest=()):
            yield from _step(Loop(step.counter, 0, step.stop, 1, only, unroll=step.unroll), name)
        case SplitLoop():
            yield from (SCOPE, call("COUNTER", step.counter, 0))
            if step.unroll:
                yield call("UNROLL_STEPS", step.unroll)
            for index, (size, rung) in enumerate(step.bodies):
                span = (step.counter, number(step.stop), size)
                if step.reserves and (least := step.reserves[index]) > size:
                    yield call("THRIFTY_RUNG", *span, least)
                else:
                    yield call("RUNG", *span)
                yield from (*body(rung, name), CLOSE)
            if step.rest:
                yield call("ONLY_IF", bare("BELOW", step.counter, number(step.stop)))
                yield from (*body(step.rest, name), CLOSE)
            yield CLOSE
        case Branch():
            tests = reduce(
                lambda left, right: bare("BOTH", left, right), map(condition, step.tests)
            )
            yield from (call("ONLY_IF", tests), *body(step.body, name))
            if step.otherwise:
                yield from (call("OTHERWISE"), *body(step.otherwise, name))
            yield CLOSE
        case WhenZero(view=view):
            yield from (call("WHEN_ZERO", view.pointer, view.dtype), *body(step.body, name))
            yield from (call("OTHERWISE"), *body(step.otherwise, name), CLOSE)
        case Hold(value=value):
            held = value if isinstance(value, str) else literal(value, step.dtype)
            yield call("HOLD_ONE", step.name, step.dtype, held)
        case Alias():
            yield call("ALIAS", step.name, step.scratch.dtype, step.scratch.name)
        case Streaming():
            yield call("IF_ALIGNED", step.pointer, step.vector.width)
            yield from calls(step.body, name)
            yield from (call("END_STREAMING", str(step.vector)), CLOSE)
        case Let():
            yield call(
                "LET",
                step.name,
                bare(step.function.upper(), factor(step.left), factor(step.right)),
            )
        case Index():
            yield indices.index(step)
        case CheckIndex():
            yield from indices.check(step)
        case Scratch():
            yield call("SCRATCH", step.name, step.dtype, step.count)
        case Prefetch():
            yield call("V_PREFETCH", "i64", pointer(step.view))
        case Return():
            yield call("RETURN")
        case Invoke():
            yield call(
                "CALL", name(step.routine), [*map(pointer, step.views), *map(number, step.numbers)]
            )
        case Tile():
            yield from _tile(step, name)
        case _:
            yield from leaf(step)


def _tile(tile: Tile, name: Name) -> Iterator[Call]:
    yield SCOPE
    yield call(
        "TILE",
        tile.operation,
        tile.reduction,
        tile.rows,
        tile.splits,
        tile.parts,
        tile.by_column,
        tile.term,
        tile.fused,
        tile.crowded,
    )
    for load in tile.loads:
        strides = map(factor, (load.row, load.column, load.step, load.lane))
        yield call("FEED", load.name, load.form, *strides, load.whole, load.packed)
    for column in tile.columns:
        types = (str(Vector(dtype, column.width)) for dtype in (tile.work, tile.accumulator))
        yield call("COLUMN", factor(column.offset), column.home, *types, factor(column.used))
    if tile.starts_neutral:
        yield call("START_BELOW_ZERO" if tile.keeps_sign else "START")
    if tile.bias:
        yield call("BIAS", *tile.bias)
    if tile.by_lane:
        yield call("BY_LANE", *tile.by_lane)
    yield from calls(tile.body, name)
    if tile.by_lane:
        yield call("END_BY_LANE")
    if tile.bias:
        yield call("UNBIAS")
    splits = tile.splits
    while splits > 1:
        kept = (splits + 1) // 2
        yield from (call("MERGE", split - kept, split) for split in range(kept, splits))
        splits = kept
    if tile.parts == 2:
        yield call("JOIN_PARTS")
    yield from calls(tile.finish, name)
    yield CLOSE


def driver(own_name: str, step: Driver, name: Name) -> Call:
    return call(
        "DRIVER",
        own_name,
        step.work,
        step.plain_a,
        step.plain_b,
        name(step.pack_a) if step.pack_a else "",
        name(step.pack_b),
        list(map(name, step.strips)),
        step.lanes,
        step.block_rows,
        step.block_depth,
        step.stack_elements,
        step.heap_elements,
        step.parallel_work,
        step.strips[0].output[1],
    )
