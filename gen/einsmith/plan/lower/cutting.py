"""Hand a statement that has a range or a division in a subscript to the code that cuts it up."""

from dataclasses import replace

from einsmith.model.formula import Statement
from einsmith.plan.lower import quotients, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.epilogue import ReductionSplit
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.ranges import lowering
from einsmith.plan.lower.stages import Stage


def applies(statement: Statement, frame: Frame) -> bool:
    divides = any(map(frame.open_divisions, trees.elements_of(statement)))
    return divides or any(trees.ranged(statement.value))


def stages(
    statement: Statement, split: ReductionSplit, frame: Frame, assigner: Assigner
) -> list[Stage] | None:
    """None if it has neither, or only in arguments that will be materialised. The pieces are
    rectangles, so they also write above a symmetric target's diagonal, which the mirror undoes."""
    if not applies(statement, frame):
        return None
    whole = Statement(statement.target, statement.value, statement.accumulate)
    frame = replace(frame, triangle=None)
    if split.core.ranges:
        return lowering.stages(whole, split.core, frame, assigner)
    return quotients.stages(whole, split, frame, assigner)
