"""Sizes, strides and offsets: integers, or polynomials in the variables of the generated C."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

Terms = tuple[tuple[tuple[str, ...], int], ...]  # (variables, coefficient), the constant last


@dataclass(frozen=True)
class Poly:
    """A value known only at run time. Arithmetic gives an int wherever the variables cancel."""

    terms: Terms

    def __add__(self, other: Number) -> Number:
        return _collect(self.terms + terms(other)) if other else self

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, int) and other in (0, 1):
            return self if other else 0
        return _collect(
            (tuple(sorted(left + right)), a * b)
            for left, a in self.terms
            for right, b in terms(other)
        )

    def __sub__(self, other: Number) -> Number:
        return self + other * -1

    def __rsub__(self, other: int) -> Number:
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__


Number = int | Poly


def variable(name: str) -> Poly:
    return Poly((((name,), 1),))


def terms(number: Number) -> Terms:
    return number.terms if isinstance(number, Poly) else (((), number),)


def variables(number: Number) -> set[str]:
    return {name for names, _ in terms(number) for name in names}


def product(numbers: Iterable[Number]) -> Number:
    result: Number = 1
    for number in numbers:
        result = result * number
    return result


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def is_multiple(number: Number, factor: int) -> bool:
    if isinstance(number, int):
        return number % factor == 0
    return math.gcd(*(coefficient for _, coefficient in terms(number))) % factor == 0


def _collect(parts: Iterable[tuple[tuple[str, ...], int]]) -> Number:
    sums: dict[tuple[str, ...], int] = {}
    for names, coefficient in parts:
        sums[names] = sums.get(names, 0) + coefficient
    kept = sorted(((n, c) for n, c in sums.items() if c), key=lambda t: (not t[0], t[1] < 0, t[0]))
    return Poly(tuple(kept)) if any(names for names, _ in kept) else sums.get((), 0)
