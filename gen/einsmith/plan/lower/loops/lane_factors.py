"""The matrix functions of a batch that has one item in each lane.

In lanes, factors live in registers, and so cannot outlive a run. Factors in memory are used item by
item, which is slower than making them again. So each run makes its own, and does so from a Cholesky
factor where that can be kept through a loop, which leaves only the reciprocals of its diagonal.
"""

from dataclasses import replace
from itertools import groupby

from einsmith.model.formula import Element, Expression, Function, MatrixStatement, rewritten
from einsmith.plan.lower import solves, trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.loops.nest import Body, Nest, Placed, Room, element_of, plain
from einsmith.plan.machine import heuristics


def in_each_run(nest: Nest, facts: Facts, lane: str) -> Nest:
    """The nest with a MatrixStatement in every run that uses one."""
    earlier: dict[str, MatrixStatement] = {}
    done: list[Placed] = []
    for scopes, group in groupby(nest, lambda x: x.scopes):
        run, names = list(group), dict[str, str]()
        for one in run:
            for name in sorted(one.sources & earlier.keys() - names.keys()):
                again = _with_new_target(earlier[name], name, facts)
                names[name] = again.target.operand
                facts.inverses.update([names[name]] * (name in facts.inverses))
                done.append(_renamed(Placed(again, scopes), names))
            done.append(_renamed(one, names))
        made = (x.statement for x in run if isinstance(x.statement, MatrixStatement))
        earlier.update((x.target.operand, x) for x in made if lane in x.batch)
    return done


def _renamed(one: Placed, names: dict[str, str]) -> Placed:
    return one.with_elements(lambda x: replace(x, operand=names.get(x.operand, x.operand)))


def _with_new_target(made: MatrixStatement, stem: str, facts: Facts) -> MatrixStatement:
    name = facts.fresh_name(stem)
    facts.operands[name] = replace(facts.operands[made.target.operand], name=name)
    return replace(made, target=replace(made.target, operand=name))


def from_cholesky_factors(body: Body, room: Room, lane: str) -> Nest:
    """An invariant `inv_spd(S)` as `inv_lower(L)' inv_lower(L)`, so that `L = chol(S)` can move."""
    inside, facts = list(body.inside), room.facts
    for one in body.inside:
        made = one.statement
        if not (isinstance(made, MatrixStatement) and _gains(one, made, body, room, lane)):
            continue
        chol = _with_new_target(made, f"chol_{made.matrix.operand}", facts)
        factor = facts.let(f"lower_{made.matrix.operand}", chol.target, (*made.batch, *made.axes))
        inverse = replace(made, value=trees.as_fold(factor.target), function="inv_lower")
        inside = [_with_both_triangles(x, made, facts) for x in inside]
        place = inside.index(one)
        steps = (replace(chol, function="chol"), factor, inverse)
        inside[place : place + 1] = (Placed(x, one.scopes) for x in steps)
    return body.holding(inside)


def _gains(one: Placed, made: MatrixStatement, body: Body, room: Room, lane: str) -> bool:
    users = (x.statement.value for x in body.inside if one.name in x.sources)
    return (
        made.function == "inv_spd"
        and lane in made.batch
        and one.scopes[-1] == body.loop
        and body.loop.letter not in one.letters
        and one.sources.isdisjoint(body.written)
        and room.frame.typical([body.loop.letter]) >= heuristics.KEPT_FACTOR_TURNS
        and room.holds((*made.batch, *made.axes), made.target.dtype.size)
        and not any(solves.forms_inverse(x, room.facts) for x in users)
    )


def _with_both_triangles(one: Placed, made: MatrixStatement, facts: Facts) -> Placed:
    """Each element of the inverse as a product of two of its factor's inverse."""

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Element) and node.operand == made.target.operand):
            return node
        *batch, row, column = node.subscripts
        inner, operand = facts.fresh_letter_like(made.axes[0]), facts.operands[node.operand]
        left: Expression = element_of(operand, (*batch, plain(inner), row), facts)
        right = element_of(operand, (*batch, plain(inner), column), facts)
        left = Function("conj", (left,)) if node.dtype.kind == "complex" else left
        return trees.fold("mul", node.dtype, [left, right], [inner])

    value = trees.as_fold(rewritten(one.statement.value, change))
    return one._replace(statement=replace(one.statement, value=value))
