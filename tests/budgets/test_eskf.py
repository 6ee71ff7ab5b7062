"""The filter of examples/eskf, against one in NumPy, here and on an emulated Cortex-M4F."""

import re
from pathlib import Path

import numpy as np
import pytest

from einsmith.build import anywhere
from einsmith.paths import ROOT
from helpers import STRICT_C11, einsmith, run

EXAMPLE = ROOT / "examples/eskf"
STEPS, WILD_STEP, STILL_STEP = 12, 5, 0
DT, VARIANCE, ARM, NOISE = 0.125, 0.25, np.array([0.5, -0.25, 1]), np.arange(1, 16) / 1024


def skew(x):
    return np.cross(np.eye(3), x)


def product(q, r):
    return np.r_[q[0] * r[0] - q[1:] @ r[1:], q[0] * r[1:] + r[0] * q[1:] + np.cross(q[1:], r[1:])]


def rotation(q):
    conjugate = q * [1, -1, -1, -1]
    return np.array([product(product(q, np.r_[0, x]), conjugate)[1:] for x in np.eye(3)]).T


def unit(q):
    return q / np.linalg.norm(q)


class Filter:
    def __init__(self, rng):
        self.p, self.v, self.accel_bias = rng.normal(size=(3, 3)) / 4
        self.q, self.gyro_bias = unit(rng.normal(size=4)), np.array([0.125, 0, -0.25])
        root = rng.normal(size=(15, 15)) / 32
        self.P = root @ root.T

    @property
    def numbers(self):
        return np.r_[self.p, self.v, self.q, self.accel_bias, self.gyro_bias, self.P.ravel()]

    def predict(self, accel, gyro):
        R, force, turn = rotation(self.q), accel - self.accel_bias, DT * (gyro - self.gyro_bias)
        acceleration = R @ force - [0, 0, 9.81]
        self.p, self.v = self.p + DT * self.v + DT**2 / 2 * acceleration, self.v + DT * acceleration
        half = np.linalg.norm(turn) / 2
        self.q = unit(product(self.q, np.r_[np.cos(half), np.sinc(half / np.pi) * turn / 2]))
        F = np.eye(15)
        F[0:3, 3:6] = DT * np.eye(3)
        F[3:6, 6:9], F[3:6, 9:12] = -DT * R @ skew(force), -DT * R
        F[6:9, 6:9], F[6:9, 12:15] = np.eye(3) - skew(turn), -DT * np.eye(3)
        self.P = F @ self.P @ F.T + DT * np.diag(NOISE)

    def update(self, fix):
        """Whether the gate turns it away."""
        R, H = rotation(self.q), np.eye(3, 15)
        H[:, 6:9] = -R @ skew(ARM)
        y, S = fix - self.p - R @ ARM, H @ self.P @ H.T + VARIANCE * np.eye(3)
        if y @ np.linalg.solve(S, y) >= 16.27:
            return True
        K = self.P @ H.T @ np.linalg.inv(S)
        dp, dv, turn, accel, gyro = (K @ y).reshape(5, 3)
        self.p, self.v = self.p + dp, self.v + dv
        self.accel_bias, self.gyro_bias = self.accel_bias + accel, self.gyro_bias + gyro
        self.q = unit(product(self.q, np.r_[1, turn / 2]))
        A = np.eye(15) - K @ H
        self.P = A @ self.P @ A.T + VARIANCE * K @ K.T
        return False


def declaration(name, values):
    values = np.asarray(values, "f4")
    text = re.sub(r"-?\d[\d.e+-]*", r"\g<0>f", str(values.tolist()))
    axes = "".join(f"[{n}]" for n in values.shape)
    return f"float {name}{axes} = {text.replace('[', '{').replace(']', '}')};\n"


def check_steps(folder, site):
    """Gives the stack that the calls took."""
    rng = np.random.default_rng(0)
    wanted, (accels, gyros, fixes) = Filter(rng), rng.normal(size=(3, STEPS, 3))
    start, gated = wanted.numbers, []
    gyros[STILL_STEP] = wanted.gyro_bias  # an angle of 0
    for step in range(STEPS):
        wanted.predict(accels[step], gyros[step])
        fixes[step] = (
            wanted.p + rotation(wanted.q) @ ARM + fixes[step] / 4 + 9 * (step == WILD_STEP)
        )
        gated.append(int(wanted.update(fixes[step])))
    arrays = {"state": start, "accels": accels, "gyros": gyros, "fixes": fixes, "noise": NOISE}
    arrays |= {"dt": DT, "arm": ARM, "variance": VARIANCE}
    (folder / "readings.c").write_text("".join(declaration(*x) for x in arrays.items()))
    sources = [
        Path(__file__).with_name("eskf_steps.c"),
        folder / "readings.c",
        folder / "libeskf.a",
    ]
    program = anywhere.make_program(site, sources, folder / "steps", [f"-I{folder}"])
    status, output = anywhere.run_at(site, program, timeout=60)
    statuses, bits, stack = (list(map(int, line.split())) for line in output.splitlines())
    assert status == 0 and statuses == gated == [step == WILD_STEP for step in range(STEPS)]
    np.testing.assert_allclose(np.array(bits, "u4").view("f4"), wanted.numbers, 1e-4, 2e-5)
    return stack[0]


@pytest.mark.full
def test_here(tmp_path, site_at):
    site = site_at("portable")
    einsmith("build", EXAMPLE / "eskf.toml", "-o", tmp_path, "--target", "portable")
    check_steps(tmp_path, site)
    run("cc", *STRICT_C11, "-I.", EXAMPLE / "main.c", "libeskf.a", "-o", "main", cwd=tmp_path)
    gate, *biases = run("./main", cwd=tmp_path).stdout.splitlines()
    assert gate.endswith("step 2000") and len(biases) == 2
    for line, error in zip(biases, (0.02, 0.002), strict=True):
        found, truth = np.reshape(list(map(float, re.findall(r"-?\d\.\d+", line))), (2, 3))
        np.testing.assert_allclose(found, truth, 0, error)


@pytest.mark.ci
def test_on_a_cortex_m4f(tmp_path, site_at):
    site, options = site_at("cortex-m4f"), ("-o", tmp_path, "--target", "cortex-m4f")
    said = einsmith("build", EXAMPLE / "eskf.toml", *options, CC="arm-none-eabi-gcc")
    assert "not checked" not in said.output
    assert 900 < check_steps(tmp_path, site) <= 2048
