"""Generated files that live in a user's repository: two-file libraries, and finding stale ones."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from einsmith import m4
from einsmith.build.files import holds
from einsmith.build.library import expand_units
from einsmith.build.pipeline import units as library_units
from einsmith.build.progress import Progress
from einsmith.build.publish import COMMON_HEADER, check_room, left_over, uninterrupted
from einsmith.emit import amalgam, bindings
from einsmith.errors import InputError
from einsmith.read.library import Library
from einsmith.targets import Target


def amalgamation(library: Library, targets: Sequence[Target]) -> dict[str, bytes]:
    """NAME.h with einsmith.h inside it, NAME.c with the rest of the C, and any bindings."""
    m4.expand("")  # a missing m4 is reported before the planning
    name, kept = library.name, amalgamation_names(library)
    with Progress(name, "planning"):
        units = library_units(library, targets, most_files=1)
    files = expand_units(name, [u if u.name in kept else amalgam.as_section(u) for u in units])
    common, header = files.pop(COMMON_HEADER).decode(), files[f"{name}.h"].decode()
    files[f"{name}.h"] = amalgam.with_included(header, COMMON_HEADER, common).encode()
    sections = {unit.name: files.pop(unit.name).decode() for unit in units if unit.name not in kept}
    source = amalgam.source(name, sections, COMMON_HEADER)
    return files | {source.name: m4.expand(source.source)[0].encode()}


def amalgamation_names(library: Library) -> list[str]:
    extra = [unit.name for unit in bindings.units(library)]
    return [f"{library.name}.h", f"{library.name}.c", *extra]


def publish_alone(out: Path, library: str, files: Mapping[str, bytes]) -> None:
    """As `publish`, but leaving no work folder behind. Banners tell which files are einsmith's."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"cannot write to {out}: it is not a folder") from error
    check_room(out, library, files)
    changed = [name for name, content in files.items() if not holds(out / name, content)]
    staged = {name: out / f".{name}.{os.getpid()}" for name in changed}
    try:
        for name, path in staged.items():
            path.write_bytes(files[name])
        with uninterrupted():
            for name, path in staged.items():
                path.replace(out / name)
            for path in left_over(out, library, files):
                path.unlink(missing_ok=True)
    finally:
        for path in staged.values():
            path.unlink(missing_ok=True)


def differences(out: Path, library: str, files: Mapping[str, bytes]) -> list[str]:
    """A line for each file of `out` that is not as `files` has it. Nothing is written."""
    found = []
    for name, content in sorted(files.items()):
        if not (out / name).is_file():
            found.append(f"{out / name} is missing")
        elif (out / name).read_bytes().replace(b"\r\n", b"\n") != content:  # as git may check out
            found.append(f"{out / name} is stale")
    if out.is_dir():
        found += [f"{path} is no longer generated" for path in left_over(out, library, files)]
    return found
