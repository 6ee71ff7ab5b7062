"""Constants that are split into even and odd halves."""

import ctypes
import re

import numpy as np
import pytest

from einsmith.errors import InputError
from einsmith.plan.lower import even_odd
from einsmith.read.table import read_table
from helpers import STRICT_CFLAGS, baseline_target, einsmith, native_target, write_table

MATVEC = "v[x] = B[x,i] * u[i]"
ELEMENT = "v[e,z,y,x] = B[z,k] * B[y,j] * B[x,i] * u[e,k,j,i]"
CUBE = 'j = "i", k = "i", y = "x", z = "x"'


def basis(rows, columns, parity, dtype="f8"):
    """Symmetric only to a few ulps, as one from quadrature is."""
    rng = np.random.default_rng([rows, columns])
    real, imaginary, noise = rng.uniform(-1, 1, (3, rows, columns))
    half = real + 1j * imaginary if dtype[0] == "c" else real
    return (half + parity * half[::-1, ::-1] + 2 * np.finfo(dtype).eps * noise).astype(dtype)


def row(folder, name, formula, matrix, sizes="", keys="", types='"f64"'):
    np.save(folder / f"{name}.npy", matrix)
    sizes = ", ".join(filter(None, (f"x = {len(matrix)}, i = {matrix.shape[-1]}", sizes)))
    statement = f'formula = "{formula}"' if "[" in formula else f'pattern = "{formula}"'
    constant = "B" if "[" in formula else "a"
    return (
        f"[kernel.{name}]\n{statement}\ntypes = {types}\nsizes = {{ {sizes} }}\n"
        f'constants = {{ {constant} = "{name}.npy" }}\neven_odd = ["{constant}"]\n{keys}\n'
    )


@pytest.mark.ci
def test_values(tmp_path):
    shapes = [(4, 4, 1), (5, 4, -1), (4, 5, -1), (5, 3, 1), (3, 7, -1), (2, 2, 1)]
    cases = {}  # by name: the formula, NumPy's pattern for it, the matrix, other sizes, u's shape
    for rows, columns, parity in shapes:
        matrix, stem = basis(rows, columns, parity), f"{rows}_{columns}"
        cases[f"plain_{stem}"] = "xi,ie->xe", "xi,ie->xe", matrix, "e = 9", (columns, 9)
        turned = "v[e,i] = B[x,i] * u[e,x]"
        cases[f"turned_{stem}"] = turned, "xi,ex->ei", matrix, "e = 9", (9, rows)
    cube = "zk,yj,xi,ekji->ezyx"
    cases["element"] = ELEMENT, cube, basis(5, 4, 1), f"e = 3, {CUBE}", (3, 4, 4, 4)
    table = "".join(row(tmp_path, name, x[0], x[2], x[3]) for name, x in cases.items())
    options = ("-o", "out", "--shared", "--target", native_target())
    einsmith("build", *options, table=table, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    library, rng = ctypes.CDLL(str(tmp_path / "out/libt.so")), np.random.default_rng(1)
    for name, (_, pattern, matrix, _, shape) in cases.items():
        u = rng.uniform(-1, 1, shape)
        wanted = np.einsum(pattern, *[matrix] * pattern.count(","), u)
        got = np.full(wanted.shape, np.nan)
        library[f"t_{name}"](*(ctypes.c_void_p(x.ctypes.data) for x in (u, got)))
        np.testing.assert_allclose(got, wanted, 0, 1e-12, err_msg=name)


def explained(folder, table):
    options = ("--target", baseline_target())
    return einsmith("explain", *options, table=table, cwd=folder, in_process=True).stdout


def test_explain_counts_the_halves_and_points_out_where_they_would_apply(tmp_path):
    table = row(tmp_path, "one", MATVEC, basis(4, 4, 1))
    table += row(tmp_path, "cube", ELEMENT, basis(4, 2, -1), f"e = 1, {CUBE}")
    split = explained(tmp_path, table)
    assert re.findall(r"counts +(\d+) mult", split) == ["8", str((4 + 8 + 16) * 4)]
    assert "hint" not in split

    table += row(tmp_path, "lopsided", MATVEC, np.arange(2.0, 18).reshape(4, 4))
    hints = re.findall(r"hint +(.*)", explained(tmp_path, table.replace('even_odd = ["B"]', "")))
    saves = 'even_odd = ["B"] would save {} of {} multiplications'
    assert hints == [saves.format(8, 16), saves.format(112, 224)]


def nudged(matrix, change):
    matrix[0, 1] += change
    return matrix


@pytest.mark.parametrize(
    ("formula", "matrix", "types", "cause"),
    [
        (MATVEC, nudged(basis(4, 4, 1), 1e-12), "f64", "not give B: .*row 1, column 2 is .*row 4"),
        (MATVEC, nudged(basis(4, 3, -1), 1e-3), "f32", "not give -B: .* the tolerance is"),
        (MATVEC, nudged(basis(4, 4, 1), np.nan), "f64", "row 1, column 2 is nan"),
        (MATVEC, nudged(basis(4, 4, 1), np.inf), "f64", "row 1, column 2 is inf"),
        (MATVEC, np.ones((4, 4)), "i32", "computes in integers"),
        (MATVEC, np.ones((1, 4)), "f64", r"its shape is \[1, 4\]"),
        ("v[x,i] = B[x,i] * u[i]", np.ones((4, 4)), "f64", "no sum of"),
        ("v[x] = B[x,i] * u[x,i]", np.ones((4, 4)), "f64", "no sum of"),
        ("v[x] = max(i: B[x,i] * u[i])", np.ones((4, 4)), "f64", "no sum of"),
    ],
)
def test_errors(tmp_path, formula, matrix, types, cause):
    table = write_table(tmp_path, row(tmp_path, "f", formula, matrix, types=f'"{types}"'))
    place = "t.toml:8: kernel.f: B cannot be under even_odd, since "
    with pytest.raises(InputError, match=f"{place}.*{cause}"):
        read_table(table)


@pytest.mark.parametrize(("name", "cause"), [("u", "not under constants"), ("C", '"C"')])
def test_only_a_constant_may_be_named(tmp_path, name, cause):
    table = row(tmp_path, "f", MATVEC, basis(4, 4, 1)).replace('["B"]', f'["{name}"]')
    with pytest.raises(InputError, match=f"t.toml:8: kernel.f: .*{cause}"):
        read_table(write_table(tmp_path, table))


def assorted(folder):
    whole = np.array([[1.0, 0, 3, 0], [2, -5, 5, -2], [0, -3, 0, -1]])  # with zeros and halves
    batch, square = 'e = "?"', "v[e,y,x] = B[y,j] * B[x,i] * u[e,j,i]"
    plane, columns = 'j = "i", y = "x"', "v[x,e] = B[x,i] * u[i,e]"
    single, mixed = basis(5, 6, -1, "f4"), '{ B = "f32", u = "f16", v = "f16" }'
    laplace = (
        "let r[e,j,x] = B[x,i] * u[e,j,i]; let s[e,y,i] = B[y,j] * u[e,j,i]; "
        "v[e,j,i] = B[x,i] * g[e,j,x] * r[e,j,x] + B[y,j] * g[e,y,i] * s[e,y,i]"
    )
    rows = {
        "whole": (columns, whole, batch, "", '"f32"'),
        "element": (ELEMENT, basis(7, 6, 1), f"{batch}, {CUBE}", "threads = true"),
        "lanes": ("v[y,x,e] = B[y,j] * B[x,i] * u[j,i,e]", basis(9, 8, 1), f"{batch}, {plane}"),
        "laplace": (laplace, basis(5, 5, -1), f"{batch}, {plane}"),
        "epilogue": ("v[e,x] = alpha * B[x,i] * u[e,i] + c[x] + beta * v[e,x]", single, batch),
        "adding": ("v[x,e] -= B[x,i] * u[i,e] / 2", basis(3, 3, 1), batch),
        "in_place": ("u[x,e] = B[x,i] * u[i,e]", basis(6, 6, 1), batch),
        "halves": (columns, single, batch, "", mixed),
        "complex": (columns, basis(5, 3, 1, "c8"), batch, "", '"c64"'),
        "large": (square, basis(70, 65, -1), f"e = 2, {plane}"),
        "gathered": (
            "v[to[e,x]] += B[x,i] * u[at[e,i]]",
            single,
            batch,
            "shapes = { u = 9, v = 7 }",
        ),
        "summed": ("v[x] = B[x,i] * u[i,e]", basis(4, 5, 1), batch),
        "same_bits": (square, single, f"{batch}, {plane}", "reproducible = true", '"f32"'),
        "small": (square, basis(4, 3, 1), f"{batch}, {plane}", 'optimize = "size"'),
        "family": (columns, basis(3, 4, 1), "e = [1, 5]"),
    }
    rows["epilogue"] += ("", '"f32"')
    rows["gathered"] += ('"f32"',)
    return "".join(row(folder, name, *parts) for name, parts in rows.items())


@pytest.mark.full
def test_vectors(tmp_path):
    options = ("--target", native_target())
    done = einsmith("test", *options, table=assorted(tmp_path), cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    assert " passed, 0 failed" in done.stdout


@pytest.mark.full
def test_vectors_catch_halves_that_are_slightly_wrong(tmp_path, monkeypatch):
    monkeypatch.setattr(even_odd, "exact", lambda value, _: value * (1 + 5e-14))
    table, options = row(tmp_path, "f", MATVEC, basis(4, 4, 1)), ("--target", "portable")
    done = einsmith("test", *options, table=table, cwd=tmp_path, in_process=True, status=1)
    assert "FAILED f on portable" in done.output
