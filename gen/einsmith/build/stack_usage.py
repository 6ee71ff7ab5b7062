"""The stack that calls take, from the compiler's -fstack-usage and the calls in the sources."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from einsmith.build.toolchain import Toolchain
from einsmith.emit.signature import level_name, public_name
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library
from einsmith.targets import Target

HELPER_BYTES = 64  # allowed on 32-bit Arm to memcpy, memset and arithmetic done in software
ALIGNMENT = 64  # the most by which a frame is realigned

_DEFINITION = re.compile(r"^\w[^\n;]*?(\w+)\([^()\n]*\)\n\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_HELPERS = re.compile(rb"__aeabi_(?!unwind)|__gnu_thumb1|\0mem(?:cpy|set|move)\0")


def flags(toolchain: Toolchain) -> tuple[str, ...]:
    """Those that make the compiler report its frames, if it can."""
    macros = toolchain.macros
    if "__GNUC__" not in macros or "__TINYC__" in macros:
        return ()
    if "__clang__" in macros and int(macros.get("__clang_major__", 0)) < 13:
        return ()
    # What a function keeps below the stack pointer would not be reported.
    return ("-fstack-usage", *["-mno-red-zone"] * ("__x86_64__" in macros))


@dataclass
class Usage:
    """Of one library, compiled with `flags`."""

    library: Library
    targets: Sequence[Target]
    frames: dict[str, int] = field(default_factory=dict)  # bytes, by function
    calls: dict[str, set[str]] = field(default_factory=dict)  # the names in each one's body
    helpers: dict[str, int] = field(default_factory=dict)  # bytes of what it may call besides

    @classmethod
    def read(
        cls, library: Library, targets: Sequence[Target], toolchain: Toolchain, work: Path
    ) -> "Usage":
        usage = cls(library, targets)
        for report in sorted(work.glob("objects/*.su")):
            source, made = work / f"{report.stem}.c", report.with_suffix(".o")
            if flags(toolchain) and "-flto" not in " ".join((*toolchain.cc, *toolchain.cflags)):
                usage._add(_frames(report, toolchain), source, made, toolchain)
        private = (work / f"{library.name}_private.h").read_text(encoding="utf-8")
        for name, shared in re.findall(r"(?m)^#define (es_\w+) (es_\w+)$", private):
            usage.calls[name] = {shared}
        return usage

    def _add(self, frames: Mapping[str, int], source: Path, made: Path, tools: Toolchain) -> None:
        soft = "__arm__" in tools.macros and _HELPERS.search(made.read_bytes())
        self.frames |= frames
        for name, body in _DEFINITION.findall(source.read_text(encoding="utf-8")):
            self.calls[name] = set(re.findall(r"\bes_\w+|\b" + self.library.name + r"_\w+", body))
            outlined = frames.get("", 0) if "#pragma omp" in body else 0
            self.helpers[name] = outlined + (HELPER_BYTES if soft else 0)

    def kernel(self, kernel: Kernel) -> int | None:
        """The most bytes on any target, or None if the compiler has not said."""
        name, public = self.library.name, public_name(self.library.name, kernel)
        own = [level_name(name, kernel, target) for target in self.targets]
        if public not in self.frames and self.frames.keys().isdisjoint(own):
            return None
        if self._is_alone:
            return max(map(self._chain, own))
        # The first call goes by way of the choice of a level.
        first = (public, f"es_{name}_first_row_{kernel.name}")
        choosing = self._chain(f"es_{name}_level") if first[1] in self.frames else 0
        return sum(self.frames.get(x, 0) for x in first) + max(choosing, *map(self._chain, own))

    def program(self, name: str, kernels: Sequence[Kernel]) -> int | None:
        """For the function `name`, which calls these kernels."""
        called = [size for size in map(self.kernel, kernels) if size is not None]
        known = name in self.frames and len(called) == len(kernels)
        return self.frames[name] + max(called, default=0) if known else None

    @property
    def _is_alone(self) -> bool:
        """Whether one target was built, whose functions then have the public names."""
        first = self.library.kernels[0]
        return all(level_name(self.library.name, first, t) not in self.frames for t in self.targets)

    def _chain(self, name: str) -> int:
        frame = self.frames.get(name)
        for target in self.targets if frame is None and self._is_alone else ():
            stem = f"es_{self.library.name}_{target.name}_row_"
            if name.startswith(stem):
                frame = self.frames.get(f"{self.library.name}_{name.removeprefix(stem)}")
        callees = [x for x in self.calls.get(name, ()) if x in self.calls and x != name]
        own = 0 if frame is None else self.helpers.get(name, 0)
        return (frame or 0) + max([own, *map(self._chain, callees)])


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
