"""Build, take apart and rename the trees of a formula."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from einsmith.model.arithmetic import Arithmetic
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Lookup,
    Statement,
    Subscript,
    elements,
    rewritten,
)

Compound = Fold | Function


@dataclass(frozen=True)
class Lower(Statement):
    """A statement that need only write the lower triangle, in its target's last two axes."""


@dataclass(frozen=True)
class Mirror(Statement):
    """The copy of a lower triangle into the upper."""


def fold(
    operation: str, dtype: Dtype, arguments: Sequence[Expression], summed: Iterable[str] = ()
) -> Fold:
    """An operation, and a sum of it, all in one dtype."""
    how = Arithmetic((dtype,) * len(arguments), operation, "add", dtype.working, dtype)
    return Fold(how, tuple(summed), tuple(arguments))


def as_fold(expression: Expression, dtype: Dtype | None = None) -> Fold:
    """`expression` in `dtype`, as the value of a statement."""
    dtype = dtype or expression.dtype
    if isinstance(expression, Fold) and expression.dtype == dtype:
        return expression
    return fold("mul", dtype, [expression])


def joining(value: Fold) -> str:
    """The operation by which an old output joins it."""
    reduction = value.arithmetic.reduction
    return "add" if reduction == "mean" else reduction


def revalued(statement: Statement, value: Expression) -> Statement:
    """The statement with an equal value, which accumulates as the old one did."""
    old = statement.value.arithmetic
    if isinstance(value, Fold) and value.dtype == old.result:
        alike = (joining(value), value.arithmetic.accumulator) == (
            joining(statement.value),
            old.accumulator,
        )
        if alike or not statement.accumulate:
            return replace(statement, value=value)
    how = replace(
        old, casts=(old.accumulator,), operation="mul", reduction=joining(statement.value)
    )
    return replace(statement, value=Fold(how, (), (value,)))


def stands_alone(statement: Statement) -> bool:
    """Whether its value may be stored first: it is not rounded after the old output joins it."""
    how = statement.value.arithmetic
    return not statement.accumulate or how.result == how.accumulator


def is_uniform(node: Fold) -> bool:
    """Whether it converts its arguments to one type, and rounds nothing more until its result."""
    how = node.arithmetic
    return how.reduction != "mean" and all(cast == how.accumulator for cast in how.casts)


def is_product(node: Expression) -> bool:
    """Whether it is a sum of products that may be taken in any order."""
    if not isinstance(node, Fold):
        return False
    how = node.arithmetic
    adds = how.reduction in ("add", "mean") or not node.summed
    return how.operation == "mul" and adds and how.casts[0].working == how.accumulator


def is_sum(node: Expression) -> bool:
    """Whether it adds terms that may be taken in any order."""
    if not isinstance(node, Fold) or node.summed:
        return False
    return node.arithmetic.operation == "add" and is_uniform(node)


def signed(term: Expression) -> tuple[bool, Expression]:
    """Whether it is negated, and what is."""
    negative = False
    while isinstance(term, Function) and term.name == "neg":
        negative, term = not negative, term.arguments[0]
    return negative, term


def negated(term: Expression, negative: bool = True) -> Expression:
    was, plain = signed(term)
    return Function("neg", (plain,)) if was != negative else plain


def nodes(expression: Expression) -> Iterator[Compound]:
    """Every node that is no leaf, each before its arguments."""
    if isinstance(expression, Compound):
        yield expression
        for argument in expression.arguments:
            yield from nodes(argument)


def depth(expression: Expression) -> int:
    return 1 + max(map(depth, expression.arguments)) if isinstance(expression, Compound) else 0


def contracts(expression: Expression) -> bool:
    return any(isinstance(node, Fold) and node.summed for node in nodes(expression))


def names_in(expression: Expression) -> set[str]:
    return {element.operand for element in elements(expression)}


def elements_of(statement: Statement) -> list[Element]:
    """All that it writes and reads."""
    return [*elements(statement.target), *elements(statement.value)]


def substituted(expression: Expression, old: Expression, new: Expression) -> Expression:
    if expression == old:
        return new
    if not isinstance(expression, Compound):
        return expression
    arguments = tuple(substituted(argument, old, new) for argument in expression.arguments)
    return replace(expression, arguments=arguments)


def renamed(expression: Expression, names: Mapping[str, str]) -> Expression:
    """With other names for some indices, summed ones too."""

    def access(node: Access) -> Access:
        return replace(node, indices=tuple(names.get(x, x) for x in node.indices))

    def subscript(old: Subscript) -> Subscript:
        terms = ((names.get(x, x) if isinstance(x, str) else access(x), n) for x, n in old.terms)
        return Subscript(tuple(terms), old.offset)

    def change(node: Expression) -> Expression:
        match node:
            case Access():
                return access(node)
            case Lookup():
                return replace(node, subscripts=tuple(map(subscript, node.subscripts)))
            case Fold():
                return replace(node, summed=tuple(names.get(x, x) for x in node.summed))
        return node

    return rewritten(expression, change)


def canonical(expression: Expression, sizes: Mapping[str, object]) -> tuple[Hashable, list[str]]:
    """A key that is the same under any lettering and any order of factors, and its lettering."""

    def shape(node: Expression) -> str:
        """All but its letters."""
        match node:
            case Literal():
                return repr(node)
            case Access() | Lookup():
                return node.operand
        return f"({','.join(sorted(map(shape, node.arguments)))})"

    def in_order(node: Expression) -> Expression:
        if isinstance(node, Fold) and (is_product(node) or is_sum(node)) and is_uniform(node):
            return replace(node, arguments=tuple(sorted(node.arguments, key=shape)))
        return node

    def in_turn(node: Expression) -> Expression:
        return replace(node, summed=tuple(sorted(node.summed))) if isinstance(node, Fold) else node

    ordered = rewritten(expression, in_order)
    used = [x for element in elements(ordered) for x in element.indices]
    used += [x for node in nodes(ordered) if isinstance(node, Fold) for x in node.summed]
    letters = list(dict.fromkeys(used))
    numbered = renamed(ordered, {x: str(number) for number, x in enumerate(letters)})
    return (rewritten(numbered, in_turn), tuple(sizes[x] for x in letters)), letters


def text(expression: Expression) -> str:
    """As `explain` shows it, with parentheses that give the order."""
    match expression:
        case Literal():
            return str(expression.value)
        case Access():
            return str(expression)
        case Lookup():
            return f"{expression.operand}[{','.join(map(_subscript, expression.subscripts))}]"
        case Function(name="neg"):
            return f"-{_grouped(expression.arguments[0])}"
        case Function():
            return f"{expression.name}({', '.join(map(text, expression.arguments))})"
    how, arguments = expression.arithmetic, expression.arguments
    if len(arguments) == 1:
        body = text(arguments[0])
    elif how.operation == "mul":
        body = " * ".join(map(_grouped, arguments))
    elif how.operation == "add":
        terms = (f"- {text(x)}" if minus else f"+ {text(x)}" for minus, x in map(signed, arguments))
        body = re.sub(r"^\+ |(?<=^-) ", "", " ".join(terms))
    else:
        body = f"{how.operation}({', '.join(map(text, arguments))})"
    implied = how.reduction == "add" and how.operation == "mul" and len(arguments) > 1
    if implied or not expression.summed:
        return body
    return f"{how.reduction}({','.join(expression.summed)}: {body})"


def _grouped(node: Expression) -> str:
    infix = isinstance(node, Fold) and node.arithmetic.operation in ("mul", "add")
    return f"({text(node)})" if infix else text(node)


def _subscript(subscript: Subscript) -> str:
    terms = [str(x) if n == 1 else f"{n}*{x}" for x, n in subscript.terms]
    terms += [str(subscript.offset)] * bool(subscript.offset or not terms)
    return "+".join(terms).replace("+-", "-")
