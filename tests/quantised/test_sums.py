"""Sums that can pass 32 bits, against exact integers; and those that cannot, which stay in 32."""

import ctypes
import math
import random
from fractions import Fraction

import numpy as np
import pytest
import tomlkit

from einsmith.model.dtypes import I32
from einsmith.plan.lower.trees import nodes
from einsmith.read.table import read_table
from einsmith.read.warnings import warnings
from helpers import native_target
from quantised.harness import Tensor, row_of, run_on_rows
from schedules import planner_for

DENSE = "y[m,n] = add(k: x[m,k] * W[n,k])"
Q15, Q31 = 2.0**-15, 2.0**-31


def away(x):
    return int(math.copysign(1, x)) * math.floor(abs(x) + Fraction(1, 2))


def tflite_scaled(total, real):
    """The manual's three steps, with no limit on the bits."""
    fraction, e = math.frexp(real)
    q = away(Fraction(fraction) * 2**31)
    high = math.floor(Fraction(total * 2 ** max(e, 0) * q, 2**31) + Fraction(1, 2))
    return away(Fraction(high, 2 ** max(-e, 0)))


def stored(steps, y):
    limits = np.iinfo(y.values.dtype)
    return [min(max(x + y.zero, limits.min), limits.max) for x in steps]


def centred(tensor):
    return tensor.values.astype(object) - tensor.zero


def dense_result(tensors, rounding):
    x, w, y = (tensors[name] for name in "xWy")
    totals = centred(x) @ centred(w).T + (centred(tensors["b"]) if "b" in tensors else 0)
    f32, steps = np.float32, []
    for (_, n), total in np.ndenumerate(totals):
        scale = w.scale[n] if w.index else w.scale
        unit = f32(x.scale) * f32(scale)
        if y.scale is None:
            steps.append(f32(total) * unit)
        elif rounding == "onnx":
            steps.append(round(float(f32(total) * (unit / f32(y.scale)))))
        else:
            steps.append(
                tflite_scaled(total, (x.scale * scale if w.index else float(unit)) / y.scale)
            )
    return steps if y.scale is None else stored(steps, y)


def extreme(rng, shape, dtype):
    """Each row is all at a limit, or small, or anything."""
    limits = np.iinfo(dtype)
    spans = [(limits.min,) * 2, (limits.max,) * 2, (0, 9), (limits.min, limits.max)]
    rng.shuffle(spans)
    rows = [[rng.randint(*spans[row % 4]) for _ in range(shape[1])] for row in range(shape[0])]
    return np.array(rows, dtype)


def drawn_layer(rng):
    def tensor(shape, dtype, scale, **more):
        limits = np.iinfo(dtype)
        zero = rng.choice([0, 0, limits.min, rng.randint(limits.min, limits.max)])
        return Tensor(extreme(rng, shape, dtype), scale, zero, **more)

    def near(exponent):
        return float(np.float32(2.0**exponent * rng.choice([1, rng.uniform(1, 2)])))

    k, n = rng.choice([1, 3, 40]), rng.choice([4, 9])
    x_type, w_type, y_type = (rng.choice(["i1", "u1", "i2", "i2", "i4"]) for _ in range(3))
    bits = 8 * (int(x_type[1]) + int(w_type[1]) - int(y_type[1]))
    x, w = tensor((4, k), x_type, near(0)), tensor((n, k), w_type, near(0))
    w.constant = rng.random() < 0.5
    if rng.random() < 0.4:
        w.scale, w.index = [near(rng.choice([0, 0, -20, 9])) for _ in range(n)], "n"
    tensors = {"x": x, "W": w}
    if rng.random() < 0.6:
        tensors["b"] = Tensor(extreme(rng, (n, 1), "i4")[:, 0], constant=rng.random() < 0.5)
    y = tensor((4, n), y_type, near(rng.choice([bits, bits + 4, 25, 0, -3])))
    return tensors | {"y": y if rng.random() < 0.85 else Tensor(np.zeros((4, n), "f4"))}


class Rows:
    """Rows, each with its arguments and its right answer."""

    def __init__(self, folder):
        self.folder, self.rows, self.calls = folder, {}, []

    def add(self, formula, tensors, want, lengths=(), **keys):
        name = f"r{len(self.rows)}"
        self.rows[name] = row_of(self.folder, name, formula, tensors, **keys)
        self.again(tensors, want, lengths)

    def again(self, tensors, want, lengths=()):
        self.calls.append((f"r{len(self.rows) - 1}", tensors, lengths, want))

    def dense(self, tensors, rounding="tflite", k=None, **keys):
        (m, length), n = tensors["x"].values.shape, len(tensors["W"].values)
        self.add(
            DENSE + " + b[n]" * ("b" in tensors),
            tensors,
            dense_result(tensors, rounding),
            [length] * bool(k),
            sizes={"m": m, "k": k or length, "n": n},
            rounding=rounding,
            **keys,
        )

    def check(self, target):
        run_on_rows(self.folder, "build", self.rows, "--shared", "--target", target)
        library = ctypes.CDLL(str(self.folder / "out" / "libt.so"))
        for name, tensors, lengths, want in self.calls:
            arrays = [t.values.copy() for t in tensors.values() if not t.constant]
            pointers = (ctypes.c_void_p(x.ctypes.data) for x in arrays)
            library[f"t_{name}"](*pointers, *map(ctypes.c_size_t, lengths))
            assert arrays[-1].ravel().tolist() == want, self.rows[name]


def full(shape, value, dtype, scale=None, zero=0, **more):
    return Tensor(np.full(shape, value, dtype), scale, zero, **more)


def known_cases(rows):
    for dtype, scale, half, top in (("i2", Q15, 2**14, 2**15), ("i4", Q31, 2**30, 2**31)):
        x, y = full((1, 8), half, dtype, scale), full((1, 2), 0, dtype, scale)
        rows.dense({"x": x, "W": Tensor(np.vstack([x.values, -x.values]), scale), "y": y})
        assert rows.calls[-1][-1] == [top - 1, -top]
    for constant in (True, False):
        for rounding, y_scale in (("onnx", 2.0**25), ("tflite", 64.0)):
            w = Tensor(np.int8([[100] * 3, [-100] * 3]), 1.0, constant=constant)
            b = Tensor(np.int32([2**31 - 1, -(2**31)]), constant=constant)
            x, y = full((1, 3), 50, "i1", 1.0), full((1, 2), 0, "i1", y_scale)
            rows.dense({"x": x, "W": w, "b": b, "y": y}, rounding)
            assert rows.calls[-1][-1] == ([64, -64] if rounding == "onnx" else [127, -128])

    def long_layer(k):
        x, w = (full((1, k), 255, "u1", 1.0), full((2, k), -128, "i1", 1.0, 127))
        return {"x": x, "W": w, "y": full((1, 2), 0, "i2", 2.0**18)}

    rows.dense(long_layer(0), k="?", threads=True)
    for k in (5, 33024, 33025, 33026, 70000):  # around the last that fits 32 bits
        rows.again(long_layer(k), dense_result(long_layer(k), "tflite"), [k])

    # A family's members, and a sum over two run-time lengths.
    for k, want in ((4, 1), (40000, 9922)):
        x, y = full(k, 255, "u1", 1.0), full(1, 0, "i2", 2.0**18)
        keys = {"sizes": {"k": [4, 40000]}, "optimize": "size"}
        rows.add("y[] = a[k] * b[k]", {"a": x, "b": x, "y": y}, [want], [k], **keys)
    rows.add("y[] = a[j,k] * b[j,k]", {"a": x, "b": x, "y": y}, [9922], [200, 200])
    rows.again({"a": x, "b": x, "y": y}, [2481], [100, 100])


def other_forms(rows):
    top, y = 2**31 - 1, full(1, 0, "i2", 1.0)
    a = full(1, 32767, "i2", 1.0, -32768)
    product = {"a": a, "b": a, "y": full(1, 0, "i2", 2.0**20)}
    rows.add("y[i] = a[i] * b[i]", product, [4096], sizes={"i": 1})
    rows.add(
        "y[i] = a[i] + b[i]", product | {"y": full(1, 0, "i2", 2.0**-16)}, [32767], sizes={"i": 1}
    )
    for x, out, want in [
        (full(1, top, "i4", 1.0, -5), full(1, 0, "i2", 2.0**20), 2048),
        (full(1, 2**30 + 1, "i4", 4.0), y, 32767),
        (full(1, top, "i4", 1.0), full(1, 0, "i1", 1.0, 100), 127),
        (full(1, -(2**30) - 1, "i4", 1.5), full(1, 0, "i4", 1.0, -7), -3 * 2**29 - 8),
        (full(1, 1.5 * 2**30, "f4"), full(1, 0, "i4", 1.0, 3), 3 * 2**29 + 3),
        (full(1, 1e20, "f4"), full(1, 0, "i4", 1.0, 3), top),
    ]:
        rows.add("y[i] = x[i]", {"x": x, "y": out}, [want], sizes={"i": 1})
    odd = full(3, 32767, "i2", 1.0, -32768)
    exact = {"a": odd, "b": odd, "y": full(1, 0, "i8")}
    rows.add("y[] = a[i] * b[i]", exact, [3 * 65535**2], sizes={"i": 3})
    for k in (2**23, 2**23 + 2**20 + 1):  # the last that is summed in f64, and one that f64 rounds
        long_odd = full(k, 32767, "i2", 1.0)
        exact = {"a": long_odd, "b": long_odd, "y": full(1, 0, "i8")}
        rows.add("y[] = a[i] * b[i]", exact, [k * 32767**2], [k])
    n, long = 70000, {"x": full(70000, 32000, "i2", 1.0), "y": y}
    rows.add("y[] = mean(i: x[i])", long, [32000], sizes={"i": n})
    rows.add(f"y[] = add(i: x[i]) / {n}", long, [32000], sizes={"i": n})
    counted = {"x": long["x"], "n": full(1, n, "i4"), "y": y}
    rows.add("y[] = add(i: x[i]) / n[]", counted, [32000], [n])
    wide = {"x": full(4, top, "i4", 1.0), "y": full(1, 0, "i4", 1.0)}
    rows.add("y[] = add(i: x[i]) / 4", wide, [top], sizes={"i": 4})
    # A divisor that is not the count, and padding that is counted, with a zero point.
    pool = {"x": Tensor(np.int8([[100] * 4, [20] * 4]), 1.0, 10), "y": full(2, 0, "i1", 1.0, 10)}
    rows.add("y[j] = add(i: x[j,i]) / 2", pool, [127, 30], sizes={"j": 2, "i": 4})
    padded = {"sizes": {"j": 2, "i": 5}, "shapes": {"x": [2, 4]}, "fill": {"x": 0}}
    rows.add("y[j] = add(i: x[j,i]) / 5", pool, [82, 18], **padded)
    for zero, counts, want in (
        (10, [4, 8], [100, 15]),
        (10, [2, top], [127, 10]),
        (0, [2, 1], [127, 80]),
    ):
        x, n = Tensor(pool["x"].values, 1.0, zero), Tensor(np.int32(counts))
        tensors = {"x": x, "n": n, "y": full(2, 0, "i1", 1.0, zero)}
        rows.add("y[j] = add(i: x[j,i]) / n[j]", tensors, want, sizes={"j": 2, "i": 4})
    flat = {"x": full(2**14, 3, "i1", 0.1), "y": full(2**14, 0, "i2", 2.0**-16, -32768)}
    rows.add("y[i] = softmax(i: x[i])", flat, [4 - 32768] * 2**14, sizes={"i": 2**14})


@pytest.mark.ci
def test_sums_past_32_bits(tmp_path):
    rows = Rows(tmp_path)
    known_cases(rows)
    other_forms(rows)
    rows.check(native_target())


@pytest.mark.parametrize(
    ("seed", "count", "target"),
    [
        pytest.param(1, 12, "native", marks=pytest.mark.ci),
        pytest.param(2, 120, "native", marks=pytest.mark.full),
        pytest.param(3, 120, "portable", marks=pytest.mark.full),
    ],
)
def test_random_layers_at_their_limits(tmp_path, seed, count, target):
    rng, rows = random.Random(seed), Rows(tmp_path)
    for _ in range(count):
        tensors = drawn_layer(rng)
        at_run_time = not tensors["W"].constant and rng.random() < 0.4
        rows.dense(tensors, rng.choice(["tflite", "onnx"]), "?" if at_run_time else None)
    rows.check(native_target() if target == "native" else target)


@pytest.mark.full
def test_wide_sums_pass_their_vectors(tmp_path):
    rows = Rows(tmp_path)
    known_cases(rows)
    other_forms(rows)
    run_on_rows(tmp_path, "test", rows.rows, "--target", native_target())


def library_of(folder, tensors, k, m=1, n=2):
    formula = DENSE + " + b[n]" * ("b" in tensors)
    row = row_of(folder, "f", formula, tensors, sizes={"m": m, "k": k, "n": n})
    (folder / "t.toml").write_text(tomlkit.dumps({"library": {"name": "t"}, "kernel": {"f": row}}))
    library = read_table(folder / "t.toml")
    assert warnings(library) == []
    return library


def is_in_32_bits(formula):
    return all(x.dtype.size <= I32.size for x in nodes(formula.statements[0].value))


@pytest.mark.parametrize(
    ("x", "w", "bias", "k", "fits"),
    [
        ("i1", full((2, 1), 1, "i1", 1.0), None, 2**17 - 1, True),
        ("i1", full((2, 1), 1, "i1", 1.0), None, 2**17, False),
        ("i2", full((2, 1), 1, "i2", 1.0), None, 2, False),
        ("i2", full((2, 3), -21845, "i2", 1.0, constant=True), None, 3, True),
        ("i2", full((2, 3), -21846, "i2", 1.0, constant=True), None, 3, False),
        ("i1", full((2, 1), 1, "i1", 1.0, constant=True), 2**31 - 128, 1, True),
        ("i1", full((2, 1), 1, "i1", 1.0, constant=True), 2**31 - 127, 1, False),
    ],
)
def test_a_sum_is_widened_only_if_it_can_pass(tmp_path, x, w, bias, k, fits):
    tensors = {"x": full(1, 0, x, 1.0), "W": w, "y": full(1, 0, "i1", 2.0**28)}
    tensors |= {"b": full(2, bias, "i4", constant=True)} if bias else {}
    assert is_in_32_bits(library_of(tmp_path, tensors, k).kernels[0].formula) == fits


def test_short_sums_and_a_bias_at_run_time_stay_in_32_bits(tmp_path):
    byte = full(1, 0, "i1", 0.05)
    tensors = {"x": byte, "W": byte, "b": full(2, 0, "i4"), "y": byte}
    [kernel] = library_of(tmp_path, tensors, "?").kernels
    assert not is_in_32_bits(kernel.formula)
    assert is_in_32_bits(kernel.fast_path.formula)
    [(summed, most)] = kernel.fast_path.most_terms
    assert summed == ("k",)
    assert 0.99 * 2**31 < most * 128 * 128 < 2**31


@pytest.mark.parametrize(("target", "in_f64"), [("avx2", True), ("cortex_m4f", False)])
def test_wide_sums_use_vectors_of_f64_where_there_are_any(tmp_path, target, in_f64):
    library = library_of(tmp_path, dict.fromkeys("xWy", full(1, 0, "i2", Q15)), 64, m=8, n=16)
    schedule = planner_for(library, target).candidates(library.kernels[0])[0]
    vectors = [x.parameters.get("type", "") for x in schedule.tree()]
    assert any(vector.startswith("f64x") for vector in vectors) == in_f64
