"""The rows of a sparse product as they are written out, and which of them go together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.sparse.lanes import Lanes
from einsmith.plan.sparse.product import Product, Term


class Factor(NamedTuple):
    input: int
    offset: Number
    moves: bool  # along the lanes


class Summand(NamedTuple):
    order: Indices
    factors: tuple[Factor, ...]
    weight: Scalar | None  # None if it needs no multiplication
    negated: bool = False
    alike: tuple[tuple[bool, Factor], ...] = ()  # added to the first factor, or taken from it


@dataclass(frozen=True, eq=False)
class Row:
    position: dict[str, int]
    summands: list[Summand]

    @cached_property
    def _factors(self) -> list[Factor]:
        return [f for s in self.summands for f in (*s.factors, *(f for _, f in s.alike))]

    @cached_property
    def moving(self) -> frozenset[Factor]:
        """The loads that other rows may share."""
        still = not any(factor.moves for factor in self._factors)
        return frozenset(factor for factor in self._factors if factor.moves or still)

    @cached_property
    def splats(self) -> int:
        weights = sum(summand.weight is not None for summand in self.summands)
        return weights + sum(factor not in self.moving for factor in self._factors)

    @cached_property
    def work(self) -> Work:
        """The arithmetic of one vector."""
        counts = [len(s.factors) + (s.weight is not None) - 1 for s in self.summands]
        additions = counts.count(0) + sum(len(summand.alike) for summand in self.summands)
        return Work(arithmetic=sum(counts), simple=max(0, additions - 1))


def rows_of(product: Product, lanes: Lanes, in_place: bool) -> list[Row]:
    problem = product.problem
    cheap = problem.work.kind == "float" and lanes.vector.width > 0  # a multiplication, that is
    cheap = cheap or problem.ordered
    rows = []
    for index in product.written():
        if in_place and product.is_identity(index) and product.stores_the_sum:
            continue
        position = {axis.letter: i for axis, i in zip(product.axes, index, strict=True)}
        summands = [_summand(product, lanes, position, t) for t in product.rows.get(index, ())]
        rows.append(Row(position, summands if cheap else list(_factored(summands))))
    return rows


def _summand(product: Product, lanes: Lanes, position: dict[str, int], term: Term) -> Summand:
    place = position | {x.letter: i for x, i in zip(product.summed, term.column, strict=True)}
    factors = []
    for number in term.reads:
        strides = product.problem.inputs[number].strides
        offset = sum((i * strides[x] for x, i in place.items() if x in strides), 0)
        factors.append(Factor(number, offset, lanes.letter in strides))
    sign = term.kind.sign
    return Summand(term.column, tuple(factors), None if sign else term.weight, sign < 0)


def _factored(summands: Sequence[Summand]) -> Iterator[Summand]:
    """With one multiplication for all the terms whose weights differ at most in sign."""
    runs: dict[Scalar, list[Summand]] = {}
    for summand in summands:
        if summand.weight is None or len(summand.factors) != 1:
            yield summand
        else:
            key = -summand.weight if -summand.weight in runs else summand.weight
            runs.setdefault(key, []).append(summand)
    for first, *others in runs.values():
        yield first._replace(alike=tuple((x.weight != first.weight, x.factors[0]) for x in others))


def clustered(rows: Sequence[Row], most: int) -> list[list[Row]]:
    """Groups of at most `most` rows, each grown by the row that shares most with it."""
    left, groups = list(rows), []
    while left:
        size = ceil_div(len(left), ceil_div(len(left), most))
        group = [left.pop(0)]
        held = set(group[0].moving)
        while len(group) < size:
            best = max(
                left[: heuristics.CLUSTERED_ROWS],
                key=lambda row: 2 * len(row.moving & held) - len(row.moving - held),
            )
            left.remove(best)
            group.append(best)
            held |= best.moving
        groups.append(group)
    return groups
