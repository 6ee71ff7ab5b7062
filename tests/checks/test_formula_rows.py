"""The checks of formula rows."""

import pytest

from checks.harness import Checks, ask
from einsmith.model.dtypes import F32
from einsmith.rules.extents import UNKNOWN, Type
from helpers import HEAD

ROWS = {
    "update": ("P[i,l] += s * F[i,j] * P[j,l]", ""),
    "several": ("y[i] = x[i]; Z[i,j] = x[i] * x[j]", ""),
    "spread": ("y[i,n,m] = x[i]", 'sizes = { i = "?", n = "?", m = 3 }'),
    "window": ("y[i] = x[i + r, 1]", 'sizes = { i = "?", r = 3 }'),
    "grow": ("y[n] = x[i]", 'sizes = { i = "?", n = "i+1" }'),
    "padded": ("y[i,j] = x[i,j]", "strides.y.i = 8"),
    "zero": ("y[i] = 0", "sizes.i = 4"),
    "built_in": ("y[i] = A[i,j] * x[j]", 'sizes = { i = 2, j = 3 }\nconstants.A = "A.mtx"'),
}


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formulas")
    (folder / "A.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 3 0\n")
    rows = (f'[kernel.{x}]\nformula = "{y}"\ntypes = "f32"\n{z}\n' for x, (y, z) in ROWS.items())
    return Checks(folder, HEAD + "".join(rows))


@pytest.mark.parametrize(
    ("row", "shapes", "wanted"),
    [
        ("update", [(), (4, 4)], "f32[4,?]"),
        ("update", [(), (4, 5)], "the kernel takes j = i"),
        ("update", [(1,), (4, 4)], "s has rank 1"),
        ("several", [("n",)], "f32[n]"),
        ("several", [(2**40,)], "too large to address"),
        ("spread", [(2,)], "f32[2,?,3]"),
        ("window", [(7, 2)], "f32[5]"),
        ("window", [(2, 2)], "f32[0]"),
        ("window", [("n", 2)], "f32[?]"),
        ("window", [(1, 2)], "at least 2"),
        ("window", [(7, 3)], "the kernel takes axis 1 = 2"),
        ("grow", [(3,)], "f32[4]"),
        ("padded", [(5, 8)], "f32[5,8]"),
        ("padded", [(1, 9)], "f32[1,9]"),
        ("padded", [(2, UNKNOWN)], "f32[2,?]"),
        ("padded", [(2, 9)], "too large for its fixed strides"),
        ("built_in", [(3,)], "f32[2]"),
    ],
)
def test_answers(checks, row, shapes, wanted):
    answer = checks.check_row(row, [Type(F32, shape) for shape in shapes])
    if wanted.startswith("f32"):
        assert answer.text == wanted
    else:
        assert answer.text == "error:shape"
        assert wanted in answer.message


def test_a_row_without_inputs_takes_null(checks):
    assert ask(lambda _, result, why: checks.c.t_zero_check(None, result, why), ()).text == "f32[4]"
