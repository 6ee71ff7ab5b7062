"""Systems whose CPUs are not what the usual question says, acted by stand-ins."""

from dataclasses import replace
from pathlib import Path

import pytest

from einsmith import targets
from einsmith.build.anywhere import make_program, run_at

LEVEL = """
#include <stdio.h>
int es_t_level(void);
int main(void) { return printf("%d", es_t_level()) < 0; }
"""
SYSCTL = """
#include <stdlib.h>
#include <string.h>
static int sysctlbyname(const char *name, void *value, size_t *size, void *new, size_t length)
{
    const char *text = getenv(strcmp(name, "kern.osrelease") ? "AVX512" : "RELEASE");
    if (!text)
        return -1;
    if (strcmp(name, "hw.optional.avx512f") == 0)
        *(int *)value = atoi(text);
    else
        strncpy(value, text, *size);
    return 0;
}
"""


def number(name):
    return str(targets.known()[name].level)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.usefixtures("on_x86")
def test_macos_is_asked_for_the_state_that_it_turns_on_lazily(einsmith, table, run):
    einsmith("generate", table(), "-o", "out", "--target=avx2", "--target=avx512")
    # A CPU with every feature, in a thread that has not used AVX-512 yet.
    entry = Path("out/t_entry.c")
    edit(entry, '"cpuid"', '"movl $0x7fffffff, %%eax; movl $-1, %%ebx; movl $-1, %%ecx"')
    edit(entry, '"xgetbv"', '"movl $7, %%eax"')
    Path("sys").mkdir()
    Path("sys/sysctl.h").write_text(SYSCTL)
    Path("main.c").write_text(LEVEL)
    unused = "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", "-DES_NO_IFUNC"
    run("gcc", *unused, "main.c", entry, "-o", "other")
    assert run("./other") == number("avx2")
    run("gcc", *unused, "-D__APPLE__", "-I.", "main.c", entry)
    for system, level in [
        ({"AVX512": "1", "RELEASE": "21.3.0"}, "avx512"),
        ({"AVX512": "1", "RELEASE": "24.0.0"}, "avx512"),
        ({"AVX512": "1", "RELEASE": "21.2.9"}, "avx2"),  # whose signals spoil the masks
        ({"AVX512": "1", "RELEASE": "20.6.0"}, "avx2"),
        ({"AVX512": "0", "RELEASE": "24.0.0"}, "avx2"),
        ({"RELEASE": "24.0.0"}, "avx2"),
    ]:
        assert run("./a.out", env=system) == number(level), system


@pytest.mark.ci
def test_a_draft_of_the_risc_v_vectors_gets_plain_c(site_at, einsmith, table):
    site = site_at("rvv")
    if not site.runner:
        pytest.skip("only an emulator is known to refuse the stand-in's setting")
    site = replace(site, toolchain=replace(site.toolchain, cflags=()))
    einsmith("generate", table(), "-o", "out", "--amalgamate", "--target=riscv64")
    Path("main.c").write_text(LEVEL)

    def chosen():
        return run_at(site, make_program(site, [Path("main.c"), Path("out/t.c")], Path("main")))

    assert chosen() == (0, number("rvv"))
    # No emulator has the draft. This setting is as illegal in 1.0 as the probe's is there.
    edit(Path("out/t.c"), "e8, m1, ta, ma", "e64, mf8, ta, ma")
    assert chosen() == (0, number("portable"))
