"""The schedules that vectorise a whole formula across its batch."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import blocks, letters, straight_line
from einsmith.plan.lower.batch.straight_line import NoScheduleError
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import sequenced
from einsmith.plan.lower.temporaries import Blocking
from einsmith.plan.machine import heuristics

SCALAR_STATEMENTS = 8
LONGEST_TRANSPOSED_AXIS = 12


def candidates(
    statements: Sequence[Statement],
    frame: Frame,
    assigner: Assigner,
    usual: Callable[[], list[Schedule]],
) -> list[Schedule]:
    """These, and the `usual` ones. Those are slow to plan for a long list of statements, and are
    left out if straight-line code can do it."""
    machine, frame = assigner.solve.machine, replace(frame, facts=frame.facts.copy())
    record_old_outputs(statements, frame.facts)
    is_long = len(statements) > SCALAR_STATEMENTS
    found = [] if is_long else usual()
    least = min((x.cycles for x in found), default=math.inf)
    own = straight_line.schedules(statements, frame, machine, least)
    if is_long and not any("along" in x.parameters for x in own):
        found = usual()
    if machine.small:
        return found
    with suppress(NoScheduleError):
        shared = [x for best in own[:1] for x in _sharing(best, statements, frame, assigner)]
        found += shared + (
            _in_parallel(own, statements, frame, assigner) if assigner.threads else own
        )
    if (
        machine.target.widths
        and not letters.is_one_problem(statements)
        and not any("along" in x.parameters for x in own)
    ):
        found += _in_scratch(statements, frame, assigner)
    return found or usual()


def _sharing(
    best: Schedule, statements: Sequence[Statement], frame: Frame, assigner: Assigner
) -> list[Schedule]:
    lane = best.parameters.get("along")
    if (
        not isinstance(lane, str)
        or not (loops := letters.loop_letters(statements, frame, lane))[1:]
    ):
        return []
    return list(
        filter(None, [blocks.with_shared_operands(statements, frame, assigner, lane, {*loops})])
    )


def _in_parallel(
    serial: Sequence[Schedule], statements: Sequence[Statement], frame: Frame, assigner: Assigner
) -> list[Schedule]:
    """The best of them, with its outermost loop shared among threads."""
    lane = serial[0].parameters.get("along") if serial else None
    if not isinstance(lane, str):
        return []
    outer, machine = letters.loop_letters(statements, frame, lane)[0], assigner.solve.machine
    by = Blocking(outer, heuristics.CHUNK_COLUMNS if outer == lane else 1)
    loop = assigner.loop(
        statements, frame, by, lambda inner: [straight_line.stage(statements, inner, machine, lane)]
    )
    return [sequenced([loop])]


def _in_scratch(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner
) -> Iterator[Schedule]:
    """Along the one letter that is long, if an item's own axes are too short to fill vectors."""
    used = {x for s in statements for element in trees.elements_of(s) for x in element.indices}
    long = [x for x in used if frame.capacity([x]) > LONGEST_TRANSPOSED_AXIS]
    if len(long) == 1 and used != {*long} and long[0] in letters.batch_letters(statements, frame):
        yield from filter(None, [blocks.in_scratch(statements, frame, assigner, long[0])])
