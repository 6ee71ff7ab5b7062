"""What a rule set makes of an op and its dtypes. Kernels see only this."""

from dataclasses import dataclass

from einsmith.model.dtypes import Dtype

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OPS = ("mul", "add", "sub", "div", "and", "or", "min", "max", *COMPARISONS)
REDUCTIONS = ("add", "mean", "min", "max", "or")
# Reductions of one argument over one index, to that index: the first at which the argument is
# greatest or least, or else the first at which it is NaN. With no index to choose from, it is 0.
# `accumulator` is the dtype in which they compare, and `result` is i32 or i64.
ARG_REDUCTIONS = ("argmax", "argmin")

# The scalar operations behind the ops. Integers wrap.
#   mul, add, min, max  on bool: and, or, and, or
#   div                 integers: truncates; x / 0 is 0; the most negative over -1 is itself
#   div_saturate        integers only: as div, but a nonzero x / 0 is the limit with x's sign
#   and, or             bitwise; bool and integers only
#   min, max            pass NaN on; complex numbers order by real part, then imaginary
#   min_number, ...     real floats only: skip NaN; a reduction of nothing but NaNs gives NaN
OPERATIONS = (*OPS, "div_saturate", "min_number", "max_number")


@dataclass(frozen=True)
class Arithmetic:
    """One output element is

        result(reduction over the summed indices of accumulator(operation(cast(input), ...)))

    where a dtype stands for a conversion to it. `operation` works in `cast.working`, folds
    three or more inputs from the left, and leaves a lone input as it is. A comparison gives
    bool. All casts are equal, but for a comparison of i64 with u64, which is exact.

    Conversions: to bool, `x != 0`; integer to integer wraps; float to integer truncates,
    saturates to [-2**63, 2**64) with NaN as 0, and then wraps; complex to real drops the
    imaginary part; to a float, the nearest value with ties to even.

    An empty reduction gives its identity: 0, or for min and max the accumulator's greatest and
    least value. `mean` sums, then divides as `div` does, so an empty one is NaN or 0.
    With `accumulate`, the old output is converted to `accumulator` and joins by the reduction;
    a mean is added to it.
    """

    casts: tuple[Dtype, ...]
    operation: str  # one of OPERATIONS
    reduction: str  # one of REDUCTIONS or ARG_REDUCTIONS, min_number or max_number
    accumulator: Dtype  # never f16 or bf16
    result: Dtype
