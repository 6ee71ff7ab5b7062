"""Sums of products of two quantised operands, with a bias: dense layers and convolutions."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add

from einsmith.model.dtypes import F32, I8, I16, I32
from einsmith.model.formula import Access, Bounds, Element, Expression, Fold
from einsmith.model.operand import Known
from einsmith.model.ranges import Range, limits
from einsmith.quantise import grids
from einsmith.quantise.expressions import Total, call, fold, shifted, sum_of_products
from einsmith.quantise.grids import Grid, f32, mapped
from einsmith.quantise.operands import Operands, Value, uniform
from einsmith.quantise.requantise import Result, gain, unflushed

MOST_DENSIFIED = 1 << 22  # entries to which a sparse constant may grow, to fold zero points in


@dataclass(frozen=True)
class Product:
    """The sum over `summed` of `left` times `right`, plus `bias`."""

    operands: Operands
    left: Element
    right: Element
    summed: tuple[str, ...]
    bias: Element | None
    ranges: tuple[Bounds, ...] = ()

    @property
    def scales(self) -> tuple[Value, Value]:
        return self.operands.scale(self.left), self.operands.scale(self.right)

    @property
    def has_uniform_scale(self) -> bool:
        """True if no scale varies along a summed index."""
        return all(set(self.summed).isdisjoint(scale.indices) for scale in self.scales)

    def requantised(self, result: Result) -> Fold:
        operands, name = self.operands, result.target.operand
        (left, right), out = self.scales, operands.scale(result.target)
        if not (isinstance(left, Grid) and isinstance(right, Grid) and isinstance(out, Grid)):
            total = self._total()
            ratio = fold("div", self._unit(), operands.scale_of(result.target), dtype=F32)
            return result.float_rescaled(total, ratio, None)
        is_scaled = (left.uniform, right.uniform, out.uniform) != (1, 1, 1)
        if is_scaled and operands.quantisation.rounding == "onnx":
            ratios = mapped(lambda a, b, y: f32(f32(a * b) / y), left, right, out)
            total = self._total(result.saturates(ratios.values))
            factor = operands.expression(ratios, f"{name}_multipliers", F32)
            return result.float_rescaled(total, factor, ratios.values)
        declared = (operands.quantisation.scales.get(x.operand) for x in (self.left, self.right))
        unit = float if any(scale and scale.axes for scale in declared) else f32
        by = mapped(lambda a, b, y: unflushed(unit(a * b) / y), left, right, out)
        return result.rescaled(self._total(result.saturates(list(map(gain, by.values)))), by)

    def exact(self) -> Expression | None:
        """The total itself, if no scale applies to it."""
        return self._total().value if all(uniform(x) == 1 for x in self.scales) else None

    def real(self) -> Expression:
        return fold("mul", self._total().value, self._unit(), dtype=F32)

    def _unit(self) -> Expression:
        """The scale of the total: the product of the factors' scales."""
        left, right = self.scales
        if isinstance(left, Grid) and isinstance(right, Grid):
            scales = mapped(lambda a, b: f32(a * b), left, right)
            return self.operands.expression(scales, "unit", F32)
        return fold("mul", *map(self.operands.scale_of, (self.left, self.right)), dtype=F32)

    def _total(self, may_saturate: bool = False) -> Total:
        """The sum and the bias. With `may_saturate`, the nearest i32 would do as well."""
        operands, factors = self.operands, (self.left, self.right)
        term = operands.bounds(self.left).times(operands.bounds(self.right))
        sums, bias, both = self._bounds(term)
        if sums.fits(I32) and both.fits(I32):
            return Total(self._wrapping(), both)
        if sums.fits(I32):
            total = Total(replace(self, bias=None)._wrapping(), sums)
        else:
            centred = list(map(operands.centred, factors))
            total = sum_of_products(centred, self.summed, term, sums, self.ranges)
        if self.bias is None:
            return total
        if total.is_i32 and may_saturate:
            return Total(call("add_saturate", total.value, operands.raw(self.bias)), limits(I32))
        return total.plus(operands.raw(self.bias), bias)

    def _bounds(self, term: Range) -> tuple[Range, Range, Range]:
        """The bounds of the sum, of the bias, and of the two together."""
        operands = self.operands
        known = self._known(self.bias) if self.bias else grids.single(0)
        bias = Range.of(known.values) if known else limits(I32)
        reserve = bias.magnitude if bias.magnitude < 2**30 else 0
        count = operands.most_terms(self.summed, term, reserve)
        sums = term.times(min([count, *self._listed_terms()]))
        # Constant weights give tighter bounds, but slowly, so use them only if i32 may overflow.
        if not (sums.plus(bias) if known else sums).fits(I32):
            for weights, data in ((self.right, self.left), (self.left, self.right)):
                if (values := self._centred_constant(weights)) is not None:
                    lows, highs = _extremes(values, self.summed, operands.bounds(data))
                    sums = Range.of([*lows.values, *highs.values])
                    if known:
                        least, most = mapped(add, lows, known), mapped(add, highs, known)
                        return sums, bias, Range.of([*least.values, *most.values])
                    break
        return sums, bias, sums.plus(bias)

    def _centred_constant(self, weights: Element) -> Grid[int] | None:
        values, own = self._known(weights), self.operands.zero(weights)
        if not (values and set(self.summed) <= set(values.indices) and isinstance(own, Grid)):
            return None
        return values if own.uniform == 0 else mapped(lambda w, z: w - int(z), values, own)

    def _wrapping(self) -> Expression:
        """The total in i32. Its parts may wrap, and it is still right if it fits."""
        operands = self.operands
        for weights, data in ((self.right, self.left), (self.left, self.right)):
            # A zero point is folded in as a sum of all the weights, which a range would not have.
            if not self.ranges and (total := self._with_known(weights, data)) is not None:
                return total
        whole = fold("mul", *map(operands.centred, (self.left, self.right)), over=self.summed)
        total = replace(whole, ranges=self.ranges)
        return fold("add", total, operands.raw(self.bias)) if self.bias else total

    def _with_known(self, weights: Element, data: Element) -> Expression | None:
        """The total with both zero points folded into constants, and the data as stored."""
        operands = self.operands
        values, zero = self._centred_constant(weights), uniform(operands.zero(data))
        if not (values and operands.pads_exactly(data) and zero is not None):
            return None
        factor = operands.raw(weights)
        if uniform(operands.zero(weights)) != 0:
            values = mapped(_wrapped, values)
            bounds = Range.of(values.values)
            dtype = next(filter(bounds.fits, (I8, I16, I32)))
            factor = operands.constant(values, f"{weights.operand}_centred", dtype)
        factors = [factor, operands.raw(data)][:: 1 if weights is self.left else -1]
        total: Expression = fold("mul", *factors, over=self.summed)
        bias = self._known(self.bias) if self.bias else grids.single(0)
        if self.bias and (bias is None or zero == 0):
            total, bias = fold("add", total, operands.raw(self.bias)), grids.single(0)
        assert bias
        sums = grids.summed(values, self.summed) if zero else grids.single(0)
        folded = mapped(lambda b, w: _wrapped(b - int(zero) * w), bias, sums)
        return shifted("add", total, operands.expression(folded, f"{weights.operand}_bias", I32))

    def _listed_terms(self) -> Iterator[int]:
        """For each factor that stays sparse, the most nonzeros that it has in one sum."""
        for factor in (self.left, self.right):
            known, indices = self._constant(factor), factor.indices
            sparse = known and _is_too_sparse(known) and uniform(self.operands.zero(factor)) == 0
            if known and sparse and set(self.summed) <= set(indices):
                free = [n for n, x in enumerate(indices) if x not in self.summed]
                axes = [(math.prod(known.shape[n + 1 :]), known.shape[n]) for n in free]
                sums = Counter(tuple(at // step % n for step, n in axes) for at in known.positions)
                yield max(sums.values(), default=1)

    def _known(self, element: Element) -> Grid[int] | None:
        known = self._constant(element)
        if known is None or _is_too_sparse(known):
            return None
        return grids.of_constant(known, element.indices)

    def _constant(self, element: Element) -> Known | None:
        operand = self.operands.by_name[element.operand]
        plain = isinstance(element, Access) and len(set(element.indices)) == len(element.indices)
        return operand.known if plain and operand.role == "constant" else None


def _is_too_sparse(known: Known) -> bool:
    """Whether writing out its zeros would cost far more than reading its file did."""
    return known.is_vast_and_sparse and math.prod(known.shape) > MOST_DENSIFIED


def _extremes(
    weights: Grid[int], over: tuple[str, ...], data: Range
) -> tuple[Grid[int], Grid[int]]:
    """The least and the greatest that each sum can be."""
    signed, sizes = grids.summed(weights, over), grids.summed(mapped(abs, weights), over)

    def extreme(up: int, down: int) -> Grid[int]:
        """The sum, if positive weights meet `up` and negative ones `down`."""
        return mapped(lambda s, m: (m + s) // 2 * up - (m - s) // 2 * down, signed, sizes)

    return extreme(data.low, data.high), extreme(data.high, data.low)


def _wrapped(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31
