"""Arithmetic on lines of real or complex elements, and its cost.

A line is a row or a column of a matrix, held in a few vectors or scalars. All values are real: a
complex element takes two neighbouring lanes, and so needs vectors.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.liveness import most_alive, values_in
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import TYPICAL_EXTENT, View
from einsmith.plan.ir.steps import Argument, Load, Op, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import LOOP_TURN, SPILL, Work
from einsmith.plan.microkernel.ssa import CostedBlock, pinned

Line = list[Value | None]  # with None for a vector of zeros
Entry = tuple[Value, ...]  # one element: its real part in every lane, and any imaginary part

_DIVIDER_WORDS = ("div", "sqrt")


class TooLongError(Exception):
    """The code has passed its limit."""


class Piece(NamedTuple):
    """The elements of a line that one value holds."""

    start: int
    length: int
    type: Vector


@dataclass(kw_only=True)
class Code(CostedBlock):
    """A block of code for elements of one dtype."""

    dtype: Dtype
    limit: float = math.inf  # on its values
    ready: dict[Value, float] = field(default_factory=dict)  # the cycle in which each is computed
    pinned: set[Value] = field(default_factory=set)  # which the compiler must compute as written

    @property
    def parts(self) -> int:
        return 2 if self.dtype.kind == "complex" else 1

    @property
    def scalar(self) -> Vector:
        return Vector(self.dtype.part)

    # Shapes

    def holds(self, type: Vector) -> int:
        """The elements in one value."""
        return type.lanes // self.parts

    def narrowest(self, type: Vector, length: int) -> Vector:
        while self.halves(type) and 2 * length <= self.holds(type):
            type = type.half
        return type

    def pieces(self, length: int, type: Vector) -> list[Piece]:
        """Whole vectors, and then the narrowest that holds the rest."""
        size = self.holds(type)
        spans = ((start, min(size, length - start)) for start in range(0, length, size))
        return [Piece(start, count, self.narrowest(type, count)) for start, count in spans]

    def padded(self, length: int, type: Vector) -> int:
        return length + -length % self.holds(type)

    # Instructions

    def add(self, expression: Load | Op, work: Work, type: Vector | None = None) -> Value:
        if known := self.values.get(expression):
            return known
        if len(self.values) + self.forgotten > self.limit:
            raise TooLongError
        value, cpu = super().add(expression, work, type), self.machine.cpu
        crosses = bool(work.shuffles) and expression.type.width > 16
        latency = heuristics.CROSSING_LATENCY if crosses else float(any(work))
        if isinstance(expression, Op) and work.arithmetic:
            latency = cpu.division_latency if expression.word in _DIVIDER_WORDS else cpu.latency
        inputs = (self.ready[x] for x in values_in(expression))
        self.ready[value] = max(inputs, default=0) + latency
        return value

    def op(self, word: str, *operands: Value) -> Value:
        slow = word in ("mul", "madd", "msub", *_DIVIDER_WORDS)
        work = Work(arithmetic=1) if slow else Work(simple=1)
        return self.add(Op(word, operands[0].type, operands), work)

    def integer(self, word: str, type: Vector, *arguments: Argument, result: Vector) -> Value:
        """An instruction whose result is in a general register."""
        return self.add(Op(word, type, arguments), Work(overhead=1), result)

    def constant(self, number: int, type: Vector) -> Value:
        return self.add(Op("splat", type, (number,)), Work())

    def held(self, name: str, number: float) -> Value:
        """A scalar constant that is not a whole number."""
        dtype = self.scalar.dtype
        self.append(ir.Hold(name, dtype, number))
        self.append(ir.Bind(name, View(name, dtype, {})))
        return self.add(Load(name, "splat", self.scalar, 0), Work(loads=1))

    def load(self, name: str, offset: Number, type: Vector, lanes: int | None = None) -> Value:
        """A vector of neighbours, or with one lane a broadcast. Memory may change, so the value is
        not numbered."""
        form: ir.Form = "splat" if lanes == 1 or not type.width else "vector"
        load = Load(name, form, type, offset, None if form == "splat" else lanes)
        view = View(name, type.dtype, {}, offset if isinstance(offset, int) else 0)
        value = self.add(load, self.machine.read_work(view, form, type, load.lanes))
        del self.values[load]
        self.forgotten += 1
        return value

    def write(self, name: str, offset: Number, value: Value, lanes: int) -> None:
        """Store its first lanes."""
        value = self.fitted(value, self.scalar) if lanes == 1 else value
        form: ir.Form = "vector" if value.type.width else "splat"
        plain = ir.Epilogue("add", None, (), 0, form, form)
        self.store(value, View(name, value.type.dtype, {}), plain, offset, lanes, bound=name)

    @contextmanager
    def loop(self, counter: str, start: int, stop: Number, step: int) -> Iterator[Number]:
        """What is added meanwhile is the body of a loop."""
        with self.nested() as body:
            yield variable(counter)
        turns = len(range(start, stop if isinstance(stop, int) else TYPICAL_EXTENT, step))
        loop = ir.Loop(counter, start, stop, step, pinned(body.steps, self.pinned))
        self.append(loop, Work().plus(body.work.plus(LOOP_TURN), turns))

    @contextmanager
    def nested(self) -> Iterator[CostedBlock]:
        """What is added meanwhile goes into this other block, and then out of scope."""
        inner, outer = CostedBlock(self.machine), (self.steps, self.costs, dict(self.values))
        self.steps, self.costs = inner.steps, inner.costs
        yield inner
        self.forgotten += len(self.values) - len(outer[2])
        self.steps, self.costs, self.values = outer

    # Entries

    def fitted(self, value: Value, type: Vector) -> Value:
        """Its first lanes, in a narrower type. In a wider one, copies of its first lane."""
        if value.type == type:
            return value
        if type.width > value.type.width:
            scalar = self.fitted(value, self.scalar)
            return self.add(Op("splat", type, (scalar,)), Work(shuffles=1))
        if not type.width:
            return self.add(Op("lane", value.type, (value, 0)), Work(), type)
        return self.fitted(self.half("low", value), type)

    def lane(self, value: Value, lane: int, type: Vector) -> Value:
        """One lane of the value, in every lane of this type."""
        if lane:
            value = self.narrowed(value, max(lane + 1, type.lanes))
            value = self.shuffle(value, value, [lane] * value.type.lanes)
        else:
            value = self.fitted(value, self.scalar)
        return self.fitted(value, type)

    def entry(self, line: Line, index: int, vector: Vector, type: Vector) -> Entry:
        """An element of a line of such vectors."""
        chunk, place = divmod(index, self.holds(vector))
        value = line[chunk]
        assert value
        return tuple(self.lane(value, place * self.parts + n, type) for n in range(self.parts))

    def packed(self, entry: Entry) -> Value:
        """A value that starts with this element."""
        if len(entry) == 1:
            return entry[0]
        type = self.narrowest(Vector(self.scalar.dtype, min(self.machine.target.widths)), 1)
        real, imaginary = (self.fitted(part, type) for part in entry)
        return self.shuffle(real, imaginary, [n + n % 2 * type.lanes for n in range(type.lanes)])

    def total(self, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        middle = len(values) // 2
        return self.op("add", self.total(values[:middle]), self.total(values[middle:]))

    def one_over(self, value: Value) -> Value:
        return self.op("div", self.constant(1, value.type), value)

    def scaled(self, entry: Entry, factor: Value) -> Entry:
        return tuple(self.op("mul", part, self.fitted(factor, part.type)) for part in entry)

    def product(self, first: Entry, second: Entry) -> Entry:
        by_real = self.scaled(first, second[0])
        if len(first) == 1:
            return by_real
        real = self.op("msub", first[1], second[1], by_real[0])
        return real, self.op("madd", first[0], second[1], by_real[1])

    def magnitude(self, entry: Entry) -> Value:
        """A real element itself, or the greater size of a complex one's parts."""
        return entry[0] if len(entry) == 1 else self.op("max", *(self.op("abs", x) for x in entry))

    def inverted(self, entry: Entry) -> Entry:
        """The reciprocal of an element whose square is well within range."""
        if len(entry) == 1:
            return (self.one_over(entry[0]),)
        real, imaginary = entry
        square = self.op("madd", real, real, self.op("mul", imaginary, imaginary))
        return self.scaled((real, self.op("neg", imaginary)), self.one_over(square))

    # Lines

    def first(self, line: Line, length: int, vector: Vector) -> Line:
        """The start of a line of such vectors."""
        pairs = zip(line, self.pieces(length, vector), strict=False)
        return [value and self.fitted(value, piece.type) for value, piece in pairs]

    def times(self, entry: Entry, line: Line, conjugate: bool = False) -> Line:
        return self.plus([None] * len(line), entry, line, conjugate)

    def plus(
        self, line: Line, entry: Entry, other: Line, conjugate: bool = False, sign: int = 1
    ) -> Line:
        """The line, plus a multiple of another that is no shorter. `conjugate` is the entry's."""
        signs, result = (sign, -sign if conjugate else sign), []
        for total, value in zip(line, other, strict=False):
            for n, part in enumerate(entry if value else ()):
                assert value
                factor = self._times_i(value) if n else value
                type = (total or value).type
                factors = self.fitted(part, type), self.fitted(factor, type)
                if total or signs[n] < 0:
                    word = "madd" if signs[n] > 0 else "msub"
                    total = self.op(word, *factors, total or self.constant(0, type))
                else:
                    total = self.op("mul", *factors)
            result.append(total)
        return result

    def minus(self, line: Line, entry: Entry, other: Line, conjugate: bool = False) -> Line:
        return self.plus(line, entry, other, conjugate, sign=-1)

    def _times_i(self, value: Value) -> Value:
        lanes = range(value.type.lanes)
        signs = self.add(Op("build", value.type, tuple(n % 2 * 2 - 1 for n in lanes)), Work())
        return self.op("mul", self.shuffle(value, value, [n ^ 1 for n in lanes]), signs)

    def triangular(self, line: Line, index: int, real: Value, vector: Vector, upper: bool) -> Line:
        """With a real number at `index`, and zeros before it if `upper`, or else after it."""
        chunk, place = divmod(index, self.holds(vector))
        value = line[chunk]
        own = self.fitted(real, value.type if value else self.narrowest(vector, place + 1))
        if own.type.width:
            lanes, at = own.type.lanes, place * self.parts
            zero = self.constant(0, own.type)
            own = self.shuffle(zero, own, [n + lanes * (n == at) for n in range(lanes)])
            kept = range(at + self.parts, lanes) if upper else range(at)
            order = [n + lanes * (n in kept) for n in range(lanes)]
            own = self.shuffle(own, value or zero, order)
        before, after = line[:chunk], line[chunk + 1 :]
        if upper:
            return [*[None] * len(before), own, *after]
        return [*before, own, *[None] * len(after)]

    # Cost

    def finished(self) -> tuple[ir.Block, float]:
        """The steps whose results are used, and their cycles."""
        needed: set[Value] = set()
        kept, work, divisions = list[ir.Step](), Work(), 0
        for step, cost in zip(self.steps[::-1], self.costs[::-1], strict=True):
            is_real = isinstance(step, ir.Define) and step.value.type.dtype.kind == "float"
            if isinstance(step, ir.Define) and is_real and step.value not in needed:
                continue
            kept.append(step)
            work = work.plus(cost)
            for inner in ir.walk((step,)):
                if isinstance(inner, ir.Define):
                    needed.update(values_in(x := inner.expression))
                    divisions += isinstance(x, Op) and x.word in _DIVIDER_WORDS
                elif isinstance(inner, ir.StoreValue):
                    needed.add(inner.value)
                elif isinstance(inner, ir.Rarely):
                    needed.update(x for test in inner.conditions for x in values_in(test))
        block = pinned(kept[::-1], self.pinned)
        cpu = self.machine.cpu.at(max((x.type.width for x in needed), default=0))
        work = work.plus(SPILL, max(0, most_alive(block) - self.machine.target.registers))
        latency = max((self.ready[x] for x in needed), default=0)
        return block, max(work.cycles(cpu, latency), divisions * cpu.division_cycles)
