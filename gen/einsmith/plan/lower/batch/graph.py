"""The computation of one item as a graph of scalar operations, in which none occurs twice."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from einsmith.model.dtypes import BOOL, U8, Dtype
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.steps import Block


class UnsuitableError(Exception):
    """The statements have something that a graph cannot say."""


class Array(NamedTuple):
    """An operand, as one item after another meets it."""

    pointer: str
    dtype: Dtype
    dense: bool  # all that lies between two of its elements may be read
    strides: tuple[tuple[str, Number], ...]  # for the letters of the loops around the item
    gathers: tuple[Gather, ...] = ()
    parts: bool = False  # it is complex, and is taken as twice as many real numbers

    def stride(self, letter: str | None) -> Number:
        return next((stride for x, stride in self.strides if x == letter), 0)

    @property
    def letters(self) -> frozenset[str]:
        """Those with which it moves, by a stride or through an index."""
        own = frozenset(x for x, _ in self.strides)
        return own.union(*(index.array.letters for index in self.indices))

    @property
    def indices(self) -> list[Place]:
        return [index for gather in self.gathers for index, _ in gather.terms]


class Place(NamedTuple):
    """An element of the first item."""

    array: Array
    offset: Number

    def at(self, position: Mapping[str, Number]) -> Number:
        """Its offset in another item, less what its gathers add."""
        return sum((position.get(x, 0) * stride for x, stride in self.array.strides), self.offset)


class Gather(NamedTuple):
    """An offset of `stride` times a sum of multiples of index elements."""

    terms: tuple[tuple[Place, int], ...]
    stride: Number


@dataclass(frozen=True, eq=False)
class Read:
    place: Place
    dtype: Dtype  # to which the element converts
    letters: frozenset[str]  # of the loops in which it changes


@dataclass(frozen=True, eq=False)
class Operation:
    word: str  # of the vocabulary, in lower case
    dtype: Dtype  # of its result
    arguments: tuple[Node, ...]
    letters: frozenset[str]
    count: int | None = None  # by which a mean divides
    scalar: Place | None = None  # that "unless_zero" tests


Node = Read | Operation


class Scatter(NamedTuple):
    """A write through an index, which may name an element that another write names too."""

    place: Place
    value: Node
    reduction: str | None  # by which it joins the old element, unless it replaces that


class Guards(NamedTuple):
    """Unsigned nodes. Where the top bit of one is set, other code has to do the work."""

    item: tuple[Node, ...] = ()  # of that one item
    whole: tuple[Node, ...] = ()  # of all the items, since the kernel may have to stop

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (*self.item, *self.whole)

    def mapped(self, new: Mapping[Node, Node]) -> Guards:
        return Guards(tuple(new[x] for x in self.item), tuple(new[x] for x in self.whole))


@dataclass
class Builder:
    """Makes nodes, with value numbering."""

    nodes: dict[Hashable, Node] = field(default_factory=dict)  # each after its arguments

    def read(self, place: Place, dtype: Dtype, apart: bool = False) -> Node:
        """With `apart`, it is a second node for the same element, which the caller can tell."""
        if (key := (place, dtype, apart)) not in self.nodes:
            self.nodes[key] = Read(place, dtype, place.array.letters)
        return self.nodes[key]

    def apply(
        self,
        word: str,
        *arguments: Node,
        dtype: Dtype | None = None,
        count: int | None = None,
        scalar: Place | None = None,
    ) -> Node:
        """The result has the first argument's dtype, unless one is given."""
        commutes = word in ("add", "mul", "madd", "msub")  # in their first two arguments
        operands = (frozenset(arguments[:2]), arguments[2:]) if commutes else arguments
        if (key := (word, operands, dtype, count, scalar)) not in self.nodes:
            letters = frozenset[str]().union(*(x.letters for x in arguments))
            dtype = dtype or arguments[0].dtype
            self.nodes[key] = Operation(word, dtype, arguments, letters, count, scalar)
        return self.nodes[key]

    def converted(self, node: Node, dtype: Dtype) -> Node:
        if node.dtype == dtype:
            return node
        if isinstance(node, Read) and node.dtype == node.place.array.dtype:
            return self.read(node.place, dtype)
        source = self.unconverted(node)
        if source.dtype == dtype and dtype.working == node.dtype:  # a 16-bit float, widened
            return source
        return self.apply("convert", node, dtype=dtype)

    def unconverted(self, node: Node) -> Node:
        """The node before its conversion, if it has one."""
        if isinstance(node, Read):
            return self.read(node.place, node.place.array.dtype)
        return node.arguments[0] if node.word == "convert" else node

    def graph(
        self,
        writes: Mapping[Place, Node],
        scatters: Sequence[Scatter],
        constants: Block,
        guards: Guards,
    ) -> Graph:
        """The graph of these results, each of which has its place's dtype."""
        stored = {place: self._for_storing(node) for place, node in writes.items()}
        stored = {_as_stored(place, node): node for place, node in stored.items()}
        return _pruned(list(self.nodes.values()), stored, scatters, constants, guards)

    def _for_storing(self, node: Node) -> Node:
        """A store converts, so a value that narrows on its way there is left wide."""
        source = self.unconverted(node)
        wide = source if source.dtype.size > node.dtype.size else node
        return self.converted(wide, wide.dtype.working)


def _pruned(
    nodes: Sequence[Node],
    writes: Mapping[Place, Node],
    scatters: Sequence[Scatter],
    constants: Block,
    guards: Guards,
) -> Graph:
    """The graph of those nodes that the results need."""
    live = {*writes.values(), *(scatter.value for scatter in scatters), *guards.nodes}
    for node in reversed(nodes):
        if node in live and isinstance(node, Operation):
            live.update(node.arguments)
    needed = [node for node in nodes if node in live]
    order = _scheduled(needed, {*writes.values(), *guards.nodes})
    return Graph(tuple(order), writes, scatters, constants, guards)


def _as_stored(place: Place, node: Node) -> Place:
    """A truth value is 0 or 1 already, so it is stored as a plain byte."""
    is_truth = node.dtype == BOOL == place.array.dtype
    return place._replace(array=place.array._replace(dtype=U8)) if is_truth else place


def _scheduled(nodes: Sequence[Node], results: set[Node]) -> list[Node]:
    """An order that hides latency and keeps few values alive: what a division needs goes first,
    and an operation goes as soon as it can if it is a result or frees a register."""
    users: dict[Node, list[Operation]] = {node: [] for node in nodes}
    urgency = dict.fromkeys(nodes, len(nodes))  # the place of the first division that needs it
    for place, node in reversed(list(enumerate(nodes))):
        if isinstance(node, Operation):
            urgency[node] = min(urgency[node], place if node.word == "div" else len(nodes))
            for argument in dict.fromkeys(node.arguments):
                users[argument].insert(0, node)
                urgency[argument] = min(urgency[argument], urgency[node])
    done: dict[Node, None] = {node: None for node in nodes if isinstance(node, Read)}

    def is_due(node: Operation) -> bool:
        if node in done or not all(x in done for x in node.arguments):
            return False
        computed = (x for x in node.arguments if isinstance(x, Operation))
        return node in results or any(
            all(y is node or y in done for y in users[x]) for x in computed
        )

    for first in sorted(nodes, key=urgency.__getitem__):
        due = [] if first in done else [first]
        while due:
            done[node := due.pop()] = None
            due += [x for x in reversed(users[node]) if x not in due and is_due(x)]
    return list(done)


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]  # each after its arguments
    writes: Mapping[Place, Node]
    scatters: Sequence[Scatter]  # in order
    constants: Block  # declares those that it reads from memory
    guards: Guards

    @cached_property
    def reads(self) -> list[Read]:
        return [node for node in self.nodes if isinstance(node, Read)]

    @cached_property
    def operations(self) -> list[Operation]:
        return [node for node in self.nodes if isinstance(node, Operation)]

    @cached_property
    def arrays(self) -> list[Array]:
        places = [
            *(read.place for read in self.reads),
            *self.writes,
            *(x.place for x in self.scatters),
        ]
        indices = (index for place in places for index in place.array.indices)
        return list(dict.fromkeys(place.array for place in (*places, *indices)))

    @cached_property
    def widest(self) -> Dtype:
        return max((node.dtype for node in self.nodes), key=lambda dtype: dtype.size)

    @cached_property
    def tested(self) -> list[Place]:
        """The scalars that it compares with 0."""
        return list(dict.fromkeys(node.scalar for node in self.operations if node.scalar))

    @cached_property
    def untested(self) -> Graph:
        """What is left of it if none of those is 0."""
        if not self.tested:
            return self
        new: dict[Node, Node] = {node: node for node in self.reads}
        for node in self.operations:
            arguments = tuple(new[x] for x in node.arguments)
            new[node] = arguments[0] if node.scalar else replace(node, arguments=arguments)
        writes = {place: new[node] for place, node in self.writes.items()}
        scatters = [scatter._replace(value=new[scatter.value]) for scatter in self.scatters]
        nodes = list(dict.fromkeys(new.values()))
        return _pruned(nodes, writes, scatters, self.constants, self.guards.mapped(new))

    @cached_property
    def depth(self) -> int:
        """The operations in its longest chain."""
        depths: dict[Node, int] = {}
        for node in self.operations:
            depths[node] = 1 + max(depths.get(x, 0) for x in node.arguments)
        return max(depths.values(), default=0)

    @cached_property
    def updates_in_place(self) -> bool:
        """Whether an item that is computed twice might change the result."""
        read = _pointers(x.place for x in self.reads)
        return bool(self.scatters or read & _pointers(self.writes))


def _pointers(places: Iterable[Place]) -> set[str]:
    return {place.array.pointer for place in places}
