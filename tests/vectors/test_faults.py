"""Each promise that the core checks, broken on purpose in faulty.c."""

import re
import subprocess
from pathlib import Path

import pytest

from einsmith.build.testing_run import run_program
from einsmith.build.toolchain import Toolchain
from einsmith.paths import TEMPLATES
from helpers import C11

CORE = [p for p in (TEMPLATES / "test").glob("*.c") if not p.stem.startswith(("main_", "probe"))]
WRONG = r"out\[\d+,\d+\]: expected \S+.*, got \S+"
FAULTS = {
    "reads_past_a": r"^m=3 k=7 n=5, .*before a guard page.*: crashed at byte 84 of a, which has 84",
    "reads_before_b": r"after a guard page.*: crashed at byte -4 of b",
    "writes_past_out": r"wrote to byte 60 of out, which has 60 bytes",
    "writes_to_a": r"crashed at byte 0 of a",
    "reads_out": r"out\[0,0\]: expected 0, got -?nan",
    "skips_one_element": r"^m=150 .*out\[77,45\]: expected",
    "one_wrong_element": r"^m=150 .*small integers.*out\[77,45\]: expected",
    "loses_precision": r"random data.*: expected \S+ \(from \S+ to \S+\), got",
    "skips_zeros": r"planted .*: expected -?nan",
    "spreads_nan": r"planted .*out\[0,0\]: expected -?\d+, got -?nan",
    "depends_on_alignment": r"random data.*the bits of an earlier call",
    "depends_on_threads": r"threads=3: .*the bits of an earlier call",
    "wrong_in_parallel": r"inside a parallel region.*" + WRONG,
    "depends_on_pool": r"a pool that runs tasks in reverse, threads=6: .*the bits of an earlier",
    "reenters_pool": r"called the pool from one of its tasks",
    "needs_heap": r"malloc failing.*" + WRONG,
    "leaks": r"did not free",
    "nothing_for_empty_sum": r"^m=2 k=0 n=3, .*expected 0, got -?nan",
    "needs_pointers": r"^m=2 k=0 n=3, .*after a guard page.*" + WRONG,
    "aborts": r"crashed: Abort",
}


def build(folder, main, *flags):
    sources = [*CORE, TEMPLATES / "test" / main, Path(__file__).with_name("faulty.c")]
    command = [*Toolchain.from_environment().cc, *C11, *sources, "-o", folder / "faulty", *flags]
    subprocess.run(command, check=True)
    return folder / "faulty"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    threads = ["-fopenmp"] if Toolchain.from_environment().has_openmp else []
    return build(tmp_path_factory.mktemp("faulty"), "main_cmocka.c", "-lcmocka", *threads)


@pytest.fixture(scope="module")
def results(program):
    return {result.level: result for result in run_program(program, [], 1, local=True)}


def test_right_answers_pass_in_any_order_of_summing(results):
    assert {level for level, r in results.items() if r.outcome == "PASS"} == {"none", "other_order"}
    assert set(results) == {*FAULTS, "none", "other_order", "lacking_in_cpu"}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_named(results, fault):
    needs_threads = fault in ("depends_on_threads", "wrong_in_parallel")
    if needs_threads and not Toolchain.from_environment().has_openmp:
        pytest.skip("the compiler has no OpenMP")
    assert results[fault].outcome == "FAIL"
    assert re.search(FAULTS[fault], results[fault].why), results[fault].why


def test_cmocka_sees_the_same_verdicts(program, results):
    done = subprocess.run([program], capture_output=True, text=True)
    assert done.returncode == 1
    assert results["lacking_in_cpu"].outcome == "SKIP"
    for line in ("OK ] product on none", "FAILED  ] product on leaks", "SKIPPED ] product on lack"):
        assert line in done.stdout + done.stderr


def test_without_posix_a_crash_ends_the_run_and_fails_it(tmp_path):
    results = run_program(build(tmp_path, "main_plain.c", "-DESV_NO_POSIX"), [], 1, local=True)
    assert [(r.outcome, r.kernel, r.level) for r in results] == [("FAIL", "product", "all")]
    assert "before the end of its tests" in results[0].why


def test_a_runner_that_runs_nothing_is_a_failure(program):
    assert [r.outcome for r in run_program(program, ["true"], 1, local=False)] == ["FAIL"]
