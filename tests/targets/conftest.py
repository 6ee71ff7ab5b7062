"""The command line in this process, with the environment that each test gives."""

import pytest

from einsmith.cli.main import main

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
def table(tmp_path):
    def write(settings="", types="f32", more=""):
        (tmp_path / "t.toml").write_text(TABLE.format(settings=settings, types=types) + more)
        return tmp_path / "t.toml"

    return write
