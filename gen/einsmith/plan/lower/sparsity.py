"""Propagate sparsity patterns through products, and count the operations that remain."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from einsmith.model.formula import Access, Expression, Fold, Function, Statement, free_indices
from einsmith.model.operand import Known
from einsmith.plan.ir.passes import Pattern
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.trees import LowerTriangle, is_product, nodes, signed
from einsmith.plan.machine import heuristics

Triangle = tuple[str, str] | None  # a symmetric output's row and column letters


class Count(NamedTuple):
    multiplications: int = 0
    others: int = 0  # additions and all else


def triangle_of(statement: Statement) -> Triangle:
    indices = statement.target.indices
    return (indices[-2], indices[-1]) if isinstance(statement, LowerTriangle) else None


def pattern(expression: Expression, facts: Facts) -> Pattern | None:
    """Where it may be nonzero; None if that is nearly everywhere, or too much to list."""
    expression = signed(expression)[1]
    if expression not in facts.patterns:
        found = None
        if isinstance(expression, Access):
            found = _pattern_of_known(expression, facts)
        elif isinstance(expression, Fold) and is_product(expression):
            terms = (
                _nonzero_terms(expression, facts)
                if expression.arithmetic.reduction != "mean"
                else None
            )
            found = terms and _projected(terms, expression.summed)
        sparse = found and len(found[1]) <= heuristics.FULL_DENSITY * facts.typical(found[0])
        facts.patterns[expression] = found if sparse else None
    return facts.patterns[expression]


def is_too_large_to_list(known: Known) -> bool:
    return len(known.positions) > heuristics.FOLLOWED_PATTERN_ENTRIES


def _entries(known: Known) -> Iterator[tuple[tuple[int, ...], object]]:
    steps = [math.prod(known.shape[axis + 1 :]) for axis in range(len(known.shape))]
    for position, value in zip(known.positions, known.values, strict=True):
        if value != 0:
            yield tuple(position // s % n for s, n in zip(steps, known.shape, strict=True)), value


def _pattern_of_known(access: Access, facts: Facts, skipped: Sequence[int] = ()) -> Pattern | None:
    known = facts.operands[access.operand].known
    if known is None or is_too_large_to_list(known):
        return None
    letters = access.indices[len(access.indices) - len(known.shape) :]
    if len(set(letters)) < len(letters):
        return None
    return letters, frozenset(place for place, value in _entries(known) if value not in skipped)


def _projected(found: Pattern, gone: Sequence[str]) -> Pattern:
    axes = [axis for axis, x in enumerate(found[0]) if x not in gone]
    places = frozenset(tuple(place[axis] for axis in axes) for place in found[1])
    return tuple(found[0][axis] for axis in axes), places


def _intersection(left: Pattern, right: Pattern) -> Pattern:
    """Where both are nonzero, or just `left` if that is too much to list."""
    shared = [x for x in right[0] if x in left[0]]
    own = [axis for axis, x in enumerate(right[0]) if x not in shared]
    partners: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
    for place in right[1]:
        key = tuple(place[right[0].index(x)] for x in shared)
        partners.setdefault(key, []).append(tuple(place[axis] for axis in own))
    axes = [left[0].index(x) for x in shared]
    found = {place: partners.get(tuple(place[axis] for axis in axes), []) for place in left[1]}
    if sum(map(len, found.values())) > 4 * heuristics.FOLLOWED_PATTERN_ENTRIES:
        return left
    places = frozenset(place + rest for place, rests in found.items() for rest in rests)
    return left[0] + tuple(right[0][axis] for axis in own), places


def _nonzero_terms(product: Fold, facts: Facts, skipped: Sequence[int] = ()) -> Pattern | None:
    """The terms in which no factor is 0, and no known factor has a value in `skipped`."""
    if _is_over_budget(facts):
        return None
    found = None
    for factor in product.arguments:
        own = pattern(factor, facts)
        if own and skipped and isinstance(factor, Access) and facts.operands[factor.operand].known:
            own = _pattern_of_known(factor, facts, skipped)
        if own:
            found = _intersection(found, own) if found else own
            facts.followed.entries += len(found[1]) + len(own[1])
    return found


def _is_over_budget(facts: Facts) -> bool:
    return facts.followed.entries > heuristics.FOLLOWED_ENTRIES


def _density(factor: Expression, facts: Facts) -> float:
    """The share of nonzeros in a factor whose pattern is not propagated; 1 for any other."""
    known = facts.operands[factor.operand].known if isinstance(factor, Access) else None
    if known and (is_too_large_to_list(known) or _is_over_budget(facts)):
        return len(known.positions) / max(math.prod(known.shape), 1)
    return 1


def assembled_share(node: Fold | Function, facts: Facts) -> float:
    """About the share of a product's terms that the zeros of assembled factors leave."""
    factors = [x for x in node.arguments if isinstance(x, Access) and is_product(node)]
    own = (x for y in factors if (x := facts.operands[y.operand]).role in ("temporary", "output"))
    knowns = (x.known for x in own if x.known)
    return math.prod(len(x.positions) / math.prod(x.shape) for x in knowns)


def points(found: Pattern | None, letters: Sequence[str], triangle: Triangle, facts: Facts) -> int:
    """The points of these letters' iteration space that lie in a pattern and a lower triangle."""
    own, places = found or ((), frozenset([()]))
    if not (triangle and set(triangle) <= set(letters)):
        return len(places) * facts.typical(x for x in letters if x not in own)
    size, total = facts.typical(triangle[:1]), 0
    for place in places:
        row, column = (place[own.index(x)] if x in own else None for x in triangle)
        if row is None:
            total += size * (size + 1) // 2 if column is None else size - column
        else:
            total += row + 1 if column is None else column <= row
    return total * facts.typical(x for x in letters if x not in (*own, *triangle))


def node_count(node: Fold | Function, facts: Facts, triangle: Triangle = None) -> Count:
    """The operations of one node. Run-time sizes count as TYPICAL_EXTENT."""
    free = free_indices(node)
    if isinstance(node, Function):
        return Count(0, 0 if node.name == "neg" else points(None, free, triangle, facts))
    letters, joins = (*free, *node.summed), len(node.arguments) - 1
    if not is_product(node):
        terms = points(None, letters, triangle, facts)
        sums = terms - points(None, free, triangle, facts) if terms else 0
        products = terms * joins * (node.arithmetic.operation == "mul")
        return Count(products, terms * joins - products + sums)
    density = math.prod(_density(factor, facts) for factor in node.arguments)
    terms, products = (
        round(density * points(_nonzero_terms(node, facts, skipped), letters, triangle, facts))
        for skipped in ((), (1, -1))
    )
    outputs = points(pattern(node, facts), free, triangle, facts)
    return Count(products * joins, max(0, terms - outputs))


def node_counts(
    statement: Statement, facts: Facts, triangle: Triangle
) -> Iterator[tuple[Fold | Function, Count]]:
    """The operations of each node of a statement, and those that add its value to the target."""
    yield from ((node, node_count(node, facts, triangle)) for node in nodes(statement.value))
    if statement.accumulate:
        yield statement.value, Count(0, points(None, statement.target.indices, triangle, facts))


def hull(expression: Expression, letter: str, facts: Facts) -> range | None:
    """The least range of a letter that holds all the expression's nonzeros, if that is known."""
    found = pattern(expression, facts)
    if not found or letter not in found[0]:
        return None
    indices = [place[found[0].index(letter)] for place in found[1]]
    return range(min(indices), max(indices) + 1) if indices else range(0)


def structure(expression: Expression, letters: Sequence[str], facts: Facts) -> Known | None:
    """The sparsity structure of a temporary that holds the expression, with these axes."""
    found = pattern(expression, facts)
    if not found or set(found[0]) != set(letters):
        return None
    shape = tuple(facts.typical([x]) for x in letters)
    steps = [facts.typical(letters[letters.index(x) + 1 :]) for x in found[0]]
    positions = sorted(sum(i * s for i, s in zip(place, steps, strict=True)) for place in found[1])
    return Known(shape, positions, [None] * len(positions))
