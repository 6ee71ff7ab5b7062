"""What a data file holds, before it is given to an operand."""

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.model.dtypes import Dtype, Scalar

MAX_FILE_BYTES = 256 << 20
MAX_ENTRIES = 1 << 26  # that a file lists; a sparse shape may be far larger


class DataError(Exception):
    """A fault in a data file. The message leaves out the file's name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Stored:
    shape: tuple[int, ...]
    positions: Sequence[int]  # ascending, in row-major order; a range for a dense array
    values: Sequence[Scalar]
    dtype: Dtype | None = None  # of a .npy file
    is_pattern: bool = False  # the file has only positions, and each value is 1
