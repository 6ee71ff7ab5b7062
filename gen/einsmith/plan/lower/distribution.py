"""A sum of large sparse operators is applied one at a time, as adding them up would fill it in."""

import math
from dataclasses import replace

from einsmith.model.formula import Expression, Fold, elements
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics


def distributed(node: Expression, facts: Facts) -> list[Expression]:
    """The terms of a product that has such a sum as a factor; else none."""
    if not (isinstance(node, Fold) and trees.is_product(node) and trees.is_uniform(node)):
        return []
    how = node.arithmetic
    sums = [
        (place, factor.arguments)
        for place, factor in enumerate(node.arguments)
        if isinstance(factor, Fold)
        and trees.is_sum(factor)
        and factor.dtype == factor.arithmetic.accumulator == how.accumulator
        and all(_is_thin(x, facts) for x in factor.arguments)
    ]
    if not sums or (
        sums[1:] and math.prod(len(terms) for _, terms in sums) > heuristics.DISTRIBUTED_TERMS
    ):
        return []
    place, terms = sums[0]
    before, after = node.arguments[:place], node.arguments[place + 1 :]
    exact = replace(how, result=how.accumulator)
    return [Fold(exact, node.summed, (*before, x, *after)) for x in terms]


def _is_thin(term: Expression, facts: Facts) -> bool:
    knowns = (facts.operands[element.operand].known for element in elements(term))
    sizes = ((len(x.positions), math.prod(x.shape)) for x in knowns if x)
    return any(
        whole > heuristics.FOLLOWED_PATTERN_ENTRIES
        and listed <= heuristics.DISTRIBUTED_DENSITY * whole
        for listed, whole in sizes
    )
