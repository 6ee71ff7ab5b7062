"""Build the loops and branches around tiles, leaving out those that sizes decide at build time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Block, Branch, Loop, SplitLoop, Test

Remainders = Literal["all", "halves", "ends"]
Runs = tuple[tuple[int, int], ...]  # (size, how many of that size), in order


def repeat(
    counter: str, start: int, count: int, step: int, body: Callable[[Number], Block]
) -> Block:
    """`body` at `count` positions from `start` on."""
    if count < 2:
        return body(start) if count else ()
    return (Loop(counter, start, start + count * step, step, body(variable(counter))),)


def nest(problem: Problem, letters: Sequence[str], body: Callable[[Problem], Block]) -> Block:
    """`body` for each index of `letters`, given the problem that starts there."""
    if not letters:
        return body(problem)
    counter = problem.fresh(f"i_{letters[0]}")
    inner = nest(problem.at({letters[0]: variable(counter)}), letters[1:], body)
    return (Loop(counter, 0, problem.extents[letters[0]], 1, inner),)


def each(problem: Problem, letter: str, solve: Solve) -> Schedule:
    """One index of a letter at a time, in order. A summed one needs a resumable problem."""
    letter = problem.ahead_of(letter) or letter
    counter = problem.fresh(f"i_{letter}")
    inner = solve(problem.part(letter, variable(counter), 1))
    loop = Loop(counter, 0, problem.extents[letter], 1, (inner,))
    cycles = inner.cycles * problem.typical([letter])
    return replace(inner.under("loop", along=letter), cycles=cycles, body=(loop,))


def even_runs(total: int, most: int) -> Runs:
    """`total` in the fewest pieces of at most `most`, as alike as can be, the smaller first."""
    pieces = ceil_div(total, most)
    size, larger = divmod(total, pieces)
    return tuple(run for run in ((size, pieces - larger), (size + 1, larger)) if run[1])


def step_sizes(most: int, remainders: Remainders = "halves") -> list[int]:
    """The steps of a main loop and its remainders: `most`, then all, powers of two, or 1."""
    kept = {"all": range(most), "halves": (1, 2, 4, 8), "ends": (1,)}[remainders]
    return [most, *(n for n in range(most - 1, 0, -1) if n in kept)]


def cover(
    problem: Problem,
    letter: str | None,
    most: int,
    body: Callable[[Problem, int], Block],
    remainders: Remainders = "halves",
) -> Block:
    """Cover a letter with pieces of at most `most`. `body` gets each one's start and size."""
    if letter is None:
        return body(problem, 1)
    extent, counter = problem.extents[letter], problem.fresh(f"i_{letter}")
    if not isinstance(extent, int):
        here = problem.at({letter: variable(counter)})
        bodies = tuple((size, body(here, size)) for size in step_sizes(most, remainders))
        # Two tiles of middle height are faster than a tall one and a very low one.
        reserves = (most + (most + 1) // 2, *(2 * n - 1 if n > 2 else n for n, _ in bodies[1:]))
        return (SplitLoop(counter, extent, bodies, (), reserves if remainders == "all" else ()),)
    steps: Block = ()
    start = 0
    for size, count in even_runs(extent, most):

        def piece(index: Number, size: int = size) -> Block:
            return body(problem.at({letter: index}), size)

        steps += repeat(counter, start, count, size, piece)
        start += size * count
    return steps


def branch(tests: Iterable[Test], body: Block, otherwise: Block = ()) -> Block:
    """`body` if all the tests hold, else `otherwise`."""
    return lazy_branch(tests, lambda: body, lambda: otherwise)


def lazy_branch(
    tests: Iterable[Test], body: Callable[[], Block], otherwise: Callable[[], Block] = tuple
) -> Block:
    """The same, without making a block that the sizes rule out."""
    open_tests = []
    for test in dict.fromkeys(tests):
        if not (isinstance(test.left, int) and isinstance(test.right, int)):
            open_tests.append(test)
        elif test.relation == "divides":
            if test.right % test.left:
                return otherwise()
        elif test.left < test.right or (test.relation == "equal" and test.left != test.right):
            return otherwise()
    return (Branch(tuple(open_tests), body(), otherwise()),) if open_tests else body()
