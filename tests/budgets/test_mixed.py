"""Rows with different options live in one library, and in one file."""

import subprocess
from pathlib import Path

import pytest

from einsmith.build import anywhere
from helpers import STRICT_WARNINGS

TABLE = Path(__file__).with_name("mixed.toml")
ROWS = "".join(TABLE.read_text().partition("[kernel")[1:])


@pytest.mark.ci
@pytest.mark.parametrize(
    ("compiler", "language", "keys"),
    [("gcc", "c11", ""), ("clang++", "c++17", 'optimize = "size"')],
)
def test_they_amalgamate(tmp_path, einsmith, avx2, compiler, language, keys):
    (tmp_path / "t.toml").write_text(f'[library]\nname = "mixed"\n{keys}\n{ROWS}')
    options = ("-o", tmp_path / "out", "--amalgamate", "--target", "avx2", "--target", "portable")
    status, said = einsmith("generate", tmp_path / "t.toml", *options, cc=compiler)
    assert status == 0, said
    strict = [f"-std={language}", *STRICT_WARNINGS]
    command = [compiler, *strict, "-fsyntax-only", "-DMIXED_INLINE", "-x", language[:-2]]
    subprocess.run([*command, tmp_path / "out/mixed.c", "-mavx2", "-mfma", "-mf16c"], check=True)
    subprocess.run([*command, tmp_path / "out/mixed.h"], check=True)


@pytest.mark.full
def test_the_other_interfaces_reach_a_rows_own_bits(tmp_path, einsmith, avx2):
    arguments = ("build", TABLE, "-o", tmp_path, "--target", "avx2")
    status, said = einsmith(*arguments, cc="gcc", flags="-O1")
    assert status == 0, said
    inputs = [Path(__file__).with_name("reached.c"), tmp_path / "libmixed.a"]
    program = anywhere.make_program(avx2, inputs, tmp_path / "p", [f"-I{tmp_path}"])
    assert anywhere.run_at(avx2, program) == (0, "")
