"""Loops, `require`, ranges, argmax and matrix functions in quantised rows, against NumPy."""

import numpy as np
import pytest

from quantised.harness import Tensor, built, drawn, row_of

RANDOM = np.random.default_rng(1)
X = drawn(RANDOM, (6, 9), scale=0.125, zero=-7)
W = drawn(RANDOM, (6, 9), scale=0.25, zero=3, constant=True)
BIAS = Tensor(RANDOM.integers(-5000, 5000, 6, np.int32))
PER_COLUMN = Tensor(X.values, [2.0**-n for n in range(9)], axis=1, index="k")
MATRIX = Tensor(
    np.int8([[90, 12, -30], [4, -100, 20], [-11, 25, 110]]), [0.5, 0.25, 1], 5, index="i"
)
FLOATS, INDICES = Tensor(np.zeros(6, np.float32)), Tensor(np.zeros(6, np.int32))
STATE = Tensor(np.zeros(6, np.int8), 0.5, 2)
SIZES = {"t": 6, "k": 9}
ROWS = {
    "ranged": (
        "y[t] = add(k in t..t+3: x[t,k] * W[t,k]) + b[t]",
        {"x": X, "W": W, "b": BIAS, "y": FLOATS},
    ),
    "greatest": ("y[t] = max(k in 0..t+1: x[t,k])", {"x": X, "y": FLOATS}),
    "label": ("y[t] = argmax(k: x[t,k])", {"x": X, "y": INDICES}),
    "scaled_label": ("y[t] = argmin(k: x[t,k])", {"x": PER_COLUMN, "y": INDICES}),
    "chosen": ("y[t] = where(gt(x[t,k], 1), x[t,k], index(k))", {"x": X, "y": FLOATS}),
    "gate": ("require lt(x[t,k], 8); y[t] = x[t,0]", {"x": X, "y": FLOATS}),
}


def real(tensor):
    scale = np.array(tensor.scale)
    scale = scale[:, None] if scale.ndim and tensor.axis == 0 else scale
    return (tensor.values.astype(float) - tensor.zero) * scale


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control")
    rows = {name: row_of(folder, name, *row, sizes=SIZES) for name, row in ROWS.items()}
    recurrence = "for t { y[t] = 0.5 * y[t-1] + x[t,0] }"
    rows["filter"] = row_of(
        folder,
        "filter",
        recurrence,
        {"x": X, "y": STATE},
        sizes={"t": 6},
        shapes={"x": [6, 9]},
        fill={"y": 0},
    )
    tensors = {"A": MATRIX, "b": FLOATS, "y": FLOATS}
    rows["solve"] = row_of(
        folder, "solve", "y[i] = inv(A)[i,j] * b[j]", tensors, sizes={"i": 3, "j": 3}
    )
    return built(folder, rows)


def test_a_product_over_a_range_has_its_bias_in_units_of_the_scales(call):
    terms = real(X) * real(W)
    expected = [terms[t, t : t + 3].sum() + BIAS.values[t] / 32 for t in range(6)]
    assert call("ranged", [X.values, BIAS.values], FLOATS.values).tolist() == expected


def test_a_maximum_keeps_its_range(call):
    expected = [real(X)[t, : t + 1].max() for t in range(6)]
    assert call("greatest", [X.values], FLOATS.values).tolist() == expected


def test_argmax_goes_by_real_values(call):
    assert (call("label", [X.values], INDICES.values) == real(X).argmax(1)).all()
    assert (call("scaled_label", [X.values], INDICES.values) == real(PER_COLUMN).argmin(1)).all()


def test_where_and_require_compare_real_values(call):
    expected = np.where(real(X) > 1, real(X), np.arange(9)).sum(1)
    assert (call("chosen", [X.values], FLOATS.values) == expected).all()
    small = np.minimum(X.values, 56)  # 7.875
    assert (call("gate", [small], FLOATS.values) == np.minimum(real(X)[:, 0], 7.875)).all()
    small[4, 7] = 57
    assert not call("gate", [small], FLOATS.values).any()


def test_each_turn_of_a_loop_is_quantised(call):
    state, expected = 0, []
    for x in real(X)[:, 0]:
        steps = (0.5 * state + x) / 0.5
        expected.append(np.sign(steps) * np.floor(abs(steps) + 0.5) + 2)
        state = (expected[-1] - 2) * 0.5
    assert call("filter", [X.values], STATE.values).tolist() == expected


def test_a_matrix_is_dequantised_before_it_is_factorised(call):
    b = np.float32([1, -2, 3])
    assert np.allclose(call("solve", [MATRIX.values, b], b), np.linalg.solve(real(MATRIX), b), 1e-5)
