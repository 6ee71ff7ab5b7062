import pytest

from einsmith.build.compile import compile_units
from einsmith.build.toolchain import Toolchain
from einsmith.harness.emit.test_program import core_units


@pytest.fixture(scope="session")
def core(tmp_path_factory):
    """The objects of the test core, with the plain runner."""
    work = tmp_path_factory.mktemp("core")
    return compile_units(core_units("x", "plain"), Toolchain.from_environment(), work, ["-O1"])
