"""The stack that calls take, from the compiler's -fstack-usage and the calls in the sources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from einsmith.build.toolchain import Toolchain
from einsmith.emit.signature import level_name, public_name, rest_name
from einsmith.model.kernel import Kernel, context_names
from einsmith.model.program import Program
from einsmith.plan.library import Stacks
from einsmith.read.library import Library
from einsmith.targets import Target

HELPER_BYTES = 64  # allowed on 32-bit Arm to memcpy, memset and arithmetic done in software
ALIGNMENT = 64  # the most by which a frame is realigned
RED_ZONE = 128  # bytes below the stack pointer that a function on x86-64 may use unreported

_NOT_REALLY_GNU = {"__TINYC__", "__INTEL_COMPILER", "__NVCOMPILER", "__PGI", "__IBMC__", "__PCC__"}
_DEFINITION = re.compile(r"^\w[^\n;]*?(\w+)\([^();]*\)\n\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_HELPERS = re.compile(rb"__aeabi_(?!unwind)|__gnu_thumb1|\0mem(?:cpy|set|move)\0")


def flags(toolchain: Toolchain, exact: bool = False) -> tuple[str, ...]:
    """The flags that make a compiler report its frames, if any. `exact` may change the code."""
    macros = toolchain.macros
    if "__GNUC__" not in macros or _NOT_REALLY_GNU & macros.keys():
        return ()
    if "__clang__" in macros and int(macros.get("__clang_major__", 0)) < 13:
        return ()
    if "-flto" in " ".join((*toolchain.cc, *toolchain.cflags)):  # frames are made at the link
        return ()
    return ("-fstack-usage", *["-mno-red-zone"] * (exact and "__x86_64__" in macros))


def unreported(toolchain: Toolchain) -> int:
    """The bytes by which a report that is not exact may fall short."""
    return RED_ZONE if "__x86_64__" in toolchain.macros else 0


def unmerged(toolchain: Toolchain) -> tuple[str, ...]:
    """The flags that stop a function from becoming a jump to another with the same code."""
    return () if "__clang__" in toolchain.macros else ("-fno-ipa-icf",)


class Chain(NamedTuple):
    """The deepest chain of calls that goes through one kernel's schedule on one target."""

    kernel: Kernel
    target: Target
    own: int  # bytes that the schedule takes, with its routines
    above: int  # bytes of the functions that lead to it
    floor: int  # bytes that the call takes whatever the schedule is

    @property
    def size(self) -> int:
        return max(self.above + self.own, self.floor)


@dataclass
class Usage:
    """The frames and the call graph of one library, compiled with `flags`."""

    library: Library
    targets: Sequence[Target]
    frames: dict[str, int] = field(default_factory=dict)  # bytes, by function
    homes: dict[str, Target] = field(default_factory=dict)  # the target in whose file each lies
    calls: dict[str, set[str]] = field(default_factory=dict)  # the names in each one's body
    helpers: dict[str, int] = field(default_factory=dict)  # bytes of what it may call besides
    shared: dict[str, str] = field(default_factory=dict)  # names that stand for a lower level's

    @classmethod
    def read(
        cls, library: Library, targets: Sequence[Target], toolchain: Toolchain, work: Path
    ) -> "Usage":
        usage = cls(library, targets)
        by_stem = {f"{library.name}_{target.name}": target for target in targets}
        for report in sorted(work.glob("objects/*.su")) if flags(toolchain) else ():
            if frames := _frames(report, toolchain):
                usage._add(frames, work / f"{report.stem}.c", report.with_suffix(".o"), toolchain)
                if home := by_stem.get(report.stem.rpartition("_")[0]):
                    usage.homes |= dict.fromkeys(frames, home)
        private = (work / f"{library.name}_private.h").read_text(encoding="utf-8")
        usage.shared = dict(
            re.findall(r"(?m)^#define (es_\w+_(?:row|bytes|context)_\w+) (es_\w+)$", private)
        )
        return usage

    def _add(self, frames: Mapping[str, int], source: Path, made: Path, tools: Toolchain) -> None:
        soft = "__arm__" in tools.macros and _HELPERS.search(made.read_bytes())
        self.frames |= frames
        for name, body in _DEFINITION.findall(source.read_text(encoding="utf-8")):
            self.calls[name] = set(re.findall(r"\bes_\w+|\b" + self.library.name + r"_\w+", body))
            outlined = frames.get("", 0) if "#pragma omp" in body else 0
            self.helpers[name] = outlined + (HELPER_BYTES if soft else 0)

    def chains(self, kernel: Kernel) -> list[Chain]:
        """Every way that a call of the kernel may go. None if the compiler has not said."""
        name, public = self.library.name, public_name(self.library.name, kernel)
        if public in self.homes:  # one target was built, and its functions have the public names
            return self._chains_on(self.homes[public], kernel, 0, 0)
        # The first call goes by way of the choice of a level.
        first = f"es_{name}_first_row_{kernel.name}"
        entry = self.frames.get(public, 0) + self.frames.get(first, 0)
        floor = entry + (self._depth(f"es_{name}_level") if first in self.frames else 0)
        built = [t for t in self.targets if level_name(name, kernel, t) in self.frames]
        return [chain for t in built for chain in self._chains_on(t, kernel, entry, floor)]

    def _chains_on(self, target: Target, kernel: Kernel, above: int, floor: int) -> list[Chain]:
        name = self.library.name
        parts = [(kernel, level_name(name, kernel, target))]
        if members := self._members.get(kernel.name):
            above += self.frames[self._symbol(level_name(name, kernel, target))]
            parts = [(kernel, rest_name(name, kernel, target))]
            parts += [(member, level_name(name, member, target)) for member in members]
        return [
            Chain(part, self.homes.get(self._symbol(x), target), self._depth(x), above, floor)
            for part, x in parts
        ]

    def program_chains(self, program: Program) -> list[Chain]:
        """Every way that a call of the program's function NAME_with_arena may go."""
        if (frame := self.frames.get(f"{self.library.name}_{program.entries[1]}")) is None:
            return []
        called = {step.kernel.name: step.kernel for step in program.calls}
        return [
            chain._replace(above=chain.above + frame, floor=chain.floor + frame)
            for kernel in called.values()
            for chain in self.chains(kernel)
        ]

    def stacks(self) -> Stacks:
        """The measured stack of each call, or 0 where the compiler reports none."""

        def most(chains: Sequence[Chain]) -> int:
            return max((chain.size for chain in chains), default=0)

        kernels = {kernel.name: most(self.chains(kernel)) for kernel in self.library.kernels}
        programs = {x.name: most(self.program_chains(x)) for x in self.library.programs}
        stems = tuple(f"es_{self.library.name}_{target.name}_any_" for target in self.targets)
        hidden = [self._depth(name) for name in self.frames if name.startswith(stems)]
        return Stacks(kernels, programs, max([*hidden, *kernels.values()], default=0))

    @cached_property
    def _members(self) -> Mapping[str, Sequence[Kernel]]:
        """By family, the kernels that its entry may jump to."""
        rows = self.library.rows
        return {row.kernel.name: row.members for row in rows if row.kernel.options.seeks_members}

    def _symbol(self, name: str) -> str:
        """What the private header turns a function's name into."""
        name = self.shared.get(name, name)
        for target in self.targets if name not in self.frames else ():
            own = name.removeprefix(f"es_{self.library.name}_{target.name}_")
            form, _, kernel = own.partition("_")
            named = {"row": kernel, "context": context_names(kernel)[1]}.get(form)
            if own != name and (public := f"{self.library.name}_{named}") in self.homes:
                return public
        return name

    def _depth(self, name: str) -> int:
        """The bytes that a function takes, with all that it calls."""
        name = self.shared.get(name, name)
        frame = self.frames.get(self._symbol(name))
        named = (x for x in self.calls.get(name, ()) if x != name)
        callees = [self._depth(x) for x in named if x in self.calls or x in self.shared]
        helpers = 0 if frame is None else self.helpers.get(name, 0)
        return (frame or 0) + max([helpers, *callees])


def _frames(report: Path, toolchain: Toolchain) -> dict[str, int]:
    """By function, with the parts that the compiler split off. Those of no name are under ""."""
    macros, frames = toolchain.macros, dict[str, int]()
    for line in report.read_text(encoding="utf-8", errors="replace").splitlines():
        place, size, _ = line.rsplit("\t", 2)
        name, count = place.rpartition(":")[2].partition(".")[0], int(size)
        if "__clang__" in macros and {"__x86_64__", "__i386__"} & macros.keys():
            # It leaves out the return address, and what realigning the frame skips.
            count += 8 + (ALIGNMENT if count >= ALIGNMENT // 2 else 0)
        frames[name] = frames.get(name, 0) + count if name else max(frames.get(name, 0), count)
    return frames
