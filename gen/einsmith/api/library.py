"""Plan a whole library: its rows, its programs, its run-time API and its BLAS routines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from einsmith.api.arena import Arena, arena
from einsmith.api.blas import Precision, precisions
from einsmith.api.catalogue import Catalogue, catalogue
from einsmith.model.kernel import context_names
from einsmith.model.program import Buffer, KernelCall, Program
from einsmith.plan.constants.layouts import everything
from einsmith.plan.ir.problem import Entries, View
from einsmith.plan.ir.steps import Data, borrowing_of
from einsmith.plan.library import PlannedKernels
from einsmith.plan.library import plan as plan_kernels
from einsmith.read.library import Library
from einsmith.targets.target import Target


class PlannedProgram(NamedTuple):
    program: Program
    arena: Arena
    constants: Sequence[tuple[Buffer, Data]]


@dataclass(frozen=True)
class PlannedLibrary:
    """Everything that `emit` prints."""

    library: Library
    kernels: PlannedKernels
    programs: Sequence[PlannedProgram]
    catalogue: Catalogue  # of the run-time API
    blas: Sequence[Precision]


def plan(library: Library, targets: Sequence[Target]) -> PlannedLibrary:
    general, exported = catalogue(library), precisions(library)
    hidden = [kernel for kernel, _ in general.kernels.values()]
    hidden += [kernel for precision in exported for kernel in precision.hidden]
    kernels = plan_kernels(library, hidden, targets)
    programs = [
        PlannedProgram(
            program,
            arena(program, [_scratch(x, kernels) for x in program.calls]),
            list(map(_packed, program.buffers("constant"))),
        )
        for program in library.programs
    ]
    return PlannedLibrary(library, kernels, programs, general, exported)


def _scratch(call: KernelCall, planned: PlannedKernels) -> int:
    """The bytes to lend to a call that cannot do without. Any other would only swell an arena that
    may lie on the stack."""
    library, kernel = planned.library, call.kernel
    if not kernel.needs_scratch or context_names(kernel.name)[1] in library.left_out:
        return 0
    given = dict(zip(kernel.size_arguments, call.numbers, strict=False))
    members = next((row.members for row in library.rows if row.kernel.name == kernel.name), ())
    fits = (
        x
        for x in members
        if all(x.sizes[n].follows or x.sizes[n].offset == given[n] for n in given)
    )
    names = [x.name for x in (kernel, *fits)]
    bodies = (level.functions[name].body for level in planned.levels.values() for name in names)
    return max((x.bytes(given) for x in map(borrowing_of, bodies) if x), default=0)


def _packed(buffer: Buffer) -> tuple[Buffer, Data]:
    assert buffer.known
    view = View(buffer.name, buffer.dtype, {}, entries=Entries(buffer.known, {}))
    return buffer, everything(view).data()
