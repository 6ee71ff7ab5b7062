"""Lower a piece of a statement that ranges or divisions have cut up, and that has new letters.
Their extents may make another order of contraction the cheapest, so it is planned afresh."""

from dataclasses import replace

from einsmith.model.formula import Statement, folds, free_indices
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Test
from einsmith.plan.lower import cache_fusion, rewriting
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.assignment import Assigner, Body
from einsmith.plan.lower.dependence import Group
from einsmith.plan.lower.facts import Window
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.fusion import Fuser
from einsmith.plan.lower.stages import Stage, sequenced
from einsmith.plan.lower.temporaries import Blocking


def in_blocks(
    statement: Statement, letter: str, size: int, frame: Frame, assigner: Assigner, body: Body
) -> Stage:
    """A loop over blocks of a letter of the target. A scatter's letters go first, to keep its
    order, and the Assigner then comes back for this one."""
    serial = frame.view(statement.target, True).indexing.serial
    first = next((x for x in serial if frame.span(x).length != 1), letter)
    if first != letter:
        by = Blocking(first, 1)
        return assigner.loop([statement], frame, by, lambda x: assigner.assign(statement, x))
    return assigner.loop([statement], frame, Blocking(letter, size), body)


def on_window(
    statement: Statement,
    empty: Statement,
    window: Window,
    span: Span,
    frame: Frame,
    assigner: Assigner,
) -> Schedule:
    """The statement with a span for its window, or `empty` if the span's length is not positive."""

    def nothing() -> Schedule:
        return sequenced(
            assigner.assign(empty, frame.within(window.name, Span(0, 0, past=span.past)))
        )

    if span.bound == 0 or (isinstance(span.length, int) and span.length < 1):
        return nothing()
    inner = frame.within(window.name, span._replace(nonempty=True))
    usual = sequenced(afresh(statement, inner, assigner))
    if isinstance(span.length, int):
        return usual
    return replace(usual, body=branch([Test("at_least", span.length, 1)], usual.body, (nothing(),)))


def afresh(statement: Statement, frame: Frame, assigner: Assigner) -> list[Stage]:
    """A reproducible row keeps its order, since another target may not cut the statement up."""
    if any(frame.span(x).past != 0 for x in statement.value.summed):  # it continues a sum
        return assigner.assign(statement, frame)
    if not assigner.solve.machine.reproducible:
        statement = reordered(statement, frame, assigner)
    return in_turn(with_common_parts(statement, frame), frame, assigner)


def reordered(statement: Statement, frame: Frame, assigner: Assigner) -> Statement:
    reproducible = assigner.solve.machine.reproducible
    done = in_order(
        statement, Algebra(frame.facts, whole=_may_borrow(assigner) and not reproducible)
    )
    return rewriting.left_to_right(done, frame.facts) if reproducible else done


def in_order(statement: Statement, algebra: Algebra) -> Statement:
    for node in folds(statement.value):
        if not set(node.summed) <= {x for y in node.arguments for x in free_indices(y)}:
            return statement  # no order of contraction has a place for such a letter
    return algebra.statement(statement)


def with_common_parts(statement: Statement, frame: Frame) -> list[Statement]:
    """Loops have narrowed the target's letters, so none of those can stand for another."""
    own = (*statement.target.indices, *frame.spans)
    return rewriting.cse([statement], frame.facts, distinct=own)


def in_turn(group: Group, frame: Frame, assigner: Assigner) -> list[Stage]:
    if _may_borrow(assigner):
        return cache_fusion.lower(group, frame, assigner)
    return Fuser(assigner).lower(group, frame)


def _may_borrow(assigner: Assigner) -> bool:
    return assigner.once and not assigner.threads  # which would each need an arena of their own
