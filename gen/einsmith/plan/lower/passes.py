"""A sum of several contractions takes a pass for each."""

from dataclasses import replace

from einsmith.model.formula import Access, Expression, Fold, Statement, free_indices
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics


def passes(statement: Statement, frame: Frame, limit: int) -> list[Statement]:
    """Statements that each add one contraction to the target; or else one in which all but the
    last make a temporary, which stays in registers or saves passes over a long output."""
    value, target = statement.value, statement.target
    if not trees.is_sum(value):
        return [statement]
    dtype = value.arithmetic.accumulator

    def is_heavy(term: Expression) -> bool:
        whole = set(target.indices) <= set(free_indices(term))
        return whole and term.dtype == dtype and trees.contracts(term)

    def reads_target(term: Expression) -> bool:
        return target.operand in trees.names_in(term)

    heavy = [x for x in value.arguments if is_heavy(x)]
    light = [x for x in value.arguments if not is_heavy(x)]
    if len(heavy) < 2:
        return [statement]
    stored = frame.storage[target.operand]
    rests = stored.dtype == dtype and isinstance(target, Access) and trees.joining(value) == "add"
    bounded = [x for x in target.indices if frame.bound(x) is not None]
    size = frame.capacity(bounded) * dtype.size
    apart = size <= min(limit, heuristics.REGISTER_TEMPORARY_BYTES // 2)
    if len(bounded) < len(target.indices):
        apart = len(bounded) + 1 == len(target.indices) and size <= limit // 8
        # A constant's own passes go along whole rows, which blocks for a temporary would cut short.
        apart &= not any(frame.storage[name].known for x in heavy for name in trees.names_in(x))
    if rests and not any(map(reads_target, heavy)) and (stored.scratch or not apart):
        first = trees.fold("add", dtype, [heavy[0], *light]) if light else heavy[0]
        adding = replace(statement, accumulate=True)
        return [trees.revalued(statement, first), *(_added(adding, x) for x in heavy[1:])]
    if len(heavy) == 2:
        return [statement]
    terms = (trees.fold("add", dtype, heavy[:-1]), heavy[-1], *light)
    how = replace(value.arithmetic, casts=(dtype,) * len(terms))
    return [replace(statement, value=Fold(how, (), terms))]


def _added(statement: Statement, term: Expression) -> Statement:
    if not trees.signed(term)[0]:
        return trees.revalued(statement, term)
    difference = trees.fold("add", term.dtype, [statement.target, term])
    return replace(statement, value=difference, accumulate=False)
