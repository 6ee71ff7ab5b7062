"""The scratch in which a block of a layer's data lies widened and padded."""

from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.plan.gemm.quantised.recognise import Layer
from einsmith.plan.indexing.halos import UNBOUNDED, InputTile
from einsmith.plan.indexing.ranges import is_inside
from einsmith.plan.ir.indexing import Axis, Boundary, Indexing
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Scratch
from einsmith.plan.machine import heuristics
from einsmith.targets import Target


@dataclass(frozen=True)
class Widened:
    problem: Problem
    layer: Layer
    sizes: dict[str, int]  # of a block, along each letter of the data; none if it is read in place

    @property
    def overruns(self) -> bool:
        """Whether the last group or vector takes in elements that count for nothing."""
        layer = self.layer
        if layer.is_depthwise:
            return self.problem.typical([layer.lane]) % layer.vector.lanes != 0
        return self.problem.typical(self.run) % layer.members != 0

    @property
    def cut(self) -> list[str]:
        bound = self.problem.bound
        return [x for x, size in self.sizes.items() if size < (bound(x) or UNBOUNDED)]

    @cached_property
    def scratch(self) -> Scratch:
        """With room for the last group or vector to overrun."""
        view = self.layer.views(self.problem)[0]
        count = InputTile(view, self.sizes).count + self.layer.vector.lanes
        return Scratch(self.problem.fresh("band"), self.layer.held(view.dtype), count)

    @property
    def bytes(self) -> int:
        return self.scratch.count * self.scratch.dtype.size

    @cached_property
    def run(self) -> list[str]:
        """The summed letters that walk over neighbouring elements together, from the outermost."""
        problem, found = self.problem, list[str]()
        if self.layer.is_depthwise:
            return found
        view = self.filled(problem)[1] if self.sizes else self.layer.views(problem)[0]
        by_stride = {n: x for x, n in view.strides.items() if x in problem.summed}
        while letter := by_stride.pop(problem.typical(found), None):
            found.insert(0, letter)
        return found

    def clearing(self) -> Problem:
        """The problem of writing the fill all over, which need be done just once."""
        view, scratch = self.layer.views(self.problem)[0], self.scratch
        nowhere = Indexing((Boundary({}, 0, 0, Axis(0)),), view.indexing.fill)
        fill = View("nowhere", scratch.dtype, {}, indexing=nowhere)
        band = View(scratch.name, scratch.dtype, {"e": 1}, scratch=True)
        return Problem({"e": scratch.count}, (fill,), band, "mul", "add", band.dtype, band.dtype)

    def filled(self, block: Problem) -> tuple[Problem, View]:
        """The copy of a block into the cleared band, and the view that then stands for the data."""
        dtype, band = self.scratch.dtype, InputTile(self.layer.views(block)[0], self.sizes)
        copy, plain = band.filled(block, self.scratch.name)
        [source], cut = copy.inputs, set(self.cut)
        moving = {x for x, boundary in band.windows.items() if cut & set(boundary.steps)} | cut
        boundaries = source.indexing.boundaries
        staying = tuple(boundary for boundary in boundaries if moving.isdisjoint(boundary.steps))
        indexing = replace(
            source.indexing, boundaries=tuple(x for x in boundaries if x not in staying)
        )
        output = replace(copy.output, dtype=dtype, indexing=Indexing(staying))
        inputs = (replace(source, indexing=indexing),)
        copy = replace(copy, inputs=inputs, output=output, work=dtype, accumulator=dtype)
        return copy, replace(plain, dtype=dtype)


def widened(problem: Problem, layer: Layer, target: Target) -> Widened | None:
    """With the largest blocks that fit. None if even the smallest do not."""
    data, weights = layer.views(problem)
    in_place = Widened(problem, layer, {})
    inside = all(is_inside(boundary, problem.extents) for boundary in data.indexing.boundaries)
    near = (
        problem.typical(data.strides) * data.dtype.size
        <= heuristics.LAYER_REREAD_L1S * target.l1_bytes
    )
    as_held = layer.held(data.dtype) == data.dtype and not in_place.overruns
    if inside and as_held and (near or not target.widths) and (in_place.run or layer.is_depthwise):
        return in_place
    usual = min(target.l1_bytes, problem.scratch) // 2  # the other half is for a strip of weights
    sizes = {x: problem.bound(x) or UNBOUNDED for x in problem.extents if x in data.strides}
    free = [x for x in sizes if x in problem.free and x != layer.lane]
    free.sort(key=lambda x: x not in weights.strides)
    steps = [
        (layer.lane, max(heuristics.LAYER_TILE_CHANNELS, 2 * layer.vector.lanes), 0)
    ] * layer.is_depthwise
    steps += [(x, heuristics.LAYER_TILE_GOOD_ROWS if x == layer.row else 1, usual) for x in free]
    steps += [(layer.row, heuristics.LAYER_TILE_LEAST_ROWS, problem.scratch)] if layer.row else []
    for letter, least, most_bytes in ((x, n, min(most, problem.scratch)) for x, n, most in steps):
        low, high = min(least, sizes[letter]), sizes[letter]
        while low < high:
            middle = (low + high + 1) // 2
            fits = Widened(problem, layer, sizes | {letter: middle}).bytes <= most_bytes
            low, high = (middle, high) if fits else (low, middle - 1)
        sizes[letter] = low if letter == layer.lane else _evened(problem, letter, low)
    found = Widened(problem, layer, sizes)
    return found if found.bytes <= problem.scratch else None


def _evened(problem: Problem, letter: str, most: int) -> int:
    """A size that leaves no odd block, which would double the code, if there is one near `most`."""
    extent = problem.extents[letter]
    if not isinstance(extent, int):
        return most
    even = ceil_div(extent, ceil_div(extent, most))
    return next((n for n in range(most, most // 3, -1) if extent % n == 0), even)
