"""Work out a layer whose inputs are all constants, so that it costs nothing at run time.

The arithmetic is that of its row: every operand and number takes the dtype in which the result is
computed, and the result is rounded once to the dtype that stores it.
"""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from einsmith.importers.graph.layers import Layer, Read, Subscript
from einsmith.importers.graph.tensors import Array, Tensor, converted, numpy_dtype
from einsmith.importers.syntax import Apply, Reduce, Tree
from einsmith.model.dtypes import F32, I8, U8, Dtype

_MAX_WORK = 1 << 26  # a larger layer stays a row
_MAX_INDICES = 32

_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda a, b: (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b,  # towards zero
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
    dtype = target.buffer.dtype
    result = np.zeros(target.shape, numpy_dtype(dtype))
    with np.errstate(all="ignore"):
        if target.scaling:
            value = grid.quantised(grid.value(layer.value, F32), target, rounding)
        elif isinstance(layer.value, Read):
            value = grid.element(layer.value)
        else:
            value = grid.value(layer.value, dtype.working)
        if dtype.is_integer and value.dtype.kind == "f" and not _fits(value, dtype):
            return None  # NumPy's conversion would depend on the CPU, and the kernel's does not
        value = converted(value, dtype)
        places, inside = grid.places(target)
        value, inside, *places = np.broadcast_arrays(value, inside, *places)
        if result.ndim:
            result[tuple(place[inside] for place in places)] = value[inside]
        else:
            result[()] = value.reshape(())
    return Tensor.constant(dtype, result.reshape(layer.shape))


def _is_simple(layer: Layer) -> bool:
    """Whether it is small, and NumPy's arithmetic is that of its row."""
    if not 0 < prod(layer.sizes.values()) <= _MAX_WORK or len(layer.sizes) > _MAX_INDICES:
        return False
    if not all(prod(operand.shape) for operand in layer.operands):
        return False
    if layer.is_quantised:
        scaled = [x.buffer.dtype for x in layer.operands if x.scaling]
        narrow = scaled[0] in (I8, U8) or not layer.target.scaling
        return isinstance(layer.value, Read) and len(scaled) == 1 and narrow
    return all(reduction.name == "add" for reduction in layer.reductions)


def _fits(floats: Array, dtype: Dtype) -> bool:
    """Whether the whole part of each is in the range of this integer dtype."""
    limits, whole = np.iinfo(numpy_dtype(dtype)), np.trunc(floats.astype(np.float64))
    return bool(((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all())


class _Grid:
    """Arrays with an axis for each index, of extent 1 where they do not depend on it."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.ranges = dict(zip(sizes, np.ix_(*map(np.arange, sizes.values())), strict=True))

    def value(self, tree: Tree, dtype: Dtype) -> Array:
        """Computed in `dtype`, whatever Python's type is for a number in it."""
        found: ArrayLike
        match tree:
            case Read():
                found = self.element(tree)
            case Apply(name, arguments):
                found = _FUNCTIONS[name](*(self.value(x, dtype) for x in arguments))
            case Reduce(_, indices, body):
                terms = self.value(body, dtype)
                axes = tuple(list(self.sizes).index(x) for x in indices)
                found = terms.sum(axes, terms.dtype, keepdims=True)
            case _:
                assert isinstance(tree, int | float)
                found = tree
        return np.asarray(found).astype(numpy_dtype(dtype), copy=False)

    def element(self, read: Read) -> Array:
        assert read.buffer.data is not None
        places, inside = self.places(read)
        found = read.buffer.data.reshape(read.shape)[tuple(places)]
        if read.scaling:
            scale, zero_point = self._parameters(read)
            found = (found.astype(np.int64) - zero_point).astype(np.float32) * scale
        if read.fill is None:
            return np.asarray(found)
        return np.where(inside, found, np.asarray(read.fill, found.dtype))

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
        steps = (value / scale).astype(np.float64)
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
            place = place + self.element(subscript.through).astype(np.int64)
        return place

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
