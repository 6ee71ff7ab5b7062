"""Every file of a library."""

from collections.abc import Sequence

from einsmith.emit import bindings, blas, checks, data, interface, programs, runtime
from einsmith.emit.calls import Unit, speaking
from einsmith.emit.levels import levels as all_levels
from einsmith.plan.blas import precisions
from einsmith.plan.runtime import catalogue
from einsmith.read.library import Library
from einsmith.targets import Target


def units(library: Library, targets: Sequence[Target], most_files: int | None = None) -> list[Unit]:
    """`most_files` limits each numbered series, such as a target's files of kernels."""
    extra = bindings.units(library)  # first, as it may refuse a name
    general = catalogue(library)
    hidden = [kernel for kernel, _ in general.kernels.values()]
    exported = precisions(library)
    hidden += [kernel for precision in exported for kernel in precision.hidden]
    levels = all_levels(library, hidden, targets, most_files)
    shared = {name: to for made in levels.values() for name, to in made.shared.items()}
    planned = {target: made.functions for target, made in levels.items()}
    constants = programs.arrays(library)
    arrays = {target: [*made.arrays, *constants] for target, made in levels.items()}
    files = [
        interface.header(library, planned, max(made.hidden_stack for made in levels.values())),
        interface.private_header(library, hidden, targets, shared),
        interface.entry(library, targets),
        *data.units(library.name, arrays, most_files),
        *(unit for made in reversed(levels.values()) for unit in made.units),
        *programs.units(library),
        *extra,
        *checks.units(library, most_files),
        *runtime.units(library, general, targets),
        *blas.units(library, exported, targets),
    ]
    return [speaking(targets, file) if file.name.endswith((".c", ".h")) else file for file in files]
