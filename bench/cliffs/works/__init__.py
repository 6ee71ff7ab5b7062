"""The work that bars.py measures. Each module is a `Work`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tools import build_table

from einsmith.errors import InputError
from einsmith.targets import Target


class Outcome(NamedTuple):
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""
    within_limits: bool = True  # those other than speed


class Work(Protocol):
    __name__: str
    BAR: float  # the least ratio of the peer's time to einsmith's

    @property
    def NAMES(self) -> Sequence[str]: ...

    def build(self, names: Sequence[str], target: Target, folder: Path) -> dict[str, str]:
        """Build these in `folder`, and say why for each that fails."""

    def measure(self, name: str, folder: Path, seconds: float) -> Outcome: ...


def refusals(names: Sequence[str], table: str, target: Target, folder: Path) -> dict[str, str]:
    """Build the table that `names` need. If it is refused, they all are."""
    try:
        build_table(table, target, folder)
    except InputError as error:
        reason = re.sub(r"^\S*\.toml:\d+: ", "", str(error).splitlines()[0])
        return dict.fromkeys(names, f"refused: {reason}")
    return {}
