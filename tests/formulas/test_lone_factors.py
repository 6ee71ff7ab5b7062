"""Sums over indices that only one factor has, where a rewrite could lose them."""

import ctypes

import numpy as np

from helpers import HEAD, STRICT_CFLAGS, baseline_target, einsmith

TABLE = f"""{HEAD}
[kernel.f]
formula = '''
rows[i] = inv(A)[i,j]
trace[] = -inv(A)[i,i]
count[i] = delta(j,j) + A[i,i] * delta(i+j, j+1)
'''
types = "f64"
sizes = {{ i = 3, j = 3 }}
"""


def test_an_inverse_and_a_delta_are_summed_on_their_own(tmp_path):
    options = "-o", "out", "--shared", "--target", baseline_target()
    einsmith("build", *options, table=TABLE, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    matrix = np.array([[1.0, 4, -2], [3, 0.5, 1], [-1, 2, 5]])
    rows, trace, count = np.zeros(3), np.zeros(1), np.zeros(3)
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (matrix, rows, trace, count))
    assert ctypes.CDLL(str(tmp_path / "out" / "libt.so")).t_f(*pointers) == 0
    np.testing.assert_allclose(rows, np.linalg.inv(matrix).sum(1))
    np.testing.assert_allclose(trace, -np.linalg.inv(matrix).trace())
    assert count.tolist() == [3, 4.5, 3]
