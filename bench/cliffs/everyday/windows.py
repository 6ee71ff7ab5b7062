"""Rows with sliding windows: stencils, filters, convolutions and pools."""

from math import sqrt

from row import Row

from everyday.dice import Dice, Sizes, at


def _shifted(name: str, letters: str, shifts: dict[str, int], base: int) -> str:
    offsets = {x: shifts.get(x, 0) + base for x in letters}
    return at(name, [f"{x}{offset:+}" if offset else x for x, offset in offsets.items()])


def stencil(d: Dice) -> Row:
    """A star of some radius, either over the interior or with zeros outside."""
    letters, radius = d.pick("i", "ij", "ij", "ijk"), d.pick(1, 1, 1, 2)
    sizes, is_padded = d.split(d.elements / 2, letters, 0.4), d.chance(0.4)
    base = 0 if is_padded else radius
    centre, v = _shifted("u", letters, {}, base), at("v", letters)
    rings = [
        " + ".join(_shifted("u", letters, {x: y}, base) for x in letters for y in (-r, r))
        for r in range(1, radius + 1)
    ]
    star = " + ".join(f"c{r} * ({ring})" for r, ring in enumerate(rings, 1))
    ahead = [_shifted("u", letters, {x: radius}, base) for x in letters]
    formula = d.pick(
        f"{v} = {star} - {2 * len(letters)} * {centre}",
        f"{v} = 0.25 * ({star} - {at('f', letters)})",
        f"{v} = 2 * {centre} - {v} + {at('a', letters)} * ({star})",
        f"{v} = {star} - 4 * {centre}; s[] = {v} * {centre}",
        "; ".join(f"{at(f'g{n}', letters)} = {x} - {centre}" for n, x in enumerate(ahead)),
    )
    if is_padded:
        shapes, fill = {"u": list(letters)}, {"u": 0}
        return d.row(formula, sizes, " ".join(letters), d.full(), shapes=shapes, fill=fill)
    return d.row(
        formula, sizes, "", d.full(), shapes={"u": [sizes[x] + 2 * radius for x in letters]}
    )


def fir(d: Dice) -> Row:
    taps, step, channels = (
        d.pick(3, 5, 8, 16, 31, 64, 127),
        d.pick(2, 3, 4, 8),
        d.pick(2, 2, 4, 8, 24),
    )
    formula, each, long = d.pick(
        ("y[i] = x[i+r] * w[r]", 1, "i"),
        (f"y[i] = x[i+{taps - 1}-r] * w[r]", 1, "i"),
        (f"y[i] = x[{step}*i+r] * w[r]", 2, ""),
        (f"y[{step}*i+p] = x[i+r] * w[p,r]", step, ""),
        ("y[i,c] = x[i+r,c] * w[r]", channels, "i"),
        ("y[c,i] = x[c,i+r] * w[c,r]", channels, "i"),
        ("y[i] = x[c,i+r] * w[c,r]", channels, "i"),
        ("y[r] = x[i+r] * w[i]", 1, "i"),
        (f"y[i,r] = x[{max(taps // 2, 1)}*i+r] * w[r]", 8, ""),
    )
    sizes = {"i": d.count(each * max(taps / 6, 1)), "r": taps, "p": step, "c": channels}
    dtype, types = d.pick(
        *[(d.full(), {})] * 5,
        ("c64", {}),
        ("c64", {"w": "f32"}),
        ("i32", {"x": "i16", "w": "i16"}),
    )
    return d.row(formula, sizes, long, dtype, types=types)


def image_filter(d: Dice) -> Row:
    side, colours = d.pick(3, 3, 5, 7), d.pick(0, 0, 3, 4)
    c = ",c" * bool(colours)
    window = f"X[y+r,x+s{c}]"
    formula = d.pick(
        *[f"Y[y,x{c}] = {window} * W[r,s]"] * 2,
        f"Y[y,x{c}] = mean(r,s: {window})",
        f"Y[y,x{c}] = {d.pick('min', 'max')}(r,s: {window})",
        f"Y[y,x{c}] = X[y,x+s{c}] * w[s]",
        f"G[y,x{c}] = {window} * U[r,s]; H[y,x{c}] = {window} * V[r,s]",
        f"let T[h,x{c}] = X[h,x+s{c}] * w[s]; Y[y,x{c}] = T[y+r,x{c}] * w[r]",
    )
    plane = d.split(d.elements / side / max(colours, 1), "yx", 0.3)
    sizes: Sizes = {**plane, "h": plane["y"] + side - 1, "r": side, "s": side, "c": colours}
    types = {"X": "u8"} if d.chance(0.3) else {}
    dtype = "u8" if types and ("min" in formula or "max" in formula) else "f32"
    if "T" in formula or d.chance(0.6):
        return d.row(formula, sizes, "" if "T" in formula else "y x", dtype, types=types)
    formula = formula.replace("y+r", f"y+r-{side // 2}").replace("x+s", f"x+s-{side // 2}")
    shapes = {"X": ["y", "x", *c[1:]]}
    return d.row(formula, sizes, "y x", dtype, types=types, shapes=shapes, fill={"X": 0})


def _window(index: str, tap: str, step: int, pad: int) -> str:
    return f"{f'{step}*' * (step > 1)}{index}+{tap}{f'-{pad}' * (pad > 0)}"


def convolution(d: Dice) -> Row:
    side, step, is_depthwise = d.pick(1, 3, 3, 3, 5), d.pick(1, 1, 2), d.chance(0.25)
    side = max(side, 3) if is_depthwise else side
    pad, is_flat = side // 2 * d.chance(0.7), d.chance(0.2)
    inputs, outputs = d.pick(1, 3, 8, 16, 24, 32, 64), d.pick(4, 8, 16, 32, 48, 64)
    inputs = outputs if is_depthwise else inputs
    places = (
        d.terms / 2 / (side ** (1 if is_flat else 2) * inputs * (16 if is_depthwise else outputs))
    )
    places = min(places, d.elements / outputs)
    extent = max(d.size(places if is_flat else sqrt(places)), 4)
    plane, taps = ("x", "s") if is_flat else ("yx", "rs")
    window = [_window(x, r, step, pad) for x, r in zip(plane, taps, strict=True)]
    shape: list[int | str] = [step * (extent - 1) + side - 2 * pad] * len(plane)
    o = "c" if is_depthwise else "o"
    if d.chance(0.65):
        y, x, shape = at("Y", plane + o), at("X", [*window, "c"]), [*shape, "c"]
        w = at("W", taps + "c" if is_depthwise else d.pick(f"{taps}co", f"o{taps}c"))
    else:
        y, x, shape = at("Y", o + plane), at("X", ["c", *window]), ["c", *shape]
        w = at("W", "c" + taps if is_depthwise else "oc" + taps)
    summed = ",".join(taps + "c" * (not is_depthwise))
    formula = d.pick(f"{y} = {x} * {w}", f"{y} = max(add({summed}: {x} * {w}) + b[{o}], 0)")
    sizes = {"y": extent, "x": extent, "r": side, "s": side, "c": inputs, "o": outputs}
    dtype, types = d.pick(*[("f32", {})] * 6, ("i32", {"X": "i8", "W": "i8"}), ("f16", {}))
    if not is_depthwise and side > 1 and d.chance(0.1):
        return d.row("Y[2*x+s,o] += X[x,c] * W[s,c,o]", sizes | {"x": d.size(places)}, "", "f32")
    fill = {"X": 0} if pad else {}
    return d.row(formula, sizes, "", dtype, types=types, shapes={"X": shape}, fill=fill)


def pooling(d: Dice) -> Row:
    (side, step), channels = d.pick((2, 2), (2, 2), (3, 2), (3, 1), (4, 4)), d.pick(1, 3, 8, 16, 64)
    how, pad = d.pick("max", "max", "mean"), int(side == 3 and d.chance(0.6))
    extent = d.size(sqrt(d.elements / channels) / step)
    window = [_window(x, r, step, pad) for x, r in ("yr", "xs")]
    shape: list[int | str] = [step * (extent - 1) + side - 2 * pad] * 2
    if d.chance(0.5):
        y, x, shape = "Y[y,x,c]", at("X", [*window, "c"]), [*shape, "c"]
    else:
        y, x, shape = "Y[c,y,x]", at("X", ["c", *window]), ["c", *shape]
    dtype = d.pick("i8", "u8") if how == "max" and not pad and d.chance(0.3) else "f32"
    sizes = {"y": extent, "x": extent, "c": channels, "r": side, "s": side}
    fill = {"X": float("-inf") if how == "max" else 0} if pad else {}
    return d.row(f"{y} = {how}(r,s: {x})", sizes, "", dtype, shapes={"X": shape}, fill=fill)
