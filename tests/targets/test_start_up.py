"""A library binds its kernels safely, whatever instrumentation it was compiled with."""

import re
from pathlib import Path

import pytest

from helpers import WARNINGS
from targets.test_systems import ANSWER, MAIN

pytestmark = pytest.mark.usefixtures("on_x86")

# As real tracers do, these use thread-local storage.
HOOKS = """
static __thread volatile int calls;
void __cyg_profile_func_enter(void *function, void *caller) { calls++; }
void __cyg_profile_func_exit(void *function, void *caller) { calls++; }
void __sanitizer_cov_trace_pc(void) { calls++; }
"""
SHUT_OUT = [
    "-fstack-protector-all",
    "-pg",
    "-finstrument-functions",
    "--coverage",
    "-fprofile-generate",
    "-fsplit-stack",
    "-fsanitize-coverage=trace-pc",
]
WITH_A_LIBRARY = [
    *(("gcc", f"-fsanitize={name}") for name in ("address", "thread", "undefined")),
    *(("clang", f"-fsanitize={name}") for name in ("address", "thread", "undefined", "safe-stack")),
    ("clang", "-fprofile-instr-generate"),
]
LEVELS = ["-O0", "-Og", "-O1", "-O2", "-O3", "-Os"]


@pytest.fixture
def entry(einsmith, table, run):
    """Compiles the file that binds, and gives its object's name."""
    einsmith("generate", table(), "-o", "out", "--target=sse2", "--target=avx512")

    def compiled(compiler, *flags):
        run(compiler, *flags, *WARNINGS, "-fPIC", "-c", "out/t_entry.c")
        return "t_entry.o"

    return compiled


@pytest.fixture
def answers(entry, run):
    """What the program prints when it is linked in each of these ways."""
    Path("hooks.c").write_text(HOOKS)
    run("gcc", "-fPIC", "-c", "hooks.c", MAIN, *Path("out").glob("t_*_0.c"), "out/t_check.c")
    rest = sorted(Path().glob("t_*.o"))

    def linked(compiler, flags, ways, entry_compiler=None):
        objects = [entry(entry_compiler or compiler, *flags), *rest, "hooks.o"]
        for way in ways:
            if way == "-shared":
                run(compiler, *flags, way, *objects, "-o", "libt.so")
                run(compiler, *flags, "main.o", "./libt.so", "-Wl,-z,now")
            else:
                run(compiler, *flags, way, "main.o", *objects)
            yield run("./a.out").split()

    return lambda *arguments: list(linked(*arguments))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", pytest.param("-O2", marks=pytest.mark.ci)])
def test_the_binding_code_reaches_nothing_but_its_own(entry, run, compiler, level):
    for flag in SHUT_OUT:
        listing = run("objdump", "-dr", entry(compiler, level, flag))
        functions = dict(re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.M))
        early = {name: code for name, code in functions.items() if re.match("es_|t_", name)}
        assert "cpuid" in "".join(early.values())
        for name, code in early.items():
            reached = set(re.findall(r"R_X86_64_\w+\s+([\w.]+)", code))
            foreign = {x for x in reached if not re.match(r"es_t_|\.data$|\.text$", x)}
            assert ("%fs:" in code, foreign) == (False, set()), (flag, name)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_binding_code_compiles_as_cpp(entry, run, compiler):
    symbols = run("nm", entry(compiler, "-xc++", "-O0", "-fstack-protector-all"))
    assert " i t_product" in symbols and "__stack_chk_fail" not in symbols


@pytest.mark.ci
@pytest.mark.parametrize("flag", ["-fstack-protector-all", "-fprofile-generate"])
def test_a_protected_or_profiled_program_starts(answers, flag):
    assert answers("gcc", ["-O1", flag], ["-static", "-shared"]) == [[ANSWER] * 2] * 2


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flag", SHUT_OUT)
def test_it_starts_at_every_level_of_optimisation(answers, compiler, flag):
    # clang links a sanitizer's library for the last, and that does not start in a static program.
    static = compiler == "gcc" or "sanitize" not in flag
    ways = ["-pie", "-shared", *["-static"] * static]
    for level in LEVELS:
        assert answers(compiler, [level, flag], ways) == [[ANSWER] * 2] * len(ways), level


@pytest.mark.full
@pytest.mark.parametrize(("compiler", "flag"), WITH_A_LIBRARY)
def test_it_starts_beside_a_run_time_library(answers, compiler, flag):
    for level in ("-O0", "-O2"):
        assert answers(compiler, [level, flag], ["-pie", "-shared"]) == [[ANSWER] * 2] * 2, level


@pytest.mark.full
def test_it_starts_under_the_memory_profiler(answers, monkeypatch):
    """The profiler's library is clang 14's, since that of 19 is another package."""
    monkeypatch.setenv("MEMPROF_OPTIONS", "log_path=profile")
    for level in ("-O0", "-O2"):
        found = answers("clang", [level, "-fmemory-profile"], ["-pie", "-shared"], "clang-19")
        assert found == [[ANSWER] * 2] * 2, level
