"""The leaves of a formula in the model's form: numbers, and elements with their subscripts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Access, Division, Element, Literal, Lookup, Subscript, Term
from einsmith.read.data.values import exact
from einsmith.read.formulas.syntax import Affine, Divided, FormulaError, Number, Use


def literal(number: Number, dtype: Dtype) -> Literal:
    try:
        if abs(number.value.real) + abs(number.value.imag) == math.inf and not number.is_named:
            raise ValueError("this number is too large for any dtype")
        return Literal(exact(number.value, dtype), dtype)
    except ValueError as error:
        raise FormulaError(number.at, f"{error}, which this statement computes in") from None


@dataclass(frozen=True)
class Leaves:
    """What the names stand for at one place in a statement."""

    dtypes: Mapping[str, Dtype]
    indices: Mapping[str, str]  # the model's name for each index that is bound here

    def element(self, use: Use) -> Element:
        subscripts = tuple(map(self.subscript, use.subscripts))
        found = Lookup(use.name, subscripts, self.dtypes[use.name])
        is_plain = all(x.plain for x in subscripts)
        return Access(use.name, found.indices, found.dtype) if is_plain else found

    def subscript(self, written: Affine) -> Subscript:
        return Subscript(tuple((self._term(x), n) for x, n in written.terms), written.offset)

    def _term(self, x: str | Use | Divided) -> Term:
        if isinstance(x, Divided):
            return Division(self.subscript(x.dividend), x.divisor, x.remainder)
        return self.indices[x] if isinstance(x, str) else self.element(x)


def as_lookup(element: Element) -> Lookup:
    return Lookup(element.operand, element.subscripts, element.dtype)
