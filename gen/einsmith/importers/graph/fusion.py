"""Operator fusion: join layers, so that what passes between them is never stored.

A transpose or a pad goes into the subscripts of each layer that reads it. A bias, an activation or
a transpose goes into the layer before it. Both are one substitution of a formula for an operand.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import isfinite, prod
from operator import mul

from einsmith.importers.graph.layers import Draft, Layer, Read, Subscript, index_names
from einsmith.importers.graph.tensors import Buffer, Shape, Stored
from einsmith.importers.syntax import Apply, Tree, nodes, rewritten
from einsmith.model.dtypes import F32, F64
from einsmith.read.limits import MAX_RANK

_MAX_NODES = 24  # of a joined formula, so that it stays readable


def fused(layers: Sequence[Layer], outputs: Collection[Buffer]) -> list[Layer]:
    layers = _needed(layers, outputs)
    uses = Counter(buffer for layer in layers for buffer in layer.sources)
    uses.update(outputs)
    made: dict[Buffer, Layer] = {}
    for layer in layers:
        while found := _with_a_producer(layer, made, uses):
            layer, producer = found
            uses[producer.target.buffer] -= 1
            if uses[producer.target.buffer]:
                uses.update(producer.sources)
        made[layer.target.buffer] = layer
    return _without_pads(_needed(list(made.values()), outputs), outputs)


def _needed(layers: Sequence[Layer], outputs: Collection[Buffer]) -> list[Layer]:
    wanted, kept = set(outputs), []
    for layer in reversed(layers):
        if layer.target.buffer in wanted:
            wanted.update(layer.sources)
            kept.append(layer)
    return kept[::-1]


def _with_a_producer(
    layer: Layer, made: dict[Buffer, Layer], uses: Counter[Buffer]
) -> tuple[Layer, Layer] | None:
    """`layer` joined with the first layer that it can take in, and that one."""
    leaves = [node for node in nodes(layer.value) if isinstance(node, Read)]
    for read in leaves:
        producer = made.get(read.buffer)
        if not producer or not _may_join(producer, layer, read, uses[read.buffer] == 1):
            continue
        joined = _joined(producer, layer, layer.reads.index(read))
        if joined and _is_fit(joined):
            return joined, producer
    return None


def _may_join(producer: Layer, layer: Layer, read: Read, is_only_use: bool) -> bool:
    reductions = (*producer.reductions, *layer.reductions)
    if any(reduction.name == "softmax" for reduction in reductions):
        return False
    if None in producer.target.plain_indices(producer.sizes) or read.index_operands:
        return False
    if producer.is_move:
        return len(producer.reads) == 1
    # The layer must want each of the producer's elements once, and keep its arithmetic.
    once = Counter(read.plain_indices(layer.sizes)) == Counter[str | None](list(layer.sizes))
    plain = None not in layer.target.plain_indices(layer.sizes)
    once = once and sum(node is read for node in nodes(layer.value)) == 1
    if not (is_only_use and once and plain) or layer.reductions:
        return False
    dtypes = {x.buffer.dtype for x in (*layer.operands, *producer.operands)}
    floats = dtypes in ({F32}, {F64}) and not producer.is_quantised
    return layer.is_move or floats


def _is_fit(layer: Layer) -> bool:
    for operand in layer.operands:
        named = operand.scaling.indices if operand.scaling else ()
        if len(operand.shape) > MAX_RANK or not {*named} <= {*operand.plain_indices(layer.sizes)}:
            return False
    return len(list(nodes(layer.value))) <= _MAX_NODES


def _joined(producer: Layer, layer: Layer, place: int) -> Layer | None:
    """`layer`, with the producer's formula for the read at this place among its reads."""
    if producer.target.shape != layer.reads[place].shape:
        shape = _common_shape(producer.target.shape, layer.reads[place].shape)
        finer = shape and _refined(producer, -1, shape)
        other = shape and _refined(layer, place, shape)
        if not finer or not other:
            return None
        producer, layer = finer, other
    if not producer.is_move:
        layer = _in_letters_of(producer, layer, layer.reads[place])
    read = layer.reads[place]
    inner = _substituted(producer, layer, read)
    value: Tree | None = inner.value
    if producer.is_move:
        assert isinstance(value, Read)
        value = _moved(producer, value, layer, read)
    if value is None:
        return None
    whole = rewritten(layer.value, lambda node: value if node is read else node)
    target = layer.target
    if inner.target.scaling:
        target = replace(target, scaling=inner.target.scaling)
    kind = layer.kind if producer.is_move else producer.kind
    return Layer(kind, target, whole, inner.sizes, layer.shape, producer.origins + layer.origins)


def _in_letters_of(producer: Layer, layer: Layer, read: Read) -> Layer:
    """A layer whose indices are just those of `read`, with the producer's names for them."""
    pairs = zip(read.subscripts, producer.target.subscripts, strict=True)
    values = {str(own.index): subscript for own, subscript in pairs}
    return _with_indices(layer, values, {str(values[x].index): n for x, n in layer.sizes.items()})


def _with_indices(layer: Layer, values: Mapping[str, Subscript], sizes: Mapping[str, int]) -> Layer:
    def change(x: Read) -> Read:
        return replace(x, subscripts=tuple(s.substituted(values) for s in x.subscripts))

    return layer.changed(change, sizes, {x: list(s.terms) for x, s in values.items()})


def _substituted(producer: Layer, layer: Layer, read: Read) -> Layer:
    """The producer in the layer's indices, with new names for its own."""
    free = zip(producer.target.subscripts, read.subscripts, strict=True)
    values = {str(own.index): subscript for own, subscript in free}
    sizes = dict(layer.sizes)
    for index, size in producer.sizes.items():
        if index not in values:
            name = next(index_names([*sizes, *producer.sizes])) if index in sizes else index
            values[index], sizes[name] = Subscript({name: 1}), size
    return _with_indices(producer, values, sizes)


def _moved(move: Layer, source: Read, layer: Layer, read: Read) -> Read | None:
    """The move's `source`, read as the layer reads the move's result."""
    fill = source.fill
    if fill is not None and layer.is_quantised:
        zero_point = read.scaling and read.scaling.zero_point
        data = zero_point.buffer.data if zero_point else None
        multiplies = any(isinstance(r.body, Apply) for r in layer.reductions)
        if data is None or (data != fill).any() or not multiplies:
            return None
        fill = 0
    if read.fill is not None and (fill not in (None, read.fill) or not _covers_its_source(move)):
        return None
    fill = read.fill if fill is None else fill
    return replace(source, role=read.role, fill=fill, scaling=read.scaling)


def _common_shape(a: Shape, b: Shape) -> Shape:
    """The shape into which the axes of both can be split; empty if there is none."""
    if min((*a, *b), default=0) < 2:
        return ()
    cuts = list(pairwise(sorted({1, *accumulate(a, mul), *accumulate(b, mul)})))
    return () if any(y % x for x, y in cuts) else tuple(y // x for x, y in cuts)


def _refined(layer: Layer, place: int, shape: Shape) -> Layer | None:
    """The layer with indices split, so that the operand at `place` has this shape."""
    operand, extents = layer.operands[place], iter(shape)
    sizes, parts = dict(layer.sizes), dict[str, list[str]]()
    for index, extent in zip(operand.plain_indices(sizes), operand.shape, strict=True):
        factors = [next(extents)]
        while prod(factors) < extent:
            factors.append(next(extents))
        if len(factors) > 1:
            if index is None or index in parts:
                return None
            names = index_names(list(sizes))
            parts[index] = [index, *(next(names) for _ in factors[1:])]
            sizes |= zip(parts[index], factors, strict=True)
    for x in layer.operands:
        axes = zip(x.subscripts, x.plain_indices(layer.sizes), strict=True)
        if any(index is None and parts.keys() & s.terms.keys() for s, index in axes):
            return None

    def split(x: Read) -> Read:
        axes: list[tuple[Subscript, int]] = []
        for subscript, extent in zip(x.subscripts, x.shape, strict=True):
            names = parts.get(subscript.index or "")
            axes += (
                [(Subscript({i: 1}), sizes[i]) for i in names] if names else [(subscript, extent)]
            )
        return replace(x, subscripts=tuple(s for s, _ in axes), shape=tuple(n for _, n in axes))

    return layer.changed(split, sizes, parts)


def _without_pads(layers: Sequence[Layer], outputs: Collection[Buffer]) -> list[Layer]:
    """Fold each pad that is left into the product before it, which then writes the interior."""
    uses = Counter(buffer for layer in layers for buffer in layer.sources)
    uses.update(outputs)
    steps: dict[Buffer, list[Layer]] = {}  # those that write each buffer
    for layer in layers:
        found, source = [layer], layer.value
        if layer.is_move and isinstance(source, Read) and uses[source.buffer] == 1:
            earlier = steps.get(source.buffer, [])
            if len(earlier) == 1 and (pair := _around(earlier[0], layer, source)):
                found = pair
                del steps[source.buffer]
        steps[layer.target.buffer] = found
    return [layer for found in steps.values() for layer in found]


def _covers_its_source(move: Layer) -> bool:
    """Whether it only transposes and pads, so that nothing outside its result is in its source."""
    source = move.reads[0]
    for subscript, extent in zip(source.subscripts, source.shape, strict=True):
        if list(subscript.terms.values()) != [1] or subscript.through:
            return False
        (index,) = subscript.terms
        if not subscript.offset <= 0 <= subscript.offset + move.sizes[index] - extent:
            return False
    return sorted(x for s in source.subscripts for x in s.terms) == sorted(move.sizes)


def _around(producer: Layer, pad: Layer, source: Read) -> list[Layer]:
    """A layer that fills the pad's result, and then the producer; none if that cannot be."""
    target, fill = producer.target, source.fill
    plain = all(None not in x.target.plain_indices(x.sizes) for x in (producer, pad))
    if fill is None or not isfinite(fill) or not plain or not _covers_its_source(pad):
        return []
    sums = [x for x in producer.reductions if x.name == "add"]
    if not sums or target.shape != source.shape or (target.scaling and target.scaling.indices):
        return []
    axes = zip(source.subscripts, target.subscripts, strict=True)
    places = {x: Subscript(own.terms, -s.offset) for s, own in axes for x in s.terms}
    inside = tuple(s.substituted(places) for s in pad.target.subscripts)
    whole = replace(pad.target, subscripts=inside, scaling=target.scaling)
    filling = Draft(i=prod(whole.shape)).layer("fill", Stored(whole.buffer.dtype), "i", fill)
    return [
        replace(filling, target=replace(filling.target, buffer=whole.buffer), origins=pad.origins),
        replace(producer, target=whole, shape=pad.shape),
    ]
