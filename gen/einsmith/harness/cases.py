"""Choose the sizes at which a kernel is tested. This knows nothing of how kernels are planned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from math import prod
from zlib import crc32

from einsmith.harness import layout
from einsmith.harness.cost import least_effort, work
from einsmith.harness.layout import Sizes, largest_operand
from einsmith.model.kernel import Kernel
from einsmith.model.matrices import MATRIX_FUNCTIONS

# Every remainder of a tile's rows, then each side of the widths of 1 to 4 vectors, and primes.
EDGES = (
    *range(1, 18),
    *(width + step for width in (24, 32, 48, 64, 96, 128, 192, 256) for step in (-1, 0, 1)),
    *(19, 20, 28, 37, 40, 56, 67, 80),
)
_BESIDE_AN_EDGE = (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 15, 16, 17, 19, 24, 31, 32, 33, 37, 67)
_PAST_A_BLOCK = (1031, 1061, 1033, 1049)  # blocks are at most 1024 along any letter
_PAST_TWO_BLOCKS = 2083
_ALL_LARGE = (211, 157, 263, 173, 199, 151)
_PADDINGS = (0, 1, 3, 5, 16, 23)  # beyond the least that a run-time stride can be

_KERNEL_WORK = 1 << 28  # operations, in all of a kernel's cases together
_EDGE_WORK = 1 << 16  # in one small case
_LARGE_WORK = 1 << 24  # in one large case
_STAGED_WEIGHT = 32  # of an operation that the reference cannot sample, in each of those three
_MOST_ELEMENTS = 1 << 22  # in one operand, where there is a choice
_KERNEL_EFFORT = 1 << 22  # terms of the reference, for each kind of data


@dataclass(frozen=True)
class Case:
    """One choice of sizes and strides at which to test a kernel."""

    sizes: tuple[int, ...]  # by size_slots
    work: int  # roughly, the operations of one call
    effort: int  # terms that the reference may evaluate for one set of data
    least_effort: int = 0  # those that it must, in loops and for matrix functions


def cases(kernel: Kernel, members: Sequence[Kernel] = ()) -> list[Case]:
    """The cases of `kernel`, cheapest first. A family's entry is also given its `members`."""
    least = layout.least_arguments(kernel)
    chosen: dict[tuple[int, ...], tuple[int, int]] = {}  # the work and the least effort

    def choose(wanted: Sizes, budget: int | None = None) -> int:
        wanted = wanted if budget is None else upright(kernel, wanted)
        arguments = layout.fitted(kernel, {x: max(wanted[x], least[x]) for x in least})
        paddings = (_pick(_PADDINGS, *arguments.values(), len(chosen), n) for n in count())
        sizes, cost = layout.case_sizes(kernel, arguments, paddings), _cost(kernel, arguments)
        too_large = largest_operand(kernel, arguments) > 4 * _MOST_ELEMENTS
        if sizes in chosen or (budget is not None and (cost > budget or too_large)):
            return 0
        chosen[sizes] = work(kernel, arguments), least_effort(kernel, arguments)
        return cost

    for arguments in _essential(kernel, members):
        choose(arguments)
    for candidates in (_small(kernel), _large(kernel)):
        budget = _KERNEL_WORK // 2
        for arguments in candidates:
            budget -= choose(arguments, budget)

    # Cheap cases are checked in full, and the others share what effort that leaves.
    found, effort = [], _KERNEL_EFFORT
    for done, (sizes, (cost, unsampled)) in enumerate(
        sorted(chosen.items(), key=lambda item: item[1])
    ):
        share = max(effort // (len(chosen) - done), _EDGE_WORK)
        found.append(Case(sizes, min(cost, 2**63), share, unsampled))
        effort -= min(cost, share)
    return found


def _cost(kernel: Kernel, arguments: Sizes) -> int:
    """What a case takes from the budgets."""
    return max(work(kernel, arguments), _STAGED_WEIGHT * least_effort(kernel, arguments))


def upright(kernel: Kernel, arguments: Sizes) -> Sizes:
    """`arguments`, changed so that no matrix that must be tall is wide. One with a single row
    stays, to try the error."""
    found = dict(arguments)
    for made in kernel.formula.matrix_statements:
        rows, columns = (layout.extents(kernel, found)[x] for x in made.axes)
        if MATRIX_FUNCTIONS[made.function].is_square or not 1 < rows < columns:
            continue
        for letter, change in zip(made.axes, (columns - rows, rows - columns), strict=True):
            if argument := kernel.sizes[letter].follows:
                found[argument] += change
    return found


def unavoidable(kernel: Kernel) -> Sizes:
    """The arguments of the largest case that is tested however much memory it takes."""
    least = layout.least_arguments(kernel)
    return layout.fitted(kernel, {x: max(least[x], 2) for x in least})


def _essential(kernel: Kernel, members: Sequence[Kernel]) -> Iterator[Sizes]:
    """Cases that no budget removes."""
    letters = kernel.size_arguments
    for size in (0, 1, 2):
        yield dict.fromkeys(letters, size)
    if kernel.stride_arguments and not letters:
        yield from [{}] * 3  # each gets other strides
    for number, member in enumerate(members):
        free = {x: _pick(_BESIDE_AN_EDGE[:12], x, number) for x in member.size_arguments}
        yield layout.extents(member, free)


def _small(kernel: Kernel) -> Iterator[Sizes]:
    """Cases for remainder loops: each letter at 0 and at all EDGES, with the others varied."""
    letters = kernel.size_arguments
    yield dict.fromkeys(letters, 3)
    for letter in letters:
        yield _fit(kernel, dict.fromkeys(letters, 5) | {letter: 0}, [letter], _EDGE_WORK)
        yield _fit(kernel, dict.fromkeys(letters, 35) | {letter: 0}, [letter], _EDGE_WORK)
    # The sizes likeliest to find a fault come first, in case the budget runs out.
    for edge in sorted(EDGES, key=lambda size: (size not in (7, 17, 33, 67), size)):
        for letter in letters:
            wanted = {x: _pick(_BESIDE_AN_EDGE, x, letter, edge) for x in letters}
            yield _fit(kernel, wanted | {letter: edge}, [letter], _EDGE_WORK)
    for size in (4, 8, 16, 32, 64):
        yield _fit(kernel, dict.fromkeys(letters, size), [], 4 * _EDGE_WORK)


def _large(kernel: Kernel) -> Iterator[Sizes]:
    """Sizes that cross cache blocks, and at which threads pay."""
    letters = kernel.size_arguments
    for summed, most in kernel.fast_path.most_terms if kernel.fast_path else ():
        # A sum that is too long for the fast path.
        letter = next(filter(None, (kernel.sizes[x].follows for x in summed)))
        fixed = prod(kernel.sizes[x].offset for x in summed if not kernel.sizes[x].follows)
        longest = dict.fromkeys(letters, 2) | {letter: most // fixed + 1}
        yield _fit(kernel, longest, [letter], _LARGE_WORK)
    every = {x: _ALL_LARGE[i % len(_ALL_LARGE)] for i, x in enumerate(letters)}
    yield _fit(kernel, every, [], _LARGE_WORK)
    for letter in letters:
        others = {x: _pick((37, 41, 53, 67), x, letter) for x in letters}
        for size, limit in ((_PAST_A_BLOCK[0], _LARGE_WORK // 4), (_PAST_TWO_BLOCKS, 1 << 19)):
            yield _fit(kernel, others | {letter: size}, [letter], limit)
    if letters and (kernel.threads or len(letters) == 1):
        # With few letters, no case above is large enough to start threads or leave the caches.
        vast = dict.fromkeys(letters, 1 << 22 | 37)
        yield _fit(kernel, vast, [], _LARGE_WORK if kernel.threads else _LARGE_WORK // 64)
    for number, pair in enumerate(list(combinations(letters, 2))[-3:]):
        large = {x: _PAST_A_BLOCK[(number + i) % 4] for i, x in enumerate(pair)}
        yield _fit(kernel, dict.fromkeys(letters, 19) | large, pair, _LARGE_WORK * 3 // 4)


def _fit(kernel: Kernel, wanted: Sizes, kept: Sequence[str], limit: int) -> Sizes:
    """`wanted`, with the largest sizes outside `kept` cut until the work is within `limit`."""
    sizes = dict(wanted)
    while _cost(kernel, sizes) > limit or largest_operand(kernel, sizes) > _MOST_ELEMENTS:
        letter = max((x for x in sizes if x not in kept), key=sizes.__getitem__, default=None)
        if letter is None or sizes[letter] <= 2:
            break
        sizes[letter] = sizes[letter] * 2 // 3 | (sizes[letter] > 5)
    return sizes


def _pick(choices: Sequence[int], *seed: str | int) -> int:
    return choices[crc32(repr(seed).encode()) % len(choices)]
