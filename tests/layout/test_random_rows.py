"""Seeded rows with index expressions, against the plain loops of `einsmith test`."""

import json
import random

import numpy as np
import pytest

TYPES = ["f32", "f32", "f64", "i32", "i8", "u16", "f16", "c64"]
FORMS = [
    "y[i,j] = x[{ij},{ij}]",
    "y[i,j] = x[{ik},{jk}] * w[k,j]",
    "y[i,j] = x[{ik},j] * w[{k},j] + b[{j}]",
    "y[i,j] += x[{ik},{jk}]",
    "y[i] = max(k,j: x[{ik},{j}])",
    "y[i,j] = mean(k: x[{ik},{j}])",
    "y[i,j] = x[{i},j] - x[i,{j}] * b[{ij}]",
    "y[{ij},{j}] = x[i,j]",
    "y[{ik},j] += x[i,{j}] * w[k,j]",
    "y[{i},{j}] = x[{i},k] * w[k,{j}]",
]


def subscript(draw, letters):
    terms = [f"{draw.choice([1, 1, 1, 2, 3, -1, -2])}*{x}" for x in letters]
    if draw.random() < 0.15:
        letter = letters[0]
        return " + ".join([*terms[1:], f"{draw.choice([1, 1, 2])}*at_{letter}[{letter}]"])
    return " + ".join([*terms, str(draw.randint(-3, 4))]).replace("+ -", "- ")


class Subscripts(dict):
    def __init__(self, draw):
        self.draw = draw

    def __missing__(self, letters):
        return subscript(self.draw, letters)


def inline(table):
    return "{ " + ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items()) + " }"


def row(draw, name):
    formula = draw.choice(FORMS).format_map(Subscripts(draw)).replace("+ -", "- ")
    dtype = draw.choice(TYPES[:3] if "mean" in formula or "max" in formula else TYPES)
    sizes = {x: draw.choice([1, 2, 3, 5, 8, 17, 40, "?"]) for x in "ijk" if x in formula}
    ranks = {"x": 2, "w": 2, "b": 1, "y": 1 + ("," in formula.partition("=")[0])}
    shapes = {}
    for operand in (x for x in ranks if f"{x}[" in formula):
        extents = [1, 4, 9, 20, 130, "n"] if "at_" not in formula else [130]
        shapes[operand] = draw.choices(extents, k=ranks[operand])
    if any("n" in shape for shape in shapes.values()):
        sizes["n"] = "?"
    types = dict.fromkeys(shapes, dtype)
    types |= {f"at_{x}": draw.choice(["i32", "i64", "i16"]) for x in "ijk" if f"at_{x}" in formula}
    fill = {x: draw.choice([0, 0, 3]) for x in shapes if x != "y"}
    keys = {"types": types, "sizes": sizes, "shapes": shapes, "fill": fill}
    lines = (f"{key} = {inline(value)}\n" for key, value in keys.items())
    return f'[kernel.{name}]\nformula = "{formula}"\n' + "".join(lines)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.full if n else pytest.mark.ci) for n in range(3)]
)
def test_random_rows_match_their_plain_loops(einsmith, target, tmp_path, seed):
    draw = random.Random(seed)
    table = "".join(row(draw, f"r{n}") for n in range(20))
    einsmith(tmp_path, "test", table, "-o", "out", "--target", "portable" if seed == 1 else target)


KNOWN = """
[kernel.constant_table]
formula = "y[t,d] = E[ids[t] + 5, d]"
types = { E = "f32", ids = "i32" }
sizes = { t = 7, d = 9 }
shapes = { E = [20, 9] }
constants = { E = "E.npy" }
[kernel.constant_indices]
formula = "y[ids[t], d] += x[t, d - 1]"
types = { x = "f32", ids = "i64" }
sizes = { t = 40, d = 9 }
shapes = { y = [20, 9] }
fill = { x = 1 }
constants = { ids = "ids.npy" }
[kernel.gathered_structure]
formula = "y[t] = S[ids[t] + 3, d] * x[d]"
types = { S = "f32", x = "f32", ids = "i32" }
sizes = { t = 7, d = 9 }
shapes = { S = [20, 9] }
structure = { S = "S.npy" }
[kernel.padded_structure]
formula = "y[t] = S[t + k - 2, d] * x[k,d]"
types = "f32"
sizes = { t = 22, k = 3, d = 9 }
shapes = { S = [20, 9] }
fill = { S = 0 }
structure = { S = "S.npy" }
"""


@pytest.mark.ci
def test_constants_and_structures_may_be_looked_up(einsmith, target, tmp_path):
    draw = np.random.default_rng(0)
    np.save(tmp_path / "E.npy", draw.integers(-5, 5, (20, 9)))
    np.save(tmp_path / "ids.npy", draw.integers(0, 20, 40))
    np.save(tmp_path / "S.npy", draw.choice([0, 0, 0, np.nan, 2], (20, 9)))
    einsmith(tmp_path, "test", KNOWN, "-o", "out", "--target", target)
