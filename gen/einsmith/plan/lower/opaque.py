"""The table of lowerings for statements that no other pass looks into."""

from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Return, WhenZero
from einsmith.plan.lower import factorisations, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import strategy as batch
from einsmith.plan.lower.batch.lone_solves import LoneSolve
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import Stage


def stage(statement: trees.Opaque, frame: Frame, assigner: Assigner) -> Stage:
    match statement:
        case trees.Stop():
            body = (WhenZero((frame.view(statement.target),), (Return("require"),), ()),)
            return Stage.of(Schedule("requirement", body=body, short_vectors=True), statement)
        case factorisations.MatrixJob():
            return factorisations.stage(statement, frame, assigner)
        case LoneSolve():
            return batch.for_lone_solve(statement, frame, assigner)
    raise AssertionError(f"nothing lowers a {type(statement).__name__}")
