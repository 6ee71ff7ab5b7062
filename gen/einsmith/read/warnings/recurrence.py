"""A statement that reads its own target a few steps away, as if it saw what it had written."""

import math
from collections import Counter
from collections.abc import Mapping

from einsmith.model.formula import Element, Statement, Subscript, elements, reads
from einsmith.model.sizes import Size
from einsmith.read.warnings.subject import Findings, Subject


def find(subject: Subject) -> Findings:
    statements = zip(subject.meaning.written, subject.kernel.formula.statements, strict=False)
    for written, statement in statements:
        name = statement.target.operand
        shifted = [x for x in reads(statement.value, name) if x != statement.target]
        # Along a loop's index it writes one element at a time, and does see the earlier ones.
        turns = {loop.letter: Size(1) for loop in statement.loops}
        if shifted and any(
            _recurs(statement, shifted, {**x.sizes, **turns}) for x in subject.sized
        ):
            yield (
                written.target.at,
                f"this is no recurrence: {name} is read as it was before the statement, so no "
                "element sees another's new value; for a recurrence, put it in a loop over the "
                "index along which it steps, as in for t { x[t+1] = a[t] * x[t] }",
            )


def _recurs(statement: Statement, shifted: list[Element], sizes: Mapping[str, Size]) -> bool:
    """Whether, along some axis, it reads what it writes on one side only. A stencil reads both."""
    target, value = statement.target, statement.value
    if value.arguments == (shifted[0],) and not (value.summed or statement.accumulate):
        return False  # a plain move, as of a delay line
    # With nothing else to take in, one that looks ahead is a forward difference or its like.
    is_alone = all(x.operand == target.operand for x in elements(value))
    lags = (_lags(target, read, sizes) for read in shifted)
    for along in zip(*filter(None, lags), strict=True):
        sides = set().union(*along)
        if sides == {1} or (sides == {-1} and not is_alone):
            return True
    return False


def _lags(target: Element, read: Element, sizes: Mapping[str, Size]) -> list[set[int]] | None:
    """By axis, the signs of the steps by which a read trails the write. None if they never meet."""
    found = []
    for written, other in zip(*(x.subscripts for x in (target, read)), strict=True):
        if (signs := _signs(written, other, set(target.indices), sizes)) is None:
            return None
        found.append(signs)
    return found


def _signs(
    written: Subscript, read: Subscript, free: set[str], sizes: Mapping[str, Size]
) -> set[int] | None:
    gap = Counter(dict(written.terms))
    gap.subtract(dict(read.terms))
    varying = {x: times for x, times in gap.items() if times}
    if any(not isinstance(x, str) or x in free for x in varying):
        return set()  # no shift, but a permutation or a sum over the whole axis
    offset = written.offset - read.offset
    spans = [times * _last(sizes[str(x)]) for x, times in varying.items()]
    least = offset + sum(span for span in spans if span < 0)
    most = offset + sum(span for span in spans if span > 0)
    if least <= 0 <= most:
        return set() if least == most else {-1, 1}  # in step, or a window over the element itself
    reach = sum(
        abs(times) * (_last(sizes[x]) if isinstance(x, str) else math.inf)
        for x, times in written.terms
    )
    stride = math.gcd(*(times for _, times in written.terms), *varying.values())
    if min(abs(least), abs(most)) > reach or offset % stride:
        return None
    return {1 if least > 0 else -1}


def _last(size: Size) -> float:
    """The greatest value of an index."""
    return math.inf if size.follows else max(size.offset - 1, 0)
