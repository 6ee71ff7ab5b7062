"""The GEMM driver, as a call of the macro in templates/kernel/blocked.m4."""

from einsmith.emit.calls import Call, call
from einsmith.emit.steps import Name
from einsmith.plan.ir.driver import Driver


def driver(own_name: str, step: Driver, name: Name) -> Call:
    inputs = (step.work, step.plain_a, step.plain_b)
    packers = (name(step.pack_a) if step.pack_a else "", name(step.pack_b))
    blocks = (step.lanes, step.block_rows, step.block_depth)
    limits = (step.stack_elements, step.heap_elements, step.parallel_work)
    kernels, (_, output) = list(map(name, step.microkernels)), step.microkernels[0].output
    stored = ((step.pack_a or step.pack_b).inputs[0][1], step.pack_b.inputs[0][1])
    stage = step.stage
    staging = (name(stage.load), name(stage.store), stage.rows) if stage else ("", "", 0)
    plain = (*inputs, *packers, kernels, *blocks, *limits, output)
    scale = name(step.scale) if step.scale else ""
    return call("DRIVER", own_name, *plain, *stored, *staging, scale, *step.pool_tasks)
