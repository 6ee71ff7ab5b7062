"""Libraries and programs for any target, made as a user makes them."""

import pytest

from helpers import STRICT_C11, einsmith, run, write_table


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """Gives the sources of a library named t, from a table or from the text of its rows."""
    for name in ("CC", "CFLAGS"):
        monkeypatch.delenv(name, raising=False)

    def sources(table, *targets):
        if isinstance(table, str):
            table = write_table(tmp_path, table)
        named = [f"--target={target}" for target in targets]
        einsmith("generate", table, "-o", tmp_path / "out", *named, in_process=True)
        return sorted(path for path in (tmp_path / "out").glob("*.c") if "check" not in path.name)

    return sources


@pytest.fixture
def assembly(generate, site_at):
    """Gives what a target's compiler makes of its kernels."""

    def text(rows, target):
        toolchain = site_at(target).toolchain
        [source] = [path for path in generate(rows, target) if path.stem.endswith("_0")]
        command = [*toolchain.cc, *toolchain.cflags, *STRICT_C11, "-O2", "-S", "-o", "-", source]
        return run(*command).stdout

    return text
