"""Prepack a dense constant: store it at build time in a layout that the planner chooses."""

import math
import sys
from array import array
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

KPACK_AXIS = "a member"  # the axis within a k-pack; the space keeps it apart from every letter


@dataclass(frozen=True)
class Layout:
    """A packed copy of a window. `order` lists its letters from the outermost."""

    window: Window
    order: tuple[str, ...]
    dtype: Dtype
    grain: int = 1  # the innermost letter, MEMBER aside, is padded to a multiple of this

    @cached_property
    def _strides_and_size(self) -> tuple[dict[str, int], int]:
        extents = {axis.letter: axis.extent for axis in self.window.axes}
        strides, step = {}, 1
        inner = [x for x in self.order if x != KPACK_AXIS][-1:]
        for letter in reversed(self.order):
            grain = self.grain if letter in inner else 1
            strides[letter], step = step, step * ceil_div(extents[letter], grain) * grain
        return strides, step

    @property
    def strides(self) -> dict[str, int]:
        return self._strides_and_size[0]

    @property
    def bytes(self) -> int:
        return self._strides_and_size[1] * self.dtype.size

    def view(self, name: str, old: View, group: KPack | None = None) -> View:
        """The view of the copy that replaces `old`. With `group`, an element is a 32-bit k-pack."""
        members = group.members if group else 1
        strides = {x: self.strides[x] // members for x in self.order if x in old.strides}
        start = self.window.start({x: stride // members for x, stride in self.strides.items()})
        cast = old.cast if self.dtype == old.dtype else None
        view = View(name, group or self.dtype, strides, start, cast)
        if KPACK_AXIS in self.order and not group:
            return replace(view, partner=1, members=old.members)
        return view

    def data(self, group: KPack | None = None) -> Data:
        window = self.window

        def make() -> Data:
            strides, size = self._strides_and_size
            whole = (window.offset, window.axes, 0, strides)
            bits = data.arranged(window.known, self.dtype, size, [whole])
            return Data(I32, kpacked_bits(bits)) if group else Data(self.dtype, bits)

        return data.remembered((self, bool(group)), make)


def kpacked_bits(members: "array[int]") -> "array[int]":
    """K-packs as little-endian 32-bit words, whatever the byte order of the host."""
    if sys.byteorder == "big":
        members.byteswap()
    groups = array("I", members.tobytes())
    if sys.byteorder == "big":
        groups.byteswap()
    return groups


def split_for_kpack(window: Window, letter: str, members: int) -> Window:
    """A fixed window with `letter` split in two: one axis for the k-packs, and one within them."""
    axes = []
    for axis in window.axes:
        if axis.letter == letter:
            axes.append(Axis(letter, axis.stride * members, axis.extent // members))
        axes.append(Axis(KPACK_AXIS, axis.stride, members) if axis.letter == letter else axis)
    return replace(window, axes=tuple(axes))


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
    """The layout that holds all of a view's constant, in its original order."""
    assert view.entries
    known = view.entries.known
    return Layout(Window(known, 0, (Axis("", 1, math.prod(known.shape)),), True), ("",), view.dtype)


def stored_unpacked(problem: Problem, view: View, solve: Solve) -> Schedule:
    """Solve with one constant stored whole in its original order, which suits any view of it."""
    assert view.entries
    name, entries = problem.fresh(f"stored_{view.pointer.removeprefix('p_')}"), view.entries
    strides, offset = entries.strides, entries.offset
    stored = View(name, view.dtype, strides, offset, view.cast, indexing=view.indexing)
    return solve(swapped(problem, view, stored)).after(Packed(name, everything(view)))
