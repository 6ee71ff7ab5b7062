"""What a warning's finder is given, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass

from einsmith.model.kernel import Kernel
from einsmith.read.entry import Entry
from einsmith.read.meaning import Meaning

# An offset into the formula's text, or None for the whole row, and the cause with its remedy.
Findings = Iterator[tuple[int | None, str]]


@dataclass(frozen=True)
class Subject:
    """A row that has been read. A quantised one is still in real numbers."""

    entry: Entry
    meaning: Meaning
    kernel: Kernel
    members: tuple[Kernel, ...]

    @property
    def sized(self) -> tuple[Kernel, ...]:
        """A family is judged by its members: they are the sizes that its author means to use."""
        return self.members or (self.kernel,)
