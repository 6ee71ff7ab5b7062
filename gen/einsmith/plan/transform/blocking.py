"""Cut a problem into blocks, so that its scratch is bounded or its operands stay in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from einsmith.plan.ir.loops import each, repeat
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.steps import Block, Let, Loop, Schedule, Scope, Scratch, Solve

BLOCK = 64  # the extent of a block along each letter, where nothing else decides it


def blocked(problem: Problem, letter: str, size: int, solve: Solve) -> Schedule:
    """Solve `size` indices of one letter at a time. A summed one needs a resumable problem."""
    if ahead := problem.ahead_of(letter):
        return each(problem, ahead, solve)
    extent, counter = problem.extents[letter], problem.fresh(f"block_{letter}")
    steps: Callable[[], Block]
    if isinstance(extent, int):
        size = next((n for n in range(size, size // 2, -1) if extent % n == 0 == n % 8), size)
        whole, left = divmod(extent, size)
        inner = solve(problem.part(letter, variable(counter) if whole > 1 else 0, size))

        def steps() -> Block:
            rest = solve(problem.part(letter, extent - left, left)).steps() if left else ()
            return repeat(counter, 0, whole, size, lambda _: inner.steps()) + rest

    else:
        length = problem.fresh(f"count_{letter}")
        part = problem.part(letter, variable(counter), variable(length) if size > 1 else 1, size)
        inner = solve(part)

        def steps() -> Block:
            clamp = (Let(length, "smaller", extent - variable(counter), size),) if size > 1 else ()
            return (Loop(counter, 0, extent, size, clamp + inner.steps()),)

    cycles = inner.cycles * problem.typical([letter]) / size
    return Schedule(f"blocks of {size} along {letter}; {inner.label}", cycles, steps)


def shrunk(
    problem: Problem, letters: Sequence[str], most: int, solve: Solve, long: int = 4 * BLOCK
) -> Schedule:
    """One more level of blocks, towards `letters` spanning at most `most` elements.

    Room is left for up to `long` indices of each other letter.
    """
    unbounded = [x for x in letters if problem.bound(x) is None]
    letter = unbounded[0] if unbounded else max(letters, key=lambda x: problem.typical([x]))
    others = 1
    for x in letters:
        others *= 1 if x == letter else min(problem.bound(x) or BLOCK, long)
    size = max(most // others, min(8, problem.typical([letter]) // 2) if len(unbounded) > 1 else 1)
    if others > most and not unbounded:
        size = max(1, min(BLOCK, problem.typical([letter]) // 2))
    return blocked(problem, letter, min(size, (problem.bound(letter) or most + 1) - 1), solve)


def temporary(problem: Problem, name: str, letters: Sequence[str]) -> tuple[Scratch, View]:
    """Scratch for sums over these bounded letters, outermost first."""
    room: dict[str, Number] = {x: problem.typical([x]) for x in letters}
    view = View(
        problem.fresh(name), problem.accumulator, dense_strides(letters, room), scratch=True
    )
    return Scratch(view.pointer, view.dtype, problem.typical(letters)), view


def staged(problem: Problem, solve: Solve, long: int = 4 * BLOCK) -> Schedule:
    """Sum first and finish afterwards, for a problem that is not resumable."""
    most = problem.scratch // 2 // problem.accumulator.size
    view, scratch = problem.output, []
    fits = problem.capacity(problem.free) <= most
    unread = problem.accumulate == 0 and all(v.pointer != view.pointer for v in problem.views[:-1])
    if fits or not (unread and view.dtype == problem.accumulator):
        if not fits:
            return shrunk(problem, problem.free, most, lambda part: staged(part, solve, long), long)
        declared, view = temporary(problem, "sums", problem.free)
        scratch.append(declared)
    summing = solve(replace(problem, output=view, accumulate=0, divisor=None, epilogue_ops=()))
    finishing = solve(
        replace(
            copy(view, problem.output, problem),
            work=problem.accumulator,
            accumulator=problem.accumulator,
            reduction=problem.reduction,
            accumulate=problem.accumulate,
            divisor=problem.divisor,
            epilogue_ops=problem.epilogue_ops,
        )
    )
    return Schedule(
        f"summed in {'scratch' if scratch else 'the output'}; {summing.label}",
        summing.cycles + finishing.cycles,
        lambda: (Scope((*scratch, *summing.steps(), *finishing.steps())),),
    )
