"""Remove the branches and loops that can never run, by tracking the range of each number.

Strategies guard their own preconditions and know nothing of each other's, so nested ones repeat
tests, or make tests that an outer one has already decided.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat

from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import Number, Poly, terms, variable, variables
from einsmith.plan.ir.steps import Block, Step, Test

Range = tuple[float, float]  # the least and the greatest value; either may be infinite
ANY: Range = (-math.inf, math.inf)


@dataclass(frozen=True)
class Ranges:
    """What is known at one place in the code, for polynomials that have no constant term."""

    known: Mapping[Number, Range] = field(default_factory=dict)

    def of(self, number: Number) -> Range:
        low: float = 0
        high: float = 0
        for names, coefficient in terms(number):
            ends: Sequence[float] = [coefficient]
            for name in names:
                ends = [
                    a and b and a * b for a in ends for b in self.known.get(variable(name), ANY)
                ]
            low, high = low + min(ends), high + max(ends)
        constant = _constant(number)
        least, most = self.known.get(number - constant, ANY)
        return max(low, least + constant), min(high, most + constant)

    def within(self, number: Number, low: float, high: float = math.inf) -> Ranges:
        """These, and that `number` is in a range."""
        if not isinstance(number, Poly):
            return self
        constant = _constant(number)
        rest = number - constant
        least, most = self.of(rest)
        least, most = max(least, low - constant), min(most, high - constant)
        return Ranges({**self.known, rest: (least, most), 0 - rest: (-most, -least)})

    def declaring(self, name: str, low: float = -math.inf, high: float = math.inf) -> Ranges:
        """With a new variable, which hides any other of its name."""
        kept = {x: ends for x, ends in self.known.items() if name not in variables(x)}
        return Ranges(kept).within(variable(name), low, high)

    def after(self, let: ir.Let) -> Ranges:
        return self.declaring(let.name, *_value(let, self))

    def decides(self, test: Test) -> bool | None:
        if test.relation not in ("at_least", "equal"):
            return None
        low, high = self.of(test.left - test.right)
        if test.relation == "at_least":
            return True if low >= 0 else False if high < 0 else None
        return True if low == high == 0 else False if low > 0 or high < 0 else None

    def given(self, *tests: Test) -> Ranges:
        for test in tests:
            if test.relation in ("at_least", "equal"):
                most = 0 if test.relation == "equal" else math.inf
                self = self.within(test.left - test.right, 0, most)
        return self

    def unless(self, tests: Sequence[Test]) -> Ranges:
        """Where not all of the tests hold, which says something only if there is just one."""
        if tests[1:] or tests[0].relation not in ("at_least", "equal"):
            return self
        excess = tests[0].left - tests[0].right
        low, high = self.of(excess)
        if tests[0].relation == "at_least" or high == 0:
            return self.within(0 - excess, 1)
        return self.within(excess, 1) if low == 0 else self


def _constant(number: Number) -> int:
    return sum(coefficient for names, coefficient in terms(number) if not names)


def simplified(block: Block, ranges: Ranges | None = None) -> Block:
    """The same computation, with nothing deferred, and no test whose outcome is known."""
    ranges, kept = ranges or Ranges(), list[Step]()
    for step in flattened(block):
        match step:
            case ir.Branch():
                made, ranges = _branch(step, ranges)
                kept += made
            case ir.Loop():
                kept += _loop(step, ranges)
            case ir.SplitLoop():
                kept += _split_loop(step, ranges)
            case ir.Scope() | ir.WhenZero():
                blocks = [simplified(inner, ranges) for inner in ir.blocks_of(step)]
                make = ir.Scope if isinstance(step, ir.Scope) else partial(ir.WhenZero, step.views)
                kept += [make(*blocks)] if any(blocks) else []
            case ir.Rarely():
                rare, likely = (simplified(inner, ranges) for inner in ir.blocks_of(step))
                kept += [ir.Rarely(step.conditions, rare, likely)] if rare or likely else []
            case ir.Let():
                kept.append(_chosen(step, ranges))
                ranges = ranges.after(step)
            case ir.Tile() if ranges.known:
                kept.append(replace(step, body=simplified(step.body, ranges)))
            case ir.Index() | ir.Fetch():
                kept.append(step)
                ranges = ranges.declaring(step.name)
            case _:
                kept.append(step)
        if _returns(kept):
            break
    while kept and isinstance(kept[-1], ir.Declaration | ir.Comment):
        kept.pop()
    return tuple(kept)


def flattened(block: Block) -> Iterator[Step]:
    """The steps at the top of a block, with none of those deferred."""
    for step in block:
        yield from flattened(step.outline()) if isinstance(step, ir.Deferred) else (step,)


def _returns(block: Sequence[Step]) -> bool:
    last = block[-1] if block else None
    return _returns(last.body) if isinstance(last, ir.Scope) else isinstance(last, ir.Return)


def _scoped(block: Block) -> Block:
    """Fit to stand among other steps, from which it has to hide what it declares."""
    closed = ir.Scope | ir.Loop | ir.SplitLoop | ir.Branch | ir.Tile | ir.Invoke | ir.Return
    return block if all(isinstance(step, closed) for step in block) else (ir.Scope(block),)


def _branch(step: ir.Branch, ranges: Ranges) -> tuple[Block, Ranges]:
    """What is left of it, and what is known afterwards."""
    tests = list(step.tests)
    for test in reversed(step.tests):
        tests.remove(test)
        outcome = ranges.given(*tests).decides(test)
        if outcome is False:
            return _scoped(simplified(step.otherwise, ranges)), ranges
        if outcome is None:
            tests.insert(0, test)
    tests.sort(key=step.tests.index)
    body = simplified(step.body, ranges.given(*tests))
    if not tests:
        return _scoped(body), ranges
    otherwise = simplified(step.otherwise, ranges.unless(tests))
    made = (ir.Branch(tuple(tests), body, otherwise),) if body or otherwise else ()
    return made, ranges.unless(tests) if _returns(body) else ranges


def _loop(step: ir.Loop, ranges: Ranges) -> Block:
    if ranges.of(step.stop - step.start)[1] <= 0:
        return ()
    first, last = ranges.of(step.start)[0], ranges.of(step.stop)[1] - 1
    if isinstance(step.start, int) and isinstance(step.step, int) and step.step and last < math.inf:
        last -= (last - first) % step.step
    inside = ranges.declaring(step.counter, first, last)
    body = simplified(step.body, inside.within(step.stop - variable(step.counter), 1))
    return (replace(step, body=body),) if body else ()


def _split_loop(step: ir.SplitLoop, ranges: Ranges) -> Block:
    """Follow how much can be left for each of its loops, and drop those that need more."""
    if isinstance(step.stop, int):
        return simplified(tuple(_plain_loops(step, step.stop)), ranges)
    left, most = step.stop - variable(step.counter), ranges.of(step.stop)[1]
    inside = ranges.declaring(step.counter, 0, most)
    bodies, reserves = [], []
    for (size, body), reserve in zip(step.bodies, step.reserves or repeat(0), strict=False):
        if size <= most:
            bodies.append((size, simplified(body, inside.within(left, size, most))))
            reserves.append(reserve)
            most = min(most, max(size, reserve) - 1)
    rest = simplified(step.rest, inside.within(left, 1, most)) if most > 0 else ()
    if not (rest or any(body for _, body in bodies)):
        return ()
    kept = tuple(reserves) if step.reserves else ()
    unroll = step.unroll if bodies and bodies[0][0] == step.bodies[0][0] else 0
    return (ir.SplitLoop(step.counter, step.stop, tuple(bodies), rest, kept, unroll),)


def _plain_loops(step: ir.SplitLoop, stop: int) -> Iterator[ir.Loop]:
    start = 0
    for (size, body), reserve in zip(step.bodies, step.reserves or repeat(0), strict=False):
        end = start
        while stop - end >= max(size, reserve) or stop - end == size:
            end += size
        yield ir.Loop(step.counter, start, end, size, body)
        start = end
    yield ir.Loop(step.counter, start, stop, stop - start, step.rest)


def _chosen(let: ir.Let, ranges: Ranges) -> ir.Let:
    """With the same number on both sides, if it is known which is the smaller or the larger."""
    for more, less in ((let.left, let.right), (let.right, let.left)):
        if let.function != "quotient" and ranges.of(more - less)[0] >= 0:
            number = more if let.function == "larger" else less
            return replace(let, left=number, right=number)
    return let


def _value(let: ir.Let, ranges: Ranges) -> Range:
    (a, b), (c, d) = ranges.of(let.left), ranges.of(let.right)
    if let.function == "smaller":
        return min(a, c), min(b, d)
    if let.function == "larger":
        return max(a, c), max(b, d)
    if a < 0 or c < 1:
        return ANY
    return (a // d if d < math.inf else 0), (b // c if b < math.inf else b)
