"""Rows of small models: dense layers, normalisations, softmax and attention."""

from math import sqrt

from row import Row

from everyday.dice import Dice, at


def dense_layer(d: Dice) -> Row:
    count = d.pick(1, 1, 4, d.between(8, 256), d.between(8, 256))
    total = min(d.terms / 2 / count, d.elements)
    sizes = {"n": count, **d.split(total, "io"), "c": d.pick(10, d.between(4, 128))}
    w, n = at("W", d.pick("oi", "io")), "n," * (count > 1)
    first = f"add(i: {w} * x[{n}i]) + b[o]"
    formula = d.pick(
        f"y[{n}o] = max({first}, 0)",
        f"y[{n}o] = clamp({first}, 0, 6) + r[{n}o]",
        f"y[{n}o] = 1 / (1 + exp(-({first})))",
        f"let h[{n}o] = max({first}, 0); y[{n}c] = V[c,o] * h[{n}o] + e[c]",
        f"let g[{n}o] = {w} * x[{n}i]; let u[{n}o] = U[o,i] * x[{n}i]; "
        f"let h[{n}o] = g[{n}o] / (1 + exp(-g[{n}o])) * u[{n}o]; y[{n}i] = V[i,o] * h[{n}o]",
        f"let t[{n}c] = A[c,i] * x[{n}i]; y[{n}o] = {w} * x[{n}i]; y[{n}o] += B[o,c] * t[{n}c]",
        f"{w} += g[{n}o] * x[{n}i]; b[o] += g[{n}o]",
    )
    types = {"W": d.pick("bf16", "f16")} if d.chance(0.2) and "+= g" not in formula else {}
    return d.row(formula, sizes, "n", "f32", types=types)


def _rows_of(d: Dice, cost: float) -> dict[str, int]:
    """`n` vectors of `c` elements, each of which takes `cost` times as long as a copy."""
    width = min(
        d.pick(d.randint(3, 12), d.between(16, 128), d.between(128, 4096)), d.count(2 * cost)
    )
    return {"n": d.count(cost * width), "c": width}


def normalisation(d: Dice) -> Row:
    x, y = (at(name, order) for order in [d.pick("nc", "nc", "nc", "cn")] for name in "xy")
    y = x if d.chance(0.15) else y
    centred = f"({x} - m[n])"
    formula, steps = d.pick(
        (f"{y} = {x} / add(c: {x})", f"let s[n] = {x}; {y} = {x} / s[n]"),
        (f"{y} = {x} - mean(c: {x})", f"let m[n] = mean(c: {x}); {y} = {centred}"),
        (
            f"{y} = {x} * g[c] / mean(c: {x} * {x})",
            f"let s[n] = mean(c: {x} * {x}); {y} = {x} * g[c] / s[n]",
        ),
        (
            f"let m[n] = mean(c: {x}); let v[n] = mean(c: {centred} * {centred}); "
            f"let r[n] = 1 / (v[n] + 1e-5); {y} = {centred} * r[n] * g[c] + b[c]",
            "",
        ),
        (
            f"let lo[n] = min(c: {x}); let hi[n] = max(c: {x}); "
            f"{y} = ({x} - lo[n]) / (hi[n] - lo[n] + 1e-3)",
            "",
        ),
        (f"s[n] = max(c: max({x}, -{x})); {y} = 127 * {x} / s[n]", ""),
        (f"let s[] = {x}; {y} = {x} / s[]", ""),
    )
    # Half floats would overflow in a sum over everything, or lose all that centring leaves.
    dtype = d.full() if "s[]" in formula or y == x else d.real()
    return d.row(formula, _rows_of(d, 2), d.pick("n", "n c"), dtype, steps, positive=True)


def softmax(d: Dice) -> Row:
    order = d.pick("nc", "nc", "nc", "cn")
    x, y, e = (at(name, order) for name in "xye")
    score = d.pick(x, x, f"alpha * {x}", f"{x} + b[c]")
    start = f"let m[n] = max(c: {score}); let {e} = exp({score} - m[n]); let s[n] = {e}"
    steps = f"{start}; {y} = {e} / s[n]"
    formula, steps = d.pick(
        *[(f"{y} = softmax(c: {score})", steps)] * 4,
        (steps, ""),
        (f"let {e} = softmax(c: {score}); z[n] = {e} * v[c]", ""),
        (f"let s[n] = {x} * {e}; {y} = {x} * ({e} - s[n])", ""),
    )
    return d.row(formula, _rows_of(d, 4), d.pick("n", "n c"), d.real(), steps)


def attention(d: Dice) -> Row:
    width, heads = d.pick(16, 32, 64, 64, 80, 128), d.pick(2, 3, 4, 8)
    q, k, s = d.pick(
        ("id", "jd", "ij"),
        ("hid", "hjd", "hij"),
        ("ihd", "jhd", "hij"),
        ("hd", d.pick("hjd", "jhd"), "hj"),
        ("hrd", d.pick("hjd", "jhd"), "hrj"),
    )
    each = width * (heads if "h" in s else 1)
    length = d.size(sqrt(d.terms / 2 / each)) if "i" in s else max(d.count(2 * each), 8)
    queries = length if d.chance(0.7) else d.between(length / 4, length)
    sizes = {"h": heads, "r": d.pick(2, 3, 4), "i": queries, "j": length, "d": width}
    mask = " + M[i,j]" * ("i" in s and d.chance(0.3))
    formula = (
        f"let {at('s', s)} = 0.125 * {at('Q', q)} * {at('K', k)}{mask}; "
        f"let {at('p', s)} = softmax(j: {at('s', s)}); {at('O', q)} = {at('p', s)} * {at('V', k)}"
    )
    types = dict.fromkeys("KV", d.pick("f16", "bf16")) if d.chance(0.25) else {}
    return d.row(formula, sizes, "i j", "f32", types=types)
