"""The steps that read index operands, for templates/kernel/indices.m4."""

from collections.abc import Iterator, Sequence
from functools import reduce

from einsmith.emit.calls import Call, call
from einsmith.emit.numbers import bare, number
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import CheckIndex, Index

WIDE = 1 << 62  # a subscript's terms share this magnitude, so that their sum fits 64 bits

Terms = Sequence[tuple[View, int]]


def index(step: Index) -> Call:
    total = _sum(step.terms)
    total = total if step.bias == 0 else bare("PLUS", total, number(step.bias))
    return call("LET", step.name, bare("NARROWED_INDEX", total))


def check(step: CheckIndex) -> Iterator[Call]:
    """A scope's worth of calls."""
    yield call("SCOPE")
    for view, factor in step.terms:
        signed, most = view.dtype.kind == "int", WIDE // len(step.terms) // max(1, abs(factor))
        exact = signed and factor == 1 == len(step.terms)
        if most < (1 << 8 * view.dtype.size - signed) - 1 and not exact:
            yield call("CHECK_MAGNITUDE", _element(view), most, signed)
    yield call("CHECK_INDEX", _sum(step.terms), number(step.least), number(step.most))
    yield call("CLOSE")


def _element(view: View) -> Call:
    return bare("INDEX_ELEMENT", view.pointer, number(view.offset))


def _sum(terms: Terms) -> Call:
    wide = ((bare("WIDE_INDEX", _element(view)), factor) for view, factor in terms)
    products = (x if factor == 1 else bare("TIMES", factor, x) for x, factor in wide)
    return reduce(lambda left, right: bare("PLUS", left, right), products)
