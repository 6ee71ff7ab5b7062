"""From a formula's text to its statements. terms.py and subscripts.py parse their parts.

statement  = ["let"] use ("=" | "+=" | "-=") terms | "require" terms
           | "for" name ["reversed"] "{" {statement} "}"

No word is reserved: `let`, `require` and `for` are operands wherever an operand could stand.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from einsmith.model.formula import ForLoop
from einsmith.read import limits
from einsmith.read.formulas import syntax
from einsmith.read.formulas.cursor import Cursor, over_limit
from einsmith.read.formulas.subscripts import parse_use
from einsmith.read.formulas.syntax import Assignment, FormulaError, Use
from einsmith.read.formulas.terms import parse_sum, parse_terms
from einsmith.read.formulas.tokens import Token, statements

_AFTER_TARGET = ("[", "=", "+=", "-=")  # what can follow the name that a statement writes
_END = "an operator or the end of the statement"


class _OpenLoop(NamedTuple):
    loop: ForLoop
    at: int
    statements_before: int


def parse(text: str) -> syntax.Parsed:
    """The statements, or else a FormulaError."""
    found: list[Assignment] = []
    lines: list[str] = []
    opened: list[_OpenLoop] = []
    for tokens in statements(text):
        cursor, first, loops = Cursor(tokens), tokens[0], tuple(x.loop for x in opened)
        if first.kind == "}":
            if not opened:
                raise FormulaError(first.at, 'this "}" closes no loop; remove it')
            if (closed := opened.pop()).statements_before == len(found):
                raise FormulaError(closed.at, "this loop is empty; remove it")
        lines.append("    " * len(opened) + _one_line(tokens))
        if _keyword(cursor, "for"):
            opened.append(_OpenLoop(_loop(cursor, loops, len(lines)), first.at, len(found)))
        elif first.kind != "}":
            if len(found) == limits.MAX_STATEMENTS:
                raise over_limit(first.at, limits.MAX_STATEMENTS, "statements")
            found.append(_statement(cursor, loops))
    if opened:
        raise FormulaError(opened[-1].at, 'this loop is never closed; add "}"')
    if not found:
        raise FormulaError(0, 'the formula is empty; write one such as "y[i] = A[i,j] * x[j]"')
    return syntax.Parsed(tuple(found), tuple(lines))


def _one_line(tokens: Sequence[Token]) -> str:
    """Their text, without comments."""
    return "".join(a.text + " " * (a.at + len(a.text) < b.at) for a, b in pairwise(tokens))


def _keyword(cursor: Cursor, word: str) -> Token | None:
    """Take the word, unless it is the name that the statement writes."""
    return None if cursor.peek(1).kind in _AFTER_TARGET else cursor.take_word(word)


def _loop(cursor: Cursor, outer: Sequence[ForLoop], number: int) -> ForLoop:
    index = cursor.expect("name", "an index, as in for t { ... }")
    if any(loop.letter == index.text for loop in outer):
        raise FormulaError(index.at, f"a loop around this one has {index}; choose another index")
    if len(outer) == limits.MAX_LOOPS:
        raise over_limit(index.at, limits.MAX_LOOPS, "loops within one another")
    reverse = bool(cursor.take_word("reversed"))
    if word := cursor.take_word("in"):
        cause = f"a loop covers its whole index; give {index.text} its count in sizes"
        raise FormulaError(word.at, cause)
    if comma := cursor.take(","):
        raise FormulaError(comma.at, "a loop has one index; put one loop within another")
    cursor.expect("{", '"{"' if reverse else '"reversed" or "{"')
    return ForLoop(index.text, reverse, number)


def _statement(cursor: Cursor, loops: tuple[ForLoop, ...]) -> Assignment:
    if keyword := _keyword(cursor, "require"):
        condition = parse_sum(cursor)
        if comma := cursor.take(","):
            raise FormulaError(comma.at, "require takes one condition; join them with and(a, b)")
        cursor.expect("end", _END)
        return Assignment(
            Use(keyword.at, "require", ()), (condition,), False, True, loops, "require"
        )
    declares = cursor.peek(1).kind == "name" and bool(cursor.take_word("let"))
    target = parse_use(cursor, cursor.expect("name", "the name of an operand to write"))
    sign = cursor.take("+=", "-=") or cursor.expect("=", "=, += or -=")
    if declares and sign.kind != "=":
        raise FormulaError(sign.at, "a new temporary has no old value; write =")
    terms = parse_terms(cursor)
    cursor.expect("end", _END)
    if sign.kind == "-=":
        terms = tuple(map(syntax.negated, terms))
    return Assignment(target, terms, sign.kind != "=", declares, loops)
