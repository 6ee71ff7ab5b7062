"""Static memory planning: a program's temporaries share one arena, by their live ranges.

Any placement can be reached by taking the buffers in some order and giving each the lowest place
that is free. So the search is over orders: a few greedy ones, and then changes to the best.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from einsmith.model.program import Buffer, Program
from einsmith.plan.ir.numbers import ceil_div

EFFORT = 400_000  # neighbours that the search may look at
MOST_TRIALS = 3000
ALIGNMENTS = (64, 16)  # buffers get the first of these that grows the arena by at most SPARE
SPARE = 0.01


class Life(NamedTuple):
    """A buffer's size and live range."""

    size: int  # bytes
    alignment: int
    first: int  # the number of the first call that uses it
    last: int


@dataclass(frozen=True)
class Arena:
    lives: Mapping[str, Life]  # by the buffer's name
    offsets: Mapping[str, int]
    peak: int  # the most bytes that live at once

    @property
    def alignment(self) -> int:
        return max((life.alignment for life in self.lives.values()), default=1)

    @property
    def used(self) -> int:
        return max((self.offsets[x] + life.size for x, life in self.lives.items()), default=0)

    @property
    def bytes(self) -> int:
        """The size that a caller must provide, with slack to align an arena at any address."""
        return self.used and self.used + self.alignment - 1


def scratch_name(number: int) -> str:
    """In the arena, of the scratch that is lent to a call. No buffer can have such a name."""
    return f"scratch of call {number + 1}"


def arena(program: Program, scratch: Sequence[int] = ()) -> Arena:
    """`scratch` has the bytes to lend to each call."""
    lives: dict[str, Life] = {}
    for number, call in enumerate(program.calls):
        for buffer in (x for x in call.buffers if x.role == "arena"):
            first = lives[buffer.name].first if buffer.name in lives else number
            lives[buffer.name] = Life(buffer.bytes, _alignment(buffer), first, number)
        if scratch and scratch[number]:
            lives[scratch_name(number)] = Life(scratch[number], 1, number, number)
    offsets, peak = placed(tuple(lives.values()))
    return Arena(lives, dict(zip(lives, offsets, strict=True)), peak)


def _alignment(buffer: Buffer) -> int:
    return buffer.dtype.size // (2 if buffer.dtype.kind == "complex" else 1)


@cache
def placed(lives: tuple[Life, ...]) -> tuple[list[int], int]:
    """Each buffer's offset, and the most bytes that are live at once."""
    placer = _Placer(lives)
    order = placer.search()
    tight = placer.place(order)
    aligned = (placer.place(order, grain) for grain in ALIGNMENTS)
    most = placer.height(tight) * (1 + SPARE)
    return next((x for x in aligned if placer.height(x) <= most), tight), placer.peak


@dataclass(frozen=True)
class _Placer:
    lives: Sequence[Life]  # in order of their first calls

    @cached_property
    def neighbours(self) -> list[list[int]]:
        """The interference graph: for each buffer, those whose live ranges overlap its own."""
        found: list[list[int]] = [[] for _ in self.lives]
        alive: list[int] = []
        for index, life in enumerate(self.lives):
            alive = [other for other in alive if self.lives[other].last >= life.first]
            found[index] += alive
            for other in alive:
                found[other].append(index)
            alive.append(index)
        return found

    @cached_property
    def loads(self) -> list[int]:
        """For each buffer, the bytes that are live just after it is allocated."""
        return [
            life.size + sum(self.lives[other].size for other in others if other < index)
            for index, (life, others) in enumerate(zip(self.lives, self.neighbours, strict=True))
        ]

    @cached_property
    def peak(self) -> int:
        return max(self.loads, default=0)

    def place(self, order: Sequence[int], grain: int = 1) -> list[int]:
        offsets = [-1] * len(self.lives)
        for index in order:
            life, offset = self.lives[index], 0
            step = max(grain, life.alignment)
            others = (x for x in self.neighbours[index] if offsets[x] >= 0)
            for start, size in sorted((offsets[x], self.lives[x].size) for x in others):
                if offset + life.size <= start:
                    break
                offset = max(offset, ceil_div(start + size, step) * step)
            offsets[index] = offset
        return offsets

    def ends(self, offsets: Sequence[int]) -> list[int]:
        return [offset + life.size for offset, life in zip(offsets, self.lives, strict=True)]

    def height(self, offsets: Sequence[int]) -> int:
        return max(self.ends(offsets), default=0)

    def search(self) -> list[int]:
        """Local search: move a buffer that ends above the peak, or its neighbours, in the order."""

        def score(order: list[int]) -> tuple[int, int, list[int]]:
            ends = self.ends(self.place(order))
            over = [index for index, end in enumerate(ends) if end > self.peak]
            return max(ends, default=0), sum(ends[index] - self.peak for index in over), over

        best, order = min((score(order), order) for order in self._greedy_orders())
        draw = random.Random(0).random  # the one method whose sequence Python promises to keep
        looks = sum(map(len, self.neighbours)) + 4 * len(order) + 1
        for _ in range(min(MOST_TRIALS, EFFORT // looks)):
            if not (moved := best[2]):
                break
            trial, index = list(order), moved[int(draw() * len(moved))]
            for _ in range(1 + int(draw() * 4)):
                trial.remove(index)
                trial.insert(int(draw() * len(order)), index)
                near = self.neighbours[index] or [index]
                index = near[int(draw() * len(near))]
            if (found := score(trial))[:2] <= best[:2]:
                best, order = found, trial
        return order

    def _greedy_orders(self) -> Iterator[list[int]]:
        lives, everyone = self.lives, range(len(self.lives))
        lanes: list[int] = []  # along a chain of calls these alternate, which is the best order
        for index in everyone:
            taken = {lanes[other] for other in self.neighbours[index] if other < index}
            lanes.append(min(set(range(len(taken) + 1)) - taken))
        crowd = [max(self.loads[x] for x in (i, *self.neighbours[i]) if x >= i) for i in everyone]
        spans = [life.last - life.first + 1 for life in lives]
        yield sorted(everyone, key=lambda i: -lives[i].size)
        yield sorted(everyone, key=lambda i: lanes[i])
        yield sorted(everyone, key=lambda i: (-crowd[i], -lives[i].size))
        yield sorted(everyone, key=lambda i: (-spans[i], -lives[i].size))
        yield sorted(everyone, key=lambda i: -spans[i] * lives[i].size)
        yield list(everyone)
