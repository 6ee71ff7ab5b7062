"""The schedules that vectorise a whole formula across its batch."""

from collections.abc import Sequence

from einsmith.model.formula import Statement
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine.solver import Solver


def candidates(statements: Sequence[Statement], frame: Frame, solve: Solver) -> list[Schedule]:
    """None of them repeats any work, or takes scratch beyond the stack."""
    return []
