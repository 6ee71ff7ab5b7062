"""Sizes, offsets and conditions, spelt with the macros of templates/kernel/control.m4."""

import math
from collections.abc import Iterable
from functools import cache, reduce

from einsmith.emit.calls import Call, call
from einsmith.m4 import shield
from einsmith.model.dtypes import F32, F64, Dtype, Scalar
from einsmith.plan.ir.numbers import Number, Terms, terms
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Subscript, Test

# From here on a constant is widened, since the product of two would overflow C's int.
WIDE_CONSTANT = 1 << 15


def bare(macro: str, *arguments: Call | str | int) -> Call:
    """A call that m4 expands as soon as it is read."""
    return Call(call(macro, *arguments).replace("«", "").replace("»", ""))


def number(value: Number | None) -> Call:
    if value is None:
        return Call("")
    if isinstance(value, int):
        return bare("SIGNED", value) if abs(value) >= WIDE_CONSTANT else Call(value)
    text: Call | str = ""
    for names, coefficient in sorted(terms(value), key=lambda term: term[1] < 0):
        size = abs(coefficient) if text else coefficient
        factors: list[Call | str] = [*names, *([number(size)] if size != 1 or not names else [])]
        term = reduce(lambda left, right: bare("TIMES", left, right), factors)
        text = bare("MINUS" if coefficient < 0 else "PLUS", text, term) if text else term
    return text if isinstance(text, Call) else Call(shield(text))


@cache
def factor(value: Number | None) -> Call:
    """`value`, in brackets if it is a sum, so that it can be multiplied."""
    return bare("GROUP", number(value)) if value and len(terms(value)) > 1 else number(value)


@cache
def index(value: Subscript | Number) -> Call:
    if not isinstance(value, Subscript):
        return number(value)
    products = [
        factor(position) if stride == 1 else bare("TIMES", factor(position), factor(stride))
        for position, stride in value.products
    ]
    return total(products) if products else number(0)


def total(addends: Iterable[Call]) -> Call:
    return reduce(lambda left, right: bare("PLUS", left, right), addends)


def literal(value: Scalar, dtype: Dtype) -> Call:
    """A value that `dtype` holds exactly, as an expression of that type."""
    if dtype.kind == "complex":
        part = F32 if dtype.size == 8 else F64
        return bare("COMPLEX", str(dtype), literal(value.real, part), literal(value.imag, part))
    real = value.real
    if dtype.kind != "float":
        whole = int(real)
        if whole == -(1 << 8 * dtype.size - 1):
            return bare("LEAST", str(dtype))
        return bare("WHOLE", str(dtype), whole) if dtype.size >= 4 else Call(whole)
    working = str(dtype.working)
    if math.isfinite(real):
        found = bare("FRACTION", working, Call(repr(float(real))))
    else:
        found = bare(
            "IDENTITY", working, "min" if real > 0 else "max" if real < 0 else "min_number"
        )
    return bare("CAST", working, str(dtype), found) if dtype != dtype.working else found


def condition(test: Test) -> Call:
    if test.relation == "product_reaches":
        return bare("PRODUCT_REACHES", _floating(terms(test.left)), number(test.right))
    if test.relation == "divides":
        return bare("DIVIDES", number(test.left), factor(test.right))
    if test.relation == "at_least" and isinstance(test.left, int):
        return bare("AT_MOST", number(test.right), number(test.left))
    return bare(test.relation.upper(), number(test.left), number(test.right))


def _floating(addends: Terms) -> Call:
    """Their sum, in floating point."""
    text = Call("")
    for names, coefficient in addends:
        size = abs(coefficient) if text else coefficient
        factors = [bare("FLOATING", name) for name in names]
        factors += [bare("FLOATING", size)] * (size != 1 or not names)
        term = reduce(lambda left, right: bare("TIMES", left, right), factors)
        text = bare("MINUS" if coefficient < 0 else "PLUS", text, term) if text else term
    return text


def pointer(view: View) -> Call | str:
    return view.pointer if view.offset == 0 else bare("PLUS", view.pointer, factor(view.offset))
