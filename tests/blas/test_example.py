import re
import shutil

import numpy as np
import pytest

from blas.harness import system_file
from einsmith.paths import ROOT
from helpers import run


@pytest.mark.ci
def test_lapack_is_specialised_with_no_change_to_its_source(tmp_path):
    lapack = system_file("lapack/liblapack.so.3", "liblapack3")
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    folder = shutil.copytree(ROOT / "examples/lapack", tmp_path / "my project")
    settings = [f"EINSMITH={ROOT / 'einsmith'}", "OPTIONS=--target portable", f"LAPACK={lapack}"]
    reference = {"LD_LIBRARY_PATH": lapack.parent}
    done = run("make", *settings, "WORKLOAD=lu 12", cwd=folder, **reference)

    seed, entries = 1, []
    for _ in range(144):
        seed = (seed * 1664525 + 1013904223) % 2**32
        entries.append(seed / 2**32 - 0.5)
    expected = np.linalg.slogdet(np.reshape(entries, (12, 12)))[1]
    found = [float(x) for x in re.findall(r"\|det\| = (\S+)", done.stdout)]
    assert found == pytest.approx([expected] * 3, abs=1e-8)
    assert "sizes = { m = 6, n = 6, k = 6 }" in (folder / "met.toml").read_text()
