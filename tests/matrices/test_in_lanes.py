"""Matrix functions in straight-line code: one item to a lane, or one small matrix in scalars."""

import ctypes
from itertools import cycle

import numpy as np
import pytest
import tomlkit

from einsmith.plan.ir import steps
from einsmith.plan.machine import heuristics
from helpers import HEAD, STRICT_CFLAGS, einsmith, native_target, runs_natively
from matrices.residuals import OK, SINGULAR, build_and_check
from matrices.rows import DTYPES, FUNCTIONS, INVERSES, Row
from schedules import Choice, planned

LANES, SCALARS, BLOCKS = "batch vectorisation", "scalar loop fusion", "blocks of items"


@pytest.fixture
def forced(monkeypatch):
    """Straight-line code wins wherever it applies."""
    monkeypatch.setattr(heuristics, "STRAIGHT_LINE_FACTOR", 1e-3)


def each_function(turn, sizes, sides, **alike):
    """A row for each. The dtypes, the sizes, the right sides and their transposition take turns."""
    dtypes, sizes, sides = [*DTYPES], cycle(sizes), cycle(sides)
    for place, function in enumerate(FUNCTIONS, turn):
        n, count = next(sizes), next(sides) if function in INVERSES else None
        transposed = count is not None and (place + turn // 2 + n) % 2 == 1
        yield Row(function, dtypes[place % 4], n, n + turn % 3, count, transposed, **alike)


GROUPS = {
    "solves": lambda x: each_function(x, (3, 2, 4), (1, 2), batch="?"),
    "values": lambda x: each_function(x, (4, 3, 1, 2, 5)[x:], (None,), batch=37),
    "one matrix": lambda x: each_function(x, (4, 3), (1, None, 8, 2, 1)[x:]),
    "two uses": lambda x: each_function(x, (3,), (1, None), batch=21, twice=True, by_columns="B"),
    "larger": lambda x: each_function(x, (7, 6), (1,), batch="?"),
    "strides": lambda x: each_function(x, (2, 3), (2,), batch=18, strided=True),
}
TIERS = {("values", 1): pytest.mark.ci, ("one matrix", 0): pytest.mark.ci}


@pytest.mark.parametrize(
    ("group", "turn"),
    [
        pytest.param(name, turn, marks=TIERS.get((name, turn), pytest.mark.full))
        for name in GROUPS
        for turn in range(4)
    ],
)
def test_results_have_small_residuals_or_are_refused(tmp_path, forced, group, turn):
    target = [native_target(), "avx2", "sse2", "portable"][turn]
    if not runs_natively(target):
        pytest.skip(f"this CPU lacks {target}")
    rows = list(GROUPS[group](turn))
    build_and_check(rows, tmp_path, target, in_process=True, CFLAGS=STRICT_CFLAGS)


def table(formula, types, sizes, **keys):
    row = {"formula": formula, "types": types, "sizes": sizes, **keys}
    return HEAD + tomlkit.dumps({"kernel": {"k": row}})


def kernel(folder, text, *choices):
    """A function of arrays and sizes, whose schedule has made these choices."""
    [function] = planned(folder, text, native_target())
    assert all(x.is_in(function.schedule) for x in choices), function.schedule.key
    options = ("-o", "out", "--shared", "--target", native_target())
    einsmith("build", *options, table=text, cwd=folder, in_process=True, CFLAGS=STRICT_CFLAGS)
    library = ctypes.CDLL(str(folder / "out" / "libt.so"))
    return lambda *arguments: library.t_k(
        *(
            ctypes.c_size_t(x) if isinstance(x, int) else ctypes.c_void_p(x.ctypes.data)
            for x in arguments
        )
    )


def positive(rng, count, n):
    roots = rng.normal(size=(count, n, n))
    return roots @ roots.swapaxes(1, 2) + np.eye(n)


KALMAN = """
let S[e,a,b] = H[e,a,i] * P[e,i,j] * H[e,b,j] + R[e,a,b]
let K[e,i,b] = P[e,i,j] * H[e,a,j] * inv_spd(S)[e,a,b]
x[e,i] += K[e,i,a] * y[e,a]
P[e,i,j] -= K[e,i,a] * H[e,a,k] * P[e,k,j]
"""


def kalman(states, measured, dtype="f64", **keys):
    sizes = {"e": "?", "i": states, "j": states, "k": states, "a": measured, "b": measured}
    return table(KALMAN, dtype, sizes, symmetric=["P", "R"], args=[*"HRyxP"], **keys)


def solves(function, n, dtype):
    return HEAD + Row(function, dtype, n, 2 * n, sides=1, batch="?").text("k")


NORMAL_EQUATIONS = "let G[i,j] = H[a,i] * H[a,j]; x[i] = inv_spd(G)[i,j] * H[a,j] * y[a]"
CHOSEN = {
    "LU": (solves("inv", 4, "f64"), "avx2", LANES),
    "complex least squares": (solves("pinv", 2, "c64"), "neon", LANES),
    "on a microcontroller": (
        table(NORMAL_EQUATIONS, "f32", {"a": 4, "i": 3, "j": 3}),
        "cortex_m4f",
        SCALARS,
    ),
}


@pytest.mark.parametrize("name", CHOSEN)
def test_small_solves_are_straight_line_code(tmp_path, name):
    text, target, strategy = CHOSEN[name]
    [function] = planned(tmp_path, text, target)
    assert Choice(strategy).is_in(function.schedule), function.schedule.key


def test_a_reproducible_row_is_left_to_the_general_method(tmp_path, forced):
    [function] = planned(tmp_path, solves("inv", 2, "f32") + "reproducible = true", "avx2")
    assert not Choice(LANES).is_in(function.schedule)


def test_a_factorisation_is_made_once_and_no_inverse_is_formed(tmp_path):
    formula = "x[e,i] = inv_spd(A)[e,i,j] * b[e,j]; y[e,i] = inv_spd(A)[e,i,j] * x[e,j]"
    [function] = planned(tmp_path, table(formula, "f32", {"e": 64, "i": 6, "j": 6}), "avx2")
    defined = (x.expression for x in steps.walk(function.body) if isinstance(x, steps.Define))
    words = [x.word for x in defined if isinstance(x, steps.Op) and x.type.lanes == 8]
    assert words.count("div") == 6
    # LDL takes (n^3 - n) / 6 of them, and each of the four substitutions n (n - 1) / 2.
    assert words.count("madd") + words.count("msub") == 35 + 4 * 15


@pytest.mark.parametrize(
    ("states", "measured", "keys", "counts"),
    [
        (3, 2, {}, (0, 1, 5, 16, 45)),
        pytest.param(3, 2, {"threads": True}, (7, 20001), marks=pytest.mark.ci),
        pytest.param(12, 4, {}, (3, 45), marks=pytest.mark.full),
    ],
)
def test_an_update_in_place_spoils_only_its_singular_items(
    tmp_path, states, measured, keys, counts
):
    update = kernel(tmp_path, kalman(states, measured, **keys), Choice(LANES, along="e"))
    rng = np.random.default_rng(0)
    for count, spoilt in ((n, x) for n in counts for x in ([], [n // 2, n - 1][:n])):
        h, y, x = (rng.normal(size=(count, *n)) for n in [(measured, states), [measured], [states]])
        p, r = positive(rng, count, states), positive(rng, count, measured)
        gain = np.linalg.solve(h @ p @ h.swapaxes(1, 2) + r, h @ p).swapaxes(1, 2)
        wanted = x + np.einsum("eia,ea->ei", gain, y), p - gain @ h @ p
        r[spoilt] *= -1e6
        assert update(h, r, y, x, p, count) == (SINGULAR if spoilt else OK)
        for got, right in zip((x, p), wanted, strict=True):
            right[spoilt] = np.nan
            np.testing.assert_allclose(got, right, atol=1e-10)


def test_an_equaliser_of_complex_channels(tmp_path):
    formula = """
    let G[e,i,j] = conj(H[e,a,i]) * H[e,a,j] + N[i,j]
    x[e,i] = inv_spd(G)[e,i,j] * conj(H[e,a,j]) * y[e,a]
    """
    text = table(formula, "c64", {"e": "?", "a": 3, "i": 2, "j": 2}, hermitian=["G", "N"])
    equalise, rng = kernel(tmp_path, text, Choice(LANES, along="e")), np.random.default_rng(0)
    h, y = (rng.normal(size=(37, 3, *n)).astype("f4").view("c8") for n in ([4], [2]))
    noise, x = np.array([[1, 0.5j], [-0.5j, 2]], "c8"), np.zeros((37, 2, 1), "c8")
    assert equalise(h, noise, y, x, 37) == OK
    adjoint = h.conj().swapaxes(1, 2)
    np.testing.assert_allclose(x, np.linalg.solve(adjoint @ h + noise, adjoint @ y), atol=1e-5)


@pytest.mark.ci
def test_a_complex_inverse_is_refused_for_a_nan_of_either_sign(tmp_path, forced):
    text = table("X[e,i,j] = inv(A)[e,i,j]", "c64", {"e": 16, "i": 2, "j": 2})
    invert = kernel(tmp_path, text, Choice(LANES, along="e"))
    for nan in (np.nan, -np.nan):
        a = np.tile(np.eye(2, dtype="c8"), (16, 1, 1))
        a[5, 0, 0] = complex(nan, nan)
        assert invert(a, np.zeros_like(a)) == SINGULAR


@pytest.mark.ci
def test_one_matrix_stops_the_kernel_after_the_earlier_statements(tmp_path, forced):
    formula = "u[i] += b[i]; x[i] = inv(A)[i,j] * b[j]; require lt(x[0], 10); v[i] += x[i]"
    text = table(formula, "f64", {"i": 2, "j": 2}, args=[*"Abuxv"])
    run, b = kernel(tmp_path, text, Choice(SCALARS)), np.array([1.0, 2.0])
    statuses = set()
    for corner, solved, added in ((0.5, [4, 1], 1), (0.125, [16, 1], 0), (0, [0, 0], 0)):
        u, x, v = np.zeros((3, 2))
        statuses.add(run(np.array([[0, 1.0], [corner, 0]]), b, u, x, v))
        assert [*u, *x, *v] == [1, 2, *solved, *(added * n for n in solved)]
    assert len(statuses) == 3 and {OK, SINGULAR} < statuses


@pytest.mark.ci
def test_a_matrix_that_all_items_share_is_checked_even_if_there_are_none(tmp_path, forced):
    text = table("x[e,i] = inv(A)[i,j] * b[e,j]", "f64", {"e": "?", "i": 3, "j": 3})
    solve, rng = kernel(tmp_path, text, Choice(LANES, along="e")), np.random.default_rng(0)
    a, b = rng.normal(size=(3, 3)), rng.normal(size=(21, 3))
    for scale in (1, 1e-300):
        x = np.zeros_like(b)
        assert solve(a * scale, b, x, 21) == OK
        np.testing.assert_allclose(x * scale, np.linalg.solve(a, b.T).T)
    x = np.zeros_like(b)
    assert solve(a * 0, b, x, 21) == solve(a * 0, b, x, 0) == SINGULAR
    assert not x.any()


@pytest.mark.parametrize("value", ["x[e,j]", "(x[e,j] + 1)"])
@pytest.mark.parametrize("count", ["?", 10**6])
def test_any_number_of_right_sides_is_solved_in_place_on_the_stack(tmp_path, value, count):
    text = table(f"x[e,i] = inv(A)[i,j] * {value}", "f32", {"e": count, "i": 3, "j": 3})
    [function] = planned(tmp_path, text, "avx2")
    assert not any(isinstance(x, steps.Borrow) for x in steps.walk(function.body))


@pytest.mark.ci
def test_a_matrix_whose_function_is_never_used_is_still_checked(tmp_path, forced):
    formula = "for t { let U[i,j] = A[i,j] + b[t]; let V[i,j] = chol(U)[i,j] }; for t { y[t] = 1 }"
    run = kernel(tmp_path, table(formula, "f64", {"t": 2, "i": 2, "j": 2}))
    assert run(np.eye(2), np.array([1.0, 0]), np.zeros(2)) == OK
    assert run(np.eye(2), np.array([1.0, -2]), np.zeros(2)) == SINGULAR


@pytest.mark.ci
def test_a_sum_over_the_batch_still_solves_in_lanes(tmp_path):
    formula = "s[] = y[e,i] * inv_spd(S)[e,i,j] * y[e,j]"
    text = table(formula, "f64", {"e": "?", "i": 3, "j": 3})
    total, rng = kernel(tmp_path, text, Choice(LANES, along="e")), np.random.default_rng(0)
    y, s, result = rng.normal(size=(1001, 3)), positive(rng, 1001, 3), np.zeros(1)
    assert total(y, s, result, 1001) == OK
    np.testing.assert_allclose(result, np.einsum("ei,eij,ej", y, np.linalg.inv(s), y))
    s[500] = 0
    assert total(y, s, result, 1001) == SINGULAR


@pytest.mark.full
def test_large_elements_go_in_blocks_with_their_jacobians(tmp_path, monkeypatch):
    monkeypatch.setattr(heuristics, "ITEM_BLOCKS_FACTOR", 1e-3)
    formula = """
    let J[e,q,i,j] = D[q,a,i] * X[e,a,j]
    let g[e,q,a,i] = inv(J)[e,q,i,j] * D[q,a,j]
    K[e,a,b] = g[e,q,a,i] * g[e,q,b,i] * det(J)[e,q]
    """
    sizes = {"e": "?", "q": 12, "a": 10, "b": 10, "i": 3, "j": 3}
    assemble = kernel(tmp_path, table(formula, "f64", sizes), Choice(BLOCKS, along="e"))
    rng = np.random.default_rng(0)
    d, x, k = rng.normal(size=(12, 10, 3)), rng.normal(size=(37, 10, 3)), np.zeros((37, 10, 10))
    x[20] = 0
    assert assemble(d, x, k, 37) == SINGULAR
    assert np.isnan(k[20]).all()
    x, k = np.delete(x, 20, 0), np.delete(k, 20, 0)
    jacobians = np.einsum("qai,eaj->eqij", d, x)
    g = np.einsum("eqij,qaj->eqai", np.linalg.inv(jacobians), d)
    np.testing.assert_allclose(k, np.einsum("eqai,eqbi,eq->eab", g, g, np.linalg.det(jacobians)))
