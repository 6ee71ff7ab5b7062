"""Lower a statement whose reduction has a range, by loops over the letters of its bounds."""

from dataclasses import replace

from einsmith.model.arithmetic import ARG_REDUCTIONS, Arithmetic
from einsmith.model.dtypes import I64
from einsmith.model.formula import Expression, Fold, Literal, Statement, Subscript, elements
from einsmith.model.sizes import Size
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import pieces, subscripts, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.evaluation import Evaluator
from einsmith.plan.lower.frame import Frame, Span
from einsmith.plan.lower.ranges import segments, triangles, windows
from einsmith.plan.lower.stages import Stage, blocked, sequenced
from einsmith.plan.machine import heuristics


def stages(statement: Statement, core: Fold, frame: Frame, assigner: Assigner) -> list[Stage]:
    """`core` is the statement's reduction, and the rest of its value is an epilogue."""
    if (nested := _nested(core)) is not core:
        return assigner.assign(trees.replaced(statement, core, nested), frame)
    if (window := _as_sliding_window(core, frame)) is not core:
        plain = pieces.reordered(trees.replaced(statement, core, window), frame, assigner)
        return pieces.afresh(plain, frame, assigner)
    bounds = core.ranges[0]
    ends = (*bounds.start.indices, *bounds.stop.indices)
    loops = [x for x in _loop_letters(statement, core, ends) if frame.span(x).length != 1]
    if not loops:
        values = Evaluator(frame, assigner.solve)
        known = values.number(bounds.start), values.number(bounds.stop)
        inner = windows.between(statement, bounds, known, frame, assigner)
        return [Stage.of(inner.under("range", of=bounds.letter).after(*values.steps), statement)]
    letter, machine = loops[0], assigner.solve.machine
    if not loops[1:] and triangles.applies(statement, core, letter, frame, machine):
        return triangles.stages(statement, core, letter, frame, assigner)

    def row(inner: Frame) -> list[Stage]:
        return assigner.assign(statement, inner)

    is_static = not (bounds.start.index_operands or bounds.stop.index_operands)
    first, rows, *_ = frame.span(letter)
    few = (
        isinstance(first, int) and isinstance(rows, int) and rows <= heuristics.UNROLLED_RANGE_ROWS
    )
    if is_static and few and not (loops[1:] or machine.small or assigner.threads):
        return [Stage.of(_unrolled(statement, letter, frame, assigner), statement)]
    if any(letter in x.indices for bound in core.bounds for x in bound.index_operands):
        frame = frame.within(bounds.letter, Span(0, heuristics.SPARSE_ROW))  # for threads' shares
        if not loops[1:] and (
            found := segments.stage(statement, core, letter, frame, assigner, row)
        ):
            return [found]
    return [pieces.in_blocks(statement, letter, 1, frame, assigner, row)]


def _unrolled(statement: Statement, letter: str, frame: Frame, assigner: Assigner) -> Schedule:
    """Code for each row by itself, in which the range has a fixed length."""

    def row(inner: Frame) -> Schedule:
        return sequenced(assigner.assign(statement, inner))

    return blocked(frame, letter, 1, row, unroll=True)


def _loop_letters(statement: Statement, core: Fold, rows: tuple[str, ...]) -> list[str]:
    """The letters of the bounds, and before them those of a batch, which share nothing that the
    rows do not. They come in the target's order."""
    letters = list(dict.fromkeys(statement.target.indices))
    last = max((place for place, x in enumerate(letters) if x in rows), default=-1)
    ranged = core.ranges[0].letter
    matrices = [x for x in elements(core) if ranged in x.indices and set(rows) & set(x.indices)]
    return [x for x in letters[: last + 1] if x in rows or all(x in y.indices for y in matrices)]


def _nested(node: Fold) -> Fold:
    """If its bounds hold its own letters, the same as a reduction over those of another."""
    held = {x.letter: {*x.start.indices, *x.stop.indices} & set(node.summed) for x in node.ranges}
    outer = [x for x in node.summed if any(x in y for y in held.values()) and not held.get(x)]
    if not outer:
        return node
    how, dtype = node.arithmetic, node.arithmetic.accumulator
    if how.reduction == "mean":
        total = replace(node, arithmetic=replace(how, reduction="add", result=dtype))
        counting = Arithmetic((I64,), "mul", "add", I64, I64)
        count = replace(node, arithmetic=counting, arguments=(Literal(1, I64),))
        return Fold(Arithmetic((dtype, dtype), "div", "add", dtype, how.result), (), (total, count))
    inner = Fold(
        replace(how, result=dtype),
        tuple(x for x in node.summed if x not in outer),
        node.arguments,
        tuple(x for x in node.ranges if x.letter not in outer),
    )
    around = replace(how, casts=(dtype,), operation="mul")
    return Fold(around, tuple(outer), (inner,), tuple(x for x in node.ranges if x.letter in outer))


def _as_sliding_window(node: Fold, frame: Frame) -> Expression:
    """A narrow band as a sum of fixed length, along which vectors can take neighbouring rows."""
    letter, start, stop = node.ranges[0]
    width = subscripts.combined((stop, 1), (start, -1))
    is_narrow = not width.terms and 0 < width.offset <= heuristics.NARROW_BAND
    if not (is_narrow and start.terms and all(isinstance(x, str) for x, _ in start.terms)):
        return node
    if node.arithmetic.reduction in ARG_REDUCTIONS or any(
        letter in y.indices for x in elements(node) for z in x.subscripts for y in z.index_operands
    ):
        return node
    step = frame.facts.fresh_letter(Size(width.offset), letter)
    summed = tuple(step if x == letter else x for x in node.summed)
    index = subscripts.combined((start, 1), (Subscript(((step, 1),)), 1))
    return subscripts.with_letter(
        replace(node, summed=summed, ranges=node.ranges[1:]), letter, index
    )
