"""Seeded tables of rows so small that their kernels are mostly shuffles and partial vectors."""

import random
from math import prod

from einsmith.model.dtypes import ALL, BY_NAME
from kernels.tables import ALONE, MAPS, PRODUCTS, SIMD_TYPES, SMALL, row

PATTERNS = [p for p in (*PRODUCTS, *MAPS, *ALONE, "nk->kn", "nk,k->n") if "->" in p]
EVERY_DTYPE = [dtype.name for dtype in ALL]


class SmallRow:
    """A row of fixed sizes, and the bytes of each of its operands, with the output last."""

    def __init__(self, pattern, types, extra="", **sizes):
        self.pattern, self.types, self.extra, self.sizes = pattern, types, extra, sizes
        operands = pattern.replace("->", ",").split(",")
        dtypes = types.replace("->", ",").split(",")
        self.bytes = [
            BY_NAME[dtype].size * prod(sizes[x] for x in letters)
            for letters, dtype in zip(operands, dtypes, strict=True)
        ]


def drawn(seed, count, dtypes=EVERY_DTYPE):
    """The rows take `dtypes` in turn. With every dtype, some products mix two instead."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        pattern, dtype = rng.choice(PATTERNS), dtypes[number % len(dtypes)]
        types = ",".join([dtype] * (pattern.count(",") + 1)) + f"->{dtype}"
        if "," in pattern and dtypes is EVERY_DTYPE and rng.random() < 0.2:
            types = rng.choice(SIMD_TYPES)
        sizes = {x: rng.choice(SMALL) for x in filter(str.isalpha, pattern)}
        rows.append(SmallRow(pattern, types, "accumulate = true" * (rng.random() < 0.25), **sizes))
    return rows


def table(rows):
    """Its kernels are named k0, k1 and so on."""
    return "".join(row(f"k{n}", x.pattern, x.types, x.extra, **x.sizes) for n, x in enumerate(rows))
