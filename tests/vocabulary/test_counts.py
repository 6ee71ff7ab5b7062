"""The counters of bench/counts, and the bar that they hold the vector targets to."""

import re
import runpy
import subprocess
import sys

import pytest

from einsmith.build.anywhere import make_program
from einsmith.paths import ROOT

COUNTS = ROOT / "bench" / "counts"
SUITE = """
[case]
f32_a = { pattern = "mk,kn->mn", sizes = { m = 7, n = 10, k = 14 } }
f32_b = { pattern = "mk,nk->mn", sizes = { m = 20, n = 20, k = 20 }, accumulate = true }
f32_c = { pattern = "km,kn->mn", sizes = { m = 11, n = 17, k = 9 } }
"""
# One move, ten turns of two instructions, and a return.
KNOWN = """
__asm__(".type known, %function\\nknown: mov x0, 10\\n"
        "1: subs x0, x0, 1\\nbne 1b\\nret\\n.size known, 16");
void known(void);
__attribute__((noinline)) void mark(void) { __asm__ volatile("" ::: "memory"); }
int main(void) { mark(); known(); mark(); known(); known(); mark(); return 0; }
"""


@pytest.mark.ci
def test_qemu_counts_a_known_loop(site_at, tmp_path):
    site = site_at("neon")
    if not site.runner:
        pytest.skip("this machine runs Arm code without qemu")
    (tmp_path / "known.c").write_text(KNOWN)
    program = make_program(site, [tmp_path / "known.c"], tmp_path / "known")
    under_qemu = runpy.run_path(str(COUNTS / "counters.py"))["under_qemu"]
    assert under_qemu(site.runner, program) == [22, 44]


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("neon", marks=pytest.mark.ci),
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ("sve", "neon32", "rvv", "simd128", "cortex-m55", "cortex-m4f")
        ),
    ],
)
def test_kernels_take_a_third_fewer_instructions_than_plain_loops(site_at, tmp_path, target):
    site_at(target)
    (tmp_path / "suite.toml").write_text(SUITE)
    options = [target, "--types", "f32", "--suite", tmp_path / "suite.toml"]
    said = subprocess.check_output([sys.executable, COUNTS / "run.py", *options], text=True)
    assert float(re.search(r"\| f32 \| ([\d.]+)", said)[1]) >= 1.5
