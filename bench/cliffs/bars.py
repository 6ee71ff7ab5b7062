"""Time the work on which one row could fall off a cliff, each beside a peer that it must match.

    .venv/bin/python bench/cliffs/bars.py [--target avx2] [--only 'ldl*']

The ratio is the peer's time over einsmith's, and the peers keep to the target's instruction set.
Eigen comes from the race, in the folder `shared` beside the checkout. The exit status is 1 if a
bar is missed.
"""

import argparse
import os
import subprocess
import sys
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(1, str(Path(__file__).resolve().parents[2] / "gen"))

from contest import FailureError, isolated
from tools import add_common_options, built, duration
from works import Work, hex8, permuted, separate_calls, solves

from einsmith.build.benchmark import cpu_name
from einsmith.targets import Target

WORKS: tuple[Work, ...] = (separate_calls, solves, hex8, permuted)
PATIENCE_SECONDS = 120
# For other targets, NumPy's OpenBLAS takes the best kernels that the CPU runs.
OPENBLAS_CORES = {"sse2": "Nehalem", "avx2": "Haswell", "avxvnni": "Haswell"}


def folder_of(work: Work, out: Path) -> Path:
    return out / work.__name__.rpartition(".")[2]


def build(names: list[str], target: Target, out: Path) -> dict[str, str]:
    """For each name, why it could not be built, or an empty text."""
    failures: dict[str, str] = {}
    for work in WORKS:
        if own := [name for name in work.NAMES if name in names]:
            folder_of(work, out).mkdir(exist_ok=True)
            failures |= dict.fromkeys(own, "") | work.build(own, target, folder_of(work, out))
    return failures


def report(work: Work, name: str, failure: str, out: Path, seconds: float) -> bool:
    """Print a line of the table, and return whether the bar is met."""
    try:
        if failure:
            raise FailureError(failure)
        run = partial(work.measure, name, folder_of(work, out), seconds)
        outcome = isolated(run, PATIENCE_SECONDS)
    except FailureError as error:
        print(f"| `{name}` | | | | | {work.BAR} | no | {error} |", flush=True)
        return False
    ratio = outcome.peer_seconds / outcome.seconds
    is_met = ratio >= work.BAR and outcome.within_limits
    cells = [f"`{name}`", duration(outcome.seconds), outcome.peer, duration(outcome.peer_seconds)]
    cells += [f"{ratio:.{2 if ratio >= 0.1 else 3}f}", str(work.BAR), "yes" if is_met else "no"]
    print(f"| {' | '.join([*cells, outcome.note])} |", flush=True)
    return is_met


def run_again(core: str | None, out: Path, options: argparse.Namespace) -> int:
    """Time in a new process, since OpenBLAS chooses its kernels when it is loaded."""
    environment = {x: y for x, y in os.environ.items() if x != "OPENBLAS_CORETYPE"}
    environment |= {"OPENBLAS_CORETYPE": core} if core else {}
    command = [sys.executable, __file__, "--run-only", "-o", str(out)]
    command += ["--seconds", str(options.seconds), "--only", *options.only]
    return subprocess.run(command, env=environment, check=False).returncode


def main() -> int:
    names = [name for work in WORKS for name in work.NAMES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_common_options(parser)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help=" ".join(names))
    parser.add_argument("--seconds", type=float, default=0.4, help="to time each line for")
    options = parser.parse_args()
    names = [name for name in names if any(fnmatch(name, x) for x in options.only)]
    with built(options, partial(build, names)) as (target, out, failures):
        if not (chosen := [(x, y) for x in WORKS for y in x.NAMES if y in names and y in failures]):
            parser.error("--only matches nothing that is built")
        if options.build_only:
            return 0
        core = OPENBLAS_CORES.get(target)
        if core != os.environ.get("OPENBLAS_CORETYPE"):
            return run_again(core, out, options)
        print(f"{cpu_name()}; {target}\n")
        print("| Work | einsmith | Peer | Peer's time | Ratio | Bar | Met | Note |")
        print("|---|---|---|---|---|---|---|---|")
        met = [report(work, name, failures[name], out, options.seconds) for work, name in chosen]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
