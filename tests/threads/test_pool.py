"""The caller's thread pool: every parallel loop goes to it, and the bits are those of OpenMP."""

from pathlib import Path

import pytest

from einsmith.paths import ROOT
from helpers import STRICT_C11, STRICT_CFLAGS, einsmith, native_target, run, skip_without

HERE, EXAMPLE = Path(__file__).parent, ROOT / "examples/pool"
ROWS = (HERE / "rows.toml").read_text().replace('"../', f'"{HERE.parent.as_posix()}/')
SERIAL = {"small", "tiny"}  # the calls with too little work for threads
ci, full = pytest.mark.ci, pytest.mark.full


def table(options=""):
    return ROWS.replace("[library]", f"[library]\n{options}")


def calls(folder, compiler, *flags, options="", target="portable"):
    """What calls.c prints, by call: loops with an arena, loops without, and if it used OpenMP."""
    skip_without(compiler)
    words = ("generate", "-o", ".", "--target", target)
    einsmith(*words, table=table(options), cwd=folder, in_process=True)
    sources = [HERE / "calls.c", EXAMPLE / "pool.c"]
    sources += (x for x in folder.glob("*.c") if "check" not in x.name)
    run(compiler, *STRICT_C11, *flags, "-I.", *sources, "-pthread", "-o", "calls", cwd=folder)
    done = run("./calls", cwd=folder, status=None, OMP_NUM_THREADS=3, OMP_WAIT_POLICY="passive")
    if "unexpected memory mapping" in done.stderr:
        pytest.skip("ThreadSanitizer cannot run with this kernel's address randomisation")
    assert (done.status, done.stderr) == (0, ""), done.output
    return {name: [*map(int, rest)] for name, *rest in map(str.split, done.stdout.splitlines())}


def with_none(found, column):
    return {name for name, numbers in found.items() if not numbers[column]}


@pytest.mark.parametrize(
    ("level", "options", "target"),
    [
        ("-O0", "heap = false", "portable"),
        pytest.param("-O2", "", None, marks=full),
        pytest.param("-Os", 'optimize = "size"', None, marks=full),
        pytest.param("-O1", "reproducible = true", None, marks=full),
    ],
)
def test_a_pool_takes_the_place_of_openmp(tmp_path, level, options, target):
    flags = (level, "-fopenmp", "-DWRAPS_GOMP", "-Wl,--wrap=GOMP_parallel")
    found = calls(tmp_path, "gcc", *flags, options=options, target=target or native_target())
    starved = {"turn"} if options == "heap = false" else set()  # which returns ES_ERROR_MEMORY
    serial = SERIAL | ({"batch_of_one"} if "size" in options else set())  # which has no driver
    assert with_none(found, 0) == serial
    assert with_none(found, 1) == with_none(found, 2) == serial | starved


@pytest.mark.parametrize(
    ("compiler", "target"),
    [pytest.param("gcc", "portable", marks=ci), pytest.param("clang", None, marks=full)],
)
def test_without_openmp_a_pool_is_used_and_its_tasks_do_not_race(tmp_path, compiler, target):
    found = calls(tmp_path, compiler, "-fsanitize=thread", target=target or native_target())
    assert with_none(found, 0) == with_none(found, 1) == SERIAL


@full
@pytest.mark.parametrize("options", ["", "heap = false\nmax_stack = 4096"])
def test_the_rows_pass_their_vectors(tmp_path, options):
    words = ("test", "--target", native_target())
    said = einsmith(*words, table=table(options), cwd=tmp_path, CFLAGS=STRICT_CFLAGS).stdout
    assert " passed, 0 failed" in said


def test_a_name_that_the_table_has_is_left_out(tmp_path):
    rows = """[kernel.f]
pattern = "i,i->i"
types = "f32"
threads = true
[kernel.f_with_context]
pattern = "i,i->"
types = "f32"
"""
    words = ("generate", "-o", ".", "--target", "portable")
    said = einsmith(*words, table=rows, cwd=tmp_path, in_process=True).stderr
    assert "t_f_with_context is left out" in said
    assert "const es_context" not in (tmp_path / "t.h").read_text()
    run("cc", *STRICT_C11, "-fsyntax-only", "t_portable_0.c", "t_entry.c", cwd=tmp_path)


@pytest.mark.parametrize(
    "options", [pytest.param(["--target", "portable"], marks=ci), pytest.param([], marks=full)]
)
def test_the_example_gives_the_same_outputs_on_every_pool(tmp_path, options):
    skip_without("gcc")
    words = ("build", EXAMPLE / "model.toml", "-o", ".", *options)
    einsmith(*words, cwd=tmp_path, CC="gcc", CFLAGS=STRICT_CFLAGS)
    sources = (EXAMPLE / "main.c", EXAMPLE / "pool.c", "libmodel.a")
    run("gcc", *STRICT_C11, "-I.", *sources, "-pthread", "-fopenmp", "-o", "layer", cwd=tmp_path)
    lines = run("./layer", cwd=tmp_path).stdout.splitlines()
    assert lines == [f"a pool of {n}: 0 of 48000 outputs differ" for n in range(1, 5)]
