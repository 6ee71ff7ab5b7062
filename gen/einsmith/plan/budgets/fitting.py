"""Keep a kernel within `max_stack`: plan it with less and less scratch, and then for size."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple

from einsmith.model.kernel import Kernel
from einsmith.plan.budgets import stack
from einsmith.plan.ir.schedule import Key, Schedule
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import Block
from einsmith.plan.lower import arenas
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.search import Search
from einsmith.read.library import Fit


class Option(NamedTuple):
    """A schedule, the settings that reproduce it, and its steps."""

    fit: Fit
    schedule: Schedule
    body: Block

    @property
    def expected(self) -> int:
        return stack.expected(self.body, self.fit.small)


def candidates(kernel: Kernel, machine: Machine, budget: int) -> list[Schedule]:
    """The schedules that are expected to fit, from the cheapest; or else the one that is
    nearest."""
    tried: list[Option] = []
    fitting: list[Schedule] = []
    for variant in _for_speed_then_size(machine):
        for options in _with_less_scratch(kernel, variant, 2 * budget):
            tried += options
            if good := [option.schedule for option in options if option.expected <= budget]:
                if options[0].fit.scratch >= heuristics.AMPLE_SCRATCH_BYTES and not fitting:
                    return good
                fitting += good
                break
    if fitting:
        return sorted(fitting, key=lambda schedule: schedule.cycles)
    return [min(tried, key=lambda option: (option.expected, option.schedule.cycles)).schedule]


def every_option(kernel: Kernel, machine: Machine) -> list[Option]:
    """The distinct schedules that any budget could get, from the cheapest."""
    distinct: dict[tuple[Key, bool, int], Option] = {}
    for variant in _for_speed_then_size(machine):
        for limit in _limits(variant):
            for option in _options(kernel, variant, limit):
                key = (option.schedule.key, option.fit.small, stack.bound(option.body))
                distinct.setdefault(key, option)
    return sorted(distinct.values(), key=lambda option: option.schedule.cycles)


def chosen(kernel: Kernel, machine: Machine, fit: Fit) -> Schedule:
    return _options(kernel, replace(machine, small=fit.small), fit.scratch)[fit.rank].schedule


def _for_speed_then_size(machine: Machine) -> list[Machine]:
    return [machine] if machine.small else [machine, replace(machine, small=True)]


def _limits(machine: Machine) -> list[int]:
    """The limits on scratch to try: the machine's own, halved again and again."""
    limits = [machine.scratch]
    while limits[-1] // 2 >= heuristics.LEAST_SCRATCH_BYTES:
        limits.append(limits[-1] // 2)
    return limits


def _with_less_scratch(kernel: Kernel, machine: Machine, most: int) -> Iterator[list[Option]]:
    """The options for each limit from `most` down, skipping limits that would change nothing."""
    limits = _limits(machine)
    for limit in limits:
        if limit <= most or limit == limits[-1]:
            yield (options := _options(kernel, machine, limit))
            most = 2 * max(stack.least(option.body) for option in options)
            if not most:
                return


def _options(kernel: Kernel, machine: Machine, limit: int) -> list[Option]:
    limited = replace(machine, target=replace(machine.target, scratch_bytes=limit))
    # The code that finds an arena takes stack too, so schedules that need none are always weighed.
    found = arenas.candidates(kernel, Search(limited), every=True)
    ways = groupby(found, lambda schedule: schedule.computes_once or bool(schedule.fallback_passes))
    schedules = [x for _, alike in ways for x in islice(alike, heuristics.WEIGHED_FOR_STACK)]
    return [
        Option(Fit(machine.small, limit, rank), replace(x, small=machine.small), simplified(x.body))
        for rank, x in enumerate(schedules)
    ]
