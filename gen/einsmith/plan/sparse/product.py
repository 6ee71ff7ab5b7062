"""A problem seen as a sparse matrix times a dense one: its rows, and the nonzero terms of each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import product as cartesian
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants.window import Axis, Indices, Window, density, window
from einsmith.plan.ir.limits import check_terms
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.machine import heuristics

SPARSE_DENSITY = 2 / 3  # up to which an operand counts as sparse, and its zeros are always skipped


class TermKind(NamedTuple):
    """The form of a term. Terms of one kind take the same instructions."""

    reads: tuple[int, ...]  # the inputs that it loads at run time
    sign: int  # its weight if that is 1 or -1, which needs no multiplication; else 0


class Term(NamedTuple):
    """One nonzero of a row: `weight` times an element of each input in `kind.reads`."""

    column: Indices
    weight: Scalar
    kind: TermKind


Rows = Mapping[Indices, Sequence[Term]]
_Partial = tuple[Indices, Scalar, tuple[int, ...]]  # a term's indices, weight and reads so far


def is_sparse(view: View) -> bool:
    return view.entries is not None and density(view.entries.known) <= SPARSE_DENSITY


def has_epilogue(problem: Problem) -> bool:
    return problem.divisor is not None or bool(problem.epilogue_ops)


def only_stores(problem: Problem) -> bool:
    """True if each sum overwrites the output as it is: beta is 0, and there is no epilogue."""
    return problem.accumulate == 0 and not has_epilogue(problem)


@dataclass(frozen=True)
class SparseProduct:
    """C[m,n] = A[m,k] * B[k,n] with A sparse, where each of m, k and n is any number of letters.

    A stands for the inputs whose entries are known. If there are two, it is their product.
    """

    problem: Problem
    row_axes: tuple[Axis, ...]  # m
    column_axes: tuple[Axis, ...]  # k
    rows: Rows  # those that are not empty
    fixed: bool  # the problem covers all of A, and not a part that enclosing loops choose
    hypersparse: bool  # nearly all rows are empty, so that CSR lists only the others (DCSR)

    @cached_property
    def letters(self) -> set[str]:
        """The letters of A."""
        return {axis.letter for axis in (*self.row_axes, *self.column_axes)}

    @cached_property
    def dense_free(self) -> list[str]:
        """The output's letters that A lacks: n."""
        return [x for x in self.problem.free if x not in self.letters]

    @cached_property
    def dense_summed(self) -> list[str]:
        """The summed letters that A lacks, which make an inner loop for each term."""
        return [x for x in self.problem.summed if x not in self.letters]

    def outer_letters(self, tiled: str | None) -> list[str]:
        """The letters of n that are plain loops around a kernel whose tiles cover `tiled`."""
        return [x for x in self.dense_free if x != tiled]

    @cached_property
    def nnz(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def row_count(self) -> int:
        return math.prod(axis.extent for axis in self.row_axes)

    @property
    def streams(self) -> int:
        """The number of rows in B and C together, each of which is a stream of memory."""
        return self.row_count + self.problem.typical(self.problem.summed)

    def terms(self, row: Indices) -> Sequence[Term]:
        return self.rows.get(row, ())

    def all_terms(self) -> Iterator[Term]:
        return (term for terms in self.rows.values() for term in terms)

    def all_rows(self) -> Iterator[Indices]:
        return cartesian(*(range(axis.extent) for axis in self.row_axes))

    def stored_rows(self) -> list[Indices]:
        """The rows of C that must be written. Only for a fixed product."""
        problem = self.problem
        if problem.accumulate == 1 and not (has_epilogue(problem) or problem.ordered):
            return sorted(self.rows)
        rows = [x for x in self.all_rows() if _in_triangle(problem.triangle, self.row_axes, x)]
        if problem.output.entries and (pattern := window(problem, problem.output)).fixed:
            places = [pattern.letters.index(axis.letter) for axis in self.row_axes]
            nonzero = {tuple(index[n] for n in places) for index, _ in pattern.entries()}
            return [row for row in rows if row in nonzero]
        return rows

    @cached_property
    def skips_unit_weights(self) -> bool:
        """True if weights of 1 and -1 must not be multiplied, though fewer rows are then alike."""
        sparse = any(map(is_sparse, self.problem.inputs))
        return sparse or any(len(term.kind.reads) != 1 for term in self.all_terms())

    def is_identity(self, row: Indices) -> bool:
        """True if, in an update in place, the row's sum is what the output already holds."""
        terms, output = self.terms(row), self.problem.output
        if len(terms) != 1 or self.dense_summed:
            return False
        [(column, weight, kind)] = terms
        if weight != 1 or len(kind.reads) != 1:
            return False
        pairs = zip((*self.row_axes, *self.column_axes), row + column, strict=True)
        position = {x.letter: i - x.shift for x, i in pairs if x.letter in self.problem.extents}
        source = self.problem.inputs[kind.reads[0]].at(position)
        same = source.pointer == output.pointer and source.offset == output.at(position).offset
        return same and not source.cast

    def triangle_across(self, letter: str | None) -> tuple[str, str] | None:
        """The problem's triangle, if it lies between `letter` and a letter of the rows."""
        triangle = self.problem.triangle
        across = triangle and letter in triangle and not self.letters.isdisjoint(triangle)
        return triangle if across and self.fixed else None


def sparse_product(problem: Problem) -> SparseProduct | None:
    """None if two inputs have known entries, and their windows do not line up."""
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
    many = max(heuristics.MANY_EMPTY_ROWS, heuristics.EMPTY_ROWS_PER_FULL * len(rows))
    return SparseProduct(problem, free, summed, rows, fixed, empty > many)


def _in_triangle(triangle: tuple[str, str] | None, axes: Sequence[Axis], row: Indices) -> bool:
    index = {axis.letter: i for axis, i in zip(axes, row, strict=True)}
    return not triangle or index.get(triangle[1], 0) <= index.get(triangle[0], math.inf)


@cache
def _kind(reads: tuple[int, ...], sign: int) -> TermKind:
    return TermKind(reads, sign if reads else 0)


@lru_cache(maxsize=64)
def _rows(
    windows: tuple[Window | None, ...],
    free: tuple[Axis, ...],
    summed: tuple[Axis, ...],
    triangle: tuple[str, str] | None,
) -> Rows:
    """The terms by row, in order. `windows` has one for each input, or None for a dense one."""
    letters: list[str] = []
    dense = tuple(n for n, found in enumerate(windows) if not found)
    terms: list[_Partial] = [((), 1, dense)]
    for number, found in enumerate(windows):
        if found:
            terms = list(_joined(terms, letters, found, number))
            letters += [x for x in found.letters if x not in letters]
    by_row, by_column = ([letters.index(x.letter) for x in axes] for axes in (free, summed))
    rows: dict[Indices, list[Term]] = {}
    for index, weight, reads in terms:
        kind = _kind(reads, (weight == 1) - (weight == -1))
        term = Term(tuple([index[n] for n in by_column]), weight, kind)
        rows.setdefault(tuple([index[n] for n in by_row]), []).append(term)
    return {
        row: sorted(rows[row], key=lambda term: term.column)
        for row in sorted(rows)
        if not triangle or _in_triangle(triangle, free, row)
    }


def _joined(
    terms: list[_Partial], letters: list[str], found: Window, number: int
) -> Iterator[_Partial]:
    """A hash join of `terms`, indexed by `letters`, with the nonzeros of the input `number`."""
    shared = [n for n, x in enumerate(found.letters) if x in letters]
    own = [n for n in range(len(found.letters)) if n not in shared]
    places = [letters.index(found.letters[n]) for n in shared]
    by_shared: dict[Indices, list[tuple[Indices, Scalar | None]]] = {}
    for index, value in found.entries():
        rest = tuple([index[n] for n in own]) if shared else index
        by_shared.setdefault(tuple([index[n] for n in shared]), []).append((rest, value))
    matches = [by_shared.get(tuple([index[n] for n in places]), ()) for index, _, _ in terms]
    listed = max(len(terms), len(found.known.positions))
    check_terms(sum(map(len, matches)), listed, "a product of constants or structures")
    for (index, weight, reads), entries in zip(terms, matches, strict=True):
        more = tuple(sorted((*reads, number)))
        for rest, value in entries:
            if value is None:
                yield index + rest, weight, more
            else:
                yield index + rest, value if weight == 1 else weight * value, reads
