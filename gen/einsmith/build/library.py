"""From a checked table to the files of its output folder."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from einsmith import m4
from einsmith.build import budgets
from einsmith.build.compile import check_tools
from einsmith.build.lock import locked
from einsmith.build.ninja import usable_cores
from einsmith.build.pipeline import plan
from einsmith.build.progress import Progress, note
from einsmith.build.publish import COMMON_HEADER, check_room, publish, work_folder
from einsmith.build.repetition import mention_repetition
from einsmith.build.toolchain import Toolchain
from einsmith.emit import library as emitted
from einsmith.emit.calls import Unit, call, unit
from einsmith.errors import InputError
from einsmith.paths import INCLUDE
from einsmith.read.library import Library
from einsmith.targets import Target

INCLUDE_LINE = re.compile(r'^#include "([^"]+)"\n', re.MULTILINE)


def archive_name(library: Library) -> str:
    return f"lib{library.name}.a"


def build(
    library: Library,
    targets: Sequence[Target],
    toolchain: Toolchain,
    out: Path,
    shared: bool = False,
) -> None:
    """Write the headers, the sources and libNAME.a into `out`, or on failure change nothing."""
    check_tools(toolchain)
    if toolchain.macros.get("__FINITE_MATH_ONLY__") == "1":
        note("with -ffast-math or -ffinite-math-only, kernels may not pass on NaN and infinity")
    flags = thread_flags(library, toolchain)
    archive, loadable = archive_name(library), _shared_names(library, toolchain) if shared else []
    work, so = work_folder(out, library.name), next(iter(loadable), None)

    def names(units: Sequence[Unit]) -> list[str]:
        return [COMMON_HEADER, *(unit.name for unit in units), archive, *loadable]

    def with_room(units: list[Unit]) -> list[Unit]:
        check_room(out, library.name, names(units))
        return units

    with locked(work):
        compiled = budgets.compile_fitted(
            library, targets, toolchain, work, flags, select=with_room, archive=archive, shared=so
        )
        files = {name: (work / name).read_bytes() for name in names(compiled.units)}
        files[f"{library.name}.h"] = budgets.checked_header(compiled, toolchain, work)
        publish(out, library.name, files)


def _shared_names(library: Library, toolchain: Toolchain) -> list[str]:
    """The shared library, and on Windows the import library that is made with it."""
    if toolchain.is_bare:
        raise InputError(f"--shared: the programs of {toolchain.cc[0]} load no shared libraries")
    suffixes = (".dll", ".dll.a") if "_WIN32" in toolchain.macros else (".so",)
    return [f"lib{library.name}{suffix}" for suffix in suffixes]


def generate(
    library: Library, targets: Sequence[Target], out: Path, parts: int | None = None
) -> dict[str, bytes]:
    """The headers and the sources, to publish in `out`. Of the tools, this needs only m4."""
    m4.expand("")  # a missing m4 is reported before the folder is made
    work_folder(out, library.name)
    return sources(library, targets, parts)


def sources(library: Library, targets: Sequence[Target], parts: int | None) -> dict[str, bytes]:
    """The headers and the sources, by name. No folder is touched."""
    with Progress(library.name, "planning"):
        planned = plan(library, targets)
        units = emitted.units(planned, parts)
    mention_repetition(planned.kernels)
    budgets.mention_large(library, planned.kernels.stacks)
    files = expand_units(library.name, units)
    return _into_parts(library.name, files, parts) if parts else files


def expand_units(library: str, units: Sequence[Unit]) -> dict[str, bytes]:
    """The text of each unit, and of einsmith.h, by name."""
    files = {COMMON_HEADER: (INCLUDE / COMMON_HEADER).read_bytes()}
    with Progress(library, "expanding") as progress, ThreadPoolExecutor(usable_cores()) as pool:
        expansions = pool.map(m4.expand, [unit.source for unit in units])
        for made, (text, _) in zip(units, expansions, strict=True):
            progress.state = f"{len(files)} of {len(units)} files, expanded {made.name}"
            files[made.name] = text.encode()
    return files


def thread_flags(library: Library, toolchain: Toolchain) -> tuple[str, ...]:
    """The compiler and linker flags that the library's threaded rows need."""
    if not any(kernel.threads for kernel in library.kernels):
        return ()
    if toolchain.has_openmp:
        return ("-fopenmp",)
    advice = " (apt-get install libomp-dev)" if "__clang__" in toolchain.macros else ""
    note(
        f"{toolchain.cc[0]} has no OpenMP{advice}, so rows with threads will use one thread, "
        "unless they are given a pool"
    )
    return ()


def part_names(library: str, count: int) -> list[str]:
    return [f"{library}_part_{number}.c" for number in range(count)]


def _into_parts(library: str, files: Mapping[str, bytes], count: int) -> dict[str, bytes]:
    """`files`, with the C sources joined into exactly `count` files, whatever the table holds.

    The files of a series, such as nav_avx2_0.c and nav_avx2_1.c, repeat static names. So they go
    to different parts, and a series may have at most `count` files.
    """
    sources = [name for name in files if name.endswith(".c")]
    others = {name: content for name, content in files.items() if name not in sources}
    parts: list[dict[str, str]] = [{} for _ in range(count)]  # each one's files, by series
    for name in sorted(sources, key=lambda name: -len(files[name])):
        series = re.sub(r"_\d+\.c$", "", name)
        free = (part for part in parts if series not in part)
        min(free, key=lambda part: sum(len(files[x]) for x in part.values()))[series] = name
    digest = hashlib.sha256(b"".join(others.values())).hexdigest()[:16]
    for name, part in zip(part_names(library, count), parts, strict=True):
        opening = call("BEGIN_PART", digest) if part else call("EMPTY_PART")
        text, _ = m4.expand(unit(name, library, ["part.m4"], [opening]).source)
        own = sorted(part.values(), key=sources.index)
        others[name] = b"\n".join([text.encode(), *(files[source] for source in own)])
    return others
