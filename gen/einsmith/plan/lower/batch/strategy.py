"""The schedules that vectorise a whole formula across its batch."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.schedule import Schedule, ranked
from einsmith.plan.lower import trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import blocks, letters, straight_line
from einsmith.plan.lower.batch.lone_solves import LoneSolve
from einsmith.plan.lower.batch.straight_line import NoScheduleError
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import Stage, cheapest, cycles, sequenced
from einsmith.plan.lower.temporaries import Blocking
from einsmith.plan.machine import heuristics


def candidates(
    statements: Sequence[Statement],
    frame: Frame,
    assigner: Assigner,
    usual: Callable[[], list[Schedule]],
) -> list[Schedule]:
    """These, and the `usual` ones. Those are slow to plan for a long list of elementwise
    statements, and could not beat straight-line code."""
    machine, frame = assigner.solve.machine, replace(frame, facts=frame.facts.copy())
    if machine.small or not letters.can_unroll(statements):
        return usual()
    record_old_outputs(statements, frame.facts)
    shapes = {frozenset(statement.target.indices) for statement in statements}
    scalar = len(shapes) == 1 and not any(trees.contracts(s.value) for s in statements)
    scalar &= not letters.is_guarded(statements)
    found = [] if scalar and len(statements) > heuristics.SCALAR_STATEMENTS else usual()
    own = _straight_line(
        statements, frame, assigner, min((x.cycles for x in found), default=math.inf)
    )
    if not own and machine.target.widths and not letters.is_one_problem(statements):
        found = found or usual()
        own = list(_in_scratch(statements, frame, assigner))
    return found + own or usual()


def in_scalars(statements: Sequence[Statement], frame: Frame, assigner: Assigner) -> list[Schedule]:
    """Straight-line code for a single item, whatever the others would cost."""
    frame = replace(frame, facts=frame.facts.copy())
    record_old_outputs(statements, frame.facts)
    return straight_line.for_one_item(statements, frame, assigner)


def for_statement(
    statement: Statement, frame: Frame, assigner: Assigner, usual: list[Stage]
) -> list[Stage]:
    """The cheaper of straight-line code for one of a formula's statements, and its usual stages."""
    if assigner.solve.machine.small or isinstance(statement, trees.LowerTriangle):
        return usual
    own = ranked(_straight_line([statement], frame, assigner, cycles(usual)))
    ways = [
        (Schedule("stages"), usual),
        *((x, [straight_line.titled(x, [statement])]) for x in own),
    ]
    return cheapest(f"the code for {statement.target}", ways, assigner.solve.machine.pins)


def for_lone_solve(statement: LoneSolve, frame: Frame, assigner: Assigner) -> Stage:
    """The cheaper of straight-line code, and the code for one matrix after another."""
    assert assigner.seldom
    statements = statement.statements
    plain = assigner.seldom(statements, frame, False)
    own = ranked(_straight_line(statements, frame, assigner, plain.cycles))
    ways = [
        (Schedule("stages"), [Stage.of(plain, statement)]),
        *((x, [straight_line.titled(x, [statement.use])]) for x in own),
    ]
    [chosen] = cheapest(f"the code for {statement.target}", ways, assigner.solve.machine.pins)
    return Stage.of(chosen.schedule, statement)


def _straight_line(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner, most_cycles: float
) -> list[Schedule]:
    serial = straight_line.schedules(statements, frame, assigner, most_cycles)
    lane = serial[0].parameters.get("along") if serial else None
    if not isinstance(lane, str):
        return serial
    loops = letters.loop_letters(statements, frame, lane)
    found = [] if assigner.threads and not frame.depth else serial
    with suppress(NoScheduleError):
        if not found:
            found = [_in_parallel(statements, frame, assigner, loops)]
        if letters.is_guarded(statements):
            return found
        if shared := blocks.with_shared_operands(statements, frame, assigner, loops):
            found = [*found, shared]
    return found


def _in_parallel(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner, loops: Sequence[str]
) -> Schedule:
    """With the outermost loop shared among threads."""
    outer, lane = loops[0], loops[-1]
    by = Blocking(outer, heuristics.CHUNK_COLUMNS if outer == lane else 1)
    loop = assigner.loop(
        statements,
        frame,
        by,
        lambda inner: [straight_line.stage(statements, inner, assigner, lane)],
    )
    return sequenced([loop])


def _in_scratch(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner
) -> Iterator[Schedule]:
    """Along the one letter that is long, if an item's own axes are too short to fill vectors."""
    used = {x for s in statements for element in trees.elements_of(s) for x in element.indices}
    long = [x for x in used if frame.capacity([x]) > heuristics.LONGEST_ITEM_AXIS]
    if not blocks.can_copy(statements):
        return
    if len(long) == 1 and used != {*long} and long[0] in letters.batch_letters(statements, frame):
        yield from filter(None, [blocks.in_scratch(statements, frame, assigner, long[0])])
