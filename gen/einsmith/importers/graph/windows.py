"""Convolutions and pools, in any number of dimensions, with channels first or last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import inf, prod
from typing import TypeVar

import numpy as np

from einsmith.importers.graph.layers import Axis, Draft, Layer, Subscript
from einsmith.importers.graph.products import biased
from einsmith.importers.graph.tensors import Array, Stored, Tensor, checked_shape, numpy_dtype
from einsmith.importers.refusal import require
from einsmith.importers.syntax import Reduce, Tree, apply
from einsmith.model.dtypes import I32

T = TypeVar("T")


@dataclass(frozen=True)
class Window:
    """How a window slides along one axis, whose extent is `extent`."""

    extent: int
    size: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0
    overhangs: bool = False  # whether the last window may pass the padding's end

    def __post_init__(self) -> None:
        sound = min(self.size, self.stride, self.dilation) > 0
        require(sound, "its window, strides and dilations must be positive")
        require(min(self.before, self.after) >= 0, "its padding is negative")

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def room(self) -> int:
        """How far it can move within the padded axis."""
        return self.before + self.extent + self.after - self.span

    @property
    def steps(self) -> int:
        """The result's extent."""
        steps = self.room // self.stride + 1
        starts_inside = steps * self.stride < self.before + self.extent
        steps += self.overhangs and self.room % self.stride != 0 and starts_inside
        require(steps >= 0, f"its window of {self.span} does not fit an extent of {self.extent}")
        return steps

    def same(self, odd_one_first: bool = False) -> "Window":
        """Padded so that the result's extent is the input's over the stride, rounded up."""
        steps = -(-self.extent // self.stride)
        total = max((steps - 1) * self.stride + self.span - self.extent, 0)
        before = (total + odd_one_first) // 2
        return replace(self, before=before, after=total - before)

    def counts(self, with_padding: bool) -> Array:
        """How many elements each window holds."""
        starts = np.arange(self.steps, dtype=np.int64) * self.stride - self.before
        least, end = (-self.before, self.extent + self.after) if with_padding else (0, self.extent)
        first, last = (
            np.clip(-((starts - x) // self.dilation), 0, self.size) for x in (least, end)
        )
        return np.asarray(last - first)


@dataclass(frozen=True)
class Sliding:
    windows: Sequence[Window]
    channels_last: bool

    def ordered(self, batch: T, spatial: Sequence[T], channel: T) -> list[T]:
        return [batch, *spatial, channel] if self.channels_last else [batch, channel, *spatial]

    def channels(self, x: Tensor) -> int:
        return x.shape[-1 if self.channels_last else 1]

    def indices(self, draft: Draft) -> tuple[list[str], list[str], list[Axis]]:
        """New indices for the result's places and for the window's, and the input's subscripts."""
        places = draft.indices([window.steps for window in self.windows], "ijk")
        taps = draft.indices([window.size for window in self.windows], "rst")
        axes = zip(places, taps, self.windows, strict=True)
        subscripts: list[Axis]
        subscripts = [Subscript({i: w.stride, r: w.dilation}, -w.before) for i, r, w in axes]
        return places, taps, subscripts


def convolution(
    x: Tensor, weights: Tensor, bias: Tensor | None, sliding: Sliding, groups: int, stored: Stored
) -> Layer:
    """The weights are ordered as `x` is, with the outputs in place of the batch."""
    outputs, inputs = weights.shape[0], sliding.channels(weights)
    fits = groups > 0 and inputs * groups == sliding.channels(x) and outputs % groups == 0
    require(fits, f"the weights {weights} do not fit {x} in {groups} groups")
    draft = Draft(n=x.shape[0], g=groups, o=outputs // groups, c=inputs)
    places, taps, window = sliding.indices(draft)
    image = draft.read("x", x, sliding.ordered("n", window, ("g", "c")))
    kernel = draft.read("W", weights, sliding.ordered(("g", "o"), taps, "c"))
    summed = (*taps, "c") if sliding.channels_last else ("c", *taps)
    value = biased(
        draft, Reduce("add", summed, apply("*", image, kernel)), bias, ("g", "o"), outputs
    )
    return draft.layer("conv", stored, sliding.ordered("n", places, ("g", "o")), value)


def depthwise(
    x: Tensor, weights: Tensor, bias: Tensor | None, sliding: Sliding, stored: Stored
) -> Layer:
    """The weights are one image, with a whole number of channels for each of those of `x`."""
    inputs, outputs = sliding.channels(x), sliding.channels(weights)
    fits = weights.shape[0] == 1 and inputs and outputs % inputs == 0
    require(fits, f"the weights {weights} do not fit {x}")
    draft = Draft(n=x.shape[0], c=inputs, d=outputs // inputs)
    places, taps, window = sliding.indices(draft)
    image = draft.read("x", x, sliding.ordered("n", window, "c"))
    kernel = draft.read("W", weights, sliding.ordered((), taps, ("c", "d")))
    product = Reduce("add", tuple(taps), apply("*", image, kernel))
    value = biased(draft, product, bias, ("c", "d"), outputs)
    return draft.layer("depthwise", stored, sliding.ordered("n", places, ("c", "d")), value)


def max_pool(x: Tensor, sliding: Sliding) -> Layer:
    draft = Draft(n=x.shape[0], c=sliding.channels(x))
    places, taps, window = sliding.indices(draft)
    bare = x.dtype.is_integer and not x.quantisation
    least = int(np.iinfo(numpy_dtype(x.dtype)).min) if bare else -inf
    value = Reduce("max", tuple(taps), draft.read("x", x, sliding.ordered("n", window, "c"), least))
    return draft.layer("max_pool", x.stored, sliding.ordered("n", places, "c"), value)


def average_pool(x: Tensor, sliding: Sliding, counts_padding: bool = False) -> Layer:
    draft = Draft(n=x.shape[0], c=sliding.channels(x))
    places, taps, window = sliding.indices(draft)
    total = Reduce("add", tuple(taps), draft.read("x", x, sliding.ordered("n", window, "c")))
    divisor: Tree = prod(checked_shape(w.size for w in sliding.windows))
    checked_shape(w.steps for w in sliding.windows)
    counts = reduce(np.multiply.outer, [w.counts(counts_padding) for w in sliding.windows])
    if counts.size and counts.min() == counts.max() > 0:
        divisor = int(counts.max())
    elif counts.size:
        table = Tensor.constant(I32 if x.quantisation else x.dtype.working, np.maximum(counts, 1))
        divisor = draft.read("count", table, places)
    value = apply("/", total, divisor)
    return draft.layer("average_pool", x.stored, sliding.ordered("n", places, "c"), value)
