"""Updates in place: statements that read the operand that they write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Statement,
    free_indices,
    is_own_element,
    rewritten,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.beta_zero import beta_scalars, scaled_target
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.problems import problem_of
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse.product import is_sparse


def hazard(statement: Statement) -> list[Expression] | None:
    """The path from the value down to a read of the target that may come after that element is
    overwritten; None if there is no such read."""
    target = statement.target

    def paths(node: Expression) -> Iterator[list[Expression]]:
        if trees.is_ranged(node):
            yield from [[node]] * (target.operand in trees.names_in(node))
        elif isinstance(node, trees.Compound):
            for argument in node.arguments:
                yield from ([node, *path] for path in paths(argument))
        elif target.operand in trees.names_in(node):
            assert isinstance(node, Element)
            if not is_own_element(node, target):
                yield [node]

    return next(paths(statement.value), None)


def without_hazards(statement: Statement, facts: Facts) -> list[Statement]:
    """The statement, after temporaries for the smallest subexpressions that have its hazards."""

    def size(node: Expression) -> tuple[int, int]:
        return facts.run_time_rank(free_indices(node)), facts.typical(free_indices(node))

    lets = []
    while path := hazard(statement):
        # On a tie, prefer a reduction, which needs a temporary anyway, to an extra copy.
        inner = sorted(path[-2:0:-1], key=lambda node: not trees.contracts(node))
        part = min([*inner, path[-1], *path[: trees.can_store_value(statement)]], key=size)
        # With the target's own layout, it is transposed at most once.
        letters = tuple(dict.fromkeys(statement.target.indices))
        lets.append(
            facts.let("old", part, letters if {*letters} == {*free_indices(part)} else None)
        )
        facts.old_outputs.add(lets[-1].target.operand)
        statement = trees.replaced(statement, part, lets[-1].target)
    return [*lets, statement]


def stored_in_target(statements: Sequence[Statement], facts: Facts) -> list[Statement] | None:
    """A producer and its consumer as two updates in place, with the temporary stored in the
    consumer's target; None if that is not the same.

    Each update can then be blocked by itself, so that `P = F P F'` needs no copy of P.
    """
    let, last = statements
    target = last.target
    if any(map(trees.is_opaque, statements)) or facts.operands[target.operand].known:
        return None
    if not isinstance(target, Access) or last.accumulate or let.target.dtype != target.dtype:
        return None
    names = (target.operand, let.target.operand)
    reads = [x for x in trees.elements_of(last)[1:] if x.operand in names]
    if reads != [let.target] or len(set(target.indices)) != len(target.indices):
        return None
    # The letter that the consumer sums takes the axis of the letter that it brings in.
    summed = [x for x in let.target.indices if x not in target.indices]
    new = [x for x in target.indices if x not in let.target.indices]
    if len(summed) != 1 or len(new) != 1 or facts.sizes[summed[0]] != facts.sizes[new[0]]:
        return None
    stored = replace(target, indices=tuple(summed[0] if x in new else x for x in target.indices))
    value = trees.as_fold(trees.substituted(last.value, let.target, stored))
    facts.operands[target.operand] = replace(facts.operands[target.operand], symmetry="")
    return [Statement(stored, let.value), replace(last, value=value)]


def held_in_output(
    temporary: Element, group: Sequence[Statement], frame: Frame
) -> list[Statement] | None:
    """The statements with a temporary kept in an output of its shape that a later one overwrites;
    None if no output is free for so long."""
    facts, name = frame.facts, temporary.operand
    places = [n for n, s in enumerate(group) if name in trees.operands_of(s)]
    uses = (x for n in places for x in trees.elements_of(group[n]) if x.operand == name)
    if not all(isinstance(x, Access) for x in uses):
        return None
    if facts.may_stop or any(trees.is_opaque(group[n]) for n in places):
        return None

    def is_free(place: int) -> bool:
        writer, output = group[place], group[place].target
        operand = facts.operands[output.operand]
        used = {*trees.operands_of(*group[places[0] : place]), *trees.names_in(writer.value)}
        continues = writer.accumulate or any(frame.span(x).past != 0 for x in writer.value.summed)
        plain = operand.role == "output" and isinstance(output, Access) and not operand.symmetry
        shapes = [
            [(facts.sizes[x], frame.span(x)[:3]) for x in e.indices] for e in (output, temporary)
        ]
        same = plain and output.dtype == temporary.dtype and shapes[0] == shapes[1]
        if not same or continues or operand.known or output.operand in used:
            return False
        if output.indices and 1 not in frame.storage[output.operand].strides:
            return False  # each pass over it would go element by element
        pairs = zip(output.indices, temporary.indices, strict=True)
        return all(x == y or x not in temporary.indices for x, y in pairs)

    place = next(filter(is_free, range(places[-1], len(group))), None)
    if place is None:
        return None

    def moved(node: Expression) -> Expression:
        if isinstance(node, Access) and node.operand == name:
            return replace(node, operand=group[place].target.operand)
        return node

    done = []
    for old in group:
        target = moved(old.target)
        assert isinstance(target, Element)
        new = replace(old, target=target, value=trees.as_fold(rewritten(old.value, moved)))
        # The temporary must not be taken for an old output, which a scalar of 0 leaves unread.
        scaled = [sum(bool(scaled_target(s, x)) for x in trees.nodes(s.value)) for s in (old, new)]
        if scaled[0] != scaled[1] or beta_scalars(new, facts) != beta_scalars(old, facts):
            return None
        *lets, new = without_hazards(new, facts)
        facts.old_outputs.difference_update(let.target.operand for let in lets)
        if any(len(let.target.indices) >= len(temporary.indices) for let in lets):
            return None
        if new.target.operand in trees.names_in(new.value) - trees.names_in(
            old.value
        ) and trees.contracts(new.value):
            return None  # its own sums could no longer wait in the output
        done += [*lets, new]
    return done


def as_sparse_updates(group: list[Statement], frame: Frame, solve: Solver) -> list[Statement]:
    """Each statement as a sparse product with its own target, followed by its other terms; none if
    one is not like that. The sparse strategies do this in place, and copy only what changes."""
    if solve.machine.reproducible:  # a row that is left alone keeps a -0, which a sum does not
        return []
    done = []
    for statement in group:
        target, value = statement.target, statement.value
        terms = value.arguments if trees.is_sum(value) else (value,)
        own = [term for term in terms if target.operand in trees.names_in(term)]
        others = [term for term in terms if term not in own]
        exact = all(x.dtype == value.arithmetic.accumulator for x in (target, *terms))
        if len(own) != 1 or statement.accumulate or not (exact and isinstance(target, Access)):
            return []
        update = replace(statement, value=trees.as_fold(own[0]))
        if not _is_sparse_product(update, frame, solve):
            return []
        done.append(update)
        if others:
            rest = trees.sum_of(others, value.dtype)
            done.append(replace(statement, value=trees.as_fold(rest), accumulate=True))
    return done


def _is_sparse_product(update: Statement, frame: Frame, solve: Solver) -> bool:
    split = split_reduction(update)
    if split.to_materialise or split.epilogue_ops or not split.core.summed:
        return False
    problem = solve.machine.adopted(problem_of(update, split, frame))
    direct = not any(view.indexing for view in problem.views) and 0 not in problem.extents.values()
    return direct and any(map(is_sparse, problem.inputs)) and bool(solve.candidates(problem))
