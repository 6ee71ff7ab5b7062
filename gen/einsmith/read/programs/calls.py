"""Parse one call of a program, and match its arguments with the kernel's parameters."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.read.limits import MAX_SIZE
from einsmith.read.wording import counted, shown
from einsmith.spelling import nearest

_CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*;?\s*", re.ASCII)
_EXAMPLE = '"dense(w, x, y)"'


class CallError(Exception):
    """Why a call is wrong."""


@dataclass(frozen=True)
class Matched:
    kernel: Kernel
    operands: tuple[str, ...]  # as written, for each of its parameters
    numbers: tuple[int, ...]

    def extent(self, size: Size) -> int:
        given = dict(zip(self.kernel.size_arguments, self.numbers, strict=False))
        return size.offset + given.get(size.follows or "", 0)

    def shape(self, operand: Operand) -> tuple[int, ...]:
        return tuple(map(self.extent, self.kernel.shape(operand)))

    def count(self, operand: Operand) -> int:
        """The elements from the operand's first to its last."""
        kernel, shape = self.kernel, self.shape(operand)
        if not math.prod(shape):
            return 0
        passed = self.numbers[len(kernel.size_arguments) :]
        pairs = zip(kernel.stride_arguments, passed, strict=True)
        strides = {s.axis: s.elements for s in operand.strides if s.elements is not None}
        strides |= {s.axis: number for (owner, s), number in pairs if owner.name == operand.name}
        count, stride = 1, 1
        for axis in reversed(range(len(shape))):
            stride = strides.get(axis, stride)
            count += (shape[axis] - 1) * stride
            stride *= shape[axis]
        return count


def matched(text: str, kernels: Mapping[str, Kernel], sizes: Mapping[str, int]) -> Matched:
    """`sizes` are the library's named ones."""
    found = _CALL.fullmatch(text)
    if not found:
        raise CallError(f"write a call as {_EXAMPLE}, with its outputs among the arguments")
    name, listed = found.groups()
    if name not in kernels:
        guess = nearest(name, kernels)
        raise CallError(
            f"the table has no kernel {shown(name)}" + f'; did you mean "{guess}"?' * bool(guess)
        )
    kernel = kernels[name]
    names = [operand.name for operand in kernel.parameters] + list(kernel.size_arguments)
    names += [f"{operand.name}.{stride.index}" for operand, stride in kernel.stride_arguments]
    given = _in_order([x.strip() for x in listed.split(",")] if listed.strip() else [], names, name)
    count = len(kernel.parameters)
    numbers = (_whole(x, what, sizes) for x, what in zip(given[count:], names[count:], strict=True))
    return Matched(kernel, tuple(given[:count]), tuple(numbers))


def _in_order(arguments: list[str], names: list[str], kernel: str) -> list[str]:
    """An operand and a size may have one name, which then goes to each in turn."""
    takes = f"{kernel} takes {counted(len(names), 'argument')}: {', '.join(names)}"
    if len(arguments) > len(names):
        raise CallError(f"it has {counted(len(arguments), 'argument')}, but {takes}")
    given: dict[int, str] = {}
    named = False
    for place, argument in enumerate(arguments):
        key, equals, value = (part.strip() for part in argument.rpartition("="))
        if named and not equals:
            raise CallError(f"{shown(value)} goes by position, so put it before those with names")
        named = bool(equals)
        free = [n for n, name in enumerate(names) if name == key and n not in given]
        if named and not free:
            fault = "is given twice" if key in names else f"is no parameter; {takes}"
            raise CallError(f"{shown(key)} {fault}")
        given[free[0] if named else place] = value
    if missing := [name for n, name in enumerate(names) if not given.get(n)]:
        raise CallError(f"it gives nothing for {', '.join(missing)}; {takes}")
    return [given[n] for n in range(len(names))]


def _whole(text: str, name: str, sizes: Mapping[str, int]) -> int:
    """A number, or the name of one of the library's sizes."""
    if text in sizes:
        return sizes[text]
    if not (re.fullmatch("[0-9]{1,19}", text) and int(text) <= MAX_SIZE):
        named = " or one of the library's sizes" * bool(sizes)
        raise CallError(
            f"{name} must be a whole number from 0 to {MAX_SIZE:,}{named}, not {shown(text)}"
        )
    return int(text)
