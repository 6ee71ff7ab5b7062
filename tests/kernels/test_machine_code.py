"""What compilers make of the kernels: their stack, and their inner loops."""

import re

import pytest

from helpers import rest_in_ci
from kernels.tables import row, table

pytestmark = pytest.mark.usefixtures("on_x86")

PRODUCTS = "".join(
    [
        *(row(f"s{n}", "mk,kn->mn", m=n, n=n, k=n) for n in (15, 23, 32, 64)),
        *(row(f"d{n}", "mk,kn->mn", "f64", m=n, n=n, k=n) for n in (16, 24, 35)),
        row("any_size", "mk,kn->mn"),
        row("matvec", "mk,k->m"),
        row("complex", "mk,kn->mn", "c64", m=16, n=16, k=16),
    ]
)


def inner_loops(assembly):
    """The runs of instructions from a label to a jump back to it, with no label between."""
    return [
        match[2]
        for match in re.finditer(r"^(\.L\w+):.*\n((?:[\t #].*\n)*?)\tj\w+\t\1$", assembly, re.M)
    ]


def spills(loop):
    """Its stores of vectors to the stack. A lane block, which permutes, may spill one input."""
    found = list(re.finditer(r"(%.mm\d+), -?\d*\(%r[sb]p\)", loop))
    if "vperm" in loop and len(found) == 1:
        writers = re.findall(
            rf"^\t(\w+)\t[^#\n]*{found[0][1]} *(?:#|$)", loop[: found[0].start()], re.M
        )
        if writers and not writers[-1].startswith("vfmadd"):
            return []
    return [match[0] for match in found]


@pytest.mark.parametrize("compiler", rest_in_ci(["gcc", "clang"], "gcc"))
@pytest.mark.parametrize("target", ["avx2", pytest.param("avx512", marks=pytest.mark.ci)])
def test_no_accumulator_is_spilled(einsmith, run, need, compiler, target):
    need(compiler)
    einsmith("generate", PRODUCTS, "-o", "out", "--target", target)
    assembly = run(compiler, "-O2", "-S", "-o", "-", f"out/t_{target}_0.c")
    loops = [loop for loop in inner_loops(assembly) if loop.count("vfmadd") >= 4]
    assert len(loops) >= 15
    assert not [spill for loop in loops for spill in spills(loop)]


def test_no_store_is_a_masked_extract(einsmith, run, need):
    """That instruction faults on the lanes that its mask leaves out, past the output's end."""
    need("gcc")
    chain = row("chain", "mk,kn,ln->ml", "i32", m=5, k=9, n=3, l=7)
    einsmith("generate", chain, "-o", "out", "--target", "avx512")
    assembly = run("gcc", "-O2", "-S", "-o", "-", "out/t_avx512_0.c")
    stores = re.findall(r"^\t(\w+)\t.*[xy]mm\d+, \S*\)\{%k", assembly, re.M)
    assert stores
    assert not [name for name in stores if name.startswith("vextract")]


@pytest.mark.ci
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "kind", ["floats", pytest.param("mixed", marks=pytest.mark.full), "chains"]
)
def test_frames_stay_within_the_stated_stack(einsmith, need, tmp_path, compiler, kind):
    need(compiler)
    einsmith("build", table(kind, "stack", 8), "-o", "out", CC=compiler, CFLAGS="-fstack-usage")
    header = (tmp_path / "out/t.h").read_text()
    stated = {
        name: int(n)
        for n, name in re.findall(r"at most (\d+) bytes.*?void t_(k\d+)\(", header, re.S)
    }
    most = int(re.search(r"T_STACK_BYTES (\d+)", header)[1])
    assert most == max(stated.values())
    usage = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.su"))
    frames = re.findall(r":(es_t_\w+)\t(\d+)\t", usage)
    assert len(frames) >= 3 * len(stated) == 24
    for function, size in frames:
        assert int(size) <= stated.get(function.rpartition("_row_")[2], most), function
