"""Where a kernel passes its `max_stack`, compile its other plans to find one that does not."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from einsmith.build import stack_usage
from einsmith.build.compile import compile_units
from einsmith.build.pipeline import units
from einsmith.build.stack_usage import Chain, Usage
from einsmith.build.toolchain import Toolchain
from einsmith.emit.library import of_kernels
from einsmith.model.kernel import Kernel
from einsmith.plan.budgets import stack
from einsmith.plan.planner import Planner
from einsmith.read.library import Fit, Library, Row
from einsmith.targets import Target

Subject = tuple[str, str]  # the names of a target and of a kernel


@dataclass
class Search:
    """Remembers what each plan took, so that no plan is tried twice."""

    toolchain: Toolchain
    flags: Sequence[str]
    sizes: dict[Subject, dict[Fit, int]] = field(default_factory=dict)  # from the fastest plan

    def improved(self, library: Library, over: Sequence[tuple[Chain, int]]) -> Library | None:
        """`library` with other plans for the chains that are `over` their budgets.

        Each gets the fastest plan that fits, or else the smallest. None if all have the smallest.
        """
        rooms: dict[Subject, tuple[Chain, int]] = {}  # the bytes that each one's plan may take
        for chain, budget in sorted(over, key=lambda pair: pair[0].above - pair[1]):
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
        """Compile the kernels' plans together, each as a row of its own."""
        planner = Planner.of(target, library)
        tries = [(kernel, fit) for kernel, room in rooms for fit in _hopeful(planner, kernel, room)]
        copies = [replace(kernel, name=f"k{n}") for n, (kernel, _) in enumerate(tries)]
        rows = tuple(Row(copy, (), "") for copy in copies)
        fits = {target.name: {copy.name: fit for copy, (_, fit) in zip(copies, tries, strict=True)}}
        trial = Library(library.name, (), library.rules, rows, heap=library.heap, fits=fits)
        flags = (*self.flags, *stack_usage.unmerged(self.toolchain))
        needed = of_kernels(trial, target, units(trial, [target]))
        with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
            work = Path(folder, f"{library.name}-plans")
            compile_units(needed, self.toolchain, work, flags)
            usage = Usage.read(trial, [target], self.toolchain, work)
        for copy, (kernel, fit) in zip(copies, tries, strict=True):
            sizes = self.sizes.setdefault((target.name, kernel.name), {})
            for chain in usage.chains(copy):
                sizes[fit] = chain.own


def _hopeful(planner: Planner, kernel: Kernel, room: int) -> list[Fit]:
    """The plans whose scratch leaves them a chance to fit, or to be the smallest."""
    options = planner.every_option(kernel)
    most = max(room, min(stack.bound(option.body) for option in options))
    return [option.fit for option in options if stack.least(option.body) <= most]
