"""A kernel's operands and sizes as the tables that templates/check/row.c reads."""

from typing import NamedTuple

from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand

NONE = -1
# In place of a stride.
DENSE, ARGUMENT = -1, -2

_Key = str | tuple[str, int]  # an index, or the operand and axis of an extent that is a number


class Index(NamedTuple):
    name: str
    input: int  # where it first appears; NONE if only outputs have it
    axis: int
    follows: int  # the index that its size is counted from, or NONE


class FormOperand(NamedTuple):
    name: str
    dtype: str
    indices: tuple[int, ...]
    strides: tuple[int, ...]  # for each axis of an output with a fixed stride; else empty


class Form(NamedTuple):
    operands: tuple[FormOperand, ...]  # the inputs, then the outputs
    inputs: int
    indices: tuple[Index, ...]


def form_of(kernel: Kernel) -> tuple[Form, list[int]]:
    """The form, and each index's size less that which it follows."""
    operands = kernel.parameters
    inputs = sum(x.role != "output" for x in operands)
    places: dict[_Key, tuple[int, int]] = {}
    for position, operand in enumerate(operands):
        for axis, key in enumerate(_keys(operand)):
            places.setdefault(key, (position, axis))
    number = {key: n for n, key in enumerate(places)}
    sizes = {key: kernel.shape(operands[at])[axis] for key, (at, axis) in places.items()}
    # Of the indices that follow one argument, the smallest leads. An input's comes first.
    leaders: dict[str | None, _Key] = {}
    for key in sorted(
        places, key=lambda x: (places[x][0] >= inputs, sizes[x].offset, sizes[x].follows != x)
    ):
        leaders.setdefault(sizes[key].follows, key)
    indices, offsets = [], []
    for key, (position, axis) in places.items():
        size = sizes[key]
        leader = leaders[size.follows] if size.follows else None
        name = key if isinstance(key, str) else f"axis {axis}"
        follows = NONE if leader is None else number[leader]
        indices.append(Index(name, position if position < inputs else NONE, axis, follows))
        offsets.append(size.offset - (sizes[leader].offset if leader and leader != key else 0))
    listed = tuple(
        FormOperand(x.name, x.dtype.name, tuple(number[key] for key in _keys(x)), _strides(x))
        for x in operands
    )
    return Form(listed, inputs, tuple(indices)), offsets


def _keys(operand: Operand) -> list[_Key]:
    return [x if isinstance(x, str) else (operand.name, n) for n, x in enumerate(operand.axes)]


def _strides(operand: Operand) -> tuple[int, ...]:
    if operand.role != "output" or all(x.elements is None for x in operand.strides):
        return ()
    given = {x.axis: ARGUMENT if x.elements is None else x.elements for x in operand.strides}
    return tuple(given.get(axis, DENSE) for axis in range(len(operand.axes)))
