"""The parts of a view that strides cannot express: boundary conditions, gathers and scatters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.plan.ir.numbers import Number

if TYPE_CHECKING:
    from einsmith.plan.ir.problem import View


def moved(offset: Number, strides: Mapping[str, Number], position: Mapping[str, Number]) -> Number:
    return sum((index * strides[x] for x, index in position.items() if x in strides), offset)


class Axis(NamedTuple):
    """How far one step along an operand's axis goes, in memory and among its known entries."""

    stride: Number
    entry_stride: Number = 0


@dataclass(frozen=True)
class Boundary:
    """A subscript, `offset + sum of index * step`, that may leave its axis."""

    steps: Mapping[str, int]
    offset: Number
    extent: Number
    axis: Axis


@dataclass(frozen=True)
class GatherIndex:
    """The part of a subscript that is a sum of multiples of elements of index operands."""

    terms: tuple[tuple[View, int], ...]
    axis: Axis
    bias: Number = 0  # added to the sum, so that like every other variable it is never negative


@dataclass(frozen=True)
class Indexing:
    """A view's boundary conditions and gather indices. plan/indexing removes them before tiling."""

    boundaries: tuple[Boundary, ...] = ()  # past one, a read gives `fill` and a write is dropped
    fill: Scalar = 0
    gathers: tuple[GatherIndex, ...] = ()  # each adds to the view's offset
    # Of a scatter that may write an element twice: the letters whose loops must run in order.
    serial: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.boundaries or self.gathers or self.serial)

    @property
    def indices(self) -> tuple[View, ...]:
        return tuple(view for gather in self.gathers for view, _ in gather.terms)

    def with_indices(self, change: Callable[[View], View]) -> Indexing:
        def changed(gather: GatherIndex) -> GatherIndex:
            return replace(gather, terms=tuple((change(view), n) for view, n in gather.terms))

        return replace(self, gathers=tuple(map(changed, self.gathers)))

    def at(self, position: Mapping[str, Number]) -> Indexing:
        if not self:
            return self
        shifted = (replace(x, offset=moved(x.offset, x.steps, position)) for x in self.boundaries)
        return replace(self.with_indices(lambda view: view.at(position)), boundaries=tuple(shifted))

    def without(self, gone: set[str]) -> Indexing:
        if not self:
            return self
        boundaries = tuple(
            replace(boundary, steps={x: n for x, n in boundary.steps.items() if x not in gone})
            for boundary in self.boundaries
        )
        serial = tuple(x for x in self.serial if x not in gone)
        kept = self.with_indices(lambda view: view.without(gone))
        return replace(kept, boundaries=boundaries, serial=serial)

    def numbers(self) -> list[Number]:
        found = [n for x in self.boundaries for n in (x.offset, x.extent, x.axis.stride)]
        found += [n for view in self.indices for n in (view.offset, *view.strides.values())]
        return found + [n for gather in self.gathers for n in (gather.axis.stride, gather.bias)]

    def motions(self) -> list[Mapping[str, Number]]:
        """Each of its maps from letters to strides or steps."""
        steps = [boundary.steps for boundary in self.boundaries]
        return [*steps, *(view.strides for view in self.indices), *({x: 1} for x in self.serial)]


PLAIN = Indexing()
