"""What strategies and the lowering of formulas may ask of the search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Deferred
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class Solver(ABC):
    """Finds schedules on one machine. A call gives the cheapest."""

    machine: Machine
    microkernels_only: bool = False

    @abstractmethod
    def candidates(self, problem: Problem) -> list[Schedule]:
        """The schedules for a problem, from the cheapest."""

    def __call__(self, problem: Problem) -> Schedule:
        return self.candidates(problem)[0]

    def on(self, machine: Machine) -> Solver:
        return replace(self, machine=machine)

    @property
    def tiled(self) -> Solver:
        """A solver that lays a micro-kernel over a problem as it is, and so always ends."""
        return replace(self, microkernels_only=True)


@dataclass(frozen=True)
class Unsolved(Deferred):
    """A problem whose cost is negligible, and so is solved only if its parent is chosen."""

    problem: Problem
    solve: Solver

    def outline(self) -> Block:
        return (self.solve(self.problem),)
