"""The C compiler and archiver, and the targets that they can build."""

import difflib
import shlex
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from einsmith import targets
from einsmith.advice import install_command
from einsmith.build.environment import anchored, command_of, words_of
from einsmith.build.progress import note
from einsmith.errors import InputError
from einsmith.plan.extensions import worthwhile
from einsmith.read.library import Library
from einsmith.targets import Target, conditions, platforms

_CPU_OPTIONS = {"-mcpu", "-march"}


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
        return cls(cc, cflags, command_of("AR") or _archiver((*cc, *cflags)))

    @classmethod
    def of(cls, command: str, flags: Sequence[str] = ()) -> "Toolchain":
        cc = tuple(shlex.split(command))
        return cls(cc, tuple(flags), _archiver((*cc, *flags)))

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

    def is_for(self, target: Target) -> bool:
        return conditions.holds(target.compiles_for, self.macros)

    def builds(self, target: Target) -> bool:
        return conditions.holds(target.condition, self.macros)

    def reaching(self, target: Target) -> "Toolchain":
        """With the target's flags, if it takes those to build it and they override no user's."""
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


def choose(library: Library, override: Sequence[str]) -> tuple[Toolchain, tuple[Target, ...]]:
    """The environment's toolchain, with any flags that a named target needs, and its targets."""
    given = toolchain = Toolchain.from_environment()
    for target in reversed(by_name(library, override, given)):
        toolchain = toolchain.reaching(target)
    if added := toolchain.cflags[: len(toolchain.cflags) - len(given.cflags)]:
        note(f"compiling with {shlex.join(added)}, which the target needs")
    return toolchain, choose_targets(library, override, toolchain)


def choose_targets(
    library: Library, override: Sequence[str], toolchain: Toolchain
) -> tuple[Target, ...]:
    """The targets to compile: of those asked for, the ones that this compiler can build."""
    wanted = named_targets(library, override, toolchain)
    if not wanted:
        return worthwhile(library, default_targets(toolchain))
    named = by_name(library, override, toolchain)
    if not any(map(toolchain.is_for, (t for t in wanted if t.level or t in named))):
        raise InputError(f"cannot build {_labels(wanted, named)}: {why_not(toolchain, wanted[-1])}")
    own = [target for target in wanted if toolchain.builds(target)]
    for target in required(named, own):
        if toolchain.is_for(target) and target not in own:
            raise InputError(f"cannot build {target.label}: {why_not(toolchain, target)}")
    vector = [target for target in wanted if target.level and toolchain.is_for(target)]
    if vector and not any(target.level or target in named for target in own):
        raise InputError(f"cannot build {_labels(vector, named)}: {why_not(toolchain, vector[0])}")
    if foreign := [target for target in wanted if not toolchain.is_for(target)]:
        note(f"leaving out {_labels(foreign, named)}: {why_not(toolchain, foreign[0])}")
    return worthwhile(library, _unsurpassed(own), named)


def required(named: Sequence[Target], built: Sequence[Target]) -> list[Target]:
    """The named targets, less those that flags choose where they have chosen another of them."""
    settled = {target.architecture for target in named if target.by_flags and target in built}
    return [t for t in named if not (t.by_flags and t.architecture in settled)]


def why_not(toolchain: Toolchain, target: Target) -> str:
    """Why the toolchain does not build the target, and what would."""
    flags = f"CFLAGS={shlex.quote(shlex.join(target.flags))}" if target.flags else ""
    compiler = f"CC={shlex.quote(target.compilers[0])}" if target.compilers else ""
    example = f", as in {' '.join(filter(None, [compiler, flags]))}" if compiler or flags else ""
    if toolchain.is_for(target):
        given = shlex.join((*toolchain.cc, *toolchain.cflags))
        return f"{given} does not meet `{target.needs}`; use another compiler or flags{example}"
    own = toolchain.architecture.replace("other", "another architecture")
    return (
        f"{shlex.join(toolchain.cc)} compiles for {own}; "
        f"use a compiler for {target.architecture}{example}"
    )


def named_targets(
    library: Library, override: Sequence[str], toolchain: Toolchain | None = None
) -> tuple[Target, ...]:
    """Those of the command line, or else of the table, whatever their architecture."""
    return targets.expand(*_names(library, override, toolchain))


def by_name(
    library: Library, override: Sequence[str], toolchain: Toolchain | None = None
) -> tuple[Target, ...]:
    """Those of `named_targets` that are not just there with their architecture."""
    names, own = _names(library, override, toolchain)
    return tuple(target for target in targets.expand(names, own) if target.name in names)


def _names(
    library: Library, override: Sequence[str], toolchain: Toolchain | None
) -> tuple[list[str], Sequence[Target]]:
    names = []
    for text in override or library.targets:
        if not (name := targets.spelt(text, library.outside)):
            known = [*targets.names(), *(target.label for target in library.outside)]
            near = difflib.get_close_matches(text.lower(), known, n=1)
            hint = f"did you mean {near[0]}? " if near else ""
            raise InputError(f"unknown target {text!r}: {hint}the targets are {', '.join(known)}")
        # One target's name may be another's alias, as "neon" is with a compiler for 32-bit Arm.
        namesakes = (t for t in targets.known().values() if name in t.aliases)
        names.append(next((t.name for t in namesakes if toolchain and toolchain.is_for(t)), name))
    return names, library.outside


def default_targets(toolchain: Toolchain, quiet: bool = False) -> tuple[Target, ...]:
    """The levels of the compiler's architecture that it builds, or else portable C."""
    levels = targets.levels(toolchain.architecture)
    own = _unsurpassed([target for target in levels if toolchain.builds(target)])
    if any(target.level for target in own):
        return own
    lowest = next((target for target in levels if target.flags and not target.baseline), None)
    advice = f"; {lowest.label} needs {shlex.join(lowest.flags)}" if lowest else ""
    if not quiet:
        what = "compiler" if levels else "architecture"
        note(f"there is no vector target for this {what}, so the kernels are portable C{advice}")
    return targets.expand(["portable"])


def default_sources() -> tuple[tuple[Target, ...], int]:
    """The targets to write for CC, or with no compiler for this machine, and its pointer width.

    Levels that other flags would reach are among them, since those may come with the build.
    """
    toolchain = Toolchain.from_environment()
    if not words_of("CC") and not shutil.which(toolchain.cc[0]):
        levels = targets.levels(platforms.host_architecture()) or targets.expand(["portable"])
        return levels, 8 * struct.calcsize("P")
    levels = targets.levels(toolchain.architecture)
    if not any(map(toolchain.builds, levels)):
        levels = default_targets(toolchain)
    return levels, toolchain.pointer_bits


def _unsurpassed(built: Sequence[Target]) -> tuple[Target, ...]:
    """Without the levels below one that flags have chosen, unless that shares their functions."""
    floor = max((target.level for target in built if target.by_flags), default=0)
    kept: list[Target] = []
    for target in reversed(built):
        if target.level >= floor or any(above.extends == target.name for above in kept):
            kept.append(target)
    return tuple(reversed(kept))


def _labels(found: Iterable[Target], named: Sequence[Target]) -> str:
    return ", ".join(target.label for target in found if target.level or target in named)


def _archiver(compiler: Sequence[str]) -> tuple[str, ...]:
    """The compiler's own ar, since the host's may not know a cross compiler's objects."""
    retargeted = any(word.startswith(("--target", "-target")) for word in compiler)
    for program in ("llvm-ar", "ar") if retargeted or "wasm" in compiler[0] else ("ar",):
        try:
            name = _ask([*compiler, f"-print-prog-name={program}"]).stdout.strip()
        except OSError:
            break
        if shutil.which(name):
            return (name,)
    return ("ar",)


@cache
def _predefined(compiler: tuple[str, ...]) -> Mapping[str, str]:
    try:
        done = _ask([*compiler, "-dM", "-E", "-x", "c", "-"])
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
        raise InputError(f"{complaint}\n{done.stderr}".rstrip())
    return macros


@cache
def _links(compiler: tuple[str, ...]) -> bool:
    """Whether it can make a shared library of an empty file."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler, "-w", "-shared", "-o", f"{folder}/empty.so", "-x", "c", "-"]
        return _ask(command).returncode == 0


def _ask(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False
    )
