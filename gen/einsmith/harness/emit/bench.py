"""The files of a benchmark program, for templates/bench."""

from collections.abc import Sequence

from einsmith.emit.calls import Unit, call, unit
from einsmith.emit.signature import public_name, signature
from einsmith.harness.cases import Case
from einsmith.harness.emit.descriptors import Descriptors
from einsmith.harness.emit.plain_loops import loop_forms, plain_loops
from einsmith.harness.emit.test_program import passes
from einsmith.harness.timed import Timed
from einsmith.model.kernel import Kernel

_KERNELS_A_FILE = 24


def timer_unit(library: str) -> Unit:
    """The handwritten program, with what it borrows from the test core."""
    borrowed = ("region", "number", "problem", "random", "data", "indices", "fitting")
    parts = (*(f"test/{part}" for part in borrowed), "bench/main")
    return unit("bench-main.c", library, ["test/core.m4"], [call("PART", part) for part in parts])


def table_unit(
    library: str, kernels: Sequence[Timed], rivals: Sequence[Sequence[Kernel]] = ()
) -> Unit:
    """The table of what to time: each kernel and its plain loops, or else its `rivals`."""
    calls, entries, descriptors = [call("TIMED_FILE")], [], Descriptors()
    for number, timed in enumerate(kernels):
        kernel, others = timed.kernel, loop_forms(timed)
        calls += descriptors.of(number, kernel, [Case(timed.case, 0, 0)])
        calls += [*signature(kernel), passes(kernel)]
        agreement = "UNCOMPARED" if timed.clipped else "ALIKE"
        if rivals:
            agreement = "SAME_BITS" if kernel.options.reproducible else "ALIKE"
            others = len(rivals[number]) - 1
            calls.append(call("RIVALS", number, [public_name(library, k) for k in rivals[number]]))
        else:
            calls.append(call("REPEATER", number, public_name(library, kernel), others))
        entries.append(call("TIMED", number, others, agreement))
    calls += [call("TIMED_TABLE"), *entries, call("END_TIMED")]
    return unit("bench-table.c", library, ["bench/timed.m4"], calls)


def peak_unit(library: str) -> Unit:
    return unit("bench-peak.c", library, ["test/core.m4"], [call("PART", "bench/peak")])


def native_units(library: str, kernels: Sequence[Timed]) -> list[Unit]:
    """The peak loop and the plain loops, which are compiled for this very CPU."""
    units = [peak_unit(library)]
    for first in range(0, len(kernels), _KERNELS_A_FILE):
        calls, descriptors = [call("LOOPS_FILE")], Descriptors()
        for number, timed in enumerate(kernels[first : first + _KERNELS_A_FILE], first):
            calls += plain_loops(number, timed, descriptors)
        units.append(unit(f"bench-loops-{len(units)}.c", library, ["bench/loops.m4"], calls))
    return units
