"""Put an imported table and its constants into a folder, harming nothing else that is there."""

import os
import tempfile
from pathlib import Path

from einsmith.build.files import holds
from einsmith.build.lock import locked
from einsmith.build.publish import uninterrupted, work_folder
from einsmith.errors import InputError
from einsmith.importers.imported import Imported
from einsmith.read.library import Library
from einsmith.read.table import read_table


def read_back(table: Imported, source: Path) -> Library:
    """Read it as any table is read, so that one that would not build is never published.

    Its rows mean just what the file does, so they are allowed whatever warnings they draw.
    """
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), table.files())
        path = Path(folder, table.file_name)
        try:
            library = read_table(path)
        except InputError as error:
            causes = (
                line.removeprefix(str(path)).split(": ", 1)[-1] for line in str(error).split("\n")
            )
            raise InputError("\n".join(f"{source}: as a table: {x}" for x in causes)) from error
    for row in library.rows:
        if row.warnings:
            table.allow(row.kernel.name, row.warnings.values())
    return library


def publish_table(table: Imported, out: Path) -> None:
    """Replace what an earlier import wrote. Files that have not changed are not touched."""
    files, work = table.files(), work_folder(out, table.library)
    with locked(work.parent), tempfile.TemporaryDirectory(dir=work) as staged:
        stale = _earlier_constants(table, out / table.file_name) - files.keys()
        for path in (out / name for name in files):
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
        changed = {
            name: content for name, content in files.items() if not holds(out / name, content)
        }
        _write(Path(staged), changed)
        with uninterrupted():
            for name in changed:
                Path(staged, name).replace(out / name)
            for name in stale:
                (out / name).unlink(missing_ok=True)


def _earlier_constants(table: Imported, path: Path) -> set[str]:
    if not os.path.lexists(path):
        return set()
    found = table.constants_of(path.read_bytes()) if path.is_file() else None
    if found is None:
        raise InputError(
            f"will not overwrite {path}, which einsmith import did not write; "
            "move it away, or choose another folder or name"
        )
    return found


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
