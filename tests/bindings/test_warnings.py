"""An amalgamation is clean C11 and clean C++17, and computes the same as either."""

import pytest

from helpers import HEAD, STRICT_WARNINGS
from kernels.tables import table

pytestmark = pytest.mark.ci

STRICT = " ".join(STRICT_WARNINGS)
COMPILERS = ["gcc -std=c11", "clang -std=c11", "g++ -std=c++17 -xc++", "clang++ -std=c++17 -xc++"]
EVERY_TARGET = "--target x86-64 --target aarch64 --target portable"
FAMILY = """
[kernel.family]
pattern = "mk,kn->mn"
types = "f32"
sizes = { m = [2, 3], k = "m", n = "?" }
threads = true
[kernel.scalars]
pattern = ",->"
types = "c128"
"""
PROGRAM = r"""
#include <stdio.h>
#include "nav.h"
int main(void)
{
    float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, c[4], d[4];
    nav_mm(a, b, c);
    const es_tensor in[] = {{{ES_F32, 2, {2, 2}}, c, NULL}, {{ES_F32, 2, {2, 2}}, a, NULL}};
    const es_tensor out = {{ES_F32, 2, {2, 2}}, d, NULL};
    const es_status status = nav_eval("sub", in, 2, &out, NULL);
    printf("%d %g %g %g %g", status, d[0], d[1], d[2], d[3]);
}
"""


def compile_every_way(project, flags):
    project.need("gcc", "g++", "clang", "clang++")
    project.write("inline.c", '#define T_INLINE\n#include "out/t.h"\n')
    for compiler in COMPILERS:
        project.run(f"{compiler} {STRICT} {flags} out/t.c inline.c")


def rows(counts, seed):
    """One table of random rows of every kind."""
    parts = [
        table(kind, seed, count).split("\n", 2)[2].replace("[kernel.k", f"[kernel.{kind}")
        for kind, count in counts.items()
    ]
    return "".join([HEAD, *parts, FAMILY])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 6))]
)
def test_random_rows_on_every_target(project, seed):
    project.need_header("omp.h", "libomp-dev", ["clang", "-fopenmp"])
    project.need_header("stdlib.h", "libc6-dev-arm64-cross", ["aarch64-linux-gnu-gcc"])
    project.write("t.toml", rows({"anything": 40, "mixed": 10, "floats": 5, "chains": 3}, seed))
    project.run(f"einsmith generate t.toml -o out --amalgamate {EVERY_TARGET}")
    compile_every_way(project, "-fsyntax-only -fopenmp")
    for compiler in ("aarch64-linux-gnu-gcc -std=c11", "clang --target=aarch64-linux-gnu -std=c11"):
        project.run(f"{compiler} {STRICT} -fsyntax-only out/t.c inline.c")


@pytest.mark.full
def test_the_optimiser_finds_nothing_to_warn_of(project):
    project.write("t.toml", rows({"anything": 8, "mixed": 4, "floats": 4}, 0))
    project.run(f"einsmith generate t.toml -o out --amalgamate {EVERY_TARGET}")
    compile_every_way(project, "-O2 -c")


@pytest.mark.parametrize(
    ("rules", "dispatch"),
    [
        ("scilab", 'types = ["bool", "f64"]\nops = ["and", "add"]'),
        ("numpy", 'types = ["f32"]\nops = ["add"]'),
        ("numpy", 'types = ["i8"]\nops = ["einsum"]'),
        pytest.param("numpy", "", marks=pytest.mark.full, id="everything"),
    ],
)
def test_the_run_time_api(project, rules, dispatch):
    project.write("t.toml", f'{HEAD}rules = "{rules}"\n[dispatch]\n{dispatch}\n')
    project.run("einsmith generate t.toml -o out --amalgamate --target portable")
    compile_every_way(project, "-fsyntax-only")


@pytest.mark.parametrize("compiler", COMPILERS[2:])
def test_a_library_compiled_as_cpp_serves_a_c_program(project, compiler):
    project.need(compiler.split()[0])
    row = ("mk,kn->mn", "f32", "m = 2, k = 2, n = 2", "[dispatch]", 'types = "f32"', 'ops = "sub"')
    project.table({"mm": row}, targets='"sse2", "avx2", "neon", "portable"')
    project.write("main.c", PROGRAM)
    project.run("einsmith generate nav.toml -o . --amalgamate")
    project.run(f"{compiler} {STRICT} -O2 -c nav.c")
    assert project.run("cc -O2 main.c nav.o; ./a.out").stdout == "0 18 20 40 46"


def test_the_blas_exports_beside_the_run_time_api(project):
    row = '[kernel.mm]\npattern = "km,nk->nm"\ntypes = "f64"\nsizes = { m = 2, k = 2, n = 2 }\n'
    dispatch = '[dispatch]\ntypes = "f32"\nops = "add"\n'
    project.write("t.toml", f"{HEAD}blas = true\n{row}{dispatch}")
    project.run("einsmith generate t.toml -o out --amalgamate --target portable")
    compile_every_way(project, "-fsyntax-only")
