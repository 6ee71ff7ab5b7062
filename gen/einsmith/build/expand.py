"""The m4 step that ninja runs for each unit. It starts many times, so it imports little."""

import os
import sys
from pathlib import Path

from einsmith import m4
from einsmith.build.files import write_if_changed
from einsmith.errors import EinsmithError


def main() -> None:
    """Arguments: the templates' folder, the m4 calls, the file to write, and its depfile."""
    templates, calls, output, depfile = map(Path, sys.argv[1:])
    try:
        text, read = m4.expand(calls.read_bytes().decode(), templates)
        depfile.write_bytes(os.fsencode(f"{output}: {' '.join(map(str, read))}\n"))
        write_if_changed(output, text.encode())
    except (EinsmithError, OSError) as error:
        sys.exit(f"{output}: {error}")
