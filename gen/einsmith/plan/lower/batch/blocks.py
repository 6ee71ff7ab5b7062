"""Transposed blocks: copy a block of items into scratch with the batch as its innermost axis, an
array of structures of arrays. Every statement then runs along the batch in whole vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Statement,
    folds,
    free_indices,
    rewritten,
)
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import rewriting, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import straight_line
from einsmith.plan.lower.batch.letters import has_division
from einsmith.plan.lower.batch.lone_solves import LoneSolve, with_lone_solves
from einsmith.plan.lower.beta_zero import beta_scalars
from einsmith.plan.lower.dependence import depends_on
from einsmith.plan.lower.epilogue import split_reduction, through_scratch
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import Stage, allocate, cycles, sequenced
from einsmith.plan.lower.temporaries import Blocking
from einsmith.plan.machine import heuristics


def can_copy(statements: Sequence[Statement]) -> bool:
    """Whether all that they name may be copied whole. Nothing outside a range may be read."""
    subscripts = (x for s in statements for e in trees.elements_of(s) for x in e.subscripts)
    ranged = any(node.ranges for statement in statements for node in folds(statement.value))
    return not (ranged or any(map(has_division, subscripts)))


def in_scratch(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner, lane: str
) -> Schedule | None:
    """For an item that is too large for straight-line code. All its operands are transposed."""
    machine, frame = assigner.solve.machine, replace(frame, facts=frame.facts.copy())
    group = _with_copies(statements, frame, lane, lambda _: True)
    group = rewriting.with_temporaries(group, frame.facts)
    group = with_lone_solves(group, frame.facts, machine)
    if any(trees.is_opaque(s) and not isinstance(s, LoneSolve) for s in group):
        return None
    parts = [part for statement in group for part in _with_parts(statement, frame)]
    shared, group = list[Statement](), []
    for statement in parts:
        if lane in statement.target.indices:
            group.append(statement)
        elif depends_on(statement, group, frame.facts):
            return None  # it cannot move ahead of the loop
        else:
            shared.append(statement)
    if not all(assigner.fits(s.target, frame) for s in shared):
        return None
    item = _most_alive(group, frame, lane)
    size = lanes = max(machine.target.widths) // min(s.target.dtype.working.size for s in group)
    if not 0 < lanes * item <= 2 * assigner.limit or frame.typical([lane]) < 2 * lanes:
        return None
    most = min(assigner.limit, heuristics.ITEM_BLOCK_BYTES)
    while size < heuristics.ITEM_BLOCK_VECTORS * lanes and 2 * size * item <= most:
        size *= 2
    stages, frame = _in_turn(shared, frame, assigner, lane)
    by = Blocking(lane, min(size, frame.typical([lane]) // lanes * lanes))
    block = partial(_in_runs, group, assigner=assigner, lane=lane)
    loop = assigner.loop(group, frame, by, block, whole_blocks=True)
    return _named(sequenced([*stages, loop]), lane)


def with_shared_operands(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner, loops: Sequence[str]
) -> Schedule | None:
    """Straight-line code within `loops`, of which the last is along the lanes. What the others
    would transpose or compute on each trip goes into scratch first, as Y does for its distances
    from each point of X."""
    (*outer, lane), frame = loops, replace(frame, facts=frame.facts.copy())
    written = {statement.target.operand for statement in statements}

    def is_shared(element: Element) -> bool:
        return element.operand not in written and {*outer}.isdisjoint(element.indices)

    if not (outer and can_copy(statements)):
        return None
    group = straight_line.named_repeats(statements, frame, loops)
    count = len(group) - len(statements)
    group = group[:count] + _with_copies(group[count:], frame, lane, is_shared)
    copies = [s for s in group if s.target.operand not in written and is_shared(s.target)]
    others = [s for s in group if s not in copies]
    item, multiple = _most_alive(copies, frame, lane, all_at_once=True), heuristics.DEFAULT_BLOCK
    most = min(assigner.limit, heuristics.ITEM_BLOCK_BYTES)
    if not 0 < item * multiple <= most:
        return None

    def block(inner: Frame) -> list[Stage]:
        stages, inner = _in_turn(copies, inner, assigner, lane)
        return [*stages, straight_line.stage(others, inner, assigner, lane)]

    by = Blocking(lane, int(most // item) // multiple * multiple)
    if frame.capacity([lane]) <= by.size and not assigner.threads:
        return _named(sequenced(block(frame)), lane)
    return _named(sequenced([assigner.loop(group, frame, by, block)]), lane)


def _named(schedule: Schedule, lane: str) -> Schedule:
    cycles = schedule.cycles * heuristics.ITEM_BLOCKS_FACTOR
    return replace(schedule.under("blocks of items", along=lane), cycles=cycles)


def _with_copies(
    statements: Sequence[Statement], frame: Frame, lane: str, wanted: Callable[[Element], bool]
) -> list[Statement]:
    """The statements with temporaries, and the copies to and from those, for the wanted operands
    that are not contiguous along the lane."""
    group: list[Statement] = []
    held: dict[tuple[str, Element | int], Element] = {}

    def is_copied(x: Expression) -> bool:
        if not (isinstance(x, Element) and x.operand in frame.storage and lane in x.indices):
            return False
        view = frame.view(x)
        strided = not view.runs_along(lane) or bool(view.indexing)
        return strided and not view.entries and wanted(x)

    def copied(x: Expression) -> Expression:
        if not (isinstance(x, Element) and is_copied(x)):
            return x
        letters = free_indices(x)
        # One copy serves an operand under any lettering.
        whole = isinstance(x, Access) and letters == x.indices
        key = x.operand, letters.index(lane) if whole else x
        if key not in held:
            group.append(frame.facts.let(f"lanes_{x.operand}", x, letters))
            held[key] = group[-1].target
        return Access(held[key].operand, letters, x.dtype)

    for statement in statements:
        target = statement.target
        statement = trees.with_value(statement, rewritten(statement.value, copied))
        if is_copied(target):
            last = through_scratch(statement.value)
            letters = dict.fromkeys(target.indices)
            let = frame.facts.let(f"lanes_{target.operand}", last.arguments[0], letters)
            triangular = isinstance(statement, trees.LowerTriangle) and len(letters) == len(
                target.indices
            )
            group.append(trees.LowerTriangle(let.target, let.value) if triangular else let)
            statement = replace(statement, value=replace(last, arguments=(let.target,)))
        group.append(statement)
        held = {key: x for key, x in held.items() if key[0] != target.operand}
    return group


def _with_parts(statement: Statement, frame: Frame) -> list[Statement]:
    """The statement, after one for each subexpression that it uses more than once."""
    if isinstance(statement, LoneSolve):
        return [statement]
    split = split_reduction(statement)
    nest = {*statement.target.indices, *split.core.summed}
    plain = type(statement) is Statement and not beta_scalars(statement, frame.facts)
    for node in split.to_materialise if plain else ():
        if (
            node in list(trees.nodes(statement.value))
            and frame.capacity(nest - {*free_indices(node)}) > 1
        ):
            let = frame.facts.let("part", node)
            rest = trees.replaced(statement, node, let.target)
            return [*_with_parts(let, frame), *_with_parts(rest, frame)]
    return [statement]


def _most_alive(
    group: Sequence[Statement], frame: Frame, lane: str, all_at_once: bool = False
) -> float:
    """The bytes of one item's temporaries that are in use at one time."""
    last = {name: place for place, s in enumerate(group) for name in trees.operands_of(s)}
    alive: dict[str, float] = {}
    most = 0.0
    for place, target in enumerate(statement.target for statement in group):
        if target.operand not in frame.storage:
            alive[target.operand] = frame.capacity(set(target.indices) - {lane}) * target.dtype.size
        most = max(most, sum(alive.values()))
        alive = {name: size for name, size in alive.items() if all_at_once or last[name] > place}
    return most


def _in_turn(
    group: Sequence[Statement], frame: Frame, assigner: Assigner, lane: str
) -> tuple[list[Stage], Frame]:
    """Their stages, and the frame after them."""
    stages, frame = _allocated(group, frame, lane)
    return stages + [x for statement in group for x in assigner.statement(statement, frame)], frame


def _in_runs(
    group: Sequence[Statement], frame: Frame, assigner: Assigner, lane: str
) -> list[Stage]:
    """Their stages, where a run of statements is straight-line code if that is cheaper. The
    temporaries that only the run uses are then never stored."""
    stages, inner = _allocated(group, frame, lane)
    apart = [assigner.statement(statement, inner) for statement in group]
    start = 0
    while start < len(group):
        saving, end, best = 0.0, start + 1, apart[start]
        for stop in range(start + 2, min(len(group), start + heuristics.FUSED_RUN_STATEMENTS) + 1):
            run, others = group[start:stop], [*group[:start], *group[stop:]]
            own = {s.target.operand for s in run} - trees.operands_of(*others) - {*frame.storage}
            storage = {name: x for name, x in inner.storage.items() if name not in own}
            try:
                fused = straight_line.stage(run, replace(inner, storage=storage), assigner, lane)
            except straight_line.NoScheduleError:
                break
            if (gain := sum(map(cycles, apart[start:stop])) - fused.schedule.cycles) > saving:
                saving, end, best = gain, stop, [replace(fused, operands=fused.operands - own)]
            elif stop - end >= heuristics.FRUITLESS_STATEMENTS:
                break
        stages, start = stages + best, end
    return stages


def _allocated(group: Sequence[Statement], frame: Frame, lane: str) -> tuple[list[Stage], Frame]:
    """The allocations of their temporaries, each with the lane as its innermost axis."""
    stages = []
    for target in (statement.target for statement in group):
        if target.operand not in frame.storage:
            order = sorted(range(len(target.indices)), key=lambda n: target.indices[n] == lane)
            allocation, frame = allocate(target, frame, order=order)
            stages.append(allocation)
    return stages, frame
