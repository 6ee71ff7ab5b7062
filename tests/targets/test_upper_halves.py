"""Kernels return with the upper halves of the vector registers clean, and clean them only once."""

import os
import re
from pathlib import Path

import pytest

TABLE, MAIN = (Path(__file__).with_name(f"halves.{suffix}") for suffix in ("toml", "c"))
API = '[dispatch]\ntypes = ["f32"]\nops = ["add"]\n'
CALLER = """
#define T_INLINE
#include "t.h"
void caller(const float *a, float *out) { t_product(a, a, out); }
"""
# Its square lies in a register while the kernel runs.
HOLDER = """
#define T_INLINE
#include <stdio.h>
#include "t.h"
typedef float wide __attribute__((vector_size(32)));
wide v = {1, 2, 3, 4, 5, 6, 7, 8}, early, late;
float a[20], out[15];
int main(void)
{
    const wide square = early = v * v;
    t_product(a, a, out);
    *(volatile wide *)&late = square + square;
    printf("%g", late[7]);
}
"""
ci, full = pytest.mark.ci, pytest.mark.full

pytestmark = pytest.mark.usefixtures("on_x86")


def instructions(listing):
    """The mnemonics of each function."""
    functions = re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.M)
    return {name: re.findall(r":\t(\w+)", code) for name, code in functions}


@pytest.fixture
def left_dirty(run, cpu_has):
    """The calls of halves.c that leave a thread with dirty upper halves."""
    cpu_has("__AVX2__")

    def calls(compiler, library):
        run(compiler, "-O1", "-fopenmp", "-Iout", MAIN, library)
        threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        *dirty, last = run("./a.out", env=os.environ | threads).splitlines()
        if last != "done":
            pytest.skip(last)
        return dirty

    return calls


@pytest.mark.parametrize(
    "level", ["-O0", "-Og", "-O1", "-O2", "-Os", "-Og -mavx2 -mfma", "-O1 -march=haswell"]
)
@ci
def test_gcc_clears_them_just_once(einsmith, table, run, level):
    small = '[kernel.small]\npattern = "i,i->i"\ntypes = "f64"\nsizes.i = 8\noptimize = "size"\n'
    einsmith("generate", table(more=small), "-o", "out", "--target=avx2")
    run("gcc", *level.split(), "-c", "out/t_avx2_0.c")
    code = instructions(run("objdump", "-d", "--no-show-raw-insn", "t_avx2_0.o"))
    assert [code[name].count("vzeroupper") for name in ("t_product", "t_small")] == [1, 1]


@pytest.mark.parametrize(
    "flags", ["-O0", "-O2", "-Os", pytest.param("-O1 -fexpensive-optimizations", marks=full)]
)
@ci
def test_an_inline_form_does_too(einsmith, table, run, flags):
    einsmith("generate", table(), "-o", "out", "--target=avx2")
    Path("caller.c").write_text(CALLER)
    run("gcc", *flags.split(), "-mavx2", "-mfma", "-Iout", "-c", "caller.c")
    code = instructions(run("objdump", "-d", "--no-show-raw-insn", "caller.o"))
    assert code["caller"].count("vzeroupper") == 1


@ci
@pytest.mark.parametrize("compiler", ["gcc", "gcc-11"])
def test_an_inline_form_spares_its_callers_vectors(einsmith, table, run, cpu_has, compiler):
    cpu_has("__AVX2__")
    einsmith("generate", table(), "-o", "out", "--target=avx2")
    Path("main.c").write_text(HOLDER)
    run(compiler, "-Os", "-mavx2", "-mfma", "-Iout", "main.c")
    assert run("./a.out") == "128"


@ci
def test_a_kernel_of_narrow_vectors_pays_nothing(einsmith, table, run):
    narrow = '[kernel.narrow]\npattern = "i,i->i"\ntypes = "f32"\nsizes.i = 4\n'
    einsmith("generate", table(more=narrow), "-o", "out", "--target=avx2")
    run("gcc", "-O2", "-c", "out/t_avx2_0.c")
    code = instructions(run("objdump", "-d", "--no-show-raw-insn", "t_avx2_0.o"))
    assert [code[name].count("vzeroupper") for name in ("t_product", "t_narrow")] == [1, 0]


@pytest.mark.parametrize(
    ("compiler", "level"),
    [
        *(pytest.param("gcc", level, marks=full) for level in ("-O0", "-Og", "-O1", "-O2", "-Os")),
        *(pytest.param("clang", level, marks=full) for level in ("-O0", "-O1", "-Oz")),
    ],
)
def test_every_way_out_of_an_amalgam_is_clean(einsmith, run, left_dirty, compiler, level):
    einsmith("generate", TABLE, "-o", "out", "--amalgamate", "--target=avx2")
    run(compiler, level, "-fopenmp", "-c", "out/h.c")
    assert left_dirty(compiler, "h.o") == []


@full
@pytest.mark.parametrize("flags", ["-O1", "-Os", "-O1 -march=native", "-Os -march=native"])
def test_so_are_the_run_time_api_and_blas(einsmith, left_dirty, flags):
    text = TABLE.read_text().replace("[library]", '[library]\nblas = ["s"]')
    Path("h.toml").write_text(text + API)
    einsmith("build", "h.toml", "-o", "out", CC="gcc", CFLAGS=flags)
    assert left_dirty("gcc", "out/libh.a") == []
