"""Every file of a library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from einsmith.api.blas import Precision, precisions
from einsmith.api.catalogue import Catalogue, catalogue
from einsmith.emit import bindings, blas, checks, data, interface, programs, runtime
from einsmith.emit.calls import Unit, speaking
from einsmith.emit.levels import Level
from einsmith.emit.levels import levels as all_levels
from einsmith.model.kernel import Kernel
from einsmith.plan.library import Stacks, stated_stacks
from einsmith.read.library import Library
from einsmith.targets import Target


@dataclass(frozen=True)
class PlannedLibrary:
    library: Library
    levels: dict[Target, Level]
    general: Catalogue  # of the run-time API
    exported: Sequence[Precision]  # of BLAS
    hidden: Sequence[Kernel]  # that only those two call
    extra: Sequence[Unit]  # the bindings
    most_files: int | None

    @cached_property
    def stacks(self) -> Stacks:
        """The planner's own bounds."""
        levels = self.levels.values()
        hidden = max(made.hidden_stack for made in levels)
        return stated_stacks(self.library, [made.functions for made in levels], hidden)

    def header(self, stacks: Stacks) -> Unit:
        planned = {target: made.functions for target, made in self.levels.items()}
        return speaking(list(self.levels), interface.header(self.library, planned, stacks))

    def units(self) -> list[Unit]:
        library, levels, targets = self.library, self.levels, list(self.levels)
        shared = {name: to for made in levels.values() for name, to in made.shared.items()}
        constants = programs.arrays(library)
        arrays = {target: [*made.arrays, *constants] for target, made in levels.items()}
        files = [
            interface.private_header(library, self.hidden, targets, shared),
            interface.entry(library, targets),
            *data.units(library.name, arrays, self.most_files),
            *(unit for made in reversed(levels.values()) for unit in made.units),
            *programs.units(library),
            *self.extra,
            *checks.units(library, self.most_files),
            *runtime.units(library, self.general, targets),
            *blas.units(library, self.exported, targets),
        ]
        spoken = (speaking(targets, x) if x.name.endswith((".c", ".h")) else x for x in files)
        return [self.header(self.stacks), *spoken]


def plan(
    library: Library, targets: Sequence[Target], most_files: int | None = None
) -> PlannedLibrary:
    """`most_files` limits each numbered series, such as a target's files of kernels."""
    extra = bindings.units(library)  # first, as it may refuse a name
    general = catalogue(library)
    hidden = [kernel for kernel, _ in general.kernels.values()]
    exported = precisions(library)
    hidden += [kernel for precision in exported for kernel in precision.hidden]
    levels = all_levels(library, hidden, targets, most_files)
    return PlannedLibrary(library, levels, general, exported, hidden, extra, most_files)


def units(library: Library, targets: Sequence[Target], most_files: int | None = None) -> list[Unit]:
    return plan(library, targets, most_files).units()


def of_kernels(library: Library, target: Target, units: Sequence[Unit]) -> list[Unit]:
    """Those of a library's units that it takes to compile one target's kernels."""
    stem = f"{library.name}_{target.name}_"
    return [unit for unit in units if unit.name.endswith(".h") or unit.name.startswith(stem)]
