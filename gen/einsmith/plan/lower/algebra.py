"""Algebraic rewriting of a statement's value: flatten sums and products, distribute or factor where
that saves work, and put each product in its contraction order."""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

from einsmith.model import formula
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Access, Expression, Fold, Function, Literal, Statement
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.lower import solves, trees
from einsmith.plan.lower.contraction_order import Factor, Product
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.sparsity import Triangle, node_count, triangle_of
from einsmith.plan.lower.trees import fold, is_product, is_sum, is_uniform, negated, signed
from einsmith.plan.machine import heuristics


@dataclass(frozen=True)
class _Term:
    """A term of a sum: a signed product, with nested products flattened into it."""

    negative: bool
    factors: tuple[Factor, ...]
    summed: tuple[str, ...]


@dataclass
class Algebra:
    """Rewrites the statements of one formula, in turn."""

    facts: Facts
    order: int = 0  # which contraction order to take, among those of about the same cost
    whole: bool = False  # whether a temporary of any size can be held
    orders: int = 1  # the most that any product has offered
    _computed: set[Hashable] = field(default_factory=set)  # earlier products, which CSE will share
    _triangle: Triangle = None  # of the present statement
    _target: str = ""  # the operand that it writes
    _done: dict[Expression, Expression] = field(default_factory=dict)  # its nodes, rewritten

    def statement(self, statement: Statement) -> Statement:
        self._triangle = triangle_of(statement)
        self._target = statement.target.operand
        self._done.clear()
        value, how = statement.value, statement.value.arithmetic
        if not trees.can_store_value(statement):  # it is rounded only once it has joined the target
            exact = replace(value, arithmetic=replace(how, result=how.accumulator))
            done = self.statement(replace(statement, value=exact)).value
            rounded = replace(done.arithmetic, result=how.result)
            return replace(statement, value=replace(done, arithmetic=rounded))
        if len(value.arguments) > 2 or trees.is_nested(value) or value.summed:
            return self.facts.with_uniquified(statement, self._rewritten(value))
        return statement

    def _rewritten(self, node: Expression) -> Expression:
        if node not in self._done:
            self._done[node] = self._cheaper(node)
        return self._done[node]

    def _cheaper(self, node: Expression) -> Expression:
        if isinstance(node, Function):
            return replace(node, arguments=tuple(map(self._rewritten, node.arguments)))
        if not isinstance(node, Fold) or node.ranges:  # which is ordered once its bounds are known
            return node
        how = node.arithmetic
        if parts := _distributed(node, self.facts):
            return self._with_result_of(self._rewritten(fold("add", how.accumulator, parts)), node)
        if is_product(node) and (how.reduction != "mean" or len(node.arguments) > 2):
            return self._with_result_of(self._product(self._term(node), how.accumulator), node)
        if is_sum(node):
            terms = self._factored(self._terms(node), how.accumulator)
            return self._with_result_of(self._sum(terms, how.accumulator), node)
        return _in_pairs(replace(node, arguments=tuple(map(self._rewritten, node.arguments))))

    def _with_result_of(self, tree: Expression, old: Fold) -> Expression:
        """`tree`, which is in the accumulator's dtype, with the mean and conversion of `old`."""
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

    def _term(self, node: Fold, outer: Collection[str] = ()) -> _Term:
        """The sums that it flattens are renamed apart from each other, and from `outer`."""
        dtype = node.arithmetic.accumulator
        negative, summed = False, list(node.summed)
        factors: list[Factor] = []
        for argument, cast in zip(node.arguments, node.arithmetic.casts, strict=True):
            exact = argument.dtype == cast == dtype
            minus, inner = signed(argument) if exact else (False, argument)
            negative ^= minus
            if isinstance(inner, Fold) and cast == dtype and _can_flatten(inner, dtype):
                taken = {*outer, *summed, *formula.free_indices(node)}
                clashes = {x: self.facts.fresh_letter_like(x) for x in inner.summed if x in taken}
                nested = self._term(trees.as_fold(trees.renamed(inner, clashes)), taken)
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
            if isinstance(inner, Fold) and is_sum(inner) and _stays_in(inner, dtype):
                terms = self._terms(inner)
            elif inner.dtype == dtype and (parts := _distributed(inner, self.facts)):
                terms = self._terms(fold("add", dtype, parts))
            else:
                terms = [self._term(fold("mul", dtype, [inner]))]
            found += [replace(term, negative=term.negative != minus) for term in terms]
        return found

    def _sum(self, terms: Sequence[_Term], dtype: Dtype) -> Expression:
        return _sum_tree([self._product(term, dtype) for term in terms], dtype)

    def _product(self, term: _Term, dtype: Dtype) -> Expression:
        """The tree for a term. Its scalars are multiplied together, and scale the whole sum."""
        factors = [(self._rewritten(node), cast) for node, cast in term.factors]
        scalars = [factor for factor in factors if not formula.free_indices(factor[0])]
        others = [factor for factor in factors if formula.free_indices(factor[0])]
        if len(factors) <= 2 and not (term.summed and scalars and others):
            scalars, others = [], factors
        tree = self._ordered(others or scalars, term.summed, dtype)
        if scalars and others:
            scale = self._ordered(scalars, (), dtype)
            tree = fold("mul", dtype, [scale, tree])
        for node in trees.nodes(tree):
            self._computed.add(self.facts.canonical(node)[0])
        if term.negative:
            return negated(tree if tree.dtype == dtype else trees.as_fold(tree, dtype))
        return tree

    def _ordered(self, factors: list[Factor], summed: Sequence[str], dtype: Dtype) -> Expression:
        shared = self._computed if 2 < len(factors) <= heuristics.CSE_FACTORS else ()
        context = (self.facts, self._triangle, shared, self._target, self.whole)
        orders = Product(factors, summed, dtype, *context).orders()
        self.orders = max(self.orders, len(orders))
        _, node, cast, *_ = orders[min(self.order, len(orders) - 1)]
        if cast in (dtype, node.dtype):
            return node
        return Fold(replace(fold("mul", dtype, [node]).arithmetic, casts=(cast,)), (), (node,))

    def _factored(self, terms: list[_Term], dtype: Dtype) -> list[_Term]:
        """The terms with common factors taken out, as A B + A C = A (B + C), if that saves work."""
        if len(terms) > heuristics.FACTORED_TERMS:
            return terms
        shared = (f for term in terms for f in term.factors if isinstance(f[0], Access))
        for factor in dict.fromkeys(shared):
            group = [t for t in terms if factor in t.factors and t.factors[1:] and t.summed]
            letters = formula.free_indices(factor[0])
            outer = {tuple(x for x in letters if x in term.summed) for term in group}
            if len(group) < 2 or len(outer) > 1:
                continue
            [summed] = outer
            rest = fold("add", dtype, [_cofactor(term, factor, summed, dtype) for term in group])
            merged = _Term(False, (factor, (rest, dtype)), summed)
            if solves.forms_inverse(rest, self.facts):
                continue
            if self._cost([merged], dtype) < self._cost(group, dtype):
                return self._factored([merged, *(t for t in terms if t not in group)], dtype)
        return terms

    def _cost(self, terms: Sequence[_Term], dtype: Dtype) -> int:
        tree = replace(self, _computed=set(self._computed))._sum(terms, dtype)
        work = sum(max(node_count(x, self.facts, self._triangle)) for x in trees.nodes(tree))
        stored = sum(self.facts.typical(formula.free_indices(x)) for x in trees.reductions(tree))
        return work + heuristics.TEMPORARY_MADDS * stored


def _distributed(node: Expression, facts: Facts) -> list[Expression]:
    """The terms of a product that is distributed over a sum of large sparse operators, since
    adding those first would fill them in. There are none if no factor is such a sum."""
    if not (isinstance(node, Fold) and is_product(node) and is_uniform(node)):
        return []
    how = node.arithmetic
    sums = [
        (place, factor.arguments)
        for place, factor in enumerate(node.arguments)
        if isinstance(factor, Fold) and is_sum(factor) and _stays_in(factor, how.accumulator)
        if all(_is_large_and_sparse(x, facts) for x in factor.arguments)
    ]
    count = math.prod(len(terms) for _, terms in sums)
    if not sums or (sums[1:] and count > heuristics.DISTRIBUTED_TERMS):
        return []
    place, terms = sums[0]
    before, after = node.arguments[:place], node.arguments[place + 1 :]
    exact = replace(how, result=how.accumulator)
    return [Fold(exact, node.summed, (*before, x, *after)) for x in terms]


def _is_large_and_sparse(term: Expression, facts: Facts) -> bool:
    knowns = (facts.operands[name].known for name in trees.names_in(term))
    sizes = ((len(x.positions), math.prod(x.shape)) for x in knowns if x)
    least, density = heuristics.FOLLOWED_PATTERN_ENTRIES, heuristics.DISTRIBUTED_DENSITY
    return any(whole > least and nonzeros <= density * whole for nonzeros, whole in sizes)


def _stays_in(node: Fold, dtype: Dtype) -> bool:
    return node.dtype == node.arithmetic.accumulator == dtype


def _can_flatten(node: Fold, dtype: Dtype) -> bool:
    return is_product(node) and _stays_in(node, dtype) and node.arithmetic.reduction != "mean"


def _cofactor(term: _Term, factor: Factor, outer: Sequence[str], dtype: Dtype) -> Expression:
    """What multiplies `factor` in a term, within the sum over `outer`."""
    factors = list(term.factors)
    factors.remove(factor)
    rest = fold("mul", dtype, [x for x, _ in factors], (x for x in term.summed if x not in outer))
    casts = tuple(cast for _, cast in factors)
    return negated(replace(rest, arithmetic=replace(rest.arithmetic, casts=casts)), term.negative)


def _needs_temporary(term: Expression) -> bool:
    """Whether it is an elementwise term that no single epilogue op can add."""
    term = signed(term)[1]
    if not isinstance(term, trees.Compound) or trees.contracts(term):
        return False
    return not (is_product(term) and trees.depth(term) == 1)


def _sum_tree(terms: Sequence[Expression], dtype: Dtype) -> Expression:
    """Their sum, as a tree in which few temporaries are live at once."""
    stored = list(filter(_needs_temporary, terms))
    if len(stored) > heuristics.MOST_MATERIALISED_TERMS:
        size = ceil_div(len(stored), heuristics.MOST_MATERIALISED_TERMS)
        groups = (_sum_tree(stored[n : n + size], dtype) for n in range(0, len(stored), size))
        terms = [*groups, *(x for x in terms if not _needs_temporary(x))]
    if len(terms) > heuristics.MOST_SUM_TERMS:
        starts = range(0, len(terms), heuristics.MOST_SUM_TERMS)
        terms = [_sum_tree(terms[n : n + heuristics.MOST_SUM_TERMS], dtype) for n in starts]
    return trees.sum_of(terms, dtype)


def _in_pairs(node: Fold) -> Fold:
    """The operation on two arguments at a time, unless a micro-kernel can take them all at once."""
    how, count = node.arithmetic, len(node.arguments)
    plain = count <= heuristics.MOST_TILE_INPUTS and not trees.is_nested(node)
    if count <= 2 or plain or not is_uniform(node):
        return node
    if (
        how.operation not in ("min", "max", "and", "or")
        or count <= heuristics.MOST_MATERIALISED_TERMS
    ):
        return trees.left_associated(node)
    halves = (node.arguments[: count // 2], node.arguments[count // 2 :])
    balanced = tuple(_in_pairs(fold(how.operation, how.accumulator, x)) for x in halves)
    return replace(node, arithmetic=replace(how, casts=how.casts[:2]), arguments=balanced)
