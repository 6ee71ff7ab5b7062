"""Put a library's finished files into the output folder, harming nothing else that is there."""

import hashlib
import json
import os
import re
import shutil
import signal
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from einsmith.build.files import holds, write_if_changed
from einsmith.build.lock import locked
from einsmith.errors import InputError

COMMON_HEADER = "einsmith.h"  # shared by all the libraries of a folder

_BINARIES = (".a", ".so", ".dll")
_BANNER = re.compile(rb"(?:/\*|!) (\S+): written by einsmith .*\s+[*!] .* the library (\w+) ")


def work_folder(out: Path, library: str) -> Path:
    """Create the output folder and, hidden in it, the one that `library` is made in."""
    work = out / ".einsmith" / library
    try:
        work.mkdir(parents=True, exist_ok=True)
        with locked(work.parent):
            write_if_changed(work.parent / ".gitignore", b"*\n")
    except (FileExistsError, NotADirectoryError) as error:
        obstacle = next((p for p in (work, *work.parents) if os.path.lexists(p)), out)
        raise InputError(f"cannot write to {out}: {obstacle} is not a folder") from error
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from error
    if not os.access(out, os.W_OK):
        raise InputError(f"cannot write to {out}: Permission denied")
    return work


def check_room(out: Path, library: str, names: Iterable[str]) -> None:
    """Refuse if writing these files would replace one that is not this library's."""
    manifest = _read_manifest(out, library)
    taken = [
        out / name
        for name in names
        if os.path.lexists(out / name) and not _replaceable(out / name, library, manifest)
    ]
    if taken:
        raise InputError(
            f"will not overwrite {', '.join(map(str, taken))}, which einsmith did not write for "
            f"the library {library}; move it away, or choose another folder or library name"
        )


def publish(out: Path, library: str, files: Mapping[str, bytes]) -> None:
    """Make `files` the library's files in `out`. Those that have not changed are not touched."""
    work = work_folder(out, library)
    with locked(work.parent):
        check_room(out, library, files)
        before = _read_manifest(out, library)
        after = {name: _digest(content) for name, content in files.items()}
        changed = [name for name, content in files.items() if not holds(out / name, content)]
        stale = [p for p in out.iterdir() if p.name not in files and _written(p, library, before)]
        if not changed:  # so a library that this run did not ask for still matches its sources
            after |= {p.name: before[p.name] for p in stale if p.suffix in _BINARIES}
            stale = [path for path in stale if path.name not in after]
        staged = _stage(work / "staged", {name: files[name] for name in changed})
        with uninterrupted():
            _write_manifest(out, library, after | before)
            for path in staged:
                path.replace(out / path.name)
            for path in stale:
                path.unlink()
            _write_manifest(out, library, after)


def left_over(out: Path, library: str, names: Container[str]) -> list[Path]:
    """The library's sources in `out` that are not among `names`."""
    others = (p for p in out.iterdir() if p.name not in names and p.suffix not in _BINARIES)
    return sorted(path for path in others if _written(path, library, {}))


def _stage(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Everything that can fail, such as on a full disk, before the first file is replaced."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in files.items():
        (folder / name).touch(0o777 if name.endswith((".so", ".dll")) else 0o666)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _written(path: Path, library: str, manifest: Mapping[str, str]) -> bool:
    """Whether einsmith wrote this very file, under this name, for this library alone."""
    if path.name == COMMON_HEADER or path.is_symlink() or not path.is_file():
        return False
    if path.suffix in (".c", ".h", ".f90") and _has_banner(path, library):
        return True
    return path.name in manifest and manifest[path.name] == _digest(path.read_bytes())


def _replaceable(path: Path, library: str, manifest: Mapping[str, str]) -> bool:
    if not path.is_file():
        return False
    if path.name == COMMON_HEADER:
        return b"ES_MAX_RANK" in path.read_bytes()
    if path.suffix in _BINARIES:  # which may since have been stripped, or lost its manifest
        return path.name in manifest or f"es_{library}_".encode() in path.read_bytes()
    return _has_banner(path, library) or _written(path, library, manifest)


def _has_banner(path: Path, library: str) -> bool:
    try:
        with path.open("rb") as file:
            banner = _BANNER.match(file.read(1024))
    except PermissionError:
        return False
    return banner is not None and banner.groups() == (os.fsencode(path.name), library.encode())


def _manifest_path(out: Path, library: str) -> Path:
    return out / ".einsmith" / library / "manifest.json"


def _read_manifest(out: Path, library: str) -> dict[str, str]:
    """The digest of each file last published. Without it, banners tell most of the same."""
    try:
        manifest = json.loads(_manifest_path(out, library).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _write_manifest(out: Path, library: str, manifest: Mapping[str, str]) -> None:
    text = json.dumps(manifest, indent=1, sort_keys=True)
    write_if_changed(_manifest_path(out, library), f"{text}\n".encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def uninterrupted() -> Iterator[None]:
    signals = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
