"""What a row costs follows its text and its files, or else it is refused with its line."""

import ctypes
import random

import numpy as np
import pytest

from einsmith.plan.lower import kernels, rewriting, sparsity
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics
from einsmith.read.table import read_table
from formulas.rows import inline
from helpers import einsmith, write_table

G = 10**9
MEMORY = 1 << 30  # that a command may take


def save_matrix(path, rows, columns, entries):
    lines = [f"{i + 1} {j + 1} {value}\n" for (i, j), value in entries.items()]
    banner = "%%MatrixMarket matrix coordinate real general"
    path.write_text(f"{banner}\n{rows} {columns} {len(lines)}\n{''.join(lines)}")


def save_sparse(path, rows, columns, count=40):
    """With entries in two corners, and three in one row."""
    draw = random.Random(0)
    places = [(0, 0), (0, columns // 2), (0, columns - 1), (rows - 1, columns - 1)]
    places += [(draw.randrange(rows), draw.randrange(columns)) for _ in range(count)]
    entries = {place: draw.choice([1, -1, 2, 3, -100]) for place in places}
    save_matrix(path, rows, columns, entries)
    return entries


def row(name, formula, sizes, types="f32", **keys):
    keys |= {"formula": formula, "sizes": sizes, "types": types}
    return f"[kernel.{name}]\n" + "".join(f"{k} = {inline(v)}\n" for k, v in keys.items())


def confined(folder, table, command, *words, memory=MEMORY, status=0):
    """Run a command in limited memory."""
    options = {"table": table, "cwd": folder, "memory": memory, "status": status}
    return einsmith(command, "-o", "out", *words, **options)


def kernel_bytes(folder, table):
    confined(folder, table, "generate", "--target", "avx2")
    files = (*folder.glob("out/t_avx2_*.c"), *folder.glob("out/t_data_*.c"))
    return sum(path.stat().st_size for path in files)


def sparse_rows(folder, key, long, side):
    """W is `long` x `long`, V is a vector as long, and S is `side` x `side`."""
    shapes = {"W": (long, long), "V": (long, 1), "S": (side, side)}
    for name, shape in shapes.items():
        save_sparse(folder / f"{name}.mtx", *shape)
    vast, square = dict.fromkeys("ij", long), dict.fromkeys("ij", side)
    rows = [
        ("y[i] = W[i,j] * x[j]", vast, {}),
        ("y[j] += W[i,j] * x[i]", vast, {"reproducible": True}),
        ("y[i] = max(add(j: W[i,j] * x[j]) + b[i], 0)", vast, {"optimize": "size"}),
        ("y[i,n] = W[i,j] * x[j,n]", vast | {"n": 9}, {"threads": True}),
        ("y[n,i] = W[i,j] * x[n,j]", vast | {"n": 3}, {}),
        ("y[i] = W[i,j] * W[j,k] * x[k]", vast | {"k": long}, {}),
        ("y[] = x[i] * W[i,j] * x[j]", vast, {}),
        ("y[i] = V[k] * x[i+k]", {"i": 20, "k": long}, {}),
        ("y[i] = V[i] + x[i+k]", {"i": long, "k": 2}, {}),
        ("y[i,j] = S[i,j] + x[i,j]", square, {}),
        ("y[i] = max(j: S[i,j] + x[j])", square, {}),
        ("y[t,j] = S[at[t],j]", {"t": 4, "j": side}, {"shapes": {"S": [side, side]}}),
    ]
    return "".join(
        row(
            f"r{n}",
            formula,
            sizes,
            **keys,
            **{key: {x: f"{x}.mtx" for x in shapes if x in formula}},
        )
        for n, (formula, sizes, keys) in enumerate(rows)
    )


@pytest.mark.parametrize("key", ["constants", pytest.param("structure", marks=pytest.mark.ci)])
def test_sparse_operands_cost_by_their_entries(tmp_path, key):
    assert kernel_bytes(tmp_path, sparse_rows(tmp_path, key, G, G)) < 1 << 20


@pytest.mark.parametrize(
    ("key", "long"),
    [
        pytest.param("constants", 300_000, marks=pytest.mark.full),
        pytest.param("structure", 3000, marks=pytest.mark.full),
        pytest.param("constants", 20_000, marks=pytest.mark.full),
    ],
)
def test_vast_sparse_operands_give_right_results(tmp_path, key, long):
    table = sparse_rows(tmp_path, key, long, 600)
    confined(tmp_path, table, "test", "--target", "portable", memory=8 * MEMORY)


def quantised_row(side):
    return row(
        "layer",
        "y[i] = add(j: W[i,j] * x[j]) + b[i]",
        dict.fromkeys("ij", side),
        {"W": "i8", "x": "i8", "b": "i32", "y": "i32"},
        constants={"W": "W.mtx", "b": "b.mtx"},
        zero_points={"x": -3},
    )


def test_quantised_sparse_weights_cost_by_their_entries(tmp_path):
    save_sparse(tmp_path / "W.mtx", G, G)
    save_sparse(tmp_path / "b.mtx", G, 1)
    assert kernel_bytes(tmp_path, quantised_row(G)) < 100_000


@pytest.mark.ci
def test_quantised_sparse_weights_give_right_results(tmp_path):
    side = 200_000  # too many terms for 32 bits, if the zeros counted
    weights = save_sparse(tmp_path / "W.mtx", side, side)
    biases = save_sparse(tmp_path / "b.mtx", side, 1)
    confined(tmp_path, quantised_row(side), "build", "--shared", "--target", "portable")
    x = np.random.default_rng(0).integers(-128, 128, side, np.int8)
    y, expected = np.full(side, 7, np.int32), np.zeros(side, np.int32)
    for (i, j), weight in weights.items():
        expected[i] += weight * (int(x[j]) + 3)
    for (i, _), bias in biases.items():
        expected[i] += bias
    ctypes.CDLL(str(tmp_path / "out" / "libt.so")).t_layer(x.ctypes, y.ctypes)
    assert (y == expected).all()


def test_a_long_item_is_prefetched_by_a_few_lines(tmp_path):
    keys = {"scales": {"x": 0.1, "y": 1 / 256}, "zero_points": {"y": -128}}
    table = row("k", "y[i,j] = softmax(j: x[i,j])", dict.fromkeys("ij", G), "i8", **keys)
    assert kernel_bytes(tmp_path, table) < 200_000


def squarings(count, side):
    lets = "".join(f"let t{n + 1}[i,j] = t{n}[i,k] * t{n}[k,j]; " for n in range(count))
    return row("k", f"{lets}y[i,j] = t{count}[i,j] + 1", dict.fromkeys("ijk", side))


@pytest.mark.ci
def test_repeated_squaring_does_not_double_the_code(tmp_path):
    assert kernel_bytes(tmp_path, squarings(9, 200)) < 3 << 20


@pytest.mark.full
def test_repeated_squaring_gives_right_results(tmp_path):
    confined(tmp_path, squarings(6, 100), "build", "--shared", "--target", "portable")
    x = np.eye(100, dtype=np.float32)[np.random.default_rng(0).permutation(100)]
    y = np.zeros_like(x)
    ctypes.CDLL(str(tmp_path / "out" / "libt.so")).t_k(x.ctypes, y.ctypes)
    assert (y == np.linalg.matrix_power(x, 64) + 1).all()


def chain(folder, factor, count, side):
    save_matrix(folder / "W.mtx", side, side, {(i, 7 * i % side): 2 for i in range(side)})
    factors = " * ".join(factor.format(i=f"i{n}", j=f"i{n + 1}") for n in range(count))
    sizes = {f"i{n}": side for n in range(count + 1)}
    return row("k", f"y[i0] = {factors} * x[i{count}]", sizes, constants={"W": "W.mtx"})


@pytest.mark.ci
def test_sums_of_sparse_operators_are_not_multiplied_out_without_end(tmp_path):
    table = chain(tmp_path, "(W[{i},{j}] + h * W[{j},{i}])", 20, 300)
    assert kernel_bytes(tmp_path, table) < 3 << 20


def test_zeros_are_followed_through_only_so_many_orders(tmp_path, monkeypatch):
    monkeypatch.setattr(heuristics, "FOLLOWED_ENTRIES", 20_000)
    [kernel] = read_table(write_table(tmp_path, chain(tmp_path, "W[{i},{j}]", 5, 50))).kernels
    facts = Facts.of(kernel)
    statements = rewriting.simplified(kernel.formula.statements, Algebra(facts))
    assert 20_000 < facts.followed.entries < 20_000 + 8 * heuristics.FOLLOWED_PATTERN_ENTRIES
    facts = facts.copy()
    counts = (x for s in statements for _, x in sparsity.node_counts(s, facts, None))
    assert sum(x.multiplications for x in counts) <= 5 * 50


PROGRAM = """[program.p]
constants = { w = "V.mtx" }
outputs = ["y"]
calls = ["k(w, y, 50000000)"]
"""
SCALES = [0.1 + n / 1e5 for n in range(5000)]
OF_V, OF_STAR = {"constants": {"V": "V.mtx"}}, {"constants": {"S": "star.mtx"}}
REFUSED = {
    "a window": (
        row("k", "y[i] = V[i+k] * x[k]", {"i": 25_000_000, "k": 25_000_001}, **OF_V),
        "terms or more, which is over the limit of 4,194,304",
    ),
    "a product that fills in": (
        row("k", "y[i,k] = S[i,j] * S[j,k]", dict.fromkeys("ijk", 3000), **OF_STAR),
        "9,002,999 terms or more, which is over the limit of 4,194,304",
    ),
    "sparse indices": (
        row("k", "y[i] = x[V[i]]", {"i": 50_000_000}, shapes={"x": [10]}, **OF_V),
        "needs its zeros too, which are over the limit",
    ),
    "a program's constant": (
        PROGRAM + row("k", "y[i] = x[i]", {"i": "?"}),
        "needs its zeros too, which are over the limit",
    ),
    "padding with a run-time zero point": (
        row(
            "k",
            "y[i] = add(k: x[i+k-1] * w[k])",
            {"i": G, "k": 3},
            "i8",
            zero_points={"x": "?"},
            shapes={"x": [G]},
            fill={"x": 0},
        ),
        "1,000,000,000 indices, over the limit of 67,108,864",
    ),
    "scales along two indices": (
        row(
            "k",
            "y[i,j] = add(c: a[i,c] * b[j,c])",
            {"i": 5000, "j": 5000, "c": 4},
            "i8",
            scales={"a": {"i": SCALES}, "b": {"j": SCALES}},
        ),
        "a table of 25,000,000 numbers, over the limit of 16,777,216",
    ),
}


@pytest.mark.ci
@pytest.mark.parametrize("what", REFUSED)
def test_what_would_exhaust_memory_is_refused_with_its_line(tmp_path, what):
    save_matrix(tmp_path / "V.mtx", 50_000_000, 1, {(25_000_000, 0): 2})
    star = {place: 2 for n in range(3000) for place in ((0, n), (n, 0))}
    save_matrix(tmp_path / "star.mtx", 3000, 3000, star)
    table, cause = REFUSED[what]
    done = confined(tmp_path, table, "generate", "--target", "avx2", memory=MEMORY // 4, status=2)
    assert done.stderr.startswith(("t.toml:3: kernel.k: ", "t.toml:4: program.p: "))
    assert cause in done.stderr
    assert not list(tmp_path.glob("out/*.c"))


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("test", {"sizes": {"i": G, "j": 1}}),
        pytest.param("bench", {"sizes": {"i": G, "j": 1}}, marks=pytest.mark.ci),
        pytest.param(
            "test", {"sizes": {"i": "?", "j": 2}, "strides": {"x": {"i": G}}}, marks=pytest.mark.ci
        ),
    ],
)
def test_operands_too_large_to_run_are_refused_with_their_line(tmp_path, command, keys):
    done = confined(tmp_path, row("k", "y[i] = x[i,j]", **keys), command, status=2)
    assert done.stderr.startswith("t.toml:3: kernel.k: its operands would not fit in memory")


@pytest.mark.ci
def test_a_long_fixed_stride_keeps_the_tested_sizes_small(tmp_path):
    table = row("k", "y[i] = x[i,j]", {"i": "?", "j": 2}, strides={"x": {"i": 10**6}})
    confined(tmp_path, table, "test", "--target", "portable")


def test_running_out_of_memory_names_the_row(tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(kernels, "candidates", exhausted)
    table = row("k", "y[i] = x[i]", {"i": 3})
    done = einsmith("generate", "-o", "out", table=table, cwd=tmp_path, in_process=True, status=2)
    assert "t.toml:3: kernel.k: there is not enough memory" in done.stderr
