"""A sparse product written out term by term, for a few rows at a time that share their loads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants import data
from einsmith.plan.ir.loops import nest
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Bind, Block, Constant, Deferred, Scope, Value, output_binds
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.microkernel.sums import Sums
from einsmith.plan.microkernel.tiler import operand_name
from einsmith.plan.sparse.lanes import Lanes, Piece, Strip
from einsmith.plan.sparse.product import Product
from einsmith.plan.sparse.summands import Factor, Row, clustered, rows_of


def most_operations(lanes: Lanes) -> int:
    return heuristics.UNROLLED_SPMM_FACTOR * max(lanes.machine.target.unroll_limit, 32)


def code_penalty(operations: int, repeats: int) -> float:
    """Measured: long straight code runs short of the model, and most on its first turn."""
    return 1 + operations / 8000 + operations / 1000 / repeats


def candidates(product: Product, lanes: Lanes, in_place: bool) -> Iterator[Schedule]:
    """With `in_place`, the output is also an input, with the same strides along the lanes."""
    problem, most = product.problem, most_operations(lanes)
    if not product.fixed or product.loose or max(product.count, product.height // 4) > most:
        return
    rows = rows_of(product, lanes, in_place)
    vectors = ceil_div(problem.typical([lanes.letter]), lanes.vector.lanes)
    registers = lanes.machine.target.registers // (2 if problem.work.kind == "complex" else 1)
    plans = []
    for width in range(
        1, min(vectors, heuristics.UNROLLED_SPMM_VECTORS if lanes.vector.width else 2) + 1
    ):
        height = len(rows) if in_place else (registers - 2 - width) // width
        straight = UnrolledSpmm(
            product, lanes, clustered(rows, max(1, min(height, 8 + 99 * in_place))), width
        )
        if straight.operations <= most:
            plans.append(straight.plan())
    yield from sorted(plans, key=lambda plan: plan.cycles)[:2]


@dataclass(frozen=True)
class UnrolledSpmm(Deferred):
    product: Product
    lanes: Lanes
    groups: Sequence[Sequence[Row]]  # each is read whole before any of it is written
    width: int

    @cached_property
    def _triangle(self) -> tuple[str, str] | None:
        """The problem's, where the strips are few enough to write each out with its own rows."""
        triangle, lanes = self.product.triangle_across(self.lanes.letter), self.lanes
        extent = self.product.problem.extent(lanes.letter)
        few = isinstance(extent, int) and extent <= 8 * max(lanes.vector.lanes, 4)
        return triangle if few else None

    @cached_property
    def _runs(self) -> list[tuple[int, int, Strip]]:
        problem, across = self.product.problem, self.width * self.lanes.vector.lanes
        runs = list(self.lanes.runs(problem.typical([self.lanes.letter]), self.width))
        if self._triangle:
            return [(s + n * across, 1, strip) for s, count, strip in runs for n in range(count)]
        return runs

    def _pieces(self, row: Row, start: int, strip: Strip) -> Strip:
        """Those of a strip that hold something of the triangle."""
        if not self._triangle:
            return strip
        row_letter, column_letter = self._triangle
        if column_letter == self.lanes.letter:
            return tuple(p for p in strip if start + p.offset <= row.position[row_letter])
        return tuple(
            p for p in strip if start + p.offset + p.type.lanes > row.position[column_letter]
        )

    @property
    def operations(self) -> int:
        """In the code."""
        rows = [row for group in self.groups for row in group]
        if not isinstance(self.product.problem.extent(self.lanes.letter), int):
            return sum(len(row.summands) + 1 for row in rows) * (self.width + 2)
        return sum(
            (len(row.summands) + 1) * len(self._pieces(row, start, strip))
            for start, _, strip in self._runs
            for row in rows
        )

    @cached_property
    def _weights(self) -> dict[Scalar, int]:
        """Each one's place in the table."""
        found = (s.weight for group in self.groups for row in group for s in row.summands)
        return {w: n for n, w in enumerate(dict.fromkeys(w for w in found if w is not None))}

    def plan(self) -> Schedule:
        problem, lanes = self.product.problem, self.lanes
        outer = [x for x in self.product.others if x != lanes.letter]
        cycles = sum(
            count * self._cycles(group, start, strip)
            for start, count, strip in self._runs
            for group in self.groups
        )
        streams = self.product.streams
        if streams > heuristics.PREFETCHED_STREAMS and lanes.is_long(streams):
            cycles *= self.lanes.machine.cpu.unprefetched_factor
        shape = f"{max(map(len, self.groups), default=0)}x{self.width}"
        chosen = {**lanes.parameters, "terms": self.product.count, "tile": shape}
        repeats = problem.typical(outer) * max(count for _, count, _ in self._runs)
        cycles *= problem.typical(outer) * code_penalty(self.operations, repeats)
        return Schedule("unrolled SpMM", chosen, (), cycles, (self,), lanes.vector.width <= 16)

    def outline(self) -> Block:
        problem = self.product.problem
        outer = [x for x in self.product.others if x != self.lanes.letter]
        table = Constant(self._table, data.listed(self._weights, problem.work))
        body = nest(problem, outer, self._across) if self.groups else ()
        return (Scope((table, *body)),) if self._weights else body

    @property
    def _table(self) -> str:
        return self.product.problem.fresh("weights")

    def _cycles(self, group: Sequence[Row], start: int, strip: Strip) -> float:
        lanes, target = self.lanes, self.lanes.machine.target
        work, longest = Work(overhead=1), 0
        moving: set[tuple[Factor, Piece]] = set()
        for row in group:
            if pieces := self._pieces(row, start, strip):
                longest = max(longest, len(row.summands))
                work = work.plus(row.work, len(pieces)).plus(lanes.splat_work, row.splats)
                moving.update((factor, piece) for factor in row.moving for piece in pieces)
                for piece in pieces:
                    work = work.plus(lanes.store_work(piece))
        for piece in strip:
            factors = [factor for factor, other in moving if other is piece]
            if factors:
                work = work.plus(lanes.read_work(factors[0].input, piece), len(factors))
        spills = max(0, len(group) * len(strip) + len(strip) + 1 - target.registers)
        work = work.plus(Work(loads=2, stores=1), spills)
        return work.cycles(target, longest * lanes.latency)

    def _across(self, here: Problem) -> Block:
        if not self._triangle:
            return self.lanes.cover(here, self.width, lambda there, s: self._strip(there, 0, s))
        places = ((here.at({self.lanes.letter or "": n}), n, strip) for n, _, strip in self._runs)
        return tuple(step for place in places for step in self._strip(*place))

    def _strip(self, here: Problem, start: int, strip: Strip) -> Block:
        tiles = (self._tile(here, group, start, strip) for group in self.groups)
        return tuple(Scope(tile) for tile in tiles if tile)

    def _tile(self, here: Problem, group: Sequence[Row], start: int, strip: Strip) -> Block:
        lanes, sums, used = self.lanes, Sums(), set()
        cells = [
            (row, {p: Value(f"sum{i}_{j}", p.type) for j, p in enumerate(pieces)})
            for i, row in enumerate(group)
            if (pieces := self._pieces(row, start, strip))
        ]
        uses = [factor for row, _ in cells for factor in row.moving]

        def read(factor: Factor, piece: Piece) -> Value:
            used.add(factor.input)
            stride, form = lanes.stride(factor.input), lanes.form(factor.input, piece.type)
            index, count = factor.offset + piece.offset * stride, piece.used if stride else None
            kept = uses.count(factor) > 1
            return sums.read(operand_name(factor.input), form, piece.type, index, count, kept)

        work = [(summand, totals) for row, totals in cells for summand in row.summands]
        previous = None
        for total in (x for _, totals in cells for x in totals.values()) if here.ordered else ():
            sums.finished(total)  # from 0, as tables start
        for summand, totals in sorted(work, key=lambda pair: pair[0].order):
            if summand.order != previous:
                sums.forget("weight")
            previous = summand.order
            for piece, total in totals.items():
                factors = [read(factor, piece) for factor in summand.factors]
                for negated, factor in summand.alike:
                    factors[0] = sums.apply(
                        "sub" if negated else "add", factors[0], read(factor, piece)
                    )
                if summand.weight is not None:
                    used.add(-1)
                    factors.append(
                        sums.read("weight", "splat", piece.type, self._weights[summand.weight])
                    )
                sums.add(total, factors, summand.negated)
        for row, totals in cells:
            stores = [
                lanes.store(f"result_{x.name}", sums.finished(x), p) for p, x in totals.items()
            ]
            sums.steps.append(Scope((*output_binds(here.at(row.position)), *stores)))

        # A compiler that can see these would hold all of them at once, on the stack.
        vectors, many = lanes.vector.width > 0, len(self._weights) > 4
        binds = [
            Bind(operand_name(n), view, concealed=view.scratch and vectors)
            for n, view in enumerate(here.inputs)
            if n in used
        ]
        if -1 in used:
            binds.append(
                Bind("weight", View(self._table, here.work, {}), concealed=vectors and many)
            )
        return (*binds, *sums.steps)
