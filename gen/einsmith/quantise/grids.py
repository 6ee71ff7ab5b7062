"""Small arrays over named indices, for arithmetic on scales and zero points at build time."""

import math
import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Generic, TypeVar

from einsmith.model.operand import Known

T = TypeVar("T")

MAX_MULTIPLIERS = 1 << 24  # that scales or zero points along different indices make together


class UnfitError(Exception):
    """The row cannot be computed as it is written. The message says why."""


@dataclass(frozen=True)
class Grid(Generic[T]):
    indices: tuple[str, ...]
    shape: tuple[int, ...]
    values: Sequence[T]  # row-major

    @property
    def uniform(self) -> T | None:
        """The value, if there is just one."""
        return self.values[0] if len(set(self.values)) == 1 else None


def single(value: T) -> Grid[T]:
    return Grid((), (), (value,))


def of_constant(known: Known, indices: tuple[str, ...]) -> Grid[int]:
    values: Sequence[int] = known.values  # type: ignore[assignment]
    if len(values) < (count := math.prod(known.shape)):
        listed = dict(zip(known.positions, values, strict=True))
        values = [listed.get(position, 0) for position in range(count)]
    return Grid(indices, known.shape, values)


def mapped(function: Callable[..., T], *grids: Grid[int] | Grid[float]) -> Grid[T]:
    """`function` applied elementwise, with the grids broadcast against each other by index."""
    extents = {x: n for grid in grids for x, n in zip(grid.indices, grid.shape, strict=True)}
    count = math.prod(extents.values())
    if count > max(MAX_MULTIPLIERS, *(len(grid.values) for grid in grids)):
        raise UnfitError(
            f"what varies along {', '.join(extents)} would make a table of {count:,} numbers, over "
            f"the limit of {MAX_MULTIPLIERS:,}; give an operand a single scale and zero point"
        )

    def spread(grid: Grid[int] | Grid[float]) -> Sequence[float]:
        if grid.indices == tuple(extents):
            return grid.values
        strides = {x: math.prod(grid.shape[axis + 1 :]) for axis, x in enumerate(grid.indices)}
        steps = ([i * strides.get(x, 0) for i in range(n)] for x, n in extents.items())
        return [grid.values[sum(position)] for position in product(*steps)]

    values = list(map(function, *map(spread, grids)))
    return Grid(tuple(extents), tuple(extents.values()), values)


def summed(grid: Grid[int], over: Collection[str]) -> Grid[int]:
    values, shape = grid.values, list(grid.shape)
    for axis in reversed([n for n, x in enumerate(grid.indices) if x in over]):
        inner = math.prod(shape[axis + 1 :])
        span = shape.pop(axis) * inner
        starts = [outer * span for outer in range(math.prod(shape[:axis]))]
        values = [sum(values[at + i : at + span : inner]) for at in starts for i in range(inner)]
    return Grid(tuple(x for x in grid.indices if x not in over), tuple(shape), values)


def f32(value: float) -> float:
    """Round to f32. Rounding after each f64 operation gives exactly f32's arithmetic."""
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
