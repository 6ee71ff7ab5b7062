import re
import shutil

import pytest

from blas.building import build
from blas.harness import HERE, Blas
from einsmith.errors import InputError
from einsmith.read.table import read_table
from helpers import HEAD, STRICT_WARNINGS, einsmith, run

ROW = '[kernel.f]\npattern = "mk,kn->mn"\ntypes = "f64"\nsizes = { m = 2, n = 2, k = 2 }\n'


def table(folder, value):
    (folder / "t.toml").write_text(f"{HEAD}blas = {value}\n")
    return folder / "t.toml"


@pytest.mark.parametrize(("value", "letters"), [("true", "sdcz"), ('["Z", "s", "z"]', "sz")])
def test_precisions(tmp_path, value, letters):
    assert read_table(table(tmp_path, value)).blas == tuple(letters)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("1", ":3: library: blas must be true, false or a list"),
        ("[]", ":3: library: blas is empty"),
        ('["d", "q"]', ':3: library: unknown precision "q"'),
        ("false", "nothing to build"),
    ],
)
def test_bad_values(tmp_path, value, message):
    with pytest.raises(InputError, match=message):
        read_table(table(tmp_path, value))


def test_only_the_chosen_routines_are_exported(plain):
    names = set(run("nm", "-D", "--defined-only", "-j", plain).stdout.split())
    routines = [f"{letter}{name}" for letter in "dc" for name in ("gemm", "gemv")]
    expected = {*(f"{x}_" for x in routines), *(f"cblas_{x}" for x in routines)}
    assert {name for name in names if not name.startswith("t_")} == expected


@pytest.mark.ci
def test_nothing_is_linked_without_the_option(tmp_path):
    path = build(tmp_path, HEAD + ROW)
    assert not re.search("blas|gemm|getenv", run("nm", path).stdout)


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["clang -std=c11", "g++ -std=c++17 -x c++"])
def test_amalgamated(tmp_path, compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"{compiler.split()[0]} is not installed")
    options = ["--amalgamate", "--target", "portable", "-o", tmp_path]
    einsmith("generate", HERE / "rows.toml", *options)
    flags = [*STRICT_WARNINGS, "-shared", "-fPIC"]
    run(*compiler.split(), *flags, "-fvisibility=hidden", "t.c", "-o", "libt.so", cwd=tmp_path)
    Blas(tmp_path / "libt.so").sample("z", (1, 2, 5), 100)
