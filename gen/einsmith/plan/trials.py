"""The schedules that `einsmith tune` may try for a kernel, each one change away from another."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from einsmith.errors import InputError
from einsmith.model.kernel import Kernel
from einsmith.model.tuning import BLOCK_FACTORS, TILE_SCALES, Choice, Pin, Scale
from einsmith.plan.budgets import stack
from einsmith.plan.ir import dump
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.schedule import Key, Schedule
from einsmith.plan.ir.sharing import SharedRoutines
from einsmith.plan.ir.simplify import Ranges, simplified
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.pins import Node, Offer, Pins
from einsmith.plan.planner import Function, Planner

WHOLE = "the whole kernel"


@dataclass(frozen=True)
class Point:
    """All that is set when a kernel is planned for a trial."""

    rank: int = 0  # of the whole kernel's schedule, from the cheapest
    scale: Scale = field(default_factory=dict)
    pins: Mapping[str, Pin] = field(default_factory=dict)


class Change(NamedTuple):
    """A new value for one coordinate of a point."""

    coordinate: str  # WHOLE, a key of the scale, or the name of a node
    value: str  # in words
    applied: Callable[[Point], Point]


@dataclass(frozen=True, eq=False)
class Trial:
    point: Point
    function: Function

    @property
    def choice(self) -> Choice:
        return Choice(self.function.schedule.document, self.point.scale, self.point.pins)


@dataclass(frozen=True)
class Trials:
    planner: Planner
    kernel: Kernel
    arguments: Mapping[str, int]  # the run-time sizes and strides to time, by their C variables
    _routines: SharedRoutines = field(default_factory=SharedRoutines)
    _planned: dict[str, list[Schedule]] = field(default_factory=dict)

    @cached_property
    def default(self) -> Trial:
        """The cost model's choice."""
        return self._trial(Point(), self._schedules(Point())[0])

    def at(self, point: Point) -> Trial | None:
        """None if there is no such schedule, or if it takes too much stack."""
        pins = Pins(point.pins)
        try:
            schedule = self._schedule(point, pins)
            trial = schedule and self._trial(point, schedule)
        except InputError:
            return None
        if trial and point.pins.keys() - pins.obeyed:
            return self.at(replace(point, pins=_only(point.pins, pins.obeyed)))
        return trial if trial and self._fits(trial.function) else None

    def of_the_whole(self, most: int) -> Iterator[Change]:
        """The likeliest rivals of the default."""

        def offer(scale: Scale) -> list[Schedule]:
            return self._schedules(Point(scale=scale))

        def change(rank: int, tiles: Scale, point: Point) -> Point:
            blocks = {key: x for key, x in point.scale.items() if key in BLOCK_FACTORS}
            return replace(point, rank=rank, scale={**blocks, **tiles})

        for schedule, rank, scale in _rivals(self.default.function.schedule, offer)[:most]:
            yield Change(WHOLE, dump.one_line(schedule), partial(change, rank, scale))

    def of_blocks(self, point: Point) -> Iterator[Change]:
        """Cache blocks of half or twice the size that they have at `point`."""

        def change(key: str, factor: float, point: Point) -> Point:
            return replace(point, scale={**point.scale, key: factor})

        for key, factors in BLOCK_FACTORS.items() if self.has_blocks else ():
            now = point.scale.get(key, 1)
            for factor in (x for x in factors if x in (now / 2, now * 2)):
                yield Change(key, f"times {factor:g}", partial(change, key, factor))

    @cached_property
    def has_blocks(self) -> bool:
        """Whether cache sizes bear on its code. It saves planning for each size in turn."""
        found = (self.at(Point(scale=dict.fromkeys(BLOCK_FACTORS, x))) for x in (0.5, 2))
        same = (x and x.function.body == self.default.function.body for x in found)
        return self._has_own_loops and not all(same)

    def nodes(self, point: Point) -> list[Node]:
        """The choices within a schedule whose code runs at the timed sizes, the costliest first."""
        schedule = self._has_own_loops and self._schedule(point, Pins(point.pins, surveying=True))
        if not schedule:
            return []
        ranges = Ranges()
        for name, value in self.arguments.items():
            ranges = ranges.declaring(name, value, value)
        running = _running(simplified(schedule.body), ranges)
        found = sorted(running, key=lambda x: -x.times * x.node.taken.cycles)
        own: dict[str, Node] = {}
        # The rivals of a node that is the whole kernel have been tried as such.
        for node in (x.node for x in found if x.node.taken.key != schedule.key):
            own.setdefault(node.text, node)
        return list(own.values())

    def of_node(self, node: Node, most: int) -> Iterator[Change]:
        def change(pin: Pin, point: Point) -> Point:
            return replace(point, pins={**point.pins, node.text: pin})

        for schedule, _, scale in _rivals(node.taken, node.offer)[:most]:
            pin = Pin(schedule.document, scale)
            yield Change(node.text, dump.one_line(schedule), partial(change, pin))

    def tidied(self, trial: Trial) -> Trial:
        """The same code, without the pins that later changes have left with nothing to do."""
        for node in trial.point.pins:
            fewer = _only(trial.point.pins, trial.point.pins.keys() - {node})
            other = self.at(replace(trial.point, pins=fewer))
            trial = other if other and other.function.body == trial.function.body else trial
        return trial

    @property
    def _has_own_loops(self) -> bool:
        """False if it shares them to save code, which tuning them would undo."""
        return self.kernel.name not in self.planner.general

    def _schedules(self, point: Point) -> list[Schedule]:
        """All those for a point with no pins."""
        if (key := repr(point.scale)) not in self._planned:
            self._planned[key] = self.planner.offered(self.kernel, point.scale, every=True)
        return self._planned[key]

    def _schedule(self, point: Point, pins: Pins) -> Schedule | None:
        """The first with the choices of the one at the point's rank, since a build takes that."""
        if pins or not (point.rank or repr(point.scale) in self._planned):
            found = self.planner.offered(self.kernel, point.scale, pins, every=point.rank > 0)
        else:
            found = self._schedules(point)
        return next((x for y in found[point.rank :][:1] for x in found if x.key == y.key), None)

    def _trial(self, point: Point, schedule: Schedule) -> Trial:
        function = self.planner.function(self.kernel, schedule)
        return Trial(point, replace(function, body=self._routines.adopted(function.body)))

    def _fits(self, function: Function) -> bool:
        """Whether it keeps to the kernel's `max_stack`, or else to what any kernel may take."""
        own, usual = (
            stack.expected(x.body, x.options.small) for x in (function, self.default.function)
        )
        return own <= max(usual, self.planner.budget(self.kernel) or heuristics.TUNED_STACK_BYTES)


def _only(pins: Mapping[str, Pin], nodes: set[str]) -> dict[str, Pin]:
    return {node: pin for node, pin in pins.items() if node in nodes}


def _rivals(taken: Schedule, offer: Offer) -> Sequence[tuple[Schedule, int, Scale]]:
    """The other schedules, with those for other unrolling and smaller tiles, from the cheapest.
    Each comes with its rank among those of its scale."""
    found: dict[Key, tuple[Schedule, int, Scale]] = {}
    for scale in TILE_SCALES:
        for rank, schedule in enumerate(offer(scale)):
            found.setdefault(schedule.key, (schedule, rank, scale))
    found.pop(taken.key, None)
    return sorted(found.values(), key=lambda rival: rival[0].cycles)


class _Running(NamedTuple):
    node: Node
    times: float  # in one call, roughly


def _running(block: ir.Block, ranges: Ranges, times: float = 1) -> Iterator[_Running]:
    """The nodes in the code that may run. The clock could not judge a change to any other."""
    for step in simplified(block, ranges):
        blocks, turns = ir.blocks_of(step), 1.0  # of the first block
        match step:
            case Node():
                yield _Running(step, times)
            case ir.Let():
                ranges = ranges.after(step)
            case ir.Loop():
                turns = _turns(step.stop - step.start, step.step, ranges)
            case ir.SplitLoop(bodies=((size, _), *_)):
                turns = _turns(step.stop, size, ranges)
            case ir.Branch():
                outcomes = {_outcome(test, ranges) for test in step.tests}
                blocks = (
                    blocks[1:] if False in outcomes else blocks if None in outcomes else blocks[:1]
                )
            case ir.WhenZero() | ir.Rarely():  # no timed scalar is 0
                blocks = (step.otherwise,)
            case ir.Borrowing():
                blocks = blocks[:1] if step.heap else blocks[1:]
            case ir.Invoke():
                inside = Ranges()
                for name, number in zip(step.routine.numbers, step.numbers, strict=True):
                    inside = inside.within(variable(name), *ranges.of(number))
                yield from _running(step.routine.body, inside, times)
        for place, inner in enumerate(blocks):
            yield from _running(inner, ranges, times if place else times * turns)


def _turns(length: Number, step: Number, ranges: Ranges) -> float:
    """The most that a loop makes, or 1 if that is not known."""
    most, least_step = ranges.of(length)[1], ranges.of(step)[0]
    return max(1, most / least_step) if most < math.inf and least_step > 0 else 1


def _outcome(test: ir.Test, ranges: Ranges) -> bool | None:
    """At sizes that can be timed, no product overflows."""
    is_product = test.relation == "product_reaches"
    return ranges.decides(ir.Test("at_least", test.left, test.right) if is_product else test)
