"""Statements that write a part of a symmetric operand."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from einsmith.errors import InputError
from einsmith.read.table import read_table
from helpers import HEAD, STRICT_CFLAGS, einsmith

TABLE = Path(__file__).with_name("symmetric.toml")
OLD = np.add.outer(np.arange(5.0), np.arange(5.0)).astype("f4") ** 2


@pytest.mark.ci
def test_values(tmp_path):
    options = ("-o", ".", "--shared", "--target", "portable")
    einsmith("build", TABLE, *options, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    library = ctypes.CDLL(str(tmp_path / "libt.so"))

    def change(name, values):
        values, new = np.float32(values), OLD.copy()
        library[f"t_{name}"](*(ctypes.c_void_p(x.ctypes.data) for x in (values, new)))
        return new - OLD

    assert (change("diagonal", [1, 2, 3, 4, 5]) == np.diag([1, 2, 3, 4, 5])).all()
    assert (change("block", [2, 3]) == np.pad([[4, 6], [6, 9]], (2, 1))).all()
    below = np.pad(np.ones((2, 3)), ((3, 0), (0, 2)))
    assert (change("block_below", OLD[3:, :3] + 1) == below + below.T).all()


@pytest.mark.full
def test_vectors_and_plain_loops_agree(tmp_path):
    options = {"cwd": tmp_path, "CFLAGS": STRICT_CFLAGS}
    assert " passed, 0 failed" in einsmith("test", TABLE, **options).stdout
    assert "block_below" in einsmith("bench", TABLE, "--only", "block*", **options).stdout


@pytest.mark.parametrize(
    ("target", "remedy"),
    [
        ("P[i, j+3]", "swap its last two subscripts, or take P out of symmetric"),
        ("P[i+1, j]", "take P out of symmetric"),
        ("P[id[i], j]", "take P out of symmetric"),
    ],
)
def test_a_write_that_the_mirror_would_undo_is_refused_at_its_statement(tmp_path, target, remedy):
    def read(target, keys='symmetric = ["P"]'):
        (tmp_path / "t.toml").write_text(
            f'{HEAD}[kernel.f]\nformula = """\nP[i,i] += 1\n{target} = C[i,j]"""\n'
            f'types = "f32"\nsizes = {{ i = 3, j = 3 }}\nshapes.P = [6, 6]\n{keys}'
        )
        return read_table(tmp_path / "t.toml")

    with pytest.raises(InputError, match=rf"t.toml:6: kernel.f: column 1: .*; {re.escape(remedy)}"):
        read(target)
    assert read(target, "").rows
    assert "swap" not in remedy or read("P[j+3, i]").rows
