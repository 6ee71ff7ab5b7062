"""Each quantised form gives the integers of its operator in the interpreter's reference kernels.

FULLY_CONNECTED is left to test_recorded.py, since newer interpreters round it just once.
"""

from dataclasses import replace

import numpy as np
import pytest

from quantised.harness import Tensor, built, drawn, row_of

pytest.importorskip("ai_edge_litert", reason="ai-edge-litert is not installed")
from quantised.litert import interpreted

pytestmark = pytest.mark.ci

SAME, VALID = 0, 1
ACTIVATIONS = {0: "{}", 1: "max({}, 0)", 2: "clamp({}, -1, 1)", 3: "clamp({}, 0, 6)"}
WINDOW = "x[m, 2*i+r-1, j+s-1, c]"  # SAME padding of 7 by 6


def pair(random, operator, activation=0, dtype="int8"):
    a, b = (drawn(random, (256, 256), dtype) for _ in "ab")
    if a.values.itemsize == 1:  # every two bytes meet
        a.values, b.values = np.indices((256, 256)).astype(dtype)
    if operator == "DIV":
        b.values[b.values == b.zero] = b.zero ^ 1
    # With coarser steps for a quotient, the interpreter shifts by over 31 bits and gives nonsense.
    typical = {"MUL": a.scale * b.scale * 100, "DIV": a.scale / b.scale / 130}.get(operator, 0.1)
    y = drawn(random, (256, 256), dtype, float(np.float32(typical * random.uniform(0.5, 2))))
    if operator in ("MUL", "DIV"):  # so that f32 and f64 give one multiplier, as versions differ
        b.scale, y.scale = (2.0 ** int(np.floor(np.log2(x.scale))) for x in (b, y))
    sign = {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}[operator]
    formula = "y[i,j] = " + ACTIVATIONS[activation].format(f"a[i,j] {sign} b[i,j]")
    want = interpreted(operator, [a, b, y], operator.title(), fusedActivationFunction=activation)
    return formula, {"a": a, "b": b, "y": y}, {"sizes": {"i": 256, "j": 256}}, want


def convolution(random, channels, outputs, activation, constant=True, dtype="int8"):
    """Depthwise if there are no `outputs`."""
    count, out = (outputs, "o") if outputs else (channels, "c")
    x, y = drawn(random, (9, 7, 6, channels), dtype), drawn(random, (9, 4, 6, count), dtype, 0.3)
    scales = random.uniform(0.002, 0.02, count).astype("float32")
    w = drawn(random, (outputs or 1, 3, 3, channels), "int8", scales.tolist(), 0, constant=constant)
    w = replace(w, axis=0 if outputs else 3, index=out)
    b = Tensor(random.integers(-9999, 9999, count, "int32"), constant=constant)
    want = interpreted(
        "CONV_2D" if outputs else "DEPTHWISE_CONV_2D",
        [x, w, replace(b, scale=(scales * x.scale).tolist()), y],
        "Conv2D" if outputs else "DepthwiseConv2D",
        padding=SAME, strideH=2, strideW=1, fusedActivationFunction=activation,
    )  # fmt: skip
    total = f"add(r,s,c: {WINDOW} * w[o,r,s,c])" if outputs else f"add(r,s: {WINDOW} * w[r,s,c])"
    formula = f"y[m,i,j,{out}] = " + ACTIVATIONS[activation].format(f"{total} + b[{out}]")
    sizes = {"m": 9, "i": 4, "j": 6, "r": 3, "s": 3, "c": channels, out: count}
    keys = {"sizes": sizes, "shapes": {"x": x.values.shape}, "fill": {"x": 0}}
    return formula, {"x": x, "w": w, "b": b, "y": y}, keys, want


def batch_matmul(random):
    a, b, y = (
        drawn(random, (3, 20, 9)),
        drawn(random, (3, 9, 21)),
        drawn(random, (3, 20, 21), scale=1),
    )
    want = interpreted("BATCH_MATMUL", [a, b, y], "BatchMatMul")
    keys = {"sizes": {"t": 3, "m": 20, "k": 9, "n": 21}}
    return "y[t,m,n] = a[t,m,k] * b[t,k,n]", {"a": a, "b": b, "y": y}, keys, want


def pool(random, operator, dtype="int8"):
    x = drawn(random, (5, 7, 6, 11), dtype)
    y = replace(x, values=x.values[:, :4])
    settings = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 3}
    want = interpreted(operator, [x, y], "Pool2D", padding=SAME, **settings)
    keys = {
        "sizes": {"m": 5, "i": 4, "j": 6, "c": 11, "r": 3, "s": 3},
        "shapes": {"x": x.values.shape},
    }
    if operator == "MAX_POOL_2D":
        keys["fill"] = {"x": -np.inf}
        return f"y[m,i,j,c] = max(r,s: {WINDOW})", {"x": x, "y": y}, keys, want
    n = Tensor(np.outer([2, 3, 3, 2], [2, 3, 3, 3, 3, 2]).astype("int32"), constant=True)
    formula = f"y[m,i,j,c] = add(r,s: {WINDOW}) / n[i,j]"
    return formula, {"x": x, "n": n, "y": y}, keys | {"fill": {"x": 0}}, want


def mean(random, same):
    x = drawn(random, (200, 3, 2, 20))
    y = drawn(random, (200, 20), "int8", *([x.scale, x.zero] if same else []))
    want = interpreted("MEAN", [x, Tensor(np.int32([1, 2]), constant=True), y], "Reducer")
    keys = {"sizes": {"m": 200, "i": 3, "j": 2, "c": 20}}
    return "y[m,c] = mean(i,j: x[m,i,j,c])", {"x": x, "y": y}, keys, want


def softmax(random, beta, width, dtype="int8", out=("int8", 1 / 256, -128)):
    x, y = drawn(random, (300, width), dtype), drawn(random, (300, width), *out)
    want = interpreted("SOFTMAX", [x, y], "Softmax", beta=beta)
    keys = {"sizes": {"m": 300, "n": width}}
    return f"y[m,n] = softmax(n: {beta} * x[m,n])", {"x": x, "y": y}, keys, want


def move(random, operator, source, target, activation=0):
    x, y = (drawn(random, (2001,), t.replace("float", "int")) for t in (source, target))
    if source == "float32":  # every tie
        x = Tensor((np.arange(-1000, 1001) / 4 * y.scale).astype(source))
    y = Tensor(y.values.astype(target)) if target == "float32" else y
    formula = "y[i] = " + ACTIVATIONS[activation].format("x[i]")
    return formula, {"x": x, "y": y}, {"sizes": {"i": 2001}}, interpreted(operator, [x, y])


CASES = {
    "add": (pair, "ADD"),
    "add_relu": (pair, "ADD", 1),
    "add_u8": (pair, "ADD", 3, "uint8"),
    "add_i16": (pair, "ADD", 0, "int16"),
    "sub": (pair, "SUB", 2),
    "mul": (pair, "MUL"),
    "div": (pair, "DIV"),
    "conv": (convolution, 4, 19, 0),
    "conv_of_three_channels": (convolution, 3, 8, 1),
    "conv_of_inputs": (convolution, 5, 6, 3, False),
    "conv_i16": (convolution, 4, 9, 0, True, "int16"),
    "depthwise": (convolution, 19, 0, 3),
    "batch_matmul": (batch_matmul,),
    "average_pool": (pool, "AVERAGE_POOL_2D"),
    "average_pool_u8": (pool, "AVERAGE_POOL_2D", "uint8"),
    "max_pool": (pool, "MAX_POOL_2D"),
    "mean": (mean, False),
    "mean_in_the_same_steps": (mean, True),
    "softmax": (softmax, 1.0, 10),
    "softmax_steep": (softmax, 7.5, 45),
    "softmax_u8": (softmax, 0.3, 2, "uint8", ("uint8", 1 / 256, 0)),
    "softmax_to_i16": (softmax, 1.0, 12, "int8", ("int16", 1 / 65536, -32768)),
    "quantise": (move, "QUANTIZE", "float32", "int8"),
    "requantise": (move, "QUANTIZE", "int8", "uint8"),
    "requantise_wider": (move, "QUANTIZE", "int8", "int16"),
    "dequantise": (move, "DEQUANTIZE", "int8", "float32"),
    "relu": (move, "RELU", "int8", "int8", 1),
    "relu6": (move, "RELU6", "int8", "int8", 3),
}


def differences(folder, seed, cases=CASES):
    """How many outputs differ, for each case in which any does."""
    random = np.random.default_rng(seed)
    made = {name: make(random, *arguments) for name, (make, *arguments) in cases.items()}
    call = built(
        folder, {x: row_of(folder, x, f, t, **keys) for x, (f, t, keys, _) in made.items()}
    )
    counts = {}
    for name, (_, tensors, _, want) in made.items():
        inputs = [t.values for x, t in tensors.items() if x != "y" and not t.constant]
        counts[name] = int(np.sum(call(name, inputs, want) != want))
    return {name: count for name, count in counts.items() if count}


def test_every_operator_gives_the_interpreters_integers(tmp_path):
    assert differences(tmp_path, seed=1) == {}
