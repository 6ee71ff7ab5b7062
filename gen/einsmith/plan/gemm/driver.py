"""Products of large or run-time size: strips of tiles that all kernels share, and cache blocks.

Every path sums an element's terms in order within blocks that depend on the depth alone, so
neither packing, a failed allocation nor the number of threads changes a bit of the result.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from einsmith.plan.gemm.microkernels import SharedKernels
from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.loops import lazy_branch, nest
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.roles import Roles, roles
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Deferred, Driver, Invoke, Let, Routine, SplitLoop, Test
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine, same_bits
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel import dot_product
from einsmith.plan.transform import blocking
from einsmith.targets.target import SCRATCH_BYTES


def is_large(problem: Problem, found: Roles) -> bool:
    """Whether tiles cut to the problem's own sizes would lose the cache or be too many to build."""
    if problem.scratch < heuristics.LEAST_GEMM_SCRATCH:
        return False
    room = SCRATCH_BYTES // problem.work.size
    m, n, k = (problem.capacity([x]) for x in (found.m, found.n, found.k))
    fixed_m, fixed_n, fixed_k = (
        isinstance(problem.extents[x], int) for x in (found.m, found.n, found.k)
    )
    a, b = problem.inputs[found.a], problem.inputs[found.b]
    plain_a = same_bits(a.dtype, problem.work) and a.partner is None
    plain_b = same_bits(b.dtype, problem.work) and b.partner is None and b.runs_along(found.n)
    if fixed_m and fixed_n and (min(m, n) <= 3 or m * n <= heuristics.FIXED_GEMM_OUTPUTS):
        return False
    if not (fixed_k and (plain_a or (fixed_m and m * k <= room))):
        return True
    if fixed_n:
        return k * n > room * (2 if plain_b else 1)
    return not (fixed_m and plain_b and 2 * m * k <= room and k <= 64)


def applies(problem: Problem, _: Machine) -> bool:
    found = roles(problem)
    return found is not None and is_large(problem, found)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    found = roles(problem)
    assert found
    if not problem.resumable:
        yield blocking.staged(problem, solve, heuristics.DEFAULT_BLOCK)  # squares pack the least
    elif extra := [x for x in problem.summed if x != found.k]:
        yield blocking.blocked(problem, extra[0], 1, solve)
    else:
        yield _schedule(problem, solve.tiled, found)
    if (
        min(problem.capacity([found.m]), problem.capacity([found.n]))
        <= solve.machine.cpu.dot_gemm_rows
    ):
        yield from dot_product.candidates(problem, solve)


def _schedule(problem: Problem, solve: Solver, found: Roles) -> Schedule:
    """For a resumable problem whose only summed letter is `found.k`."""
    machine = solve.machine
    if found.a and isinstance(problem.work, KPack):  # whose word tells a from b
        problem = replace(problem, inputs=problem.inputs[::-1], work=problem.work.swapped)
        found = replace(found, a=0, b=1)
    shared = SharedKernels(problem, machine, solve)
    outer = [x for x in problem.free if x not in (found.m, found.n)]
    vectors = ceil_div(problem.typical([found.n]), shared.vector.lanes)
    terms = problem.typical([found.m, found.k]) * vectors
    packing = problem.typical([found.k]) * vectors * 4
    cycles = (1.2 * terms / machine.target.arithmetic_ports + packing + 60) * problem.typical(outer)
    chosen = parameters(
        vector=str(shared.vector),
        along=found.n,
        panel_vectors=shared.widest,
        sum=found.k,
        kc=machine.cpu.kc,
    )
    body = nest(problem, outer, lambda here: (_Caller(here, shared, found),))
    return Schedule("GEMM driver", chosen, (), cycles, body)


@dataclass(frozen=True)
class _Caller(Deferred):
    """Calls the shared routines for one product."""

    problem: Problem
    shared: SharedKernels
    found: Roles

    @property
    def views(self) -> tuple[View, View, View]:
        return (
            self.problem.inputs[self.found.a],
            self.problem.inputs[self.found.b],
            self.problem.output,
        )

    @property
    def numbers(self) -> dict[str, Number]:
        (a, b, out), found, extents = self.views, self.found, self.problem.extents
        a_k, b_k = (v.strides[found.k] if v.partner is None else v.partner for v in (a, b))
        return {
            "m": extents[found.m], "n": extents[found.n], "k": extents[found.k],
            "a_m": a.strides[found.m], "a_k": a_k, "b_k": b_k, "b_n": b.strides[found.n],
            "out_m": out.strides[found.m], "accumulate": self.problem.accumulate,
        }  # fmt: skip

    def invoke(self, routine: Routine) -> Block:
        return (Invoke(routine, self.views, tuple(self.numbers[x] for x in routine.numbers)),)

    def at_most(self, **limits: int) -> list[Test]:
        return [Test("at_least", limit, self.numbers[name]) for name, limit in limits.items()]

    def ones(self, *names: str) -> list[Test]:
        return [Test("equal", self.numbers[name], 1) for name in names]

    def by_width(self, routine: Callable[[int], Routine], widest: int, width: int = 1) -> Block:
        """The routine for as many vectors as the columns take."""
        fits = self.at_most(n=width * self.shared.vector.lanes) if width < widest else []
        return lazy_branch(
            fits,
            lambda: self.invoke(routine(width)),
            lambda: self.by_width(routine, widest, width + 1),
        )

    def few_strips(self) -> Block:
        """Strip after strip, cut as the driver would cut them."""
        shared, lane = self.shared, self.found.n
        lanes, counter = shared.vector.lanes, self.problem.fresh(f"i_{lane}")
        across = shared.widest * lanes

        columns = partial(self.columns, variable(counter))

        widths = (shared.widest, shared.widest - 1)
        bodies = tuple((w * lanes, columns(w * lanes).invoke(shared.strip(w))) for w in widths)
        rest = columns(self.numbers["n"] - variable(counter)).by_width(shared.strip, shared.widest)
        return (
            SplitLoop(counter, self.numbers["n"], bodies, rest, (across + lanes + 1, across + 1)),
        )

    def one_row(self) -> Block:
        """Wide strips as far as they go, then the rest as for any number of rows."""
        across, name = (
            self.shared.machine.cpu.gemv_vectors * self.shared.vector.lanes,
            self.problem.fresh("strips"),
        )
        whole, n = variable(name) * across, self.numbers["n"]
        first, rest = (self.columns(*span) for span in ((0, whole), (whole, n - whole)))
        return (
            Let(name, "quotient", n, across),
            *first.invoke(self.shared.one_row()),
            *rest.few_strips(),
        )

    def columns(self, start: Number, count: Number) -> "_Caller":
        return replace(self, problem=self.problem.part(self.found.n, start, count))

    def shortcuts(self) -> Iterator[tuple[list[Test], Callable[[], Block]]]:
        """The sizes that do better without the driver, and what to do for them."""
        shared, numbers = self.shared, self.numbers
        m, n, k, flag = (numbers[name] for name in ("m", "n", "k", "accumulate"))
        lanes, widest = shared.vector.lanes, shared.widest
        if not all(_is_plain(view, self.problem) for view in self.views[:2]):
            return
        if shared.is_common and not self.problem.threads:
            transposed = (numbers["a_m"], numbers["a_k"]) == (1, m)
            dense_a = transposed or (numbers["a_m"], numbers["a_k"]) == (k, 1)
            dense_rest = (numbers["b_k"], numbers["b_n"], numbers["out_m"]) == (n, 1, n)
            if dense_a and dense_rest and isinstance(flag, int):
                small = partial(shared.small, transposed=transposed, accumulate=flag)
                yield (
                    self.at_most(n=2 * lanes, k=self.shared.machine.cpu.small_gemm_k),
                    lambda: self.by_width(small, 2),
                )
            if not self.problem.ordered:
                column = self.ones("n", "a_k", "b_k", "out_m")
                yield column, lambda: self.invoke(shared.one_column())
            wide = [Test("at_least", n, self.shared.machine.cpu.gemv_vectors * lanes)]
            yield self.ones("m", "b_n") + wide, self.one_row
        if not self.problem.threads:
            narrow = self.at_most(n=widest * lanes, k=self.shared.machine.cpu.kc) + self.ones("b_n")
            yield narrow, lambda: self.by_width(shared.strip, widest)
        if shared.is_common:
            yield (
                self.at_most(
                    m=self.shared.machine.cpu.unblocked_gemm_size,
                    n=self.shared.machine.cpu.unblocked_gemm_size,
                    k=self.shared.machine.cpu.unblocked_gemm_size,
                )
                + self.ones("b_n"),
                self.few_strips,
            )

    def outline(self) -> Block:
        def first_of(choices: Iterator[tuple[list[Test], Callable[[], Block]]]) -> Block:
            if choice := next(choices, None):
                return lazy_branch(*choice, lambda: first_of(choices))
            return self.invoke(_driver(self.problem, self.shared, self.found, tuple(self.numbers)))

        return first_of(self.shortcuts())


def _is_plain(view: View, problem: Problem) -> bool:
    return view.dtype == problem.work and not view.cast


def _driver(
    problem: Problem, shared: SharedKernels, found: Roles, numbers: tuple[str, ...]
) -> Routine:
    a, b = problem.inputs[found.a], problem.inputs[found.b]
    in_place = _is_plain(a, problem) and a.strides[found.k] == 1
    pack_a = None if in_place else shared.packer(a, found.m, found.k, "a")
    pack_b = shared.packer(b, found.n, found.k, "b")
    size, lanes = problem.work.size, shared.vector.lanes
    extents = (problem.extents[x] for x in (found.m, found.n))
    vast = all(
        isinstance(extent, int) and extent >= shared.machine.cpu.vast_gemm_size
        for extent in extents
    )
    across, rows = shared.widest * lanes, shared.machine.cpu.mc if pack_a else 0
    depth, stack = (
        shared.machine.cpu.kc,
        max(problem.scratch // size, shared.machine.cpu.kc * across),
    )
    if thin := problem.scratch < SCRATCH_BYTES:  # both blocks then share that much
        depth = min(depth, problem.scratch // size // (across + rows))
        stack = problem.scratch // size - rows * depth

    def make(name: str) -> Routine:
        driver = Driver(
            _is_plain(a, problem),
            _is_plain(b, problem),
            problem.work,
            pack_a,
            pack_b,
            tuple(shared.strip(width, vast) for width in range(1, shared.widest + 1)),
            lanes,
            shared.machine.cpu.mc,
            depth,
            stack_elements=stack,
            heap_elements=shared.machine.cpu.packed_b_bytes // size if shared.machine.heap else 0,
            parallel_work=shared.machine.cpu.parallel_gemm_madds if problem.threads else 0,
        )
        inputs, output = (("a", a.dtype), ("b", b.dtype)), ("out", problem.accumulator)
        note = "A product of any size, in blocks that suit the caches."
        return Routine(name, inputs, output, numbers, (driver,), note)

    sides = "_".join(routine.name.removeprefix("pack_") for routine in (pack_a, pack_b) if routine)
    kind = "_vast" * vast + "_threads" * problem.threads + f"_in_{problem.scratch}" * thin
    return shared.routine(f"product_{shared.arithmetic}_{sides}{kind}", make)
