"""The options for other languages, and those of `generate` for files that are checked in."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

from einsmith.build.library import sources
from einsmith.build.vendor import amalgamation, differences
from einsmith.errors import EinsmithError, InputError
from einsmith.read.library import Bindings, Library
from einsmith.targets import Target


def add_bindings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for other languages").add_argument
    add("--fortran", action="store_true", help="also write DIR/NAME.f90, a Fortran module")
    add("--dlpack", action="store_true", help="also write DIR/NAME_dlpack.h, for DLPack tensors")


def with_bindings(library: Library, options: argparse.Namespace) -> Library:
    return replace(library, bindings=Bindings(options.fortran, options.dlpack))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("for a copy in your repository").add_argument
    add("--amalgamate", action="store_true", help="write just DIR/NAME.c and DIR/NAME.h")
    add("--check", action="store_true", help="write nothing; exit with 1 if DIR's copy is stale")


def refuse_conflicts(options: argparse.Namespace) -> None:
    excluded = {
        "amalgamate": ("parts", "tests", "vectors"),
        "check": ("depfile", "touch", "list_outputs", "facts", "tests", "vectors"),
    }
    for option, others in excluded.items():
        for other in others:
            if getattr(options, option) and getattr(options, other):
                raise InputError(f"--{option} and --{other.replace('_', '-')} exclude each other")


def check(options: argparse.Namespace, library: Library, targets: Sequence[Target]) -> int:
    if options.amalgamate:
        files = amalgamation(library, targets)
    else:
        files = sources(library, targets, options.parts)
    if found := differences(options.output, library.name, files):
        print(*found, sep="\n", file=sys.stderr)
        raise EinsmithError("the copy is out of date; run the same command without --check")
    print(f"{options.output}: the {len(files)} files of {library.name} are up to date")
    return 0
