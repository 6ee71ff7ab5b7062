"""A formula as it is written, before it has dtypes. `at` is an offset into its text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS
from einsmith.model.dtypes import BY_NAME, Scalar
from einsmith.model.formula import ForLoop
from einsmith.model.functions import FUNCTIONS, PARTS


class FormulaError(Exception):
    def __init__(self, at: int, cause: str) -> None:
        super().__init__(cause)
        self.at = at


class Divided(NamedTuple):
    """`h/3` or `i%4`, in a subscript."""

    dividend: Affine
    divisor: int
    remainder: bool


@dataclass(frozen=True)
class Affine:
    """A subscript: `offset`, plus multiples of indices, of index operands and of divisions."""

    terms: tuple[tuple[str | Use | Divided, int], ...]
    offset: int = 0

    @property
    def plain(self) -> str | None:
        """The index, if that is all there is."""
        match self.terms, self.offset:
            case ((str(index), 1),), 0:
                return index
        return None

    @property
    def leaves(self) -> Iterator[str | Use]:
        for term, _ in self.terms:
            yield from term.dividend.leaves if isinstance(term, Divided) else (term,)

    @property
    def indices(self) -> tuple[str, ...]:
        found = (y for x in self.leaves for y in ((x,) if isinstance(x, str) else free(x)))
        return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class Use:
    """An operand's name, and what is in its brackets."""

    at: int
    name: str
    subscripts: tuple[Affine, ...]
    bare: bool = False  # without brackets
    # As in `inv(A)[i,j]`. Each such use is replaced at once; see implied.py.
    function: str = ""


@dataclass(frozen=True)
class Number:
    at: int
    value: Scalar
    is_named: bool = False  # `inf()`, and not digits that overflowed


@dataclass(frozen=True)
class Position:
    """`index(subscript)`, or a `delta` of two subscripts whose difference this is."""

    at: int
    subscript: Affine
    is_delta: bool = False


@dataclass(frozen=True)
class Apply:
    """An op, a function or a dtype's name. A product is "mul", and a sum of terms is "+"."""

    at: int
    op: str
    arguments: tuple[Node, ...]
    # A product's factors as written: a product in brackets is one of these, and several arguments.
    factors: tuple[Node, ...] = field(default=(), compare=False, repr=False)


class Range(NamedTuple):
    letter: str
    start: Affine
    stop: Affine


@dataclass(frozen=True)
class Reduce:
    """One of REDUCTIONS or ARG_REDUCTIONS, or "softmax", whose value keeps its indices."""

    at: int
    reduction: str
    indices: tuple[str, ...]
    body: Node
    ranges: tuple[Range, ...] = ()


Node = Use | Number | Position | Apply | Reduce


@dataclass(frozen=True)
class Assignment:
    target: Use
    terms: tuple[Node, ...]  # with `-=`, each is negated
    accumulate: bool
    declares: bool  # let
    loops: tuple[ForLoop, ...] = ()
    # "require" or a matrix function, if the formula does not name this statement's temporary.
    implied_by: str = ""


@dataclass(frozen=True)
class Parsed:
    statements: tuple[Assignment, ...]
    lines: tuple[str, ...]  # without comments, and indented within loops


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Reduce):
        return (node.body,)
    return node.arguments if isinstance(node, Apply) else ()


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all below them, from left to right, but for index operands."""
    for node in nodes:
        yield node
        yield from walk(*children(node))


def uses(*nodes: Node) -> Iterator[Use]:
    return (node for node in walk(*nodes) if isinstance(node, Use))


def subscripts(node: Node) -> tuple[Affine, ...]:
    """Its own, among which are the bounds of ranges."""
    match node:
        case Use():
            return node.subscripts
        case Position():
            return (node.subscript,)
        case Reduce():
            return tuple(x for _, start, stop in node.ranges for x in (start, stop))
    return ()


def index_operands(node: Node) -> tuple[Use, ...]:
    """Those in its own subscripts."""
    return tuple(
        x for subscript in subscripts(node) for x in subscript.leaves if isinstance(x, Use)
    )


def free(node: Node) -> tuple[str, ...]:
    """The indices on which its value depends, in order of first appearance."""
    found = [x for subscript in subscripts(node) for x in subscript.indices]
    found += (x for child in children(node) for x in free(child))
    bound = node.indices if isinstance(node, Reduce) and node.reduction != "softmax" else ()
    return tuple(x for x in dict.fromkeys(found) if x not in bound)


def own_indices(node: Node) -> tuple[str, ...]:
    """Those in its own subscripts, and those that it reduces."""
    listed = node.indices if isinstance(node, Reduce) else ()
    return (*listed, *(x for subscript in subscripts(node) for x in subscript.indices))


def given_indices(statement: Assignment) -> tuple[str, ...]:
    """Those that its terms are not summed over: the left side's, and the loops'."""
    return tuple(dict.fromkeys((*free(statement.target), *(x.letter for x in statement.loops))))


def is_index(node: Node) -> bool:
    """Whether its value is an index. That has no dtype of its own, as a number has none."""
    if isinstance(node, Position):
        return not node.is_delta
    return isinstance(node, Reduce) and node.reduction in ARG_REDUCTIONS


def is_truth(node: Node) -> bool:
    """Whether it is a comparison, or logic on one."""
    if isinstance(node, Apply) and node.op in COMPARISONS:
        return True
    word = node.op if isinstance(node, Apply) else getattr(node, "reduction", "")
    return word in ("and", "or", "mul", "min", "max") and any(map(is_truth, children(node)))


def value_children(node: Node) -> tuple[Node, ...]:
    """The children whose dtypes bear on its own. A condition's and an argmax's do not."""
    if isinstance(node, Apply) and node.op == "where":
        return node.arguments[1:]
    return () if is_index(node) else children(node)


def difference(left: Affine, right: Affine) -> Affine:
    terms = dict(left.terms)
    for x, times in right.terms:
        terms[x] = terms.get(x, 0) - times
    return Affine(tuple(x for x in terms.items() if x[1]), left.offset - right.offset)


def plain(index: str) -> Affine:
    return Affine(((index, 1),))


def is_conversion(node: Node) -> bool:
    return isinstance(node, Apply) and node.op in BY_NAME


def is_function(node: Node) -> bool:
    return isinstance(node, Apply) and (node.op in FUNCTIONS or node.op in PARTS)


def softmax_expanded(node: Reduce) -> Node:
    """The greatest value is taken off first, so that nothing overflows. Outside a range it is 0."""
    at, indices, body, ranges = node.at, node.indices, node.body, node.ranges
    power = Apply(at, "exp", (Apply(at, "sub", (body, Reduce(at, "max", indices, body, ranges))),))
    value = Apply(at, "div", (power, Reduce(at, "add", indices, power, ranges)))
    for letter, start, stop in ranges:
        own = Position(at, plain(letter))
        inside = Apply(at, "lt", (own, Position(at, stop)))
        if start != Affine(()):
            inside = Apply(at, "and", (Apply(at, "ge", (own, Position(at, start))), inside))
        value = Apply(at, "where", (inside, value, Number(at, 0)))
    return value


def negated(node: Node) -> Node:
    if isinstance(node, Apply) and node.op == "neg":
        return node.arguments[0]
    return Apply(node.at, "neg", (node,))


def unsigned(node: Node) -> tuple[Node, bool]:
    """The node without its minus sign, and whether it had one."""
    if isinstance(node, Apply) and node.op == "neg":
        return node.arguments[0], True
    return node, False
