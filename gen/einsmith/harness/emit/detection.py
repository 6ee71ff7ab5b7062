"""A file that tells test and benchmark programs which levels their CPU runs."""

from collections.abc import Sequence

from einsmith.emit.calls import Unit, call, speaking, unit
from einsmith.targets import Target
from einsmith.targets.facts import MOST_LEVEL


def detector_unit(library: str, targets: Sequence[Target]) -> Unit:
    """Detects each level separately, as a library's own dispatcher reports only the best."""
    calls = [call("BEGIN_DETECTOR")]
    calls += [call("DETECT", t.name, t.level, t.condition) for t in targets if t.level]
    calls.append(call("END_DETECTOR"))
    return speaking(targets, unit("test-cpu.c", library, ["test/detector.m4"], calls))


def detector_program(targets: Sequence[Target]) -> Unit:
    """The same with a main, which prints the number of each level that runs."""
    made = detector_unit("cpu", targets)
    return Unit(made.name, made.source + call("DETECTOR_MAIN", MOST_LEVEL))
