"""The options of `generate` that let CMake, Meson, Make or ninja run it."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

from einsmith.build.depfile import depfile_text, generator_files
from einsmith.build.files import write_if_changed
from einsmith.build.library import generate
from einsmith.build.pipeline import units
from einsmith.build.publish import COMMON_HEADER, publish
from einsmith.build.testing_sources import board_files, vector_files, vector_names
from einsmith.build.testing_tools import select
from einsmith.build.vendor import amalgamation, amalgamation_names, publish_alone
from einsmith.emit import bindings
from einsmith.emit.parts import part_names
from einsmith.errors import InputError
from einsmith.paths import ROOT
from einsmith.read.inputs import input_files
from einsmith.read.library import Library
from einsmith.read.tuning import tuning_path
from einsmith.targets import Target

MOST_PARTS = 256
VECTORS = "vectors"  # a folder of their own, so that DIR/*.c is still just the library


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for build systems").add_argument
    add("--parts", type=_count, metavar="N", help="write exactly N sources, NAME_part_0.c and on")
    add("--all-targets", action="store_true", help="if no target is named, write every one")
    add("--cpu", default="", help="narrows --all-targets: a build system's name for the CPU")
    add("--list-outputs", action="store_true", help="only print the files that would be written")
    add("--depfile", type=_file, metavar="FILE", help="also write what the outputs depend on")
    add("--touch", action="store_true", help="give unchanged outputs a new time too, for Make")
    add(
        "--vectors",
        action="store_true",
        help="also write test vectors for a board, DIR/vectors/*.c",
    )
    # These two serve cmake/einsmithLibrary.cmake.
    add("--facts", type=_file, help=argparse.SUPPRESS)
    add("--tests", action="store_true", help=argparse.SUPPRESS)


def describe(options: argparse.Namespace, library: Library, targets: Sequence[Target]) -> bool:
    """Answer a question about the outputs, if that is all that is asked."""
    if options.list_outputs:
        print(*_outputs(options, library, targets), sep="\n")
    if options.facts:
        outputs = _outputs(options, library, targets)
        facts = {
            "name": library.name,
            "threads": any(kernel.threads for kernel in library.kernels),
            "outputs": [path.name for path in outputs],
            "tuning": str(tuning_path(options.table)),
            "tuned": tuning_path(options.table).exists(),  # only so that the file changes
            "root": str(ROOT),
        }
        text = json.dumps(facts, indent=1, ensure_ascii=False)
        write_if_changed(options.facts, os.fsencode(text))
        _write_depfile(options, library, outputs)
    return bool(options.list_outputs or options.facts)


def write(options: argparse.Namespace, library: Library, targets: Sequence[Target]) -> None:
    if (options.tests or options.vectors) and not library.kernels:
        raise InputError(f"{options.table} has no [kernel] rows, and so no test vectors")
    if options.tests:
        library, _ = select(library, [])
    if options.amalgamate:
        files = amalgamation(library, targets)
        publish_alone(options.output, library.name, files)
    else:
        files = generate(library, targets, options.output, options.parts)
        if options.tests:
            files = vector_files(library, targets) | files
        if options.vectors:
            vectors = board_files(library, targets)
            publish_alone(options.output / VECTORS, library.name, vectors)
        publish(options.output, library.name, files)
    if options.parts:
        outputs = _outputs(options, library, targets)
    else:
        outputs = [options.output / name for name in files if name != COMMON_HEADER]
        outputs += _vector_outputs(options, library)
    _write_depfile(options, library, outputs)
    for path in outputs if options.touch else ():
        path.touch()


def _outputs(
    options: argparse.Namespace, library: Library, targets: Sequence[Target]
) -> list[Path]:
    """The public header first. Never einsmith.h, which the libraries of a folder share."""
    if options.amalgamate:
        names = amalgamation_names(library)
    elif options.parts:
        names = [f"{library.name}.h", *part_names(library.name, options.parts)]
        names += [unit.name for unit in bindings.units(library)]
    else:
        names = [unit.name for unit in units(library, targets)]
    names += vector_names(library) if options.tests else []
    return [*(options.output / name for name in names), *_vector_outputs(options, library)]


def _vector_outputs(options: argparse.Namespace, library: Library) -> list[Path]:
    return [options.output / VECTORS / name for name in vector_names(library) if options.vectors]


def _write_depfile(options: argparse.Namespace, library: Library, outputs: Sequence[Path]) -> None:
    if options.depfile:
        inputs = [*input_files(options.table, library), *generator_files()]
        write_if_changed(options.depfile, depfile_text(outputs, inputs))


def _file(text: str) -> Path:
    if Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not the name of a file")
    return Path(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_PARTS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {MOST_PARTS}")
    return int(text)
