"""Seeded rows in which a view is apt to start outside its operand."""

import random

import numpy as np

from formulas.rows import inline

FORMS = [
    "y[i,j] = x[{i},{j}]",
    "y[i,j] = x[{ij},{ij}]",
    "y[i,j] = x[{ik},{jk}] * w[k,j]",
    "y[i,j] = x[{ik},{j}] * w[{k},{j}] + b[{j}]",
    "y[i,j] = x[{i},{k}] * w[{k},{j}]",
    "y[i,j] = x[{ik},c] * w[k,c,j] + b[{j}]",
    "y[i,j] = x[{i},{k}] * w[j,k]",
    "y[i,j] += x[{ik},{jk}]",
    "y[i] = max(k,j: x[{ik},{j}])",
    "y[{ij},{j}] = x[i,j]",
    "y[{ik},j] += x[i,{j}] * w[k,j]",
    "y[{i},{j}] = x[{i},k] * w[k,{j}]",
    "let t[i,k] = x[{i},{k}] * b[{k}]; y[i,j] = t[i,k] * w[k,j] + add(k: t[i,k])",
    "y[i,j] = x[{i},k] * w[k,c] * b[{c},{j}]",
]
TYPES = [("f32", "f32")] * 3 + [("i8", "i32")] * 3 + [("f64",) * 2, ("f16",) * 2, ("c64",) * 2]
INDEX_SHARE = 0.1


class _Subscripts(dict):
    def __init__(self, draw):
        self.draw = draw

    def __missing__(self, letters):
        draw = self.draw
        terms = [f"{draw.choice([1, 1, 1, 1, 2, -1])}*{x}" for x in letters]
        if draw.random() < INDEX_SHARE:
            terms[0] = f"at_{letters[0]}[{letters[0]}]"
        return " + ".join([*terms, str(draw.choice([0, 0, -1, -1, -3, 2, 7, 25, -25]))])


def _row(draw, name, folder):
    form = draw.choice(FORMS)
    formula = form.format_map(_Subscripts(draw)).replace("+ -", "- ")
    letters = [x for x in "ijkc" if x in form.replace("let", "")]
    sizes = {x: draw.choice([1, 2, 3, 5, 8, 17, 40, 300 * (x == "i") or 4, "?"]) for x in letters}
    narrow, wide = draw.choice(TYPES[:-1] if "max" in form else TYPES)
    types, shapes, keys = {}, {}, {}
    for operand in (x for x in "xwby" if f"{x}[" in form):
        types[operand] = narrow if operand in "xw" else wide
        subscripts = form.partition(f"{operand}[")[2].partition("]")[0].split(",")
        extents = [130] if "at_" in formula else [0, 1, 4, 4, 9, 9, 20, 20, 330, "n", "n"]
        shapes[operand] = [draw.choice(extents) if "{" in x else x for x in subscripts]
    if any("n" in shape for shape in shapes.values()):
        sizes["n"] = "?"
    weights = [sizes.get(x, x) for x in shapes.get("w", ["?"])]
    if "?" not in weights and 0 not in weights and draw.random() < 0.6:
        numbers = np.random.default_rng(draw.randrange(1 << 32))
        kept = numbers.random(weights) < draw.choice([0.05, 0.3, 1, 1])
        np.save(folder / f"{name}.npy", np.where(kept, numbers.integers(1, 4, weights), 0))
        keys["constants"] = {"w": f"{name}.npy"}
    if draw.random() < 0.2:
        keys["strides"] = {"x": {"0": "?"}}
    keys |= {
        "types": types | {f"at_{x}": "i32" for x in letters if f"at_{x}" in formula},
        "sizes": sizes,
        "shapes": shapes,
        "fill": {x: draw.choice([0, 0, 3]) for x in shapes if x != "y"},
        "threads": draw.random() < 0.1,
        "optimize": draw.choice(["speed"] * 6 + ["size"]),
        "reproducible": draw.random() < 0.1,
    }
    lines = (f"{key} = {inline(value)}\n" for key, value in keys.items())
    return f'[kernel.{name}]\nformula = "{formula}"\n' + "".join(lines)


def rows(folder, seed, count):
    """Their text. Their constants are saved in `folder`."""
    return "".join(_row(random.Random(f"{seed} {n}"), f"r{n}", folder) for n in range(count))
