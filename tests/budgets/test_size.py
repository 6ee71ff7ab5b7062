"""`optimize = "size"` gives little code, whatever the flags, and the right answers."""

import subprocess

import pytest

from einsmith.plan.ir.steps import routines, weight
from einsmith.read.table import read_table
from schedules import planner_for

ROWS = """
[kernel]
family = { pattern = "mk,kn->mn", types = "f32", sizes = { m = [3, 12], n = [5, 19], k = 9 } }
transposed = { pattern = "mk,nk->mn", types = "i8,i8->i32", sizes = { m = 5, n = 7, k = 45 } }
transpose = { pattern = "ij->ji", types = "f64", sizes = { i = 17, j = 12 } }
half = { pattern = "mk,kn->mn", types = "f16", threads = true }
mean = { pattern = "ij->i", reduce = "mean", types = "c64", sizes = { i = 6, j = 21 } }
[kernel.gram]
formula = "S[i,j] = alpha * A[i,k] * A[j,k] + beta * S[i,j]"
types = "f32"
sizes = { i = 21, j = 21, k = 10 }
symmetric = ["S"]
"""


def table(folder, goal):
    path = folder / f"{goal}.toml"
    path.write_text(f'[library]\nname = "lean"\noptimize = "{goal}"\n{ROWS}')
    return path


def test_schedules_for_size_are_far_shorter(tmp_path):
    def statements(goal):
        library = read_table(table(tmp_path, goal))
        planner = planner_for(library, "avx2")
        bodies = [planner.function(kernel).body for kernel in library.kernels]
        return sum(map(weight, [*bodies, *(routine.body for routine in routines(bodies))]))

    assert 5 * statements("size") < statements("speed")


@pytest.mark.parametrize(
    "target",
    [pytest.param("avx2", marks=pytest.mark.ci), pytest.param("portable", marks=pytest.mark.full)],
)
def test_kernels_for_size_are_right(tmp_path, einsmith, target):
    status, said = einsmith("test", table(tmp_path, "size"), "-o", tmp_path, "--target", target)
    assert status == 0, said


@pytest.mark.parametrize("flags", ["", pytest.param("-O3 -funroll-loops", marks=pytest.mark.ci)])
def test_integer_layers_fit_in_4_kb_with_their_checks(tmp_path, einsmith, site_at, shared, flags):
    site_at("cortex-m0")
    text = (shared / "workloads/tinyml_int8.toml").read_text()
    path, out = tmp_path / "tiny.toml", tmp_path / "out"
    path.write_text(text.replace("[library]", '[library]\noptimize = "size"'))
    arguments = ("build", path, "-o", out, "--target", "cortex-m0")
    status, said = einsmith(*arguments, cc="arm-none-eabi-gcc", flags=flags)
    assert status == 0, said
    listing = subprocess.check_output(["arm-none-eabi-size", "-t", out / "libtiny.a"], text=True)
    sizes = {line.split()[5]: int(line.split()[3]) for line in listing.splitlines()[1:]}
    assert sizes["tiny_cortex_m0_0.o"] < 1024 and sizes["(TOTALS)"] <= 4096
    needs = subprocess.check_output(
        ["arm-none-eabi-nm", "-uj", out / ".einsmith/tiny/objects/tiny_cortex_m0_0.o"], text=True
    )
    assert all(name.startswith(("__aeabi_l", "mem")) for name in needs.split())
