"""Every file of a library."""

from collections.abc import Sequence

from einsmith.api.library import PlannedLibrary
from einsmith.emit import bindings, blas, checks, data, interface, levels, programs, runtime
from einsmith.emit.calls import Unit, speaking
from einsmith.plan.library import PlannedKernels, Stacks
from einsmith.read.library import Library
from einsmith.targets import Target


def header(planned: PlannedKernels, stacks: Stacks) -> Unit:
    return speaking(planned.levels, interface.header(planned, stacks))


def units(planned: PlannedLibrary, most_files: int | None = None) -> list[Unit]:
    """`most_files` limits each numbered series, such as a target's files of kernels."""
    kernels = planned.kernels
    library, targets = kernels.library, list(kernels.levels)
    constants = programs.arrays(library)
    arrays = {t: [*levels.arrays(level, t), *constants] for t, level in kernels.levels.items()}
    files = [
        interface.private_header(kernels),
        interface.entry(library, targets),
        *data.units(library.name, arrays, most_files),
        *(
            x
            for t in targets[::-1]
            for x in levels.units(library.name, t, kernels.levels[t], most_files)
        ),
        *programs.units(library),
        *bindings.units(library),
        *checks.units(library, most_files),
        *runtime.units(library, planned.catalogue, targets),
        *blas.units(library, planned.blas, targets),
    ]
    spoken = (speaking(targets, x) if x.name.endswith((".c", ".h")) else x for x in files)
    return [header(kernels, kernels.stacks), *spoken]


def of_kernels(library: Library, target: Target, units: Sequence[Unit]) -> list[Unit]:
    """Those of a library's units that it takes to compile one target's kernels."""
    stem = f"{library.name}_{target.name}_"
    return [unit for unit in units if unit.name.endswith(".h") or unit.name.startswith(stem)]
