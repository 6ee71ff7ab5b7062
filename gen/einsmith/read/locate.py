"""Find the line of every key and array item of a TOML text, which tomllib does not keep.

The scan takes any text. Where the text is not TOML, the lines up to the fault are still right.
It also enforces the limits that must hold before tomllib is given the text.
"""

import tomllib
from collections.abc import Iterator

from einsmith.read.limits import MAX_ROWS
from einsmith.toml import MAX_DEPTH, TOKEN

KeyPath = tuple[str | int, ...]  # keys and array positions, from the top of the document

_END = ""


class LimitError(Exception):
    """The scan stopped at a limit."""

    def __init__(self, line: int, path: KeyPath, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.path = path


class Locations:
    """Where things are in one text."""

    def __init__(self, text: str) -> None:
        self._lines: dict[KeyPath, int] = {}
        self._spellings: dict[KeyPath, tuple[int, int, str]] = {}
        self._headers: list[tuple[int, KeyPath]] = []
        self._table_counts: dict[KeyPath, int] = {}  # of each [[array]] so far
        self._rows = 0
        self._tokens = _tokens(text)
        self._token, self._line, self._column = next(self._tokens)
        self._document()

    def line(self, path: KeyPath) -> int:
        """The first line that mentions `path`, or else its nearest ancestor."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def spelling(self, path: KeyPath) -> tuple[int, int, str]:
        """The line and column of a key's string, and the string with its quotes and escapes."""
        return self._spellings.get(path, (self.line(path), 1, ""))

    def header_above(self, line: int) -> KeyPath:
        """The last `[header]` up to this line."""
        return next((path for start, path in reversed(self._headers) if start <= line), ())

    def _advance(self) -> str:
        token = self._token
        self._token, self._line, self._column = next(self._tokens, (_END, self._line, 1))
        return token

    def _enter(self, parent: KeyPath, step: str | int) -> KeyPath:
        path = (*parent, step)
        if path not in self._lines:
            self._lines[path] = self._line
            self._rows += parent == ("kernel",)
            self._check_limits(path)
        return path

    def _check_limits(self, path: KeyPath) -> None:
        if len(path) > MAX_DEPTH:
            cause = f"keys or brackets nest more than {MAX_DEPTH} deep; is a bracket left open?"
            raise LimitError(self._line, path, cause)
        if self._rows > MAX_ROWS:
            cause = (
                f"with this row the table is over the limit of {MAX_ROWS:,} rows; "
                "use families, or split it into several libraries"
            )
            raise LimitError(self._line, path, cause)

    def _document(self) -> None:
        table: KeyPath = ()
        while self._token != _END:
            if self._token == "[":
                table = self._header()
            else:
                self._pair(table)
            while self._advance() not in ("\n", _END):
                pass

    def _header(self) -> KeyPath:
        self._advance()
        appends = self._token == "["
        if appends:
            self._advance()
        path: KeyPath = ()
        for key in self._keys():
            if path in self._table_counts:
                path = self._enter(path, self._table_counts[path] - 1)
            path = self._enter(path, key)
        if appends:
            count = self._table_counts.get(path, 0)
            self._table_counts[path] = count + 1
            path = self._enter(path, count)
        self._headers.append((self._line, path))
        return path

    def _keys(self) -> Iterator[str]:
        while self._token not in ("=", ",", "]", "}", "\n", _END):
            if self._token != ".":
                yield _unquoted(self._token)
            self._advance()

    def _pair(self, table: KeyPath) -> None:
        path = table
        for key in self._keys():
            path = self._enter(path, key)
        if self._token == "=" and path != table:
            self._advance()
            if self._token.startswith(('"', "'")):
                self._spellings[path] = self._line, self._column, self._token
            self._value(path)

    def _value(self, path: KeyPath) -> None:
        if self._token == "[":
            self._array(path)
        elif self._token == "{":
            self._inline_table(path)
        while self._token not in (",", "]", "}", "\n", _END):
            self._advance()

    def _array(self, path: KeyPath) -> None:
        count = 0
        self._advance()
        while self._token not in ("]", "}", _END):
            if self._token in (",", "\n"):
                self._advance()
            else:
                self._value(self._enter(path, count))
                count += 1
        self._advance()

    def _inline_table(self, path: KeyPath) -> None:
        while self._token in ("{", ","):
            self._advance()
            self._pair(path)
        if self._token == "}":
            self._advance()


def _tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Each with its line and column."""
    line, last_break = 1, -1
    for match in TOKEN.finditer(text):
        token = match.group()
        if not token.startswith("#"):
            yield token, line, match.start() - last_break
            if "\n" in token:
                line, last_break = line + token.count("\n"), match.start() + token.rindex("\n")
    yield _END, line, 1


def _unquoted(key: str) -> str:
    if key[0] not in "\"'":
        return key
    try:
        return str(tomllib.loads(f"key = {key}")["key"])
    except tomllib.TOMLDecodeError:
        return key
