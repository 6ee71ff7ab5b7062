"""The command line in this process, with the environment that each test gives."""

import shutil
import subprocess

import pytest

from einsmith.cli.main import main
from einsmith.targets.platforms import host_architecture

TABLE = """
[library]
name = "t"
heap = false
{settings}

[kernel.product]
pattern = "mk,kn->mn"
types = "{types}"
sizes = {{ m = 3, k = 4, n = 5 }}
"""


@pytest.fixture
def einsmith(tmp_path, monkeypatch, capsys):
    """Gives all that the command printed. Keyword arguments in capitals are variables."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **variables):
        with monkeypatch.context() as patch:
            for name in ("CC", "CFLAGS", "LDFLAGS", "AR"):
                patch.delenv(name, raising=False)
            for name, value in variables.items():
                patch.setenv(name, value)
            ended = main([str(argument) for argument in arguments])
        output = "".join(capsys.readouterr())
        assert ended == status, output
        return output

    return run


@pytest.fixture
def run(tmp_path):
    """Runs a command in the test's folder and gives its output. A missing one skips the test."""

    def command(program, *words, **options):
        if "/" not in str(program) and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
        done = subprocess.run(
            [program, *words], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, (program, words, done.stdout + done.stderr)
        return done.stdout

    return command


@pytest.fixture
def on_x86():
    if host_architecture() != "x86-64":
        pytest.skip("this machine is not x86-64")


@pytest.fixture
def cpu_has(run, on_x86):
    """Skips the test unless this CPU's own flags define the macro."""

    def check(macro):
        if macro not in run("gcc", "-march=native", "-dM", "-E", "-xc", "/dev/null"):
            pytest.skip(f"this CPU has no {macro.strip('_')}")

    return check


@pytest.fixture
def table(tmp_path):
    def write(settings="", types="f32", more=""):
        (tmp_path / "t.toml").write_text(TABLE.format(settings=settings, types=types) + more)
        return tmp_path / "t.toml"

    return write
