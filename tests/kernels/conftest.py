"""Fixtures that run einsmith and the C compiler as a user does."""

import pytest

import helpers

TOOLS = {"CC": "cc", "CFLAGS": " ".join(helpers.C11)}


@pytest.fixture
def need():
    return helpers.skip_without


@pytest.fixture
def run(tmp_path):
    """Runs a program in the test's folder, and gives all that it printed."""
    return lambda *words, **options: helpers.run(*words, cwd=tmp_path, **TOOLS | options).output


@pytest.fixture
def einsmith(tmp_path):
    """Runs a command on a table with these rows, and gives all that it printed."""

    def command(name, rows, *words, **options):
        return helpers.einsmith(name, *words, table=rows, cwd=tmp_path, **TOOLS | options).output

    return command
