"""What the hunter found for each row, and the report of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from prepared import LOOP, ROW, STEPS
from row import Row
from tools import duration

CLIFF, LEVEL = 0.8, 0.95
_PERCENTILES = (0, 1, 5, 10, 25, 50, 75, 90, 100)


@dataclass(frozen=True)
class Finding:
    row: Row
    seconds: Mapping[str, float] = field(default_factory=dict)  # of the row and of its peers
    failure: str = ""  # why there are none

    @property
    def ratio(self) -> float:
        """The faster peer's time over the row's; 0 for a failure."""
        return min((self.against(x) for x in (LOOP, STEPS) if x in self.seconds), default=0)

    def against(self, peer: str) -> float:
        return self.seconds[peer] / self.seconds[ROW]


def print_rows(findings: Sequence[Finding]) -> None:
    print(f"{'ratio':>6} {'loop':>6} {'steps':>6} {'time':>8}  {'kind':17}  row")
    for one in findings:
        if one.failure:
            print(f"{one.failure.split()[0].rstrip(':'):>29}  {one.row.kind:17}  {one.row.line}")
            print(f"{'':50}{one.failure}")
            continue
        peers = (
            f"{one.against(x):6.2f}" if x in one.seconds else f"{'-':>6}" for x in (LOOP, STEPS)
        )
        figures = f"{one.ratio:6.2f} {' '.join(peers)} {duration(one.seconds[ROW]):>8}"
        print(f"{figures}  {one.row.kind:17}  {one.row.line}")


def print_distribution(findings: Sequence[Finding]) -> None:
    timed = [x for x in findings if not x.failure]
    headings = ["worst", *(f"{x}%" for x in _PERCENTILES[1:-1]), "best", "geomean"]
    _heading("Against", "rows", *headings, f"under {CLIFF}", f"under {LEVEL}")
    for label, ratios in (
        ("the faster", [x.ratio for x in timed]),
        ("the plain loop", [x.against(LOOP) for x in timed]),
        ("the steps", [x.against(STEPS) for x in timed if STEPS in x.seconds]),
    ):
        if ratios:
            ratios.sort()
            marks = [ratios[round(x / 100 * (len(ratios) - 1))] for x in _PERCENTILES]
            _line(label, len(ratios), *marks, geometric_mean(ratios), *_under(ratios))

    _heading("Kind", "rows", "failed", "worst", "median", f"under {CLIFF}", f"under {LEVEL}")
    for kind in dict.fromkeys(x.row.kind for x in findings):
        count = sum(x.row.kind == kind for x in findings)
        ratios = [x.ratio for x in timed if x.row.kind == kind]
        figures = (min(ratios), median(ratios)) if ratios else ("-", "-")
        _line(kind, count, count - len(ratios), *figures, *_under(ratios))
    counts = (
        f"{how}: {sum(x.failure.startswith(how) for x in findings)}"
        for how in ("refused", "crashed", "disagrees")
    )
    print(f"\n{len(findings)} rows; {', '.join(counts)}")


def _under(ratios: Sequence[float]) -> list[int]:
    return [sum(x < limit for x in ratios) for limit in (CLIFF, LEVEL)]


def _heading(*cells: str) -> None:
    print()
    _line(*cells)
    print("|---" * len(cells) + "|")


def _line(*cells: str | float) -> None:
    print(f"| {' | '.join(f'{x:.2f}' if isinstance(x, float) else str(x) for x in cells)} |")
