"""From a formula's text to its syntax.

statement  = ["let"] use ("=" | "+=" | "-=") terms | "require" terms
           | "for" name ["reversed"] "{" {statement} "}"
terms      = term {("+" | "-") term}
term       = factor {("*" | "/") factor}
factor     = ("-" | "+") factor | number | use | "(" terms ")"
           | name "(" terms {"," terms} ")" | name "(" summed {"," summed} ":" terms ")"
           | name "(" name ")" brackets | "inf" "(" ")"
           | "index" "(" subscript ")" | "delta" "(" subscript "," subscript ")"
summed     = name ["in" subscript ".." subscript]
use        = name [brackets]
brackets   = "[" [subscript {"," subscript}] "]"
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS, OPS, REDUCTIONS
from einsmith.model.dtypes import BY_NAME
from einsmith.model.formula import ForLoop
from einsmith.model.functions import FUNCTIONS, PARTS
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.read import limits
from einsmith.read.formulas import syntax
from einsmith.read.formulas.syntax import Affine, Apply, FormulaError, Node, Number, Reduce, Use
from einsmith.read.formulas.tokens import Token, statements
from einsmith.read.wording import counted, suggestion

T = TypeVar("T")

# How many arguments each takes. None is two or more.
_ARITIES: dict[str, int | None] = dict.fromkeys(OPS)
_ARITIES |= dict.fromkeys(COMPARISONS, 2)
_ARITIES |= {name: len(x.arguments) for name, x in FUNCTIONS.items() if x.public}
_ARITIES |= {"clamp": 3} | dict.fromkeys((*PARTS, *BY_NAME), 1)
_REDUCTIONS = {name: name for name in (*REDUCTIONS, *ARG_REDUCTIONS, "softmax")} | {"sum": "add"}
_OTHER_CALLS = (*MATRIX_FUNCTIONS, "index", "delta", "inf")


def parse(text: str) -> syntax.Parsed:
    """The statements, or else a FormulaError."""
    found: list[syntax.Assignment] = []
    lines: list[str] = []
    opened: list[
        tuple[ForLoop, int, int]
    ] = []  # each with its offset, and the statements before it
    for tokens in statements(text):
        parser, first, loops = _Parser(tokens), tokens[0], tuple(x for x, _, _ in opened)
        if first.kind == "}":
            if not opened:
                raise FormulaError(first.at, 'this "}" closes no loop; remove it')
            if opened.pop()[2] == len(found):
                raise FormulaError(first.at, "this loop is empty; remove it")
        lines.append("    " * len(opened) + parser.text())
        if parser.starts_with("for"):
            opened.append((parser.loop(loops, len(lines)), first.at, len(found)))
        elif first.kind != "}":
            if len(found) == limits.MAX_STATEMENTS:
                raise _over(first.at, limits.MAX_STATEMENTS, "statements")
            found.append(parser.statement(loops))
    if opened:
        raise FormulaError(opened[-1][1], 'this loop is never closed; add "}"')
    if not found:
        raise FormulaError(0, 'the formula is empty; write one such as "y[i] = A[i,j] * x[j]"')
    return syntax.Parsed(tuple(found), tuple(lines))


def _over(at: int, limit: int, what: str) -> FormulaError:
    return FormulaError(at, f"the formula goes over the limit of {limit:,} {what} here")


class _Parser:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        self._place = 0
        self._depth = 0

    def starts_with(self, keyword: str) -> bool:
        """A word is a keyword only before a name."""
        return self._peek().text == keyword and self._peek(1).kind == "name"

    def loop(self, outer: Sequence[ForLoop], number: int) -> ForLoop:
        self._place += 1
        index = self._expect("name", "an index")
        if any(loop.letter == index.text for loop in outer):
            raise FormulaError(
                index.at, f"a loop around this one has {index}; choose another index"
            )
        if len(outer) == limits.MAX_LOOPS:
            raise _over(index.at, limits.MAX_LOOPS, "loops within one another")
        if self._peek().text == "in":
            cause = f"a loop covers its whole index; give {index.text} its count in sizes"
            raise FormulaError(self._peek().at, cause)
        reverse = self._peek().text == "reversed"
        self._place += reverse
        self._expect("{", '"{"' if reverse else '"reversed" or "{"')
        return ForLoop(index.text, reverse, number)

    def statement(self, loops: tuple[ForLoop, ...]) -> syntax.Assignment:
        if self.starts_with("require"):
            keyword = self._expect("name", "require")
            condition = self._sum()
            self._expect("end", "an operator or the end of the statement")
            target = Use(keyword.at, keyword.text, ())
            return syntax.Assignment(target, (condition,), False, True, loops, "require")
        declares = self.starts_with("let")
        self._place += declares
        target = self._use(self._expect("name", "the name of an operand to write"))
        sign = self._take("+=", "-=") or self._expect("=", "=, += or -=")
        if declares and sign.kind != "=":
            raise FormulaError(sign.at, "a new temporary has no old value; write =")
        terms = self._terms()
        self._expect("end", "an operator or the end of the statement")
        if sign.kind == "-=":
            terms = tuple(map(syntax.negated, terms))
        return syntax.Assignment(target, terms, sign.kind != "=", declares, loops)

    def text(self) -> str:
        """On one line, without comments."""
        pairs = pairwise(self._tokens)
        return "".join(a.text + " " * (a.at + len(a.text) < b.at) for a, b in pairs)

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._place + ahead, len(self._tokens) - 1)]

    def _take(self, *kinds: str) -> Token | None:
        token = self._peek()
        if token.kind not in kinds:
            return None
        self._place += 1
        return token

    def _expect(self, kind: str, what: str) -> Token:
        if token := self._take(kind):
            return token
        raise FormulaError(self._peek().at, f"expected {what}, but found {self._peek()}")

    def _close(self, opening: Token) -> None:
        closing = {"(": ")", "[": "]"}[opening.kind]
        if self._peek().kind == "end":
            raise FormulaError(opening.at, f'this {opening} is never closed; add "{closing}"')
        self._expect(closing, f'an operator or "{closing}"')

    def _list(self, item: Callable[[], T]) -> tuple[T, ...]:
        items = [item()]
        while self._take(","):
            items.append(item())
        return tuple(items)

    def _nest(self, levels: int) -> None:
        self._depth += levels
        if self._depth > limits.MAX_NESTING:
            raise _over(self._peek().at, limits.MAX_NESTING, "levels of nesting")

    def _terms(self) -> tuple[Node, ...]:
        terms = [self._term()]
        while sign := self._take("+", "-"):
            if len(terms) == limits.MAX_TERMS:
                raise _over(sign.at, limits.MAX_TERMS, "terms in a sum")
            term = self._term()
            terms.append(term if sign.kind == "+" else syntax.negated(term))
        return tuple(terms)

    def _sum(self) -> Node:
        terms = self._terms()
        return Apply(terms[0].at, "+", terms) if terms[1:] else terms[0]

    def _term(self) -> Node:
        depth = self._depth
        factors = [self._factor()]
        while sign := self._take("*", "/", "%"):
            if sign.kind == "%":
                raise FormulaError(sign.at, "% is for subscripts; write index(i%4) for its value")
            if sign.kind == "*":
                factors.append(self._factor())
            else:
                self._nest(1)
                factors = [Apply(sign.at, "div", (_product(factors), self._factor()))]
        self._depth = depth
        return _product(factors)

    def _factor(self) -> Node:
        self._nest(1)
        node: Node
        if sign := self._take("-", "+"):
            node = self._factor()
            if sign.kind == "-":  # part of a number, so that an i8 takes -128
                node = (
                    replace(node, at=sign.at, value=-node.value)
                    if isinstance(node, Number)
                    else syntax.negated(node)
                )
        elif number := self._take("number"):
            node = Number(number.at, number.value)
        elif opening := self._take("("):
            node = self._sum()
            self._close(opening)
        else:
            name = self._expect("name", "an operand, a number or an op")
            if opening := self._take("("):
                node = self._reduction(name) if self._has_indices() else self._call(name)
                self._close(opening)
                if isinstance(node, Use) and name.text in MATRIX_FUNCTIONS:
                    node = self._of_matrix(name, node)
            else:
                node = self._use(name)
        self._nest(-1)
        return node

    def _has_indices(self) -> bool:
        ahead = 0
        while self._peek(ahead).kind in ("name", ","):
            if self._peek(ahead).kind == "name" and self._peek(ahead + 1).text == "in":
                return True
            ahead += 1
        return self._peek(ahead).kind == ":"

    def _summed(self) -> tuple[Token, syntax.Range | None]:
        index = self._expect("name", "an index")
        if self._peek().text != "in":
            return index, None
        self._place += 1
        start = self._subscript()
        self._expect("..", 'an operator or ".."')
        return index, syntax.Range(index.text, start, self._subscript())

    def _reduction(self, name: Token) -> Node:
        if name.text not in _REDUCTIONS:
            advice = suggestion(name.text, _REDUCTIONS)
            raise FormulaError(name.at, f"unknown reduction {name}; {advice}")
        summed = self._list(self._summed)
        indices, ranges = [x for x, _ in summed], tuple(x for _, x in summed if x)
        if name.text in ARG_REDUCTIONS and indices[1:]:
            raise FormulaError(indices[1].at, f"{name.text} takes one index; remove the others")
        for place, (index, own) in enumerate(summed):
            held = (*own.start.indices, *own.stop.indices) if own else ()
            if later := [x.text for x in indices[place:] if x.text in held]:
                cause = f"a bound of {index.text} holds {later[0]}, which has no value there yet"
                raise FormulaError(index.at, cause)
        self._expect(":", '"," or ":"')
        body = self._sum()
        inner = (x.reduction for x in syntax.walk(body) if isinstance(x, Reduce))
        if name.text == "softmax" and "softmax" in inner:
            raise FormulaError(name.at, "this softmax holds another; give that a let of its own")
        unused = set(syntax.free(body))
        if name.text != "softmax":  # a range alone gives an index its terms
            unused |= {y for x in ranges for y in (x.letter, *x.start.indices, *x.stop.indices)}
        for index in indices:
            if index.text not in unused:
                cause = "is listed twice, or is no index of what follows"
                what = "it" if indices[1:] else f"the {name.text}({index.text}: ) around that"
                raise FormulaError(index.at, f"{index} {cause}; remove {what}")
            unused.remove(index.text)
        return Reduce(name.at, _REDUCTIONS[name.text], tuple(x.text for x in indices), body, ranges)

    def _call(self, name: Token) -> Node:
        op = name.text
        reduces = f"to reduce, name the indices, as in {op}(k: x[k])"
        if op in _OTHER_CALLS:
            return self._other_call(name)
        if op not in _ARITIES:
            if op in _REDUCTIONS:
                raise FormulaError(name.at, reduces)
            advice = (
                f"{suggestion(op, [*_ARITIES, *_OTHER_CALLS])} (an operand takes square brackets)"
            )
            raise FormulaError(name.at, f"unknown op {name}; {advice}")
        arguments = self._list(self._sum)
        if len(arguments) != (_ARITIES[op] or max(2, len(arguments))):
            wanted = counted(_ARITIES[op] or 2, "argument") + " or more" * (not _ARITIES[op])
            advice = f"; {reduces}" * (op in _REDUCTIONS)
            raise FormulaError(name.at, f"{op} takes {wanted}, not {len(arguments)}{advice}")
        if op == "clamp":
            return Apply(name.at, "min", (Apply(name.at, "max", arguments[:2]), arguments[2]))
        if len(arguments) > limits.MAX_FACTORS:
            raise _over(name.at, limits.MAX_FACTORS, "arguments")
        return _product(arguments) if op == "mul" else Apply(name.at, op, arguments)

    def _other_call(self, name: Token) -> Node:
        """What is within the brackets of a call whose arguments are not values."""
        op = name.text
        if op in MATRIX_FUNCTIONS:
            matrix = self._take("name")
            if not matrix or self._peek().kind not in (")", "end"):
                brackets = "[i,j]" if MATRIX_FUNCTIONS[op].rank else "[]"
                cause = f"{op} takes just a name, as in {op}(A){brackets}"
                raise FormulaError(self._peek().at, f"{cause}; give an expression a let first")
            return Use(name.at, matrix.text, ())
        given = () if self._peek().kind == ")" else self._list(self._subscript)
        wanted = {"inf": 0, "index": 1, "delta": 2}[op]
        if len(given) != wanted:
            raise FormulaError(
                name.at, f"{op} takes {counted(wanted, 'argument')}, not {len(given)}"
            )
        if op == "inf":
            return Number(name.at, math.inf, is_named=True)
        subscript = syntax.difference(*given) if op == "delta" else given[0]
        return syntax.Position(name.at, _scaled(subscript, 1, name.at), op == "delta")

    def _of_matrix(self, function: Token, matrix: Use) -> Use:
        op, rank = function.text, MATRIX_FUNCTIONS[function.text].rank
        use = self._use(function)
        if use.bare or len(use.subscripts) < rank:
            example = f"{op}({matrix.name})[{'i,j' if rank else ''}]"
            raise FormulaError(function.at, f"give the result its subscripts, as in {example}")
        if len(use.subscripts) - rank + 2 > limits.MAX_RANK:
            raise _over(function.at, limits.MAX_RANK, "axes of an operand")
        return replace(use, name=matrix.name, function=op)

    def _use(self, name: Token) -> Use:
        opening = self._take("[")
        if not opening:
            return Use(name.at, name.text, (), bare=True)
        subscripts = () if self._peek().kind == "]" else self._list(self._subscript)
        self._close(opening)
        if len(subscripts) > limits.MAX_RANK:
            raise _over(name.at, limits.MAX_RANK, "axes of an operand")
        return Use(name.at, name.text, subscripts)

    def _subscript(self) -> Affine:
        at = self._peek().at
        total = _scaled(self._affine_term(), 1, at)
        while sign := self._take("+", "-"):
            taken_off = _scaled(self._affine_term(), 1 if sign.kind == "-" else -1, at)
            total = _scaled(syntax.difference(total, taken_off), 1, at)
        return total

    def _affine_term(self) -> Affine:
        depth, total = self._depth, self._affine_factor()
        while sign := self._take("*", "/", "%"):
            other = self._affine_factor()
            if sign.kind != "*":
                self._nest(1)
                total = _divided(total, other, sign)
            elif total.terms and other.terms:
                raise FormulaError(sign.at, "a subscript only adds whole multiples, as in 2*y + r")
            else:
                fixed, varying = (other, total) if total.terms else (total, other)
                total = _scaled(varying, fixed.offset, sign.at)
        self._depth = depth
        return total

    def _affine_factor(self) -> Affine:
        self._nest(1)
        if sign := self._take("-", "+"):
            found = _scaled(self._affine_factor(), 1 if sign.kind == "+" else -1, sign.at)
        elif number := self._take("number"):
            if not isinstance(number.value, int):
                raise FormulaError(number.at, f"a subscript takes whole numbers, not {number}")
            found = Affine((), number.value)
        elif opening := self._take("("):
            found = self._subscript()
            self._close(opening)
        else:
            use = self._use(self._expect("name", "an index"))
            found = Affine(((use.name if use.bare else use, 1),))
        self._nest(-1)
        return found


def _scaled(subscript: Affine, factor: int, at: int) -> Affine:
    terms = tuple((x, times * factor) for x, times in subscript.terms if times * factor)
    offset = subscript.offset * factor
    if any(abs(x) > limits.MAX_SUBSCRIPT for x in (offset, *(times for _, times in terms))):
        raise _over(at, limits.MAX_SUBSCRIPT, "for a number in a subscript")
    if len(terms) > limits.MAX_FACTORS:
        raise _over(at, limits.MAX_FACTORS, "terms in a subscript")
    return Affine(terms, offset)


def _divided(dividend: Affine, by: Affine, sign: Token) -> Affine:
    divisor, remainder = by.offset, sign.kind == "%"
    if by.terms or not 1 <= divisor <= limits.MAX_SUBSCRIPT:
        raise FormulaError(sign.at, f"in a subscript, {sign} takes a positive number on its right")
    if any(times % divisor for _, times in dividend.terms):
        return Affine(((syntax.Divided(dividend, divisor, remainder), 1),))
    if remainder:
        return Affine((), dividend.offset % divisor)
    terms = tuple((x, times // divisor) for x, times in dividend.terms)
    return Affine(terms, dividend.offset // divisor)


def _product(parts: Sequence[Node]) -> Node:
    """One node for all the factors, even those in parentheses, with the sign outside."""
    factors: list[Node] = []
    negative = False
    for part in parts:
        node, minus = syntax.unsigned(part)
        negative ^= minus
        factors += node.arguments if isinstance(node, Apply) and node.op == "mul" else [node]
    if len(factors) > limits.MAX_FACTORS:
        raise _over(factors[limits.MAX_FACTORS].at, limits.MAX_FACTORS, "factors in a term")
    whole = Apply(factors[0].at, "mul", tuple(factors), tuple(parts)) if factors[1:] else factors[0]
    return syntax.negated(whole) if negative else whole
