"""The stripes of a sparse constant by loops over tables, two neighbouring vectors at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from einsmith.model.dtypes import Scalar
from einsmith.plan.constants import data
from einsmith.plan.constants.window import Indices
from einsmith.plan.ir.loops import cover, even_runs, nest, repeat
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Clear,
    Constant,
    Deferred,
    Fetch,
    Form,
    Loop,
    Scope,
    Step,
    Value,
    output_binds,
)
from einsmith.plan.machine.cost import Work
from einsmith.plan.microkernel.sums import Sums
from einsmith.plan.sparse.lanes import Lanes, Strip
from einsmith.plan.sparse.product import Product

Columns = Mapping[Indices, Mapping[int, Scalar]]  # of one stripe, each with its weights by lane

# A column has weights in the first stripe of a pair, in the second, or in both: one loop for each.
SIDES = {"first": (0,), "second": (1,), "both": (0, 1)}


@dataclass(frozen=True)
class BlockedCsr(Deferred):
    """For a constant with one summed letter, and just the lanes' letter besides."""

    product: Product
    lanes: Lanes
    source: int  # the dense input
    row: str | None
    stripes: Mapping[int, Columns]  # by the index at which each starts

    @cached_property
    def _pairs(self) -> list[dict[str, list[Indices]]]:
        """For each pair, the columns of each loop."""
        lanes, pairs = self.lanes.vector.lanes, []
        for start in range(0, self.product.height, 2 * lanes):
            first, second = (self.stripes.get(start + n, {}).keys() for n in (0, lanes))
            parts = (first - second, second - first, first & second)
            pairs.append(dict(zip(SIDES, map(sorted, parts), strict=True)))
        return pairs

    @cached_property
    def _runs(self) -> list[tuple[int, int, Strip]]:
        """The whole pairs, and then what is left: where each starts, in pairs, and its count."""
        whole, left = divmod(self.product.height, 2 * self.lanes.vector.lanes)
        runs = [(0, whole, self.lanes.whole(2)), (whole, int(left > 0), self.lanes.strip(left))]
        return [run for run in runs if run[1]]

    @property
    def _height(self) -> int:
        return min(8, (self.lanes.machine.target.registers - 3) // 2)

    def plan(self) -> Schedule:
        problem, lanes = self.product.problem, self.lanes
        outer = [x for x in self.product.others if x != self.row]
        heights = even_runs(problem.typical([self.row]), self._height)
        cycles = sum(count * self._cycles(rows) for rows, count in heights)
        cycles *= problem.typical(outer)
        chosen = {**lanes.parameters, "blocks": sum(map(len, self.stripes.values()))}
        short = lanes.vector.width <= 16
        return Schedule("vector-blocked CSR SpMM", chosen, (), cycles, (self,), short)

    def outline(self) -> Block:
        outer = [x for x in self.product.others if x != self.row]
        down = partial(cover, letter=self.row, most=self._height, body=self._across)
        return (Scope((*self._constants(), *nest(self.product.problem, outer, down))),)

    def _cycles(self, rows: int) -> float:
        lanes, target, piece = self.lanes, self.lanes.machine.target, self.lanes.whole(1)[0]
        each = Work(loads=1, overhead=2).plus(lanes.read_work(self.source, piece), rows)
        vector = Work(arithmetic=rows * (2 if piece.type.dtype.is_integer else 1), loads=1)
        cycles = (
            lanes.store_work(piece).cycles(target)
            * rows
            * ceil_div(self.product.height, piece.type.lanes)
        )
        for side, vectors in SIDES.items():
            turn = max(each.plus(vector, len(vectors)).cycles(target), 0.8 * lanes.latency)
            cycles += sum(
                turn * len(x[side]) + self.lanes.machine.cpu.loop_setup_cycles * bool(x[side])
                for x in self._pairs
            )
        return cycles

    def _name(self, word: str, side: str) -> str:
        return self.product.problem.fresh(f"{word}_{side}")

    def _constants(self) -> Iterator[Constant]:
        lanes, work = self.lanes.vector.lanes, self.product.problem.work
        for side, vectors in SIDES.items():
            starts, indices, weights = [0], [], []
            for number, pair in enumerate(self._pairs):
                for column in pair[side]:
                    indices.append(column[0])
                    for j in vectors:
                        given = self.stripes[(2 * number + j) * lanes][column]
                        weights += [given.get(lane, 0) for lane in range(lanes)]
                starts.append(len(indices))
            if indices:
                yield Constant(self._name("starts", side), data.indices(starts))
                yield Constant(self._name("indices", side), data.indices(indices))
                yield Constant(self._name("weights", side), data.listed(weights, work))

    def _across(self, here: Problem, rows: int) -> Block:
        steps: Block = ()
        for start, count, strip in self._runs:
            pairs = self._pairs[start : start + count]
            sides = [side for side in SIDES if any(pair[side] for pair in pairs)]

            def tile(pair: Number, strip: Strip = strip, sides: list[str] = sides) -> Block:
                return (Scope(self._tile(here, rows, pair, strip, sides)),)

            steps += repeat(here.fresh("pair"), start, count, 1, tile)
        return steps

    def _tile(
        self, here: Problem, rows: int, pair: Number, strip: Strip, sides: Sequence[str]
    ) -> Block:
        lanes, row = self.lanes, self.row or ""
        totals = [[Value(f"sum{i}_{j}", x.type) for j, x in enumerate(strip)] for i in range(rows)]
        steps: list[Step] = [Clear(total) for cells in totals for total in cells]
        for side in sides:
            first, last, term = (self._name(word, side) for word in ("start", "stop", "term"))
            table = self._name("starts", side)
            body = self._term(here, side, variable(term), totals)
            steps += (Fetch(first, table, pair), Fetch(last, table, pair + 1))
            steps.append(Loop(term, variable(first), variable(last), 1, body))
        start = here.at({lanes.letter or "": pair * 2 * lanes.vector.lanes})
        for i, cells in enumerate(totals):
            stores = (lanes.store(f"result{j}", cells[j], piece) for j, piece in enumerate(strip))
            steps.append(Scope((*output_binds(start.at({row: i})), *stores)))
        return tuple(steps)

    def _term(self, here: Problem, side: str, term: Number, totals: list[list[Value]]) -> Block:
        lanes, vectors, index = self.lanes.vector.lanes, SIDES[side], self._name("at", side)
        source = here.inputs[self.source].at({self.product.summed[0].letter: variable(index)})
        weights = View(self._name("weights", side), here.work, {}, term * len(vectors) * lanes)
        sums = Sums(begun={total for cells in totals for total in cells})
        for i, cells in enumerate(totals):
            for place, j in enumerate(vectors):
                type = cells[j].type
                form: Form = "vector" if type.width else "splat"
                weight = sums.read("weight", form, type, place * lanes, kept=len(totals) > 1)
                offset = i * source.strides.get(self.row or "", 0)
                sums.add(cells[j], [sums.read("x", "splat", type, offset), weight])
        fetch = Fetch(index, self._name("indices", side), term)
        return (fetch, Bind("x", source), Bind("weight", weights), *sums.steps)
