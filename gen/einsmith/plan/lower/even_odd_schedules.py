"""Schedules for the statements that `even_odd` has marked."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from einsmith.model.formula import Statement
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import even_odd, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import straight_line
from einsmith.plan.lower.batch import strategy as batch
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.fusion import Fuser
from einsmith.plan.lower.stages import Stage, sequenced
from einsmith.plan.machine import heuristics


def candidates(
    statements: Sequence[Statement],
    frame: Frame,
    assigner: Assigner,
    usual: Callable[[], list[Schedule]],
) -> list[Schedule]:
    """For a whole formula: the `usual` schedules, and straight-line code if its items are small."""
    found = usual()
    if assigner.threads or not statements[1:]:
        return found
    frame = replace(frame, facts=frame.facts.copy())
    record_old_outputs(statements, frame.facts)
    group = [x for statement in statements for x in even_odd.in_halves(statement, frame.facts)]
    most = min(x.cycles for x in found)
    return found + straight_line.schedules(group, frame.with_constants(), assigner, most)


def stage(statement: Statement, frame: Frame, assigner: Assigner) -> Stage:
    """For one statement: its halves in registers if they fit, and otherwise in scratch."""
    entries = frame.typical(even_odd.whole_letters([statement]))
    group = even_odd.in_halves(statement, frame.facts)
    frame = frame.with_constants()
    found = [] if assigner.sketching else batch.candidates(group, frame, assigner, list)
    vectorised = any(x.strategy != "scalar loop fusion" for x in found)
    if not vectorised or entries > heuristics.REGISTER_SPLIT_ENTRIES:
        found.append(sequenced(Fuser(assigner).lower(group, frame)))
    best = min(found, key=lambda x: x.cycles).under("statement", target=statement.target.operand)
    title = f"{trees.statement_text(statement)}, in even and odd halves"
    return Stage.of(replace(best, title=title), statement)
