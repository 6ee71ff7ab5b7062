"""Compiled code forms no pointer outside an array. This sees what steps do not show: the driver of
large products, the words of a vocabulary, programs and the run-time API."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from einsmith.build.anywhere import site_at
from einsmith.paths import ROOT
from pointers.rows import rows

CC = (sys.executable, os.fspath(Path(__file__).with_name("cc.py")))


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


@pytest.fixture(scope="module")
def sanitizer():
    """The shared library of clang's AddressSanitizer."""
    name = f"libclang_rt.asan-{os.uname().machine}.so"
    path = run("clang", f"-print-file-name={name}").stdout.strip() if shutil.which("clang") else ""
    if not path.startswith("/"):
        pytest.skip("there is no clang with AddressSanitizer")
    return path


FORMS_A_POINTER = """
#include <stdlib.h>
int main(int count, char **words)
{
    float array[8];
    float *start = count > 2 ? NULL : array;
    (void)(start + atoi(words[1]));
    return 0;
}
"""


@pytest.mark.ci
@pytest.mark.usefixtures("sanitizer")
def test_the_compiler_stops_an_unused_pointer_outside_its_array(tmp_path):
    (tmp_path / "a.c").write_text(FORMS_A_POINTER)
    assert run(*CC, "-c", "a.c", "-o", "a.o", cwd=tmp_path).returncode == 0
    assert run(*CC, "a.o", "-o", "a", cwd=tmp_path).returncode == 0
    for words in (["0"], ["8"]):
        assert run(tmp_path / "a", *words).returncode == 0
    for words in (["-1"], ["9"], ["0", "null"]):
        assert "a.c:7: a pointer leaves its array" in run(tmp_path / "a", *words).stderr


LARGE_PRODUCTS = """
[kernel.threaded]
pattern = "ik,kj->ij"
types = "f32"
threads = true
[kernel.packed]
pattern = "ki,jk->ij"
types = "i8,i8->i32"
[kernel.strided]
formula = "y[i,j] += a[k,i] * b[k,j]"
types = "f64"
sizes = { i = "?", j = "?", k = "?" }
strides = { a = { 0 = "?" }, y = { 0 = "?" } }
"""


@pytest.mark.usefixtures("sanitizer")
@pytest.mark.parametrize(
    ("target", "seed", "count", "more"),
    [
        pytest.param("avx2", 0, 6, "", marks=pytest.mark.ci, id="views"),
        pytest.param("avx2", 1, 40, LARGE_PRODUCTS, marks=pytest.mark.full, id="avx2"),
        pytest.param("portable", 2, 30, "", marks=pytest.mark.full, id="portable"),
    ],
)
def test_kernels(tmp_path, target, seed, count, more):
    site = site_at(target)
    if site.obstacle or site.runner:
        pytest.skip(f"{target} does not run on this CPU")
    (tmp_path / "t.toml").write_text(f'[library]\nname = "t"\n{rows(tmp_path, seed, count)}{more}')
    command = (sys.executable, ROOT / "einsmith", "test", "t.toml", "--target", target)
    done = run(*command, cwd=tmp_path, env=os.environ | {"CC": shlex.join(CC)})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.full
def test_the_run_time_api(tmp_path, sanitizer):
    """Its tests run again, in a Python that has the sanitizer loaded."""
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        "CC": shlex.join(("env", "-u", "LD_PRELOAD", *CC)),
        "LD_PRELOAD": sanitizer,
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    tests = ROOT / "tests" / "runtime" / "test_against_numpy.py"
    options = ("-qxs", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}")
    done = run(sys.executable, "-m", "pytest", *options, tests, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
