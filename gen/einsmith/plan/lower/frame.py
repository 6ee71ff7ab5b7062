"""Where a part of a kernel stands: the stretch of each letter that it covers, and its memory."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Access, Element, Expression, Literal, Lookup
from einsmith.model.operand import Known, Operand
from einsmith.model.sizes import Size
from einsmith.plan.indexing.views import lookup_view
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import TYPICAL_EXTENT, Entries, View
from einsmith.plan.ir.steps import Block, Deferred, Hold, Scratch, expanded
from einsmith.plan.lower.facts import Facts


class Span(NamedTuple):
    start: Number
    length: Number
    bound: int | None = None  # the most that a run-time length can be
    filled: bool = False  # whether a run-time length is known to be at least 1
    past: Number = 0  # 0 only in the first of the blocks that it is among


@dataclass(frozen=True)
class Storage:
    pointer: str
    dtype: Dtype
    shape: tuple[Number, ...]
    strides: tuple[Number, ...]
    origins: tuple[Number, ...]  # the indices of its first element
    dense: bool = True
    scratch: bool = False
    known: Known | None = None


def extent_of(size: Size) -> Number:
    return size.offset + (variable(f"n_{size.follows}") if size.follows else 0)


def _strides(shape: Sequence[Number], given: Mapping[int, Number]) -> tuple[Number, ...]:
    strides: list[Number] = []
    step: Number = 1
    for axis in reversed(range(len(shape))):
        strides.insert(0, given.get(axis, step))
        step = strides[0] * shape[axis]
    return tuple(strides)


def _stored(operand: Operand, facts: Facts) -> Storage:
    shape = tuple(x if isinstance(x, int) else extent_of(facts.sizes[x]) for x in operand.axes)
    given = {
        s.axis: variable(f"s{s.axis}_{operand.name}") if s.elements is None else s.elements
        for s in operand.strides
    }
    strides = _strides(shape, given)
    dense = strides == _strides(shape, {})
    origins = (0,) * len(shape)
    return Storage(
        f"p_{operand.name}", operand.dtype, shape, strides, origins, dense, False, operand.known
    )


@dataclass(frozen=True)
class Frame:
    facts: Facts
    storage: Mapping[str, Storage]  # by operand
    spans: Mapping[str, Span]  # of the letters that it does not cover whole
    numbers: dict[str, Literal]  # the literals that have been given a view, by pointer
    depth: int = 0  # of the loops around it

    @classmethod
    def of(cls, facts: Facts) -> Frame:
        operands = (x for x in facts.operands.values() if x.role != "temporary")
        return cls(facts, {x.name: _stored(x, facts) for x in operands}, {}, {})

    def span(self, letter: str) -> Span:
        size = self.facts.sizes[letter]
        return self.spans.get(letter) or Span(0, extent_of(size), None, size.offset > 0)

    def bound(self, letter: str) -> int | None:
        span = self.span(letter)
        return span.length if isinstance(span.length, int) else span.bound

    def capacity(self, letters: Iterable[str]) -> float:
        bounds = [self.bound(x) for x in letters]
        return 0 if 0 in bounds else math.prod(bound or math.inf for bound in bounds)

    def typical(self, letters: Iterable[str]) -> int:
        return math.prod(TYPICAL_EXTENT if b is None else b for b in map(self.bound, letters))

    def may_be_empty(self, letter: str) -> bool:
        span = self.span(letter)
        return span.length == 0 or not (span.filled or isinstance(span.length, int))

    def within(self, letter: str, span: Span) -> Frame:
        return replace(self, spans={**self.spans, letter: span})

    def filled(self, letters: Iterable[str]) -> Frame:
        """For where these letters are known not to be empty."""
        filled = {x: self.span(x)._replace(filled=True) for x in letters}
        return replace(self, spans={**self.spans, **filled})

    def holding(
        self, access: Access, order: Sequence[int] | None = None, known: Known | None = None
    ) -> tuple[Frame, Scratch]:
        """With scratch for a temporary over the present spans, whose axes lie in `order`."""
        letters = access.indices
        order = range(len(letters)) if order is None else order
        shape = tuple(self.typical([x]) for x in letters)
        laid = dict(zip(order, _strides([shape[axis] for axis in order], {}), strict=True))
        storage = Storage(
            f"t_{access.operand}",
            access.dtype,
            shape,
            tuple(laid[axis] for axis in range(len(letters))),
            tuple(self.span(x).start for x in letters),
            scratch=True,
            known=known,
        )
        scratch = Scratch(storage.pointer, access.dtype, max(1, math.prod(shape)))
        return replace(self, storage={**self.storage, access.operand: storage}), scratch

    def view(self, leaf: Expression, written: bool = False) -> View:
        """A leaf, from where the spans start."""
        if isinstance(leaf, Literal):
            same = (name for name, held in self.numbers.items() if repr(held) == repr(leaf))
            pointer = next(same, f"number{len(self.numbers) + 1}")
            self.numbers[pointer] = leaf
            return View(pointer, leaf.dtype, {})
        assert isinstance(leaf, Element)
        starts = {x: self.span(x).start for x in leaf.indices}
        return self.whole_view(leaf, written).at(starts)

    def whole_view(self, element: Element, written: bool = False) -> View:
        storage = self.storage[element.operand]
        origin = sum(o * s for o, s in zip(storage.origins, storage.strides, strict=True))
        base = View(
            storage.pointer,
            storage.dtype,
            {},
            origin * -1,
            dense=storage.dense,
            scratch=storage.scratch,
        )
        if isinstance(element, Lookup):
            fill = self.facts.operands[element.operand].fill
            shape = (storage.shape, storage.strides, self.whole_extents(element))
            return lookup_view(element, base, *shape, self.whole_view, fill, storage.known, written)

        def by_letter(strides: Sequence[Number]) -> dict[str, Number]:
            found: dict[str, Number] = {}
            for letter, stride in zip(element.indices, strides, strict=True):
                found[letter] = found.get(letter, 0) + stride
            return found

        known = storage.known
        entries = Entries(known, by_letter(_strides(known.shape, {}))) if known else None
        return replace(base, strides=by_letter(storage.strides), entries=entries)

    def holds(self) -> Block:
        """Declares the literals that have been given a view so far."""
        return tuple(Hold(name, x.dtype, x.value) for name, x in self.numbers.items())

    def whole_extents(self, element: Element) -> dict[str, Number]:
        return {x: extent_of(self.facts.sizes[x]) for x in element.indices}


@dataclass(frozen=True)
class WithLiterals(Deferred):
    """A block, after the formula's literals, which are all known only once it is planned whole."""

    frame: Frame
    body: Block

    def outline(self) -> Block:
        steps = expanded(self.body)
        return self.frame.holds() + steps
