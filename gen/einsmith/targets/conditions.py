"""Conditions on a compiler's predefined macros, written as for #if.

The generated C tests them, and so does the generator, to know beforehand what a compiler builds.
"""

import operator
import re
from collections.abc import Callable, Mapping

_NUMBER = r"(0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,18}|0)[uUlL]{0,3}"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TOKEN = re.compile(rf"{_NUMBER}|{_NAME}|'[A-Za-z0-9]'|&&|\|\||[<>=!]=|[^ ]")
_MOST_TOKENS = 200

# From the loosest to the tightest.
_OPERATORS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda x, y: bool(x or y)},
    {"&&": lambda x, y: bool(x and y)},
    {"|": operator.or_},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"+": operator.add},
    {"*": operator.mul},
)


def holds(condition: str, macros: Mapping[str, str]) -> bool:
    """An empty condition always does. A ValueError says what is wrong with a malformed one."""
    tokens = [match[0] for match in _TOKEN.finditer(condition)]
    if len(tokens) > _MOST_TOKENS or tokens.count("(") > _MOST_TOKENS // 5:
        raise ValueError("it is too long")
    if not tokens:
        return True
    reader = _Reader(tokens[::-1], macros)
    value = reader.expression()
    if reader.left:
        raise ValueError(f"unexpected {reader.left[-1]!r}")
    return bool(value)


def both(*conditions: str) -> str:
    return " && ".join(f"({text})" if "|" in text else text for text in conditions if text)


class _Reader:
    def __init__(self, left: list[str], macros: Mapping[str, str]) -> None:
        self.left, self.macros = left, macros

    def expression(self, depth: int = 0) -> int:
        if depth == len(_OPERATORS):
            return self._operand()
        value = self.expression(depth + 1)
        while self.left and self.left[-1] in _OPERATORS[depth]:
            value = _OPERATORS[depth][self.left.pop()](value, self.expression(depth + 1))
        return value

    def _operand(self) -> int:
        token = self._take(rf"[!(]|{_NUMBER}|{_NAME}|'.'", "a macro or a number")
        if token == "!":
            return not self._operand()
        if token == "(":
            value = self.expression()
            self._take(r"\)", "')'")
            return value
        if token == "defined":
            self._take(r"\(", "'('")
            name = self._take(_NAME, "a macro")
            self._take(r"\)", "')'")
            return name in self.macros
        return self._value(token)

    def _value(self, token: str) -> int:
        seen = set()
        while token in self.macros and token not in seen:
            seen.add(token)
            token = self.macros[token].strip("() ")
        if number := re.fullmatch(_NUMBER, token):
            return int(number[1], 0)
        return ord(token[1]) if re.fullmatch("'.'", token) else 0

    def _take(self, pattern: str, what: str) -> str:
        if not self.left or not re.fullmatch(pattern, self.left[-1]):
            found = repr(self.left[-1]) if self.left else "the end"
            raise ValueError(f"expected {what}, found {found}")
        return self.left.pop()
