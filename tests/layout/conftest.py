"""Build a table as a user does."""

import os
import subprocess
import sys

import pytest

from einsmith.build.anywhere import site_at
from einsmith.paths import ROOT

STRICT = "-std=c11 -Wall -Wextra -Wpedantic -Wconversion -Werror"


@pytest.fixture(scope="session")
def target():
    """One that runs here, with vectors if it can."""
    runs = (
        x
        for x in ("avx2", "neon")
        if (site := site_at(x)) and not site.obstacle and not site.runner
    )
    return next(runs, "portable")


@pytest.fixture(scope="session")
def einsmith():
    """Runs a command on a table's text, in a folder, and returns what it prints."""

    def command(folder, name, table, *words):
        (folder / "t.toml").write_text('[library]\nname = "t"\n' + table)
        done = subprocess.run(
            [sys.executable, ROOT / "einsmith", name, "t.toml", *words],
            cwd=folder,
            env=os.environ | {"CFLAGS": STRICT},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return command
