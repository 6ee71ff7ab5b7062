"""The machine for which a kernel is planned, as its options restrict it."""

from dataclasses import replace
from functools import cache

from einsmith.model.kernel import Kernel
from einsmith.plan.lower import trees
from einsmith.plan.machine.machine import Machine


def suited(machine: Machine, kernel: Kernel) -> Machine:
    options, target = kernel.options, machine.target
    if options.reproducible:
        # Such vectors lose subnormals, or nothing is known of how they round.
        if ("f32" in target.flushes or target.files) and _has_floats(kernel):
            target = replace(target, widths=())
        machine = replace(machine, target=target, words=_exact(machine.words), reproducible=True)
    return replace(machine, small=True) if options.small else machine


def _has_floats(kernel: Kernel) -> bool:
    nodes = (node for s in kernel.formula.statements for node in trees.nodes(s.value, True))
    dtypes = {x.dtype for node in nodes for x in (node, *node.arguments)}
    return any(dtype.working.kind in ("float", "complex") for dtype in dtypes)


@cache
def _exact(words: frozenset[str]) -> frozenset[str]:
    """The primitives without those whose vector form rounds differently from the scalar one."""
    inexact = ("MADD_LANE f", "DIV c", "MUL pair_f16", "MUL pair_bf16")
    return frozenset(word for word in words if not word.startswith(inexact))
