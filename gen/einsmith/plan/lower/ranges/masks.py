"""A softmax over a range is 0 outside it, which the reader says with `where`. A sum that has it as
a factor takes the range, and so neither computes nor reads the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from einsmith.model.formula import (
    Bounds,
    Expression,
    Fold,
    Function,
    Literal,
    Position,
    Statement,
    Subscript,
    rewritten,
)
from einsmith.model.sizes import Size
from einsmith.plan.lower import trees


def as_ranges(statement: Statement, sizes: Mapping[str, Size]) -> Statement:
    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and node.summed and node.arithmetic.reduction == "add"):
            return node
        for factor in _factors(node):
            if (bounds := _mask_of(factor, sizes)) and bounds.letter in node.summed:
                assert isinstance(factor, Function)
                own = [x for x in node.ranges if x.letter == bounds.letter]
                if own not in ([], [bounds]):
                    continue
                unmasked = trees.substituted(node, factor, factor.arguments[1])
                assert isinstance(unmasked, Fold)
                return change(replace(unmasked, ranges=(*node.ranges, *[bounds] * (not own))))
        return node

    value = rewritten(statement.value, change)
    return statement if value == statement.value else trees.with_value(statement, value)


def _factors(product: Fold) -> Iterator[Expression]:
    if trees.is_product(replace(product, ranges=())):
        for factor in product.arguments:
            is_nested = isinstance(factor, Fold) and not factor.summed
            yield from _factors(factor) if isinstance(factor, Fold) and is_nested else (factor,)


def _mask_of(node: Expression, sizes: Mapping[str, Size]) -> Bounds | None:
    """The range outside which it is 0. A reduction within it must have that range too, since only
    then is a bound that leaves its letter an error."""
    match node:
        case Function("where", (condition, value, Literal(0))):
            found = dict(_comparisons(condition))
        case _:
            return None
    if "lt" not in found or not found.keys() <= {"lt", "ge"} or None in found.values():
        return None
    index, stop = found["lt"] or ()
    same, start = found.get("ge") or (index, Subscript(()))
    if not index.plain or same != index or len(found) != len(list(_comparisons(condition))):
        return None
    within = (x for fold in trees.reductions(value) for x in fold.ranges)
    known = any((sizes[x], a, b) == (sizes[index.plain], start, stop) for x, a, b in within)
    return Bounds(index.plain, start, stop) if known else None


def _comparisons(condition: Expression) -> Iterator[tuple[str, tuple[Subscript, ...] | None]]:
    """The relation and the sides of each part of a conjunction, if its sides are indices."""
    if not isinstance(condition, Fold) or condition.summed:
        yield "", None
    elif condition.arithmetic.operation == "and" or len(condition.arguments) == 1:
        yield from (x for part in condition.arguments for x in _comparisons(part))
    else:
        sides = [x for x in condition.arguments if isinstance(x, Position) and not x.is_delta]
        both = tuple(x.subscript for x in sides) if len(sides) == 2 else None
        yield condition.arithmetic.operation, both
