"""Errors and recording, as a linked program sees them."""

import re
import shutil
import tomllib

import pytest

from blas.building import build
from blas.harness import HERE
from einsmith.api.blas import Shape, precisions
from einsmith.build.anywhere import make_program, run_at
from einsmith.read.table import read_table
from helpers import HEAD, einsmith, run


def link(source, library, folder, *flags):
    run("cc", *flags, HERE / source, library, f"-Wl,-rpath,{library.parent}", "-o", folder / "a")
    return folder / "a"


@pytest.mark.parametrize("suffix", [".a", ".so"])
def test_the_programs_own_handlers_are_called(plain, tmp_path, suffix):
    done = run(link("errors.c", plain.with_suffix(suffix), tmp_path, "-DHANDLERS"))
    assert (done.stdout, done.stderr) == ("[DGEMM ] 10\n[cblas_dgemm] 9\n[cblas_dgemm] 4\n", "")


def test_without_handlers_a_wrong_call_is_reported_and_does_nothing(plain, tmp_path):
    found = re.findall(r"to (\w+) +\D+(\d+)", run(link("errors.c", plain, tmp_path)).stderr)
    assert found == [("DGEMM", "10"), ("cblas_dgemm", "9"), ("cblas_dgemm", "4")]


@pytest.fixture(scope="module")
def threads(plain, tmp_path_factory):
    return link("threads.c", plain, tmp_path_factory.mktemp("threads"), "-pthread")


def test_a_run_records_a_table_whose_rows_serve_its_calls(threads, tmp_path):
    run(threads, EINSMITH_RECORD=tmp_path / "met-%p.toml")
    [path] = tmp_path.iterdir()
    assert re.fullmatch(r"met-\d+\.toml", path.name)
    assert re.findall(r"calls: (\d+)", path.read_text()) == ["4000", "2000"]
    library = read_table(path)
    assert (library.name, library.blas) == ("t", ("d", "c"))
    rows = [(shape, *matches) for shape, matches in precisions(library)[0].rows.items()]
    assert rows == [(Shape(2, 3, 4, 1), True), (Shape(1, 3, 4, 2), False)]


def test_too_many_shapes_are_counted_and_the_table_stays_small(threads, tmp_path):
    run(threads, "10000", EINSMITH_RECORD=tmp_path / "met.toml")
    text = (tmp_path / "met.toml").read_text()
    assert len(tomllib.loads(text)["kernel"]) == len(read_table(tmp_path / "met.toml").rows) == 200
    left_out = int(re.search(r"left out.*: (\d+)", text)[1])
    assert left_out + sum(map(int, re.findall(r"calls: (\d+)", text))) == 16000


def test_a_path_that_cannot_be_written_is_named(threads, tmp_path):
    path = tmp_path / "absent" / "met.toml"
    assert f"cannot write {path}: No such" in run(threads, EINSMITH_RECORD=path).stderr


def test_an_empty_variable_records_nothing(threads, tmp_path):
    assert run(threads, EINSMITH_RECORD="", cwd=tmp_path).stderr == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.ci
def test_where_there_are_no_weak_references_the_handlers_have_weak_defaults(tmp_path):
    archive = build(tmp_path, HEAD + 'blas = ["d"]\n', "-O0 -U__ELF__")
    archive = archive.with_suffix(".a")
    assert " W xerbla_" in run("nm", archive).stdout
    assert run(link("errors.c", archive, tmp_path)).stderr.count("illegal value") == 3
    assert run(link("errors.c", archive, tmp_path, "-DHANDLERS")).stdout.count("\n") == 3


@pytest.mark.ci
@pytest.mark.skipif(not shutil.which("tcc"), reason="tcc is not installed")
def test_so_do_those_that_tcc_compiles(tmp_path):
    (tmp_path / "t.toml").write_text(HEAD + 'blas = ["d"]\n')
    options = "-o", tmp_path, "--amalgamate", "--target=portable"
    einsmith("generate", tmp_path / "t.toml", *options)
    run("tcc", "-DHANDLERS", HERE / "errors.c", tmp_path / "t.c", "-o", tmp_path / "a")
    assert run(tmp_path / "a").stdout == "[DGEMM ] 10\n[cblas_dgemm] 9\n[cblas_dgemm] 4\n"


@pytest.fixture
def mkl(tmp_path):
    """The flags that link a stand-in with the handlers of MKL's interface library."""
    run("cc", "-shared", "-fPIC", HERE / "like_mkl.c", "-o", tmp_path / "libmkl.so")
    return "-Wl,--no-as-needed", tmp_path / "libmkl.so"


@pytest.mark.parametrize("suffix", [".a", ".so"])
def test_mkls_handler_gets_the_name_and_the_number(plain, tmp_path, mkl, suffix):
    done = run(link("errors.c", plain.with_suffix(suffix), tmp_path, *mkl))
    assert done.stdout == "MKL: DGEMM  10\nMKL: cblas_dgemm 9\nMKL: cblas_dgemm 4\n"


def test_the_programs_own_handlers_come_before_mkls(plain, tmp_path, mkl):
    done = run(link("errors.c", plain, tmp_path, "-DHANDLERS", *mkl))
    assert done.stdout == "[DGEMM ] 10\n[cblas_dgemm] 9\n[cblas_dgemm] 4\n"


@pytest.mark.full
def test_on_windows_a_program_may_have_its_own_handlers(site_at, tmp_path, monkeypatch):
    site = site_at("windows")
    monkeypatch.setenv("CC", site.toolchain.cc[0])
    build(tmp_path, HEAD + 'blas = ["d"]\n', "-O2")
    sources = [HERE / "errors.c", tmp_path / "libt.a"]
    status, said = run_at(site, make_program(site, sources, tmp_path / "own", ["-DHANDLERS"]))
    assert (status, re.findall(r"\] (\d+)", said)) == (0, ["10", "9", "4"])
    status, said = run_at(site, make_program(site, sources, tmp_path / "none"))
    assert (status, said.count("illegal value")) == (0, 3)


@pytest.mark.full
def test_on_windows_a_program_may_call_the_librarys_handlers(site_at, tmp_path, monkeypatch):
    site = site_at("windows")
    monkeypatch.setenv("CC", site.toolchain.cc[0])
    build(tmp_path, HEAD + 'blas = ["d"]\n', "-O1")
    for library in ("libt.a", "libt.dll.a"):
        program = make_program(site, [HERE / "complains.c", tmp_path / library], tmp_path / "a")
        status, said = run_at(site, program)
        assert (status, re.findall(r"to (\w+) .* (\d) had", said)) == (0, [("F", "3"), ("c", "2")])
