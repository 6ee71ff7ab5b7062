"""Leave an update in place to the strategies for sparse products, which copy only what changes."""

from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.formula import Access, Statement
from einsmith.plan.lower import trees
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.problems import problem_of
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse.product import is_sparse


def as_updates(
    statements: Sequence[Statement], frame: Frame, solve: Solver
) -> list[Statement] | None:
    """Each statement as a sparse operator on its own target, and then its other terms."""
    if solve.machine.reproducible:  # a row that is left alone keeps a -0, which a sum does not
        return None
    done = []
    for statement in statements:
        target, value = statement.target, statement.value
        terms = value.arguments if trees.is_sum(value) else (value,)
        own = [term for term in terms if target.operand in trees.names_in(term)]
        others = [term for term in terms if term not in own]
        exact = all(x.dtype == value.arithmetic.accumulator for x in (target, *terms))
        if len(own) != 1 or statement.accumulate or not (exact and isinstance(target, Access)):
            return None
        update = replace(statement, value=trees.as_fold(own[0]))
        if not _has_plan(update, frame, solve):
            return None
        done.append(update)
        if others:
            rest = trees.fold("add", value.dtype, others) if others[1:] else others[0]
            done.append(replace(statement, value=trees.as_fold(rest), accumulate=True))
    return done


def _has_plan(update: Statement, frame: Frame, solve: Solver) -> bool:
    split = split_reduction(update)
    if split.virtuals or split.stages or not split.core.summed:
        return False
    problem = solve.machine.adopted(problem_of(update, split, frame, None))
    direct = not any(view.indexing for view in problem.views) and 0 not in problem.extents.values()
    return direct and any(map(is_sparse, problem.inputs)) and bool(solve.candidates(problem))
