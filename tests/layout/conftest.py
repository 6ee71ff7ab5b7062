"""Build a table as a user does."""

import pytest

import helpers


@pytest.fixture(scope="session")
def target():
    return helpers.native_target()


@pytest.fixture(scope="session")
def einsmith():
    """Runs a command on a table's text, in a folder, and returns what it prints."""

    def command(folder, name, table, *words):
        flags = helpers.STRICT_CFLAGS
        return helpers.einsmith(name, *words, table=table, cwd=folder, CFLAGS=flags).stdout

    return command
