"""From a formula with loops to its runs: the stretches of statements that no brace interrupts."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from einsmith.model.formula import (
    Access,
    Fold,
    Formula,
    Function,
    MatrixStatement,
    Statement,
    free_indices,
)
from einsmith.model.functions import CHEAP
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.plan.ir.passes import Pass
from einsmith.plan.lower import assembly, deltas, factorisations, rewriting, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Span
from einsmith.plan.lower.loops import (
    carried,
    independent,
    invariants,
    lane_factors,
    latency,
    slices,
    strips,
    transposed,
    unrolled,
)
from einsmith.plan.lower.loops.batches import Batch
from einsmith.plan.lower.loops.nest import (
    Blocks,
    Nest,
    Placed,
    Room,
    Scope,
    lasting,
    nested,
    runs_of,
    turn_letters,
    uses_of,
    with_each_loop,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine

# Rewrites a formula with no loops, and puts its products in their order.
Ordering = Callable[[Sequence[Statement], Algebra], list[Statement]]


@dataclass(frozen=True)
class Run:
    scopes: tuple[Scope, ...]
    statements: Sequence[Statement]  # which have none of the loops' letters
    facts: Facts  # to which whatever outlives the run is an output
    inherited: Sequence[MatrixStatement] = ()  # of earlier runs, whose functions it uses
    is_scalar: bool = False  # whether it had better be straight-line code with no vectors
    has_jobs: bool = False  # whether it is past `factorisations.with_jobs`

    @property
    def operands(self) -> frozenset[str]:
        """Those that it uses, whole or in slices."""
        return frozenset(map(self.facts.whole_operand, trees.operands_of(*self.statements)))

    @property
    def written(self) -> set[str]:
        return {self.facts.whole_operand(s.target.operand) for s in self.statements}

    @property
    def waits(self) -> bool:
        """Whether it is a turn whose products are too small to hide their latency."""
        sums = [x for s in self.statements for x in trees.reductions(s.value)]
        terms = sum(self.facts.typical((*free_indices(x), *x.summed)) for x in sums)
        repeats = bool(Placed(self.statements[0], self.scopes).loops)
        return repeats and 0 < terms <= heuristics.WAITING_TURN_TERMS

    def repeated(self, passes: Iterable[Pass]) -> Iterator[Pass]:
        """Its passes, each with the loops that repeat it."""
        turns = [(x.letter, 1) for x in Placed(self.statements[0], self.scopes).loops]
        return (one._replace(loops=(*turns, *one.loops)) for one in passes)

    def with_temporaries(self) -> list[Statement]:
        """As rewriting.with_temporaries, which must see where each matrix function comes from."""
        done = rewriting.with_temporaries([*self.inherited, *self.statements], self.facts)
        return [s for s in done if s not in self.inherited]


def optimised(formula: Formula, room: Room, machine: Machine | None) -> Nest:
    """Its statements in their scopes. With no machine, only what saves operations is done."""
    facts = room.facts
    statements = deltas.without_needless(formula.statements, facts)
    nest = nested(assembly.with_structures(statements, facts))
    borrows = room.borrows and not facts.reproducible
    room = replace(room, frame=room.frame.with_constants(), borrows=borrows)
    for_speed = machine is not None and not machine.small
    nest = with_each_loop(nest, partial(independent.without_slices, facts=facts))
    nest = with_each_loop(nest, partial(independent.without_loop, facts=facts))
    if machine and for_speed and not facts.reproducible:
        nest = with_each_loop(nest, partial(unrolled.short_sums, facts=facts))
        if Batch.of(nest, room, machine).lane:
            nest = with_each_loop(nest, partial(unrolled.short_loop, facts=facts))
    for batch in (Batch.of(nest, room, machine) if machine else Batch(), Batch()):
        inner = replace(room, frame=batch.one_block(room.frame))
        own = _on_every_target(inner, batch) if facts.reproducible else inner
        hoisted = _with_factors_in_lanes(nest, own, batch.lane) if batch.lane else nest
        hoisted = with_each_loop(hoisted, partial(invariants.hoisted, room=own, lane=batch.lane))
        if blocked := batch.around(hoisted, facts):
            break
    assert blocked
    for change in (transposed.ahead, carried.in_temporaries, strips.in_strips) if for_speed else ():
        blocked = with_each_loop(blocked, partial(change, room=inner, lane=batch.lane))
    return blocked


def _with_factors_in_lanes(nest: Nest, room: Room, lane: str) -> Nest:
    if room.facts.reproducible:  # which never factorises in lanes
        return nest
    nest = lane_factors.in_each_run(nest, room.facts, lane)
    return with_each_loop(nest, partial(lane_factors.from_cholesky_factors, room=room, lane=lane))


def _on_every_target(room: Room, batch: Batch) -> Room:
    """An invariant is rounded apart from its statement, so the same ones must move everywhere."""
    frame = room.frame
    for letter in batch.letters:
        frame = frame.within(letter, Span(0, heuristics.FUSED_BLOCK_MULTIPLE))
    return Room(frame, heuristics.REPRODUCIBLE_HOISTED_BYTES, borrows=False)


def ordered(nest: Nest, algebra: Algebra, ordering: Ordering) -> list[Run]:
    """`algebra` gives the facts and the settings, and learns how many orders there are."""
    facts = algebra.facts
    survey = replace(facts.copy(), settled=_recurring(nest))
    record_old_outputs([x.statement for x in nest], survey)
    functions = {x.name for x in nest if isinstance(x.statement, MatrixStatement)}
    for name in lasting(nest, facts) - functions:
        facts.operands[name] = replace(facts.operands[name], role="output")
    made: list[MatrixStatement] = []
    found = []
    for scopes, statements in runs_of(nest):
        statements = slices.sliced(statements, turn_letters(scopes), facts)
        used = trees.operands_of(*statements)
        settled = frozenset(x for x in used if facts.whole_operand(x) not in survey.old_outputs)
        own = replace(facts, patterns={}, old_outputs=set(), settled=settled)
        inherited = [s for s in made if s.target.operand in used]
        rewriter = Algebra(own, algebra.order, algebra.whole)
        is_scalar = _is_scalar(statements, scopes, own)
        hastens = is_scalar and not facts.reproducible
        statements = list(map(latency.as_sum, statements)) if hastens else statements
        statements = ordering([*inherited, *statements], rewriter)[len(inherited) :]
        statements = latency.with_latest_terms_last(statements, own) if hastens else statements
        algebra.orders = max(algebra.orders, rewriter.orders)
        made += (s for s in statements if isinstance(s, MatrixStatement))
        found += [Run(scopes, statements, own, inherited, is_scalar)] * bool(statements)
    return found


def _recurring(nest: Nest) -> frozenset[str]:
    """The operands that are read where other turns write them, as in `y[t] = a * y[t-1]`. What a
    turn finds there is no old output."""
    turns = {x for one in nest for x in turn_letters(one.scopes)}
    return frozenset(
        one.name
        for one in nest
        for use in uses_of(nest, one.name)
        for written, other in zip(one.statement.target.subscripts, use.subscripts, strict=True)
        if written != other and turns & {*written.indices} & {*other.indices}
    )


def _is_scalar(statements: Sequence[Statement], scopes: tuple[Scope, ...], facts: Facts) -> bool:
    """Whether it is a turn of so little work that moving values between lanes would slow it."""
    blocks = {x.letter: x.size for x in scopes if isinstance(x, Blocks)}
    sizes = facts.sizes | {x: Size(size) for x, size in blocks.items()}
    letters = {x for s in statements for x in Placed(s, scopes).letters}
    mixes = any(trees.contracts(s.value) for s in statements)
    longest = heuristics.SCALAR_TURN_AXIS if mixes else heuristics.SHORT_AXIS
    if any(sizes[x].follows or sizes[x].offset > longest for x in letters):
        return False
    operations = 0
    for node in (x for s in statements for x in trees.nodes(s.value)):
        own = {*free_indices(node), *(node.summed if isinstance(node, Fold) else ())}
        operations += (count := math.prod(sizes[x].offset for x in own))
        if isinstance(node, Function) and node.name not in CHEAP and count > 1:
            return False
    repeats = bool(Placed(statements[0], scopes).loops)
    functions = facts.inverses & trees.operands_of(*statements)
    plain = not functions and all(type(s) is Statement for s in statements)
    return repeats and plain and operations <= heuristics.SCALAR_TURN_OPERATIONS


def with_shared_factors(runs: Sequence[Run], facts: Facts, machine: Machine) -> list[Run]:
    """Where one run factorises a matrix and others solve with it, they need one method. So their
    jobs are made together, with a statement between each two runs that nothing can pass."""
    shared = {s for run in runs for s in run.inherited}
    sharing = [bool(run.inherited) or not shared.isdisjoint(run.statements) for run in runs]
    if not shared:
        return list(runs)
    end = Access(facts.fresh_name("end"), (), factorisations.SINGULAR.dtype)
    facts.operands[end.operand] = Operand(end.operand, end.dtype, "output", ())
    barrier = trees.Stop(end, trees.as_fold(end))
    parts = (run.with_temporaries() for run, shares in zip(runs, sharing, strict=True) if shares)
    joined = [s for part in parts for s in (*part, barrier)]
    jobs = _split(factorisations.with_jobs(joined, facts, machine), barrier)
    return [
        replace(run, statements=next(jobs), has_jobs=True) if shares else run
        for run, shares in zip(runs, sharing, strict=True)
    ]


def _split(statements: Sequence[Statement], barrier: Statement) -> Iterator[list[Statement]]:
    part: list[Statement] = []
    for statement in statements:
        if statement == barrier:
            yield part
            part = []
        else:
            part.append(statement)
