import pytest

from blas.building import build
from blas.harness import HERE, NATIVE


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """rows.toml in two precisions, in plain C that can say which functions ran."""
    table = (HERE / "rows.toml").read_text().replace("blas = true", 'blas = ["d", "c"]')
    return build(tmp_path_factory.mktemp("plain"), table, "-O0 -finstrument-functions")


@pytest.fixture(scope="session")
def native(tmp_path_factory, pytestconfig):
    """rows.toml in every precision, choosing its level at run time; with --full, among all."""
    targets = () if pytestconfig.getoption("--full") else NATIVE
    return build(tmp_path_factory.mktemp("native"), (HERE / "rows.toml").read_text(), "", targets)
