"""Lower a sequence of statements so that nothing is computed twice.

Each large subexpression gets a statement of its own. Runs of statements then share a loop wherever
that saves memory traffic, and a temporary that is still too large for the stack goes into an
output that is not written yet, or else into the arena.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from einsmith.model.formula import Access, Element, Expression, Fold, Statement, free_indices
from einsmith.plan.ir.limits import ScratchRefusal
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.steps import Test
from einsmith.plan.lower import in_place, positions, sparsity, trees, work
from einsmith.plan.lower.assignment import Assigner, updates
from einsmith.plan.lower.beta_zero import beta_scalars
from einsmith.plan.lower.dependence import (
    Group,
    blocks_are_disjoint,
    can_fuse,
    depends_on,
    invariants,
)
from einsmith.plan.lower.epilogue import split_reduction
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame, Growth, Span
from einsmith.plan.lower.fusion import Fuser
from einsmith.plan.lower.stages import Stage, allocate, sequenced
from einsmith.plan.lower.temporaries import Blocking, product_axes
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cpu import Cpu


class Nest(NamedTuple):
    """Statements that share a loop, or a lone one."""

    statements: Group
    by: Blocking | None = None


def lower(statements: Group, frame: Frame, assigner: Assigner) -> list[Stage]:
    named = [x for statement in statements for x in _named(statement, frame, assigner)]
    return _CacheFuser(assigner, _large_extent(named, frame)).lower(named, frame)


def _named(statement: Statement, frame: Frame, assigner: Assigner) -> list[Statement]:
    """The statement, after one for each large subexpression that the Assigner, by cutting it into
    blocks, would compute more than once or in thin products."""
    if trees.is_opaque(statement):
        return [statement]
    facts, lets = frame.facts, list[Statement]()
    triangle = sparsity.triangle_of(statement)
    # What the beta = 0 specialisation may drop has to stay in its statement.
    old = {*facts.old_outputs, statement.target.operand} if beta_scalars(statement, facts) else ()
    if not (old or (statement.accumulate and assigner.solve.machine.reproducible)):
        statement, *others = updates(statement, frame, assigner.limit)
        if others:
            return [x for update in (statement, *others) for x in _named(update, frame, assigner)]

    def let(value: Expression) -> Access:
        axes = product_axes(value, statement.target, facts)
        lower_only = triangle if set(triangle or ()) <= set(axes) else None
        axes = [*(x for x in axes if x not in (lower_only or ())), *(lower_only or ())]
        made = facts.let("part", value, axes)
        assert isinstance(made.target, Access)
        facts.patterns[made.target] = sparsity.pattern(value, facts)
        lets.append(trees.LowerTriangle(made.target, made.value) if lower_only else made)
        return made.target

    def within(node: Expression) -> Fold:
        anywhere = Access("", free_indices(node), node.dtype)
        return opened(Statement(anywhere, trees.as_fold(node))).value

    def opened(consumer: Statement) -> Statement:
        if trees.is_ranged(search := consumer.value):
            return consumer
        if trees.is_arg_reduction(search):  # it holds its own values, by blocks
            count, values = len(lets), within(search.arguments[0])
            search = replace(search, arguments=(values,)) if len(lets) > count else search
            return replace(consumer, value=search)
        split = split_reduction(consumer)
        if split.core.ranges:
            return consumer
        nest = {*consumer.target.indices, *split.core.summed}
        done = replace(consumer, value=split.core) if consumer.value.summed else consumer
        count = len(lets)
        for node in reversed(split.to_materialise):
            if not trees.names_in(node).isdisjoint(old) or all(
                x != node for x in trees.nodes(done.value)
            ):
                continue
            if positions.is_count(node):
                continue
            letters, before = free_indices(node), len(lets)
            inner = within(node)
            value = node if len(lets) == before else inner
            is_reused = frame.capacity(nest - set(letters)) > 1
            if assigner.fits(node, frame):
                wanted = len(lets) > before and trees.contracts(value)
            else:
                wanted = is_reused or trees.contracts(value)
            done = trees.replaced(done, node, let(value) if wanted else value)
        return done if len(lets) > count else consumer

    last = opened(statement)
    return [*lets, last]


@dataclass(frozen=True)
class _CacheFuser:
    assigner: Assigner
    large_extent: int  # that a run-time size is taken to have

    def lower(self, group: Group, frame: Frame) -> list[Stage]:
        nests = self._nests(group, group, frame)
        group = [statement for nest in nests for statement in nest.statements]
        if hoisted := _with_one_hoisted(nests, frame, self.assigner):
            return self.lower(hoisted, frame)
        inner = {x for nest in nests if nest.by for x in _own(nest.statements, group, frame)}
        outer = [x for x in _own(group, group, frame) if x not in inner]
        for temporary in (x for x in reversed(outer) if not self.assigner.fits(x, frame)):
            if held := in_place.held_in_output(temporary, group, frame):
                return self._unless_short(self.lower(held, frame), temporary, group, frame)
        stages = []
        for temporary in outer:
            borrowed = not self.assigner.fits(temporary, frame)
            allocation, frame = allocate(temporary, frame, borrowed=borrowed)
            stages.append(allocation)
        return stages + [stage for nest in nests for stage in self._stages(nest, frame)]

    def _unless_short(
        self, usual: list[Stage], temporary: Element, group: Group, frame: Frame
    ) -> list[Stage]:
        """The stages that keep a temporary in an output, behind a test for rows that are short
        enough for the stack. In place, each row's loads would wait for the last one's stores."""
        *outer, last = temporary.indices or [""]
        grows = any(frame.span(x).growth for x in outer)
        if not grows or frame.capacity(outer) == math.inf or frame.bound(last) is not None:
            return usual
        sizes, most, short = frame.facts.sizes, heuristics.SHORT_ROW, frame
        for letter in (x for x in sizes if sizes[x] == sizes[last] and frame.bound(x) is None):
            short = short.within(letter, frame.span(letter)._replace(bound=most))
        try:
            on_stack = sequenced(Fuser(self.assigner).lower(group, short))
        except ScratchRefusal:
            return usual
        long, test = sequenced(usual), Test("at_least", most, frame.span(last).length)
        return [Stage.of(replace(long, body=branch([test], (on_stack,), long.body)), *group)]

    def _stages(self, nest: Nest, frame: Frame) -> list[Stage]:
        run, by = nest
        if not by:
            return self.assigner.statement(run[0], frame)
        block = replace(frame.within(by.letter, Span(0, by.size)), depth=frame.depth + 1)
        most = max(self.large_extent, heuristics.LARGE_EXTENT)
        inside = replace(self, large_extent=min(most, _large_extent(run, block)))
        first, *others = inside._nests(run, run, block)
        if first.by and first.by.letter == by.letter and not others:  # one loop does for both
            return self._stages(first, frame)
        body, growth = partial(inside.lower, run), self._growth(run, by, frame)
        return [self.assigner.loop(run, frame, by, body, growth=growth)]

    def _growth(self, run: Group, by: Blocking, frame: Frame) -> Growth | None:
        """For blocks that are thin only because run-time sizes were taken to be large. In a longer
        block no array is larger than it was planned to be."""
        (letter, size), assigner = by, self.assigner
        found = (x for s in run for x in trees.elements_of(s) if letter in x.indices)
        arrays = {x: [y for y in dict.fromkeys(x.indices) if y != letter] for x in found}
        # Matrices go one at a time unless one size decides them all, since a block that might
        # grow with several sizes needs much of the arena however small they are.
        sides = {frame.facts.sizes[y] for others in arrays.values() for y in others}
        several = size > 1 or max(map(len, arrays.values())) == 1 or len(sides) == 1
        if (
            not (several and size <= heuristics.THIN_BLOCK)
            or assigner.threads
            or assigner.solve.machine.small
        ):
            return None
        most = int(min(heuristics.GROWN_BLOCK, frame.capacity([letter])))
        limits: dict[tuple[Number, ...], int] = {}
        temporaries: dict[str, int] = {}
        for array, others in arrays.items():
            unbounded = [x for x in others if frame.bound(x) is None]
            fixed = max(1, frame.typical(x for x in others if x not in unbounded))
            elements = size * fixed * self.large_extent ** len(unbounded)
            is_own = array.operand not in frame.storage
            if is_own:
                elements = min(elements, heuristics.GROWN_TEMPORARY_BYTES // array.dtype.size)
            if unbounded:
                extents = tuple(frame.span(x).length for x in unbounded)
                limits[extents] = min(elements // fixed, limits.get(extents, elements))
                if is_own:
                    temporaries[array.operand] = max(elements, temporaries.get(array.operand, 0))
            elif is_own:  # which is to stay on the stack
                most = min(most, assigner.limit // (fixed * array.dtype.size))
        if not limits or most < 2 * size:
            return None
        by_item = tuple((elements, extents) for extents, elements in limits.items())
        return Growth(size, most, by_item, tuple(temporaries.items()))

    def _nests(self, part: Group, group: Group, frame: Frame) -> list[Nest]:
        """A part of the group as loops, found greedily from the one that saves most. A loop over
        a batch goes first, since it costs nothing and leaves every other choice open."""
        best, most = None, (False, 0.0)
        found = [x for statement in part for x in trees.elements_of(statement) if x.indices]
        for letter in dict.fromkeys(x for statement in part for x in statement.target.indices):
            is_long = frame.capacity([letter]) > 1
            for before, run, after in self._runs(part, letter, frame.facts) if is_long else ():
                is_batch = len(run) == len(part) and all(letter in x.indices for x in found)
                for size, saving in self._savings(run, _own(run, group, frame), letter, frame):
                    if saving > 0 and (is_batch, saving) > most:
                        best = before, Nest(run, Blocking(letter, size)), after
                        most = is_batch, saving
        if not best:
            return [Nest([statement]) for statement in part]
        before, nest, after = best
        return [*self._nests(before, group, frame), nest, *self._nests(after, group, frame)]

    def _runs(self, part: Group, letter: str, facts: Facts) -> Iterator[tuple[Group, Group, Group]]:
        """Each run that can share a loop over a letter, between what must precede and follow."""
        ordered, covered = self.assigner.solve.machine.reproducible, 0
        every = len(part) <= heuristics.WEIGHED_STATEMENTS  # or else only the longest runs
        for start in range(len(part)):
            ahead, run, found = list(part[:start]), list[Statement](), []
            for end in range(start, len(part)) if every or start >= covered else ():
                statement = part[end]
                cuts_triangle = letter in (sparsity.triangle_of(statement) or ())
                if not cuts_triangle and can_fuse([*run, statement], letter, ordered):
                    run, covered = [*run, statement], end + 1
                    found.append((ahead, run, part[covered:]))
                elif run and not depends_on(statement, run, facts):
                    ahead = [*ahead, statement]
                else:
                    break
            yield from found[1:] if every else found[1:][-1:]

    def _savings(
        self, run: Group, own: list[Element], letter: str, frame: Frame
    ) -> Iterator[tuple[int, float]]:
        """Each block size for a loop around `run`, with the cycles that it saves. The temporaries
        in `own` then hold one block."""
        extent, limit = self._extent(letter, frame), self.assigner.limit
        parallel = self.assigner.threads and not frame.depth
        if parallel and not blocks_are_disjoint(run, letter):
            return
        own = [x for x in own if letter in x.indices]
        names = {x.operand for x in own}
        arrays: dict[str, Element] = {}
        places: dict[str, list[int]] = {}  # of the statements that use each of `arrays`
        rereading = 0.0
        for place, statement in enumerate(run):
            for x in {x.operand: x for x in trees.elements_of(statement)}.values():
                if letter in x.indices:
                    arrays.setdefault(x.operand, x)
                    places.setdefault(x.operand, []).append(place)
                else:
                    size = self._bytes(x, frame)
                    rereading += size * work.reread_cycles_per_byte(size, x.dtype, self._cpu)
        changes, moved = [0.0] * (len(run) + 1), 0.0
        for name, (first, *later) in places.items():
            size = self._bytes(arrays[name], frame) if later else 0
            changes[first] += size
            changes[max([first, *later]) + 1] -= size
            moved += size * (len(later) + (name in names))
        live = max(accumulate(changes))

        extents = {y: self._extent(y, frame) for x in arrays.values() for y in x.indices}

        def item_bytes(x: Element) -> float:
            return frame.capacity(set(x.indices) - {letter}) * x.dtype.size

        def is_capped(x: Element) -> bool:
            """Whether its rows are blocked, so that it grows with one run-time size the less."""
            first, *others = filter(frame.varies, x.indices)
            unbounded = [y for y in (first, *others) if frame.bound(y) is None]
            return first == letter and first in unbounded and len(unbounded) > 1

        def borrowing(size: float) -> float:
            large = (x for x in own if min(size, frame.capacity([letter])) * item_bytes(x) > limit)
            share = 0 if frame.depth else min(1, size / extent)  # outer trips reuse its pages
            growth = heuristics.UNBOUNDED_GROWTH * (size == math.inf)
            shares = ((x, share + growth * is_capped(x)) for x in large)
            return sum(work.borrowing_cycles(self._bytes(x, frame) * part) for x, part in shares)

        def cycles(size: float) -> float:
            trips = ceil_div(extent, int(min(size, extent)))
            looping = (trips - 1) * (rereading + heuristics.STAGE_CYCLES * len(run))
            block = {letter: int(min(size, extent))}
            given = (x for name, x in arrays.items() if name not in names)
            runs = sum(work.short_run_cycles(x, extents, block, self._cpu) for x in given)
            traffic = moved * work.cycles_per_byte(live / trips, self._cpu)
            return traffic + borrowing(size) + looping + runs

        largest = max(self._bytes(x, frame) for x in arrays.values())
        heavy = (
            x for x in arrays.values() if self._bytes(x, frame) * heuristics.MINOR_ARRAY > largest
        )
        rows = (x for x in heavy if x.indices[-1] == letter and set(x.indices) - {letter})
        least = max((heuristics.LEAST_RUN_BYTES // x.dtype.size for x in rows), default=1)
        capped = any(map(is_capped, own))
        most = extent // heuristics.LEAST_PARALLEL_BLOCKS if parallel else extent - (not capped)
        unfused = cycles(math.inf)
        for size in (1 << n for n in range(most.bit_length())):
            # Threads would each need an arena of their own.
            if size >= least and not (parallel and borrowing(size)):
                yield size, unfused - cycles(size)

    @property
    def _cpu(self) -> Cpu:
        return self.assigner.solve.machine.cpu

    def _extent(self, letter: str, frame: Frame) -> int:
        growth = frame.span(letter).growth
        bound = growth.planned if growth else frame.bound(letter)
        return self.large_extent if bound is None else bound

    def _bytes(self, element: Element, frame: Frame) -> float:
        count = math.prod(self._extent(x, frame) for x in set(element.indices))
        known = frame.facts.operands[element.operand].known
        return min(count, len(known.positions) if known else count) * element.dtype.size


def _with_one_hoisted(nests: list[Nest], frame: Frame, assigner: Assigner) -> Group | None:
    """The statements with a sum that a loop would repeat moved ahead of it; None if none is."""
    for place, (run, by) in enumerate(nests):
        for node in invariants(run, by.letter) if by else ():
            if assigner.threads and frame.depth and not assigner.fits(node, frame):
                continue  # threads would each need an arena of their own
            let = frame.facts.let("fixed", node)
            if trees.names_in(node) & frame.facts.old_outputs:
                frame.facts.old_outputs.add(let.target.operand)
            frame.facts.patterns[let.target] = sparsity.pattern(node, frame.facts)
            changed = Nest([let, *(trees.replaced(s, node, let.target) for s in run)])
            return [s for x in (*nests[:place], changed, *nests[place + 1 :]) for s in x.statements]
    return None


def _large_extent(group: Group, frame: Frame) -> int:
    """The more axes an array has that no loop bounds yet, the shorter they are likely to be."""
    found = (set(x.indices) for statement in group for x in trees.elements_of(statement))
    rank = max(sum(frame.bound(x) is None for x in letters) for letters in found)
    return round(math.pow(heuristics.LARGE_EXTENT, 2 / max(rank, 1)))


def _own(run: Group, group: Group, frame: Frame) -> list[Element]:
    """The temporaries that have no storage yet, and that no other statement of the group uses."""
    inside = set(map(id, run))
    elsewhere = trees.operands_of(*(s for s in group if id(s) not in inside))
    first = {s.target.operand: s.target for s in reversed(run)}
    names = dict.fromkeys(s.target.operand for s in run)
    return [first[x] for x in names if x not in frame.storage and x not in elsewhere]
