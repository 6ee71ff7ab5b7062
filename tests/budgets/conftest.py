"""Runs the command line in this process, with a compiler of the test's choice."""

import pytest

import helpers


@pytest.fixture
def einsmith(monkeypatch):
    """Gives the status and all that was printed. A compiler stays chosen for the whole test."""

    def command(*words, cc=None, flags=""):
        if cc:
            helpers.skip_without(cc)
            monkeypatch.setenv("CC", cc)
            monkeypatch.setenv("CFLAGS", flags)
        result = helpers.einsmith(*words, in_process=True, status=None)
        return result.status, result.output

    return command


@pytest.fixture
def avx2(site_at):
    site = site_at("avx2")
    if not helpers.runs_natively("avx2"):
        pytest.skip("this CPU lacks AVX2")
    return site
