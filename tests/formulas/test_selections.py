"""where, index, delta, argmax and argmin, against NumPy."""

from itertools import pairwise

import numpy as np
import pytest

from formulas.by_numpy import Library, Row, sprinkled, table_of
from helpers import einsmith, native_target

ANY = [0, 1, 7, 70]
LONG = [0, 1, 37, 1024, 1025, 9000]
ENDS = [3, 3, 4, 40, 2500, 4000]
SPECIAL = (np.nan, np.inf, -np.inf, -0.0)


def specials(x, rng):
    sprinkled(x, rng, 0.2, *SPECIAL)


def rare_specials(x, rng):
    """Extremes that are mostly unique, and a NaN in about half of the rows."""
    x += rng.integers(-30, 30, x.shape).astype(x.dtype)
    if x.dtype.kind == "f":
        sprinkled(x, rng, 1 / max(*x.shape, 1), np.nan, np.nan, -np.inf)


def labels(label, rng):
    label[...] = rng.integers(-1, 12, label.shape)


def first(function, x, axis=-1):
    return function(x, axis) if x.shape[axis] else 0


def where(types, size=ANY):
    """With a comparison of c and d, which have the first dtype, and sides of the second."""
    compared, sides = types.split()
    return Row(
        "y[i] = where(lt(c[i], d[i]), a[i], b[i]) + where(ne(c[i], 1), b[i], 2)",
        dict.fromkeys("cd", compared) | dict.fromkeys("aby", sides),
        {"i": size},
        lambda a, b, c, d: np.where(c < d, a, b) + np.where(c != 1, b, 2),
        (lambda c, rng: specials(c, rng)) if compared[0] == "f" else lambda: None,
    )


def search(name, dtype, sizes, axes="mi", **keys):
    return Row(
        f"y[m] = {name}(i: x[{','.join(axes)}])",
        {"x": dtype, "y": "i32"},
        sizes,
        lambda x: first(getattr(np, name), x, axes.index("i")),
        rare_specials if dtype != "bool" else lambda: None,
        keys,
    )


QUICK = {
    "huber": Row(
        "y[i] = where(le(abs(x[i]), 1), 0.5 * x[i] * x[i], abs(x[i]) - 0.5)",
        "f32",
        {"i": ANY},
        lambda x: np.where(abs(x) <= 1, x * x / 2, abs(x) - 0.5),
        specials,
    ),
    "masked_sum": Row(
        "y[m] = where(keep[m,i], x[m,i], 0)",
        {"keep": "bool", "x": "f32", "y": "f32"},
        {"m": 3, "i": 37},
        lambda keep, x: np.where(keep, x, 0).sum(1),
        lambda keep, x: np.copyto(x, np.nan, where=~keep),
    ),
    "causal": Row(
        "s[i,j] = where(le(index(j), index(i)), add(k: q[i,k] * w[k,j]), -inf())",
        "f32",
        {"i": 9, "j": 9, "k": 5},
        lambda q, w: np.where(np.tri(9), q @ w, -np.inf),
    ),
    "counted": Row(
        "y[i] = x[i] + index(2*i - 3)",
        "f32",
        {"i": LONG},
        lambda x, size_i: x + 2 * np.arange(size_i) - 3,
    ),
    "damped": Row(
        "B[i,j] = A[i,j] + c * delta(i,j); y[i] = delta(i,k) * x[k]",
        "f64",
        {"i": ANY, "j": "i", "k": "i"},
        lambda A, c, x, size_i: (A + c * np.eye(size_i), x),
    ),
    "long_argmax": Row(
        "y[] = argmax(i: x[i])",
        {"x": "f32", "y": "i32"},
        {"i": LONG},
        lambda x: first(np.argmax, x),
        rare_specials,
    ),
}
OTHERS = {
    **{
        f"where_{x.replace(' ', '_')}": where(x, ANY if n % 2 else 19)
        for n, x in enumerate(
            (
                *("f32 f32", "i32 f32", "f64 f32", "u8 f64", "f32 i8", "f16 i32", "i64 u64"),
                *("f32 c64", "f32 c128", "i16 f16", "i8 i8"),
            )
        )
    },
    "where_logic": Row(
        "y[i] = where(or(and(gt(x[i], 0), ge(3, x[i])), m[i]), x[i], n[i]); "
        "z[i] = where(n[i], m[i], eq(x[i], x[i]))",
        {"x": "f32", "m": "bool", "n": "i32", "y": "f32", "z": "bool"},
        {"i": ANY},
        lambda x, m, n: (np.where((x > 0) & (x <= 3) | m, x, n), np.where(n, m, x == x)),
        specials,
    ),
    "where_of_one_input": Row(
        "y[] = where(lt(x[i], x[i] * x[i]), x[i], -x[i])",
        "i32",
        {"i": 50},
        lambda x: np.where(x < x * x, x, -x).sum(),
    ),
    "where_of_a_sum": Row(
        "y[i,j] = where(gt(add(k: a[i,k] * b[k,j]), t[j]), u[i], 7)",
        "f32",
        {"i": [3, 70], "j": [5, 70], "k": [0, 40]},
        lambda a, b, t, u: np.where(a @ b > t, u[:, None], 7),
    ),
    "lengths": Row(
        "y[m] = max(j: where(lt(index(j), n[m]), x[m,j], -inf()))",
        {"n": "i32", "x": "f32", "y": "f32"},
        {"m": 5, "j": [1, 300, 9000]},
        lambda x, n, size_j: np.where(np.arange(size_j) < n[:, None], x, -np.inf).max(1),
    ),
    "distances": Row(
        "y[i,j] = abs(index(i - j))",
        "i16",
        {"i": [2, 300], "j": [0, 200]},
        lambda size_i, size_j: abs(np.subtract.outer(np.arange(size_i), np.arange(size_j))),
    ),
    "divisions": Row(
        "y[i] = index((i - 9) / 4) * 100 + index((i - 9) % 4); z[j] = index((j - 9) / 4 + j % 3)",
        "i32",
        {"i": [0, 300], "j": 20},
        lambda size_i: (
            (np.arange(size_i) - 9) // 4 * 100 + (np.arange(size_i) - 9) % 4,
            (np.arange(20) - 9) // 4 + np.arange(20) % 3,
        ),
    ),
    "moment": Row(
        "y[m] = index(i) * x[m,i]; z[j] = 1j * index(j + n[j])",
        {"x": "f64", "y": "f64", "n": "i8", "z": "c64"},
        {"m": 2, "i": LONG, "j": 400},
        lambda x, n, size_i: (x @ np.arange(size_i), 1j * (np.arange(400) + n)),
    ),
    "threaded_index": Row(
        "y[i,j] = x[i,j] * index(i) + index(j)",
        "f32",
        {"i": [3, 700], "j": [700]},
        lambda x, size_i, size_j: x * np.arange(size_i)[:, None] + np.arange(size_j),
        keys={"threads": True},
    ),
    "one_hot": Row(
        "y[n,j] = p[n,j] - delta(j, label[n]); s[] = delta(j, label[n] + 1) * p[n,j]",
        {"p": "f32", "label": "i64", "y": "f32", "s": "f32"},
        {"n": ANY, "j": 10},
        lambda p, label: (
            p - (np.arange(10) == label[:, None]),
            (p * (np.arange(10) == label[:, None] + 1)).sum(),
        ),
        labels,
    ),
    "segments": Row(
        "y[j,d] = delta(label[n], j) * x[n,d]",
        {"x": "f32", "label": "i32", "y": "f32"},
        {"n": [0, 500], "j": [11], "d": 6},
        lambda x, label: (np.arange(11)[:, None] == label) @ x,
        labels,
    ),
    "traces": Row(
        "t[] = delta(i,j) * A[i,j]; n[] = delta(i,j); y[i] = (A[i,j] - c * delta(i,j)) * x[j]",
        "f32",
        {"i": ANY, "j": "i"},
        lambda A, c, x, size_i: (np.trace(A), size_i, A @ x - c * x),
    ),
    "shifts": Row(
        "y[i] = delta(j, i + 1) * x[j] - delta(i, j + 2) * exp(0 * x[j]); z[] = delta(j, 3) * x[j]",
        "f32",
        {"i": ANY, "j": [0, 5, 71]},
        lambda x, size_i, size_j: (
            np.eye(size_i, size_j, 1) @ x - np.eye(size_i, size_j, -2).sum(1),
            x[3:4].sum(),
        ),
    ),
    "strided": Row(
        "y[i] = delta(2*i + 1, j) * x[j]; z[j] = delta(j/2, i) * u[i]; w[j] = delta(j, 3*i) * u[i]",
        "i32",
        {"i": 6, "j": 12},
        lambda x, u: (x[1::2], u.repeat(2), np.kron(u[:4], [1, 0, 0])),
    ),
    "tridiagonal": Row(
        "T[i,j] = 2 * delta(i,j) - delta(i, j + 1) - delta(i + 1, j)",
        "i8",
        {"i": ANY, "j": "i"},
        lambda size_i: 2 * np.eye(size_i) - np.eye(size_i, k=1) - np.eye(size_i, k=-1),
    ),
    "normal_equations": Row(
        "N[i,j] = A[k,i] * A[k,j] + c * delta(i,j); P[i,j] += r[i] * delta(i,j)",
        "f32",
        {"i": 40, "j": 40, "k": 5},
        lambda A, c, P, r: (A.T @ A + c * np.eye(40), P + np.diag(r)),
        keys={"symmetric": ["N", "P"]},
    ),
    "oblong_identity": Row(
        "E[i,j] = delta(i,j); B[n,a,b] = where(delta(a,b), 1, A[n,a,b])",
        "f32",
        {"i": [3], "j": [0, 5], "n": [70], "a": 3, "b": 3},
        lambda A, size_j: (np.eye(3, size_j), np.where(np.eye(3), 1, A)),
    ),
    "rows_f32": search("argmin", "f32", {"m": ANY, "i": [0, 5, 1500]}),
    "columns_f32": search("argmax", "f32", {"m": [1, 70], "i": [0, 5, 700]}, "im"),
    "classes": search("argmax", "f32", {"m": [0, 300], "i": 10}),
    "more_classes": search("argmax", "f64", {"m": 50, "i": 16}),
    "bytes": search("argmax", "i8", {"m": 2, "i": 3000}),
    "unsigned": search("argmin", "u16", {"m": 3, "i": [1, 2000]}),
    "truths": search("argmax", "bool", {"m": 9, "i": [2, 200]}),
    "halves": search("argmin", "f16", {"m": 4, "i": 333}),
    "wide": search("argmin", "i64", {"m": 9, "i": 100}, "im"),
    "small_code": search("argmax", "f32", {"m": 3, "i": [500]}, optimize="size"),
    "same_bits": search("argmax", "f64", {"m": 3, "i": [1500]}, reproducible=True),
    "threaded_rows": search("argmax", "f32", {"m": [400], "i": [600]}, threads=True),
    "least_stack": search("argmin", "f32", {"m": [40], "i": [600]}, "im", max_stack=1024),
    "all_least": Row(
        "y[] = argmax(i: x[i]) + 1",
        {"x": "f32", "y": "i64"},
        {"i": [3000]},
        lambda: 1,
        lambda x: x.fill(-np.inf),
    ),
    "nearest": Row(
        "y[n] = argmin(c: add(d: (x[n,d] - z[c,d]) * (x[n,d] - z[c,d])))",
        {"x": "f32", "z": "f32", "y": "u8"},
        {"n": [1, 150], "c": [1, 200], "d": 5},
        lambda x, z: ((x[:, None] - z) ** 2).sum(2).argmin(1),
    ),
    "among_others": Row(
        "y[m,k] += 0.5 * argmax(i: abs(x[m,i])) + delta(k, 1)",
        "f32",
        {"m": 5, "i": [9000], "k": 2},
        lambda x, y: y + abs(x).argmax(1)[:, None] / 2 + [0, 1],
        rare_specials,
    ),
    "ranged": Row(
        "y[m] = argmax(i in ends[m]..ends[m+1]: x[i])\n"
        "s[m] = add(i in ends[m]..ends[m+1]: index(i))",
        {"ends": "i32", "x": "f32", "y": "i32", "s": "i32"},
        {"m": 5, "i": [4000]},
        lambda x: (
            [a + x[a:b].argmax() if b > a else 0 for a, b in pairwise(ENDS)],
            [sum(range(a, b)) for a, b in pairwise(ENDS)],
        ),
        lambda x, ends, rng: (rare_specials(x, rng), np.copyto(ends, ENDS)),
    ),
    "next_state": Row(
        "s[n] = add(j: where(eq(index(j), s[n]), B[n,j], 0))",
        "i32",
        {"n": [1, 70], "j": 40},
        lambda s, B: (B * (np.arange(40) == s[:, None])).sum(1),
    ),
    "over_its_own_centre": Row(
        "s[n] = add(j: abs(B[j,n] - s[n]))",
        "f32",
        {"n": [1, 70], "j": [0, 300]},
        lambda s, B: abs(B - s).sum(0),
    ),
    "over_its_own_diagonal": Row(
        "P[i,i] += B[j,i] * w[j,k] * P[i,i] + add(j,k: abs(C[j,i,k] - P[i,i]))",
        "i32",
        {"i": 3, "j": [0, 70], "k": [1, 70]},
        lambda P, B, C, w: (
            P + np.diag(w.sum(1) @ B * P.diagonal() + abs(C - P.diagonal()[:, None]).sum((0, 2)))
        ),
    ),
    "twice": Row(
        "let a[m] = argmax(i: x[m,i]); y[m] = a[m] + argmax(i: x[m,i]); z[] = argmin(m: a[m])",
        "i32",
        {"m": 20, "i": 40},
        lambda x: (2 * x.argmax(1), x.argmax(1).argmin()),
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


@pytest.mark.ci
@pytest.mark.parametrize("name", OTHERS)
def test_more_values(others, name):
    others.check(name)


def test_what_needs_no_temporary(tmp_path):
    rows = {name: QUICK[name] for name in ("huber", "masked_sum", "causal", "damped")}
    einsmith("generate", "-o", ".", "--target", "avx2", table=table_of(rows), cwd=tmp_path)
    source = "".join(path.read_text() for path in tmp_path.glob("t_avx2_*.c"))
    assert "blend_f32x8(" in source
    assert " t_" not in source.replace(" t_avx2", "")
