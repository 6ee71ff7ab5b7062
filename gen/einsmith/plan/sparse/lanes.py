"""Run the vectors of a sparse product along a letter that its sparse inputs lack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from einsmith.plan.ir.loops import repeat
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Parameter, parameters
from einsmith.plan.ir.steps import Block, Epilogue, Form, SplitLoop, StoreValue, Value, Vector
from einsmith.plan.machine.cost import Work
from einsmith.plan.machine.machine import Machine


class Piece(NamedTuple):
    """One vector of a strip."""

    offset: int
    type: Vector
    used: Number | None = None  # lanes, if not all


Strip = tuple[Piece, ...]


@dataclass(frozen=True)
class Lanes:
    problem: Problem
    machine: Machine
    letter: str | None
    vector: Vector
    streams: bool = False  # whether whole vectors are stored past the caches
    _works: dict[tuple[int | None, Vector, Number | None], Work] = field(
        default_factory=dict, init=False
    )

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters(vector=str(self.vector), along=self.letter)

    @property
    def latency(self) -> float:
        return self.machine.target.latency if self.vector.dtype.kind in ("float", "complex") else 1

    @cached_property
    def splat_work(self) -> Work:
        return self.machine.read_work(View("", self.vector.dtype, {}), "splat", self.vector, None)

    def is_long(self, rows: int) -> bool:
        """Whether so many rows along the letter may be too much for the nearer caches."""
        runs = self.letter is not None and self.letter == self.problem.innermost
        return (
            runs
            and self.problem.capacity([self.letter or ""]) * rows * self.vector.dtype.size
            > self.machine.cpu.spmm_cached_bytes
            and self.problem.capacity([self.letter or ""]) > 32 * self.vector.lanes
        )

    def form(self, index: int, type: Vector) -> Form:
        return self.machine.read_form(self.problem.inputs[index], self.letter, type)

    def stride(self, index: int) -> Number:
        return self.problem.inputs[index].strides.get(self.letter or "", 0)

    def epilogue(self, type: Vector) -> Epilogue:
        return self.machine.epilogue(self.problem, self.letter, type.width)

    def store(self, name: str, value: Value, piece: Piece) -> StoreValue:
        """Store a piece of the row at which the bound output starts."""
        stride = self.problem.output.strides.get(self.letter or "", 1)
        epilogue = self.epilogue(piece.type)
        if self.problem.resumes:  # the sum started from the old output
            epilogue = replace(epilogue, accumulate=0)
        if self.streams and piece.type == self.vector and piece.used is None:
            epilogue = replace(epilogue, write="stream")
        place, cell = piece.offset * stride, (0, piece.offset)
        return StoreValue(name, value, epilogue, place, piece.used, stride, cell)

    def store_work(self, piece: Piece) -> Work:
        if (key := (None, piece.type, piece.used)) not in self._works:
            self._works[key] = self._store_work(piece)
        return self._works[key]

    def _store_work(self, piece: Piece) -> Work:
        machine, output, epilogue = self.machine, self.problem.output, self.epilogue(piece.type)
        work = machine.write_work(output, epilogue.write, piece.type, piece.used)
        if epilogue.accumulate != 0:
            old = machine.read_work(output, epilogue.read, piece.type, piece.used)
            work = work.plus(old).plus(Work(simple=1))
        return work.plus(machine.epilogue_work(epilogue, piece.type.width, piece.used))

    def read_work(self, index: int, piece: Piece) -> Work:
        if (key := (index, piece.type, piece.used)) not in self._works:
            view, form = self.problem.inputs[index], self.form(index, piece.type)
            self._works[key] = self.machine.read_work(view, form, piece.type, piece.used)
        return self._works[key]

    @cached_property
    def counts_at_run_time(self) -> bool:
        epilogue = self.epilogue(self.vector)
        forms = [epilogue.write, *(tap.form for tap in epilogue.epilogue_operands)]
        return "lanes" not in forms + [epilogue.read] * (epilogue.accumulate != 0)

    def whole(self, count: int) -> Strip:
        return tuple(Piece(n * self.vector.lanes, self.vector) for n in range(count))

    def strip(self, length: int) -> Strip:
        """Whole vectors, and then the narrowest one that holds what is left."""
        count, left = divmod(length, self.vector.lanes)
        if not left:
            return self.whole(count)
        output, last = self.problem.output, Vector(self.vector.dtype)
        if left > 1:
            last = [v for v in self.machine.vectors(self.problem) if v.lanes >= left][-1]
        spare = last.lanes == left or (output.padded >= last.lanes and self._reads_padding)
        return (*self.whole(count), Piece(length - left, last, None if spare else left))

    @property
    def _reads_padding(self) -> bool:
        views = (*self.problem.inputs, *self.problem.epilogue_operands)
        return all(v.padded or self.letter not in v.strides for v in views)

    def runs(self, extent: int, width: int) -> Iterator[tuple[int, int, Strip]]:
        """A fixed extent as strips of about `width` vectors: each kind's start and count."""
        across = width * self.vector.lanes
        count, left = divmod(extent, across)
        if count and 0 < left <= self.vector.lanes // 2 and count < 3:
            count, left = count - 1, left + across  # a sliver goes along with the strip before
        if count:
            yield 0, count, self.whole(width)
        if left:
            yield count * across, 1, self.strip(left)

    def cover(self, here: Problem, width: int, body: Callable[[Problem, Strip], Block]) -> Block:
        """`body` for each strip, given the problem that starts there."""
        letter, lanes = self.letter, self.vector.lanes
        if letter is None:
            return body(here, self.whole(1))
        extent, counter = here.extents[letter], here.fresh(f"i_{letter}")
        if isinstance(extent, int):
            steps: Block = ()
            for start, count, strip in self.runs(extent, width):

                def one(index: Number, strip: Strip = strip) -> Block:
                    return body(here.at({letter: index}), strip)

                steps += repeat(counter, start, count, width * lanes, one)
            return steps
        inner = here.at({letter: variable(counter)})
        widths = dict.fromkeys([width, 1])
        bodies = [(n * lanes, body(inner, self.whole(n))) for n in widths]
        rest: Block = ()
        if lanes > 1 and self.counts_at_run_time:
            rest = body(inner, (Piece(0, self.vector, extent - variable(counter)),))
        elif lanes > 1:
            bodies.append((1, body(inner, (Piece(0, Vector(self.vector.dtype)),))))
        return (SplitLoop(counter, extent, tuple(bodies), rest),)


def choices(problem: Problem, machine: Machine, letters: list[str]) -> Iterator[Lanes]:
    """The best vector along each of `letters` that the inputs run along, and else scalars."""
    found = False
    for letter in letters:
        extent = problem.bound(letter) or 1 << 30
        vectors = [v for v in machine.vectors(problem) if machine.has("sub", v)]
        for vector in [v for v in vectors if v.lanes < 2 * extent or v is vectors[-1]][:1]:
            read = (*problem.inputs, *[problem.output] * (problem.resumes or machine.small))
            if all(machine.read_form(v, letter, vector) != "lanes" for v in read):
                found |= letter == problem.innermost
                yield Lanes(problem, machine, letter, vector)
    if not found:
        last = problem.innermost if problem.innermost in letters else None
        yield Lanes(problem, machine, last or next(reversed(letters), None), Vector(problem.work))
