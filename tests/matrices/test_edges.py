"""What the general method promises at the edges: of sizes, of the range of floats, and of NaN."""

import numpy as np
import pytest

from matrices.residuals import OK, SINGULAR, build
from matrices.rows import Row

pytestmark = pytest.mark.ci

ROWS = {
    "det": Row("det", "f32", "?"),
    "pinv": Row("pinv", "f32", "?", "?", sides=1),
    "pinv of a batch": Row("pinv", "f32", "?", "?", sides=1, batch=2),
    "pinv transposed": Row("pinv", "f32", "?", "?", sides=1, transposed=True),
    "inv": Row("inv", "f32", "?", sides=1),
    "inv_lower": Row("inv_lower", "f32", "?"),
}


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    built = dict(
        zip(ROWS, build(list(ROWS.values()), tmp_path_factory.mktemp("edges")), strict=True)
    )

    def calling(name, matrix, side=None):
        (m, n), row = matrix.shape, ROWS[name]
        extents = {"i": m, "j": n, "c": 1, "e": row.batch or 1}
        inputs = {"A": matrix} | ({"B": np.reshape(side, (-1, 1))} if row.sides else {})
        status, results = built[name](extents, inputs, np.random.default_rng(0))
        return status, results and results[0]

    return calling


@pytest.mark.parametrize("first", [2.0**100, 2.0**-100])
def test_a_determinant_in_range_survives_partial_products_that_are_not(call, first):
    assert call("det", np.diag([first] * 3 + [3] + [1 / first] * 3))[1] == 3


def test_a_zero_pivot_makes_a_determinant_zero_after_any_product(call):
    assert call("det", np.diag([2.0**100] * 3 + [0]))[1] == 0


def test_a_zero_pivot_does_not_hide_nan_from_a_determinant(call):
    matrix = np.diag([0.0, 1, 1, 1])
    matrix[0, 2] = np.nan
    assert np.isnan(call("det", matrix)[1])


def test_a_matrix_with_two_equal_rows_is_singular(call):
    matrix = np.random.default_rng(1).standard_normal((21, 21))
    matrix[17] = matrix[4]
    assert call("inv", matrix, np.ones(21)) == (SINGULAR, None)


@pytest.mark.parametrize("rows", [0, 2])
def test_a_matrix_that_turns_out_wide_is_singular(call, rows):
    assert call("pinv", np.eye(rows, 3), np.ones(rows)) == (SINGULAR, None)
    status, result = call("pinv of a batch", np.eye(rows, 3), np.ones(rows))
    assert status == SINGULAR
    assert np.isnan(result).all()


def test_a_sum_over_no_columns_is_zero(call):
    status, result = call("pinv transposed", np.zeros((3, 0)), [])
    assert (status, result.ravel().tolist()) == (OK, [0, 0, 0])


def test_nan_below_a_triangles_diagonal_reaches_the_inverse_but_not_its_zeros(call):
    matrix = np.tri(20)
    matrix[9, 3] = np.nan
    status, [inverse] = call("inv_lower", matrix)
    assert status == OK
    assert np.isnan(inverse[9:, :4]).all()
    assert not np.triu(inverse, 1).any()
