"""Constants and structures as a user meets them: in tables, and in the files of a library."""

import re

import numpy as np
import pytest

from einsmith.build.anywhere import make_program, run_at
from helpers import STRICT_WARNINGS, einsmith, native_target, run, skip_without


def generated(folder, rows, *words):
    """The text of each C file, by name."""
    einsmith("generate", "-o", "out", *words, table=rows, cwd=folder)
    return {path.name: path.read_text() for path in (folder / "out").glob("*.c")}


def row(name, pattern, types, sizes, constant, more=""):
    listed = ", ".join(f"{x} = {size!r}" for x, size in sizes.items())
    return (
        f'[kernel.{name}]\npattern = "{pattern}"\ntypes = "{types}"\nsizes = {{ {listed} }}\n'
        f'constants = {{ a = "{constant}" }}\n{more}\n'
    )


def test_large_weights_are_stored_once_for_all_kernels_and_levels(tmp_path):
    np.save(tmp_path / "w.npy", np.random.default_rng(1).standard_normal((192, 400), np.float32))
    rows = row("many", "nk,mk->mn", "f32", {"m": "?", "n": 192, "k": 400}, "w.npy")
    rows += row("one", "nk,k->n", "f32", {"n": 192, "k": 400}, "w.npy")
    files = generated(tmp_path, rows, "--target", "x86-64")
    data = "".join(text for name, text in files.items() if "_data_" in name)
    assert re.findall(r"\[(\d+)\] = ", data) == [str(192 * 400 * 4 + 1)]
    assert "malloc" not in "".join(files.values())


def test_ones_cost_no_multiplication(tmp_path):
    np.save(tmp_path / "d.npy", np.eye(8, 9) - np.eye(8, 9, 1))
    rows = row("fast", "mk,kn->mn", "f64", {"m": 8, "k": 9, "n": 5}, "d.npy")
    rows += row("small", "mk,k->m", "f64", {"m": 8, "k": 9}, "d.npy", 'optimize = "size"')
    code = generated(tmp_path, rows, "--target", "portable")["t_portable_0.c"]
    sums = re.findall(r"(?m)^ *(?:double )?sum\w+ = [^;]*", code)
    assert any(" - " in line for line in sums)
    assert not [line for line in sums if "*" in line]


def test_the_code_for_a_large_operator_does_not_grow_with_it(tmp_path):
    random, lengths = np.random.default_rng(2), []
    for size in (1500, 6000):
        places = zip(np.repeat(range(size), 3), random.integers(0, size, 3 * size), strict=True)
        lines = [f"{i + 1} {j + 1} {random.random()}" for i, j in places]
        head = f"%%MatrixMarket matrix coordinate real general\n{size} {size} {len(lines)}\n"
        (tmp_path / "a.mtx").write_text(head + "\n".join(lines))
        rows = row("k", "mk,k->m", "f64", {"m": size, "k": size}, "a.mtx")
        files = generated(tmp_path, rows, "--target", "portable")
        assert len(files["t_data_0.c"]) < 50 * len(lines)
        lengths.append(files["t_portable_0.c"].count("\n"))
    assert lengths[0] == lengths[1] < 100


@pytest.mark.ci
def test_an_update_in_place_reads_every_row_before_it_writes_one(tmp_path):
    """The operator swaps two halves, so its rows cannot go in two register tiles."""
    np.save(tmp_path / "a.npy", 2 * np.roll(np.eye(128), 64, 1))
    rows = """[kernel.k]
formula = "P[i,l] = A[i,j] * P[j,k] * A[l,k]"
types = "f32"
sizes = { i = 128, j = "i", k = "i", l = "i" }
constants = { A = "a.npy" }
"""
    said = einsmith("test", "--target", native_target(), table=rows, cwd=tmp_path).stdout
    assert " 0 failed" in said


def awkward_constants(folder):
    """Rows whose data has every spelling: numbers, bits, and strings."""
    random, rows = np.random.default_rng(3), ""
    extremes = [np.finfo("f4").max, np.finfo("f4").smallest_subnormal, -0.0, 1 / 3]
    arrays = {
        "f32": np.resize(np.array(extremes, "f4"), 40),
        "f64": np.resize([np.inf, -np.inf, 5e-324, 0.1], 40),
        "i64": np.resize([-(2**63), 2**63 - 1, -1], 20),
        "i32": np.resize(np.array([-(2**31), 2**31 - 1], "i4"), 20),
        "c64": np.array([1 + 2j, -3j, 0.1], "c8"),
        "f16": random.standard_normal(34000).astype("f2"),
        "i8": random.integers(-128, 128, 66000).astype("i1"),
    }
    for dtype, values in arrays.items():
        np.save(folder / f"{dtype}.npy", values)
        rows += row(f"copy_{dtype}", "i->i", dtype, {"i": len(values)}, f"{dtype}.npy")
    return rows


@pytest.mark.ci
@pytest.mark.parametrize("place", ["sse2", "powerpc", "tcc"])
def test_data_keeps_its_bits(place, site_at, tmp_path):
    site = site_at(place)
    targets = [word for target in site.targets for word in ("--target", target.name)]
    files = generated(tmp_path, awkward_constants(tmp_path), *targets)
    checks = []
    for path in sorted(tmp_path.glob("*.npy")):
        values = np.load(path)
        bits = values.view(f"u{values.real.itemsize}")
        total = int((bits.astype("u8") * np.arange(1, len(bits) + 1, dtype="u8")).sum())
        checks.append(f"CHECK({path.stem}, uint{8 * bits.itemsize}_t, {len(bits)}, {total}u)")
    (tmp_path / "main.c").write_text(
        '#include "t.h"\n#include <stdlib.h>\n#include <string.h>\n'
        "#define CHECK(name, type, count, total) { void *out = malloc(count * sizeof(type)); "
        "uint64_t sum = 0; t_copy_##name(out); for (uint64_t i = 0; i < count; i++) { type x; "
        "memcpy(&x, (char *)out + i * sizeof x, sizeof x); sum += x * (i + 1); } "
        "if (sum != total) return __LINE__; }\nint main(void) {\n" + "\n".join(checks) + "\n}\n"
    )
    sources = [tmp_path / "main.c", *(tmp_path / "out" / name for name in files)]
    program = make_program(site, sources, tmp_path / "p", [f"-I{tmp_path / 'out'}"])
    assert run_at(site, program)[0] == 0


@pytest.mark.ci
@pytest.mark.parametrize("compiler", [["gcc", "-std=c11"], ["clang++", "-std=c++17", "-xc++"]])
def test_an_amalgam_with_data_compiles_cleanly(compiler, tmp_path):
    skip_without(compiler[0])
    generated(tmp_path, awkward_constants(tmp_path), "--amalgamate")
    run(*compiler, *STRICT_WARNINGS, "-fsyntax-only", tmp_path / "out" / "t.c")
