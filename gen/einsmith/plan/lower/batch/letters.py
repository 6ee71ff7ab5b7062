"""Which letters of some statements run over a batch, so that their items are independent."""

from collections.abc import Sequence

from einsmith.model.formula import (
    Division,
    Element,
    Lookup,
    MatrixStatement,
    Requirement,
    Statement,
    Subscript,
    folds,
)
from einsmith.plan.lower import trees
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics


def can_unroll(statements: Sequence[Statement]) -> bool:
    """Whether they have only such constructs as a graph may be able to say."""
    if any(s.loops or isinstance(s, trees.Opaque) for s in statements):
        return False
    nodes = (node for statement in statements for node in folds(statement.value))
    return not any(bound.index_operands for node in nodes for bound in node.bounds)


def has_division(subscript: Subscript) -> bool:
    return any(isinstance(term, Division) for term, _ in subscript.terms)


def is_guarded(statements: Sequence[Statement]) -> bool:
    """Whether their straight-line code would need other code to fall back on."""
    return any(isinstance(s, MatrixStatement | Requirement) for s in statements)


def batch_letters(statements: Sequence[Statement], frame: Frame) -> list[str]:
    """The letters that nothing sums, and along which no item touches what another writes, from the
    outermost. A scatter counts as independent, since a loop over the letter keeps its order."""
    uses: dict[str, list[Element]] = {statement.target.operand: [] for statement in statements}
    for element in (x for statement in statements for x in trees.elements_of(statement)):
        uses.get(element.operand, []).append(element)
    summed = {x for s in statements for node in trees.reductions(s.value) for x in node.summed}
    for made in (s for s in statements if isinstance(s, MatrixStatement)):
        summed.update(made.axes, made.target.indices[len(made.batch) :])

    def is_independent(letter: str, name: str) -> bool:
        if any(has_division(x) and letter in x.indices for e in uses[name] for x in e.subscripts):
            return False
        if name not in frame.storage:  # a temporary of these statements alone
            unused = all(letter not in x.indices for x in uses[name])
            return unused or _parts_items(letter, uses[name], frame, exactly=True)
        if len(uses[name]) == 1:
            indexing = frame.view(_undivided(uses[name][0]), written=True).indexing
            if indexing.gathers and letter in indexing.serial:
                return letter == indexing.serial[0]
        return _parts_items(letter, uses[name], frame, exactly=False)

    letters = (x for x in dict.fromkeys(statements[-1].target.indices) if x not in summed)
    return [x for x in letters if all(is_independent(x, name) for name in uses)]


def _parts_items(letter: str, uses: Sequence[Element], frame: Frame, exactly: bool) -> bool:
    """Whether one axis alone has the letter, with a step that is longer than the range of all else
    in its subscripts, as in `y[2*n]` and `y[2*n + 1]`. With `exactly`, they must be the letter."""
    steps, ends = set(), []
    for element in uses:
        if element.indices.count(letter) != 1:
            return False
        for axis, subscript in enumerate(element.subscripts):
            others = dict(subscript.terms)
            if step := others.pop(letter, 0):
                low = high = float(subscript.offset)
                for other, factor in others.items():
                    if not isinstance(other, str):
                        return False
                    reach = factor * (frame.facts.typical([other]) - 1)
                    if frame.facts.run_time_rank([other]):
                        return False
                    low, high = low + min(reach, 0), high + max(reach, 0)
                steps.add((axis, step))
                ends += [low, high]
                break
        else:
            return False
    if exactly:
        return len(steps) == 1 and set(ends) == {0} and steps.pop()[1] == 1
    return len(steps) == 1 and max(ends) - min(ends) < abs(steps.pop()[1])


def is_one_problem(statements: Sequence[Statement]) -> bool:
    return not statements[1:] and not split_reduction(statements[0]).to_materialise


def likely_lanes(statements: Sequence[Statement], frame: Frame) -> Sequence[str | None]:
    """The letters along which vectors might run, or None for a single item in scalars.

    A single problem is left to the micro-kernels if they can load it as it lies, or if it has only
    a few items.
    """
    single, stored = is_one_problem(statements), _stored(statements, frame)
    contiguous, strided = [], []
    for lane in filter(frame.varies, batch_letters(statements, frame)):
        own = [x for x in stored if lane in x.indices]
        inner = {y for x in own for y in x.indices if _is_inner(y, lane, x, frame)}
        if all(view.runs_along(lane) and not view.indexing for view in map(frame.view, own)):
            contiguous.append(lane)
        elif (lane in frame.spans or frame.capacity([lane]) > heuristics.SHORT_AXIS) and all(
            frame.capacity([x]) <= heuristics.LONGEST_INNER_AXIS for x in inner
        ):
            strided.append(lane)
    if any(
        frame.capacity([x]) > heuristics.LONGEST_INNER_AXIS or x in frame.spans for x in contiguous
    ):
        strided = []
    # Where only the run knows the strides, the last axis is likely to have the shortest.
    last = statements[-1].target.indices[-1:]
    if last and last[0] in strided:
        steps = frame.view(statements[-1].target).strides if statements[-1].target in stored else {}
        if not isinstance(steps.get(last[0], 1), int):
            strided = list(last)
    if single:
        return [x for x in strided if frame.depth or frame.typical([x]) >= heuristics.LEAST_BATCH]
    # The letters of a single matrix's right sides may be unrolled too.
    alone = any(isinstance(s, MatrixStatement) and not s.batch for s in statements)
    return [*contiguous, *strided, *[None] * alone] or [None]


def loop_letters(statements: Sequence[Statement], frame: Frame, lane: str | None) -> list[str]:
    """The letters of the batch that are not unrolled, from the outermost, and last the lane's."""
    stored = _stored(statements, frame)

    def is_unrolled(letter: str) -> bool:
        extent = frame.span(letter).length
        if not isinstance(extent, int) or extent > heuristics.LONGEST_INNER_AXIS:
            return False
        return extent <= heuristics.SHORT_AXIS or any(
            _is_inner(letter, lane, x, frame) for x in stored
        )

    others = (x for x in batch_letters(statements, frame) if x != lane)
    return [x for x in others if not is_unrolled(x)] + ([lane] if lane else [])


def _stored(statements: Sequence[Statement], frame: Frame) -> list[Element]:
    elements = dict.fromkeys(x for statement in statements for x in trees.elements_of(statement))
    return [_undivided(x) for x in elements if x.operand in frame.storage]


def _undivided(element: Element) -> Element:
    """With 0 for each subscript that has a division, whose letters are always unrolled."""
    if not any(map(has_division, element.subscripts)):
        return element
    subscripts = (Subscript(()) if has_division(x) else x for x in element.subscripts)
    return Lookup(element.operand, tuple(subscripts), element.dtype)


def _is_inner(letter: str, lane: str | None, element: Element, frame: Frame) -> bool:
    """Whether an operand has a shorter stride along `letter` than along the lane's."""
    if lane is None or letter == lane or not {lane, letter} <= set(element.indices):
        return False
    inner, outer = (frame.view(element).strides[x] for x in (letter, lane))
    if not isinstance(inner, int) or inner == 0:
        return False
    return not (isinstance(outer, int) and 0 < abs(outer) <= abs(inner))
