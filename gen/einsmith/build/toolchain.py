"""The C compiler and archiver, read from CC, CFLAGS and AR, and what they can build."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from subprocess import DEVNULL

from einsmith import targets
from einsmith.advice import install_command
from einsmith.errors import InputError
from einsmith.targets import Target, conditions, platforms

_CPU_OPTIONS = {"-mcpu", "-march"}

# Compiler options that take a path, as the next word or in the same one.
_SHORT = ("-I", "-L", "-B", "-T")
_PATH_IS_NEXT = (*_SHORT, "-include", "-imacros", "-isystem", "-iquote", "--sysroot")
_PATH_IS_JOINED = (*_SHORT, "@", "--sysroot=", "--specs=", "-specs=", "-fprofile-use=")


@dataclass(frozen=True)
class Toolchain:
    cc: tuple[str, ...]
    cflags: tuple[str, ...]
    ar: tuple[str, ...]

    @classmethod
    def from_environment(cls) -> "Toolchain":
        """CC, CFLAGS and AR, split as a shell would, in a form that runs in any folder."""
        cc = command_of("CC") or (next(filter(shutil.which, ("cc", "gcc", "clang")), "cc"),)
        cflags = tuple(anchored(words_of("CFLAGS")))
        return cls(cc, cflags, command_of("AR") or _tool((*cc, *cflags), "ar"))

    @classmethod
    def of(cls, command: str, flags: Sequence[str] = ()) -> "Toolchain":
        cc = tuple(shlex.split(command))
        return cls(cc, tuple(flags), _tool((*cc, *flags), "ar"))

    @property
    def macros(self) -> Mapping[str, str]:
        """What the compiler predefines under these flags. InputError if it does not run."""
        return _predefined((*self.cc, *self.cflags))

    @property
    def architecture(self) -> str:
        """That of the code it makes, such as "x86-64", or "other" if no target is for it."""
        own = (t.architecture for t in targets.known().values() if t.level and self.is_for(t))
        return next(own, "other")

    @property
    def nm(self) -> tuple[str, ...]:
        return command_of("NM") or _tool((*self.cc, *self.cflags), "nm")

    @property
    def platform(self) -> platforms.Platform | None:
        return platforms.of_compiler(self.macros)

    @property
    def is_native(self) -> bool:
        """Whether its programs run on this machine. Two unknown CPUs are taken to be the same."""
        return self.platform.is_host if self.platform else platforms.host_architecture() == "other"

    @property
    def is_bare(self) -> bool:
        """Whether its programs have no operating system, and so no loader."""
        return not {"__unix__", "__APPLE__", "_WIN32", "__HAIKU__"} & self.macros.keys()

    @property
    def is_gcc(self) -> bool:
        """True only for GCC itself, as other compilers define __GNUC__ too."""
        imitators = {"__clang__", "__TINYC__", "__INTEL_COMPILER", "__NVCOMPILER"}
        return "__GNUC__" in self.macros and imitators.isdisjoint(self.macros)

    def is_for(self, target: Target) -> bool:
        return conditions.holds(target.compiles_for, self.macros)

    def builds(self, target: Target) -> bool:
        return conditions.holds(target.condition, self.macros)

    def reaching(self, target: Target) -> "Toolchain":
        """This toolchain plus the target's flags, if it needs them and the user's allow them."""
        if self.builds(target):
            return self
        given = {flag.partition("=")[0] for flag in (*self.cc, *self.cflags)}
        given |= _CPU_OPTIONS if given & _CPU_OPTIONS else set()
        added = [flag for flag in target.flags if flag.partition("=")[0] not in given]
        names_cpu = any(flag.partition("=")[0] in _CPU_OPTIONS for flag in target.flags)
        if not added or (names_cpu and given & _CPU_OPTIONS):
            return self
        wider = replace(self, cflags=(*added, *self.cflags))
        try:
            return wider if wider.builds(target) else self
        except InputError:
            return self

    @property
    def pointer_bits(self) -> int:
        size = self.macros.get("__SIZEOF_SIZE_T__") or self.macros.get("__SIZEOF_POINTER__")
        return 8 * int(size or 8)

    @property
    def has_openmp(self) -> bool:
        # clang takes the flag even where it has no OpenMP library, so ask for a link too.
        compiler = (*self.cc, *self.cflags)
        try:
            macros = _predefined((*compiler, "-fopenmp", "-include", "omp.h"))
        except InputError:
            return False
        return "_OPENMP" in macros and (_links((*compiler, "-fopenmp")) or not _links(compiler))


def _tool(compiler: Sequence[str], tool: str) -> tuple[str, ...]:
    """The compiler's own ar or nm, since the host's may not know a cross compiler's objects."""
    retargeted = any(word.startswith(("--target", "-target")) for word in compiler)
    for program in (f"llvm-{tool}", tool) if retargeted or "wasm" in compiler[0] else (tool,):
        try:
            name = run_captured([*compiler, f"-print-prog-name={program}"]).stdout.strip()
        except OSError:
            break
        if shutil.which(name):
            return (name,)
    return (tool,)


@cache
def _predefined(compiler: tuple[str, ...]) -> Mapping[str, str]:
    try:
        done = run_captured([*compiler, "-dM", "-E", "-x", "c", "-"])
    except OSError as error:
        name = Path(compiler[0]).name
        cross = name.removesuffix("-gcc").replace("_", "-")
        package = "clang" if "clang" in name else f"gcc-{cross}" if "-gcc" in name else "gcc"
        command = f"apt-get install {package}" if "-" in package else install_command(package)
        raise InputError(
            f"cannot run the C compiler {compiler[0]}: {error.strerror}; "
            f"install it ({command}) or set CC"
        ) from error
    definitions = (line.split(" ", 2) for line in done.stdout.splitlines())
    macros = {words[1]: "".join(words[2:]) for words in definitions if words[0] == "#define"}
    if done.returncode or not macros:
        complaint = f"`{shlex.join(compiler)}` does not work as a C compiler; check CC and CFLAGS"
        if Path(compiler[0]).name.startswith("clang-cl"):
            complaint = (
                f"einsmith passes gcc's options, which {compiler[0]} does not take; "
                "use CC='clang --target=x86_64-pc-windows-msvc', or build with CMake or Meson"
            )
        raise InputError(f"{complaint}\n{done.stderr}".rstrip())
    return macros


@cache
def _links(compiler: tuple[str, ...]) -> bool:
    """Whether it can make a shared library of an empty file."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler, "-w", "-shared", "-o", f"{folder}/empty.so", "-x", "c", "-"]
        return run_captured(command).returncode == 0


def run_captured(
    command: Sequence[str], cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=cwd, stdin=DEVNULL, capture_output=True, errors="replace", check=False
    )


def words_of(variable: str) -> list[str]:
    text = os.environ.get(variable, "")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read {variable}={text}: {str(error).lower()}") from error


def command_of(variable: str) -> tuple[str, ...]:
    whole = os.environ.get(variable, "")
    words = [whole] if os.sep in whole and shutil.which(whole) else words_of(variable)
    if not words:
        return ()
    found = shutil.which(words[0])
    program = _absolute(found) if found and not Path(found).is_absolute() else words[0]
    return (program, *anchored(words[1:]))


def anchored(flags: Sequence[str]) -> Iterator[str]:
    """`flags` with relative paths made absolute, as the compiler runs in the work folder."""
    for before, flag in zip(["", *flags], flags, strict=False):
        if before in _PATH_IS_NEXT or flag.startswith(("./", "../")):
            yield _absolute(flag)
        elif prefix := next(filter(flag.startswith, _PATH_IS_JOINED), None):
            yield prefix + _absolute(flag.removeprefix(prefix))
        else:
            yield flag


def _absolute(path: str) -> str:
    relative = path and not path.startswith(os.sep) and os.path.lexists(path)
    return f"{Path.cwd()}{os.sep}{path}" if relative else path
