import sys

import pytest

from blas.building import build
from blas.harness import COLUMN_MAJOR, HERE, NATIVE, ROW_MAJOR, Blas
from helpers import run

SMALL = (0, 1, 2, 3, 5, 9)


def beyond_one_block(blas, letter):
    """Calls whose staged operands overflow their scratch on the stack."""
    alpha = 2 - 1j if letter in "cz" else -1
    for ops in ("NN", "TC", "CN"):
        for m, n, k in ((65, 70, 67), (33, 150, 130), (70, 66, 300), (2, 2, 4200), (4200, 2, 1)):
            blas.gemm(letter, ROW_MAJOR, ops, m, n, k, alpha, 0.5, (1, 2, 3))
    blas.gemm(letter, ROW_MAJOR, "NN", 900, 3, 9, alpha, 1)  # too tall for its row's scratch
    for op in "NC":
        for m, n in ((4200, 5), (5, 4200), (1, 4200)):
            blas.gemv(letter, COLUMN_MAJOR, op, m, n, alpha, 0.5, 1, -2, 3)
            blas.gemv(letter, ROW_MAJOR, op, m, n, alpha, 0, 0, 1, -1)


@pytest.mark.parametrize("letter", "dc")
def test_small_calls(plain, letter):
    Blas(plain).sample(letter, SMALL, 600)


@pytest.mark.ci
@pytest.mark.parametrize("letter", "sdcz")
def test_every_precision_on_this_cpu(native, letter):
    blas = Blas(native)
    blas.sample(letter, SMALL, 1500)
    blas.sample(letter, (1, 4, 7, 16, 17, 31, 50, 64, 97), 200)
    beyond_one_block(blas, letter)


@pytest.mark.ci
@pytest.mark.parametrize("ops", ["NN", "CC", "TN"])
def test_operands_larger_than_the_borrowed_scratch(native, ops):
    for m, n, k in ((257, 300, 520), (270, 260, 3), (300, 257, 260)):
        Blas(native).gemm("z", None, ops, m, n, k, 1j, 1, (1, 0, 2))


@pytest.mark.ci
def test_without_the_heap(tmp_path):
    table = (HERE / "rows.toml").read_text()
    path = build(tmp_path, table.replace("blas = true", 'blas = ["d", "c"]\nheap = false'), "-O1")
    assert b"malloc" not in path.read_bytes()
    for letter in "dc":
        beyond_one_block(Blas(path), letter)


@pytest.mark.ci
def test_a_recorded_table_gives_the_same_answers(plain, tmp_path):
    def sample(path, **variables):
        script = f"from harness import Blas; blas = Blas({str(path)!r})\n"
        script += "for letter in 'dc': blas.sample(letter, (1, 2, 3, 5, 8, 11), 12)"
        run(sys.executable, "-c", script, cwd=HERE, **variables)

    sample(plain, EINSMITH_RECORD=tmp_path / "met.toml")
    table = (tmp_path / "met.toml").read_text()
    assert table.count("[kernel.") > 30
    sample(build(tmp_path, table, "-O1", NATIVE[1:]))
