"""The command line in this process, with the environment that each test gives."""

import pytest

import helpers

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
def einsmith(tmp_path, monkeypatch):
    """Gives all that the command printed. Keyword arguments in capitals are variables."""
    monkeypatch.chdir(tmp_path)

    def command(*words, **options):
        return helpers.einsmith(*words, in_process=True, **helpers.DEFAULT_TOOLS | options).output

    return command


@pytest.fixture
def run(tmp_path):
    """Runs a program in the test's folder and gives its output. A missing one skips the test."""

    def command(program, *words, **options):
        if "/" not in str(program):
            helpers.skip_without(program)
        return helpers.run(program, *words, cwd=tmp_path, **options).stdout

    return command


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
