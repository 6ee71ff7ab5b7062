"""How large a table and its operands may be. docs/table.md states the same figures."""

from collections.abc import Iterable, Sequence
from math import prod

from einsmith.errors import InputError
from einsmith.model.dtypes import Dtype
from einsmith.model.kernel import Kernel
from einsmith.model.operand import MAX_EXPANDED, Known, Operand
from einsmith.read.library import Library

MAX_FILE_BYTES = 4 << 20
MAX_ROWS = 10_000
MAX_FAMILY = 20_000  # combinations in one row, before equal ones merge
MAX_KERNELS = 50_000  # rows and their combinations together
MAX_READS = 500_000  # elements that the formulas of all those kernels name on their right sides
MAX_OPERANDS = 16  # inputs
MAX_FORMULA_LENGTH = 65_536  # characters
MAX_STATEMENTS = 256
MAX_NAMES = 256  # of a formula's operands, temporaries included
MAX_INDICES = 128
MAX_TERMS = 256  # of one sum
MAX_FACTORS = 64  # of one term, or arguments of one op
MAX_NESTING = 32
MAX_LOOPS = 8  # within one another
MAX_NAME = 64  # characters of an operand's name, an index or a number
MAX_SUBSCRIPT = 2**31 - 1  # any number in one
MAX_CALLS = 2_000  # in one program
MAX_RANK = 8  # ES_MAX_RANK
MAX_LIBRARY_NAME = 64  # characters
MAX_KERNEL_NAME = 128
MAX_POINTER_BITS = 64
MAX_SIZE = 2 ** (MAX_POINTER_BITS - 1) - 1
MAX_ZERO_BYTES = 128 << 20  # of a sparse operand's zeros; as C text they take 25 times that


def unexpandable(known: Known, dtype: Dtype) -> str | None:
    """Why it cannot be stored with its zeros, if it cannot."""
    size = prod(known.shape)
    if size <= MAX_EXPANDED and (size - len(known.positions)) * dtype.size <= MAX_ZERO_BYTES:
        return None
    return (
        f"a sparse operand of {' x '.join(map(str, known.shape))} is used in a way that needs "
        f"its zeros too, which are over the limit of {MAX_EXPANDED:,} entries or "
        f"{MAX_ZERO_BYTES >> 20} MiB; pass it at run time instead"
    )


def check_address_space(library: Library, pointer_bits: int) -> None:
    """Refuse the rows with an operand too large for a target with pointers of this width."""
    found = [
        f"{row.place}: kernel.{row.kernel.name}: {cause}"
        for row in library.rows
        if (cause := oversized(row.kernels, pointer_bits))
    ]
    limit = 2 ** (pointer_bits - 1) - 1
    for program in library.programs:
        if sum(x.bytes for x in program.buffers("arena")) > limit:
            found.append(
                f"{program.place}: program.{program.name}: its buffers take more than the "
                f"{limit:,} bytes that a {pointer_bits}-bit target can address; use smaller sizes"
            )
    if found:
        raise InputError("\n".join(found))


def strides_at(operand: Operand, extents: Sequence[int]) -> list[int | None]:
    """By axis. None is what an argument decides."""
    given = {stride.axis: stride.elements for stride in operand.strides}
    strides: list[int | None] = []
    dense: int | None = 1
    for axis, extent in reversed(list(enumerate(extents))):
        stride = given.get(axis, dense)
        strides.insert(0, stride)
        dense = None if stride is None else stride * extent
    return strides


def oversized(kernels: Iterable[Kernel], pointer_bits: int) -> str | None:
    """Describe the first operand whose offsets would not fit in a ptrdiff_t, if there is one."""
    limit = 2 ** (pointer_bits - 1) - 1
    for kernel in kernels:
        for operand in kernel.operands:
            # An empty operand still has strides, so a size of 0 counts as 1. So does "?".
            extents = [x.offset or 1 for x in kernel.shape(operand)]
            count = prod(extents)
            if operand.strides:
                pairs = zip(strides_at(operand, extents), extents, strict=True)
                count = max(count, *((stride or 0) * extent for stride, extent in pairs))
            if operand.dtype.size * count > limit:
                named = (x for x in dict.fromkeys(operand.axes) if isinstance(x, str))
                sizes = ", ".join(f"{x} = {kernel.sizes[x]}" for x in named)
                access = f"{operand.name}[{','.join(map(str, operand.axes))}]"
                what = f"{access} of {operand.dtype}" + f" with {sizes}" * bool(sizes)
                return (
                    f"{what} is too large: its bytes overflow the size_t "
                    f"or ptrdiff_t of a {pointer_bits}-bit target (at most {limit:,}); "
                    f"use smaller sizes{' or strides' * bool(operand.strides)}"
                )
    return None
