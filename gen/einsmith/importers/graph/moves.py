"""Operators that only move elements, and those that need not even do that."""

from collections.abc import Sequence
from math import prod

import numpy as np

from einsmith.importers.graph.layers import Axis, Draft, Layer, Subscript
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import require

Margins = Sequence[tuple[int, int]]  # before and after, for each axis


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """One extent may be -1, for what is left."""
    known = prod(n for n in shape if n != -1)
    sound = shape.count(-1) <= (known != 0) and all(n >= -1 for n in shape)
    require(sound and not (known and x.size % known), f"cannot reshape {x} to {list(shape)}")
    return x.reshaped(x.size // known if n == -1 else n for n in shape)


def squeeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    """No axes means all of extent 1."""
    dropped = {x.axis(axis) for axis in axes} or {i for i, n in enumerate(x.shape) if n == 1}
    wide = sorted(axis for axis in dropped if x.shape[axis] != 1)
    require(not wide, f"cannot squeeze the axes {wide} of {x}, whose extents are not 1")
    return x.reshaped(n for axis, n in enumerate(x.shape) if axis not in dropped)


def unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    """The axes are the result's."""
    shape = list(x.shape)
    for axis in sorted(x.reshaped([*shape, *[1] * len(axes)]).axes(axes)):
        shape.insert(axis, 1)
    return x.reshaped(shape)


def copy(x: Tensor) -> Layer:
    draft = Draft(i=x.size)
    return draft.layer("copy", x.stored, "i", draft.read("x", x.reshaped([x.size]), "i"))


def transpose(x: Tensor, order: Sequence[int]) -> Layer:
    sound = sorted(n + x.rank * (n < 0) for n in order) == list(range(x.rank))
    require(sound, f"{list(order)} is no order of the axes of {x}")
    draft = Draft()
    axes = draft.indices(x.shape)
    return draft.layer("transpose", x.stored, [axes[n] for n in order], draft.read("x", x, axes))


def pad(x: Tensor, margins: Margins, fill: int | float) -> Layer:
    """A negative margin crops."""
    require(len(margins) == x.rank, f"{x} needs {x.rank} pairs of paddings, not {len(margins)}")
    draft = Draft()
    axes = draft.indices([n + sum(pair) for n, pair in zip(x.shape, margins, strict=True)])
    shifted = [Subscript({i: 1}, -before) for i, (before, _) in zip(axes, margins, strict=True)]
    return draft.layer("pad", x.stored, axes, draft.read("x", x, shifted, fill))


def sliced(x: Tensor, ranges: Sequence[range]) -> Layer:
    draft = Draft()
    axes = draft.indices([len(places) for places in ranges])
    picked = [
        Subscript({i: r.step if len(r) > 1 else 1}, max(r.start, 0))
        for i, r in zip(axes, ranges, strict=True)
    ]
    return draft.layer("slice", x.stored, axes, draft.read("x", x, picked))


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Constants, end to end."""
    known = all(x.buffer.data is not None and not x.quantisation for x in parts)
    require(known, "this operator is not supported, except on constants such as shapes")
    axis = parts[0].axis(axis)
    others = {(x.dtype, x.rank, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}
    require(len(others) == 1, f"its inputs do not join along axis {axis}")
    return Tensor.constant(parts[0].dtype, np.concatenate([x.values("input") for x in parts], axis))


def gather(x: Tensor, ids: Tensor, axis: int, batch_axes: int = 0) -> Layer:
    """The first `batch_axes` axes of `x` and `ids` go together."""
    require(ids.dtype.is_integer, f"its indices must be integers, not {ids.dtype}")
    axis, shared = x.axis(axis), batch_axes + ids.rank * (batch_axes < 0)
    require(
        0 <= shared <= min(axis, ids.rank) and x.shape[:shared] == ids.shape[:shared],
        f"{x} and the indices {ids} do not share {batch_axes} batch axes before axis {axis}",
    )
    if ids.buffer.data is not None:
        outside = ids.buffer.data[(ids.buffer.data < 0) | (ids.buffer.data >= x.shape[axis])]
        require(
            not outside.size, f"the indices {outside[:4].tolist()} are outside axis {axis} of {x}"
        )
    draft = Draft()
    before = draft.indices(x.shape[:axis])
    picks = draft.indices(ids.shape[shared:])
    after = draft.indices(x.shape[axis + 1 :])
    picked = _progression(ids, picks) or Subscript(
        {}, through=draft.read("ids", ids, [*before[:shared], *picks])
    )
    value = draft.read("x", x, [*before, picked, *after])
    return draft.layer("gather", x.stored, [*before, *picks, *after], value)


def _progression(ids: Tensor, picks: Sequence[str]) -> Subscript | None:
    """Constant indices that rise in equal steps need no operand."""
    data = ids.buffer.data
    if data is None or not data.size:
        return None
    if data.size == 1:
        return Subscript({}, int(data[0]))
    steps = np.diff(data.astype(np.int64))
    even = ids.rank == len(picks) == 1 and steps.min() == steps.max() > 0
    return Subscript({picks[0]: int(steps[0])}, int(data[0])) if even else None


def space_to_batch(x: Tensor, blocks: Sequence[int], margins: Margins, fill: int | float) -> Layer:
    _check_blocks(x, blocks, margins, "paddings")
    padded = [n + sum(pair) for n, pair in zip(x.shape[1:], margins, strict=False)]
    divide = not any(n % block for n, block in zip(padded, blocks, strict=True))
    require(divide, f"the blocks {list(blocks)} do not divide the padded extents {padded}")
    draft = Draft(n=x.shape[0])
    coarse = draft.indices([n // block for n, block in zip(padded, blocks, strict=True)])
    fine = draft.indices(blocks, "rs")
    rest = draft.indices(x.shape[1 + len(blocks) :], "c")
    value = draft.read("x", x, ["n", *_spread(coarse, fine, blocks, margins), *rest], fill)
    return draft.layer("space_to_batch", x.stored, [(*fine, "n"), *coarse, *rest], value)


def batch_to_space(x: Tensor, blocks: Sequence[int], crops: Margins) -> Layer:
    _check_blocks(x, blocks, crops, "crops")
    batch, spare = divmod(x.shape[0], prod(blocks))
    require(not spare, f"the blocks {list(blocks)} do not divide the batch of {x}")
    inner, outer = x.shape[1 : 1 + len(blocks)], x.shape[1 + len(blocks) :]
    cropped = [n * block - sum(pair) for n, block, pair in zip(inner, blocks, crops, strict=True)]
    require(min(cropped, default=0) >= 0, f"the crops {list(crops)} take more than there is of {x}")
    draft = Draft(n=batch)
    coarse = draft.indices(inner)
    fine = draft.indices(blocks, "rs")
    rest = draft.indices(outer, "c")
    value = draft.read("x", x, [(*fine, "n"), *coarse, *rest])
    whole = zip(coarse, fine, crops, _spread(coarse, fine, blocks, crops), strict=True)
    spatial: list[Axis] = [spread if any(pair) else (i, r) for i, r, pair, spread in whole]
    shape = [batch, *cropped, *outer]
    return draft.layer("batch_to_space", x.stored, ["n", *spatial, *rest], value, shape)


def _check_blocks(x: Tensor, blocks: Sequence[int], margins: Margins, noun: str) -> None:
    require(len(blocks) < x.rank, f"{x} has too few axes for the blocks {list(blocks)}")
    require(all(block > 0 for block in blocks), f"the blocks {list(blocks)} must be positive")
    require(len(margins) == len(blocks), f"{len(blocks)} blocks need as many pairs of {noun}")
    require(all(min(pair) >= 0 for pair in margins), f"the {noun} {list(margins)} are negative")


def _spread(
    coarse: Sequence[str], fine: Sequence[str], blocks: Sequence[int], margins: Margins
) -> list[Subscript]:
    axes = zip(coarse, fine, blocks, margins, strict=True)
    return [Subscript({i: block, r: 1}, -before) for i, r, block, (before, _) in axes]


def space_to_depth(x: Tensor, block: int, channels_last: bool) -> Layer:
    n, (height, width), channels = _image(x, block, channels_last)
    require(height % block == width % block == 0, f"blocks of {block} do not divide {x}")
    draft = Draft(n=n, i=height // block, j=width // block, r=block, s=block, c=channels)
    fine, coarse = _layouts(channels_last, ("r", "s", "c"))
    return draft.layer("space_to_depth", x.stored, coarse, draft.read("x", x, fine))


def depth_to_space(x: Tensor, block: int, channels_last: bool, blocks_last: bool = False) -> Layer:
    """With `blocks_last`, neighbouring channels of `x` go to one channel of the result."""
    n, (height, width), channels = _image(x, block, channels_last)
    require(channels % block**2 == 0, f"blocks of {block} do not divide the channels of {x}")
    draft = Draft(n=n, i=height, j=width, r=block, s=block, c=channels // block**2)
    fine, coarse = _layouts(channels_last, ("c", "r", "s") if blocks_last else ("r", "s", "c"))
    return draft.layer("depth_to_space", x.stored, fine, draft.read("x", x, coarse))


def _image(x: Tensor, block: int, channels_last: bool) -> tuple[int, Sequence[int], int]:
    require(
        x.rank == 4 and block > 0, f"it needs four axes and a positive block, not {x} and {block}"
    )
    if channels_last:
        return x.shape[0], x.shape[1:3], x.shape[3]
    return x.shape[0], x.shape[2:], x.shape[1]


def _layouts(channels_last: bool, depth: Axis) -> tuple[list[Axis], list[Axis]]:
    """The axes of an image, and those of the same with its blocks in its channels."""
    if channels_last:
        return ["n", ("i", "r"), ("j", "s"), "c"], ["n", "i", "j", depth]
    return ["n", "c", ("i", "r"), ("j", "s")], ["n", depth, "i", "j"]
