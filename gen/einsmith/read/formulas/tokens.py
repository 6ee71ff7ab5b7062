"""Cut a formula's text into tokens."""

import re
from typing import NamedTuple

from einsmith.model.dtypes import Scalar
from einsmith.read.formulas.syntax import FormulaError
from einsmith.read.limits import MAX_FORMULA_LENGTH, MAX_NAME
from einsmith.read.wording import printable, shown

_TOKEN = re.compile(
    r"""  (?P<space>  [ \t\xa0]+ | \#[^\r\n]* )
        | (?P<end>    [\r\n;] )
        | (?P<name>   [A-Za-z][A-Za-z0-9_]* )
        | (?P<number> (?: [0-9]+ (?: \.(?!\.)[0-9]* )? | \.[0-9]+ ) (?: [eE][+-]?[0-9]+ )?
                      (?: [ij]\b )? )
        | (?P<sign>   [-+]= | \*(?![*=]) | /(?![/=]) | =(?!=) | -(?!>) | \.\.(?![.=])
                      | [+%()\[\]{},:] )
    """,
    re.VERBOSE,
)
_ADVICE = (
    (r"\*\*|\^", "write a power as a product"),
    (r"[*/]=", "a statement uses =, += or -="),
    (r"//", "start a comment with #, and divide with /"),
    (r"->", 'a pattern such as "mk,kn->mn" goes under the key pattern'),
    (r"[<>!=]", "compare with lt(a, b), le, gt, ge, eq or ne"),
    (r"[&|]", "write and(a, b) or or(a, b)"),
    (r"['@\u1d40]", "write products and transposes with indices, as in A[k,i] * B[k,j]"),
    (r"\.\.[.=]", "a range leaves out its end, as in 0..i+1"),
    (r"\.", "give each axis an index"),
    (r"[_\w]", "a name is of ASCII letters, digits and _, and starts with a letter"),
    (r"[^\x20-\x7e]", "retype it in ASCII"),
    (r"", "a formula holds names, numbers, brackets and + - * /"),
)
_JOINS = ("+", "-", "*", "/", "=", "+=", "-=")


class Token(NamedTuple):
    kind: str  # "name", "number", "end" of a statement, or the sign itself
    text: str
    at: int

    def __str__(self) -> str:
        return "the end of the statement" if self.kind == "end" else shown(self.text)

    @property
    def value(self) -> Scalar:
        if self.text[-1] in "ij":
            return complex(0, float(self.text[:-1]))
        return int(self.text) if self.text.isdigit() else float(self.text)


def statements(text: str) -> list[list[Token]]:
    """Each statement's tokens, and an "end". It runs on in brackets and around an operator.
    The head of a loop ends with its brace, and a closing brace stands alone."""
    found: list[list[Token]] = []
    depth, ended = 0, ""
    for token in _tokens(text):
        if token.kind == "end":
            ended += token.text
            continue
        joined = found and (depth > 0 or token.kind in _JOINS or found[-1][-1].kind in _JOINS)
        braced = found and (token.kind == "}" or found[-1][-1].kind in ("{", "}"))
        if not found or braced or ";" in ended or (ended and not joined and token.kind != "{"):
            found.append([])
            depth = 0
        found[-1].append(token)
        depth += (token.kind in ("(", "[")) - (token.kind in (")", "]"))
        ended = ""
    return [[*line, Token("end", "", line[-1].at + len(line[-1].text))] for line in found]


def _tokens(text: str) -> list[Token]:
    if len(text) > MAX_FORMULA_LENGTH:
        raise FormulaError(
            0,
            f"the formula has {len(text):,} characters, over the limit of "
            f"{MAX_FORMULA_LENGTH:,}; split the row",
        )
    tokens, at = [], 0
    while at < len(text):
        match = _TOKEN.match(text, at)
        if match is None:
            advice = next(x for start, x in _ADVICE if re.match(start, text[at : at + 3]))
            raise FormulaError(at, f'unexpected "{printable(text[at])}"; {advice}')
        kind = str(match.lastgroup)
        if kind != "space":
            if len(match[0]) > MAX_NAME:
                raise FormulaError(at, f"this {kind} is over the limit of {MAX_NAME} characters")
            tokens.append(Token(match[0] if kind == "sign" else kind, match[0], at))
        at = match.end()
    return tokens
