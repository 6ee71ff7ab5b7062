"""Plan a whole kernel: check its indices, guard the sizes that may be 0, and lower its formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from einsmith.model.dtypes import F64
from einsmith.model.formula import Access, Statement
from einsmith.model.kernel import FastPath, Kernel
from einsmith.plan import parallel
from einsmith.plan.indexing import indices
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import product
from einsmith.plan.ir.schedule import Key, Schedule
from einsmith.plan.ir.steps import Block, Branch, Hold, Return, Test, Vector
from einsmith.plan.lower import in_place, rewriting, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.beta_zero import beta_scalars
from einsmith.plan.lower.doubles import in_doubles
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame, Span, WithLiterals, extent_of
from einsmith.plan.lower.pairwise import left_to_right
from einsmith.plan.lower.pieces import sealed
from einsmith.plan.lower.problems import problem_of
from einsmith.plan.lower.sequence import Sequencer
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.transform.nontemporal import NonTemporal


def candidates(kernel: Kernel, solve: Solver) -> list[Schedule]:
    """The plans for a kernel's whole body, from the cheapest."""
    machine = solve.machine
    if kernel.fast_path:
        return _guarded(kernel, kernel.fast_path, solve, "short")
    plans = _candidates(kernel, solve, "chunk")
    has_doubles = any(machine.has("mul", Vector(F64, x)) for x in machine.target.widths)
    if has_doubles and not machine.small and (doubles := in_doubles(kernel)):
        return min(plans, _guarded(kernel, doubles, solve, "double"), key=lambda x: x[0].cycles)
    return plans


def _guarded(kernel: Kernel, fast: FastPath, solve: Solver, stem: str) -> list[Schedule]:
    """The plans for a fast path, each of which falls back on the kernel's own formula."""
    plans = _candidates(replace(kernel, formula=fast.formula), solve, stem)
    tests = list(_are_short(kernel, fast))
    if not tests:
        return plans
    is_rare = all(most >= heuristics.RARE_SUM_TERMS for _, most in fast.most_terms)
    own = replace(kernel, fast_path=None)
    fallback = candidates(own, solve.on(_for_size(solve.machine)) if is_rare else solve)[0]

    def guarded(plan: Schedule) -> Schedule:
        short = plan.short_vectors and fallback.short_vectors
        return replace(plan, body=branch(tests, plan.body, (fallback,)), short_vectors=short)

    return list(map(guarded, plans))


def _for_size(machine: Machine) -> Machine:
    target = replace(
        machine.target, scratch_bytes=min(machine.scratch, heuristics.SMALL_CODE_SCRATCH)
    )
    return replace(machine, target=target, small=True)


def _are_short(kernel: Kernel, fast: FastPath) -> Iterator[Test]:
    """Each length is tested before their product is, which huge ones would overflow."""
    for letters, most in fast.most_terms:
        lengths = [extent_of(kernel.sizes[x]) for x in letters]
        varying = [x for x in lengths if not isinstance(x, int)]
        if varying[1:]:
            yield from (Test("at_least", most, length) for length in varying)
        if varying:
            yield Test("at_least", most, product(lengths))


def _candidates(kernel: Kernel, solve: Solver, stem: str) -> list[Schedule]:
    machine = solve.machine
    plans: dict[Key, Schedule] = {}
    choice, choices = 0, 1
    hurried = machine.reproducible or len(kernel.formula.reads) > heuristics.ONE_ORDER_READS
    while choice < min(choices, 1 if hurried else heuristics.PLANNED_ORDERS):
        algebra = Algebra(Facts.of(kernel), choice)
        statements = rewriting.simplified(kernel.formula.statements, algebra)
        if machine.reproducible:
            statements = [left_to_right(statement, algebra.facts) for statement in statements]
        frame = Frame.of(algebra.facts)
        for plan in _Body(kernel, solve, frame, stem).plans(statements):
            extra = 0 if plan.short_vectors else machine.target.wide_cost
            plans.setdefault(plan.key, replace(plan, cycles=plan.cycles + extra, order=choice))
        choice, choices = choice + 1, algebra.choices
    return sorted(plans.values(), key=lambda plan: plan.cycles)


@dataclass(frozen=True)
class _Body:
    kernel: Kernel
    solve: Solver
    frame: Frame
    stem: str  # of the names of its threads' routines
    _numbers: Iterator[int] = field(default_factory=count)

    def plans(self, statements: Sequence[Statement]) -> list[Schedule]:
        guarded = self._guarded_letters()
        frame = self.frame.filled(guarded)
        found = self._alone(statements, frame) or [self._fused(statements, frame)]
        prologue = self._checks() + self._guards(guarded)
        bodies = ((*self._holds(), WithLiterals(self.frame, prologue + x.body)) for x in found)
        return [replace(plan, body=body) for plan, body in zip(found, bodies, strict=True)]

    def _holds(self) -> Block:
        scalars = (x for x in self.kernel.operands if x.role == "scalar")
        return tuple(Hold(f"p_{x.name}", x.dtype, f"value_{x.name}") for x in scalars)

    def _checks(self) -> Block:
        frame = self.frame
        steps: Block = ()
        for lookup in self.kernel.formula.lookups:
            if lookup.index_operands:
                shape = self.kernel.shape(self.kernel.by_name[lookup.operand])
                extents = frame.whole_extents(lookup)
                steps += indices.checks(
                    lookup, list(map(extent_of, shape)), extents, frame.whole_view
                )
        return indices.fused(steps)

    def _guarded_letters(self) -> list[str]:
        """Those for which a size of 0 is seen to before all else: the letters that every output
        has, and those of a lone sum."""
        first, *others = statements = self.kernel.formula.statements
        outputs = [
            s.target.indices
            for s in statements
            if not self.frame.facts.is_temporary(s.target.operand)
        ]
        letters = [x for x in dict.fromkeys(outputs[0]) if all(x in target for target in outputs)]
        plain = (
            isinstance(first.target, Access)
            and not self.kernel.by_name[first.target.operand].symmetric
        )
        letters += first.value.summed if plain and not others else ()
        return [x for x in letters if self.frame.may_be_empty(x) and self.frame.bound(x) is None]

    def _guards(self, letters: Sequence[str]) -> Block:
        steps: Block = ()
        for place, letter in enumerate(letters):
            first = self.kernel.formula.statements[0]
            body: Block = ()
            if letter in first.value.summed and len(self.kernel.formula.statements) == 1:
                empty = self.frame.filled(letters[:place]).within(letter, Span(0, 0))
                assigner = Assigner(self.solve, self.solve.machine.scratch)
                body = (sealed(assigner.assign(first, empty)),)
            test = Test("at_least", 0, self.frame.span(letter).length)
            steps += (Branch((test,), (*body, Return())),)
        return steps

    def _chunk_names(self) -> Iterator[str]:
        owner = f"{'row' if self.kernel.public else 'any'}_{self.kernel.name}"
        return (f"{self.stem}{n or ''}_{owner}" for n in self._numbers)

    def _alone(self, statements: Sequence[Statement], frame: Frame) -> list[Schedule]:
        """Every plan for a formula that is just one problem."""
        statement, kernel = statements[0], self.kernel
        split = split_reduction(statement)
        letters = (*statement.target.indices, *split.core.summed)
        symmetric = any(operand.symmetric for operand in kernel.operands)
        if statements[1:] or split.virtuals or symmetric or any(map(frame.may_be_empty, letters)):
            return []
        if in_place.hazard(statement) or beta_scalars(statement, frame.facts):
            return []
        problem = self.solve.machine.adopted(problem_of(statement, split, frame))
        if kernel.threads:
            shared = replace(problem, threads=True).simplified()
            return [parallel.plan(shared, next(self._chunk_names()), self.solve)]

        def streaming(plan: Schedule) -> Schedule:
            return replace(plan, body=(NonTemporal(problem, self.solve.machine, plan),))

        plans = self.solve.candidates(problem)
        streams = kernel.public and kernel.is_dense and not self.solve.machine.small
        return list(map(streaming, plans)) if streams else plans

    def _fused(self, statements: Sequence[Statement], frame: Frame) -> Schedule:
        frame = replace(frame, facts=frame.facts.copy())
        statements = rewriting.completed(statements, frame.facts)
        parts = sum(trees.contracts(node) for s in statements for node in trees.nodes(s.value))
        limit = self.solve.machine.scratch // (1 if parts + len(statements) <= 4 else 2)
        names = self._chunk_names() if self.kernel.threads else None
        return sealed(Sequencer(Assigner(self.solve, limit, names)).whole(statements, frame))
