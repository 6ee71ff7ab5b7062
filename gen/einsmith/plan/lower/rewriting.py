"""From a kernel's formula to the statements that are planned."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Lookup,
    Statement,
    Subscript,
    rewritten,
)
from einsmith.model.sizes import Size
from einsmith.plan.lower import in_place, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.beta_zero import note_olds
from einsmith.plan.lower.cse import shared
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.pieces import touched
from einsmith.plan.machine import heuristics


def simplified(statements: Sequence[Statement], algebra: Algebra) -> list[Statement]:
    """With products in order, and without the temporaries that are not read twice."""
    facts = algebra.facts
    live: list[Statement] = []
    for statement in reversed(_written_once(statements, facts)):
        name = statement.target.operand
        reads = [x for s in live for x in trees.elements_of(s) if x.operand == name]
        if not facts.is_temporary(name) or reads[1:] or statement.accumulate:
            live.insert(0, statement)
        elif reads:
            live = inlined([statement, *live], facts, by_choice=True) or [statement, *live]
    return [algebra.statement(_marked(statement, facts)) for statement in live]


def completed(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """With temporaries for what is repeated or overwritten, and each triangle's mirror image."""
    done = []
    statements = shared(statements, facts)
    note_olds(statements, facts)
    for statement in statements:
        done += in_place.made_safe(statement, facts)
        if matrices := _to_mirror(statement, facts):
            done.append(trees.Mirror(matrices, trees.as_fold(_transposed(matrices))))
    return done


def _to_mirror(statement: Statement, facts: Facts) -> Element | None:
    """The whole of each symmetric matrix that the statement may write off its diagonal."""
    target = statement.target
    if isinstance(target, Access):
        return target if isinstance(statement, trees.Lower) else None
    operand = facts.operands[target.operand]
    if not operand.symmetric or target.subscripts[-2] == target.subscripts[-1]:
        return None
    sizes = (facts.sizes[x] if isinstance(x, str) else Size(x) for x in operand.axes[-2:])
    whole = (Subscript(((facts.letter_of(size), 1),)) for size in sizes)
    return replace(target, subscripts=(*target.subscripts[:-2], *whole))


def _transposed(element: Element) -> Element:
    if isinstance(element, Access):
        return replace(element, indices=(*element.indices[:-2], *element.indices[:-3:-1]))
    return replace(element, subscripts=(*element.subscripts[:-2], *element.subscripts[:-3:-1]))


def inlined(group: Sequence[Statement], facts: Facts, by_choice: bool) -> list[Statement] | None:
    """Without the first statement, whose value is instead computed wherever it is read.

    If that is `by_choice`, a statement may come to read what it writes, but not to be as deep.
    """
    let, *others = group
    name, sources = let.target.operand, trees.names_in(let.value)
    done: list[Statement] = []

    def expanded(node: Expression) -> Expression:
        if not (isinstance(node, Access) and node.operand == name):
            return node
        own = facts.apart(let.value, set(facts.sizes))
        return trees.renamed(own, dict(zip(let.target.indices, node.indices, strict=True)))

    for statement in others:
        if name in touched([statement]):
            spoiled = any(earlier.target.operand in sources for earlier in done)
            statement = facts.with_value(statement, rewritten(statement.value, expanded))
            long = sum(1 for _ in trees.nodes(statement.value)) > heuristics.INLINED_NODES
            long |= trees.depth(statement.value) > (
                heuristics.INLINED_DEPTH if by_choice else heuristics.FORCED_INLINED_DEPTH
            )
            unsafe = not by_choice and in_place.hazard(statement)
            if spoiled or long or unsafe or name in touched([statement]):
                return None
        done.append(statement)
    return done


def _marked(statement: Statement, facts: Facts) -> Statement:
    target = statement.target
    symmetric = isinstance(target, Access) and facts.operands[target.operand].symmetric
    return trees.Lower(target, statement.value, statement.accumulate) if symmetric else statement


def _written_once(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """With a new temporary for each that is written again, so that each can be moved or copied."""
    found = (x for statement in statements for x in trees.elements_of(statement))
    fixed = {element.operand for element in found if isinstance(element, Lookup)}
    current: dict[str, str] = {}

    def latest(node: Expression) -> Expression:
        known = isinstance(node, Access) and node.operand in current
        return (
            replace(node, operand=current[node.operand])
            if isinstance(node, Access) and known
            else node
        )

    done = []
    for statement in statements:
        target, value = statement.target, rewritten(statement.value, latest)
        assert isinstance(value, Fold)
        name = target.operand
        if name not in current or name in fixed:
            current |= {name: name} if facts.is_temporary(name) else {}
            done.append(replace(statement, value=value))
            continue
        if statement.accumulate:
            how = value.arithmetic
            total = replace(value, arithmetic=replace(how, result=how.accumulator))
            joined = replace(
                how, casts=(how.accumulator,) * 2, operation=trees.joining(value), reduction="add"
            )
            value = Fold(joined, (), (latest(target), total))
        done.append(facts.let(f"{name}_", value, target.indices))
        current[name] = done[-1].target.operand
        facts.operands[current[name]] = replace(facts.operands[name], name=current[name])
    return done
