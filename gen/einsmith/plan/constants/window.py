"""The part of a constant or structure that a view can reach, over all turns of the loops around."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product as choices

from einsmith.model.dtypes import Scalar
from einsmith.model.operand import Known
from einsmith.plan.ir.limits import check_terms
from einsmith.plan.ir.numbers import Number, Poly, ceil_div, product, terms, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.read.limits import is_vast_and_sparse

Indices = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    letter: str  # the problem's, or one that stands for a loop around it
    stride: int
    extent: int
    shift: Number = 0  # the index along it at which the problem starts


@dataclass(frozen=True)
class Window:
    """Entry `offset + sum of index * stride` of `known`, for all the indices of `axes`."""

    known: Known
    offset: int
    axes: tuple[Axis, ...]  # from the largest stride
    fixed: bool = field(compare=False)  # whether the problem spans just these, whenever it runs

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def letters(self) -> list[str]:
        return [axis.letter for axis in self.axes]

    @property
    def is_nested(self) -> bool:
        """Whether each axis runs forwards, in steps longer than all the later ones go together."""
        indexing, nested = 0, True
        for axis in reversed(self.axes):
            nested &= axis.stride > indexing
            indexing += axis.stride * (axis.extent - 1)
        return nested

    def entries(self) -> Sequence[tuple[Indices, Scalar | None]]:
        """Those that are not 0, in order."""
        return _entries(self)

    def start(self, strides: Mapping[str, int]) -> Number:
        """Where the problem starts, in a copy of the window with these strides."""
        return sum((axis.shift * strides[axis.letter] for axis in self.axes), 0)


def window(problem: Problem, view: View) -> Window:
    assert view.entries
    known, offset = view.entries.known, view.entries.offset
    strides = {x: s for x, s in view.entries.strides.items() if isinstance(s, int)}
    assert len(strides) == len(view.entries.strides), "a file's layout is fixed"
    base = sum(coefficient for names, coefficient in terms(offset) if not names)
    whole = math.prod(known.shape)
    natural = [math.prod(known.shape[n + 1 :]) for n in range(len(known.shape))]
    shifts: dict[int, Number] = {}
    for names, coefficient in terms(offset):
        if names:
            stride = next((s for s in natural if coefficient % s == 0), 1)
            moved = product(map(variable, names)) * (coefficient // stride)
            shifts[stride] = shifts.get(stride, 0) + moved
    if any(c < 0 for shift in shifts.values() for _, c in terms(shift)):
        # Counted from the array's start instead, so that no shift is negative.
        shifts, base, natural = {1: offset}, 0, []
    used = [s for s in natural if s in shifts or s in strides.values()]

    def span(stride: int) -> int:
        above = [s for s in used if s > stride] if stride in used and base >= 0 else []
        return min(above) // stride if above else (whole - 1 - base) // max(abs(stride), 1) + 1

    axes = []
    for letter, stride in strides.items():
        shift, extent = shifts.pop(stride, 0), problem.extents[letter]
        if shift != 0 or isinstance(extent, Poly):
            extent = span(stride) if shift != 0 else problem.bound(letter) or span(stride)
        axes.append(Axis(letter, stride, extent, shift))
    axes += [Axis(f"{shift}", stride, span(stride), shift) for stride, shift in shifts.items()]
    fixed = all(x.shift == 0 and x.extent == problem.extents[x.letter] for x in axes)
    return Window(known, base, tuple(sorted(axes, key=lambda x: -abs(x.stride))), fixed)


@lru_cache(maxsize=256)
def _entries(window: Window) -> list[tuple[Indices, Scalar | None]]:
    count = len(window.known.positions)
    if window.is_nested and window.size * 8 >= count:
        return list(_decoded(window))
    return list(_visited(window)) if window.size <= 8 * count else _solved(window)


def _decoded(window: Window) -> Iterator[tuple[Indices, Scalar | None]]:
    """In time that follows the entries, where each has at most one set of indices."""
    axes = [(axis.stride, axis.extent) for axis in window.axes]
    for position, value in zip(window.known.positions, window.known.values, strict=True):
        rest, indices = position - window.offset, []
        if value == 0 or rest < 0:
            continue
        for stride, extent in axes:
            index, rest = divmod(rest, stride)
            if index >= extent:
                break
            indices.append(index)
        else:
            if rest == 0:
                yield tuple(indices), value


def _solved(window: Window) -> list[tuple[Indices, Scalar | None]]:
    """In time that follows the result, where axes overlap or run backwards, as in `w[i - j]`.

    Axis by axis, each entry takes every index from which the later axes can still reach it.
    """
    pairs = zip(window.known.positions, window.known.values, strict=True)
    # The indices so far, the distance that is left to the entry, and its value.
    found = [(Indices(), place - window.offset, value) for place, value in pairs if value != 0]
    for n, axis in enumerate(window.axes, 1):
        ends = [later.stride * (later.extent - 1) for later in window.axes[n:]]
        least, most = sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)
        ranges = [_indices_within(axis, left - most, left - least) for _, left, _ in found]
        check_terms(
            sum(map(len, ranges)),
            len(window.known.positions),
            "a window on a constant or structure",
        )
        found = [
            ((*indices, i), left - i * axis.stride, value)
            for (indices, left, value), possible in zip(found, ranges, strict=True)
            for i in possible
        ]
    return sorted(((i, value) for i, left, value in found if left == 0), key=lambda x: x[0])


def _indices_within(axis: Axis, low: int, high: int) -> range:
    """Those that, times the axis's stride, are at least `low` and at most `high`."""
    if axis.stride == 0:
        return range(axis.extent if low <= 0 <= high else 0)
    if axis.stride < 0:
        low, high = -high, -low
    step = abs(axis.stride)
    return range(max(0, ceil_div(low, step)), min(axis.extent, high // step + 1))


def _visited(window: Window) -> Iterator[tuple[Indices, Scalar | None]]:
    for indices in choices(*(range(axis.extent) for axis in window.axes)):
        moved = sum(i * axis.stride for i, axis in zip(indices, window.axes, strict=True))
        if (value := window.known.at(window.offset + moved)) != 0:
            yield indices, value


@lru_cache(maxsize=256)
def fullness(known: Known) -> float:
    """The share of its entries that are not 0."""
    return (len(known.values) - known.values.count(0)) / max(math.prod(known.shape), 1)


@lru_cache(maxsize=256)
def is_constant(known: Known) -> bool:
    """Whether no entry is read at run time."""
    return not isinstance(known.values, list | tuple) or None not in known.values


def is_stored_whole(view: View) -> bool:
    """Whether it is a constant that the library may hold with its zeros."""
    return view.entries is not None and is_constant(view.entries.known) and not is_vast(view)


def is_vast(view: View) -> bool:
    """Whether it has so many zeros that nothing may be done or stored for each."""
    return view.entries is not None and is_vast_and_sparse(view.entries.known)


def has_memory(view: View) -> bool:
    """Whether its pointer is declared. That of a constant is not."""
    return view.entries is None or not is_constant(view.entries.known) or view.scratch
