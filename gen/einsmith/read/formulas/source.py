"""Point at a place in a formula: its line and column in the table, and a caret under it."""

import re

from einsmith.read.entry import Entry
from einsmith.read.wording import printable

# What stands for one character of a basic string, or after a backslash ending a line, for none.
_PIECE = re.compile(r"(\\[ \t]*\n\s*)|\\u.{4}|\\U.{8}|\\.|.", re.DOTALL)
_REACH = 34  # of the excerpt, in characters to either side


def pointed(entry: Entry, at: int, cause: str) -> tuple[int, str]:
    """The table's line of the formula's offset `at`, and the message for it."""
    text = str(entry.value)
    line, column = _position(entry, at)
    before = re.split(r"[\r\n]", text[:at])[-1].lstrip().replace("\t", " ")
    after = re.split(r"[\r\n]", text[at:])[0].rstrip().replace("\t", " ")
    if len(before) > 2 * _REACH:
        before = "..." + before[-_REACH:]
    before, after = printable(before), printable(after)
    return line, f"column {column}: {cause}\n    {before}{after}\n    {' ' * len(before)}^"


def report(entry: Entry, at: int, cause: str) -> None:
    """An error at the formula's offset `at`."""
    line, message = pointed(entry, at, cause)
    entry.problems.add(entry.path, message, line)


def _position(entry: Entry, at: int) -> tuple[int, int]:
    line, column, token = entry.problems.locations.spelling(entry.path)
    quotes = 3 if token.startswith(('"""', "'''")) else 1
    place = quotes + (token[quotes : quotes + 1] == "\n")
    if token.startswith("'"):
        place += at
    else:
        for piece in _PIECE.finditer(token, place):
            place = piece.start()
            at -= not piece[1]
            if at < 0:
                break
    passed = token[:place]
    column = place - passed.rfind("\n") if "\n" in passed else column + place
    return line + passed.count("\n"), column
