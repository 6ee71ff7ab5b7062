"""The stripes of a sparse constant, written out: vectors along one of its own letters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants import data
from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.loops import cover, even_runs, nest
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Bind, Block, Constant, Deferred, Form, Scope, Value, output_binds
from einsmith.plan.machine.cost import Work
from einsmith.plan.microkernel.sums import Sums
from einsmith.plan.sparse.lanes import Lanes, Piece
from einsmith.plan.sparse.product import Product
from einsmith.plan.sparse.unrolled import code_penalty

Weights = dict[int, Scalar]  # by lane


class VectorBlock(NamedTuple):
    """One vector of the output, and its terms."""

    position: dict[str, int]  # along the constant's other letters
    piece: Piece
    columns: dict[Indices, Weights]


@dataclass(frozen=True)
class BlockedSpmm(Deferred):
    """Tiles of `height` indices of `row` by as many stripes as the registers then hold."""

    product: Product
    lanes: Lanes
    source: int  # the dense input
    row: str | None
    stripes: list[VectorBlock]
    height: int = 1
    clears: bool = False

    @cached_property
    def _groups(self) -> list[list[VectorBlock]]:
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

    def _layers(self, stripe: VectorBlock) -> list[dict[Indices, Weights]]:
        """The columns of each multiplication: where lanes are cleared, several can share one."""
        layers: list[dict[Indices, Weights]] = []
        for column, weights in sorted(stripe.columns.items()):
            apart = (x for x in layers if all(w.keys().isdisjoint(weights) for w in x.values()))
            if self.clears and (layer := next(apart, None)):
                layer[column] = weights
            else:
                layers.append({column: weights})
        return layers

    def plan(self) -> Schedule:
        problem, lanes, target = self.product.problem, self.lanes, self.lanes.machine.target
        outer = [x for x in self.product.others if x != self.row]
        splat, cycles = lanes.read_work(self.source, lanes.whole(1)[0]), 0.0
        for group in self._groups:
            layers = [len(self._layers(x)) if self.clears else len(x.columns) for x in group]
            row = Work(arithmetic=sum(layers) * (2 if problem.work.is_integer else 1))
            row = row.plus(splat, len({column for x in group for column in x.columns}))
            for stripe in group:
                row = row.plus(lanes.store_work(stripe.piece))
                row = row.plus(Work(simple=len(stripe.columns)), self.clears)
            for rows, count in self._rows:
                work = Work(loads=sum(layers), overhead=3).plus(row, rows)
                cycles += count * work.cycles(target, max(layers) * lanes.latency)
        count = sum(len(stripe.columns) for stripe in self.stripes)
        shape = f"{self._rows[-1][0]}x{max(map(len, self._groups), default=0)}"
        chosen = parameters(**lanes.parameters, blocks=count, tile=shape, masked_zeros=self.clears)
        cycles *= code_penalty(self.operations, problem.typical(outer) * self._rows[-1][1])
        cycles *= problem.typical(outer)
        return Schedule(
            "vector-blocked SpMM", chosen, (), cycles, (self,), lanes.vector.width <= 16
        )

    def outline(self) -> Block:
        problem, outer = self.product.problem, [x for x in self.product.others if x != self.row]
        name, weights = problem.fresh("stripes"), list[Scalar]()
        tiles = (partial(self._down, group=x, table=name, weights=weights) for x in self._groups)
        body = tuple(step for down in tiles for step in nest(problem, outer, down))
        return (Scope((Constant(name, data.listed(weights, problem.work)), *body)),)

    def _down(
        self, here: Problem, group: list[VectorBlock], table: str, weights: list[Scalar]
    ) -> Block:
        """The tiles of one group. Its weights join the table, in the order of their use."""
        work = [(min(x), j, x) for j, stripe in enumerate(group) for x in self._layers(stripe)]
        ordered: list[tuple[int, dict[Indices, Weights], int | None]] = []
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
        group: list[VectorBlock],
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
            form: Form = "vector" if type.width else "splat"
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
                store = lanes.store("result", sums.finished(totals[i][j]), stripe.piece)
                start = here.at({**stripe.position, **({self.row: i} if self.row else {})})
                sums.steps.append(Scope((*output_binds(start), store)))
        binds = [Bind("x", source, concealed=source.scratch)] * bool(ordered)
        if any(place is not None for _, _, place in ordered):
            binds.append(Bind("weight", View(table, here.work, {}), concealed=True))
        return (*binds, *sums.steps)
