"""How much stack a library's kernels say that they take, and how much they really write."""

import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
LARGEST_EXTENTS = [1, 300, 70, 40]  # by the number of run-time sizes, so that every call is brief
_KERNEL = re.compile(r"at\s+(?:\* +)?most\s+(?:\* +)?(\d+)\s.*?\*/\n[^(]*?(\w+)\((.*?)\);", re.S)


def stated(header):
    """Bytes, by the kernel's C name."""
    return {name: int(size) for size, name, _ in _kernels(header)}


def _kernels(header):
    return _KERNEL.findall(header.read_text().partition('#include "einsmith.h"')[2])


def _argument(number, parameter):
    if "*" in parameter:
        return f"room[{number}]"
    kind = parameter.split()[0]
    return "extent" if kind == "size_t" else f"({kind}){{1}}"


def touched(header, library, compiler):
    """The same as measured. `library` is its archive, or its sources."""
    functions, rows = [f'#include "painted.h"\n#include "{header.name}"'], []
    for _, name, parameters in _kernels(header):
        arguments = ", ".join(_argument(*pair) for pair in enumerate(parameters.split(",")))
        functions.append(f"static void call_{name}(void) {{ ({name})({arguments}); }}")
        sizes = len(re.findall(r"size_t size_", parameters))
        rows.append(f'{{"{name}", call_{name}, {[*LARGEST_EXTENTS, 9][min(sizes, 4)]}}},')
    calls, program = header.parent / "calls.c", header.parent / "painted"
    calls.write_text("\n".join([*functions, "const struct call calls[] = {", *rows, "{0}};"]))
    # The loader would otherwise bind memset and malloc on the painted stack.
    command = [compiler, "-O2", f"-I{HERE}", "-Wl,-z,now", HERE / "painted.c", calls, *library]
    subprocess.run([*command, "-o", program], check=True)
    lines = subprocess.check_output([program], text=True).splitlines()
    return {name: int(size) for name, size in map(str.split, lines)}
