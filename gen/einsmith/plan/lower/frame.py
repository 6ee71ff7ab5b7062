"""The context in which a statement is lowered: the range of each letter, as the enclosing loops
have narrowed it, and the storage of each operand."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Access,
    Division,
    Element,
    Expression,
    Literal,
    Lookup,
    free_indices,
)
from einsmith.model.operand import Known, Operand
from einsmith.model.sizes import Size
from einsmith.plan.indexing.views import lookup_view
from einsmith.plan.ir.numbers import Number, variable, variables
from einsmith.plan.ir.problem import TYPICAL_EXTENT, Entries, View
from einsmith.plan.ir.steps import Block, Borrow, Deferred, Hold, Scratch, Shape
from einsmith.plan.lower.facts import Facts, Window
from einsmith.plan.lower.sparsity import Triangle


class Growth(NamedTuple):
    """Lets the blocks of a loop be longer than planned, if its items turn out to be small."""

    planned: int  # indices in a block
    most: int
    # A longer block keeps within each: a number of elements, and the extents of one item.
    limits: tuple[tuple[int, tuple[Number, ...]], ...]
    temporaries: tuple[tuple[str, int], ...]  # which those keep to so many elements


class Span(NamedTuple):
    """A range of a letter's indices."""

    start: Number
    length: Number
    bound: int | None = None  # the most that a run-time length can be
    nonempty: bool = False  # whether a run-time length is known to be at least 1
    past: Number = 0  # the indices that earlier blocks covered, so 0 only in the first block
    growth: Growth | None = None  # of the loop whose block it is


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
    borrowed: bool = False  # from the arena
    held: tuple[int | None, ...] | None = None  # of a temporary: the most indices along each axis
    is_flag: bool = False  # one number, which any statement may set to 1 and any thread too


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
    pointer, origins = f"p_{operand.name}", (0,) * len(shape)
    return Storage(pointer, operand.dtype, shape, strides, origins, dense, known=operand.known)


@dataclass(frozen=True)
class Frame:
    facts: Facts
    storage: Mapping[str, Storage]  # by operand
    spans: Mapping[str, Span]  # by letter; one that is missing is covered whole
    literals: dict[str, Literal]  # the literals that have been given a view, by pointer
    depth: int = 0  # of the loops around it
    triangle: Triangle = None  # if set, the target may be given any value above this diagonal
    turns: Mapping[str, Number] = field(default_factory=dict)  # the index of each `for` around it
    quotients: Mapping[Division, Number] = field(default_factory=dict)  # that no longer vary

    @classmethod
    def of(cls, facts: Facts) -> Frame:
        operands = (x for x in facts.operands.values() if x.role != "temporary")
        return cls(facts, {x.name: _stored(x, facts) for x in operands}, {}, {})

    def with_constants(self) -> Frame:
        """The frame with storage for the constants that have been added to its facts, and with the
        structures that have been found for outputs."""
        constants = (x for x in self.facts.operands.values() if x.role == "constant")
        added = {x.name: _stored(x, self.facts) for x in constants if x.name not in self.storage}
        for name, operand in self.facts.operands.items():
            if operand.known and (stored := self.storage.get(name)) and not stored.known:
                added[name] = replace(stored, known=operand.known)
        return replace(self, storage={**self.storage, **added})

    def span(self, letter: str) -> Span:
        size = self.facts.sizes[letter]
        own = self.spans.get(letter) or (isinstance(size, Window) and self.spans.get(size.name))
        return own or Span(0, extent_of(size), None, size.offset > 0)

    def is_narrowed(self, letter: str) -> bool:
        return letter in self.spans or isinstance(self.facts.sizes[letter], Window)

    def open_divisions(self, leaf: Expression) -> list[Division]:
        """Those of an element that have no value yet. Until they do, its view serves only to see
        its strides."""
        written = self.facts.unsliced(leaf).subscripts if isinstance(leaf, Element) else ()
        found = (x for subscript in written for x, _ in subscript.terms if isinstance(x, Division))
        return [x for x in dict.fromkeys(found) if x not in self.quotients]

    def bound(self, letter: str) -> int | None:
        """The most indices that a letter's span can have; None if there is no limit."""
        span = self.span(letter)
        return span.length if isinstance(span.length, int) else span.bound

    def capacity(self, letters: Iterable[str]) -> float:
        """The most points that these letters can span: infinite if a size has no bound."""
        bounds = [self.bound(x) for x in letters]
        return 0 if 0 in bounds else math.prod(bound or math.inf for bound in bounds)

    def bytes_for(self, value: Expression) -> float:
        """The size of a temporary that holds it."""
        return self.capacity(free_indices(value)) * value.dtype.size

    def varies(self, letter: str) -> bool:
        return self.bound(letter) != 1

    def typical(self, letters: Iterable[str]) -> int:
        return math.prod(TYPICAL_EXTENT if b is None else b for b in map(self.bound, letters))

    def may_be_empty(self, letter: str) -> bool:
        span = self.span(letter)
        return span.length == 0 or not (span.nonempty or isinstance(span.length, int))

    def within(self, letter: str, span: Span) -> Frame:
        return replace(self, spans={**self.spans, letter: span})

    def nonempty(self, letters: Iterable[str]) -> Frame:
        """The frame for code that runs only if none of these letters has size 0."""
        spans = {x: self.span(x)._replace(nonempty=True) for x in letters}
        return replace(self, spans={**self.spans, **spans})

    def with_scratch(
        self, temporary: Element, known: Known | None, order: Sequence[int] | None, borrowed: bool
    ) -> tuple[Frame, Scratch | Borrow]:
        """The frame with storage for a temporary over the present spans, and its declaration.
        `order` lists its axes from the outermost."""
        assert isinstance(temporary, Access)
        name, letters, dtype = temporary.operand, temporary.indices, temporary.dtype
        order = range(len(letters)) if order is None else order
        known = known or self.facts.operands[name].known
        sizes, held = [self.facts.sizes[x] for x in letters], tuple(map(self.bound, letters))
        grown: list[Shape] = []
        for axis, growth in enumerate(self.span(x).growth for x in letters):
            if growth and (elements := dict(growth.temporaries).get(name)):
                held = (*held[:axis], growth.planned, *held[axis + 1 :])
                grown += self._grown_shapes(letters, letters[axis], growth, elements)
        shape = tuple(map(extent_of, sizes))
        lengths = [self.span(x).length if borrowed else self.typical([x]) for x in letters]
        room = [lengths[axis] for axis in order]
        strides = tuple(_strides(room, {})[order.index(axis)] for axis in range(len(letters)))
        origins, pointer = tuple(self.span(x).start for x in letters), f"t_{name}"
        storage = Storage(pointer, dtype, shape, strides, origins, True, not borrowed, known)
        storage = replace(storage, borrowed=borrowed, held=held)
        frame = replace(self, storage={**self.storage, name: storage})
        if not borrowed:
            return frame, Scratch(pointer, dtype, max(1, self.typical(letters)))
        axes = (
            (Size(length), None) if isinstance(length, int) else (size, most)
            for length, size, most in zip(lengths, sizes, held, strict=True)
        )
        return frame, Borrow(pointer, dtype, (tuple(axes), *grown))

    def _grown_shapes(
        self, letters: Sequence[str], letter: str, growth: Growth, elements: int
    ) -> Iterator[Shape]:
        """Shapes of which one has room for any grown block of a temporary, which has at most so
        many elements. Where they can, they follow the sizes, so that small ones need little."""
        lengths = {x: self.span(x).length for x in letters if x != letter}
        fixed = max(1, math.prod(n for n in lengths.values() if isinstance(n, int)))
        varying = [self.facts.sizes[x] for x, n in lengths.items() if not isinstance(n, int)]
        if len(varying) != 1:
            yield ((Size(elements), None),)
            return
        shorter = growth.planned
        while shorter < growth.most and (row := elements // (fixed * (shorter + 1))):
            shorter = min(4 * shorter, growth.most)
            yield (self.facts.sizes[letter], shorter), (varying[0], row), (Size(fixed), None)

    def view(self, leaf: Expression, written: bool = False) -> View:
        """The view of an element or a literal, from the start of the spans."""
        if isinstance(leaf, Literal):
            number = leaf.value if leaf.value.imag else leaf.value.real
            digits = str(number) if isinstance(number, int) else f"{number:.7g}"
            stem = "const_" + digits.translate(str.maketrans(".-+", "pmp"))
            names = (stem + (f"_{n}" if n > 1 else "") for n in count(1))
            pointer = next(x for x in names if repr(self.literals.get(x, leaf)) == repr(leaf))
            self.literals[pointer] = leaf
            return View(pointer, leaf.dtype, {})
        assert isinstance(leaf, Element)
        starts = {x: self.span(x).start for x in leaf.indices}
        return self.whole_view(leaf, written).at(starts)

    def whole_view(self, element: Element, written: bool = False) -> View:
        storage = self.storage[element.operand]
        if self.turns and (whole := self.facts.unsliced(element)) != element:
            view = self.whole_view(whole, written).at(self.turns).without(self.turns)
            return replace(view, pointer=storage.pointer)
        origin = sum(o * s for o, s in zip(storage.origins, storage.strides, strict=True))
        dense, scratch = storage.dense, storage.scratch
        base = View(storage.pointer, storage.dtype, {}, origin * -1, dense=dense, scratch=scratch)
        operand, known = self.facts.operands[element.operand], storage.known
        if written and operand.known:  # that is what reads find, once every statement has run
            known = None
        if known and len(known.shape) < len(storage.shape):
            return self._of_batch(element, known)
        if isinstance(element, Lookup):
            shape = (storage.shape, storage.strides, self.whole_extents(element))
            cut = any(isinstance(self.facts.sizes[x], Window) for x in element.indices)
            known_inside = operand.fill is None and cut
            return lookup_view(
                element,
                base,
                *shape,
                self.whole_view,
                operand.fill,
                known,
                written,
                self.quotients,
                known_inside,
            )

        def by_letter(strides: Sequence[Number]) -> dict[str, Number]:
            found: dict[str, Number] = {}
            for letter, stride in zip(element.indices, strides, strict=True):
                found[letter] = found.get(letter, 0) + stride
            return found

        entries = Entries(known, by_letter(_strides(known.shape, {}))) if known else None
        return replace(base, strides=by_letter(storage.strides), entries=entries)

    def _of_batch(self, element: Element, known: Known) -> View:
        """The view of matrices that have one structure. Its entries lack the batch's letters."""
        name, shape = element.operand, known.shape
        dense = replace(self.storage[name], known=None)
        view = replace(self, storage={**self.storage, name: dense}).whole_view(element)
        item = Lookup(name, element.subscripts[-len(shape) :], element.dtype)
        layout = shape, _strides(shape, {}), self.whole_extents(item)
        own = lookup_view(item, view, *layout, self.whole_view, None, known, False, self.quotients)
        return replace(view, entries=own.entries)

    @property
    def counters(self) -> set[str]:
        """The C variables of the loops around it."""
        numbers = (
            *self.turns.values(),
            *self.quotients.values(),
            *(x for span in self.spans.values() for x in span[:2]),
        )
        return {name for number in numbers for name in variables(number)}

    def whole_extents(self, element: Element) -> dict[str, Number]:
        return {x: extent_of(self.facts.sizes[x]) for x in element.indices}


@dataclass(frozen=True)
class Literals(Deferred):
    """Declares a formula's literals, which are all known only once it has been planned whole."""

    frame: Frame

    def outline(self) -> Block:
        return tuple(Hold(name, x.dtype, x.value) for name, x in self.frame.literals.items())
