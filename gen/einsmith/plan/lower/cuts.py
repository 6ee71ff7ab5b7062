"""Where to cut a temporary that is too large into blocks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from einsmith.model.formula import Expression, Fold, Statement, elements, free_indices
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics


class Cut(NamedTuple):
    letter: str
    size: int


def along(
    letter: str, letters: Sequence[str], size: int, limit: int, frame: Frame, shared: float = 0
) -> Cut:
    """The block along one letter of a temporary with elements of `size` bytes.

    `shared` is the most elements in an operand that every block reads.
    """
    others = [x for x in letters if x != letter and frame.bound(x) != 1]
    item, bound = frame.capacity(others), frame.bound(letter) or limit + 1
    count = limit // size // math.prod(frame.bound(x) or heuristics.CHAIN_ROW for x in others)
    if item == math.inf and shared < item:
        count = 1
    elif len(others) > 1 and letter != letters[-1] and shared <= item:
        count = (
            1
            if item >= heuristics.SINGLE_ITEM_ELEMENTS
            else min(count, int(heuristics.SMALL_ITEMS_BYTES // size // item))
        )
    elif not others:
        count = min(count, heuristics.SMALL_ITEMS_BYTES // size)
    count = min(count, bound - 1)
    if count > 1 and frame.bound(letter) and bound < 4 * count:  # a few blocks, all alike
        return Cut(letter, ceil_div(bound, ceil_div(bound, count)))
    return Cut(
        letter,
        count // heuristics.FUSED_BLOCK_MULTIPLE * heuristics.FUSED_BLOCK_MULTIPLE
        or count // 4 * 4
        or max(1, count),
    )


def cut(value: Expression, statement: Statement, limit: int, frame: Frame) -> Cut:
    """One more level of blocks, towards `value` taking at most `limit` bytes."""
    size = value.dtype.size
    letters = [x for x in free_indices(value) if frame.bound(x) != 1]
    free = [x for x in dict.fromkeys(statement.target.indices) if x in letters]
    letters = [x for x in free if x != statement.target.indices[-1]] + [
        x for x in letters if x not in free or x == statement.target.indices[-1]
    ]
    deep = sum(isinstance(x, Fold) and bool(x.summed) for x in trees.nodes(value)) > 1
    for letter in free:
        rest = frame.capacity(x for x in letters if x != letter) * size
        still = (x.indices for x in elements(value) if letter not in x.indices)
        shared = max(map(frame.capacity, still), default=0)
        streamed = heuristics.REREAD_BYTES < shared * size < math.inf and not deep
        if (
            rest * (1 if len(letters) > 2 else heuristics.FUSED_BLOCK_MULTIPLE if streamed else 4)
            <= limit
        ):
            last = [x for x in letters if x != letter] + [letter]
            lanes = letter == statement.target.indices[-1]
            return along(letter, last if lanes else letters, size, limit, frame, shared)
    if deep and free:
        # Every block of a summed letter repeats the earlier products, so thin the rows first.
        row = max(free, key=lambda x: frame.capacity([x]))
        length = math.prod(frame.bound(x) or heuristics.CHAIN_ROW for x in letters if x != row)
        if max(1, limit // size // length) < frame.capacity([row]):
            return along(row, letters, size, limit, frame, math.inf)

    letters.sort(key=lambda x: x not in free)
    unbounded = [x for x in letters if frame.bound(x) is None]
    letter = unbounded[0] if unbounded else max(letters, key=lambda x: frame.typical([x]))
    others = math.prod(
        min(frame.bound(x) or heuristics.DEFAULT_BLOCK, 4 * heuristics.DEFAULT_BLOCK)
        for x in letters
        if x != letter
    )
    most, half = max(1, limit // size), frame.typical([letter]) // 2
    count = max(most // others, min(8, half) if len(unbounded) > 1 else 1)
    if others > most and not unbounded:
        count = max(1, min(heuristics.DEFAULT_BLOCK, half))
    return Cut(letter, min(count, (frame.bound(letter) or most + 1) - 1) or 1)
