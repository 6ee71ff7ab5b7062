"""Where a scalar of 0 multiplies an old output, NaN in that output does not reach the result."""

import ctypes
import re

import numpy as np
import pytest

from helpers import HEAD, STRICT_CFLAGS, einsmith

SIZE = 5
# What y becomes with beta 0, and from ones with beta 4. Inputs are ones, and other scalars 2.
ROWS = {
    "term": ("y[i] = x[i] - y[i] * beta", 1, -3),
    "doubled": ("y[i] = A[i,j] * x[j] + 2 * beta * y[i]", 5, 13),
    "halved": ("y[i] = x[i] + beta / 2 * y[i]", 1, 3),
    "two_scalars": ("y[i] = x[i] - alpha * beta * y[i]", 1, -7),
    "clamped": ("y[i] = min(x[i] + beta * y[i], 3)", 1, 3),
    "in_place": ("y[i] = beta * A[i,j] * y[j] + x[i]", 1, 21),
    "reversed": ("y[i] = x[i] + beta * y[4 - i]", 1, 5),
    "later": ("z[i] = x[i]; y[i] = -beta * y[i]; y[i] += z[i]", 1, -3),
    "kept": ("let t[i] = beta * y[i]; z[i] = t[i] + 1; y[i] = t[i] + z[i]", 1, 9),
    "many": ("".join(f"z{n}[i] = s{n} * z{n}[i]; " for n in range(5)) + "y[i] = beta * y[i]", 0, 4),
    "vanishing": ("y[i] = beta * y[i] + Z[i,j] * A[j,k] * x[k]", 0, 4),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zero_scalars")
    (folder / "Z.mtx").write_text("%%MatrixMarket matrix coordinate real general\n5 5 0\n")
    text = HEAD
    for name, (formula, *_) in ROWS.items():
        sizes = ", ".join(f"{x} = {SIZE}" for x in "ijk" if f"{x}]" in formula)
        text += f'[kernel.{name}]\nformula = "{formula}"\ntypes = "f32"\nsizes = {{ {sizes} }}\n'
        text += 'constants.Z = "Z.mtx"\n' * ("Z" in formula)
    options = ["-o", ".", "--shared", "--target", "portable"]
    einsmith("build", *options, table=text, cwd=folder, CFLAGS=STRICT_CFLAGS)
    return ctypes.CDLL(str(folder / "libt.so")), (folder / "t.h").read_text()


@pytest.mark.parametrize("name", ROWS)
def test_the_old_output_counts_only_if_its_scalar_is_not_0(built, name):
    library, header = built
    parameters = re.search(rf"void t_{name}\(([^)]*)\)", header)[1].split(",")
    for beta, old, expected in zip((0, 4), (np.nan, 1), ROWS[name][1:], strict=True):
        y, arguments = np.full(SIZE, old, "f4"), []
        for parameter in parameters:
            if "*" in parameter:
                array = y if parameter.endswith("_y") else np.ones(SIZE * SIZE, "f4")
                arguments.append(array.ctypes.data_as(ctypes.c_void_p))
            else:
                arguments.append(ctypes.c_float(beta if parameter.endswith("beta") else 2))
        library[f"t_{name}"](*arguments)
        assert y.tolist() == [expected] * SIZE
