"""Find the operations among tokens, in their own syntax or MLIR's generic one.

Each dialect has its own grammar, so this knows only where an operation starts. That is enough to
name those that are not supported, and to go on to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from einsmith.importers.mlir.tokens import SyntaxFault, Token, Tokens, after, before, joined, split
from einsmith.importers.refusal import refuse_unread, require
from einsmith.read.wording import shown

_SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
_MAX_TOKENS = 1 << 22  # after aliases are expanded
# Attributes and keywords that no result depends on.
_HARMLESS = {
    # Syntax, which groups the operands or the attributes.
    *("ins", "outs", "attrs", "operandSegmentSizes", "operand_segment_sizes"),
    # Promises about the operands.
    *("exact", "isExact", "nneg", "nonNeg"),
    # Notes for the reader, and for a compiler's passes.
    *("doc", "library_call", "alignment", "__internal_linalg_transform__"),
    *("lowering_config", "compilation_info", "root_op"),
}
# Permissions to be less exact, and promises of no overflow. The exact result is always allowed.
_HARMLESS_FLAGS = {
    "fastmath": ("none", "fast", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"),
    **dict.fromkeys(("overflow", "overflowFlags"), ("none", "nsw", "nuw")),
}
# The generic syntax numbers them.
_ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


@dataclass(frozen=True)
class Operation:
    name: str
    line: int
    results: list[str]
    tokens: Tokens  # those after its name
    is_generic: bool
    _read: set[str] = field(default_factory=set)

    @cached_property
    def _attributes(self) -> Mapping[str, Tokens]:
        return dict(_attributes(self.tokens))

    def attribute(self, name: str) -> Tokens | None:
        """Its value, or None if it is absent. To ask for one is to understand it."""
        self._read.add(name)
        return self._attributes.get(name)

    def leading(self, name: str) -> Tokens:
        """An attribute that the operation's own syntax writes first, and with no name."""
        found = self.attribute(name)
        if found is None:
            found = [x for x in before(before(self.tokens, ":"), ",") if x.text != "{"]
            self._read.update(x.text for x in found)
        return before(found, ":")

    def check_attributes(self) -> None:
        """Refuse any attribute or keyword that was never asked for, and is not harmless.

        One with a dialect's prefix is what MLIR calls discardable: by the rules of the language
        it cannot change what the operation computes.
        """
        keywords = list(_keywords(self.tokens))
        modes = [x for x in keywords if x in _ROUNDING_MODES]
        if self._attributes.get("roundingmode"):
            modes.append(_rounding_mode(self.leading("roundingmode")))
        refuse_unread("rounding mode", (x for x in modes if x != _ROUNDING_MODES[0]))
        for name, harmless in _HARMLESS_FLAGS.items():
            refuse_unread(f"{name} flag", (x for x in self._flags(name) if x not in harmless))
        names = [*(x for x in self._attributes if "." not in x), *keywords]
        understood = {*self._read, *_HARMLESS, *_HARMLESS_FLAGS, *modes}
        refuse_unread("attribute", dict.fromkeys(x for x in names if x not in understood))

    def _flags(self, name: str) -> list[str]:
        """Those of `name<a, b>`, or of `name = #arith.name<a, b>`."""
        given = self._attributes.get(name)
        return list(map(joined, split(given[-1].items if given else self.clause(name))))

    @property
    def operands(self) -> list[str]:
        """In order, less those of its regions."""
        outer = (y for x in self.tokens for y in (x.items if x.text == "(" else [x]))
        return [token.text for token in outer if token.text[0] == "%"]

    @property
    def body(self) -> Tokens | None:
        """What its one region holds."""
        inner = (y for x in self.tokens for y in (x.items if x.text == "(" else [x]))
        regions = (x.items for x in inner if x.text == "{" and not _is_dictionary(x))
        return next(regions, None)

    @property
    def result_type(self) -> Tokens:
        """The last type in its text, which is the result's for all but a few."""
        last = max(
            (i for i, x in enumerate(self.tokens) if x.text in (":", "->", "to")), default=-1
        )
        return self.tokens[last + 1 :]

    @property
    def operand_types(self) -> list[list[Token]]:
        """As the generic syntax, a conversion or a terminator writes them."""
        return listed_types(before(before(after(self.tokens, ":"), "->"), "to"))

    @property
    def literal(self) -> Tokens:
        """A constant's value."""
        return self.leading("value")

    def clause(self, word: str) -> Tokens:
        """What the brackets after `word` hold."""
        place = len(before(self.tokens, word)) + 1
        return self.tokens[place].items if place < len(self.tokens) else []


def top_level(tokens: Tokens) -> list[Operation]:
    """The operations of a file and of its modules, with its aliases expanded."""
    aliases = _Aliases()
    rest: list[Token] = []
    place = 0
    while place < len(tokens):
        end = place + 1
        if _defines_alias(tokens, place):
            end += 1
            while end < len(tokens) and not (_defines_alias(tokens, end) or _starts(tokens, end)):
                end += 1
            aliases.define(tokens[place].text, tokens[place + 2 : end])
        else:
            rest.append(tokens[place])
        place = end
    return list(_outside_modules(aliases.expanded(rest)))


def _outside_modules(tokens: Tokens) -> Iterator[Operation]:
    for operation in operations(tokens):
        if operation.name == "builtin.module":
            yield from _outside_modules(operation.body or [])
        else:
            yield operation


def block(tokens: Tokens) -> tuple[list[list[Token]], list[Operation]]:
    """The arguments and the operations of a region's only block."""
    arguments = []
    if tokens and tokens[0].text[0] == "^":
        label = before(tokens, ":")
        arguments, tokens = split(label[-1].items), tokens[len(label) + 1 :]
    require(all(x.text[0] != "^" for x in tokens), "branches are not supported")
    return arguments, operations(tokens)


def operations(tokens: Tokens) -> list[Operation]:
    names = [place for place in range(len(tokens)) if _starts(tokens, place)]
    starts = [_first_result(tokens, place) for place in names]
    if tokens and starts[:1] != [0]:
        raise SyntaxFault(tokens[0].line, f"expected an operation, not {shown(tokens[0].text)}")
    found = []
    for start, place, end in zip(starts, names, [*starts[1:], len(tokens)], strict=False):
        token, name = tokens[place], tokens[place].text.strip('"')
        results = [x.text for x in tokens[start:place] if x.text[0] == "%"]
        rest = tokens[place + 1 : end]
        found.append(
            Operation(
                _SHORT_NAMES.get(name, name), token.line, results, rest, token.kind == "string"
            )
        )
    return found


def _starts(tokens: Tokens, place: int) -> bool:
    """Whether this is an operation's name."""
    token = tokens[place]
    if token.kind == "string":
        return token.text[0] == '"' and _is_followed_by("(", tokens, place)
    return token.kind == "word" and ("." in token.text or token.text in _SHORT_NAMES)


def _first_result(tokens: Tokens, place: int) -> int:
    """Where `%a, %b:2 =` starts, before the name at `place`."""
    separator = "="
    while place >= 2 and tokens[place - 1].text == separator:
        start = place - (4 if place >= 4 and tokens[place - 2].kind == "number" else 2)
        if tokens[start].text[0] != "%":
            break
        place, separator = start, ","
    return place


def _defines_alias(tokens: Tokens, place: int) -> bool:
    return tokens[place].text[0] in "#!" and _is_followed_by("=", tokens, place)


def _is_followed_by(text: str, tokens: Tokens, place: int) -> bool:
    return place + 1 < len(tokens) and tokens[place + 1].text == text


def _is_dictionary(group: Token) -> bool:
    """Whether these braces hold attributes, and not a region."""
    first, second = [*(x.text for x in group.items[:2]), "", ""][:2]
    named = first[:1] not in ("%", "^") and first not in _SHORT_NAMES
    return named and (
        second in ("=", ",") or (not second and not first.endswith((".return", ".yield")))
    )


def _attributes(tokens: Tokens) -> Iterator[tuple[str, Tokens]]:
    for place, token in enumerate(tokens):
        if token.text == "<":
            yield from _attributes([x for x in token.items if x.text == "{"])
        elif token.text == "{" and _is_dictionary(token):
            entries = filter(None, split(token.items))
            yield from ((entry[0].text.strip('"'), entry[2:]) for entry in entries)
        elif token.text == "=" and place:
            yield tokens[place - 1].text, tokens[place + 1 : place + 2]


def _rounding_mode(value: Tokens) -> str:
    """The name of one that is given by its number, or as `#arith.rounding_mode<name>`."""
    numbered = {str(number): name for number, name in enumerate(_ROUNDING_MODES)}
    text = joined(value[-1].items or value) if value else ""
    return numbered.get(text, text)


def _keywords(tokens: Tokens) -> Iterator[str]:
    """What stands before an operation's types, and is no operand, punctuation or `name = value`."""
    outer = before(before(tokens, ":"), "->")
    for place, token in enumerate(outer):
        assigns = _is_followed_by("=", outer, place) or (place and outer[place - 1].text == "=")
        if token.kind != "sign" and token.text[0] != "%" and not assigns:
            yield token.text


def listed_types(tokens: Tokens) -> list[list[Token]]:
    """The types after an arrow: one, or several in parentheses."""
    return split(tokens[0].items if tokens and tokens[0].text == "(" else tokens)


class _Aliases:
    def __init__(self) -> None:
        self._values: dict[str, Tokens] = {}
        self._count = 0

    def define(self, name: str, tokens: Tokens) -> None:
        self._values[name] = self.expanded(tokens)

    def expanded(self, tokens: Tokens, depth: int = 0) -> list[Token]:
        found = []
        for token in tokens:
            for x in self._values.get(token.text, [token]):
                self._count += 1
                if self._count > _MAX_TOKENS or depth > 128:
                    raise SyntaxFault(
                        token.line, "with its aliases expanded, the file is too large"
                    )
                found.append(replace(x, items=self.expanded(x.items, depth + 1)) if x.items else x)
        return found
