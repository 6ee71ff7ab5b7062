"""The sources of a test program that another build system compiles, beside the library's."""

import re
from collections.abc import Sequence
from pathlib import Path

from einsmith.build.library import expand_units
from einsmith.build.publish import COMMON_HEADER
from einsmith.build.testing_cases import BOARD, Pace, slowed
from einsmith.build.testing_limits import check_reference
from einsmith.harness.cases import cases
from einsmith.harness.emit.detection import detector_unit
from einsmith.harness.emit.test_program import Subject, core_units, inline_unit, suite_unit
from einsmith.paths import ROOT
from einsmith.read.library import Library
from einsmith.targets import Target

_INCLUDE = re.compile(r'^#include "([^"]+)"\n', re.MULTILINE)


def vector_names(library: Library) -> list[str]:
    core = [unit.name for unit in core_units(library.name, "plain")]
    return [*core, "test-suite.c", "test-inline.c", "test-cpu.c"]


def vector_files(
    library: Library, targets: Sequence[Target], pace: Pace | None = None
) -> dict[str, bytes]:
    """The program tests every level that its CPU has, the public names and the inline forms."""
    check_reference(library, library.kernels)
    members = {row.kernel.name: row.members for row in library.rows}
    subjects = [Subject(k, cases(k, members.get(k.name, ()))) for k in library.kernels]
    subjects = slowed(subjects, pace) if pace else subjects
    name = library.name
    own = [
        *core_units(name, "plain"),
        suite_unit(library, subjects, targets, ["inline"], detect=True),
        detector_unit(name, targets),
        inline_unit(name, subjects, "inline"),
    ]
    return expand_units(name, own)


def board_files(library: Library, targets: Sequence[Target]) -> dict[str, bytes]:
    """The same with a board's cases, needing nothing but the library's headers one folder up."""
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

    return _INCLUDE.sub(included, text)
