"""Matrix functions in unusual products, their operation counts, and the symmetry of inv_spd."""

import ctypes

import numpy as np
import pytest

from einsmith import targets
from einsmith.plan.lower.summary import summary
from einsmith.plan.planner import Planner
from einsmith.read.table import read_table
from helpers import HEAD, einsmith, native_target
from matrices.rows import DTYPES

N = 6
PRODUCTS = {  # of the matrix A and the vector b, with the value from the inverse v
    "trace": ("x[] = inv(A)[i,i]", lambda v, b: v.trace()),
    "row_sums": ("x[i] = 2 * inv(A)[i,j]", lambda v, b: 2 * v.sum(1)),
    "scaled": ("x[i] = b[i] * inv(A)[j,i] * b[j]", lambda v, b: b * (b @ v)),
    "squared": ("x[i] = inv(A)[i,j] * inv(A)[j,k] * b[k]", lambda v, b: v @ v @ b),
}
INVERSES = {  # of Hermitian matrices: the dtype, the side, the batch, and the result's subscripts
    "unrolled": ("c64", 5, 1, "e,i,j"),
    "blocked": ("f64", 41, 2, "e,i,j"),
    "transposed": ("c128", 7, 1, "j,e,i"),
    "lanes": ("c64", 3, 32, "e,i,j"),
}


def row(name, formula, dtype, sizes, more=""):
    keys = f'formula = "{formula}"\ntypes = "{dtype}"\nsizes = {{ {sizes} }}\n{more}'
    return f"[kernel.{name}]\n{keys}\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("products"), HEAD
    for name, (formula, _) in PRODUCTS.items():
        table += row(
            name, formula, "f64", ", ".join(f"{x} = {N}" for x in "ijk" if f"{x}]" in formula)
        )
    for name, (dtype, n, batch, axes) in INVERSES.items():
        formula = f"X[{axes}] = inv_spd(S)[e,i,j]"
        table += row(name, formula, dtype, f"e = {batch}, i = {n}, j = {n}")
    einsmith("build", "-o", "out", "--shared", "--target", native_target(), table=table, cwd=folder)
    return ctypes.CDLL(str(folder / "out" / "libt.so"))


def call(library, name, *arrays):
    return library[f"t_{name}"](*(ctypes.c_void_p(x.ctypes.data) for x in arrays))


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_agrees_with_numpy(library, name):
    rng, (formula, value) = np.random.default_rng(0), PRODUCTS[name]
    inputs = {"A[": rng.standard_normal((N, N)), "b[": rng.standard_normal(N)}
    wanted = value(np.linalg.inv(inputs["A["]), inputs["b["])
    got, text = np.full_like(wanted, np.nan), formula.replace("A)", "A")
    passed = sorted((x for x in inputs if x in text), key=text.index)
    assert call(library, name, *(inputs[x] for x in passed), got) == 0
    np.testing.assert_allclose(got, wanted, rtol=1e-9)


@pytest.mark.parametrize("name", INVERSES)
def test_a_formed_inv_spd_is_exactly_hermitian(library, name):
    rng, (dtype, n, batch, axes) = np.random.default_rng(0), INVERSES[name]
    real, imaginary = rng.standard_normal((2, batch, n, 3 * n))
    root = real + 1j * imaginary if dtype[0] == "c" else real
    matrices = (root @ root.conj().swapaxes(1, 2)).astype(DTYPES[dtype])
    stored = np.zeros([batch if x == "e" else n for x in axes.split(",")], matrices.dtype)
    assert call(library, name, matrices, stored) == 0
    got = np.einsum(f"{axes.replace(',', '')}->eij", stored)
    np.testing.assert_allclose(got, np.linalg.inv(matrices), atol=1e-5)
    np.testing.assert_array_equal(got, got.conj().swapaxes(1, 2))


@pytest.mark.parametrize(
    ("function", "factorising", "solving"),
    [("inv", 2 / 3, 2), ("inv_spd", 1 / 3, 2), ("inv_lower", 0, 1)],
)
def test_the_count_of_operations_is_the_textbook_one(tmp_path, function, factorising, solving):
    formula, n, sides = f"X[i,c] = {function}(A)[i,j] * B[j,c]", 60, 5
    path = tmp_path / "t.toml"
    path.write_text(HEAD + row("f", formula, "f32", f"i = {n}, j = {n}, c = {sides}"))
    library = read_table(path)
    (kernel,) = library.kernels
    schedule = Planner.of(targets.known()["portable"], library).candidates(kernel)[0]
    counts = summary(kernel, schedule)
    assert counts.operations == counts.needed
    wanted = factorising * n**3 + solving * n**2 * sides
    assert counts.needed.flops == pytest.approx(wanted, rel=0.02)
