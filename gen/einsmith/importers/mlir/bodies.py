"""The scalar operations in the body of a linalg operation, as a tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from einsmith.importers.mlir.operations import Operation
from einsmith.importers.mlir.tokens import joined, split
from einsmith.importers.mlir.types import (
    Type,
    check_declared,
    check_operands,
    read_number,
    read_type,
)
from einsmith.importers.refusal import Refusal, require
from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import BOOL, Dtype
from einsmith.read.wording import printable

_MAX_SIZE = 100  # operations in a tree, in which one that is used twice counts twice


@dataclass(frozen=True)
class Scalar:
    """`op` is one of a table's, or neg, conj, cast, element or number."""

    op: str
    dtype: Dtype
    arguments: tuple[Scalar, ...] = ()
    # Whether it takes integers as signed, or None if that makes no difference.
    signed: bool | None = None
    value: int | float = 0  # a number's value, or an element's place among the operands
    skips_nan: bool = False

    @cached_property
    def size(self) -> int:
        return 1 + sum(argument.size for argument in self.arguments)

    def parts(self) -> Iterator[Scalar]:
        yield self
        for argument in self.arguments:
            yield from argument.parts()


# By name: the op, and whether it takes integers as signed.
_ARITHMETIC: Mapping[str, tuple[str, bool | None]] = {
    **{f"arith.{op}{kind}": (op, None) for op in ("add", "sub", "mul") for kind in "fi"},
    **{f"complex.{op}": (op, None) for op in ("add", "sub", "mul", "div", "neg", "conj")},
    **{f"arith.{op}{s}i": (op, s == "s") for op in ("div", "min", "max") for s in "su"},
    **{f"arith.{op}{x}f": (op, None) for op in ("min", "max") for x in ("", "imum", "num")},
    **{f"arith.{op}f": (op, None) for op in ("div", "neg")},
    **{f"arith.{op}i": (op, None) for op in ("and", "or")},
}
_CASTS = {
    **dict.fromkeys(("arith.extsi", "arith.sitofp", "arith.fptosi"), True),
    **dict.fromkeys(("arith.extui", "arith.uitofp", "arith.fptoui"), False),
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.trunci"), None),
}
# The generic syntax numbers them. A comparison of floats is false for NaN, but for ne.
_PREDICATES = {
    "arith.cmpi": ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    "arith.cmpf": ("", "oeq", "ogt", "oge", "olt", "ole", "", "", "", "", "", "", "", "une"),
}


def binary(op: str, a: Scalar, b: Scalar, signed: bool | None = None) -> Scalar:
    require(a.dtype is b.dtype, f"its operands, of {a.dtype} and {b.dtype}, differ in type")
    if a.dtype is BOOL:
        require(op in ("mul", "and", "or"), "this is not supported for i1")
        op = "add" if op == "or" else "mul"  # as a table has them for bool
    return Scalar(op, a.dtype, (a, b), signed if a.dtype.is_integer else None)


def cast(x: Scalar, dtype: Dtype, signed: bool | None) -> Scalar:
    if x.dtype is dtype:
        return x
    require(dtype is not BOOL, "a conversion to i1 is not supported")
    require("complex" not in (x.dtype.kind, dtype.kind), f"cannot convert {x.dtype} to {dtype}")
    found = Scalar("cast", dtype, (x,), signed)
    return Scalar("neg", dtype, (found,)) if x.dtype is BOOL and signed else found  # true is -1


def is_supported(name: str) -> bool:
    return name in (*_ARITHMETIC, *_CASTS, *_PREDICATES, "arith.select", "arith.constant")


def literal(operation: Operation) -> Scalar:
    text = joined(operation.literal)
    dtype = BOOL if text in ("true", "false") else read_type(operation.result_type).dtype
    return Scalar("number", dtype, value=read_number(text, dtype))


def scalar(operation: Operation, value_of: Callable[[str], Scalar]) -> Scalar:
    """The result of an operation of the dialects arith and complex."""
    require(is_supported(operation.name), "this operation is not supported")
    if operation.name == "arith.constant":
        found = literal(operation)
    else:
        found = _computed(operation, [value_of(operand) for operand in operation.operands])
        # A comparison's own syntax gives the type of its operands.
        compares = operation.name in _PREDICATES and not operation.is_generic
        for written in split(operation.result_type)[-1:]:
            typed = found.arguments[0] if compares else found
            check_declared("it", written, Type(typed.dtype))
    operation.check_attributes()
    require(found.size <= _MAX_SIZE, f"its value is over the limit of {_MAX_SIZE} operations")
    return found


def _computed(operation: Operation, arguments: Sequence[Scalar]) -> Scalar:
    name = operation.name
    op, signed = _ARITHMETIC.get(name, ("", None))
    match arguments:
        case [x] if name in _CASTS:
            check_operands(operation.operand_types, [Type(x.dtype)])
            return cast(x, read_type(operation.result_type).dtype, _CASTS[name])
        case [x] if op in ("neg", "conj"):
            return Scalar(op, x.dtype, (x,))
        case [a, b] if name in _PREDICATES:
            return _compared(operation, a, b)
        case [a, b] if name.endswith("numf"):
            return Scalar(op, a.dtype, binary(op, a, b).arguments, skips_nan=True)
        case [a, b] if op not in ("", "neg", "conj"):
            return binary(op, a, b, signed)
        case [test, a, b] if name == "arith.select":
            return _selected(test, a, b)
    raise Refusal(f"it cannot take {len(arguments)} operands")


def _compared(operation: Operation, a: Scalar, b: Scalar) -> Scalar:
    known = _PREDICATES[operation.name]
    word = operation.leading("predicate")
    name = dict(zip(map(str, range(len(known))), known, strict=True)).get(
        joined(word), joined(word)
    )
    require(name and name in known, f"the predicate {printable(joined(word))} is not supported")
    found = binary(name[-2:], a, b, None if len(name) == 2 else name[0] == "s")
    return Scalar(found.op, BOOL, found.arguments, found.signed)


def _selected(test: Scalar, a: Scalar, b: Scalar) -> Scalar:
    """The lesser or greater of two integers."""
    orders = test.op in COMPARISONS[2:] and test.arguments in ((a, b), (b, a))
    require(orders and a.dtype.is_integer, "it is supported only as the min or max of integers")
    takes_less = (test.op[0] == "l") == (test.arguments == (a, b))
    return binary("min" if takes_less else "max", a, b, test.signed)
