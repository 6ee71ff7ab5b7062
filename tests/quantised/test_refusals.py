"""What is wrong with a quantised row is said at its line."""

import numpy as np
import pytest

from einsmith.errors import InputError
from einsmith.read.table import read_table
from helpers import HEAD

ROW = {
    "formula": '"y[n] = x[k] * W[n,k]"',
    "types": '{ x = "i8", W = "i8", y = "i8" }',
    "sizes": "{ n = 2, k = 3 }",
}
MEAN = {"formula": '"y[n] = mean(k: W[n,k])"', "types": '"i8"', "sizes": '{ n = 2, k = "?" }'}


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ({"scales": "0.5"}, 7, "a table by operand name"),
        ({"scales": "{ w = 0.5 }"}, 7, 'did you mean "W"?'),
        ({"scales": "{ x = 0 }"}, 7, "a scale is a positive number"),
        ({"scales": "{ x = 1e-50 }"}, 7, "a scale is a positive number"),
        ({"scales": "{ x = nan }"}, 7, "a scale is a positive number"),
        ({"scales": "{ x = true }"}, 7, "is not a number"),
        ({"scales": "{ W = [1, 2] }"}, 7, "name the axis"),
        ({"scales": "{ W = { m = [1, 2] } }"}, 7, 'no axis of W has the plain index "m"'),
        ({"scales": "{ W = { n = 1, k = 1 } }"}, 7, "needs one key"),
        ({"scales": "{ W = { n = [] } }"}, 7, "holds no number"),
        ({"scales": "{ W = { n = [1] } }"}, 3, "n is 2"),
        ({"scales": '{ W = { n = "three.npy" } }'}, 3, "3 numbers, but n is 2"),
        ({"scales": '{ W = { n = "absent.npy" } }'}, 7, "absent.npy"),
        ({"scales": '{ x = "?" }'}, 7, 'needs rounding = "onnx"'),
        ({"zero_points": "{ x = 128 }"}, 7, "outside i8"),
        ({"zero_points": "{ x = 0.5 }"}, 7, "is not an integer"),
        ({"zero_points": "{ x = inf }"}, 7, "is not an integer"),
        ({"scales": "{ x = 2 }", "rounding": '"onxx"'}, 8, "unknown rounding"),
        ({"scales": "{ x = 2 }", "types": '"f32"'}, 7, "x is f32"),
        ({"scales": "{ y = 2 }", "formula": '"y[n] += x[k] * W[n,k]"'}, 3, "rounded once"),
        ({"scales": "{ y = 2 }"} | MEAN, 3, 'one fixed size for "k"'),
    ],
)
def test_a_wrong_row(tmp_path, keys, line, cause):
    np.save(tmp_path / "three.npy", np.ones(3))
    table = tmp_path / "t.toml"
    lines = "".join(f"{key} = {value}\n" for key, value in (ROW | keys).items())
    table.write_text(f"{HEAD}[kernel.f]\n{lines}")
    with pytest.raises(InputError) as caught:
        read_table(table)
    [message] = str(caught.value).split("\n")
    assert f"t.toml:{line}: kernel.f: " in message
    assert cause in message
