"""How far a subscript with no index operand reaches, whatever the run-time sizes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

from einsmith.model.formula import Division, Subscript
from einsmith.model.sizes import Size

_ONE = ""  # the key of the constant part of a sum of multiples of run-time sizes
_Sum = defaultdict[str, Fraction]


def is_static(subscript: Subscript) -> bool:
    """Whether its values follow from the sizes."""
    return not subscript.index_operands


def least_extent(subscript: Subscript, sizes: Mapping[str, Size]) -> Size | None:
    """One more than its greatest value, if a Size can say that."""
    greatest = _extreme(subscript, sizes, 1)
    extent = math.floor(greatest.pop(_ONE)) + 1
    varying = [(x, times) for x, times in greatest.items() if times]
    if not varying:
        return Size(max(extent, 0))
    (argument, times), *others = varying
    return Size(extent, argument) if times == 1 and not others and extent >= 0 else None


def holding_extent(subscripts: Sequence[Subscript], sizes: Mapping[str, Size]) -> Size | None:
    """The least that none of them leaves, if there is one that a Size can say."""
    static = list(filter(is_static, subscripts))
    extents = filter(None, (least_extent(x, sizes) for x in static))
    holding = (x for x in extents if all(stays_inside(y, x, sizes) for y in static))
    return next(holding, None)


def stays_inside(subscript: Subscript, extent: Size, sizes: Mapping[str, Size]) -> bool:
    room = _Sum(Fraction, {_ONE: Fraction(extent.offset - 1)})
    if extent.follows:
        room[extent.follows] += 1
    for x, times in _extreme(subscript, sizes, 1).items():
        room[x] -= times
    return is_never_negative(subscript, sizes) and _is_left(room, subscript, sizes)


def is_never_negative(subscript: Subscript, sizes: Mapping[str, Size]) -> bool:
    return _is_left(_extreme(subscript, sizes, -1), subscript, sizes)


def _is_left(margin: _Sum, subscript: Subscript, sizes: Mapping[str, Size]) -> bool:
    """Whether a margin is at least 0 at all the sizes where the subscript has a value."""
    own = [sizes[x] for x in subscript.indices]
    if Size(0) in own:
        return True
    # The subscript has a value only where each of its indices has one.
    least = {_ONE: 1} | {x.follows: 1 for x in own if x.follows and x.offset == 0}
    grows = all(times >= 0 for x, times in margin.items() if x != _ONE)
    return grows and sum(times * least.get(x, 0) for x, times in margin.items()) >= 0


def _extreme(subscript: Subscript, sizes: Mapping[str, Size], sign: int) -> _Sum:
    """Its greatest value, or with a `sign` of -1 its least. With divisions it may be a bound."""
    total = _Sum(Fraction, {_ONE: Fraction(subscript.offset)})
    for term, times in subscript.terms:
        if isinstance(term, Division):
            for x, part in _of_division(term, sizes, sign if times > 0 else -sign).items():
                total[x] += times * part
        elif times * sign > 0:
            size = sizes[str(term)]
            total[_ONE] += times * (size.offset - 1)
            if size.follows:
                total[size.follows] += times
    return total


def _of_division(division: Division, sizes: Mapping[str, Size], sign: int) -> _Sum:
    dividend, divisor = division.dividend, division.divisor
    own, other = (_extreme(dividend, sizes, x) for x in (sign, -sign))
    is_fixed = own.keys() == {_ONE}
    if not division.remainder:
        if is_fixed:
            return _Sum(Fraction, {_ONE: Fraction(own[_ONE] // divisor)})
        own[_ONE] -= (divisor - 1) * (sign < 0)  # what rounding down may take off
        return _Sum(Fraction, {x: times / divisor for x, times in own.items()})
    if is_fixed and other.keys() == {_ONE} and own[_ONE] // divisor == other[_ONE] // divisor:
        return _Sum(Fraction, {_ONE: own[_ONE] % divisor})
    step = math.gcd(divisor, *(times for _, times in dividend.terms))
    return _Sum(Fraction, {_ONE: Fraction(dividend.offset % step + (divisor - step) * (sign > 0))})
