"""Targets: each is a set of primitives (templates/isa/NAME.m4) and a few facts (NAME.toml)."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from einsmith.paths import TEMPLATES
from einsmith.targets.facts import read_facts
from einsmith.targets.target import Target

__all__ = ["Target", "expand", "for_cpu", "known", "levels", "names", "spelt"]

_ARCHITECTURES = {
    "amd64": "x86-64",
    "x64": "x86-64",
    "arm64": "aarch64",
    "arm32": "arm",
    "armv7": "arm",
    "armhf": "arm",
    "riscv": "riscv64",
    "rv64": "riscv64",
}
# As CMake, Meson and compilers' triples begin them.
_CPUS = {
    "x86[-_]64|amd64": ["x86-64"],
    "aarch64|arm64": ["aarch64"],
    "arm|thumb|cortex-m": ["arm", "cortex-m"],
    "riscv": ["riscv64"],
    "wasm": ["wasm32"],
}


@cache
def known() -> dict[str, Target]:
    """Every target of the tree by name, each architecture's levels from the lowest up."""
    found = (_read(path.stem) for path in (TEMPLATES / "isa").glob("*.toml"))
    return {target.name: target for target in _in_order(filter(None, found))}


def names() -> list[str]:
    """What a table may list: the targets, and the architectures that stand for their levels."""
    architectures = {target.architecture for target in known().values()} - {"any"}
    return list(dict.fromkeys([*(t.label for t in known().values()), *sorted(architectures)]))


def spelt(text: str, outside: Sequence[Target] = ()) -> str | None:
    """The name of the target or architecture that `text` means, however it is punctuated."""
    every = [*known().values(), *outside]
    own = {t.architecture: t.architecture for t in every if t.architecture != "any"}
    meanings = {alias: name for alias, name in _ARCHITECTURES.items() if name in own} | own
    meanings |= {alias: t.name for t in every for alias in t.aliases}
    meanings |= {t.name: t.name for t in every}
    return {_bare(key): name for key, name in meanings.items()}.get(_bare(text))


def levels(architecture: str, outside: Sequence[Target] = ()) -> tuple[Target, ...]:
    """An architecture's targets, and portable C if it has CPUs that run none of them."""
    own = [t for t in (*known().values(), *outside) if t.architecture == architecture]
    if own and not any(target.baseline for target in own):
        own.append(known()["portable"])
    return _in_order(own)


def expand(wanted: Iterable[str], outside: Sequence[Target] = ()) -> tuple[Target, ...]:
    """The targets that these names stand for, in the order of `known()`."""
    every = known() | {target.name: target for target in outside}
    chosen: list[Target] = []
    for name in filter(None, (spelt(text, outside) for text in wanted)):
        chosen += [every[name]] if name in every else levels(name, outside)
    return _in_order(chosen)


def for_cpu(text: str) -> tuple[Target, ...]:
    """Portable C and the targets that a CPU's name or a triple leaves open; all, if it is new."""
    wanted = next((own for start, own in _CPUS.items() if re.match(start, text.lower())), None)
    return expand(["portable", *wanted]) if wanted else tuple(known().values())


def _in_order(found: Iterable[Target]) -> tuple[Target, ...]:
    def place(target: Target) -> tuple[bool, str, int, bool, str]:
        own = target.architecture
        return own != "any", own, target.level, bool(target.files), target.name

    return tuple(sorted(set(found), key=place))


def _bare(text: str) -> str:
    return re.sub(r"[-_ ]", "", text.lower())


@cache
def _read(name: str) -> Target | None:
    path = TEMPLATES / "isa" / f"{name.replace('-', '_')}.toml"
    return read_facts(path, lambda base: _read(base.replace("-", "_"))) if path.exists() else None
