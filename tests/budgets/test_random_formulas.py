"""Random formulas are right under each budget, and give the same bits under all of them."""

import ctypes
import random
from pathlib import Path

import numpy as np
import pytest

from einsmith.build import anywhere
from einsmith.build.library import sources
from einsmith.read.table import read_table
from formulas.calling import Passed, by_value, check
from formulas.rows import Row
from helpers import HEAD

VARIANTS = (
    ("portable", ""),
    ("avx2", ""),
    ("avx2", "max_stack = 700"),
    ("avx2", 'optimize = "size"'),
)


def loaded(folder, site, rows, keys):
    folder.mkdir()
    head = f"{HEAD}{keys}\n"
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


@pytest.fixture
def variants(tmp_path, site_at, avx2):
    return lambda rows: [
        loaded(tmp_path / str(n), site_at(place), rows, f"reproducible = true\n{keys}")
        for n, (place, keys) in enumerate(VARIANTS)
    ]


@pytest.mark.full
def test_every_plan_of_a_formula_gives_the_same_bits(variants):
    rows = [Row(5, number) for number in range(8)]
    libraries = variants(rows)
    for row in rows:
        compare(libraries, row)


class LongSums:
    """Rows of three operands, whose sums a small stack cuts into blocks."""

    def write(self, folder):
        sparse = np.random.default_rng(2).choice([0] * 7 + [1, -1, 0.37], (6, 300))
        np.save(folder / "D.npy", sparse)
        np.save(folder / "S.npy", np.where(sparse == 0.37, np.nan, sparse))
        return (Path(__file__).with_name("long_sums.toml")).read_text()


@pytest.mark.ci
def test_a_sum_that_is_cut_goes_on_in_order(variants):
    libraries, numbers = variants([LongSums()]), np.random.default_rng(1)
    for name in ("constant", "structure", "nested", "padded", "mean"):
        for share in (1, 0.05):
            shape = (3, 12000)
            given = (numbers.uniform(-1, 1, shape) * (numbers.random(shape) < share)).astype("f4")
            results = {given[-1].tobytes()}
            for library in libraries:
                arrays = given.copy()
                library[f"t_{name}"](*(ctypes.c_void_p(x.ctypes.data) for x in arrays))
                results.add(arrays[-1].tobytes())
            assert len(results) == 2, name
