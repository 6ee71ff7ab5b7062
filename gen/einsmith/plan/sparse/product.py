"""A sparse product as rows of terms: which outputs there are, and what each one sums."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product as choices
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants.window import Axis, Indices, Window, fullness, window
from einsmith.plan.ir.limits import check_terms
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.machine import heuristics
from einsmith.plan.sparse.listing import in_order

SPARSE = 2 / 3  # the most that an operand may be filled for its zeros to be dropped for certain


class Kind(NamedTuple):
    """What a term takes."""

    reads: tuple[int, ...]  # these inputs, from memory
    sign: int  # 1 or -1 if that is its weight, else 0


class Term(NamedTuple):
    column: Indices  # along the summed axes
    weight: Scalar
    kind: Kind

    @property
    def reads(self) -> tuple[int, ...]:
        return self.kind.reads


_Partial = tuple[
    Indices, Scalar, tuple[int, ...]
]  # over some inputs: its indices, weight and reads


@cache
def _kind(reads: tuple[int, ...], sign: int) -> Kind:
    return Kind(reads, sign if reads else 0)


Rows = Mapping[Indices, Sequence[Term]]


def is_sparse(view: View) -> bool:
    return view.entries is not None and fullness(view.entries.known) <= SPARSE


@dataclass(frozen=True)
class Product:
    """The axes are the letters of the inputs that have entries. The other letters are dense."""

    problem: Problem
    axes: tuple[Axis, ...]  # those that pick a row
    summed: tuple[Axis, ...]
    rows: Rows  # those that have terms
    fixed: bool  # as for a Window
    mostly_empty: bool  # if so, its tables leave out the rows that have no terms

    @cached_property
    def letters(self) -> set[str]:
        return {axis.letter for axis in (*self.axes, *self.summed)}

    @cached_property
    def others(self) -> list[str]:
        """The output's letters along which all rows are alike."""
        return [x for x in self.problem.free if x not in self.letters]

    @cached_property
    def loose(self) -> list[str]:
        """The summed letters along which they are."""
        return [x for x in self.problem.summed if x not in self.letters]

    @cached_property
    def count(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def height(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def streams(self) -> int:
        """The rows of the output and of a dense input together."""
        return self.height + self.problem.typical(self.problem.summed)

    def all_rows(self) -> Iterator[Indices]:
        return choices(*(range(axis.extent) for axis in self.axes))

    def written(self) -> list[Indices]:
        """The rows of a fixed product that must be stored."""
        problem = self.problem
        plain = problem.divisor is None and not (problem.epilogue_ops or problem.ordered)
        if problem.accumulate == 1 and plain:
            return sorted(self.rows)
        rows = [row for row in self.all_rows() if self.is_wanted(row)]
        if problem.output.entries and (found := window(problem, problem.output)).fixed:
            places = [found.letters.index(axis.letter) for axis in self.axes]
            live = {tuple(index[n] for n in places) for index, _ in found.entries()}
            return [row for row in rows if row in live]
        return rows

    def in_tables(self) -> list[Indices]:
        """The rows that tables hold, in their order."""
        if self.mostly_empty:
            return in_order(self.problem, self.axes, self.rows)
        return self.written() if self.fixed else list(self.all_rows())

    @property
    def stores_the_sum(self) -> bool:
        problem = self.problem
        return problem.accumulate == 0 and problem.divisor is None and not problem.epilogue_ops

    @cached_property
    def spares_units(self) -> bool:
        """Whether weights of 1 and -1 must cost no multiplication, even if rows then part."""
        return any(map(is_sparse, self.problem.inputs)) or any(
            len(term.reads) != 1 for terms in self.rows.values() for term in terms
        )

    def is_identity(self, row: Indices) -> bool:
        """Whether a row's sum is just what the output already holds there."""
        terms, output = self.rows.get(row, ()), self.problem.output
        if len(terms) != 1 or terms[0].weight != 1 or len(terms[0].reads) != 1 or self.loose:
            return False
        position = self.position((*self.axes, *self.summed), row + terms[0].column)
        source = self.problem.inputs[terms[0].reads[0]].at(position)
        same = source.pointer == output.pointer and source.offset == output.at(position).offset
        return same and not source.cast

    def triangle_across(self, lane: str | None) -> tuple[str, str] | None:
        """The problem's triangle, if one of its letters is `lane` and the other picks a row."""
        triangle = self.problem.triangle
        across = triangle and lane in triangle and not self.letters.isdisjoint(triangle)
        return triangle if across and self.fixed else None

    def is_wanted(self, row: Indices) -> bool:
        return _is_wanted(self.problem.triangle if self.fixed else None, self.axes, row)

    def position(self, axes: Sequence[Axis], indices: Sequence[Number]) -> dict[str, Number]:
        """The problem's own indices for these, along some of the axes."""
        pairs = zip(axes, indices, strict=True)
        return {x.letter: i - x.shift for x, i in pairs if x.letter in self.problem.extents}


def _is_wanted(triangle: tuple[str, str] | None, axes: Sequence[Axis], row: Indices) -> bool:
    index = {axis.letter: i for axis, i in zip(axes, row, strict=True)}
    return not triangle or index.get(triangle[1], 0) <= index.get(triangle[0], math.inf)


def product(problem: Problem) -> Product | None:
    """For one or two inputs, of which some have entries; None if two windows do not line up."""
    windows = tuple(window(problem, view) if view.entries else None for view in problem.inputs)
    axes: dict[str, Axis] = {}
    for axis in (axis for found in windows if found for axis in found.axes):
        other = axes.setdefault(axis.letter, axis)
        if (other.extent, other.shift) != (axis.extent, axis.shift):
            return None
    order = {x: n for n, x in enumerate(problem.extents)}
    ordered = sorted(axes.values(), key=lambda axis: order.get(axis.letter, -1))
    free = tuple(axis for axis in ordered if axis.letter not in problem.summed)
    summed = tuple(axis for axis in ordered if axis.letter in problem.summed)
    fixed = all(found.fixed for found in windows if found)
    rows = _rows(windows, free, summed, problem.triangle if fixed else None)
    empty = math.prod(axis.extent for axis in free) - len(rows)
    mostly_empty = empty > max(
        heuristics.MANY_EMPTY_ROWS, heuristics.EMPTY_ROWS_PER_FULL * len(rows)
    )
    return Product(problem, free, summed, rows, fixed, mostly_empty)


@lru_cache(maxsize=64)
def _rows(
    windows: tuple[Window | None, ...],
    free: tuple[Axis, ...],
    summed: tuple[Axis, ...],
    triangle: tuple[str, str] | None,
) -> Rows:
    letters: list[str] = []
    dense = tuple(n for n, found in enumerate(windows) if not found)
    terms: list[_Partial] = [((), 1, dense)]
    for number, found in enumerate(windows):
        if found:
            terms = list(_joined(terms, letters, found, number))
            letters += [x for x in found.letters if x not in letters]
    by_row, by_sum = ([letters.index(x.letter) for x in axes] for axes in (free, summed))
    rows: dict[Indices, list[Term]] = {}
    for index, weight, reads in terms:
        kind = _kind(reads, (weight == 1) - (weight == -1))
        term = Term(tuple([index[n] for n in by_sum]), weight, kind)
        rows.setdefault(tuple([index[n] for n in by_row]), []).append(term)
    return {
        row: sorted(rows[row], key=lambda term: term.column)
        for row in sorted(rows)
        if not triangle or _is_wanted(triangle, free, row)
    }


def _joined(
    terms: list[_Partial], letters: list[str], found: Window, number: int
) -> Iterator[_Partial]:
    """Each term over `letters`, times each entry that it meets of the input `number`."""
    shared = [n for n, x in enumerate(found.letters) if x in letters]
    own = [n for n in range(len(found.letters)) if n not in shared]
    places = [letters.index(found.letters[n]) for n in shared]
    meeting: dict[Indices, list[tuple[Indices, Scalar | None]]] = {}
    for index, value in found.entries():
        rest = tuple([index[n] for n in own]) if shared else index
        meeting.setdefault(tuple([index[n] for n in shared]), []).append((rest, value))
    partners = [meeting.get(tuple([index[n] for n in places]), ()) for index, _, _ in terms]
    listed = max(len(terms), len(found.known.positions))
    check_terms(sum(map(len, partners)), listed, "a product of constants or structures")
    for (index, weight, reads), met in zip(terms, partners, strict=True):
        more = tuple(sorted((*reads, number)))
        for rest, value in met:
            if value is None:
                yield index + rest, weight, more
            else:
                yield index + rest, value if weight == 1 else weight * value, reads
