"""What the functions mean for each dtype, against NumPy, and where they are refused."""

import ctypes
import math
from pathlib import Path

import numpy as np
import pytest

from helpers import STRICT_CFLAGS, einsmith, native_target

TABLE = Path(__file__).with_name("dtypes.toml")
SIGN, ERF = np.sign, np.vectorize(math.erf)
# By row: the dtypes of its inputs, that of its output, and its value.
ROWS = {
    "bytes": ("i1 i1", "i1", lambda a, b: abs(a) + 3 * SIGN(b) + b),
    "unsigned": ("u2 u2", "u2", lambda a, b: a + SIGN(b) + a),
    "longs": ("i8 i8", "i8", lambda a, b: abs(a) * SIGN(b)),
    "magnitude": ("i2", "u2", lambda a: abs(a.astype("i4"))),
    "binned": ("f4 f4", "i4", lambda a, b: np.floor(2.5 * a) + np.round(b) + SIGN(a)),
    "halves": ("f2 f2", "f2", lambda a, b: np.tanh(a.astype("f8")) + abs(b.astype("f8")) ** 0.5),
    "of_integers": ("u1", "f4", lambda a: np.log1p(a.astype("f8")) + (a + 1.0) ** -0.5),
    "parts": ("c8 c8", "f4", lambda a, b: abs(a) + 2 * a.real - (a * b).imag),
    "phase": ("c16 c16", "f8", lambda a, b: np.angle(a * b.conj())),
    "direction": ("c16 c16", "c16", lambda a, b: a / abs(a) + b.imag),
    "phasor": ("c8 f4", "c8", lambda a, b: a * np.exp(1j * b)),
    "hypotenuse": ("f8 f8", "f8", np.hypot),
    "louder": ("c8 c8", "?", lambda a, b: abs(a) > abs(b)),
    "distances": ("f4 f4", "f4", lambda a, b: abs(a.reshape(7, 1, 10) - b.reshape(7, 10)).sum(2)),
    "norms": ("f4 f4", "f4", lambda a, b: np.linalg.norm((a - b).reshape(14, 5), axis=1)),
    "counted": ("f4", "f4", lambda a: np.full(14, 5)),
    "named": ("f8 f8", "f8", lambda a, b: np.cos(a) * ERF(b)),
    "gated": (
        "f4 f4",
        "f4",
        lambda a, b: 2**b / (1 + np.exp(-a)) + abs(a) ** 1.5 + np.log(1 + np.ceil(abs(b))),
    ),
}


def drawn(rng, dtype):
    if dtype.kind in "iu":
        ends = np.iinfo(dtype)
        middle = rng.integers(ends.min, ends.max, 67, dtype)
        return np.concatenate([np.array([ends.min, 0, ends.max], dtype), middle])
    real, imaginary = rng.uniform(-3, 3, (2, 70))
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


@pytest.mark.parametrize(
    "target", [native_target(), pytest.param("portable", marks=pytest.mark.full)]
)
def test_each_kind_of_dtype_agrees_with_numpy(tmp_path, target):
    einsmith("build", TABLE, "-o", tmp_path, "--shared", "--target", target, CFLAGS=STRICT_CFLAGS)
    library, rng = ctypes.CDLL(str(tmp_path / "libt.so")), np.random.default_rng(1)
    for name, (inputs, output, value) in ROWS.items():
        given = [drawn(rng, np.dtype(x)) for x in inputs.split()]
        wanted = value(*given).astype(output)
        got = np.zeros_like(wanted)
        library[f"t_{name}"](*(ctypes.c_void_p(x.ctypes.data) for x in (*given, got)))
        if got.dtype.kind in "fc":
            unit = np.finfo(got.dtype).eps * (1 if output == "f2" else 16)
            np.testing.assert_allclose(got, wanted, unit, unit, err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, name)


@pytest.mark.ci
def test_the_vectors_pass(tmp_path):
    said = einsmith("test", TABLE, "-o", tmp_path, "--target", native_target()).stdout
    assert " 0 failed, 0 skipped" in said


@pytest.mark.full
def test_the_plain_loops_agree(tmp_path):
    said = einsmith("bench", TABLE, "-o", tmp_path, "--target", native_target()).stdout
    assert "geometric mean" in said


@pytest.mark.parametrize(
    ("marked", "types", "cause"),
    [
        ("y[i] = 2 * ~sqrt(x[i])", "i32", "sqrt can only take real floats, not i32"),
        ("y[i] = 2 * ~pow(x[i], 2)", "u8", "pow can only take real floats, not u8"),
        ("y[i] = 2 * ~log(x[i])", "c64", "log can only take real floats, not c64"),
        ("y[i] = 2 * ~sin(x[i])", "c128->f64", "sin can only take real floats, not c128"),
        ("y[i] = ~cos(1j * x[i])", "f32->c64", "cos can only take real floats, not c64"),
        ("y[i] = ~floor(x[i])", "c64->i32", "floor can only take real floats, not c64"),
        ("y[i] = ~sign(x[i])", "c64", "sign can only take real numbers, not c64"),
        ("y[i] = ~sign(x[i])", "bool", "sign can only take real numbers, not bool"),
        ("y[i] = ~imag(x[i])", "bool", "imag can only take numbers, not bool"),
        ("y[i] = ~atan2(x[i])", "f32", "atan2 takes 2 arguments, not 1"),
        ("y[i] = ~real(x[i], 1)", "f32", "real takes 1 argument, not 2"),
        ("y[i] = ~sigmiod(x[i])", "f32", 'did you mean "sigmoid"'),
    ],
)
def test_the_rest_is_refused_at_its_column(tmp_path, marked, types, cause):
    start = 'formula = "'
    table = f'[kernel.f]\n{start}{marked.replace("~", "")}"\ntypes = "{types}"\n'
    said = einsmith("explain", table=table, cwd=tmp_path, in_process=True, status=2).stderr
    assert f"column {len(start) + marked.index('~') + 1}: " in said
    assert cause in said


@pytest.mark.full
def test_the_vectors_pass_with_no_floating_point_unit(tmp_path, site_at):
    site_at("cortex-m0")
    said = einsmith("test", TABLE, "-o", tmp_path, "--target", "cortex-m0").stdout
    assert "0 failed, 0 skipped" in said
