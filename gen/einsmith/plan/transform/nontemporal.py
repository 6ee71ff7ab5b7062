"""Non-temporal stores for the output of a huge batch, which save reading it from memory first."""

import math
from dataclasses import dataclass, replace

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product, terms, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class NonTemporal(ir.Deferred):
    """A schedule, and where that suits it, a copy with non-temporal stores for huge operands."""

    problem: Problem
    machine: Machine
    schedule: Schedule

    def outline(self) -> ir.Block:
        return _streamed(self.problem, self.machine, simplified(self.schedule.body))


def _streamed(problem: Problem, machine: Machine, body: ir.Block) -> ir.Block:
    """`body`, after a form of it for huge aligned operands if it is a loop over small items."""
    problem = problem.simplified()
    output, batch = problem.output, problem.free[:1]
    vector = ir.Vector(output.dtype, max(machine.target.widths, default=0))
    fixed = all(isinstance(problem.extents[x], int) for x in problem.extents if x not in batch)
    item_bytes = problem.typical(problem.free[1:]) * output.dtype.size
    small = fixed and item_bytes <= machine.cpu.nontemporal_item_bytes
    overwrites = problem.summed and problem.accumulate == 0
    if not (batch and small and overwrites and machine.has("stream", vector)):
        return body
    fast = _Rewriter(output.pointer, vector).block(body, {})
    if fast == body:
        return body
    moving = (view for view in problem.views if batch[0] in view.strides)
    size = sum(v.dtype.size * product(problem.extents[x] for x in v.strides) for v in moving)
    huge = ir.Test("at_least", size, machine.cpu.batch_nontemporal_bytes)
    aligned = ir.Test("aligns", vector.width, variable(output.pointer))
    return branch([huge, aligned], (*fast, ir.Fence(vector), ir.Return())) + body


@dataclass(frozen=True)
class _Rewriter:
    """Turns the stores that are whole aligned vectors of the output into non-temporal ones."""

    pointer: str
    vector: ir.Vector

    def block(self, block: ir.Block, grains: dict[str, int]) -> ir.Block:
        """Each loop counter in scope is known to be a multiple of its entry in `grains`."""
        binds = [s.view for s in block if isinstance(s, ir.Bind) and s.writable]
        stores = [step for step in block if isinstance(step, ir.StoreValue)]
        aligned = all(v.pointer == self.pointer and self._aligned(v.offset, grains) for v in binds)
        if stores and aligned and all(self._is_whole(store) for store in stores):
            return tuple(map(_streaming, block))
        return tuple(self._step(step, grains) for step in block)

    def _step(self, step: ir.Step, grains: dict[str, int]) -> ir.Step:
        match step:
            case ir.Scope():
                return ir.Scope(self.block(step.body, grains))
            case ir.Loop(start=int(start), step=int(stride)):
                inner = grains | {step.counter: math.gcd(start, stride)}
                return replace(step, body=self.block(step.body, inner))
            case ir.SplitLoop(bodies=((size, first), *others)):
                main = self.block(first, grains | {step.counter: size})
                return replace(step, bodies=((size, main), *others))
            case ir.Tile(stores=(ir.Bind(view=view), ir.StoreTile() as store)):
                whole = all(c.used is None and c.width == self.vector.width for c in step.columns)
                offsets = [view.offset, store.row or 0, *(column.offset for column in step.columns)]
                aligned = all(self._aligned(offset, grains) for offset in offsets)
                plain = view.pointer == self.pointer and store.epilogue.write == "vector"
                if plain and whole and aligned:
                    return replace(step, stores=(step.stores[0], _streaming(store)))
            case ir.Tile():
                return replace(step, stores=self.block(step.stores, grains))
        return step

    def _aligned(self, offset: Number, grains: dict[str, int]) -> bool:
        return all(
            factor * math.prod(grains.get(name, 1) for name in names) % self.vector.lanes == 0
            for names, factor in terms(offset)
        )

    def _is_whole(self, store: ir.StoreValue) -> bool:
        whole = store.count is None and store.value.type.width == self.vector.width
        return whole and store.epilogue.write == "vector" and self._aligned(store.index, {})


def _streaming(step: ir.Step) -> ir.Step:
    if isinstance(step, ir.StoreValue | ir.StoreTile):
        return replace(step, epilogue=replace(step.epilogue, write="stream"))
    return step
