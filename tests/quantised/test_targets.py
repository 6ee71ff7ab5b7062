"""Quantised rows pass their test vectors, and so give the same bytes, on every kind of target."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from helpers import native_target
from quantised.harness import run_on_rows
from quantised.layers import layers

FORMS = tomllib.loads((Path(__file__).parent / "forms.toml").read_text())["kernel"]
REAL = ("quantise", "at_run_time", "hybrid", "real_softmax", "real_exp")


@pytest.mark.ci
def test_every_form_and_some_layers_here(tmp_path):
    rows = FORMS | {"any_softmax": FORMS["softmax"] | {"sizes": {"m": 2, "n": "?"}}}
    run_on_rows(tmp_path, "test", rows | layers(tmp_path, 1, 8), "--target", native_target())


@pytest.mark.full
@pytest.mark.parametrize(
    ("seed", "target"), list(enumerate(["sse2", "avx512vnni", "neondot", "cortex-m4f"]))
)
def test_forms_and_layers_elsewhere(tmp_path, site_at, seed, target):
    site_at(target)
    slow = target in ("avx512vnni", "cortex-m4f")  # to compile for SIMDe, and to run on a board
    rows = {name: FORMS[name] for name in ("dense", "difference", "quantise")} if slow else FORMS
    run_on_rows(tmp_path, "test", rows | layers(tmp_path, seed, 4, 20_000), "--target", target)


@pytest.mark.ci
def test_integer_rows_call_no_float_helper(tmp_path, site_at):
    site_at("cortex-m0")
    rows = {name: row for name, row in FORMS.items() if name not in REAL}
    run_on_rows(tmp_path, "build", rows, CC="arm-none-eabi-gcc", CFLAGS="-mcpu=cortex-m0 -mthumb")
    listing = subprocess.check_output(
        ["arm-none-eabi-nm", "-u", tmp_path / "out/libt.a"], text=True
    )
    helpers = set(re.findall(r"__aeabi_(\w+)", listing))
    assert "lmul" in helpers
    assert {x for x in helpers if not re.fullmatch(r"u?[il]div\w*|l(mul|ls[lr]|asr)", x)} == set()
