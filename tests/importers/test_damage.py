"""A truncated, damaged or wrong file is a clear error, and leaves earlier output whole."""

import random
import re

import pytest

from importers import test_random_onnx, test_random_tflite
from importers.harness import import_content
from importers.test_mlir import FUNCTIONS

SOUND = {
    "tflite": lambda seed: test_random_tflite.random_case(seed).content,
    "onnx": lambda seed: test_random_onnx.random_case(seed).content,
    "mlir": lambda _: FUNCTIONS.encode(),
}


def damaged(content, suffix, draw):
    if suffix == "mlir":
        parts = re.findall(rb"[\w.%#]+|\s+|.", content)
        for _ in range(draw.randint(1, 3)):
            parts[draw.randrange(len(parts))] = draw.choice([b"", *draw.sample(parts, 3)])
        return b"".join(parts)
    changed = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        changed[draw.randrange(len(changed))] = draw.choice(
            [0, 1, 2, 127, 255, draw.randrange(256)]
        )
    return bytes(changed)


def refused(folder, suffix, content):
    """Whether it was refused. Either way it raised nothing, and a refusal changed nothing."""
    earlier = {path: path.read_bytes() for path in folder.glob("nav*")}
    status, errors = import_content(folder, suffix, content)
    assert status in (0, 2)
    if status:
        assert all(f"model.{suffix}" in line for line in errors.splitlines())
        assert {path: path.read_bytes() for path in folder.glob("nav*")} == earlier
    return bool(status)


@pytest.mark.parametrize("suffix", SOUND)
def test_a_truncated_or_wrong_file_is_refused(tmp_path, suffix):
    content = SOUND[suffix](1)
    assert not refused(tmp_path, suffix, content)
    ends = range(0, len(content) * 9 // 10, len(content) // 10)
    others = [make(1) for name, make in SOUND.items() if name != suffix]
    for wrong in (
        *(content[:end] for end in ends),
        *others,
        b"\0" * 99,
        b"<html></html>",
        b"(" * 9999,
    ):
        assert refused(tmp_path, suffix, wrong)


@pytest.mark.parametrize("suffix", SOUND)
@pytest.mark.ci
def test_a_damaged_file_never_gives_a_traceback(tmp_path, suffix):
    outcomes = []
    for seed in range(16):
        content, draw = SOUND[suffix](seed), random.Random(seed)
        outcomes += (refused(tmp_path, suffix, damaged(content, suffix, draw)) for _ in range(25))
    assert any(outcomes)
