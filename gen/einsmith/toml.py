"""What is needed of a TOML text before tomllib may be given it."""

import re
import tomllib
from typing import Any

MAX_DEPTH = 32  # tomllib recurses on nested values, and is quadratic in a key's dotted parts

# Closing quotes are optional, so that no alternative ever backtracks.
TOKEN = re.compile(
    r"""  \#[^\n]*
        | "{3} (?: [^"\\]+ | \\. | "(?!"") )* "{0,5}
        | '{3} (?: [^']+ | '(?!'') )* '{0,5}
        | " (?: [^"\\\n]+ | \\[^\n] )* "?
        | ' [^'\n]* '?
        | [][{},=.\n]
        | [^][{},=.\s"'\#]+
    """,
    re.VERBOSE | re.DOTALL,
)


class DeepKeyError(ValueError):
    """Its message has the form of tomllib's."""


def loads(text: str) -> dict[str, Any]:
    """As tomllib.loads, but a key of too many parts is a DeepKeyError."""
    dots = 0
    for match in TOKEN.finditer(text):
        dots = 0 if match[0] in "=,[]{}\n" else dots + (match[0] == ".")
        if dots == MAX_DEPTH:
            line = 1 + text.count("\n", 0, match.start())
            raise DeepKeyError(f"a key has more than {MAX_DEPTH} parts (at line {line})")
    return tomllib.loads(text)
