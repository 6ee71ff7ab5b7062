"""`max_stack` is planned for, checked against the compiler, and true of the running code."""

import re
from pathlib import Path

import pytest

from budgets import painting
from einsmith import targets
from einsmith.build import anywhere
from einsmith.build.library import sources
from einsmith.plan.budgets import stack
from einsmith.read.table import read_table
from schedules import planner_for

HERE = Path(__file__).parent
HEAD, _, ROWS = (HERE / "deep.toml").read_text().partition("\n\n")
IN_PLACE = """
[kernel.turn]
formula = "x[i] = A[i,j] * x[j]"
types = "f32"
sizes = { i = 90, j = 90 }
"""
PROGRAM = """max_stack = 999
[kernel.fill]
formula = "x[i] = 1"
types = "f32"
sizes = { i = 90 }
[program.run]
inputs = ["A"]
outputs = ["x"]
calls = ["fill(x)", "turn(A, x)"]
"""
CHAIN = """
[kernel.chain]
pattern = "ij,jk,k->i"
types = "f32"
sizes = { i = 4, j = 300, k = 4 }
"""
CONVOLUTION = """
[kernel.filter]
formula = "Y[i,k] = s * A[i + 2*p - 4,k] * W[p,k] + t * Y[i,k]"
types = { Y = "c128", s = "c128", A = "f64", W = "c64", t = "c128" }
sizes = { i = 67, p = 3, k = "i" }
shapes = { A = [68, "k"] }
fill = { A = 0 }
strides = { A = { 0 = "?", 1 = "?" } }
threads = true
"""
SCRATCHY = f"""{ROWS}
[kernel.half]
pattern = "mk,kn->mn"
types = "f16"
accumulate = true
[kernel.long]
pattern = "ij,jk,kl,lm->im"
types = "f64"
sizes = {{ i = 3, j = "?", k = 13, l = 17, m = 33 }}
[kernel.soft]
formula = "y[m,n] = softmax(n: x[m,n])"
types = "f32"
sizes = {{ m = 3, n = 700 }}
[kernel.family]
pattern = "km,nk->mn"
types = "c64"
sizes = {{ m = [5, 13], n = 13, k = 29 }}
[kernel.conv]
formula = "Y[y,x,o] = X[y + r - 1, x + s - 1, c] * W[r,s,c,o]"
types = "f32"
sizes = {{ y = 9, x = 9, r = 3, s = 3, c = 40, o = 10 }}
shapes = {{ X = [9, 9, 40] }}
fill = {{ X = 0 }}
"""


def table(folder, keys, rows=ROWS):
    path = folder / "deep.toml"
    path.write_text(f"{HEAD}\n{keys}\n{rows}")
    return path


@pytest.mark.parametrize(("target", "budget"), [("avx2", 600), ("cortex_m4f", 3000)])
def test_schedules_keep_their_scratch_within_the_budget(tmp_path, target, budget):
    def scratch(keys):
        library = read_table(table(tmp_path, keys, SCRATCHY))
        planner = planner_for(library, target)
        return max(stack.least(planner.function(kernel).body) for kernel in library.kernels)

    assert scratch(f"max_stack = {budget}") < budget < scratch("")


def test_a_microcontroller_gets_modest_scratch(tmp_path):
    library = read_table(table(tmp_path, "", SCRATCHY))
    planner = planner_for(library, "cortex_m7")
    assert max(stack.least(planner.function(kernel).body) for kernel in library.kernels) <= 8192


def test_a_budget_that_cannot_be_met_names_the_least_that_can(tmp_path, einsmith):
    def build(budget):
        path = table(tmp_path, f"max_stack = {budget}", IN_PLACE)
        return einsmith("build", path, "-o", out, "--target", "portable")

    out = tmp_path / "out"
    status, said = build(100)
    assert status == 1 and "deep.toml:6: deep_turn takes" in said
    least = int(re.search(r"the least is max_stack = (\d+)", said)[1])
    assert 360 <= least < 600 and not (out / "deep.h").exists()
    assert build(least)[0] == 0
    before = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    assert f"at most {least} bytes" in (out / "deep.h").read_text()
    assert build(least - 1)[0] == 1
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.full)])
def test_a_schedule_is_found_that_fits_when_the_planners_own_does_not(
    tmp_path, einsmith, monkeypatch, compiler
):
    def build(budget):
        path = table(tmp_path, f"max_stack = {budget}", CHAIN)
        return einsmith("build", path, "-o", out, "--target", "portable", cc=compiler)

    def touched():
        return painting.touched(out / "deep.h", [out / "libdeep.a"], compiler)["deep_chain"]

    out = tmp_path / "out"
    monkeypatch.setattr(stack, "expected", lambda body, small: 0)  # so it takes the fastest
    status, said = build(16)
    least = int(re.search(r"the least is max_stack = (\d+)", said)[1])
    assert status == 1 and least < 400
    assert build(least - 1)[0] == 1
    assert build(least)[0] == 0 and touched() <= least
    assert build(1000)[0] == 0 and least < touched() <= 1000


@pytest.mark.full
def test_a_threaded_convolution_falls_back_on_its_schedule_for_size(tmp_path, einsmith, avx2):
    path = table(tmp_path, "max_stack = 2048", CONVOLUTION)
    for command in ("build", "test"):
        status, said = einsmith(command, path, "-o", tmp_path, "--target", "avx512bf16", cc="gcc")
        assert status == 0, said


def test_generate_tells_what_it_can(tmp_path, einsmith):
    def generate(budget):
        path = table(tmp_path, f"max_stack = {budget}", IN_PLACE)
        return einsmith("generate", path, "-o", tmp_path / "out", "--target", "portable")

    status, said = generate(100)
    assert status == 1 and "360 bytes of stack for scratch alone" in said
    status, said = generate(re.search(r"max_stack = (\d+) can,", said)[1])
    assert status == 0 and "note" not in said
    status, said = generate(400)
    assert status == 0 and "einsmith build checks that" in said


def test_a_compiler_that_cannot_say_gets_a_note(tmp_path, einsmith):
    path = table(tmp_path, "max_stack = 800", IN_PLACE)
    status, said = einsmith("build", path, "-o", tmp_path / "out", cc="tcc")
    assert status == 0 and "planned for but not checked" in said


@pytest.mark.ci
def test_a_program_is_held_to_the_budget_of_its_library(tmp_path, einsmith):
    path = table(tmp_path, "max_stack = 300", IN_PLACE + PROGRAM)
    status, said = einsmith("build", path, "-o", tmp_path / "out", "--target", "portable")
    assert status == 1 and "deep_run_with_arena takes" in said


@pytest.mark.ci
@pytest.mark.parametrize(("compiler", "budget"), [("gcc", 9000), ("clang", 9000), ("clang", 700)])
def test_the_header_and_the_measure_bound_a_real_call(tmp_path, einsmith, avx2, compiler, budget):
    path, out = table(tmp_path, f"max_stack = {budget}"), tmp_path / "out"
    status, said = einsmith("build", path, "-o", out, "--target", "avx2", cc=compiler)
    assert status == 0, said
    touched = painting.touched(out / "deep.h", [out / "libdeep.a"], compiler).values()
    stated = painting.stated(out / "deep.h").values()
    said = einsmith("explain", path, "--target", "avx2")[1].replace(",", "")
    measured = re.findall(r"measured (\d+)", said)
    for real, reported, promised in zip(touched, measured, stated, strict=True):
        assert real <= int(reported) <= promised <= budget


@pytest.mark.full
@pytest.mark.parametrize("budget", [700, 9000])
def test_kernels_are_right_with_little_scratch(tmp_path, einsmith, budget):
    path = table(tmp_path, f"max_stack = {budget}", SCRATCHY)
    status, said = einsmith("test", path, "-o", tmp_path / "out", "--target", "avx2")
    assert status == 0, said


@pytest.mark.parametrize(
    ("compiler", "target"),
    [
        pytest.param("arm-none-eabi-gcc", "cortex-m4f", marks=pytest.mark.ci),
        pytest.param("arm-none-eabi-gcc", "cortex-m7", marks=pytest.mark.full),
        pytest.param("gcc", "x86-64", marks=pytest.mark.full),
        pytest.param("clang", "x86-64", marks=pytest.mark.full),
    ],
)
def test_the_filter_keeps_its_budget(tmp_path, einsmith, site_at, shared, compiler, target):
    if not site_at(target).toolchain.is_native and target == "x86-64":
        pytest.skip("this needs x86-64")
    for command in ("build", "test"):
        arguments = (shared / "workloads/formulas/ekf24.toml", "-o", tmp_path, "--target", target)
        status, said = einsmith(command, *arguments, cc=compiler)
        assert status == 0 and "not checked" not in said, said


@pytest.mark.ci
@pytest.mark.parametrize(("target", "unit"), [("cortex_m4f", 4), ("cortex_m7", 12)])
def test_the_filter_predicts_in_few_multiplications(tmp_path, site_at, shared, target, unit):
    """The target's own code is compiled for a CPU with no FPU, where each one is a call."""
    site, library = site_at("cortex-m0"), read_table(shared / "workloads/formulas/ekf24.toml")
    for name, text in sources(library, targets.expand([target]), None).items():
        (tmp_path / name).write_bytes(text)
    own = tmp_path / "own.c"
    own.write_text(f'#define __ARM_FP {unit}\n#include "ekf_{target}_0.c"\n')
    flags = [f"-I{tmp_path}", "-Wl,--wrap=__aeabi_fmul,--wrap=fmaf"]
    program = anywhere.make_program(site, [HERE / "count_products.c", own], tmp_path / "p", flags)
    status, output = anywhere.run_at(site, program, timeout=60)
    assert status == 0 and 1000 < int(output) <= 2000
