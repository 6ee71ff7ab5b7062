"""The files that a library is made from. Depfiles, and so all build systems, follow this list."""

from pathlib import Path

from einsmith.read.library import Library
from einsmith.read.tuning import tuning_path


def input_files(table: Path, library: Library) -> list[Path]:
    """The table, its rule files, its targets' files, and its tuning file if it has one."""
    tuning = tuning_path(table)
    targets = [path for target in library.outside for path in target.files]
    return [table, *library.rules.sources, *targets, *([tuning] if tuning.exists() else [])]
