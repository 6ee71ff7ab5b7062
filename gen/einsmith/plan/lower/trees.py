"""Build, inspect, rewrite and print the expression trees of a formula."""

import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from einsmith.model import formula
from einsmith.model.arithmetic import ARG_REDUCTIONS, Arithmetic
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Access,
    Bounds,
    Division,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Lookup,
    Position,
    Statement,
)
from einsmith.model.functions import SELECTIONS

Compound = Fold | Function  # an expression that is not a leaf
COUNT = "index"  # the function of a counter's element that gives its subscript; see positions.py


@dataclass(frozen=True)
class LowerTriangle(Statement):
    """A statement that need only write the lower triangle, in its target's last two axes."""


@dataclass(frozen=True)
class Mirror(Statement):
    """A statement that copies a lower triangle into the upper one."""

    conjugates: bool = False  # if so, it also sets the diagonal's imaginary parts to 0
    diagonal_only: bool = False  # it does no more than that, as nothing else has changed


@dataclass(frozen=True)
class Unneeded(Statement):
    """A statement whose every entry is overwritten, or is known from its target's structure."""


@dataclass(frozen=True)
class Opaque(Statement):
    """A statement with a lowering of its own. No pass inlines it, inlines into it or cuts it up."""

    @property
    def whole_letters(self) -> tuple[str, ...]:
        """Those along which it cannot share a loop."""
        return ()

    @property
    def scratch(self) -> tuple[str, ...]:
        """The temporaries that it writes beside its target. No statement reads that part."""
        return ()

    @property
    def counted(self) -> tuple[Statement, ...]:
        """The statements whose operations it does."""
        return (self,)

    @property
    def stops(self) -> bool:
        """Whether the kernel may return from it, so that no write to an output may cross it."""
        return False


@dataclass(frozen=True)
class Stop(Opaque):
    """Returns ES_ERROR_REQUIRE if its target, which it only reads, is false."""

    @property
    def stops(self) -> bool:
        return True


def is_opaque(statement: Statement) -> bool:
    return isinstance(statement, Opaque | formula.MatrixStatement)


def stops(statement: Statement) -> bool:
    return isinstance(statement, Opaque) and statement.stops


def fold(
    operation: str, dtype: Dtype, arguments: Sequence[Expression], summed: Iterable[str] = ()
) -> Fold:
    """An operation on arguments of one dtype, summed over `summed`."""
    how = Arithmetic((dtype,) * len(arguments), operation, "add", dtype.working, dtype)
    return Fold(how, tuple(summed), tuple(arguments))


def as_fold(expression: Expression, dtype: Dtype | None = None) -> Fold:
    """The expression as a Fold of `dtype`, which is what a statement's value must be."""
    dtype = dtype or expression.dtype
    if isinstance(expression, Fold) and expression.dtype == dtype:
        return expression
    return fold("mul", dtype, [expression])


def converted(expression: Expression, dtype: Dtype) -> Expression:
    return expression if expression.dtype == dtype else fold("mul", dtype, [expression])


def sum_of(terms: Sequence[Expression], dtype: Dtype) -> Expression:
    return fold("add", dtype, terms) if terms[1:] else terms[0]


def left_associated(node: Fold) -> Fold:
    """The same operation on two arguments at a time: ((a + b) + c) + d."""
    how, (*firsts, last) = node.arithmetic, node.arguments
    left = reduce(lambda a, b: fold(how.operation, how.accumulator, [a, b]), firsts)
    return replace(node, arithmetic=replace(how, casts=how.casts[:2]), arguments=(left, last))


def joining(value: Fold) -> str:
    """The operation with which an accumulating statement combines this value with its target."""
    reduction = value.arithmetic.reduction
    return "add" if reduction == "mean" else reduction


def with_value(statement: Statement, value: Expression) -> Statement:
    """The statement with another value, which it accumulates in the same way as the old one."""
    if is_arg_reduction(statement.value):  # whose accumulator says nothing of its result
        statement = replace(statement, value=fold("mul", statement.value.dtype, [statement.value]))
    old, join = statement.value.arithmetic, joining(statement.value)
    if isinstance(value, Fold) and value.dtype == old.result:
        alike = joining(value) == join and value.arithmetic.accumulator == old.accumulator
        if alike or not statement.accumulate:
            return replace(statement, value=value)
    how = replace(old, casts=(old.accumulator,), operation="mul", reduction=join)
    return replace(statement, value=Fold(how, (), (value,)))


def with_nodes(statement: Statement, change: Callable[[Expression], Expression]) -> Statement:
    """The statement with `change` applied to every node of its value, from the leaves up."""
    value = formula.rewritten(statement.value, change)
    return statement if value == statement.value else with_value(statement, value)


def replaced(statement: Statement, old: Expression, new: Expression) -> Statement:
    return with_value(statement, substituted(statement.value, old, new))


def can_store_value(statement: Statement) -> bool:
    """Whether its value may go through a temporary, which must not round a term of `+=`."""
    how = statement.value.arithmetic
    return not statement.accumulate or how.result == how.accumulator


def is_uniform(node: Fold) -> bool:
    """Whether it casts every argument to its accumulator's dtype, and is not a mean."""
    how = node.arithmetic
    return how.reduction != "mean" and all(cast == how.accumulator for cast in how.casts)


def is_product(node: Expression) -> bool:
    """Whether it is a product or a contraction whose factors may be reordered."""
    if not isinstance(node, Fold) or node.ranges:
        return False
    how = node.arithmetic
    adds = how.reduction in ("add", "mean") or not node.summed
    return how.operation == "mul" and adds and how.casts[0].working == how.accumulator


def is_sum(node: Expression) -> bool:
    """Whether it is an elementwise sum whose terms may be reordered."""
    if not isinstance(node, Fold) or node.summed:
        return False
    return node.arithmetic.operation == "add" and is_uniform(node)


def is_arg_reduction(node: Expression) -> bool:
    return isinstance(node, Fold) and node.arithmetic.reduction in ARG_REDUCTIONS


def signed(term: Expression) -> tuple[bool, Expression]:
    """Whether it is negative, and the term without its negations."""
    negative = False
    while isinstance(term, Function) and term.name == "neg":
        negative, term = not negative, term.arguments[0]
    return negative, term


def negated(term: Expression, negative: bool = True) -> Expression:
    was, plain = signed(term)
    return Function("neg", (plain,)) if was != negative else plain


def is_ranged(node: Expression) -> bool:
    return isinstance(node, Fold) and bool(node.ranges)


def nodes(expression: Expression, within_ranges: bool = False) -> Iterator[Compound]:
    """Every node but the leaves, in pre-order. Those within a range come only if asked for, since
    they must not be computed anywhere else."""
    if isinstance(expression, Compound):
        yield expression
        for argument in expression.arguments if within_ranges or not is_ranged(expression) else ():
            yield from nodes(argument, within_ranges)


def ranged(expression: Expression) -> Iterator[Fold]:
    """Its outermost reductions that have a range."""
    return (node for node in reductions(expression) if node.ranges)


def leaves(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Compound):
        yield from (leaf for argument in expression.arguments for leaf in leaves(argument))
    else:
        yield expression


def reductions(expression: Expression) -> Iterator[Fold]:
    return (node for node in nodes(expression) if isinstance(node, Fold) and node.summed)


def is_nested(node: Compound) -> bool:
    return any(isinstance(argument, Compound) for argument in node.arguments)


def size(expression: Expression) -> int:
    return sum(1 for _ in nodes(expression, within_ranges=True))


def depth(expression: Expression) -> int:
    return 1 + max(map(depth, expression.arguments)) if isinstance(expression, Compound) else 0


def contracts(expression: Expression) -> bool:
    return any(reductions(expression))


def names_in(expression: Expression) -> set[str]:
    return {element.operand for element in formula.elements(expression)}


def elements_of(statement: Statement) -> list[formula.Element]:
    """Its target, and then every element that it reads."""
    return [*formula.elements(statement.target), *formula.elements(statement.value)]


def operands_of(*statements: Statement) -> frozenset[str]:
    return frozenset(x.operand for statement in statements for x in elements_of(statement))


def substituted(expression: Expression, old: Expression, new: Expression) -> Expression:
    if expression == old:
        return new
    if not isinstance(expression, Compound):
        return expression
    arguments = tuple(substituted(argument, old, new) for argument in expression.arguments)
    return replace(expression, arguments=arguments)


def renamed(expression: Expression, names: Mapping[str, str]) -> Expression:
    """The expression with letters renamed, summed ones too."""

    def element(node: Element) -> Element:
        if isinstance(node, Access):
            return replace(node, indices=tuple(names.get(x, x) for x in node.indices))
        return replace(node, subscripts=tuple(map(subscript, node.subscripts)))

    def subscript(old: formula.Subscript) -> formula.Subscript:
        return old.with_leaves(lambda x: names.get(x, x) if isinstance(x, str) else element(x))

    def change(node: Expression) -> Expression:
        match node:
            case Access() | Lookup():
                return element(node)
            case Position():
                return replace(node, subscript=subscript(node.subscript))
            case Fold():
                summed = tuple(names.get(x, x) for x in node.summed)
                ranges = (
                    Bounds(names.get(x, x), subscript(a), subscript(b)) for x, a, b in node.ranges
                )
                return replace(node, summed=summed, ranges=tuple(ranges))
        return node

    return formula.rewritten(expression, change)


def canonical(
    expression: Expression, sizes: Mapping[str, object], symmetric: Container[str] = ()
) -> tuple[Hashable, list[str]]:
    """A key that is equal for expressions that differ only in their letters' names, the order of
    factors or terms, and which way round they read `symmetric` operands. Also its letters, in the
    order in which the key numbers them."""

    def shape(node: Expression) -> str:
        """A sort key that ignores letters."""
        match node:
            case Literal():
                return repr(node)
            case Access() | Lookup():
                return node.operand
            case Position():
                return "delta" if node.is_delta else "index"
        return f"({','.join(sorted(map(shape, node.arguments)))})"

    def sort_arguments(node: Expression) -> Expression:
        if not (isinstance(node, Fold) and (is_product(node) or is_sum(node)) and is_uniform(node)):
            return node
        arguments = (summed_first(x, node.summed) for x in node.arguments)
        return replace(node, arguments=tuple(sorted(arguments, key=shape)))

    def summed_first(node: Expression, summed: Container[str]) -> Expression:
        if not (isinstance(node, Access) and node.operand in symmetric):
            return node
        sides = sorted(node.indices[-2:], key=lambda x: x not in summed)
        return replace(node, indices=(*node.indices[:-2], *sides))

    def sort_summed(node: Expression) -> Expression:
        return replace(node, summed=tuple(sorted(node.summed))) if isinstance(node, Fold) else node

    ordered = formula.rewritten(expression, sort_arguments)
    used = list(formula.written_indices(ordered))
    used += [x for node in reductions(ordered) for x in node.summed]
    letters = list(dict.fromkeys(used))
    numbered = renamed(ordered, {x: str(number) for number, x in enumerate(letters)})
    return (formula.rewritten(numbered, sort_summed), tuple(sizes[x] for x in letters)), letters


def text(expression: Expression, in_call: bool = False) -> str:
    """The expression as `explain` shows it, with parentheses that give the order. Within a call,
    a product's sum is spelt out, since an implied one would go around the whole term."""
    argument = partial(text, in_call=True)
    match expression:
        case Literal():
            return str(expression.value)
        case Access():
            return str(expression)
        case Lookup():
            return f"{expression.operand}[{','.join(map(_subscript, expression.subscripts))}]"
        case Position(is_delta=True):
            gap = expression.subscript
            left = formula.Subscript(tuple((x, n) for x, n in gap.terms if n > 0))
            right = formula.Subscript(tuple((x, -n) for x, n in gap.terms if n < 0), -gap.offset)
            return f"delta({_subscript(left)},{_subscript(right)})"
        case Position():
            return f"index({_subscript(expression.subscript)})"
        case Function(name="neg"):
            return f"-{_parenthesised(expression.arguments[0], in_call)}"
        case Function(name, (Access() | Lookup() as counter,)) if name == COUNT:
            return f"index({_subscript(counter.subscripts[0])})"
        case Function(name, (a, b, x, y)) if name in SELECTIONS.values():
            condition = f"{name.removeprefix('where_')}({argument(x)}, {argument(y)})"
            return f"where({condition}, {argument(a)}, {argument(b)})"
        case Function():
            return f"{expression.name}({', '.join(map(argument, expression.arguments))})"
    how, arguments = expression.arithmetic, expression.arguments
    if len(arguments) == 1:
        body = text(arguments[0], in_call)
    elif how.operation == "mul":
        body = " * ".join(_parenthesised(x, in_call) for x in arguments)
    elif how.operation == "add":
        terms = (
            f"{'-' if minus else '+'} {text(x, in_call)}" for minus, x in map(signed, arguments)
        )
        body = re.sub(r"^\+ |(?<=^-) ", "", " ".join(terms))
    else:
        body = f"{how.operation}({', '.join(map(argument, arguments))})"
    implied = how.reduction == "add" and how.operation == "mul" and len(arguments) > 1
    if (implied and not (in_call or expression.ranges)) or not expression.summed:
        return body
    ranges = {x: f" in {_subscript(a)}..{_subscript(b)}" for x, a, b in expression.ranges}
    return f"{how.reduction}({','.join(x + ranges.get(x, '') for x in expression.summed)}: {body})"


def _parenthesised(node: Expression, in_call: bool) -> str:
    infix = isinstance(node, Fold) and node.arithmetic.operation in ("mul", "add")
    return f"({text(node, in_call)})" if infix else text(node, in_call)


def _subscript(subscript: formula.Subscript) -> str:
    def term(x: formula.Term) -> str:
        if isinstance(x, Division):
            dividend = x.dividend.plain or f"({_subscript(x.dividend)})"
            return f"({dividend}{'%' if x.remainder else '/'}{x.divisor})"
        return x if isinstance(x, str) else text(x)

    terms = [term(x) if n == 1 else f"{n}*{term(x)}" for x, n in subscript.terms]
    terms += [str(subscript.offset)] * bool(subscript.offset or not terms)
    return "+".join(terms).replace("+-", "-")


def statement_text(statement: Statement) -> str:
    target, value, word = text(statement.target), text(statement.value), joining(statement.value)
    if statement.accumulate and word != "add":
        return f"{target} = {word}({target}, {value})"
    return f"{target} {'+=' if statement.accumulate else '='} {value}"
