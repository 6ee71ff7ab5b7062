"""Rows that do little to each element: moves, reductions, broadcasts and updates."""

from math import prod, sqrt
from typing import Any

from row import Row

from everyday.dice import Dice, Sizes, at


def _shape(d: Dice, letters: str) -> tuple[dict[str, int], str]:
    """Sizes, of which one may be as short as xyz or RGB; and the names of the long ones."""
    short = {d.pick(letters[0], letters[-1], letters[-1]): d.pick(2, 3, 3, 4, 5, 6, 8)}
    short = short if letters[1:] and d.chance(0.3) else {}
    long = "".join(x for x in letters if x not in short)
    sizes = short | d.split(d.elements / prod(short.values()), long, d.pick(0.3, 1.5))
    return {x: sizes[x] for x in letters}, " ".join(d.pick(long, long[0]))


def _subset(d: Dice, letters: str) -> str:
    """Some of the letters but not all, in order."""
    kept = d.sample(letters, d.randrange(len(letters) > 1, len(letters)))
    return "".join(x for x in letters if x in kept)


def layout_change(d: Dice) -> Row:
    letters = d.pick("ij", "ij", "ijk", "ijk", "ijkl")
    order = letters
    while order == letters:
        order = d.shuffled(letters)
    sizes, long = _shape(d, letters)
    if d.chance(0.25):
        source, dtype = d.pick(("u8", "f32"), ("i16", "f32"), ("f32", "f16"), ("f64", "f32"))
        formula = f"{at('Y', d.pick(order, order, letters))} = {d.pick('', 'alpha * ')}"
        return d.row(formula + at("X", letters), sizes, long, dtype, types={"X": source})
    dtype = d.pick("u8", "i16", "f16", "f32", "f32", "f32", "f64", "f64", "c64", "c128")
    return d.row(f"{at('Y', order)} = {at('X', letters)}", sizes, long, dtype, general=True)


def slicing(d: Dice) -> Row:
    """Crops, pads, flips, steps, tilings and the like."""
    h, w = d.split(d.elements, "ij").values()
    half: Sizes = {"i": max(h // 2, 2), "j": max(w // 2, 2), "p": 2, "q": 2, "c": d.pick(3, 4)}
    whole: Sizes = {"i": h, "j": w}
    options: tuple[tuple[str, Sizes, dict[str, Any]], ...] = (
        ("Y[i,j] = X[i+2,j+3]", whole, {"shapes": {"X": [h + 5, w + 7]}}),
        (
            "Y[i,j] = X[i-1,j-1]",
            {"i": h + 2, "j": w + 2},
            {"shapes": {"X": [h, w]}, "fill": {"X": 0}},
        ),
        (f"Y[i,j] = X[i,{w - 1}-j]", whole, {}),
        (f"Y[j,i] = X[{h - 1}-i,j]", whole, {}),
        ("Y[i,j] = X[2*i,2*j]", whole, {}),
        ("Y[2*i+p,2*j+q] = X[i,j]", half, {}),
        ("Y[2*i+p,2*j+q] = X[p,q,i,j]", half, {}),
        ("Y[i,j,p,q] = X[2*i+p,2*j+q]", half, {}),
        ("Y[i,j,c] = X[i,j,2-c]", {**half, "c": 3}, {}),
        ("Y[i,j,c] = X[i,j]", half, {}),
        ("Y[i,j] = X[i,j,1]", whole, {"shapes": {"X": ["i", "j", 3]}}),
        (f"Y[i,j] = A[i,j]; Y[i,j+{w}] = B[i,j]", whole, {"shapes": {"Y": [h, 2 * w]}}),
    )
    formula, sizes, keys = d.pick(*options)
    return d.row(formula, sizes, "", d.pick("u8", "i16", "f32", "f32", "f64"), **keys)


def reduction(d: Dice) -> Row:
    letters = d.pick("i", "ij", "ij", "ij", "ijk", "ijk", "ijkl")
    kept = "" if d.chance(0.1) else _subset(d, letters)
    how = d.pick("add", "add", "add", "mean", "mean", "max", "max", "min")
    x, z = at("x", letters), at("z", letters)
    dtype, types = d.ordered() if how in ("min", "max") else d.full(), {}
    term = d.pick(x, x, x, x, f"{x} * {x}", f"max({x}, -{x})", f"({x} - {z}) * ({x} - {z})")
    if how == "add" and d.chance(0.3):
        narrow, dtype = d.pick(
            ("u8", "i32"), ("i16", "i32"), ("f16", "f32"), ("f32", "f64"), ("c64",) * 2
        )
        term, types = d.pick(x, f"{x} * {z}"), dict.fromkeys("xz", narrow)
    summed = ",".join(y for y in letters if y not in kept)
    sizes, long = _shape(d, letters)
    return d.row(f"{at('y', kept)} = {how}({summed}: {term})", sizes, long, dtype, types=types)


def statistics(d: Dice) -> Row:
    letters = d.pick("n", "nc", "nc", "cn")
    x, z, c = at("x", letters), at("z", letters), "c" * ("c" in letters)
    dx, dz = f"({x} - m[{c}])", f"({z} - k[{c}])"
    formula, steps = d.pick(
        (f"m[{c}] = mean(n: {x}); v[{c}] = mean(n: {dx} * {dx})", ""),
        (f"lo[{c}] = min(n: {x}); hi[{c}] = max(n: {x})", ""),
        (f"s[{c}] = {x}; q[{c}] = {x} * {x}", ""),
        (f"let m[{c}] = mean(n: {x}); let k[{c}] = mean(n: {z}); r[{c}] = {dx} * {dz}", ""),
        (f"p[{c}] = {x} * {z}; a[{c}] = {x} * {x}; b[{c}] = {z} * {z}", ""),
        (f"t[{c}] = add(n: gt({x}, {z}))", ""),
        (f"t[{c}] = add(n: max(1 - {x} * {z}, 0))", ""),
        (
            f"m[{c}] = add(n: w[n] * {x}) / add(n: w[n])",
            f"let s[] = w[n]; let t[{c}] = w[n] * {x}; m[{c}] = t[{c}] / s[]",
        ),
    )
    sizes, long = _shape(d, letters)
    return d.row(formula, sizes, long, d.full(), steps, positive="/" in formula)


def elementwise(d: Dice) -> Row:
    letters = d.pick("i", "ij", "ij", "ij", "ijk", "ijkl")
    x, y = at("x", letters), at("y", letters)
    a, b = (at(name, d.pick(letters, *[_subset(d, letters)] * 2)) for name in "ab")
    if d.chance(0.1):
        a = at("a", letters[::-1])
    expression, dtype = d.pick(
        (f"{x} + {a}", d.number()),
        (f"{x} * {a}", d.number()),
        (f"{x} * {a} + {b}", d.number()),
        (f"alpha * {x} + beta * {a}", d.inexact()),
        (f"({x} - {a}) / {b}", d.real()),
        (f"{x} + {b} * ({a} - {x})", d.real()),
        (f"clamp({x} + {a}, lo, hi)", d.ordered()),
        (f"max({x}, {a})", d.ordered()),
        (f"max({x}, 0) + {a} * min({x}, 0)", d.real()),
        (f"gt({x}, {a}) * {b}", d.ordered()),
        (f"{x} / (1 + exp(-{x}))", d.real()),
        (f"{a} * exp(-{x} * {x})", d.real()),
        (f"((0.1 * {x} + 0.3) * {x} - 0.5) * {x} + {a}", d.real()),
        (f"{x} * conj({a})", d.pick("c64", "c128")),
    )
    sizes, long = _shape(d, letters)
    return d.row(
        f"{y} = {expression}", sizes, long, dtype, general=True, positive="/ b" in expression
    )


def short_axis(d: Dice) -> Row:
    """Points, pixels and stereo samples, whose last axis has two to four elements."""
    width, dtype = d.pick(2, 3, 3, 3, 4), d.full()
    formula, steps, types = d.pick(
        ("q[n,i] = R[i,j] * p[n,j] + t[i]", "", {}),
        ("q[n,i] = R[n,i,j] * p[n,j] + t[n,i]", "", {}),
        ("s[n] = p[n,i] * q[n,i]", "", {}),
        ("s[n] = (p[n,i] - t[i]) * (p[n,i] - t[i])", "", {}),
        ("q[n,i] = p[n,i] * s[n]", "", {}),
        ("q[n,i] = p[n,i] * g[i] + t[i]", "", {"p": "u8"}),
        ("s[n] = p[n,i] * w[i]", "", {"p": d.pick("u8", "i16", dtype)}),
        ("q[n,i] = clamp(add(j: R[i,j] * p[n,j]), 0, 255)", "", {"p": "u8"}),
        ("q[n,i] = a[n] * p[n,i] + (1 - a[n]) * r[n,i]", "", {}),
        ("q[i,n] = p[n,i]", "", {}),
        ("q[n,i] = p[i,n]", "", {}),
        ("lo[i] = min(n: p[n,i]); hi[i] = max(n: p[n,i])", "", {}),
        ("H[i,j] = p[n,i] * q[n,j]", "", {}),
        ("let s[n] = p[n,i] * r[n,i]; q[n,i] = p[n,i] - 2 * s[n] * r[n,i]", "", {}),
        ("v[n,i] += dt * f[n,i] / m[n]; p[n,i] += dt * v[n,i]", "", {}),
        (
            "q[n,i] = p[n,i] / add(j: p[n,j] * p[n,j])",
            "let s[n] = p[n,j] * p[n,j]; q[n,i] = p[n,i] / s[n]",
            {},
        ),
    )
    sizes: Sizes = {"n": d.count(width), "i": width, "j": "i"}
    return d.row(formula, sizes, "n", dtype, steps, types=types, positive="/" in formula)


def update(d: Dice) -> Row:
    """Several statements over the same vectors, as in solvers and optimisers."""
    formula = d.pick(
        "x[#] += alpha * p[#]; r[#] -= alpha * q[#]; s[] = r[#] * r[#]",
        "v[#] = mu * v[#] + g[#]; w[#] -= rate * v[#]",
        "m[#] = b1 * m[#] + c1 * g[#]; v[#] = b2 * v[#] + c2 * g[#] * g[#]; "
        "w[#] -= rate * m[#] / (v[#] + eps)",
        "let t[#] = x[#] + u[#]; z[#] = clamp(t[#], lo[#], hi[#]); u[#] = t[#] - z[#]",
        "let t[#] = c * x[#] + s * y[#]; y[#] = c * y[#] - s * x[#]; x[#] = t[#]",
        "let e[#] = x[#] - m[#]; m[#] += rate * e[#]; v[#] += e[#] * (x[#] - m[#])",
        "re[#] = a[#] * c[#] - b[#] * e[#]; im[#] = a[#] * e[#] + b[#] * c[#]",
        "z[#] = r[#] / a[#]; s[] = r[#] * z[#]",
        "let s[] = q[#] * v[#]; w[#] = v[#] - s[] * q[#]",
        "k[#] = a * k[#] + dt * f[#]; u[#] += b * k[#]",
    )
    letters = d.pick("i", "i", "i", "ij")
    sizes = d.split(d.elements / 2, letters)
    formula = formula.replace("#", ",".join(letters))
    return d.row(formula, sizes, " ".join(letters), d.full(), positive="/" in formula)


def in_place(d: Dice) -> Row:
    side, small = d.size(sqrt(d.elements)), d.pick(2, 3, 4, 6, 8, 16)
    square: Sizes = {"i": side, "j": "i"}
    tall: Sizes = {"n": d.count(small), "i": small, "j": "i"}
    cubic: Sizes = {"i": d.size(d.terms ** (1 / 3)), "j": "i", "k": "i"}
    formula, steps, sizes = d.pick(
        ("y[i] += alpha * x[i]", "", {"i": d.count(1)}),
        ("x[i] = alpha * x[i]", "", {"i": d.count(1)}),
        ("x[i] = max(x[i], 0)", "", {"i": d.count(1)}),
        ("A[i,j] = r[i] * A[i,j] * c[j]", "", square),
        ("A[i,j] = A[j,i]", "let T[i,j] = A[j,i]; A[i,j] = T[i,j]", square),
        (
            "A[i,j] = 0.5 * (A[i,j] + A[j,i])",
            "let T[i,j] = 0.5 * (A[i,j] + A[j,i]); A[i,j] = T[i,j]",
            square,
        ),
        ("x[i] = A[i,j] * x[j]", "let t[i] = A[i,j] * x[j]; x[i] = t[i]", square),
        ("let w[j] = v[i] * A[i,j]; A[i,j] -= tau * v[i] * w[j]", "", square),
        ("p[n,i] = R[i,j] * p[n,j]", "let t[n,i] = R[i,j] * p[n,j]; p[n,i] = t[n,i]", tall),
        ("A[i,k] = A[i,j] * B[j,k]", "let T[i,k] = A[i,j] * B[j,k]; A[i,k] = T[i,k]", cubic),
        ("B[i,k] = A[i,j] * B[j,k]", "let T[i,k] = A[i,j] * B[j,k]; B[i,k] = T[i,k]", cubic),
    )
    return d.row(formula, sizes, next(iter(sizes)), d.full(), steps)
