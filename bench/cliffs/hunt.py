"""Hunt for cliffs: time random everyday rows beside their plain loops and their own steps.

    .venv/bin/python bench/cliffs/hunt.py --seed 1 --rows 500 [--target avx2]

The plain loops are those of `einsmith bench`. The steps are the same work as separate rows, with
the temporaries as operands. A ratio is the peer's time over the row's, and the faster peer counts.
A row under 0.95 is timed again after all the others, and each contender keeps its better time.
Every peer's answer is checked, except that of a loop so long that it does only part of the work.
The exit status is 1 if a row fails or is under 0.8.
"""

import argparse
import os
import sys
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(1, str(Path(__file__).resolve().parents[2] / "gen"))

import batches
import everyday
import timing
from contest import FailureError, isolated
from findings import CLIFF, LEVEL, Finding, print_distribution, print_rows
from prepared import Prepared
from row import Row, table
from tools import add_common_options, built

from einsmith.build.benchmark import cpu_name
from einsmith.targets import Target

PATIENCE_SECONDS = 10


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--rows", type=int, default=100, metavar="N", help="how many to draw")
    kinds = everyday.KINDS
    add("--kind", choices=kinds, metavar="KIND", help=f"draw only this one: {' '.join(kinds)}")
    add("--only", nargs="+", metavar="GLOB", help="of those drawn, just these names or kinds")
    add_common_options(parser)
    add("--seconds", type=float, default=0.02, help="to time each row for")
    add("--worst", type=int, metavar="N", help="print, and write, only so many rows")
    add("--table", type=Path, metavar="FILE", help="write the rows for `einsmith bench`")
    add("--draw-only", action="store_true", help="print the rows as a table, and stop")
    return parser.parse_args()


def chosen(rows: list[Row], globs: list[str] | None) -> list[Row]:
    found = [x for x in rows if any(fnmatch(x.name, y) or x.kind == y for y in globs or ["*"])]
    return found or sys.exit("there is no such row")


def measure(row: Row, prepared: Prepared | str, out: Path, seconds: float) -> Finding:
    if isinstance(prepared, str):
        return Finding(row, failure=prepared)
    try:
        work = partial(timing.measure, prepared, out, seconds)
        return Finding(row, isolated(work, PATIENCE_SECONDS + seconds))
    except FailureError as failure:
        return Finding(row, failure=str(failure))


def confirmed(first: Finding, prepared: Prepared | str, out: Path, seconds: float) -> Finding:
    if first.failure or first.ratio >= LEVEL:
        return first
    second = measure(first.row, prepared, out, seconds)
    best = {name: min(x, first.seconds[name]) for name, x in second.seconds.items()}
    return Finding(first.row, best, second.failure)


def main() -> int:
    options = parse_options()

    def drawn() -> list[Row]:
        rows = [everyday.draw(options.seed, n, options.kind) for n in range(options.rows)]
        return chosen(rows, options.only)

    def build(target: Target, out: Path) -> tuple[int, list[Row], batches.Built]:
        rows = drawn()
        return options.seed, rows, batches.build(rows, target, out)

    if options.draw_only:
        print(table("everyday", drawn()), end="")
        return 0
    with built(options, build) as (target, out, (seed, rows, prepared)):
        if options.build_only:
            return 0
        rows, seconds = chosen(rows, options.only), options.seconds
        findings = [measure(x, prepared[x.name], out, seconds) for x in rows]
        findings = [confirmed(x, prepared[x.row.name], out, seconds) for x in findings]
    findings.sort(key=lambda x: x.ratio)
    print(f"{cpu_name()}; {target}; seed {seed}\n")
    print_rows(findings[: options.worst])
    print_distribution(findings)
    if options.table:
        timed = [x.row for x in findings if not x.failure.startswith("refused")]
        options.table.write_text(table("everyday", timed[: options.worst]))
    return 0 if findings[0].ratio >= CLIFF else 1


if __name__ == "__main__":
    sys.exit(main())
