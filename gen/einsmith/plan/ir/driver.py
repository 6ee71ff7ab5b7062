"""The step that stands for the GEMM driver, whose loops are written in a template."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from einsmith.model.dtypes import Dtype

if TYPE_CHECKING:
    from einsmith.plan.ir.steps import Routine

GROUP_BYTES = 1536  # of stack, for the grouped form's arguments, its groups and its block copies


@dataclass(frozen=True)
class Stage:
    """The copy of a block of the output, for when micro-kernels cannot write it where it lies."""

    load: Routine
    store: Routine
    rows: int


@dataclass(frozen=True)
class Driver:
    """The body of the GEMM driver, in templates/kernel/blocked.m4."""

    plain_a: bool  # whether the micro-kernels can read it without packing
    plain_b: bool
    work: Dtype
    pack_a: Routine | None  # none if it is always read in place
    pack_b: Routine
    microkernels: tuple[Routine, ...]  # the micro-kernels for one vector of columns, two, and so on
    lanes: int
    block_rows: int
    block_depth: int
    stack_elements: int  # of packed b
    heap_elements: int  # 0 forbids the heap
    parallel_work: int  # multiply-adds from which threads pay; 0 forbids them
    stage: Stage | None = None  # only in the grouped form, where m, n and k are several letters
    scale: Routine | None = None  # multiplies each packed block of a by a factor
    pool_tasks: tuple[int, int] = (0, 0)  # for a pool of unknown size, and the most for any

    @property
    def routines(self) -> tuple[Routine, ...]:
        copies = (self.stage.load, self.stage.store) if self.stage else ()
        return (*filter(None, [self.pack_a, self.scale]), self.pack_b, *copies, *self.microkernels)

    @property
    def stack_bytes(self) -> int:
        """Of its packed blocks."""
        rows = self.block_rows if self.pack_a else 0
        packed = (rows * self.block_depth + self.stack_elements) * self.work.size
        if not self.stage:
            return packed
        staged = self.stage.rows * len(self.microkernels) * self.lanes * self.work.size
        return packed + staged + GROUP_BYTES
