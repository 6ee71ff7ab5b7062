"""Seeded tables of every kind of row that takes stack in its own way."""

import random

import numpy as np
import tomlkit

from formulas.rows import Row
from helpers import HEAD
from kernels import tables
from quantised.layers import layers

PAIRS = [
    *(("f32", "f32", "f32"), ("f32", "f32", "f32"), ("f64", "f64", "f64"), ("i16", "u8", "i32")),
    *(("u8", "i8", "i32"), ("f16", "f32", "f32"), ("bf16", "bf16", "f32"), ("i64", "i32", "i64")),
    *(("c64", "c64", "c64"), ("f64", "c128", "c128"), ("i8", "i8", "i8"), ("u8", "u8", "i32")),
]


def _product(rng):
    """A row of two inputs, and the letters of each operand."""
    pattern = rng.choice([p for p in tables.PRODUCTS + tables.MAPS if "->" in p and "ii" not in p])
    letters = dict(zip("ABY", pattern.replace("->", ",").split(","), strict=True))
    uses = {name: f"{name}[{','.join(own)}]" for name, own in letters.items()}
    used = dict.fromkeys("".join(letters.values()))
    pool = tables.MEDIUM if len(used) < 4 else [*tables.SMALL, 15, 17]
    row = {
        "formula": "{Y} {} {A} * {B}".format(rng.choice(["=", "=", "+="]), **uses),
        "types": dict(zip("ABY", rng.choice(PAIRS), strict=True)),
        "sizes": {x: rng.choice(pool) if rng.random() < 0.75 else "?" for x in used},
    }
    return row, letters


def _strided(rng, folder, name):
    row, letters = _product(rng)
    chosen = [x for x in rng.sample("ABY", rng.randint(1, 3)) if letters[x]]
    row["strides"] = {
        x: dict.fromkeys(letters[x][: rng.randint(1, len(letters[x]))], "?") for x in chosen
    }
    return row


def _known(rng, folder, name):
    """One input is a constant, or has a structure."""
    row, letters = _product(rng)
    operand = rng.choice([x for x in "AB" if letters[x]])
    row["sizes"] |= {x: rng.choice([3, 5, 8, 9, 17, 24]) for x in letters[operand]}
    numbers = np.random.default_rng(rng.getrandbits(32))
    shape = [row["sizes"][x] for x in letters[operand]]
    values = numbers.integers(1, 9, shape) * (numbers.random(shape) < rng.choice([0.1, 0.4, 1]))
    np.save(folder / f"{name}.npy", values)
    return row | {rng.choice(["constants", "structure"]): {operand: f"{name}.npy"}}


def _windows(rng, folder, name):
    """A padded convolution."""
    taps, step, pad = rng.choice([2, 3, 3, 5]), rng.choice([1, 1, 2]), rng.choice([1, 1, 2, 4])
    formula, letters, shape = rng.choice(
        [
            ("Y[i] = A[{0}*i + p - {1}] * B[p]", "i", [70]),
            ("Y[i,k] = A[{0}*i + p - {1}, k] * B[p,k]", "ik", [20, "k"]),
            ("Y[k,i] = A[c, {0}*i + p - {1}] * B[k,c,p]", "ikc", ["c", 37]),
            ("Y[i,j] = A[{0}*i + p - {1}, {0}*j + q - {1}] * B[p,q]", "ijq", [19, 33]),
            (
                "Y[i,j,k] = A[{0}*i + p - {1}, {0}*j + q - {1}, c] * B[p,q,c,k]",
                "ijqck",
                [9, 9, "c"],
            ),
        ]
    )
    sizes = {x: taps if x == "q" else rng.choice(tables.MEDIUM) for x in letters}
    return {
        "formula": formula.format(step, pad),
        "types": dict(zip("ABY", rng.choice(PAIRS), strict=True)),
        "sizes": sizes | {"p": taps} | ({"i": "?"} if rng.random() < 0.25 else {}),
        "shapes": {"A": shape},
        "fill": {"A": 0},
    }


DRAWN = {"strided": _strided, "known": _known, "windows": _windows}
KINDS = [*tables.KINDS, *DRAWN, "formulas", "layers"]


def table(kind, seed, count, folder):
    """The text of a library named t. Its rows' files are saved in `folder`."""
    if kind in tables.KINDS:
        return tables.table(kind, seed, count)
    if kind == "formulas":
        return HEAD + "".join(Row(seed, n).write(folder) for n in range(count))
    if kind == "layers":
        rows = layers(folder, seed, count)
    else:
        rng = random.Random(f"{kind} {seed}")
        rows = {f"k{n}": DRAWN[kind](rng, folder, f"k{n}") for n in range(count)}
    return tomlkit.dumps({"library": {"name": "t"}, "kernel": rows})
