"""Spell out the order of a formula's operations, so that no choice of temporaries changes it."""

from dataclasses import replace
from functools import reduce

from einsmith.model.formula import Access, Expression, Fold, Statement, rewritten
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts


def left_to_right(statement: Statement, facts: Facts) -> Statement:
    """With each sum of terms as sums of two, which are the same either way round."""

    def is_computed(term: Expression) -> bool:
        temporary = isinstance(term, Access) and facts.is_temporary(term.operand)
        return temporary or isinstance(term, trees.Compound)

    def paired(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and trees.is_sum(node)):
            return node
        how, (*firsts, last) = node.arithmetic, node.arguments
        if len(firsts) < 2 or not any(map(is_computed, node.arguments)):
            return node
        left = reduce(lambda a, b: trees.fold("add", how.accumulator, [a, b]), firsts)
        return replace(node, arithmetic=replace(how, casts=how.casts[:2]), arguments=(left, last))

    return trees.revalued(statement, rewritten(statement.value, paired))
