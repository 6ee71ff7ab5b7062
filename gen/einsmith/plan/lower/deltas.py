"""Do away with `delta`, in the cheapest way that applies.

| Where it stands                             | It becomes                               |
|---------------------------------------------|------------------------------------------|
| in a product that sums one of its letters   | nothing: that letter is substituted      |
| in a term that is added to a large matrix   | an update of the diagonal                |
| at small fixed sizes                        | a constant, whose zeros products skip    |
| elsewhere                                   | a comparison of indices, and a selection |
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from einsmith.model import formula
from einsmith.model.dtypes import BOOL
from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    Lookup,
    MatrixStatement,
    Position,
    Statement,
    Subscript,
    free_indices,
)
from einsmith.model.operand import Known
from einsmith.plan.lower import positions, selections, subscripts, trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics
from einsmith.read import reach


def without_needless(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements without the deltas that a substitution or a diagonal can stand for."""
    made = (s for s in statements if isinstance(s, MatrixStatement))
    whole = {name for statement in made for name in trees.names_in(statement.value)}
    done: list[Statement] = []
    for statement in statements:
        statement = trees.with_nodes(statement, lambda node: _summed_away(node, facts))
        done += _with_diagonal(statement, whole, facts) or [statement]
    return done


def as_numbers(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with no `delta` left."""
    numbers = _Numbers(facts)
    return [
        trees.with_value(s, value) if (value := numbers.within(s.value)) != s.value else s
        for s in statements
    ]


def _is_plain_product(node: Expression) -> bool:
    if not (isinstance(node, Fold) and trees.is_product(node) and trees.is_uniform(node)):
        return False
    return node.arithmetic.accumulator != BOOL and node.arithmetic.reduction != "mean"


def _factors(node: Expression) -> Iterator[tuple[Position, Expression]]:
    """Each delta that is a factor of the whole expression, and the expression without it."""
    if isinstance(node, Position) and node.is_delta:
        yield node, Literal(1, node.dtype)
    elif isinstance(node, Function) and node.name == "neg":
        yield from ((x, trees.negated(rest)) for x, rest in _factors(node.arguments[0]))
    elif isinstance(node, Fold) and _is_plain_product(node):
        found = _among_arguments(node) if node.dtype == node.arithmetic.accumulator else ()
        yield from ((x, rest) for x, rest in found if set(x.indices).isdisjoint(node.summed))


def _among_arguments(product: Fold) -> Iterator[tuple[Position, Fold]]:
    for place, argument in enumerate(product.arguments):
        for delta, rest in _factors(argument):
            kept = [rest] * (rest != Literal(1, rest.dtype) or not product.arguments[1:])
            arguments = (*product.arguments[:place], *kept, *product.arguments[place + 1 :])
            how = replace(product.arithmetic, casts=product.arithmetic.casts[: len(arguments)])
            yield delta, replace(product, arithmetic=how, arguments=arguments)


# Substitution


def _summed_away(node: Expression, facts: Facts) -> Expression:
    if not (isinstance(node, Fold) and node.summed and _is_plain_product(node)) or node.ranges:
        return node
    for delta, rest in _among_arguments(node):
        for letter in node.summed:
            value = _solved_for(letter, delta.subscript)
            others = tuple(x for x in node.summed if x != letter)
            done = value and _substituted(replace(rest, summed=others), letter, value, facts)
            if done and set(others) <= set(formula.written_indices(done)):
                return _summed_away(done, facts)
    return _distributed(node, facts) or node


def _distributed(product: Fold, facts: Facts) -> Fold | None:
    """(A + c delta) x as A x + c x. With two such sums, as in the Joseph form, the terms that this
    makes might cancel, so they are left alone."""
    dtype = product.arithmetic.accumulator
    sums = [
        (place, factor)
        for place, factor in enumerate(product.arguments)
        if isinstance(factor, Fold) and trees.is_sum(factor) and factor.dtype == dtype
        if any(any(_factors(term)) for term in factor.arguments)
    ]
    if len(sums) != 1 or facts.reproducible or facts.inverses & trees.names_in(product):
        return None
    [(place, total)], how = sums, replace(product.arithmetic, result=dtype)
    if total.arithmetic.accumulator != dtype:
        return None

    def times(term: Expression) -> Fold | None:
        arguments = (*product.arguments[:place], term, *product.arguments[place + 1 :])
        whole = set(product.summed) <= {x for y in arguments for x in free_indices(y)}
        return Fold(how, product.summed, arguments) if whole else None

    terms: list[Expression] = []
    dense = []
    for term in total.arguments:
        part = times(term) if any(_factors(term)) else None
        if part and (simpler := _summed_away(part, facts)) != part:
            terms.append(simpler)
        else:
            dense.append(term)
    rest = times(trees.sum_of(dense, dtype)) if dense else None
    if not terms or (dense and not rest):
        return None
    whole = trees.sum_of([*filter(None, [rest]), *terms], dtype)
    return trees.as_fold(whole, product.dtype)


def _solved_for(letter: str, gap: Subscript) -> Subscript | None:
    """The letter's value where the gap is 0, if a subscript with no index operand gives that."""
    factor = sum(n for term, n in gap.terms if term == letter)
    value = subscripts.combined((gap, -factor), (subscripts.of(letter), 1))
    solved = factor in (1, -1) and letter not in value.indices and not value.index_operands
    return value if solved else None


def _substituted(product: Fold, letter: str, value: Subscript, facts: Facts) -> Expression | None:
    """The product with a value for a letter, and 0 where that is outside the letter's range."""
    if value.plain and facts.sizes[value.plain] == facts.sizes[letter]:
        return trees.renamed(product, {letter: value.plain})
    uses = [x for x in formula.elements(product) if letter in x.indices]
    if not all(_takes_any_subscript(x, facts) for x in uses):
        return None
    own = [x for use in uses for x in use.subscripts]
    own += [x.subscript for x in trees.leaves(product) if isinstance(x, Position)]
    bounds = (x for node in formula.folds(product) for x in node.bounds)
    if any(letter in x.indices for x in (*bounds, *(y for x in own for y in x.index_operands))):
        return None
    if not reach.stays_inside(value, facts.sizes[letter], facts.sizes):
        if not _are_padded(uses, product, facts):
            return None
        for use in uses:
            facts.operands[use.operand] = replace(facts.operands[use.operand], fill=0)
    return subscripts.with_letter(product, letter, value)


def _takes_any_subscript(element: Element, facts: Facts) -> bool:
    """A temporary that is read at computed subscripts has to be held whole."""
    operand = facts.operands[element.operand]
    grows = operand.role == "temporary" and facts.run_time_rank(element.indices)
    return not (grows or operand.parity or element.operand in facts.inverses)


def _are_padded(uses: Sequence[Element], product: Fold, facts: Facts) -> bool:
    """Whether they are all factors that read as 0 past the ends of their axes."""
    operands = [facts.operands[x.operand] for x in uses]
    plain = all(x.role == "input" and not (x.fill or x.known) for x in operands)
    factors = [x for x in product.arguments if x in uses and isinstance(x, Access)]
    others = (x for x in product.arguments if x not in factors)
    shared = any(x in uses for other in others for x in formula.elements(other))
    no_positions = not any(isinstance(x, Position) for x in trees.leaves(product))
    return plain and bool(factors) and not shared and no_positions


# Diagonals


def _with_diagonal(statement: Statement, whole: set[str], facts: Facts) -> list[Statement] | None:
    """A statement for the terms without a delta, and one that adds the others to the diagonal.
    `whole` names the temporaries that have to be held whole anyway."""
    target, value, dtype = statement.target, statement.value, statement.target.dtype
    if type(statement) is not Statement or value.arithmetic.accumulator != dtype:
        return None
    if isinstance(target, Lookup) and not formula.is_own_element(target, target):
        return None
    if statement.accumulate and trees.joining(value) != "add":
        return None
    terms = value.arguments if trees.is_sum(value) else (value,)
    found = [next(_diagonal_factors(term, target, facts), None) for term in terms]
    letters = next((x[0] for x in found if x), None)
    if not letters or any(loop.letter in letters for loop in statement.loops):
        return None
    diagonal = [x[1] for x in found if x and x[0] == letters]
    rest = [term for term, x in zip(terms, found, strict=True) if not (x and x[0] == letters)]
    updates = statement.accumulate or rest == [target]
    rest = [] if rest == [target] and not statement.accumulate else rest
    entries = math.inf if facts.run_time_rank(letters) else facts.typical(letters)
    if entries <= heuristics.LISTED_DELTA_ENTRIES and (rest or not updates):
        return None  # a constant then takes one pass, with no single elements to store
    may_be_blocked = facts.is_temporary(target.operand) and target.operand not in whole
    if may_be_blocked and entries > heuristics.ASSEMBLED_ENTRIES:
        return None
    rest = rest or [Literal(0, dtype)] * (not updates)
    total = trees.renamed(trees.sum_of(diagonal, dtype), {letters[1]: letters[0]})
    if rest and target.operand in trees.names_in(total):
        return None
    on_diagonal = subscripts.with_letter(target, letters[1], subscripts.of(letters[0]))
    assert isinstance(on_diagonal, Lookup)
    update = replace(
        statement, target=on_diagonal, value=_adding(total, statement), accumulate=True
    )
    first = [trees.with_value(statement, trees.sum_of(rest, dtype))] if rest else []
    return [*first, update]


def _adding(value: Expression, statement: Statement) -> Fold:
    """A value that an accumulating statement adds to its target."""
    dtype = statement.target.dtype
    adds = isinstance(value, Fold) and value.dtype == value.arithmetic.accumulator == dtype
    if adds and isinstance(value, Fold) and trees.joining(value) == "add":
        return value
    return trees.fold("mul", dtype, [value])


def _diagonal_factors(
    term: Expression, target: Element, facts: Facts
) -> Iterator[tuple[tuple[str, str], Expression]]:
    """The two letters of the target that a delta makes equal, and the term without that delta."""
    if len(set(target.indices)) < len(target.indices):
        return
    for delta, rest in _factors(term):
        row, *others = [x for x in target.indices if x in delta.indices] or [""]
        value = _solved_for(others[0], delta.subscript) if others else None
        if value and value.plain == row and facts.sizes[row] == facts.sizes[others[0]]:
            yield (row, others[0]), rest


# Numbers


@dataclass
class _Numbers:
    facts: Facts
    _made: dict[object, str] = field(default_factory=dict)  # the constants so far, by contents

    def within(self, node: Expression, in_sum: bool = False) -> Expression:
        """With `in_sum`, it is a factor in a sum of products, which stores no zeros."""
        if isinstance(node, Position) and node.is_delta:
            return self._delta(node, in_sum)
        if not isinstance(node, trees.Compound):
            return node
        in_sum = isinstance(node, Fold) and trees.is_product(node) and (in_sum or bool(node.summed))
        return replace(node, arguments=tuple(self.within(x, in_sum) for x in node.arguments))

    def _delta(self, delta: Position, in_sum: bool) -> Expression:
        gap, dtype, facts = delta.subscript, delta.dtype, self.facts
        letters = list(dict.fromkeys(gap.indices))
        most = heuristics.FOLLOWED_PATTERN_ENTRIES if in_sum else heuristics.LISTED_DELTA_ENTRIES
        if not positions.is_listable(gap, most, facts):
            return selections.selected(delta, Literal(1, dtype), Literal(0, dtype), facts=facts)
        shape, points = tuple(facts.typical([x]) for x in letters), positions.points(letters, facts)
        ones = tuple(n for n, point in enumerate(points) if positions.value_at(gap, point) == 0)
        if not letters:
            return Literal(len(ones), dtype)
        if (key := (shape, ones, dtype)) not in self._made:
            known = Known(shape, ones, [1] * len(ones))
            self._made[key] = facts.constant("delta", known, dtype, letters).operand
        return Access(self._made[key], tuple(letters), dtype)
