"""Dependences between statements: which may change places, and which may share a loop."""

from collections.abc import Iterator, Sequence

from einsmith.model.formula import Access, Element, Expression, Statement, free_indices, on_one_axis
from einsmith.plan.lower import even_odd, trees
from einsmith.plan.lower.epilogue import ReductionSplit, split_reduction
from einsmith.plan.lower.facts import Facts

Group = Sequence[Statement]


def depends_on(statement: Statement, earlier: Group, facts: Facts) -> bool:
    """Whether either writes an operand that the other uses, or may stop what the other shows."""
    shown = [s for s in earlier if _shows(s, facts)] if _shows(statement, facts) else []
    if shown and any(map(trees.stops, (statement, *shown))):
        return True
    overwrites = statement.target.operand in trees.operands_of(*earlier)
    return overwrites or any(x.target.operand in trees.operands_of(statement) for x in earlier)


def _shows(statement: Statement, facts: Facts) -> bool:
    """Whether the caller can tell that it ran."""
    return trees.stops(statement) or not facts.is_temporary(statement.target.operand)


def can_fuse(group: Group, letter: str, ordered: bool) -> bool:
    """Whether the statements may all run for one block of a letter, and then for the next.

    They may if no block reads what another writes. A scatter or a sum over the letter may write the
    same element in several blocks. `ordered` forbids changing the order of a sum's terms.
    """
    if any(isinstance(s, trees.Opaque) and letter in s.whole_letters for s in group):
        return False
    if not all(letter in s.target.indices or (not ordered and _sums(s, letter)) for s in group):
        return False
    if letter in even_odd.whole_letters(group):
        return False
    for name, uses in _written(group).items():
        if on_one_axis(uses, letter):
            continue
        writers = [s for s in group if s.target.operand == name]
        first = writers[0].target.indices
        in_order = not writers[1:] and (letter not in first or letter == first[0])
        joins = {s.accumulate and trees.joining(s.value) for s in writers}
        commute = not ordered and len(joins) == 1 and all(joins)
        if len(uses) > len(writers) or not (in_order or commute):
            return False
    return True


def invariants(group: Group, letter: str) -> Iterator[Expression]:
    """The subexpressions with a reduction that are invariant in a loop over `letter`."""
    written = {statement.target.operand for statement in group}
    for node in (x for s in group for x in list(trees.nodes(s.value))[1:]):
        invariant = letter not in free_indices(node) and written.isdisjoint(trees.names_in(node))
        if invariant and trees.contracts(node):
            yield node


def blocks_are_disjoint(group: Group, letter: str) -> bool:
    """Whether no two blocks of a fused loop write one element, so that threads may share them."""
    return all(on_one_axis(uses, letter) for uses in _written(group).values())


def can_sum_in_target(statement: Statement, split: ReductionSplit) -> bool:
    """Whether the target can hold the partial sums from one block to the next."""
    how, target = split.core.arithmetic, statement.target
    plain = split.core is statement.value and isinstance(target, Access)
    unread = target.operand not in trees.names_in(statement.value)
    return plain and unread and how.reduction != "mean" and how.accumulator == target.dtype


def _sums(statement: Statement, letter: str) -> bool:
    summed = letter in statement.value.summed and not trees.is_opaque(statement)
    summed &= not statement.value.ranges
    return summed and can_sum_in_target(statement, split_reduction(statement))


def _written(group: Group) -> dict[str, list[Element]]:
    """Every use of each operand that the statements write."""
    found: dict[str, list[Element]] = {statement.target.operand: [] for statement in group}
    for element in (x for statement in group for x in trees.elements_of(statement)):
        if element.operand in found:
            found[element.operand].append(element)
    return found
