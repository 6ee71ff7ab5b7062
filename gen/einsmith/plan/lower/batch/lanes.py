"""The code for a group of items, one to each lane: their graph's loads, operations and stores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product as choices

from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import BOOL, BY_NAME, I64, Dtype
from einsmith.model.functions import SELECTIONS
from einsmith.model.ranges import limits
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.numbers import Number, terms, variable
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Load, Op, Value, Vector
from einsmith.plan.lower.batch.graph import (
    Array,
    Gather,
    Graph,
    Node,
    Operation,
    Place,
    Read,
    Scatter,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work
from einsmith.plan.machine.machine import Machine, unsigned
from einsmith.plan.microkernel import interleaving
from einsmith.plan.microkernel.interleaving import Items, Reader
from einsmith.plan.microkernel.ssa import CostedBlock

Row = tuple[Place, Dtype]  # elements at known distances from a place, in lanes of a dtype
# The words that any vector port can do, and their instructions.
_SIMPLE = {"add": 1, "sub": 1, "neg": 1, "outside": 2, **dict.fromkeys(SELECTIONS.values(), 1)}


def lane_counts(graph: Graph, machine: Machine) -> list[int]:
    """The numbers of items for which the target has the graph's every operation, from the most.
    All its values must be equally wide, so that one vector holds each."""
    sizes = {node.dtype.size for node in graph.nodes if node.dtype != BOOL} or {1}
    if any(node.dtype == BOOL for node in graph.nodes):  # which needs an integer of that width
        sizes.add(min(max(sizes), I64.size))
    counts = [width // min(sizes) for width in machine.target.widths] if len(sizes) == 1 else []
    found = [n for n in counts if n > 1] + [1]
    found = [
        n for n in found if n == 1 or n * len(graph.scatters) <= heuristics.MOST_SCATTERED_LANES
    ]
    return [n for n in found if all(_has(x, _width(graph, n), n, machine) for x in graph.nodes)]


def _width(graph: Graph, lanes: int) -> int:
    """The bytes in a vector, or 0 for scalars."""
    return lanes * graph.widest.size if lanes > 1 else 0


def _type(node: Node, width: int, lanes: int) -> Vector:
    """Truth values are 0 or 1 in lanes as wide as the others."""
    return Vector(unsigned(width // lanes) if width and node.dtype == BOOL else node.dtype, width)


def _has(node: Node, width: int, lanes: int, machine: Machine) -> bool:
    type = _type(node, width, lanes)
    if not machine.has("type", type) or (width and node.dtype.name in machine.target.unvectorised):
        return False
    if isinstance(node, Read):
        return not (width and node.dtype == BOOL != node.place.array.dtype)
    source = node.arguments[0]
    if node.word == "convert":  # C's conversion of a vector is ours only from integers
        whole = source.dtype.is_integer or source.dtype == BOOL
        return not width or (whole and node.dtype.kind in ("int", "uint", "float"))
    return node.word == "unless_zero" or machine.has(node.word, _type(source, width, lanes))


@dataclass
class Group:
    """The code for `lanes` neighbouring items along the letter `lane`.

    `position` has the counters of the loops around it, from the outermost. With `hoists`, each
    value is computed outside the loops in which it does not change: `blocks[n]` then goes within
    n loops. Otherwise all the code is in the last block.
    """

    graph: Graph
    machine: Machine
    lanes: int
    lane: str | None
    position: Mapping[str, Number]
    hoists: bool = True
    first_name: int = 0  # the number of its first value
    _values: dict[Node, Value] = field(default_factory=dict)
    _readers: dict[Row, Reader] = field(default_factory=dict)
    _bound: dict[tuple[Place, Dtype | None], tuple[str, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        graph, last = self.graph, len(self.position)
        self.width = _width(graph, self.lanes)
        shared = CostedBlock(self.machine, forgotten=self.first_name)
        self.blocks = [replace(shared, steps=[], costs=[]) for _ in range(last + 1)]
        self._gathered = {x: index for x in graph.reads if (index := self._gather_index(x))}
        reads = (*graph.reads, *self._gathered.values())
        self._rows = _by_row((read.place, read.dtype) for read in reads)
        self._written = _by_row((place, place.array.dtype) for place in graph.writes)
        invariant = sum(self._level(read.letters) < last for read in graph.reads)
        self._holds_reads = invariant <= self.machine.target.registers * 3 // 4
        # An update in place stores nothing until all is read. Other results go out at once, unless
        # they have to wait for the rest of their row to be transposed.
        early: dict[Node, list[Place]] = defaultdict(list)
        for place, node in () if graph.updates_in_place else graph.writes.items():
            direct = not self.width or place.array.stride(self.lane) == 1
            if direct and isinstance(node, Operation) and self._level(node.letters) == last:
                early[node].append(place)
        unchecked = set(graph.guards.item)  # and nothing is stored until all these have passed
        for node in sorted(graph.operations, key=lambda x: self._level(x.letters)):
            self._values[node] = self._operate(node)
            if unchecked:
                early.pop(node, None)
                unchecked.discard(node)
                if not unchecked:
                    self._check(graph.guards.item, last)
            for place in early.get(node, ()):
                self._store(place, {0: self._values[node]})
        if graph.guards.whole and self.hoists:
            self._check(graph.guards.whole, 0)
        late = {x: node for x, node in graph.writes.items() if x not in early.get(node, ())}
        values = {place: self._value(node, last) for place, node in late.items()}
        scattered = [(scatter, self._value(scatter.value, last)) for scatter in graph.scatters]
        for (start, _), offsets in _by_row((x, node.dtype) for x, node in late.items()).items():
            places = {n: start._replace(offset=start.offset + n) for n in offsets}
            self._store(start, {n: values[place] for n, place in places.items()})
        for lane, (scatter, value) in choices(range(self.lanes), scattered):
            self._scatter(scatter, value, lane)

    @property
    def builds_vectors(self) -> bool:
        """Whether it gathers single elements, and puts them together lane by lane."""
        code = (step.expression for step in self.blocks[-1].steps if isinstance(step, ir.Define))
        gathers = any(read.place.array.gathers for read in self.graph.reads)
        return gathers and any(isinstance(x, Op) and x.word == "build" for x in code)

    @property
    def transposes_misaligned(self) -> bool:
        """Whether it shuffles items apart, from loads that straddle the vectors of an operand."""
        for (start, dtype), reader in self._readers.items():
            items = reader.items
            first = self._bound[start, dtype][1] - items.lead
            steps = (start.offset + first, *(n for x, n in start.array.strides if x != self.lane))
            if any(n * items.view.dtype.size % self.width for x in steps for _, n in terms(x)):
                return True
        return False

    @property
    def names(self) -> int:
        """The number of the first value that it leaves unused."""
        return self.first_name + len(self.blocks[0].values)

    def _check(self, guards: Sequence[Node], level: int) -> None:
        """Mark the place with an empty branch, into which guards.py moves the rest of the block."""
        tests = (
            Op("any_sign", Vector(BY_NAME[f"f{8 * x.dtype.size}"], self.width), (self._values[x],))
            for x in guards
        )
        self.blocks[level].append(ir.Rarely(tuple(tests), ()), Work(simple=1, overhead=2))

    def _gather_index(self, read: Read) -> Read | None:
        """The indices with which the target's gather instruction can do this read. It gains
        nothing if they have to be transposed first."""
        array, type = read.place.array, _type(read, self.width, self.lanes)
        plain = array.dtype == read.dtype and array.stride(self.lane) == 0 == _split(read.place)[1]
        match array.gathers:
            case (Gather(((index, 1),), 1),) if plain and self.machine.has("gather", type):
                lanes, letters = BY_NAME[f"i{8 * read.dtype.size}"], index.array.letters
                fits = lanes == I64 or limits(index.array.dtype).fits(lanes)
                return (
                    Read(index, lanes, letters)
                    if fits and index.array.stride(self.lane) == 1
                    else None
                )
        return None

    def _level(self, letters: frozenset[str]) -> int:
        inside = (n for n, letter in enumerate(self.position, 1) if letter in letters)
        return max(inside, default=0) if self.hoists else len(self.position)

    def _value(self, node: Node, level: int) -> Value:
        """Its value, for use within `level` loops. An element is loaded just before its first use,
        unless it is invariant and there are registers to keep it in."""
        if node not in self._values:
            assert isinstance(node, Read)
            own = self._level(node.letters)
            self._values[node] = self._read(node, own if self._holds_reads else level)
        return self._values[node]

    def _operate(self, node: Operation) -> Value:
        level, type = self._level(node.letters), _type(node, self.width, self.lanes)
        ssa, word = self.blocks[level], node.word
        values = [self._value(x, level) for x in node.arguments]
        work = Work(simple=_SIMPLE[word]) if word in _SIMPLE else Work(arithmetic=1)
        arguments: tuple[ir.Argument, ...] = (*values, *([node.count] if node.count else []))
        if word == "convert" and not self.width:
            word, arguments = "cast", (values[0].type.dtype.name, *values)
        elif word == "limit_below" and not self.width:  # whose scalar form also tests for NaN
            word, arguments = "where_lt", (*reversed(values), *values)
        elif node.scalar:
            dtype = node.scalar.array.dtype
            name, offset = self._bind(node.scalar, dtype)
            scalar = Load(name, "splat", Vector(dtype.working), offset)
            tested = self.blocks[self._level(frozenset())].add(scalar, Work(loads=1))
            arguments, work = (dtype.working.name, tested, *values), Work(overhead=1)
        elif word in ("mul", "madd", "msub") and type.dtype.kind != "float":
            work = Work(arithmetic=4 if type.dtype.kind == "complex" else 2)
        named = values[0].type if word in (*COMPARISONS, "outside") else type
        return ssa.add(Op(word, named, arguments), work, type)

    def _bind(self, place: Place, dtype: Dtype | None) -> tuple[str, int]:
        """The name of a pointer to the first element of a place's row, and the place's offset from
        that. It is for reading in lanes of `dtype`, or without one, for writing."""
        (start, offset), array = _split(place), place.array
        if (start, dtype) not in self._bound:
            rows = self._rows if dtype else self._written
            first = min(rows.get((start, dtype or array.dtype), [offset]))
            # Where an index decides, only the operand's start is sure to lie within it.
            view = _view(array, 0 if array.gathers else start.at(self.position) + first)
            name = f"row{self.first_name}_{len(self._bound)}"
            self._bound[start, dtype] = name, first
            level = self._level(array.letters) if dtype else -1
            self.blocks[level].append(ir.Bind(name, view, writable=not dtype, parts=array.parts))
        name, first = self._bound[start, dtype]
        return name, offset - first

    def _read(self, read: Read, level: int) -> Value:
        (array, _), type = read.place, _type(read, self.width, self.lanes)
        strided = self.width and self.lane in read.letters
        level = self._level(read.letters) if strided else level
        ssa, (start, _) = self.blocks[level], _split(read.place)
        name, offset = self._bind(read.place, read.dtype)
        row, view = (start, read.dtype), _view(array)
        first = self._bound[row][1]
        if read in self._gathered:
            base = Load(name, "splat", Vector(read.dtype), start.at(self.position))
            gather = Op("gather", type, (base, self._value(self._gathered[read], level)))
            return ssa.add(gather, Work(loads=heuristics.GATHER_LOADS * self.lanes, simple=2))
        if not strided:
            return ssa.read(view, Load(name, "splat", type, self._start(start, first, 0) + offset))
        if array.stride(self.lane) == 1 and not self._gathers_by_lane(array):
            form = interleaving.read_form(self.machine, view, type)
            return ssa.read(view, Load(name, form, type, self._start(start, first, 0) + offset))
        if row not in self._readers:
            starts = tuple(self._start(start, first, n) for n in range(self.lanes))
            offsets = tuple(x - first for x in self._rows[row])
            lead = _lead(start, self._rows[row], self.lane)
            items = Items(name, view, type, starts, offsets, lead)
            self._readers[row] = Reader.cheapest(ssa, items)
        value = self._readers[row].element(offset)
        ssa.costs[-1] = ssa.costs[-1].plus(self._addressing(array))
        return value

    def _gathers_by_lane(self, array: Array) -> bool:
        return any(self.lane in index.array.letters for index in array.indices)

    def _start(self, start: Place, first: int, lane: int) -> Number:
        """The offset of a row's first element in one lane's item, from the row's pointer."""
        if start.array.gathers:
            return self._address(start, lane) + first
        return lane * start.array.stride(self.lane)

    def _address(self, place: Place, lane: int) -> Number:
        """The offset of an element of one lane's item, for which its indices are loaded."""
        position = {x: n + lane * (x == self.lane) for x, n in self.position.items()}
        offset = place.at(position)
        for gather in place.array.gathers:
            indices = [(x.array, x.at(position), factor) for x, factor in gather.terms]
            letters = frozenset[str]().union(*(x.array.letters for x, _ in gather.terms))
            ssa = self.blocks[self._level(letters)]
            if (key := tuple(indices)) not in ssa.values:
                ssa.values[key] = ssa.fresh("gathered", Vector(I64))
                views = tuple((_view(array, start), factor) for array, start, factor in indices)
                ssa.append(ir.Index(ssa.values[key].name, views, 0), Work(loads=len(views)))
            offset += variable(ssa.values[key].name) * gather.stride
        return offset

    def _store(self, start: Place, values: Mapping[int, Value]) -> None:
        """Write values of one type, each at its offset from `start`."""
        ssa, view, stride = self.blocks[-1], _view(start.array), start.array.stride(self.lane)
        name, first = self._bind(start, None)
        values, type = {first + n: x for n, x in values.items()}, next(iter(values.values())).type
        if self.width and stride != 1:
            starts = tuple(n * stride for n in range(self.lanes))
            interleaving.write(ssa, Items(name, view, type, starts, tuple(values)), values)
            ssa.costs[-1] = ssa.costs[-1].plus(self._addressing(start.array), len(values))
            return
        how = interleaving.plain_store(interleaving.write_form(self.machine, view, type))
        for offset, value in values.items():
            ssa.store(value, view, how, offset, self.lanes, bound=name)

    def _addressing(self, array: Array) -> Work:
        """The cost of finding each lane's element, where only the run knows their stride."""
        return Work(overhead=0 if isinstance(array.stride(self.lane), int) else 2 * self.lanes)

    def _scatter(self, scatter: Scatter, value: Value, lane: int) -> None:
        """Update the element for one lane's item."""
        ssa, (place, _, reduction) = self.blocks[-1], scatter
        if self.width:
            scalar, extract = Vector(value.type.dtype), Op("lane", value.type, (value, lane))
            value = ssa.add(extract, Work(shuffles=1), scalar)
        how = ir.Epilogue(reduction or "add", None, (), bool(reduction), "splat", "splat")
        name, _ = self._bind(place._replace(offset=0), None)
        ssa.store(value, _view(place.array), how, self._address(place, lane), 1, bound=name)


def _split(place: Place) -> tuple[Place, int]:
    """The place without the part of its offset that is known at build time, and that part."""
    known = sum(coefficient for names, coefficient in terms(place.offset) if not names)
    return place._replace(offset=place.offset - known), known


def _lead(start: Place, offsets: Sequence[int], lane: str | None) -> int:
    """How far into its item the first of a row's elements lies, if they are all in one item and
    the operand is sure to hold that item's start."""
    array, stride = start.array, start.array.stride(lane)
    steps = (start.offset, *(step for _, step in array.strides))
    forwards = offsets[0] >= 0 and all(n >= 0 for step in steps for _, n in terms(step))
    if not (forwards and isinstance(stride, int) and stride) or array.gathers:
        return 0
    return offsets[0] % stride if offsets[0] // stride == offsets[-1] // stride else 0


def _by_row(elements: Iterable[tuple[Place, Dtype]]) -> dict[Row, Sequence[int]]:
    rows = defaultdict(list)
    for place, dtype in elements:
        start, offset = _split(place)
        rows[start, dtype].append(offset)
    return {row: sorted(set(offsets)) for row, offsets in rows.items()}


def _view(array: Array, offset: Number = 0) -> View:
    return View(array.pointer, array.dtype, {}, offset, dense=array.dense)
