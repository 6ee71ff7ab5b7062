"""The schedules that vectorise a whole formula across its batch."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import trees
from einsmith.plan.lower.batch import straight_line
from einsmith.plan.lower.batch.letters import batch_letters
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine.solver import Solver

LEAST_BATCH = 32


def candidates(statements: Sequence[Statement], frame: Frame, solve: Solver) -> list[Schedule]:
    """None of them repeats any work, or takes scratch beyond the stack."""
    machine = solve.machine
    if machine.small:
        return []
    frame = replace(frame, facts=frame.facts.copy())
    record_old_outputs(statements, frame.facts)
    batch = batch_letters(statements, frame)
    if any(frame.capacity([x]) == 0 for x in batch):
        return []
    is_problem = not statements[1:] and not split_reduction(statements[0]).to_materialise
    lanes: list[str | None] = [
        x for x in batch if _is_worth_trying(x, statements, frame, is_problem)
    ]
    if not (lanes or is_problem):
        lanes = [None]
    found = (straight_line.schedules(statements, frame, machine, batch, lane) for lane in lanes)
    return [x for schedules in found for x in schedules]


def _is_worth_trying(
    lane: str, statements: Sequence[Statement], frame: Frame, is_problem: bool
) -> bool:
    elements = {x for statement in statements for x in trees.elements_of(statement)}
    stored = [x for x in elements if x.operand in frame.storage and lane in x.indices]
    inner = {y for x in stored for y in x.indices if straight_line.is_inner(y, lane, x, frame)}
    if any(frame.capacity([x]) > straight_line.LONGEST_INNER_AXIS for x in inner):
        return False
    views = [frame.view(x) for x in stored]
    if is_problem:  # which a micro-kernel does well, if all is contiguous or there are few items
        strided = any(not view.runs_along(lane) or view.indexing for view in views)
        return strided and frame.typical([lane]) >= LEAST_BATCH
    return frame.typical([lane]) > straight_line.SHORT_AXIS or all(
        x.runs_along(lane) for x in views
    )
