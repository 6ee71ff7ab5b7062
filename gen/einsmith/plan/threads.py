"""Share a problem among threads, in chunks that its sizes alone decide."""

from dataclasses import replace

from einsmith.plan import large
from einsmith.plan.known.window import has_memory
from einsmith.plan.loops import branch
from einsmith.plan.numbers import Number, product, variable
from einsmith.plan.problem import Problem
from einsmith.plan.roles import roles
from einsmith.plan.steps import Block, Invoke, Let, Loop, Plan, Routine, Scope, Solve, Test

PARALLEL_WORK = 1 << 17  # terms from which threads pay, where each term is a load from memory
CHUNK_WORK = 1 << 14
MOST_CHUNKS = 64
ROW_GRAIN, LANE_GRAIN = 16, 256  # a chunk's extent is a multiple, so that it holds whole tiles


def plan(problem: Problem, name: str, solve: Solve) -> Plan:
    """`name` is for the routine that does one chunk."""
    found = roles(problem)
    letters, grain = problem.free, ROW_GRAIN
    if found and large.is_large(problem, found):
        letters, grain = [x for x in letters if x not in (found.m, found.n)], 1
        if not letters and problem.resumable:
            return solve(problem)
        letters = letters or [found.m]
    total = product(problem.extents.values())
    if not letters or (isinstance(total, int) and total < PARALLEL_WORK):
        return solve(problem)
    letter = max(letters, key=lambda x: min(problem.typical([x]), 4 * ROW_GRAIN))
    if problem.output.runs_along(letter) and not any(
        view.runs_along(x)
        for view in problem.inputs
        for x in problem.summed
        if letter in view.strides
    ):
        grain = LANE_GRAIN
    elif problem.typical(x for x in problem.free if x != letter) >= 4 * LANE_GRAIN:
        grain = 1
    extent = problem.extents[letter]
    each = grain * product(e for x, e in problem.extents.items() if x != letter)

    start, length, grains, share = (
        problem.fresh(f"chunk{suffix}") for suffix in ("", "_length", "_grains", "_share")
    )
    part = problem.part(letter, variable(start), variable(length))
    inner = solve(part)

    def steps() -> Block:
        names = sorted(part.variables())
        views = [replace(view, offset=0) for view in problem.views if has_memory(view)]
        *inputs, output = ((view.pointer, view.dtype) for view in views)
        note = f"One thread's chunk along {letter}."
        routine = Routine(name, tuple(inputs), output, tuple(names), inner.steps(), note)

        def run(first: Number, count: Number) -> Block:
            given = {start: first, length: count}
            return (Invoke(routine, tuple(views), tuple(given.get(x, variable(x)) for x in names)),)

        # Enough work to be worth a call, and no more chunks than keep every thread busy.
        setup: Block = ()
        size: Number = grain
        for let in (
            Let(grains, "quotient", CHUNK_WORK, each),
            Let(share, "quotient", extent, MOST_CHUNKS * grain),
        ):
            if isinstance(let.left, int) and isinstance(let.right, int):
                size += grain * (let.left // let.right)
            else:
                setup, size = (*setup, let), size + grain * variable(let.name)
        clamp = Let(length, "smaller", extent - variable(start), size)
        loop = Loop(start, 0, extent, size, (clamp, *run(variable(start), variable(length))), True)
        worthwhile = [
            Test("product_reaches", total, PARALLEL_WORK),
            Test("at_least", extent, size + 1),
        ]
        return (Scope(setup + branch(worthwhile, lambda: (loop,), lambda: run(0, extent))),)

    return Plan(f"threads along {letter}; {inner.label}", inner.cycles, steps)
