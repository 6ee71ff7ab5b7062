"""Share a problem among threads, in chunks that its sizes alone decide."""

from dataclasses import dataclass

from einsmith.plan.constants.window import has_memory
from einsmith.plan.gemm import driver
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.roles import roles
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Block, Deferred, Invoke, Let, Loop, Routine, Scope, Test
from einsmith.plan.machine import heuristics


def plan(problem: Problem, name: str, solve: Solve) -> Schedule:
    """`name` is for the routine that does one chunk."""
    found = roles(problem)
    letters, grain = problem.free, heuristics.CHUNK_ROWS
    if found and driver.is_large(problem, found):
        letters, grain = [x for x in letters if x not in (found.m, found.n)], 1
        if not letters and problem.resumable:
            return solve(problem)
        letters, grain = (letters, grain) if letters else ([found.m], heuristics.CHUNK_GEMM_ROWS)
    total = product(problem.extents.values())
    if (
        not letters
        or problem.output.indexing.serial
        or (isinstance(total, int) and total < heuristics.PARALLEL_TERMS)
    ):
        return solve(problem)
    letter = max(letters, key=lambda x: min(problem.typical([x]), 4 * heuristics.CHUNK_ROWS))
    if problem.output.runs_along(letter) and not any(
        view.runs_along(x)
        for view in problem.inputs
        for x in problem.summed
        if letter in view.strides
    ):
        grain = heuristics.CHUNK_COLUMNS
    elif (
        grain == heuristics.CHUNK_ROWS
        and problem.typical(set(problem.free) - {letter}) >= 4 * heuristics.CHUNK_COLUMNS
    ):
        grain = 1
    each = product(e for x, e in problem.extents.items() if x != letter)
    chunks = Chunks(name, letter, problem.extents[letter], grain, each, problem.fresh("chunk"))
    part = problem.part(letter, variable(chunks.start), variable(chunks.length))
    inner = solve(part)
    views = [x for view in problem.views for x in (*view.indexing.indices, view) if has_memory(x)]
    return chunks.schedule(inner, views, {problem.output.pointer}, part.variables())


@dataclass(frozen=True)
class Chunks:
    """A letter cut into chunks, each a multiple of `grain`, for a routine called `name`."""

    name: str
    letter: str
    extent: Number
    grain: int
    each: Number  # terms for one index of the letter; never 0
    start: str  # the routine's parameter for where its chunk starts

    @property
    def length(self) -> str:
        return f"{self.start}_length"

    @property
    def is_trifling(self) -> bool:
        total = self.extent * self.each
        return isinstance(total, int) and total < heuristics.PARALLEL_TERMS

    def schedule(
        self, inner: Schedule, views: list[View], written: set[str], numbers: set[str]
    ) -> Schedule:
        """Run `inner` for each chunk. It may use the pointers of `views`, and `numbers`."""
        body = (_ParallelLoop(self, inner, views, written, numbers),)
        return Schedule("threads", {"along": self.letter}, (inner,), inner.cycles, body)


@dataclass(frozen=True)
class _ParallelLoop(Deferred):
    chunks: Chunks
    inner: Schedule
    views: list[View]
    written: set[str]
    numbers: set[str]

    def outline(self) -> Block:
        chunks, views, written = self.chunks, self.views, self.written
        start, length, extent, grain = chunks.start, chunks.length, chunks.extent, chunks.grain
        names = sorted(self.numbers | {start, length})
        pointers = sorted(
            {v.pointer: v.dtype for v in views}.items(), key=lambda p: p[0] in written
        )
        note = f"One thread's chunk along {chunks.letter}."
        *inputs, output = pointers
        routine = Routine(
            chunks.name,
            tuple(inputs),
            output,
            tuple(names),
            self.inner.steps(),
            note,
            frozenset(written),
        )
        passed = tuple(View(pointer, dtype, {}) for pointer, dtype in pointers)

        def run(first: Number, count: Number) -> Block:
            given = {start: first, length: count}
            return (Invoke(routine, passed, tuple(given.get(x, variable(x)) for x in names)),)

        # Enough work to be worth a call, and no more chunks than keep every thread busy.
        setup: Block = ()
        size: Number = grain
        for let in (
            Let(f"{start}_grains", "quotient", heuristics.CHUNK_TERMS, grain * chunks.each),
            Let(f"{start}_share", "quotient", extent, heuristics.MOST_CHUNKS * grain),
        ):
            if isinstance(let.left, int) and isinstance(let.right, int):
                size += grain * (let.left // let.right)
            else:
                setup, size = (*setup, let), size + grain * variable(let.name)
        clamp = Let(length, "smaller", extent - variable(start), size)
        loop = Loop(start, 0, extent, size, (clamp, *run(variable(start), variable(length))), True)
        worthwhile = [
            Test("product_reaches", extent * chunks.each, heuristics.PARALLEL_TERMS),
            Test("at_least", extent, size + 1),
        ]
        return (Scope(setup + branch(worthwhile, (loop,), run(0, extent))),)
