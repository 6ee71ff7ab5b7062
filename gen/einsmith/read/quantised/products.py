"""Sums of products of two quantised operands, with a bias: dense layers and convolutions."""

from dataclasses import dataclass

from einsmith.model.dtypes import F32, I8, I16, I32
from einsmith.model.formula import Access, Element, Expression, Fold
from einsmith.read.quantised import grids
from einsmith.read.quantised.grids import Grid, f32, mapped
from einsmith.read.quantised.operands import Operands, Value, limits, uniform
from einsmith.read.quantised.results import Result, multiplier
from einsmith.read.quantised.trees import call, fold, shifted


@dataclass(frozen=True)
class Product:
    operands: Operands
    left: Element
    right: Element
    summed: tuple[str, ...]
    bias: Element | None

    @property
    def scales(self) -> tuple[Value, Value]:
        return self.operands.scale(self.left), self.operands.scale(self.right)

    @property
    def has_one_unit(self) -> bool:
        """Whether all the terms of a sum count in the same steps."""
        return all(set(self.summed).isdisjoint(scale.indices) for scale in self.scales)

    def requantised(self, result: Result) -> Fold:
        operands, name = self.operands, result.target.operand
        total, (left, right), out = self._total(), self.scales, operands.scale(result.target)
        if not (isinstance(left, Grid) and isinstance(right, Grid) and isinstance(out, Grid)):
            ratio = fold("div", self._unit(), operands.scale_of(result.target), dtype=F32)
            return result.offset(call("rescale_float", total, ratio))
        if (left.uniform, right.uniform, out.uniform) == (1, 1, 1):
            return result.offset(total)
        if operands.quantisation.rounding == "onnx":
            ratios = mapped(lambda a, b, y: f32(f32(a * b) / y), left, right, out)
            factor = operands.expression(ratios, f"{name}_multipliers", F32)
            return result.offset(call("rescale_float", total, factor))
        declared = (operands.quantisation.scales.get(x.operand) for x in (self.left, self.right))
        unit = float if any(scale and scale.axes for scale in declared) else f32
        by = mapped(lambda a, b, y: multiplier(unit(a * b) / y), left, right, out)
        return result.rescaled(total, by)

    def real(self) -> Expression:
        return fold("mul", self._total(), self._unit(), dtype=F32)

    def _unit(self) -> Expression:
        left, right = self.scales
        if isinstance(left, Grid) and isinstance(right, Grid):
            return self.operands.expression(
                mapped(lambda a, b: f32(a * b), left, right), "unit", F32
            )
        return fold("mul", *map(self.operands.scale_of, (self.left, self.right)), dtype=F32)

    def _total(self) -> Expression:
        operands = self.operands
        for weights, data in ((self.right, self.left), (self.left, self.right)):
            if (total := self._with_known(weights, data)) is not None:
                return total
        total = fold("mul", *map(operands.centred, (self.left, self.right)), over=self.summed)
        return fold("add", total, operands.raw(self.bias)) if self.bias else total

    def _with_known(self, weights: Element, data: Element) -> Expression | None:
        """The total with both zero points folded into constants, and the data as stored."""
        operands = self.operands
        values, own, zero = (
            self._known(weights),
            operands.zero(weights),
            uniform(operands.zero(data)),
        )
        whole = values and set(self.summed) <= set(values.indices) and operands.pads_exactly(data)
        if not (values and whole and isinstance(own, Grid) and zero is not None):
            return None
        factor = operands.raw(weights)
        if own.uniform != 0:
            values = mapped(lambda w, z: _wrapped(w - z), values, own)
            least, most = min(values.values, default=0), max(values.values, default=0)
            dtype = next(t for t in (I8, I16, I32) if limits(t)[0] <= least <= most <= limits(t)[1])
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

    def _known(self, element: Element) -> Grid[int] | None:
        operand = self.operands.by_name[element.operand]
        plain = isinstance(element, Access) and len(set(element.indices)) == len(element.indices)
        if plain and operand.role == "constant" and operand.known:
            return grids.of_constant(operand.known, element.indices)
        return None


def _wrapped(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31
