"""Copy what some views reach into bounded scratch, padding and all, and work from there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.plan.indexing.borders import replaced
from einsmith.plan.indexing.ranges import span
from einsmith.plan.ir.indexing import Axis, Boundary, Indexing
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Scratch
from einsmith.plan.machine import heuristics
from einsmith.plan.transform.blocking import blocked, staged

UNBOUNDED = 1 << 30


@dataclass(frozen=True)
class InputTile:
    """The scratch for one view. A window's letters share one axis of it, so nothing is doubled."""

    view: View
    sizes: Mapping[str, int]  # the most that each letter's extent can be

    @cached_property
    def windows(self) -> dict[str, Boundary]:
        """The limits that get an axis, by its letter: those whose indices leave no gaps."""
        found = {}
        for number, boundary in enumerate(self.view.indexing.boundaries):
            count = math.prod(self.sizes[x] for x in boundary.steps)
            if boundary.steps and self._length(boundary) <= count:
                found[f"{next(iter(boundary.steps))}_axis{number}"] = boundary
        return found

    @cached_property
    def source(self) -> View:
        """The view as it moves with the band's letters, from where the windows' indices are 0."""
        view, windows = self.view, self.windows
        loose = tuple(
            boundary for boundary in view.indexing.boundaries if boundary not in windows.values()
        )
        needed = {x for moves in replace(view.indexing, boundaries=loose).motions() for x in moves}
        strides: dict[str, Number] = {}
        entry_strides: dict[str, Number] = {}
        for letter, stride in view.strides.items():
            entry_stride = view.entries.strides[letter] if view.entries else 0
            for name, boundary in windows.items():
                if step := boundary.steps.get(letter):
                    strides[name], entry_strides[name] = boundary.axis
                    stride -= step * boundary.axis.stride
                    entry_stride -= step * boundary.axis.entry_stride
            if stride != 0 or letter in needed:
                strides[letter], entry_strides[letter] = stride, entry_stride
        own = tuple(replace(boundary, steps={name: 1}) for name, boundary in windows.items())
        return replace(
            view,
            strides=strides,
            cast=None,
            entries=view.entries and replace(view.entries, strides=entry_strides),
            indexing=replace(view.indexing, boundaries=own + loose),
        )

    @cached_property
    def room(self) -> dict[str, int]:
        return {
            x: self._length(self.windows[x]) if x in self.windows else self.sizes[x]
            for x in self.source.strides
        }

    @property
    def count(self) -> int:
        return math.prod(self.room.values())

    def _length(self, boundary: Boundary) -> int:
        return 1 + sum(abs(step) * (self.sizes[x] - 1) for x, step in boundary.steps.items())

    def filled(self, problem: Problem, name: str) -> tuple[Problem, View]:
        """The copy that fills the band, and the view that then stands for the original."""
        dtype = self.view.dtype
        band = View(name, dtype, dense_strides(self.room, self.room), scratch=True)
        extents = {x: problem.extents.get(x, 0) for x in self.room}
        lows: dict[str, Number] = {}
        for letter, boundary in self.windows.items():
            lows[letter], high = span(boundary.steps, problem.extents)
            extents[letter] = high - lows[letter] + 1
        source, work = self.source.at(lows), dtype.working
        copy = Problem(extents, (source,), band, "mul", "add", work, work, bounds=self.room)
        strides = {
            x: sum(
                (w.steps.get(x, 0) * band.strides[axis] for axis, w in self.windows.items()),
                band.strides.get(x, 0),
            )
            for x in self.view.strides
        }
        forwards = all(low == 0 for low in lows.values())
        start = band.at({letter: 0 - low for letter, low in lows.items()})
        return copy, replace(start, strides=strides, cast=self.view.cast, dense=forwards)


def banded(problem: Problem, solve: Solve, is_border: bool = False) -> Schedule:
    """Copy every input that pads or gathers, in blocks if need be."""
    sizes = _block(problem)
    cut = [x for x in problem.extents if sizes[x] < (problem.bound(x) or UNBOUNDED)]
    if not cut:
        return _copied(problem, solve, is_border)
    if not problem.resumable and any(x in problem.summed for x in cut):
        return staged(
            problem, lambda part: banded(part, solve, is_border) if _reaching(part) else solve(part)
        )
    size, extent = sizes[cut[0]], problem.extents[cut[0]]
    if isinstance(extent, int):
        even = ceil_div(extent, ceil_div(extent, size))
        size = next((n for n in range(size, size // 2, -1) if extent % n == 0), even)
    return blocked(problem, cut[0], size, lambda part: banded(part.simplified(), solve, is_border))


def _reaching(problem: Problem) -> list[View]:
    found: list[View] = []
    for view in problem.views[:-1]:
        if view.indexing and view not in found:
            found.append(view)
    return found


def _over_padding(copy: Problem) -> list[Problem]:
    """The same in less code and more stores: pad the whole band, then copy what lies inside."""
    [source], band = copy.inputs, copy.output
    boundaries = source.indexing.boundaries
    if not boundaries:
        return [copy]
    nowhere = Indexing((Boundary({}, 0, 0, Axis(0)),), source.indexing.fill)
    padding = View(source.pointer, source.dtype, {}, indexing=nowhere)
    inside = replace(source, indexing=replace(source.indexing, boundaries=()))
    return [
        replace(copy, inputs=(padding,)),
        replace(copy, inputs=(inside,), output=replace(band, indexing=Indexing(boundaries))),
    ]


def _copied(problem: Problem, solve: Solve, is_border: bool) -> Schedule:
    sizes = {x: problem.typical([x]) for x in problem.extents}
    scratches, rest = [], problem
    copies: list[Schedule] = []
    for view in _reaching(problem):
        band, name = InputTile(view, sizes), rest.fresh("band")
        copy, plain = band.filled(problem, name)
        scratches.append(Scratch(name, plain.dtype, band.count))
        thrifty = (
            problem.typical(problem.extents) < heuristics.HALO_COPY_TERMS * band.count
            and not is_border
        )
        copies += map(solve, [copy] if thrifty else _over_padding(copy))
        rest = replaced(rest, view, plain)
    plans = (*copies, solve(rest))
    return in_turn(plans, plans[-1].under("input tile")).after(*scratches)


def _block(problem: Problem) -> dict[str, int]:
    """Extents for the letters at which the bands fit their scratch."""
    views = _reaching(problem)
    sizes = {x: problem.bound(x) or UNBOUNDED for x in problem.extents}

    def fits() -> bool:
        return (
            sum(InputTile(view, sizes).count * view.dtype.size for view in views) <= problem.scratch
        )

    for letter, least in _reductions(problem, views):
        if fits():
            break
        low, high = min(least, sizes[letter]), sizes[letter]
        while low < high:
            sizes[letter] = (low + high + 1) // 2
            low, high = (sizes[letter], high) if fits() else (low, sizes[letter] - 1)
        sizes[letter] = low
    return sizes


def _reductions(problem: Problem, views: Sequence[View]) -> Iterator[tuple[str, int]]:
    """The letters to shorten, and how far, from the least harmful step."""
    letters = [x for x in problem.extents if any(x in view.strides for view in views)]
    sliding = {x for view in views for boundary in view.indexing.boundaries for x in boundary.steps}
    pixels = [x for x in letters if x in problem.free and x in sliding]
    channels = [x for x in letters if x not in sliding and any(v.runs_along(x) for v in views)]
    items = [x for x in letters if x in problem.free and x not in pixels + channels]
    sums = [x for x in letters if x in problem.summed]
    rests = problem.resumable or (
        problem.output.dtype == problem.accumulator and problem.accumulate == 0
    )
    cheap_sums = [x for x in sums if rests or problem.bound(x) is None]
    yield from ((x, 1 if pixels or x != items[-1] else heuristics.HALO_LEAST_PIXELS) for x in items)
    rows = max(
        heuristics.HALO_LEAST_ROWS,
        ceil_div(heuristics.HALO_SHARING_PIXELS, problem.typical(pixels[-1:])),
    )
    yield from ((x, rows) for x in pixels[:-1])
    yield from (
        (x, heuristics.HALO_LEAST_CHANNELS)
        for x in letters
        if x in cheap_sums or x in set(channels) - set(sums)
    )
    yield from ((x, heuristics.HALO_LEAST_PIXELS) for x in pixels[-1:])
    yield from ((x, 1) for x in letters if x in problem.free and x not in pixels[-1:] + channels)
    yield from ((x, heuristics.HALO_LEAST_ROWS) for x in letters if x in problem.free)
    yield from ((x, 1) for x in (*sums, *letters))
