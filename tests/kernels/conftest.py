"""Fixtures that run einsmith and the C compiler as a user does."""

import os
import shutil
import subprocess
import sys

import pytest

from einsmith.paths import ROOT
from einsmith.targets.platforms import host_architecture

STRICT = "-std=c11 -Wall -Wextra -Wpedantic -Werror"


@pytest.fixture
def need():
    """Skips the test if a program is missing."""

    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")

    return check


@pytest.fixture
def on_x86():
    if host_architecture() != "x86-64":
        pytest.skip("this machine is not x86-64")


@pytest.fixture
def run(tmp_path):
    """Runs a command in the test's folder, and returns its output."""

    def command(*words, status=0, **variables):
        environment = os.environ | {"CC": "cc", "CFLAGS": STRICT} | variables
        done = subprocess.run(
            list(map(str, words)), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return command


@pytest.fixture
def einsmith(tmp_path, run):
    """Runs a command on a table with these rows, for a library named t."""

    def command(name, rows, *words, **options):
        head = "" if "[library]" in rows else '[library]\nname = "t"\n'
        (tmp_path / "t.toml").write_text(head + rows)
        return run(sys.executable, ROOT / "einsmith", name, "t.toml", *words, **options)

    return command
