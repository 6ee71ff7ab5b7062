"""What both scripts need: their common options, the target, and shared libraries."""

import argparse
import contextlib
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from einsmith import targets
from einsmith.build import library, pipeline
from einsmith.build.choice import default_targets
from einsmith.build.testing_tools import link
from einsmith.build.toolchain import Toolchain
from einsmith.build.tuning import running_target
from einsmith.errors import InputError
from einsmith.targets import Target

T = TypeVar("T")


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="by default, the best that this CPU runs")
    parser.add_argument("-o", dest="out", type=Path, metavar="DIR", help="keep the build here")
    stage = parser.add_mutually_exclusive_group()
    stage.add_argument("--build-only", action="store_true", help="build in DIR, and time nothing")
    stage.add_argument("--run-only", action="store_true", help="time what was built in DIR")


@contextlib.contextmanager
def built(
    options: argparse.Namespace, build: Callable[[Target, Path], T]
) -> Iterator[tuple[str, Path, T]]:
    """The target's name, the folder and the result of `build`, from this run or an earlier one."""
    if (options.build_only or options.run_only) and not options.out:
        sys.exit("--build-only and --run-only need -o DIR")
    with tempfile.TemporaryDirectory() as scratch:
        out = (options.out or Path(scratch)).resolve()
        record = out / "built.pickle"
        if not options.run_only:
            target = _target(options.target)
            out.mkdir(parents=True, exist_ok=True)
            record.unlink(missing_ok=True)
            record.write_bytes(pickle.dumps((target.label, build(target, out))))
        elif not record.exists():
            sys.exit(f"nothing was built in {out}")
        label, result = pickle.loads(record.read_bytes())
        yield label, out, result


def _target(text: str | None) -> Target:
    toolchain = Toolchain.from_environment()
    name = targets.spelt(text) if text else None
    if text and name not in targets.known():
        sys.exit(f"there is no target {text}")
    wanted = [targets.known()[name]] if name else default_targets(toolchain)
    try:
        return running_target(wanted, toolchain)
    except InputError as error:
        sys.exit(str(error))


def compile_shared(inputs: Sequence[Path], shared: Path) -> None:
    link(Toolchain.from_environment(), inputs, shared, ["-O2", "-fPIC", "-shared", "-lm"])


def build_table(text: str, target: Target, folder: Path) -> None:
    """As `einsmith build --shared`, but with no lower level to fall back on."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "table.toml").write_text(text)
    read = pipeline.read(folder / "table.toml")
    library.build(read, [target], Toolchain.from_environment(), folder, shared=True)


def duration(seconds: float) -> str:
    unit, scale = next(
        x for x in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= x[1]
    )
    return f"{float(f'{seconds / (scale or 1e-9):.3g}'):g} {unit}"
