"""Give a dense constant memory, in a layout of the planner's choosing."""

from __future__ import annotations

import math
import sys
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.model.dtypes import I32, Dtype
from einsmith.plan.constants import data
from einsmith.plan.constants.window import Axis, Window
from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Block, Constant, Data, Deferred

MEMBER = "a member"  # the axis within a group; no letter has a space


@dataclass(frozen=True)
class Layout:
    """A copy of a window, with the letters `order` from the outermost."""

    window: Window
    order: tuple[str, ...]
    dtype: Dtype
    grain: int = 1  # the innermost letter, but for a group's members, is padded to a multiple

    @cached_property
    def _steps(self) -> tuple[dict[str, int], int]:
        extents = {axis.letter: axis.extent for axis in self.window.axes}
        strides, step = {}, 1
        inner = [x for x in self.order if x != MEMBER][-1:]
        for letter in reversed(self.order):
            grain = self.grain if letter in inner else 1
            strides[letter], step = step, step * ceil_div(extents[letter], grain) * grain
        return strides, step

    @property
    def strides(self) -> dict[str, int]:
        return self._steps[0]

    @property
    def bytes(self) -> int:
        return self._steps[1] * self.dtype.size

    def view(self, name: str, old: View, group: KPack | None = None) -> View:
        """With `group`, whose members fill its 32 bits, the elements are whole groups."""
        members = group.members if group else 1
        strides = {x: self.strides[x] // members for x in self.order if x in old.strides}
        start = self.window.start({x: stride // members for x, stride in self.strides.items()})
        cast = old.cast if self.dtype == old.dtype else None
        view = View(name, group or self.dtype, strides, start, cast)
        if MEMBER in self.order and not group:
            return replace(view, partner=1, members=old.members)
        return view

    def data(self, group: KPack | None = None) -> Data:
        window = self.window

        def make() -> Data:
            piece = (window.offset, window.axes, 0, self.strides)
            bits = data.arranged(window.known, self.dtype, self._steps[1], [piece])
            return Data(I32, grouped_bits(bits)) if group else Data(self.dtype, bits)

        return data.remembered((self, bool(group)), make)


def grouped_bits(members: array[int]) -> array[int]:
    """Little-endian groups, whatever this machine's byte order."""
    if sys.byteorder == "big":
        members.byteswap()
    groups = array("I", members.tobytes())
    if sys.byteorder == "big":
        groups.byteswap()
    return groups


def with_members(window: Window, letter: str, members: int) -> Window:
    """The window of a fixed view whose `letter` counts groups, given that of the single terms."""

    def split(axis: Axis) -> Iterator[Axis]:
        if axis.letter != letter:
            yield axis
        else:
            yield Axis(letter, axis.stride * members, axis.extent // members)
            yield Axis(MEMBER, axis.stride, members)

    return replace(window, axes=tuple(part for axis in window.axes for part in split(axis)))


@dataclass(frozen=True)
class Packed(Deferred):
    """Declares `name` as a pointer to a constant in this layout."""

    name: str
    layout: Layout
    group: KPack | None = None

    def outline(self) -> Block:
        return (Constant(self.name, self.layout.data(self.group)),)


def swapped(problem: Problem, old: View, new: View) -> Problem:
    """The problem with `new` in the first place where it has `old`."""
    done: list[View] = []

    def change(view: View) -> View:
        if view is not old or done:
            return view
        done.append(view)
        return new

    return problem.with_views(change)


def everything(view: View) -> Layout:
    """All of a view's constant, in the order of its file."""
    assert view.entries
    known = view.entries.known
    return Layout(Window(known, 0, (Axis("", 1, math.prod(known.shape)),), True), ("",), view.dtype)


def as_it_is(problem: Problem, view: View, solve: Solve) -> Schedule:
    """Solve with one constant stored in the order of its file, which suits any view of it."""
    assert view.entries
    name, entries = problem.fresh(f"stored_{view.pointer.removeprefix('p_')}"), view.entries
    stored = View(
        name, view.dtype, entries.strides, entries.offset, view.cast, indexing=view.indexing
    )
    return solve(swapped(problem, view, stored)).after(Packed(name, everything(view)))
