"""Threads: a parallel loop over chunks of one letter. The sizes alone decide the chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from einsmith.plan.constants.window import has_memory
from einsmith.plan.gemm import contraction
from einsmith.plan.gemm.product import is_large
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, product, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.roles import roles
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import (
    Block,
    Deferred,
    Invoke,
    Let,
    Loop,
    Mark,
    Routine,
    Scope,
    Scratch,
    Test,
    WhenZero,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver


def plan(problem: Problem, name: str, solve: Solver) -> Schedule:
    """Share a problem among threads, if that pays. `name` is for the routine of one chunk."""
    if contraction.shares_among_threads(problem, solve.machine):
        whole = solve(problem)
        if _has_own_threads(whole):
            return whole
    gemm, letters, grain = roles(problem), problem.free, heuristics.CHUNK_ROWS
    rows: list[str] = []  # the letters of a large product's m, if it has several
    if gemm and is_large(problem, gemm):
        batch = [x for x in letters if x not in (gemm.m, gemm.n)]
        rows = [x for x in letters if batch and x not in problem.inputs[gemm.b].strides]
        letters, grain = (batch, 1) if batch else ([gemm.m], heuristics.CHUNK_GEMM_ROWS)
        if not batch and problem.resumable:
            # A constant b is packed for all its columns, so only the rows can then be shared.
            sides = [gemm.m] if problem.inputs[gemm.b].entries else [gemm.m, gemm.n]
            letters, whole = [x for x in sides if problem.capacity([x]) > grain], solve(problem)
            if _has_own_threads(whole):
                return whole
    if not letters or problem.output.indexing.serial or _too_few(product(problem.extents.values())):
        return solve(problem)
    letter = max(letters, key=lambda x: min(problem.typical([x]), 4 * heuristics.CHUNK_ROWS))
    moving = [view for view in problem.inputs if letter in view.strides]
    by_dot_products = any(view.runs_along(x) for view in moving for x in problem.summed)
    long_rows = problem.typical(set(problem.free) - {letter}) >= 4 * heuristics.CHUNK_COLUMNS
    if problem.output.runs_along(letter) and not by_dot_products:
        grain = heuristics.CHUNK_COLUMNS
    elif grain == heuristics.CHUNK_ROWS and long_rows:
        grain = 1
    elif letter in rows:
        ample = ceil_div(heuristics.CHUNK_PANEL_ROWS, problem.typical(set(rows) - {letter}))
        grain = min(ample, ceil_div(problem.typical([letter]), 2))
    terms = product(e for x, e in problem.extents.items() if x != letter)
    chunks = Chunks(name, letter, problem.extents[letter], grain, terms, problem.fresh("chunk"))
    bound = chunks.longest if letter in rows else None  # so that tiles run along a longer letter
    part = problem.part(letter, variable(chunks.start), variable(chunks.length), bound)
    inner = solve(part)
    views = [x for view in problem.views for x in (*view.indexing.indices, view) if has_memory(x)]
    return chunks.schedule(inner, views, {problem.output.pointer}, part.variables())


def _has_own_threads(schedule: Schedule) -> bool:
    """Whether it calls the GEMM driver's shared routine, which has a parallel loop. A large product
    may go to another strategy instead, as a convolution or a quantised layer does."""
    drivers = ("GEMM driver", "grouped GEMM driver")
    return any(x.strategy in drivers and not x.children for x in schedule.tree())


def _too_few(terms: Number) -> bool:
    return isinstance(terms, int) and terms < heuristics.PARALLEL_TERMS


@dataclass(frozen=True)
class Chunks:
    """A letter cut into chunks, each a multiple of `grain`, for a routine called `name`."""

    name: str
    letter: str
    extent: Number
    grain: int
    terms: Number  # of work, for one index of the letter; never 0
    start: str  # the routine's parameter for where its chunk starts

    @property
    def length(self) -> str:
        return f"{self.start}_length"

    @property
    def is_too_small(self) -> bool:
        """True if the work is known to be too little to repay threads."""
        return _too_few(self.extent * self.terms)

    def size(self) -> tuple[Block, Number]:
        """The steps that find a chunk's extent, and that extent. A chunk has enough work to be
        worth a call, and there are at most MOST_CHUNKS."""
        start, extent, grain = self.start, self.extent, self.grain
        setup: Block = ()
        size: Number = grain
        for let in (
            Let(f"{start}_grains", "quotient", heuristics.CHUNK_TERMS, grain * self.terms),
            Let(f"{start}_share", "quotient", extent, heuristics.MOST_CHUNKS * grain),
        ):
            if isinstance(let.left, int) and isinstance(let.right, int):
                size += grain * (let.left // let.right)
            else:
                setup, size = (*setup, let), size + grain * variable(let.name)
        return setup, size

    @property
    def longest(self) -> int | None:
        """A bound on a chunk's extent, if the sizes are fixed."""
        _, size = self.size()
        return size if isinstance(size, int) and not self.is_too_small else None

    def schedule(
        self,
        inner: Schedule,
        views: list[View],
        written: set[str],
        numbers: set[str],
        flag: View | None = None,
    ) -> Schedule:
        """Run `inner` for each chunk. It may use the pointers of `views`, and `numbers`. Any chunk
        may also set `flag` to 1."""
        if flag:
            views, written = [*views, flag], {*written, flag.pointer}
        body = (_ParallelLoop(self, inner, views, written, numbers, flag),)
        return Schedule("threads", {"along": self.letter}, (inner,), inner.cycles, body)


@dataclass(frozen=True)
class _ParallelLoop(Deferred):
    chunks: Chunks
    inner: Schedule
    views: list[View]
    written: set[str]
    numbers: set[str]
    flag: View | None

    def outline(self) -> Block:
        chunks, written = self.chunks, frozenset(self.written)
        start, length, extent = chunks.start, chunks.length, chunks.extent
        names = tuple(sorted(self.numbers | {start, length}))
        dtypes = {view.pointer: view.dtype for view in self.views}
        pointers = tuple(sorted(dtypes.items(), key=lambda p: p[0] in written))
        body, note = simplified(self.inner.body), f"One thread's chunk along {chunks.letter}."
        routine = Routine(chunks.name, pointers[:-1], pointers[-1], names, body, note, written)
        passed = tuple(View(pointer, dtype, {}) for pointer, dtype in pointers)

        def run(called: Routine, given: dict[str, Number], flag: View | None = None) -> Block:
            numbers = tuple(given.get(x, variable(x)) for x in called.numbers)
            views = tuple(flag if flag and x == self.flag else x for x in passed)
            return (Invoke(called, views, numbers),)

        stop, step = f"{start}_stop", f"{start}_step"
        clamp = Let(length, "smaller", variable(stop) - variable(start), variable(step))
        turn: Block = (clamp, *run(routine, {}))
        if self.flag:
            number = Let(f"{start}_number", "quotient", variable(start), variable(step))
            own = replace(self.flag, offset=variable(number.name))
            turn = (clamp, number, *run(routine, {}, own))
        shared = replace(
            routine,
            name=f"parallel_{chunks.name}_loop",
            numbers=(*(x for x in names if x not in (start, length)), stop, step),
            body=(Loop(start, 0, variable(stop), variable(step), turn, True),),
            note=f"Shares the chunks along {chunks.letter} among threads.",
        )

        setup, size = chunks.size()
        worthwhile = [
            Test("product_reaches", extent * chunks.terms, heuristics.PARALLEL_TERMS),
            Test("at_least", extent, size + 1),
        ]
        whole = run(routine, {start: 0, length: extent})
        in_chunks = partial(run, shared, {stop: extent, step: size})
        threaded = _with_flag_for_each_chunk(self.flag, in_chunks) if self.flag else in_chunks()
        return (Scope(setup + branch(worthwhile, threaded, whole)),)


def _with_flag_for_each_chunk(flag: View, run: Callable[[View], Block]) -> Block:
    """`run` is given an array of flags, so that no two threads write the same one. Afterwards,
    `flag` is set if any of those is."""
    flags, count = replace(flag, pointer=f"{flag.pointer}_chunks"), heuristics.MOST_CHUNKS
    each = replace(flags, offset=variable("i"))
    return (
        Scratch(flags.pointer, flag.dtype, count),
        Loop("i", 0, count, 1, (Mark(each, 0),)),
        *run(flags),
        Loop("i", 0, count, 1, (WhenZero((each,), (), (Mark(flag, 1),)),)),
    )
