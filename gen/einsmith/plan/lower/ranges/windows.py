"""Lower a ranged statement between bounds that are known, as a statement with no such range."""

from collections.abc import Callable
from dataclasses import replace

from einsmith.model.formula import Bounds, Expression, Fold, Literal, Statement, folds, rewritten
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import pieces, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.facts import Window
from einsmith.plan.lower.frame import Frame, Span


def sharing(statement: Statement, bounds: Bounds, frame: Frame) -> list[Fold]:
    """Its reductions that have this range, for one of their letters, as a softmax's do."""
    return [x for x in folds(statement.value) if _letters(x, bounds, frame)]


def _letters(node: Fold, bounds: Bounds, frame: Frame) -> list[str]:
    sizes, wanted = frame.facts.sizes, (bounds.start, bounds.stop)
    return [x for x, a, b in node.ranges if (a, b) == wanted and sizes[x] == sizes[bounds.letter]]


def opened(
    statement: Statement,
    bounds: Bounds,
    window: Window,
    frame: Frame,
    chosen: Callable[[Fold], bool] = bool,
) -> Statement:
    """The statement in which the chosen reductions sum over the window instead of that range."""

    def change(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and (own := _letters(node, bounds, frame)) and chosen(node)):
            return node
        plain = replace(node, ranges=tuple(x for x in node.ranges if x.letter not in own))
        return trees.renamed(plain, {x: frame.facts.letter_on(window, x) for x in own})

    return trees.with_value(statement, rewritten(statement.value, change))


def all_opened(statement: Statement, frame: Frame) -> list[Statement]:
    """The statements that stand for one with ranges, for a count of the work that it needs."""
    if not (node := next(trees.ranged(statement.value), None)):
        return [statement]
    bounds = node.ranges[0]
    window = frame.facts.window(frame.facts.sizes[bounds.letter], (bounds.start, bounds.stop))
    statement = pieces.in_order(opened(statement, bounds, window, frame), Algebra(frame.facts))
    return [x for s in pieces.with_common_parts(statement, frame) for x in all_opened(s, frame)]


def between(
    statement: Statement,
    bounds: Bounds,
    ends: tuple[Number, Number],
    frame: Frame,
    assigner: Assigner,
    most: int | None = None,
    chosen: Callable[[Fold], bool] = bool,
) -> Schedule:
    """`ends` are a start and a stop, which lie at `most` so far apart. The range may be empty."""
    (start, stop), size = ends, frame.facts.sizes[bounds.letter]
    window = frame.facts.window(size, (bounds.start, bounds.stop))
    statement = opened(statement, bounds, window, frame, chosen)
    most = most if size.follows else min(size.offset, most or size.offset)

    def emptied(node: Expression) -> Expression:
        if isinstance(node, Fold) and window in (frame.facts.sizes[x] for x in node.summed):
            zeros = tuple(Literal(0, x.dtype) for x in node.arguments)
            return replace(node, arguments=zeros, ranges=())
        return node

    empty = trees.with_value(statement, rewritten(statement.value, emptied))
    if assigner.solve.machine.reproducible:  # this is then the one time that it is put in order
        statement = pieces.reordered(statement, frame, assigner)
    span = Span(start, stop - start, most)
    return pieces.on_window(statement, empty, window, span, frame, assigner)
