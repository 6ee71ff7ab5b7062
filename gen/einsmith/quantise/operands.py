"""A quantised kernel's operands: their scales and zero points, and the constants made of those."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from einsmith.model.dtypes import F32, I16, I32, I64, Dtype
from einsmith.model.formula import Access, Element, Expression, Literal, Lookup, Subscript
from einsmith.model.kernel import Kernel
from einsmith.model.operand import MAX_EXPANDED, Known, Operand
from einsmith.model.ranges import Range, limits
from einsmith.model.sizes import Size
from einsmith.quantise.expressions import Total, converted, fold, holding, shifted
from einsmith.quantise.grids import Grid, UnfitError, f32, single

MOST_TERMS = 2**32 - 1  # that a sum of run-time length is taken to have
FEWEST_TERMS = 16  # that must be safe in 32 bits, for short sums to get code of their own
_ZERO_POINT_ROOM = 2**16  # left beside a short sum, so that adding a zero point needs no check


@dataclass(frozen=True)
class Parameter:
    """A scale or a zero point, for each index of some of its operand's axes."""

    axes: tuple[int, ...] = ()
    values: tuple[float, ...] | float | None = None  # row-major, or one for all; None at run time


@dataclass(frozen=True)
class Quantisation:
    scales: Mapping[str, Parameter] = field(default_factory=dict)
    zero_points: Mapping[str, Parameter] = field(default_factory=dict)
    rounding: str = "tflite"

    def __contains__(self, name: str) -> bool:
        return name in self.scales or name in self.zero_points


Value = Grid[float] | Access  # of a parameter: known now, or read at run time


def quantise(real: float, scale: float, zero: float, dtype: Dtype, rounding: str) -> int:
    ratio = max(-(2.0**40), min(2.0**40, f32(f32(real) / scale)))
    away = int(math.copysign(math.floor(abs(ratio) + 0.5), ratio))
    least, most = limits(dtype)
    return max(least, min(most, int(zero) + (away if rounding == "tflite" else round(ratio))))


class Operands:
    """The operands of a kernel while it is lowered, which adds constants and arguments to them.

    In `kernel`, operands have their stored dtypes, but fills and the formula are in real numbers.
    """

    def __init__(self, kernel: Kernel, quantisation: Quantisation) -> None:
        self.kernel, self.quantisation = kernel, quantisation
        self.by_name = dict(kernel.by_name)
        self.sizes = dict(kernel.sizes)
        self.run_time: list[Operand] = []
        # Set while lowering the fast path: the most terms that each run-time sum may have there.
        self.short_sums: dict[tuple[str, ...], int] | None = None
        self._fills: dict[str, int] = {}
        self._parameters = {"scale": quantisation.scales, "zero_point": quantisation.zero_points}
        for operand in kernel.operands:
            self._add_argument(operand, "scale", F32)
            self._add_argument(operand, "zero_point", operand.dtype)

    def _add_argument(self, operand: Operand, noun: str, dtype: Dtype) -> None:
        """Add the operand that passes its scale or zero point, if that is given at run time."""
        if (parameter := self._parameters[noun].get(operand.name)) and parameter.values is None:
            name = f"{operand.name}_{noun}"
            if name in self.by_name:
                raise UnfitError(f'"{name}" is the name of a run-time argument; rename the operand')
            axes = tuple(operand.axes[axis] for axis in parameter.axes)
            self.run_time.append(Operand(name, dtype, "input", axes))

    def dtype(self, element: Element) -> Dtype:
        return self.by_name[element.operand].dtype

    def is_integer(self, element: Element) -> bool:
        """Whether its dtype can be quantised. With no scale given, the scale is 1."""
        dtype = self.dtype(element)
        return dtype.is_integer and (dtype.size < 4 or dtype == I32)

    def extent(self, index: str, purpose: str) -> int:
        if (size := self.sizes[index]).follows:
            raise UnfitError(f'{purpose} needs one fixed size for "{index}"')
        return size.offset

    def most_terms(self, over: tuple[str, ...], term: Range, reserve: int = 0) -> int:
        """How many terms a sum can have. `reserve` is for what will be added to it."""
        sizes = [self.sizes[x] for x in over]
        fixed = math.prod(size.offset for size in sizes if not size.follows)
        if not (fixed and any(size.follows for size in sizes)):
            return fixed
        safe = (limits(I32).high - _ZERO_POINT_ROOM - reserve) // max(term.magnitude, 1)
        if self.short_sums is None or safe < max(fixed, FEWEST_TERMS):
            return max(fixed, MOST_TERMS)
        self.short_sums[over] = min(safe, self.short_sums.get(over, safe))
        return safe

    def zero_bounds(self, element: Element) -> Range:
        zero = self.zero(element)
        return Range.of(zero.values) if isinstance(zero, Grid) else limits(zero.dtype)

    def bounds(self, element: Element) -> Range:
        """The bounds of the stored integer less its zero point."""
        return limits(self.dtype(element)).minus(self.zero_bounds(element))

    def scale(self, element: Element) -> Value:
        return self._value(element, "scale", F32, 1.0)

    def zero(self, element: Element) -> Value:
        return self._value(element, "zero_point", self.dtype(element), 0)

    def _value(self, element: Element, noun: str, dtype: Dtype, default: float) -> Value:
        parameter = self._parameters[noun].get(element.operand, Parameter((), default))
        indices = tuple(element.subscripts[axis].plain or "" for axis in parameter.axes)
        if "" in indices or len(set(indices)) < len(indices):
            raise UnfitError(f'a quantised axis of "{element.operand}" needs an index of its own')
        if parameter.values is None:
            return Access(f"{element.operand}_{noun}", indices, dtype)
        if not isinstance(parameter.values, tuple):
            return single(parameter.values)
        what = f'the {noun.replace("_", " ")}s of "{element.operand}"'
        shape = tuple(self.extent(x, f"a list of {what}") for x in indices)
        if (count := len(parameter.values)) != math.prod(shape):
            needed = f"{' times '.join(indices)} is {math.prod(shape):,}"
            raise UnfitError(f"{what} are {count:,} number{'s' * (count != 1)}, but {needed}")
        return Grid(indices, shape, parameter.values)

    def expression(self, value: Value | Grid[int], name: str, dtype: Dtype) -> Expression:
        """A literal, or an element of a new constant or of a run-time argument."""
        if isinstance(value, Access):
            return value
        if (uniform := value.uniform) is not None:
            return Literal(uniform, dtype)
        return self.constant(value, name, dtype)

    def constant(self, grid: Grid[float] | Grid[int], name: str, dtype: Dtype) -> Access:
        known = Known(grid.shape, range(len(grid.values)), grid.values)
        while (other := self.by_name.get(name)) and (
            other.dtype != dtype or not other.known or other.known.digest != known.digest
        ):
            name += "x"
        self.by_name[name] = Operand(name, dtype, "constant", grid.shape, known=known)
        return Access(name, grid.indices, dtype)

    def temporary(self, name: str, indices: tuple[str, ...]) -> Access:
        """A new one of f32. Each lowering of the kernel gets the same."""
        while name in self.kernel.by_name:
            name += "x"
        self.by_name[name] = Operand(name, F32, "temporary", indices)
        return Access(name, indices, F32)

    def letter_like(self, letter: str) -> str:
        """A new index of the same size."""
        name = f"{letter}x"
        while name in self.kernel.sizes:
            name += "x"
        self.sizes[name] = self.sizes[letter]
        return name

    def scale_of(self, element: Element) -> Expression:
        return self.expression(self.scale(element), f"{element.operand}_scales", F32)

    def zero_of(self, element: Element, dtype: Dtype = I32) -> Expression:
        return self.expression(self.zero(element), f"{element.operand}_zero_points", dtype)

    def real_fill(self, element: Element) -> float | None:
        fill = self.kernel.by_name[element.operand].fill
        return fill.real if isinstance(element, Lookup) and fill is not None else None

    def stored_fill(self, element: Element) -> int | None:
        """The integer that stands for its fill, if it has one and that is known now."""
        if (fill := self.real_fill(element)) is None:
            return None
        if math.isnan(fill):
            raise UnfitError(f'no integer of "{element.operand}" stands for a fill of nan')
        scale, zero = (uniform(x) for x in (self.scale(element), self.zero(element)))
        if not math.isinf(fill) and (zero is None or (fill != 0 and scale is None)):
            return None
        rounding = self.quantisation.rounding
        return quantise(fill, scale or 1, zero or 0, self.dtype(element), rounding)

    def pads_exactly(self, element: Element) -> bool:
        """True if it is not padded, or if one stored integer stands for the padding."""
        return self.real_fill(element) is None or self.stored_fill(element) is not None

    def raw(self, element: Element, fill: int | None = None) -> Element:
        """The stored integer. Its padding is `fill`, or by default the row's fill, quantised."""
        name = element.operand
        if self.real_fill(element) is not None:
            fill = (self.stored_fill(element) or 0) if fill is None else fill
            if self._fills.setdefault(name, fill) != fill:
                raise UnfitError(
                    f'"{name}" is padded for an average and otherwise too; use two rows'
                )
            self.by_name[name] = replace(self.by_name[name], fill=fill)
        return replace(element, dtype=self.dtype(element))

    def centred(self, element: Element, dtype: Dtype | None = None) -> Expression:
        """The stored integer less its zero point, in `dtype` or in the least that holds it."""
        wider = I32 if self.bounds(element).fits(I32) else I64
        dtype = dtype or (I16 if self.dtype(element).size == 1 else wider)
        value = shifted("sub", self.raw(element), self.zero_of(element, dtype), dtype)
        if isinstance(element, Access) or self.pads_exactly(element):
            return value
        if self.real_fill(element) != 0:
            raise UnfitError(
                f'the scale or zero point of "{element.operand}" varies, so fill it with 0'
            )
        for axis, size in enumerate(self.kernel.shape(self.by_name[element.operand])):
            if element.subscripts[axis].plain is None:
                inside = self._inside(element.subscripts[axis], size)
                value = fold("mul", value, inside, dtype=dtype)
        return value

    def steps(self, element: Element) -> Total:
        """`centred`, in at least 32 bits and with its bounds."""
        bounds = self.bounds(element)
        dtype = holding(bounds)
        return Total(converted(self.centred(element, dtype), dtype), bounds)

    def _inside(self, subscript: Subscript, size: Size) -> Lookup:
        """1 where the subscript lies within its axis, and 0 elsewhere."""
        if size.follows:
            raise UnfitError("padding with a zero point that varies needs fixed shapes")
        if size.offset > MAX_EXPANDED:
            raise UnfitError(
                "padding with a zero point that varies stores a flag for each of an axis's "
                f"{size.offset:,} indices, over the limit of {MAX_EXPANDED:,}; "
                "give one zero point in the table"
            )
        ones = self.constant(Grid(("",), (size.offset,), [1] * size.offset), "inside", I16)
        self.by_name[ones.operand] = replace(self.by_name[ones.operand], fill=0)
        return Lookup(ones.operand, (subscript,), I16)


def uniform(value: Value) -> float | None:
    return None if isinstance(value, Access) else value.uniform
