"""How large a table and its operands may be. docs/table.md states the same figures."""

from collections.abc import Iterable
from math import prod

from einsmith.errors import InputError
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library

MAX_FILE_BYTES = 4 << 20
MAX_DEPTH = 32  # tomllib recurses on nested values, and is quadratic in a key's dotted parts
MAX_ROWS = 10_000
MAX_FAMILY = 20_000  # combinations in one row, before equal ones merge
MAX_KERNELS = 50_000  # rows and their combinations together
MAX_OPERANDS = 16  # inputs
MAX_RANK = 8  # ES_MAX_RANK
MAX_LIBRARY_NAME = 64  # characters
MAX_KERNEL_NAME = 128
MAX_POINTER_BITS = 64
MAX_SIZE = 2 ** (MAX_POINTER_BITS - 1) - 1


def check_address_space(library: Library, pointer_bits: int) -> None:
    """Refuse the rows with an operand too large for a target with pointers of this width."""
    found = [
        f"{row.place}: kernel.{row.kernel.name}: {cause}"
        for row in library.rows
        if (cause := oversized(row.kernels, pointer_bits))
    ]
    if found:
        raise InputError("\n".join(found))


def oversized(kernels: Iterable[Kernel], pointer_bits: int) -> str | None:
    """Describe the first operand whose offsets would not fit in a ptrdiff_t, if there is one."""
    limit = 2 ** (pointer_bits - 1) - 1
    for kernel in kernels:
        for operand in kernel.operands:
            # An empty operand still has strides, so a size of 0 counts as 1. So does "?".
            if operand.dtype.size * prod(x.offset or 1 for x in kernel.shape(operand)) > limit:
                named = (x for x in dict.fromkeys(operand.axes) if isinstance(x, str))
                sizes = ", ".join(f"{x} = {kernel.sizes[x]}" for x in named)
                access = f"{operand.name}[{','.join(map(str, operand.axes))}]"
                dtype = operand.dtype
                return (
                    f"{access} of {dtype} with {sizes} is too large: its bytes overflow the size_t "
                    f"or ptrdiff_t of a {pointer_bits}-bit target (at most {limit:,}); "
                    "use smaller sizes"
                )
    return None
