"""A matrix that every turn applies to a vector is transposed once, ahead of the loop.

Each product is then a sum of its rows, and has no sums across lanes to wait for.
"""

from dataclasses import replace

from einsmith.model.formula import Access, Expression, Fold, Statement, free_indices, rewritten
from einsmith.plan.lower import trees
from einsmith.plan.lower.loops.nest import Body, IfAnyTurn, Nest, Placed, Room, turn_letters
from einsmith.plan.machine import heuristics


def ahead(body: Body, room: Room, lane: str | None) -> Nest:
    """Nothing is done for a batch that has one item in each `lane`."""
    frame, facts = room.frame, room.facts
    if lane or frame.typical([body.loop.letter]) < heuristics.TRANSPOSING_TURNS:
        return body.holding(body.inside)
    turns = {x for one in body.inside for x in turn_letters(one.scopes)}
    copies: dict[str, Statement] = {}

    def lies_across(matrix: Access, other: Expression, summed: tuple[str, ...]) -> bool:
        operand, (row, column) = facts.operands[matrix.operand], matrix.indices
        if (
            operand.known
            or operand.name in {*body.written, *facts.inverses}
            or turns & {row, column}
        ):
            return False
        stored = frame.storage.get(operand.name)
        is_row_major = not stored or stored.strides[-1] == 1
        applies = summed == (column,) and row not in (column, *free_indices(other))
        large = (
            frame.typical([row]) > heuristics.SCALAR_TURN_AXIS
            and frame.bytes_for(matrix) <= room.limit
        )
        return is_row_major and applies and large

    def factor(old: Expression, other: Expression, summed: tuple[str, ...]) -> Expression:
        if not (
            isinstance(old, Access) and len(old.indices) == 2 and lies_across(old, other, summed)
        ):
            return old
        if old.operand not in copies:
            copies[old.operand] = facts.let(f"transposed_{old.operand}", old, old.indices[::-1])
        return Access(copies[old.operand].target.operand, old.indices[::-1], old.dtype)

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and trees.is_product(node) and len(node.arguments) == 2):
            return node
        (left, right), summed = node.arguments, () if node.ranges else node.summed
        return replace(node, arguments=(factor(left, right, summed), factor(right, left, summed)))

    def changed(one: Placed) -> Placed:
        value = trees.as_fold(rewritten(one.statement.value, change))
        return one._replace(statement=replace(one.statement, value=value))

    inside = [changed(x) if x.loops[-1:] == [body.loop] else x for x in body.inside]
    beside = (*body.outer, IfAnyTurn(body.loop))
    return body.holding([*(Placed(x, beside) for x in copies.values()), *inside])
