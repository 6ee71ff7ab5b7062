"""Buffers, and the tensors that give them a shape. A reshape is one more tensor on a buffer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from einsmith.importers.refusal import Refusal, require
from einsmith.model.dtypes import BF16, BOOL, Dtype

Array = NDArray[Any]
Shape = tuple[int, ...]

MAX_ELEMENTS = 2**31 - 1
_MAX_RANK = 32  # NumPy's. A row has fewer axes, as it leaves out those of extent 1.
_KINDS = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}
_BF16_BITS, _BF16_LEAST_BIT = 8, -133  # of its significand; the exponent of its least subnormal


def numpy_dtype(dtype: Dtype) -> np.dtype[Any]:
    """NumPy has no bf16, so those values are held as f32."""
    return np.dtype("<f4" if dtype is BF16 else f"<{_KINDS[dtype.kind]}{dtype.size}")


def converted(values: ArrayLike, dtype: Dtype) -> Array:
    """As C converts: a float rounds once, to nearest, and an integer wraps."""
    array = np.asarray(values)
    with np.errstate(all="ignore"):
        if dtype is BF16:
            array = array.astype(np.float64)
            last_bit = np.maximum(np.frexp(array)[1] - _BF16_BITS, _BF16_LEAST_BIT)
            array = np.asarray(np.ldexp(np.rint(np.ldexp(array, -last_bit)), last_bit))
        return array.astype(numpy_dtype(dtype))


def checked_shape(extents: Iterable[int]) -> Shape:
    shape = tuple(map(int, extents))
    require(len(shape) <= _MAX_RANK, f"a rank of {len(shape)} is over the limit of {_MAX_RANK}")
    require(all(n >= 0 for n in shape), f"the shape {list(shape)} has a negative extent")
    require(
        prod(n or 1 for n in shape) <= MAX_ELEMENTS,
        f"the shape {list(shape)} is over the limit of {MAX_ELEMENTS:,} elements",
    )
    return shape


@dataclass(frozen=True, eq=False)
class Buffer:
    dtype: Dtype
    data: Array | None = None  # a constant's elements, flat

    @classmethod
    def holding(cls, dtype: Dtype, content: bytes) -> Buffer:
        """A constant, from its little-endian bytes."""
        if dtype is BF16:
            content = (np.frombuffer(content, "<u2").astype("<u4") << 16).tobytes()
        data = np.frombuffer(content, numpy_dtype(dtype))
        return cls(dtype, data.view("u1") != 0 if dtype is BOOL else data)

    @property
    def content(self) -> bytes:
        assert self.data is not None
        content = self.data.tobytes()
        return np.frombuffer(content, "<u2")[1::2].tobytes() if self.dtype is BF16 else content


@dataclass(frozen=True)
class Quantisation:
    """Each tensor has one element, or one for each place along `axis`."""

    scale: Tensor | None
    zero_point: Tensor | None
    axis: int | None = None


@dataclass(frozen=True)
class Stored:
    """How a layer stores its result."""

    dtype: Dtype
    quantisation: Quantisation | None = None

    def check_scales(self) -> None:
        scale = self.quantisation.scale if self.quantisation else None
        if scale and (scales := scale.buffer.data) is not None:
            require((np.isfinite(scales) & (scales > 0)).all(), "a scale is not a positive number")


@dataclass(frozen=True)
class Tensor:
    buffer: Buffer
    shape: Shape
    quantisation: Quantisation | None = None

    @classmethod
    def constant(cls, dtype: Dtype, values: ArrayLike) -> Tensor:
        array = converted(values, dtype)
        return cls(Buffer(dtype, array.reshape(-1)), checked_shape(array.shape))

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    @property
    def dtype(self) -> Dtype:
        return self.buffer.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def stored(self) -> Stored:
        return Stored(self.dtype, self.quantisation)

    @property
    def raw(self) -> Tensor:
        """Its stored integers, standing for themselves."""
        return replace(self, quantisation=None)

    def reshaped(self, shape: Iterable[int]) -> Tensor:
        """A quantised axis stays only if it is the last, before and after."""
        found = checked_shape(shape)
        require(prod(found) == self.size, f"cannot reshape {self} to {list(found)}")
        quantisation = self.quantisation
        if quantisation and quantisation.axis is not None and found != self.shape:
            kept = quantisation.axis == self.rank - 1 and found[-1:] == self.shape[-1:]
            require(kept, f"cannot reshape {self} to {list(found)}, as it is quantised per axis")
            quantisation = replace(quantisation, axis=len(found) - 1)
        return Tensor(self.buffer, found, quantisation)

    def values(self, role: str) -> Array:
        if self.buffer.data is None:
            raise Refusal(f"its {role} must be a constant, but is known only at run time")
        return self.buffer.data.reshape(self.shape)

    def integers(self, role: str) -> list[int]:
        require(self.dtype.is_integer, f"its {role} must be integers, not {self.dtype}")
        return [int(n) for n in self.values(role).flat]

    def axis(self, axis: int) -> int:
        """Negative ones count from the end."""
        require(-self.rank <= axis < self.rank, f"{self} has no axis {axis}")
        return axis % self.rank

    def axes(self, axes: Sequence[int]) -> list[int]:
        found = [self.axis(axis) for axis in axes]
        require(len(set(found)) == len(found), f"the axes {list(axes)} name one twice")
        return found


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    extents = [set(column) - {1} or {1} for column in columns]
    listed = " and ".join(str(list(shape)) for shape in shapes)
    require(all(len(x) == 1 for x in extents), f"the shapes {listed} do not broadcast")
    return tuple(x.pop() for x in extents)
