"""Fixtures that drive einsmith as a user does."""

import shutil
import sys
from functools import partial

import pytest

import helpers

TABLE = """
[library]
name = "{name}"
targets = ["portable"]

[kernel.{kernel}]
pattern = "mk,k->m"
types = "f32"
sizes = {{ m = {m}, k = 2 }}
"""


@pytest.fixture(autouse=True)
def default_tools(monkeypatch):
    for variable in ("CC", "CFLAGS", "AR", "M4"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def einsmith(tmp_path):
    return partial(helpers.einsmith, cwd=tmp_path, timeout=300)


@pytest.fixture
def table(tmp_path):
    """Writes a table of one small matrix-vector product, and returns its path."""

    def write(name="nav", kernel="mv", m=2, more=""):
        path = tmp_path / f"{name}.toml"
        path.write_text(TABLE.format(name=name, kernel=kernel, m=m) + more)
        return path

    return write


@pytest.fixture
def script(tmp_path):
    """Writes a shell script, such as a compiler that misbehaves, and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def path_with(tmp_path):
    """Makes a PATH on which there are only the named programs."""

    def make(*programs):
        folder = tmp_path / "-".join(["bin", *programs])
        folder.mkdir()
        for program in programs:
            found = sys.executable if program == "python3" else shutil.which(program)
            (folder / program).symlink_to(found)
        return folder

    return make


@pytest.fixture
def contents():
    """Reads the files that a user sees in an output folder."""
    return lambda folder: {p.name: p.read_bytes() for p in folder.iterdir() if p.is_file()}


@pytest.fixture
def run_c(tmp_path):
    """Compiles and runs a program, and returns what it prints."""

    def run(includes, body, *arguments):
        lines = [f"#include <{header}>" for header in ["stdio.h", *includes]]
        (tmp_path / "main.c").write_text("\n".join([*lines, f"int main(void) {{ {body} }}\n"]))
        helpers.run("cc", "-std=c11", "-Wall", "-Werror", "main.c", *arguments, cwd=tmp_path)
        return helpers.run(tmp_path / "a.out").stdout

    return run


@pytest.fixture
def need():
    """Skips the test if a program is missing."""

    def check(program, package):
        if not shutil.which(program):
            pytest.skip(f"{program} is missing (apt-get install {package})")

    return check
