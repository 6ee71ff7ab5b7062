"""Indices as numbers in memory: the ramp 0, 1, 2 and so on, and the index where a span starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from einsmith.model.dtypes import I64, Dtype
from einsmith.model.formula import Access, Element, Expression, Function, Statement
from einsmith.model.operand import Operand
from einsmith.plan.constants import data
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Constant, Hold, Let
from einsmith.plan.lower import positions, trees
from einsmith.plan.lower.frame import Frame, Storage
from einsmith.plan.lower.stages import Stage, blocked, sequenced
from einsmith.plan.machine import heuristics

if TYPE_CHECKING:
    from einsmith.plan.lower.assignment import Assigner


@dataclass
class Numbers:
    """Makes operands of indices, for the statements of one scope."""

    frame: Frame  # which has storage for them
    declarations: Block = ()

    def __post_init__(self) -> None:
        # They are local to the scope, so nothing within it may become a parallel loop's routine.
        self.frame = replace(self.frame, depth=self.frame.depth + 1)

    def ramp(self, letter: str, dtype: Dtype, step: int = 1) -> Access:
        """The distance of a letter's index from the start of its span, times `step`."""
        count, start = self.frame.typical([letter]), self.frame.span(letter).start
        pointer = f"ramp{self.frame.depth}_{letter}"
        self.declarations += (Constant(pointer, data.listed(range(0, count * step, step), dtype)),)
        storage = Storage(pointer, dtype, (count,), (1,), (start,))
        return self._element("ramp", storage, (letter,))

    def scalar(self, number: Number, dtype: Dtype) -> Expression:
        if isinstance(number, int):
            return positions.literal(number, dtype)
        name = f"index{self.frame.depth}_{len(self.declarations)}"
        held = Hold(f"held_{name}", I64, name)
        self.declarations += (Let(name, "smaller", number, number), held)
        element = self._element("bound", Storage(held.name, I64, (), (), ()), ())
        return trees.converted(element, dtype)

    def _element(self, stem: str, storage: Storage, letters: tuple[str, ...]) -> Access:
        name = self.frame.facts.fresh_name(stem)
        self.frame.facts.operands[name] = Operand(name, storage.dtype, "constant", letters)
        self.frame = replace(self.frame, storage={**self.frame.storage, name: storage})
        return Access(name, letters, storage.dtype)

    def around(self, stages: list[Stage]) -> Schedule:
        """The stages, in the scope of these operands."""
        return sequenced(stages).after(*self.declarations)


def applies(statement: Statement) -> bool:
    """Whether it does no more than copy a counter."""
    (first, *others), letters = statement.value.arguments, statement.target.indices
    if others or statement.value.summed or not positions.is_count(first):
        return False
    return isinstance(statement.target, Access) and {*letters} == {*_counter(statement).indices}


def _counter(statement: Statement) -> Element:
    (count,) = statement.value.arguments
    assert isinstance(count, Function) and isinstance(count.arguments[0], Element)
    return count.arguments[0]


def stages(statement: Statement, frame: Frame, assigner: Assigner) -> list[Stage]:
    """Write it in blocks, as a ramp plus the block's start. An element of a counter has the value
    of its own offset, whatever subscript other passes have given it."""
    counter = _counter(statement)
    varying = [x for x in counter.indices if frame.varies(x)]
    if varying[1:] or frame.capacity(varying) > heuristics.RAMP_INDICES:
        size = 1 if varying[1:] else heuristics.RAMP_INDICES
        loop = blocked(frame, varying[0], size, lambda x: sequenced(stages(statement, x, assigner)))
        return [Stage.of(loop, statement)]
    numbers, view, dtype = Numbers(frame), frame.view(counter), counter.dtype
    terms = [numbers.scalar(view.offset, dtype)]
    for letter in varying:
        step = view.strides[letter]
        assert isinstance(step, int)
        terms.insert(0, numbers.ramp(letter, dtype, step))
    writing = trees.replaced(statement, statement.value.arguments[0], trees.sum_of(terms, dtype))
    return [Stage.of(numbers.around(assigner.assign(writing, numbers.frame)), statement)]
