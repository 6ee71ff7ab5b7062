"""The random choices that every kind of row makes: sizes, dtypes, and what is left to run time."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp, log, log2, prod
from typing import Any, TypeVar

from row import Row, is_plain, operands, temporaries

T = TypeVar("T")
Sizes = Mapping[str, int | str]


class Dice(random.Random):
    """For one row. `scale` goes from 0 for a row of about 0.3 µs to 1 for a few milliseconds."""

    def __init__(self, seed: str, scale: float | None = None) -> None:
        super().__init__(seed)
        drawn = self.random() ** 1.5
        scale = drawn if scale is None else scale
        self.elements = 2 ** (12 + 9 * scale)  # for a row that memory bounds
        self.terms = 2 ** (14 + 12.5 * scale)  # for one that arithmetic bounds
        self._style = self.pick("power", "round", "odd")

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def shuffled(self, letters: Sequence[str]) -> str:
        return "".join(self.sample(letters, len(letters)))

    def size(self, about: float) -> int:
        """A size near this, in the row's style: a power of two, a round number or an odd one."""
        about = max(about, 2)
        if self._style == "power":
            return int(2 ** round(log2(about)))
        if self._style == "round" and about > 12:
            step = 4 if about < 32 else 8 if about < 100 else 10 ** (len(str(int(about))) - 1) // 2
            return int(step * round(about / step))
        return round(about) | (self._style == "odd")

    def between(self, low: float, high: float) -> int:
        return self.size(exp(self.uniform(log(low), log(high))))

    def count(self, each: float) -> int:
        """How many items of `each` elements make up a row that memory bounds."""
        return self.size(self.elements / each)

    def split(self, total: float, letters: str, skew: float = 1) -> dict[str, int]:
        """Sizes whose product is near `total`. The more `skew`, the more they differ."""
        weights = {x: exp(self.uniform(-skew, skew)) for x in letters}
        sizes: dict[str, int] = {}
        for x in sorted(letters, key=weights.__getitem__):
            left = [weights[y] for y in letters if y not in sizes]
            sizes[x] = self.size(weights[x] * (total / prod(left)) ** (1 / len(left)))
            total /= sizes[x]
        return {x: sizes[x] for x in letters}

    def full(self) -> str:
        return self.pick("f32", "f32", "f32", "f64", "f64")

    def real(self) -> str:
        return self.pick("f16", "bf16") if self.chance(0.07) else self.full()

    def inexact(self) -> str:
        return self.pick("c64", "c128") if self.chance(0.12) else self.real()

    def ordered(self) -> str:
        return self.pick("u8", "i16", "i32", "i32", "i64") if self.chance(0.15) else self.real()

    def number(self) -> str:
        return self.pick("i16", "i32", "i32", "i64") if self.chance(0.06) else self.inexact()

    def row(
        self,
        formula: str,
        sizes: Sizes,
        long: str,
        dtype: str,
        steps: str = "",
        general: bool = False,
        **keys: Any,
    ) -> Row:
        """A row whose `long` sizes may be left to run time; or all of them, if it is `general`."""
        roots = [x for x, size in sizes.items() if isinstance(size, int)]
        names = long.split() if self.chance(0.4) else []
        names = roots if general and self.chance(0.2) else names
        used = set(re.findall(r"\w+", f"{formula} {keys.get('shapes')}"))
        used |= {size for x, size in sizes.items() if x in used and isinstance(size, str)}
        row = Row(formula, sizes, dtype, frozenset(names) & used, **keys)
        row = replace(row, stepwise=[steps] if steps else ())
        return self._strided(row) if self.chance(0.1) else row

    def _strided(self, row: Row) -> Row:
        """As in BLAS: leading dimensions, or increments of vectors, or else every stride."""
        fixed = {*temporaries(row.formula), *row.symmetric, *row.shapes}
        ranks = {
            x: len(re.findall(r"\w+", re.findall(rf"\b{x}\[(.*?)\]", row.formula)[0]))
            for x in operands(row.formula)
            if x not in fixed and is_plain(x, row.formula)
        }
        most, every = max(ranks.values(), default=0), self.chance(0.25)
        if row.shapes or not most:
            return row
        axes = range(most) if every else [max(most - 2, 0)]
        strides = {x: axes for x, rank in ranks.items() if rank == most}
        gap = self.pick(0, 1) if most - 1 in axes else self.pick(0, 3, 8)
        return replace(row, strides=strides, gap=gap)


def at(name: str, letters: Sequence[str]) -> str:
    return f"{name}[{','.join(letters)}]"
