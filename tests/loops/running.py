"""Build rows of `recurrences`, and compare their kernels with the Python beside each."""

import ctypes
import inspect

import numpy as np

from einsmith.read.table import read_table
from formulas.calling import POISON, STORED, by_value, mirrored
from helpers import HEAD, STRICT_CFLAGS, einsmith
from loops.recurrences import ROWS

MARGIN = 32  # elements of poison on each side of an operand
ERRORS = {0: None, 7: "INDEX", 8: "MEMORY", 9: "SINGULAR", 10: "REQUIRE"}


def table_of(names, keys=""):
    return HEAD + keys + "".join(f"\n[kernel.{x}]\n{ROWS[x].keys}\n" for x in names)


class Built:
    def __init__(self, folder, names, target, keys=""):
        options = ["-o", ".", "--shared", "--target", target]
        einsmith("build", *options, table=table_of(names, keys), cwd=folder, CFLAGS=STRICT_CFLAGS)
        self.library = ctypes.CDLL(str(folder / "libt.so"))
        self.kernels = read_table(folder / "t.toml").by_name
        self.header = (folder / "t.h").read_text()

    def operands(self, name, sizes, rng):
        """Random ones, by name. `sizes` has the run-time sizes, by letter."""
        kernel, found = self.kernels[name], {}
        for operand in kernel.parameters:
            shape = [x.offset + sizes.get(x.follows, 0) for x in kernel.shape(operand)]
            dtype, spread = (
                np.dtype(STORED[operand.dtype.name]),
                0.6 / max([1, *shape[1:][-1:]]) ** 0.5,
            )
            values = rng.uniform(-spread, spread, shape)
            values = (
                values + 1j * rng.uniform(-spread, spread, shape) if dtype.kind == "c" else values
            )
            values = rng.integers(0, 4, shape) if dtype.kind == "i" else values
            if operand.name in ROWS[name].definite:
                values = values @ values.swapaxes(-1, -2) + np.eye(shape[-1])
            found[operand.name] = np.array(mirrored(values) if operand.symmetry else values, dtype)
        return found

    def call(self, name, operands, sizes):
        """Updates the operands, and gives the name of the error, if any."""
        kernel, arguments, buffers = self.kernels[name], [], {}
        for operand in kernel.parameters:
            values = operands[operand.name]
            if operand.role == "scalar":
                arguments.append(by_value(values[()], operand.dtype.name))
                continue
            whole = np.full((values.size + 2 * MARGIN) * values.itemsize, POISON, np.uint8)
            buffers[operand.name] = whole = whole.view(values.dtype)
            whole[MARGIN:-MARGIN] = values.ravel()
            arguments.append(ctypes.c_void_p(whole[MARGIN:].ctypes.data))
        numbers = [sizes[x] for x in kernel.size_arguments]
        numbers += (
            np.prod(operands[x.name].shape[s.axis + 1 :]) for x, s in kernel.stride_arguments
        )
        status = self.library[f"t_{name}"](*arguments, *(ctypes.c_size_t(int(x)) for x in numbers))
        for operand, whole in buffers.items():
            operands[operand][...] = whole[MARGIN:-MARGIN].reshape(operands[operand].shape)
            margins = np.concatenate([whole[:MARGIN], whole[-MARGIN:]])
            assert (margins.view(np.uint8) == POISON).all(), f"it wrote beside {operand}"
        return ERRORS[status] if f"es_status t_{name}(" in self.header else None

    def compare(self, name, sizes, change=None):
        """`change` may alter the random operands."""
        kernel, function = self.kernels[name], ROWS[name].function
        operands = self.operands(name, sizes, np.random.default_rng(sum(sizes.values())))
        if change:
            change(**operands)
        wide = {"f": "f8", "c": "c16", "i": "i4"}
        wanted = {x: values.astype(wide[values.dtype.kind]) for x, values in operands.items()}
        extents = {f"n_{x}": n.offset + sizes.get(n.follows, 0) for x, n in kernel.sizes.items()}
        known = wanted | extents
        error = function(**{x: known[x] for x in inspect.signature(function).parameters})
        assert self.call(name, operands, sizes) == error, sizes
        for operand, values in operands.items():
            unit = 2000 * np.finfo(values.dtype).eps if values.dtype.kind != "i" else 0
            scale = np.nanmax(abs(wanted[operand]), initial=1e-30)
            message = f"{operand} at {sizes}"
            np.testing.assert_allclose(values, wanted[operand], 0, unit * scale, err_msg=message)

    def check(self, name):
        """At sizes of 0 and 1, and on both sides of a strip and of a block."""
        letters = self.kernels[name].size_arguments
        for first, other in ((0, 3), (3, 0), (1, 1), (2, 37), (70, 5), (131, 300), (600, 67)):
            self.compare(name, {x: other if n else first for n, x in enumerate(letters)})
