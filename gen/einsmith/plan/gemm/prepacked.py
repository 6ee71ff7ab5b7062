"""Pack a dense constant at build time: converted, turned, grouped and cut into panels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from einsmith.model.dtypes import I16, Dtype
from einsmith.plan.constants import data
from einsmith.plan.constants.layouts import MEMBER, Layout, Packed, as_it_is, swapped, with_members
from einsmith.plan.constants.window import Axis, Window, window
from einsmith.plan.ir.kpack import PAIR, KPack
from einsmith.plan.ir.problem import Entries, Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine, same_bits
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform import blocking, kpacking


@dataclass(frozen=True)
class Prepacker:
    machine: Machine
    solve: Solver

    def candidates(self, problem: Problem, index: int) -> Iterator[Schedule]:
        """For a problem whose input `index` is a constant."""
        view = problem.inputs[index]
        found = window(problem, view)
        if found.size > 2 * math.prod(found.known.shape) or view.indexing:
            yield as_it_is(problem, view, self.solve)
            return
        packing = kpacking.in_lanes(problem, self.machine)
        alone = sum(v.entries is not None for v in problem.views) == 1
        if not (packing and alone and found.fixed):
            yield from self._plans(problem, index, found)
            return
        grouped = with_members(found, packing.letter, packing.group.members)
        for plan in self._plans(packing.whole, index, grouped):
            yield packing.finished(plan, self.solve)
        # Dot products may have a word that takes more terms at a time.
        once = all(x in view.strides for x in problem.free)
        if once and view.runs_along(packing.letter) and found.size <= heuristics.MOST_WIDENED_BYTES:
            yield self._packed(problem, index, Layout(found, tuple(found.letters), view.dtype))

    def _plans(self, problem: Problem, index: int, found: Window) -> Iterator[Schedule]:
        view, lane = problem.inputs[index], problem.innermost
        letters = [x for x in found.letters if x != MEMBER]
        summed = [x for x in reversed(problem.summed) if x in letters]
        depth = max(summed, key=lambda x: problem.typical([x]), default="")
        inner = [x for x in dict.fromkeys([lane, depth, *letters[-1:]]) if x in view.strides]
        plain = Layout(found, tuple(found.letters), view.dtype)
        if (
            lane in inner
            and depth
            and plain.bytes > heuristics.MOST_WIDENED_BYTES
            and self._is_wide(problem, plain)
        ):
            inner = [lane]  # one packing of so much, for all kernels and levels
        for dtype in self._dtypes(problem, view, found):
            for last in [x for x in inner if x] or [""]:
                # The sum runs just outside the lanes, so that a tile reads one stream.
                order = sorted(found.letters, key=lambda x: (x == MEMBER, x == last, x == depth))
                layout = Layout(found, tuple(order), dtype)
                if last == lane and depth and self._is_wide(problem, layout):
                    yield self._in_panels(problem, index, layout, depth)
                else:
                    yield self._packed(problem, index, self._padded(problem, layout, last))

    def _dtypes(self, problem: Problem, view: View, found: Window) -> list[Dtype]:
        """Its own, and the one in which it is used if that saves converting it."""
        work = problem.work
        if isinstance(work, KPack):
            work = I16 if work == PAIR else view.dtype
        elif kpacking.in_lanes(problem, self.machine):
            work = view.dtype
        converts = not (view.cast or same_bits(view.dtype, work)) and data.holds(work, view.dtype)
        # Scalar code widens an integer as it loads it.
        pays = self.machine.vectors(problem) or not work.is_integer
        modest = found.size * work.size <= heuristics.MOST_WIDENED_BYTES and not self.machine.small
        return [view.dtype, work] if converts and pays and modest else [view.dtype]

    def _padded(self, problem: Problem, layout: Layout, last: str) -> Layout:
        """With aligned rows, where that wastes little."""
        vectors = self.machine.vectors(problem)
        if (
            self.machine.small
            or not vectors
            or len(layout.order) < 2
            or last not in problem.extents
        ):
            return layout
        extent = problem.typical([last])
        fitting = (v.lanes for v in vectors if -extent % v.lanes <= max(extent // 2, 3))
        return replace(layout, grain=next(fitting, 1))

    def _is_wide(self, problem: Problem, layout: Layout) -> bool:
        """Whether a strip down the whole constant would use the caches badly."""
        columns = problem.typical([problem.innermost]) * problem.work.size
        big = (
            layout.bytes > self.machine.target.l1_bytes
            and columns > heuristics.PREPACKED_ROW_BYTES * 4 // 3
        )
        plain = layout.window.fixed and not problem.threads and not problem.output.padded
        return big and plain and bool(self.machine.vectors(problem))

    def _packed(
        self, problem: Problem, index: int, layout: Layout, solve: Solve | None = None
    ) -> Schedule:
        old = problem.inputs[index]
        whole = MEMBER in layout.order and old.members * layout.dtype.size == 4
        group = problem.work if whole and isinstance(problem.work, KPack) else None
        view = layout.view(problem.fresh(f"packed_{old.pointer.removeprefix('p_')}"), old, group)
        plan = (solve or self.solve)(swapped(problem, old, view))
        rate = (
            self.machine.cpu.l1_bytes_per_cycle
            if layout.bytes <= self.machine.target.l1_bytes
            else self.machine.cpu.l2_bytes_per_cycle
        )
        share = problem.typical(old.strides) * (old.members if MEMBER in layout.order else 1)
        fetching = layout.bytes / rate * min(1, share / layout.window.size)
        letters = ",".join(x for x in layout.order if x in old.strides)
        plan = replace(plan, cycles=(plan.cycles**2 + fetching**2) ** 0.5)
        operand, stored = old.pointer.removeprefix("p_"), f"{layout.dtype}[{letters}]"
        plan = plan.under("prepacked constant", operand=operand, layout=stored)
        return plan.after(Packed(view.pointer, layout, group))

    def _in_panels(self, problem: Problem, index: int, layout: Layout, depth: str) -> Schedule:
        lane, found = problem.innermost or "", layout.window
        width = heuristics.PREPACKED_ROW_BYTES // problem.work.size
        count, left = divmod(problem.typical([lane]), width)
        panel = f"{lane}_panel"
        along = next(axis for axis in found.axes if axis.letter == lane)
        others = tuple(axis for axis in found.axes if axis is not along)

        def solve(part: Problem) -> Schedule:
            return self._within_caches(part, index, depth)

        axes = (Axis(panel, along.stride * width, count), replace(along, extent=width), *others)
        whole = replace(layout, window=replace(found, axes=axes), order=(panel, *layout.order))
        plan = self._packed(cut_in_two(problem, lane, panel, count, width), index, whole, solve)
        if not left:
            return plan
        axes, offset = (replace(along, extent=left), *others), along.stride * width * count
        rest = replace(layout, window=replace(found, offset=found.offset + offset, axes=axes))
        last = self._packed(problem.part(lane, count * width, left), index, rest, solve)
        return in_turn([plan, last], plan)

    def _within_caches(self, problem: Problem, index: int, depth: str) -> Schedule:
        """Tiles that read the panels where they lie, in blocks of the other letters."""

        def again(part: Problem) -> Schedule:
            return self._within_caches(part, index, depth)

        problem = problem.simplified()
        if len(problem.inputs) != 2 or any(view.entries for view in problem.views):
            return self.solve(problem)
        other, constant = problem.inputs[1 - index], problem.inputs[index]
        rows = [x for x in problem.free if x in other.strides and x not in constant.strides]
        if not rows:
            return self.solve.tiled(problem)
        row = max(reversed(rows), key=lambda x: problem.typical([x]))
        if (
            problem.resumable
            and depth in problem.extents
            and problem.typical([depth]) > self.machine.cpu.prepacked_kc
        ):
            return blocking.blocked(problem, depth, self.machine.cpu.prepacked_kc // 2, again)
        most = self.machine.cpu.row_block
        if not same_bits(other.dtype, problem.work):  # it is converted once for all the panels
            each = problem.typical(x for x in other.strides if x in problem.summed)
            most = min(most, max(6, problem.scratch // (each * problem.work.size)) // 6 * 6)
        if problem.capacity([row]) > most:
            return blocking.blocked(problem, row, most, again)
        return self.solve.tiled(problem)


def cut_in_two(problem: Problem, letter: str, outer: str, count: int, width: int) -> Problem:
    """The first `count * width` of a letter, as two letters."""

    def split(view: View) -> View:
        if letter not in view.strides:
            return view
        entries = view.entries
        if entries:
            strides = {outer: entries.strides[letter] * width, **entries.strides}
            entries = Entries(entries.known, strides, entries.offset)
        strides = {outer: view.strides[letter] * width, **view.strides}
        return replace(view, strides=strides, entries=entries)

    extents = {outer: count, **problem.extents, letter: width}
    return replace(problem.with_views(split, [letter]), extents=extents)
