"""A kernel's operands: how each is passed and laid out, and what is known of it at build time."""

import hashlib
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Literal

from einsmith.model.dtypes import Dtype, Scalar

# An output may also be read. A scalar is passed by value. The last two are not passed.
Role = Literal["input", "scalar", "output", "constant", "temporary"]
# Of the last two axes. Each word is also the table's key. Only a complex operand is "hermitian".
Symmetry = Literal["", "symmetric", "hermitian"]

MAX_EXPANDED = 1 << 26  # entries of a sparse operand that has to be stored with its zeros
# A constant or structure is vast and sparse past so many entries, if at most this share is listed.
VAST, VAST_SHARE = 1 << 18, 1 / 64


@dataclass(frozen=True, eq=False, repr=False)
class Known:
    """The entries of a constant or of a structure. Those that are not listed are 0.

    A structure that the planner has found may cover just an operand's last axes. It then holds for
    every index of the others.
    """

    shape: tuple[int, ...]
    positions: Sequence[int]  # ascending, in row-major order; a range for a dense array
    values: Sequence[Scalar | None]  # exact in the operand's dtype; None is read at run time
    source: Path | None = None  # the data file, if it comes from one
    is_stored: bool = False  # whether the operand's memory holds the known entries too

    @property
    def origin(self) -> str:
        """For messages."""
        return str(self.source or "the table")

    def at(self, position: int) -> Scalar | None:
        place = bisect_left(self.positions, position)
        listed = place < len(self.positions) and self.positions[place] == position
        return self.values[place] if listed else 0

    @property
    def is_vast_and_sparse(self) -> bool:
        """Whether to avoid writing out its zeros, even where they are needed as numbers."""
        size = prod(self.shape)
        return size > VAST and len(self.positions) <= VAST_SHARE * size

    @cached_property
    def digest(self) -> str:
        """The same for the same entries, on any machine."""
        places = self.positions if isinstance(self.positions, range) else list(self.positions)
        values = self.values.tolist() if isinstance(self.values, array) else list(self.values)
        return hashlib.sha256(repr((self.shape, places, values)).encode()).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"Known({self.digest}{', stored' * self.is_stored})"


@dataclass(frozen=True)
class Stride:
    axis: int
    index: str  # by which the table names the axis
    elements: int | None = None  # None makes it an argument


@dataclass(frozen=True)
class Operand:
    name: str
    dtype: Dtype
    role: Role
    # For each axis, the key of Kernel.sizes that gives its extent, or else the extent.
    axes: tuple[str | int, ...]
    # By axis. Any other axis has the next one's stride times its extent, and the last has 1.
    strides: tuple[Stride, ...] = ()
    known: Known | None = None  # a constant's values, or an input's structure
    # Of an output, the lower triangle is computed, and then mirrored. A Hermitian one is mirrored
    # with conjugation, and the imaginary parts of its diagonal are set to 0.
    symmetry: Symmetry = ""
    fill: Scalar | None = None  # what lies outside it; None if no Lookup goes there
    parity: int = 0  # 1 or -1 for a constant that is split into halves; see model.even_odd
