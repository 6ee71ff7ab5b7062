"""Input tiles with a halo: copy what a block of the problem reads, padding and all, to scratch.

The block then has plain strides. Gathered rows are copied in the same way.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from einsmith.model.dtypes import Dtype
from einsmith.plan.indexing.boundaries import replaced, span, without
from einsmith.plan.ir.indexing import Axis, Boundary, Indexing
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View, dense_strides
from einsmith.plan.ir.schedule import Schedule, in_turn
from einsmith.plan.ir.steps import Scratch
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform.blocking import blocked, even_size, largest_fitting, staged

UNBOUNDED = 1 << 30  # stands for a run-time extent with no bound


@dataclass(frozen=True)
class InputTile:
    """The layout of one view's scratch. The letters of a sliding window, such as `i + k - 1`,
    share one axis of it, so that unlike im2col it holds no element twice."""

    view: View
    sizes: Mapping[str, int]  # the most that each letter's extent can be

    @cached_property
    def windows(self) -> dict[str, Boundary]:
        """The subscripts that leave no gaps and so get an axis, by a new letter for that axis."""
        found = {}
        for number, boundary in enumerate(self.view.indexing.boundaries):
            count = math.prod(self.sizes[x] for x in boundary.steps)
            if boundary.steps and self._length(boundary) <= count:
                found[f"{next(iter(boundary.steps))}_axis{number}"] = boundary
        return found

    @cached_property
    def source(self) -> View:
        """The view in terms of the tile's letters, starting where the windows' indices are 0."""
        view, windows = self.view, self.windows
        loose = tuple(x for x in view.indexing.boundaries if x not in windows.values())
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
        indexing = replace(view.indexing, boundaries=own + loose)
        entries = view.entries and replace(view.entries, strides=entry_strides)
        return replace(view, strides=strides, cast=None, entries=entries, indexing=indexing)

    @cached_property
    def shape(self) -> dict[str, int]:
        lengths = {x: self._length(boundary) for x, boundary in self.windows.items()}
        return {x: lengths[x] if x in lengths else self.sizes[x] for x in self.source.strides}

    @property
    def count(self) -> int:
        return math.prod(self.shape.values())

    def _length(self, boundary: Boundary) -> int:
        return 1 + sum(abs(step) * (self.sizes[x] - 1) for x, step in boundary.steps.items())

    def filled(self, problem: Problem, name: str) -> tuple[Problem, View]:
        """The copy that fills a tile called `name`, and the view that reads the input there."""
        dtype = self.view.dtype
        tile = View(name, dtype, dense_strides(self.shape, self.shape), scratch=True)
        extents = {x: problem.extents.get(x, 0) for x in self.shape}
        lows: dict[str, Number] = {}
        for letter, boundary in self.windows.items():
            lows[letter], high = span(boundary.steps, problem.extents)
            extents[letter] = high - lows[letter] + 1
        source, work = self.source.at(lows), dtype.working
        copy = Problem(extents, (source,), tile, "mul", "add", work, work, bounds=self.shape)
        strides = {x: tile.strides.get(x, 0) for x in self.view.strides}
        for axis, boundary in self.windows.items():
            for x in strides:
                strides[x] += boundary.steps.get(x, 0) * tile.strides[axis]
        forwards = all(low == 0 for low in lows.values())
        start = tile.at({letter: 0 - low for letter, low in lows.items()})
        return copy, replace(start, strides=strides, cast=self.view.cast, dense=forwards)


def with_input_tiles(problem: Problem, solve: Solver, is_border: bool = False) -> Schedule:
    """Give every input that pads or gathers an input tile, in blocks if need be."""
    again, sizes = partial(with_input_tiles, solve=solve, is_border=is_border), _block(problem)
    cut = blocked_letters(problem, sizes)
    if not cut:
        return _one_block(problem, solve, is_border)
    if not problem.resumable and any(x in problem.summed for x in cut):
        return staged(problem, lambda part: again(part) if _indexed(part) else solve(part))
    size = even_size(problem.extents[cut[0]], sizes[cut[0]], sizes[cut[0]] // 2)
    return blocked(problem, cut[0], size, lambda part: again(part.simplified()))


def blocked_letters(problem: Problem, sizes: Mapping[str, int]) -> list[str]:
    """The letters along which a block of these sizes may be less than the whole problem."""
    return [x for x, size in sizes.items() if size < (problem.bound(x) or UNBOUNDED)]


def all_padding(view: View, pointer: str, dtype: Dtype) -> View:
    """A view that is out of bounds everywhere, and so reads as the fill of `view`."""
    nowhere = Indexing((Boundary({}, 0, 0, Axis(0)),), view.indexing.fill)
    return View(pointer, dtype, {}, indexing=nowhere)


def _indexed(problem: Problem) -> list[View]:
    """The distinct inputs that pad or gather."""
    views = [view for view in problem.views[:-1] if view.indexing]
    return [view for place, view in enumerate(views) if view not in views[:place]]


def _padding_first(copy: Problem) -> list[Problem]:
    """The same copy in less code and more stores: pad the whole tile, then copy the interior."""
    [source], boundaries = copy.inputs, copy.inputs[0].indexing.boundaries
    if not boundaries:
        return [copy]
    padding = replace(copy, inputs=(all_padding(source, source.pointer, source.dtype),))
    interior = replace(copy.output, indexing=Indexing(boundaries))
    return [padding, replace(copy, inputs=(without(source, boundaries),), output=interior)]


def _one_block(problem: Problem, solve: Solver, is_border: bool) -> Schedule:
    sizes = {x: problem.typical([x]) for x in problem.extents}
    scratches, rest = [], problem
    copies: list[Schedule] = []
    for view in _indexed(problem):
        tile, name = InputTile(view, sizes), rest.fresh("input_tile")
        copy, plain = tile.filled(problem, name)
        scratches.append(Scratch(name, plain.dtype, tile.count))
        costly = problem.typical(problem.extents) < heuristics.HALO_COPY_TERMS * tile.count
        copies += map(solve, [copy] if costly and not is_border else _padding_first(copy))
        rest = replaced(rest, view, plain)
    main = solve(rest)
    return in_turn((*copies, main), main.under("input tile")).after(*scratches)


def _block(problem: Problem) -> dict[str, int]:
    """The sizes of a block whose input tiles fit in scratch."""
    views = _indexed(problem)
    sizes = {x: problem.bound(x) or UNBOUNDED for x in problem.extents}

    def fits(letter: str, size: int) -> bool:
        tiles = (InputTile(view, sizes | {letter: size}) for view in views)
        return sum(tile.count * tile.view.dtype.size for tile in tiles) <= problem.scratch

    for letter, least in _shrinking_order(problem, views):
        if fits(letter, sizes[letter]):
            break
        sizes[letter] = largest_fitting(least, sizes[letter], partial(fits, letter))
    return sizes


def _shrinking_order(problem: Problem, views: Sequence[View]) -> Iterator[tuple[str, int]]:
    """The letters to shrink a block along, each with its least size, from the least harmful."""
    letters = [x for x in problem.extents if any(x in view.strides for view in views)]
    sliding = {x for view in views for boundary in view.indexing.boundaries for x in boundary.steps}
    pixels = [x for x in letters if x in problem.free and x in sliding]
    channels = [x for x in letters if x not in sliding and any(v.runs_along(x) for v in views)]
    batch = [x for x in letters if x in problem.free and x not in pixels + channels]
    sums = [x for x in letters if x in problem.summed]
    # A sum is cheap to cut if its partial results can wait in the output.
    in_output = problem.output.dtype == problem.accumulator and problem.accumulate == 0
    cheap = {x for x in sums if problem.resumable or in_output or problem.bound(x) is None}
    cheap |= set(channels) - set(sums)
    rows = ceil_div(heuristics.HALO_SHARING_PIXELS, problem.typical(pixels[-1:]))
    yield from ((x, 1 if pixels or x != batch[-1] else heuristics.HALO_LEAST_PIXELS) for x in batch)
    yield from ((x, max(heuristics.HALO_LEAST_ROWS, rows)) for x in pixels[:-1])
    yield from ((x, heuristics.HALO_LEAST_CHANNELS) for x in letters if x in cheap)
    yield from ((x, heuristics.HALO_LEAST_PIXELS) for x in pixels[-1:])
    yield from ((x, 1) for x in letters if x in problem.free and x not in pixels[-1:] + channels)
    yield from ((x, heuristics.HALO_LEAST_ROWS) for x in letters if x in problem.free)
    yield from ((x, 1) for x in (*sums, *letters))
