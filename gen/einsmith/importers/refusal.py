"""What cannot be imported: each part is refused alone, and all are reported together."""

from collections.abc import Iterator
from contextlib import contextmanager

from einsmith.errors import InputError


class Refusal(Exception):
    """Why one part of a file cannot be imported. Whoever catches it knows which part."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Refusal(cause)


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
