"""A kernel's extents and strides, given its arguments."""

from collections.abc import Iterator, Mapping
from math import prod

from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand

Sizes = Mapping[str, int]
# One entry in a test case's list of sizes: a named size, the stride of an (operand, axis), or a
# fixed number.
Slot = str | tuple[str, int] | int


def extents(kernel: Kernel, arguments: Sizes) -> dict[str, int]:
    """The value of every named size, the indices' first, given the run-time `arguments`."""
    sizes = ((x, kernel.sizes[x]) for x in (*kernel.formula.indices, *kernel.sizes))
    return {x: size.offset + (arguments[size.follows] if size.follows else 0) for x, size in sizes}


def least_arguments(kernel: Kernel) -> dict[str, int]:
    """The smallest arguments at which no size is negative."""
    return {
        x: max(-size.offset for size in kernel.sizes.values() if size.follows == x)
        for x in kernel.size_arguments
    }


def shape_of(operand: Operand, sizes: Sizes) -> list[int]:
    return [sizes[x] if isinstance(x, str) else x for x in operand.axes]


def span_of(operand: Operand, sizes: Sizes) -> int:
    """How many elements of memory the operand spans, with the least run-time strides."""
    shape = shape_of(operand, sizes)
    pairs = zip(shape, _strides(operand, shape, iter(int, 1)), strict=True)
    return 0 if 0 in shape else 1 + sum((extent - 1) * stride for extent, stride in pairs)


def largest_operand(kernel: Kernel, arguments: Sizes) -> int:
    sizes = extents(kernel, arguments)
    counts = [prod(shape_of(operand, sizes)) for operand in kernel.parameters]
    return max(counts + [span_of(x, sizes) for x in kernel.parameters if x.strides])


def size_slots(kernel: Kernel) -> list[Slot]:
    """What each entry in a test case's list of sizes stands for."""
    strides = [(x.name, stride.axis) for x, stride in kernel.stride_arguments]
    fixed = [x for operand in kernel.operands for x in operand.axes if isinstance(x, int)]
    fixed += [s.elements for x in kernel.operands for s in x.strides if s.elements is not None]
    return list(dict.fromkeys((*kernel.formula.indices, *kernel.sizes, *strides, *fixed)))


def case_sizes(kernel: Kernel, arguments: Sizes, paddings: Iterator[int]) -> tuple[int, ...]:
    """A test case's list of sizes. Each run-time stride is padded by the next of `paddings`."""
    sizes = extents(kernel, arguments)
    found: dict[Slot, int] = dict(sizes.items())
    for operand in kernel.operands:
        if operand.strides:
            chosen = _strides(operand, shape_of(operand, sizes), paddings)
            found |= {(operand.name, axis): stride for axis, stride in enumerate(chosen)}
    return tuple(x if isinstance(x, int) else found[x] for x in size_slots(kernel))


def fitted(kernel: Kernel, arguments: Sizes) -> Sizes:
    """`arguments`, reduced until no two elements of an operand with fixed strides overlap."""
    found = dict(arguments)
    for operand in kernel.parameters:
        if all(stride.elements is None for stride in operand.strides):
            continue
        least, own = least_arguments(kernel), {x.follows for x in kernel.shape(operand)}
        letters = [x for x in found if x in own]
        tiny = found | {x: min(found[x], least[x] + 2) for x in letters}
        if operand.role != "output" and not _is_apart(kernel, operand, tiny):
            continue  # its elements are meant to overlap
        while not _is_apart(kernel, operand, found) and any(found[x] > least[x] for x in letters):
            lone = (x for x in letters if _is_apart(kernel, operand, found | {x: least[x] + 1}))
            x = max(lone, key=found.__getitem__, default=None)
            x = x or max(letters, key=lambda y: found[y] - least[y])
            found[x] -= 1 + found[x] // 16
    return found


def _is_apart(kernel: Kernel, operand: Operand, arguments: Sizes) -> bool:
    shape = shape_of(operand, extents(kernel, arguments))
    return 0 in shape or _are_apart(shape, _strides(operand, shape, iter(int, 1)))


def _are_apart(shape: list[int], strides: list[int]) -> bool:
    span = 1
    for stride, extent in sorted(zip(strides, shape, strict=True)):
        if extent > 1 and stride < span:
            return False
        span += stride * max(extent - 1, 0)
    return True


def _strides(operand: Operand, shape: list[int], paddings: Iterator[int]) -> list[int]:
    """The stride of each axis, with run-time strides chosen so that no elements overlap."""
    given = {stride.axis: stride.elements for stride in operand.strides}
    pads = {axis: next(paddings) for axis, elements in given.items() if elements is None}

    def laid_out(pads: Mapping[int, int], floor: int) -> list[int]:
        strides, dense, span = [0] * len(shape), 1, floor
        for axis in reversed(range(len(shape))):
            stride = given.get(axis, dense)
            strides[axis] = max(dense, span) + pads[axis] if stride is None else stride
            dense = strides[axis] * shape[axis]
            span = max(span, dense)
        return strides

    plain = dict.fromkeys(pads, 0)
    fixed = max((x * shape[axis] for axis, x in given.items() if x is not None), default=1)
    choices = [laid_out(x, floor) for x in (pads, plain) for floor in (1, fixed)]
    return next((x for x in choices if _are_apart(shape, x)), choices[2])
