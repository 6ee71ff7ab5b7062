"""Seeded rows that run over a batch `n` of small items."""

import random
import re

import numpy as np
import tomlkit

FLOATS = ["f32", "f32", "f64"]
NUMBERS = [*FLOATS, "i32", "i16", "u8", "i64", "c64", "c128", "f16", "bf16"]
# The dtypes of the inputs and of the outputs.
CONVERSIONS = [
    *(("u8", "f32"), ("i16", "f32"), ("f16", "f32"), ("f32", "bf16"), ("f32", "f64")),
    *(("i8", "i32"), ("i32", "i8"), ("f64", "f32"), ("u16", "f64"), ("f32", "i32")),
]
# Outputs are y and z. Only the last axis of an operand can have a literal subscript.
LINEAR = [
    "y[n,i] = x[i,n]",
    "y[i,n] = x[n,i]",
    "y[i,m,n] = x[m,n,i]",
    "y[n,j,i] = x[n,i,j]",
    "y[n] = x[n,i] * w[i]",
    "y[n] = x[n,i] * x[n,i]",
    "y[n,i] = w[i,j] * x[n,j] + v[i]",
    "y[n,i,k] += x[n,i,j] * v[n,j,k]",
    "y[n,i] = x[n,i] * v[n] - w[i]",
    "y[m,n] = (x[m,i] - v[n,i]) * (x[m,i] - v[n,i])",
    "y[n] = x[2*n+i] * w[i]",
    "y[m,n] = x[2*m+i,3*n+j]",
    "y[2*n] = x[n]; y[2*n+1] = -v[n]",
    "y[n,i+j] += x[n,i] * v[n,j]",
    "y[n,0] = x[n,1] * v[n,2] - x[n,2] * v[n,1]; y[n,2] = x[n,0] + 3",
    "y[n,i] = x[n,i,j] * y[n,j]",
    "let t[n,i] = x[n,i,j] * v[n,j]; y[n,i] -= t[n,i]; z[n] = t[n,i] * y[n,i]",
    "let t[n,i,j] = x[n,k,i] * w[k,j]; y[n] = t[n,0,0] * t[n,1,1] - t[n,0,1] * t[n,1,0]",
    "y[n,i] = a * x[n,i] * x[n,i] + b * y[n,i]",
    "y[n] = a * y[n] + x[n]; z[n] = b * z[n] - a * y[n] * y[n]",
    "y[n,i] = K[i,j] * x[n,j]",
    "let t[n,i] = K[i,j] * x[n,j]; y[n,i] = t[n,i] * t[n,i] + K[i,k] * t[n,k]",
    "y[n,i] = S[i,j] * x[n,j] + v[n]",
    "y[n,i,l] = x[n,i,j] * y[n,j,k] * x[n,l,k]",
    "y[n] = T[ids[n]]",
    "y[n] = x[n,i] * T[ids[n,i]]",
    "y[n] = x[i,n] * T[ids[i,n]] + T[ids[i,n]+1]",
    "y[n,j] = w[i] * T[ids[n,i],j]",
    "y[ids[n,i]] += x[n,i] * v[n]",
    "y[ids[n],j] = x[n,j] * x[n,j] + v[n]",
    "let t[n,i] = x[n,i,j] * T[ids[n,j]]; y[at[n,i,j]] += t[n,i] * t[n,j]",
]
ORDERED = [
    "y[n] = max(i: x[n,i])",
    "y[m,n] = min(i,j: x[2*m+i,2*n+j])",
    "y[n,i] = clamp(add(j: w[i,j] * x[n,j]), 0, 100)",
    "y[n] = mean(i: x[n,i])",
    "y[n] = gt(x[n,0], x[n,1]) * v[n] + lt(v[n], 2)",
    "y[n,i] = x[n,i] / v[n]",
]
REAL = [
    "y[n,i] = softmax(i: x[n,i])",
    "let r[n] = 1 / x[n,0]; y[n,i] = r[n] * v[n,i] + exp(-r[n] * r[n])",
    "y[n,i,k] = x[n,j,i] * w[n,j,k] / v[n,j]",
    "y[n] = x[n,i] * v[n,i] / 3",
]


def row(rng, folder, name):
    formula = rng.choice(LINEAR + ORDERED + REAL)
    words = set(re.findall(r"\w+", formula))
    pool = FLOATS if formula in REAL else [x for x in NUMBERS if formula in LINEAR or x[0] != "c"]
    given = made = rng.choice(pool)
    if formula not in REAL and rng.random() < 0.3:
        given, made = rng.choice(CONVERSIONS)
    types = dict.fromkeys("xvwKST", given) | dict.fromkeys("yz", made)
    types |= dict.fromkeys(("ids", "at"), rng.choice(["i32", "i32", "u8", "i64", "u16"]))
    longest = 4 if {"l", "k"} & words else 9
    sizes = {x: rng.randint(2, rng.choice([3, 4, longest])) for x in "ijkl"}
    if "y[n,j" in formula.partition("=")[2] or "K[i,k]" in formula or "t[n,j]" in formula:
        sizes = dict.fromkeys(sizes, sizes["i"])
    sizes |= {"n": rng.choice(["?", "?", 32, 33, 70, 131]), "m": rng.choice([2, 5, 7, "?"])}
    found = {
        "formula": formula,
        "types": {x: dtype for x, dtype in types.items() if x in words},
        "sizes": {x: size for x, size in sizes.items() if x in words},
    }
    for operand, key in (("K", "constants"), ("S", "structure")):
        if operand in words:
            numbers = [0, 0, 0, 1, 2, *([] if given[0] == "u" else [-1])]
            numbers += [np.nan] * (key == "structure")
            values = [rng.choices(numbers, k=sizes["j"]) for _ in range(sizes["i"])]
            np.save(folder / f"{name}.npy", np.array(values, float))
            found[key] = {operand: f"{name}.npy"}
    shapes = {
        operand: [rng.choice([11, 300]), *["j"] * bool(axis)]
        for operand, axis in re.findall(r"(\w)\[(?:ids|at)\[[\w,]+\](,j)?", formula)
    }
    if "2*" in formula:
        found["sizes"] = {x: 37 if size == "?" else size for x, size in found["sizes"].items()}
    if "x[n,i]" in formula and rng.random() < 0.2:
        found["strides"] = {"x": {"n": rng.choice(["?", 12])}}
    if "y[n,i,l]" in formula and rng.random() < 0.5:
        found["symmetric"] = ["y"]
    return found | ({"shapes": shapes} if shapes else {})


def table(seed, count, folder):
    """The text of a library named t. Its rows' files are saved in `folder`."""
    rng = random.Random(f"items {seed}")
    rows = {f"k{n}": row(rng, folder, f"k{n}") for n in range(count)}
    return tomlkit.dumps({"library": {"name": "t"}, "kernel": rows})
