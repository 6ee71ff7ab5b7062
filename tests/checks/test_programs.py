"""C programs on the generated checks: the cmocka suite, the fuzzer, and what gets linked."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from checks.harness import check_units
from einsmith.build.compile import compile_units
from einsmith.build.toolchain import Toolchain
from helpers import C11, run, stdout_of

HERE = Path(__file__).parent
SANITIZE = ("-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
TOOLCHAIN = Toolchain.from_environment()


def objects(folder, table, flags=(), toolchain=TOOLCHAIN):
    folder.mkdir(exist_ok=True)
    return compile_units(check_units(folder, table)[1], toolchain, folder, (*C11, *flags))


def sanitized(folder, table, source, *libraries):
    built = objects(folder, (HERE / table).read_text(), SANITIZE)
    program = folder / "program"
    flags = (*C11, *SANITIZE, f"-I{folder}")
    run(*TOOLCHAIN.cc, *flags, HERE / source, *built, *libraries, "-o", program)
    return program


def test_row_checks(tmp_path):
    assert "OK" in stdout_of(sanitized(tmp_path, "rows.toml", "test_rows.c", "-lcmocka"))


@pytest.mark.parametrize("rounds", [200_000, pytest.param(2_000_000, marks=pytest.mark.full)])
def test_fuzzed_patterns(tmp_path, rounds):
    program = sanitized(tmp_path, "fuzz.toml", "fuzz_patterns.c")
    accepted = int(stdout_of(program, str(rounds), input=(HERE / "patterns.txt").read_text()))
    assert rounds // 20 < accepted < rounds // 2


def test_two_libraries_link_together_and_need_nothing(tmp_path):
    tables = {"one": 'ops = ["einsum"]', "two": 'ops = ["and"]'}
    built = []
    for name, ops in tables.items():
        row = '[kernel.k]\npattern = "i->"\ntypes = "f32"'
        table = f'[library]\nname = "{name}"\n{row}\n[dispatch]\ntypes = ["i8"]\n{ops}\n'
        built += objects(tmp_path / name, table, ["-fno-stack-protector"])
    run(*TOOLCHAIN.cc, "-shared", "-nostdlib", *built, "-o", tmp_path / "both.so")
    lines = [line.split() for line in stdout_of("nm", "-D", tmp_path / "both.so").splitlines()]
    functions = ("check", "classify", "classify_maps", "k_check")
    assert {x[-1] for x in lines if x[-2] == "T"} == {f"{a}_{b}" for a in tables for b in functions}
    # A compiler may call these for a plain loop, even where there is no C library.
    assert {x[-1] for x in lines if x[-2] == "U"} <= {"memcpy", "memmove", "memset", "strlen"}


def test_a_table_without_dispatch_has_only_row_checks(tmp_path):
    units = check_units(tmp_path, (HERE / "rows.toml").read_text())[1]
    assert [x.name for x in units[1:]] == ["nav_check.h", "nav_check.c", "nav_check_rows_0.c"]


@pytest.mark.parametrize(
    ("compiler", "rules"),
    [
        ("clang", "scilab"),
        pytest.param("clang", "numpy", marks=pytest.mark.full),
        pytest.param("aarch64-linux-gnu-gcc", "numpy", marks=pytest.mark.full),
    ],
)
def test_other_compilers_find_nothing_to_warn_of(tmp_path, compiler, rules):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    table = (HERE / "rows.toml").read_text().replace("[library]", f'[library]\nrules = "{rules}"')
    table = table.replace("f32", "f64")  # which every rule set has
    built = objects(tmp_path, table + "[dispatch]\n", toolchain=replace(TOOLCHAIN, cc=(compiler,)))
    assert all(path.stat().st_size for path in built)
