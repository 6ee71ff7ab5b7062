"""Full unrolling: of a short loop over a batch, and of a short sum over the last few turns."""

from dataclasses import replace

from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Position,
    Statement,
    Subscript,
    elements,
    folds,
    rewritten,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.loops.nest import Body, Nest, Placed, element_of
from einsmith.plan.machine import heuristics


def short_loop(body: Body, facts: Facts) -> Nest:
    """A few turns of little work, as a polynomial's are, become plain statements. An item then goes
    through them all in registers."""
    letter, size = body.loop.letter, facts.sizes[body.loop.letter]
    statements = [x.statement for x in body.inside]
    nodes = sum(trees.size(s.value) for s in statements)
    short = 0 < size.offset <= heuristics.UNROLLED_TURNS and not size.follows
    found = [x for s in statements for x in trees.elements_of(s)]
    declared = {*body.written} - {x.name for x in body.before}
    if (
        not short
        or nodes * size.offset > heuristics.UNROLLED_TURN_NODES
        or any(x.scopes[-1] != body.loop or type(x.statement) is not Statement for x in body.inside)
        or any(trees.contracts(s.value) or not _is_affine(s) for s in statements)
        or any(facts.operands[x.operand].fill is not None for x in found)
        or any(
            letter in x.indices for x in found if x.operand in filter(facts.is_temporary, declared)
        )
    ):
        return body.holding(body.inside)
    inside = []
    for index in range(size.offset)[:: -1 if body.loop.reverse else 1]:
        for old in statements:
            target, value = (_at(x, letter, index, facts) for x in (old.target, old.value))
            assert isinstance(target, Element)
            inside.append(
                Placed(replace(old, target=target, value=trees.as_fold(value)), body.outer)
            )
    return body.holding(inside)


def short_sums(body: Body, facts: Facts) -> Nest:
    """`a[k] * y[t-1-k]` becomes a term for each k, so that those values can stay in registers."""

    def looks_back(element: Element, letter: str) -> bool:
        windows = (x for x in element.subscripts if {letter, body.loop.letter} <= {*x.indices})
        return element.operand in body.written and any(windows)

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and len(node.summed) == 1 and trees.is_product(node)):
            return node
        (letter,), how = node.summed, node.arithmetic
        size = facts.sizes[letter]
        short = 1 < size.offset <= heuristics.ROTATED_SLICES and not size.follows
        exact = how.reduction == "add" and how.result == how.accumulator
        if not (short and exact and any(looks_back(x, letter) for x in elements(node))):
            return node
        terms = [_at(replace(node, summed=()), letter, n, facts) for n in range(size.offset)]
        return trees.sum_of(terms, node.dtype)

    def changed(old: Statement) -> Statement:
        value = rewritten(old.value, change) if _is_affine(old) else old.value
        return old if value == old.value else trees.with_value(old, value)

    return body.holding(x._replace(statement=changed(x.statement)) for x in body.inside)


def _is_affine(statement: Statement) -> bool:
    """Whether it has no ranges, and nothing but letters in its subscripts."""
    positions = (x for node in trees.nodes(statement.value) for x in node.arguments)
    found = [x.subscript for x in positions if isinstance(x, Position)]
    found += (x for element in trees.elements_of(statement) for x in element.subscripts)
    plain = all(isinstance(term, str) for x in found for term, _ in x.terms)
    return plain and not any(node.ranges for node in folds(statement.value))


def _at(expression: Expression, letter: str, index: int, facts: Facts) -> Expression:
    def subscript(old: Subscript) -> Subscript:
        others = tuple((x, times) for x, times in old.terms if x != letter)
        return Subscript(others, old.offset + index * dict(old.terms).get(letter, 0))

    def change(node: Expression) -> Expression:
        if isinstance(node, Position):
            return replace(node, subscript=subscript(node.subscript))
        if isinstance(node, Element) and letter in node.indices:
            subscripts = list(map(subscript, node.subscripts))
            return element_of(facts.operands[node.operand], subscripts, facts)
        return node

    return rewritten(expression, change)
