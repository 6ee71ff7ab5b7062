"""Measure the machine code and the stack of a library's functions."""

import subprocess
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from einsmith.build import stack_usage
from einsmith.build.budgets import compile_fitted
from einsmith.build.toolchain import Toolchain
from einsmith.emit.library import of_kernels
from einsmith.errors import InputError
from einsmith.read.library import Library
from einsmith.targets import Target


class Measures(NamedTuple):
    library: Library  # with the schedules that were measured
    code: dict[str, int]  # bytes in each function, by its C name
    stack: Mapping[str, int]  # bytes by kernel, or 0 if the compiler does not say


def measure(library: Library, target: Target, toolchain: Toolchain) -> Measures:
    """Compile the library for this target alone, and measure it."""
    needed, flags = partial(of_kernels, library, target), stack_usage.flags(toolchain, exact=True)
    with tempfile.TemporaryDirectory(prefix="einsmith-") as folder:
        compiled = compile_fitted(library, [target], toolchain, Path(folder), flags, select=needed)
        objects = sorted(Path(folder).glob("objects/*.o"))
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
    return Measures(compiled.planned.library, sizes, compiled.usage.stacks().kernels)
