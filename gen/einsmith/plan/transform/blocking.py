"""Cut a problem into blocks, so that its scratch is bounded or its operands stay in the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from einsmith.plan.ir.loops import each, repeat
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.roles import roles
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Let, Loop, Scratch
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cpu import Cpu
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver


def blocked(problem: Problem, letter: str, size: int, solve: Solve) -> Schedule:
    """Solve `size` indices of one letter at a time. A summed one needs a resumable problem."""
    if ahead := problem.ahead_of(letter):
        return each(problem, ahead, solve)
    extent, counter = problem.extents[letter], problem.fresh(f"block_{letter}")
    if isinstance(extent, int):
        size = next((n for n in range(size, size // 2, -1) if extent % n == 0 == n % 8), size)
        whole, left = divmod(extent, size)
        inner = solve(problem.part(letter, variable(counter) if whole > 1 else 0, size))
        body = repeat(counter, 0, whole, size, lambda _: (inner,))
        body += (solve(problem.part(letter, extent - left, left)),) if left else ()
    else:
        length = problem.fresh(f"count_{letter}")
        part = problem.part(letter, variable(counter), variable(length) if size > 1 else 1, size)
        inner = solve(part)
        clamp = (Let(length, "smaller", extent - variable(counter), size),) if size > 1 else ()
        body = (Loop(counter, 0, extent, size, (*clamp, inner)),)
    cycles = inner.cycles * problem.typical([letter]) / size
    return Schedule("blocking", {"along": letter, "size": size}, (inner,), cycles, body)


def shrunk(
    problem: Problem,
    letters: Sequence[str],
    most: int,
    solve: Solve,
    long: int = 4 * heuristics.DEFAULT_BLOCK,
) -> Schedule:
    """One more level of blocks, towards `letters` spanning at most `most` elements.

    Room is left for up to `long` indices of each other letter.
    """
    unbounded = [x for x in letters if problem.bound(x) is None]
    letter = unbounded[0] if unbounded else max(letters, key=lambda x: problem.typical([x]))
    others = 1
    for x in letters:
        others *= 1 if x == letter else min(problem.bound(x) or heuristics.DEFAULT_BLOCK, long)
    size = max(most // others, min(8, problem.typical([letter]) // 2) if len(unbounded) > 1 else 1)
    if others > most and not unbounded:
        size = max(1, min(heuristics.DEFAULT_BLOCK, problem.typical([letter]) // 2))
    return blocked(problem, letter, min(size, (problem.bound(letter) or most + 1) - 1), solve)


def temporary(problem: Problem, name: str, letters: Sequence[str]) -> tuple[Scratch, View]:
    """Scratch for sums over these bounded letters, outermost first."""
    room: dict[str, Number] = {x: problem.typical([x]) for x in letters}
    view = View(
        problem.fresh(name), problem.accumulator, dense_strides(letters, room), scratch=True
    )
    return Scratch(view.pointer, view.dtype, problem.typical(letters)), view


def staged(problem: Problem, solve: Solve, long: int = 4 * heuristics.DEFAULT_BLOCK) -> Schedule:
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
    whole = in_turn(
        [summing, finishing],
        summing.under("separate epilogue", sums_in="scratch" if scratch else "the output"),
    )
    return whole.after(*scratch)


def peeled_columns(problem: Problem, solve: Solver, _: Schedule) -> Iterator[Schedule]:
    """Compute a product's last column or two apart, where they would cost a whole vector."""
    lane, vectors = problem.innermost, solve.machine.vectors(problem)
    extent = problem.extent(lane)
    if not (lane and vectors and isinstance(extent, int) and roles(problem)):
        return
    lanes = vectors[0].lanes
    left = extent % lanes
    if extent > lanes and 0 < left <= lanes // 4 and problem.typical(problem.summed) >= lanes:
        main = solve.tiled(problem.part(lane, 0, extent - left))
        rest = solve.tiled(problem.part(lane, extent - left, left))
        cycles = main.cycles + solve.machine.cpu.second_pass_factor * rest.cycles
        yield Schedule(
            "column peeling", {"along": lane, "columns": left}, (main, rest), cycles, (main, rest)
        )


Cut = tuple[str, int]  # a letter, and the extent of a block along it


def leaves_the_cache(problem: Problem, machine: Machine) -> bool:
    """Whether tiles would walk across an operand that is too large for the cache."""
    return _cut(problem, machine) is not None


def cache_blocks(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    if cut := _cut(problem, solve.machine):
        yield blocked(problem, *cut, solve)


def _cut(problem: Problem, machine: Machine) -> Cut | None:
    lane = problem.innermost
    if lane is None or not machine.vectors(problem):
        return None
    l1, cpu = machine.target.l1_bytes // problem.work.size, machine.cpu
    return (
        _squares(problem, lane, l1)
        or _panels(problem, lane, l1, cpu)
        or _streams(problem, lane, l1, cpu)
    )


def _squares(problem: Problem, lane: str, l1: int) -> Cut | None:
    """A transpose goes by squares, so that both sides use whole cache lines."""
    for view in problem.inputs:
        along = next((x for x in problem.free if view.runs_along(x) and x != lane), None)
        if along and lane in view.strides and problem.capacity([along, lane]) > l1:
            for letter in (along, lane):
                if problem.capacity([letter]) > heuristics.DEFAULT_BLOCK:
                    return letter, heuristics.DEFAULT_BLOCK
    return None


def _panels(problem: Problem, lane: str, l1: int, cpu: Cpu) -> Cut | None:
    """A tall product goes by panels of rows, which stay in the cache from one strip to the next."""
    found = roles(problem)
    strips = 12 * 8 < problem.capacity([lane]) * problem.work.size < float("inf")
    if found and strips and problem.capacity([found.m]) > 2 * cpu.row_block:
        rows = problem.capacity([found.m]) * (problem.typical([lane]) + problem.typical([found.k]))
        if rows > 8 * l1:
            return found.m, cpu.row_block
    return None


def _streams(problem: Problem, lane: str, l1: int, cpu: Cpu) -> Cut | None:
    """A sum down the columns of a wide matrix goes by a few whole rows at a time."""
    wide = problem.capacity([lane]) * problem.work.size > 1024
    if not (wide and problem.resumable) or roles(problem):
        return None
    for view in problem.inputs:
        for letter in reversed(problem.summed):
            walks_down = view.runs_along(lane) and letter in view.strides
            deep = problem.capacity([letter]) > 2 * cpu.blocked_streams
            if walks_down and deep and problem.capacity([letter, lane]) > 4 * l1:
                return letter, cpu.blocked_streams
    return None
