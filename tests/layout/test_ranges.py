"""Reductions over ranges, and divisions in subscripts: by `einsmith test`, and against NumPy."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

import helpers

HERE = Path(__file__).parent
ES_ERROR_INDEX = 7
TABLE = """
[kernel.csr]
formula = "y[r] = 2 * add(k in ptr[r]..ptr[r+1]: v[k] * x[col[k]]) + b[r]"
types = "f32"
sizes = { r = "?", k = "?", c = "?" }
shapes = { x = ["c"] }
args = ["ptr", "col", "v", "x", "b", "y"]

[kernel.row_max]
formula = "y[r] = max(k in ptr[r]-1..ptr[r+1]-1: v[k])"
types = { ptr = "u64", v = "f64" }
sizes = { r = "?", k = "?" }

[kernel.lower]
formula = "Y[i,d] = add(j in 0..i+1: L[i,j] * X[j,d])"
types = "f32"
sizes = { i = 200, j = 200, d = 8 }

[kernel.cached]
formula = "O[i,d] = softmax(j in 0..past[] + i + 1: add(c: Q[i,c] * K[j,c])) * V[j,d]"
types = "f32"
sizes = { i = 64, j = 100, c = 8, d = 8 }
args = ["past", "Q", "K", "V", "O"]

[kernel.grouped]
formula = "let s[h,t] = q[h,d] * K[t,h/3,d]; y[h] = max(t: s[h,t]) + min(t: s[h,t]) * w[(h+1)%6]"
types = "f32"
sizes = { h = 6, t = 20, d = 16 }

[kernel.hashed]
formula = "y[i] = x[((2147483647*p[i]) / 3 * 2147483647) % 7]"
types = "f32"
sizes = { i = 4 }
shapes = { x = [7] }

[kernel.ring]
formula = "ring[(3*b + i) % 4] = x[b,i]"
types = "f32"
sizes = { b = "?", i = 3 }
"""


@pytest.fixture(scope="module")
def library(einsmith, target, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranges")
    einsmith(folder, "build", TABLE, "-o", "out", "--shared", "--target", target)
    return ctypes.CDLL(str(folder / "out" / "libt.so"))


def call(function, *arguments):
    return function(
        *(
            ctypes.c_size_t(x) if isinstance(x, int) else ctypes.c_void_p(x.ctypes.data)
            for x in arguments
        )
    )


def numbers(*shape):
    """Small integers, whose sums are exact."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


class Sparse:
    """A matrix with spare capacity at both ends, which holds NaN and bad columns."""

    def __init__(self, lengths):
        self.ptr = (5 + np.cumsum([0, *lengths])).astype(np.int32)
        self.col = np.random.default_rng(0).integers(0, 50, self.ptr[-1] + 9).astype(np.int32)
        self.v, self.x, self.b = numbers(len(self.col)), numbers(50), numbers(len(lengths))
        self.y = np.full(len(lengths), 99, np.float32)
        for spare in (slice(0, 5), slice(self.ptr[-1], None)):
            self.col[spare], self.v[spare] = -(2**31), np.nan

    def run(self, library):
        arrays = self.ptr, self.col, self.v, self.x, self.b, self.y
        return call(library.t_csr, *arrays, len(self.v), len(self.y), len(self.x))

    def expected(self):
        rows = map(slice, self.ptr, self.ptr[1:])
        return [2 * self.v[k] @ self.x[self.col[k]] for k in rows] + self.b


def ragged(rows, longest=12):
    return np.random.default_rng(rows).integers(0, longest, rows)


@pytest.mark.parametrize(
    "lengths",
    [[], [0, 0], ragged(100), [7] * 9000, ragged(9001), [*ragged(5000), 5000, *ragged(5000, 40)]],
    ids=["none", "empty", "few", "regular", "segmented", "one too long for scratch"],
)
def test_a_sparse_product_reads_only_its_ranges(library, lengths):
    matrix = Sparse(lengths)
    assert matrix.run(library) == 0
    np.testing.assert_array_equal(matrix.y, matrix.expected())


def test_a_row_that_ends_before_it_starts_is_empty(library):
    matrix = Sparse(ragged(9001))
    matrix.ptr[[300, 4000]] = matrix.ptr[[200, 4100]]
    assert matrix.run(library) == 0
    np.testing.assert_array_equal(matrix.y, matrix.expected())


def test_a_nan_stays_in_its_own_row(library):
    matrix = Sparse(ragged(9001))
    matrix.v[matrix.ptr[77] :: 101] = np.nan
    assert matrix.run(library) == 0
    np.testing.assert_array_equal(matrix.y, matrix.expected())


@pytest.mark.parametrize("bad", [-1, 2**31 - 1, None])
@pytest.mark.parametrize("name", ["ptr", "col"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_bad_bound_or_column_is_refused_before_any_store(library, name, bad, is_first):
    matrix = Sparse([3] * 100)
    just_past, place = (50, 5 if is_first else -10)
    if name == "ptr":
        just_past, place = len(matrix.v) + 1, 0 if is_first else -1
    getattr(matrix, name)[place] = bad or just_past
    assert matrix.run(library) == ES_ERROR_INDEX
    assert (matrix.y == 99).all()


def test_a_segmented_maximum_counts_from_one(library):
    ptr = np.cumsum([1, *ragged(9001)]).astype(np.uint64)
    v, y = numbers(int(ptr[-1])).astype(np.float64), np.zeros(9001)
    assert call(library.t_row_max, ptr, v, y, len(v), len(y)) == 0
    ends = ptr.astype(int) - 1
    np.testing.assert_array_equal(
        y, [v[k].max(initial=-np.inf) for k in map(slice, ends, ends[1:])]
    )


def test_a_triangle_reads_nothing_above_its_diagonal(library):
    lower, x, y = np.tril(numbers(200, 200)), numbers(200, 8), numbers(200, 8)
    x[150, 3] = np.inf
    assert call(library.t_lower, np.where(np.tri(200), lower, np.float32("nan")), x, y) == 0
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(y, [lower[i, : i + 1] @ x[: i + 1] for i in range(200)])


def test_causal_attention_ignores_the_rest_of_its_cache(library):
    q, k, v, out = numbers(64, 8) / 4, numbers(100, 8), numbers(8, 100).T.copy(), numbers(64, 8)
    k[75:] = v[75:] = np.nan
    assert call(library.t_cached, np.array([11], np.int32), q, k, v, out) == 0
    weights = np.tril(np.exp(q.astype(float) @ k[:75].T), 11)
    np.testing.assert_allclose(out, weights @ v[:75] / weights.sum(1)[:, None], atol=1e-5)
    assert call(library.t_cached, np.array([37], np.int32), q, k, v, out) == ES_ERROR_INDEX


def test_heads_share_their_keys(library):
    q, k, w, y = numbers(6, 16), numbers(20, 2, 16), numbers(6), numbers(6)
    call(library.t_grouped, q, k, w, y)
    scores = np.einsum("hd,thd->ht", q, k.repeat(3, 1))
    np.testing.assert_array_equal(y, scores.max(1) + scores.min(1) * np.roll(w, -1))


def test_a_hash_does_not_overflow(library):
    keys, y = [2**31 - 1, -(2**31), 123456789, -11], numbers(4)
    assert call(library.t_hashed, np.arange(7, dtype=np.float32), np.int32(keys), y) == 0
    np.testing.assert_array_equal(y, [2147483647 * x // 3 * 2147483647 % 7 for x in keys])


def test_a_ring_keeps_the_latest_of_its_writes(library):
    x, ring = np.arange(18, dtype=np.float32), numbers(4)
    call(library.t_ring, x, ring, 6)
    np.testing.assert_array_equal(ring, [16, 17, 14, 15])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("divisions", marks=pytest.mark.ci),
        pytest.param("ranges", marks=pytest.mark.full),
    ],
)
def test_each_kind_passes_its_test_vectors(target, tmp_path, name):
    words = "test", HERE / f"{name}.toml", "--target", target
    assert (
        " 0 failed" in helpers.einsmith(*words, cwd=tmp_path, CFLAGS=helpers.STRICT_CFLAGS).stdout
    )
