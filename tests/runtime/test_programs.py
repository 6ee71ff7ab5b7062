"""The run-time API in C programs, under sanitizers, and on every target."""

import os
import subprocess
import sys
from random import Random

import pytest

from einsmith import targets
from einsmith.paths import ROOT
from helpers import C11, einsmith, run, runs_natively, stdout_of
from runtime.cases import compare_many, einsum_case, op_case
from runtime.harness import HERE, TOOLCHAIN, compiled

CALCULATOR = ROOT / "examples" / "calculator"
SESSION = """\
c: i16[2,2]
601 5
-1196 -1
d: f32[2,2]
300.5 2.5
-598 -0.5
e: f32[2,2]
88805.2 750
-179400 -1494.75
big: bool[2,2]
1 1
0 0
t: f32[]
300
w: f32[2]
88055.2 -177905
p: c128[]
1+3i
line 18: matmul: a has k = 3 but b has k = 2
line 19: and: cannot take f32 and f32: and and or are bitwise, for integers and bool
"""


def threads(folder, target, *flags):
    table = (HERE / "threads.toml").read_text().partition('"t"\n')[2]
    objects, program = compiled(folder, table, target, flags), folder / "threads"
    sources = (HERE / "threads.c", *objects)
    run(*TOOLCHAIN.cc, *C11, *flags, f"-I{folder}", *sources, "-pthread", "-o", program)
    return program


@pytest.mark.ci
def test_threads_do_not_race(tmp_path):
    # Several levels, so that the threads are also the first to ask what the CPU has.
    target = TOOLCHAIN.architecture if TOOLCHAIN.architecture in targets.names() else "portable"
    program = threads(tmp_path, target, "-O0", "-fsanitize=thread")
    done = subprocess.run([program], capture_output=True, text=True)
    if "unexpected memory mapping" in done.stderr:
        pytest.skip("ThreadSanitizer cannot run with this kernel's address randomisation")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.ci
@pytest.mark.parametrize("target", ["portable", pytest.param("x86-64", marks=pytest.mark.full)])
def test_the_stack_stays_within_the_bound_in_the_header(tmp_path, target):
    if target not in ("portable", TOOLCHAIN.architecture):
        pytest.skip(f"the compiler is not for {target}")
    taken, bound = map(int, stdout_of(threads(tmp_path, target)).split())
    assert bound // 2 < taken <= bound


def assert_calculates(folder, *arguments):
    program = folder / "calculator"
    run(*TOOLCHAIN.cc, *C11, *CALCULATOR.glob("*.c"), *arguments, "-o", program)
    with (CALCULATOR / "session.txt").open() as session:
        done = subprocess.run([program], stdin=session, capture_output=True, text=True)
    lines = [" ".join(line.partition(" by ")[0].split()) for line in done.stdout.splitlines()]
    assert (done.returncode, lines) == (1, SESSION.splitlines())
    assert "w: f32[2] by matvec_f32, matvec_f32" in done.stdout
    return done.stdout


def test_the_calculator(numpy_rules, tmp_path):
    """On the library of the other tests, which is the stock one but for its name and rows."""
    (tmp_path / "ein.h").write_text('#include "t.h"\n')
    names = [f"-Dein_{name}=t_{name}" for name in ("check", "plan", "run", "plan_kernel")]
    folders = (f"-I{tmp_path}", f"-I{numpy_rules.folder}")
    assert_calculates(tmp_path, *folders, *names, *numpy_rules.objects)


@pytest.mark.full
def test_the_calculator_on_the_stock_library(tmp_path):
    einsmith("build", ROOT / "gen/einsmith/stock.toml", "-o", tmp_path / "stock")
    archive = tmp_path / "stock" / "libein.a"
    output = assert_calculates(tmp_path, f"-I{archive.parent}", archive)
    assert "e: f32[2,2] by ein_square_f32_m2" in output
    assert int(stdout_of("size", "-t", archive).splitlines()[-1].split()[0]) < 4_000_000


@pytest.mark.full
@pytest.mark.parametrize("target", ["sse2", "avx2", "avx512", "neon"])
def test_every_target_agrees_with_numpy(library, target):
    if not runs_natively(target):
        pytest.skip(f"this CPU does not run {target}")
    built = library("numpy", None, target, ("-O2",))
    for make in (einsum_case, op_case):
        compare_many(built, Random(target), make, 4000, 3000)
        compare_many(built, Random(target), make, 800, 400_000)


@pytest.mark.full
def test_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    """The tests that load a library run again, in a Python that has the sanitizer loaded."""
    runtime = stdout_of(*TOOLCHAIN.cc, "-print-file-name=libasan.so").strip()
    if not runtime.startswith("/"):
        pytest.skip("the compiler has no libasan.so")
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        "CFLAGS": "-fsanitize=address,undefined -fno-sanitize-recover=all",
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    files = [HERE / f"test_{name}.py" for name in ("against_numpy", "refusals", "kernel_choice")]
    options = ("-qxs", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}")
    assert " passed" in stdout_of(sys.executable, "-m", "pytest", *options, *files, env=environment)
