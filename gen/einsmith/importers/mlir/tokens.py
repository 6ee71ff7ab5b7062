"""MLIR's text as tokens, nested by their brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from einsmith.importers.refusal import Refusal
from einsmith.read.wording import shown

_MAX_DEPTH = 64
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_TOKEN = re.compile(
    r"""(?P<skip> \s+ | //[^\n]* | \{-\#.*?\#-\} )
      | (?P<string> @?"(?:[^"\\\n]|\\.)*" )
      | (?P<name> [%^][\w$.-]+ (?:\#\d+)? | [@#!][\w$.]+ )
      | (?P<number> 0x[0-9A-Fa-f]+ (?![\w?]) | \d+ (?:\.\d*(?:[eE][-+]?\d+)?)? )
      | (?P<word> [A-Za-z_][\w$.]* )
      | (?P<sign> -> | (?<=\s)[<>]= | [-+*?=:,|/()\[\]{}<>] )
    """,
    re.VERBOSE | re.ASCII | re.DOTALL,
)


class SyntaxFault(Refusal):
    """A refusal that knows its line, and after which nothing can be read."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Token:
    """A token, or else an opening bracket with all that it holds."""

    text: str
    kind: str
    line: int
    items: list[Token] = field(default_factory=list)

    def __str__(self) -> str:
        return self.text + joined(self.items) + _CLOSERS.get(self.text, "")


Tokens = Sequence[Token]


def tokenise(text: str) -> list[Token]:
    stack, line, place = [Token("", "sign", 1)], 1, 0
    while place < len(text):
        found = _TOKEN.match(text, place)
        if not found:
            raise SyntaxFault(line, f"unexpected {shown(text[place])}")
        token = Token(found[0], str(found.lastgroup), line)
        if token.text in _CLOSERS.values():
            if _CLOSERS.get(stack[-1].text) != token.text:
                raise SyntaxFault(line, f'unexpected "{token.text}"')
            _drop_locations(stack.pop().items)
        elif token.kind != "skip":
            stack[-1].items.append(token)
        if token.text in _CLOSERS:
            stack.append(token)
        if len(stack) > _MAX_DEPTH:
            raise SyntaxFault(line, f"brackets are nested over the limit of {_MAX_DEPTH} deep")
        line, place = line + token.text.count("\n"), found.end()
    if stack[1:]:
        cause = f'this "{stack[-1].text}" is never closed; is the file truncated?'
        raise SyntaxFault(stack[-1].line, cause)
    return _drop_locations(stack[0].items)


def _drop_locations(items: list[Token]) -> list[Token]:
    kept: list[Token] = []
    for token in items:
        if token.text == "(" and kept and kept[-1].text == "loc":
            kept.pop()
        else:
            kept.append(token)
    items[:] = kept
    return items


def joined(tokens: Tokens) -> str:
    """Their text, without spaces."""
    return "".join(map(str, tokens))


def split(tokens: Tokens, separator: str = ",") -> list[list[Token]]:
    parts: list[list[Token]] = [[]] if tokens else []
    for token in tokens:
        if token.text == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def before(tokens: Tokens, text: str) -> Tokens:
    """Those before the first with this text, or else all."""
    return tokens[: next((i for i, x in enumerate(tokens) if x.text == text), len(tokens))]


def after(tokens: Tokens, text: str) -> Tokens:
    """Those after the first with this text, or else none."""
    return tokens[len(before(tokens, text)) + 1 :]


def flattened(tokens: Tokens) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from flattened(token.items)
