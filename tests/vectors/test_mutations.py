"""The proof that the vectors can fail: break the templates in a copy of the generator."""

import re
import shutil
import subprocess
import sys

import pytest

from einsmith.paths import ROOT
from einsmith.targets.platforms import host_architecture

TARGET = {"x86-64": "sse2", "aarch64": "neon"}.get(host_architecture())
pytestmark = pytest.mark.skipif(not TARGET, reason="this machine has no vector target to break")

TABLE = """
[library]
name = "m"

[kernel.product]
pattern = "mk,kn->mn"
types = "f32"
sizes = { m = 5, k = 6, n = 11 }

[kernel.narrow]
pattern = "k,kn->n"
types = "f32"
sizes = { k = 9, n = 3 }

[kernel.update]
pattern = "mk,kn->mn"
types = "f64"
sizes = { m = 3, k = 4, n = 6 }
accumulate = true

[kernel.dot]
pattern = "k,k->"
types = "f32"

[kernel.shift]
formula = "x[i] = x[i-1]"
types = "i32"
fill = { x = 0 }
allow = ["recurrence"]
"""

WORDS, ACCESS, CONTROL = "vocabulary.m4", "kernel/access.m4", "kernel/control.m4"
WRONG = r"out\[.*\]: expected .*, got"

# The file to append to, the macro to redefine, its new text, and what a failure must say.
# In that text, UNBROKEN is the macro as it was.
MUTATIONS = {
    "wrong operation": (WORDS, "V_MADD", "V_ADD($1, V_ADD($1, «$2», «$3»), «$4»)", WRONG),
    "dropped accumulate": (
        ACCESS,
        "READ",
        "m4_ifelse($1, at_out, «V_SPLAT($3, 0)», «UNBROKEN($@)»)",
        "update on .*" + WRONG,
    ),
    "load that overruns": (
        WORDS,
        "V_LOAD_FIRST",
        "V_LOAD($1, «$2»)",
        r"crashed at byte \d+ of [ab]",
    ),
    "store that overruns": (
        WORDS,
        "V_STORE_FIRST",
        "V_STORE($1, «$2», «$3»)",
        r"crashed at byte \d+ of out",
    ),
    "reading out": (
        ACCESS,
        "WRITE",
        "UNBROKEN($1, $2, $3, «$4», «$5», «$6», V_ADD($3, $7, READ($1, $2, $3, «$4», «$5», «$6»)))",
        r"got -?nan",
    ),
    "arena that is too small": (
        "arena.m4",
        "PLACE",
        "UNBROKEN($1, $2, «$3 / 2»)",
        "shift on .*(its arena|crashed)",
    ),
    "dropped tail": (WORDS, "V_STORE_FIRST", "(void)$3", r"got -?nan"),
    "loop that stops early": (CONTROL, "WHILE_STEP_FITS", "UNBROKEN($1, «$2 - 8», $3)", "dot on "),
    "loop that runs on": (
        CONTROL,
        "WHILE_STEP_FITS",
        "UNBROKEN($1, «$2 + 1», $3)",
        "dot on .*crashed",
    ),
    "aligned load": (WORDS, "V_LOAD", "*(const volatile V_TYPE($1) *)&$2", r"crashed"),
}
QUICK = ("wrong operation", "dropped accumulate", "load that overruns", "store that overruns")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    for folder in ("gen", "templates", "include"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "einsmith", copy)
    (copy / "table.toml").write_text(TABLE)
    return copy


def run_vectors(checkout):
    command = [sys.executable, "einsmith", "test", "table.toml", "-o", "out", "--target", TARGET]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True)


def test_the_unbroken_copy_passes(checkout):
    done = run_vectors(checkout)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^\d\d passed, 0 failed, 0 skipped$", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.full) for n in MUTATIONS]
)
def test_a_break_is_caught(checkout, name):
    file, macro, text, symptom = MUTATIONS[name]
    if name == "aligned load" and TARGET != "sse2":
        pytest.skip("only SSE2 has loads that need alignment")
    template = checkout / "templates" / file
    original = template.read_text(encoding="utf-8")
    assert re.search(rf"\b{macro.removeprefix('V_')}\b", original), f"{file} has no {macro}"
    template.write_text(
        f"{original}m4_ifdef(«{macro}», , «FAIL(«there is no {macro} to break»)»)\n"
        f"m4_define(«UNBROKEN», m4_defn(«{macro}»))m4_define(«{macro}», «{text}»)\n",
        encoding="utf-8",
    )
    try:
        done = run_vectors(checkout)
    finally:
        template.write_text(original, encoding="utf-8")
    assert done.returncode == 1
    failures = "\n".join(re.findall(rf"^FAILED \w+ on {TARGET}: .*", done.stdout, re.MULTILINE))
    assert re.search(symptom, failures), done.stdout + done.stderr
