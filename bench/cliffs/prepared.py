"""What a build leaves for the timer: where each row's functions are, and what to pass them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ROW, LOOP, STEPS = "row", "loop", "steps"  # the first words of the contenders' names


@dataclass(frozen=True)
class Buffer:
    dtype: str
    shape: tuple[int, ...]
    span: int  # elements of memory
    is_output: bool
    is_scalar: bool
    symmetric: bool
    index_limit: int  # for an index operand, the least value that is too large; otherwise 0


@dataclass(frozen=True)
class Call:
    """One function of an `esv_timed`: see templates/bench/bench.h."""

    table: str  # the name of the C array
    entry: int
    form: int
    operands: Sequence[str | None]  # keys of the buffers; None for one that is not passed
    sizes: Sequence[int]


@dataclass(frozen=True)
class Prepared:
    library: str  # the shared library's path within the build's folder
    buffers: Mapping[str, Buffer]
    contenders: Mapping[str, Sequence[Call]]
    loop_share: float  # the fraction of the work that the plain loops do
    positive: bool  # whether the data must be
