"""Compilers and flags that differ from the usual ones in what they define or get wrong."""

import re
import shutil
from pathlib import Path

import pytest

from einsmith.build.anywhere import make_program
from targets.test_systems import ANSWER, BYTES, MAIN, answers

BRAIN = '[kernel.brain]\npattern = "k,k->"\ntypes = "bf16,bf16->f32"\nsizes.k = 64\n'
WIDE = '[kernel.wide]\npattern = "i,i->i"\ntypes = "f32"\nsizes.i = 64\n'
X86 = {"sse2", "avx2", "avxvnni", "avx512", "avx512vnni", "avx512bf16"}
AVX512 = ["-mfma", "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"]

# Vectorised, this is a shuffle of eight doubles whose lanes 2 and 3 come from the upper half.
PICKS = '''
[kernel.picks]
formula = """
y[0,j] = x[0,j]
y[1,j] = x[2,j]
y[2,j] = x[2,j]
y[3,j] = x[3,j]
"""
types = "f64"
sizes = { j = 2 }
shapes = { x = [4, 2], y = [4, 2] }
'''
PICKER = """
#include <stdio.h>
#include "t.h"
__attribute__((noipa)) void pick(const double *restrict x, double *restrict y) { t_picks(x, y); }
int main(void)
{
    double x[8] = {0, 1, 2, 3, 4, 5, 6, 7}, y[8];
    pick(x, y);
    for (int i = 0; i < 8; i++)
        printf("%g", y[i]);
}
"""
# One function before the library and one after it, which gcc vectorises as widely as it prefers.
INCLUDER = """
#define DOUBLING(name) void name(float *x) { for (int i = 0; i < 64; i++) x[i] *= 2; }
DOUBLING(before)
#include "t.c"
DOUBLING(after)
"""


def levels(symbols):
    return set(re.findall(r"es_t_(\w+?)_row_", symbols)) - {"check", "first", "chosen", "bind"}


@pytest.mark.ci
def test_clang_for_microsofts_abi_builds_every_level(einsmith, table, run):
    run("llvm-ar", "--version")
    compiler = "clang --target=x86_64-pc-windows-msvc -ffreestanding"
    einsmith("build", table(more=BYTES + BRAIN), "-o", "out", CC=compiler, CFLAGS="-Wall -Werror")
    assert levels(run("llvm-nm", "out/libt.a")) == X86
    said = einsmith("build", "t.toml", "-o", "out", "--shared", CC=compiler, status=2)
    assert "einsmith_add_library(... SHARED)" in said


@pytest.mark.full
def test_what_clang_cl_compiles_runs(site_at, einsmith, table, run):
    site = site_at("windows")
    einsmith("generate", table(more=BYTES + BRAIN), "-o", "out", "--amalgamate", "--target=x86-64")
    flags = "--target=x86_64-pc-windows-msvc", "/clang:-ffreestanding", "/O2", "/GS-", "/W4", "/WX"
    run("clang", "--driver-mode=cl", *flags, "/Zl", "/c", "out/t.c", "/Fot.o")
    assert levels(run("llvm-nm", "t.o")) == X86
    Path("crt.c").write_text("int _fltused;\n")
    program = make_program(site, [MAIN, Path("crt.c"), Path("t.o")], Path("main"))
    assert answers(site, program) == (0, [ANSWER] * 2)


@pytest.mark.parametrize(
    ("compiler", "expected"),
    [
        pytest.param("clang", {"neon"}, marks=pytest.mark.full),
        pytest.param("clang-19", {"neon", "neondot"}, marks=pytest.mark.ci),
    ],
)
def test_so_does_clang_for_windows_on_arm(einsmith, table, run, compiler, expected):
    einsmith("generate", table(more=BYTES), "-o", "out", "--amalgamate", "--target=aarch64")
    flags = "--target=aarch64-pc-windows-msvc", "-ffreestanding"
    macros = run(compiler, *flags, "-dM", "-E", "out/t.c")
    assert expected <= {name.lower() for name in re.findall(r"ES_T_HAS_(\w+) 1", macros)}
    run(compiler, *flags, "-Wall", "-Werror", "-c", "out/t.c")


def test_clang_cl_as_cc_is_told_what_to_use(einsmith, table, run):
    run("clang", "--version")
    Path("clang-cl").symlink_to(shutil.which("clang"))
    said = einsmith("build", table(), "-o", "out", CC="./clang-cl", status=2)
    assert "CC='clang --target=x86_64-pc-windows-msvc'" in said


@pytest.mark.ci
@pytest.mark.usefixtures("on_x86")
@pytest.mark.parametrize("flags", [[], pytest.param(AVX512, marks=pytest.mark.full)])
def test_flags_may_turn_off_the_widest_vectors(einsmith, table, run, flags):
    einsmith("generate", table(more=WIDE), "-o", "out", "--amalgamate", "--target=x86-64")
    Path("caller.c").write_text('#define T_INLINE\n#include "t.h"\n')
    flags = [*flags, "-mno-evex512", "-Werror", "-Iout", "-c"]
    run("clang-19", *flags, "out/t.c", "caller.c")
    assert {"avx2", "avx512"} <= levels(run("nm", "t.o"))
    assert "%zmm" in run("objdump", "--disassemble=es_t_avx512_row_wide", "t.o")


@pytest.mark.usefixtures("on_x86")
def test_flags_that_forbid_vector_registers_leave_plain_c(einsmith, table):
    path = table(types="i8,i8->i32")
    said = einsmith("build", path, "-o", "out", CC="gcc", CFLAGS="-mgeneral-regs-only")
    assert "1 kernel for portable\n" in said


@pytest.mark.parametrize(
    "flags",
    [
        ["-DT_INLINE"],
        pytest.param(["out/t.c"], marks=pytest.mark.ci),
        pytest.param(["-flto", "out/t.c"], marks=pytest.mark.ci),
    ],
    ids=["inline", "amalgam", "lto"],
)
def test_gcc_makes_no_shuffle_of_scalar_doubles(einsmith, table, run, on_x86, flags):
    einsmith("generate", table(more=PICKS), "-o", "out", "--amalgamate", "--target=portable")
    Path("main.c").write_text(PICKER)
    run("gcc", "-O2", *AVX512, "-Iout", "main.c", *flags)
    assert not re.search(r"vpermilpd.*%zmm", run("objdump", "-d", "a.out"))
    if "__AVX512VL__" in run("gcc", "-march=native", "-dM", "-E", "-xc", "/dev/null"):
        assert run("./a.out") == "01454567"


@pytest.mark.ci
@pytest.mark.usefixtures("on_x86")
def test_an_amalgams_options_end_with_it(einsmith, table, run):
    einsmith("generate", table(), "-o", "out", "--amalgamate", "--target=portable")
    Path("both.c").write_text(INCLUDER)
    run("gcc", "-O3", *AVX512, "-Iout", "-fno-ipa-icf", "-c", "both.c")
    for function in ("before", "after"):
        assert "%zmm" in run("objdump", f"--disassemble={function}", "both.o")


@pytest.mark.ci
@pytest.mark.usefixtures("on_x86")
@pytest.mark.parametrize("level", ["avx2", pytest.param("avx512", marks=pytest.mark.full)])
def test_link_time_optimisation_inlines_a_kernel(einsmith, table, run, level):
    einsmith("generate", table(), "-o", "out", "--amalgamate", f"--target={level}")
    run("gcc", "-O3", "-flto", "-DES_EXPENSIVE_OPTIMIZATIONS", *AVX512, "-mf16c", MAIN, "out/t.c")
    assert "t_product" not in run("nm", "a.out")
