"""Short ways to write the nodes of a formula."""

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import F32, I32, Dtype
from einsmith.model.formula import Expression, Fold, Function, Literal

Argument = Expression | int | float  # a number is a literal: i32 or f32 unless the node says


def _node(argument: Argument, dtype: Dtype | None = None) -> Expression:
    if isinstance(argument, int | float):
        return Literal(argument, dtype or (I32 if isinstance(argument, int) else F32))
    return argument


def fold(
    operation: str,
    *arguments: Argument,
    dtype: Dtype = I32,
    over: tuple[str, ...] = (),
    by: str = "add",
) -> Fold:
    arithmetic = Arithmetic((dtype,) * len(arguments), operation, by, dtype, dtype)
    return Fold(arithmetic, over, tuple(_node(argument, dtype) for argument in arguments))


def reduced(by: str, over: tuple[str, ...], value: Expression, dtype: Dtype = I32) -> Fold:
    return fold("mul", value, dtype=dtype, over=over, by=by)


def call(name: str, *arguments: Argument) -> Function:
    return Function(name, tuple(map(_node, arguments)))


def is_number(value: Argument, number: float) -> bool:
    return (value.value if isinstance(value, Literal) else value) == number


def shifted(operation: str, value: Expression, amount: Argument, dtype: Dtype = I32) -> Expression:
    """`value` plus or minus `amount`, which is left out if it is 0."""
    return value if is_number(amount, 0) else fold(operation, value, amount, dtype=dtype)


def stored(value: Expression, dtype: Dtype) -> Fold:
    """`value` converted, as a statement's right side."""
    if isinstance(value, Fold) and value.dtype == value.arithmetic.accumulator:
        how = value.arithmetic
        arithmetic = Arithmetic(how.casts, how.operation, how.reduction, how.accumulator, dtype)
        return Fold(arithmetic, value.summed, value.arguments)
    work = value.dtype.working
    return Fold(Arithmetic((value.dtype,), "mul", "add", work, dtype), (), (value,))


def converted(value: Expression, dtype: Dtype) -> Expression:
    return value if value.dtype == dtype else fold("mul", value, dtype=dtype)


def clamped(value: Expression, least: Argument, most: Argument, dtype: Dtype = I32) -> Fold:
    return fold("min", fold("max", value, least, dtype=dtype), most, dtype=dtype)
