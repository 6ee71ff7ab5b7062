"""Run the tables of a sparse product along its lanes: in blocks that stay cached, if those are long."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from einsmith.plan.known import sections
from einsmith.plan.known.lanes import Lanes
from einsmith.plan.known.product import Product
from einsmith.plan.known.sections import Section
from einsmith.plan.known.tables import Tables
from einsmith.plan.loops import branch, nest
from einsmith.plan.numbers import Number, variable
from einsmith.plan.problem import Problem
from einsmith.plan.steps import Block, Fence, Let, Loop, Plan, Scope, Test

BLOCK_BYTES = int(
    os.environ.get("SB", 1 << 17)
)  # of the dense input, which stay in the cache while every row passes
GRAIN = 24  # vectors, which make whole strips of any width
STREAM_BYTES = 16 << 20  # of the operands, from which the output would only evict itself


def candidates(product: Product, lanes: Lanes) -> Iterator[Plan]:
    yield Sweep(product, lanes, sections.singly(product)).plan()
    dense = [view for view in product.problem.inputs if not view.entries]
    still = all(axis.letter not in view.strides for view in dense for axis in product.axes)
    if product.fixed and dense and still and not lanes.machine.small:
        found = sections.shared(product)
        if found and found[0].height > 1:
            yield Sweep(product, lanes, found).plan()


@dataclass(frozen=True)
class Sweep:
    product: Product
    lanes: Lanes
    sections: Sequence[Section]

    def plan(self) -> Plan:
        product, problem, lanes = self.product, self.product.problem, self.lanes
        outer = [x for x in product.others if x != lanes.letter]
        cycles = sum(Tables(product, lanes, section).cycles() for section in self.sections)
        along = f" along {lanes.letter}" if lanes.letter else ""
        label = f"{lanes.vector}{along}, {product.count} terms from tables"
        if (height := max((section.height for section in self.sections), default=1)) > 1:
            label += f", up to {height} rows at a time"

        def steps() -> Block:
            if not self.sections:
                return ()
            sweep = self
            if self._is_long and self._prefetches:
                sweep = replace(self, sections=sections.with_prefetches(self.sections))
            tables = (c for s in sweep.sections for c in Tables(product, lanes, s).constants())
            return (Scope((*tables, *nest(problem, outer, sweep._along))),)

        return Plan(label, cycles * problem.typical(outer), steps, lanes.vector.width <= 16)

    @property
    def _streams(self) -> int:
        return self.product.height + self.product.problem.typical(self.product.problem.summed)

    @property
    def _is_long(self) -> bool:
        lanes = self.lanes
        if lanes.machine.small or self.product.triangle_across(lanes.letter):
            return False
        return lanes.is_long(self._streams)

    @property
    def _prefetches(self) -> bool:
        product, lanes = self.product, self.lanes
        simple = product.fixed and len(product.summed) == 1 and product.count > 0
        few = product.problem.typical(product.problem.summed) <= 16 * sum(
            len(s.groups) for s in self.sections
        )
        return simple and few and lanes.vector.width > 0 and not os.environ.get("SNP")

    def _rows(self, here: Problem, lanes: Lanes, ahead: Number | None = None) -> Block:
        tables = (Tables(self.product, lanes, section, ahead) for section in self.sections)
        return tuple(step for table in tables for step in table.steps(here))

    def _along(self, here: Problem) -> Block:
        lanes, letter, output = self.lanes, self.lanes.letter or "", here.output
        if not self._is_long:
            return self._rows(here, lanes)
        streams = here.accumulate == 0 and lanes.epilogue(lanes.vector).write == "vector"
        streams &= not output.scratch and all(tap.pointer != output.pointer for tap in here.taps)
        if not (streams and lanes.machine.has("stream", lanes.vector)):
            return self._blocks(here, lanes)
        extent = here.extents[letter]
        steps = [output.offset, *(s for x, s in output.strides.items() if x != letter)]
        tests = [Test("at_least", extent, STREAM_BYTES // (self._streams * output.dtype.size))]
        tests += [Test("divides", lanes.vector.lanes, step) for step in steps]
        tests.append(Test("aligns", lanes.vector.width, variable(output.pointer)))

        def streaming() -> Block:
            return (*self._blocks(here, replace(lanes, streams=True)), Fence(lanes.vector))

        return branch(tests, streaming, lambda: self._blocks(here, lanes))

    def _blocks(self, here: Problem, lanes: Lanes) -> Block:
        letter, grain = lanes.letter or "", GRAIN * lanes.vector.lanes
        size = max(1, BLOCK_BYTES // (here.typical(here.summed) * here.work.size * grain)) * grain
        start, count, ahead = (
            here.fresh(f"{word}_{letter}") for word in ("block", "count", "ahead")
        )
        left = here.extents[letter] - variable(start)
        lets = [Let(count, "smaller", left, size)]
        prefetches = any(section.wanted for section in self.sections)
        lets += [Let(ahead, "smaller", left - variable(count), size)] * prefetches
        part = here.part(letter, variable(start), variable(count))
        rows = self._rows(part, lanes, variable(ahead) if prefetches else None)
        return (Loop(start, 0, here.extents[letter], size, (*lets, *rows)),)
