"""The beta = 0 specialisation.

As in BLAS, where a run-time scalar multiplies an output's old value, a scalar of 0 means that the
old value is not used, even if it is NaN.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from einsmith.model.formula import Access, Expression, Fold, Function, Literal, Statement
from einsmith.model.functions import LINEAR
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics


def record_old_outputs(statements: Sequence[Statement], facts: Facts) -> None:
    """Record the outputs that are read before they are written, and temporaries made from them."""
    unwritten = {name for name, operand in facts.operands.items() if operand.role == "output"}
    unwritten -= facts.settled
    for statement in statements:
        name, read = statement.target.operand, trees.names_in(statement.value)
        facts.old_outputs.update(read & unwritten)
        if facts.is_temporary(name) and read & facts.old_outputs:
            facts.old_outputs.add(name)
        unwritten.discard(name)


def scaled_target(statement: Statement, term: Expression) -> Access | None:
    """The scalar beta, if the term is just `beta * target`. An epilogue op can test that one."""
    if not (isinstance(term, Fold) and trees.is_product(term)) or term.summed:
        return None
    others = [x for x in term.arguments if x != statement.target and trees.is_uniform(term)]
    scalar = others[0] if len(others) == 1 and len(term.arguments) == 2 else None
    return scalar if isinstance(scalar, Access) and not scalar.indices else None


def beta_scalars(statement: Statement, facts: Facts) -> list[Access]:
    """The scalars that need a branch for 0: those that scale an old output, but in no epilogue."""
    value, old = statement.value, {*facts.old_outputs, statement.target.operand}
    if statement.accumulate:
        return []
    terms = map(trees.signed, value.arguments) if trees.is_sum(value) else ()
    in_epilogue = [x for _, x in terms if scaled_target(statement, x)]

    def scaling(node: Expression, name: str) -> list[Access] | None:
        """The scalars that scale the operand's uses; None if it has a use that none scales."""
        if name not in trees.names_in(node) or any(node is x for x in in_epilogue):
            return []
        if not isinstance(node, trees.Compound):
            return None
        own = [x for x in _scalar_factors(node, facts) if x.operand not in old]
        inner = [scaling(argument, name) for argument in node.arguments]
        if None in inner:
            return own or None
        return own + [x for scalars in inner for x in scalars or ()]

    names = sorted(trees.names_in(value) & old)
    found = dict.fromkeys(x for name in names for x in scaling(value, name) or ())
    return list(found) if len(found) <= heuristics.MOST_BETA_SCALARS else []


def with_beta_zero(statement: Statement, scalar: Access, facts: Facts) -> Statement:
    """The statement for when a scalar is 0, without the old outputs that it multiplies."""
    old = {*facts.old_outputs, statement.target.operand}

    def change(node: Expression) -> Expression:
        if not (isinstance(node, trees.Compound) and trees.names_in(node) & old):
            return node
        if scalar in _scalar_factors(node, facts):
            return Literal(0, node.dtype)
        return replace(node, arguments=tuple(map(change, node.arguments)))

    return trees.with_value(statement, change(statement.value))


def _scalar_factors(node: Expression, facts: Facts) -> Iterator[Access]:
    """The run-time scalars that are factors of it."""
    match node:
        case Access(indices=()) if not facts.operands[node.operand].known:
            yield node
        case Function() if node.name in LINEAR:
            yield from _scalar_factors(node.arguments[0], facts)
        case Fold() if trees.is_product(node) and node.arithmetic.reduction != "mean":
            yield from (x for factor in node.arguments for x in _scalar_factors(factor, facts))
        case Fold(summed=(), arguments=(dividend, Literal(value=divisor))) if divisor != 0:
            if node.arithmetic.operation == "div":
                yield from _scalar_factors(dividend, facts)
