"""Run the tables of a sparse product along its lanes, in blocks if those are long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from einsmith.plan.ir.loops import lazy_branch, nest
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.schedule import Schedule, parameters
from einsmith.plan.ir.steps import Block, Deferred, Fence, Let, Loop, Scope, Test
from einsmith.plan.machine import heuristics
from einsmith.plan.sparse import sections
from einsmith.plan.sparse.csr import CsrSpmm
from einsmith.plan.sparse.lanes import Lanes
from einsmith.plan.sparse.product import Product
from einsmith.plan.sparse.sections import Section


def candidates(product: Product, lanes: Lanes) -> Iterator[Schedule]:
    yield CsrSweep(product, lanes, sections.singly(product)).plan()
    dense = [view for view in product.problem.inputs if not view.entries]
    still = all(axis.letter not in view.strides for view in dense for axis in product.axes)
    if not (product.fixed and dense and still) or lanes.machine.small or product.problem.ordered:
        return
    if lanes.letter is None and product.count > heuristics.GROUPED_SPMV_TERMS:
        return
    variants = [[product], sections.filled(product)]
    if lanes.is_long(product.streams):
        variants.append(sections.passes(product))
    for parts in filter(None, variants):
        found = [section for part in parts for section in sections.shared(part)]
        # Empty rows are all alike, so they count as a full group even where tables leave them out.
        empty = heuristics.CSR_GROUP_ROWS[0] if product.mostly_empty else 1
        if (height := max([empty, *(section.height for section in found)])) > 1:
            yield CsrSweep(product, lanes, found, height).plan()


@dataclass(frozen=True)
class CsrSweep(Deferred):
    product: Product
    lanes: Lanes
    sections: Sequence[Section]
    height: int = 1  # the most rows that go together

    @cached_property
    def _passes(self) -> int:
        return len({id(section.product) for section in self.sections})

    def _tables(self, lanes: Lanes, ahead: Number | None = None) -> Iterator[CsrSpmm]:
        for section in self.sections:
            own = replace(lanes, problem=section.product.problem)
            yield CsrSpmm(section.product, own, section, ahead)

    def plan(self) -> Schedule:
        product, problem, lanes = self.product, self.product.problem, self.lanes
        outer = [x for x in product.others if x != lanes.letter]
        cycles = sum(table.cycles() for table in self._tables(lanes))
        terms = sum(sum(s.kinds.values()) * s.height for s in self.sections)
        if self._is_long and self._is_followed:
            rows = sum(sum(s.kinds.values()) + len(s.groups) * s.height for s in self.sections)
            cycles = max(
                cycles,
                rows
                * problem.typical([lanes.letter])
                * problem.work.size
                / self.lanes.machine.cpu.stream_bytes_per_cycle,
            )
        rows, passes = (n > 1 and n for n in (self.height, self._passes))
        chosen = parameters(**lanes.parameters, terms=terms, rows=rows, passes=passes)
        cycles *= problem.typical(outer)
        return Schedule("CSR SpMM", chosen, (), cycles, (self,), lanes.vector.width <= 16)

    def outline(self) -> Block:
        sweep, outer = self, [x for x in self.product.others if x != self.lanes.letter]
        if self._is_long and self._is_followed and self._passes == 1:
            sweep = replace(self, sections=list(map(sections.by_neighbours, self.sections)))
        if self._prefetches:
            sweep = replace(self, sections=sections.with_prefetches(self.sections))
        return nest(self.product.problem, outer, sweep._along) if self.sections else ()

    @property
    def _is_long(self) -> bool:
        lanes = self.lanes
        if lanes.machine.small or self.product.triangle_across(lanes.letter):
            return False
        return lanes.is_long(self.product.streams)

    @property
    def _is_followed(self) -> bool:
        groups = sum(len(section.groups) for section in self.sections)
        return (
            sum(sum(section.kinds.values()) for section in self.sections)
            <= heuristics.PREFETCHED_STREAMS * groups
        )

    @property
    def _prefetches(self) -> bool:
        product, groups = self.product, sum(len(section.groups) for section in self.sections)
        simple = product.fixed and len(product.summed) == 1 and self.lanes.vector.width > 0
        few = (
            product.problem.typical(product.problem.summed)
            <= 2 * heuristics.PREFETCHED_STREAMS * groups
        )
        return self._is_long and simple and few and not self._is_followed

    def _rows(self, here: Problem, lanes: Lanes, ahead: Number | None = None) -> Block:
        return tuple(
            Scope(
                (
                    *table.section.constants(),
                    *table.steps(replace(here, accumulate=table.accumulate)),
                )
            )
            for table in self._tables(lanes, ahead)
        )

    def _along(self, here: Problem) -> Block:
        lanes, letter, output = self.lanes, self.lanes.letter or "", here.output
        if not self._is_long:
            return self._rows(here, lanes)
        streams = here.accumulate == 0 and lanes.epilogue(lanes.vector).write == "vector"
        streams &= not output.scratch and all(
            tap.pointer != output.pointer for tap in here.epilogue_operands
        )
        streams &= (
            self._passes == 1 and self.product.count > 0 and letter not in (here.bounds or {})
        )
        if not (streams and lanes.machine.has("stream", lanes.vector)):
            return self._blocks(here, lanes)
        least = self.lanes.machine.cpu.spmm_nontemporal_bytes // (
            self.product.streams * output.dtype.size
        )
        steps = [output.offset, *(s for x, s in output.strides.items() if x != letter)]
        tests = [Test("at_least", here.extents[letter], least)]
        tests += [Test("divides", lanes.vector.lanes, step) for step in steps]
        tests.append(Test("aligns", lanes.vector.width, variable(output.pointer)))

        def streaming() -> Block:
            return (*self._blocks(here, replace(lanes, streams=True)), Fence(lanes.vector))

        return lazy_branch(tests, streaming, lambda: self._blocks(here, lanes))

    def _blocks(self, here: Problem, lanes: Lanes) -> Block:
        letter, grain = lanes.letter or "", heuristics.CSR_BLOCK_VECTORS * lanes.vector.lanes
        length = lanes.machine.cpu.spmm_near_block_bytes // here.typical(here.summed)
        if self._is_followed:
            length = min(
                lanes.machine.cpu.spmm_run_bytes,
                lanes.machine.cpu.spmm_far_block_bytes // here.typical(here.summed),
            )
        if self._passes > 1:
            length = min(length, lanes.machine.cpu.spmm_pass_bytes // self.product.height)
        size = max(1, length // (here.work.size * grain)) * grain
        start, count, ahead = (here.fresh(f"{x}_{letter}") for x in ("block", "count", "ahead"))
        left = here.extents[letter] - variable(start)
        lets = [Let(count, "smaller", left, size)]
        prefetches = any(section.wanted for section in self.sections)
        lets += [Let(ahead, "smaller", left - variable(count), size)] * prefetches
        part = here.part(letter, variable(start), variable(count))
        rows = self._rows(part, lanes, variable(ahead) if prefetches else None)
        return (Loop(start, 0, here.extents[letter], size, (*lets, *rows)),)
