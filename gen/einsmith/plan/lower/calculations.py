"""Compute the terms of a sum in registers, as for a sum of squared differences, where they would
otherwise go through a temporary as large as the whole loop nest."""

from dataclasses import replace
from functools import reduce

from einsmith.model.formula import Expression, Fold, Function, free_indices
from einsmith.model.functions import CHEAP
from einsmith.plan.ir.problem import Calculation
from einsmith.plan.lower import selections, trees
from einsmith.plan.lower.epilogue import ReductionSplit
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics

_CHEAP = ("add", "sub", "mul", "min", "max", *CHEAP)


def with_calculation(split: ReductionSplit, frame: Frame) -> ReductionSplit | None:
    """The split with a calculation in its core; None if that would save no temporary."""
    core, dtype = split.core, split.core.arithmetic.accumulator
    nest = set(filter(frame.varies, (*free_indices(core), *core.summed)))
    inputs: dict[Expression, int] = {}

    def is_cheap(node: Expression) -> bool:
        if isinstance(node, Function):
            return node.name in _CHEAP and all(x.dtype == dtype for x in node.arguments)
        if not isinstance(node, Fold):
            return False
        how = node.arithmetic
        return how.operation in _CHEAP and {*how.casts, how.accumulator} == {dtype}

    def is_fused(node: Expression) -> bool:
        """Not if it is a sum itself, or is the same for many terms and so worth storing."""
        plain = node.dtype == dtype and not (isinstance(node, Fold) and node.summed)
        return plain and is_cheap(node) and nest <= set(free_indices(node))

    def argument(node: Expression) -> Calculation | int:
        if isinstance(node, trees.Compound) and is_fused(node):
            return calculation(node)
        return inputs.setdefault(node, len(inputs))

    def calculation(node: trees.Compound) -> Calculation | int:
        if isinstance(node, Function):
            return Calculation(node.name, tuple(map(argument, node.arguments)))

        def joined(left: Calculation | int, right: Expression) -> Calculation:
            word, (minus, plain) = node.arithmetic.operation, trees.signed(right)
            if word == "add" and minus and right.dtype == dtype:
                return Calculation("sub", (left, argument(plain)))
            return Calculation(word, (left, argument(right)))

        return reduce(joined, node.arguments[1:], argument(node.arguments[0]))

    # A sparse constant's zeros are dropped only from a plain product.
    known = any(frame.storage[name].known for name in trees.names_in(core))
    known &= not any(map(selections.is_selection, trees.nodes(core)))
    if known or dtype.kind == "bool" or not (core.summed and is_cheap(core)):
        return None
    term = calculation(core)
    if isinstance(term, int) or not any(map(is_fused, core.arguments)):
        return None
    if len(term.words) > heuristics.CALCULATION_WORDS:
        return None
    leaves = tuple(inputs)
    if not leaves[1:]:  # a problem takes a lone input as it is, so this one gives it twice
        if not term.arguments[1:]:
            return None
        first, *others = term.arguments
        leaves, term = leaves * 2, Calculation(term.word, (first, *map(_of_second, others)))
    how = replace(core.arithmetic, casts=(dtype,) * len(leaves))
    return replace(split, core=Fold(how, core.summed, leaves), calculation=term)


def _of_second(part: Calculation | int) -> Calculation | int:
    """The same, of the second input."""
    return (
        1
        if isinstance(part, int)
        else part._replace(arguments=tuple(map(_of_second, part.arguments)))
    )
