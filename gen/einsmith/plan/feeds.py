"""How a tile reads a problem's inputs, whatever its size."""

from dataclasses import dataclass
from functools import cached_property

from einsmith.model.dtypes import Dtype
from einsmith.plan.groups import PAIR, SHORT, Group
from einsmith.plan.machine import Machine
from einsmith.plan.numbers import ceil_div
from einsmith.plan.problem import Problem
from einsmith.plan.steps import (
    Bias,
    ByLane,
    Feed,
    Vector,
)


def feed_name(index: int) -> str:
    return chr(ord("a") + index)


@dataclass(frozen=True)
class Feeder:
    """For tiles whose rows, columns and steps follow three of a problem's letters."""

    problem: Problem
    machine: Machine
    vector: Vector
    row: str | None
    column: str | None
    step: str | None
    folded: bool = False  # the lanes run along the step, not the column

    @property
    def lane(self) -> str | None:
        return self.step if self.folded else self.column

    @cached_property
    def feeds(self) -> tuple[Feed, ...]:
        feeds = []
        for index, view in enumerate(self.problem.inputs):
            row, column, step, lane = (
                view.strides.get(x or "") for x in (self.row, self.column, self.step, self.lane)
            )
            form = self.machine.read_form(view, self.lane, self.vector)
            whole = bool(view.padded)
            feeds.append(
                Feed(feed_name(index), form, row, column, step, lane or 0, whole, view.packed)
            )
        if self.parts == 2:  # the first feed is the one taken apart, which is free for a splat
            feeds.sort(key=lambda feed: (feed.form != "splat", feed.row is not None))
        return tuple(feeds)

    @cached_property
    def parts(self) -> int:
        problem = self.problem
        pair = problem.is_product and len(problem.inputs) == 2 and self.step is not None
        pair = pair and not problem.ordered
        return 2 if pair and problem.work.kind == "complex" and self.vector.width else 1

    @cached_property
    def _dot_instruction(self) -> bool:
        """Whether one instruction multiplies groups and adds to a sum, as slowly as on floats."""
        work = self.problem.work
        return isinstance(work, Group) and work != PAIR and self.vector.width > 0

    @cached_property
    def _factors(self) -> Dtype:
        """What the feeds are held as."""
        return SHORT if self.machine.shortens(self.problem, self.vector) else self.problem.work

    @cached_property
    def bias(self) -> Bias | None:
        """The flip that suits the target's instruction, of the input that leaves least to undo."""
        work, width = self.problem.work, self.vector.width
        if not (self._dot_instruction and isinstance(work, Group) and len(self.feeds) == 2):
            return None
        if self.machine.instruction(work) == work:
            return None
        flips = [Bias(index, flipped) for index in (0, 1) if (flipped := work.flipped(index))]
        usable = [x for x in flips if self.machine.has("mul", Vector(x.group, width))]
        return min(usable, key=lambda x: self.feeds[1 - x.feed].values(rows=3, columns=2))

    @cached_property
    def _lane_feeds(self) -> tuple[ByLane, ...]:
        """The ways to read a splat feed by whole vectors, on a target that multiplies by a lane."""
        problem, vector = self.problem, self.vector
        plain = problem.is_product and len(self.feeds) == 2 and self.parts == 1 and not self.bias
        if not (plain and self.step and not self.folded and self.machine.has("madd_lane", vector)):
            return ()
        found, forms = [], ("vector", "resize") if vector.width == 16 else ("vector",)
        for index, (feed, view) in enumerate(zip(self.feeds, problem.inputs, strict=True)):
            by_row, by_step = (
                self.machine.read_form(view, x, vector) for x in (self.row, self.step)
            )
            fixed = isinstance(problem.extent(self.step), int) and self._steps >= vector.block
            if feed.form == "splat" and by_row in forms:
                found.append(ByLane(index, by_row, "row", 0))
            elif feed.form == "splat" and by_step in forms and fixed:
                found.append(ByLane(index, by_step, "step", 0))
        return tuple(found)

    @cached_property
    def counts_at_run_time(self) -> bool:
        """Whether a partial vector may have a length that only the run knows."""
        return all(feed.form != "lanes" for feed in self.feeds)

    @cached_property
    def _stride(self) -> int:
        """How far one step goes along its letter."""
        return self.vector.lanes if self.folded else 1

    @cached_property
    def _steps(self) -> int:
        return ceil_div(self.problem.typical([self.step]), self._stride)

    @cached_property
    def _outer_sums(self) -> list[str]:
        return [x for x in self.problem.summed if x != self.step]

    @cached_property
    def _strided_scalars(self) -> bool:
        strides = (stride for view in self.problem.inputs for stride in view.strides.values())
        return not self.vector.width and not all(isinstance(stride, int) for stride in strides)

    @cached_property
    def _pads(self) -> bool:
        """Whether the zeros that fill a partial step would change the result."""
        problem = self.problem
        keeps_zero = len(problem.inputs) == 1 or problem.operation in ("mul", "add", "sub")
        zero_filled = all(feed.form in ("vector", "resize", "zip") for feed in self.feeds)
        return not (keeps_zero and zero_filled and problem.reduction == "add")
