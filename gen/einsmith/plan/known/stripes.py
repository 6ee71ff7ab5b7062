"""Vectors along a letter of a sparse constant, leaving out those that hold only zeros.

The zeros within a vector must not meet an infinity. So either their lanes are cleared in the other
factor, or that input is first seen to be finite, with an exact plan kept for when it is not.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.cost import Work
from einsmith.plan.known import data
from einsmith.plan.known.lanes import Lanes, Piece
from einsmith.plan.known.product import Product, is_sparse
from einsmith.plan.known.straight import most_operations
from einsmith.plan.known.sums import Sums
from einsmith.plan.known.window import Indices
from einsmith.plan.loops import cover, even_runs, nest
from einsmith.plan.machine import Machine
from einsmith.plan.numbers import Number
from einsmith.plan.problem import Problem, View
from einsmith.plan.steps import (
    Bind,
    Block,
    Constant,
    Plan,
    Scope,
    Scratch,
    Solve,
    Value,
    WhenZero,
    output_binds,
)

Weights = dict[int, Scalar]  # by lane


class Stripe(NamedTuple):
    """One vector of the output, and its terms."""

    position: dict[str, int]  # along the constant's other letters
    piece: Piece
    columns: dict[Indices, Weights]


def candidates(product: Product, machine: Machine, solve: Solve, exact: Plan) -> Iterator[Plan]:
    problem, lane = product.problem, product.problem.innermost
    dense = [n for n, view in enumerate(problem.inputs) if not view.entries]
    if not (product.fixed and lane in product.letters and len(dense) == 1) or product.loose:
        return
    source = problem.inputs[dense[0]]
    constant = all(term.reads == (dense[0],) for terms in product.rows.values() for term in terms)
    if not constant or problem.work.kind == "complex" or not product.summed:
        return
    if any(axis.letter in source.strides for axis in product.axes):
        return
    extent, vectors = problem.typical([lane]), machine.vectors(problem)
    for vector in [v for v in vectors if v.lanes < 2 * extent][:2]:
        lanes = Lanes(problem, machine, lane, vector)
        if product.height // 4 + product.count > most_operations(lanes) * vector.lanes:
            continue
        row = max(reversed(product.others), key=lambda x: problem.typical([x]), default=None)
        stripes = Stripes(product, lanes, dense[0], row, _stripes(product, lanes))
        careful = problem.work.kind == "float" and any(map(is_sparse, problem.inputs))
        if careful and problem.typical([row]) < 4:
            yield from _best(replace(stripes, clears=True))
        for plan in _best(stripes):
            yield _if_finite(problem, source, plan, exact, solve) if careful else plan


def _best(stripes: Stripes) -> list[Plan]:
    heights = range(1, min(stripes.product.problem.typical([stripes.row]), 6) + 1)
    choices = (replace(stripes, height=height) for height in heights)
    plans = [x.plan() for x in choices if x.operations <= most_operations(stripes.lanes)]
    return sorted(plans, key=lambda plan: plan.cycles)[:2]


def _stripes(product: Product, lanes: Lanes) -> list[Stripe]:
    letters = [axis.letter for axis in product.axes]
    place, strip = (
        letters.index(lanes.letter or ""),
        lanes.strip(product.problem.typical([lanes.letter])),
    )
    found: dict[tuple[Indices, int], Stripe] = {}
    for row in product.written():
        others, piece = row[:place] + row[place + 1 :], strip[row[place] // lanes.vector.lanes]
        position = {x: i for x, i in zip(letters, row, strict=True) if x != lanes.letter}
        stripe = found.setdefault((others, piece.offset), Stripe(position, piece, {}))
        for term in product.rows.get(row, ()):
            stripe.columns.setdefault(term.index, {})[row[place] - piece.offset] = term.weight
    return [found[key] for key in sorted(found)]


def _if_finite(problem: Problem, source: View, fast: Plan, exact: Plan, solve: Solve) -> Plan:
    """A sum less itself is 0 only if no infinity or NaN went into it."""
    total, work = View(problem.fresh("total"), problem.work, {}, scratch=True), problem.work
    extents = {x: problem.extents[x] for x in source.strides}
    summing = solve(
        Problem(extents, (source,), total, "mul", "add", work, work, bounds=problem.bounds)
    )
    check = solve(Problem({}, (total, total), total, "sub", "add", work, work))

    def steps() -> Block:
        choice = WhenZero(total, fast.steps(), exact.steps())
        return (Scope((Scratch(total.pointer, work, 1), *summing.steps(), *check.steps(), choice)),)

    cycles = fast.cycles + summing.cycles + check.cycles
    return Plan(f"{fast.label} when finite, else {exact.label}", cycles, steps)


@dataclass(frozen=True)
class Stripes:
    """Tiles of `height` indices of `row` by as many stripes as the registers then hold."""

    product: Product
    lanes: Lanes
    source: int  # the dense input
    row: str | None
    stripes: list[Stripe]
    height: int = 1
    clears: bool = False

    @cached_property
    def _groups(self) -> list[list[Stripe]]:
        spare = self.lanes.machine.target.registers - self.height - 1 - 2 * self.clears
        groups, start = [], 0
        for size, count in (
            even_runs(len(self.stripes), max(1, min(spare // self.height, 8)))
            if self.stripes
            else ()
        ):
            for _ in range(count):
                groups.append(self.stripes[start : start + size])
                start += size
        return groups

    @cached_property
    def _rows(self) -> tuple[tuple[int, int], ...]:
        return even_runs(self.product.problem.typical([self.row]), self.height)

    @property
    def operations(self) -> int:
        fixed = isinstance(self.product.problem.extent(self.row), int)
        rows = sum(size for size, _ in self._rows) if fixed else self.height + 1
        return rows * sum(len(stripe.columns) + 1 for stripe in self.stripes)

    def _layers(self, stripe: Stripe) -> list[dict[Indices, Weights]]:
        """The columns of each multiplication: where lanes are cleared, several can share one."""
        layers: list[dict[Indices, Weights]] = []
        for column, weights in sorted(stripe.columns.items()):
            apart = (x for x in layers if all(w.keys().isdisjoint(weights) for w in x.values()))
            if self.clears and (layer := next(apart, None)):
                layer[column] = weights
            else:
                layers.append({column: weights})
        return layers

    def plan(self) -> Plan:
        problem, lanes, target = self.product.problem, self.lanes, self.lanes.machine.target
        outer = [x for x in self.product.others if x != self.row]
        splat, cycles = lanes.read_work(self.source, lanes.whole(1)[0]), 0.0
        for group in self._groups:
            layers = [len(self._layers(x)) if self.clears else len(x.columns) for x in group]
            row = Work(arithmetic=sum(layers) * (2 if problem.work.is_integer else 1))
            row = row.plus(splat, len({column for x in group for column in x.columns}))
            for stripe in group:
                row = row.plus(lanes.put_work(stripe.piece))
                row = row.plus(Work(simple=len(stripe.columns)), self.clears)
            for rows, count in self._rows:
                work = Work(loads=sum(layers), overhead=3).plus(row, rows)
                cycles += count * work.cycles(target, max(layers) * lanes.latency)
        count = sum(len(stripe.columns) for stripe in self.stripes)
        shape = f"{self._rows[-1][0]}x{max(map(len, self._groups), default=0)}"
        label = f"{lanes.vector} along {lanes.letter}, {count} vectors that are not 0 in tiles of {shape}"

        def steps() -> Block:
            name, weights = problem.fresh("stripes"), []
            body: Block = ()
            for group in self._groups:
                body += nest(
                    problem, outer, lambda here, g=group: self._down(here, g, name, weights)
                )  # type: ignore[misc]
            return (
                (Scope((Constant(name, data.listed(weights, problem.work)), *body)),)
                if weights
                else body
            )

        label += ", lanes cleared" * self.clears
        return Plan(label, cycles * problem.typical(outer), steps, lanes.vector.width <= 16)

    def _down(self, here: Problem, group: list[Stripe], table: str, weights: list[Scalar]) -> Block:
        """The tiles of one group. Its weights join the table, in the order in which they are read."""
        work = [(min(x), j, x) for j, stripe in enumerate(group) for x in self._layers(stripe)]
        ordered = []
        for _, j, layer in sorted(work, key=lambda item: item[:2]):
            lanes = group[j].piece.type.lanes
            merged = {lane: w for column in layer.values() for lane, w in column.items()}
            if self.clears and set(merged.values()) == {1}:
                ordered.append((j, layer, None))
                continue
            weights += [0] * (-len(weights) % lanes)
            ordered.append((j, layer, len(weights)))
            weights += [merged.get(lane, 0) for lane in range(lanes)]

        def tile(there: Problem, rows: int) -> Block:
            return (Scope(self._tile(there, rows, group, ordered, table)),)

        return cover(here, self.row, self.height, tile, "ends")

    def _tile(
        self,
        here: Problem,
        rows: int,
        group: list[Stripe],
        ordered: list[tuple[int, dict[Indices, Weights], int | None]],
        table: str,
    ) -> Block:
        sums, source, lanes = Sums(), here.inputs[self.source], self.lanes
        totals = [
            [Value(f"sum{i}_{j}", x.piece.type) for j, x in enumerate(group)] for i in range(rows)
        ]
        strides = [source.strides.get(axis.letter, 0) for axis in self.product.summed]

        def element(i: int, column: Indices, piece: Piece) -> Value:
            offset: Number = sum((n * s for n, s in zip(column, strides, strict=True)), 0)
            return sums.read(
                "x", "splat", piece.type, offset + i * source.strides.get(self.row or "", 0)
            )

        for j, layer, place in ordered:
            piece, type = group[j].piece, group[j].piece.type
            form = "vector" if type.width else "splat"
            for i in range(rows):
                value = None
                for column, weights in layer.items():
                    new = element(i, column, piece)
                    if self.clears and len(weights) < type.lanes:
                        order = tuple(n + type.lanes * (n in weights) for n in range(type.lanes))
                        new = sums.apply("shuffle", value or sums.zero(type), new, indices=order)
                    value = new
                assert value
                factors = (
                    [] if place is None else [sums.read("weight", form, type, place, kept=rows > 1)]
                )
                sums.add(totals[i][j], [value, *factors])
        for i in range(rows):
            for j, stripe in enumerate(group):
                put = lanes.put("result", sums.finished(totals[i][j]), stripe.piece)
                start = here.at({**stripe.position, **({self.row: i} if self.row else {})})
                sums.steps.append(Scope((*output_binds(start), put)))
        binds = [Bind("x", source, concealed=source.scratch)] * bool(ordered)
        if any(place is not None for _, _, place in ordered):
            binds.append(Bind("weight", View(table, here.work, {}), concealed=True))
        return (*binds, *sums.steps)
