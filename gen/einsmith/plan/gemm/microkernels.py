"""The routines that all large or run-time-size products of one arithmetic share.

Each takes `p_a`, `p_b` and `p_out` for `out[m,n] = a[m,k] * b[k,n]`, and some of the numbers below.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from einsmith.plan.ir.loops import Remainders, branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Block, Column, Loop, Prefetch, Routine, Test, Vector, expanded
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver, Unsolved
from einsmith.plan.microkernel.dot_product import DotTiles
from einsmith.plan.microkernel.outer_product import MicroPanels, whole_columns
from einsmith.plan.microkernel.tiler import Tiler

NUMBERS = ("m", "n", "k", "a_m", "a_k", "b_k", "out_m", "accumulate")
M, N, K, A_M, A_K, B_K, OUT_M, ACCUMULATE = map(variable, NUMBERS)


@dataclass(frozen=True)
class SharedKernels:
    problem: Problem  # for its arithmetic alone
    machine: Machine
    solve: Solver

    @property
    def vector(self) -> Vector:
        return next(iter(self.machine.vectors(self.problem)), Vector(self.problem.work))

    @property
    def widest(self) -> int:
        """The most vectors across a strip."""
        return 4 if self.machine.target.registers >= 32 and self.vector.width else 3

    @property
    def arithmetic(self) -> str:
        problem = self.problem
        name = str(problem.work)
        return name if problem.is_product else f"{name}_{problem.operation}_{problem.reduction}"

    @property
    def is_common(self) -> bool:
        """Whether the arithmetic and the target are worth more code for more speed."""
        floats = self.problem.work.kind == "float" and self.problem.is_product
        return floats and self.machine.target.big_core

    def routine(self, name: str, make: Callable[[str], Routine]) -> Routine:
        name += "_exact" * self.machine.reproducible
        if name not in self.machine.routines:
            self.machine.routines[name] = make(name)
        return self.machine.routines[name]

    def _product(
        self, a_m: Number, a_k: Number, b_k: Number, out_m: Number, accumulate: Number
    ) -> Problem:
        work = self.problem.work
        return replace(
            self.problem,
            extents={"m": M, "n": N, "k": K},
            inputs=(
                View("p_a", work, {"m": a_m, "k": a_k}, dense=False),
                View("p_b", work, {"k": b_k, "n": 1}, dense=False),
            ),
            output=View("p_out", self.problem.accumulator, {"m": out_m, "n": 1}, dense=False),
            accumulate=accumulate,
            bounds=None,
            threads=False,
            continues=True,
        )

    def _made(self, name: str, problem: Problem, note: str, body: Callable[[], Block]) -> Routine:
        """The routine for `problem`, which takes just the numbers that it uses."""

        def make(name: str) -> Routine:
            *inputs, output = ((view.pointer, view.dtype) for view in problem.views)
            numbers = tuple(x for x in NUMBERS if x in problem.variables())
            return Routine(name, tuple(inputs), output, numbers, body(), note)

        return self.routine(name, make)

    def _columns(self, width: int) -> tuple[Column, ...]:
        """For more than `width - 1` vectors of columns, up to `width`."""
        vector = self.vector
        *whole, last = whole_columns(vector, width)
        if vector.lanes > 1:
            last = last._replace(offset=N - vector.lanes) if whole else last._replace(used=N)
        return (*whole, last)

    def strip(self, width: int, vast: bool = False) -> Routine:
        """With `vast`, for products so large that their edges may be slow, in less code."""
        problem, columns = self._product(A_M, A_K, B_K, OUT_M, ACCUMULATE), self._columns(width)
        tiler = Tiler(problem, self.machine, self.vector, "m", "n", "k")
        most = max(n for n in heuristics.GEMM_TILE_ROWS if n <= tiler.most_rows(columns))
        edge = vast and width < self.widest
        most = min(most, 4) if edge else most
        unrolled = problem.is_product and not edge
        strips = MicroPanels(
            replace(tiler, lean_below=most if unrolled else most + 1), splits=False
        )
        remainders: Remainders = (
            "ends" if vast else "all" if 2 < most <= 6 and self.is_common else "halves"
        )
        return self._made(
            f"strip_{self.arithmetic}_{width}{'_vast' * vast}",
            problem,
            f"All the rows of a strip of a product, in tiles of {most}x{width} of {self.vector}.",
            lambda: strips.steps(
                problem, columns, most, remainders, None if edge else self._prefetch
            ),
        )

    def small(self, width: int, transposed: bool, accumulate: int) -> Routine:
        """A strip that is a whole dense product. Its arguments fit in registers, and it has
        little to set up, which is most of what a general strip spends on a small product."""
        a_m, a_k = (1, M) if transposed else (K, 1)
        problem, most = self._product(a_m, a_k, N, N, accumulate), 8 // width
        tiler = Tiler(problem, self.machine, self.vector, "m", "n", "k", lean_below=most + 1)
        kind = f"{'t' if transposed else 'n'}n{'_accumulate' * accumulate}"
        return self._made(
            f"small_{self.arithmetic}_{kind}_{width}",
            problem,
            f"A small product, in tiles of {most}x{width} of {self.vector}.",
            lambda: MicroPanels(tiler, splits=False).steps(problem, self._columns(width), most),
        )

    def one_column(self) -> Routine:
        """A product with n = 1, whose inputs both run along k."""
        problem = self._product(A_M, 1, 1, 1, ACCUMULATE).part("n", 0, 1).simplified()
        tiler = Tiler(problem, self.machine, self.vector, "m", None, "k", folded=True, lean_below=4)
        name, note = f"matvec_{self.arithmetic}", "A product with one column."
        return self._made(name, problem, note, lambda: DotTiles(tiler).steps(problem, 4, 1, "ends"))

    def one_row(self) -> Routine:
        """The columns of a product with m = 1, in strips of ROW_VECTORS."""
        problem = self._product(0, A_K, B_K, 0, ACCUMULATE).part("m", 0, 1).simplified()
        strips = MicroPanels(
            Tiler(problem, self.machine, self.vector, None, "n", "k", lean_below=2)
        )
        columns, index = whole_columns(self.vector, self.machine.cpu.gemv_vectors), variable("i_n")
        loop = (0, N, self.machine.cpu.gemv_vectors * self.vector.lanes)
        return self._made(
            f"vecmat_{self.arithmetic}",
            problem,
            "Whole strips of a product with one row.",
            lambda: (Loop("i_n", *loop, strips.steps(problem.at({"n": index}), columns, 1)),),
        )

    def packer(self, view: View, outer: str, summed: str, side: str) -> Routine:
        """Converts a block of the input "a" to `to[outer, summed]`, or of "b" to the reverse."""
        work, pair = self.problem.work, view.partner is not None
        step = view.members if pair else 1
        by_sum, by_outer = view.strides[summed] == step, view.strides[outer] == 1
        layout = "inner" if by_sum else "outer" if by_outer else "any"
        from_i, from_k, pitch = map(variable, ("from_i", "from_k", "pitch"))
        extents: dict[str, Number] = {"i": variable("count"), "k": variable("depth")}
        slow, fast = "ik" if side == "a" else "ki"
        to = View("to", work, {slow: pitch, fast: 1}, dense=False)

        def copying(i: Number, k: Number) -> Block:
            partner = k if pair else None
            source = View("from", view.dtype, {"i": i, "k": step * k}, 0, view.cast, partner, False)
            source = replace(source, members=step)
            ordered = {x: extents[x] for x in (slow, fast)}
            return (
                Unsolved(Problem(ordered, (source,), to, "mul", "add", work, work), self.solve),
            )

        def make(name: str) -> Routine:
            along_k = [Test("equal", 1 if by_sum else 0 if by_outer else from_k, 1)]
            along_i = [Test("equal", 1 if by_outer else from_i, 1)]
            strided = branch(along_i, copying(1, from_k), copying(from_i, from_k))
            body = expanded(branch(along_k, copying(from_i, 1), strided))
            numbers = ("count", "depth", "from_i", "from_k", "pitch")
            note = f"Packs {view.dtype} as {work}, with {fast} innermost."
            return Routine(name, (("from", view.dtype),), ("to", work), numbers, body, note)

        by_way_of = f"_{view.cast}" if view.cast else ""
        return self.routine(f"pack_{side}_{view.dtype}{by_way_of}_{work}_{layout}", make)

    def _prefetch(self, here: Problem, rows: int) -> Block:
        """Ask for both ends of each row of a tile's output."""
        row = here.output.at({"m": variable("row")})
        ends = (Prefetch(row), Prefetch(row.at({"n": N - 1})))
        return branch(
            [Test("at_least", K, self.machine.cpu.prefetch_output_k)],
            (Loop("row", 0, rows, 1, ends),),
        )
