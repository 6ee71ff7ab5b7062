"""A file's numbers: the value that each has in its dtype, and how a table writes that value."""

from math import copysign, inf, isfinite

from einsmith.importers.refusal import Refusal
from einsmith.model.dtypes import Dtype
from einsmith.read.data.values import exact

_MAX_DIGITS = 17  # enough for any f64
_MAX_WHOLE = 2**24  # a larger float is written with a point or an exponent


def rounded(value: float, dtype: Dtype) -> float:
    """The nearest value of a float dtype, which is infinite beyond its range."""
    try:
        return exact(value, dtype).real
    except ValueError:
        return copysign(inf, value)


def shortest(value: float, dtype: Dtype) -> float:
    """The decimal of fewest digits that a row of this float dtype reads as `value` itself."""
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, _MAX_DIGITS))
    return next((x for x in decimals if rounded(x, dtype.working) == value), value)


def literal(value: int | float, dtype: Dtype) -> int | float:
    """`value` as a row of `dtype` writes it: a whole number has no point."""
    if not dtype.is_inexact:
        try:
            return int(exact(value, dtype).real)
        except ValueError as error:
            raise Refusal(str(error)) from error
    found = shortest(value, dtype) if dtype.kind == "float" else value
    whole = isfinite(found) and found % 1 == 0 and abs(found) < _MAX_WHOLE
    return int(found) if whole and repr(found) != "-0.0" else found
