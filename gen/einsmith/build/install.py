"""Install a library under a prefix: headers, archive, shared library, pkg-config and CMake."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from einsmith import m4
from einsmith.build.budgets import checked_header, compile_fitted
from einsmith.build.compile import check_tools
from einsmith.build.library import archive_name, thread_flags
from einsmith.build.lock import locked
from einsmith.build.publish import COMMON_HEADER, work_folder
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import Argument, call
from einsmith.errors import InputError
from einsmith.read.library import Library
from einsmith.targets import Target

Files = Mapping[Path, bytes | str]  # by path under the prefix: content, or where a link leads


@dataclass(frozen=True)
class Layout:
    prefix: Path  # absolute, as programs will see it
    libdir: Path  # relative to the prefix
    version: str  # numbers with dots between

    @property
    def major(self) -> str:
        return self.version.partition(".")[0]


def built_files(
    library: Library, targets: Sequence[Target], toolchain: Toolchain, layout: Layout, out: Path
) -> Files:
    """Build in the folder `out`, and return what to install."""
    check_tools(toolchain)
    if toolchain.is_bare:
        raise InputError("install makes a shared library, which needs a system; use einsmith build")
    if "__ELF__" not in toolchain.macros:
        raise InputError("install makes ELF libraries only; use einsmith_add_library in CMake")
    name, lib, archive = library.name, layout.libdir, archive_name(library)
    soname, shared = f"lib{name}.so.{layout.major}", f"lib{name}.so.{layout.version}"
    threads, work = thread_flags(library, toolchain), work_folder(out, f"{name}-install")
    files: dict[Path, bytes | str] = {}
    with locked(work):
        compiled = compile_fitted(
            library, targets, toolchain, work, threads, archive=archive, shared=soname
        )
        files[Path("include", COMMON_HEADER)] = (work / COMMON_HEADER).read_bytes()
        files[Path("include", f"{name}.h")] = checked_header(compiled, toolchain, work)
        files[lib / archive] = (work / archive).read_bytes()
        files[lib / shared] = (work / soname).read_bytes()
    files.setdefault(lib / soname, shared)
    files[lib / f"lib{name}.so"] = soname

    def text(macro: str, *arguments: Argument) -> bytes:
        calls = [call("LIBRARY", name, name.upper()), "USE(«install/package.m4»)"]
        return m4.expand("\n".join([*calls, call(macro, *arguments)]))[0].encode()

    up, cmake = "/".join(".." for _ in lib.parts), lib / "cmake" / name
    return files | {
        lib / "pkgconfig" / f"{name}.pc": text(
            "PKG_CONFIG", _escaped(layout.prefix), _escaped(lib), layout.version, " ".join(threads)
        ),
        cmake / f"{name}Config.cmake": text("CMAKE_CONFIG", up, shared, soname, bool(threads)),
        cmake / f"{name}ConfigVersion.cmake": text(
            "CMAKE_VERSION_FILE", layout.version, layout.major, toolchain.pointer_bits // 8
        ),
    }


def install(files: Files, root: Path, library: str) -> None:
    """Write every file beside its place, then rename them all, so a failure replaces none."""
    _check_room(files, root, library)
    staged: dict[Path, Path] = {}
    try:
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
            os.close(descriptor)
            staged[path] = Path(partial)
            if isinstance(content, str):
                staged[path].unlink()
                staged[path].symlink_to(content)
            else:
                staged[path].write_bytes(content)
                staged[path].chmod(0o755 if ".so" in path.suffixes else 0o644)
        for path, ready in staged.items():
            ready.replace(path)
    finally:
        for ready in staged.values():
            ready.unlink(missing_ok=True)


def _check_room(files: Files, root: Path, library: str) -> None:
    """Refuse to replace another package that has the same name."""
    # The last is a public check, which is all that is left to know a stripped library by.
    ours = re.compile(rf"by einsmith|ES_MAX_RANK|es_{library}_|\0{library}_\w*check\0".encode())
    for path in (root / name for name in files):
        if path.exists() and not (path.is_file() and ours.search(path.read_bytes())):
            raise InputError(
                f"will not overwrite {path}, which einsmith did not write; "
                "remove it, or choose another prefix or library name"
            )


def _escaped(path: Path) -> str:
    if not str(path).isprintable() or "$" in str(path):
        raise InputError(f"a pkg-config file cannot name {str(path)!r}")
    return re.sub(r"""([ #\\"'])""", r"\\\1", str(path))
