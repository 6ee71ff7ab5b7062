"""A place among one statement's tokens, which the parsers of its parts move on."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from einsmith.read import limits
from einsmith.read.formulas.syntax import FormulaError
from einsmith.read.formulas.tokens import Token

T = TypeVar("T")


def over_limit(at: int, limit: int, what: str) -> FormulaError:
    return FormulaError(at, f"the formula goes over the limit of {limit:,} {what} here")


class Cursor:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        self._place = 0
        self.depth = 0  # of brackets, signs and divisions

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._place + ahead, len(self._tokens) - 1)]

    def take(self, *kinds: str) -> Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self._place += 1
        return token

    def take_word(self, word: str) -> Token | None:
        return self.take("name") if self.peek().text == word else None

    def expect(self, kind: str, what: str) -> Token:
        if token := self.take(kind):
            return token
        raise FormulaError(self.peek().at, f"expected {what}, but found {self.peek()}")

    def close(self, opening: Token) -> None:
        closing = {"(": ")", "[": "]"}[opening.kind]
        if self.peek().kind == "end":
            raise FormulaError(opening.at, f'this {opening} is never closed; add "{closing}"')
        self.expect(closing, f'an operator or "{closing}"')

    def listed(self, parse: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """One or more items, with commas between."""
        items = [parse(self)]
        while self.take(","):
            items.append(parse(self))
        return tuple(items)

    def nest(self, levels: int) -> None:
        self.depth += levels
        if self.depth > limits.MAX_NESTING:
            raise over_limit(self.peek().at, limits.MAX_NESTING, "levels of nesting")
