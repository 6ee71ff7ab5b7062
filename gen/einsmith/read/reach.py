"""How far an affine subscript reaches, whatever the sizes that are given at run time."""

from collections import Counter
from collections.abc import Mapping, Sequence

from einsmith.model.formula import Subscript
from einsmith.model.sizes import Size

_ONE = ""  # the key of the constant part of a sum of multiples of run-time sizes


def is_affine(subscript: Subscript) -> bool:
    return all(isinstance(x, str) for x, _ in subscript.terms)


def least_extent(subscript: Subscript, sizes: Mapping[str, Size]) -> Size | None:
    """One more than its greatest value, if a Size can say that."""
    greatest = _extreme(subscript, sizes, 1)
    extent = greatest.pop(_ONE) + 1
    varying = [(x, times) for x, times in greatest.items() if times]
    if not varying:
        return Size(max(extent, 0))
    (argument, times), *others = varying
    return Size(extent, argument) if times == 1 and not others and extent >= 0 else None


def holding_extent(subscripts: Sequence[Subscript], sizes: Mapping[str, Size]) -> Size | None:
    """The least that none of them leaves, if there is one that a Size can say."""
    affine = list(filter(is_affine, subscripts))
    extents = filter(None, (least_extent(x, sizes) for x in affine))
    holding = (x for x in extents if all(stays_inside(y, x, sizes) for y in affine))
    return next(holding, None)


def stays_inside(subscript: Subscript, extent: Size, sizes: Mapping[str, Size]) -> bool:
    room = Counter({_ONE: extent.offset - 1})
    if extent.follows:
        room[extent.follows] = 1
    room.subtract(_extreme(subscript, sizes, 1))
    return is_never_negative(subscript, sizes) and _is_left(room, subscript, sizes)


def is_never_negative(subscript: Subscript, sizes: Mapping[str, Size]) -> bool:
    return _is_left(_extreme(subscript, sizes, -1), subscript, sizes)


def _is_left(margin: Counter[str], subscript: Subscript, sizes: Mapping[str, Size]) -> bool:
    """Whether a margin is at least 0 at all the sizes where the subscript has a value."""
    own = [sizes[str(x)] for x, _ in subscript.terms]
    if Size(0) in own:
        return True
    # The subscript has a value only where each of its indices has one.
    least = {_ONE: 1} | {x.follows: 1 for x in own if x.follows and x.offset == 0}
    grows = all(times >= 0 for x, times in margin.items() if x != _ONE)
    return grows and sum(times * least.get(x, 0) for x, times in margin.items()) >= 0


def _extreme(subscript: Subscript, sizes: Mapping[str, Size], sign: int) -> Counter[str]:
    """Its greatest value, or with a `sign` of -1 its least."""
    total = Counter({_ONE: subscript.offset})
    for index, times in subscript.terms:
        if times * sign > 0:
            size = sizes[str(index)]
            total[_ONE] += times * (size.offset - 1)
            if size.follows:
                total[size.follows] += times
    return total
