"""Problems: single reductions over strided operands, for which the search finds schedules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from einsmith.model.dtypes import Dtype
from einsmith.model.operand import Known
from einsmith.plan.ir.indexing import PLAIN, Axis, Indexing, moved
from einsmith.plan.ir.kpack import KPack
from einsmith.plan.ir.numbers import Number, product, terms, variables
from einsmith.targets.target import SCRATCH_BYTES

Input = TypeVar("Input")
Other = TypeVar("Other")

TYPICAL_EXTENT = 200  # what the cost model assumes of a size given at run time


def likely(number: Number) -> int:
    """Its value, by that assumption."""
    return sum(factor * TYPICAL_EXTENT ** len(names) for names, factor in terms(number))


@dataclass(frozen=True)
class Entries:
    """What is known of a view's elements: entry `offset + sum of index * stride` of `known`."""

    known: Known
    strides: Mapping[str, Number]  # for the same letters as the view's
    offset: Number = 0


@dataclass(frozen=True)
class View:
    """How a problem addresses an operand: element `pointer[offset + sum of index * stride]`."""

    pointer: str
    dtype: Dtype
    strides: Mapping[str, Number]  # only for the letters with which it varies
    offset: Number = 0
    cast: Dtype | None = None  # elements convert by way of this
    partner: Number | None = None  # if it is k-packed: the stride between a pack's members
    dense: bool = True  # all that lies between two of its elements may be read
    scratch: bool = False
    # The two below describe scratch, laid out for the vectors that run along one letter.
    padded: int = 0  # that letter's extent, short of one vector, is padded to this many lanes
    packed: bool = False  # the last vector overlaps the one before in the operand, but not here
    members: int = 2  # of each k-pack, if it has a `partner`
    # Of an input: its zeros and fixed entries, which memory need not hold. A constant has no
    # memory until a strategy gives it some. Of an output: its zeros, which need not be written.
    entries: Entries | None = None
    indexing: Indexing = PLAIN  # its letters are all among the strides', if only with 0

    @property
    def unit(self) -> int:
        """The stride at which elements are neighbours."""
        return self.members if self.partner == 1 else 1

    def runs_along(self, letter: str | None) -> bool:
        return letter is not None and self.strides.get(letter) == self.unit

    def at(self, position: Mapping[str, Number]) -> View:
        """The view that starts at these indices."""
        if self.strides.keys().isdisjoint(position) and not (self.entries or self.indexing):
            return self
        entries = self.entries
        if entries:
            entries = replace(entries, offset=moved(entries.offset, entries.strides, position))
        offset = moved(self.offset, self.strides, position)
        return replace(self, offset=offset, entries=entries, indexing=self.indexing.at(position))

    def along(self, axis: Axis, index: Number) -> View:
        """The view that starts so far along one of its operand's axes."""
        entries = self.entries
        if entries:
            entries = replace(entries, offset=entries.offset + index * axis.entry_stride)
        return replace(self, offset=self.offset + index * axis.stride, entries=entries)

    def without(self, letters: Iterable[str]) -> View:
        gone = set(letters)

        def kept(strides: Mapping[str, Number]) -> dict[str, Number]:
            return {x: stride for x, stride in strides.items() if x not in gone}

        entries = self.entries and replace(self.entries, strides=kept(self.entries.strides))
        indexing = self.indexing.without(gone)
        return replace(self, strides=kept(self.strides), entries=entries, indexing=indexing)


def dense_strides(letters: Iterable[str], extents: Mapping[str, Number]) -> dict[str, Number]:
    """The strides of a row-major array. A repeated letter walks its diagonal."""
    strides: dict[str, Number] = {}
    step: Number = 1
    for letter in reversed(list(letters)):
        strides[letter] = strides.get(letter, 0) + step
        step = step * extents[letter]
    return dict(reversed(strides.items()))


@dataclass(frozen=True)
class EpilogueOp(Generic[Input]):
    """An elementwise op on a finished sum, such as a bias or a ReLU: `sum = word(sum, inputs...)`.

    Its inputs are expressions while a formula is lowered, views in a problem, and EpilogueOperands
    in a store. They vary with the output's letters alone, and may be the output itself.
    """

    word: str  # of the vocabulary, in lower case
    inputs: tuple[Input, ...] = ()
    place: int = 0  # of the sum among the word's arguments
    dtypes: tuple[Dtype, ...] = ()  # of the inputs' lanes, if not the sum's, though as wide
    unless_zero: bool = False  # left out, reading nothing else, if its first input, a scalar, is 0

    def with_inputs(self, change: Callable[[Input], Other]) -> EpilogueOp[Other]:
        inputs = tuple(map(change, self.inputs))
        return EpilogueOp(self.word, inputs, self.place, self.dtypes, self.unless_zero)


class Calculation(NamedTuple):
    """An operation that takes several words, such as the square of a difference. Each argument is
    another calculation, or the place of an input."""

    word: str
    arguments: tuple[Calculation | int, ...]

    @property
    def words(self) -> list[str]:
        """One for each distinct step."""
        return [step.word for step in dict.fromkeys(self._steps())]

    def _steps(self) -> list[Calculation]:
        inner = (x for x in self.arguments if isinstance(x, Calculation))
        return [self, *(step for x in inner for step in x._steps())]


@dataclass(frozen=True)
class Problem:
    """output = reduction over the summed letters of operation(inputs). No extent is 0.

    A sum is divided by `divisor`, goes through `epilogue_ops`, and last joins the old output.
    Inputs lie apart from the output, unless nothing is summed and they are its very elements.
    """

    extents: Mapping[str, Number]  # the output's letters from the outermost, then the summed
    inputs: tuple[View, ...]
    output: View
    operation: str | Calculation  # a lone input is taken as it is
    reduction: str
    work: Dtype  # in which the operation is done
    accumulator: Dtype
    accumulate: Number = 0  # whether the old output joins in: true unless 0
    divisor: Number | None = None  # of a mean
    bounds: Mapping[str, int] | None = None  # the most that some run-time extents can be
    threads: bool = False
    epilogue_ops: tuple[EpilogueOp[View], ...] = ()
    # (row, column): outputs whose column is past their row may be left, or given any value.
    triangle: tuple[str, str] | None = None
    # The two below are its machine's, for the strategies that see no more than the problem.
    scratch: int = SCRATCH_BYTES
    ordered: bool = False  # each sum takes its terms one by one, with the summed letters in order
    continues: bool = False  # the old output, if it joins in, is the sum of the earlier terms

    @property
    def views(self) -> tuple[View, ...]:
        return (*self.inputs, *self.epilogue_operands, self.output)

    @property
    def epilogue_operands(self) -> tuple[View, ...]:
        return tuple(view for op in self.epilogue_ops for view in op.inputs)

    @property
    def innermost(self) -> str | None:
        """The letter along which the output's elements are neighbours."""
        return next((x for x in self.free if self.output.runs_along(x)), None)

    @cached_property
    def free(self) -> list[str]:
        return [x for x in self.extents if x in self.output.strides]

    @cached_property
    def summed(self) -> list[str]:
        return [x for x in self.extents if x not in self.output.strides]

    @property
    def gathered(self) -> set[str]:
        """The letters on which gather indices depend."""
        return {x for view in self.views for index in view.indexing.indices for x in index.strides}

    @property
    def words(self) -> list[str]:
        """Those that make one term of the sum."""
        if isinstance(self.operation, Calculation) and self.inputs[1:]:
            return self.operation.words
        return [str(self.operation)] * (len(self.inputs) - 1)

    @property
    def is_product(self) -> bool:
        return (self.operation, self.reduction) == ("mul", "add") and self.sums_its_own_type

    @property
    def sums_its_own_type(self) -> bool:
        return self.work == self.accumulator or isinstance(self.work, KPack)

    @property
    def reads_output(self) -> bool:
        """Whether it needs the old output: to add to, or as an operand."""
        operands = (view.pointer for view in self.views[:-1])
        return self.accumulate != 0 or self.output.pointer in operands

    @property
    def resumable(self) -> bool:
        """Whether the output can hold a partial sum between passes, with no change of result."""
        plain = self.divisor is None and not self.epilogue_ops
        joins_last = self.ordered and self.accumulate != 0 and not self.continues
        return plain and self.output.dtype == self.accumulator and not joins_last

    @property
    def resumes(self) -> bool:
        """Whether a sum has to start from the old output, which cannot just join it afterwards."""
        return self.ordered and self.continues and self.accumulate != 0

    def ahead_of(self, letter: str) -> str | None:
        """The letter that needs a loop before this one can be split, if sums are `ordered`."""
        earlier = self.summed[: self.summed.index(letter)] if letter in self.summed else []
        return next((x for x in earlier if self.ordered and self.bound(x) != 1), None)

    def bound(self, letter: str) -> int | None:
        extent = self.extents[letter]
        return extent if isinstance(extent, int) else (self.bounds or {}).get(letter)

    def capacity(self, letters: Iterable[str]) -> float:
        """The most elements that these letters can span; infinite if nothing bounds them."""
        return math.prod(self.bound(x) or math.inf for x in letters)

    def typical(self, letters: Iterable[str | None]) -> int:
        """How many elements these letters span, by the cost model's assumptions."""
        return math.prod([self.bound(x) or TYPICAL_EXTENT for x in letters if x is not None])

    def extent(self, letter: str | None) -> Number:
        return 1 if letter is None else self.extents[letter]

    def at(self, position: Mapping[str, Number]) -> Problem:
        """The same problem, with every operand starting at these indices."""
        return self.with_views(lambda view: view.at(position), position)

    def with_views(self, change: Callable[[View], View], letters: Iterable[str] = ()) -> Problem:
        """The same with every view changed, in a way that gives `letters` a new meaning."""
        return replace(
            self,
            inputs=tuple(map(change, self.inputs)),
            output=change(self.output),
            epilogue_ops=tuple(op.with_inputs(change) for op in self.epilogue_ops),
            triangle=self.triangle if set(letters).isdisjoint(self.triangle or ()) else None,
        )

    def part(self, letter: str, start: Number, length: Number, bound: int | None = None) -> Problem:
        """The problem for a range of one letter. A later range of a sum adds to the output."""
        accumulate = self.accumulate
        if letter in self.summed and accumulate != 1:
            accumulate = 1 if isinstance(start, int) and start else accumulate + start
        bounds = {**(self.bounds or {}), letter: bound} if bound else self.bounds
        extents = {**self.extents, letter: length}
        continues = self.continues or (letter in self.summed and self.accumulate == 0)
        here = replace(self.at({letter: start}), accumulate=accumulate, continues=continues)
        return replace(here, extents=extents, bounds=bounds)

    def variables(self) -> set[str]:
        """The C variables on which the problem depends, pointers aside."""
        numbers = [*self.extents.values(), self.accumulate, self.divisor or 0]
        for view in self.views:
            numbers += [view.offset, view.partner or 0, *view.strides.values()]
            numbers += view.indexing.numbers()
        return {name for number in numbers for name in variables(number)}

    def fresh(self, name: str) -> str:
        """`name`, changed if need be so that it hides nothing that the problem uses."""
        taken = self.variables() | {view.pointer for view in self.views}
        return next(x for n in range(1, 999) if (x := f"{name}{n if n > 1 else ''}") not in taken)

    def simplified(self) -> Problem:
        """The same with no letter of extent 1, and with letters merged that move as one."""
        problem = self.without_unit_letters()
        for outer in problem.extents:
            for inner in problem.extents:
                if outer != inner and problem._follows(outer, inner):
                    return problem._merged(outer, inner).simplified()
        return problem

    def without_unit_letters(self) -> Problem:
        return self._without([x for x, extent in self.extents.items() if extent == 1])

    def _without(self, letters: list[str]) -> Problem:
        if not letters:
            return self
        return replace(
            self.with_views(lambda view: view.without(letters), letters),
            extents={x: extent for x, extent in self.extents.items() if x not in letters},
        )

    def _follows(self, outer: str, inner: str) -> bool:
        extent = self.extents[inner]
        if self.ordered and outer in self.summed and (outer, inner) not in pairwise(self.summed):
            return False
        return {outer, inner}.isdisjoint(self.triangle or ()) and all(
            (outer in strides) == (inner in strides)
            and strides.get(outer, 0) == strides.get(inner, 0) * extent
            for view in self.views
            for known in [view.entries.strides if view.entries else {}]
            for strides in (view.strides, known, *view.indexing.motions())
        )

    def _merged(self, outer: str, inner: str) -> Problem:
        bounds = {x: b for x, b in (self.bounds or {}).items() if x not in (outer, inner)}
        if (capacity := self.capacity([outer, inner])) < math.inf:
            bounds[inner] = int(capacity)
        extents = {**self.extents, inner: product([self.extents[outer], self.extents[inner]])}
        return replace(self, extents=extents, bounds=bounds)._without([outer])


def copy(source: View, destination: View, within: Problem) -> Problem:
    """The problem of converting `source` into `destination`, over letters of `within`."""
    extents = {x: within.extents[x] for x in destination.strides}
    dtype = destination.dtype.working
    arithmetic = ("mul", "add", dtype, dtype)
    return Problem(extents, (source,), destination, *arithmetic, bounds=within.bounds)
