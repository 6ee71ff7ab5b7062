"""Arithmetic on subscripts, and the substitution of one for a letter."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from einsmith.model.formula import (
    Access,
    Bounds,
    Division,
    Element,
    Expression,
    Fold,
    Lookup,
    Position,
    Subscript,
    Term,
    rewritten,
)


def of(term: Term) -> Subscript:
    return Subscript(((term, 1),))


def combined(*parts: tuple[Subscript, int], offset: int = 0) -> Subscript:
    """A sum of multiples of subscripts."""
    sums: dict[Term, int] = {}
    for part, times in parts:
        offset += part.offset * times
        for term, factor in part.terms:
            sums[term] = sums.get(term, 0) + factor * times
    return Subscript(tuple((term, n) for term, n in sums.items() if n), offset)


def with_terms(subscript: Subscript, change: Callable[[Term], Subscript]) -> Subscript:
    return combined(*((change(x), n) for x, n in subscript.terms), offset=subscript.offset)


def divisions(subscript: Subscript) -> Iterator[Division]:
    """Each after those within it."""
    for term, _ in subscript.terms:
        if isinstance(term, Division):
            yield from (*divisions(term.dividend), term)


def changed(expression: Expression, change: Callable[[Subscript], Subscript]) -> Expression:
    """With `change` applied to the subscripts of its elements, its bounds and its indices."""

    def each(node: Expression) -> Expression:
        match node:
            case Access() | Lookup():
                new = tuple(map(change, node.subscripts))
                return node if new == node.subscripts else Lookup(node.operand, new, node.dtype)
            case Position():
                return replace(node, subscript=change(node.subscript))
            case Fold():
                ranges = (Bounds(x, change(a), change(b)) for x, a, b in node.ranges)
                return replace(node, ranges=tuple(ranges))
        return node

    return rewritten(expression, each)


def with_letter(expression: Expression, letter: str, value: Subscript) -> Expression:
    """With a subscript in the place of a letter. Reductions still list the letter."""

    def subscript(old: Subscript) -> Subscript:
        return with_terms(old, term) if letter in old.indices else old

    def term(old: Term) -> Subscript:
        if isinstance(old, str):
            return value if old == letter else of(old)
        if isinstance(old, Division):
            return of(replace(old, dividend=subscript(old.dividend)))
        index = changed(old, subscript)
        assert isinstance(index, Element)
        return of(index)

    return changed(expression, subscript)
