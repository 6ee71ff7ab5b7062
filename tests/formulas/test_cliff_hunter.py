"""The rows of bench/cliffs/hunt.py: repeatable, valid, and equal in meaning to their steps."""

import os
import subprocess
import sys
from functools import reduce

import numpy as np
import pytest

from einsmith.harness import layout
from einsmith.model.formula import Access, Fold, Function, Literal, free_indices
from einsmith.paths import ROOT
from einsmith.read.table import read_table

CLIFFS = ROOT / "bench" / "cliffs"
sys.path.append(str(CLIFFS))

import everyday  # noqa: E402
from row import table  # noqa: E402

OPERATIONS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
OPERATIONS |= {"min": np.minimum, "max": np.maximum, "gt": np.greater}
REDUCTIONS = {"add": np.sum, "mean": np.mean, "min": np.min, "max": np.max}
FUNCTIONS = {"neg": np.negative, "conj": np.conj, "exp": np.exp}


def read(rows, folder):
    (folder / "t.toml").write_text(table("t", rows))
    return read_table(folder / "t.toml").by_name


class Interpreter:
    """Runs a kernel in f64. A value has an axis for each index, of extent 1 if it lacks that."""

    def __init__(self, kernel, row, arrays):
        self.kernel, self.arrays, self.letters = kernel, arrays, kernel.formula.indices
        self.sizes = layout.extents(kernel, row.extents)

    def run(self):
        for operand in self.kernel.operands:
            shape = tuple(layout.shape_of(operand, self.sizes))
            rng = np.random.default_rng(list(operand.name.encode()))
            values = self.arrays.setdefault(operand.name, rng.random(shape) + 0.5)
            assert np.shape(values) == shape, f"{self.kernel.name}: the shape of {operand.name}"
            self.arrays[operand.name] = np.array(values)
        for statement in self.kernel.formula.statements:
            array = self.arrays[statement.target.operand]
            *place, value = np.broadcast_arrays(
                *self.place(statement.target), self.value(statement.value)
            )
            if not place:
                array[...] = value.item() + (array if statement.accumulate else 0)
            elif statement.accumulate:
                np.add.at(array, tuple(place), value)
            else:
                array[tuple(place)] = value

    def index(self, x):
        if isinstance(x, Access):
            return (self.value(x) * 8).astype(int)
        return np.arange(self.sizes[x]).reshape([-1 if y == x else 1 for y in self.letters])

    def place(self, element):
        zero = np.zeros([1] * len(self.letters), int)
        return [
            sum((self.index(x) * n for x, n in s.terms), zero + s.offset)
            for s in element.subscripts
        ]

    def value(self, x):
        if isinstance(x, Literal):
            return np.full([1] * len(self.letters), x.value.real)
        if isinstance(x, Function):
            return FUNCTIONS[x.name](*map(self.value, x.arguments))
        if isinstance(x, Fold):
            return self.folded(x)
        array, place = self.arrays[x.operand], self.place(x)
        if not place:
            return np.full([1] * len(self.letters), array)
        clipped = [np.clip(p, 0, n - 1) for p, n in zip(place, array.shape, strict=True)]
        inside = reduce(np.logical_and, map(np.equal, place, clipped))
        return np.where(inside, array[tuple(clipped)], self.kernel.by_name[x.operand].fill or 0)

    def folded(self, fold):
        how, values = fold.arithmetic, list(map(self.value, fold.arguments))
        axes = tuple(map(self.letters.index, fold.summed))
        if (how.operation, how.reduction) == ("mul", "add") and axes:
            every = list(range(len(self.letters)))
            kept = sorted(map(self.letters.index, free_indices(fold)))
            factors = [y for value in values for y in (value, every)]
            total = np.einsum(*factors, kept, optimize=("greedy", 1 << 20))
            return np.expand_dims(total, [n for n in every if n not in kept])
        terms = reduce(OPERATIONS[how.operation], values).astype(float)
        return REDUCTIONS[how.reduction](terms, axis=axes, keepdims=True)


def test_a_seed_gives_the_same_rows_in_any_process():
    command = [sys.executable, CLIFFS / "hunt.py", "--seed", "5", "--rows", "60", "--draw-only"]
    printed = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert printed == table("everyday", [everyday.draw(5, n) for n in range(60)])
    assert printed != table("everyday", [everyday.draw(6, n) for n in range(60)])


@pytest.mark.parametrize("seed", range(3))
def test_rows_are_valid_and_their_steps_mean_the_same(seed, tmp_path):
    rows = [everyday.draw(seed, n, kind, scale=0) for n, kind in enumerate(everyday.KINDS)]
    kernels = read([*rows, *(x for row in rows for steps in row.recipes for x in steps)], tmp_path)
    compared = [(row, steps) for row in rows for steps in row.recipes]
    assert len(compared) >= 8
    for row, steps in compared:
        wanted, found = {}, {}
        Interpreter(kernels[row.name], row, wanted).run()
        for step in steps:
            Interpreter(kernels[step.name], row, found).run()
        for output in (x.name for x in kernels[row.name].operands if x.role == "output"):
            np.testing.assert_allclose(found[output], wanted[output], 1e-9, 1e-9, err_msg=row.line)
