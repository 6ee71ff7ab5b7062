"""Requantisation gives what TFLite's reference kernels were recorded to give."""

import csv
from collections import defaultdict

import numpy as np
import pytest

from quantised.harness import Tensor, built, row_of

pytestmark = pytest.mark.ci

FORMULA = "y[n] = add(k: x[k] * w[n,k]) + b[n]"
KERNELS = {"": ("fully_connected", "batch_matmul"), "n": ("fully_connected_per_axis", "conv_2d")}


def test_the_recorded_points(shared, tmp_path):
    groups = defaultdict(list)
    with (shared / "reference" / "tflite-requantize.tsv").open() as file:
        for point in csv.DictReader(file, delimiter="\t"):
            scales = (float(point[f"{x}_scale"]) for x in ("input", "weight", "output"))
            groups[tuple(scales)].append(point)
    rows, expected = {}, []
    for number, (scales, points) in enumerate(groups.items()):
        x, w, y = (Tensor(np.zeros(1, "int8"), scale) for scale in scales)
        sums = np.int32([point["accumulator"] for point in points])
        for w.index, kernels in KERNELS.items():
            name, tensors = f"r{number}{w.index}", {"x": x, "w": w, "b": Tensor(sums), "y": y}
            rows[name] = row_of(tmp_path, name, FORMULA, tensors, sizes={"n": len(sums), "k": 1})
            expected += [(name, sums, np.int8([p[kernel] for p in points])) for kernel in kernels]
    call = built(tmp_path, rows)
    assert sum(len(sums) for _, sums, _ in expected) == 4 * 505
    for name, sums, want in expected:
        got = call(name, [np.int8([0]), np.zeros_like(want), sums], want)
        assert got.tolist() == want.tolist(), rows[name]
