"""Fixtures that run einsmith and compilers in a folder whose name has a space."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import helpers
from einsmith.paths import ROOT

PACKAGES = {"clang++": "clang", "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu"}


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        (self / name).write_text(text)

    def need(self, *programs):
        for program in programs:
            if not shutil.which(program):
                package = PACKAGES.get(program, program)
                pytest.skip(f"{program} is missing (apt-get install {package})")

    def need_header(self, header, package, compiler=("cc",)):
        self.need(compiler[0])
        probe = [*compiler, "-E", "-include", header, "-xc", os.devnull]
        if subprocess.run(probe, capture_output=True).returncode:
            pytest.skip(f"<{header}> is missing (apt-get install {package})")

    def run(self, command, status=0):
        """Runs a shell command, in which einsmith is this checkout's and python3 has NumPy."""
        path = os.pathsep.join([str(Path(sys.executable).parent), str(ROOT), os.environ["PATH"]])
        variables = dict.fromkeys(("CC", "CFLAGS", "AR")) | {"PATH": path}
        done = helpers.run("sh", "-ec", command, cwd=self.folder, status=status, **variables)
        assert "Traceback" not in done.stderr
        return done

    def state(self):
        """Every file and folder, with its time."""
        return {path: path.stat().st_mtime_ns for path in [self.folder, *self.folder.rglob("*")]}

    def table(self, rows, name="nav", targets='"portable"'):
        """Writes NAME.toml. `rows` has each kernel's pattern, types, sizes and any other lines."""
        lines = ["[library]", f'name = "{name}"', f"targets = [{targets}]"]
        for kernel, (pattern, types, sizes, *more) in rows.items():
            lines += [f"[kernel.{kernel}]", f'pattern = "{pattern}"', f'types = "{types}"']
            lines += [f"sizes = {{ {sizes} }}", *more]
        self.write(f"{name}.toml", "\n".join(lines) + "\n")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")
