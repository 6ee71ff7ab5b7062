"""A layer is one formula over buffers, and becomes one row of the table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, count
from math import prod

from einsmith.importers.graph.tensors import Buffer, Shape, Stored, Tensor, checked_shape
from einsmith.importers.refusal import require
from einsmith.importers.syntax import Leaf, Reduce, Tree, nodes, rewritten


@dataclass(frozen=True)
class Subscript:
    """`offset`, plus multiples of indices, plus an element of an index operand."""

    terms: Mapping[str, int]
    offset: int = 0
    through: Read | None = None

    @property
    def index(self) -> str | None:
        """The index, if that is all that it is."""
        plain = list(self.terms.values()) == [1] and not self.offset and not self.through
        return next(iter(self.terms)) if plain else None

    def substituted(self, values: Mapping[str, Subscript]) -> Subscript:
        terms: dict[str, int] = {}
        offset = self.offset
        for index, factor in self.terms.items():
            value = values.get(index, Subscript({index: 1}))
            offset += factor * value.offset
            for x, k in value.terms.items():
                terms[x] = terms.get(x, 0) + factor * k
        return Subscript(terms, offset, self.through)

    def stays_inside(self, extent: int, sizes: Mapping[str, int]) -> bool:
        if self.through or not all(sizes[x] for x in self.terms):
            return True
        reaches = [k * (sizes[x] - 1) for x, k in self.terms.items()]
        least = self.offset + sum(min(reach, 0) for reach in reaches)
        return least >= 0 and self.offset + sum(max(reach, 0) for reach in reaches) < extent


@dataclass(frozen=True)
class Scaling:
    """A quantisation whose axis is named by indices, so that it follows any transpose."""

    scale: Tensor | None
    zero_point: Tensor | None
    indices: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Read(Leaf):
    """An element of a buffer. A layer's target is one too."""

    role: str  # the operand's name, less any number
    buffer: Buffer
    shape: Shape
    subscripts: tuple[Subscript, ...]
    # A real number if there is a scaling; None if nothing is outside.
    fill: int | float | None = None
    scaling: Scaling | None = None

    def plain_indices(self, sizes: Mapping[str, int]) -> list[str | None]:
        """For each axis, the index that runs along the whole of it, if there is one."""
        axes = zip(self.subscripts, self.shape, strict=True)
        return [s.index if s.index and sizes[s.index] == n else None for s, n in axes]

    @property
    def index_operands(self) -> list[Read]:
        return [subscript.through for subscript in self.subscripts if subscript.through]

    @property
    def parameters(self) -> list[Tensor]:
        """Its scale and zero point."""
        pair = (self.scaling.scale, self.scaling.zero_point) if self.scaling else ()
        return [tensor for tensor in pair if tensor]


@dataclass(frozen=True)
class Layer:
    kind: str  # the row's name, less its number
    target: Read
    value: Tree
    sizes: Mapping[str, int]
    shape: Shape  # of the result, as the model has it
    origins: tuple[str, ...] = ()  # the model's nodes

    @property
    def reads(self) -> list[Read]:
        found = (node for node in nodes(self.value) if isinstance(node, Read))
        return list(dict.fromkeys(x for read in found for x in (read, *read.index_operands)))

    @property
    def operands(self) -> list[Read]:
        return [*self.reads, self.target]

    @property
    def reductions(self) -> list[Reduce]:
        return [node for node in nodes(self.value) if isinstance(node, Reduce)]

    @property
    def sources(self) -> list[Buffer]:
        """The buffers that it reads, each once for each operand."""
        parameters = (tensor for operand in self.operands for tensor in operand.parameters)
        return [x.buffer for x in chain[Read | Tensor](self.reads, parameters)]

    @property
    def is_quantised(self) -> bool:
        return any(operand.scaling for operand in self.operands)

    @property
    def is_move(self) -> bool:
        """Whether it only copies elements."""
        value = self.value
        copies = isinstance(value, Read) and value.buffer.dtype is self.target.buffer.dtype
        return copies and not self.is_quantised

    def changed(
        self,
        change: Callable[[Read], Read],
        sizes: Mapping[str, int],
        names: Mapping[str, Sequence[str]],
    ) -> Layer:
        """With other operands and sizes, and `names` for the indices of reductions and scalings."""

        def renamed(indices: Sequence[str]) -> tuple[str, ...]:
            return tuple(y for x in indices for y in names.get(x, (x,)))

        @cache
        def operand(read: Read) -> Read:
            inner = (replace(s, through=s.through and operand(s.through)) for s in read.subscripts)
            scaling = read.scaling and replace(read.scaling, indices=renamed(read.scaling.indices))
            return change(replace(read, subscripts=tuple(inner), scaling=scaling))

        def node(tree: Tree) -> Tree:
            if isinstance(tree, Reduce):
                return replace(tree, indices=renamed(tree.indices))
            return operand(tree) if isinstance(tree, Read) else tree

        value = rewritten(self.value, node)
        return replace(self, target=operand(self.target), value=value, sizes=sizes)


def index_names(taken: Collection[str] = ()) -> Iterator[str]:
    """Fresh names for indices. None of them clashes with an operand's name."""
    names = chain("ijklmnpqrstuvw", (f"i{number}" for number in count(1)))
    return (name for name in names if name not in taken)


# What stands for one axis of a tensor: a subscript, an index, or indices that split the axis.
Axis = Subscript | str | tuple[str, ...]


class Draft:
    """A builder for a layer. It holds the sizes of the indices that have been made so far."""

    def __init__(self, **sizes: int) -> None:
        self.sizes = sizes

    def indices(self, extents: Sequence[int], preferred: Sequence[str] = ()) -> list[str]:
        """A new index for each extent."""
        names = chain(preferred, index_names([*self.sizes, *preferred]))
        new = dict(zip(names, extents, strict=False))
        self.sizes |= new
        return list(new)

    def read(self, role: str, tensor: Tensor, axes: Sequence[Axis], fill: int | float = 0) -> Read:
        shape: list[int] = []
        subscripts: list[Subscript] = []
        for axis, extent in zip(axes, tensor.shape, strict=True):
            if isinstance(axis, tuple):
                shape += (self.sizes[x] for x in axis)
                subscripts += (Subscript({x: 1}) for x in axis)
            else:
                shape.append(extent)
                subscripts.append(Subscript({axis: 1}) if isinstance(axis, str) else axis)
        inside = all(s.stays_inside(n, self.sizes) for s, n in zip(subscripts, shape, strict=True))
        outside, scaling = None if inside else fill, _scaling(tensor, axes)
        return Read(role, tensor.buffer, tuple(shape), tuple(subscripts), outside, scaling)

    def stretched(self, indices: Sequence[str], shape: Shape) -> list[Axis]:
        """The axes of a tensor that is broadcast to the last of `indices`."""
        pairs = zip(indices[len(indices) - len(shape) :], shape, strict=True)
        return [x if self.sizes[x] == n else Subscript({}) for x, n in pairs]

    def layer(
        self,
        kind: str,
        stored: Stored,
        axes: Sequence[Axis],
        value: Tree,
        shape: Sequence[int] | None = None,
    ) -> Layer:
        """`shape` is needed only if an axis is a subscript."""
        if shape is None:
            groups = ((x,) if isinstance(x, str) else x for x in axes)
            shape = [prod(self.sizes[x] for x in g) for g in groups if isinstance(g, tuple)]
        result = Tensor(Buffer(stored.dtype), checked_shape(shape), stored.quantisation)
        target = replace(self.read("y", result, axes), fill=None)
        return _without_units(Layer(kind, target, value, self.sizes, result.shape))


def _scaling(tensor: Tensor, axes: Sequence[Axis]) -> Scaling | None:
    found = tensor.quantisation
    if found is None:
        return None
    if found.axis is None:
        return Scaling(found.scale, found.zero_point, ())
    axis, extent = axes[tensor.axis(found.axis)], tensor.shape[found.axis]
    counts = {x.size for x in (found.scale, found.zero_point) if x}
    require(counts <= {1, extent}, f"{tensor} has {max(counts)} scales along axis {found.axis}")
    if isinstance(axis, Subscript):
        require(counts == {1}, f"{tensor} cannot be quantised along axis {found.axis} here")
        axis = ()
    return Scaling(found.scale, found.zero_point, (axis,) if isinstance(axis, str) else axis)


def _without_units(layer: Layer) -> Layer:
    """Leave out indices and axes of extent 1, but for the last of a reduction or a scaling."""
    units = {x for x, size in layer.sizes.items() if size == 1}
    groups = [reduction.indices for reduction in layer.reductions]
    groups += (x.scaling.indices for x in layer.operands if x.scaling and x.scaling.indices)
    for group in groups:
        if units.issuperset(group):
            units.discard(group[-1])
    zero = Subscript({})

    def narrowed(read: Read) -> Read:
        subscripts = (s.substituted(dict.fromkeys(units, zero)) for s in read.subscripts)
        kept = [axis for axis in zip(subscripts, read.shape, strict=True) if axis != (zero, 1)]
        return replace(read, subscripts=tuple(s for s, _ in kept), shape=tuple(n for _, n in kept))

    sizes = {x: size for x, size in layer.sizes.items() if x not in units}
    return layer.changed(narrowed, sizes, dict.fromkeys(units, ()))
