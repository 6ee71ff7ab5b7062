"""Whether a call depends on what one of its outputs held before."""

from einsmith.model.formula import Element, ForLoop, Statement, Subscript, folds, reads
from einsmith.model.operand import Operand
from einsmith.read.programs.calls import Matched


def reads_first(call: Matched, output: Operand) -> bool:
    """True too if only loops with no turns write it, so that it stays as it was."""
    kernel = call.kernel
    running = [
        statement
        for statement in kernel.formula.statements
        if all(call.extent(kernel.sizes[loop.letter]) > 0 for loop in statement.loops)
    ]
    writer = next((x for x in running if x.target.operand == output.name), None)
    if writer is None:
        return call.count(output) > 0
    return writer.accumulate or not all(
        _is_of_an_earlier_turn(element, reader, writer)
        for reader in running[: running.index(writer) + 1]
        for element in reads(reader.value, output.name)
    )


def _is_of_an_earlier_turn(element: Element, reader: Statement, writer: Statement) -> bool:
    """As `y[t-1]` is, in a loop that writes all of `y[t]`. Before the first turn it is padding."""
    letters = [subscript.plain for subscript in writer.target.subscripts]
    if None in letters:
        return False
    for loop in (x for x in writer.loops if x in reader.loops and x.letter in letters):
        subscript = element.subscripts[letters.index(loop.letter)]
        if subscript.plain != loop.letter:
            return _trails(_nearest(subscript, loop, reader), loop)
    return False


def _nearest(subscript: Subscript, loop: ForLoop, reader: Statement) -> Subscript:
    """For a letter that has a range, the end of that which is latest in the loop's order."""
    ranges = {x for fold in folds(reader.value) for x in fold.ranges if x.letter == subscript.plain}
    if len(ranges) != 1:
        return subscript
    [(_, start, stop)] = ranges
    return start if loop.reverse else Subscript(stop.terms, stop.offset - 1)


def _trails(subscript: Subscript, loop: ForLoop) -> bool:
    """Whether it is behind the loop's index, for every value of its other letters."""
    step, factors = -1 if loop.reverse else 1, dict(subscript.terms)
    if factors.pop(loop.letter, 0) != 1 or subscript.offset * step >= 0:
        return False
    return all(isinstance(term, str) and factor * step < 0 for term, factor in factors.items())
