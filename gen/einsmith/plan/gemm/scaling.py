"""Products such as `C = alpha * A * B + beta * C`, as the BLAS computes them.

The old output leaves their sums nowhere to wait for an epilogue. So the other terms go into the
output first, and the driver adds the product to them, scaling a as it packs it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import EpilogueOp, Problem, View, copy
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Block, Hold, Scratch

Ops = tuple[EpilogueOp[View], ...]
# The words that add a term to a sum, each with the place of that sum among its arguments.
_ADDING = {("add", 0), ("add", 1), ("sub", 0), ("madd", 2), ("msub", 2)}


@dataclass(frozen=True)
class Affine:
    """An epilogue that multiplies a sum by a scalar, and then adds terms to it."""

    scaling: Ops
    adding: Ops


def affine(problem: Problem) -> Affine | None:
    """The problem's epilogue, if it is of that form and the old output is needed."""
    output, dtype = problem.output, problem.accumulator
    plain = problem.is_product and dtype.kind == "float" and output.dtype == dtype
    finishes = problem.reads_output and problem.epilogue_ops
    if not (plain and finishes) or problem.ordered or problem.divisor:
        return None
    scaling, adding = list[EpilogueOp[View]](), list(problem.epilogue_ops)
    while adding and adding[0].word in ("mul", "neg"):
        scaling.append(adding.pop(0))
    if adding and (adding[0].word, adding[0].place) == ("sub", 1):
        scaling.append(EpilogueOp("neg"))
        adding[0] = replace(adding[0], word="add")
    if any(x.strides or x.pointer == output.pointer for op in scaling for x in op.inputs):
        return None
    if any((op.word, op.place) not in _ADDING for op in adding):
        return None
    return Affine(tuple(scaling), tuple(adding))


def schedule(
    problem: Problem,
    epilogue: Affine,
    solve: Solve,
    multiply: Callable[[Problem, View | None], Schedule],
) -> Schedule:
    """`multiply` solves a problem that has no epilogue, with a factor for its terms if any."""
    dtype, output = problem.accumulator, problem.output
    declared: Block = ()
    first: list[Schedule] = []

    def start_from(name: str, value: float, to: View, ops: Ops, accumulate: Number = 0) -> None:
        """Write a number, through these ops, to every element of a view."""
        nonlocal declared
        source = View(problem.fresh(name), dtype, {})
        declared += (Hold(source.pointer, dtype, value),)
        filling = copy(source, to, problem)
        first.append(solve(replace(filling, epilogue_ops=ops, accumulate=accumulate)))

    is_there = [(op.word, op.inputs) for op in epilogue.adding] == [("add", (output,))]
    if epilogue.adding and not (is_there and problem.accumulate == 0):
        start_from("zero", 0.0, output, epilogue.adding, problem.accumulate)
    factor = None
    if epilogue.scaling:
        factor = View(problem.fresh("factor"), dtype, {}, scratch=True)
        declared += (Scratch(factor.pointer, dtype, 1),)
        start_from("one", 1.0, factor, epilogue.scaling)
    accumulate = 1 if epilogue.adding else problem.accumulate
    main = multiply(replace(problem, epilogue_ops=(), accumulate=accumulate), factor)
    return in_turn([*first, main], main).after(*declared)
