"""Platforms: how to link and run a compiler's programs, whichever target they hold."""

import platform
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from einsmith.paths import PACKAGE, TEMPLATES
from einsmith.targets.conditions import holds


@dataclass(frozen=True)
class Platform:
    """A section of platforms.toml."""

    name: str
    when: str  # the condition that a compiler is for it
    hosts: tuple[str, ...] = ()  # the machines that run its programs as they are
    emulator: tuple[str, ...] = ()  # runs them elsewhere
    emulator_package: str = "qemu-user"
    link_flags: tuple[str, ...] = ()
    start_up: tuple[str, ...] = ()  # more of those, for a user who gives no start-up code
    summary: str = ""  # these three are for one that is tested although no target is its own
    compilers: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()

    @property
    def is_host(self) -> bool:
        return platform.machine().lower() in self.hosts


@cache
def known() -> dict[str, Platform]:
    text = (PACKAGE / "targets" / "platforms.toml").read_text(encoding="utf-8")
    return {
        name: Platform(name, **{key: _placed(value) for key, value in facts.items()})
        for name, facts in tomllib.loads(text).items()
    }


def of_compiler(macros: Mapping[str, str]) -> Platform | None:
    return next((one for one in known().values() if holds(one.when, macros)), None)


def host_architecture() -> str:
    return next((one.name for one in known().values() if one.is_host), "other")


def _placed(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(item.replace("{boards}", str(TEMPLATES / "boards")) for item in value)
    return value
