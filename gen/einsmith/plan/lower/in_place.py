"""Statements that read what they write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from einsmith.model.formula import Access, Element, Expression, Statement, free_indices
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.read.formulas.typed import as_lookup


def hazard(statement: Statement) -> list[Expression] | None:
    """The path to a read of the target that an earlier write might spoil, from the value down."""
    target = statement.target

    def paths(node: Expression) -> Iterator[list[Expression]]:
        if isinstance(node, trees.Compound):
            for argument in node.arguments:
                yield from ([node, *path] for path in paths(argument))
        elif target.operand in trees.names_in(node) and not _is_own_element(node, target):
            yield [node]

    return next(paths(statement.value), None)


def _is_own_element(read: Expression, target: Element) -> bool:
    """Whether it is the element being written, and is written only once, as on a diagonal."""
    if not isinstance(read, Access):
        return False
    return read == target or as_lookup(read) == target


def made_safe(statement: Statement, facts: Facts) -> list[Statement]:
    """The statement, after temporaries for the smallest parts that hold its hazards."""

    def size(node: Expression) -> tuple[int, int]:
        return facts.growth(free_indices(node)), facts.typical(free_indices(node))

    lets = []
    while path := hazard(statement):
        # What needs scratch anyway comes first; the operand or the whole value would be copied.
        inner = sorted(path[-2:0:-1], key=lambda node: not trees.contracts(node))
        part = min([*inner, path[-1], *path[: trees.stands_alone(statement)]], key=size)
        lets.append(facts.let("old", part))
        facts.olds.add(lets[-1].target.operand)
        changed = trees.substituted(statement.value, part, lets[-1].target)
        statement = trees.revalued(statement, changed)
    return [*lets, statement]


def by_way_of_target(statements: Sequence[Statement], facts: Facts) -> list[Statement] | None:
    """A temporary and the statement that reads it as two updates in place, if that is the same.

    Each of those may then go a strip at a time, so that `P = F P F'` needs no copy of P.
    """
    let, last = statements
    target = last.target
    if not isinstance(target, Access) or last.accumulate or let.target.dtype != target.dtype:
        return None
    reads = [
        x for x in trees.elements_of(last)[1:] if x.operand in (target.operand, let.target.operand)
    ]
    if reads != [let.target] or len(set(target.indices)) != len(target.indices):
        return None
    # The letter that the last contraction sums stands where the one that it makes will.
    spare = [x for x in let.target.indices if x not in target.indices]
    made = [x for x in target.indices if x not in let.target.indices]
    if len(spare) != 1 or len(made) != 1 or facts.sizes[spare[0]] != facts.sizes[made[0]]:
        return None
    home = replace(target, indices=tuple(spare[0] if x in made else x for x in target.indices))
    value = trees.as_fold(trees.substituted(last.value, let.target, home))
    facts.operands[target.operand] = replace(facts.operands[target.operand], symmetric=False)
    return [Statement(home, let.value), replace(last, value=value)]
