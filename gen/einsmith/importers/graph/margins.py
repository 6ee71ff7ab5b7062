"""Fold a pad that no later layer took in into the product before it, which writes the inside."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isfinite, prod

from einsmith.importers.graph.layers import Draft, Layer, Read, Subscript
from einsmith.importers.graph.tensors import Buffer, Stored


def without_pads(layers: Sequence[Layer], outputs: Collection[Buffer]) -> list[Layer]:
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


def covers_its_source(move: Layer) -> bool:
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
    if fill is None or not isfinite(fill) or not plain or not covers_its_source(pad):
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
