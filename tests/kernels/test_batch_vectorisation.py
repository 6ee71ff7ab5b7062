"""Small items go one to a lane: where that is chosen, and that it is right wherever it can be."""

import ctypes
import re

import numpy as np
import pytest
import tomlkit

import helpers
from einsmith.model.formula import Fold, free_indices
from einsmith.plan.ir import steps
from einsmith.plan.lower import trees
from einsmith.plan.machine import heuristics
from helpers import HEAD, native_target, rest_in_ci
from kernels import item_rows
from schedules import Choice, planned

LANES, BLOCKS = "batch vectorisation", "blocks of items"


def table(**rows):
    return tomlkit.dumps({"library": {"name": "t"}, "kernel": rows})


def row(formula, types="f32", shapes=None, **sizes):
    found = {"formula": formula, "types": types, "sizes": sizes}
    return found | ({"shapes": shapes} if shapes else {})


def substitution(size):
    """Forward substitution, a scalar statement for each unknown."""
    lines = []
    for i in range(size):
        known = "".join(f" - L[n,{i},{j}] * u{j}[n]" for j in range(i))
        lines += [f"let u{i}[n] = (b[n,{i}]{known}) / L[n,{i},{i}]", f"x[n,{i}] = u{i}[n]"]
    return row("\n".join(lines), "f64", {"L": ["n", size, size]}, n="?")


ELEMENT = row(
    "let J[n,q,i,j] = X[nodes[n,a],i] * D[q,a,j]; let g[n,q,a,i] = J[n,q,i,j] * D[q,a,j];"
    "y[at[n,a,b]] += g[n,q,a,i] * g[n,q,b,i] / w[n,q]",
    "f64",
    {"X": [50, 3], "y": [200]},
    **{"n": "?", "q": 8, "a": 8, "b": 8, "i": 3, "j": 3},
)
CHOSEN = {
    "stereo": (row("y[n,c] = x[c,n]", "i16", n=4096, c=2), Choice(LANES, along="n")),
    "norms": (row("y[n] = x[n,i] * x[n,i]", n="?", i=3), Choice(LANES, along="n")),
    "grey": (
        row("y[n] = x[n,c] * w[c]", {"x": "u8", "w": "f32", "y": "f32"}, n=5000, c=3),
        Choice(LANES, along="n"),
    ),
    "solve": (substitution(6), Choice(LANES, along="n")),
    "distances": (
        row("y[m,n] = exp(-(a[m,k] - b[n,k]) * (a[m,k] - b[n,k]))", m=256, n=256, k=3),
        Choice(BLOCKS, Choice(LANES, along="n"), along="n"),
    ),
    "element": (ELEMENT, Choice(BLOCKS, along="n")),
}


@pytest.mark.parametrize("target", rest_in_ci(["avx2", "avx512", "neon"], "avx2"))
@pytest.mark.parametrize("name", CHOSEN)
def test_small_items_go_one_to_a_lane(tmp_path, name, target):
    written, choice = CHOSEN[name]
    [function] = planned(tmp_path, table(k=written), target)
    assert choice.is_in(function.schedule), function.schedule.key


def test_a_batch_of_solves_needs_no_scratch(tmp_path):
    [function] = planned(tmp_path, table(k=substitution(6)), "avx512")
    assert not any(isinstance(step, steps.Scratch) for step in steps.walk(function.body))
    assert function.stack_bytes < 16384


def words(function):
    defined = (step.expression for step in steps.walk(function.body) if type(step) is steps.Define)
    return {x.word for x in defined if isinstance(x, steps.Op)}


def test_only_a_target_whose_gather_is_fast_uses_it(tmp_path):
    lookup = table(k=row("y[n] = T[ids[n]]", shapes={"T": [1000]}, n="?"))
    assert "gather" in words(*planned(tmp_path, lookup, "avx512bf16"))
    assert "gather" not in words(*planned(tmp_path, lookup, "avx2"))


@pytest.fixture
def forced(monkeypatch):
    """Straight-line code wins wherever it applies. With `blocks`, items are too large for it."""

    def force(blocks=False):
        monkeypatch.setattr(heuristics, "STRAIGHT_LINE_FACTOR", 1e-3)
        if blocks:
            monkeypatch.setattr(heuristics, "UNROLLED_ITEM_FACTOR", 0.15)
            monkeypatch.setattr(heuristics, "ITEM_BLOCKS_FACTOR", 1e-6)

    return force


def passes_its_vectors(folder, text, target, compiler="gcc"):
    helpers.skip_without(compiler)
    flags = {"CC": compiler, "CFLAGS": helpers.STRICT_CFLAGS}
    arguments = ("test", "--target", target)
    said = helpers.einsmith(*arguments, table=text, cwd=folder, in_process=True, **flags).output
    assert int(re.search(r"(\d+) passed, 0 failed", said)[1]) >= text.count("formula")


EVERY_TARGET = ["portable", "sse2", "avx2", "avx512bf16", "neon", "sve256", "rvv", "cortex-m55"]


@pytest.mark.parametrize(
    ("target", "compiler", "blocks", "count"),
    [
        pytest.param(native_target(), "gcc", False, 4, marks=pytest.mark.ci),
        pytest.param("avx512bf16", "clang", False, 10, marks=pytest.mark.ci),
        pytest.param("neon", "gcc", False, 8, marks=pytest.mark.ci),
        *(pytest.param(x, "gcc", False, 60, marks=pytest.mark.full) for x in EVERY_TARGET),
        pytest.param("avx2", "clang", True, 60, marks=pytest.mark.full),
    ],
)
def test_seeded_rows_pass_their_vectors(tmp_path, site_at, forced, target, compiler, blocks, count):
    site_at(target)
    forced(blocks)
    passes_its_vectors(tmp_path, item_rows.table(target, count, tmp_path), target, compiler)


@pytest.mark.parametrize("dtype", ["f32", "u8", "f64", "i16"])
@pytest.mark.parametrize("target", ["avx2", "avx512", "neon"])
@pytest.mark.full
def test_items_of_every_length_are_transposed(tmp_path, site_at, forced, target, dtype):
    site_at(target)
    forced()
    copies = {"parted": "y[i,n] = x[n,i]", "joined": "y[n,i] = x[i,n]"}
    rows = {
        f"{name}{length}": row(formula, dtype, n="?", i=length)
        for name, formula in copies.items()
        for length in range(2, 18)
    }
    passes_its_vectors(tmp_path, table(**rows), target)


def loaded(folder, text):
    folder.mkdir(exist_ok=True)
    words = ("build", "-o", "out", "--shared", "--target", native_target())
    helpers.einsmith(*words, table=text, cwd=folder, in_process=True)
    return ctypes.CDLL(str(folder / "out" / "libt.so"))


def call(function, *arguments):
    passed = (
        ctypes.c_size_t(x) if isinstance(x, int) else ctypes.c_void_p(x.ctypes.data)
        for x in arguments
    )
    return function(*passed)


def test_an_element_kernel_gives_what_numpy_does(tmp_path):
    kernel, draw = loaded(tmp_path, table(k=ELEMENT)).t_k, np.random.default_rng(0)
    places, gradients = draw.normal(size=(50, 3)), draw.normal(size=(8, 8, 3))
    for count in (0, 1, 8, 37):
        nodes, at = draw.integers(50, size=(count, 8)), draw.integers(200, size=(count, 8, 8))
        weights, result = draw.uniform(1, 2, (count, 8)), draw.normal(size=200)
        g = np.einsum("nbi,qbj,qaj->nqai", places[nodes], gradients, gradients)
        expected = result.copy()
        np.add.at(expected, at, np.einsum("nqai,nqbi,nq->nab", g, g, 1 / weights))
        indices = nodes.astype("i4"), at.astype("i4")
        status = call(kernel, places, indices[0], gradients, indices[1], weights, result, count)
        assert status == 0
        np.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-9)


def test_a_reproducible_row_has_the_bits_of_its_plain_loops(tmp_path, forced):
    forced()
    formula = "let t[n,i] = A[n,i,j] * x[n,j]; y[n,i] += t[n,i] * t[n,i] - x[n,i] / s[n] + 3"
    text = table(k=row(formula, n="?", i=3, j=3) | {"reproducible": True})
    assert Choice(LANES).is_in(planned(tmp_path, text, "avx2")[0].schedule)
    draw = np.random.default_rng(0)
    a, x, s, y = (draw.normal(size=(53, *shape)).astype("f4") for shape in [(3, 3), (3,), (), (3,)])
    terms = a * x[:, None]
    t = terms[..., 0] + terms[..., 1] + terms[..., 2]
    expected = t * t - x / s[:, None] + np.float32(3) + y
    call(loaded(tmp_path, text).t_k, a, x, s, y, 53)
    assert y.tobytes() == expected.tobytes()


INDEX_DTYPES = {"i8": "i1", "u16": "u2", "i32": "i4", "u64": "u8"}


def test_one_bad_index_among_many_is_found_wherever_it_lies(tmp_path):
    rows = {
        f"{name}_{dtype}": row(formula, {"T": "f32", "ids": dtype}, {"T": [100]}, n="?")
        for name, formula in {"plain": "y[n] = T[ids[n]]", "moved": "y[n] = T[90 - ids[n]]"}.items()
        for dtype in INDEX_DTYPES
    }
    library, values = loaded(tmp_path, table(**rows)), np.arange(100, dtype="f4")
    for name in rows:
        dtype, kernel = np.dtype(INDEX_DTYPES[name.split("_")[1]]), library[f"t_{name}"]
        least, most = (0, 99) if name.startswith("plain") else (-9, 90)
        ends = np.iinfo(dtype)
        good = np.resize([max(least, ends.min), most, 7], 203).astype(dtype)
        result = np.full(203, -1, "f4")
        for place in (0, 17, 130, 202):
            for bad in {least - 1, most + 1, ends.min, ends.max}:
                if ends.min <= bad <= ends.max and not least <= bad <= most:
                    ids = good.copy()
                    ids[place] = bad
                    assert call(kernel, values, ids, result, 203) == 7, (name, place, bad)
        assert (result == -1).all()
        assert call(kernel, values, good, result, 203) == 0
        np.testing.assert_array_equal(result, good if least == 0 else 90 - good.astype(int))


def test_a_shared_divisor_is_inverted_once_and_an_empty_sum_stays_0(tmp_path):
    rows = {
        "shared": row("y[n,i] = a[n,q,i] * b[n,q,k] / d[n,q]", n=64, q=2, i=3, k=4),
        "empty": row("y[] = a[i] / d[]", i="?"),
    }
    shared, _ = planned(tmp_path, table(**rows), "avx2")
    nodes = (x for one in shared.schedule.passes for x in trees.nodes(one.statement.value))
    quotients = [x for x in nodes if isinstance(x, Fold) and x.arithmetic.operation == "div"]
    assert [free_indices(x) for x in quotients] == [("n", "q")]
    zero, result = np.zeros(1, "f4"), np.ones(1, "f4")
    call(
        loaded(tmp_path, HEAD + tomlkit.dumps({"kernel": {"k": rows["empty"]}})).t_k,
        zero,
        zero,
        result,
        0,
    )
    assert result[0] == 0


@pytest.mark.ci
def test_truth_values_go_beside_any_other_dtype(tmp_path, forced):
    forced()
    compared = "y[n,0] = gt(a[n,1], a[n,0]); y[n,1] = eq(a[n,0], a[n,2])"
    widened = "y[n,0] = c128(a[n,1] * a[n,0]); y[n,1] = c128(a[n,0] + a[n,2])"
    text = table(
        compared=row(compared, {"a": "f32", "y": "bool"}, n="?"),
        widened=row(widened, {"a": "bool", "y": "c128"}, n="?"),
    )
    assert Choice(LANES).is_in(planned(tmp_path, text, "avx2")[0].schedule)
    passes_its_vectors(tmp_path, text, native_target())


def test_one_channel_is_loaded_from_the_start_of_its_pixel(tmp_path):
    [function] = planned(
        tmp_path, table(k=row("y[n] = x[n,1]", shapes={"x": ["n", 3]}, n=4096)), "avx512"
    )
    defined = (x.expression for x in steps.walk(function.body) if type(x) is steps.Define)
    assert [x.offset for x in defined if isinstance(x, steps.Load)] == [-1, 15, 31]


def test_a_triangle_whose_rows_are_a_loop_is_left_to_the_micro_kernels(tmp_path):
    formula = "P[b,i,l] = F[b,i,j] * P[b,j,k] * F[b,l,k] + Q[i,l]"
    text = table(k=row(formula, b="?", i=9, j=9, k=9, l=9) | {"symmetric": ["P", "Q"]})
    [function] = planned(tmp_path, text, "avx2")
    assert Choice("outer-product micro-kernel").is_in(function.schedule)


def test_an_update_of_what_items_share_stays_after_its_readers(tmp_path, forced):
    forced(blocks=True)
    formula = (
        "let t[k] = w[k]; let u[n,i,k] = a[n,i,j] * b[n,j,k] * t[k]; t[0] += 1;"
        "y[n,i,l] = u[n,i,k] * u[n,l,k] * t[l]"
    )
    [function] = planned(tmp_path, table(k=row(formula, n=32, i=9, j=9, k=9, l=9)), "avx2")
    assert not Choice(BLOCKS).is_in(function.schedule)
