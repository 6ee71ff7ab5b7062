"""Rows that each come with a NumPy function, which says what their kernel must write."""

import ctypes
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from einsmith.read.table import read_table
from formulas.calling import STORED, by_value
from helpers import STRICT_CFLAGS, einsmith, write_table

DTYPES = STORED | {"bool": "?"}


@dataclass
class Row:
    """A size is a number, a link, or a list of the values to try at run time.

    `expected` takes any operands by name, and sizes as `size_i`. It gives the outputs in the order
    of the signature.

    Operands are small integers, so that sums are exact and
    ties common, and then `prepare` may change them in place.
    """

    formula: str
    types: str | dict
    sizes: dict
    expected: Callable
    prepare: Callable = lambda: None
    keys: dict = field(default_factory=dict)
    tolerance: float = 0

    def text(self, name):
        sizes = {x: "?" if isinstance(n, list) else n for x, n in self.sizes.items()}
        keys = {"formula": self.formula, "types": self.types, "sizes": sizes, **self.keys}
        return f"[kernel.{name}]\n" + "".join(f"{x} = {_toml(y)}\n" for x, y in keys.items())


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(x)}" for key, x in value.items()) + "}"
    return json.dumps(value)


def table_of(rows):
    return "\n".join(row.text(name) for name, row in rows.items())


class Library:
    def __init__(self, rows, folder, target):
        table = write_table(folder, table_of(rows))
        options = ("-o", ".", "--shared", "--target", target)
        einsmith("build", table, *options, cwd=folder, CFLAGS=STRICT_CFLAGS)
        self.rows, self.functions = rows, ctypes.CDLL(str(folder / "libt.so"))
        self.kernels = {row.kernel.name: row.kernel for row in read_table(table).rows}

    def check(self, name):
        row, rng = self.rows[name], np.random.default_rng(0)
        varying = {x: n for x, n in row.sizes.items() if isinstance(n, list)}
        for values in [*product(*varying.values())] * (1 if varying else 3):
            self._check(name, dict(zip(varying, values, strict=True)), rng)

    def _check(self, name, given, rng):
        row, kernel = self.rows[name], self.kernels[name]

        def extent(size):
            return size.offset + given.get(size.follows, 0)

        passed = [x for x in kernel.operands if x.role in ("input", "scalar", "output")]
        arrays = {x.name: _drawn(x, list(map(extent, kernel.shape(x))), rng) for x in passed}
        sizes = {f"size_{letter}": extent(size) for letter, size in kernel.sizes.items()}
        _called(row.prepare, sizes | arrays | {"rng": rng})
        with np.errstate(all="ignore"):
            wanted = _called(row.expected, sizes | {x: y.copy() for x, y in arrays.items()})
        arguments = [
            by_value(arrays[x.name], x.dtype.name)
            if x.role == "scalar"
            else ctypes.c_void_p(arrays[x.name].ctypes.data)
            for x in passed
        ]
        numbers = (ctypes.c_size_t(given[x]) for x in kernel.size_arguments)
        self.functions[f"t_{name}"](*arguments, *numbers)
        outputs = [x.name for x in passed if x.role == "output"]
        for output, values in zip(outputs, wanted if outputs[1:] else [wanted], strict=True):
            got = arrays[output]
            values = np.broadcast_to(values, got.shape).astype(got.dtype)
            label = f"{name}: {output} at {given}"
            if row.tolerance:
                np.testing.assert_allclose(got, values, row.tolerance, row.tolerance, err_msg=label)
            else:
                np.testing.assert_array_equal(got, values, err_msg=label)


def _drawn(operand, shape, rng):
    kind = operand.dtype.kind
    values = rng.integers(0 if kind in ("bool", "uint") else -4, 2 if kind == "bool" else 5, shape)
    if kind == "complex":
        values = values + 1j * rng.integers(-4, 5, shape)
    if operand.symmetry:
        values = values + np.swapaxes(values, -1, -2)
    return np.array(values, DTYPES[operand.dtype.name])


def _called(function, names):
    return function(**{x: names[x] for x in inspect.signature(function).parameters})


def sprinkled(array, rng, share, *values):
    """Put these values at a share of the array's places."""
    places = rng.random(array.shape) < share
    array[places] = rng.choice(values, array.shape)[places]
