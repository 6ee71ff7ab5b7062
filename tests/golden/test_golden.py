"""The C of a few small kernels, and what makes any generated C readable.

After a change that is meant to alter the C, read the difference and then record it:

    EINSMITH_RECORD=1 ./run test tests/golden
"""

import os
import re
from pathlib import Path

import pytest

from einsmith.paths import ROOT
from einsmith.wrapping import WIDTH, wrapped
from helpers import STRICT_CFLAGS, einsmith, native_target, write_table

HERE = Path(__file__).parent
ROW = re.compile(r"^/\* \w+ ?\w*\[(?:[^*]|\*[^/])*\*/\n.*?^}\n", re.MULTILINE | re.DOTALL)


def kernels(folder, table, target):
    """Each row's function with its comment, without the target's helpers and shared routines."""
    einsmith("generate", table, "-o", folder, "--target", target, in_process=True)
    files = sorted(folder.glob(f"*_{target}_*.c"))
    return "\n".join(ROW.findall("".join(path.read_text() for path in files)))


@pytest.mark.parametrize("target", ["avx2", "neon"])
def test_the_c_is_as_recorded(tmp_path, target):
    text, path = kernels(tmp_path, HERE / "rows.toml", target), HERE / f"{target}.txt"
    assert text.count("\n}\n") == 4
    if os.environ.get("EINSMITH_RECORD"):
        path.write_text(text)
    assert text == path.read_text()


@pytest.mark.parametrize("table", ["demo.toml", "kalman/kalman.toml"])
def test_no_line_of_a_kernel_is_long(tmp_path, table):
    lines = kernels(tmp_path, ROOT / "examples" / table, "avx2").splitlines()
    assert len(lines) > 300
    assert [line for line in lines if len(line) > WIDTH] == []


@pytest.mark.parametrize(
    "line",
    [
        "#define LONG " + "x + " * 40 + "x",
        'puts("' + "a, b, " * 30 + '");',
        "f(" + "a, " * 40 + "b); // " + "and, " * 10,
        "#define LONG \\\n    " + "x + " * 40 + "x",
    ],
)
def test_a_line_whose_breaks_would_matter_is_left_whole(line):
    assert wrapped(line) == line


def test_wrapping_changes_only_spaces():
    line = "    x = " + " + ".join(f"f(a[{n} * 3 - i], - -b, c ? d : e)" for n in range(20)) + ";"
    assert wrapped(line).split() == line.split()
    assert max(map(len, wrapped(line).splitlines())) <= WIDTH


@pytest.mark.ci
def test_an_operand_may_have_the_name_of_anything_in_the_c(tmp_path):
    rows = """[kernel.k]
formula = '''
let const_2[i] = 2.0 * a[i,j] * a[i,j] * at_a[j] + out[i]
row[i,k] = max(const_2[i] * packed_a[k,j] * acc0_0[j], -2.0) + row[i,k] * out[k]
'''
types = "f32"
sizes = { i = 9, j = 5, k = "i" }
"""
    words = ("test", "--target", native_target())
    assert " 0 failed" in einsmith(*words, table=rows, cwd=tmp_path, CFLAGS=STRICT_CFLAGS).stdout


def test_a_literal_is_named_as_it_was_written(tmp_path):
    rows = """[kernel.k]
formula = "y[i] = min(max(0.1 * x[i], -1e-30), 1e30) + 1.00000012 * z[i] + 1.00000024 * w[i]"
types = "f32"
sizes = { i = 4 }
"""
    text = kernels(tmp_path, write_table(tmp_path, rows), "avx2")
    names = set(re.findall(r"float const_(\w+)\[1\]", text))
    assert names == {"0p1", "m1em30", "1ep30", "1", "1_2"}


@pytest.mark.parametrize("extra", ["reproducible = true", "threads = true"])
def test_blocks_do_not_shrink_by_one_index_at_a_time(tmp_path, extra):
    rows = f"""[kernel.k]
formula = "c[m,n] = alpha * a[m,k] * b[k,n] + beta * c[m,n]"
types = "i8"
sizes = {{ m = "?", n = "?", k = 2 }}
{extra}
"""
    einsmith("generate", write_table(tmp_path, rows), "-o", tmp_path, "--target", "sse2")
    text = "".join(path.read_text() for path in tmp_path.glob("*_sse2_*.c"))
    assert "block_m2" in text and "block_m4" not in text


def test_a_long_line_may_end_in_a_space():
    line = "f(" + "a, " * 40 + "b); "
    assert wrapped(line).split() == line.split()
