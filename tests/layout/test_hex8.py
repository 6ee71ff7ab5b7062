"""examples/hex8 against NumPy, which assembles a dense matrix and solves it directly."""

import re
from itertools import product

import numpy as np
import pytest

from einsmith.paths import ROOT
from helpers import STRICT_C11, STRICT_CFLAGS, einsmith, native_target, run

EXAMPLE = ROOT / "examples" / "hex8"
UNEVEN = np.array([0, 0.15, 0.4, 0.7, 1])
BENT = np.array([[0, 0.25, 0.5, 0.75, 1], [0, 0.3, 0.45, 0.8, 1.1]])
HEAT = 100


def temperatures():
    z, y, x = np.indices((5, 5, 5)).reshape(3, -1)
    places = np.stack([UNEVEN[x], BENT[x % 2, y], BENT[y % 2, z]], 1)
    corners = np.array(list(product((0, 1), repeat=3)))
    matrix, load = np.zeros((125, 125)), np.zeros(125)
    gauss = np.polynomial.legendre.leggauss(2)[0]
    for origin, point in product(product(range(4), repeat=3), product(gauss, repeat=3)):
        nodes, signs = (origin + corners) @ [1, 5, 25], 2 * corners - 1
        factors = (1 + signs * point) / 2
        shapes = factors.prod(1)
        slopes = shapes[:, None] / factors * signs / 2
        jacobian = places[nodes].T @ slopes
        gradients, volume = slopes @ np.linalg.inv(jacobian), np.linalg.det(jacobian)
        matrix[np.ix_(nodes, nodes)] += gradients @ gradients.T * volume
        load[nodes] += HEAT * shapes * volume
    inner = np.flatnonzero((x % 4 > 0) & (y % 4 > 0) & (z % 4 > 0))
    return inner, np.linalg.solve(matrix[np.ix_(inner, inner)], load[inner])


@pytest.mark.ci
def test_the_block_is_as_warm_as_numpy_finds(tmp_path):
    options = ["-o", ".", "--target", native_target()]
    einsmith("build", EXAMPLE / "hex8.toml", *options, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    run(
        "cc", *STRICT_C11, "-O2", "-I.", EXAMPLE / "main.c", "libhex8.a", "-o", "main", cwd=tmp_path
    )
    printed = re.findall(r"(\d+): (\S+)", run("./main", cwd=tmp_path).stdout)
    np.testing.assert_allclose(np.array(printed, float).T, temperatures(), atol=1e-7)
