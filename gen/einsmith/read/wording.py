"""Quote a user's text in a message, and suggest what was meant."""

import re
from collections.abc import Iterable

from einsmith.spelling import nearest

_MAX_SHOWN = 72


def printable(text: str) -> str:
    """`text` cut short, with whatever a terminal would hide or obey spelt as an escape."""
    cut = text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "..."
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in cut)


def shown(value: object) -> str:
    """A value of the table, written as TOML."""
    if isinstance(value, str):
        return f'"{printable(value)}"'
    return printable(_written(value))


def _written(value: object) -> str:
    match value:
        case str():
            return f'"{value}"'
        case bool():
            return str(value).lower()
        case int() if value.bit_length() > 200:  # str() refuses very long numbers
            return hex(value)
        case list():
            return f"[{', '.join(map(_written, value[:_MAX_SHOWN]))}]"
        case dict() if value:
            pairs = (f"{shown_key(key)} = {_written(item)}" for key, item in value.items())
            return f"{{ {', '.join(pairs)} }}"
    return str(value)


def shown_key(key: str) -> str:
    return printable(key) if re.fullmatch(r"[A-Za-z0-9_-]+", key) else shown(key)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or all of them if none is near."""
    choices = list(known)
    guess = nearest(word, choices)
    return f'did you mean "{guess}"?' if guess else f"use one of {', '.join(choices)}"
