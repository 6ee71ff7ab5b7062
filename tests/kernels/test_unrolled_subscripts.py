"""What a small item knows of its indices once they are unrolled: positions, ranges, divisions."""

import numpy as np
import pytest

from helpers import native_target
from kernels.test_batch_vectorisation import LANES, call, loaded, row, table
from schedules import Choice, planned

K = np.arange(4)
# Each is of x[n,i] with four elements, and gives y.
ROWS = {
    "prefix": ("y[n,i] = add(j in 0..i+1: x[n,j])", lambda x: x.cumsum(1)),
    "suffix": (
        "y[n,i] = mean(j in i..4: x[n,j]) + max(j in 0..i+1: x[n,j])",
        lambda x: x[:, ::-1].cumsum(1)[:, ::-1] / (4 - K) + np.maximum.accumulate(x, 1),
    ),
    "divided": ("y[n,i] = x[n,i/2] - x[n,(i+3)%4]", lambda x: x[:, K // 2] - x[:, (K + 3) % 4]),
    "shifted": (
        "y[n,i] = (delta(i,j) + index(j)) * x[n,j]",
        lambda x: x @ (np.eye(4) + K[:, None]),
    ),
    "chosen": (
        "y[n] = where(gt(x[n,1], x[n,0]), x[n,2] * x[n,3], 7)",
        lambda x: np.where(x[:, 1] > x[:, 0], x[:, 2] * x[:, 3], 7),
    ),
    "extremes": (
        "y[n,i] = f32(argmax(j: x[n,j])) + 4 * f32(argmin(j: x[n,j])) + x[n,i]",
        lambda x: (x.argmax(1) + 4 * x.argmin(1))[:, None] + x,
    ),
    "first": ("y[n] = argmax(j: x[n,j])", lambda x: x.argmax(1).astype("i4")),
}


@pytest.mark.ci
def test_they_go_one_item_to_a_lane(tmp_path):
    rows = {
        name: row(
            formula,
            {"x": "f32", "y": "i32" if name == "first" else "f32"},
            {"x": ["n", 4]},
            n="?",
            **{x: 4 for x in "ij" if f"{x}]" in formula},
        )
        for name, (formula, _) in ROWS.items()
    }
    for function in planned(tmp_path, table(**rows), native_target()):
        assert Choice(LANES, along="n").is_in(function.schedule), function.kernel.name
    library = loaded(tmp_path, table(**rows))
    x = np.random.default_rng(0).integers(-2, 3, (101, 4)).astype("f4")  # with many ties
    x[::7, 2] = x[::5, 1] = np.nan
    for name, (_, reference) in ROWS.items():
        wanted = reference(x)
        y = np.zeros(wanted.shape, "i4" if name == "first" else "f4")
        call(library[f"t_{name}"], x, y, len(x))
        np.testing.assert_allclose(y, wanted, atol=1e-5, err_msg=name)
