"""A sparse product by loops over tables of its terms: the same little code for any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from einsmith.plan.cost import Work
from einsmith.plan.known import data
from einsmith.plan.known.lanes import Lanes, Piece, Strip
from einsmith.plan.known.product import Kind, Product
from einsmith.plan.loops import branch, nest
from einsmith.plan.numbers import Number, variable
from einsmith.plan.problem import Problem, View
from einsmith.plan.steps import (
    Bind,
    Block,
    Clear,
    Constant,
    Fetch,
    Let,
    Loop,
    Plan,
    Read,
    Scope,
    Step,
    Test,
    Update,
    Value,
    Wire,
    output_binds,
)
from einsmith.plan.tiles import feed_name

WIDTH = 8  # vectors across a strip: enough sums to hide latency, and to repay reading an index
BLOCK_BYTES = 1 << 18  # of the dense input, which stay in the cache while every row passes
MISPREDICTION = 6  # cycles, on average, at the end of a loop over a row's terms


@dataclass(frozen=True)
class Tables:
    """Row by row, with one loop for each kind of term. `starts` says where each loop begins."""

    product: Product
    lanes: Lanes

    @cached_property
    def _kinds(self) -> dict[Kind, int]:
        """How many terms there are of each."""
        counts: dict[Kind, int] = {}
        for terms in self.product.rows.values():
            for term in terms:
                counts[term.kind] = counts.get(term.kind, 0) + 1
        return dict(sorted(counts.items()))

    @property
    def _width(self) -> int:
        if self.lanes.machine.small:
            return 1
        return WIDTH if self.lanes.vector.width else WIDTH // 2

    def _name(self, word: str) -> str:
        return self.product.problem.fresh(word)

    def plan(self) -> Plan:
        problem, lanes = self.product.problem, self.lanes
        outer = [x for x in self.product.others if x != lanes.letter]
        runs = lanes.runs(problem.typical([lanes.letter]), self._width)
        cycles = sum(count * self._cycles(strip) for _, count, strip in runs)
        cycles *= problem.typical(outer) * (0.6 if self._triangle else 1)
        if not self.product.fixed:
            own = (x.letter for x in self.product.axes if x.letter in problem.extents)
            cycles *= min(1, problem.typical(own) / self.product.height)
        along = f" along {lanes.letter}" if lanes.letter else ""
        label = f"{lanes.vector}{along}, {self.product.count} terms from tables"

        def steps() -> Block:
            return (Scope((*self._constants(), *nest(problem, outer, self._blocks))),)

        return Plan(label, cycles, steps, lanes.vector.width <= 16)

    def _cycles(self, strip: Strip) -> float:
        product, lanes = self.product, self.lanes
        target, work = lanes.machine.target, Work()
        repeats = product.problem.typical(product.loose)
        for kind, count in self._kinds.items():
            each = Work(loads=len(product.summed) + (not kind.sign), overhead=4)
            for piece in strip:
                each = each.plus(Work(arithmetic=max(1, len(kind.reads) - abs(kind.sign))))
                for index in kind.reads:
                    if piece is strip[0] or lanes.stride(index) != 0:
                        each = each.plus(lanes.read_work(index, piece))
            work = work.plus(each, count * repeats)
        for piece in strip:
            work = work.plus(lanes.put_work(piece), product.height)
        chains = 0.5 * target.latency * product.count * repeats
        loops = product.height * len(self._kinds)
        return max(work.cycles(target), chains) + MISPREDICTION * loops

    def _constants(self) -> Iterator[Constant]:
        product, kinds = self.product, self._kinds
        starts, ordered = [0], []
        for row in product.all_rows():
            terms = product.rows.get(row, ())
            for kind in kinds:
                ordered += terms if len(kinds) == 1 else [t for t in terms if t.kind == kind]
                starts.append(len(ordered))
        if not ordered:
            return
        yield Constant(self._name("starts"), data.indices(starts))
        for n, axis in enumerate(product.summed):
            table = data.indices([term.index[n] for term in ordered])
            yield Constant(self._name(f"indices_{axis.letter}"), table)
        if not all(kind.sign for kind in kinds):
            weights = data.listed([term.weight for term in ordered], product.problem.work)
            yield Constant(self._name("weights"), weights)

    @property
    def _triangle(self) -> tuple[str, str] | None:
        """The problem's, if one of its letters has the lanes and the other picks a row."""
        triangle, letters = self.product.problem.triangle, self.product.letters
        across = triangle and self.lanes.letter in triangle and not letters.isdisjoint(triangle)
        return triangle if across and self.product.fixed else None

    def _blocks(self, here: Problem) -> Block:
        letter, lanes = self.lanes.letter, self.lanes
        across = self._width * lanes.vector.lanes
        depth = here.typical(here.summed) * here.work.size
        size = max(1, BLOCK_BYTES // depth // across) * across
        if not letter or here.capacity([letter]) <= size or self._triangle or lanes.machine.small:
            return self._rows(here, 0, 0)
        start, length = here.fresh(f"block_{letter}"), here.fresh(f"count_{letter}")
        clamp = Let(length, "smaller", here.extents[letter] - variable(start), size)
        rows = self._rows(here.part(letter, variable(start), variable(length)), 0, 0)
        return (Loop(start, 0, here.extents[letter], size, (clamp, *rows)),)

    def _rows(self, here: Problem, depth: int, row: Number) -> Block:
        """Loops over the axes from `depth` on. `row` counts along those before."""
        if depth == len(self.product.axes):
            return self._row(here, row)
        axis = self.product.axes[depth]
        row = row * axis.extent + axis.shift
        if axis.letter not in here.extents:
            return self._rows(here, depth + 1, row)
        counter = self._name(f"row_{axis.letter}")
        inner = self._rows(
            here.at({axis.letter: variable(counter)}), depth + 1, row + variable(counter)
        )
        return (Loop(counter, 0, here.extents[axis.letter], 1, inner),)

    def _row(self, here: Problem, row: Number) -> Block:
        lane, opening = self.lanes.letter or "", []
        if self._triangle:
            other = next(x for x in self._triangle if x != lane)
            index, extent = variable(self._name(f"row_{other}")), here.extents[lane]
            if lane == self._triangle[0]:
                here = here.part(lane, index, extent - index)
            else:
                opening.append(Let(self._name("reach"), "smaller", index + 1, extent))
                here = here.part(lane, 0, variable(opening[0].name))
        bounds = (
            [self._name(f"start{n}") for n in range(len(self._kinds) + 1)] if self._kinds else []
        )
        table, first = self._name("starts"), row * len(self._kinds)
        fetches = (Fetch(name, table, first + n) for n, name in enumerate(bounds))

        def strip(start: Problem, pieces: Strip) -> Block:
            sums = [Value(f"sum{n}", piece.type) for n, piece in enumerate(pieces)]
            steps: list[Step] = [Clear(value) for value in sums]
            counter = self._name("term")
            for n, kind in enumerate(self._kinds):
                body = self._term(
                    start, kind, variable(counter), list(zip(sums, pieces, strict=True))
                )
                steps.append(Loop(counter, variable(bounds[n]), variable(bounds[n + 1]), 1, body))
            puts = (self.lanes.put(f"result{n}", sums[n], piece) for n, piece in enumerate(pieces))
            return (Scope((*steps, *output_binds(start), *puts)),)

        return (Scope((*opening, *fetches, *self.lanes.cover(here, self._width, strip))),)

    def _term(
        self, here: Problem, kind: Kind, term: Number, sums: list[tuple[Value, Piece]]
    ) -> Block:
        product, lanes = self.product, self.lanes
        fetches, tests = [], []
        for axis in product.summed:
            name, letter = self._name(f"at_{axis.letter}"), axis.letter
            index, whole = variable(name) - axis.shift, axis.extent == here.extents[letter]
            if axis.shift != 0 or not whole:
                tests += [
                    Test("at_least", index, 0),
                    Test("at_least", here.extents[letter], index + 1),
                ]
            elif all(letter not in here.inputs[n].strides for n in kind.reads):
                continue
            fetches.append(Fetch(name, self._name(f"indices_{letter}"), term))
            here = here.at({letter: index})

        def body(start: Problem) -> Block:
            views = {feed_name(n): (n, start.inputs[n]) for n in kind.reads}
            steps: list[Step] = [Bind(name, view) for name, (_, view) in views.items()]
            if not kind.sign:
                steps.append(Bind("weight", View(self._name("weights"), here.work, {}, term)))
            made: dict[tuple[object, ...], Value] = {}

            def read(name: str, index: int | None, piece: Piece) -> Value:
                stride = 0 if index is None else lanes.stride(index)
                form = "splat" if index is None else lanes.form(index, piece.type)
                key = (name, piece.offset * stride, piece.type)
                if key not in made:
                    made[key] = Value(f"v{len(made)}", piece.type)
                    used = piece.used if stride != 0 else None
                    steps.append(Read(made[key], name, form, piece.offset * stride, used))
                return made[key]

            for total, piece in sums:
                factors = [read(name, n, piece) for name, (n, _) in views.items()]
                factors += [] if kind.sign else [read("weight", None, piece)]
                if len(factors) > (1 if kind.sign < 0 else 2):
                    both = Value(f"product_{total.name}", piece.type)
                    steps.append(Wire(both, "mul", piece.type, tuple(factors[:2])))
                    factors[:2] = [both]
                if len(factors) == 2:
                    steps.append(Update(total, "madd", (*factors, total)))
                else:
                    steps.append(
                        Update(total, "sub" if kind.sign < 0 else "add", (total, *factors))
                    )
            return tuple(steps)

        return (*fetches, *branch(tests, lambda: nest(here, product.loose, body)))
