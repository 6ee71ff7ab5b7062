"""Which letters of some statements run over a batch, so that their items are independent."""

from collections.abc import Sequence

from einsmith.model.formula import Access, Element, Statement
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame


def batch_letters(statements: Sequence[Statement], frame: Frame) -> list[str]:
    """The letters that nothing sums, and along which no item touches what another writes, from the
    outermost. A scatter counts as independent, since a loop over the letter keeps its order."""
    uses: dict[str, list[Element]] = {statement.target.operand: [] for statement in statements}
    for element in (x for statement in statements for x in trees.elements_of(statement)):
        uses.get(element.operand, []).append(element)
    summed = {x for s in statements for node in trees.reductions(s.value) for x in node.summed}

    def is_independent(letter: str, name: str) -> bool:
        if name not in frame.storage:  # a temporary of these statements alone
            unused = all(letter not in x.indices for x in uses[name])
            return unused or _parts_items(letter, uses[name], frame, exactly=True)
        if len(uses[name]) == 1:
            indexing = frame.view(uses[name][0], written=True).indexing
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
                    if isinstance(other, Access):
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
