"""Unroll the statements of one item fully, to a graph of scalar operations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import product as choices
from typing import NamedTuple

from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import BOOL, Dtype
from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Lookup,
    Position,
    Statement,
    free_indices,
)
from einsmith.plan.constants.layouts import Packed, everything
from einsmith.plan.constants.window import density, is_stored_dense
from einsmith.plan.ir.indexing import moved
from einsmith.plan.ir.names import stem_of
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import View
from einsmith.plan.lower import sparsity, trees
from einsmith.plan.lower.batch.graph import Array, Builder, Gather, Graph, Node, Place, Scatter
from einsmith.plan.lower.beta_zero import beta_scalars, scaled_target, with_beta_zero
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics

Indices = Mapping[str, int]  # of the unrolled letters, from the start of their spans
_ON_TRUTHS = {"mul": "and", "min": "and", "add": "or", "max": "or"}


class _UnsuitableError(Exception):
    """The statements have something that a graph cannot say."""


class _Term(NamedTuple):
    negative: bool
    factors: tuple[Node, ...]


def unrolled(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str], ordered: bool
) -> Graph | None:
    """The graph for the first index of each letter of `loops`, and every index of the others.
    If it is `ordered`, it rounds just as a reproducible row must."""
    unroller = _Unroller(frame, loops, ordered)
    if any(isinstance(statement, trees.Mirror) for statement in statements):
        return None
    used = [x for statement in statements for x in trees.elements_of(statement)]
    indexed = {x.operand for x in used if isinstance(x, Lookup) and x.index_operands}
    for name in indexed.intersection(statement.target.operand for statement in statements):
        if sum(x.operand == name for x in used) > 1:  # which elements meet is not known
            return None
    try:
        for statement in statements:
            unroller.run(statement)
    except _UnsuitableError:
        return None
    writes = unroller.written.items()
    return unroller.nodes.graph(
        {x: node for x, node in writes if isinstance(x, Place)},
        unroller.scatters,
        tuple(unroller.constants.values()),
    )


@dataclass
class _Unroller:
    frame: Frame
    loops: Sequence[str]
    ordered: bool
    nodes: Builder = field(default_factory=Builder)
    # The latest value of each element: by its place, or for a temporary, its name and subscripts.
    written: dict[Place | tuple[str, tuple[int, ...]], Node] = field(default_factory=dict)
    scatters: list[Scatter] = field(default_factory=list)
    constants: dict[str, Packed] = field(default_factory=dict)
    _zeros: set[Node] = field(default_factory=set)  # of constants, and dropped from products
    _units: dict[Node, bool] = field(default_factory=dict)  # 1 and -1, and whether it is negative
    _values: dict[tuple[int, tuple[int, ...]], Node] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._view = cache(self._view_of)
        self._free: dict[int, tuple[Expression, list[str]]] = {}  # by id, which it keeps alive

    def run(self, statement: Statement) -> None:
        target, how, nodes = statement.target, statement.value.arithmetic, self.nodes
        row, column = sparsity.triangle_of(statement) or (None, None)
        symmetry = self.frame.facts.operands[target.operand].symmetry
        if (symmetry and not row) or {row, column} & {*self.loops, *self.frame.spans}:
            raise _UnsuitableError
        points = [
            x for x in self._points(target.indices, {}) if not row or x[row] >= x[column or row]
        ]
        cases = self._cases(statement, _betas(statement, self.frame))
        self._values.clear()
        values = [self._chosen(cases, point) for point in points]
        for point, value in zip(points, values, strict=True):
            key = self._key(target, point)
            if isinstance(key, Place) and key.array.gathers:
                reduction = trees.joining(statement.value) if statement.accumulate else None
                self.scatters.append(Scatter(key, value, reduction))
                continue
            if statement.accumulate:
                old = nodes.converted(self._element(target, point), how.accumulator)
                value = self._joined(trees.joining(statement.value), value, old)
            value = nodes.converted(value, target.dtype)
            self.written[key] = value
            if row and column:
                if symmetry == "hermitian" and point[row] == point[column]:
                    value = nodes.converted(nodes.converted(value, target.dtype.part), target.dtype)
                elif symmetry == "hermitian":
                    value = nodes.apply("conj", value)
                mirrored = {**point, row: point[column], column: point[row]}
                self.written[self._key(target, mirrored)] = value

    def _cases(self, statement: Statement, betas: Sequence[Access]) -> "_Cases":
        if not betas:
            return statement.value
        if self.ordered:
            raise _UnsuitableError
        zero = with_beta_zero(statement, betas[0], self.frame.facts)
        return betas[0], self._cases(statement, betas[1:]), self._cases(zero, betas[1:])

    def _chosen(self, cases: "_Cases", point: Indices) -> Node:
        """The value for the scalars that turn out to be 0, before it is rounded to its result."""
        if isinstance(cases, Fold):
            return self._reduced(cases, point)
        beta, usual, zero = cases
        place = self._key(beta, {})
        if not isinstance(place, Place) or place in self.written:
            raise _UnsuitableError
        first = self._chosen(usual, point)
        second = self.nodes.converted(self._chosen(zero, point), first.dtype)
        return self.nodes.apply("unless_zero", first, second, scalar=place)

    def _points(self, letters: Sequence[str], outer: Indices) -> Iterator[Indices]:
        own = [x for x in dict.fromkeys(letters) if x not in self.loops]
        for indices in choices(*(range(self.frame.typical([x])) for x in own)):
            yield {**outer, **dict(zip(own, indices, strict=True))}

    # Elements

    def _view_of(self, leaf: Element | Literal) -> View:
        """All the views of an operand are dense alike, so that one element has one place."""
        view = self.frame.view(leaf)
        if isinstance(leaf, Literal):
            return view
        view = replace(view, dense=self.frame.storage[leaf.operand].dense)
        if view.entries and is_stored_dense(view):
            # The zeros of a sparse one must be dropped, so each of its entries has to be known.
            full = density(view.entries.known) > heuristics.FULL_DENSITY and not self.ordered
            if view.indexing.gathers or (full and not view.strides.keys().isdisjoint(self.loops)):
                view = self._in_memory(view)
        return replace(view, indexing=view.indexing.with_indices(self._in_memory))

    def _in_memory(self, view: View) -> View:
        """The same view, with memory for its entries if it is of a constant."""
        if not view.entries:
            return view
        name = f"stored_{stem_of(view.pointer)}"
        if self.frame.facts.operands[stem_of(view.pointer)].role != "constant":
            raise _UnsuitableError
        self.constants[name] = Packed(name, everything(view))
        strides, offset = view.entries.strides, view.entries.offset
        return View(name, view.dtype, strides, offset, indexing=view.indexing)

    def _key(self, element: Element, point: Indices) -> Place | tuple[str, tuple[int, ...]]:
        if element.operand in self.frame.storage:
            view = self._view(element)
            if view.indexing.boundaries:
                raise _UnsuitableError
            return self._place(view, point)
        subscripts = []
        for subscript in element.subscripts:
            if any(isinstance(x, Access) for x, _ in subscript.terms):
                raise _UnsuitableError
            moves = (point.get(str(x), 0) * step for x, step in subscript.terms)
            subscripts.append(subscript.offset + sum(moves))
        if self.frame.facts.operands[element.operand].fill is not None:
            raise _UnsuitableError
        return element.operand, tuple(subscripts)

    def _place(self, view: View, point: Indices) -> Place:
        offset: Number = moved(view.offset, view.strides, point)
        gathers = []
        for gather in view.indexing.gathers:
            if view.entries:
                raise _UnsuitableError
            terms = tuple((self._place(index, point), factor) for index, factor in gather.terms)
            gathers.append(Gather(terms, gather.axis.stride))
            offset += gather.bias * gather.axis.stride
        strides = tuple((x, view.strides[x]) for x in self.loops if view.strides.get(x, 0) != 0)
        return Place(Array(view.pointer, view.dtype, view.dense, strides, tuple(gathers)), offset)

    def _element(self, element: Element, point: Indices) -> Node:
        key = self._key(element, point)
        if key in self.written:
            return self.written[key]
        if not isinstance(key, Place):
            raise _UnsuitableError
        if entries := self._view(element).entries:
            position = moved(entries.offset, entries.strides, point)
            if self.ordered or key.array.strides or not isinstance(position, int):
                raise _UnsuitableError
            if (value := entries.known.at(position)) is not None:
                return self._literal(Literal(value, element.dtype), droppable=True)
        return self.nodes.read(key, element.dtype)

    def _literal(self, literal: Literal, droppable: bool = False) -> Node:
        """A `droppable` 0 takes any product that it is in out of its sum."""
        zero = droppable and literal.value == 0  # a 0 that the user wrote must pass a NaN on
        node = self.nodes.read(self._place(self._view(literal), {}), literal.dtype, apart=zero)
        if zero:
            self._zeros.add(node)
        elif droppable and literal.value in (1, -1):
            self._units[node] = literal.value == -1
        return node

    # Expressions

    def _value(self, node: Expression, point: Indices) -> Node:
        if isinstance(node, Literal):
            return self._literal(node)
        if isinstance(node, Position):
            raise _UnsuitableError
        if id(node) not in self._free:
            self._free[id(node)] = node, [x for x in free_indices(node) if x not in self.loops]
        key = id(node), tuple([point[x] for x in self._free[id(node)][1]])
        if key not in self._values:
            self._values[key] = self._computed(node, point)
        return self._values[key]

    def _computed(self, node: Element | Function | Fold, point: Indices) -> Node:
        if isinstance(node, Fold):
            return self._cast(self._reduced(node, point), node.dtype, node.dtype)
        if not isinstance(node, Function):
            return self._element(node, point)
        arguments = [self._value(x, point) for x in node.arguments]
        if node.name == "neg" and arguments[0] in self._zeros:
            return arguments[0]
        return self.nodes.apply(node.name, *arguments)

    def _cast(self, node: Node, cast: Dtype, dtype: Dtype) -> Node:
        """The node, converted to `cast` and then to `dtype`."""
        if node in self._zeros or node in self._units:
            number = 0 if node in self._zeros else -1 if self._units[node] else 1
            if number >= 0 or cast.kind not in ("uint", "bool"):
                return self._literal(Literal(number, dtype), droppable=True)
        return self.nodes.converted(self.nodes.converted(node, cast), dtype)

    def _arguments(self, node: Fold, point: Indices) -> list[Node]:
        pairs = zip(node.arguments, node.arithmetic.casts, strict=True)
        return [self._cast(self._value(x, point), cast, cast.working) for x, cast in pairs]

    def _reduced(self, node: Fold, point: Indices) -> Node:
        """Its value in its accumulator's dtype."""
        how = node.arithmetic
        if _is_linear(node):
            total = self._total(list(self._terms(node, point)), how.accumulator)
        else:
            terms = (self._operated(node, x) for x in self._points(node.summed, point))
            total = reduce(lambda a, b: self._joined(trees.joining(node), a, b), terms)
        if how.reduction == "mean" and node.summed:
            return self.nodes.apply("mean", total, count=self.frame.typical(node.summed))
        return total

    def _operated(self, node: Fold, point: Indices) -> Node:
        """One term of any reduction."""
        how, arguments = node.arithmetic, self._arguments(node, point)
        if len(set(how.casts)) > 1:
            raise _UnsuitableError
        if how.operation in COMPARISONS and arguments[1:]:
            term = self.nodes.apply(how.operation, *arguments, dtype=BOOL)
        else:
            term = reduce(lambda a, b: self._joined(how.operation, a, b), arguments)
        return self.nodes.converted(term, how.accumulator)

    def _joined(self, word: str, left: Node, right: Node) -> Node:
        word = _ON_TRUTHS.get(word, word) if left.dtype == BOOL else word
        return self.nodes.apply(word, left, right)

    def _terms(self, node: Fold, outer: Indices) -> Iterator[_Term]:
        """The signed products whose sum it is. Those with a factor that is known to be 0 go."""
        dtype = node.arithmetic.accumulator
        for point in self._points(node.summed, outer):
            if node.arithmetic.operation == "mul":
                factors = self._arguments(node, point)
                if self._zeros.isdisjoint(factors):
                    negative = sum(self._units.get(x, False) for x in factors) % 2 == 1
                    others = tuple(x for x in factors if x not in self._units)
                    yield _Term(negative, others or (self._literal(Literal(1, dtype)),))
                continue
            for argument in node.arguments:
                minus, inner = (
                    trees.signed(argument) if argument.dtype == dtype else (False, argument)
                )
                if isinstance(inner, Fold) and self._merges(inner, node, point):
                    yield from (_Term(x != minus, rest) for x, rest in self._terms(inner, point))
                else:
                    value = self._cast(self._value(inner, point), dtype, dtype)
                    yield _Term(minus, (value,))

    def _merges(self, inner: Fold, outer: Fold, point: Indices) -> bool:
        """Whether the terms of one of a sum's arguments had better join that sum one by one."""
        how = inner.arithmetic
        alike = inner.dtype == how.accumulator == outer.arithmetic.accumulator
        if not (alike and _is_linear(inner) and how.reduction != "mean"):
            return False
        if self.ordered:
            return how.operation == "mul" and not inner.summed
        changing = {*self.loops, *point}  # with any of which it would be computed again
        used = changing.intersection(free_indices(inner))
        return not inner.summed or used == changing

    def _total(self, terms: list[_Term], dtype: Dtype) -> Node:
        if not terms:
            return self._literal(Literal(0, dtype), droppable=True)
        if not self.ordered:  # a sum that starts from a plain term needs no multiplication alone
            terms.sort(key=lambda term: (term.negative, len(term.factors) > 1))
        total: Node | None = None
        for negative, (*firsts, last) in terms:
            left = reduce(lambda a, b: self.nodes.apply("mul", a, b), firsts) if firsts else None
            if total and left:
                total = self.nodes.apply("msub" if negative else "madd", left, last, total)
            elif total:
                total = self.nodes.apply("sub" if negative else "add", total, last)
            else:
                total = self.nodes.apply("mul", left, last) if left else last
                total = self.nodes.apply("neg", total) if negative else total
        assert total
        return total


# A statement's value, or a scalar with the cases for when it is not 0 and for when it is.
_Cases = Fold | tuple[Access, "_Cases", "_Cases"]


def _is_linear(node: Fold) -> bool:
    """Whether it is a sum of numbers or of their products, all in one dtype."""
    return node.arithmetic.accumulator != BOOL and (trees.is_product(node) or trees.is_sum(node))


def _betas(statement: Statement, frame: Frame) -> list[Access]:
    """The scalars that leave an old output unused if they are 0."""
    terms = statement.value.arguments if trees.is_sum(statement.value) else ()
    direct = (scaled_target(statement, trees.signed(term)[1]) for term in terms)
    return list(dict.fromkeys([*beta_scalars(statement, frame.facts), *filter(None, direct)]))
