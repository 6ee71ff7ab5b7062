"""Specialise a kernel for the values that its run-time strides usually have."""

from collections.abc import Callable

from einsmith.model.kernel import Kernel
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.machine.solver import Solver

Plan = Callable[[Kernel, Solver], list[Schedule]]


def specialised(kernel: Kernel, solve: Solver, plan: Plan) -> list[Schedule]:
    return plan(kernel, solve)
