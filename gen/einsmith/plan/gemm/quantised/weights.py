"""A layer's weights in the order in which its tiles read them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from einsmith.model.dtypes import I32, Dtype
from einsmith.model.operand import Known
from einsmith.plan.constants import data
from einsmith.plan.constants.layouts import grouped_bits
from einsmith.plan.constants.window import Axis
from einsmith.plan.gemm.quantised.recognise import Layer
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View, dense_strides
from einsmith.plan.ir.steps import Block, Constant, Data, Deferred
from einsmith.plan.machine import heuristics


@dataclass(frozen=True)
class Weights(Deferred):
    """Declares the packed weights that `view` reads."""

    view: View = field(compare=False)
    known: Known
    dtype: Dtype
    count: int
    axes: tuple[Axis, ...]
    starts: tuple[int, ...]  # of each k-packed term, among the known entries
    strides: tuple[tuple[str, int], ...]
    pitch: int  # from one k-pack to the next
    members: int
    fills_lanes: bool  # whether a k-pack is stored as one 32-bit number

    def outline(self) -> Block:
        return (Constant(self.view.pointer, data.remembered(self, self._data)),)

    def _data(self) -> Data:
        members, strides = self.members, dict(self.strides)
        pieces = (
            (start, self.axes, term // members * self.pitch + term % members, strides)
            for term, start in enumerate(self.starts)
        )
        bits = data.arranged(self.known, self.dtype, self.count, pieces)
        if self.fills_lanes and not self.pitch:  # the upper half of each pair meets the data's sign
            return data.listed((value & 0xFFFF for value in bits), I32)
        return Data(I32, grouped_bits(bits)) if self.fills_lanes else Data(self.dtype, bits)


def packed(problem: Problem, layer: Layer, run: Sequence[str]) -> Weights:
    """The letters of `run`, from the outermost, become groups along its last, padded with zeros."""
    old, lane = layer.views(problem)[1], layer.lane
    assert old.entries and isinstance(old.entries.offset, int)
    known, offset, steps = old.entries.known, old.entries.offset, _fixed(old.entries.strides)
    members, grain = (
        layer.members,
        max(heuristics.WEIGHT_PADDING_LANES, layer.vector.lanes) if layer.vector.width else 1,
    )
    letters = [x for x in problem.extents if x in old.strides and x != lane and x not in run]
    room = {x: problem.typical([x]) for x in letters}
    if run:
        room[run[-1]] = ceil_div(problem.typical(run), members)
    room[lane] = ceil_div(problem.typical([lane]), grain) * grain
    count, dtype = math.prod(room.values()) * members, layer.held(old.dtype)
    # Weights that serve few rows are bound by the caches, which a whole model's must share.
    if run and (
        count * dtype.size > heuristics.MOST_WIDENED_BYTES
        or problem.typical([layer.row]) < heuristics.LAYER_LEAST_ROWS
    ):
        dtype = old.dtype
    whole = dtype.size * members == layer.work.size
    strides = {x: stride * members for x, stride in _fixed(dense_strides(room, room)).items()}
    axes = tuple(Axis(x, steps[x], problem.typical([x])) for x in (*letters, lane))
    starts = [offset]
    for x in run:
        starts = [start + i * steps[x] for start in starts for i in range(problem.typical([x]))]
    name = problem.fresh(f"packed_{old.pointer.removeprefix('p_')}")
    view = View(name, layer.work, dense_strides(room, room), padded=layer.vector.lanes)
    if not whole:
        view = View(
            name,
            dtype,
            strides,
            partner=1 if members > 1 else None,
            members=members,
            padded=view.padded,
        )
    layout = (axes, tuple(starts), tuple(strides.items()), strides[run[-1]] if run else 0)
    return Weights(view, known, dtype, count, *layout, members, whole)


def _fixed(strides: Mapping[str, Number]) -> dict[str, int]:
    """A constant's strides are all numbers."""
    return {x: stride for x, stride in strides.items() if isinstance(stride, int)}
