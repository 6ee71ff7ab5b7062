"""What cannot be imported: each part is refused alone, and all are reported together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from einsmith.errors import InputError
from einsmith.read.wording import printable


class Refusal(Exception):
    """Why one part of a file cannot be imported. Whoever catches it knows which part."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Refusal(cause)


def refuse_unread(noun: str, names: Iterable[str]) -> None:
    """Refuse the attributes, options or the like that a translation never asked for."""
    listed = ", ".join(map(printable, names))
    require(not listed, f"the {noun} {listed} is not supported")


class Refusals:
    """Collects refusals, a line each."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.lines.append(f"{place}: {refusal}")

    def finish(self) -> None:
        if self.lines:
            raise InputError("\n".join(self.lines))
