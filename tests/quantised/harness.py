"""Build rows into a shared library called `t`, and call its kernels on NumPy arrays."""

import ctypes
from dataclasses import dataclass

import numpy as np
import tomlkit

from helpers import STRICT_CFLAGS, einsmith, native_target

NAMES = {"uint8": "u8", "float32": "f32"} | {f"int{n}": f"i{n}" for n in (8, 16, 32, 64)}


@dataclass
class Tensor:
    """`scale` is a number, or a list along the axis `axis`, which the formula calls `index`."""

    values: np.ndarray
    scale: float | list[float] | None = None
    zero: int = 0
    constant: bool = False
    axis: int = 0
    index: str = ""


def drawn(random, shape, dtype="int8", scale=None, zero=None, **more):
    """Random integers, with a random scale and zero point unless those are given."""
    limits = np.iinfo(dtype)
    values = random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    scale = scale or float(np.float32(random.uniform(0.01, 0.1)))
    if zero is None:
        zero = int(random.integers(limits.min, limits.max, endpoint=True)) * (limits.bits == 8)
    return Tensor(values, scale, zero, **more)


def row_of(folder, name, formula, tensors, **keys):
    """The row for tensors by name, whose constants are saved in `folder`."""
    quantised = {x: t for x, t in tensors.items() if t.scale is not None}
    row = {
        "formula": formula,
        "types": {x: NAMES[t.values.dtype.name] for x, t in tensors.items()},
        "scales": {x: {t.index: t.scale} if t.index else t.scale for x, t in quantised.items()},
        "zero_points": {x: t.zero for x, t in quantised.items()},
        "constants": {x: f"{name}_{x}.npy" for x, t in tensors.items() if t.constant},
    }
    for operand, file in row["constants"].items():
        np.save(folder / file, tensors[operand].values)
    return {key: value for key, value in (row | keys).items() if value}


def run_on_rows(folder, command, rows, *words, **variables):
    table = tomlkit.dumps({"library": {"name": "t"}, "kernel": rows})
    variables = {"CFLAGS": STRICT_CFLAGS} | variables
    einsmith(command, "-o", "out", *words, table=table, cwd=folder, **variables)


def built(folder, rows):
    """A function that calls a row by name, on its inputs and an array like its output."""
    run_on_rows(folder, "build", rows, "--shared", "--target", native_target())
    library = ctypes.CDLL(str(folder / "out" / "libt.so"))

    def call(name, inputs, like):
        arrays = [*map(np.ascontiguousarray, inputs), np.zeros_like(like)]
        getattr(library, f"t_{name}")(*(ctypes.c_void_p(x.ctypes.data) for x in arrays))
        return arrays[-1]

    return call
