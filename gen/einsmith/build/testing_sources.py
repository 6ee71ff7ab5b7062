"""The sources of a test program that another build system compiles, beside the library's."""

from collections.abc import Sequence

from einsmith.build.library import expand_units
from einsmith.emit.detection import detector_unit
from einsmith.emit.vectors import Subject, core_units, inline_unit, suite_unit
from einsmith.plan.vectors import cases
from einsmith.read.library import Library
from einsmith.targets import Target


def vector_names(library: Library) -> list[str]:
    core = [unit.name for unit in core_units(library.name, "plain")]
    return [*core, "test-suite.c", "test-inline.c", "test-cpu.c"]


def vector_files(library: Library, targets: Sequence[Target]) -> dict[str, bytes]:
    """The program tests every level that its CPU has, the public names and the inline forms."""
    members = {row.kernel.name: row.members for row in library.rows}
    subjects = [Subject(k, cases(k, members.get(k.name, ()))) for k in library.kernels]
    name = library.name
    own = [
        *core_units(name, "plain"),
        suite_unit(library, subjects, targets, ["inline"], detect=True),
        detector_unit(name, targets),
        inline_unit(name, subjects, "inline"),
    ]
    return expand_units(name, own)
