"""Write a product of many factors as statements of two, in the order of fewest operations."""

import re
from collections.abc import Mapping
from itertools import combinations
from math import prod

from everyday.dice import at


def pairwise(formula: str, sizes: Mapping[str, int | str]) -> str:
    """`formula` is one term, of operands whose subscripts are single letters."""
    target, sign, term = re.split(r" (\+?=) ", formula)
    extents = {x: int(sizes[y] if isinstance(y, str) else y) for x, y in sizes.items()}

    def cheapest(factors: list[str]) -> tuple[int, list[str]]:
        if len(factors) == 2:
            cost = prod(extents[x] for x in _letters(*factors))
            return cost, [f"{target} {sign} {' * '.join(factors)}"]
        ways = []
        for first, second in combinations(range(len(factors)), 2):
            pair = factors[first], factors[second]
            rest = [x for n, x in enumerate(factors) if n not in (first, second)]
            held = at(
                f"t{len(factors)}", [x for x in _letters(*pair) if x in _letters(target, *rest)]
            )
            cost, lines = cheapest([*rest[:first], held, *rest[first:]])
            cost += prod(extents[x] for x in _letters(*pair))
            ways.append((cost, [f"let {held} = {' * '.join(pair)}", *lines]))
        return min(ways, key=lambda way: way[0])

    return "; ".join(cheapest(term.split(" * "))[1])


def _letters(*elements: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?<=[\[,])\w(?=[,\]])", " ".join(elements))))
