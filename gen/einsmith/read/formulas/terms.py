"""Parse the right side of a statement.

terms      = term {("+" | "-") term}
term       = factor {("*" | "/") factor}
factor     = ("-" | "+") factor | number | use | "(" terms ")"
           | name "(" terms {"," terms} ")" | name "(" summed {"," summed} ":" terms ")"
           | name "(" name ")" "[" [subscript {"," subscript}] "]" | "inf" "(" ")"
           | "index" "(" subscript ")" | "delta" "(" subscript "," subscript ")"
summed     = name ["in" subscript ".." subscript]
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS, OPS, REDUCTIONS
from einsmith.model.dtypes import BY_NAME
from einsmith.model.functions import FUNCTIONS, PARTS
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.read import limits
from einsmith.read.formulas import syntax
from einsmith.read.formulas.cursor import Cursor, over_limit
from einsmith.read.formulas.subscripts import parse_subscript, parse_use, scaled
from einsmith.read.formulas.syntax import Apply, FormulaError, Node, Number, Position, Reduce, Use
from einsmith.read.formulas.tokens import Token
from einsmith.read.wording import counted, suggestion

# How many arguments each takes. None is two or more.
_ARITIES: dict[str, int | None] = dict.fromkeys(OPS)
_ARITIES |= dict.fromkeys(COMPARISONS, 2)
_ARITIES |= {name: len(x.arguments) for name, x in FUNCTIONS.items() if x.public}
_ARITIES |= {"clamp": 3} | dict.fromkeys((*PARTS, *BY_NAME), 1)
_REDUCTIONS = {name: name for name in (*REDUCTIONS, *ARG_REDUCTIONS, "softmax")} | {"sum": "add"}
_OF_SUBSCRIPTS = {"inf": 0, "index": 1, "delta": 2}  # and how many each takes
# How to write what other languages have these names for.
_FOREIGN = {
    "cholesky": "chol(S)[i,j]",
    "inverse": "inv(A)[i,j]",
    "solve": "inv(A)[i,j] * b[j], which forms no inverse",
    "lstsq": "pinv(A)[j,i] * b[i]",
    "qr": "qr_r(A)[j,k] for the upper factor",
    "eye": "delta(i,j)",
}


def parse_terms(cursor: Cursor) -> tuple[Node, ...]:
    terms = [_term(cursor)]
    while sign := cursor.take("+", "-"):
        if len(terms) == limits.MAX_TERMS:
            raise over_limit(sign.at, limits.MAX_TERMS, "terms in a sum")
        term = _term(cursor)
        terms.append(term if sign.kind == "+" else syntax.negated(term))
    return tuple(terms)


def parse_sum(cursor: Cursor) -> Node:
    terms = parse_terms(cursor)
    return Apply(terms[0].at, "+", terms) if terms[1:] else terms[0]


def _term(cursor: Cursor) -> Node:
    depth = cursor.depth
    factors = [_factor(cursor)]
    while sign := cursor.take("*", "/", "%"):
        if sign.kind == "%":
            raise FormulaError(sign.at, "% is for subscripts; write index(i%4) for its value")
        if sign.kind == "*":
            factors.append(_factor(cursor))
        else:
            cursor.nest(1)
            factors = [Apply(sign.at, "div", (_product(factors), _factor(cursor)))]
    cursor.depth = depth
    return _product(factors)


def _factor(cursor: Cursor) -> Node:
    cursor.nest(1)
    node: Node
    if sign := cursor.take("-", "+"):
        node = _factor(cursor)
        if sign.kind == "-":  # part of a number, so that an i8 takes -128
            node = (
                replace(node, at=sign.at, value=-node.value)
                if isinstance(node, Number)
                else syntax.negated(node)
            )
    elif number := cursor.take("number"):
        node = Number(number.at, number.value)
    elif opening := cursor.take("("):
        node = parse_sum(cursor)
        cursor.close(opening)
    else:
        name = cursor.expect("name", "an operand, a number or an op")
        if opening := cursor.take("("):
            if name.text in MATRIX_FUNCTIONS:
                node = _matrix_function(cursor, name, opening)
            else:
                node = _reduction(cursor, name) if _has_indices(cursor) else _call(cursor, name)
                cursor.close(opening)
        else:
            node = parse_use(cursor, name)
    cursor.nest(-1)
    return node


def _has_indices(cursor: Cursor) -> bool:
    ahead = 0
    while cursor.peek(ahead).kind in ("name", ","):
        if cursor.peek(ahead).kind == "name" and cursor.peek(ahead + 1).text == "in":
            return True
        ahead += 1
    return cursor.peek(ahead).kind == ":"


def _summed(cursor: Cursor) -> tuple[Token, syntax.Range | None]:
    index = cursor.expect("name", "an index")
    if not cursor.take_word("in"):
        return index, None
    start = parse_subscript(cursor)
    cursor.expect("..", 'an operator or ".."')
    return index, syntax.Range(index.text, start, parse_subscript(cursor))


def _reduction(cursor: Cursor, name: Token) -> Node:
    if name.text not in _REDUCTIONS:
        advice = suggestion(name.text, _REDUCTIONS)
        raise FormulaError(name.at, f"unknown reduction {name}; {advice}")
    summed = cursor.listed(_summed)
    indices, ranges = [x for x, _ in summed], tuple(x for _, x in summed if x)
    if name.text in ARG_REDUCTIONS and indices[1:]:
        raise FormulaError(indices[1].at, f"{name.text} takes one index; remove the others")
    for place, (index, own) in enumerate(summed):
        held = (*own.start.indices, *own.stop.indices) if own else ()
        if later := [x.text for x in indices[place:] if x.text in held]:
            cause = f"a bound of {index.text} holds {later[0]}, which has no value there yet"
            raise FormulaError(index.at, cause)
    cursor.expect(":", '"," or ":"')
    body = parse_sum(cursor)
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


def _call(cursor: Cursor, name: Token) -> Node:
    op = name.text
    reduces = f"to reduce, name the indices, as in {op}(k: x[k])"
    if op in _OF_SUBSCRIPTS:
        return _call_on_subscripts(cursor, name)
    if op not in _ARITIES:
        if op in _REDUCTIONS:
            raise FormulaError(name.at, reduces)
        if op in _FOREIGN:
            raise FormulaError(name.at, f"unknown op {name}; write {_FOREIGN[op]}")
        advice = suggestion(op, [*_ARITIES, *MATRIX_FUNCTIONS, *_OF_SUBSCRIPTS])
        raise FormulaError(
            name.at, f"unknown op {name}; {advice} (an operand takes square brackets)"
        )
    arguments = cursor.listed(parse_sum)
    if len(arguments) != (_ARITIES[op] or max(2, len(arguments))):
        wanted = counted(_ARITIES[op] or 2, "argument") + " or more" * (not _ARITIES[op])
        advice = f"; {reduces}" * (op in _REDUCTIONS)
        raise FormulaError(name.at, f"{op} takes {wanted}, not {len(arguments)}{advice}")
    if op == "clamp":
        return Apply(name.at, "min", (Apply(name.at, "max", arguments[:2]), arguments[2]))
    if len(arguments) > limits.MAX_FACTORS:
        raise over_limit(name.at, limits.MAX_FACTORS, "arguments")
    return _product(arguments) if op == "mul" else Apply(name.at, op, arguments)


def _call_on_subscripts(cursor: Cursor, name: Token) -> Node:
    at, op, wanted = name.at, name.text, _OF_SUBSCRIPTS[name.text]
    given = () if cursor.peek().kind == ")" else cursor.listed(parse_subscript)
    if len(given) != wanted:
        raise FormulaError(at, f"{op} takes {counted(wanted, 'argument')}, not {len(given)}")
    if op == "inf":
        return Number(at, math.inf, is_named=True)
    if op == "index":
        return Position(at, given[0])
    gap = scaled(syntax.difference(*given), 1, at)
    # An index that cancels is still summed, as in the trace `delta(i,i)`. A factor of 1 keeps it.
    cancelled = dict.fromkeys(x for side in given for x in side.indices if x not in gap.indices)
    ones = (Apply(at, "ge", (Position(at, syntax.plain(x)), Number(at, 0))) for x in cancelled)
    return _product([Position(at, gap, is_delta=True), *ones])


def _matrix_function(cursor: Cursor, name: Token, opening: Token) -> Use:
    op, rank = name.text, MATRIX_FUNCTIONS[name.text].rank
    brackets = "[i,j]" if rank else "[]"
    matrix = cursor.take("name")
    if not matrix or cursor.peek().kind not in (")", "end"):
        cause = f"{op} takes just a name, as in {op}(A){brackets}"
        raise FormulaError(cursor.peek().at, f"{cause}; give an expression a let first")
    cursor.close(opening)
    use = parse_use(cursor, name)
    if use.bare or len(use.subscripts) < rank:
        example = f"{op}({matrix.text}){brackets}"
        raise FormulaError(name.at, f"give the result its subscripts, as in {example}")
    batch = use.subscripts[: -rank or None]
    if max(len(batch), len({x for s in batch for x in s.indices})) + 2 > limits.MAX_RANK:
        raise over_limit(name.at, limits.MAX_RANK, "axes of an operand")
    return replace(use, name=matrix.text, function=op)


def _product(parts: Sequence[Node]) -> Node:
    """One node for all the factors, even those in parentheses, with the sign outside."""
    factors: list[Node] = []
    negative = False
    for part in parts:
        node, minus = syntax.unsigned(part)
        negative ^= minus
        factors += node.arguments if isinstance(node, Apply) and node.op == "mul" else [node]
    if len(factors) > limits.MAX_FACTORS:
        raise over_limit(factors[limits.MAX_FACTORS].at, limits.MAX_FACTORS, "factors in a term")
    whole = Apply(factors[0].at, "mul", tuple(factors), tuple(parts)) if factors[1:] else factors[0]
    return syntax.negated(whole) if negative else whole
