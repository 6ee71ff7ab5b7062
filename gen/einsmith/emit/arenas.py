"""The size of a kernel's arena, for templates/arena.m4."""

from functools import partial, reduce

from einsmith.emit.calls import Call, call
from einsmith.emit.numbers import bare
from einsmith.emit.signature import size_parameter
from einsmith.model.dtypes import Dtype
from einsmith.model.sizes import Size
from einsmith.plan.ir.steps import Borrowing, Shape


def places(borrowing: Borrowing) -> list[Call]:
    """The calls that lay its arrays out, one after another."""
    return [
        call("PLACE", number, name, reduce(partial(_nested, "SIZE_LARGER"), map(_bytes, arrays)))
        for number, (name, arrays) in enumerate(borrowing.arrays.items())
    ]


def _bytes(array: tuple[Dtype, Shape]) -> Call:
    dtype, shape = array
    extents = (_extent(size, most) for size, most in shape)
    return reduce(partial(_nested, "SIZE_TIMES"), extents, Call(dtype.size))


def _extent(size: Size, most: int | None) -> Call:
    if not size.follows:
        return Call(size.offset)
    macro = "SIZE_PLUS" if size.offset > 0 else "SIZE_MINUS"
    given = size_parameter(size.follows)
    extent = bare(macro, given, abs(size.offset)) if size.offset else bare("GIVEN_SIZE", given)
    return extent if most is None else bare("SIZE_AT_MOST", extent, most)


def _nested(macro: str, left: Call, right: Call) -> Call:
    return bare(macro, left, right)
