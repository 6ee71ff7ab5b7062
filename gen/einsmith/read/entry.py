"""A table's values, each able to report a problem at its own line."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from einsmith.errors import InputError
from einsmith.read.locate import KeyPath, Locations
from einsmith.read.wording import shown, shown_key, suggestion
from einsmith.spelling import nearest


def section_of(path: KeyPath) -> str:
    """What a message calls the section that holds `path`, such as "kernel.predict"."""
    depth = 2 if path[:1] in (("kernel",), ("program",)) else 1
    return ".".join(shown_key(key) for key in path[:depth] if isinstance(key, str))


def message(file: str, line: int, path: KeyPath, cause: str) -> str:
    return ": ".join(filter(None, (f"{file}:{line}", section_of(path), cause)))


@dataclass
class Problems:
    """Everything that is wrong with one table, so that a single run reports it all."""

    file: str
    locations: Locations
    _found: list[tuple[int, str]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._found)

    def add(self, path: KeyPath, cause: str, line: int | None = None) -> None:
        line = line or self.locations.line(path)
        self._found.append((line, message(self.file, line, path, cause)))

    def raise_any(self) -> None:
        if self._found:
            in_order = sorted(dict.fromkeys(self._found), key=lambda problem: problem[0])
            raise InputError("\n".join(text for _, text in in_order))


@dataclass(frozen=True)
class Entry:
    """A value and its place. A method that finds the wrong kind of value reports it."""

    value: object
    path: KeyPath
    problems: Problems

    def __str__(self) -> str:
        return shown(self.value)

    @property
    def key(self) -> str:
        """The key that holds this value, or the list that it is in."""
        return next(key for key in reversed(self.path) if isinstance(key, str))

    @property
    def line(self) -> int:
        return self.problems.locations.line(self.path)

    @property
    def place(self) -> str:
        return f"{self.problems.file}:{self.line}"

    def error(self, cause: str) -> None:
        self.problems.add(self.path, cause)

    def expected(self, what: str) -> None:
        self.error(f"{shown_key(self.key)} must be {what}, not {self}")

    def children(self) -> dict[str, "Entry"]:
        """A table's entries by key; none for any other value."""
        pairs = self.value.items() if isinstance(self.value, dict) else ()
        return {key: Entry(value, (*self.path, key), self.problems) for key, value in pairs}

    def items(self) -> list["Entry"]:
        """A list's items. Any other value stands for a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [Entry(item, (*self.path, i), self.problems) for i, item in enumerate(self.value)]

    def fields(self, known: Sequence[str], refused: Mapping[str, str]) -> dict[str, "Entry"]:
        """A table's entries under the `known` keys. `refused` says why some others are wrong."""
        children = self.children()
        for key, child in children.items():
            if key not in known:
                cause = refused.get(key) or f"unknown key {shown(key)}; {suggestion(key, known)}"
                child.error(cause)
        return {key: child for key, child in children.items() if key in known}

    def by_operand(self, operands: Collection[str], example: str) -> dict[str, "Entry"]:
        """The entries of a table whose keys name operands."""
        if not isinstance(self.value, dict):
            self.expected(f"a table by operand name, such as {{ {example} }}")
        return {x: child for x, child in self.children().items() if child.names(x, operands)}

    def names(self, name: str, operands: Collection[str]) -> bool:
        """Whether `name`, which is this entry's key or value, is one of `operands`."""
        if name not in operands:
            self.error(f"the row has no operand {shown(name)}; {suggestion(name, operands)}")
        return name in operands

    def require(self, key: str, example: str) -> None:
        """Report that a table lacks `key`, unless `fields` has reported its misspelling."""
        if key not in self.children() and not self.has_misspelt(key):
            self.error(f'the key "{key}" is missing; add one such as {key} = "{example}"')

    def has_misspelt(self, key: str) -> bool:
        return any(nearest(other, [key]) for other in self.children())

    def is_section(self) -> bool:
        if not isinstance(self.value, dict):
            self.expected(f"a section, headed [{section_of(self.path)}] in single brackets")
        return isinstance(self.value, dict)

    def text(self, example: str) -> str | None:
        if isinstance(self.value, str):
            return self.value
        self.expected(f'a string such as "{example}"')
        return None

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.expected("true or false, without quotes")
        return self.value is True

    def choice(self, noun: str, known: Iterable[str]) -> str | None:
        """The one of `known` that this is, in any case."""
        choices = list(known)
        text = self.text(choices[0])
        if text is None:
            return None
        if (word := text.strip().lower()) in choices:
            return word
        self.error(f"unknown {noun} {self}; {suggestion(text, choices)}")
        return None
