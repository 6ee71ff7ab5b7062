"""The expression graph that the test reference evaluates, built without the planner.

Conversions are explicit nodes, and a chain of products is split into pairwise contractions. Each
node records how much rounding error the kernel contract allows it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from einsmith.model import dtypes, formula
from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS, Arithmetic
from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.formula import (
    Access,
    Bounds,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Position,
    Statement,
    Subscript,
)
from einsmith.model.functions import FUNCTIONS, LINEAR
from einsmith.model.kernel import Kernel

_TYPICAL = 48  # of a run-time size, when choosing what to sum first
_REFERENCE_SLACK = 3  # roundings by which the reference itself may miss an inexact function
_SPLIT_ROUNDINGS = 4  # for a constant under even_odd: two of its entries, and two butterflies

Letters = frozenset[str]


@dataclass(frozen=True)
class Node:
    """One node of the graph. esv_node in templates/test/vectors.h explains the fields."""

    kind: str
    dtype: Dtype
    letters: Letters = frozenset()
    arguments: tuple["Node", ...] = ()
    element: Element | None = None
    subscript: Subscript | None = None
    literal: Scalar = 0
    operation: str = ""  # or function
    reduction: str = "add"
    summed: Letters = frozenset()
    span: Letters = frozenset()
    nest: tuple[str | Bounds, ...] = ()
    loose: bool = False
    unsettles: bool = False
    roundings: int = 0
    lengths: tuple[Letters, ...] = ()


class Graph:
    def __init__(self, kernel: Kernel) -> None:
        self.sizes = {x: _TYPICAL if s.follows else s.offset for x, s in kernel.sizes.items()}
        self.split = {x.name for x in kernel.operands if x.parity}
        # Where there are several sums and products, a kernel may move terms from one to another.
        self.regroups = sum(map(_is_ring, kernel.formula.folds)) > 1

    def value(self, statement: Statement) -> Node:
        """What a statement stores, before its last conversion."""
        how, new = statement.value.arithmetic, self._reduced(statement.value)
        if not statement.accumulate:
            return new
        old = _converted(Node("old", how.result), how.accumulator)
        join = "add" if how.reduction == "mean" else how.reduction
        sums = join == "add" and how.accumulator.is_inexact
        unsettles = how.accumulator.kind == "complex" and join in ("min", "max")
        node = Node("fold", how.accumulator, new.letters, (old, new), operation=join)
        if not sums:
            return replace(node, unsettles=unsettles)
        # What `y[i/4] += a * x[i]` adds to one element is a sum, from which a factor may be taken.
        terms = (x for subscript in statement.target.subscripts for x, _ in subscript.terms)
        node = replace(node, unsettles=any(isinstance(x, formula.Division) for x in terms))
        # The old value may be the first term of the sum, and so meet all its roundings.
        return replace(node, loose=True, roundings=1, lengths=tuple(_lengths_within(new)))

    def node(self, expression: Expression) -> Node:
        letters = frozenset(formula.free_indices(expression))
        match expression:
            case Literal():
                return Node("literal", expression.dtype, literal=expression.value)
            case Position():
                kind = "delta" if expression.is_delta else "position"
                node = Node(kind, dtypes.I64, letters, subscript=expression.subscript)
                return _converted(node, expression.dtype)
            case Function(name="where"):
                arguments = tuple(map(self.node, expression.arguments))
                return Node("selection", expression.dtype, letters, arguments)
            case Function():
                arguments = tuple(map(self.node, expression.arguments))
                node = Node("call", expression.dtype, letters, arguments, operation=expression.name)
                ulps = FUNCTIONS[expression.name].ulps  # each is at most two roundings
                return replace(node, roundings=ceil(2 * ulps) + _REFERENCE_SLACK if ulps else 0)
            case Fold():
                return _converted(self._reduced(expression), expression.dtype)
        return Node("element", expression.dtype, letters, element=expression)

    def _reduced(self, fold: Fold) -> Node:
        how, summed = fold.arithmetic, frozenset(fold.summed)
        arguments = tuple(map(_converted, map(self.node, fold.arguments), how.casts))
        if len(arguments) == 1 and not summed:
            return _converted(arguments[0], how.accumulator)
        reduction = "add" if how.reduction == "mean" or not summed else how.reduction
        letters = frozenset(formula.free_indices(fold))
        node = Node("fold", how.accumulator, letters, arguments, summed=summed, span=summed)
        bounds = {x.letter: x for x in fold.ranges}
        nest = tuple(bounds.get(x, x) for x in fold.summed)
        if how.reduction in ARG_REDUCTIONS:
            extreme = how.reduction.removeprefix("arg")
            return replace(node, kind="arg_extreme", dtype=how.result, reduction=extreme, nest=nest)
        node = self._bounded(replace(node, operation=how.operation, reduction=reduction), fold)
        if fold.ranges:
            node = replace(node, nest=nest)
        elif _distributes(how):
            node = self._split(node)
        if how.reduction == "mean" and summed:
            return Node("average", how.accumulator, letters, (node,), span=summed)
        return node

    def _bounded(self, node: Node, fold: Fold) -> Node:
        """`node` with its error bound: whether a kernel may reorder it, and how often it rounds."""
        op, cast, count = node.operation, fold.arithmetic.casts[0], len(node.arguments)
        parts = {x.letters & node.summed for x in node.arguments}
        regroups = count > 2 or parts != {node.summed}
        chain = regroups and cast.is_inexact and op in ("mul", "add")
        sums = node.reduction == "add" and bool(node.summed)
        is_complex = "complex" in (cast.kind, node.dtype.kind)
        complex_product = cast.kind == "complex" and count > 1 and op in ("mul", "div")
        shared = self.regroups and _is_ring(fold)
        loose = node.dtype.is_inexact and (sums or chain or complex_product or shared)
        selects = bool({op, node.reduction} & {"min", "max"})

        lengths: list[Letters] = []
        if sums:
            # The bounds of pairwise contractions compound, so in a chain their lengths add.
            widest = (x for x in parts if not any(x < other for other in parts))
            lengths += sorted(widest, key=sorted) if chain else [node.summed]
        if shared and op != "mul":  # the terms of several sums may meet in one
            lengths += (x for argument in node.arguments for x in _lengths_within(argument))
        roundings = count - 1 - sums if op in ("mul", "add", "sub", "div") else 0
        roundings = max(roundings, 0) + (cast != node.dtype and not sums)
        splits = sum(x.operand in self.split for x in formula.elements(fold)) if sums else 0
        roundings += _SPLIT_ROUNDINGS * splits
        mixes = chain or shared or is_complex or splits > 0
        return replace(
            node,
            loose=loose,
            unsettles=(loose and mixes) or (is_complex and selects),
            roundings=roundings + 3 * count * (complex_product and op == "div"),
            lengths=tuple(lengths),
        )

    def _split(self, node: Node) -> Node:
        """A chain as nested contractions: each letter is summed over just the factors with it."""
        factors, left = list(node.arguments), set(node.summed)

        def nest(letter: str) -> Letters:
            return frozenset().union(*(x.letters for x in factors if letter in x.letters))

        while partial := [x for x in sorted(left) if any(x not in y.letters for y in factors)]:
            letter = min(partial, key=lambda x: prod(self.sizes[y] for y in nest(x)))
            own, letters = tuple(x for x in factors if letter in x.letters), nest(letter)
            factors = [x for x in factors if letter not in x.letters]
            left.remove(letter)
            summed = frozenset([letter])
            inner = replace(node, letters=letters - summed, arguments=own, summed=summed)
            factors.append(replace(inner, span=summed, unsettles=False, roundings=0, lengths=()))
        return replace(node, arguments=tuple(factors), summed=frozenset(left))


def _converted(node: Node, dtype: Dtype) -> Node:
    if node.dtype == dtype:
        return node
    if node.element and node.element.dtype == node.dtype:
        return replace(node, dtype=dtype)
    return Node("conversion", dtype, node.letters, (node,))


def _is_ring(fold: Fold) -> bool:
    """Whether it is part of a floating-point sum of products."""
    how = fold.arithmetic
    works = len(fold.arguments) > 1 and how.operation in ("mul", "add", "sub")
    sums = bool(fold.summed) and how.reduction in ("add", "mean")
    return how.accumulator.is_inexact and (sums or (works and how.casts[0].is_inexact))


def _lengths_within(node: Node) -> Iterator[Letters]:
    """The letters of each sum inside `node` that a kernel may merge with a sum around it."""
    yield from node.lengths if node.loose else ()
    if node.operation in ("mul", *LINEAR) or node.kind == "conversion":
        for argument in node.arguments:
            yield from _lengths_within(argument)


def _distributes(how: Arithmetic) -> bool:
    """Whether the operation distributes over the reduction."""
    op, dtype = how.operation, how.accumulator
    if op in COMPARISONS or how.casts[0].working != dtype:
        return False
    if how.reduction == "or":
        return op == "and" or (op == "mul" and dtype == dtypes.BOOL)
    if how.reduction in ("min", "max"):
        return op == "add" and dtype.kind == "float"
    return op == "mul" and how.reduction in ("add", "mean")


def old_value(kernel: Kernel, name: str) -> tuple[bool, Sequence[str]]:
    """Whether the kernel reads an output's old contents, and the scalars that act as its beta.

    If any of those is 0, the old contents must not be read.
    """
    reads, guards = 0, []
    statements = kernel.formula.statements
    for number, statement in enumerate(statements):
        target = statement.target
        reads += len(formula.reads(statement.value, name))
        if target.operand != name:
            continue
        if statement.accumulate or not isinstance(target, Access):
            return True, ()
        # The rest of its loop may read what later turns are still to write.
        turn = {x.letter for x in statement.loops} & set(target.indices)
        later = (s for s in statements[number + 1 :] if s.loops[:1] == statement.loops[:1])
        reads += sum(x != target for s in later if turn for x in formula.reads(s.value, name))
        for fold in formula.folds(statement.value):
            factors = list(map(_unsigned, fold.arguments))
            if fold.arithmetic.operation == "mul" and target in factors:
                named = (x.operand for x in factors if isinstance(x, Access))
                guards += [x for x in named if kernel.by_name[x].role == "scalar"]
        break
    return reads > 0, tuple(dict.fromkeys(guards)) if reads == 1 else ()


def _unsigned(expression: Expression) -> Expression:
    while isinstance(expression, Function) and expression.name == "neg":
        expression = expression.arguments[0]
    return expression


def masked_letters(kernel: Kernel) -> set[str]:
    """Those along which a kernel may skip what a softmax over a range multiplies by 0."""

    def within(x: Expression) -> Iterator[str]:
        if isinstance(x, Function) and x.name == "where":
            is_ranged = any(fold.ranges for fold in formula.folds(x))
            yield from formula.free_indices(x.arguments[0]) if is_ranged else ()
        for argument in x.arguments if isinstance(x, Fold | Function) else ():
            yield from within(argument)

    return {x for statement in kernel.formula.statements for x in within(statement.value)}


def drops_zeros(kernel: Kernel) -> bool:
    """Whether a kernel can know that some factor is 0, and so leave out its product."""
    products = (x for x in kernel.formula.folds if x.arithmetic.operation == "mul")
    return (
        any(isinstance(x, Literal) and x.value == 0 for fold in products for x in fold.arguments)
        or bool(kernel.formula.lookups or kernel.formula.matrix_statements)
        or any(_makes_zeros(s.value, is_whole=True) for s in kernel.formula.statements)
        or any(x.known or x.role == "scalar" for x in kernel.operands)
    )


def _makes_zeros(x: Expression, is_whole: bool = False) -> bool:
    """Whether it has an index as a number, a selection or a range; or if it `is_whole`, is 0."""
    if isinstance(x, Literal):
        return is_whole and x.value == 0
    if not isinstance(x, Fold | Function):
        return isinstance(x, Position)
    if x.ranges if isinstance(x, Fold) else x.name == "where":
        return True
    return any(_makes_zeros(y, is_whole and len(x.arguments) == 1) for y in x.arguments)
