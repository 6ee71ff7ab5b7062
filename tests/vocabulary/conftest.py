"""Libraries and programs for any target, made as a user makes them."""

import subprocess

import pytest

from einsmith.cli.main import main

STRICT = ("-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror")


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """Gives the sources of a library named t, from a table or from the text of its rows."""
    for name in ("CC", "CFLAGS"):
        monkeypatch.delenv(name, raising=False)

    def sources(table, *targets):
        if isinstance(table, str):
            (tmp_path / "t.toml").write_text(f'[library]\nname = "t"\n{table}')
            table = tmp_path / "t.toml"
        named = [f"--target={target}" for target in targets]
        assert main(["generate", str(table), "-o", str(tmp_path / "out"), *named]) == 0
        return sorted(path for path in (tmp_path / "out").glob("*.c") if "check" not in path.name)

    return sources


@pytest.fixture
def assembly(generate, site_at):
    """Gives what a target's compiler makes of its kernels."""

    def text(rows, target):
        toolchain = site_at(target).toolchain
        [source] = [path for path in generate(rows, target) if path.stem.endswith("_0")]
        command = [*toolchain.cc, *toolchain.cflags, *STRICT, "-O2", "-S", "-o", "-", source]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    return text
