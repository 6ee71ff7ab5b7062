"""The checks that a kernel makes before any store: of gather and scatter indices, and of the bounds
of ranges. An index within a range counts only where the range reaches it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from einsmith.model.dtypes import I64
from einsmith.model.formula import (
    Bounds,
    Element,
    Expression,
    Fold,
    Lookup,
    Position,
    Statement,
    Subscript,
)
from einsmith.model.sizes import Size
from einsmith.plan.indexing import indices
from einsmith.plan.indexing.boundaries import span
from einsmith.plan.indexing.views import steps_of
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Block, CheckIndex, Index, Let, Loop, Return, Scope, Test
from einsmith.plan.lower import subscripts, trees
from einsmith.plan.lower.evaluation import Evaluator
from einsmith.plan.lower.frame import Frame, extent_of
from einsmith.plan.lower.ranges import masks
from einsmith.plan.machine.solver import Solver
from einsmith.read import reach

Ends = tuple[Number, Number]  # a start and a stop


class _Limit(NamedTuple):
    """A subscript must be from 0 to less than `extent`, at all the points within some ranges."""

    subscript: Subscript
    extent: Size
    ranges: tuple[Bounds, ...] = ()  # from the outermost
    bounds: Bounds | None = None  # of which the subscript is an end


def checks(statements: Sequence[Statement], frame: Frame, solve: Solver) -> Block:
    values = [masks.as_ranges(s, frame.facts.sizes).value for s in statements]
    found = (x for node in (*values, *(s.target for s in statements)) for x in _limits(node, frame))
    checker, sizes = _Checker(frame, solve), frame.facts.sizes
    steps: Block = ()
    groups: dict[tuple[Subscript, Subscript, Size], list[_Limit]] = {}  # by the outermost range
    for limit in dict.fromkeys(found):
        if outermost := (limit.ranges[0] if limit.ranges else limit.bounds):
            key = outermost.start, outermost.stop, sizes[outermost.letter]
            groups.setdefault(key, []).append(limit)
        else:
            steps += checker.outside_ranges(limit)
    ranged = (checker.of_range(*key[:2], _needed(own, sizes)) for key, own in groups.items())
    return indices.fused(steps) + tuple(step for block in ranged for step in block)


def _limits(node: Expression, frame: Frame, ranges: tuple[Bounds, ...] = ()) -> Iterator[_Limit]:
    sizes = frame.facts.sizes
    if isinstance(node, Lookup):
        for subscript, axis in zip(
            node.subscripts, frame.facts.operands[node.operand].axes, strict=True
        ):
            if subscript.index_operands:
                yield _Limit(
                    subscript, sizes[axis] if isinstance(axis, str) else Size(axis), ranges
                )
    for bounds in node.ranges if isinstance(node, Fold) else ():
        extent = replace(sizes[bounds.letter], offset=sizes[bounds.letter].offset + 1)
        yield from (_Limit(end, extent, ranges, bounds) for end in (bounds.start, bounds.stop))
        ranges += (bounds,)
    for argument in node.arguments if isinstance(node, trees.Compound) else ():
        yield from _limits(argument, frame, ranges)


def _needed(limits: Sequence[_Limit], sizes: Mapping[str, Size]) -> list[_Limit]:
    """Without those that the sizes prove, or that an earlier one covers."""
    found: dict[object, _Limit] = {}
    for limit in limits:
        subscript, extent, ranges, _ = limit
        if reach.is_static(subscript) and reach.stays_inside(subscript, extent, sizes):
            continue
        used = {*subscript.indices, *(x for _, *ends in ranges for y in ends for x in y.indices)}
        for idle in (x for x in ranges if x.letter not in used):
            others = tuple(x for x in ranges if x != idle)
            same = (x for x in others if (sizes[x.letter], x[1:]) == (sizes[idle.letter], idle[1:]))
            ranges = others if any(same) else ranges
        names = {x.letter: str(place) for place, x in enumerate(ranges)}
        whole = replace(trees.as_fold(Position(subscript, I64)), ranges=ranges)
        if (replace(whole, ranges=()), extent) not in found:
            found.setdefault((trees.renamed(whole, names), extent), limit._replace(ranges=ranges))
    return list(found.values())


@dataclass(frozen=True)
class _Checker:
    frame: Frame
    solve: Solver

    def _extents(self, subscript: Subscript) -> dict[str, Number]:
        return {x: extent_of(self.frame.facts.sizes[x]) for x in subscript.indices}

    def outside_ranges(self, limit: _Limit) -> Block:
        subscript, frame, extent = limit.subscript, self.frame, extent_of(limit.extent)
        padded = any(frame.whole_view(x).indexing for x in subscript.index_operands)
        if padded or any(subscripts.divisions(subscript)):
            return self._point_by_point(limit)
        extents = self._extents(subscript)
        if subscript.index_operands:
            return indices.checks(subscript, extent, extents, frame.whole_view, self.solve)
        low, high = (subscript.offset + x for x in span(steps_of(subscript), extents))
        return _if_any(extents, _refusing(low, high, extent))

    def of_range(self, start: Subscript, stop: Subscript, limits: Sequence[_Limit]) -> Block:
        """Check the ends of an outermost range, and then what lies within it."""
        own = [x for x in limits if not x.ranges]
        inner = [x for x in limits if x.ranges]
        letters = {**self._extents(start), **self._extents(stop)}
        steps, hull = self._hull(start, stop, own) if inner else ((), None)
        if hull is None:
            steps = indices.fused([x for limit in own for x in self.outside_ranges(limit)])
        for limit in inner:
            steps += self._within(limit, hull)
        return _if_any(letters, (Scope(steps),))

    def _hull(
        self, start: Subscript, stop: Subscript, limits: Sequence[_Limit]
    ) -> tuple[Block, Ends | None]:
        """Steps that check `limits`, and find the least start and the greatest stop on the way."""
        views = {x: self._lone_index(x) for x in (start, stop) if x.index_operands}
        if not views or None in views.values():
            return (), None
        passes = {end: (view, self._extents(end)) for end, view in views.items() if view}
        if merged := _as_one_array(start, stop, passes):
            passes = {start: merged}
        steps: Block = tuple(
            x for y in limits if y.subscript not in views for x in self.outside_ranges(y)
        )
        most, ends = extent_of(limits[0].extent) - 1, dict[tuple[Subscript, str], Number]()
        for end, (view, extents) in passes.items():
            for reduction in ("min", "max"):
                name = self.frame.facts.fresh_letter(Size(1), reduction)
                finding, extreme = indices.extreme(
                    f"held_{name}", view, extents, reduction, self.solve
                )
                terms = ((extreme, end.terms[0][1]),)
                steps += (*finding, CheckIndex(terms, -end.offset, most - end.offset))
                steps += (Index(name, terms, end.offset),)
                ends[end, reduction] = variable(name)
        hull = ends.get((start, "min"), 0), ends.get((start if merged else stop, "max"), most)
        return steps, hull

    def _lone_index(self, subscript: Subscript) -> View | None:
        """The view of its index operand, if it has nothing else but an offset."""
        return None if subscript.terms[1:] else self._vectorised(subscript)

    def _vectorised(self, subscript: Subscript) -> View | None:
        """The view of its only index operand, if vectors can find the extremes that decide."""
        (index, factor), *others = (x for x in subscript.terms if not isinstance(x[0], str))
        if others or factor < 0 or not isinstance(index, Element):
            return None
        view = self.frame.whole_view(index)
        if view.indexing or not steps_of(subscript).keys().isdisjoint(index.indices):
            return None
        extents = self.frame.whole_extents(index)
        return (
            view
            if indices.reduces_faster(replace(view, entries=None), extents, self.solve)
            else None
        )

    def _within(self, limit: _Limit, hull: Ends | None) -> Block:
        """Usually all the indices from the least start to the greatest stop are good, which
        vectors find out quickly. Only if some are not does it matter which the ranges reach."""
        subscript, exact = limit.subscript, self._point_by_point(limit)
        view = self._vectorised(subscript) if subscript.index_operands else None
        if view is None:
            return exact
        extents, letter = self._extents(subscript), limit.ranges[0].letter
        if hull and letter in view.strides:
            view, extents[letter] = view.at({letter: hull[0]}), hull[1] - hull[0]
        low, high = (subscript.offset + x for x in span(steps_of(subscript), extents))
        factor = next(n for x, n in subscript.terms if not isinstance(x, str))
        room, own = extent_of(limit.extent) - 1 - high, {x: extents[x] for x in view.strides}
        finding, greatest, tests = indices.saturated("greatest_index", view, own, "max", self.solve)
        finding += (Let("allowed_index", "quotient", room, factor),) * (factor > 1)
        most = variable("allowed_index") if factor > 1 else room
        tests += [Test("at_least", most, greatest), *[Test("at_least", room, 0)] * (factor > 1)]
        if not (isinstance(low, int) and low >= 0):
            more, least, _ = indices.saturated("least_index", view, own, "min", self.solve)
            finding, tests = finding + more, [*tests, Test("at_least", least, 0 - low)]
        return _if_any(extents, (Scope(finding + branch(tests, (), exact)),))

    def _point_by_point(self, limit: _Limit) -> Block:
        subscript, extent, ranges, _ = limit
        used = [*subscript.indices, *(x for _, *ends in ranges for y in ends for x in y.indices)]
        position = {x: variable(f"i_{x}") for x in used}
        found = Evaluator(self.frame, self.solve)
        terms, rest = found.sum(subscript, position)
        check: Block = (CheckIndex(terms, 0 - rest, extent_of(extent) - 1 - rest),)
        body: Block = (
            *found.steps,
            *(check if terms else _refusing(rest, rest, extent_of(extent))),
        )
        for letter, *ends in reversed(ranges):
            found = Evaluator(self.frame, self.solve)
            start, stop = (found.number(end, position) for end in ends)
            if letter in used:
                body = (*found.steps, Loop(f"i_{letter}", start, stop, 1, body))
            else:
                body = (*found.steps, *branch([Test("at_least", stop - start, 1)], (Scope(body),)))
        ranged = {x.letter for x in ranges}
        for letter in reversed([x for x in position if x not in ranged]):
            body = (Loop(f"i_{letter}", 0, extent_of(self.frame.facts.sizes[letter]), 1, body),)
        return (Scope(body),)


def _as_one_array(
    start: Subscript, stop: Subscript, passes: Mapping[Subscript, tuple[View, dict[str, Number]]]
) -> tuple[View, dict[str, Number]] | None:
    """For `ptr[r]..ptr[r+1]`: the view and the extents of all the elements of both."""
    if len(passes) < 2 or (start.offset, start.terms[0][1]) != (stop.offset, stop.terms[0][1]):
        return None
    (view, extents), (following, _) = passes[start], passes[stop]
    letter = next((x for x in view.strides if view.at({x: 1}) == following), None)
    return (view, {**extents, letter: extents[letter] + 1}) if letter else None


def _refusing(low: Number, high: Number, extent: Number) -> Block:
    tests = [Test("at_least", low, 0), Test("at_least", extent - 1, high)]
    return branch(tests, (), (Return("index"),))


def _if_any(extents: Mapping[str, Number], body: Block) -> Block:
    return branch((Test("at_least", x, 1) for x in extents.values()), body)
