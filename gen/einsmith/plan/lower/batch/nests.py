"""The loops over a batch around a graph's code, and their cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.liveness import most_alive
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, is_multiple, variable
from einsmith.plan.ir.problem import likely
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Deferred, Loop, Scope, SplitLoop, Test, Vector
from einsmith.plan.lower.batch.graph import Graph
from einsmith.plan.lower.batch.lanes import Group
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import SPILL, Work
from einsmith.plan.machine.machine import Machine
from einsmith.plan.microkernel.streams import ordered_block


@dataclass(frozen=True)
class Nest(Deferred):
    graph: Graph
    machine: Machine
    extents: Mapping[str, Number]  # of the loops, from the outermost to that along the lanes
    typical: Mapping[str, int]
    lanes: int
    narrower: tuple[int, ...]  # the other numbers of lanes that the graph can have

    @property
    def _lane(self) -> str | None:
        return next(reversed(list(self.extents)), None)

    @property
    def _counters(self) -> dict[str, Number]:
        return {x: variable(f"i_{x}") for x in self.extents}

    @cached_property
    def _overlaps(self) -> bool:
        """Whether the items left over go in a last group, which overlaps the one before."""
        extent = self.extents.get(self._lane or "", 0)
        left_over = not isinstance(extent, int) or extent % self.lanes > 1
        return self.lanes > 1 and left_over and not self.graph.updates_in_place

    @property
    def _is_small(self) -> bool:
        """Whether a further copy of its code costs little."""
        return len(self.graph.nodes) <= heuristics.PEELED_GROUP_NODES

    @cached_property
    def main(self) -> Group:
        position = self._counters
        if self._overlaps and not self._is_small:
            position[self._lane or ""] = variable(f"first_{self._lane}")
        return Group(self.graph, self.machine, self.lanes, self._lane, position)

    @property
    def _leaves_l1(self) -> bool:
        places = (*(read.place for read in self.graph.reads), *self.graph.writes)
        moving = [x for x in dict.fromkeys(x.array for x in places) if self._lane in x.letters]
        steps = (abs(likely(x.stride(self._lane))) * x.dtype.size for x in moving)
        item = sum(min(step, self.machine.cpu.line_bytes) for step in steps)
        return item * math.prod(self.typical.values()) > self.machine.cpu.l1_bytes

    @property
    def _store_cycles(self) -> int:
        """The least that a group takes, if it leaves one output's cache line unfinished to turn to
        another's. Statements that run apart would not, which matters unless they share much."""
        graph, cpu = self.graph, self.machine.cpu
        read = {x.place.array.pointer for x in graph.reads}
        fresh = (x.array for x in graph.writes if x.array.pointer not in read)
        streams = {x.pointer: x for x in fresh if x.stride(self._lane) == 1}.values()
        rows = (x.stride(letter) for x in streams for letter in list(self.extents)[:-1])
        misaligned = not all(is_multiple(step, self.lanes) for step in rows)
        unfinished = self.lanes > 1 and (self.main.width < cpu.line_bytes or misaligned)
        alternates = len(streams) > max(1, len(read) - 1) and unfinished and self._leaves_l1
        return len(streams) * cpu.alternating_store_cycles if alternates else 0

    @property
    def waits_on_split_lines(self) -> bool:
        """Whether it does little but move data from beyond the first cache, by loads that each span
        two cache lines."""
        graph, line = self.graph, self.machine.cpu.line_bytes
        if self.main.width < line or len(graph.operations) > len(graph.reads):
            return False
        return self._leaves_l1 and self.narrower[0] > 1 and self.main.transposes_misaligned

    def _other(self, lanes: int, start: Number | None = None) -> Block:
        """A group that runs seldom, and so has no part outside its loop."""
        position = self._counters | ({} if start is None else {self._lane or "": start})
        group = Group(self.graph, self.machine, lanes, self._lane, position, False, self.main.names)
        return tuple(group.blocks[-1].steps)

    @property
    def _remainders(self) -> list[int]:
        """The lanes of the loops that take the items left over, if those do not overlap."""
        return list(self.narrower if self._is_small else self.narrower[-2:])

    def schedule(self) -> Schedule:
        # A batch streams through the caches, and so gains nothing from narrower code's ports.
        cpu = self.machine.cpu
        (*outer, inner), trips = self.main.blocks, 1
        total = 0.0
        for block, extent in zip(outer, self.typical.values(), strict=True):
            total += trips * block.work.plus(Work(overhead=2)).cycles(cpu)
            trips *= extent
        extent = self.typical.get(self._lane or "", 1)
        groups, left = divmod(extent, self.lanes)
        if self._overlaps:
            groups = ceil_div(extent, self.lanes)
        for lanes in () if self._overlaps else self._remainders:
            groups, left = groups + left // lanes, left % lanes
        spills = max(0, most_alive(tuple(inner.steps)) - self.machine.target.registers)
        work = inner.work.plus(SPILL, spills).plus(Work(overhead=2))
        each = max(work.cycles(cpu, cpu.latency * self.graph.depth), self._store_cycles)
        total += each * groups * trips / extent
        type = Vector(self.graph.widest, self.main.width)
        chosen = parameters(type=str(type), along=self._lane, operations=len(self.graph.operations))
        strategy = "batch vectorisation" if self.lanes > 1 else "scalar loop fusion"
        total *= heuristics.STRAIGHT_LINE_FACTOR * (
            1 + len(inner.steps) / heuristics.STRAIGHT_LINE_STEPS
        )
        if self.lanes > 1 and any(x.stride(self._lane) not in (0, 1) for x in self.graph.arrays):
            total *= heuristics.TRANSPOSING_FACTOR
        return Schedule(strategy, chosen, (), total, (self,), type.width <= 16)

    def outline(self) -> Block:
        blocks = [tuple(block.steps) for block in self.main.blocks]
        if not self._lane:
            return (Scope((*self.graph.constants, *blocks[0])),)
        if self.lanes > 1 and self.machine.target.big_core:
            blocks[-1] = ordered_block(blocks[-1])
        body = (*blocks[-2], *self._along_lanes(self._lane, blocks[-1]))
        for letter, before in reversed(list(zip(self.extents, blocks[:-2], strict=False))):
            body = (*before, Loop(f"i_{letter}", 0, self.extents[letter], 1, body))
        return (Scope((*self.graph.constants, *body)),)

    def _along_lanes(self, lane: str, body: Block) -> Block:
        counter, extent, lanes = f"i_{lane}", self.extents[lane], self.lanes
        if lanes == 1 and not all(isinstance(x.stride(lane), int) for x in self.graph.arrays):
            body = (ir.AS_WRITTEN, *body)
        if not self._overlaps:
            others = tuple((n, (_Remainder(self, n),)) for n in self._remainders)
            return (SplitLoop(counter, extent, ((lanes, body), *others)),)
        if self._is_small:
            left = extent % lanes if isinstance(extent, int) else lanes
            least = min(n for n in (lanes, *self.narrower) if n >= left)
            last = self._other(least, extent - least)
            loop: ir.Step = SplitLoop(counter, extent, ((lanes, body),), last)
        else:
            clamp = ir.Let(f"first_{lane}", "smaller", variable(counter), extent - lanes)
            loop = Loop(counter, 0, extent, lanes, (clamp, *body))
        narrower = self.narrower if self._is_small else (1,)
        few = SplitLoop(counter, extent, tuple((n, (_Remainder(self, n),)) for n in narrower))
        return branch([Test("at_least", extent, lanes)], (loop,), (few,))


@dataclass(frozen=True)
class _Remainder(Deferred):
    nest: Nest
    lanes: int

    def outline(self) -> Block:
        """A compiler gains nothing by vectorising so few items."""
        code = self.nest._other(self.lanes)
        return (ir.AS_WRITTEN, *code) if self.lanes == 1 else code
