"""CC, CFLAGS and AR, and the choice of targets."""

from types import SimpleNamespace

import pytest

from einsmith.build.choice import choose_targets
from einsmith.build.library import thread_flags
from einsmith.build.toolchain import Toolchain
from einsmith.errors import InputError


@pytest.fixture
def compiler_for(script):
    def make(macro, pointer_bytes=8):
        text = f"echo '#define {macro} 1'; echo '#define __SIZEOF_SIZE_T__ {pointer_bytes}'"
        text += "".join(f"; echo '#define {x} 1'" for x in ("__GNUC__", "__SSE2__", "__ARM_NEON"))
        return Toolchain((str(script(f"cc{macro}", text)),), (), ("ar",))

    return make


def chosen(toolchain, table=(), override=()):
    library = SimpleNamespace(targets=table, outside=())
    return [t.name for t in choose_targets(library, override, toolchain)]


def test_the_default_is_every_level_of_the_compilers_architecture(compiler_for, capsys):
    assert chosen(compiler_for("__x86_64__"))[:3] == ["sse2", "avx2", "avx512"]
    assert chosen(compiler_for("__AARCH64EL__")) == ["neon"]  # the others need a newer one
    assert capsys.readouterr().err == ""


def test_an_unknown_architecture_gets_portable_c_and_a_note(compiler_for, capsys):
    toolchain = compiler_for("__m68k__", 4)
    assert (toolchain.architecture, toolchain.pointer_bits) == ("other", 32)
    assert chosen(toolchain) == ["portable"]
    assert "portable" in capsys.readouterr().err


def test_the_command_line_overrides_the_table(compiler_for):
    override = ["avx2", "portable", "avx2"]
    assert chosen(compiler_for("__x86_64__"), ("sse2",), override) == ["portable", "avx2"]


def test_other_architectures_are_left_out_with_a_note(compiler_for, capsys):
    assert chosen(compiler_for("__AARCH64EL__"), ("avx2", "neon")) == ["neon"]
    assert "leaving out avx2" in capsys.readouterr().err


def test_it_is_an_error_when_no_target_is_left(compiler_for):
    with pytest.raises(InputError, match=r"cannot build neon: .*CC=aarch64-linux-gnu-gcc"):
        chosen(compiler_for("__x86_64__"), ("neon",))


def test_a_misspelt_target_gets_a_suggestion(compiler_for):
    with pytest.raises(InputError, match="unknown target 'AXV2': did you mean avx2"):
        chosen(compiler_for("__x86_64__"), override=["AXV2"])


def test_variables_are_split_as_a_shell_would(monkeypatch):
    monkeypatch.setenv("CC", "cc -DFROM_CC=1")
    monkeypatch.setenv("CFLAGS", "-O1 '-DTWO=a b'")
    monkeypatch.setenv("AR", "env ar")
    toolchain = Toolchain.from_environment()
    assert toolchain == Toolchain(("cc", "-DFROM_CC=1"), ("-O1", "-DTWO=a b"), ("env", "ar"))
    assert (toolchain.macros["FROM_CC"], toolchain.macros["TWO"]) == ("1", "a b")


def test_a_compilers_path_may_hold_a_space(monkeypatch, script):
    compiler = script("my tools/cc", 'exec cc "$@"')
    monkeypatch.setenv("CC", str(compiler))
    assert Toolchain.from_environment().cc == (str(compiler),)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("CC", "riscv64-absent-gcc", "apt-get install gcc-riscv64-absent"),
        ("CC", "true", "does not work as a C compiler"),
        ("CFLAGS", "-fno-such-flag", "(?s)check CC and CFLAGS.*-fno-such-flag"),
        ("CFLAGS", "-DX='open", "cannot read CFLAGS=.*no closing quotation"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=message):
        _ = Toolchain.from_environment().architecture


def test_a_cross_compiler_gets_its_own_archiver(monkeypatch, need):
    need("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")
    monkeypatch.setenv("CC", "aarch64-linux-gnu-gcc")
    toolchain = Toolchain.from_environment()
    assert toolchain.architecture == "aarch64"
    assert "aarch64-linux-gnu" in toolchain.ar[0]


def test_openmp_is_asked_for_only_by_threaded_rows_and_only_where_it_exists(script, capsys):
    serial, threaded = (SimpleNamespace(kernels=[SimpleNamespace(threads=t)]) for t in (0, 1))
    gcc = Toolchain(("gcc",), (), ("ar",))
    assert thread_flags(serial, gcc) == ()
    assert thread_flags(threaded, gcc) == ("-fopenmp",)
    assert capsys.readouterr().err == ""
    plain = script("plain-cc", 'case "$*" in *-fopenmp*) exit 1;; esac; exec cc "$@"')
    assert thread_flags(threaded, Toolchain((str(plain),), (), ("ar",))) == ()
    assert "no OpenMP" in capsys.readouterr().err
