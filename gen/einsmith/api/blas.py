"""The kernels behind the BLAS routines, and the hash table that leads to a table's rows.

templates/blas/product.h states every call as a row-major `out[m,n] = a[m,k] * b[k,n]`, in which
a product with one column is transposed to have one row. Rows are stated the same way here.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from einsmith.api.forms import MATMUL, ROLES, Form
from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import Dtype
from einsmith.model.kernel import Kernel, Options
from einsmith.model.sizes import Size
from einsmith.read.blas import PRECISIONS
from einsmith.read.library import Library

# Each has a kernel that overwrites and one that accumulates. In the order of es_blas_type.
PRODUCTS = (
    MATMUL,
    Form("vecmat", ("k", "kn"), "n", "b_k"),
    Form("matvec", ("k", "nk"), "n", "b_n"),
)
SCALINGS = (
    Form("scale", ("mn", ""), "mn", "a_m out_m"),
    Form("scale_spaced", ("m", ""), "m", "a_m out_m"),
)
ANY = 0  # in a shape, a size that the row takes at run time
LARGEST = 2**31 - 1  # the largest size that a BLAS call can pass
SCALED_TERMS = 2048  # multiply-adds up to which a separate call to apply alpha would show


class Shape(NamedTuple):
    """The key of the hash table: a GEMM's sizes and transposes."""

    m: int
    n: int
    k: int
    transposes: int  # 1 if a is stored as [k,m], plus 2 if b is stored as [n,k]

    @property
    def fixed(self) -> int:
        """A bit for each of m, n and k that is not ANY."""
        return sum(1 << i for i, size in enumerate(self[:3]) if size != ANY)

    def slot(self, bits: int) -> int:
        """Where es_blas_find starts to look, among 2**bits slots."""
        mixed = ((self.m * 1021 + self.n) * 1021 + self.k) * 4 + self.transposes
        return mixed * 2654435761 % 2**32 >> (32 - bits)


@dataclass(frozen=True)
class Match:
    """A row of the table that computes a GEMM, so that a BLAS call can be sent to it."""

    row: Kernel
    swapped: bool  # its first input is b
    roles: Mapping[str, str]  # for each of its letters, "m", "n" or "k"
    padded: Kernel | None  # the same with leading dimensions as arguments, if it has any
    scaled: Kernel | None  # that with alpha as a third input, if the row is small


@dataclass(frozen=True)
class Precision:
    """The kernels for one of BLAS's precisions."""

    letter: str  # "s", "d", "c" or "z"
    dtype: Dtype
    general: Mapping[Form, tuple[Kernel, Kernel]]
    rows: Mapping[Shape, Mapping[bool, Match]]  # then by whether the row accumulates

    @property
    def hidden(self) -> Iterator[Kernel]:
        """The kernels that it needs beside the table's own."""
        for pair in self.general.values():
            yield from pair
        for matches in self.rows.values():
            for match in matches.values():
                yield from filter(None, (match.padded, match.scaled))

    @property
    def masks(self) -> list[int]:
        """The sets of fixed sizes that a look-up tries, from the most specialised."""
        return sorted({shape.fixed for shape in self.rows}, key=lambda x: (-x.bit_count(), x))

    @property
    def slot_bits(self) -> int:
        return (4 * len(self.rows) + 1).bit_length()

    def slots(self) -> list[int]:
        """Open addressing: the number of a shape, from 1, or 0 where a search ends."""
        slots = [0] * 2**self.slot_bits
        for number, shape in enumerate(self.rows, 1):
            place = shape.slot(self.slot_bits)
            while slots[place]:
                place = (place + 1) % len(slots)
            slots[place] = number
        return slots


def precisions(library: Library) -> list[Precision]:
    """Empty if the table does not set `blas`."""
    return [_precision(library, letter, PRECISIONS[letter]) for letter in library.blas]


def _precision(library: Library, letter: str, dtype: Dtype) -> Precision:
    how = Arithmetic((dtype, dtype), "mul", "add", dtype, dtype)

    def general(form: Form, accumulate: bool) -> Kernel:
        name = f"blas_{letter}_{form.name}{'_accumulate' * accumulate}"
        kernel = form.kernel(name, (dtype, dtype), how, accumulate)
        # A call that reaches a reproducible row may scale an operand on the way.
        exact = form in SCALINGS and any(k.options.reproducible for k in library.kernels)
        options = Options(library.options.small, None, True)
        return replace(kernel, options=options) if exact else kernel

    rows: dict[Shape, dict[bool, Match]] = {}
    for kernel in library.kernels:
        found = kernel.contraction if kernel.is_dense else None
        if found and (found.dtypes, found.arithmetic) == ((dtype, dtype), how):
            for shape, match in _as_product(kernel):
                rows.setdefault(shape, {}).setdefault(found.accumulate, match)
    pairs = {form: (general(form, False), general(form, True)) for form in PRODUCTS + SCALINGS}
    return Precision(letter, dtype, pairs, rows)


def _as_product(kernel: Kernel) -> Iterator[tuple[Shape, Match]]:
    """The row as a GEMM. Yields nothing if it is none, or is no faster than the general kernel."""
    formula, sizes = kernel.contraction, kernel.sizes
    a, b, out = (
        [x for x in access.indices if sizes[x] != Size(1)]
        for access in (*formula.inputs, formula.target)
    )
    swapped = bool(out) and out[-1] in a
    if swapped:
        a, b = b, a
    m, n, k = out[:-1], out[-1:], [x for x in a if x not in out]
    if len(m) > 1 or len(k) > 1 or a not in (m + k, k + m) or b not in (k + n, n + k):
        return
    roles = {x: role for role, letters in zip(ROLES, (m, n, k), strict=True) for x in letters}
    for x in roles:
        if sizes[x] != Size(0, x) and (sizes[x].follows or not 0 < sizes[x].offset <= LARGEST):
            return
    extents = dict.fromkeys(ROLES, 1) | {role: sizes[x].offset for x, role in roles.items()}
    a_transposed, b_transposed = a != m + k, bool(k) and b == n + k
    shape = Shape(extents["m"], extents["n"], extents["k"], a_transposed + 2 * b_transposed)
    if kernel.threads or any(x not in (ANY, 1) for x in shape[:3]):
        padded = _variant(kernel, shape, "padded")
        has_strides = bool(padded.stride_arguments)
        small = 0 < math.prod(shape[:3]) <= SCALED_TERMS and not kernel.threads
        scaled = _variant(kernel, shape, "scaled", "") if small else None
        yield shape, Match(kernel, swapped, roles, padded if has_strides else None, scaled)


def _variant(row: Kernel, shape: Shape, kind: str, *scalars: str) -> Kernel:
    """The row in the letters m, n and k, with its leading dimensions as arguments."""
    extents = dict(zip(ROLES, shape, strict=False))
    inputs = ("km" if shape.transposes & 1 else "mk", "nk" if shape.transposes & 2 else "kn")
    leading = zip(("a", "b", "out"), (inputs[0][0], inputs[1][0], "m"), strict=True)
    strided = " ".join(f"{side}_{x}" for side, x in leading if extents[x] != 1)
    dtypes = row.contraction.dtypes + row.contraction.dtypes[: len(scalars)]
    form = Form(kind, (*inputs, *scalars), "mn", strided)
    how = replace(row.contraction.arithmetic, casts=dtypes)
    kernel = form.kernel(f"blas_{kind}_{row.name}", dtypes, how, row.contraction.accumulate)
    sizes = {x: Size(0, x) if size == ANY else Size(size) for x, size in extents.items()}
    options = replace(row.options, max_stack=None)
    return replace(kernel, sizes=sizes, threads=row.threads, options=options)
