"""What a formula says turn by turn, but need not: whole loops, and the slices of temporaries."""

from dataclasses import replace

from einsmith.model.formula import Access, Element, Statement, free_indices, on_one_axis
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.loops.nest import Body, Nest, Placed, element_of, uses_of, with_axis


def without_slices(body: Body, facts: Facts) -> Nest:
    """Array contraction: a let that has the loop's index loses it, if nothing later reads it."""
    inside, letter = body.inside, body.loop.letter
    for name in sorted(body.lets(facts)):
        old, letters = facts.operands[name], uses_of(inside, name)[0].indices
        if letter not in (letters[:-2] if old.symmetry else letters):
            continue
        axis = letters.index(letter)
        facts.operands[name] = replace(old, axes=(*old.axes[:axis], *old.axes[axis + 1 :]))

        def change(x: Element, name: str = name, axis: int = axis) -> Element:
            others = (*x.subscripts[:axis], *x.subscripts[axis + 1 :])
            return element_of(facts.operands[name], others, facts) if x.operand == name else x

        inside = [x.with_elements(change) for x in inside]
    return body.holding(inside)


def without_loop(body: Body, facts: Facts) -> Nest:
    """The loop's statements for all its indices at once, if no turn needs another."""
    letter, lets = body.loop.letter, body.lets(facts)
    inside = [x._replace(scopes=tuple(y for y in x.scopes if y != body.loop)) for x in body.inside]
    has_loops = any(x.scopes != body.outer for x in inside)
    if (lets and has_loops) or any(type(x.statement) is not Statement for x in inside):
        return body.holding(body.inside)
    for name in (x for x in body.written if x not in lets):
        uses, operand = uses_of(inside, name), facts.operands[name]
        mirrored = operand.symmetry and any(
            letter in x.indices for use in uses for x in use.subscripts[-2:]
        )
        if on_one_axis(uses, letter) and not mirrored:
            continue
        place = [x.name for x in inside].index(name)
        if uses[1:] or has_loops or not (total := _as_sum(inside[place], letter, facts)):
            return body.holding(body.inside)
        inside[place] = total
    varying: set[str] = set()  # a let that is the same on every turn needs no slices
    for one in inside * len(lets):
        if one.name in lets and (letter in one.letters or one.sources & varying):
            varying.add(one.name)
    if any(letter in use.indices for x in varying for use in uses_of(inside, x)):
        return body.holding(body.inside)
    for name in sorted(varying):
        inside = with_axis(inside, name, letter, facts)
    return body.holding(inside)


def _as_sum(update: Placed, letter: str, facts: Facts) -> Placed | None:
    """An update that adds a term on each turn, as one that adds their sum."""
    old = update.statement
    value, how = old.value, old.value.arithmetic
    exact = how.result == how.accumulator and how.result.kind != "bool" and not facts.reproducible
    adds = old.accumulate and how.reduction == "add" and isinstance(old.target, Access)
    sums = letter in free_indices(value) and letter not in old.target.indices and not value.ranges
    if not (exact and adds and sums and how.operation == "mul"):
        return None
    total = replace(value, summed=(letter, *value.summed))
    return update._replace(statement=replace(old, value=total))
