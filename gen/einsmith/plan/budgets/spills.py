"""How much of a function's frame a compiler may fill with spilled registers.

No rule says what a compiler spills, so this counts the things that compilers were seen to spill,
and gives each a weight. The weights are the least that cover gcc and clang on some thousands of
random rows, with half as much again. tests/budgets/test_stated_stack.py holds them to that.
"""

from collections.abc import Iterator

from einsmith.plan.numbers import Number, Poly
from einsmith.plan.steps import (
    Bind,
    Block,
    Ladder,
    Loop,
    Put,
    Read,
    Repeat,
    Step,
    Store,
    Term,
    Tile,
    Vector,
    Wire,
    blocks_of,
)

Count = tuple[str, int]  # a key of WEIGHTS, and how many of that there are

# The bytes of stack for each of these.
WEIGHTS = {
    "accumulator bytes": 0.5,  # copied between unrolled loops and their remainders
    "loaded bytes": 0.1,  # hoisted out of loops, or kept for a later tile
    "computed bytes": 0.1,  # of straight-line code and of epilogues
    "scalar bytes in loops": 10,  # the compiler may vectorise the loop, and unroll it too
    "addresses": 14,  # those with a run-time stride are worked out ahead of the loops
    "lanes loaded": 6,  # one by one, and all before the first is inserted
    "lanes stored": 28,  # some compilers copy the whole vector to the stack for each
    "pointers": 12,  # into the operands, which may live through the loops around them
}


def spilled(body: Block) -> int:
    return int(sum(WEIGHTS[kind] * count for kind, count in _counts(body, False)))


def _counts(block: Block, looped: bool) -> Iterator[Count]:
    for step in block:
        match step:
            case Tile():
                yield from _of_tile(step, looped)
            case Read() | Repeat() | Wire():
                yield "computed bytes", _bytes(step.value.type)
                yield "addresses", not isinstance(step, Wire) and _varies(step.index)
            case Put():
                lanes = step.value.type.lanes if step.epilogue.write == "lanes" else 0
                yield "lanes stored", lanes
                yield "addresses", max(lanes, 1) * _varies(step.index, step.stride)
            case Bind():
                yield "pointers", looped
        for inner in blocks_of(step):
            yield from _counts(inner, looped or isinstance(step, Loop | Ladder))


def _of_tile(tile: Tile, looped: bool) -> Iterator[Count]:
    vector, columns = Vector(tile.work, tile.columns[0].width), len(tile.columns)
    size, cells, terms = _bytes(vector), tile.rows * columns, sum(map(_terms, tile.body))
    held = cells * tile.parts * tile.splits * size
    yield "accumulator bytes", held
    for feed in tile.feeds:
        loads = feed.values(tile.rows, columns) * (1 if feed.step is None else terms)
        lanes = vector.lanes if feed.form == "lanes" else 0
        held += loads * size
        yield "loaded bytes", loads * size
        yield "lanes loaded", loads * lanes
        strided = _varies(feed.row, feed.column, feed.step, feed.lane)
        yield "addresses", loads * max(lanes, 1) * strided
    if looped and not vector.width:
        yield "scalar bytes in loops", held
    for store in (step for step in tile.finish if isinstance(step, Store)):
        epilogue = store.epilogue
        lanes = vector.lanes if epilogue.write == "lanes" else 0
        yield "computed bytes", cells * size * (len(epilogue.finishes) + len(epilogue.taps))
        yield "lanes stored", cells * lanes
        yield "addresses", cells * max(lanes, 1) * _varies(store.row, store.column)


def _terms(step: Step) -> int:
    """The terms of a sum that a step writes out, once the compiler has unrolled it as told."""
    turns = max(1, step.unroll) if isinstance(step, Loop | Ladder) else 1
    blocks = [sum(map(_terms, block)) for block in blocks_of(step)] or [isinstance(step, Term)]
    return blocks[0] * turns + sum(blocks[1:])


def _bytes(vector: Vector) -> int:
    return vector.width or max(4, vector.dtype.size)


def _varies(*numbers: Number | None) -> bool:
    return any(isinstance(number, Poly) for number in numbers)
