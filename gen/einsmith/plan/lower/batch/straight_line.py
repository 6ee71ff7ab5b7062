"""Schedules that keep a whole item in registers: its graph, inside loops over the batch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.model.formula import Expression, Fold, Statement, free_indices
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.liveness import most_alive
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, is_multiple, variable
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.problem import View, likely
from einsmith.plan.ir.schedule import Schedule, parameters, ranked
from einsmith.plan.ir.steps import Block, Deferred, Loop, Scope, SplitLoop, Test, Vector
from einsmith.plan.lower import trees
from einsmith.plan.lower.batch.graph import Graph
from einsmith.plan.lower.batch.lanes import Group, lane_counts
from einsmith.plan.lower.batch.letters import (
    batch_letters,
    can_batch,
    is_one_problem,
    likely_lanes,
    loop_letters,
)
from einsmith.plan.lower.batch.unrolling import unrolled
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.sparsity import triangle_of
from einsmith.plan.lower.stages import Stage
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import SPILL, Work
from einsmith.plan.machine.machine import Machine
from einsmith.plan.microkernel.streams import ordered_block


class NoScheduleError(Exception):
    """Straight-line code cannot do a part of what it can do whole."""


def schedules(
    statements: Sequence[Statement], frame: Frame, machine: Machine, most_cycles: float = math.inf
) -> list[Schedule]:
    """Those along any letter that looks likely, but for those that must take over `most_cycles`."""
    lanes = likely_lanes(statements, frame) if can_batch(statements) else ()
    found = (_along(statements, frame, machine, x, most_cycles) for x in lanes)
    return ranked(x for schedules in found for x in schedules)


def stage(statements: Sequence[Statement], frame: Frame, machine: Machine, lane: str) -> Stage:
    """The cheapest with lanes along this letter."""
    fits = can_batch(statements) and lane in batch_letters(statements, frame)
    if not (fits and (found := ranked(_along(statements, frame, machine, lane, math.inf)))):
        raise NoScheduleError
    return titled(found[0], statements)


def titled(schedule: Schedule, statements: Sequence[Statement]) -> Stage:
    named = schedule.under("statement", target=statements[-1].target.operand)
    title = "; ".join(map(trees.statement_text, statements))
    return Stage.of(replace(named, title=title), *statements)


def _along(
    statements: Sequence[Statement],
    frame: Frame,
    machine: Machine,
    lane: str | None,
    most_cycles: float,
) -> Iterator[Schedule]:
    """With lanes along a letter, or with None, for a single item."""
    loops = loop_letters(statements, frame, lane)
    most = heuristics.UNROLLED_ITEM_FACTOR * machine.target.unroll_limit
    most = min(most, heuristics.SINGLE_PROBLEM_OPERATIONS) if is_one_problem(statements) else most
    if machine.small or _size(statements, frame, loops) > most:
        return
    if not (graph := unrolled(statements, frame, loops, machine.reproducible)):
        return
    extents, typical = _merged(graph, frame, loops)
    counts = [n for n in lane_counts(graph, machine) if n == 1 or n <= typical.get(lane or "", 0)]
    if counts[-1:] != [1]:
        return
    tests = [Test("at_least", frame.span(x).length, 1) for x in loops if frame.may_be_empty(x)]
    varying = sum(not loops or loops[-1] in node.letters for node in graph.untested.operations)
    strided = any(not isinstance(x.stride(lane), int) for x in graph.arrays)
    for lanes in dict.fromkeys([*counts[:2], 1] if strided else counts[:2]):
        least = varying / machine.cpu.vector_ports * math.prod(typical.values()) / lanes
        if least < most_cycles and (lanes > 1 or lanes == counts[0] or strided):
            narrower = tuple(n for n in counts if n < lanes)
            nest = _Nest(graph.untested, machine, extents, typical, lanes, narrower)
            if nest.main.width <= heuristics.WIDEST_BUILT_VECTOR or not nest.main.builds_vectors:
                schedule = _schedule(nest, graph)
                body, passes = branch(tests, schedule.body), _passes(statements, frame, loops)
                yield replace(schedule, body=body, passes=passes)


def _schedule(nest: "_Nest", graph: Graph) -> Schedule:
    """`nest` is for when none of the scalars that `graph` tests is 0. That is the usual case, whose
    loop is then free of tests."""
    schedule = nest.schedule()
    if nest.waits_on_split_lines:  # narrower vectors are then at least as fast
        nest = replace(nest, lanes=nest.narrower[0], narrower=nest.narrower[1:])
        schedule = replace(nest.schedule(), cycles=schedule.cycles)
    if not graph.tested:
        return schedule
    scalars = tuple(View(x.array.pointer, x.array.dtype, {}) for x in graph.tested)
    general = replace(nest, graph=graph)
    return replace(schedule, body=(ir.WhenZero(scalars, (general,), schedule.body),))


def repeated(node: Expression, loops: Sequence[str]) -> list[str]:
    """The loops in which a value does not change, but out of which it cannot be hoisted."""
    own = free_indices(node)
    innermost = max((place for place, x in enumerate(loops) if x in own), default=0)
    return [x for x in loops[:innermost] if x not in own]


def named_repeats(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str]
) -> list[Statement]:
    """The statements, after one for each largest subexpression that those loops would repeat."""
    written, named = {s.target.operand for s in statements}, list[Statement]()

    def change(node: Expression) -> Expression:
        if not isinstance(node, trees.Compound):
            return node
        if repeated(node, loops) and written.isdisjoint(trees.names_in(node)):
            named.append(frame.facts.let("shared", node))
            return named[-1].target
        return replace(node, arguments=tuple(map(change, node.arguments)))

    def within(statement: Statement) -> Statement:
        arguments = tuple(map(change, statement.value.arguments))
        return replace(statement, value=replace(statement.value, arguments=arguments))

    others = list(map(within, statements))
    return named + others


def _passes(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str]
) -> tuple[Pass, ...]:
    """What it computes, and how often. A temporary of its own holds a single element."""
    facts, stored = frame.facts, frame.storage
    statements = named_repeats(statements, frame, loops)
    own = (s.target for s in statements if s.target.operand not in stored)
    held: dict[str, tuple[int | None, ...]] = {x.operand: (1,) * len(x.subscripts) for x in own}
    held |= {name: x.held for name, x in stored.items() if x.held is not None}
    borrowed = {name for name, x in stored.items() if x.borrowed}
    table = (facts.sizes, facts.operands, facts.patterns)
    return tuple(
        Pass(s, triangle_of(s), held, s.target.operand in borrowed, *table, trips)
        for s in statements
        for trips in [tuple((x, 1) for x in repeated(s.target, loops))]
    )


def _size(statements: Sequence[Statement], frame: Frame, loops: Sequence[str]) -> float:
    """About how many operations an item has; infinite if it cannot be unrolled."""

    longest = heuristics.LONGEST_INNER_AXIS

    def points(letters: Sequence[str]) -> float:
        lengths = [frame.span(x).length for x in dict.fromkeys(letters) if x not in loops]
        return math.prod(
            n if isinstance(n, int) and 0 < n <= longest else math.inf for n in lengths
        )

    summed = {x for s in statements for node in trees.reductions(s.value) for x in node.summed}
    if any(frame.span(x).past != 0 for x in summed) or not frame.capacity(loops):
        return math.inf
    total = sum(points(statement.target.indices) for statement in statements)
    for node in (x for statement in statements for x in trees.nodes(statement.value)):
        own = node.summed if isinstance(node, Fold) else ()
        total += points((*free_indices(node), *own)) * max(1, len(node.arguments) - 1)
    return total


def _merged(
    graph: Graph, frame: Frame, loops: Sequence[str]
) -> tuple[dict[str, Number], dict[str, int]]:
    """The loops' extents and their typical values, where those that move as one are merged."""
    extents = {x: frame.span(x).length for x in loops}
    typical = {x: frame.typical([x]) for x in loops}
    for outer in reversed(loops[:-1]):
        lane = loops[-1]
        if all(x.stride(outer) == x.stride(lane) * extents[lane] for x in graph.arrays):
            extents[lane] *= extents.pop(outer)
            typical[lane] *= typical.pop(outer)
    return extents, typical


@dataclass(frozen=True)
class _Nest(Deferred):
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
    nest: _Nest
    lanes: int

    def outline(self) -> Block:
        """A compiler gains nothing by vectorising so few items."""
        code = self.nest._other(self.lanes)
        return (ir.AS_WRITTEN, *code) if self.lanes == 1 else code
