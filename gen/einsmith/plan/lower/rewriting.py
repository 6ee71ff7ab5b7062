"""The passes that add and remove statements: inlining, CSE, and mirroring symmetric outputs."""

from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import replace

from einsmith.model import formula
from einsmith.model.formula import (
    Access,
    Expression,
    Fold,
    Requirement,
    Statement,
    free_indices,
    rewritten,
)
from einsmith.model.sizes import Size
from einsmith.plan.lower import assembly, deltas, in_place, positions, selections, solves, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.beta_zero import record_old_outputs
from einsmith.plan.lower.division import with_fewer_divisions
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.ranges import inlining, masks
from einsmith.plan.machine import heuristics

Use = tuple[int, Expression, list[str]]  # a statement's place, a node in it, its canonical letters


def simplified(statements: Sequence[Statement], algebra: Algebra) -> list[Statement]:
    """The statements with unread temporaries removed, those read once inlined, and each product in
    its contraction order."""
    facts = algebra.facts
    live: list[Statement] = []
    has_ranges = any(any(trees.ranged(s.value)) for s in statements)
    for statement in reversed(_single_assignment(statements, facts)):
        name = statement.target.operand
        reads = [x for s in live for x in trees.elements_of(s) if x.operand == name]
        has_effect = isinstance(statement, Requirement) or trees.is_opaque(statement)
        gains = inlining.gains(statement, live) if has_ranges else None
        stays = bool(reads[1:]) if gains is None else not gains
        if not facts.is_temporary(name) or stays or statement.accumulate or has_effect:
            live.insert(0, statement)
        elif reads:
            live = inlined([statement, *live], facts, forced=False) or [statement, *live]
        live = [masks.as_ranges(s, facts.sizes) for s in live] if has_ranges else live
    live = deltas.without_needless(live, facts)
    live = live if facts.has_loops else assembly.with_structures(live, facts)
    live = deltas.as_numbers(selections.with_selections(live, facts), facts)
    live = positions.with_counters(live, facts)
    live = live if facts.reproducible else with_fewer_divisions(live, facts)
    return [
        s if trees.is_opaque(s) else algebra.statement(_lower_if_symmetric(s, facts)) for s in live
    ]


def with_temporaries(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with temporaries for common subexpressions and for hazards, and with a Mirror
    after each that writes a symmetric or Hermitian matrix. Solves and Stops are made here too."""
    done: list[Statement] = []
    statements = cse(statements, facts)
    record_old_outputs(statements, facts)
    for statement in statements:
        if isinstance(statement, Requirement):
            holds = statement.target
            done += [Statement(holds, statement.value), trees.Stop(holds, trees.as_fold(holds))]
        else:
            done += in_place.without_hazards(statement, facts) + _mirror(statement, facts)
    return solves.isolated(done, facts)


def _single_assignment(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with a new name for a temporary each time that it is written again, so that
    each definition can be moved or inlined. One that has computed subscripts keeps its name."""
    found = (x for statement in statements for x in trees.elements_of(statement))
    fixed = {element.operand for element in found if not isinstance(element, Access)}
    current: dict[str, str] = {}

    def latest(node: Expression) -> Expression:
        if isinstance(node, Access) and node.operand in current:
            return replace(node, operand=current[node.operand])
        return node

    done = []
    for statement in statements:
        target, value = statement.target, trees.as_fold(rewritten(statement.value, latest))
        name = target.operand
        if name not in current or name in fixed:
            current |= {name: name} if facts.is_temporary(name) else {}
            done.append(replace(statement, value=value))
            continue
        if statement.accumulate:
            how, operation = value.arithmetic, trees.joining(value)
            total = replace(value, arithmetic=replace(how, result=how.accumulator))
            how = replace(how, casts=(how.accumulator,) * 2, operation=operation, reduction="add")
            value = Fold(how, (), (latest(target), total))
        done.append(facts.let(f"{name}_", value, target.indices))
        current[name] = done[-1].target.operand
        facts.operands[current[name]] = replace(facts.operands[name], name=current[name])
    return done


def inlined(group: Sequence[Statement], facts: Facts, forced: bool) -> list[Statement] | None:
    """The other statements with the first inlined into them; None if that is wrong or too large.

    It is `forced` for a temporary that cannot be stored. The result may then be deeper, but must
    have no hazard, since the pass that removes those has already run.
    """
    let, *others = group
    if let.accumulate or not isinstance(let.target, Access):  # it defines only a part
        return None
    name, sources = let.target.operand, trees.names_in(let.value)
    if any(trees.is_opaque(s) and name in trees.operands_of(s) for s in group):
        return None
    if facts.operands[name].symmetry == "hermitian":  # its readers must see a real diagonal
        return None
    most_depth = heuristics.FORCED_INLINED_DEPTH if forced else heuristics.INLINED_DEPTH
    done: list[Statement] = []

    def expanded(node: Expression) -> Expression:
        if not (isinstance(node, Access) and node.operand == name):
            return node
        own = facts.uniquified(let.value, set(facts.sizes))
        return trees.renamed(own, dict(zip(let.target.indices, node.indices, strict=True)))

    for statement in others:
        if name in trees.operands_of(statement):
            stale = any(earlier.target.operand in sources for earlier in done)
            statement = facts.with_uniquified(statement, rewritten(statement.value, expanded))
            large = trees.size(statement.value) > heuristics.INLINED_NODES
            deep = trees.depth(statement.value) > most_depth
            unsafe = forced and in_place.hazard(statement)
            if stale or large or deep or unsafe or name in trees.operands_of(statement):
                return None
        done.append(statement)
    return done


def left_to_right(statement: Statement, facts: Facts) -> Statement:
    """The statement with its sums associated from the left, for reproducible results: the choice
    of temporaries then cannot change the order of additions."""

    def is_computed(term: Expression) -> bool:
        temporary = isinstance(term, Access) and facts.is_temporary(term.operand)
        return temporary or isinstance(term, trees.Compound)

    def change(node: Expression) -> Expression:
        if isinstance(node, Fold) and trees.is_sum(node) and len(node.arguments) > 2:
            return trees.left_associated(node) if any(map(is_computed, node.arguments)) else node
        return node

    return trees.with_value(statement, rewritten(statement.value, change))


def cse(
    statements: Sequence[Statement], facts: Facts, distinct: Container[str] = ()
) -> list[Statement]:
    """The statements with a temporary for each common subexpression, the largest first. No other
    letter can stand for one that is `distinct`."""
    done = list(statements)
    while repeats := [uses for uses in _uses(done, facts, distinct).values() if _saves(uses, done)]:
        uses = max(repeats, key=lambda uses: trees.size(uses[0][1]))
        first, value, lettering = uses[0]
        let = facts.let("common", value)
        for place, node, letters in uses:
            indices = tuple(letters[lettering.index(x)] for x in let.target.indices)
            read = Access(let.target.operand, indices, value.dtype)
            done[place] = trees.replaced(done[place], node, read)
        done.insert(first, let)
    return done


def _uses(
    statements: Sequence[Statement], facts: Facts, distinct: Container[str]
) -> dict[Hashable, list[Use]]:
    """Subexpressions by value number: canonical form, and the last write to each operand."""
    found: dict[Hashable, list[Use]] = {}
    writes: dict[str, int] = {}
    for place, statement in enumerate(statements):
        for node in filter(_is_worth_sharing, _distinct_nodes(statement.value)):
            if node is not statement.value or trees.can_store_value(statement):
                key, letters = facts.canonical(node)
                versions = tuple(writes.get(name, 0) for name in sorted(trees.names_in(node)))
                free = frozenset(map(letters.index, free_indices(node)))
                named = tuple(x if x in distinct else "" for x in letters)
                found.setdefault((key, free, versions, named), []).append((place, node, letters))
        writes[statement.target.operand] = place + 1
    return found


def _saves(uses: Sequence[Use], statements: Sequence[Statement]) -> bool:
    """Whether a temporary for these uses saves anything. For a shift such as `x[n,c] - m[n]` it
    does only if some statement needs each element many times."""
    node = uses[0][1]
    if len(uses) < 2 or not _is_shift(node):
        return len(uses) > 1
    users = (x for place, _, _ in uses for x in trees.nodes(statements[place].value))
    nests = (len(free_indices(x)) + len(x.summed if isinstance(x, Fold) else ()) for x in users)
    return max(nests) > len(free_indices(node))


def _is_shift(node: Expression) -> bool:
    """Whether it adds or subtracts two leaves, of which at most one has all its letters."""
    if (
        not isinstance(node, Fold)
        or node.summed
        or len(node.arguments) > 2
        or _has_operations(node)
    ):
        return False
    rank = len(free_indices(node))
    arrays = sum(len(free_indices(x)) == rank for x in node.arguments)
    return arrays <= 1 and (trees.is_sum(node) or node.arithmetic.operation == "sub")


def _has_operations(node: Fold) -> bool:
    """Whether any of its arguments is more than a leaf with a sign."""
    return any(isinstance(trees.signed(x)[1], trees.Compound) for x in node.arguments)


def _distinct_nodes(node: Expression) -> Iterator[trees.Compound]:
    """Equal arguments of one node count once, as in a square. The Assigner shares those itself."""
    if isinstance(node, trees.Compound):
        yield node
        for argument in () if trees.is_ranged(node) else dict.fromkeys(node.arguments):
            yield from _distinct_nodes(argument)


def _is_worth_sharing(node: Expression) -> bool:
    """False for a conversion or a negation, which costs less than the load of a temporary, and for
    an index, which can be counted wherever it is needed."""
    if isinstance(node, Fold):
        return bool(node.summed) or len(node.arguments) > 1
    return not (trees.signed(node)[0] or positions.is_count(node))


def _lower_if_symmetric(statement: Statement, facts: Facts) -> Statement:
    target = statement.target
    if isinstance(target, Access) and facts.operands[target.operand].symmetry:
        return trees.LowerTriangle(target, statement.value, statement.accumulate)
    return statement


def _mirror(statement: Statement, facts: Facts) -> list[Statement]:
    """The Mirror to follow a statement, if that may have broken its target's symmetry."""
    target, operand = statement.target, facts.operands[statement.target.operand]
    conjugates = operand.symmetry == "hermitian"
    diagonal = bool(operand.symmetry) and target.subscripts[-2] == target.subscripts[-1]
    source: Expression
    if isinstance(target, Access):
        if not isinstance(statement, trees.LowerTriangle):
            return []
        *batch, row, column = target.indices
        source = replace(target, indices=(*batch, column, row))
    elif conjugates or (operand.symmetry and not diagonal):
        sizes = (facts.sizes[x] if isinstance(x, str) else Size(x) for x in operand.axes[-2:])
        whole = [formula.Subscript(((facts.fresh_letter(size, "whole"), 1),)) for size in sizes]
        target = replace(target, subscripts=(*target.subscripts[:-2], *whole))
        source = replace(target, subscripts=(*target.subscripts[:-2], *reversed(whole)))
    else:
        return []
    return [trees.Mirror(target, trees.as_fold(source), False, conjugates, diagonal)]
