"""Decide which compiler builds each target's programs, how they are linked, and what runs them."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from einsmith.build.choice import required, why_not
from einsmith.build.testing_tools import can_link, link_complaint
from einsmith.build.toolchain import Toolchain, anchored, words_of
from einsmith.errors import InputError
from einsmith.targets import Target

# Flags that show that the user brings a linker script or start-up code.
_SCRIPT_FLAGS = ("-T", "-Wl,-T", "-Wl,--script", "-Wl,--section-start")
_OWN_START_UP = (*_SCRIPT_FLAGS, "-nostartfiles", "-nostdlib")


@dataclass(frozen=True)
class Site:
    """Targets that share one test program, with the compiler and the runner for it."""

    targets: tuple[Target, ...]
    toolchain: Toolchain
    runner: tuple[str, ...] = ()  # empty for this machine
    link_flags: tuple[str, ...] = ()
    obstacle: str = ""  # why the program cannot be built or run
    given: bool = False  # whether the runner is the user's, which may be one real board

    @property
    def name(self) -> str:
        best = self.targets[-1]
        return best.name if best.by_flags or best.flags or best.emulator else self._architecture

    @property
    def _architecture(self) -> str:
        best = self.targets[-1]
        return best.architecture if best.level else self.toolchain.architecture

    @property
    def is_board(self) -> bool:
        return self.toolchain.is_bare and "__wasi__" not in self.toolchain.macros

    @property
    def suffix(self) -> str:
        """The file extension of a program."""
        return ".exe" if "_WIN32" in self.toolchain.macros else ""


def sites(targets: Sequence[Target], toolchain: Toolchain, runner: Sequence[str]) -> list[Site]:
    """A site for each architecture, and within one for each level with flags of its own.

    `runner` is for the compiler's own architecture, unless the targets name only another.
    Portable C goes along with the runner, or else with the compiler.
    """
    groups: dict[object, list[Target]] = {}
    for target in (t for t in targets if t.architecture != "any"):
        key = target.architecture, toolchain_for(target, toolchain), target.emulator
        groups.setdefault(target if target.by_flags else key, []).append(target)
    found = list(groups.values())
    own = [group for group in found if toolchain.is_for(group[0])]
    main = own or (
        [g for g in found if g[0].architecture == found[0][0].architecture] * bool(runner)
    )
    for target in (t for t in targets if t.architecture == "any"):
        if main and not target.files and not main[0][0].by_flags:
            main[0].insert(0, target)
        else:
            found.insert(0, [target])
            main = [*main, found[0]] if own or not groups else main
    return [_site(tuple(group), toolchain, runner if group in main else ()) for group in found]


def toolchain_for(target: Target, toolchain: Toolchain) -> Toolchain | None:
    """The user's, if that can build the target, or else the first of the target's own that can."""
    if (own := toolchain.reaching(target)).builds(target):
        return own
    for command in target.compilers:
        try:
            if shutil.which(shlex.split(command)[0]):
                cross = Toolchain.of(command).reaching(target)  # CFLAGS is for the other compiler
                if cross.builds(target):
                    return cross
        except InputError:
            continue
    return None


def refuse_stand_ins(
    named: Sequence[Target], toolchain: Toolchain, others: Sequence[Target] = ()
) -> None:
    """Refuse to substitute another compiler where the user has set CC.

    CC must build each named target of its architecture, and a cross compiler at least one target.
    """
    if words_of("CC"):
        built = [target for target in named if toolchain.reaching(target).builds(target)]
        reached = built or any(map(toolchain.is_for, (*named, *others)))
        if named and not reached and not toolchain.is_native:
            raise InputError(f"cannot build {named[0].label}: {why_not(toolchain, named[0])}")
        for target in required(named, built):
            if toolchain.is_for(target) and target not in built:
                raise InputError(f"cannot build {target.label}: {why_not(toolchain, target)}")


def _site(group: tuple[Target, ...], toolchain: Toolchain, runner: Sequence[str]) -> Site:
    best = group[-1]
    if own := toolchain_for(best, toolchain):
        extra = tuple(anchored(words_of("LDFLAGS"))) if own.cc == toolchain.cc else ()
        return site_of(group, own, runner, extra)
    installed = [command for command in best.compilers if shutil.which(shlex.split(command)[0])]
    if best.compilers and not installed:
        obstacle = f"{shlex.split(best.compilers[0])[0]} is not installed"
    else:
        obstacle = f"no compiler here meets `{best.condition}`"
    return Site(group, toolchain, obstacle=obstacle + _advice(best.packages))


def site_of(
    group: tuple[Target, ...],
    toolchain: Toolchain,
    runner: Sequence[str] = (),
    link_flags: Sequence[str] = (),
) -> Site:
    """The site for targets that this very toolchain builds."""
    best, platform = group[-1], toolchain.platform
    flags = (*link_flags, *best.link_flags)
    site = Site(group, toolchain, tuple(runner), flags, given=bool(runner))
    if toolchain.is_native and not runner and not (best.emulator and best.files):
        return site
    emulator = best.emulator or (platform.emulator if platform else ())
    if emulator and [Path(word).name for word in runner] in ([], [emulator[0]]):
        site = replace(site, runner=(*(runner or emulator[:1]), *emulator[1:]), given=False)
    if not site.runner:
        obstacle = f"{shlex.join(toolchain.cc)} compiles for another machine; give --runner"
        return replace(site, obstacle=obstacle)
    if not shutil.which(site.runner[0]):
        package = [platform.emulator_package] if platform else []
        return replace(site, obstacle=f"{site.runner[0]} is not installed{_advice(package)}")
    flags = (*site.link_flags, *_platform_flags(site))
    if can_link(toolchain, *flags, "-static"):
        return replace(site, link_flags=(*flags, "-static"))
    if complaint := link_complaint(toolchain, *flags):
        obstacle = f"{shlex.join(toolchain.cc)} cannot link a program: {complaint}"
        return replace(site, obstacle=obstacle)
    return replace(site, link_flags=flags)


def _platform_flags(site: Site) -> tuple[str, ...]:
    platform = site.toolchain.platform
    if platform is None:
        return ()
    given = (*site.toolchain.cc, *site.toolchain.cflags, *site.link_flags)
    specs = {flag.rpartition("=")[2] for flag in given if flag.lstrip("-").startswith("specs=")}
    system = Path(site.runner[0]).name in platform.emulator[:1]
    if any(flag.startswith(_OWN_START_UP) for flag in given) or (specs and not system):
        return platform.link_flags
    start_up = (flag for flag in platform.start_up if flag.rpartition("=")[2] not in specs)
    return (*platform.link_flags, *start_up)


def _advice(packages: Sequence[str]) -> str:
    return f" (apt-get install {' '.join(packages)})" if packages else ""
