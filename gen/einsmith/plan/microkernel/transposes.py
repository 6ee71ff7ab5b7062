"""Copies whose source runs along another letter than the output: transpose in registers."""

from collections.abc import Callable, Iterator

from einsmith.plan.ir.loops import branch, nest, repeat
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Schedule,
    Scope,
    Solve,
    SplitLoop,
    Test,
    Value,
    Vector,
)
from einsmith.plan.machine.machine import Machine
from einsmith.plan.microkernel.ssa import SsaBlock

WRITTEN_OUT = 6  # patches up to which there is no loop, so that scratch can stay in registers


def candidates(problem: Problem, machine: Machine, fallback: Solve) -> Iterator[Schedule]:
    """`fallback` solves the problem when a run-time extent is less than one patch."""
    if (
        len(problem.inputs) != 1
        or problem.summed
        or problem.epilogue_ops
        or problem.accumulate != 0
    ):
        return
    source, output = problem.inputs[0], problem.output
    across = next((x for x in problem.free if source.runs_along(x)), None)
    lane = problem.innermost
    if across is None or lane is None or across == lane or lane not in source.strides:
        return
    for vector in machine.vectors(problem):
        fits = vector.lanes == output.padded or problem.typical([lane]) >= vector.lanes
        readable = machine.read_form(source, across, vector) != "lanes"
        if fits and readable and problem.work == problem.accumulator:
            yield _plan(problem, machine, fallback, vector, lane, across)
            if machine.target.wide_shuffle_cost <= 1 or output.padded:
                return


def _plan(
    problem: Problem, machine: Machine, fallback: Solve, vector: Vector, lane: str, across: str
) -> Schedule:
    outer = [x for x in problem.free if x not in (lane, across)]
    rows = min(vector.lanes, problem.typical([lane]))
    depth = vector.block
    if isinstance(problem.extents[across], int):
        depth = min(depth, problem.typical([across]))
    patches = ceil_div(problem.typical([lane]), rows) * ceil_div(problem.typical([across]), depth)

    def patch(here: Problem, skip: int = 0) -> Block:
        ssa = _patch(here, machine, vector, lane, across, rows, depth, skip)
        binds = (Bind("a", here.inputs[0]), Bind("out", here.output, writable=True))
        return (Scope(binds + tuple(step for step, _ in ssa.steps)),)

    def sweep(here: Problem) -> Block:
        few = patches <= WRITTEN_OUT
        return _clamped(here, lane, rows, few, lambda p, _: _clamped(p, across, depth, few, patch))

    def steps() -> Block:
        tests = [
            Test("at_least", problem.extents[lane], rows),
            Test("at_least", problem.extents[across], depth),
        ]
        return branch(tests, lambda: nest(problem, outer, sweep), lambda: fallback(problem).steps())

    cycles = _patch(problem, machine, vector, lane, across, rows, depth).work.cycles(machine.target)
    label = f"{vector} along {lane}, transposed in patches of {rows}x{depth}"
    return Schedule(label, cycles * patches * problem.typical(outer), steps)


def _clamped(
    problem: Problem, letter: str, size: int, few: bool, body: Callable[[Problem, int], Block]
) -> Block:
    """Cover a letter with pieces of `size`. The last overlaps, and `body` is told by how much."""
    extent, counter = problem.extents[letter], problem.fresh(f"i_{letter}")

    def piece(index: Number, overlap: int = 0) -> Block:
        return body(problem.at({letter: index}), overlap)

    if not isinstance(extent, int):
        bodies = ((size, piece(variable(counter))),)
        return (SplitLoop(counter, extent, bodies, piece(extent - size)),)
    whole, left = divmod(extent, size)
    if few:
        steps = tuple(step for n in range(whole) for step in piece(n * size))
    else:
        steps = repeat(counter, 0, whole, size, piece)
    return steps + (piece(extent - size, size - left) if left else ())


def _patch(
    problem: Problem,
    machine: Machine,
    vector: Vector,
    lane: str,
    across: str,
    rows: int,
    depth: int,
    skip: int = 0,
) -> SsaBlock:
    """Turn `depth` elements of each of `rows` rows into `depth` vectors, less the first `skip`.

    Each 16-byte block is loaded from the row that it needs, so that no shuffle crosses blocks.
    """
    source, output = problem.inputs[0], problem.output
    ssa, block, narrow = SsaBlock(machine), vector.block, Vector(vector.dtype, 16)
    form = machine.read_form(source, across, narrow)

    def load(row: int) -> Value:
        index = min(row, rows - 1) * source.strides[lane]
        return ssa.read("a", source, form, narrow, index, depth if depth < block else None)

    made: dict[tuple[int, int], Value] = {}

    def value(stage: int, index: int) -> Value:
        """Each stage interleaves vector n with vector n + block / 2, low lanes then high."""
        if stage == 1:
            return ssa.join([load(index + start) for start in range(0, vector.lanes, block)])
        if (stage, index) not in made:
            first, second = (value(stage // 2, index // 2 + n) for n in (0, block // 2))
            base = index % 2 * block // 2
            order = [
                start + base + n // 2 + n % 2 * vector.lanes
                for start in range(0, vector.lanes, block)
                for n in range(block)
            ]
            made[stage, index] = ssa.shuffle(first, second, order)
        return made[stage, index]

    epilogue = machine.epilogue(problem, lane, vector.width)
    results = {index: value(block, index) for index in range(skip, depth)}
    for index, result in results.items():
        ssa.store(result, output, epilogue, index * output.strides[across], vector.lanes)
    return ssa
