"""Refuse the rows that are too large to test or time. docs/testing.md states the limits."""

import os
import resource
from collections.abc import Iterable, Sequence

from einsmith.errors import InputError
from einsmith.harness.layout import Sizes, extents, span_of
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library

MOST_INDICES, MOST_OPERANDS = 64, 256  # as in templates/test/vectors.h


def check_reference(library: Library, kernels: Sequence[Kernel]) -> None:
    """That the programs' descriptors can hold each kernel."""
    for kernel in kernels:
        if len(kernel.formula.indices) > MOST_INDICES or len(kernel.operands) > MOST_OPERANDS:
            limits = f"the limits are {MOST_INDICES} indices and {MOST_OPERANDS} operands"
            raise _refusal(library, kernel, f"it is too large to test or time: {limits}")


def check_memory(library: Library, runs: Iterable[tuple[Kernel, Sizes]]) -> None:
    """That this machine can hold each kernel's operands at these arguments, and a copy of them."""
    limit = memory_bytes() // 2
    for kernel, arguments in runs:
        if (size := _operand_bytes(kernel, arguments)) > limit:
            raise _refusal(
                library,
                kernel,
                f"its operands would not fit in memory: they take {size:,} bytes, over the limit "
                f"of {limit:,}, which is half of what a process can have here; "
                "use smaller sizes, or name the other kernels with --only",
            )


def memory_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
    return physical if allowed == resource.RLIM_INFINITY else min(physical, allowed)


def _operand_bytes(kernel: Kernel, arguments: Sizes) -> int:
    sizes = extents(kernel, arguments)
    return sum(x.dtype.size * span_of(x, sizes) for x in kernel.parameters)


def _refusal(library: Library, kernel: Kernel, cause: str) -> InputError:
    row = next(row for row in library.rows if any(x.name == kernel.name for x in row.kernels))
    return InputError(f"{row.place}: kernel.{kernel.name}: {cause}")
