"""examples/mpc against NumPy, which solves each horizon as one least-squares problem."""

import re

import numpy as np
import pytest

from einsmith.paths import ROOT
from helpers import STRICT_C11, STRICT_CFLAGS, einsmith, native_target, run

EXAMPLE = ROOT / "examples" / "mpc"
F = np.array([[0, 0, 1, 0], [0, 0, 0, 1], [-4, 4, -0.1, 0], [2, -2, 0, -0.1]])
G = np.array([[0, 0], [0, 0], [1, 0], [0, 0.5]])
STEPS = [0.1] * 4 + [0.15] * 3 + [0.2] * 3 + [0.3] * 2
STATE_WEIGHTS, INPUT_WEIGHT = np.array([10, 10, 1, 1]), 0.5
GOAL = np.array([1, 1, 0, 0])


def moved(state, force, dt):
    rate = F @ state + G @ force
    return state + dt * rate + dt * dt / 2 * F @ rate


def best_forces(start):
    def residuals(forces):
        state, found = start, [INPUT_WEIGHT**0.5 * forces]
        for dt, force in zip(STEPS, forces.reshape(-1, 2), strict=True):
            state = moved(state, force, dt)
            found.append(STATE_WEIGHTS**0.5 * (state - GOAL))
        return np.concatenate(found)

    idle = residuals(np.zeros(2 * len(STEPS)))
    slopes = np.array([residuals(x) - idle for x in np.eye(2 * len(STEPS))]).T
    return np.linalg.lstsq(slopes, -idle, rcond=None)[0].reshape(-1, 2)


@pytest.mark.ci
def test_the_carts_move_as_numpy_steers_them(tmp_path):
    options = ["-o", ".", "--target", native_target()]
    einsmith("build", EXAMPLE / "mpc.toml", *options, cwd=tmp_path, CFLAGS=STRICT_CFLAGS)
    run("cc", *STRICT_C11, "-O2", "-I.", EXAMPLE / "main.c", "libmpc.a", "-o", "main", cwd=tmp_path)
    printed = re.findall(r"-?\d+\.\d+", run("./main", cwd=tmp_path).stdout)
    state, wanted = np.array([0, -0.5, 0, 0]), []
    for _ in range(61):
        force = best_forces(state)[0]
        wanted.append([*state[:2], *force])
        state = moved(state, force, STEPS[0])
    np.testing.assert_allclose(np.array(printed, float).reshape(-1, 4), wanted[::10], atol=1e-6)
