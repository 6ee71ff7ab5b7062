"""Targets: a vocabulary (templates/isa/NAME.m4) and a few facts (NAME.toml beside it)."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from einsmith.paths import TEMPLATES


@dataclass(frozen=True, eq=False)
class Target:
    """The facts of one instruction-set level."""

    name: str
    architecture: str  # "any" for plain C
    level: int  # within an architecture, dispatch prefers the highest that the CPU has
    compiler_macro: str  # predefined by a compiler for this architecture; "" for any compiler
    cross_compiler: str  # builds it from another architecture
    emulator: str  # runs it there
    widths: tuple[int, ...]  # bytes in each size of vector, widest first
    registers: int
    latency: int  # cycles from one multiply-add to the next on the same sum
    arithmetic_ports: float  # instructions of each kind a cycle
    load_ports: float
    shuffle_ports: float
    vector_ports: float  # arithmetic and shuffles together
    issue_width: float  # everything together
    crossing_cost: float  # of a shuffle between 16-byte blocks, in shuffles within them
    splat_cost: float  # shuffles that it takes to broadcast from memory
    wide_cost: float  # cycles that a function pays, once, for using vectors of over 16 bytes
    unroll_limit: int  # multiply-adds up to which a tile's sum is written out whole
    masks: bool  # whether partial loads and stores are single instructions
    l1_bytes: int
    extends: str = ""  # the level whose functions it shares, where its extra words change nothing
    unvectorised: Sequence[str] = ()  # the dtypes that its vectors cannot compute in
    flushes: Sequence[str] = ()  # the dtypes whose subnormals its kernels may take for zero


@cache
def known() -> dict[str, Target]:
    """Every target by name, each architecture's levels from the lowest up."""
    found = []
    for path in (TEMPLATES / "isa").glob("*.toml"):
        facts = tomllib.loads(path.read_text(encoding="utf-8"))
        found.append(Target(name=path.stem, widths=tuple(facts.pop("widths")), **facts))
    found.sort(key=lambda target: (target.level > 0, target.architecture, target.level))
    return {target.name: target for target in found}


def names() -> list[str]:
    """What a table may list: the targets, and the architectures that stand for their levels."""
    architectures = {target.architecture for target in known().values()} - {"any"}
    return [*known(), *sorted(architectures)]


def expand(wanted: Iterable[str]) -> tuple[Target, ...]:
    """The targets that these of `names()` stand for, in the order of `known()`."""
    chosen = set(wanted)
    return tuple(t for t in known().values() if {t.name, t.architecture} & chosen)
