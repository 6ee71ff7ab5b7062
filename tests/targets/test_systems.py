"""What each system asks of a library: detection, loading, and having no system at all."""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from einsmith.build.anywhere import make_program, run_at

MAIN = Path(__file__).with_name("main.c")
ANSWER = str(sum((8 + k) * (5 * k + 4) for k in range(4)))
M0 = {"CC": "arm-none-eabi-gcc", "CFLAGS": "-mcpu=cortex-m0 -mthumb"}
BYTES = '[kernel.bytes]\npattern = "oi,i->o"\ntypes = "i8,i8->i32"\nsizes = { o = 2, i = 32 }\n'
INTEGERS = """
[kernel.most]
pattern = "ij->i"
reduce = "max"
types = "i64"

[kernel.copy]
pattern = "ij->ij"
types = "u8"

[kernel.family]
pattern = "ij,j->i"
types = "i8,i16->i64"
sizes = { i = [2, 3], j = 4 }
"""


def symbols(nm, archive):
    """Those that it needs from elsewhere, and those of writable data."""
    rows = [
        line.split()
        for line in subprocess.check_output([nm, "-P", archive], text=True).splitlines()
    ]
    kinds = [(row[0], row[1]) for row in rows if len(row) > 1]
    defined = {name for name, kind in kinds if kind != "U"}
    assert "t_product_check" in defined
    return {name for name, _ in kinds} - defined, [name for name, kind in kinds if kind in "bBdDC"]


def answers(site, program):
    status, output = run_at(site, program, timeout=120)
    return status, [line for line in output.split("\n") if line.isdecimal()]


@pytest.mark.ci
@pytest.mark.parametrize("flags", ["", "-Os -ffreestanding"])
def test_an_integer_library_is_freestanding(site_at, einsmith, table, flags):
    site_at("cortex-m0")
    path = table(types="i8,i8->i32", more=INTEGERS)
    einsmith("build", path, "-o", "out", **M0 | {"CFLAGS": f"{M0['CFLAGS']} {flags}"})
    needed, writable = symbols("arm-none-eabi-nm", "out/libt.a")
    helper = re.compile(r"memcpy|memset|__aeabi_(u?[il]div|l(mul|ls[lr]|asr))\w*|__gnu_thumb1_\w+")
    assert ([name for name in needed if not helper.fullmatch(name)], writable) == ([], [])


def test_position_independent_code_has_no_writable_data_either(einsmith, table):
    einsmith("build", table(), "-o", "out", "--target", "portable")
    needed, writable = symbols("nm", "out/libt.a")
    assert (needed - {"memcpy", "memset", "__stack_chk_fail"}, writable) == (set(), [])


@pytest.mark.ci
def test_the_run_time_api_needs_no_c_library(site_at, einsmith, table):
    site_at("cortex-m0")
    own = subprocess.check_output([M0["CC"], "-print-file-name=include"], text=True).strip()
    path = table(more='[dispatch]\ntypes = ["bool"]\nops = ["einsum"]\n')
    einsmith("build", path, "-o", "out", **M0)
    needed, writable = symbols("arm-none-eabi-nm", "out/libt.a")
    assert ({x for x in needed if not x.startswith("__")}, writable) == ({"memcpy", "memset"}, [])
    assert "Memory    Never uses the heap.\n * Threads" in Path("out/t.h").read_text()
    bare = ["-ffreestanding", "-nostdinc", f"-I{own}", f"-I{own}-fixed", "-fsyntax-only"]
    subprocess.run([M0["CC"], *M0["CFLAGS"].split(), *bare, *Path("out").glob("*.c")], check=True)


@pytest.mark.ci
def test_vectors_for_a_board_of_ones_own_fit_64_kib(site_at, einsmith, table):
    site = site_at("cortex-m0")
    small = [word.replace("sram-size=0x1000000", "sram-size=0x10000") for word in site.runner]
    large = '[kernel.large]\npattern = "i->"\ntypes = "i32"\nsizes = { i = 20000 }\n'
    einsmith("generate", table(more=large + BYTES), "-o", "out", "--vectors", **M0)
    shutil.copytree("out", "moved")
    sources = [*Path("moved").glob("*.c"), *Path("moved/vectors").glob("*.c")]
    program = make_program(site, sources, Path("firmware"), ["-Os"])
    status, output = run_at(replace(site, runner=tuple(small)), program, timeout=120)
    assert status == 0, output
    verdicts = re.findall(r"esv (\w+) (\w+) public", output)
    assert verdicts == [("PASS", "product"), ("SKIP", "large"), ("PASS", "bytes")]
    assert "the memory ran out" in output


@pytest.mark.ci
@pytest.mark.parametrize(
    ("place", "emulator", "cpus"),
    [
        ("sse2", "qemu-x86_64", ["qemu64", "Haswell", "Haswell,-xsave", "Haswell,-fma"]),
        ("neon", "qemu-aarch64", ["cortex-a53", "neoverse-n1", "max"]),
        ("neon32", "qemu-arm", ["cortex-a9,neon=off", "cortex-a15"]),
        ("rvv", "qemu-riscv64", ["rv64,v=false", "rv64,v=true,vlen=256"]),
    ],
)
def test_the_default_library_runs_on_any_cpu(site_at, einsmith, table, place, emulator, cpus):
    site = site_at(place)
    if not shutil.which(emulator):
        pytest.skip(f"{emulator} is not installed")
    site = replace(site, toolchain=replace(site.toolchain, cflags=()))
    einsmith("build", table(), "-o", "out", CC=shlex.join(site.toolchain.cc))
    program = make_program(site, [MAIN, Path("out/libt.a")], Path("main"), ["-static"])
    for cpu in cpus:
        assert answers(replace(site, runner=(emulator, "-cpu", cpu)), program) == (0, [ANSWER] * 2)


@pytest.mark.full
def test_a_dll_loads_and_exports_only_the_public_names(site_at, einsmith, table):
    site = site_at("windows")
    arguments = "--shared", "--target=sse2", "--target=avx2"
    einsmith("build", table(), "-o", "out", *arguments, CC=site.toolchain.cc[0])
    site = replace(site, link_flags=())
    program = make_program(site, [MAIN, Path("out/libt.dll.a")], Path("out/main"))
    assert answers(site, program) == (0, [ANSWER] * 2)
    listing = subprocess.check_output(
        ["x86_64-w64-mingw32-objdump", "-p", "out/libt.dll"], text=True
    )
    assert re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.M) == ["t_product", "t_product_check"]
    code = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-d", "out/libt.a"], text=True)
    assert "%ymm" in code
    assert not re.search(r"vmov(ap[sd]|dqa).*%ymm", code)


@pytest.mark.parametrize(
    "place", [pytest.param(x, marks=pytest.mark.ci) for x in ("tcc", "simd128")]
)
def test_an_archive_links_with_its_own_compiler(site_at, einsmith, table, place):
    site = site_at(place)
    compiler = shlex.join(site.toolchain.cc)
    einsmith("build", table(), "-o", "out", f"--target={site.targets[-1].label}", CC=compiler)
    program = make_program(site, [MAIN, Path("out/libt.a")], Path("main"))
    assert answers(site, program) == (0, [ANSWER] * 2)
