"""The lowest IR: the loops, declarations and instructions of a schedule, which emit prints."""

from __future__ import annotations

import hashlib
import math
import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from einsmith.model.dtypes import I64, Dtype, Scalar
from einsmith.model.sizes import Size
from einsmith.plan.ir.driver import BlockStep, SharedDriver
from einsmith.plan.ir.names import OUTPUT, epilogue_operand_name
from einsmith.plan.ir.numbers import Number, ceil_div, is_multiple
from einsmith.plan.ir.problem import EpilogueOp, Problem, View

# The ways to load or store a value; templates/kernel/access.m4 describes each.
Form = Literal[
    "splat", "splat_real", "splat_imag", "repeat8", "repeat16", "repeat32",
    "vector", "stored", "stream", "resize", "pack", "zip", "lanes",
]  # fmt: skip


class Vector(NamedTuple):
    """A register's type. One with no width is a plain scalar."""

    dtype: Dtype
    width: int = 0  # bytes

    @property
    def lanes(self) -> int:
        return self.width // self.dtype.size or 1

    @property
    def block(self) -> int:
        """The lanes in 16 bytes, within which shuffles are cheap."""
        return 16 // self.dtype.size

    @property
    def half(self) -> Vector:
        return Vector(self.dtype, self.width // 2)

    def __str__(self) -> str:
        return f"{self.dtype.name}x{self.lanes}" if self.width else self.dtype.name


# Control


@dataclass(frozen=True)
class Scope:
    body: Block


@dataclass(frozen=True)
class Loop:
    counter: str
    start: Number
    stop: Number
    step: Number  # or 0, if the body ends with an Advance
    body: Block
    parallel: bool = False  # if so, it starts from 0 and is the whole body of a routine
    unroll: int = 0  # the factor that the compiler is asked for; 0 leaves that to it


@dataclass(frozen=True)
class Advance:
    """Add to a Cursor, or to the counter of a loop whose step differs from turn to turn. The
    compiler has to do so just here."""

    name: str
    step: Number


@dataclass(frozen=True)
class Cursor:
    """Declare an address that may Advance, even past the end of its array, so long as nothing uses
    it there. The compiler cannot see where it came from, and so addresses by it as written."""

    name: str
    view: View
    writable: bool = False
    fixed: bool = False  # it never advances, so it is a pointer, which gcc indexes better


@dataclass(frozen=True)
class SplitLoop:
    """A main loop and remainder loops, which share a counter from 0 to `stop`.

    Each body is a loop that runs while its step fits. `rest` runs once if anything is left.
    """

    counter: str
    stop: Number
    bodies: tuple[tuple[int, Block], ...]  # each with its step, from the largest
    rest: Block = ()
    # If given, one for each body: it runs only while exactly its step, or at least this, is left.
    reserves: tuple[int, ...] = ()
    unroll: int = 0  # of the main loop

    def needed(self) -> SplitLoop:
        """The same without the remainders that can never run, since gcc warns of those."""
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
    """`body` if any of the views starts at an element that is 0, else `otherwise`."""

    views: tuple[View, ...]
    body: Block
    otherwise: Block


@dataclass(frozen=True)
class Rarely:
    """`body` if any of these scalars is not 0, else `otherwise`, which is the likely case."""

    conditions: tuple[Expression, ...]
    body: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class Let:
    name: str
    function: Literal["smaller", "larger", "quotient"]
    left: Number
    right: Number


class Quotient(NamedTuple):
    """The quotient, rounded down, or the remainder of a sum as in Index."""

    terms: IndexTerms
    bias: Number
    divisor: int
    remainder: bool


class Paired(NamedTuple):
    """One of two neighbouring 32-bit indices, which share a load."""

    first: View
    place: int  # 0 or 1


IndexTerms = tuple[tuple[View | Quotient | Paired, int], ...]


@dataclass(frozen=True)
class Index:
    """Declare `name` as `bias`, plus multiples of the elements at which these views start."""

    name: str
    terms: IndexTerms
    bias: Number


@dataclass(frozen=True)
class CheckIndex:
    """Return an error unless the sum of `terms`, as in Index, lies from `least` to `most`."""

    terms: IndexTerms
    least: Number
    most: Number


@dataclass(frozen=True)
class Scratch:
    name: str
    dtype: Dtype
    count: int


ARENA_ALIGNMENT = 64  # of each array
Shape = tuple[tuple[Size, int | None], ...]  # each axis's size, and the most of it that is held


@dataclass(frozen=True)
class Borrow:
    """Declare `name` as an array in the arena, with room for any one of `shapes`.

    Those of one name, in different scopes, are given the same place.
    """

    name: str
    dtype: Dtype
    shapes: tuple[Shape, ...]


@dataclass(frozen=True)
class Borrowing:
    """The whole body of a kernel that borrows. Each of its blocks becomes a function."""

    body: Block
    fallback: Block | None  # for when there is no arena; None if that is an error
    heap: bool  # whether malloc may provide the arena

    @cached_property
    def arrays(self) -> dict[str, list[tuple[Dtype, Shape]]]:
        """What each place in the arena must have room for."""
        found: dict[str, dict[tuple[Dtype, Shape], None]] = {}
        for step in (x for x in walk(self.body) if isinstance(x, Borrow)):
            found.setdefault(step.name, {}).update({(step.dtype, x): None for x in step.shapes})
        return {name: list(arrays) for name, arrays in found.items()}

    def bytes(self, arguments: Mapping[str, int]) -> int:
        """The size of its arena for these run-time sizes, as templates/arena.m4 lays it out."""

        def extent(size: Size, most: int | None) -> int:
            whole = max(0, size.offset + (arguments[size.follows] if size.follows else 0))
            return whole if most is None else min(whole, most)

        places = (
            max(dtype.size * math.prod(extent(*axis) for axis in shape) for dtype, shape in arrays)
            for arrays in self.arrays.values()
        )
        used = sum(ceil_div(size, ARENA_ALIGNMENT) * ARENA_ALIGNMENT for size in places)
        return used and used + ARENA_ALIGNMENT - 1


@dataclass(frozen=True)
class Alias:
    """Declare `name` as another name for an array, such as one whose contents are not needed."""

    name: str
    scratch: Scratch | Borrow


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
    bytes: Number = 0  # past the view's start
    far: bool = False  # it is needed so much later that it should stay out of the first cache


@dataclass(frozen=True)
class Comment:
    text: str


@dataclass(frozen=True)
class Return:
    error: Literal["", "index", "singular", "require"] = ""  # as in ES_ERROR_SINGULAR


@dataclass(frozen=True)
class Mark:
    """Store a small number in the element at which a view starts."""

    view: View
    value: int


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
    takes_sizes: bool = False  # its numbers are unsigned, as the sizes of a public kernel are
    small: bool = False  # it is compiled for size, whatever its callers are

    @cached_property
    def returns_status(self) -> bool:
        """If so, each caller returns any error that it gives."""
        return any(
            (isinstance(step, Return) and step.error)
            or isinstance(step, CheckIndex)
            or (isinstance(step, Invoke) and step.routine.returns_status)
            for step in walk(self.body)
        )

    @cached_property
    def takes_context(self) -> bool:
        """If so, that is its last parameter."""
        return uses_threads(self.body)


@dataclass(frozen=True)
class Invoke:
    routine: Routine
    views: tuple[View, ...]
    numbers: tuple[Number, ...]


@dataclass(frozen=True)
class InvokeFromTable:
    """Call the routine at `index`, counted from 0. They all have the same parameters."""

    routines: tuple[Routine, ...]
    index: Number
    views: tuple[View, ...]
    numbers: tuple[Number, ...]


# Straight-line code


@dataclass(frozen=True)
class Bind:
    """Declare a pointer to where a view starts. Loads and stores refer to it as `name`, which is
    its role, and the C calls it after the operand."""

    name: str
    view: View
    writable: bool = False
    concealed: bool = False  # from the compiler, which must then read memory
    parts: bool = False  # the array is complex, and the view is of its real and imaginary parts


class Subscript(NamedTuple):
    """A sum of positions times strides. It is printed unsimplified, so that a tile's rows align."""

    products: tuple[tuple[Number, Number], ...]

    @staticmethod
    def of(*products: tuple[Number, Number | None]) -> Subscript:
        return Subscript(tuple([(x, stride) for x, stride in products if stride is not None]))


class Value(NamedTuple):
    """A local variable that holds a vector or a scalar."""

    name: str
    type: Vector


class Load(NamedTuple):
    source: str  # the name of a Bind
    form: Form
    type: Vector
    offset: Subscript | Number
    lanes: Number | None = None  # to load, if not all
    stride: Number | None = 1  # from lane to lane, in the form "lanes"


class Op(NamedTuple):
    """A word of the vocabulary, applied. As a step by itself, it is a hint to the compiler."""

    word: str  # in lower case
    type: Vector
    arguments: tuple[Argument, ...] = ()
    indices: tuple[int, ...] = ()  # of a shuffle


# The compiler is to keep the code around it in order, and not to vectorise its loop.
AS_WRITTEN = Op("as_written", Vector(I64))

Expression = Value | Load | Op
Argument = Expression | Number | str


@dataclass(frozen=True)
class Define:
    """An SSA instruction: declare a value that never changes."""

    value: Value
    expression: Load | Op
    pinned: bool = False  # held in a register, so that the compiler neither repeats nor delays it


@dataclass(frozen=True)
class Update:
    """Assign to an accumulator."""

    value: Value
    expression: Expression
    declares: bool = False


@dataclass(frozen=True)
class Clear:
    """Declare an accumulator that starts from 0."""

    value: Value


@dataclass(frozen=True)
class Fence:
    """Order the non-temporal stores before all later ones."""

    vector: Vector


# Epilogues


@dataclass(frozen=True)
class EpilogueOperand:
    """How a store loads one input of an epilogue op. A stride is None where it does not vary."""

    name: str
    view: View
    form: Form
    dtype: Dtype  # of its lanes
    row: Number | None
    lane: Number | None


@dataclass(frozen=True)
class Epilogue:
    """A problem's epilogue, with the forms in which it loads and stores."""

    reduction: str
    divisor: Number | None
    epilogue_ops: tuple[EpilogueOp[EpilogueOperand], ...]
    accumulate: Number
    read: Form  # of the old output
    write: Form

    @property
    def epilogue_operands(self) -> list[EpilogueOperand]:
        return [operand for op in self.epilogue_ops for operand in op.inputs]


@dataclass(frozen=True)
class Result:
    """One vector of finished sums, and its place in the output."""

    value: Value
    index: Subscript | Number
    count: Number | None  # of the output's elements to touch, if not a whole vector
    row: int
    lane: Number  # its first
    lanes: Number | None  # that hold sums, if not all

    def index_in(self, operand: EpilogueOperand) -> Subscript | Number:
        if isinstance(self.index, Subscript):
            return Subscript.of((self.row, operand.row), (self.lane, operand.lane))
        return self.row * (operand.row or 0) + self.lane * (operand.lane or 0)


@dataclass(frozen=True)
class StoreValue:
    """Take one value through the epilogue, to the output."""

    name: str  # of the variable that the epilogue changes
    value: Value
    epilogue: Epilogue
    index: Number
    count: Number | None
    stride: Number = 1
    cell: tuple[int, int] = (0, 0)  # its row and first lane, where epilogue operands are loaded
    output: str = OUTPUT  # the name of a Bind


@dataclass(frozen=True)
class StoreTile:
    """Take a tile's accumulators through the epilogue, to the output."""

    epilogue: Epilogue
    results: tuple[Result, ...]
    row: Number | None  # the output's stride from row to row
    stride: Number | None  # and from lane to lane
    writes: bool = True  # if not, the old output is just added to them


# Register tiles


class Column(NamedTuple):
    """One vector across a tile."""

    offset: Number
    packed_offset: int  # where it would be if it did not overlap the one before
    width: int  # bytes, or 0 for a scalar
    used: Number | None = None  # lanes, if not all


@dataclass(frozen=True)
class OperandLoad:
    """How a tile loads one input. A stride is None where the input does not vary."""

    name: str
    form: Form
    row: Number | None
    column: Number | None
    step: Number | None
    lane: Number
    padded: bool  # it may be loaded in full vectors past its last column
    packed: bool  # its columns lie at their packed offsets

    def place(self, row: int, column: int) -> tuple[int | None, int | None]:
        """A cell's row and column, as far as the input varies with them."""
        return None if self.row is None else row, None if self.column is None else column

    def values(self, rows: int, columns: int) -> int:
        """How many values it gives a tile at each step."""
        return (1 if self.row is None else rows) * (1 if self.column is None else columns)


@dataclass(frozen=True)
class Term:
    """One step of a tile's reduction: the loads and the updates of all its accumulators."""

    code: Block


@dataclass(frozen=True)
class Tile:
    """A register tile; see microkernel/tile.py. Budgets and costs go by its shape, so `walk` does
    not enter `start`, `merge` or a Term's code."""

    operation: str
    reduction: str
    work: Dtype  # of the inputs in registers
    term: Dtype  # that the operation gives
    rows: int
    columns: tuple[Column, ...]
    splits: int  # sets of accumulators, which steps use in turn to hide latency
    parts: int  # 2 if the real and imaginary parts of a complex factor are summed apart
    crowded: bool  # it has few registers to spare
    loads: tuple[OperandLoad, ...]
    start: Block  # declares the accumulators
    body: Block  # binds, loops and terms
    merge: Block  # joins the splits and parts
    stores: Block  # the epilogue, after any horizontal reduction


class Deferred:
    """Stands in a block for steps that are not made yet, since most candidates are never chosen.

    A subclass is a frozen dataclass with all that its steps depend on. `simplified`, in
    simplify.py, makes them.
    """

    def outline(self) -> Block:
        """The steps, among which may be further deferred ones."""
        raise NotImplementedError


Step = (
    Scope | Loop | SplitLoop | Branch | WhenZero | Rarely | Return | Mark | Invoke | Borrowing
    | Borrow | Let | Index | CheckIndex | Fetch | Scratch | Alias | Hold | Constant | Prefetch
    | Fence | Bind | Define | Update | Clear | Op | StoreValue | StoreTile | Tile | Term
    | Advance | Cursor | InvokeFromTable | SharedDriver | BlockStep | Comment | Deferred
)  # fmt: skip
Block = tuple[Step, ...]
# These have no effect but to declare a name.
Declaration = Alias | Bind | Borrow | Constant | Define | Fetch | Hold | Index | Let | Scratch


def output_binds(problem: Problem) -> Block:
    """The pointers that an epilogue uses: the output, and the epilogue operands."""
    views = enumerate(problem.epilogue_operands)
    operands = (Bind(epilogue_operand_name(n), view) for n, view in views)
    # A compiler that knows scratch to lie apart would hoist the inputs out of the loop, and spill.
    looped = problem.output.scratch and not isinstance(problem.output.offset, int)
    return (Bind(OUTPUT, problem.output, writable=True, concealed=looped), *operands)


def borrowing_of(body: Block) -> Borrowing | None:
    return body[0] if body and isinstance(body[0], Borrowing) else None


def blocks_of(step: Step) -> tuple[Block, ...]:
    match step:
        case Scope() | Loop():
            return (step.body,)
        case SplitLoop():
            return (*(body for _, body in step.bodies), step.rest)
        case Branch() | WhenZero() | Rarely():
            return (step.body, step.otherwise)
        case Tile():
            return (step.body, step.stores)
        case Borrowing():
            return (step.body, step.fallback or ())
    return ()


def walk(block: Block) -> Iterator[Step]:
    """Each step, followed by those within it."""
    ahead = list(reversed(block))
    while ahead:
        yield (step := ahead.pop())
        for inner in blocks_of(step)[::-1]:
            ahead += inner[::-1]


def routines_of(step: Step) -> tuple[Routine, ...]:
    match step:
        case Invoke():
            return (step.routine,)
        case SharedDriver() | InvokeFromTable():
            return step.routines
    return ()


def uses_threads(block: Block) -> bool:
    """Whether it reaches a parallel loop, and so needs the context, which may have a pool."""
    return any(
        (isinstance(step, Loop) and step.parallel)
        or (isinstance(step, SharedDriver) and step.parallel_madds > 0)
        or (isinstance(step, Invoke) and step.routine.takes_context)
        for step in walk(block)
    )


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
    """Roughly the number of C statements in a body, as a measure of its compile time."""
    total = 0
    for step in walk(body):
        total += 1
        if isinstance(step, Tile):
            total += step.rows * len(step.columns) * (2 + sum(1 for _ in walk(step.body)))
    return total + 10
