"""A plan's steps: plain data, which emit turns into m4 calls one for one."""

from __future__ import annotations

import hashlib
import sys
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from einsmith.model.dtypes import Dtype, Scalar
from einsmith.plan.ir.numbers import Number, is_multiple
from einsmith.plan.ir.problem import EpilogueOp, Problem, View

# How a value reaches memory; templates/kernel/access.m4 describes each.
Form = Literal["splat", "vector", "stored", "stream", "resize", "pack", "zip", "lanes"]


class Vector(NamedTuple):
    """A register's type. One with no width is a plain scalar."""

    dtype: Dtype
    width: int = 0  # bytes

    @property
    def lanes(self) -> int:
        return max(1, self.width // self.dtype.size)

    @property
    def block(self) -> int:
        """The lanes in 16 bytes, within which shuffles are cheap."""
        return 16 // self.dtype.size

    @property
    def half(self) -> Vector:
        return Vector(self.dtype, self.width // 2)

    def __str__(self) -> str:
        return f"{self.dtype}x{self.lanes}" if self.width else str(self.dtype)


# Control


@dataclass(frozen=True)
class Scope:
    body: Block


@dataclass(frozen=True)
class Loop:
    counter: str
    start: Number
    stop: Number
    step: Number
    body: Block
    parallel: bool = False
    unroll: int = 0  # turns that the compiler is to make one; 0 leaves that to it


@dataclass(frozen=True)
class SplitLoop:
    """Cover `0 .. stop` with each rung while its step fits; `rest` runs if any is left."""

    counter: str
    stop: Number
    bodies: tuple[tuple[int, Block], ...]
    rest: Block = ()
    # If given, a rung is taken only when just its step is left, or at least this much for each.
    reserves: tuple[int, ...] = ()
    unroll: int = 0  # as for a Loop, of the first rung

    def needed(self) -> SplitLoop:
        """Without what follows a rung that leaves nothing, since gcc warns of such dead loops."""
        sizes = [size for size, _ in self.bodies]
        for count, size in enumerate(() if self.reserves else sizes, 1):
            if all(is_multiple(number, size) for number in (self.stop, *sizes[:count])):
                return replace(self, bodies=self.bodies[:count], rest=())
        return self


@dataclass(frozen=True)
class Test:
    """A comparison of two numbers. `product_reaches` is `at_least` where the left may overflow."""

    relation: Literal["at_least", "equal", "divides", "aligns", "product_reaches"]
    left: Number
    right: Number


@dataclass(frozen=True)
class Branch:
    """`body` if every test holds, else `otherwise`."""

    tests: tuple[Test, ...]
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class WhenZero:
    """`body` if the element at which a view starts is 0, else `otherwise`."""

    view: View
    body: Block
    otherwise: Block


@dataclass(frozen=True)
class Streaming:
    """If `pointer` is aligned for the vector, run `body`, fence its stores and return."""

    pointer: str
    vector: Vector
    body: Block


@dataclass(frozen=True)
class Let:
    name: str
    function: Literal["smaller", "larger", "quotient"]
    left: Number
    right: Number


@dataclass(frozen=True)
class Index:
    """Declare `name` as `bias`, plus multiples of the elements at which these views start."""

    name: str
    terms: tuple[tuple[View, int], ...]
    bias: Number


@dataclass(frozen=True)
class CheckIndex:
    """Return an error unless such a sum is at least `least` and at most `most`."""

    terms: tuple[tuple[View, int], ...]
    least: Number
    most: Number


@dataclass(frozen=True)
class Scratch:
    name: str
    dtype: Dtype
    count: int


@dataclass(frozen=True)
class Alias:
    """Declare `name` as another name for scratch whose contents are no longer needed."""

    name: str
    scratch: Scratch


@dataclass(frozen=True)
class Hold:
    """Declare `name` as an array of one number, or of one parameter, so that a view can read it."""

    name: str
    dtype: Dtype
    value: Scalar | str


@dataclass(frozen=True, eq=False)
class Data:
    """A read-only array of the library."""

    dtype: Dtype
    bits: array[int]  # of each element, or of each part of a complex one

    @property
    def bytes(self) -> int:
        return len(self.bits) * self.bits.itemsize

    @cached_property
    def name(self) -> str:
        """The same for the same contents, on any machine."""
        bits = self.bits
        if sys.byteorder == "big":
            bits = bits[:]
            bits.byteswap()
        return f"data_{self.dtype}_{hashlib.sha256(bits).hexdigest()[:16]}"


@dataclass(frozen=True)
class Constant:
    """Declare `name` as a pointer to data."""

    name: str
    data: Data


@dataclass(frozen=True)
class Fetch:
    """Declare `name` as an element of a Constant that holds indices."""

    name: str
    table: str
    index: Number


@dataclass(frozen=True)
class Prefetch:
    view: View


@dataclass(frozen=True)
class Return:
    pass


@dataclass(frozen=True)
class Driver:
    """The body of the cache-blocked product in templates/kernel/blocked.m4."""

    plain_a: bool  # whether strips can read it where it lies
    plain_b: bool
    work: Dtype
    pack_a: Routine | None  # none if it is always read in place
    pack_b: Routine
    strips: tuple[Routine, ...]  # for one vector of columns, two, and so on
    lanes: int
    block_rows: int
    block_depth: int
    stack_elements: int  # of packed b
    heap_elements: int  # 0 forbids the heap
    parallel_work: int  # multiply-adds from which threads pay; 0 forbids them


@dataclass(frozen=True, eq=False)
class Routine:
    """A function that kernels share. Within a library and target, its name says what it is."""

    name: str
    inputs: tuple[tuple[str, Dtype], ...]
    output: tuple[str, Dtype]
    numbers: tuple[str, ...]
    body: Block
    note: str
    written: frozenset[str] = frozenset()  # those of `inputs` that it also writes


@dataclass(frozen=True)
class Invoke:
    routine: Routine
    views: tuple[View, ...]
    numbers: tuple[Number, ...]


# Tiles


@dataclass(frozen=True)
class Bind:
    """Declare `name` as a pointer to where a view starts."""

    name: str
    view: View
    writable: bool = False
    concealed: bool = False  # from the compiler, which must then read memory


@dataclass(frozen=True)
class OperandLoad:
    """One input of a tile, and its strides; None where it does not move."""

    name: str
    form: Form
    row: Number | None
    column: Number | None
    step: Number | None
    lane: Number
    whole: bool
    packed: bool

    def values(self, rows: int, columns: int) -> int:
        """How many it gives a tile at each step."""
        return (1 if self.row is None else rows) * (1 if self.column is None else columns)


class Bias(NamedTuple):
    """One feed's bytes have their top bit flipped, to suit `group`. See kernel/bias.m4."""

    load: int
    group: Dtype


class ByLane(NamedTuple):
    """A splat feed that is read a vector at a time. See kernel/by_lane.m4."""

    load: int
    form: Form
    along: Literal["step", "row"]
    covered: int  # how many of the tile's rows, or of its terms as written, are read so


class Column(NamedTuple):
    offset: Number
    home: int  # where it would be if it did not overlap the one before
    width: int  # bytes, or 0 for a scalar
    used: Number | None = None  # lanes, if not all


@dataclass(frozen=True)
class Term:
    """One step of a tile's sum."""

    position: Number
    split: int = 0
    first: bool = False
    count: Number | None = None
    overrun: bool = False
    pad: bool = False
    settle: bool = False
    as_written: bool = False


@dataclass(frozen=True)
class EpilogueOperand:
    """One input of a Finish, and its strides; None where it does not move."""

    name: str
    form: Form
    dtype: Dtype  # of its lanes
    row: Number | None
    lane: Number | None


@dataclass(frozen=True)
class Epilogue:
    """What happens to a finished sum on its way to the output."""

    reduction: str
    divisor: Number | None
    accumulate: Number
    read: Form
    write: Form
    epilogue_ops: tuple[tuple[EpilogueOp, tuple[EpilogueOperand, ...]], ...] = ()

    @property
    def epilogue_operands(self) -> list[EpilogueOperand]:
        return [tap for _, epilogue_operands in self.epilogue_ops for tap in epilogue_operands]


@dataclass(frozen=True)
class StoreTile:
    """Write a tile's accumulators as they stand."""

    epilogue: Epilogue
    row: Number | None
    column: Number | None
    whole: bool
    overrun: bool
    writes: bool = True  # if not, the old output just joins them


@dataclass(frozen=True)
class Tile:
    """See templates/kernel/tile.m4."""

    operation: str
    reduction: str
    work: Dtype
    term: Dtype
    accumulator: Dtype
    fused: bool
    rows: int
    columns: tuple[Column, ...]
    splits: int
    parts: int
    by_column: bool
    crowded: bool
    loads: tuple[OperandLoad, ...]
    starts_neutral: bool
    body: Block  # binds, loops and terms
    finish: Block  # a store, or the wires of a fold
    bias: Bias | None = None
    by_lane: ByLane | None = None
    keeps_sign: bool = False  # it starts from -0, which leaves even a first term of -0 as it is


# Wirings


class Value(NamedTuple):
    name: str
    type: Vector


@dataclass(frozen=True)
class Read:
    value: Value
    source: str
    form: Form
    index: Number
    count: Number | None = None
    kept: bool = False  # in a register, for several uses


@dataclass(frozen=True)
class Repeat:
    value: Value
    source: str
    size: int  # bytes
    index: Number


@dataclass(frozen=True)
class Instruction:
    """A vocabulary word on earlier values. `indices` are a shuffle's."""

    value: Value
    word: str
    type: Vector
    operands: tuple[Value, ...]
    indices: tuple[int, ...] = ()


@dataclass(frozen=True)
class Clear:
    """Declare a value that is 0 until an Update changes it."""

    value: Value


@dataclass(frozen=True)
class Update:
    value: Value
    word: str  # empty for a copy of the one operand
    operands: tuple[Value, ...]
    declares: bool = False


@dataclass(frozen=True)
class Fence:
    """Order the stores that went past the caches before all later ones."""

    vector: Vector


@dataclass(frozen=True)
class StoreValue:
    """Write a value to the output."""

    name: str
    value: Value
    epilogue: Epilogue
    index: Number
    count: Number | None
    stride: Number = 1
    cell: tuple[int, int] = (0, 0)  # its row and first lane, by which taps are read


class Deferred(ABC):
    """Stands in a block for steps that are not made yet, since most candidates are never chosen.

    A subclass is a frozen dataclass with all that its steps depend on.
    """

    @abstractmethod
    def outline(self) -> Block:
        """The steps, among which may be further deferred ones."""

    def steps(self) -> Block:
        return expanded(self.outline())


Step = (
    Scope | Loop | SplitLoop | Branch | WhenZero | Streaming | Return | Driver | Invoke
    | Let | Index | CheckIndex | Fetch | Scratch | Alias | Hold | Constant | Prefetch | Fence
    | Bind | Tile | Term | StoreTile | Read | Repeat | Instruction | Clear | Update | StoreValue
    | Deferred
)  # fmt: skip
Block = tuple[Step, ...]


def expanded(block: Block) -> Block:
    """The block with nothing deferred."""
    steps: list[Step] = []
    for step in block:
        if isinstance(step, Deferred):
            steps += step.steps()
        else:
            steps.append(with_blocks(step, expanded))
    return tuple(steps)


def with_blocks(step: Step, change: Callable[[Block], Block]) -> Step:
    """The step with `change` made to each block that it controls. A tile is left as it is."""
    if isinstance(step, Scope | Loop | Streaming):
        return replace(step, body=change(step.body))
    if isinstance(step, Branch | WhenZero):
        return replace(step, body=change(step.body), otherwise=change(step.otherwise))
    if isinstance(step, SplitLoop):
        bodies = tuple((size, change(body)) for size, body in step.bodies)
        return replace(step, bodies=bodies, rest=change(step.rest))
    return step


def output_binds(problem: Problem) -> Block:
    """What an epilogue names: the output, and the inputs of the finishes."""
    epilogue_operands = (Bind(f"tap{n}", view) for n, view in enumerate(problem.epilogue_operands))
    # A compiler that knows scratch to lie apart would hoist the inputs out of the loop, and spill.
    looped = problem.output.scratch and not isinstance(problem.output.offset, int)
    return (Bind("out", problem.output, writable=True, concealed=looped), *epilogue_operands)


def blocks_of(step: Step) -> tuple[Block, ...]:
    match step:
        case Scope() | Loop() | Streaming():
            return (step.body,)
        case SplitLoop():
            return (*(body for _, body in step.bodies), step.rest)
        case Branch() | WhenZero():
            return (step.body, step.otherwise)
        case Tile():
            return (step.body, step.finish)
    return ()


def walk(block: Block) -> Iterator[Step]:
    for step in block:
        yield step
        for inner in blocks_of(step):
            yield from walk(inner)


def routines_of(step: Step) -> tuple[Routine, ...]:
    match step:
        case Invoke():
            return (step.routine,)
        case Driver():
            return (*filter(None, [step.pack_a]), step.pack_b, *step.strips)
    return ()


def routines(blocks: Iterable[Block]) -> list[Routine]:
    """The routines that these blocks call, directly or not, callees first."""
    found: dict[str, Routine] = {}

    def visit(block: Block) -> None:
        for routine in (r for step in walk(block) for r in routines_of(step)):
            if routine.name not in found:
                visit(routine.body)
                found[routine.name] = routine

    for block in blocks:
        visit(block)
    return list(found.values())


def weight(body: Block) -> int:
    """Roughly the statements in a body, which is what compiling it costs."""
    total = 0
    for step in walk(body):
        total += 1
        if isinstance(step, Tile):
            total += step.rows * len(step.columns) * (2 + sum(1 for _ in walk(step.body)))
    return total + 10
