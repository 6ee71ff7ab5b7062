"""Sort the rows of a sparse product into groups that have the same columns, and those by height."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.plan.constants import data
from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.steps import Constant
from einsmith.plan.machine import heuristics
from einsmith.plan.sparse.listing import Listing
from einsmith.plan.sparse.product import Kind, Product, Term


@dataclass(frozen=True)
class Section:
    product: Product
    groups: Sequence[tuple[Indices, ...]]  # of rows, all as many
    listed: bool  # if not, the groups are all the rows in order
    wanted: Sequence[int] = ()  # columns, as many for each group, which it prefetches

    @property
    def height(self) -> int:
        return len(self.groups[0])

    @property
    def listing(self) -> Listing:
        return Listing(self.product.problem, self.product.axes, self.groups, "row")

    def _kind(self, term: Term) -> Kind:
        return term.kind if self.product.spares_units else Kind(term.reads, 0)

    @cached_property
    def kinds(self) -> dict[Kind, int]:
        """How many terms there are of each, in the first rows of the groups."""
        rows = (self.product.rows.get(group[0], ()) for group in self.groups)
        counts = Counter[Kind]()
        for kind, count in Counter(term.kind for row in rows for term in row).items():
            counts[kind if self.product.spares_units else Kind(kind.reads, 0)] += count
        return dict(sorted(counts.items()))

    @property
    def is_mixed(self) -> bool:
        """Whether one loop takes terms of several kinds, so that they stay in order."""
        problem = self.product.problem
        return problem.ordered and len(self.kinds) > 1

    def kind_numbers(self) -> list[int]:
        """For each term, the place of its kind."""
        numbers = {kind: n for n, kind in enumerate(self.kinds)}
        return [numbers[self._kind(column[0])] for column in self.terms[1]]

    @cached_property
    def uniform(self) -> int:
        """How many terms each row has, if all have as many and of one kind; else 0."""
        counts = {len(self.product.rows.get(group[0], ())) for group in self.groups}
        return counts.pop() if len(counts) == len(self.kinds) == 1 else 0

    @property
    def is_full(self) -> bool:
        """Whether a term's number in its row is its index."""
        product = self.product
        return product.fixed and [self.uniform] == [axis.extent for axis in product.summed]

    @cached_property
    def terms(self) -> tuple[list[int], list[tuple[Term, ...]]]:
        """Where each kind starts in each group, and the terms, with one for each of its rows."""
        starts, terms = [0], []
        for group in self.groups:
            columns = list(zip(*(self.product.rows.get(row, ()) for row in group), strict=True))
            loops = list(self.kinds)[:1] if self.is_mixed else self.kinds
            for kind in loops:
                terms += [x for x in columns if len(loops) == 1 or self._kind(x[0]) == kind]
                starts.append(len(terms))
        return starts, terms

    def constants(self) -> Iterator[Constant]:
        """The tables, by the names that its loops read them by."""
        product, name = self.product, self.product.problem.fresh
        starts, terms = self.terms
        if self.kinds and not self.uniform:
            yield Constant(name("starts"), data.indices(starts))
        if self.listed:
            yield from self.listing.constants()
        for n, axis in enumerate(product.summed if terms and not self.is_full else ()):
            table = data.indices([column[0].column[n] for column in terms])
            yield Constant(name(f"indices_{axis.letter}"), table)
        if not all(kind.sign for kind in self.kinds):
            weights = [term.weight for column in terms for term in column]
            yield Constant(name("weights"), data.listed(weights, product.problem.work))
        if self.is_mixed:
            yield Constant(name("kinds"), data.indices(self.kind_numbers()))
        if self.wanted:
            yield Constant(name("wanted"), data.indices(self.wanted))


def singly(product: Product) -> list[Section]:
    rows = product.in_tables()
    return [Section(product, [(row,) for row in rows], len(rows) < product.height)] if rows else []


def shared(product: Product) -> list[Section]:
    """For a fixed product whose dense input does not move from row to row."""
    alike: dict[object, list[Indices]] = {}
    for row in product.in_tables():
        terms = product.rows.get(row, ())
        key = tuple((t.column, t.kind if product.spares_units else t.reads) for t in terms)
        # What a structure holds in memory differs from row to row.
        alike.setdefault(row if any(len(t.reads) > 1 for t in terms) else key, []).append(row)
    by_height: dict[int, list[tuple[Indices, ...]]] = {}
    for rows in alike.values():
        first = 0
        while left := len(rows) - first:
            height = 3 if left in (5, 6, 9) else min(left, heuristics.CSR_GROUP_ROWS[0])
            by_height.setdefault(height, []).append(tuple(rows[first : first + height]))
            first += height
    return [
        Section(product, sorted(by_height[h]), True)
        for h in heuristics.CSR_GROUP_ROWS
        if h in by_height
    ]


def filled(product: Product) -> list[Product]:
    """A constant that is not sparse, with its zeros put back so that all its rows are alike."""
    if product.spares_units or not product.rows:
        return []
    known = {term.column: term._replace(weight=0) for row in product.rows.values() for term in row}
    rows = {row: known | {t.column: t for t in terms} for row, terms in product.rows.items()}
    return [
        replace(
            product, rows={row: [terms[x] for x in sorted(terms)] for row, terms in rows.items()}
        )
    ]


def passes(product: Product) -> list[Product]:
    """Products that add up to this one, in each of which a row has only columns with equal rows.

    A sum of operators, such as a divergence, comes apart so, and each input is then read once.
    """
    problem = product.problem
    if not (problem.resumable and product.spares_units) or problem.output.entries:
        return []
    users: dict[Indices, list[Indices]] = {}
    for row, terms in product.rows.items():
        for term in terms:
            users.setdefault(term.column, []).append(row)
    taken: list[set[Indices]] = [set() for _ in range(heuristics.MOST_CSR_PASSES)]
    places: dict[tuple[Indices, ...], int] = {}
    for rows in dict.fromkeys(tuple(users[column]) for column in sorted(users)):
        place = next((n for n, used in enumerate(taken) if used.isdisjoint(rows)), None)
        if place is None:
            return []
        places[rows] = place
        taken[place].update(rows)
    numbers = {column: places[tuple(rows)] for column, rows in users.items()}
    later = replace(product.problem, accumulate=1)
    return [
        replace(
            product,
            problem=later if n else product.problem,
            rows={r: [t for t in product.rows[r] if numbers[t.column] == n] for r in sorted(rows)},
        )
        for n, rows in enumerate(taken)
        if rows
    ]


def by_neighbours(section: Section) -> Section:
    """Next comes the group that most needs what was read of late, and is still in a cache."""
    rows, groups = section.product.rows, section.groups
    if not section.product.fixed or len(groups) > heuristics.ORDERED_CSR_GROUPS:
        return section
    columns = [[term.column for term in rows.get(group[0], ())] for group in groups]
    users: dict[Indices, set[int]] = {}
    for number, own in enumerate(columns):
        for column in own:
            users.setdefault(column, set()).add(number)
    left, order, recent = dict.fromkeys(range(len(groups))), [], list[Indices]()
    while left:
        votes = Counter(n for column in recent for n in users[column])
        order.append(min(votes, key=lambda n: (-votes[n], n), default=next(iter(left))))
        del left[order[-1]]
        for column in columns[order[-1]]:
            users[column].discard(order[-1])
        recent = list(dict.fromkeys(columns[order[-1]] + recent))[: heuristics.RECENT_ROWS]
    return replace(section, groups=[groups[n] for n in order], listed=True)


def with_prefetches(sections: Sequence[Section]) -> list[Section]:
    """The columns, dealt out among all the groups."""
    product = sections[0].product
    left = sorted({term.column[0] for terms in product.rows.values() for term in terms})
    share = ceil_div(len(left), sum(len(section.groups) for section in sections))
    dealt = []
    for section in sections:
        count = share * len(section.groups)
        wanted, left = left[:count], left[count:]
        dealt.append(replace(section, wanted=wanted + wanted[-1:] * (count - len(wanted))))
    return dealt
