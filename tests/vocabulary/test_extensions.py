"""A level that extends another holds only the kernels that its words improve."""

import re
import subprocess

import pytest

from kernels.tables import row

FLOATS = row("real", "mk,kn->mn", m=3, n=5, k=4)
MIXED = "".join(
    [
        FLOATS,
        row("bytes", "k,k->", "i8,i8->i32", k=[1, 32]),
        row("turned", "ij->ji", "i8", i=4, j=4),
        row("brains", "k,k->", "bf16,bf16->f32", k=32),
    ]
)
MAIN = """
#include "t.h"
int main(void)
{
    int8_t x[32] = {-128, 3};
    int32_t sum;
    const float a[12] = {2}, b[20] = {4};
    float out[15];
    t_bytes(x, x, &sum, 32);
    t_real(a, b, out);
    return sum != 16393 || out[0] != 8;
}
"""


def kernels_by_level(sources):
    found = {}
    for path in (path for path in sources if path.stem.endswith("_0")):
        names = re.findall(r"void es_t_\w+?_row_(\w+)\(", path.read_text())
        found[path.stem[2:-2]] = set(names)
    return found


def test_a_table_of_floats_gets_no_extension(generate):
    sources = generate(FLOATS, "x86-64")
    assert set(kernels_by_level(sources)) == {"sse2", "avx2", "avx512"}
    assert not [path.name for path in sources if "vnni" in path.read_text()]


def test_an_extension_has_its_own_kernels_and_their_familys_entry(generate):
    found = kernels_by_level(generate(MIXED, "x86-64"))
    assert found["avxvnni"] == found["avx512vnni"] == {"bytes", "bytes_k32"}
    assert found["avx512bf16"] == {"brains"}


def test_an_extension_skips_a_level_that_is_left_out(generate):
    found = kernels_by_level(generate(MIXED, "avx512", "avx512bf16"))
    assert found["avx512bf16"] == {"bytes", "bytes_k32", "brains"}


def test_an_extension_alone_has_every_kernel(generate):
    found = kernels_by_level(generate(MIXED, "avxvnni"))
    assert found == {"avxvnni": {"real", "bytes", "bytes_k1", "bytes_k32", "turned", "brains"}}


@pytest.mark.ci
def test_shared_kernels_link_with_and_without_dispatch(generate, site_at, tmp_path):
    site = site_at("avxvnni")
    if site.runner:
        pytest.skip("this machine is not x86-64")
    sources = generate(MIXED, "sse2", "avx2", "avxvnni")
    (tmp_path / "main.c").write_text(MAIN)

    def program(*flags):
        command = [*site.toolchain.cc, "-O2", "-Wall", "-Werror", "-Iout", *flags, "main.c"]
        subprocess.run([*command, *sources, "-o", "main"], cwd=tmp_path, check=True)
        return subprocess.check_output(["objdump", "-d", tmp_path / "main"], text=True)

    assert "cpuid" in program()
    subprocess.run(tmp_path / "main", check=True)
    direct = program("-mavxvnni", "-mfma")
    assert ("cpuid" in direct, "vpdpbusd" in direct) == (False, True)
