"""From units to objects and libraries, incrementally, in a work folder:

    build.ninja          names only files of this folder, so no path needs ninja's quoting
    *.sh                 one for each tool, with its flags; a change reruns that tool
    templates/           a copy, so that a change of content counts and a change of time does not
    calls/X.c.m4         a unit
    X.c, X.h             its expansion, beside einsmith.h
    objects/X.o          and X.su, where the compiler reports its frames

Running `ninja` there repeats the build.
"""

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import einsmith
from einsmith import m4
from einsmith.build import ninja
from einsmith.build.files import mirror, write_if_changed
from einsmith.build.lock import locked
from einsmith.build.toolchain import Toolchain
from einsmith.emit.calls import Unit
from einsmith.errors import InputError
from einsmith.paths import INCLUDE, TEMPLATES

# CFLAGS comes after these, and so overrides them.
BASE_FLAGS = (
    "-O2",
    "-ffunction-sections",
    "-fdata-sections",
    "-Werror=implicit-function-declaration",  # how a misspelt macro of a template shows
)

_RULES = """\
# Written by einsmith, afresh for each build.

rule expand
  command = sh expand.sh templates $in $out $in.d
  description = expanded $out
  depfile = $in.d
  deps = gcc
  restat = 1

rule compile
  command = rm -f $report && sh compile.sh -MF $out.d -c $in -o $out
  description = compiled $in
  depfile = $out.d
  deps = gcc

rule archive
  command = rm -f $out && sh archive.sh $out $$(cat $out.rsp)
  description = archived $out
  rspfile = $out.rsp
  rspfile_content = $in

rule link
  command = sh link.sh -o $out $$(cat $out.rsp)
  description = linked $out
  rspfile = $out.rsp
  rspfile_content = $in
"""

_EXPAND = (
    "import sys; sys.path[:0] = [sys.argv.pop(1)]; from einsmith.build.expand import *; main()"
)


def compile_units(
    units: Sequence[Unit],
    toolchain: Toolchain,
    work: Path,
    flags: Sequence[str] = (),
    *,
    archive: str | None = None,
    shared: str | None = None,
) -> list[Path]:
    """Expand `units` in `work`, compile the C files among them, and return the objects.

    `archive` and `shared` name libraries to make of those objects, in `work` too.
    """
    check_tools(toolchain)
    sources = [unit for unit in units if unit.name.endswith(".c")]
    objects = list(map(_object, sources))
    compiler = [*toolchain.cc, *base_flags(toolchain), *toolchain.cflags, *flags]
    identity = repr(sorted(toolchain.macros.items())).encode()  # notices an upgrade
    elf = "__ELF__" in toolchain.macros
    with locked(work):
        ninja.await_new_time(work)
        _lay_out(units, work)
        dependencies = "-MD" if "__TINYC__" in toolchain.macros else "-MMD"
        _script(work / "compile.sh", [*compiler, dependencies], identity)
        edges = list(_edges(units))
        if archive:
            _check_archiver(toolchain)
            _script(work / "archive.sh", [*toolchain.ar, "rcsD" if elf else "rcs"])
            edges.append(f"build {archive}: archive {' '.join(objects)} | archive.sh")
        if shared:
            _script(work / "link.sh", [*compiler, "-shared", *_naming(shared, toolchain, work)])
            inputs = " ".join(_linked(unit, toolchain) for unit in sources)
            edges.append(f"build {shared}: link {inputs} | link.sh {' '.join(objects)}")
        write_if_changed(work / "build.ninja", "\n".join([_RULES, *edges, ""]).encode())
        ninja.run(work)
    return [work / name for name in objects]


def base_flags(toolchain: Toolchain) -> tuple[str, ...]:
    flags = list(BASE_FLAGS)
    # Position-independent code would cost a program with no loader a writable table, and on
    # Windows it has no flag.
    if not toolchain.is_bare and "_WIN32" not in toolchain.macros:
        flags.append("-fPIC")
    # Under -O1 and -Og, gcc would otherwise leave the upper halves of vector registers dirty.
    if "__x86_64__" in toolchain.macros and toolchain.is_gcc:
        flags += ["-fexpensive-optimizations", "-DES_EXPENSIVE_OPTIMIZATIONS"]
    return tuple(flags)


def _naming(shared: str, toolchain: Toolchain, work: Path) -> list[str]:
    """The flags that give a shared library its name, and keep the es_ names inside it."""
    if "_WIN32" not in toolchain.macros:
        return [f"-Wl,-soname,{shared}"] if "__ELF__" in toolchain.macros else []
    if "_MSC_VER" in toolchain.macros:
        raise InputError(
            "--shared makes no DLL for Microsoft's ABI; "
            "link the archive, or use einsmith_add_library(... SHARED) in CMake"
        )
    flags = [
        f"-Wl,--out-implib,{shared}.a,--no-insert-timestamp",
        "-static-libgcc",
        "-DES_BLAS_DLL",
    ]
    if "__clang__" in toolchain.macros:
        return flags
    write_if_changed(work / "exports.map", b"{ local: es_*; };\n")
    return [*flags, "-Wl,--version-script,exports.map"]


def _linked(unit: Unit, toolchain: Toolchain) -> str:
    """What a shared library takes of a unit. A DLL compiles BLAS again, without weak handlers."""
    again = "_WIN32" in toolchain.macros and unit.name.endswith("_blas.c")
    return unit.name if again else _object(unit)


def check_tools(toolchain: Toolchain) -> None:
    """Raise an InputError that names the package, if m4, ninja or the compiler is missing."""
    m4.expand("")
    ninja.find()
    _ = toolchain.macros


def prune(units: Sequence[Unit], work: Path) -> None:
    """Remove what units other than these have left in `work`."""
    wanted = {"einsmith.h"}
    wanted.update(name for unit in units for name in (unit.name, _calls(unit), _object(unit)))
    wanted.update(_report(unit) for unit in units)
    for pattern in ("*.[ch]", "calls/*", "objects/*"):
        for path in list(work.glob(pattern)):
            if path.relative_to(work).as_posix() not in wanted:
                path.unlink()


def _check_archiver(toolchain: Toolchain) -> None:
    if not shutil.which(toolchain.ar[0]):
        raise InputError(
            f"cannot find the archiver {toolchain.ar[0]}; "
            "install it (apt-get install binutils) or set AR"
        )


def _lay_out(units: Sequence[Unit], work: Path) -> None:
    mirror(TEMPLATES, work / "templates")
    write_if_changed(work / "einsmith.h", (INCLUDE / "einsmith.h").read_bytes())
    for unit in units:
        write_if_changed(work / _calls(unit), unit.source.encode())
    packages = Path(einsmith.__file__).resolve().parents[1]
    command = [sys.executable, "-P", "-S", "-c", _EXPAND, str(packages)]
    _script(work / "expand.sh", command, Path(m4.__file__).read_bytes())


def _edges(units: Sequence[Unit]) -> Iterator[str]:
    headers = [unit for unit in units if not unit.name.endswith(".c")]
    sources = [unit for unit in units if unit.name.endswith(".c")]
    # ninja starts steps in this order: the longest go first, so that no core ends up alone.
    sources.sort(key=lambda unit: -len(unit.source))
    for unit in (*headers, *sources):
        yield f"build {unit.name}: expand {_calls(unit)} | expand.sh"
    yield f"build all-headers: phony einsmith.h {' '.join(unit.name for unit in headers)}"
    for unit in sources:
        yield f"build {_object(unit)}: compile {unit.name} | compile.sh || all-headers"
        yield f"  report = {_report(unit)}"


def _script(path: Path, command: Sequence[str], identity: bytes = b"") -> None:
    """A script that runs `command`, and whose text changes when `identity` does."""
    stamp = f"# version {hashlib.sha256(identity).hexdigest()[:16]}\n" if identity else ""
    write_if_changed(path, os.fsencode(f'{stamp}exec {shlex.join(command)} "$@"\n'))


def _calls(unit: Unit) -> str:
    return f"calls/{unit.name}.m4"


def _object(unit: Unit) -> str:
    return f"objects/{unit.name.removesuffix('.c')}.o"


def _report(unit: Unit) -> str:
    """The stack of its functions. clang leaves an old report alone when it compiles none."""
    return _object(unit).removesuffix(".o") + ".su"
