"""Run a table's generated test vectors on every target that can run.

Each kernel is compared with a plain-loop reference: on each instruction-set level, through its
public name, and in its inline form. A target of another architecture is cross-compiled and run
under an emulator where those are installed. What cannot run is reported as skipped.

The environment variables CC, CFLAGS and LDFLAGS choose the compiler.
"""

import argparse
import contextlib
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from einsmith.build import pipeline
from einsmith.build.choice import by_name, default_targets, named_targets
from einsmith.build.testing import Request, run_tests
from einsmith.build.testing_run import Result
from einsmith.build.testing_sites import refuse_stand_ins
from einsmith.build.testing_tools import select
from einsmith.build.toolchain import Toolchain
from einsmith.cli.options import (
    TABLE_HELP,
    add_cpu_model,
    add_repeatable,
    add_target,
    print_warnings,
)
from einsmith.errors import InputError
from einsmith.plan.extensions import worthwhile


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `bench` takes too."""
    parser.add_argument("table", type=Path, metavar="TABLE", help=TABLE_HELP)
    text = "keep the programs under DIR/.einsmith, so that a later run rebuilds only changes"
    parser.add_argument("-o", "--output", metavar="DIR", help=text)
    add_target(parser)
    add_cpu_model(parser)
    text = "just the kernels whose names, less the library's prefix, match; repeatable"
    add_repeatable(parser, "--only", "GLOB", text)


def output_folder(options: argparse.Namespace) -> contextlib.AbstractContextManager[str]:
    if options.output == "":  # usually an unset shell variable
        raise InputError("-o: the path is empty")
    if options.output:
        return contextlib.nullcontext(options.output)
    return tempfile.TemporaryDirectory(prefix="einsmith-")


def add_runner(parser: argparse.ArgumentParser) -> None:
    text = "run the tests as `CMD PROGRAM`, for an emulator or a board; they need only libc"
    parser.add_argument("--runner", metavar="CMD", help=text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    add_runner(parser)
    parser.add_argument("--sanitize", action="store_true", help="compile with ASan and UBSan")
    parser.add_argument(
        "--thorough", action="store_true", help="give emulators and boards the largest cases too"
    )


def run(options: argparse.Namespace) -> int:
    library, kernels = select(pipeline.read(options.table, options.cpu_model), options.only)
    print_warnings(library)
    toolchain = Toolchain.from_environment()
    chosen = named_targets(library, options.target, toolchain) or default_targets(toolchain)
    named = by_name(library, options.target, toolchain)
    chosen = worthwhile(library, chosen, named)
    refuse_stand_ins(named, toolchain, chosen)
    runner = runner_of(options.runner)
    total: Counter[str] = Counter()
    if kernels:
        with output_folder(options) as out:
            how = runner, options.sanitize, options.thorough
            for results in run_tests(Request(library, kernels, chosen, toolchain, Path(out), *how)):
                _print(results)
                total.update(result.outcome for result in results)
    if not total["PASS"] and not total["FAIL"]:
        cause = "no target can run here" if kernels else "the table has no [kernel] rows"
        print(f"einsmith: nothing was tested: {cause}", file=sys.stderr)
    print(f"{total['PASS']} passed, {total['FAIL']} failed, {total['SKIP']} skipped")
    return 0 if total["PASS"] and not total["FAIL"] else 1


def runner_of(text: str | None) -> list[str]:
    if text is None:
        return []
    try:
        words = [text] if shutil.which(text) else shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read --runner {text!r}: {str(error).lower()}") from error
    if not words or not shutil.which(words[0]):
        raise InputError(f"--runner: cannot find the program {''.join(words[:1])!r}")
    return words


def _print(results: Sequence[Result]) -> None:
    """Each failure, then a line for each level."""
    levels: dict[str, list[Result]] = {}
    for result in results:
        levels.setdefault(result.level, []).append(result)
        if result.outcome == "FAIL":
            print(f"FAILED {result.kernel} on {result.level}: {result.why}")
    for level, own in levels.items():
        counts = Counter(result.outcome for result in own)
        words = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
        parts = ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key])
        remarks = dict.fromkeys(x.why for x in own if x.outcome != "FAIL" and x.why)
        why = "; ".join(remarks)
        print(f"  {level:<24} {parts}{': ' * bool(why)}{why}", flush=True)
