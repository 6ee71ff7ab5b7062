"""Matrices to try each function on, in long double, with all their elements."""

import numpy as np

REGULAR = ("random", "ill-conditioned", "graded", "huge", "tiny", "subnormal pivot")
SINGULAR = ("zero column", "NaN", "equal rows", "indefinite")
HERMITIAN = ("inv_spd", "chol")


def wide(array):
    return np.asarray(array).astype(np.clongdouble if np.iscomplexobj(array) else np.longdouble)


def gaussian(rng, dtype, *shape):
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else real


def read_part(function, m, n):
    """Which elements the function reads."""
    if function in (*HERMITIAN, "inv_lower"):
        return np.tri(n, dtype=bool)
    return np.tri(n, dtype=bool).T if function == "inv_upper" else np.ones((m, n), bool)


def _with_condition(rng, function, dtype, m, n, condition):
    left, right = (np.linalg.qr(gaussian(rng, dtype, rows, n))[0] for rows in (m, n))
    values = np.geomspace(1, 1 / condition, n)
    matrix = (left * values) @ (left if function in HERMITIAN else right).conj().T
    if function in ("inv_lower", "inv_upper"):  # with the same singular values
        upper = np.linalg.qr(matrix, "r") * np.exp(
            1j * rng.uniform(0, 7, n) * (matrix.dtype.kind == "c")
        )
        upper = upper if matrix.dtype.kind == "c" else upper.real
        return upper.T if function == "inv_lower" else upper
    return (matrix + matrix.conj().T) / 2 if function in HERMITIAN else matrix


def regular(rng, kind, function, dtype, m, n):
    """A matrix, and the powers of two by which its rows and columns are then to be scaled."""
    info = np.finfo(dtype)
    condition = 0.02 / (max(m, 1) * float(info.eps)) if kind == "ill-conditioned" else 10
    matrix = _with_condition(rng, function, dtype, m, n, condition) if n else np.zeros((m, n))
    rows, columns = np.zeros(m, int), np.zeros(n, int)
    if kind == "graded":
        rows, columns = (rng.integers(-info.maxexp // 6, info.maxexp // 6, x) for x in (m, n))
        rows = columns if function in HERMITIAN else rows * (function not in ("pinv", "qr_r"))
    elif kind in ("huge", "tiny"):  # so that squares overflow or vanish
        power = info.maxexp * 3 // 8 * (1 if kind == "huge" else -1)
        rows, columns = rows + power, columns + power
    elif kind == "subnormal pivot" and n:
        matrix, j = np.eye(m, n), rng.integers(n)
        rows[j] = columns[j] = (info.minexp - 10) // 2
    return wide(matrix.astype(dtype)), rows, columns


def scaled(matrix, rows, columns):
    return matrix * np.longdouble(2) ** (rows[:, None] + columns)


def singular(rng, kind, function, dtype, m, n):
    """One that must be found singular in any order of arithmetic; None if it has no such kind."""
    matrix, j = regular(rng, "random", function, dtype, m, n)[0], rng.integers(n)
    if kind == "zero column":
        matrix[:, j] = 0
        if function in HERMITIAN:
            matrix[j] = 0
    elif kind == "NaN":
        is_triangle = function in ("inv_lower", "inv_upper")
        places = np.argwhere(np.eye(n) if is_triangle else read_part(function, m, n))
        matrix[tuple(rng.choice(places))] = np.nan
    elif kind == "equal rows" and n > 1 and function in ("inv", "det", *HERMITIAN):
        matrix[...] = 4
    elif kind == "indefinite" and function in HERMITIAN:
        matrix[j, j] *= -1
    else:
        return None
    return matrix


def as_passed(matrix, function, dtype):
    """With NaN in all that the function must not read."""
    passed = np.where(read_part(function, *matrix.shape), matrix, np.nan).astype(dtype)
    if function in HERMITIAN and passed.dtype.kind == "c":
        passed.imag[np.diag_indices(len(passed))] = 7
    return passed
