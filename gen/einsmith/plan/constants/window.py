"""Windows: the part of a constant or structure that a view touches, over all enclosing loops."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product as cartesian

from einsmith.model.dtypes import Scalar
from einsmith.model.operand import Known
from einsmith.plan.ir.limits import check_terms
from einsmith.plan.ir.numbers import Number, Poly, ceil_div, product, terms, variable
from einsmith.plan.ir.problem import Problem, View

Indices = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    letter: str  # one of the problem's, or a stand-in for an enclosing loop
    stride: int
    extent: int
    shift: Number = 0  # the index along it at which the problem starts


@dataclass(frozen=True)
class Window:
    """Entry `offset + sum of index * stride` of `known`, for all the indices of `axes`."""

    known: Known
    offset: int
    axes: tuple[Axis, ...]  # from the largest stride
    fixed: bool = field(compare=False)  # the problem covers all of it, every time that it runs

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def letters(self) -> list[str]:
        return [axis.letter for axis in self.axes]

    @property
    def is_nested(self) -> bool:
        """True if each stride exceeds the span of the later axes, so that no entry occurs twice."""
        span, nested = 0, True
        for axis in reversed(self.axes):
            nested &= axis.stride > span
            span += axis.stride * (axis.extent - 1)
        return nested

    def entries(self) -> Sequence[tuple[Indices, Scalar | None]]:
        """The nonzeros in order, each with its indices. A value of None is read at run time."""
        return _entries(self)

    def start(self, strides: Mapping[str, int]) -> Number:
        """Where the problem starts, in a copy of the window with these strides."""
        return sum((axis.shift * strides[axis.letter] for axis in self.axes), 0)


def window(problem: Problem, view: View) -> Window:
    """The window of a view. Variables in its offset become shifts along the operand's axes."""
    assert view.entries
    known, offset = view.entries.known, view.entries.offset
    strides = {x: s for x, s in view.entries.strides.items() if isinstance(s, int)}
    assert len(strides) == len(view.entries.strides), "a file's layout is fixed"
    base = sum(coefficient for names, coefficient in terms(offset) if not names)
    whole = math.prod(known.shape)
    row_major = [math.prod(known.shape[n + 1 :]) for n in range(len(known.shape))]
    shifts: dict[int, Number] = {}
    for names, coefficient in terms(offset):
        if names:
            stride = next((s for s in row_major if coefficient % s == 0), 1)
            moved = product(map(variable, names)) * (coefficient // stride)
            shifts[stride] = shifts.get(stride, 0) + moved
    if any(c < 0 for shift in shifts.values() for _, c in terms(shift)):
        # Counted from the array's start instead, so that no shift is negative.
        shifts, base, row_major = {1: offset}, 0, []
    used = [s for s in row_major if s in shifts or s in strides.values()]

    def span(stride: int) -> int:
        """The extent of an axis that ends at the next axis in use, or at the end of the array."""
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
    """Scan the operand's entries, unless they are over 8 times as many as the window's indices."""
    count = len(window.known.positions)
    if window.is_nested and window.size * 8 >= count:
        return list(_by_entry(window))
    return list(_by_index(window)) if window.size <= 8 * count else _by_axis(window)


def _by_entry(window: Window) -> Iterator[tuple[Indices, Scalar | None]]:
    """The nonzeros of a nested window, by decoding the position of each listed entry."""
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


def _by_axis(window: Window) -> list[tuple[Indices, Scalar | None]]:
    """The nonzeros of a large window whose axes overlap or run backwards, as in `w[i - j]`.

    Axis by axis, each entry takes every index from which the later axes can still reach it.
    """
    pairs = zip(window.known.positions, window.known.values, strict=True)
    # The indices so far, the distance that is left to the entry, and its value.
    found = [(Indices(), place - window.offset, value) for place, value in pairs if value != 0]
    for n, axis in enumerate(window.axes, 1):
        ends = [later.stride * (later.extent - 1) for later in window.axes[n:]]
        least, most = sum(min(end, 0) for end in ends), sum(max(end, 0) for end in ends)
        ranges = [_indices_within(axis, left - most, left - least) for _, left, _ in found]
        count, listed = sum(map(len, ranges)), len(window.known.positions)
        check_terms(count, listed, "a window on a constant or structure")
        found = [
            ((*indices, i), left - i * axis.stride, value)
            for (indices, left, value), possible in zip(found, ranges, strict=True)
            for i in possible
        ]
    return sorted(((i, value) for i, left, value in found if left == 0), key=lambda x: x[0])


def _indices_within(axis: Axis, low: int, high: int) -> range:
    """The indices i along the axis for which low <= i * stride <= high."""
    if axis.stride == 0:
        return range(axis.extent if low <= 0 <= high else 0)
    if axis.stride < 0:
        low, high = -high, -low
    step = abs(axis.stride)
    return range(max(0, ceil_div(low, step)), min(axis.extent, high // step + 1))


def _by_index(window: Window) -> Iterator[tuple[Indices, Scalar | None]]:
    """The nonzeros of a small window, by looking up each of its indices."""
    for indices in cartesian(*(range(axis.extent) for axis in window.axes)):
        moved = sum(i * axis.stride for i, axis in zip(indices, window.axes, strict=True))
        if (value := window.known.at(window.offset + moved)) != 0:
            yield indices, value


@lru_cache(maxsize=256)
def density(known: Known) -> float:
    """The density: the fraction of the entries that are not 0."""
    return (len(known.values) - known.values.count(0)) / max(math.prod(known.shape), 1)


@lru_cache(maxsize=256)
def is_constant(known: Known) -> bool:
    """True if no entry is read at run time."""
    return not isinstance(known.values, list | tuple) or None not in known.values


def is_stored_dense(view: View) -> bool:
    """True for a constant that the library may store dense, zeros included."""
    return view.entries is not None and is_constant(view.entries.known) and not is_vast(view)


def is_vast(view: View) -> bool:
    """True if it is so large and sparse that no work or memory may be spent on each zero."""
    return view.entries is not None and view.entries.known.is_vast_and_sparse


def has_memory(view: View) -> bool:
    """True if its pointer exists in the C. A constant has none until a strategy stores it."""
    return view.entries is None or not is_constant(view.entries.known) or view.scratch
