"""Runs the command line in this process, with a compiler of the test's choice."""

import shutil

import pytest

from einsmith.build import anywhere
from einsmith.cli.main import main


@pytest.fixture
def einsmith(capsys, monkeypatch):
    def run(*arguments, cc=None, flags=""):
        if cc and not shutil.which(cc):
            pytest.skip(f"{cc} is not installed")
        if cc:
            monkeypatch.setenv("CC", cc)
            monkeypatch.setenv("CFLAGS", flags)
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def avx2(site_at):
    site = site_at("avx2")
    if site.runner or not anywhere.on_this_cpu(site.targets[-1:], site.toolchain):
        pytest.skip("this CPU lacks AVX2")
    return site
