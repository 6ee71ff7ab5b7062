"""A sparse product by loops over tables of its terms: the same little code for any size."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from einsmith.plan.ir.loops import lazy_branch, nest
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import (
    Bind,
    Block,
    Branch,
    Clear,
    Fetch,
    Let,
    Loop,
    Prefetch,
    Scope,
    Step,
    Test,
    Value,
    output_binds,
)
from einsmith.plan.machine.cost import Work
from einsmith.plan.microkernel.sums import Sums
from einsmith.plan.microkernel.tiler import operand_name
from einsmith.plan.sparse.lanes import Lanes, Piece, Strip
from einsmith.plan.sparse.product import Kind, Product
from einsmith.plan.sparse.sections import Section


@dataclass(frozen=True)
class CsrSpmm:
    """One section of the rows: group by group, with a loop for each kind of term."""

    product: Product
    lanes: Lanes
    section: Section
    ahead: Number | None = None  # how far along the lanes to prefetch the section's share

    @property
    def width(self) -> int:
        """Enough sums to hide latency, and to repay reading an index."""
        machine, rows = self.lanes.machine, self.section.height
        if machine.small:
            return 1
        room = machine.target.registers // (2 if self.lanes.vector.dtype.kind == "complex" else 1)
        most = 8 if self.lanes.vector.width else 4
        return max(1, min(most if rows == 1 else 4, (room - 1) // (rows + 1)))

    def _name(self, word: str) -> str:
        return self.product.problem.fresh(word)

    @property
    def accumulate(self) -> Number:
        return self.product.problem.accumulate

    def cycles(self) -> float:
        """For one index of each letter of the output that neither picks a row nor has the lanes."""
        product, problem = self.product, self.product.problem
        runs = list(self.lanes.runs(problem.typical([self.lanes.letter]), self.width))
        cycles = sum(count * self._cycles(strip) for _, count, strip in runs)
        cycles += (
            self.lanes.machine.cpu.row_exit_cycles
            * len(self.section.groups)
            * len(self.section.kinds)
        )
        if not product.fixed:
            own = (x.letter for x in product.axes if x.letter in problem.extents)
            cycles *= min(1, problem.typical(own) / product.height)
        return cycles * (0.6 if self._triangle else 1)

    def _cycles(self, strip: Strip) -> float:
        product, lanes, rows = self.product, self.lanes, self.section.height
        groups, repeats = len(self.section.groups), product.problem.typical(product.loose)
        work = Work(overhead=4 * groups * (1 + len(self.section.kinds)))
        for kind, count in self.section.kinds.items():
            each = Work(loads=len(product.summed), overhead=4)
            each = each.plus(lanes.splat_work, rows * (not kind.sign))
            for piece in strip:
                each = each.plus(Work(arithmetic=max(1, len(kind.reads) - abs(kind.sign))), rows)
                for index in kind.reads:
                    if piece is strip[0] or lanes.stride(index) != 0:
                        each = each.plus(lanes.read_work(index, piece))
            work = work.plus(each, count * repeats)
        for piece in strip:
            work = work.plus(lanes.store_work(piece), rows * groups)
        chain = lanes.latency * sum(self.section.kinds.values()) * repeats / groups
        return groups * Work().plus(work, 1 / groups).cycles(lanes.machine.target, 1.5 * chain)

    @cached_property
    def _triangle(self) -> tuple[str, str] | None:
        return self.product.triangle_across(self.lanes.letter) if self.section.height == 1 else None

    def steps(self, here: Problem) -> Block:
        if not self.section.listed:
            return self._nested(here, {}, 0)
        return self.section.listing.loop(partial(self._group, here))

    def _nested(
        self, here: Problem, position: dict[str, Number], row: Number, depth: int = 0
    ) -> Block:
        """Loops over the axes from `depth` on. `row` counts along those before."""
        if depth == len(self.product.axes):
            return self._group(here, [position], row)
        axis = self.product.axes[depth]
        row = row * axis.extent + axis.shift
        if axis.letter not in here.extents:
            return self._nested(here, position, row, depth + 1)
        counter = self._name(f"row_{axis.letter}")
        index = variable(counter)
        inner = self._nested(here, {**position, axis.letter: index}, row + index, depth + 1)
        return (Loop(counter, 0, here.extents[axis.letter], 1, inner),)

    def _group(self, here: Problem, rows: Sequence[Mapping[str, Number]], group: Number) -> Block:
        lane, mixed = self.lanes.letter or "", self.section.is_mixed
        kinds = list(self.section.kinds)[: 1 if mixed else None]  # one for each loop
        opening: list[Step] = []
        if self._triangle:
            index, extent = (
                rows[0][next(x for x in self._triangle if x != lane)],
                here.extents[lane],
            )
            if lane == self._triangle[0]:
                here = here.part(lane, index, extent - index)
            else:
                opening.append(Let(self._name("reach"), "smaller", index + 1, extent))
                here = here.part(lane, 0, variable(self._name("reach")))
        bounds = [self._name(f"start{n}") for n in range(len(kinds) + bool(kinds))]
        if each := self.section.uniform:
            bounds = []
        opening += (
            Fetch(x, self._name("starts"), group * len(kinds) + n) for n, x in enumerate(bounds)
        )
        share = (
            len(self.section.wanted) // len(self.section.groups) if self.ahead is not None else 0
        )
        wanted = [self._name(f"wanted{n}") for n in range(share)]
        opening += (Fetch(x, self._name("wanted"), group * share + n) for n, x in enumerate(wanted))

        def strip(start: Problem, pieces: Strip) -> Block:
            totals = [
                {p: Value(f"sum{i}_{j}", p.type) for j, p in enumerate(pieces)}
                for i in range(len(rows))
            ]
            steps: list[Step] = [Clear(value) for row in totals for value in row.values()]
            for position, row in zip(rows, totals, strict=True) if start.resumes else ():
                steps += self._resumed(start.at(position), row)
            if len(pieces) == self.width:
                steps += self._prefetches(start, wanted, pieces)
            counter, first = self._name("term"), group * (each or 0)
            for n, kind in enumerate(kinds):
                there, term = start.at(rows[0]), first + variable(counter)
                body = (
                    self._any_term(there, term, totals)
                    if mixed
                    else self._term(there, kind, term, totals)
                )
                if each:
                    unroll = self._unroll(each) if len(pieces) == self.width else 1
                    steps.append(Loop(counter, 0, each, 1, body, unroll=unroll))
                else:
                    steps.append(
                        Loop(counter, variable(bounds[n]), variable(bounds[n + 1]), 1, body)
                    )
            for position, row in zip(rows, totals, strict=True):
                stores = (
                    self.lanes.store(f"result_{x.name}", x, piece) for piece, x in row.items()
                )
                steps.append(Scope((*output_binds(start.at(position)), *stores)))
            return (Scope(tuple(steps)),)

        return (Scope((*opening, *self.lanes.cover(here, self.width, strip))),)

    def _resumed(self, here: Problem, totals: dict[Piece, Value]) -> Block:
        """Add the old output to sums that have only begun."""
        sums, stride = (
            Sums(begun=set(totals.values())),
            here.output.strides.get(self.lanes.letter or "", 1),
        )
        for piece, total in totals.items():
            form, place = self.lanes.epilogue(piece.type).read, piece.offset * stride
            sums.add(total, [sums.read("out", form, piece.type, place, piece.used)])
        body = (Scope((Bind("out", here.output), *sums.steps)),)
        return lazy_branch([Test("at_least", here.accumulate, 1)], lambda: body)

    def _any_term(self, here: Problem, term: Number, totals: list[dict[Piece, Value]]) -> Block:
        name, (*kinds, last) = self._name("kind"), self.section.kinds
        body = self._term(here, last, term, totals)
        for number, kind in reversed(list(enumerate(kinds))):
            test = Test("equal", variable(name), number)
            body = (Branch((test,), self._term(here, kind, term, totals), body),)
        return (Fetch(name, self._name("kinds"), term), *body)

    def _prefetches(self, here: Problem, wanted: list[str], pieces: Strip) -> Iterator[Prefetch]:
        lane = self.lanes.letter or ""
        for view in here.inputs if wanted else ():
            if lane in view.strides:
                length = len(pieces) * self.lanes.vector.lanes
                for name in wanted:
                    for offset in range(
                        0, length, self.lanes.machine.cpu.line_bytes // view.dtype.size
                    ):
                        place = {
                            self.product.summed[0].letter: variable(name),
                            lane: offset + (self.ahead or 0),
                        }
                        yield Prefetch(view.at(place))

    def _unroll(self, terms: int) -> int:
        machine = self.lanes.machine
        if machine.small or not machine.target.big_core:
            return 1
        return terms if terms <= 4 else 4 if terms % 4 == 0 else 2

    def _term(
        self, here: Problem, kind: Kind, term: Number, totals: list[dict[Piece, Value]]
    ) -> Block:
        product, lanes = self.product, self.lanes
        fetches, tests = [], []
        for axis in product.summed:
            name, letter = self._name(f"at_{axis.letter}"), axis.letter
            index, extent = variable(name) - axis.shift, here.extents[letter]
            if axis.shift != 0 or axis.extent != extent:
                tests += [Test("at_least", index, 0), Test("at_least", extent, index + 1)]
            elif all(letter not in here.inputs[n].strides for n in kind.reads):
                continue
            elif self.section.is_full:
                here = here.at({letter: variable(self._name("term"))})
                continue
            fetches.append(Fetch(name, self._name(f"indices_{letter}"), term))
            here = here.at({letter: index})

        def body(start: Problem) -> Block:
            sums = Sums(begun={value for row in totals for value in row.values()})
            sums.steps += (Bind(operand_name(n), start.inputs[n]) for n in kind.reads)
            if not kind.sign:
                weights = View(self._name("weights"), here.work, {}, term * len(totals))
                sums.steps.append(Bind("weight", weights))

            def read(n: int, piece: Piece) -> Value:
                stride, form = lanes.stride(n), lanes.form(n, piece.type)
                count = piece.used if stride != 0 else None
                return sums.read(
                    operand_name(n), form, piece.type, piece.offset * stride, count, len(totals) > 1
                )

            for i, row in enumerate(totals):
                for piece, total in row.items():
                    factors = [read(n, piece) for n in kind.reads]
                    factors += [] if kind.sign else [sums.read("weight", "splat", piece.type, i)]
                    sums.add(total, factors, kind.sign < 0)
            return tuple(sums.steps)

        return (*fetches, *lazy_branch(tests, lambda: nest(here, product.loose, body)))
