"""Plan a whole library: its rows, and the kernels behind its run-time API and BLAS routines."""

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.api.blas import Precision, precisions
from einsmith.api.catalogue import Catalogue, catalogue
from einsmith.plan.library import PlannedKernels
from einsmith.plan.library import plan as plan_kernels
from einsmith.read.library import Library
from einsmith.targets.target import Target


@dataclass(frozen=True)
class PlannedLibrary:
    kernels: PlannedKernels
    catalogue: Catalogue  # of the run-time API
    blas: Sequence[Precision]


def plan(library: Library, targets: Sequence[Target]) -> PlannedLibrary:
    general, exported = catalogue(library), precisions(library)
    hidden = [kernel for kernel, _ in general.kernels.values()]
    hidden += [kernel for precision in exported for kernel in precision.hidden]
    return PlannedLibrary(plan_kernels(library, hidden, targets), general, exported)
