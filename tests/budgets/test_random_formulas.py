"""Random formulas are right under each budget, and give the same bits under all of them."""

import ctypes
import random

import numpy as np
import pytest

from einsmith.build import anywhere
from einsmith.build.library import sources
from einsmith.read.table import read_table
from formulas.calling import Passed, by_value, check
from formulas.rows import Row

VARIANTS = (
    ("portable", ""),
    ("avx2", ""),
    ("avx2", "max_stack = 700"),
    ("avx2", 'optimize = "size"'),
)


def loaded(folder, site, rows, keys):
    folder.mkdir()
    head = f'[library]\nname = "t"\n{keys}\n'
    (folder / "t.toml").write_text("\n".join([head, *(row.write(folder) for row in rows)]))
    files = sources(read_table(folder / "t.toml"), site.targets[-1:], None)
    for name, text in files.items():
        (folder / name).write_bytes(text)
    kernels = [folder / name for name in files if name.endswith(".c") and "_check" not in name]
    flags = ["-O1", "-shared", "-fPIC"]
    return ctypes.CDLL(str(anywhere.make_program(site, kernels, folder / "t.so", flags)))


def outputs(library, row, sizes, seed):
    """Their bytes, on data that rounds, and has zeros of both signs."""
    numbers, passed, arguments = np.random.default_rng(seed), [], []
    for operand in row.parameters:
        shape = [sizes[row.leaders[kind]] for kind in operand.kinds]
        real, imaginary = numbers.uniform(-3, 3, (2, *shape))
        real = real * (numbers.random(shape) < (0.9, 0.1)[seed % 2])
        values = np.asarray(real + 1j * imaginary if operand.dtype[0] == "c" else real)
        values = values if operand.dtype[0] in "fcb" else np.asarray(abs(values).astype(int))
        if operand.role == "scalar":
            arguments.append(by_value(values, operand.dtype))
            continue
        passed.append(Passed(operand, shape, random.Random(seed)))
        passed[-1].put(values)
        arguments.append(ctypes.c_void_p(passed[-1].array.ctypes.data))
    extents = [sizes[x] for x in row.size_arguments] + [s for x in passed for s in x.arguments]
    library[f"t_{row.name}"](*arguments, *map(ctypes.c_size_t, extents))
    return [x.array.tobytes() for x in passed if x.operand.role == "output"]


def compare(libraries, row):
    for library in libraries:
        check(library, row)
    for seed in range(4):
        sizes = row.draw_sizes()
        first, *others = (outputs(library, row, sizes, seed) for library in libraries)
        assert [x == first for x in others] == [True] * len(others), f"at {sizes}"


@pytest.mark.ci
def test_every_plan_of_a_formula_gives_the_same_bits(tmp_path, site_at):
    site = site_at("avx2")
    if site.runner or not anywhere.on_this_cpu(site.targets[-1:], site.toolchain):
        pytest.skip("this CPU lacks AVX2")
    rows = [Row(5, number) for number in range(8)]
    libraries = [
        loaded(tmp_path / str(n), site_at(place), rows, f"reproducible = true\n{keys}")
        for n, (place, keys) in enumerate(VARIANTS)
    ]
    for row in rows:
        compare(libraries, row)
