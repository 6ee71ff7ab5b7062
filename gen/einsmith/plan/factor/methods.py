"""The table of methods for matrix functions."""

from collections.abc import Callable, Iterable

from einsmith.plan.factor.blocked import method as blocked
from einsmith.plan.factor.blocked.layout import may_need_buffer
from einsmith.plan.factor.job import Method, Task
from einsmith.plan.factor.unrolled import method as unrolled
from einsmith.plan.ir.limits import Refusal
from einsmith.plan.machine.machine import Machine

# Each offers its methods for a task. With `may_fuse` false, those must have a workspace.
METHODS: tuple[Callable[[Task, bool, Machine], Iterable[Method]], ...] = (
    blocked.methods,
    unrolled.methods,
)


def solves_write_workspace(task: Task) -> bool:
    """Whether they may use part of it as scratch. That is the same on every target."""
    return may_need_buffer(task)


def ranked(task: Task, may_fuse: bool, machine: Machine) -> list[Method]:
    """From the cheapest."""
    offered = [method for offer in METHODS for method in offer(task, may_fuse, machine)]
    if not offered:
        raise Refusal(f"no method computes {task.function} of this matrix")
    return sorted(offered, key=lambda method: method.cycles)
