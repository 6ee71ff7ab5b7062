"""Call a library's BLAS on NumPy arrays.

Tests also import this in a Python of its own, which can import nothing else from the checkout.
"""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
NATIVE = ("portable", "avx2", "neon")  # a build takes those of its own architecture
DTYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
ROW_MAJOR, COLUMN_MAJOR = 101, 102
OPS = {"N": 111, "T": 112, "C": 113, "R": 114}


def system_file(path, package):
    """A file of Debian's, by its path under the architecture's folder of libraries."""
    found = sorted(Path("/usr/lib").glob(f"{os.uname().machine}-*/{path}"))
    if not found:
        pytest.skip(f"{package} is not installed")
    return found[0]


def _applied(matrix, op):
    matrix = matrix.conj() if op in "CR" else matrix
    return matrix.T if op in "TC" else matrix


class Blas:
    """Each method makes one call on small integers, and expects NumPy's answer exactly.

    Padding is NaN, as is whatever the call must not read, and must stay so.
    """

    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.random = np.random.default_rng(7)

    def _filled(self, view, unread):
        if not unread:
            real, imaginary = self.random.integers(-4, 5, (2, *view.shape))
            view[...] = real + 1j * imaginary if view.dtype.kind == "c" else real
        return view

    def _matrix(self, letter, shape, layout, pad, unread):
        outer, inner = shape if layout == ROW_MAJOR else shape[::-1]
        whole = np.full((outer, max(1, inner + pad)), np.nan, DTYPES[letter])
        view = self._filled(whole[:, :inner], unread)
        return whole, view if layout == ROW_MAJOR else view.T, whole.shape[1]

    def _vector(self, letter, length, increment, unread):
        whole = np.full(max(0, (length - 1) * abs(increment) + 1), np.nan, DTYPES[letter])
        return whole, self._filled(whole[::increment], unread)

    def _call(self, letter, routine, layout, ops, arguments):
        """With no layout, through Fortran's interface. Scalars are arrays of rank 0."""

        def passed(x):
            if not isinstance(x, np.ndarray):
                return x if layout else ctypes.byref(ctypes.c_int(x))
            if layout and x.ndim == 0 and letter in "sd":
                return (ctypes.c_float if letter == "s" else ctypes.c_double)(x)
            return ctypes.c_void_p(x.ctypes.data)

        first = [layout, *map(OPS.get, ops)] if layout else [op.encode() for op in ops]
        name = f"cblas_{letter}{routine}" if layout else f"{letter}{routine}_"
        self.library[name](*first, *map(passed, arguments))

    def _check(self, whole, view, expected, call):
        view_before = view.copy()
        view[...] = expected
        wanted = whole.copy()
        view[...] = view_before
        self._call(*call)
        assert np.array_equal(whole, wanted, equal_nan=True), (call, wanted)

    def gemm(self, letter, layout, ops, m, n, k, alpha=1, beta=0, pads=(0, 0, 0)):
        shapes = [(m, k), (k, n)]
        shapes = [s[::-1] if op in "TC" else s for s, op in zip(shapes, ops, strict=True)]
        a, a_view, lda = self._matrix(letter, shapes[0], layout, pads[0], alpha == 0)
        b, b_view, ldb = self._matrix(letter, shapes[1], layout, pads[1], alpha == 0)
        c, c_view, ldc = self._matrix(letter, (m, n), layout, pads[2], beta == 0)
        product = _applied(a_view, ops[0]) @ _applied(b_view, ops[1])
        expected = (alpha * product if alpha else 0) + (beta * c_view if beta else 0)
        alpha, beta = (np.array(x, DTYPES[letter]) for x in (alpha, beta))
        arguments = [m, n, k, alpha, a, lda, b, ldb, beta, c, ldc]
        self._check(c, c_view, expected, (letter, "gemm", layout, ops, arguments))

    def gemv(self, letter, layout, op, m, n, alpha=1, beta=0, pad=0, incx=1, incy=1):
        a, a_view, lda = self._matrix(letter, (m, n), layout, pad, alpha == 0)
        matrix = _applied(a_view, op)
        x, x_view = self._vector(letter, matrix.shape[1], incx, alpha == 0)
        y, y_view = self._vector(letter, matrix.shape[0], incy, beta == 0)
        expected = (alpha * (matrix @ x_view) if alpha else 0) + (beta * y_view if beta else 0)
        expected = expected if m and n else y_view.copy()  # a quick return
        alpha, beta = (np.array(x, DTYPES[letter]) for x in (alpha, beta))
        arguments = [m, n, alpha, a, lda, x, incx, beta, y, incy]
        self._check(y, y_view, expected, (letter, "gemv", layout, op, arguments))

    def sample(self, letter, sizes, count):
        """Calls of every kind, with sizes from `sizes`."""

        def pick(*choices):
            return choices[self.random.integers(len(choices))]

        scalars = (0, 1, 1, -1, 0.5 - 2j if letter in "cz" else 0.5)
        for _ in range(count):
            layout = pick(None, ROW_MAJOR, COLUMN_MAJOR)
            ops = [pick(*("NNTCR" if layout else "NTC")) for _ in range(2)]
            m, n, k = (pick(*sizes) for _ in range(3))
            pads = pick((0, 0, 0), [pick(0, 1, 3) for _ in range(3)])
            self.gemm(letter, layout, ops, m, n, k, pick(*scalars), pick(0, *scalars), pads)
            increments = (pick(1, 1, -1, 2, -3) for _ in range(2))
            alpha, beta = pick(*scalars), pick(0, *scalars)
            self.gemv(letter, layout, ops[0], m, n, alpha, beta, pads[0], *increments)
