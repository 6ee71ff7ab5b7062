"""Parse an operand's element, and the subscripts in it.

use        = name ["[" [subscript {"," subscript}] "]"]
subscript  = multiple {("+" | "-") multiple}
multiple   = part {("*" | "/" | "%") part}
part       = ("-" | "+") part | number | use | "(" subscript ")"
"""

from einsmith.read import limits
from einsmith.read.formulas import syntax
from einsmith.read.formulas.cursor import Cursor, over_limit
from einsmith.read.formulas.syntax import Affine, FormulaError, Use
from einsmith.read.formulas.tokens import Token


def parse_use(cursor: Cursor, name: Token) -> Use:
    opening = cursor.take("[")
    if not opening:
        return Use(name.at, name.text, (), bare=True)
    subscripts = () if cursor.peek().kind == "]" else cursor.listed(parse_subscript)
    cursor.close(opening)
    if len(subscripts) > limits.MAX_RANK:
        raise over_limit(name.at, limits.MAX_RANK, "axes of an operand")
    return Use(name.at, name.text, subscripts)


def parse_subscript(cursor: Cursor) -> Affine:
    at = cursor.peek().at
    total = scaled(_multiple(cursor), 1, at)
    while sign := cursor.take("+", "-"):
        taken_off = scaled(_multiple(cursor), 1 if sign.kind == "-" else -1, at)
        total = scaled(syntax.difference(total, taken_off), 1, at)
    return total


def _multiple(cursor: Cursor) -> Affine:
    depth, total = cursor.depth, _part(cursor)
    while sign := cursor.take("*", "/", "%"):
        other = _part(cursor)
        if sign.kind != "*":
            cursor.nest(1)
            total = _divided(total, other, sign)
        elif total.terms and other.terms:
            raise FormulaError(sign.at, "a subscript only adds whole multiples, as in 2*y + r")
        else:
            fixed, varying = (other, total) if total.terms else (total, other)
            total = scaled(varying, fixed.offset, sign.at)
    cursor.depth = depth
    return total


def _part(cursor: Cursor) -> Affine:
    cursor.nest(1)
    if sign := cursor.take("-", "+"):
        found = scaled(_part(cursor), 1 if sign.kind == "+" else -1, sign.at)
    elif number := cursor.take("number"):
        if not isinstance(number.value, int):
            raise FormulaError(number.at, f"a subscript takes whole numbers, not {number}")
        found = Affine((), number.value)
    elif opening := cursor.take("("):
        found = parse_subscript(cursor)
        cursor.close(opening)
    else:
        use = parse_use(cursor, cursor.expect("name", "an index or a whole number"))
        if use.bare and cursor.peek().kind == "(":
            cause = "a subscript cannot be computed by an op; select with where, or use two rows"
            raise FormulaError(use.at, cause)
        found = Affine(((use.name if use.bare else use, 1),))
    cursor.nest(-1)
    return found


def scaled(subscript: Affine, factor: int, at: int) -> Affine:
    terms = tuple((x, times * factor) for x, times in subscript.terms if times * factor)
    offset = subscript.offset * factor
    if any(abs(x) > limits.MAX_SUBSCRIPT for x in (offset, *(times for _, times in terms))):
        raise over_limit(at, limits.MAX_SUBSCRIPT, "for a number in a subscript")
    if len(terms) > limits.MAX_FACTORS:
        raise over_limit(at, limits.MAX_FACTORS, "terms in a subscript")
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
