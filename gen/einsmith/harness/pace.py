"""Cut a kernel's test cases down to what an emulator or a board gets through in a few seconds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from einsmith.harness.cases import Case
from einsmith.harness.cost import work
from einsmith.harness.layout import extents
from einsmith.model.formula import Expression, Fold, Function, free_indices
from einsmith.model.functions import FUNCTIONS
from einsmith.model.kernel import Kernel

_SERIES_TERMS = 100  # what a function such as sin counts for, since its reference sums a series
_TYPICAL_SIZE = 32


@dataclass(frozen=True)
class Pace:
    """A cap on the testing of one kernel, for a machine far slower than the host."""

    work: int  # operations in all the cases of a kernel
    effort: int  # terms of the reference in all of them, for each kind of data

    def cases(self, kernel: Kernel, cases: Sequence[Case]) -> list[Case]:
        """Those that fit. They come cheapest first, and the first is always kept."""
        weight = _weight(kernel)
        kept: list[Case] = []
        total = least_effort = 0
        for case in cases:
            total += case.work * weight
            least_effort += case.least_effort * weight
            if (total <= self.work and least_effort <= self.effort) or not kept:
                kept.append(case)
        found, effort = [], self.effort // weight
        for done, case in enumerate(kept):
            share = max(min(case.effort, effort // (len(kept) - done)), 1)
            found.append(replace(case, effort=share))
            effort -= min(case.work, share)
        return found


EMULATED = Pace(1 << 25, 1 << 19)
BOARD = Pace(1 << 22, 1 << 17)  # floats may take a hundred instructions each


def _weight(kernel: Kernel) -> int:
    """How many plain operations one of the kernel's is worth, on average."""
    arguments = dict.fromkeys(kernel.size_arguments, _TYPICAL_SIZE)
    sizes = extents(kernel, arguments)
    calls = (x for statement in kernel.formula.statements for x in _series(statement.value))
    count = sum(prod(sizes[x] for x in free_indices(call)) for call in calls)
    return max(ceil(_SERIES_TERMS * count / max(work(kernel, arguments), count, 1)), 1)


def _series(node: Expression) -> Iterator[Function]:
    """The calls of functions that are not exact."""
    if isinstance(node, Function) and FUNCTIONS[node.name].ulps:
        yield node
    for argument in node.arguments if isinstance(node, Function | Fold) else ():
        yield from _series(argument)
