"""Hold a compiled library to its `max_stack`, and to the stack that its header states.

Where the compiler's frames put a kernel over budget, its other schedules are compiled and measured.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from einsmith import m4
from einsmith.api.library import PlannedLibrary
from einsmith.build import stack_usage
from einsmith.build.compile import compile_units, prune
from einsmith.build.pipeline import plan
from einsmith.build.progress import Progress, note
from einsmith.build.repetition import mention_repetition
from einsmith.build.stack_usage import Chain, Usage
from einsmith.build.toolchain import Toolchain
from einsmith.emit import interface
from einsmith.emit import library as emitted
from einsmith.emit.calls import Unit
from einsmith.emit.signature import public_name
from einsmith.errors import EinsmithError
from einsmith.model.kernel import Kernel
from einsmith.plan.budgets import stack
from einsmith.plan.library import Stacks
from einsmith.plan.planner import Planner
from einsmith.read.library import Fit, Library, Row
from einsmith.targets import Target

LARGE_STACK = 64 * 1024  # half of what a thread gets under musl
MOST_NAMED = 3  # kernels, in one note

Subject = tuple[str, str]  # the names of a target and of a kernel


class Demand(NamedTuple):
    """A function that has a budget."""

    subject: str
    budget: int
    chains: Sequence[Chain]  # none if the compiler does not report its frames

    @property
    def size(self) -> int:
        return max((chain.size for chain in self.chains), default=0)


class Compiled(NamedTuple):
    planned: PlannedLibrary  # with the schedules that the compiler's reports led to
    units: list[Unit]
    usage: Usage


def compile_fitted(
    library: Library,
    targets: Sequence[Target],
    toolchain: Toolchain,
    work: Path,
    flags: Sequence[str] = (),
    *,
    select: Callable[[list[Unit]], list[Unit]] = list,
    archive: str | None = None,
    shared: str | None = None,
) -> Compiled:
    """Compile in `work`, and retry with other schedules while a kernel is over its budget.

    `select` is given all of the library's units, and returns those to compile.
    """
    flags = (*flags, *stack_usage.flags(toolchain, exact=_is_limited(library)))
    search = _Search(toolchain, flags)
    while True:
        with Progress(library.name, "planning"):
            planned = plan(library, targets)
            units = select(emitted.units(planned))
        prune(units, work)
        compile_units(units, toolchain, work, flags, archive=archive, shared=shared)
        usage = Usage.read(library, targets, toolchain, work)
        over = [(x, d.budget) for d in _demands(usage) for x in d.chains if x.size > d.budget]
        if not (better := search.improved(library, over)):
            return Compiled(planned, units, usage)
        library = better


def fitted(
    library: Library, targets: Sequence[Target], toolchain: Toolchain, flags: Sequence[str]
) -> Library:
    """`library` with the schedules that `einsmith build` would give it."""
    if not _is_limited(library):
        return library
    with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
        return compile_fitted(library, targets, toolchain, Path(folder), flags).planned.library


def _is_limited(library: Library) -> bool:
    options = (library.options, *(row.kernel.options for row in library.rows))
    return any(x.max_stack is not None for x in options)


def checked_header(compiled: Compiled, toolchain: Toolchain, work: Path) -> bytes:
    """The public header, with no figure below the compiler's. An error if a budget is passed."""
    planned, usage = compiled.planned, compiled.usage
    library = planned.library
    _check(list(_demands(usage)), toolchain)
    measured = usage.stacks()
    if not _is_limited(library):
        measured = measured.plus(stack_usage.unreported(toolchain))
    stacks = planned.kernels.stacks.at_least(measured)
    _mention_arenas(planned)
    mention_repetition(planned.kernels)
    mention_large(library, stacks)
    if stacks == planned.kernels.stacks:
        return (work / f"{library.name}.h").read_bytes()
    return m4.expand(interface.header(planned, stacks).source)[0].encode()


def _check(demands: Sequence[Demand], toolchain: Toolchain) -> None:
    if unknown := [demand for demand in demands if not demand.chains]:
        note(
            f"{toolchain.cc[0]} does not report its use of the stack with these flags, so "
            f"max_stack is planned for but not checked ({unknown[0].subject})"
        )
    over = sorted((x for x in demands if x.size > x.budget), key=lambda x: x.size)
    if worst := {demand.budget: demand for demand in over}:
        raise EinsmithError(
            "\n".join(
                f"{x.subject} takes {x.size} bytes of stack, so max_stack = {x.budget} cannot "
                f"be met; with this compiler and its flags the least is max_stack = {x.size}"
                for x in worst.values()
            )
        )


def mention_large(library: Library, stacks: Stacks) -> None:
    """Name the kernels with no budget that might overflow a small thread's stack."""
    rows = [row for row in library.rows if row.kernel.options.max_stack is None]
    large = [row for row in rows if stacks.kernels[row.kernel.name] > LARGE_STACK]
    large.sort(key=lambda row: -stacks.kernels[row.kernel.name])
    for row in large[:MOST_NAMED]:
        name, size = public_name(library.name, row.kernel), stacks.kernels[row.kernel.name]
        note(
            f"{row.place}: {name} may take {size} bytes of stack, and some threads have only "
            "128 KiB; max_stack = BYTES, in the row or under [library], sets a limit"
        )
    if rest := len(large[MOST_NAMED:]):
        note(f"and {rest} more may take over 64 KiB; {library.name}.h states each kernel's stack")


def foresee(library: Library, targets: Sequence[Target]) -> None:
    """Check `max_stack` without a compiler: fail if scratch alone exceeds it, warn if unsure."""
    planners = [Planner.of(target, library) for target in targets]
    doubts, failures = [], []
    for planner, kernel in product(planners, library.kernels):
        if (budget := kernel.options.max_stack) is not None:
            body, place = planner.function(kernel).body, planner.places[kernel.name]
            scratch, most = stack.least(body), stack.bound(body)
            failures += [(scratch, budget, place)] if scratch > budget else []
            doubts += [(most, budget, place)] if most > budget else []
    if failures:
        scratch, budget, place = max(failures)
        held = [kernel for kernel in library.kernels if kernel.options.max_stack == budget]
        raise EinsmithError(
            f"{place} takes {scratch} bytes of stack for scratch alone, so max_stack = {budget} "
            f"cannot be met; max_stack = {_assured(planners, held, budget)} can, and einsmith "
            "build finds the least"
        )
    if doubts:
        most, budget, place = max(doubts)
        note(
            f"{place} may take up to {most} bytes of stack; whether it keeps to max_stack = "
            f"{budget} depends on the compiler, and einsmith build checks that"
        )


def _assured(planners: Sequence[Planner], kernels: Sequence[Kernel], budget: int) -> int:
    """A budget, from `budget` up, that these kernels keep whatever the compiler."""
    held = [replace(x, options=replace(x.options, max_stack=budget)) for x in kernels]
    most = max(stack.bound(planner.function(x).body) for planner, x in product(planners, held))
    # A larger budget may get a larger schedule.
    return budget if most <= budget else _assured(planners, kernels, most)


def _demands(usage: Usage) -> Iterator[Demand]:
    library = usage.library
    for row in library.rows:
        if (budget := row.kernel.options.max_stack) is not None:
            for kernel in row.kernels:
                subject = f"{row.place}: {public_name(library.name, kernel)}"
                yield Demand(subject, budget, usage.chains(kernel))
    if (budget := library.options.max_stack) is not None:
        for program in library.programs:
            name = f"{library.name}_{program.entries[1]}"
            yield Demand(name, budget, usage.program_chains(program))


def _mention_arenas(planned: PlannedLibrary) -> None:
    library = planned.library
    for program, arena, _ in planned.programs:
        if library.options.max_stack is not None and (size := arena.bytes):
            own, given = (f"{library.name}_{name}" for name in program.entries)
            note(f"max_stack holds for {given}; {own} takes {size} bytes more, for its arena")


@dataclass
class _Search:
    """A search for schedules that fit. It remembers the stack of each, and tries none twice."""

    toolchain: Toolchain
    flags: Sequence[str]
    sizes: dict[Subject, dict[Fit, int]] = field(default_factory=dict)  # fastest first

    def improved(self, library: Library, over: Sequence[tuple[Chain, int]]) -> Library | None:
        """`library` with other schedules for the chains that are `over` their budgets.

        Each gets the fastest that fits, or else the smallest. None if that changes nothing.
        """
        rooms: dict[Subject, tuple[Chain, int]] = {}  # the bytes that each schedule may take
        for chain, budget in sorted(over, key=lambda pair: (pair[0].above - pair[1], pair[0].own)):
            rooms[chain.target.name, chain.kernel.name] = chain, budget - chain.above
        untried = [pair for subject, pair in rooms.items() if subject not in self.sizes]
        for target in dict.fromkeys(chain.target for chain, _ in untried):
            self._try(library, target, [(x.kernel, n) for x, n in untried if x.target is target])

        fits = {target: dict(own) for target, own in library.fits.items()}
        for (target_name, name), (chain, room) in rooms.items():
            sizes, own = self.sizes[target_name, name], fits.setdefault(target_name, {})
            if name in own:  # among the library's other code, it may not take what it took alone
                sizes[own[name]] = chain.own
            enough = max(room, min(sizes.values(), default=chain.own))
            if enough < chain.own:
                own[name] = next(fit for fit, size in sizes.items() if size <= enough)
        fits = {target: own for target, own in fits.items() if own}
        return None if fits == library.fits else replace(library, fits=fits)

    def _try(self, library: Library, target: Target, rooms: Sequence[tuple[Kernel, int]]) -> None:
        """Compile the kernels' schedules together, each as a row of its own."""
        planner = Planner.of(target, library)
        tries = [(kernel, fit) for kernel, room in rooms for fit in _hopeful(planner, kernel, room)]
        copies = [replace(kernel, name=f"k{n}") for n, (kernel, _) in enumerate(tries)]
        rows = tuple(Row(copy, (), "") for copy in copies)
        fits = {target.name: {copy.name: fit for copy, (_, fit) in zip(copies, tries, strict=True)}}
        trial = Library(library.name, (), library.rules, rows, heap=library.heap, fits=fits)
        flags = (*self.flags, *stack_usage.unmerged(self.toolchain))
        needed = emitted.of_kernels(trial, target, emitted.units(plan(trial, [target])))
        with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
            work = Path(folder, f"{library.name}-plans")
            compile_units(needed, self.toolchain, work, flags)
            usage = Usage.read(trial, [target], self.toolchain, work)
        for copy, (kernel, fit) in zip(copies, tries, strict=True):
            sizes = self.sizes.setdefault((target.name, kernel.name), {})
            if chains := usage.chains(copy):
                sizes[fit] = max(chain.own for chain in chains)


def _hopeful(planner: Planner, kernel: Kernel, room: int) -> list[Fit]:
    """The schedules whose scratch leaves them a chance to fit, or to be the smallest."""
    options = planner.every_option(kernel)
    most = max(room, min(stack.bound(option.body) for option in options))
    return [option.fit for option in options if stack.least(option.body) <= most]
