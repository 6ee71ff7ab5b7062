"""Lower a whole kernel: its fast path, index checks and early returns, and then its formula."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import F64, I32, I64
from einsmith.model.formula import Access, Expression, Fold, Literal, Statement, rewritten
from einsmith.model.kernel import FastPath, Kernel
from einsmith.model.ranges import Range, limits
from einsmith.plan import parallel
from einsmith.plan.ir.limits import ScratchRefusal
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import product
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.ir.schedule import Key, Schedule
from einsmith.plan.ir.steps import Block, Branch, Hold, Return, Test, Vector
from einsmith.plan.lower import (
    cache_fusion,
    cutting,
    even_odd,
    even_odd_schedules,
    factorisations,
    in_place,
    index_checks,
    opaque,
    reshaping,
    rewriting,
    strides,
    trees,
    work,
)
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import strategy as batch
from einsmith.plan.lower.batch.lone_solves import with_lone_solves
from einsmith.plan.lower.beta_zero import beta_scalars
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame, Literals, Span, extent_of
from einsmith.plan.lower.fusion import Fuser
from einsmith.plan.lower.loops import lowering, runs
from einsmith.plan.lower.loops.nest import Room
from einsmith.plan.lower.outlining import outlined
from einsmith.plan.lower.problems import problem_of, unmerged
from einsmith.plan.lower.stages import sequenced
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform.nontemporal import NonTemporal


def candidates(kernel: Kernel, solve: Solver, once: bool = False) -> list[Schedule]:
    """The schedules for a kernel's whole body, from the cheapest. With `once` they compute nothing
    twice, and may borrow from an arena. Without, they use only the stack."""
    return strides.specialised(kernel, solve, partial(_for_any_strides, once=once))


def any_one(kernel: Kernel, solve: Solver) -> Schedule:
    """A schedule that uses only the stack, for code that seldom runs."""
    facts = Facts.of(kernel)
    return _Body(kernel, solve, Frame.of(facts), "seldom").schedules(Algebra(facts))[0]


def sketch(kernel: Kernel, solve: Solver, once: bool = False) -> Schedule:
    """The loops and passes of the kernel's stages, with no code. It is quick to make."""
    facts = Facts.of(kernel := reshaping.with_split_letters(kernel))
    algebra = Algebra(facts, whole=once and not solve.machine.reproducible)
    body = _Body(kernel, solve, Frame.of(facts), "sketch", once)
    frame = factorisations.with_flag(body.frame, kernel.formula.statements)[0]
    if kernel.formula.has_loops:
        return body.with_loops(algebra, frame, sketching=True)
    statements = _ordered(kernel.formula.statements, algebra, solve.machine)
    return body.as_stages(statements, frame.with_constants(), sketching=True)


def _for_any_strides(kernel: Kernel, solve: Solver, once: bool) -> list[Schedule]:
    machine = solve.machine
    if kernel.fast_path:
        return _with_fallback(kernel, kernel.fast_path, solve, "short", once)
    found = _for_each_order(kernel, solve, "chunk", once)
    has_f64 = any(machine.has("mul", Vector(F64, x)) for x in machine.target.widths)
    if has_f64 and not machine.small and (fast := _summed_in_f64(kernel)):
        doubles = _with_fallback(kernel, fast, solve, "double", once)
        return min(found, doubles, key=lambda x: x[0].cycles)
    return found


def _for_each_order(kernel: Kernel, solve: Solver, stem: str, once: bool) -> list[Schedule]:
    """The schedules for each of the best few contraction orders, from the cheapest."""
    machine, typical = solve.machine, dict.fromkeys(kernel.size_arguments, TYPICAL_EXTENT)
    found: dict[Key, Schedule] = {}
    only_one = machine.reproducible or len(kernel.formula.reads) > heuristics.ONE_ORDER_READS
    only_one |= kernel.expected_sizes is not None
    kernel = reshaping.with_split_letters(kernel)
    for order in range(1 if only_one else heuristics.PLANNED_ORDERS):
        facts = Facts.of(kernel)
        algebra = Algebra(facts, order, once and not machine.reproducible)
        body = _Body(kernel, solve, Frame.of(facts), stem + "_once" * once, once)
        try:
            schedules = body.schedules(algebra)
        except ScratchRefusal:
            if not found:
                raise
            break
        for schedule in schedules:
            cycles = schedule.cycles + (0 if schedule.short_vectors else machine.cpu.wide_cost)
            cycles += work.memory_cycles(schedule.passes, typical, machine.cpu) if once else 0
            found.setdefault(schedule.key, replace(schedule, cycles=cycles, order=order))
        if order + 1 >= algebra.orders:
            break
    return sorted(found.values(), key=lambda schedule: schedule.cycles)


def _ordered(written: Sequence[Statement], algebra: Algebra, machine: Machine) -> list[Statement]:
    statements = rewriting.simplified(written, algebra)
    if machine.reproducible:
        statements = [rewriting.left_to_right(statement, algebra.facts) for statement in statements]
    return even_odd.isolated(statements, algebra.facts)


@dataclass(frozen=True)
class _Body:
    """Lowers a kernel's statements in one contraction order."""

    kernel: Kernel
    solve: Solver
    frame: Frame
    stem: str  # of the names of its parallel loops' routines
    once: bool = False  # whether it computes nothing twice, and may borrow from an arena
    rivals: bool = True  # whether straight-line code may take a statement
    _numbers: Iterator[int] = field(default_factory=count)

    def schedules(self, algebra: Algebra) -> list[Schedule]:
        tested, written = self._letters_tested_first(), self.kernel.formula.statements
        # These come first, as the passes for loops change the axes of temporaries.
        checks = index_checks.checks(written, self.frame, self.solve)
        frame, before, after = factorisations.with_flag(self.frame.nonempty(tested), written)
        if self.kernel.formula.has_loops:
            found = [self.with_loops(algebra, frame)]
        else:
            statements = _ordered(written, algebra, self.solve.machine)
            found = self._with_no_loops(statements, frame.with_constants())
        prologue = checks + self._early_returns(tested)
        scalars = (x for x in self.kernel.operands if x.role == "scalar")
        holds = [Hold(f"p_{x.name}", x.dtype, f"value_{x.name}") for x in scalars]
        return [
            replace(x, body=(*holds, Literals(frame), *prologue, *before, *x.body, *after))
            for x in found
        ]

    def with_loops(self, algebra: Algebra, frame: Frame, sketching: bool = False) -> Schedule:
        machine = self.solve.machine
        room = Room(frame, machine.scratch // 2, self.once and self.kernel.may_borrow)
        nest = runs.optimised(self.kernel.formula, room, machine)
        found = runs.ordered(nest, algebra, partial(_ordered, machine=machine))
        found = runs.with_shared_factors(found, frame.facts, machine)
        assigner = self._assigner(machine.scratch, sketching)

        def plan(run: runs.Run, inner: Frame, once: bool) -> list[Schedule]:
            body = replace(self, once=once)
            if run.waits:
                cpu = replace(machine.cpu, reorder_window=heuristics.WAITING_REORDER_WINDOW)
                body = replace(body, solve=self.solve.on(replace(machine, cpu=cpu)))
            if sketching or run.has_jobs:
                return [body.as_stages(run.statements, inner, sketching, run.has_jobs)]
            scalar = batch.in_scalars(run.statements, inner, assigner) if run.is_scalar else []
            return scalar or body._with_no_loops(run.statements, inner)

        return lowering.lower(nest, found, frame, assigner, plan, room.borrows)

    def _with_no_loops(self, statements: Sequence[Statement], frame: Frame) -> list[Schedule]:
        def usual() -> list[Schedule]:
            alone = not self.kernel.formula.has_loops
            found = self._as_one_problem(statements, frame) if alone else []
            return found or [self.as_stages(statements, frame)]

        plan = even_odd_schedules.candidates if even_odd.has_split(statements) else batch.candidates
        return plan(statements, frame, self._assigner(self.solve.machine.scratch), usual)

    def _as_one_problem(self, statements: Sequence[Statement], frame: Frame) -> list[Schedule]:
        """Every schedule for a formula that is a single problem; none for any other formula."""
        statement, kernel, machine = statements[0], self.kernel, self.solve.machine
        split = split_reduction(statement)
        letters = (*statement.target.indices, *split.core.summed)
        symmetric = any(operand.symmetry for operand in kernel.operands)
        if (
            statements[1:]
            or split.to_materialise
            or symmetric
            or cutting.applies(statement, frame)
            or even_odd.has_split(statements)
            or any(map(frame.may_be_empty, letters))
        ):
            return []
        if in_place.hazard(statement) or beta_scalars(statement, frame.facts):
            return []
        problem = machine.adopted(problem_of(statement, split, frame))
        if kernel.threads:
            threaded = replace(problem, threads=True).simplified()
            return [
                unmerged(parallel.plan(threaded, next(self._routine_names()), self.solve), problem)
            ]
        found = [unmerged(x, problem) for x in self.solve.candidates(problem)]
        if kernel.public and kernel.is_dense and not machine.small:
            return [replace(x, body=(NonTemporal(problem, machine, x),)) for x in found]
        return found

    def as_stages(
        self,
        statements: Sequence[Statement],
        frame: Frame,
        sketching: bool = False,
        has_jobs: bool = False,
    ) -> Schedule:
        frame = replace(frame, facts=frame.facts.copy())
        if not has_jobs:
            statements = rewriting.with_temporaries(statements, frame.facts)
            if self.rivals and not sketching:
                statements = with_lone_solves(statements, frame.facts, self.solve.machine)
            statements = factorisations.with_jobs(statements, frame.facts, self.solve.machine)
        parts = sum(trees.contracts(node) for s in statements for node in trees.nodes(s.value))
        limit = self.solve.machine.scratch // (1 if parts + len(statements) <= 4 else 2)
        assigner = self._assigner(limit, sketching)
        if self.once:
            return sequenced(cache_fusion.lower(statements, frame, assigner))
        return sequenced(Fuser(assigner).lower(statements, frame))

    def _assigner(self, limit: int, sketching: bool = False) -> Assigner:
        names = self._routine_names() if self.kernel.threads else None
        rival = batch.for_statement if self.rivals and not sketching else None
        lowerings = even_odd_schedules.stage, opaque.stage, self._seldom
        return Assigner(
            self.solve,
            limit,
            names,
            sketching,
            rival,
            *lowerings,
            cutter=cutting.stages,
            once=self.once,
        )

    def _seldom(self, statements: Sequence[Statement], frame: Frame, small: bool) -> Schedule:
        solve = self.solve.on(replace(self.solve.machine, small=True)) if small else self.solve
        body = _Body(replace(self.kernel, threads=False), solve, frame, self.stem, rivals=False)
        name = f"fallback_{next(self._routine_names())}"
        return outlined(body.as_stages(statements, frame), name, statements, frame, small)

    def _routine_names(self) -> Iterator[str]:
        owner = f"{'row' if self.kernel.public else 'any'}_{self.kernel.name}"
        return (f"{self.stem}{n or ''}_{owner}" for n in self._numbers)

    def _letters_tested_first(self) -> list[str]:
        """The letters of run-time size for which 0 means an early return: those that every output
        has, and those that a lone statement sums."""
        frame, (first, *others) = self.frame, self.kernel.formula.statements
        if frame.facts.may_stop:  # its status does not wait on there being anything to write
            return []
        targets = (s.target for s in (first, *others))
        outputs = [x.indices for x in targets if not frame.facts.is_temporary(x.operand)]
        letters = [x for x in dict.fromkeys(outputs[0]) if all(x in target for target in outputs)]
        if isinstance(first.target, Access) and not (others or first.loops):
            symmetric = self.kernel.by_name[first.target.operand].symmetry
            letters += () if symmetric or cutting.applies(first, frame) else first.value.summed
        return [x for x in letters if frame.may_be_empty(x) and frame.bound(x) is None]

    def _early_returns(self, letters: Sequence[str]) -> Block:
        """A return for each letter of size 0. An empty sum first writes its identity."""
        first, *others = self.kernel.formula.statements
        steps: Block = ()
        for place, letter in enumerate(letters):
            body: Block = ()
            if letter in first.value.summed and not (others or first.loops):
                empty = self.frame.nonempty(letters[:place]).within(letter, Span(0, 0))
                assigner = Assigner(self.solve, self.solve.machine.scratch)
                body = (sequenced(assigner.assign(first, empty)),)
            test = Test("at_least", 0, self.frame.span(letter).length)
            steps += (Branch((test,), (*body, Return())),)
        return steps


def _with_fallback(
    kernel: Kernel, fast: FastPath, solve: Solver, stem: str, once: bool
) -> list[Schedule]:
    """The schedules for a fast path, each of which falls back on the kernel's own formula."""
    found = _for_each_order(replace(kernel, formula=fast.formula), solve, stem, once)
    tests = list(_sums_are_short(kernel, fast))
    if not tests:
        return found
    if all(most >= heuristics.RARE_SUM_TERMS for _, most in fast.most_terms):  # so plan for size
        scratch = min(solve.machine.scratch, heuristics.SMALL_CODE_SCRATCH)
        target = replace(solve.machine.target, scratch_bytes=scratch)
        solve = solve.on(replace(solve.machine, target=target, small=True))
    fallback = _for_any_strides(replace(kernel, fast_path=None), solve, once)[0]

    def guarded(usual: Schedule) -> Schedule:
        short = usual.short_vectors and fallback.short_vectors
        return replace(usual, body=branch(tests, usual.body, (fallback,)), short_vectors=short)

    return list(map(guarded, found))


def _sums_are_short(kernel: Kernel, fast: FastPath) -> Iterator[Test]:
    """The fast path's conditions. Each length is tested before their product, which may wrap."""
    for letters, most in fast.most_terms:
        lengths = [extent_of(kernel.sizes[x]) for x in letters]
        varying = [x for x in lengths if not isinstance(x, int)]
        if varying[1:]:
            yield from (Test("at_least", most, length) for length in varying)
        if varying:
            yield Test("at_least", most, product(lengths))


def _summed_in_f64(kernel: Kernel) -> FastPath | None:
    """A fast path that sums 32-bit products in f64, which has vector multiply-adds where i64 has
    none. An f64 holds every integer up to 2**53, so a sum below that is exact in any order."""
    widening = Arithmetic((I32, I32), "mul", "add", I64, I64)  # as a quantised row has it
    most_terms: dict[tuple[str, ...], int] = {}

    def change(node: Expression) -> Expression:
        if (
            not (isinstance(node, Fold) and node.summed and node.arithmetic == widening)
            or node.ranges
        ):
            return node
        term = _range_of(node.arguments[0]).times(_range_of(node.arguments[1]))
        most = 2**53 // max(term.magnitude, 1)
        sizes = [kernel.sizes[x] for x in node.summed]
        if not term.fits(I32) or math.prod(x.offset for x in sizes if not x.follows) > most:
            return node
        most = min(most, limits(I32).high)  # so that any size_t holds it
        most_terms[node.summed] = min(most, most_terms.get(node.summed, most))
        return trees.as_fold(trees.fold("mul", F64, node.arguments, node.summed), I64)

    old = kernel.formula
    new = tuple(replace(s, value=trees.as_fold(rewritten(s.value, change))) for s in old.statements)
    return FastPath(replace(old, statements=new), tuple(most_terms.items())) if most_terms else None


def _range_of(factor: Expression) -> Range:
    """The range of an integer factor, from which a zero point may have been subtracted."""
    if isinstance(factor, Literal):
        return Range.of([factor.value.real])
    if isinstance(factor, Fold) and factor.arithmetic.operation == "sub" and not factor.summed:
        first, *others = map(_range_of, factor.arguments)
        if len(others) == 1 and (difference := first.minus(others[0])).fits(factor.dtype):
            return difference
    return limits(factor.dtype)
