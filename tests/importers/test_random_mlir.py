"""Seeded random bodies, full of constants, give what NumPy gives with every operation rounded."""

import re

import numpy as np
import pytest

from importers.harness import DTYPES, built, pointers, table_of

FLOATS, INTEGERS = ("f16", "bf16", "f32", "f64"), ("i8", "i16", "i32")
COUNT = 19  # elements
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-6, "f64": 1e-14}
OPERATIONS = {
    "float": {
        "addf": np.add,
        "subf": np.subtract,
        "mulf": np.multiply,
        "divf": np.divide,
        "maximumf": np.maximum,
    },
    "integer": {"addi": np.add, "subi": np.subtract, "muli": np.multiply, "minsi": np.minimum},
}


class Function:
    """One linalg.generic, whose body is a random tree. A value is its name and its elements."""

    def __init__(self, seed):
        self.random, self.name = np.random.default_rng(seed), f"f{seed}"
        self.arguments, self.ins, self.before, self.body = {}, {}, [], []
        self.dtype = self.choice(FLOATS + FLOATS[:2] + INTEGERS)
        self.result, self.wanted = self.operation(self.dtype, self.choice([1, 2, 2, 3]), False)

    def choice(self, items):
        return items[self.random.integers(len(items))]

    def numbers(self, dtype, count):
        """Their text and their values. No float is exact, and none is near 0."""
        signs = self.random.choice([-1, 1], count)
        drawn = signs * (self.random.integers(5, 40, count) * 10 + 3)
        drawn = drawn / 100 if dtype in FLOATS else drawn // 4
        return list(map(str, drawn)), drawn.astype(DTYPES[dtype])

    def step(self, text, values):
        self.body.append(f"%v{len(self.body)} = arith.{text}")
        return f"%v{len(self.body) - 1}", values

    def leaf(self, dtype, constant):
        kind = self.choice(["scalar", "splat", "list"]) if constant else "argument"
        texts, values = self.numbers(dtype, 1 if kind in ("scalar", "splat") else COUNT)
        if kind == "scalar":
            return self.step(f"constant {texts[0]} : {dtype}", values)
        name = f"%t{len(self.ins)}"
        self.ins[name] = dtype
        if kind == "argument":
            self.arguments[name] = values
        else:
            listed = texts[0] if kind == "splat" else f"[{', '.join(texts)}]"
            self.before.append(f"{name} = arith.constant dense<{listed}> : {tensor(dtype)}")
        return f"{name}e", values

    def value(self, dtype, depth, constant):
        kind = self.choice(["operation", "operation", "conversion"]) if depth else "leaf"
        if kind == "operation":
            return self.operation(dtype, depth, constant)
        source = self.choice(FLOATS + INTEGERS) if self.choice([0, 1]) or depth else dtype
        if source == dtype or not (name := conversion(source, dtype)):
            return self.leaf(dtype, constant)
        # A float that is computed might not fit an integer.
        x, values = self.value(source, max(depth - 1, 0) * (name != "fptosi"), constant)
        return self.step(f"{name} {x} : {source} to {dtype}", values.astype(DTYPES[dtype]))

    def operation(self, dtype, depth, constant):
        name, function = self.choice(
            [*OPERATIONS["float" if dtype in FLOATS else "integer"].items()]
        )
        sides = [constant, constant or self.choice([False, True, True])]
        (a, x), (b, y) = (self.value(dtype, depth - 1, c) for c in self.random.permutation(sides))
        with np.errstate(all="ignore"):
            return self.step(f"{name} {a}, {b} : {dtype}", function(x, y))

    def __str__(self):
        out, count = tensor(self.dtype), len(self.ins) + 1
        arguments = ", ".join(f"{x}: {tensor(self.ins[x])}" for x in self.arguments)
        elements = ", ".join(f"{x}e: {dtype}" for x, dtype in self.ins.items())
        lines = [
            f"func.func @{self.name}({arguments}) -> {out} {{",
            *self.before,
            f"%empty = tensor.empty() : {out}",
            f"%all = linalg.generic {{indexing_maps = [{', '.join(['#each'] * count)}],",
            'iterator_types = ["parallel"]}',
            f"ins({', '.join(self.ins)} : {', '.join(map(tensor, self.ins.values()))})",
            f"outs(%empty : {out}) {{",
            f"^bb0({elements}, %old: {self.dtype}):",
            *self.body,
            f"linalg.yield {self.result} : {self.dtype}",
            f"}} -> {out}",
            f"return %all : {out}",
            "}\n",
        ]
        return "\n".join(lines)


def tensor(dtype):
    return f"tensor<{COUNT}x{dtype}>"


def conversion(source, target):
    if (source in FLOATS) != (target in FLOATS):
        return "fptosi" if source in FLOATS else "sitofp"
    old, new = (np.dtype(DTYPES[x]).itemsize for x in (source, target))
    stem = "ext" if old < new else "trunc"
    return old != new and stem + ("f" if source in FLOATS else "si" if old < new else "i")


def is_right(function, got):
    """The same bits, unless sums and products of f32 or f64 may have been fused or reordered."""
    got, want = got.astype("f8"), function.wanted.astype("f8")
    wide = re.findall(r"(?:add|sub|mul|div)f .* (f32|f64)$", "\n".join(function.body), re.MULTILINE)
    if len(wide) < 2:
        return np.array_equal(got, want, equal_nan=True)
    tolerance = max(TOLERANCES.get(x, 0) for x in (*wide, function.dtype))
    return np.allclose(got, want, tolerance, 100 * TOLERANCES[min(wide)], equal_nan=True)


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(30), marks=pytest.mark.ci),
        pytest.param(range(30, 180), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_random_bodies(seeds, tmp_path):
    functions = list(map(Function, seeds))
    table_of(tmp_path, "mlir", "#each = affine_map<(i) -> (i)>\n" + "".join(map(str, functions)))
    library, table, wrong = built(tmp_path / "nav.toml"), (tmp_path / "nav.toml").read_text(), []
    for function in functions:
        comment = re.search(rf"# (.*)\n\[kernel\.{function.name}\]", table)[1]
        inputs = [function.arguments[name] for name in re.findall(r"%\w+", comment)]
        got = np.zeros(COUNT, DTYPES[function.dtype])
        getattr(library, f"nav_{function.name}")(*pointers([*inputs, got]))
        if not is_right(function, got):
            wrong.append(function.name)
    assert wrong == []
