"""Take divisions out of floating-point sums, since one takes as long as a dozen multiplications."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.formula import Expression, Fold, Literal, Statement, free_indices
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics


def with_fewer_divisions(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """A divisor that is the same for a whole sum divides the finished sum. One that varies, but
    that many terms share, is inverted and becomes a factor, which the contraction order places."""

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and node.summed and node.arithmetic.reduction == "add"):
            return node
        if node.ranges:
            return node
        if trees.is_product(node):  # as in `a * b / d * c`
            return replace(node, arguments=tuple(inverted(x, node) for x in node.arguments))
        if not _is_quotient(node):
            return node
        (dividend, divisor), how = node.arguments, node.arithmetic
        if _may_be_empty(node, divisor, facts):
            return node
        if set(free_indices(divisor)).isdisjoint(node.summed):
            total = trees.fold("mul", how.accumulator, [dividend], node.summed)
            return Fold(how, (), (total, divisor))
        return _by_reciprocal(node, facts)

    def inverted(factor: Expression, total: Fold) -> Expression:
        if not (isinstance(factor, Fold) and _is_quotient(factor)) or factor.summed:
            return factor
        dividend, divisor = factor.arguments
        breaks_a_product = isinstance(dividend, Fold) and trees.is_product(dividend)
        if breaks_a_product and free_indices(divisor) and not _may_be_empty(total, divisor, facts):
            return _by_reciprocal(factor, facts)
        return factor

    return [trees.with_nodes(statement, change) for statement in statements]


def _is_quotient(node: Fold) -> bool:
    how = node.arithmetic
    real = how.accumulator.kind == "float" and trees.is_uniform(node)
    return real and how.operation == "div" and len(node.arguments) == 2


def _may_be_empty(total: Fold, divisor: Expression, facts: Facts) -> bool:
    """Whether the divisor might come to divide a sum of no terms, which must be 0 even so."""
    sizes = (facts.sizes[x] for x in total.summed if x not in free_indices(divisor))
    return any(size.offset < 1 for size in sizes)


def _by_reciprocal(node: Fold, facts: Facts) -> Fold:
    (dividend, divisor), dtype = node.arguments, node.arithmetic.accumulator
    if (
        facts.typical({*free_indices(dividend)} - {*free_indices(divisor)})
        < heuristics.LEAST_DIVISOR_USES
    ):
        return node
    sides: Sequence[Expression] = (Literal(1.0, dtype), divisor)
    if isinstance(divisor, Fold) and _is_quotient(divisor) and not divisor.summed:
        sides = (
            divisor.arguments[::-1]
            if divisor.dtype == divisor.arithmetic.accumulator == dtype
            else sides
        )
    reciprocal = trees.fold("div", dtype, sides)
    return Fold(replace(node.arithmetic, operation="mul"), node.summed, (dividend, reciprocal))
