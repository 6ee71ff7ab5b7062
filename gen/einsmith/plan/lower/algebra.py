"""Rewrite a statement's value into a cheaper tree: products in order, and common factors out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Access,
    Expression,
    Fold,
    Function,
    Literal,
    Statement,
    free_indices,
)
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.lower import trees
from einsmith.plan.lower.distribution import distributed
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.order import Product
from einsmith.plan.lower.sparsity import Triangle, own_count, triangle_of
from einsmith.plan.lower.trees import fold, is_product, is_sum, is_uniform, negated, signed
from einsmith.plan.machine import heuristics


@dataclass(frozen=True)
class _Term:
    """A product with its nested products opened up."""

    negative: bool
    factors: tuple[tuple[Expression, Dtype], ...]  # each with its cast
    summed: tuple[str, ...]


@dataclass
class Algebra:
    facts: Facts
    choice: int = 0  # among the orders that cost about the same
    choices: int = 1  # the most that any product has offered
    _known: set[Hashable] = field(default_factory=set)
    _triangle: Triangle = None
    _written: str = ""
    _done: dict[Expression, Expression] = field(default_factory=dict)  # in this statement

    def statement(self, statement: Statement) -> Statement:
        self._triangle = triangle_of(statement)
        self._written = statement.target.operand
        self._done.clear()
        value = statement.value
        if len(value.arguments) > 2 or any(map(_is_compound, value.arguments)) or value.summed:
            return self.facts.with_value(statement, self._rewritten(value))
        return statement

    def _rewritten(self, node: Expression) -> Expression:
        if node not in self._done:
            self._done[node] = self._cheaper(node)
        return self._done[node]

    def _cheaper(self, node: Expression) -> Expression:
        if isinstance(node, Function):
            return replace(node, arguments=tuple(map(self._rewritten, node.arguments)))
        if not isinstance(node, Fold):
            return node
        how = node.arithmetic
        if parts := distributed(node, self.facts):
            return self._as_root(self._rewritten(fold("add", how.accumulator, parts)), node)
        if is_product(node) and (how.reduction != "mean" or len(node.arguments) > 2):
            return self._as_root(self._product(self._term(node), how.accumulator), node)
        if is_sum(node):
            terms = self._factored(self._terms(node), how.accumulator)
            return self._as_root(self._sum(terms, how.accumulator), node)
        node = replace(node, arguments=tuple(map(self._rewritten, node.arguments)))
        return _in_pairs(node)

    def _as_root(self, tree: Expression, old: Fold) -> Expression:
        """`tree`, which is in the accumulator's type, ending as `old` did."""
        how = old.arithmetic
        if how.reduction == "mean" and old.summed:
            # The mean is taken over the letters of the last contraction, so those must be all.
            whole = isinstance(tree, Fold) and set(tree.summed) == set(old.summed)
            if not (whole and isinstance(tree, Fold) and tree.dtype == how.accumulator):
                return _in_pairs(old)
            ending = replace(tree.arithmetic, reduction="mean", result=how.result)
            return replace(tree, arithmetic=ending)
        if tree.dtype == how.result:
            return tree
        if isinstance(tree, Fold) and tree.dtype == tree.arithmetic.accumulator == how.accumulator:
            return replace(tree, arithmetic=replace(tree.arithmetic, result=how.result))
        ending = replace(how, casts=(how.accumulator,), operation="mul", reduction="add")
        return Fold(ending, (), (tree,))

    def _term(self, node: Fold) -> _Term:
        dtype = node.arithmetic.accumulator
        negative, summed = False, list(node.summed)
        factors: list[tuple[Expression, Dtype]] = []
        for argument, cast in zip(node.arguments, node.arithmetic.casts, strict=True):
            minus, inner = (
                signed(argument) if argument.dtype == cast == dtype else (False, argument)
            )
            negative ^= minus
            if _is_open_product(inner, dtype) and isinstance(inner, Fold) and cast == dtype:
                taken = {*summed, *free_indices(node)}
                clashes = {x: self.facts.letter_like(x) for x in inner.summed if x in taken}
                nested = self._term(trees.as_fold(trees.renamed(inner, clashes)))
                negative ^= nested.negative
                factors += nested.factors
                summed += nested.summed
            elif isinstance(inner, Literal) and inner.value in (1, -1) and dtype.kind != "bool":
                negative ^= inner.value == -1
            else:
                factors.append((inner, cast))
        return _Term(negative, tuple(factors or [(Literal(1, dtype), dtype)]), tuple(summed))

    def _terms(self, node: Fold) -> list[_Term]:
        dtype, found = node.arithmetic.accumulator, []
        for argument in node.arguments:
            minus, inner = signed(argument) if argument.dtype == dtype else (False, argument)
            if isinstance(inner, Fold) and is_sum(inner) and _keeps(inner, dtype):
                terms = self._terms(inner)
            elif inner.dtype == dtype and (parts := distributed(inner, self.facts)):
                terms = self._terms(fold("add", dtype, parts))
            else:
                terms = [self._term(fold("mul", dtype, [inner]))]
            found += [replace(term, negative=term.negative != minus) for term in terms]
        return found

    def _sum(self, terms: Sequence[_Term], dtype: Dtype) -> Expression:
        return _grouped([self._product(term, dtype) for term in terms], dtype)

    def _product(self, term: _Term, dtype: Dtype) -> Expression:
        """Scalars are multiplied together, and scale the rest once that is summed."""
        factors = [(self._rewritten(node), cast) for node, cast in term.factors]
        scalars = [factor for factor in factors if not free_indices(factor[0])]
        others = [factor for factor in factors if free_indices(factor[0])]
        if len(factors) <= 2 and not (term.summed and scalars and others):
            scalars, others = [], factors
        tree = self._ordered(others or scalars, term.summed, dtype)
        if scalars and others:
            scale = self._ordered(scalars, (), dtype)
            tree = fold("mul", dtype, [scale, tree])
        for node in trees.nodes(tree):
            self._known.add(trees.canonical(node, self.facts.sizes)[0])
        return (
            negated(trees.as_fold(tree, dtype) if tree.dtype != dtype else tree)
            if term.negative
            else tree
        )

    def _ordered(
        self, factors: Sequence[tuple[Expression, Dtype]], summed: Sequence[str], dtype: Dtype
    ) -> Expression:
        known = self._known if 2 < len(factors) <= heuristics.CSE_FACTORS else ()
        product = Product(factors, summed, dtype, self.facts, self._triangle, known, self._written)
        orders = product.orders()
        self.choices = max(self.choices, len(orders))
        _, node, cast, *_ = orders[min(self.choice, len(orders) - 1)]
        if cast in (dtype, node.dtype):
            return node
        return Fold(replace(fold("mul", dtype, [node]).arithmetic, casts=(cast,)), (), (node,))

    def _factored(self, terms: list[_Term], dtype: Dtype) -> list[_Term]:
        """With a factor that several contractions share taken out, wherever that saves work."""
        if len(terms) > heuristics.FACTORED_TERMS:
            return terms
        shared = (f for term in terms for f in term.factors if isinstance(f[0], Access))
        for factor in dict.fromkeys(shared):
            group = [t for t in terms if factor in t.factors and t.factors[1:] and t.summed]
            letters = free_indices(factor[0])
            outer = {tuple(x for x in letters if x in term.summed) for term in group}
            if len(group) < 2 or len(outer) > 1:
                continue
            [summed] = outer
            rest = fold("add", dtype, [_without(term, factor, summed, dtype) for term in group])
            merged = _Term(False, (factor, (rest, dtype)), summed)
            if self._cost([merged], dtype) < self._cost(group, dtype):
                return self._factored([merged, *(t for t in terms if t not in group)], dtype)
        return terms

    def _cost(self, terms: Sequence[_Term], dtype: Dtype) -> int:
        tree = replace(self, _known=set(self._known))._sum(terms, dtype)
        return sum(
            max(own_count(node, self.facts, self._triangle))
            + heuristics.TEMPORARY_MADDS
            * self.facts.typical(free_indices(node))
            * bool(isinstance(node, Fold) and node.summed)
            for node in trees.nodes(tree)
        )


def _is_compound(node: Expression) -> bool:
    return isinstance(node, trees.Compound)


def _keeps(node: Fold, dtype: Dtype) -> bool:
    return node.dtype == node.arithmetic.accumulator == dtype


def _is_open_product(node: Expression, dtype: Dtype) -> bool:
    if not (isinstance(node, Fold) and is_product(node)):
        return False
    return _keeps(node, dtype) and node.arithmetic.reduction != "mean"


def _without(
    term: _Term, factor: tuple[Expression, Dtype], outer: Sequence[str], dtype: Dtype
) -> Expression:
    """What multiplies `factor` in a term, within the sum over `outer`."""
    factors = list(term.factors)
    factors.remove(factor)
    rest = fold("mul", dtype, [x for x, _ in factors], (x for x in term.summed if x not in outer))
    casts = tuple(cast for _, cast in factors)
    return negated(replace(rest, arithmetic=replace(rest.arithmetic, casts=casts)), term.negative)


def _waits(term: Expression) -> bool:
    """Whether it needs scratch while the rest of its sum is computed."""
    term = signed(term)[1]
    if not isinstance(term, trees.Compound) or trees.contracts(term):
        return False
    return not (is_product(term) and trees.depth(term) == 1)


def _grouped(terms: Sequence[Expression], dtype: Dtype) -> Expression:
    """Their sum, as a tree in which few temporaries are alive together."""
    waiting = list(filter(_waits, terms))
    if len(waiting) > heuristics.MOST_WAITING_TERMS:
        size = ceil_div(len(waiting), heuristics.MOST_WAITING_TERMS)
        groups = (_grouped(waiting[n : n + size], dtype) for n in range(0, len(waiting), size))
        terms = [*groups, *(x for x in terms if not _waits(x))]
    if len(terms) > heuristics.MOST_SUM_TERMS:
        starts = range(0, len(terms), heuristics.MOST_SUM_TERMS)
        terms = [_grouped(terms[n : n + heuristics.MOST_SUM_TERMS], dtype) for n in starts]
    return fold("add", dtype, terms) if terms[1:] else terms[0]


def _in_pairs(node: Fold) -> Fold:
    """An operation on two arguments at a time, unless a tile can take them all at once."""
    how, (*firsts, last) = node.arithmetic, node.arguments
    plain = len(node.arguments) <= heuristics.MOST_TILE_INPUTS and not any(
        map(_is_compound, node.arguments)
    )
    if len(node.arguments) <= 2 or plain or not is_uniform(node):
        return node
    if (
        how.operation in ("min", "max", "and", "or")
        and len(firsts) >= heuristics.MOST_WAITING_TERMS
    ):
        middle = len(node.arguments) // 2
        halves = (node.arguments[:middle], node.arguments[middle:])
        left: Expression
        left, last = (_in_pairs(fold(how.operation, how.accumulator, x)) for x in halves)
    else:
        left = reduce(lambda a, b: fold(how.operation, how.accumulator, [a, b]), firsts)
    return replace(node, arithmetic=replace(how, casts=how.casts[:2]), arguments=(left, last))
