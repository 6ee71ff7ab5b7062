"""Software prefetch of the next item of a long batch, interleaved with the tiles of this one.

Stages that use only temporaries leave memory idle, and the hardware's prefetcher stops with it. It
runs best when all the operands advance together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from einsmith.model.formula import Access, Statement
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import Block, Deferred, Let, Loop, Prefetch, Scope, Step, Test, Tile
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, extent_of
from einsmith.plan.lower.stages import Stage
from einsmith.plan.machine.cpu import Cpu


class Run(NamedTuple):
    """Contiguous elements."""

    view: View  # at its first element
    length: int

    def moved(self, distance: Number, length: int) -> "Run":
        return Run(replace(self.view, offset=self.view.offset + distance), length)


def with_prefetches(
    stages: list[Stage], statements: Sequence[Statement], frame: Frame, letter: str, cpu: Cpu
) -> list[Stage]:
    """The stages for one index of `letter`, each prefetching its share of the next index."""
    extent, following = extent_of(frame.facts.sizes[letter]), f"next{frame.depth}_{letter}"
    items = _items(statements, frame, letter, variable(following), cpu)
    size = sum(length * view.dtype.size for view, length in items)
    cycles = [stage.schedule.cycles for stage in stages]
    cost = cpu.prefetch_line_cycles * size / cpu.line_bytes
    if sum(map(bool, cycles)) < 2 or not 0 < cost < sum(cycles):
        return stages
    long = Test("at_least", extent, cpu.prefetch_batch_bytes // size + 2)
    # The last item fetches itself again, as nothing may be touched past an operand.
    clamp = Let(following, "smaller", frame.span(letter).start + 1, extent - 1)

    def fetching(stage: Stage, share: list[Run]) -> Stage:
        body = (_Prefetching(stage.schedule, share, clamp, long, cpu),)
        return replace(stage, schedule=replace(stage.schedule, body=body)) if share else stage

    return list(map(fetching, stages, _shares(items, cycles)))


@dataclass(frozen=True)
class _Prefetching(Deferred):
    schedule: Schedule
    runs: list[Run]
    next_item: Let
    is_long: Test
    cpu: Cpu

    def outline(self) -> Block:
        steps = _interleaved(simplified(self.schedule.body), self.runs, self.is_long, self.cpu)
        return (Scope((self.next_item, *steps)),)


def _items(
    statements: Sequence[Statement], frame: Frame, letter: str, index: Number, cpu: Cpu
) -> list[Run]:
    """The item at `index` of each operand that has `letter` as the first axis of a dense array."""
    found = {}
    for element in (x for statement in statements for x in trees.elements_of(statement)):
        stored = frame.storage.get(element.operand)
        if stored and stored.dense and stored.held is None and not stored.known:
            first = isinstance(element, Access) and element.indices[:1] == (letter,)
            length = stored.strides[0] if first else 0
            if isinstance(length, int) and length * stored.dtype.size >= cpu.prefetch_item_bytes:
                view = View(stored.pointer, stored.dtype, {}, index * length)
                found[element.operand] = Run(view, length)
    return list(found.values())


def _shares(runs: Sequence[Run], weights: Sequence[float]) -> Iterator[list[Run]]:
    """For each weight, its proportional part of every run."""
    total = sum(weights) or 1
    for edges in pairwise(accumulate(weights, initial=0.0)):
        cuts = ([round(x.length * edge / total) for edge in edges] for x in runs)
        yield [x.moved(a, b - a) for x, (a, b) in zip(runs, cuts, strict=True) if b > a]


def _trips(step: Step) -> int:
    match step:
        case Loop(start=int(start), stop=int(stop), step=int(stride)):
            return ceil_div(stop - start, stride)
    return 0


def _weight(step: Step) -> int:
    """A rough measure of the time that a step takes."""
    if isinstance(step, Tile):
        return step.rows * len(step.columns) * sum(1 + _trips(x) for x in ir.walk(step.body))
    if isinstance(step, Loop | Scope):
        return max(1, _trips(step)) * sum(max(1, _weight(x)) for x in step.body)
    return 0


def _interleaved(block: Block, runs: Sequence[Run], long: Test, cpu: Cpu) -> Block:
    """The block with prefetches spread among its tiles. They run only if the batch is `long`."""
    steps: list[Step] = []
    for step, share in zip(block, _shares(runs, list(map(_weight, block))), strict=True):
        trips = _trips(step)
        least = trips * cpu.line_bytes / 2  # half a line of each run for each trip
        often = trips and all(x.length * x.view.dtype.size >= least for x in share)
        if isinstance(step, Loop) and often:
            passed = variable(step.counter) - step.start
            trip = Let(f"trip_{step.counter}", "quotient", passed, step.step)
            paces = ((x, x.length // trips) for x in share)
            inner = [x.moved(variable(trip.name) * pace, pace) for x, pace in paces]
            steps.append(replace(step, body=(trip, *_interleaved(step.body, inner, long, cpu))))
        elif isinstance(step, Scope) and any(isinstance(x, Loop | Tile) for x in step.body):
            steps.append(Scope(_interleaved(step.body, share, long, cpu)))
        else:
            steps += [*_prefetches(share, long, cpu), step]
    return tuple(steps)


def _prefetches(runs: Sequence[Run], long: Test, cpu: Cpu) -> Block:
    every = (
        Prefetch(x.moved(first, 1).view)
        for x in runs
        for first in range(0, x.length, cpu.line_bytes // x.view.dtype.size)
    )
    lines = tuple(islice(every, cpu.prefetch_burst_lines))
    return branch([long], lines) if lines else ()
