"""What compilers make of each vocabulary: its instructions, and its inner loops."""

import re

import pytest

from kernels.tables import row

NN, MATVEC = "mk,kn->mn", "mk,k->m"
PRODUCTS = {
    "ss": row("ss", NN, "i8,i8->i32", m=6, n=16, k=16),
    "us": row("us", NN, "u8,i8->i32", m=6, n=16, k=16),
    "uu": row("uu", MATVEC, "u8,u8->i32", m=4, k=64),
    "wide": row("wide", MATVEC, "i16,i16->i32", m=4, k=64),
    "f16": row("f16", MATVEC, "f16,f16->f32", m=4, k=64),
    "bf16": row("bf16", NN, "bf16,bf16->f32", m=6, n=16, k=16),
    "f32": row("f32", NN, m=4, n=16, k=8),
    "ragged": row("ragged", "i,i->i"),
}
EXPECTED = {
    "avxvnni": {"ss": "vpdpbusd", "us": "vpdpbusd", "uu": "vpdpbusd", "wide": "vpdpwssd"},
    "avx512bf16": {"ss": r"vpdpbusd\t%zmm", "wide": "vpdpwssd", "bf16": "vdpbf16ps"},
    "neon": {"f32": r"fmla\t.*\.s\[3\]", "uu": "uadalp", "wide": "smlal2"},
    "neonfp16": {"ss": "sdot", "us": "[su]dot", "uu": "udot", "f16": "fmlal2"},
    "sve": {"ss": r"sdot\tz", "ragged": r"st1b\tz"},
    "sve256": {"f32": r"fmla\tz", "uu": r"udot\tz"},
    "neon32": {"f32": r"vmla\.f32\tq", "wide": r"vmlal\.s16"},
    "cortex_m4f": {"f32": r"vfma\.f32", "ss": "sxtb16", "wide": "smlad"},
    "cortex_m55": {"f32": r"vfma\.f32\s+q\d, q\d, (r|[ifl][pr])", "ragged": "vstrbt"},
    "rvv": {"f32": r"vf(macc|madd)\.vf", "ss": "vw?m(acc|add)"},
    "simd128": {"f32": r"f32x4\.mul", "ss": "dot_i16x8_s"},
}
# A store of a vector register to the stack.
SPILLS = {
    "avx512vnni": r"mm\d+, -?\d*\(%r[sb]p\)",
    "neondot": r"\tst[rp]\tq.*\[sp",
    "sve256": r"\t(st[rp]\t[qz]|st1\w\t).*\[sp",
    "neon32": r"\tvst\w+(\.\d+)?\t.*\[sp",
    "cortex_m55": r"\tvst\w+(\.\d+)?\s.*\[sp",
    "rvv": r"\tvs\dr\.v",
}
MULTIPLY_ADD = re.compile(r"\t(fmla|fmad|[su]dot|vmla|vfm|vpdp|\{vex\})")


def marked(names, *quick):
    return [pytest.param(x, marks=() if x in quick else pytest.mark.ci) for x in names]


@pytest.mark.parametrize("target", marked(EXPECTED, "avxvnni"))
def test_a_kernel_uses_its_levels_instruction(assembly, target):
    text = assembly("".join(PRODUCTS[name] for name in EXPECTED[target]), target)
    for name, instruction in EXPECTED[target].items():
        body = re.search(rf"^t_{name}:.*?\.size\s+t_{name}\b", text, re.M | re.S)
        assert body, name
        assert re.search(instruction, body[0]), name


@pytest.mark.parametrize("target", marked(SPILLS))
def test_no_inner_loop_spills(assembly, target):
    rows = [row(f"s{n}", NN, m=n, n=n, k=n) for n in (15, 23, 64)]
    rows += [row("turned", "km,kn->mn", m=20, n=32, k=48), row("matvec", MATVEC)]
    rows += [row("doubles", NN, "f64", m=35, n=35, k=35)]
    rows += [row("bytes", "mk,nk->mn", "i8,i8->i32", m=32, n=64, k=128)]
    rows += [row("biased", "mk,nk->mn", "u8,i8->i32", m=32, n=64, k=128)]
    text = assembly("".join(rows), target)
    loops = re.finditer(r"^(\.L\w+):.*\n((?:[\t #].*\n)*?)\t[jbcl]\S*\s[^\n]*?\1$", text, re.M)
    inner = [loop[2] for loop in loops if len(MULTIPLY_ADD.findall(loop[2])) >= 4]
    assert len(inner) >= 6
    assert not [match[0] for loop in inner for match in re.finditer(SPILLS[target], loop)]
