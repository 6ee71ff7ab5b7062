"""Interval arithmetic on integers, by which a sum is proved to fit its dtype."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from einsmith.model.dtypes import BOOL, Dtype


class Range(NamedTuple):
    low: int
    high: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Range:
        return cls(int(min(values, default=0)), int(max(values, default=0)))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def fits(self, dtype: Dtype) -> bool:
        least, most = limits(dtype)
        return least <= self.low and self.high <= most

    def plus(self, other: Range) -> Range:
        return Range(self.low + other.low, self.high + other.high)

    def minus(self, other: Range) -> Range:
        return Range(self.low - other.high, self.high - other.low)

    def times(self, other: Range | int) -> Range:
        factors = other if isinstance(other, Range) else (other,)
        return Range.of([x * y for x in self for y in factors])


def limits(dtype: Dtype) -> Range:
    span = 2 if dtype == BOOL else 1 << 8 * dtype.size
    return Range(-span // 2, span // 2 - 1) if dtype.kind == "int" else Range(0, span - 1)
