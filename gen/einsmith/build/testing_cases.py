"""How much of the vectors to run, on machines far slower than the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.harness.cases import Case
from einsmith.harness.emit.test_program import Subject


@dataclass(frozen=True)
class Pace:
    work: int  # operations in all the cases of a kernel
    effort: int  # terms of the reference in all of them, for each kind of data


EMULATED = Pace(1 << 25, 1 << 19)
BOARD = Pace(1 << 22, 1 << 17)  # floats may take a hundred instructions each


def slowed(subjects: Sequence[Subject], pace: Pace) -> list[Subject]:
    return [replace(subject, cases=_cheapest(subject.cases, pace)) for subject in subjects]


def _cheapest(cases: Sequence[Case], pace: Pace) -> list[Case]:
    """They come cheapest first. The first stays, whatever it costs."""
    kept: list[Case] = []
    work = 0
    for case in cases:
        work += case.work
        if work <= pace.work or not kept:
            kept.append(case)
    found, effort = [], pace.effort
    for done, case in enumerate(kept):
        share = min(case.effort, effort // (len(kept) - done))
        found.append(replace(case, effort=share))
        effort -= min(case.work, share)
    return found
