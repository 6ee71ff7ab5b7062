"""One program on CPUs with different extensions and vector lengths, with extreme operands."""

from dataclasses import replace
from pathlib import Path

import pytest

from einsmith import targets
from einsmith.build.anywhere import make_program, run_at
from einsmith.build.testing_tools import can_compile
from einsmith.paths import TEMPLATES

TABLE, MAIN = (Path(__file__).with_name(f"extremes.{suffix}") for suffix in ("toml", "c"))
SVE = "max,sve-default-vector-length={}"
RVV = "rv64,v=true,vext_spec=v1.0,vlen={}"

pytestmark = pytest.mark.ci


def verdict(level):
    return 0, f"level {targets.known()[level].level}, 0 wrong\n"


@pytest.mark.parametrize(
    ("levels", "cpus"),
    [
        (
            ("neon", "neondot", "neonfp16", "sve"),
            {"cortex-a53": "neon", "neoverse-n1": "neondot", "max,sve=off": "neonfp16"}
            | {"a64fx": "sve"}
            | {SVE.format(size): "sve" for size in (16, 32, 48, 64, 256)},
        ),
        (("portable", "neon32"), {"cortex-a8": "neon32", "max,neon=off": "portable"}),
        (
            ("portable", "rvv"),
            {"rv64": "portable"} | {RVV.format(bits): "rvv" for bits in (128, 256, 512, 1024)},
        ),
    ],
    ids=["aarch64", "arm", "riscv64"],
)
def test_each_cpu_gets_its_best_level(site_at, generate, tmp_path, levels, cpus):
    site = site_at(levels[-1])
    if not site.runner:
        pytest.skip("only an emulator can be several CPUs")
    program = make_program(site, [MAIN, *generate(TABLE, *levels)], tmp_path / "main")
    for cpu, level in cpus.items():
        emulated = replace(site, runner=(site.runner[0], "-cpu", cpu))
        assert run_at(emulated, program) == verdict(level), cpu


@pytest.mark.parametrize(
    "level",
    [
        "cortex_m4f",
        *(pytest.param(x, marks=pytest.mark.full) for x in ("sve256", "sve512", "simd128")),
    ],
)
def test_levels_that_flags_choose(site_at, generate, tmp_path, level):
    site = site_at(level)
    program = make_program(site, [MAIN, *generate(TABLE, level)], tmp_path / "main")
    assert run_at(site, program) == verdict(level)


@pytest.mark.parametrize("level", ["avxvnni", pytest.param("avx512vnni", marks=pytest.mark.full)])
def test_the_dot_products_of_x86_do_not_saturate(site_at, generate, tmp_path, level):
    site = site_at(level)
    header = TEMPLATES / "isa" / f"{level}.emulated.h"
    flags = ("-DES_EMULATED", "-include", str(header), "-Wno-psabi")
    if not can_compile(site.toolchain, *flags):
        pytest.skip("SIMDe is not installed")
    program = make_program(site, [MAIN, *generate(TABLE, level)], tmp_path / "main", flags)
    assert run_at(site, program) == verdict(level)
