"""A recurrence in scalars runs at the latency of the chain from one turn's result to the next's.

So each sum adds last the term that is ready last, in a single multiply-add.
"""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.formula import Expression, Fold, Literal, Statement, is_own_element, rewritten
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics


def as_sum(statement: Statement) -> Statement:
    """An update `y += a * x` as `y = y + a * x`, which is one multiply-add."""
    target, value, how = statement.target, statement.value, statement.value.arithmetic
    exact = how.accumulator == target.dtype and target.dtype.is_inexact
    if not (statement.accumulate and exact and how.reduction == "add"):
        return statement
    if not is_own_element(target, target):
        return statement
    return replace(
        statement, value=trees.fold("add", target.dtype, [target, value]), accumulate=False
    )


def with_latest_terms_last(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with lets for partial sums, which no later pass will reorder."""
    ready: dict[str, int] = {}  # by operand, in operations from the start of the loop

    def time(node: Expression) -> int:
        if isinstance(node, trees.Compound):
            return max(map(time, node.arguments)) + (node != trees.as_fold(node.arguments[0]))
        return max((ready.get(facts.whole_operand(x), 0) for x in trees.names_in(node)), default=0)

    def note(statement: Statement) -> None:
        ready[facts.whole_operand(statement.target.operand)] = time(statement.value)

    for statement in list(statements) * heuristics.ROTATED_SLICES:
        note(statement)
    done: list[Statement] = []

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and trees.is_sum(node) and len(node.arguments) > 1):
            return node
        dtype = node.arithmetic.accumulator
        first, *middle, last = sorted(node.arguments, key=lambda x: time(trees.signed(x)[1]))
        # The rule for beta = 0 knows an old target only in its own statement.
        if any(statement.target.operand in trees.names_in(x) for x in (first, *middle)):
            return node
        two_products = all(trees.is_product(trees.signed(x)[1]) for x in (first, last))
        if two_products and not middle and dtype.kind == "float":
            middle = [Literal(0, dtype)]  # or else gcc fuses the earlier product with the addition
        for term in middle:
            done.append(facts.let("partial", trees.fold("add", dtype, [first, term])))
            first = done[-1].target
        how = replace(node.arithmetic, casts=(dtype, dtype))
        return replace(node, arithmetic=how, arguments=(first, last))

    for statement in statements:
        changed = statement
        if not (trees.contracts(statement.value) or trees.is_opaque(statement)):
            changed = replace(statement, value=trees.as_fold(rewritten(statement.value, change)))
        done.append(changed)
        note(statement)
    return done
