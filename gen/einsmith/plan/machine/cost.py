"""The cost model: count the instructions of each kind, and see which port is the busiest."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cpu import Cpu


class Work(NamedTuple):
    """Counts of instructions, by the ports that they need."""

    arithmetic: float = 0
    shuffles: float = 0
    simple: float = 0  # adds, blends and logic, which any vector port can do
    loads: float = 0
    stores: float = 0
    overhead: float = 0  # loop counters and branches

    def plus(self, other: Work, times: float = 1) -> Work:
        return Work(
            self.arithmetic + times * other.arithmetic,
            self.shuffles + times * other.shuffles,
            self.simple + times * other.simple,
            self.loads + times * other.loads,
            self.stores + times * other.stores,
            self.overhead + times * other.overhead,
        )

    def cycles(self, cpu: Cpu, latency: float = 0) -> float:
        """How long it takes, if its longest chain of dependent steps takes `latency`."""
        total = sum(self)
        limits = (
            self.arithmetic / cpu.arithmetic_ports,
            self.shuffles / cpu.shuffle_ports,
            (self.arithmetic + self.shuffles + self.simple) / cpu.vector_ports,
            max(self.loads / cpu.load_ports, (self.loads + self.stores) / cpu.memory_ports),
            self.stores / cpu.store_ports,
            total / cpu.issue_width,
            latency * total / (total + cpu.reorder_window),
        )
        norm = heuristics.PORT_NORM  # a soft maximum
        return float(sum([limit**norm for limit in limits]) ** (1 / norm))


LOOP_TURN = Work(overhead=3)  # a counter, a pointer and a branch
SPILL = Work(loads=2, stores=1)  # of one value that the registers cannot hold


@cache
def shuffle_work(cpu: Cpu, permutes: bool, block: int, indices: tuple[int, ...]) -> Work:
    """A shuffle of vectors with `block` lanes in each 16 bytes. A target with `permutes` can
    pick any lanes of two vectors in one instruction."""
    times = cpu.wide_shuffle_cost if len(indices) > block else 1
    return Work().plus(_pattern_work(cpu, permutes, block, indices), times)


def _pattern_work(cpu: Cpu, permutes: bool, block: int, indices: tuple[int, ...]) -> Work:
    lanes = len(indices)
    two_sources = min(indices) < lanes <= max(indices)
    if all(index % lanes == lane for lane, index in enumerate(indices)):
        return Work(simple=1)
    if any(index % lanes // block != lane // block for lane, index in enumerate(indices)):
        whole_blocks = all(index % block == lane % block for lane, index in enumerate(indices))
        if whole_blocks or not two_sources or permutes:
            by_fours = (x == indices[n % 4] % 4 + n // 4 * 4 for n, x in enumerate(indices))
            immediate = whole_blocks or (block == 2 and all(by_fours))
            return Work(shuffles=cpu.crossing_cost, loads=not immediate)
        return Work(shuffles=2 * cpu.crossing_cost, simple=1, loads=2)
    first = indices[:block]
    repeated = (index == first[n % block] + n // block * block for n, index in enumerate(indices))
    uniform = block <= 2 or all(repeated)  # one immediate then serves every block
    if not two_sources:
        return Work(shuffles=1, loads=not uniform)
    sources = [index // lanes for index in first]
    by_halves = len(set(sources[: block // 2])) == len(set(sources[block // 2 :])) == 1
    interleaved = all(first[n + 1] == first[n] + lanes for n in range(0, block - 1, 2))
    if uniform and (interleaved or (by_halves and block <= 4)):
        return Work(shuffles=1)
    if permutes:
        return Work(shuffles=cpu.crossing_cost, loads=1)
    return Work(shuffles=2, simple=1, loads=0 if uniform else 2)
