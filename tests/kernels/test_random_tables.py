"""The generated vectors, over seeded tables, on every target and with both compilers."""

import re

import pytest

from kernels import tables

# The compiler, the programs that it takes, and the arguments of `einsmith test`.
SETTINGS = {
    "gcc": ("gcc", [], []),
    "clang": ("clang", [], []),
    "portable": ("gcc", [], ["--target", "portable"]),
    "neon": ("gcc", ["aarch64-linux-gnu-gcc", "qemu-aarch64"], ["--target", "neon"]),
    "sanitized": ("gcc", [], ["--sanitize", "--target", "avx2"]),
}
EVERY_RUN = [("sanitized", "floats", 5)]
IN_CI = [
    *(("gcc", "mixed", 4), ("gcc", "anything", 4), ("gcc", "chains", 4), ("clang", "floats", 8)),
    *(("neon", "mixed", 4), ("neon", "anything", 4), ("sanitized", "anything", 6)),
]
WHOLE = [(s, kind, 6 if kind == "chains" else 14) for s in SETTINGS for kind in tables.KINDS]


@pytest.mark.parametrize(
    ("seed", "setting", "kind", "rows"),
    [
        *((1, *case) for case in EVERY_RUN),
        pytest.param(1, "portable", "anything", 6, marks=pytest.mark.ci),
        *(pytest.param(2, *case, marks=pytest.mark.ci) for case in IN_CI),
        *(pytest.param(3, *case, marks=pytest.mark.full) for case in WHOLE),
    ],
)
def test_vectors_pass(einsmith, need, request, seed, setting, kind, rows):
    compiler, programs, arguments = SETTINGS[setting]
    need(compiler, *programs)
    if "avx2" in arguments:
        request.getfixturevalue("on_x86")
    output = einsmith(
        "test", tables.table(kind, f"{seed} {setting}", rows), *arguments, CC=compiler
    )
    assert int(re.search(r"(\d+) passed, 0 failed", output)[1]) >= rows
