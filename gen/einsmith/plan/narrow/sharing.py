"""Layers of one shape differ only in their constants, so they share one routine."""

import hashlib
from dataclasses import replace
from itertools import count

from einsmith.plan.machine import Machine
from einsmith.plan.problem import Problem, View
from einsmith.plan.steps import Block, Invoke, Plan, Routine, Solve


def shared(problem: Problem, machine: Machine, solve: Solve) -> Plan:
    """For a problem whose views all have memory."""
    numbers = count()

    def anonymous(view: View) -> View:
        return replace(view, pointer=f"p{next(numbers)}", offset=0)

    general = problem.with_views(anonymous)
    if general.variables() or any(view.pointer == problem.output.pointer for view in problem.taps):
        return solve(problem)
    plan = solve(general)
    digest = hashlib.sha256(repr((general, plan.label)).encode()).hexdigest()[:8]
    name = f"layer_{digest}"
    *inputs, output = zip(general.views, problem.views, strict=True)

    def steps() -> Block:
        if name not in machine.routines:
            extents = ", ".join(str(extent) for extent in problem.extents.values())
            machine.routines[name] = Routine(
                name,
                tuple((view.pointer, view.dtype) for view, _ in inputs),
                (output[0].pointer, output[0].dtype),
                (),
                plan.steps(),
                f"A layer of extents {extents}, from its two factors and what finishes them.",
            )
        return (Invoke(machine.routines[name], problem.views, ()),)

    return replace(plan, steps=steps)
