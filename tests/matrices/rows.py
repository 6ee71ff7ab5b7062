"""Rows that each use one matrix function, and calls of them from NumPy.

`residuals.build_and_check(rows, folder)` tests any list of them, whatever method they get.
"""

import ctypes
import json
from dataclasses import dataclass

import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
INVERSES = ("inv", "inv_spd", "inv_lower", "inv_upper", "pinv")
FUNCTIONS = (*INVERSES, "chol", "qr_r", "det")
POISON = 0x5A  # the bytes around an operand, and in an output beforehand


@dataclass(frozen=True)
class Row:
    """A size is a number, a tuple for a family, or "?" for one that is given at run time."""

    function: str
    dtype: str
    n: object  # the matrix's columns
    m: object = None  # its rows, for pinv and qr_r; n if not given
    sides: object = None  # how many right sides it meets; with None the result is its own value
    transposed: bool = False  # the right sides meet its value transposed
    batch: object = None
    by_columns: str = ""  # those of the right sides B and the result X that are stored transposed
    strided: bool = False  # every operand's last two strides are given at run time
    twice: bool = False  # the factors serve a second statement, with the result Y
    options: str = ""  # more lines for the table
    tried: tuple = (0, 1, 2, 3, 5, 8, 13, 17, 33, 50)  # values of n, if it is "?"

    @property
    def is_tall(self):
        return self.function in ("pinv", "qr_r")

    @property
    def outputs(self):
        return "XY" if self.twice else "X"

    @property
    def axes(self):
        """The letters of each operand, as a matrix. Those of a square inverse are A's too."""
        found = {"A": "ji" if self.function in INVERSES and not self.is_tall else "ij"}
        if self.sides is not None:
            found["B"], result = ("jc", "ic") if self.transposed else ("ic", "jc")
        else:
            result = {"det": "", "qr_r": "jk", "chol": "ij"}.get(self.function, "ji")
        return found | dict.fromkeys(self.outputs, result)

    def stored_axes(self, name):
        own = self.axes[name]
        return "e" * (self.batch is not None) + (own[::-1] if name in self.by_columns else own)

    @property
    def sizes(self):
        rows = self.m if self.is_tall and self.m is not None else "j"
        found = {"j": self.n, "i": rows, "c": self.sides, "e": self.batch}
        found["k"] = "j" if self.function == "qr_r" else None
        return {x: size for x, size in found.items() if size is not None}

    def text(self, name):
        def element(operand):
            return f"{operand}[{','.join(self.stored_axes(operand))}]"

        own = "ji" if self.function in INVERSES else self.axes["X"]
        value = f"{self.function}(A)[{','.join('e' * (self.batch is not None) + own)}]"
        value += f" * {element('B')}" if "B" in self.axes else ""
        statements = [f"{element('X')} = {value}"]
        statements += [f"{element('Y')} = 2 * {value}"] if self.twice else []
        sizes = ", ".join(f"{x} = {json.dumps(size)}" for x, size in self.sizes.items())
        lines = [
            f"[kernel.{name}]",
            f'formula = "{"; ".join(statements)}"',
            f'types = "{self.dtype}"',
            f"sizes = {{ {sizes} }}",
            f"args = {json.dumps(list(self.axes))}",
        ]
        if self.function in ("det", "qr_r"):
            lines.append(f"shapes = {{ A = {json.dumps(list(self.stored_axes('A')))} }}")
        if self.strided:
            free = {x: ", ".join(f'{y} = "?"' for y in own) for x, own in self.axes.items() if own}
            tables = ", ".join(f"{x} = {{ {text} }}" for x, text in free.items())
            lines.append(f"strides = {{ {tables} }}")
        return "\n".join([*lines, self.options, ""])

    def extents(self, rng):
        """The sizes to try it at, each by letter."""

        def values(size, free):
            return free if size == "?" else size if isinstance(size, tuple) else (size,)

        for n in values(self.n, self.tried):
            fitting = [x for x in values(self.m, (n, n + 3, 3 * n + 1)) if x is not None and x >= n]
            if self.is_tall and self.m is not None and not fitting:
                continue
            m = rng.choice(fitting) if self.is_tall and fitting else n
            counts = values(self.sides or 0, (0, 1, 1, 2, 7, 9, 20, 41, 100))
            items = values(1 if self.batch is None else self.batch, (1, 3, 19))
            drawn = {"i": m, "j": n, "k": n, "c": rng.choice(counts), "e": rng.choice(items)}
            yield {x: int(size) for x, size in drawn.items()}


class Passed:
    """An operand in its row's layout, amid poison. `array` has a batch, then the row's `axes`."""

    def __init__(self, row, name, extents, rng):
        dtype, self.strides, step = np.dtype(DTYPES[row.dtype]), {}, 1
        for letter in reversed(row.stored_axes(name)):
            if row.strided and letter != "e":
                step += int(rng.choice([0, 0, 1, 2])) if step == 1 else int(rng.choice([0, 3]))
            self.strides[letter] = step
            step *= extents[letter]
        self.bytes = np.full((step + 64) * dtype.itemsize, POISON, np.uint8)
        letters = "e" + row.axes[name]
        steps = [self.strides.get(x, 0) * dtype.itemsize for x in letters]
        shape = [extents[x] for x in letters]
        self.array = np.ndarray(shape, dtype, self.bytes, 31 * dtype.itemsize, steps)

    @property
    def is_poison(self):
        return bool((self.bytes == POISON).all())

    def taken(self):
        """A copy of its elements, which leaves poison in their place."""
        found = self.array.copy()
        self.array[...] = self.bytes[: self.array.itemsize].view(self.array.dtype)[0]
        return found


@dataclass(frozen=True)
class Built:
    row: Row
    kernel: object  # as the reader has it, for the order of the arguments
    function: object

    def __call__(self, extents, inputs, rng):
        """The status, and the outputs; None for those, if nothing was written."""
        passed = {name: Passed(self.row, name, extents, rng) for name in self.row.axes}
        for name, values in inputs.items():
            passed[name].array[...] = values
        before = {name: passed[name].bytes.copy() for name in inputs}
        numbers = [extents[x] for x in self.kernel.size_arguments]
        numbers += [passed[x.name].strides[s.index] for x, s in self.kernel.stride_arguments]
        pointers = (ctypes.c_void_p(x.array.ctypes.data) for x in passed.values())
        status = self.function(*pointers, *map(ctypes.c_size_t, numbers))
        for name, old in before.items():
            assert (passed[name].bytes == old).all(), f"it changed {name}"
        outputs = [passed[name] for name in self.row.outputs]
        written = not all(x.is_poison and x.array.size for x in outputs)
        results = [x.taken() for x in outputs]
        assert all(x.is_poison for x in outputs), "it wrote beside the elements of a result"
        return status if self.kernel.returns_status else 0, results if written else None
