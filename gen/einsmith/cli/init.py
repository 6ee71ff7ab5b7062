"""Write a commented starter table, and beside it the JSON Schema that gives editors completion.

No file is ever overwritten.
"""

import argparse
import contextlib
import os
import re
import shlex
import tempfile
from pathlib import Path

import einsmith
from einsmith.errors import InputError
from einsmith.read.schema import schema_text
from einsmith.read.table import read_table
from einsmith.read.wording import shown

DEFAULT_NAME = "kernels"
SCHEMA_FILE = "einsmith.schema.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"the file to write, or a folder for NAME.toml; default: {DEFAULT_NAME}.toml"
    parser.add_argument("table", nargs="?", default=".", metavar="TABLE", help=text)
    parser.add_argument("--name", help="the library's name; default: the file's, if C can use it")


def run(options: argparse.Namespace) -> int:
    table = Path(options.table)
    if table.is_dir() or options.table.endswith("/"):
        table /= f"{options.name or DEFAULT_NAME}.toml"
    try:
        text = _starter(table.stem if options.name is None else options.name)
    except InputError as error:
        if options.name is not None:
            raise InputError(f"--name: {error}") from error
        text = _starter(DEFAULT_NAME)
    if os.path.lexists(table):
        raise InputError(f"will not overwrite {table}; move it away, or name another file")
    table.parent.mkdir(parents=True, exist_ok=True)
    _create(table, text)
    with contextlib.suppress(FileExistsError):
        _create(table.with_name(SCHEMA_FILE), schema_text())
    print(f"wrote {table}; next: einsmith build {shlex.quote(str(table))} -o out")
    return 0


def _starter(name: str) -> str:
    """The table of a library of this name, which the reader has accepted."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(f"{shown(name)} is not ASCII letters, digits and _ after a letter")
    template = Path(einsmith.__file__).with_name("starter.toml").read_text(encoding="utf-8")
    text = template.replace("starter", name)
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder, "starter.toml")
        trial.write_text(text, encoding="utf-8")
        try:
            read_table(trial)
        except InputError as error:
            cause = str(error).splitlines()[0].removeprefix(str(trial))
            raise InputError(cause.split(": ", 2)[-1]) from error
    return text


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
