"""Rows with index expressions, each with what NumPy makes of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Case:
    formula: str
    sizes: dict[str, int]
    arrays: dict[str, tuple[int, ...]]  # the shape of each argument, with the output last
    expected: Callable[..., np.ndarray]  # of the arrays in order
    keys: str = ""
    free: str = ""  # the sizes that are given at run time, in the signature's order
    indices: dict[str, int] = field(default_factory=dict)  # index operands, and their bounds
    dtype: str = "f32"

    def row(self, name):
        sizes = {x: "?" if x in self.free.split() else n for x, n in self.sizes.items()}
        types = {x: "i32" if x in self.indices else self.dtype for x in self.arrays}
        tables = (
            ", ".join(f"{key} = {json.dumps(value)}" for key, value in table.items())
            for table in (types, sizes)
        )
        return '[kernel.{}]\nformula = "{}"\ntypes = {{ {} }}\nsizes = {{ {} }}\n{}\n'.format(
            name, self.formula, *tables, self.keys
        )


def windows(image, rows, columns, size, stride=1, dilation=1, pad=1, fill=0):
    """[y, x, r, s, c] of an image [h, w, c]."""
    padded = np.pad(image, [(pad, 99), (pad, 99), (0, 0)], constant_values=fill)
    y, x, r, s = np.ogrid[:rows, :columns, :size, :size]
    return padded[stride * y + dilation * r, stride * x + dilation * s]


def convolution(side, c, o, size, stride=1, dilation=1, pad=1, free="", dtype="f32"):
    out = (side + 2 * pad - dilation * (size - 1) - 1) // stride + 1
    place = f"{stride}*y + {dilation}*r - {pad}, {stride}*x + {dilation}*s - {pad}"
    shape = '"h", "w"' if free else f"{side}, {side}"
    return Case(
        f"Y[y,x,o] = X[{place}, c] * W[r,s,c,o] + b[o]",
        {"y": out, "x": out, "r": size, "s": size, "c": c, "o": o}
        | ({"h": side, "w": side} if free else {}),
        {"X": (side, side, c), "W": (size, size, c, o), "b": (o,), "Y": (out, out, o)},
        lambda image, weights, bias, _: (
            np.tensordot(windows(image, out, out, size, stride, dilation, pad), weights, 3) + bias
        ),
        f"shapes = {{ X = [{shape}, {c}] }}\nfill = {{ X = 0 }}",
        free,
        dtype=dtype,
    )


def depthwise(side, c, stride):
    out = (side - 1) // stride + 1
    return Case(
        f"Y[y,x,c] = X[{stride}*y + r - 1, {stride}*x + s - 1, c] * W[r,s,c]",
        {"y": out, "x": out, "r": 3, "s": 3, "c": c},
        {"X": (side, side, c), "W": (3, 3, c), "Y": (out, out, c)},
        lambda image, weights, _: (windows(image, out, out, 3, stride) * weights).sum((2, 3)),
        f"shapes = {{ X = [{side}, {side}, {c}] }}\nfill = {{ X = 0 }}",
    )


def scattered(out, places, values):
    np.add.at(out, places, values)
    return out


def assigned(out, places, values):
    for place, value in zip(places, values, strict=True):
        out[place] = value
    return out


def stencil(u, _):
    p = np.pad(u, 1, constant_values=2)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u


def batch(ia, a, ib, b, ic, c):
    return scattered(c, ic, np.einsum("skm,snk->snm", a[ia], b[ib]))


QUICK = {
    "pad": Case(
        "y[i,j] = x[i-2, j-1]",
        {"i": 8, "j": 21},
        {"x": (5, 17), "y": (8, 21)},
        lambda x, _: np.pad(x, [(2, 1), (1, 3)], constant_values=7),
        "shapes = { x = [5, 17] }\nfill = { x = 7 }",
        dtype="i8",
    ),
    "pad_any": Case(
        "y[i] = x[i-3]",
        {"i": 30, "n": 20},
        {"x": (20,), "y": (30,)},
        lambda x, _: np.pad(x, (3, 7), constant_values=-1),
        'shapes = { x = ["n"] }\nfill = { x = -1 }',
        free="i n",
    ),
    "flip": Case(
        "y[i] = x[20 - 2*i]",
        {"i": 13},
        {"x": (19,), "y": (13,)},
        lambda x, _: np.pad(x, (4, 2))[::-2],
        "shapes = { x = [19] }\nfill = { x = 0 }",
    ),
    "space_to_batch": Case(
        "y[p,q,h,w,c] = x[2*h + p - 1, 2*w + q, c]",
        {"p": 2, "q": 2, "h": 3, "w": 4, "c": 5},
        {"x": (5, 7, 5), "y": (2, 2, 3, 4, 5)},
        lambda x, _: (
            np.pad(x, [(1, 0), (0, 1), (0, 0)]).reshape(3, 2, 4, 2, 5).transpose(1, 3, 0, 2, 4)
        ),
        "shapes = { x = [5, 7, 5] }\nfill = { x = 0 }",
    ),
    "batch_to_space": Case(
        "y[2*h + p - 1, 2*w + q, c] = x[p,q,h,w,c]",
        {"p": 2, "q": 2, "h": 3, "w": 4, "c": 5},
        {"x": (2, 2, 3, 4, 5), "y": (5, 7, 5)},
        lambda x, _: x.transpose(2, 0, 3, 1, 4).reshape(6, 8, 5)[1:, :7],
        "shapes = { y = [5, 7, 5] }",
    ),
    "conv": convolution(6, 3, 8, 3),
    "max_pool": Case(
        "Y[y,x,c] = max(r,s: X[2*y + r - 1, 2*x + s - 1, c])",
        {"y": 4, "x": 4, "r": 3, "s": 3, "c": 8},
        {"X": (7, 7, 8), "Y": (4, 4, 8)},
        lambda image, _: windows(image, 4, 4, 3, 2, fill=-np.inf).max((2, 3)),
        "shapes = { X = [7, 7, 8] }\nfill = { X = -inf }",
    ),
    "gather": Case(
        "y[t,d] = E[ids[t], d]",
        {"t": 9, "d": 19},
        {"E": (11, 19), "ids": (9,), "y": (9, 19)},
        lambda table, ids, _: table[ids],
        "shapes = { E = [11, 19] }",
        free="t",
        indices={"ids": 11},
    ),
    "bag": Case(
        "y[b,d] = mean(t: E[ids[b,t], d])",
        {"b": 3, "t": 4, "d": 16},
        {"E": (11, 16), "ids": (3, 4), "y": (3, 16)},
        lambda table, ids, _: table[ids].mean(1),
        "shapes = { E = [11, 16] }",
        indices={"ids": 11},
    ),
    "last_stays": Case(
        "y[ids[t], d] = x[t,d]",
        {"t": 12, "d": 5},
        {"ids": (12,), "x": (12, 5), "y": (4, 5)},
        lambda ids, x, y: assigned(y, ids, x),
        "shapes = { y = [4, 5] }",
        indices={"ids": 4},
    ),
    "batch": Case(
        "C[ic[s],n,m] += A[ia[s],k,m] * B[ib[s],n,k]",
        {"s": 20, "n": 5, "m": 4, "k": 3},
        {"ic": (20,), "A": (6, 3, 4), "ia": (20,), "B": (7, 5, 3), "ib": (20,), "C": (3, 5, 4)},
        lambda ic, a, ia, b, ib, c: batch(ia, a, ib, b, ic, c),
        "shapes = { A = [6, 3, 4], B = [7, 5, 3], C = [3, 5, 4] }",
        free="s",
        indices={"ia": 6, "ib": 7, "ic": 3},
        dtype="f64",
    ),
    "offsets": Case(
        "y[s,m] = A[off[s] + 8*k + m] * x[k]",
        {"s": 5, "m": 8, "k": 4},
        {"A": (50,), "off": (5,), "x": (4,), "y": (5, 8)},
        lambda a, off, x, _: np.array([x @ a[n : n + 32].reshape(4, 8) for n in off]),
        "shapes = { A = [50] }",
        indices={"off": 19},
    ),
}

MORE = {
    "conv_blocks": convolution(30, 40, 24, 3),
    "conv_deep": convolution(7, 300, 20, 3),
    "conv_strided": convolution(23, 3, 16, 7, stride=2, pad=3),
    "conv_dilated": convolution(12, 4, 9, 3, dilation=3, pad=3, dtype="i32"),
    "conv_point": convolution(9, 16, 16, 1, stride=2, pad=0),
    "conv_any": convolution(37, 5, 8, 3, free="y x h w"),
    "depthwise": depthwise(40, 24, 1),
    "depthwise_strided": depthwise(15, 70, 2),
    "stencil": Case(
        "v[i,j] = u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1] - 4 * u[i,j]",
        {"i": 19, "j": 45},
        {"u": (19, 45), "v": (19, 45)},
        stencil,
        "fill = { u = 2 }",
        free="i j",
    ),
    "full_convolution": Case(
        "y[i] = x[i - k] * h[k]",
        {"i": 9099, "k": 100, "n": 9000},
        {"x": (9000,), "h": (100,), "y": (9099,)},
        lambda x, h, _: np.convolve(x, h),
        'shapes = { x = ["n"] }\nfill = { x = 0 }',
        free="i k n",
    ),
    "average_inside": Case(
        "let one[h] = 1; Y[y,c] = add(r: X[2*y + r - 1, c]) / add(r: one[2*y + r - 1])",
        {"h": 6, "y": 4, "r": 2, "c": 8},
        {"X": (6, 8), "Y": (4, 8)},
        lambda x, _: np.array([x[max(0, n - 1) : n + 1].mean(0) for n in (0, 2, 4, 6)]),
        "shapes = { X = [6, 8] }\nfill = { X = 0, one = 0 }",
    ),
    "polynomial": Case(
        "y[i + j] += a[i] * b[j]",
        {"i": 7, "j": 20},
        {"a": (7,), "b": (20,), "y": (24,)},
        lambda a, b, y: y + np.convolve(a, b)[:24],
        "shapes = { y = [24] }",
    ),
    "gathered_product": Case(
        "y[t,n] = E[ids[t], k] * W[k,n]",
        {"t": 700, "k": 24, "n": 16},
        {"E": (11, 24), "ids": (700,), "W": (24, 16), "y": (700, 16)},
        lambda table, ids, weights, _: table[ids] @ weights,
        "shapes = { E = [11, 24] }",
        free="t",
        indices={"ids": 11},
    ),
    "sparse_rows": Case(
        "y[i] = v[i,k] * x[col[i,k]]",
        {"i": 33, "k": 9},
        {"v": (33, 9), "x": (40,), "col": (33, 9), "y": (33,)},
        lambda v, x, col, _: (v * x[col]).sum(1),
        "shapes = { x = [40] }",
        indices={"col": 40},
    ),
    "threaded": Case(
        "y[t,d] = E[ids[t], d - 1]",
        {"t": 3000, "d": 64},
        {"E": (11, 62), "ids": (3000,), "y": (3000, 64)},
        lambda table, ids, _: np.pad(table[ids], [(0, 0), (1, 1)]),
        "shapes = { E = [11, 62] }\nfill = { E = 0 }\nthreads = true",
        indices={"ids": 11},
    ),
}
