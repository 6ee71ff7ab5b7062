"""Packing: copy inputs into scratch, converted and laid out as a micro-kernel loads them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product as choices

from einsmith.model.dtypes import I16
from einsmith.plan.ir.names import operand_name, stem_of
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Block, Column, Scope, Scratch, Vector
from einsmith.plan.machine.machine import Machine, same_bits
from einsmith.plan.machine.solver import Solver


@dataclass(frozen=True)
class Packing:
    """Which inputs are packed, for vectors along `lane`, around a problem over `letters`."""

    indices: tuple[int, ...]
    letters: tuple[str, ...]
    lane: str | None
    vector: Vector
    tail: Column | None  # the last vector along the lane, if it is partial or overlaps
    short: bool = False  # whether the scratch holds i16, which the tile's multiplication widens

    def views(self, problem: Problem) -> Problem:
        """The problem that reads the scratch."""
        inputs = list(problem.inputs)
        for index in self.indices:
            inputs[index] = self._layout(problem, index)[0]
        return replace(problem, inputs=tuple(inputs))

    def cycles(self, problem: Problem, solve: Solver) -> float:
        copies = (x for index in self.indices for x in self._copies(problem, index, solve))
        return sum(x.cycles + solve.machine.cpu.pack_forwarding_cycles for x in copies)

    def around(self, problem: Problem, solve: Solve, body: Callable[[Problem], Block]) -> Block:
        """The copies, and then `body` for the problem that reads them."""
        steps: Block = ()
        for index in self.indices:
            view, count = self._layout(problem, index)
            steps += (Scratch(view.pointer, view.dtype, count),)
            steps += tuple(self._copies(problem, index, solve))
        inner = body(self.views(problem))
        return (Scope(steps + inner),) if steps else inner

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(map(operand_name, self.indices))

    def _layout(self, problem: Problem, index: int) -> tuple[View, int]:
        source = problem.inputs[index]
        order = [x for x in source.strides if x in self.letters]
        room = {x: int(problem.capacity([x])) for x in order}
        padded, packed = 0, False
        if self.lane in order:
            order.sort(key=lambda letter: letter == self.lane)
            lanes = self.vector.lanes
            room[order[-1]] = ceil_div(room[order[-1]], lanes) * lanes
            if self.tail:
                padded = lanes if _is_lone(self.tail) else 0
                packed = self.tail.offset != self.tail.packed_offset
        name = problem.fresh(f"packed{index or ''}_{stem_of(source.pointer)}")
        strides = dense_strides(order, room)
        dtype = I16 if self.short else problem.work
        view = View(name, dtype, strides, scratch=True, padded=padded, packed=packed)
        return view, math.prod(room.values())

    def _copies(self, problem: Problem, index: int, solve: Solve) -> list[Schedule]:
        view = self._layout(problem, index)[0]
        source = problem.inputs[index]
        source = source.without(x for x in source.strides if x not in self.letters)
        whole = copy(source, replace(view, packed=False), problem)
        if not (view.packed and self.tail and self.lane):
            return [solve(whole)]
        lanes = Vector(problem.work, self.tail.width).lanes
        last = whole.part(self.lane, self.tail.offset, lanes)
        last = replace(last, output=whole.output.at({self.lane: self.tail.packed_offset}))
        return [solve(whole.part(self.lane, 0, self.tail.packed_offset)), solve(last)]


def _is_lone(tail: Column) -> bool:
    """Whether a row is just one partial vector, which packing pads."""
    return tail.used is not None and tail.packed_offset == 0


def packings(
    problem: Problem,
    machine: Machine,
    letters: Sequence[str | None],
    lane: str | None,
    vector: Vector,
    tail: Column | None = None,
) -> Iterator[Packing]:
    """Each choice of inputs that might repay packing, starting with none."""
    inside = tuple(x for x in letters if x is not None)
    # Not if it is padded, since padding is written a whole vector at a time.
    short = machine.shortens(problem, vector) and not (tail and _is_lone(tail))
    useful = []
    packs = len(problem.inputs) > 1 and not machine.small
    for index, view in enumerate(problem.inputs if packs else ()):
        form = machine.read_form(view, lane, vector)
        converts = view.cast is not None or not same_bits(view.dtype, problem.work)
        size = problem.capacity(x for x in inside if x in view.strides) * problem.work.size
        awkward = form in ("lanes", "resize", "zip") or (form == "splat" and converts)
        if awkward and not view.indexing and problem.work.size < size <= problem.scratch:
            useful.append(index)
    for mask in choices((False, True), repeat=len(useful[:2])):
        chosen = tuple(index for index, take in zip(useful, mask, strict=False) if take)
        yield Packing(chosen, inside, lane, vector, tail, short)
