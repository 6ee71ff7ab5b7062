"""A builder of steps, in which an algorithm reads much as it would on paper.

The body of `for i in code.loop(...)` runs once while planning, and becomes that of a C loop.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec

from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import BOOL, I32, I64
from einsmith.plan.factor.job import Matrix
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, terms, variable
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.simplify import simplified
from einsmith.plan.ir.steps import Test, Value, Vector
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.targets.target import SCRATCH_BYTES

INDEX = Vector(I32)


def at_least(left: Number, right: Number) -> Test:
    return Test("at_least", left, right)


def holds(truth: Value) -> Test:
    return at_least(variable(truth.name), 1)


def fails(truth: Value) -> Test:
    return at_least(0, variable(truth.name))


@dataclass
class Code:
    solve: Solver
    shares: bool  # whether a `routine` becomes a C function, or is written in place
    threads: bool = False  # whether its large products may start some
    steps: list[ir.Step] = field(default_factory=list)
    written: set[str] = field(default_factory=set)  # the pointers that it stores through
    _anchors: list[ir.Bind] = field(default_factory=list)  # those in scope
    _names: Counter[str] = field(default_factory=Counter)

    @property
    def machine(self) -> Machine:
        return self.solve.machine

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"

    # Control

    @contextmanager
    def _nested(self) -> Iterator[list[ir.Step]]:
        outer, anchors = self.steps, self._anchors
        self.steps, self._anchors = [], list(anchors)
        yield self.steps
        self.steps, self._anchors = outer, anchors

    @contextmanager
    def when(self, *tests: Test) -> Iterator[None]:
        """With no tests, this is just a scope."""
        with self._nested() as body:
            yield
        self.steps += branch(tests, (ir.Scope(tuple(body)),))

    def loop(self, stem: str, start: Number, stop: Number, step: int = 1) -> Iterator[Number]:
        length = stop - start
        if isinstance(length, int) and length <= step:
            yield from [start] * (length > 0)
            return
        counter = self.name(stem)
        with self._nested() as body:
            yield variable(counter)
        self.steps.append(ir.Loop(counter, start, stop, step, tuple(body)))

    def pieces(
        self, stem: str, count: Number, sizes: Sequence[int]
    ) -> Iterator[tuple[Number, int]]:
        """Cover `count` with pieces of these sizes, which fall to 1: each one's start and size."""
        whole = self.floor(count, sizes[0])
        yield from ((i, sizes[0]) for i in self.loop(stem, 0, whole, sizes[0]))
        if isinstance(rest := count - whole, int):
            if rest:
                yield from ((whole + i, size) for i, size in self.pieces(stem, rest, sizes[1:]))
            return
        # These count from 0, since gcc would warn of one that went on from `whole` and never ran.
        counter, bodies = self.name(stem), []
        for size in sizes[1:]:
            with self._nested() as body:
                yield whole + variable(counter), size
            bodies.append((size, tuple(body)))
        self.steps.append(ir.SplitLoop(counter, rest, tuple(bodies)))

    def growing_pieces(
        self, stem: str, count: Number, sizes: Sequence[int]
    ) -> Iterator[tuple[Number, int]]:
        """The same with the smallest first. Each size must divide the one before it."""
        stops = [count, *(count - self.floor(count, size) for size in sizes[:-1])]
        starts = [*stops[1:], 0]
        for size, start, stop in reversed(list(zip(sizes, starts, stops, strict=True))):
            yield from ((i, size) for i in self.loop(stem, start, stop, size))

    def blocks(self, stem: str, count: Number, size: int | None) -> Iterator[tuple[Number, Number]]:
        """The start and stop of each block, none of them empty. With no size, one has it all."""
        if size is None:
            with self.when(at_least(count, 1)):
                yield 0, count
            return
        divides = isinstance(count, int) and count % size == 0
        for start in self.loop(stem, 0, count, size):
            yield start, start + (size if divides else self.smaller(count - start, size))

    # Indices. A quotient is wrong for a negative one.

    def _let(
        self, function: Literal["smaller", "quotient"], left: Number, right: Number, stem: str
    ) -> Number:
        self.steps.append(let := ir.Let(self.name(stem), function, left, right))
        return variable(let.name)

    def smaller(self, left: Number, right: Number) -> Number:
        if isinstance(excess := left - right, int):
            return right if excess > 0 else left
        return self._let("smaller", left, right, "least")

    def quotient(self, number: Number, divisor: int) -> Number:
        if isinstance(number, int):
            return number // divisor
        return number if divisor == 1 else self._let("quotient", number, divisor, "whole")

    def floor(self, number: Number, multiple: int) -> Number:
        return self.quotient(number, multiple) * multiple

    def vectors(self, count: Number, vector: Vector) -> Number:
        """How many it takes to hold so many elements."""
        return self.quotient(count + vector.lanes - 1, vector.lanes)

    def number(self, index: Value) -> Number:
        """An INDEX as it is now."""
        return self._let("smaller", variable(index.name), variable(index.name), "index")

    def index(self, number: Number) -> Value:
        return self.define(ir.Op("cast", INDEX, ("i64", number)))

    # Values

    def define(self, expression: ir.Load | ir.Op, type: Vector | None = None) -> Value:
        value = Value(self.name("x"), type or expression.type)
        self.steps.append(ir.Define(value, expression))
        return value

    def op(self, word: str, first: Value, *others: Value | Number) -> Value:
        if word == "conj" and first.type.dtype.kind != "complex":
            return first
        result = Vector(BOOL) if word in COMPARISONS else first.type
        return self.define(ir.Op(word, first.type, (first, *others)), result)

    def variable(self, stem: str, first: Value) -> Value:
        value = Value(self.name(stem), first.type)
        self.steps.append(ir.Update(value, first, declares=True))
        return value

    def assign(self, target: Value, value: ir.Expression) -> None:
        self.steps.append(ir.Update(target, value))

    def update(self, target: Value, word: str, *others: Value | Number) -> None:
        """`target = word(others..., target)`, as suits a multiply-add."""
        self.assign(target, ir.Op(word, target.type, (*others, target)))

    def where(self, truth: Value, chosen: Value, otherwise: Value) -> Value:
        return self.define(ir.Op("unless_zero", chosen.type, ("bool", truth, chosen, otherwise)))

    def converted(self, scalar: Value, type: Vector) -> Value:
        """A scalar as another dtype, and in every lane. A complex one gives its real part."""
        if scalar.type.dtype != type.dtype:
            scalar = self.define(ir.Op("cast", Vector(type.dtype), (str(scalar.type), scalar)))
        return self.define(ir.Op("splat", type, (scalar,))) if type.width else scalar

    def constant(self, number: float, type: Vector) -> Value:
        if isinstance(number, int):
            whole = self.define(ir.Op("cast", Vector(type.dtype), ("i32", number)))
            return self.converted(whole, type)
        self.steps.append(hold := ir.Hold(self.name("constant"), type.dtype, number))
        return self.splat(Matrix(View(hold.name, type.dtype, {}), 0, 0), type)

    def first_lane(self, vector: Value) -> Value:
        return self.define(ir.Op("lane", vector.type, (vector, 0)), Vector(vector.type.dtype))

    def parts(self, scalar: Value) -> list[Value]:
        """A real number itself, or the two parts of a complex one."""
        real = Vector(scalar.type.dtype.part)
        both = [scalar] if scalar.type == real else [scalar, self.op("imag_part", scalar)]
        return [self.converted(x, real) for x in both]

    def magnitude(self, scalar: Value) -> Value:
        """|re| + |im|, which is 0 only for 0, and NaN if either part is."""
        # The word "abs" of a scalar may go by way of the integer registers.
        pairs = ((x, self.op("neg", x)) for x in self.parts(scalar))
        first, *others = (self.where(self.op("gt", *pair), *pair) for pair in pairs)
        return self.op("add", first, *others) if others else first

    def spliced(self, left: Value, lane: Number, middle: Value, right: Value) -> Value:
        """One lane of `middle`, between the lower lanes of `left` and the higher of `right`."""
        if not left.type.width:
            return middle
        return self.op("pad", left, lane, self.op("pad", middle, lane + 1, right))

    # Memory. A matrix stands for its first element.

    def anchor(self, matrix: Matrix, writable: bool = False) -> None:
        """Declare a pointer to it, from which the elements near it have short subscripts."""
        self._anchors.append(ir.Bind(self.name("anchor"), matrix.view, writable))
        self.steps.append(self._anchors[-1])

    def _place(self, matrix: Matrix, writable: bool = False) -> tuple[str, Number]:
        view = matrix.view
        own = (x for x in self._anchors[::-1] if x.view.pointer == view.pointer)
        places = [(x.name, view.offset - x.view.offset) for x in own if x.writable or not writable]
        if not places:
            self.anchor(matrix, writable)
            return self._anchors[-1].name, 0
        return min(places, key=lambda place: sum(len(names) for names, _ in terms(place[1])))

    def load(self, matrix: Matrix, vector: Vector | None = None, pinned: bool = False) -> Value:
        """Its first element, or a vector along its first row."""
        vector = vector or Vector(matrix.view.dtype)
        value = self.splat(matrix, vector, "vector" if vector.width else "splat")
        if pinned and vector.width and self.machine.has("keep", vector):
            last = self.steps[-1]
            assert isinstance(last, ir.Define)
            self.steps[-1] = replace(last, pinned=True)
        return value

    def splat(self, matrix: Matrix, vector: Vector, form: ir.Form = "splat") -> Value:
        anchor, offset = self._place(matrix)
        return self.define(ir.Load(anchor, form, vector, offset))

    def store(self, matrix: Matrix, value: Value) -> None:
        anchor, offset = self._place(matrix, writable=True)
        form: ir.Form = "vector" if value.type.width else "splat"
        plain = ir.Epilogue("add", None, (), 0, form, form)
        self.steps.append(ir.StoreValue(value.name, value, plain, offset, None, output=anchor))
        self.written.add(matrix.view.pointer)

    def concealed(self, index: Value) -> Value:
        """A copy of an INDEX, whose origin the compiler cannot see."""
        copy = self.variable("concealed", index)
        self.steps.append(ir.Op("conceal", Vector(I64), (copy,)))
        return copy

    def as_written(self) -> None:
        """Keep the compiler from vectorising the loop, or making a call of it."""
        self.steps.append(ir.AS_WRITTEN)


Parameters = ParamSpec("Parameters")
Writer = Callable[Concatenate[Code, Parameters], None]


def routine(name: str, note: str) -> Callable[[Writer[Parameters]], Writer[Parameters]]:
    """Make a function's code a C function of the library, wherever the Code `shares`.

    Its positional arguments choose a variant, and are part of the name. Those with keywords are
    matrices, of which the last is written, and numbers. A fixed number is built in, unless size
    matters.
    """

    def decorate(write: Writer[Parameters]) -> Writer[Parameters]:
        @wraps(write)
        def call(code: Code, /, *variant: Parameters.args, **given: Parameters.kwargs) -> None:
            if code.shares:
                _invoke(code, name, note, write, variant, given)
                return
            with code.when():
                write(code, *variant, **given)

        return call

    return decorate


def _invoke(
    code: Code,
    stem: str,
    note: str,
    write: Callable[..., None],
    variant: Sequence[object],
    given: dict[str, Any],
) -> None:
    machine = code.machine
    words = [stem, *(str(x).lower() for x in variant)]
    numbers: dict[str, Number] = {}
    views: dict[str, View] = {}

    def formal(name: str, actual: Number) -> Number:
        if isinstance(actual, int) and not machine.small:
            words.append(str(actual).replace("-", "m"))
            return actual
        words.append("n")
        numbers[name] = actual
        return variable(name)

    formals: dict[str, Matrix | Number] = {}
    for name, x in given.items():
        if isinstance(x, Matrix):
            views[f"p_{name}"] = x.view
            strides = formal(f"{name}_i", x.row), formal(f"{name}_j", x.column)
            formals[name] = Matrix(View(f"p_{name}", x.view.dtype, {}), *strides)
        else:
            formals[name] = formal(name, x)
    *inputs, output = ((pointer, view.dtype) for pointer, view in views.items())
    words += [str(output[1]), *["small"] * machine.small, *["exact"] * machine.reproducible]
    words += ["threads"] * code.threads
    name = "_".join(words) + f"_in_{machine.scratch}" * (machine.scratch != SCRATCH_BYTES)
    if name not in machine.routines:
        write(inner := Code(code.solve, True, code.threads), *variant, **formals)
        body, written = simplified(tuple(inner.steps)), frozenset(inner.written | {output[0]})
        machine.routines[name] = ir.Routine(
            name, tuple(inputs), output, tuple(numbers), body, note, written
        )
    made = machine.routines[name]
    code.steps.append(ir.Invoke(made, tuple(views.values()), tuple(numbers.values())))
    code.written |= {views[pointer].pointer for pointer in made.written}
