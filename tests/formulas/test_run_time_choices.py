"""What a row with several steps decides at run time: its order, and the size of its blocks."""

import ctypes

import numpy as np
import pytest

from formulas.test_scratch import Context
from helpers import STRICT_CFLAGS, einsmith, native_target

pytestmark = pytest.mark.ci

ROWS = """
[kernel.chain]
formula = "Y[i,l] = A[i,j] * B[j,k] * C[k,l]"
types = "f64"

[kernel.soft]
formula = "y[n,c] = softmax(c: x[n,c])"
types = "f64"

[kernel.congruence]
formula = "C[n,i,l] = R[n,i,j] * S[n,j,k] * R[n,l,k]"
types = "f64"
sizes = { n = "?", i = "?", j = "i", k = "i", l = "i" }

[kernel.growth]
formula = "y[n] += exp(x[n])"
types = "f64"

[kernel.tucker]
formula = "G[a,b] = X[i,j,k] * w[k] * V[j,b] * U[i,a]"
types = "f64"
sizes = { i = "?", j = "?", k = "?", a = 3, b = 24 }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choices")
    options = ("-o", ".", "--shared", "--target", native_target())
    einsmith("build", *options, table=ROWS, cwd=folder, CFLAGS=STRICT_CFLAGS)
    return ctypes.CDLL(str(folder / "libt.so"))


def arena_bytes(library, name, *sizes):
    function = library[f"t_{name}_arena_bytes"]
    function.restype = ctypes.c_size_t
    return function(*map(ctypes.c_size_t, sizes))


def check(library, name, inputs, wanted, sizes):
    """Call it with just the arena that it asks for, and give the bytes of that which it wrote."""
    size, got = arena_bytes(library, name, *sizes), np.full(wanted.shape, np.nan)
    room = np.full(size + (1 << 16), 0xFF, np.uint8)
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (*inputs, got))
    context = ctypes.byref(Context(room.ctypes.data, size))
    library[f"t_{name}_with_context"](context, *pointers, *map(ctypes.c_size_t, sizes))
    np.testing.assert_allclose(got, wanted, 1e-11, 1e-11)
    assert (room[size:] == 0xFF).all()
    return np.count_nonzero(room != 0xFF)


def drawn(*shapes):
    rng = np.random.default_rng(shapes[0])
    return [rng.uniform(-1, 1, shape) for shape in shapes]


@pytest.mark.parametrize("sizes", [(2, 90, 90, 90), (90, 90, 90, 2), (90, 2, 90, 90), (9, 0, 3, 2)])
def test_a_chain_goes_through_its_smallest_temporary(library, sizes):
    a, b, c = drawn(sizes[:2], sizes[1:3], sizes[2:])
    assert check(library, "chain", (a, b, c), a @ b @ c, sizes) <= 2 * 90 * 8


def test_an_order_that_is_not_taken_needs_no_arena(library):
    either = [(1, 4000, 4000, 4000), (4000, 4000, 4000, 1)]
    assert min(arena_bytes(library, "chain", *sizes) for sizes in either) < 100_000


@pytest.mark.parametrize("sizes", [(700, 3), (300, 64), (70, 65), (5, 3000), (4, 0)])
def test_softmax_of_rows_of_any_length(library, sizes):
    [x] = drawn(sizes)
    check(library, "soft", [x], np.exp(x) / np.exp(x).sum(1, keepdims=True), sizes)


@pytest.mark.parametrize("sizes", [(600, 2, 3), (300, 17, 5), (40, 300, 2), (3, 2, 900)])
def test_blocks_that_grow_stay_within_the_arena(library, sizes):
    inputs = drawn(sizes, sizes[2:], (sizes[1], 24), (sizes[0], 3))
    check(library, "tucker", inputs, np.einsum("ijk,k,jb,ia->ab", *inputs, optimize=True), sizes)


@pytest.mark.parametrize("sizes", [(700, 2), (300, 5), (9, 33), (3, 70)])
def test_a_batch_of_chains_goes_in_blocks_that_suit_its_items(library, sizes):
    r, s = drawn(*[(*sizes, sizes[1])] * 2)
    check(library, "congruence", (r, s), r @ s @ r.swapaxes(1, 2), sizes)


def test_an_infinite_exp_stays_infinite_when_it_is_fused_with_a_sum(library):
    x, y = np.full(37, np.inf), np.full(37, -np.inf)
    library.t_growth(*(ctypes.c_void_p(a.ctypes.data) for a in (x, y)), ctypes.c_size_t(37))
    assert np.isnan(y).all()
