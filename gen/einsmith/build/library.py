"""From a checked table to the files of its output folder."""

from collections.abc import Sequence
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
from einsmith.build.toolchain import Toolchain
from einsmith.emit import library as emitted
from einsmith.emit.calls import Unit
from einsmith.emit.parts import into_parts
from einsmith.errors import InputError
from einsmith.paths import INCLUDE
from einsmith.read.library import Library
from einsmith.targets import Target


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
    work = work_folder(out, library.name)

    def names(units: Sequence[Unit]) -> list[str]:
        return [COMMON_HEADER, *(unit.name for unit in units), archive, *loadable]

    def with_room(units: list[Unit]) -> list[Unit]:
        check_room(out, library.name, names(units))
        return units

    with locked(work):
        compiled = budgets.compile_fitted(
            library,
            targets,
            toolchain,
            work,
            flags,
            select=with_room,
            archive=archive,
            shared=next(iter(loadable), None),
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
    """The same without a look at any folder."""
    with Progress(library.name, "planning"):
        planned = plan(library, targets)
        units = emitted.units(planned, parts)
    budgets.mention_large(library, planned.kernels.stacks)
    files = expand_units(library.name, units)
    return into_parts(library.name, files, parts) if parts else files


def expand_units(library: str, units: Sequence[Unit]) -> dict[str, bytes]:
    """The text of each unit, and of einsmith.h, by name."""
    files = {COMMON_HEADER: (INCLUDE / COMMON_HEADER).read_bytes()}
    with (
        Progress(library, "expanding") as progress,
        ThreadPoolExecutor(usable_cores()) as pool,
    ):
        expansions = pool.map(m4.expand, [unit.source for unit in units])
        for unit, (text, _) in zip(units, expansions, strict=True):
            progress.state = f"{len(files)} of {len(units)} files, expanded {unit.name}"
            files[unit.name] = text.encode()
    return files


def thread_flags(library: Library, toolchain: Toolchain) -> tuple[str, ...]:
    """What compiling and linking the library's threaded rows takes."""
    if not any(kernel.threads for kernel in library.kernels):
        return ()
    if toolchain.has_openmp:
        return ("-fopenmp",)
    advice = " (apt-get install libomp-dev)" if "__clang__" in toolchain.macros else ""
    note(f"{toolchain.cc[0]} has no OpenMP{advice}, so rows with threads will use one thread")
    return ()
