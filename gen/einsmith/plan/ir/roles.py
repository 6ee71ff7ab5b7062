"""Recognise a GEMM within a problem: which letters are m, n and k, and which inputs a and b."""

from dataclasses import dataclass

from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.problem import Problem

COMMUTATIVE = ("mul", "add", "and", "or", "min", "max", "min_number", "max_number")


@dataclass(frozen=True)
class Roles:
    """The letters and inputs of a matrix product `out[m,n] = a[m,k] * b[k,n]` within a problem."""

    m: str
    n: str
    k: str
    a: int
    b: int


def roles(problem: Problem) -> Roles | None:
    if len(problem.inputs) != 2 or problem.operation not in COMMUTATIVE:
        return None
    n = problem.innermost
    holders = [i for i, view in enumerate(problem.inputs) if n in view.strides]
    if n is None or len(holders) != 1 or not problem.sums_its_own_type:
        return None
    b, a = holders[0], 1 - holders[0]
    left, right = problem.inputs[a].strides, problem.inputs[b].strides
    rows = [x for x in problem.free if x in left and x not in right]
    depths = [x for x in problem.summed if x in left and x in right]
    if isinstance(problem.work, KPack):
        for view in problem.inputs:
            depths = [x for x in depths if view.strides[x] == view.members * (view.partner or 0)]
    if not rows or not depths:
        return None
    m, k = (max(reversed(xs), key=lambda x: problem.typical([x])) for xs in (rows, depths))
    return Roles(m, n, k, a, b)
