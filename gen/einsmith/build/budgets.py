"""Hold a library to its `max_stack`, and find the least that it could be."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from einsmith.build import stack_usage
from einsmith.build.compile import compile_units
from einsmith.build.progress import note
from einsmith.build.stack_usage import Usage
from einsmith.build.toolchain import Toolchain
from einsmith.emit.library import units
from einsmith.emit.signature import public_name
from einsmith.errors import EinsmithError
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.arena import arena
from einsmith.plan.budgets import stack
from einsmith.plan.library import Planner
from einsmith.read.library import Library
from einsmith.targets import Target

MOST_TRIES = 6


class Demand(NamedTuple):
    subject: str
    budget: int
    size: int | None  # in bytes, as measured


def flags(library: Library, toolchain: Toolchain) -> tuple[str, ...]:
    """What `check` needs the library to be compiled with."""
    return stack_usage.flags(toolchain) if _is_limited(library) else ()


def _is_limited(library: Library) -> bool:
    options = (library.options, *(row.kernel.options for row in library.rows))
    return any(x.max_stack is not None for x in options)


def check(
    library: Library,
    targets: Sequence[Target],
    toolchain: Toolchain,
    work: Path,
    given: Sequence[str],
) -> None:
    """For a library that was compiled in `work`, with the flags `given`."""
    if not _is_limited(library):
        return None
    demands = list(_demands(Usage.read(library, targets, toolchain, work)))
    if unknown := [demand for demand in demands if demand.size is None]:
        note(
            f"{toolchain.cc[0]} does not report its use of the stack with these flags, so "
            f"max_stack is planned for but not checked ({unknown[0].subject})"
        )
    if not (worst := _worst(demands)):
        return _mention_arenas(library)
    least = {budget: demand.size or 0 for budget, demand in worst.items()}
    with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
        for _ in range(MOST_TRIES):  # a larger budget may get another plan
            raised = _raised(library, least)
            needed = [unit for unit in units(raised, targets) if _bears_on_stack(unit.name, raised)]
            compile_units(needed, toolchain, Path(folder), given)
            over = _worst(list(_demands(Usage.read(raised, targets, toolchain, Path(folder)))))
            if not over:
                break
            least = {old: (over[x].size or 0) if x in over else x for old, x in least.items()}
    raise EinsmithError(
        "\n".join(
            f"{demand.subject} takes {demand.size} bytes of stack, so max_stack = {budget} cannot "
            f"be met; with this compiler and its flags the least is max_stack = {least[budget]}"
            for budget, demand in worst.items()
        )
    )


def foresee(library: Library, targets: Sequence[Target]) -> None:
    """What can be told with no compiler: scratch alone may be too much."""
    doubts, failures = [], []
    for target in targets:
        planner = Planner.of(target, library)
        for kernel in library.kernels:
            if (budget := kernel.options.max_stack) is not None:
                function, place = planner.function(kernel), planner.places[kernel.name]
                scratch = stack.least(function.body)
                enough = stack.expected(function.body, function.options.small)
                failures += [(scratch, enough, budget, place)] if scratch > budget else []
                doubts += [(enough, budget, place)] if enough > budget else []
    enough = max((size for size, *_ in doubts), default=0)
    if failures:
        scratch, _, budget, place = max(failures)
        raise EinsmithError(
            f"{place} takes {scratch} bytes of stack for scratch alone, so max_stack = {budget} "
            f"cannot be met; max_stack = {enough} can, and einsmith build finds the least"
        )
    if doubts:
        _, budget, place = max(doubts)
        note(
            f"{place} may take up to {enough} bytes of stack; whether it keeps to max_stack = "
            f"{budget} depends on the compiler, and einsmith build checks that"
        )


def _bears_on_stack(name: str, library: Library) -> bool:
    return name.endswith(".h") or not name.startswith(f"{library.name}_check")


def _demands(usage: Usage) -> Iterator[Demand]:
    library = usage.library
    for row in library.rows:
        if (budget := row.kernel.options.max_stack) is not None:
            for kernel in row.kernels:
                subject = f"{row.place}: {public_name(library.name, kernel)}"
                yield Demand(subject, budget, usage.kernel(kernel))
    if (budget := library.options.max_stack) is not None:
        for program in library.programs:
            name = f"{library.name}_{program.entries[1]}"
            yield Demand(name, budget, usage.program(name, [x.kernel for x in program.calls]))


def _worst(demands: Sequence[Demand]) -> dict[int, Demand]:
    """For each budget that is passed, the demand that passes it by most."""
    over = (demand for demand in demands if (demand.size or 0) > demand.budget)
    return {demand.budget: demand for demand in sorted(over, key=lambda x: x.size or 0)}


def _raised(library: Library, budgets: Mapping[int, int]) -> Library:
    def options(old: Options) -> Options:
        budget = old.max_stack
        return old if budget is None else replace(old, max_stack=budgets.get(budget, budget))

    def kernel(old: Kernel) -> Kernel:
        return replace(old, options=options(old.options))

    rows = (
        replace(row, kernel=kernel(row.kernel), members=tuple(map(kernel, row.members)))
        for row in library.rows
    )
    return replace(library, rows=tuple(rows), options=options(library.options))


def _mention_arenas(library: Library) -> None:
    budget = library.options.max_stack
    for program in library.programs if budget is not None else ():
        if size := arena(program).bytes:
            own, given = (f"{library.name}_{name}" for name in program.entries)
            note(f"max_stack holds for {given}; {own} takes {size} bytes more, for its arena")
