"""Whether a temporary should be inlined into the ranges that read it."""

from collections.abc import Sequence

from einsmith.model.formula import Fold, Statement, reads
from einsmith.plan.lower import trees


def gains(let: Statement, readers: Sequence[Statement]) -> bool | None:
    """True if it is then computed only within their ranges, however often they read it, as the
    scores of causal attention are. False if each row would compute it again. None if neither."""
    name, inside, is_clipped = let.target.operand, 0, any(trees.ranged(let.value))
    for reader in readers:
        for node in trees.ranged(reader.value):
            found = reads(node, name)
            if not all(_loops_around(node, reader) <= set(x.indices) for x in found):
                return False
            inside += len(found)
            is_clipped |= any(set(x.indices) & set(node.summed) for x in found)
    users = [s for s in readers if name in trees.operands_of(s)]
    if len(users) == 1 and is_clipped and inside == len(reads(users[0].value, name)):
        return True
    return None


def _loops_around(node: Fold, statement: Statement) -> set[str]:
    """The letters of its bounds, and those that the target has before them."""
    rows, letters = {x for bound in node.bounds for x in bound.indices}, statement.target.indices
    last = max((place for place, x in enumerate(letters) if x in rows), default=0)
    return {*rows, *letters[:last]} - set(node.summed)
