"""The table of matrix functions. Each acts on the last two axes of an operand."""

from dataclasses import dataclass
from typing import Literal

# Which elements of its argument a function reads.
Part = Literal["whole", "lower", "upper"]


@dataclass(frozen=True)
class MatrixFunction:
    # For each axis of the result, the argument's axis that is as long: 0 for rows, 1 for columns.
    result_axes: tuple[int, ...] = (0, 1)
    reads: Part = "whole"
    is_square: bool = True  # if not, its argument may be tall
    is_inverse: bool = True  # so that a product with it is a solve
    can_fail: bool = True  # with ES_ERROR_SINGULAR
    result: Part = "whole"  # outside which it is 0

    @property
    def rank(self) -> int:
        return len(self.result_axes)


MATRIX_FUNCTIONS = {
    "inv": MatrixFunction(),
    "inv_spd": MatrixFunction(reads="lower"),
    "inv_lower": MatrixFunction(reads="lower", result="lower"),
    "inv_upper": MatrixFunction(reads="upper", result="upper"),
    "pinv": MatrixFunction((1, 0), is_square=False),
    "chol": MatrixFunction(reads="lower", is_inverse=False, result="lower"),
    "qr_r": MatrixFunction((1, 1), is_square=False, is_inverse=False, result="upper"),
    "det": MatrixFunction((), is_inverse=False, can_fail=False),
}
