"""Time each kernel's likeliest schedules on this CPU, and store the winners beside the table.

Later builds of TABLE.toml read TABLE.tuning.toml and time nothing. Only the target that this
CPU runs is tuned; the file's entries for other targets and kernels are kept.

The environment variables CC and CFLAGS choose the compiler.
"""

import argparse
import contextlib
from pathlib import Path

from einsmith.build import pipeline
from einsmith.build.benchmark import cpu_name
from einsmith.build.choice import choose_targets
from einsmith.build.files import write_if_changed
from einsmith.build.testing_tools import select
from einsmith.build.tuning import MOST_PLANS, running_target, trials
from einsmith.cli import bench
from einsmith.cli.options import vet
from einsmith.cli.test import output_folder
from einsmith.errors import InputError
from einsmith.plan.ir import dump
from einsmith.read import tuning

NOISE = 0.02  # a schedule must beat the cost model's choice by this share to replace it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    bench.add_arguments(parser)
    parser.add_argument(
        "--plans",
        type=int,
        choices=range(2, MOST_PLANS + 1),
        default=6,
        metavar="N",
        help=f"how many schedules to time for each kernel, 2 to {MOST_PLANS} (default 6)",
    )
    parser.add_argument("--verbose", action="store_true", help="print every schedule's time")


def run(options: argparse.Namespace) -> int:
    whole = pipeline.read(options.table)
    library, kernels = select(whole, options.only)
    if not kernels:
        raise InputError(f"{options.table} has no [kernel] rows to tune")
    toolchain = bench.native_toolchain()
    vet(whole, toolchain.pointer_bits)
    wanted = choose_targets(library, options.target, toolchain)
    chosen = bench.sized(library, kernels, options.size, toolchain)
    path = tuning.tuning_path(options.table)
    entries = {
        target: {n: e for n, e in section.items() if not tuning.objection(whole, target, n, e)}
        for target, section in tuning.load(path).items()
    }

    improved = 0
    with output_folder(options) as out:
        target = running_target(wanted, toolchain)
        section = entries.setdefault(target.name, {})
        for kernel in kernels:
            section.pop(kernel.name, None)
        for trial in trials(library, chosen, target, toolchain, Path(out), options.plans):
            kernel, times = trial.timed.kernel, {k: 1e9 * s for k, s in trial.seconds.items()}
            default, winner = next(iter(times)), min(times, key=times.__getitem__)
            if times[winner] > (1 - NOISE) * times[default]:
                winner = default
            improved += winner != default
            section[kernel.name] = {
                "kernel": tuning.description(kernel),
                "schedule": winner.document,
                "cpu": cpu_name(),
                "ns": round(times[winner], 2),
                "untuned_ns": round(times[default], 2),
            }
            print(f"{kernel.name}: {times[default]:.1f} ns -> {times[winner]:.1f} ns", flush=True)
            for rival, ns in times.items() if options.verbose else ():
                print(f"  {'*' if rival is winner else ' '} {ns:10.1f}  {dump.one_line(rival)}")
    if not path.exists():  # no depfile names it yet, so builds must be told through the table
        with contextlib.suppress(PermissionError):
            options.table.touch()
    write_if_changed(path, tuning.text(entries).encode())
    print(f"{path}: faster schedules for {improved} of {len(kernels)} kernels on {target.label}")
    return 0
