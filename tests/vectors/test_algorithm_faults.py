"""What matrix functions, loops, `require`, ranges and argmax promise, broken on purpose in
faulty_algorithms.c."""

import re
from pathlib import Path

import pytest

from einsmith.build.compile import compile_units
from einsmith.build.testing_run import run_program
from einsmith.build.testing_tools import link
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import call, unit
from einsmith.harness.cases import cases
from einsmith.harness.emit.descriptors import Descriptors
from einsmith.read.table import read_table

# The C takes each row's operands in the order in which they are first read, and then written.
TABLE = """
[library]
name = "t"

[kernel.batch]
formula = "x[e,i] = inv(A)[e,i,j] * b[e,j]"
types = "f32"
sizes = { e = 5, i = 4, j = 4 }

[kernel.factor]
formula = "before[i] = b[i]; L[i,j] = chol(S)[i,j]; after[i] = b[i]"
types = "f32"
sizes = { i = 4, j = 4 }

[kernel.fit]
formula = "x[j] = pinv(A)[j,i] * b[i]"
types = "f32"
sizes = { i = 7, j = 4 }

[kernel.gate]
formula = "for t reversed { h[] = 0.5 * h[] + u[t]; require lt(u[t], 9); y[t] = h[] }"
types = "f32"
sizes = { t = 9 }

[kernel.sparse]
formula = "y[r] = add(k in ptr[r]..ptr[r+1]: v[k] * x[col[k]])"
types = "f32"
sizes = { r = 6, k = 14 }
shapes = { x = [4] }

[kernel.choose]
formula = "m[r] = argmax(k: v[r,k])"
types = "f32"
sizes = { r = 6, k = 14 }
"""
RIGHT = ("none", "other_methods")
FAULTS = {
    "no_pivoting": ("batch", r"x\[\d,\d\].*(expected|residual)"),
    "rounds_solution": ("batch", r"ill-conditioned.* at x\[\d,0\] has a residual of"),
    "stops_batch": ("batch", r"x\[\d,\d\]: expected"),
    "leaves_item": ("batch", r"x\[\d,\d\]: expected (-?nan|NaN)"),
    "hides_singular_item": ("batch", r"returned no error, although a matrix is singular"),
    "wrong_triangle": ("factor", r"no matrix is singular|L\[\d,\d\]: expected"),
    "accepts_nan": ("factor", r"planted NaN.*no error, although a matrix is singular"),
    "writes_factor_early": ("factor", r"L\[\d,\d\]: expected"),
    "writes_after_singular": ("factor", r"after\[\d\]: expected"),
    "skips_earlier": ("factor", r"before\[\d\]: expected"),
    "normal_equations": ("fit", r"ill-conditioned.*has a residual of"),
    "writes_after_require": ("gate", r"y\[\d\]: expected"),
    "requires_first": ("gate", r"h\[\]: expected"),
    "ignores_require": ("gate", r"returned no error, although a requirement is not met"),
    "wrong_direction": ("gate", r"h\[\]: expected"),
    "drops_last_entry": ("sparse", r"y\[\d\]: expected"),
    "refuses_unreached": ("sparse", r"an index out of range.*error 7, although all is in range"),
    "refuses_descending": ("sparse", r"error 7, although all is in range"),
    "refuses_full_range": ("sparse", r"error 7, although all is in range"),
    "clamps_bound": ("sparse", r"returned no error, although an index is out of range"),
    "last_of_ties": ("choose", r"small integers.*m\[\d\]: expected"),
    "skips_nan": ("choose", r"planted NaN.*m\[\d\]: expected"),
}


@pytest.fixture(scope="module")
def results(core, tmp_path_factory):
    folder, toolchain = tmp_path_factory.mktemp("faulty"), Toolchain.from_environment()
    (folder / "t.toml").write_text(TABLE)
    kernels = read_table(folder / "t.toml").kernels
    calls = [call("LINE", "#include <faulty_algorithms.c>")]
    calls += [x for n, k in enumerate(kernels) for x in Descriptors().of(n, k, cases(k))]
    calls += [call("KERNELS"), *(call("KERNEL_ENTRY", n) for n in range(len(kernels)))]
    calls += [call("END_TABLE"), call("LEVELS", [])]
    calls += [call("NAMED_LEVEL", name, "faulty", 0, name) for name in (*RIGHT, *FAULTS)]
    calls += [call("END_TABLE"), call("SUITE", True, [])]
    suite = unit("suite.c", "t", ["test/suite.m4"], calls)
    objects = compile_units([suite], toolchain, folder, ["-O0", f"-I{Path(__file__).parent}"])
    link(toolchain, [*core, *objects], folder / "faulty", ["-lm"])
    return run_program(folder / "faulty", [], 1, local=True)


@pytest.mark.parametrize("form", RIGHT)
def test_any_stable_method_passes(results, form):
    assert [(x.outcome, x.why) for x in results if x.level == form] == [("PASS", "")] * 6


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_named(results, fault):
    kernel, message = FAULTS[fault]
    failures = {x.kernel: x.why for x in results if x.level == fault and x.outcome == "FAIL"}
    assert list(failures) == [kernel]
    assert re.search(message, failures[kernel]), failures[kernel]
