"""A sum whose terms take several operations needs no temporary, and is right."""

import random
import re

import pytest
import tomlkit

import helpers
from einsmith.plan.ir import steps
from schedules import planned

DISTANCES = "D[i,j] = (X[i,k] - Y[j,k]) * (X[i,k] - Y[j,k])"
SUMS = [
    DISTANCES,
    "D[i,j] += (X[k,i] - Y[k,j]) * (Y[k,j] + 2 * X[k,i]) * w[k]",
    "y[j] = add(i,k: max(X[i,j,k], -X[i,j,k]))",
    "y[j] = mean(i: (X[i,j] - Y[i,j]) * (X[i,j] - Y[i,j]))",
    "y[i] = max(k: min(X[i,k], Y[i,k]) * w[k]) + b[i]",
    "s[] = add(i: max(1 - X[i] * Y[i], 0))",
    "y[i] = min(k: X[i+k] * X[i+k] - w[k])",
]


def table(rows):
    return tomlkit.dumps({"library": {"name": "t"}, "kernel": rows})


def test_distances_keep_their_differences_in_registers(tmp_path):
    row = {"formula": DISTANCES, "types": "f32", "sizes": {"i": 50, "j": 60, "k": "?"}}
    [function] = planned(tmp_path, table({"k": row}), "avx2")
    found = list(steps.walk(function.body))
    assert "calculation" in {x.operation for x in found if isinstance(x, steps.Tile)}
    # Only for a short sum is there scratch, which holds one input packed.
    scratch = (x for x in found if isinstance(x, steps.Scratch) and x.count > 1)
    assert [x.name for x in scratch] == ["packed1_Y"]


@pytest.mark.parametrize(
    ("target", "rounds"),
    [
        pytest.param(helpers.native_target(), 1, marks=pytest.mark.ci),
        *(pytest.param(x, 4, marks=pytest.mark.full) for x in ("portable", "avx512", "neon")),
    ],
)
def test_seeded_rows_pass_their_vectors(tmp_path, site_at, target, rounds):
    site_at(target)
    rng, rows = random.Random(target), {}
    for number, formula in enumerate(SUMS * rounds):
        letters = sorted(set(re.findall(r"\b[ijk]\b", formula)))
        rows[f"k{number}"] = {
            "formula": formula,
            "types": rng.choice(["f32", "f32", "f64", "i32", "i16", "f16"]),
            "sizes": {x: rng.choice([37, 70, *["?"] * ("i+k" not in formula)]) for x in letters},
        }
    flags = {"CFLAGS": helpers.STRICT_CFLAGS}
    said = helpers.einsmith("test", "--target", target, table=table(rows), cwd=tmp_path, **flags)
    assert int(re.search(r"(\d+) passed, 0 failed", said.output)[1]) >= len(rows)
