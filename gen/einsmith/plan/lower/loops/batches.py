"""A batch of independent recurrences goes block by block, and each block runs through every turn.

Its state then stays on the stack and in the first cache, and threads share the blocks.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.formula import Element, ForLoop, on_one_axis
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.loops.nest import (
    Blocks,
    Nest,
    Placed,
    Room,
    lasting,
    must_follow,
    operands_of,
    uses_of,
)
from einsmith.plan.lower.temporaries import whole_vectors
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class Batch:
    blocks: tuple[Blocks, ...] = ()  # from the outermost

    @classmethod
    def of(cls, nest: Nest, room: Room, machine: Machine) -> Batch:
        """The one that the loops seem to have. `around` has the last word."""
        frame = room.frame
        looped = [n for n, x in enumerate(nest) if x.loops]
        core = nest[looped[0] : looped[-1] + 1] if looped else []
        turns = {loop.letter for x in core for loop in x.loops}
        written = dict.fromkeys(y for x in core for y in x.statement.target.indices)
        long = (x for x in written if frame.capacity([x]) > heuristics.LONGEST_ITEM_AXIS)
        letters = [x for x in long if x not in turns and _parts_items(core, x, room.facts)]
        # Those that let it take in the whole formula keep all its temporaries small.
        letters = [x for x in letters if _parts_items(nest, x, room.facts)] or letters
        own = {y for x in core for y in x.letters} - {*letters, *turns}
        if not letters or frame.capacity(own) in (0, math.inf):
            return cls()
        found = [x for one in core for x in trees.elements_of(one.statement)]
        last = max(letters, key=lambda x: (_contiguous_share(found, x, frame), frame.typical([x])))
        outer = [x for x in letters if x != last]
        small = all(frame.capacity([x]) <= heuristics.LONGEST_ITEM_AXIS for x in own)
        in_lanes = small and bool(machine.target.widths) and not machine.small

        def item_bytes(x: Element) -> float:
            return frame.capacity(set(x.indices) - {*letters, *turns}) * x.dtype.size

        kept = lasting(nest, room.facts)
        targets = {x.name: x.statement.target for x in core if last in x.statement.target.indices}
        state = [x for name, x in targets.items() if name in kept or name in frame.storage]
        fitting = int(room.limit // max(1, sum(map(item_bytes, state))))
        for x in (x for x in state if x.operand in kept and not room.borrows):
            every_turn = frame.capacity(set(x.indices) - {*letters}) * x.dtype.size
            fitting = min(fitting, int(2 * room.limit // max(1, every_turn)))
        shared = max((item_bytes(x) for x in found if last not in x.indices), default=0)
        lanes = max(machine.target.widths, default=0) // min(x.dtype.size for x in targets.values())
        if small and _contiguous_share(found, last, frame) == 1:
            size = heuristics.LEAST_RUN_BYTES // min(x.dtype.size for x in targets.values())
        elif small:
            size = heuristics.RECURRENCE_BLOCK_VECTORS * lanes if in_lanes else 1
        elif shared <= max(map(item_bytes, targets.values())):
            size = heuristics.DEFAULT_BLOCK if _contiguous_share(found, last, frame) else 1
        elif room.borrows and fitting < heuristics.THIN_BLOCK:  # each would read a matrix again
            return cls()
        else:
            size = heuristics.DEFAULT_BLOCK
        size = min(size, whole_vectors(fitting), frame.bound(last) or size)
        return cls((*(Blocks(x, 1) for x in outer), Blocks(last, size, in_lanes and size >= lanes)))

    @property
    def letters(self) -> list[str]:
        return [x.letter for x in self.blocks]

    @property
    def lane(self) -> str | None:
        return next((x.letter for x in self.blocks if x.in_lanes), None)

    def one_block(self, frame: Frame) -> Frame:
        for block in self.blocks:
            frame = frame.within(block.letter, Span(0, block.size))
        return frame

    def around(self, nest: Nest, facts: Facts) -> Nest | None:
        """The nest with its loops in blocks, and with as many of their neighbours as can be. What
        all items share goes first. None if that cannot be done."""
        if not self.blocks:
            return nest
        ahead, others = list[Placed](), list[Placed]()
        for one in nest:
            is_shared = set(self.letters).isdisjoint(one.statement.target.indices)
            in_loop = any(isinstance(x, ForLoop) for x in one.scopes)
            moves = is_shared and not in_loop and not must_follow(one, others, facts)
            (ahead if moves else others).append(one)
        scoped = [n for n, x in enumerate(others) if x.scopes]
        if not scoped:
            return nest
        for start in range(scoped[0] + 1):
            for end in range(len(others), scoped[-1], -1):
                before, inside, after = [*ahead, *others[:start]], others[start:end], others[end:]
                if self._can_block(inside, operands_of([*before, *after]), facts):
                    blocked = (x._replace(scopes=(*self.blocks, *x.scopes)) for x in inside)
                    return [*before, *blocked, *after]
        return None

    def _can_block(self, nest: Nest, used_outside: frozenset[str], facts: Facts) -> bool:
        for letter in self.letters:
            shared = (x for x in nest if letter not in x.statement.target.indices)
            if any(x.stops or x.name in used_outside for x in shared):
                return False
        return all(_parts_items(nest, x, facts) for x in self.letters)


def _parts_items(nest: Nest, letter: str, facts: Facts) -> bool:
    """Whether no index of a letter touches what another writes. A let that lacks the letter is
    computed again for each block, so it must be neither a recurrence nor a sum over the batch."""
    for name in dict.fromkeys(x.name for x in nest):
        writers, uses = [x for x in nest if x.name == name], uses_of(nest, name)
        if any(letter in x.letters for x in writers):
            mirrored = (y for x in uses for y in x.subscripts[-2:] if facts.operands[name].symmetry)
            if not on_one_axis(uses, letter) or any(letter in x.indices for x in mirrored):
                return False
        elif writers[1:] or name in writers[0].sources or not facts.is_temporary(name):
            return False
    return True


def _contiguous_share(found: Sequence[Element], letter: str, frame: Frame) -> float:
    """Of the caller's operands that have a letter, those whose neighbours lie along it."""
    along = [
        frame.storage[x.operand].strides[axis] == 1
        for x in found
        for axis, subscript in enumerate(x.subscripts)
        if subscript.plain == letter and x.operand in frame.storage
    ]
    return sum(along) / len(along) if along else 1
