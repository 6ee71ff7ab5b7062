"""`reproducible` matrix functions give the same bits on every target, and when made for size."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import runs_natively
from matrices import drawing
from matrices.residuals import OK, build, check
from matrices.rows import DTYPES, FUNCTIONS, INVERSES, Row

EXACT = "reproducible = true"


def rows_of(dtype):
    return [
        Row(
            x,
            dtype,
            "?",
            "?",
            (None, "?")[n % 2] if x in INVERSES else None,
            n % 4 == 1,
            tried=(3, 22, 101),
        )
        for n, x in enumerate(FUNCTIONS, dtype[0] == "c")
    ]


def bits(built):
    row, rng, found = built.row, np.random.default_rng(0), []
    for extents in row.extents(rng):
        dtype, shape = DTYPES[row.dtype], (extents["i"], extents["j"])
        matrix = drawing.regular(rng, "random", row.function, dtype, *shape)[0]
        inputs = {"A": drawing.as_passed(matrix, row.function, dtype)}
        if row.sides:
            inputs["B"] = drawing.gaussian(rng, dtype, shape[row.transposed], extents["c"])
        status, results = built(extents, inputs, rng)
        assert status == OK
        found.append(results[0].tobytes())
    return found


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["f32", "c128"])
def test_every_target_gives_the_bits_of_plain_c_made_for_size(tmp_path, dtype):
    def built_for(target, options):
        (folder := tmp_path / target).mkdir()
        return build([replace(x, options=options) for x in rows_of(dtype)], folder, target)

    plain = built_for("portable", f'{EXACT}\noptimize = "size"')
    for built in plain:
        check(built, np.random.default_rng(1))
    for target in filter(runs_natively, ("sse2", "avx512", "neon")):
        for ours, theirs in zip(built_for(target, EXACT), plain, strict=True):
            assert bits(ours) == bits(theirs), f"{ours.row.function} differs on {target}"
