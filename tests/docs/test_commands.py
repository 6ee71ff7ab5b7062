"""Every command in a block of the manual is run here, run by a named test, or excused.

A page is followed from top to bottom in a scratch folder. A listing whose first line is a comment
that names a file is saved as that file. In the output that a `console` block shows, `...` stands
for anything.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from docs.manual import PAGES, SHELLS, blocks, read
from einsmith.paths import ROOT

HERE = Path(__file__).parent

# Commands, as regular expressions for their beginnings, and why they are not run as shown.
EXCUSED = {
    r"\./run ": ".ci/run runs it, and this test is part of that",
    r"ninja$": "it builds the stock library; tests/build/test_checkout.py runs it on a small one",
    r"cc -Igenerated |/tmp/calculator ": "it needs the stock library, as the `full` test "
    "test_the_calculator_on_the_stock_library does",
    r".*(kalman|spectral|build/track|build/poisson)": "tests/formulas/test_planning.py builds and "
    "runs these examples, and checks what they print",
    r".*(mpc|build/steer)": "tests/loops/test_mpc.py builds and runs this example",
    r".*(eskf|build/navigate)": "tests/budgets/test_eskf.py builds and runs this example",
    r".*(hex8|build/heat)": "tests/layout/test_hex8.py builds and runs this example",
    r".*build/(libmodel|layer)|einsmith build model": "tests/threads/test_pool.py builds and runs "
    "this example",
    r"make WORKLOAD=": "tests/blas/test_example.py runs it on one target and a smaller matrix",
    r"(python3 |\./)?bench/|(einsmith bench )?\.\./shared/": "a benchmark needs minutes, a quiet "
    "machine and the peers",
    r"einsmith calibrate ": "it takes 15 s; tests/cpus/test_calibrate.py runs it for less",
    r"gdb ": "it is interactive",
    r"(sudo )?apt-get ": "it changes the system",
    r"CC=(arm-|'clang --target|x86_64-w64-)": "tests/targets runs each of these compilers",
}

# Tests that take a page's blocks from the page, with the number that each takes.
EXTRACTED = {
    "docs/languages.md": ("bindings/test_manual.py", "test_commands", 5),
    "docs/vendoring.md": ("bindings/test_manual.py", "test_commands", 2),
    "docs/rules.md": ("rules/test_manual.py", "test_the_commands_print_what_is_shown", 1),
}

# Files of tests that quote each command of a page.
QUOTED = {
    "docs/cmake.md": "packaging/test_cmake.py",
    "docs/meson.md": "packaging/test_other_builds.py",
    "docs/installing.md": "packaging/test_installing.py",
}

# Pages that give the reader every file. The others get small stand-ins for those that they name.
SELF_CONTAINED = ("README.md", "docs/tutorial.md")
NEEDS = {
    "aarch64-linux-gnu-gcc": ["aarch64-linux-gnu-gcc"],
    "--target neon": ["aarch64-linux-gnu-gcc", "qemu-aarch64"],
}
FOR_PIP = ("gen", "templates", "include", "cmake", "pyproject.toml", "README.md", "LICENSE")


def to_run(block):
    return [each for each in block.commands() if not any(re.match(x, each[0]) for x in EXCUSED)]


FOLLOWED = [p for p in PAGES if p not in EXTRACTED | QUOTED and any(map(to_run, blocks(p)))]


def matches(shown, output):
    pattern = ".*".join(map(re.escape, shown.strip().split("...")))
    return re.fullmatch(pattern, output.strip(), re.DOTALL) is not None


class Terminal:
    """A shell that keeps its variables and its folder from one command to the next."""

    def __init__(self, home):
        self.folder = home / "my project"
        self.folder.mkdir()
        (self.folder / "einsmith").symlink_to(ROOT / "einsmith")
        self.state = home / "environment"
        unset = ("CC", "CFLAGS", "AR", "PYTHONPATH")
        self.variables = {name: value for name, value in os.environ.items() if name not in unset}
        self.variables |= {"PWD": str(self.folder), "STATE": str(self.state)}

    def run(self, command):
        done = subprocess.run(
            ["bash", "-c", f'{command}\nstatus=$?; env -0 >"$STATE"; exit $status'],
            cwd=self.variables["PWD"],
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        entries = self.state.read_text().split("\0")[:-1]
        self.variables = dict(entry.split("=", 1) for entry in entries)
        return done.stdout

    def add_to_path(self, folder):
        self.variables["PATH"] = f"{folder}{os.pathsep}{self.variables['PATH']}"

    def save(self, block):
        """Whether the listing names a file, which is then written."""
        named = re.match(r"(?:#|/\*) (at the end of )?(\w+\.\w+)(?: \*/)?\n", block.text)
        if named:
            with (self.folder / named[2]).open("a" if named[1] else "w") as file:
                file.write(block.text)
        return bool(named)


def set_the_scene(terminal, page):
    folder = terminal.folder
    if page == "README.md":  # which installs einsmith itself
        for name in FOR_PIP:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    else:
        terminal.add_to_path(ROOT)
    if page in SELF_CONTAINED:
        return
    (folder / "examples").mkdir()
    shutil.copy(HERE / "stand_in.toml", folder / "examples/demo.toml")
    shutil.copytree(ROOT / "examples/own-target", folder / "examples/own-target")
    shutil.copytree(ROOT / "examples/import", folder / "examples/import")
    (folder / "program.c").write_text('#include "nav.h"\nint main(void) { return 0; }\n')
    if not re.search(r"einsmith init", "".join(block.text for block in blocks(page))):
        table = (HERE / "stand_in.toml").read_text()
        (folder / "nav.toml").write_text(table.replace('"nav"', '"nav"\ntargets = ["portable"]'))
    if page == "docs/blas.md":
        general = next(block for block in blocks(page) if block.language == "toml")
        (folder / "general.toml").write_text(general.text)
        terminal.run(f"cc -fPIE -pie '{HERE}/calls_blas.c' -o program")
        # The kernels for any size are large, so one target has to do.
        (folder / "bin").mkdir()
        (folder / "bin/einsmith").write_text('#!/bin/sh\nexec ./einsmith "$@" --target portable\n')
        (folder / "bin/einsmith").chmod(0o755)
        terminal.add_to_path(folder / "bin")


@pytest.mark.ci
@pytest.mark.parametrize("page", FOLLOWED)
def test_following_the_page(page, tmp_path):
    terminal = Terminal(tmp_path)
    set_the_scene(terminal, page)
    missing = set()
    for block in blocks(page):
        if block.language not in SHELLS:
            assert terminal.save(block) or page not in SELF_CONTAINED, f"{block} names no file"
        for command, shown in to_run(block):
            tools = [tool for words in NEEDS if words in command for tool in NEEDS[words]]
            if absent := {tool for tool in tools if not shutil.which(tool)}:
                missing |= absent
                continue
            output = terminal.run(command)
            assert not shown or matches(shown, output), f"{block}: {command} printed\n{output}"
    if missing:
        pytest.skip(f"the commands that need {', '.join(sorted(missing))} did not run")


@pytest.mark.parametrize("page", EXTRACTED)
def test_another_test_extracts_the_blocks(page):
    file, function, count = EXTRACTED[page]
    source = read(f"tests/{file}")
    assert f"def {function}(" in source and Path(page).stem in source
    assert len([block for block in blocks(page) if block.commands()]) == count


@pytest.mark.parametrize("page", QUOTED)
def test_another_test_quotes_the_commands(page):
    source = read(f"tests/{QUOTED[page]}")
    commands = [command for block in blocks(page) for command, _ in to_run(block)]
    assert commands
    assert [command for command in commands if f"{command}\\n" not in source] == []


def test_no_command_hides_in_a_block_with_no_language():
    command = re.compile(r"^(\$ |\./|einsmith |cc |cmake |pip )", re.MULTILINE)
    plain = [block for block in blocks() if block.language in ("", "text")]
    assert [str(block) for block in plain if command.search(block.text)] == []


def test_every_excuse_is_in_use():
    commands = [command for block in blocks() for command, _ in block.commands()]
    assert [x for x in EXCUSED if not any(re.match(x, command) for command in commands)] == []


def test_other_output_than_is_shown_is_seen():
    assert matches("a ...\nc\n", "a b\nb\nc\n")
    assert not matches("a ...\nc\n", "a b\nd\n")
    assert not matches("-4 3\n", "-4 30\n")
