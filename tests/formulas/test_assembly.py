"""Matrices that are assembled from delta, blocks and triangles: their values, and their zeros."""

import re
from contextlib import nullcontext

import numpy as np
import pytest

from einsmith.errors import InputError
from einsmith.plan.lower.summary import summary
from einsmith.read.table import read_table
from formulas.by_numpy import Library, Row
from helpers import native_target, write_table

JACOBIAN = """
let F[i,j] = delta(i,j)
F[a, b+3] = dt * delta(a,b)
F[a+3, b+6] = -R[a,c] * S[c,b]
F[3,7] += v[2]
F[a+6, b+6] += R[a,b]
"""
SIZES = dict.fromkeys("ijkl", 9) | dict.fromkeys("abc", 3)
SHAPES = {"shapes": {"v": [3]}}


def jacobian(dt, R, S, v):
    F = np.zeros((*R.shape[:-2], 9, 9), R.dtype) + np.eye(9)
    F[..., :3, 3:6] = dt * np.eye(3)
    F[..., 3:6, 6:] = -R @ S
    F[..., 3, 7] += v[2]
    F[..., 6:, 6:] += R
    return F


def sandwich(F, P):
    return F @ P @ F.swapaxes(-1, -2)


def without_zeros(F, x):
    """F x, in which a zero takes no notice of a NaN. All of F's other entries must be nonzero."""
    return np.where(F != 0, F * x, 0).sum(-1)


def positive(dt, R, S, v, x):
    for array in (dt, R, S):
        array[...] = abs(array) + 1
    v[2], x[0] = -1, np.nan


def definite(S):
    S[...] = S @ S.swapaxes(-1, -2) + 8 * np.eye(S.shape[-1])


def stepped(x, u, dt):
    for push in u:
        F = np.eye(6) + dt * np.eye(6, k=3)
        F[5, 0] = push
        x = F @ x
    return x


def grown(x, u):
    F = np.eye(6)
    for push in u:
        x = F @ x
        F[2] = F[1]
        F[1, 0] = push
    return x


QUICK = {
    "covariance": Row(
        JACOBIAN + "P[i,l] = F[i,j] * P[j,k] * F[l,k]",
        "f64",
        SIZES,
        lambda dt, R, S, v, P: sandwich(jacobian(dt, R, S, v), P),
        keys=SHAPES | {"symmetric": ["P"]},
    ),
    "dropped": Row(
        JACOBIAN + "y[i] = F[i,j] * x[j]",
        "f32",
        {x: SIZES[x] for x in "ijabc"},
        lambda dt, R, S, v, x: without_zeros(jacobian(dt, R, S, v), x),
        positive,
        SHAPES,
    ),
    "filling_in": Row(
        "let F[i,j] = delta(i,j)\nfor t { x[i] = F[i,j] * x[j]; F[2,j] = F[1,j]; F[1,0] = u[t] }",
        "f64",
        {"i": 6, "j": 6, "t": [0, 1, 2, 5]},
        grown,
    ),
}
OTHERS = {
    "copied_too": Row(
        JACOBIAN + "G[i,j] = 2 * F[i,j]; Y[i,n] = F[i,j] * X[j,n]",
        "f32",
        {x: SIZES[x] for x in "ijabc"} | {"n": [0, 50]},
        lambda dt, R, S, v, X: (2 * jacobian(dt, R, S, v), jacobian(dt, R, S, v) @ X),
        keys=SHAPES,
    ),
    "in_an_output": Row(
        JACOBIAN.replace("let ", "") + "y[i] = F[j,i] * x[j]",
        "c64",
        {x: SIZES[x] for x in "ijabc"},
        lambda dt, R, S, v, x: (F := jacobian(dt, R, S, v), x @ F),
        keys=SHAPES,
    ),
    "batch": Row(
        re.sub(r"\b([FRS])\[", r"\1[n,", JACOBIAN) + "Q[n,i,l] = F[n,i,j] * P[n,j,k] * F[n,l,k]",
        "f32",
        SIZES | {"n": [0, 1, 37]},
        lambda dt, R, S, v, P: sandwich(jacobian(dt, R, S, v), P),
        keys=SHAPES,
    ),
    **{
        name: Row(
            JACOBIAN + "Q[i,l] = F[i,j] * P[j,k] * F[l,k]",
            "f32",
            SIZES,
            lambda dt, R, S, v, P: sandwich(jacobian(dt, R, S, v), P),
            keys=SHAPES | keys,
        )
        for name, keys in (("small", {"optimize": "size"}), ("same_bits", {"reproducible": True}))
    },
    "from_zero": Row(
        "let H[a,j] = 0; H[a, b+2] = delta(a,b); H[1,0] -= c; H[a,j] += 0 * delta(a,j)\n"
        "y[a] = H[a,j] * x[j]; z[j] = H[a,j] * y[a]",
        "i32",
        {"a": 3, "b": 3, "j": 8},
        lambda c, x: (
            (H := np.eye(3, 8, 2) - c * np.outer([0, 1, 0], np.eye(8)[0])) @ x,
            H @ x @ H,
        ),
    ),
    "all_known": Row(
        "let H[a,j] = 0; H[a, b+2] = 2 * delta(a,b); y[a] = H[a,j] * x[j]; z[a,j] = H[a,j]",
        "f32",
        {"a": 3, "b": 3, "j": 8},
        lambda x: (2 * x[2:5], 2 * np.eye(3, 8, 2)),
    ),
    "read_twice": Row(
        "let F[i,j] = delta(i,j); F[0,4] = c; y[i] = F[i,j] * x[j]\n"
        "F[2,2] = 0; F[4,1] += c; z[i] = F[i,j] * x[j]",
        "f32",
        {"i": 5, "j": 5},
        lambda c, x: (y := x + np.eye(5)[0] * c * x[4], np.add(y, [0, 0, -x[2], 0, c * x[1]])),
    ),
    "large": Row(
        "let F[i,j] = delta(i,j); F[a, b+20] = R[a,b]; Y[i,n] = F[i,j] * X[j,n]",
        "f32",
        {"i": 40, "j": 40, "a": 7, "b": 20, "n": 33},
        lambda R, X: X + np.pad(R @ X[20:], ((0, 33), (0, 0))),
    ),
    "in_a_loop": Row(
        "let F[i,j] = delta(i,j); F[a, b+3] = dt * delta(a,b)\n"
        "for t { F[5,0] = u[t]; x[i] = F[i,j] * x[j] }",
        "f64",
        {"i": 6, "j": 6, "a": 3, "b": 3, "t": [0, 1, 5]},
        stepped,
    ),
    "turns": Row(
        "for t { let G[i,j] = delta(i,j); G[0,1] = index(t); x[i] = G[i,j] * x[j] + delta(i,t) }",
        "f32",
        {"i": 4, "j": 4, "t": 2},
        lambda x: np.add(x, [1 + x[1], 1, 0, 0]),
    ),
    "factor": Row(
        "let L[i,j] = chol(S)[i,j]; Y[i,n] = L[i,j] * X[j,n]; z[i] = L[j,i] * x[j]",
        "f64",
        {"i": 14, "j": 14, "n": 24},
        lambda S, X, x: (np.linalg.cholesky(S) @ X, x @ np.linalg.cholesky(S)),
        definite,
        tolerance=1e-12,
    ),
    "factor_in_an_output": Row(
        "L[n,i,j] = chol(S)[n,i,j]; Y[n,i,k] = L[n,i,j] * X[n,j,k]",
        "f64",
        {"i": 13, "j": 13, "n": [0, 5], "k": 8},
        lambda S, X: (L := np.linalg.cholesky(S), L @ X),
        definite,
        tolerance=1e-12,
    ),
    "large_factor": Row(
        "let L[i,j] = chol(S)[i,j]; G[i,k] = L[j,i] * L[j,k]; Y[n,i] += 2 * X[n,j] * L[i,j]",
        "f64",
        {"i": 43, "j": 43, "k": 43, "n": [0, 30]},
        lambda S, X, Y: ((L := np.linalg.cholesky(S)).T @ L, Y + 2 * X @ L.T),
        definite,
        tolerance=1e-11,
    ),
    "inverse_triangle": Row(
        "let W[i,j] = inv_upper(S)[i,j]; G[i,k] = W[i,j] * W[k,j]",
        "f64",
        {"i": 16, "j": 16, "k": 16},
        lambda S: np.linalg.inv(np.triu(S)) @ np.linalg.inv(np.triu(S)).T,
        definite,
        tolerance=1e-12,
    ),
}


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return Library(QUICK, tmp_path_factory.mktemp("quick"), native_target())


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return Library(OTHERS, tmp_path_factory.mktemp("others"), native_target())


@pytest.mark.parametrize("name", QUICK)
def test_values(quick, name):
    quick.check(name)


@pytest.mark.full
@pytest.mark.parametrize("name", OTHERS)
def test_more_values(others, name):
    others.check(name)


def kernel_of(folder, formula, sizes):
    row = Row(formula, "f32", sizes, None)
    return read_table(write_table(folder, row.text("k"))).rows[0].kernel


def test_zeros_and_ones_are_not_counted(tmp_path):
    formula = "let F[i,j] = delta(i,j); F[a, b+3] = R[a,b]; Y[i,n] = F[i,j] * X[j,n]"
    kernel = kernel_of(tmp_path, formula, {"i": 9, "j": 9, "a": 3, "b": 3, "n": 100})
    assert summary(kernel).needed.multiplications == 3 * 3 * 100


def test_the_zeros_of_a_triangle_are_not_counted(tmp_path):
    def multiplications(function):
        formula = (
            f"let L[i,j] = {function}(S)[i,j]; Y[i,n] = L[i,j] * X[j,n]; z[i] = L[i,i] * S[i,i]"
        )
        counts = (
            summary(kernel_of(tmp_path, formula, {"i": 8, "j": 8, "n": n})).needed.multiplications
            for n in (11, 10)
        )
        return next(counts) - next(counts)

    assert list(map(multiplications, ("chol", "qr_r", "inv_lower", "inv"))) == [36, 36, 36, 64]


@pytest.mark.parametrize(
    ("formula", "is_block"),
    [
        ("let F[i,j] = delta(i,j); F[a,b] = R[a,b]; y[i] = F[i,j] * x[j]", True),
        ("let F[i,j] = A[i,j]; F[a,b+1] = R[a,b]; y[i] = F[i,j] * x[j]", True),
        ("let F[i,j] = A[i,j]; F[a,b] = R[a,b]; y[i] = F[i,j] * x[j]", False),
        ("let F[a,b] = delta(a,b); F[i,j] = A[i,j]; y[a] = F[a,b] * x[b]", False),
    ],
)
def test_a_block_may_have_shorter_indices(tmp_path, formula, is_block):
    with nullcontext() if is_block else pytest.raises(InputError, match="make them equal"):
        kernel_of(tmp_path, formula, {"i": 5, "j": 5, "a": 2, "b": 2})
