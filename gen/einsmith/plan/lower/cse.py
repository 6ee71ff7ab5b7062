"""Compute once what several parts of a formula have in common."""

from collections.abc import Hashable, Sequence

from einsmith.model.formula import Access, Expression, Fold, Statement, free_indices
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts

Use = tuple[int, Expression, list[str]]  # in which statement, what, and its canonical lettering


def shared(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with a temporary for each subexpression that is repeated, largest first."""
    done = list(statements)
    while repeats := [uses for uses in _uses(done, facts).values() if len(uses) > 1]:
        uses = max(repeats, key=lambda uses: sum(1 for _ in trees.nodes(uses[0][1])))
        first, value, lettering = uses[0]
        let = facts.let("common", value)
        for place, node, letters in uses:
            indices = tuple(letters[lettering.index(x)] for x in let.target.indices)
            read = Access(let.target.operand, indices, value.dtype)
            changed = trees.substituted(done[place].value, node, read)
            done[place] = trees.revalued(done[place], changed)
        done.insert(first, let)
    return done


def _uses(statements: Sequence[Statement], facts: Facts) -> dict[Hashable, list[Use]]:
    found: dict[Hashable, list[Use]] = {}
    writes: dict[str, int] = {}
    for place, statement in enumerate(statements):
        for node in trees.nodes(statement.value):
            if _is_worth_sharing(node) and (
                node is not statement.value or trees.stands_alone(statement)
            ):
                key, letters = trees.canonical(node, facts.sizes)
                versions = tuple(writes.get(name, 0) for name in sorted(trees.names_in(node)))
                kept = frozenset(map(letters.index, free_indices(node)))
                found.setdefault((key, kept, versions), []).append((place, node, letters))
        writes[statement.target.operand] = place + 1
    return found


def _is_worth_sharing(node: Expression) -> bool:
    """A conversion or a sign costs less than the load of a temporary."""
    if isinstance(node, Fold):
        return bool(node.summed) or len(node.arguments) > 1
    return not trees.signed(node)[0]
