"""Random layers with constant weights, as rows."""

import numpy as np

from quantised.harness import Tensor, drawn, row_of


def layer(folder, name, random):
    def choice(*options):
        return options[random.integers(len(options))]

    kind = choice("conv", "conv", "depthwise", "depthwise", "pointwise", "grouped")
    sizes = {"m": choice(1, 1, 2, "?"), "i": choice(1, 3, 7, 20), "j": choice(1, 3, 5, 16, 47)}
    shape, subscripts = ["m"], []
    for pixel, tap in ("ir", "js"):
        sizes[tap] = 1 if kind == "pointwise" else choice(1, 2, 3, 3, 5)
        stride, dilation, pad = choice(1, 1, 2), choice(1, 1, 1, 2), choice(0, 0, 1, 2)
        reach = stride * (sizes[pixel] - 1) + dilation * (sizes[tap] - 1) + 1
        shape.append(max(1, reach - pad - choice(0, 0, 1)))
        subscripts.append(f"{stride}*{pixel} + {dilation}*{tap} - {pad}")
    sizes["c"] = choice(4, 8, 19, 40, 96) if kind == "depthwise" else choice(1, 2, 3, 7, 16, 130)
    letters = {"depthwise": "rsc", "grouped": "gorsc"}.get(kind, "orsc")
    sizes |= {x: n for x, n in (("g", 2), ("o", choice(4, 8, 13, 40, 64))) if x in letters}
    channels, outputs = ("g,c", "g,o") if kind == "grouped" else ("c", "o" if "o" in sizes else "c")
    summed = "r,s" if kind == "depthwise" else "r,s,c"

    dtype = choice("int8", "int8", "uint8", "int16")
    w = drawn(random, [sizes[x] for x in letters], choice("int8", "uint8"), constant=True)
    w.zero = choice(0, 0, 3) + 128 * (w.values.dtype == "uint8")
    x, y = drawn(random, 1, dtype), drawn(random, 1, dtype, choice(0.002, 0.3, 3.0))
    bias_shape = [sizes[index] for index in outputs.split(",")]
    if choice(0, 1):
        w.index, w.scale = outputs, random.uniform(0.002, 0.05, np.prod(bias_shape)).tolist()
    b = Tensor(random.integers(-9999, 9999, bias_shape, "int32"), constant=True)
    window = f"x[m, {', '.join(subscripts)}, {channels}]"
    total = f"add({summed}: {window} * w[{','.join(letters)}]) + b[{outputs}]"
    formula = f"y[m,i,j,{outputs}] = " + choice("{}", "max({}, 0)", "clamp({}, -1, 6)").format(
        total
    )
    keys = {
        "sizes": sizes,
        "shapes": {"x": [*shape, *channels.split(",")]},
        "fill": {"x": 0},
        "rounding": choice("tflite", "tflite", "onnx"),
    }
    return row_of(folder, name, formula, {"x": x, "w": w, "b": b, "y": y}, **keys)


def layers(folder, seed, count, most_terms=300_000):
    random, rows = np.random.default_rng(seed), {}
    while len(rows) < count:
        name = f"layer{len(rows)}"
        row = layer(folder, name, random)
        if np.prod([20 if n == "?" else n for n in row["sizes"].values()]) <= most_terms:
            rows[name] = row
    return rows
