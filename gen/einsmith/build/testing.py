"""A library's test programs: build and run them, or write their sources for another build system.

Emulators and boards get fewer cases (`Pace`). docs/testing.md states the limits on a row's size.
"""

import os
import re
import resource
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from einsmith.build.budgets import fitted
from einsmith.build.compile import check_tools, compile_units
from einsmith.build.library import INCLUDE_LINE, expand_units, thread_flags
from einsmith.build.lock import locked
from einsmith.build.pipeline import units as library_units
from einsmith.build.progress import Progress, note
from einsmith.build.publish import COMMON_HEADER, work_folder
from einsmith.build.testing_run import Result, run_program
from einsmith.build.testing_sites import Site, sites
from einsmith.build.testing_tools import (
    EMULATION_LIBRARIES,
    can_link,
    emulation_flags,
    emulation_header,
    link,
    native_flags,
)
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import Unit
from einsmith.errors import InputError
from einsmith.harness.cases import cases, unavoidable
from einsmith.harness.emit.detection import detector_unit
from einsmith.harness.emit.test_program import Subject, core_units, inline_unit, suite_unit
from einsmith.harness.layout import Sizes, extents, span_of
from einsmith.harness.pace import BOARD, EMULATED, Pace
from einsmith.model.kernel import Kernel
from einsmith.paths import ROOT
from einsmith.read.library import Library
from einsmith.read.limits import check_address_space
from einsmith.targets import Target

# Unlike the linker's --wrap, this works everywhere and leaves the heap of libc and OpenMP alone.
_OWN_HEAP = ("-Dmalloc=esv_malloc", "-Dfree=esv_free")
_STRICT_FLOATS = ("-fno-fast-math", "-ffp-contract=off")
_SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
_TRAPS = ("-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")  # these need no library

MOST_INDICES, MOST_OPERANDS = 64, 256  # as in templates/test/vectors.h


@dataclass(frozen=True)
class Request:
    library: Library
    kernels: Sequence[Kernel]  # those of the library to test
    targets: Sequence[Target]
    toolchain: Toolchain
    out: Path
    runner: Sequence[str] = ()
    sanitize: bool = False
    thorough: bool = False  # whether emulators and boards get all the cases that the host does


def run_tests(request: Request) -> Iterator[list[Result]]:
    """The results of each test program, as it finishes."""
    check_reference(request.library, request.kernels)
    check_memory(request.library, ((k, unavoidable(k)) for k in request.kernels))
    subjects = _subjects(request.library, request.kernels)
    work = work_folder(request.out, f"{request.library.name}-test").absolute()
    with locked(work):
        for site in sites(request.targets, request.toolchain, request.runner):
            if site.obstacle:
                pairs = product(site.targets, request.kernels)
                yield [Result("SKIP", k.name, target.label, site.obstacle) for target, k in pairs]
            else:
                yield _test_site(_Programs(request, subjects, site, work))


def _subjects(library: Library, kernels: Sequence[Kernel]) -> list[Subject]:
    members = {row.kernel.name: row.members for row in library.rows}
    return [Subject(k, cases(k, members.get(k.name, ()))) for k in kernels]


class _Programs:
    """The test programs of one site, which share a core."""

    def __init__(
        self, request: Request, subjects: Sequence[Subject], site: Site, work: Path
    ) -> None:
        check_tools(site.toolchain)
        check_address_space(request.library, site.toolchain.pointer_bits)
        if site.runner and not request.thorough:
            subjects = _slowed(subjects, BOARD if site.is_board else EMULATED)
        self.subjects, self.site = subjects, site
        self.toolchain = site.toolchain
        self.local = not site.given
        self.work = work / (site.name + "-sanitized" * request.sanitize)
        self.threads = thread_flags(request.library, self.toolchain)
        self.library = fitted(request.library, site.targets, self.toolchain, self.threads)
        self.sanitizers = self._sanitizers() if request.sanitize else ()
        self.cmocka = not site.runner and self._has_cmocka()

    def _sanitizers(self) -> tuple[str, ...]:
        if self.site.runner:
            note(f"under {self.site.runner[0]}, --sanitize checks for undefined behaviour only")
            return _TRAPS
        if not can_link(self.toolchain, *_SANITIZERS):
            raise InputError(
                f"--sanitize: {self.toolchain.cc[0]} cannot link with {_SANITIZERS[0]}; "
                "install its sanitizer libraries (for clang: apt-get install libclang-rt-dev)"
            )
        return (*_SANITIZERS, "-g1")

    def _has_cmocka(self) -> bool:
        if can_link(self.toolchain, "-lcmocka"):
            return True
        note("cmocka is missing (apt-get install libcmocka-dev), so the plain runner is used")
        return False

    def run_all(self) -> list[Result]:
        """Test the library as `build` makes it."""
        return self._run("vectors", self._objects)

    def run_alone(self, target: Target, emulation: Sequence[str] = ()) -> list[Result]:
        """Test a library of just `target`, whatever the CPU, with any flags that emulate it."""
        if not self.subjects:
            return []

        def objects() -> list[Path]:
            units = library_units(self.library, [target])
            units.append(suite_unit(self.library, self.subjects, [target]))
            units.append(detector_unit(self.library.name, []))
            return self._compile(units, target.name, emulation)

        return self._run(
            f"vectors-{target.name}", objects, EMULATION_LIBRARIES if emulation else ()
        )

    def _run(
        self, name: str, make_objects: Callable[[], list[Path]], needed: Sequence[str] = ()
    ) -> list[Result]:
        kernels = [subject.kernel for subject in self.subjects]
        core = core_units(self.library.name, "cmocka" if self.cmocka else "plain", kernels)
        flags = (*self.threads, *_STRICT_FLOATS)
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(compile_units, core, self.toolchain, self.work / "core", flags)
            objects = make_objects() + compiling.result()
        libraries = ["-lcmocka"] if self.cmocka else []
        libraries += [*needed, *self.site.link_flags]
        if self.threads and not can_link(self.toolchain, *self.threads, *libraries):
            libraries = [flag for flag in libraries if flag != "-static"]
        program = self.work / (name + self.site.suffix)
        link(self.toolchain, objects, program, [*self.threads, *self.sanitizers, *libraries])
        shares = 1 if self.site.given or self.site.is_board else len(self.subjects)
        return run_program(program, self.site.runner, len(self.subjects), self.local, shares)

    def _objects(self) -> list[Path]:
        name, targets = self.library.name, self.site.targets
        with Progress(name, "planning"):
            units = library_units(self.library, targets)
        headers = [unit for unit in units if not unit.name.endswith(".c")]
        native = () if self.site.runner else native_flags(self.toolchain)
        forms = ["inline", "inline_native"] if native else ["inline"]
        units.append(suite_unit(self.library, self.subjects, targets, forms, detect=True))
        units.append(detector_unit(name, targets))
        units.append(inline_unit(name, self.subjects, "inline"))
        objects = self._compile(units, "library")
        if native:
            units = [*headers, inline_unit(name, self.subjects, "inline_native")]
            objects += self._compile(units, "native", native)
        return objects

    def _compile(self, units: Sequence[Unit], part: str, flags: Sequence[str] = ()) -> list[Path]:
        flags = (*self.threads, *self.sanitizers, *_OWN_HEAP, *flags)
        work = self.work / f"{self.library.name}-{part}"
        return compile_units(units, self.toolchain, work, flags)


def _test_site(programs: _Programs) -> list[Result]:
    results = programs.run_all()
    for target in programs.site.targets:
        skipped = [r for r in results if r.level == target.name and r.outcome == "SKIP"]
        if skipped and not programs.site.is_board:
            others = [result for result in results if result.level != target.name]
            results = others + _retry(programs, target, skipped)
    for target in programs.site.targets:
        results = [
            replace(r, level=r.level.replace(target.name, target.label))
            if r.level.partition(" ")[0] == target.name
            else r
            for r in results
        ]
    runner = programs.site.runner
    return _labelled(results, Path(runner[0]).name) if runner else results


def _retry(programs: _Programs, target: Target, skipped: list[Result]) -> list[Result]:
    """Test a target that the whole library could not, if there is a way."""
    if target.architecture == "any":  # it is left out beside a vector target that every CPU has
        return programs.run_alone(target)
    if programs.site.runner or not emulation_header(target):
        return skipped
    if flags := emulation_flags(target, programs.toolchain):
        note(
            f"{target.label} is emulated in C, which checks the generated source, but not the "
            "machine code that a compiler makes of it"
        )
        return _labelled(programs.run_alone(target, flags), "emulated")
    advice = ", and emulating it needs SIMDe (apt-get install libsimde-dev)"
    return [replace(result, why=result.why + advice) for result in skipped]


def _labelled(results: Sequence[Result], label: str) -> list[Result]:
    return [replace(result, level=f"{result.level} ({label})") for result in results]


def _slowed(subjects: Sequence[Subject], pace: Pace) -> list[Subject]:
    return [replace(x, cases=pace.cases(x.kernel, x.cases)) for x in subjects]


def check_reference(library: Library, kernels: Sequence[Kernel]) -> None:
    """Refuse a kernel with more indices or operands than the test programs' descriptors hold."""
    for kernel in kernels:
        if len(kernel.formula.indices) > MOST_INDICES or len(kernel.operands) > MOST_OPERANDS:
            limits = f"the limits are {MOST_INDICES} indices and {MOST_OPERANDS} operands"
            raise _refusal(library, kernel, f"it is too large to test or time: {limits}")


def check_memory(library: Library, runs: Iterable[tuple[Kernel, Sizes]]) -> None:
    """Refuse a kernel whose operands at these sizes, and a copy of them, exceed memory."""
    limit = _memory_bytes() // 2
    for kernel, arguments in runs:
        if (size := _operand_bytes(kernel, arguments)) > limit:
            raise _refusal(
                library,
                kernel,
                f"its operands would not fit in memory: they take {size:,} bytes, over the limit "
                f"of {limit:,}, which is half of what a process can have here; "
                "use smaller sizes, or name the other kernels with --only",
            )


def _memory_bytes() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
    return physical if allowed == resource.RLIM_INFINITY else min(physical, allowed)


def _operand_bytes(kernel: Kernel, arguments: Sizes) -> int:
    sizes = extents(kernel, arguments)
    return sum(x.dtype.size * span_of(x, sizes) for x in kernel.parameters)


def _refusal(library: Library, kernel: Kernel, cause: str) -> InputError:
    row = next(row for row in library.rows if any(x.name == kernel.name for x in row.kernels))
    return InputError(f"{row.place}: kernel.{kernel.name}: {cause}")


def vector_names(library: Library) -> list[str]:
    core = [unit.name for unit in core_units(library.name, "plain")]
    return [*core, "test-suite.c", "test-inline.c", "test-cpu.c"]


def vector_files(
    library: Library, targets: Sequence[Target], pace: Pace | None = None
) -> dict[str, bytes]:
    """Sources of a program that tests the CPU's levels, the public names and the inline forms."""
    check_reference(library, library.kernels)
    subjects = _subjects(library, library.kernels)
    subjects = _slowed(subjects, pace) if pace else subjects
    name = library.name
    own = [
        *core_units(name, "plain", library.kernels),
        suite_unit(library, subjects, targets, ["inline"], detect=True),
        detector_unit(name, targets),
        inline_unit(name, subjects, "inline"),
    ]
    return expand_units(name, own)


def board_files(library: Library, targets: Sequence[Target]) -> dict[str, bytes]:
    """`vector_files` for a board. They include only the library's headers, one folder up."""
    files = vector_files(library, targets, BOARD)
    del files[COMMON_HEADER]
    return {name: _whole(text.decode(), ROOT, set()).encode() for name, text in files.items()}


def _whole(text: str, folder: Path, seen: set[Path]) -> str:
    """`text` with each of einsmith's own files in the place where it is first included."""

    def included(match: re.Match[str]) -> str:
        path = folder / match[1]
        if not path.is_file():
            return match[0].replace(match[1], f"../{match[1]}")
        if path.resolve() in seen:
            return ""
        seen.add(path.resolve())
        return _whole(path.read_text(encoding="utf-8"), path.parent, seen)

    return INCLUDE_LINE.sub(included, text)
