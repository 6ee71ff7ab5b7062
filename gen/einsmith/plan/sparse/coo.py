"""A list of coordinates (COO) in a window, and the loop over those that a problem covers."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from einsmith.plan.constants import data
from einsmith.plan.constants.window import Axis, Indices
from einsmith.plan.ir.loops import lazy_branch
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.steps import Block, Constant, Fetch, Let, Loop, Step, Test

Position = Mapping[str, Number]  # the problem's own indices, by letter


@dataclass(frozen=True)
class CooList:
    """Points in a window, with an array of indices for each axis.

    A problem inside loops, as over blocks or threads' chunks, covers only part of its window. So
    the points are sorted along the longest such axis, which is cut into about as many buckets as
    there are points. Another array says where each bucket starts, and the loop visits only the
    buckets that the problem touches.
    """

    problem: Problem
    axes: Sequence[Axis]
    groups: Sequence[tuple[Indices, ...]]  # of points, sorted by `in_order`; one per iteration
    stem: str  # of the names that it declares

    @cached_property
    def _sort_axis(self) -> int | None:
        return _sort_axis(self.problem, self.axes)

    @property
    def _bucket_size(self) -> int:
        assert self._sort_axis is not None
        return ceil_div(self.axes[self._sort_axis].extent, len(self.groups))

    def _name(self, word: str, axis: int | None = None) -> str:
        name = self.stem + word
        if axis is not None:  # an axis that stands for a loop has no letter fit for C
            letter = self.axes[axis].letter
            name += f"_{letter}" if letter in self.problem.extents else f"_{axis}"
        return self.problem.fresh(name)

    def constants(self) -> Iterator[Constant]:
        for n in range(len(self.axes)):
            indices = [point[n] for group in self.groups for point in group]
            yield Constant(self._name("s", n), data.indices(indices))
        if self._sort_axis is not None:
            keys = [group[0][self._sort_axis] for group in self.groups]
            edges = range(
                0, self.axes[self._sort_axis].extent + self._bucket_size, self._bucket_size
            )
            starts = [bisect_left(keys, edge) for edge in edges]
            yield Constant(self._name("_buckets"), data.indices(starts))

    def loop(self, body: Callable[[Sequence[Position], Number], Block]) -> Block:
        """`body` for each group that the problem covers, given its positions and its number."""
        counter, height = self._name("_group"), len(self.groups[0])
        group, fetches, positions, tests = variable(counter), [], [], []
        for i in range(height):
            position: dict[str, Number] = {}
            for n, axis in enumerate(self.axes):
                name = self._name(str(i), n)
                fetches.append(Fetch(name, self._name("s", n), group * height + i))
                index, length = variable(name) - axis.shift, _length(self.problem, axis)
                if _is_partial(self.problem, axis):
                    tests += [Test("at_least", index, 0), Test("at_least", length, index + 1)]
                if axis.letter in self.problem.extents:
                    position[axis.letter] = index
            positions.append(position)
        opening, first, stop = self._span()
        inside = lazy_branch(tests, lambda: body(positions, group))
        return (*opening, Loop(counter, first, stop, 1, (*fetches, *inside)))

    def _span(self) -> tuple[Sequence[Step], Number, Number]:
        """The steps that look up the buckets, and the first and the end of the groups in them."""
        if self._sort_axis is None:
            return (), 0, len(self.groups)
        axis, buckets = self.axes[self._sort_axis], self._name("_buckets")
        low, high, first, stop = map(self._name, ("_low", "_high", "_first", "_stop"))
        end = axis.shift + _length(self.problem, axis)
        steps = (
            Let(low, "quotient", axis.shift, self._bucket_size),
            Let(high, "quotient", end - 1, self._bucket_size),
            Fetch(first, buckets, variable(low)),
            Fetch(stop, buckets, variable(high) + 1),
        )
        return steps, variable(first), variable(stop)


def in_order(problem: Problem, axes: Sequence[Axis], points: Iterable[Indices]) -> list[Indices]:
    """The points in a CooList's order, which is as given if the problem covers every axis."""
    key = _sort_axis(problem, axes)
    return list(points) if key is None else sorted(points, key=lambda point: point[key])


def _length(problem: Problem, axis: Axis) -> Number:
    return problem.extents.get(axis.letter, 1)


def _is_partial(problem: Problem, axis: Axis) -> bool:
    """True if the problem may cover only a part of the axis."""
    return axis.shift != 0 or axis.extent != _length(problem, axis)


def _sort_axis(problem: Problem, axes: Sequence[Axis]) -> int | None:
    partial = (n for n, axis in enumerate(axes) if _is_partial(problem, axis))
    return max(partial, key=lambda n: axes[n].extent, default=None)
