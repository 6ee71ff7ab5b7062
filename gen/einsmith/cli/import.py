"""Turn a .tflite, .onnx or .mlir file into a table, DIR/NAME.toml, and the files of its constants.

A model becomes NAME_invoke(inputs..., outputs...). Each function of an .mlir file becomes a kernel.
"""

import argparse
import re
import shlex
import sys
from pathlib import Path

from einsmith.build.imported import publish_table, read_back
from einsmith.cli.options import add_output, nonempty_path
from einsmith.errors import InputError
from einsmith.importers.formats import import_file
from einsmith.importers.request import Request
from einsmith.read.names import library_name_fault
from einsmith.read.wording import counted

DEFAULT_NAME = "model"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=nonempty_path, metavar="MODEL", help="a .tflite, .onnx or .mlir file")
    add_output(parser)
    add("--name", help="the library's name; default: the file's, if C can use it")
    text = "the inputs' first extent, where the model leaves it open"
    add("--batch", type=_extent, metavar="N", help=text)
    text = "the value of an extent that the model leaves open; repeatable"
    add("--size", type=_named_extent, action="append", default=[], metavar="SYMBOL=N", help=text)


def run(options: argparse.Namespace) -> int:
    name = _library_name(options.name, options.model)
    table = import_file(Request(options.model, options.batch, dict(options.size)), name)
    library = read_back(table, options.model)
    publish_table(table, options.output)
    for warning in table.warnings:
        print(warning, file=sys.stderr)
    path, out = options.output / table.file_name, shlex.quote(str(options.output))
    rows = counted(len(library.rows), "row")
    print(f"wrote {path}, with {rows}; next: einsmith build {shlex.quote(str(path))} -o {out}")
    return 0


def _library_name(given: str | None, model: Path) -> str:
    if given is None:
        return DEFAULT_NAME if library_name_fault(model.stem) else model.stem
    if fault := library_name_fault(given):
        raise InputError(f"--name: {fault}")
    return given


def _extent(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of up to 10 digits")
    return int(text)


def _named_extent(text: str) -> tuple[str, int]:
    symbol, equals, extent = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form SYMBOL=N")
    return symbol, _extent(extent)
