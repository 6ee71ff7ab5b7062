"""Time each kernel beside a plain loop, with its share of the machine's peak.

The loop has constant bounds where the row has them, and is compiled with -O3 for this CPU.
Of two loop orders the faster counts. The operands stay in cache if they fit, and small ones
rotate through four sets, so the times are those of throughput. The peak is that of a multiply-add
loop in the same run.

The environment variables CC and CFLAGS choose the compiler.
"""

import argparse
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

from einsmith.build import benchmark, pipeline
from einsmith.build.benchmark import Machine, Timing, cpu_name, loop_flags
from einsmith.build.choice import choose_targets
from einsmith.build.testing import check_memory, check_reference
from einsmith.build.testing_tools import select
from einsmith.build.toolchain import Toolchain
from einsmith.cli.options import add_repeatable, print_warnings
from einsmith.cli.test import add_common_arguments, output_folder
from einsmith.errors import InputError
from einsmith.harness.layout import largest_operand, least_arguments
from einsmith.harness.timed import Timed, timed
from einsmith.model.kernel import Kernel
from einsmith.plan.lower.summary import summary
from einsmith.plan.planner import Planner
from einsmith.read.library import Library
from einsmith.read.limits import check_address_space
from einsmith.targets import Target

_HEADINGS = ("ns", "GFLOP/s", "GB/s", "of peak", "loop ns", "speed-up")
_WIDTHS = (12, 8, 7, 8, 14, 9)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    text = "a run-time size; repeatable. The others get a default, which is shown"
    add_repeatable(parser, "--size", "n=300", text)


def run(options: argparse.Namespace) -> int:
    library, kernels = select(pipeline.read(options.table, options.cpu_model), options.only)
    print_warnings(library)
    if not kernels:
        raise InputError(f"{options.table} has no [kernel] rows to time")
    toolchain = native_toolchain()
    targets = choose_targets(library, options.target, toolchain)
    check_address_space(library, toolchain.pointer_bits)
    if not library.heap and (starved := [x.name for x in kernels if x.needs_scratch]):
        raise InputError(f"{starved[0]} needs scratch, so it cannot be timed with heap = false")
    chosen = sized(library, kernels, options.size, toolchain)
    labels = [_label(one) for one in chosen]
    width = max(map(len, ["kernel", *labels]))
    timings: list[Timing] = []
    with output_folder(options) as out:
        program = benchmark.build_program(library, chosen, targets, toolchain, Path(out))
        for timing in benchmark.run_program(program, chosen):
            if not timings:
                _print_machine(timing.machine, targets, toolchain)
                print(_line("kernel", width, _HEADINGS))
            planner = Planner.of(_running(timing.machine, targets), library)
            label = labels[len(timings)]
            if timing.status:
                print(f"{label:<{width}} {timing.failure}", flush=True)
            else:
                cells = _cells(timing, _operations(timing.timed, planner))
                print(_line(label, width, cells), flush=True)
            timings.append(timing)
    if not (timings := [timing for timing in timings if not timing.status]):
        return 1
    ratio = geometric_mean(timing.loop_seconds / timing.seconds for timing in timings)
    print(f"\ngeometric mean speed-up over the plain loop: {ratio:.2f}")
    if any(timing.timed.clipped for timing in timings):
        print("~ the loop did part of the work, and its time is scaled up")
    if wrong := [timing.timed.kernel.name for timing in timings if not timing.agrees]:
        print(f"the kernel and the loop disagree in {', '.join(wrong)}; run einsmith test")
        return 1
    return 0


def native_toolchain() -> Toolchain:
    toolchain = Toolchain.from_environment()
    if not toolchain.is_native:
        raise InputError(f"{shlex.join(toolchain.cc)} compiles for another machine than this one")
    return toolchain


def sized(
    library: Library, kernels: Sequence[Kernel], settings: Sequence[str], toolchain: Toolchain
) -> list[Timed]:
    """The kernels at the run-time sizes that --size gives."""
    given = _sizes(settings, kernels)
    check_reference(library, kernels)
    chosen = [timed(kernel, given) for kernel in kernels]
    check_memory(library, ((one.kernel, one.sizes) for one in chosen))
    for one in chosen:
        most = max([largest_operand(one.kernel, one.sizes), *one.sizes.values()])
        if most >> (toolchain.pointer_bits - 8):
            raise InputError(f"--size: the operands of {one.kernel.name} would not fit in memory")
    return chosen


def _sizes(settings: Sequence[str], kernels: Sequence[Kernel]) -> Mapping[str, int]:
    letters = sorted({x for kernel in kernels for x in kernel.size_arguments})
    given = {}
    for setting in settings:
        match = re.fullmatch(r"\s*(\w+)\s*=\s*([0-9]{1,19})\s*", setting)
        if not match:
            raise InputError(f"--size {setting!r}: expected an index and a whole number, as n=300")
        index, size = match[1], int(match[2])
        if index not in letters:
            known = f"those are {', '.join(letters)}" if letters else "they have none"
            raise InputError(f"--size {setting}: not a run-time size of these kernels; {known}")
        for kernel in kernels:
            if size < (least := least_arguments(kernel).get(index, 0)):
                raise InputError(f"--size {setting}: {kernel.name} needs at least {least}")
        given[index] = size
    return given


def _running(machine: Machine, targets: Sequence[Target]) -> Target:
    return ([target for target in targets if target.level <= machine.level] or targets)[-1]


def _print_machine(machine: Machine, targets: Sequence[Target], toolchain: Toolchain) -> None:
    compiler = shlex.join([Path(toolchain.cc[0]).name, *toolchain.cflags, *loop_flags(toolchain)])
    print(f"{cpu_name()}; kernels: {_running(machine, targets).label}; plain loops: {compiler}")
    for threads, peak in machine.peaks.items():
        where = "one thread" if threads == 1 else f"{threads} threads"
        print(f"peak on {where}: {peak[4] / 1e9:.1f} GFLOP/s in f32, {peak[8] / 1e9:.1f} in f64")
    print()


def _label(one: Timed) -> str:
    return " ".join([one.kernel.name, *(f"{x}={one.sizes[x]}" for x in one.kernel.size_arguments)])


def _cells(timing: Timing, operations: int) -> list[str]:
    one = timing.timed
    rate, about = operations / timing.seconds, "~" if one.clipped else ""
    peak = _peak(one, timing.machine)
    return [
        _nanoseconds(timing.seconds),
        f"{rate / 1e9:.1f}" if rate else "-",
        f"{one.bytes / timing.seconds / 1e9:.1f}",
        f"{rate / peak:.0%}" if rate and peak else "-",
        about + _nanoseconds(timing.loop_seconds),
        f"{about}{timing.loop_seconds / timing.seconds:.2f}",
    ]


def _operations(one: Timed, planner: Planner) -> int:
    """The arithmetic of one call. For a formula or a chain, it is that of the schedule."""
    kernel = one.kernel
    if kernel.is_dense and len(kernel.contraction.inputs) <= 2:
        return one.operations
    counts = summary(kernel, planner.candidates(kernel)[0], one.sizes)
    return (counts.operations if planner.machine.heap else counts.without_arena).flops


def _peak(one: Timed, machine: Machine) -> float | None:
    """The peak that bounds the kernel, if it works in floats."""
    dtype = one.accumulator
    if not dtype.is_inexact:
        return None
    peaks = machine.peaks[max(machine.peaks) if one.kernel.threads else 1]
    return peaks[dtype.size // 2 if dtype.kind == "complex" else dtype.size]


def _nanoseconds(seconds: float) -> str:
    return f"{seconds * 1e9:,.{1 if seconds < 1e-6 else 0}f}"


def _line(label: str, width: int, cells: Sequence[str]) -> str:
    return label.ljust(width) + "".join(f" {c:>{w}}" for c, w in zip(cells, _WIDTHS, strict=True))
