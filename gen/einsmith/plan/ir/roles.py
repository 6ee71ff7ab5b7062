"""Recognise a GEMM within a problem: which letters are m, n and k, and which inputs a and b."""

from collections.abc import Collection
from dataclasses import dataclass

from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.problem import Problem, View, likely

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
    depths = _depths(problem)
    if not rows or not depths:
        return None
    m, k = (max(reversed(xs), key=lambda x: problem.typical([x])) for xs in (rows, depths))
    return Roles(m, n, k, a, b)


def _depths(problem: Problem) -> list[str]:
    """The letters that may be k: those that both inputs sum, and with k-packing, the packed one."""
    depths = [x for x in problem.summed if all(x in view.strides for view in problem.inputs)]
    if isinstance(problem.work, KPack):
        for view in problem.inputs:
            depths = [x for x in depths if view.strides[x] == view.members * (view.partner or 0)]
    return depths


@dataclass(frozen=True)
class Groups:
    """A contraction as a matrix product in which m, n and k are each a group of letters.

    A group lists its letters from the one that is to run fastest. b has the output's fastest
    letter, other than a batch letter, which both inputs have.
    """

    m: tuple[str, ...]
    n: tuple[str, ...]
    k: tuple[str, ...]
    a: int
    b: int


def groups(problem: Problem) -> Groups | None:
    """The order keeps each operand's contiguous letter among the first two of its group, which
    is where packing looks for it. templates/runtime/choose.c has the same rules."""
    if len(problem.inputs) != 2 or problem.operation not in COMMUTATIVE:
        return None
    out, (first, second) = problem.output, problem.inputs
    own = by_stride(out, [x for x in problem.free if (x in first.strides) != (x in second.strides)])
    if not (own and problem.sums_its_own_type and (depths := _depths(problem))):
        return None
    b = int(own[0] in second.strides)
    left, right = problem.inputs[1 - b], problem.inputs[b]
    m, n = ([x for x in own if x in view.strides] for view in (left, right))
    k = by_stride(left, [x for x in problem.summed if x in left.strides and x in right.strides])
    if not m:
        return None
    if right.runs_along(n[0]) and n[1:2] != by_stride(out, problem.free)[1:2]:
        n = by_stride(right, n)  # the output's runs end there in any order, but those of b need not
    output_outweighs_a = problem.typical(n) > 2 * problem.typical(k)
    m = _promoted(m, left, place=int(output_outweighs_a))
    k = _promoted(k, right, place=int(any(map(left.runs_along, k))))
    if isinstance(problem.work, KPack):
        k.sort(key=lambda x: x != depths[0])
    return Groups(tuple(m), tuple(_promoted(n, right, place=1)), tuple(k), 1 - b, b)


def by_stride(view: View, letters: Collection[str]) -> list[str]:
    """From the likely fastest. Among strides that only the run knows, that is the last axis."""
    axes = [x for x in reversed(list(view.strides)) if x in letters]
    return sorted(axes, key=lambda x: abs(likely(view.strides[x])))


def _promoted(letters: list[str], view: View, place: int) -> list[str]:
    """The same, with any letter along which `view` is contiguous no later than `place`."""
    unit = next((x for x in letters[place:] if view.runs_along(x)), None)
    others = [x for x in letters if x != unit]
    return [*others[:place], unit, *others[place:]] if unit else letters
