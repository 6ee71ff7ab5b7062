"""The launcher, help, exit statuses, and trouble that must not end in a traceback."""

import os
import subprocess
import sys

import pytest

from einsmith import __version__
from einsmith.cli.main import COMMANDS
from einsmith.paths import ROOT
from helpers import EINSMITH


def test_the_launcher_works_through_a_link_from_any_folder(tmp_path, path_with):
    (tmp_path / "es").symlink_to(ROOT / "einsmith")
    environment = {"PATH": path_with("python3")}
    said = subprocess.check_output(["./es", "--version"], cwd=tmp_path, env=environment, text=True)
    assert said == f"einsmith {__version__}\n"


def test_an_old_python_is_told_so():
    pretend = "import sys, runpy; sys.version_info = (3, 9, 2); runpy.run_path(sys.argv[1])"
    command = [sys.executable, "-c", pretend, ROOT / "einsmith"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "einsmith: Python 3.11 or newer is needed, and this is 3.9\n"


def test_help_lists_every_command(einsmith):
    listed = [line.split()[0] for line in einsmith("--help").stdout.splitlines() if line.strip()]
    assert set(COMMANDS) <= set(listed)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_a_section_in_the_manual(einsmith, command):
    assert einsmith(command, "--help").stdout.startswith(f"usage: einsmith {command} ")
    assert f"`einsmith {command} " in (ROOT / "docs/commands.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: COMMAND"),
        (["biuld"], "invalid choice: 'biuld'"),
        (["build", "nav.toml"], "required: -o"),
        (["build", "nav.toml", "-o", ""], "the path is empty"),
        (["build", "absent.toml", "-o", "out"], "absent.toml"),
        (["generate", "nav.toml", "-o", "out", "--target", "sse"], "did you mean sse2"),
        (["build", "nav.toml", "-o", "nav.toml"], "nav.toml is not a folder"),
        (["generate", "nav.toml", "-o", "nav.toml/below"], "nav.toml is not a folder"),
    ],
)
def test_bad_usage_has_status_2(einsmith, table, tmp_path, arguments, message):
    table()
    assert message in einsmith(*arguments, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["nav.toml"]


def test_an_error_in_the_table_starts_with_its_place(einsmith, table):
    table(more="acumulate = true\n")
    said = einsmith("build", "nav.toml", "-o", "out", status=2).stderr
    assert said.startswith("nav.toml:10: kernel.mv: ")


def test_an_unwritable_folder(einsmith, table, tmp_path):
    (tmp_path / "out").mkdir(0o555)
    wrapper = []
    if os.geteuid() == 0:  # root, too, obeys a folder's mode once it gives up this capability
        wrapper = ["setpriv", "--bounding-set=-dac_override"]
        if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode:
            pytest.skip("root may write anywhere, and setpriv cannot change that here")
    command = [*wrapper, *EINSMITH, "build", table(), "-o", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == "einsmith: cannot write to out: Permission denied\n"
    assert done.returncode == 2


def test_a_closed_pipe_ends_quietly(einsmith, table):
    reader, writer = os.pipe()
    os.close(reader)
    assert einsmith("generate", table(), "-o", "out", stdout=writer, status=141).stderr == ""
    os.close(writer)


def test_sizes_must_fit_the_compilers_size_t(einsmith, table, script):
    small = script("cc32", "echo '#define __SIZEOF_SIZE_T__ 4'")
    said = einsmith("build", table(m=2**30), "-o", "out", CC=small, status=2).stderr
    assert "kernel.mv" in said
    assert "32" in said


def test_the_tables_warnings_are_printed(einsmith, table):
    row = '[kernel.big]\npattern = "k,k->"\ntypes = "i16,i16->i32"\nsizes = { k = 100 }\n'
    said = einsmith("generate", table(more=row), "-o", "out").stderr
    assert "kernel.big" in said
    assert "overflow" in said
