"""Every layout of the lane-block micro-kernel is right, and not only those that cost the least."""

import math
import random
from dataclasses import replace

import pytest

from einsmith.plan import search
from einsmith.plan.microkernel import lane_block
from einsmith.plan.transform import blocking
from kernels.strategy_rows import formula
from kernels.tables import row

PATTERNS = [
    *("mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->mn", "mk,kn->nm", "mk,k->m", "k,kn->n"),
    *("bmk,bkn->bmn", "bmk,kn->bmn", "mk,bkn->bmn", "mjk,kjn->mn", "mk,kn,ln->ml", "mbk,bkn->mbn"),
]
EXTENTS = [2, 3, 3, 4, 5, 6, 7, 8, 9, 11, 13, 17]


def drawn_row(rng, name):
    pattern = rng.choice(PATTERNS)
    sizes = {x: rng.choice(EXTENTS) for x in filter(str.isalpha, pattern)}
    sizes |= {x: rng.choice([2, 3]) for x in "bj" if x in sizes}
    if rng.random() < 0.3:  # long enough for a loop over the sum, or over the rows
        sizes[rng.choice(["k", pattern.partition(">")[2][0]])] = rng.choice([37, 64, 101])
    if rng.random() < 0.2:
        sizes[pattern.partition(">")[2][0]] = "?"
    dtype = rng.choice(["f32", "f32", "f64", "f64", "i32", "f16,bf16->f32"])
    dtype = "f32" if "," in dtype and pattern.count(",") > 1 else dtype
    if rng.random() < 0.8:
        extra = rng.choice(["", "", "accumulate = true", "reproducible = true"])
        return row(name, pattern, dtype, extra, **sizes)
    sizes = {x: rng.choice(EXTENTS) for x in "mnk"}
    if rng.random() < 0.5:
        return formula(name, "c[m,n] = max(add(k: a[m,k] * b[k,n]) + d[m,n], 0)", sizes)
    axes = {"a": "mk", "b": "kn", "c": "mn"}
    pitch = {name: {x: sizes[y] + rng.choice([0, 0, 3])} for name, (x, y) in axes.items()}
    return formula(name, "c[m,n] += a[m,k] * b[k,n]", sizes, strides=pitch)


@pytest.mark.parametrize(
    ("target", "count"),
    [
        *(pytest.param(x, 12, marks=pytest.mark.ci) for x in ("avx512", "avx2", "neon")),
        *(pytest.param(x, 150, marks=pytest.mark.full) for x in ("avx512", "avx2", "sse2", "neon")),
        *(pytest.param(x, 20, marks=pytest.mark.full) for x in ("sve512", "rvv", "simd128")),
    ],
)
def test_random_layouts_are_right(einsmith, monkeypatch, site_at, target, count):
    site_at(target)
    rng, forced = random.Random(f"{target} {count}"), []

    def any_layout(problem, solve, _):
        if plans := list(lane_block.plans(problem, solve, math.inf)):
            draw = random.Random(repr(problem))
            forced.append(draw.choice(plans))
            yield replace(forced[-1].schedule(), cycles=draw.random())

    monkeypatch.setattr(lane_block, "promising", any_layout)
    monkeypatch.setattr(search, "ALTERNATIVES", (lane_block.candidates, blocking.peeled_columns))
    rows = "".join(drawn_row(rng, f"r{n}") for n in range(count))
    assert " 0 failed" in einsmith("test", rows, "--target", target, in_process=True)
    assert len(forced) >= count // 2
