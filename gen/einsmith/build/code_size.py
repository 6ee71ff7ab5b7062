"""Measure the machine code and the stack of a library's functions."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from einsmith.build import stack_usage
from einsmith.build.compile import compile_units
from einsmith.build.toolchain import Toolchain
from einsmith.emit.library import units
from einsmith.errors import InputError
from einsmith.read.library import Library
from einsmith.targets import Target


class Measures(NamedTuple):
    code: dict[str, int]  # bytes in each function, by its C name
    stack: stack_usage.Usage


def measure(library: Library, target: Target, toolchain: Toolchain) -> Measures:
    """Of a library for this target alone."""
    kernels = f"{library.name}_{target.name}_"
    needed = [
        u for u in units(library, [target]) if u.name.endswith(".h") or u.name.startswith(kernels)
    ]
    with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
        objects = compile_units(needed, toolchain, Path(folder), stack_usage.flags(toolchain))
        usage = stack_usage.Usage.read(library, [target], toolchain, Path(folder))
        command = [*toolchain.nm, "-P", "-t", "d", *map(str, objects)]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise InputError(f"cannot run {command[0]}; install binutils, or set NM") from error
    sizes: dict[str, int] = {}
    for fields in map(str.split, done.stdout.splitlines()):
        if len(fields) == 4 and fields[1] in "tT":
            name = fields[0].partition(".")[0]  # a compiler may split off name.part.0
            sizes[name] = sizes.get(name, 0) + int(fields[3])
    return Measures(sizes, usage)
