"""Rows whose answers are worked out by hand, or by NumPy."""

import numpy as np
import pytest

from quantised.harness import built

SUMS = np.int8([-10, -6, -2, 1, 2, 5, 6, 10])
QUARTER = {
    "formula": "y[n] = add(k: x[n,k] * w[k])",
    "types": "i8",
    "sizes": {"n": len(SUMS), "k": 1},
    "scales": {"y": 4},
}
NEAR_TIES = {  # the value, the scales, and LiteRT 1.2's answers
    "mul": ("a[i] * b[i]", {"a": 0.11, "b": 0.3, "y": 0.02}, [16, 33, 49, 82]),
    "div": ("a[i] / b[i]", {"a": 0.11, "b": 0.1, "y": 2}, [6, 11, 17, 28]),
    "relu": ("max(a[i], 0)", {"a": 0.11, "y": 0.2}, [6, 11, 17, 28]),
}
ROWS = {
    **{
        name: {"formula": f"y[i] = {value}", "types": "u8", "sizes": {"i": 4}, "scales": scales}
        for name, (value, scales, _) in NEAR_TIES.items()
    },
    "twice": QUARTER,
    "once": QUARTER | {"rounding": "onnx"},
    "given": QUARTER
    | {
        "rounding": "onnx",
        "scales": {"y": "?", "x": "?"},
        "zero_points": {"y": "?", "w": "?", "x": {"n": "?"}},
    },
    "away": {"formula": "y[i] = x[i]", "types": "f32->u8", "sizes": {"i": 9}, "scales": {"y": 2}},
    "padded": {
        "formula": "y[i] = x[i - 1]",
        "types": "i8",
        "sizes": {"i": 4},
        "shapes": {"x": [2]},
        "fill": {"x": 0},
        "zero_points": {"x": 7, "y": 7},
    },
    "steep": QUARTER | {"scales": {"y": 1e-9}},
    "exp32": {"formula": "y[i] = exp(x[i])", "types": "f32", "sizes": {"i": 20003}},
    "exp64": {"formula": "y[i] = exp(x[i])", "types": "f64", "sizes": {"i": 20003}},
}


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    return built(tmp_path_factory.mktemp("values"), ROWS)


def test_tflite_rounds_twice_and_onnx_once(call):
    assert call("twice", [SUMS, np.int8([1])], SUMS).tolist() == [-3, -2, -1, 1, 1, 2, 2, 3]
    assert call("once", [SUMS, np.int8([1])], SUMS).tolist() == [-2, -2, 0, 0, 0, 1, 2, 2]


@pytest.mark.parametrize("name", NEAR_TIES)
def test_elementwise_multipliers_are_worked_out_in_f32(call, name):
    (_, scales, want), a = NEAR_TIES[name], np.uint8([10, 20, 30, 50])
    assert call(name, [a, np.ones_like(a)][: len(scales) - 1], a).tolist() == want


def test_run_time_scales_and_zero_points_follow_the_inputs(call):
    of_x, of_w, of_y = [np.float32(3), SUMS - 1], [np.int8(-4)], [np.float32(0.5), np.int8(9)]
    assert call("given", [SUMS, np.int8([1]), *of_x, *of_w, *of_y], SUMS).tolist() == [39] * 8


def test_quantising_saturates(call):
    reals = np.float32([1, 3, 5, 0.99, -7, 1e30, np.inf, -np.inf, np.nan])
    assert call("away", [reals], np.zeros(9, "u1")).tolist() == [1, 2, 3, 0, 0, 255, 255, 0, 0]


def test_a_huge_multiplier_saturates(call):
    assert call("steep", [SUMS, np.int8([4])], SUMS).tolist() == [-128] * 3 + [127] * 5


def test_a_fill_of_0_is_the_zero_point(call):
    assert call("padded", [np.int8([1, 2])], np.zeros(4, "i1")).tolist() == [7, 1, 2, 7]


@pytest.mark.parametrize(("bits", "reach"), [(32, 110), (64, 760)])
def test_exp_is_within_two_units_in_the_last_place(call, bits, reach):
    x = np.append(np.linspace(-reach, reach, 20000), [np.inf, -np.inf, np.nan]).astype(
        f"f{bits // 8}"
    )
    with np.errstate(over="ignore"):
        want = np.exp(x.astype(np.longdouble)).astype(x.dtype)
    got = call(f"exp{bits}", [x], x)
    assert np.isnan(got[-1])
    np.testing.assert_array_max_ulp(got[:-1], want[:-1], maxulp=1)
