"""Which targets a command takes, given the table, the command line and the compiler."""

import shlex
import shutil
import struct
from collections.abc import Iterable, Sequence

from einsmith import targets
from einsmith.build.progress import note
from einsmith.build.toolchain import Toolchain, words_of
from einsmith.errors import InputError
from einsmith.plan.extensions import worthwhile
from einsmith.read.library import Library
from einsmith.spelling import nearest
from einsmith.targets import Target, platforms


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
    """The named targets that must build. One `by_flags` target serves for its architecture."""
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
    """The targets that the command line, or else the table, asks for, of any architecture."""
    return targets.expand(*_names(library, override, toolchain))


def by_name(
    library: Library, override: Sequence[str], toolchain: Toolchain | None = None
) -> tuple[Target, ...]:
    """The targets that are asked for by their own names, and not through an architecture's."""
    names, own = _names(library, override, toolchain)
    return tuple(target for target in targets.expand(names, own) if target.name in names)


def _names(
    library: Library, override: Sequence[str], toolchain: Toolchain | None
) -> tuple[list[str], Sequence[Target]]:
    names = []
    for text in override or library.targets:
        if not (name := targets.spelt(text, library.outside)):
            known = [*targets.names(), *(target.label for target in library.outside)]
            near = nearest(text, known)
            hint = f"did you mean {near}? " if near else ""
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
    """Drop the levels below one that compiler flags guarantee, unless it extends them."""
    floor = max((target.level for target in built if target.by_flags), default=0)
    kept: list[Target] = []
    for target in reversed(built):
        if target.level >= floor or any(above.extends == target.name for above in kept):
            kept.append(target)
    return tuple(reversed(kept))


def _labels(found: Iterable[Target], named: Sequence[Target]) -> str:
    return ", ".join(target.label for target in found if target.level or target in named)
