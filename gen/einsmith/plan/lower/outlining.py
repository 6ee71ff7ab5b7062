"""Move code into a routine, so that it and its caller each have their own frame and registers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Statement
from einsmith.plan.ir.numbers import variable, variables
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import Block, Deferred, Invoke, Routine
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, Literals, extent_of


def outlined(
    schedule: Schedule,
    name: str,
    statements: Sequence[Statement],
    frame: Frame,
    small: bool,
    note: str = "The general code, for what straight-line code leaves.",
) -> Schedule:
    """The schedule of these statements, as the call of a routine. That is compiled for size if it
    is `small`. An error that it returns is its caller's too."""
    facts, used = frame.facts, trees.operands_of(*statements)
    stored = {
        operand: storage
        for operand, storage in frame.storage.items()
        if storage.is_flag or (operand in used and facts.operands[operand].role != "constant")
    }
    targets = {statement.target.operand for statement in statements}
    written = frozenset(x.pointer for own, x in stored.items() if x.is_flag or own in targets)
    wholes = [frame.storage[facts.whole_operand(operand)] for operand in stored]
    numbers = [
        *map(extent_of, facts.sizes.values()),
        *(number for x in wholes for number in (*x.strides, *x.origins)),
        *(span.past for span in frame.spans.values()),
    ]
    names = frame.counters.union(*map(variables, numbers))
    dtypes = {x.pointer: x.dtype for x in stored.values()}
    pointers = tuple(sorted(dtypes.items(), key=lambda pointer: pointer[0] in written))
    body = (Literals(frame), schedule)
    call = _Call(name, body, pointers, written, tuple(sorted(names)), small, note)
    return replace(schedule, body=(call,))


@dataclass(frozen=True)
class _Call(Deferred):
    name: str
    body: Block
    pointers: tuple[tuple[str, Dtype], ...]  # of which the last is written
    written: frozenset[str]
    numbers: tuple[str, ...]
    small: bool
    note: str

    def outline(self) -> Block:
        *inputs, output = self.pointers
        parameters = tuple(inputs), output, self.numbers
        body = simplified(self.body)
        routine = Routine(self.name, *parameters, body, self.note, self.written, small=self.small)
        views = tuple(View(pointer, dtype, {}) for pointer, dtype in self.pointers)
        return (Invoke(routine, views, tuple(map(variable, self.numbers))),)
