"""Users' tables, from the shared folder."""

import pytest

from einsmith.paths import ROOT
from helpers import EINSMITH

WORKLOADS = ROOT.parent / "shared" / "workloads"
CHEAP = ("tinyml_int8", "formulas/ekf24", "formulas/llm_decode")


def tables():
    found = {str(x.relative_to(WORKLOADS).with_suffix("")) for x in WORKLOADS.rglob("*.toml")}
    for name in sorted({*found, *CHEAP}):
        yield pytest.param(name, marks=pytest.mark.ci if name in CHEAP else pytest.mark.full)


@pytest.mark.parametrize("name", list(tables()))
def test_a_workload_passes_its_vectors(run, shared, name):
    table = shared / "workloads" / f"{name}.toml"
    assert " 0 failed" in run(*EINSMITH, "test", table)
