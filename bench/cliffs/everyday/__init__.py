"""Seeded random rows, of the kinds that users write every day."""

from collections.abc import Callable
from dataclasses import replace

from row import Row

from everyday import arrays, items, layers, products, windows
from everyday.dice import Dice

# Each kind, with how often it is drawn.
_SHARES: dict[Callable[[Dice], Row], int] = {
    products.matmul: 7,
    products.matvec: 5,
    products.small_batch: 5,
    products.medium_batch: 3,
    products.symmetric: 3,
    products.chain: 3,
    products.quadratic_form: 3,
    products.permuted: 4,
    products.tensor_network: 2,
    products.kalman: 3,
    products.distances: 3,
    layers.dense_layer: 3,
    layers.normalisation: 3,
    layers.softmax: 3,
    layers.attention: 2,
    arrays.layout_change: 4,
    arrays.slicing: 2,
    arrays.reduction: 5,
    arrays.statistics: 3,
    arrays.elementwise: 5,
    arrays.short_axis: 4,
    arrays.update: 3,
    arrays.in_place: 2,
    windows.stencil: 3,
    windows.fir: 3,
    windows.image_filter: 2,
    windows.convolution: 3,
    windows.pooling: 2,
    items.gather: 3,
    items.scatter: 2,
    items.scalar_statements: 2,
}
KINDS = {kind.__name__: kind for kind in _SHARES}


def draw(seed: int, number: int, kind: str | None = None, scale: float | None = None) -> Row:
    """A row that depends on these arguments alone. See `Dice` for the scale."""
    dice = Dice(f"{seed} {number}", scale)
    [drawn] = dice.choices(list(KINDS), list(_SHARES.values()))
    kind = kind or drawn
    return replace(KINDS[kind](dice), name=f"{kind}_{number}", kind=kind)
