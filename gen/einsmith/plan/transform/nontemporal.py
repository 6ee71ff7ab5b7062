"""Write the output of a huge batch past the caches, which saves reading it from memory first."""

import math
from dataclasses import dataclass, replace

from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product, terms
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Deferred,
    Loop,
    Scope,
    SplitLoop,
    Step,
    StoreTile,
    StoreValue,
    Streaming,
    Test,
    Tile,
    Vector,
)
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class NonTemporal(Deferred):
    """A schedule, and where that suits it, a copy with non-temporal stores for huge operands."""

    problem: Problem
    machine: Machine
    schedule: Schedule

    def outline(self) -> Block:
        return _streamed(self.problem, self.machine, self.schedule.steps())


def _streamed(problem: Problem, machine: Machine, body: Block) -> Block:
    """`body`, after a form of it for huge aligned operands if it is a loop over small items."""
    problem = problem.simplified()
    output, batch = problem.output, problem.free[:1]
    vector = Vector(output.dtype, max(machine.target.widths, default=0))
    fixed = all(isinstance(problem.extents[x], int) for x in problem.extents if x not in batch)
    small = (
        fixed
        and problem.typical(problem.free[1:]) * output.dtype.size
        <= machine.cpu.nontemporal_item_bytes
    )
    if not (batch and small and problem.summed and problem.accumulate == 0):
        return body
    fast = (
        _Rewriter(output.pointer, vector).block(body, {}) if machine.has("stream", vector) else body
    )
    if fast == body:
        return body
    moving = (view for view in problem.views if batch[0] in view.strides)
    size = sum(v.dtype.size * product(problem.extents[x] for x in v.strides) for v in moving)
    huge = [Test("at_least", size, machine.cpu.batch_nontemporal_bytes)]
    return branch(huge, (Streaming(output.pointer, vector, fast),)) + body


@dataclass(frozen=True)
class _Rewriter:
    """Turns the stores that are whole aligned vectors of the output into streaming ones."""

    pointer: str
    vector: Vector

    def block(self, block: Block, grains: dict[str, int]) -> Block:
        """`grains` holds a factor of each counter in scope."""
        binds = [s.view for s in block if isinstance(s, Bind) and s.writable]
        stores = [step for step in block if isinstance(step, StoreValue)]
        aligned = all(v.pointer == self.pointer and self._aligned(v.offset, grains) for v in binds)
        if stores and aligned and all(self._is_whole(store) for store in stores):
            return tuple(map(_streaming, block))
        return tuple(self._step(step, grains) for step in block)

    def _step(self, step: Step, grains: dict[str, int]) -> Step:
        match step:
            case Scope():
                return Scope(self.block(step.body, grains))
            case Loop(start=int(start), step=int(stride)):
                return replace(
                    step,
                    body=self.block(step.body, grains | {step.counter: math.gcd(start, stride)}),
                )
            case SplitLoop(bodies=((size, first), *others)):
                return replace(
                    step, bodies=((size, self.block(first, grains | {step.counter: size})), *others)
                )
            case Tile(finish=(Bind(view=view), StoreTile(row=row, epilogue=epilogue) as store)):
                whole = all(c.used is None and c.width == self.vector.width for c in step.columns)
                offsets = [view.offset, row or 0, *(column.offset for column in step.columns)]
                aligned = all(self._aligned(offset, grains) for offset in offsets)
                if (
                    view.pointer == self.pointer
                    and epilogue.write == "vector"
                    and whole
                    and aligned
                ):
                    return replace(step, finish=(step.finish[0], _streaming(store)))
            case Tile():
                return replace(step, finish=self.block(step.finish, grains))
        return step

    def _aligned(self, offset: Number, grains: dict[str, int]) -> bool:
        return all(
            factor * math.prod(grains.get(name, 1) for name in names) % self.vector.lanes == 0
            for names, factor in terms(offset)
        )

    def _is_whole(self, store: StoreValue) -> bool:
        whole = store.count is None and store.value.type.width == self.vector.width
        return whole and store.epilogue.write == "vector" and self._aligned(store.index, {})


def _streaming(step: Step) -> Step:
    if isinstance(step, StoreValue | StoreTile):
        return replace(step, epilogue=replace(step.epilogue, write="stream"))
    return step
