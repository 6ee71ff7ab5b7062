"""Unroll the statements of one item fully, to a graph of scalar operations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import product as choices
from typing import NamedTuple

from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS
from einsmith.model.dtypes import BOOL, U32, U64, Dtype
from einsmith.model.formula import (
    Access,
    Division,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Lookup,
    MatrixStatement,
    Position,
    Requirement,
    Statement,
    Subscript,
    Term,
    free_indices,
)
from einsmith.model.functions import LINEAR
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.plan.constants.layouts import Packed, everything
from einsmith.plan.constants.window import density, is_stored_dense
from einsmith.plan.ir.indexing import moved
from einsmith.plan.ir.names import stem_of
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import View
from einsmith.plan.lower import solves, sparsity, trees
from einsmith.plan.lower.batch import complex_parts, factorising
from einsmith.plan.lower.batch.calculator import Calculator
from einsmith.plan.lower.batch.factorising import Factors, Invertible
from einsmith.plan.lower.batch.graph import (
    Array,
    Gather,
    Graph,
    Guards,
    Node,
    Place,
    Scatter,
    UnsuitableError,
)
from einsmith.plan.lower.batch.letters import has_division
from einsmith.plan.lower.beta_zero import beta_scalars, scaled_target, with_beta_zero
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine import heuristics

Indices = Mapping[str, int]  # of the unrolled letters, from the start of their spans
_ON_TRUTHS = {"mul": "and", "min": "and", "add": "or", "max": "or"}


class _Term(NamedTuple):
    negative: bool
    factors: tuple[Node, ...]


def unrolled(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str], ordered: bool
) -> Graph | None:
    """The graph for the first index of each letter of `loops`, and every index of the others.
    If it is `ordered`, it rounds just as a reproducible row must."""
    has_matrices = any(isinstance(statement, MatrixStatement) for statement in statements)
    statements = solves.isolated(statements, frame.facts)
    solving = {s.made for s in statements if isinstance(s, solves.Solve) and s.sides}
    unroller = _Unroller(frame, loops, ordered, has_matrices, solving)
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
        graph = unroller.graph()
        return complex_parts.split(graph, unroller.calculator) if has_matrices else graph
    except UnsuitableError:
        return None


@dataclass
class _Unroller:
    frame: Frame
    loops: Sequence[str]
    ordered: bool
    by_triangles: bool  # whether a symmetric operand is read from its lower triangle alone
    solving: set[MatrixStatement]  # those that meet right sides
    # The latest value of each element: by its place, or for a temporary, its name and subscripts.
    written: dict[Place | tuple[str, tuple[int, ...]], Node] = field(default_factory=dict)
    scatters: list[Scatter] = field(default_factory=list)
    constants: dict[str, Packed] = field(default_factory=dict)
    _item_guards: list[Node] = field(default_factory=list)
    _whole_guards: list[Node] = field(default_factory=list)
    # By the name of a matrix function's temporary, and the matrix's indices in its batch.
    _factors: dict[tuple[str, tuple[int, ...]], Factors] = field(default_factory=dict)
    _values: dict[tuple[int, tuple[int, ...]], Node] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._view = cache(self._view_of)
        self.calculator = Calculator(lambda literal: self._place(self._view(literal), {}))
        self.nodes = self.calculator.nodes
        self._free: dict[int, tuple[Expression, list[str]]] = {}  # by id, which it keeps alive

    def graph(self) -> Graph:
        writes = {x: node for x, node in self.written.items() if isinstance(x, Place)}
        item, whole = self._item_guards, self._whole_guards
        if not self.loops:
            item, whole = item + whole, []
        elif any(guard.letters for guard in whole):
            raise UnsuitableError
        guards = Guards(self._merged(item), self._merged(whole))
        return self.nodes.graph(writes, self.scatters, tuple(self.constants.values()), guards)

    def _merged(self, guards: Sequence[Node]) -> tuple[Node, ...]:
        """One guard for all those of each dtype."""
        merged: dict[Dtype, Node] = {}
        for guard in dict.fromkeys(guards):
            earlier = merged.get(guard.dtype)
            merged[guard.dtype] = self.nodes.apply("or", earlier, guard) if earlier else guard
        return tuple(merged.values())

    # Statements

    def run(self, statement: Statement) -> None:
        self._values.clear()
        match statement:
            case MatrixStatement():
                self._factorise(statement)
            case solves.Solve():
                self._solve(statement)
            case Requirement():
                self._require(statement)
            case _:
                self._assign(statement)

    def _require(self, statement: Requirement) -> None:
        calc, holds = self.calculator, self._value(statement.value, {})
        wide = any(x.dtype.part.size == U64.size for x in self.nodes.nodes.values())
        bits = U64 if wide else U32  # so that it may share vectors with the other nodes
        self._whole_guards.append(
            self.nodes.apply("sub", calc.converted(holds, bits), calc.number(1, bits))
        )

    def _factorise(self, made: MatrixStatement) -> None:
        function, (row, column) = MATRIX_FUNCTIONS[made.function], made.axes
        rows, columns = (range(self.frame.typical([x])) for x in made.axes)
        # Every matrix must be met, even if there turns out to be nothing to do with it.
        others = (x for x in self.loops if x not in made.batch)
        if len(rows) < len(columns) or (made.batch and any(map(self.frame.may_be_empty, others))):
            raise UnsuitableError

        def element(point: Indices, i: int, j: int) -> Node:
            if (function.reads, True) in (("lower", i < j), ("upper", i > j)):
                return self.calculator.number(0, made.target.dtype)
            read = self._value(made.matrix, {**point, row: i, column: j})
            return self.calculator.converted(read, made.target.dtype)

        for point in self._points(made.batch, {}):
            matrix = [[element(point, i, j) for j in columns] for i in rows]
            factors = factorising.factorised(
                made.function, matrix, self.calculator, made in self.solving
            )
            self._factors[made.target.operand, _indices(made.batch, point)] = factors
            (self._item_guards if made.batch else self._whole_guards).extend(factors.guards)

    def _solve(self, solve: solves.Solve) -> None:
        found: list[tuple[Indices, Node]] = []
        for point in self._points((*solve.batch, *solve.side_letters), {}):
            factors = self._factors[solve.result.operand, _indices(solve.batch, point)]
            if solve.sides:
                assert isinstance(factors, Invertible)
                (summed,) = solve.value.summed
                side = [self._value(solve.sides, x) for x in self._points([summed], point)]
                side = [self.calculator.converted(x, factors.dtype) for x in side]
                values = factors.solved(side, transposed=summed == solve.axes[0])
            else:
                values = [x for row in factors.value() for x in row]
            kept = [x for x in solve.axes if x not in solve.value.summed]
            found += zip(self._points(kept, point), values, strict=True)
        for point, value in found:
            self.written[self._key(solve.target, point)] = value

    def _assign(self, statement: Statement) -> None:
        target, how, nodes = statement.target, statement.value.arithmetic, self.nodes
        row, column = sparsity.triangle_of(statement) or (None, None)
        symmetry = self.frame.facts.operands[target.operand].symmetry
        if (symmetry and not row) or {row, column} & {*self.loops, *self.frame.spans}:
            raise UnsuitableError
        points = [
            x for x in self._points(target.indices, {}) if not row or x[row] >= x[column or row]
        ]
        cases = self._cases(statement, _betas(statement, self.frame))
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
            value = self.calculator.converted(value, target.dtype)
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
            raise UnsuitableError
        zero = with_beta_zero(statement, betas[0], self.frame.facts)
        return betas[0], self._cases(statement, betas[1:]), self._cases(zero, betas[1:])

    def _chosen(self, cases: "_Cases", point: Indices) -> Node:
        """The value for the scalars that turn out to be 0, before it is rounded to its result."""
        if isinstance(cases, Fold):
            return self._reduced(cases, point)
        beta, usual, zero = cases
        place = self._key(beta, {})
        if not isinstance(place, Place) or place in self.written:
            raise UnsuitableError
        first = self._chosen(usual, point)
        second = self.nodes.converted(self._chosen(zero, point), first.dtype)
        return self.nodes.apply("unless_zero", first, second, scalar=place)

    def _points(self, letters: Sequence[str], outer: Indices) -> Iterator[Indices]:
        own = [x for x in dict.fromkeys(letters) if x not in self.loops]
        for indices in choices(*(range(self.frame.typical([x])) for x in own)):
            yield {**outer, **dict(zip(own, indices, strict=True))}

    def _terms_of(self, node: Fold, outer: Indices) -> Iterator[Indices]:
        """The points of a reduction that lie within its ranges."""
        if node.ranges and self.ordered:  # whose order is settled only once its bounds are known
            raise UnsuitableError
        for point in self._points(node.summed, outer):
            if all(
                self._evaluated(start, point)
                <= self._index(x, point)
                < self._evaluated(stop, point)
                for x, start, stop in node.ranges
            ):
                yield point

    # Subscripts

    def _index(self, letter: str, point: Indices) -> int:
        start = self.frame.span(letter).start
        if letter in self.loops or not isinstance(start, int):
            raise UnsuitableError
        return start + point.get(letter, 0)

    def _evaluated(self, subscript: Subscript, point: Indices) -> int:
        def value(term: Term) -> int:
            if isinstance(term, Division):
                return divmod(self._evaluated(term.dividend, point), term.divisor)[term.remainder]
            if not isinstance(term, str):
                raise UnsuitableError
            return self._index(term, point)

        return subscript.offset + sum(value(term) * times for term, times in subscript.terms)

    def _resolved(self, element: Element, point: Indices) -> Element:
        """The same element, with a number for each subscript that has a division."""
        if not any(map(has_division, element.subscripts)):
            return element
        subscripts = (
            Subscript((), self._evaluated(x, point)) if has_division(x) else x
            for x in element.subscripts
        )
        return Lookup(element.operand, tuple(subscripts), element.dtype)

    # Elements

    def _view_of(self, leaf: Element | Literal) -> View:
        """All the views of an operand are dense alike, so that one element has one place."""
        view = self.frame.view(leaf)
        if isinstance(leaf, Literal):
            return view
        if self.frame.open_divisions(leaf):  # of the letter of a loop around it
            raise UnsuitableError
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
            raise UnsuitableError
        self.constants[name] = Packed(name, everything(view))
        strides, offset = view.entries.strides, view.entries.offset
        return View(name, view.dtype, strides, offset, indexing=view.indexing)

    def _key(self, element: Element, point: Indices) -> Place | tuple[str, tuple[int, ...]]:
        element = self._resolved(element, point)
        if element.operand in self.frame.storage:
            view = self._view(element)
            if view.indexing.boundaries:
                raise UnsuitableError
            return self._place(view, point)
        subscripts = []
        for subscript in element.subscripts:
            if any(isinstance(x, Access) for x, _ in subscript.terms):
                raise UnsuitableError
            moves = (point.get(str(x), 0) * step for x, step in subscript.terms)
            subscripts.append(subscript.offset + sum(moves))
        if self.frame.facts.operands[element.operand].fill is not None:
            raise UnsuitableError
        return element.operand, tuple(subscripts)

    def _place(self, view: View, point: Indices) -> Place:
        offset: Number = moved(view.offset, view.strides, point)
        gathers = []
        for gather in view.indexing.gathers:
            if view.entries:
                raise UnsuitableError
            terms = tuple((self._place(index, point), factor) for index, factor in gather.terms)
            gathers.append(Gather(terms, gather.axis.stride))
            offset += gather.bias * gather.axis.stride
        strides = tuple((x, view.strides[x]) for x in self.loops if view.strides.get(x, 0) != 0)
        return Place(Array(view.pointer, view.dtype, view.dense, strides, tuple(gathers)), offset)

    def _element(self, element: Element, point: Indices) -> Node:
        element = self._resolved(element, point)
        key = self._key(element, point)
        if key in self.written:
            return self.written[key]
        if self.by_triangles and (mirrored := self._from_lower_triangle(element, point)):
            return mirrored
        if not isinstance(key, Place):
            raise UnsuitableError
        if entries := self._view(element).entries:
            position = moved(entries.offset, entries.strides, point)
            varies = any(entries.strides.get(x, 0) != 0 for x in self.loops)
            if self.ordered or varies or not isinstance(position, int):
                raise UnsuitableError
            if (value := entries.known.at(position)) is not None:
                return self.calculator.number(value, element.dtype)
        return self.nodes.read(key, element.dtype)

    def _from_lower_triangle(self, element: Element, point: Indices) -> Node | None:
        """Its value, if it lies above the diagonal of a symmetric operand."""
        symmetry = self.frame.facts.operands[element.operand].symmetry
        if not (symmetry and isinstance(element, Access)):
            return None
        *batch, row, column = element.indices
        if {row, column} & {*self.loops, *self.frame.spans} or point[row] >= point[column]:
            return None
        lower = self._element(replace(element, indices=(*batch, column, row)), point)
        return self.calculator.conj(lower) if symmetry == "hermitian" else lower

    # Expressions

    def _value(self, node: Expression, point: Indices) -> Node:
        if isinstance(node, Literal):
            return self.calculator.literal(node)
        assert not isinstance(node, Position)  # `rewriting` has made constants of those
        if id(node) not in self._free:
            self._free[id(node)] = node, [x for x in free_indices(node) if x not in self.loops]
        key = id(node), _indices(self._free[id(node)][1], point)
        if key not in self._values:
            self._values[key] = self._computed(node, point)
        return self._values[key]

    def _computed(self, node: Element | Function | Fold, point: Indices) -> Node:
        if isinstance(node, Fold):
            return self.calculator.cast(self._reduced(node, point), node.dtype, node.dtype)
        if not isinstance(node, Function):
            return self._element(node, point)
        arguments = [self._value(x, point) for x in node.arguments]
        if node.name in LINEAR and arguments[0] in self.calculator.zeros:
            return arguments[0]
        return self.nodes.apply(node.name, *arguments)

    def _arguments(self, node: Fold, point: Indices) -> list[Node]:
        pairs = zip(node.arguments, node.arithmetic.casts, strict=True)
        return [
            self.calculator.cast(self._value(x, point), cast, cast.working) for x, cast in pairs
        ]

    def _reduced(self, node: Fold, point: Indices) -> Node:
        """Its value in its accumulator's dtype."""
        how = node.arithmetic
        points = list(self._terms_of(node, point))
        if not points and (how.reduction != "add" or not _is_linear(node)):
            raise UnsuitableError
        if how.reduction in ARG_REDUCTIONS:
            return self._extreme_index(node, points)
        if _is_linear(node):
            total = self._total(list(self._terms(node, point)), how.accumulator)
        else:
            terms = (self._operated(node, x) for x in points)
            total = reduce(lambda a, b: self._joined(trees.joining(node), a, b), terms)
        if how.reduction == "mean" and node.summed:
            return self.nodes.apply("mean", total, count=len(points))
        return total

    def _extreme_index(self, node: Fold, points: Sequence[Indices]) -> Node:
        """That of argmax or argmin. A NaN fails the first comparison, and so takes the lead. The
        second keeps it there."""
        calc, how, (letter,) = self.calculator, node.arithmetic, node.summed
        if how.accumulator.kind == "complex":
            raise UnsuitableError
        word = how.reduction.removeprefix("arg")
        best, *values = (self._operated(node, x) for x in points)
        index, *others = (calc.literal(Literal(self._index(letter, x), how.result)) for x in points)
        for value, other in zip(values, others, strict=True):
            pair = (value, best) if word == "max" else (best, value)
            taken = calc.selected("where_le", index, other, *pair)
            index = (
                calc.selected("where_eq", taken, index, best, best)
                if best.dtype.is_inexact
                else taken
            )
            best = self._joined(word, best, value)
        return index

    def _operated(self, node: Fold, point: Indices) -> Node:
        """One term of any reduction."""
        how, arguments = node.arithmetic, self._arguments(node, point)
        if len(set(how.casts)) > 1:
            raise UnsuitableError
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
        for point in self._terms_of(node, outer):
            if node.arithmetic.operation == "mul":
                factors = self._arguments(node, point)
                if self.calculator.zeros.isdisjoint(factors):
                    negative = sum(self.calculator.units.get(x, False) for x in factors) % 2 == 1
                    others = tuple(x for x in factors if x not in self.calculator.units)
                    yield _Term(negative, others or (self.calculator.number(1, dtype),))
                continue
            for argument in node.arguments:
                minus, inner = (
                    trees.signed(argument) if argument.dtype == dtype else (False, argument)
                )
                if isinstance(inner, Fold) and self._merges(inner, node, point):
                    yield from (_Term(x != minus, rest) for x, rest in self._terms(inner, point))
                else:
                    value = self.calculator.cast(self._value(inner, point), dtype, dtype)
                    if self.ordered or value not in self.calculator.zeros:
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
            return self.calculator.number(0, dtype)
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


def _indices(letters: Sequence[str], point: Indices) -> tuple[int, ...]:
    """One that a loop around the graph sets counts as 0."""
    return tuple([point.get(x, 0) for x in letters])


def _is_linear(node: Fold) -> bool:
    """Whether it is a sum of numbers or of their products, all in one dtype."""
    return node.arithmetic.accumulator != BOOL and (trees.is_product(node) or trees.is_sum(node))


def _betas(statement: Statement, frame: Frame) -> list[Access]:
    """The scalars that leave an old output unused if they are 0."""
    terms = statement.value.arguments if trees.is_sum(statement.value) else ()
    direct = (scaled_target(statement, trees.signed(term)[1]) for term in terms)
    return list(dict.fromkeys([*beta_scalars(statement, frame.facts), *filter(None, direct)]))
