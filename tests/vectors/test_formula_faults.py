"""What a formula promises beyond a pattern, broken on purpose in faulty_formula.c."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from einsmith.build.testing_run import run_program
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import call, unit
from einsmith.harness.cases import cases
from einsmith.harness.emit.descriptors import Descriptors
from einsmith.harness.layout import size_slots
from einsmith.m4 import expand
from einsmith.paths import TEMPLATES
from einsmith.read.table import read_table

TABLE = '''
[library]
name = "t"

[kernel.everything]
formula = """
let w[i,j] = F[i,k] * P[k,j]
y[i,j] = alpha * w[i,j] * c[j] + beta * y[i,j]
S[i,j] = P[i,0] * x[j] * P[0,0]
g[t] = E[ids[t]]
h[i] = x[i - 1]
"""
types = "f32"
sizes = { i = 3, j = 3, k = 3, t = 4 }
shapes = { E = [5] }
fill = { x = 7 }
structure = { F = "F.npy" }
constants = { c = "c.npy" }
strides = { y = { i = "?" } }
symmetric = ["S"]
'''
RIGHT = ("none", "other_grouping", "multiplies_by_zeros")
FAULTS = {
    "reads_fixed_entry": r"y\[0,0\]: expected .*, got -?nan",
    "reads_absent_entry": r"y\[0,0\]: expected .*, got -?nan",
    "coarse_temporary": r"random data.*y\[.*\]: expected \S+ \(from \S+ to \S+\), got",
    "wrong_constant": r"y\[\d,1\]: expected",
    "reads_at_beta_zero": r"scalars of 0 and 1.*y\[0,0\]: expected .*, got -?nan",
    "ignores_stride": r"y\.i=\d+, .*(which is padding|y\[1,0\]: expected)",
    "writes_padding": r"wrote to byte 12 of y, which is padding",
    "takes_upper_triangle": r"S\[\d,\d\]: expected",
    "inexact_mirror": r"random data.*S\[.*the bits of its mirror image",
    "wrong_fill": r"h\[0\]: expected 7, got 0",
    "clamps_index": r"returned no error, although an index is out of range",
    "refuses_last_word": r"returned the error 7, although all is in range",
    "writes_before_error": r"of y, and then returned an error",
}


def suite(kernel):
    levels = (*RIGHT, *FAULTS)
    places = {x.name: number for number, x in enumerate(kernel.operands)}
    places["stride"] = size_slots(kernel).index(("y", 0))
    head = ['#include "faulty_formula.c"']
    head += [f'_Static_assert(at_{name} == {place}, "{name}");' for name, place in places.items()]
    calls = [call("LINE", "\n".join(head)), *Descriptors().of(0, kernel, cases(kernel))]
    calls += [call("KERNELS"), call("KERNEL_ENTRY", 0), call("END_TABLE"), call("LEVELS", [])]
    calls += [call("NAMED_LEVEL", name, "faulty", 0, name) for name in levels]
    calls += [call("END_TABLE"), call("SUITE", True, [])]
    return expand(unit("suite.c", "t", ["test/suite.m4"], calls).source)[0]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    np.save(folder / "F.npy", [[np.nan, 2, 0], [0, np.nan, 0], [0, 0, np.nan]])
    np.save(folder / "c.npy", [0.5, 0, -3])
    (folder / "t.toml").write_text(TABLE)
    (folder / "suite.c").write_text(suite(read_table(folder / "t.toml").rows[0].kernel))
    core = [x for x in (TEMPLATES / "test").glob("*.c") if x.stem not in ("main_cmocka", "probe")]
    flags = [
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{Path(__file__).parent}",
    ]
    command = [*Toolchain.from_environment().cc, *flags, *core, "suite.c", "-o", "faulty"]
    subprocess.run(command, cwd=folder, check=True)
    return {result.level: result for result in run_program(folder / "faulty", [], 1, local=True)}


@pytest.mark.parametrize("form", RIGHT)
def test_what_the_contract_allows_passes(results, form):
    assert results[form].outcome == "PASS", results[form].why


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_named(results, fault):
    assert results[fault].outcome == "FAIL"
    assert re.search(FAULTS[fault], results[fault].why), results[fault].why
