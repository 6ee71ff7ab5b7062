"""Lay a sparse product out as CSR arrays, grouping the rows that have the same columns.

A group shares its column indices and its loads of the dense operand, as in BSR with blocks of one
column. Each height of group has a matrix of its own.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.plan.constants import data
from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.steps import Constant
from einsmith.plan.machine import heuristics
from einsmith.plan.sparse import coo
from einsmith.plan.sparse.product import SparseProduct, Term, TermKind


@dataclass(frozen=True)
class CsrMatrix:
    """Some of a product's rows, in groups of one height. A block is one column of a group."""

    product: SparseProduct
    groups: Sequence[tuple[Indices, ...]]
    lists_rows: bool  # it stores row indices, since the groups are not just all the rows in order
    prefetched: Sequence[int] = ()  # rows of the dense operand, as many for each group

    @property
    def height(self) -> int:
        return len(self.groups[0])

    @property
    def row_list(self) -> coo.CooList:
        return coo.CooList(self.product.problem, self.product.row_axes, self.groups, "row")

    def _kind(self, kind: TermKind) -> TermKind:
        return kind if self.product.skips_unit_weights else TermKind(kind.reads, 0)

    @cached_property
    def kinds(self) -> dict[TermKind, int]:
        """The number of blocks of each kind."""
        rows = (self.product.terms(group[0]) for group in self.groups)
        counts = Counter[TermKind]()
        for kind, count in Counter(term.kind for row in rows for term in row).items():
            counts[self._kind(kind)] += count
        return dict(sorted(counts.items()))

    @property
    def block_count(self) -> int:
        return sum(self.kinds.values())

    @property
    def mixes_kinds(self) -> bool:
        """True if terms must stay in order, so that one loop branches on the kind of each."""
        return self.product.problem.ordered and len(self.kinds) > 1

    @property
    def loops(self) -> list[TermKind]:
        """The kind that each of a group's loops takes. Each loop has a row pointer of its own."""
        return list(self.kinds)[: 1 if self.mixes_kinds else None]

    @cached_property
    def ell_width(self) -> int:
        """The length of every row, if all have one length and one kind, as in ELLPACK; else 0."""
        counts = {len(self.product.terms(group[0])) for group in self.groups}
        return counts.pop() if len(counts) == len(self.kinds) == 1 else 0

    @property
    def is_dense(self) -> bool:
        """True if every row has every column, so that it needs no column indices."""
        product = self.product
        return product.fixed and [self.ell_width] == [x.extent for x in product.column_axes]

    def constants(self) -> Iterator[Constant]:
        """The arrays: row pointers, row indices, column indices and values, where needed."""
        product, name, loops = self.product, self.product.problem.fresh, self.loops
        starts, blocks = [0], list[tuple[Term, ...]]()
        for group in self.groups:
            own = list(zip(*map(product.terms, group), strict=True))
            for kind in loops:
                blocks += [x for x in own if len(loops) == 1 or self._kind(x[0].kind) == kind]
                starts.append(len(blocks))
        if self.kinds and not self.ell_width:
            yield Constant(name("row_ptr"), data.indices(starts))
        if self.lists_rows:
            yield from self.row_list.constants()
        for n, axis in enumerate(product.column_axes if blocks and not self.is_dense else ()):
            columns = [block[0].column[n] for block in blocks]
            yield Constant(name(f"indices_{axis.letter}"), data.indices(columns))
        if not all(kind.sign for kind in self.kinds):
            weights = [term.weight for block in blocks for term in block]
            yield Constant(name("weights"), data.listed(weights, product.problem.work))
        if self.mixes_kinds:
            numbers = {kind: n for n, kind in enumerate(self.kinds)}
            kinds = [numbers[self._kind(block[0].kind)] for block in blocks]
            yield Constant(name("kinds"), data.indices(kinds))
        if self.prefetched:
            yield Constant(name("prefetch_rows"), data.indices(self.prefetched))


def _csr_rows(product: SparseProduct) -> list[Indices]:
    if product.hypersparse:
        return coo.in_order(product.problem, product.row_axes, product.rows)
    return product.stored_rows() if product.fixed else list(product.all_rows())


def ungrouped(product: SparseProduct) -> list[CsrMatrix]:
    """Plain CSR: one matrix, or none if no row is stored."""
    groups = [(row,) for row in _csr_rows(product)]
    return [CsrMatrix(product, groups, len(groups) < product.row_count)] if groups else []


def grouped(product: SparseProduct) -> list[CsrMatrix]:
    """A matrix for each height. The product is fixed, and its rows share one dense operand."""
    alike: dict[object, list[Indices]] = {}
    for row in _csr_rows(product):
        terms, signed = product.terms(row), product.skips_unit_weights
        key = tuple((t.column, t.kind if signed else t.kind.reads) for t in terms)
        # Values that are read at run time differ from row to row, so such a row stays alone.
        alike.setdefault(row if any(len(t.kind.reads) > 1 for t in terms) else key, []).append(row)
    by_height: dict[int, list[tuple[Indices, ...]]] = {h: [] for h in heuristics.CSR_GROUP_ROWS}
    for rows in alike.values():
        first = 0
        while left := len(rows) - first:
            # 3+2, 3+3 and 3+3+3 are more even than 4+1, 4+2 and 4+4+1.
            height = 3 if left in (5, 6, 9) else min(left, heuristics.CSR_GROUP_ROWS[0])
            by_height[height].append(tuple(rows[first : first + height]))
            first += height
    return [CsrMatrix(product, sorted(groups), True) for groups in by_height.values() if groups]


def zero_filled(product: SparseProduct) -> list[SparseProduct]:
    """A nearly dense constant with explicit zeros, so that all its rows group; else nothing."""
    if product.skips_unit_weights or not product.rows:
        return []
    zeros = {term.column: term._replace(weight=0) for term in product.all_terms()}
    full = {row: zeros | {t.column: t for t in terms} for row, terms in product.rows.items()}
    rows = {row: [terms[column] for column in sorted(terms)] for row, terms in full.items()}
    return [replace(product, rows=rows)]


def passes(product: SparseProduct) -> list[SparseProduct]:
    """Products that add up to this one, in each of which two rows share all their columns or none.

    A sum of operators, such as a divergence, splits so, and each dense row is then read once.
    The list is empty if a few passes are not enough.
    """
    problem = product.problem
    if not (problem.resumable and product.skips_unit_weights) or problem.output.entries:
        return []
    rows_of: dict[Indices, list[Indices]] = {}  # each column
    for row, terms in product.rows.items():
        for term in terms:
            rows_of.setdefault(term.column, []).append(row)
    taken: list[set[Indices]] = [set() for _ in range(heuristics.MOST_CSR_PASSES)]
    first_fit: dict[tuple[Indices, ...], int] = {}
    for rows in dict.fromkeys(tuple(rows_of[column]) for column in sorted(rows_of)):
        number = next((n for n, used in enumerate(taken) if used.isdisjoint(rows)), None)
        if number is None:
            return []
        first_fit[rows] = number
        taken[number].update(rows)
    pass_of = {column: first_fit[tuple(rows)] for column, rows in rows_of.items()}

    def part(n: int) -> SparseProduct:
        own = {r: [t for t in product.rows[r] if pass_of[t.column] == n] for r in sorted(taken[n])}
        return replace(product, problem=replace(problem, accumulate=1) if n else problem, rows=own)

    return [part(n) for n, rows in enumerate(taken) if rows]


def reordered_for_reuse(matrix: CsrMatrix) -> CsrMatrix:
    """Order the groups greedily: next is the one that reads the most dense rows still in cache."""
    product, groups = matrix.product, matrix.groups
    if not product.fixed or len(groups) > heuristics.ORDERED_CSR_GROUPS:
        return matrix
    columns = [[term.column for term in product.terms(group[0])] for group in groups]
    users: dict[Indices, set[int]] = {}
    for number, own in enumerate(columns):
        for column in own:
            users.setdefault(column, set()).add(number)
    left, order, recent = dict.fromkeys(range(len(groups))), [], list[Indices]()
    while left:
        hits = Counter(n for column in recent for n in users[column])
        order.append(min(hits, key=lambda n: (-hits[n], n), default=next(iter(left))))
        del left[order[-1]]
        for column in columns[order[-1]]:
            users[column].discard(order[-1])
        recent = list(dict.fromkeys(columns[order[-1]] + recent))[: heuristics.RECENT_ROWS]
    return replace(matrix, groups=[groups[n] for n in order], lists_rows=True)


def with_prefetches(matrices: Sequence[CsrMatrix]) -> list[CsrMatrix]:
    """Give each group an equal share of the dense operand's rows to prefetch."""
    left = sorted({term.column[0] for term in matrices[0].product.all_terms()})
    share = ceil_div(len(left), sum(len(matrix.groups) for matrix in matrices))
    found = []
    for matrix in matrices:
        count = share * len(matrix.groups)
        own, left = left[:count], left[count:]
        found.append(replace(matrix, prefetched=own + own[-1:] * (count - len(own))))
    return found
