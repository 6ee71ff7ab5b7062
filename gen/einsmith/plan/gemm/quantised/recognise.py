"""Recognise a layer, and say how its terms go to the target's instruction."""

from dataclasses import dataclass, replace

from einsmith.model.dtypes import I16, I32, Dtype
from einsmith.plan.constants.window import fullness, has_memory
from einsmith.plan.ir.kpack import FITS_A_PAIR, KPACKS, PAIR, KPack
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class Layer:
    """In a convolution, a group's members are neighbours in the data. In a depthwise layer those
    are for other outputs, so each element has a pair to itself, whose upper half weighs 0."""

    data: int  # which input
    lane: str
    row: str | None
    vector: Vector  # of groups, or a plain i32
    is_depthwise: bool

    @property
    def work(self) -> Dtype:
        return self.vector.dtype

    @property
    def members(self) -> int:
        """The terms in each lane."""
        return self.work.members if isinstance(self.work, KPack) and not self.is_depthwise else 1

    def views(self, problem: Problem) -> tuple[View, View]:
        """The data and the weights."""
        return problem.inputs[self.data], problem.inputs[1 - self.data]

    def held(self, dtype: Dtype) -> Dtype:
        """How the tiles would have elements of this dtype."""
        return dtype if self.work != PAIR else I32 if self.is_depthwise else I16


def layer_of(problem: Problem, machine: Machine) -> Layer | None:
    inputs, lane = problem.inputs, problem.innermost
    if not (len(inputs) == 2 and problem.is_product and problem.work == I32 and lane):
        return None
    if machine.small or problem.triangle or problem.output.padded or not problem.summed:
        return None
    index = int(has_memory(inputs[1]))
    data, weights = inputs[index], inputs[1 - index]
    others = (weights, *problem.epilogue_operands, problem.output)
    if (
        data.entries
        or data.indexing.gathers
        or data.cast
        or any(v.indexing or v.cast for v in others)
    ):
        return None
    if data.pointer == problem.output.pointer:
        return None
    if has_memory(weights) or not weights.entries or not isinstance(weights.entries.offset, int):
        return None
    if problem.output.entries or any(
        tap.entries and has_memory(tap) for tap in problem.epilogue_operands
    ):
        return None
    fixed = all(isinstance(problem.extents[x], int) for x in weights.strides)
    shared = all(x in data.strides and x in weights.strides for x in problem.summed)
    rows = [x for x in problem.free if x in data.strides and x not in weights.strides]
    if not (fixed and shared and lane in weights.strides):
        return None
    row = max(
        reversed(rows),
        key=lambda x: min(problem.typical([x]), 2 * heuristics.LAYER_LEAST_ROWS),
        default=None,
    )
    if problem.typical([lane]) < heuristics.LAYER_LEAST_COLUMNS:
        return None
    is_depthwise = lane in data.strides
    if not (vector := _vector(problem, machine, lane, is_depthwise)):
        return None
    layer = Layer(index, lane, row, vector, is_depthwise)
    cost = machine.cpu.sparse_term_instructions * (
        machine.cpu.dense_terms_per_instruction if vector.width else layer.members
    )
    return layer if fullness(weights.entries.known) * cost >= 1 else None


def _vector(problem: Problem, machine: Machine, lane: str, is_depthwise: bool) -> Vector | None:
    """None if the target has vectors, but no instruction that sums products within their lanes."""
    dtypes, scalar = [view.dtype for view in problem.inputs], not machine.target.widths
    for group in KPACKS if not is_depthwise else [] if scalar else [PAIR]:
        holds = all(dtype in held for dtype, held in zip(dtypes, group.factors, strict=True))
        if holds and machine.keeps_lanes(group):
            vectors = [Vector(group)] if scalar else machine.vectors(replace(problem, work=group))
            snug = (v for v in vectors if v.lanes < 2 * problem.typical([lane]) or v is vectors[-1])
            return next(snug, None)
    return Vector(I32) if scalar and all(dtype in FITS_A_PAIR for dtype in dtypes) else None
