"""`einsmith test` and `einsmith bench`, as a user runs them."""

import re
import shutil

import pytest

from einsmith import targets
from einsmith.build import testing_sites
from einsmith.build.testing_sites import sites
from einsmith.build.toolchain import Toolchain
from helpers import einsmith

TABLE = """
[library]
name = "t"
targets = ["portable"]

[kernel.block]
pattern = "mk,kn->mn"
types = "f64"
sizes = { m = [2, 3], k = 4, n = 5 }

[kernel.int]
pattern = "ij,j->i"
types = "i8,i8->i32"
sizes = { i = "?", j = 7 }
"""

on_x86 = pytest.mark.skipif(
    Toolchain.from_environment().architecture != "x86-64", reason="the compiler is not for x86-64"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("a b$c")
    (path / "t.toml").write_text(TABLE)
    return path


def printed(folder, command, *arguments):
    return einsmith(command, "t.toml", "-o", "out", *arguments, cwd=folder).stdout


def test_every_kernel_runs_in_every_way(folder):
    output = printed(folder, "test")
    for level in ("portable", "public", "inline"):
        assert re.search(rf"^  {level} +4 passed$", output, re.MULTILINE)
    assert re.search(r"\n(12|16) passed, 0 failed, 0 skipped\n\Z", output)
    (log,) = folder.glob("out/.einsmith/t-test/*/vectors.log")
    assert "OK ] block_m3 on portable" in log.read_text()


def test_only_and_a_runner(folder):
    output = printed(folder, "test", "--only", "block_m*", "--runner", "env A=1")
    assert re.search(r"^  portable \(env\) +2 passed$", output, re.MULTILINE)


@pytest.mark.full
def test_sanitizers_are_linked(folder):
    assert " 0 failed" in printed(folder, "test", "--sanitize")
    (program,) = folder.glob("out/.einsmith/t-test/*-sanitized/vectors")
    assert b"__asan_report" in program.read_bytes()


@pytest.mark.full
@on_x86
def test_another_architecture_runs_under_qemu(folder):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("aarch64-linux-gnu-gcc or qemu-aarch64 is not installed")
    output = printed(folder, "test", "--target", "neon")
    assert re.search(r"^  neon \(qemu-aarch64\) +4 passed$", output, re.MULTILINE)


@pytest.mark.full
@on_x86
def test_no_choice_of_targets_leaves_one_untested_or_crashes(folder):
    output = printed(folder, "test", "--target", "portable", "--target", "sse2")
    assert re.search(r"^  portable +4 passed$", output, re.MULTILINE)
    output = printed(folder, "test", "--target", "avx512")
    assert re.search(r"^  avx512 (\(emulated\))? +4 passed$", output, re.MULTILINE)


@on_x86
def test_a_run_in_which_nothing_could_run_fails(folder, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if "aarch64" in name else which(name))
    options = ("--target", "neon")
    output = einsmith("test", folder / "t.toml", *options, in_process=True, status=1).stdout
    assert "aarch64-linux-gnu-gcc is not installed" in output
    assert output.endswith("0 passed, 0 failed, 4 skipped\n")


@on_x86
def test_the_runner_goes_to_the_architecture_it_is_meant_for(monkeypatch):
    monkeypatch.setattr(testing_sites.shutil, "which", lambda name: name)

    def runners(*names):
        found = sites(targets.expand(names), Toolchain.from_environment(), ["board"])
        return {target.name: site.runner for site in found for target in site.targets}

    assert runners("portable", "neon") == {"portable": ("board",), "neon": ("board",)}
    assert runners("sse2", "neon") == {"sse2": ("board",), "neon": ("qemu-aarch64",)}


def test_bench_prints_consistent_figures(folder):
    output = printed(folder, "bench", "--only", "block_m3", "--only", "int", "--size", "i=300")
    assert re.search(r"^peak on one thread: [\d.]+ GFLOP/s in f32", output, re.MULTILINE)
    for label, flops, share in (("block_m3", 120, r"\d+%"), ("int i=300", 4200, "-")):
        line = re.search(rf"^{label} +(\S+) +(\S+) +\S+ +{share} +(\S+) +(\S+)$", output, re.M)
        own, rate, loop, ratio = (float(cell.replace(",", "")) for cell in line.groups())
        assert rate == pytest.approx(flops / own, rel=0.05, abs=0.06)
        assert ratio == pytest.approx(loop / own, rel=0.05, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["test", "--only", "t_blok"], "matches no kernel of the table; did you mean block?"),
        (["test", "--runner", "no-such-runner -x"], "cannot find the program 'no-such-runner'"),
        (["test", "--runner", "'"], "no closing quotation"),
        (["test", "--target", "avx"], "unknown target 'avx'"),
        (["test", "-o", ""], "the path is empty"),
        (["bench", "--size", "i=-1"], "expected an index and a whole number"),
        (["bench", "--size", "k=3"], "not a run-time size of these kernels; those are i, m"),
        (["bench", "--size", f"i={2**62}"], "would not fit in memory"),
    ],
)
def test_bad_arguments_are_named(folder, arguments, cause):
    command, *options = arguments
    assert cause in einsmith(command, folder / "t.toml", *options, in_process=True, status=2).stderr
