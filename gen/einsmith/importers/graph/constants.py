"""Work out a layer whose inputs are all constants, so that it costs nothing at run time."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np

from einsmith.importers.graph.layers import Layer, Read, Subscript
from einsmith.importers.graph.tensors import Array, Tensor, numpy_dtype
from einsmith.importers.syntax import Apply, Reduce, Tree
from einsmith.model.dtypes import BF16, F16, I8, U8

_MAX_WORK = 1 << 26  # a larger layer stays a row
_MAX_INDICES = 32

_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: _quotient(np.asarray(a), np.asarray(b)) if _are_whole(a, b) else a / b,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "clamp": lambda x, least, most: np.minimum(np.maximum(x, least), most),
}


def evaluated(layer: Layer, rounding: str) -> Tensor | None:
    """None for a layer that is not constant, or that is better left to its kernel."""
    if any(buffer.data is None for buffer in layer.sources) or not _is_simple(layer):
        return None
    grid, target = _Grid(layer.sizes), layer.target
    result = np.zeros(target.shape, numpy_dtype(target.buffer.dtype))
    with np.errstate(all="ignore"):
        value = np.asarray(grid.value(layer.value))
        if target.scaling:
            value = grid.quantised(value, target, rounding)
        places, inside = grid.places(target)
        value, inside, *places = np.broadcast_arrays(value, inside, *places)
        if result.ndim:
            result[tuple(place[inside] for place in places)] = value[inside]
        else:
            result[()] = value.reshape(())
    return Tensor.constant(target.buffer.dtype, result.reshape(layer.shape))


def _is_simple(layer: Layer) -> bool:
    """Whether it is small, and NumPy's arithmetic is that of its row."""
    if not 0 < prod(layer.sizes.values()) <= _MAX_WORK or len(layer.sizes) > _MAX_INDICES:
        return False
    if not all(prod(operand.shape) for operand in layer.operands):
        return False
    dtype = layer.target.buffer.dtype
    if layer.is_quantised:
        scaled = [x.buffer.dtype for x in layer.operands if x.scaling]
        narrow = scaled[0] in (I8, U8) or not layer.target.scaling
        return isinstance(layer.value, Read) and len(scaled) == 1 and narrow and dtype is not BF16
    if layer.reductions:
        sums = all(reduction.name == "add" for reduction in layer.reductions)
        return sums and dtype not in (F16, BF16)
    return layer.is_move or dtype is not BF16


class _Grid:
    """Arrays with an axis for each index, of extent 1 where they do not depend on it."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.ranges = dict(zip(sizes, np.ix_(*map(np.arange, sizes.values())), strict=True))

    def value(self, tree: Tree) -> Array | int | float:
        match tree:
            case Read():
                return self._element(tree)
            case Apply(name, arguments):
                return _FUNCTIONS[name](*map(self.value, arguments))
            case Reduce(_, indices, body):
                terms = np.asarray(self.value(body))
                axes = tuple(list(self.sizes).index(x) for x in indices)
                return np.asarray(terms.sum(axes, terms.dtype, keepdims=True))
        assert isinstance(tree, int | float)
        return tree

    def places(self, read: Read) -> tuple[list[Array], Array]:
        """A place along each axis, which is never outside, and whether the true one is inside."""
        places, inside = [], np.ones((1,) * len(self.sizes), bool)
        for subscript, extent in zip(read.subscripts, read.shape, strict=True):
            place = self._place(subscript)
            places.append(np.clip(place, 0, extent - 1))
            if not subscript.stays_inside(extent, self.sizes):
                inside = inside & (place == places[-1])
        return places, inside

    def quantised(self, value: Array, target: Read, rounding: str) -> Array:
        scale, zero_point = self._parameters(target)
        steps = (value.astype(np.float32) / scale).astype(np.float64)
        nearest = (
            np.rint(steps) if rounding == "onnx" else np.trunc(steps + np.copysign(0.5, steps))
        )
        limits = np.iinfo(numpy_dtype(target.buffer.dtype))
        return np.asarray(np.clip(np.nan_to_num(nearest) + zero_point, limits.min, limits.max))

    def _place(self, subscript: Subscript) -> Array:
        place = np.full((1,) * len(self.sizes), subscript.offset)
        for index, factor in subscript.terms.items():
            place = place + factor * self.ranges[index]
        if subscript.through:
            place = place + self._element(subscript.through).astype(np.int64)
        return place

    def _element(self, read: Read) -> Array:
        assert read.buffer.data is not None
        places, inside = self.places(read)
        found = read.buffer.data.reshape(read.shape)[tuple(places)]
        if read.scaling:
            scale, zero_point = self._parameters(read)
            found = (found.astype(np.int64) - zero_point).astype(np.float32) * scale
        return np.where(inside, found, np.asarray(read.fill or 0).astype(found.dtype))

    def _parameters(self, read: Read) -> tuple[Array, Array]:
        scaling = read.scaling
        assert scaling

        def spread(tensor: Tensor | None, default: int) -> Array:
            values = tensor.values("quantisation").reshape(-1) if tensor else np.array([default])
            if values.size == 1:
                return values.reshape(())
            values = values.reshape([self.sizes[x] for x in scaling.indices])
            return values[tuple(self.ranges[x] for x in scaling.indices)]

        scale, zero_point = spread(scaling.scale, 1), spread(scaling.zero_point, 0)
        return scale.astype(np.float32), zero_point.astype(np.int64)


def _are_whole(*values: Array | int | float) -> bool:
    return all(np.asarray(value).dtype.kind in "iu" for value in values)


def _quotient(a: Array, b: Array) -> Array:
    """Rounded towards zero."""
    return np.asarray((a - np.fmod(a, b)) // b)
