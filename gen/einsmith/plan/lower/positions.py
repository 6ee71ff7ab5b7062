"""Turn `index(subscript)` into arithmetic on arrays that hold 0, 1, 2 and so on.

A short array is a constant. A long one is a counter: an operand with no memory, which is read only
through the function trees.COUNT, and which `counting` writes into scratch a block at a time.
Either way it is an element, so later passes see its letter as they see any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product as choices

from einsmith.model.dtypes import F32, F64, I32, I64, Dtype, Scalar
from einsmith.model.formula import (
    Access,
    Division,
    Expression,
    Function,
    Literal,
    Position,
    Statement,
    Subscript,
    Term,
)
from einsmith.model.functions import SELECTIONS
from einsmith.model.operand import Known
from einsmith.model.ranges import Range, limits
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics

EXACT_INTEGERS = {F32: 1 << 24, F64: 1 << 53}  # below which a float holds them all


def is_count(node: Expression) -> bool:
    return isinstance(node, Function) and node.name == trees.COUNT


def value_at(subscript: Subscript, point: Mapping[str, int]) -> int:
    """The value of a subscript that has no index operand."""

    def value(term: Term) -> int:
        if isinstance(term, Division):
            return divmod(value_at(term.dividend, point), term.divisor)[term.remainder]
        assert isinstance(term, str)
        return point[term]

    return subscript.offset + sum(value(term) * factor for term, factor in subscript.terms)


def points(letters: Sequence[str], facts: Facts) -> list[dict[str, int]]:
    """Every index of letters of fixed size, in row-major order."""
    indices = choices(*(range(facts.typical([x])) for x in letters))
    return [dict(zip(letters, point, strict=True)) for point in indices]


def is_listable(subscript: Subscript, most: int, facts: Facts) -> bool:
    """Whether its values are known at build time, and there are no more than `most`."""
    letters = set(subscript.indices)
    known = not (subscript.index_operands or facts.run_time_rank(letters))
    return known and 0 < facts.typical(letters) <= most


def range_of(subscript: Subscript, facts: Facts) -> Range:
    """Its least and greatest value, if no run-time size is beyond LONG_RUN_TIME_EXTENT."""
    turns = {name: letter for letter, name in facts.turn_operands.items()}

    def term_range(term: Term) -> Range:
        if isinstance(term, Division):
            inner = range_of(term.dividend, facts)
            quotients = Range(inner.low // term.divisor, inner.high // term.divisor)
            return Range(0, term.divisor - 1) if term.remainder else quotients
        if not isinstance(term, str) and term.operand not in turns:
            return limits(term.dtype)
        size = facts.sizes[term if isinstance(term, str) else turns[term.operand]]
        return Range(0, heuristics.LONG_RUN_TIME_EXTENT if size.follows else size.offset)

    total = Range(subscript.offset, subscript.offset)
    for term, factor in subscript.terms:
        total = total.plus(term_range(term).times(factor))
    return total


def is_exact_in(subscript: Subscript, dtype: Dtype, facts: Facts) -> bool:
    """Whether a real dtype holds its every value, and those of its terms."""
    if facts.run_time_rank(subscript.indices) and dtype.size < I64.size:
        return False
    parts = [range_of(x, facts) for x in _parts(subscript)]
    if dtype.is_integer:
        return all(x.fits(dtype) for x in parts)
    return sum(x.magnitude for x in parts) < EXACT_INTEGERS.get(dtype, 0)


def integer_for(subscripts: Sequence[Subscript], facts: Facts) -> Dtype:
    """The dtype in which to compute them."""
    fits = all(range_of(x, facts).fits(I32) for whole in subscripts for x in _parts(whole))
    return I32 if fits else I64


def _parts(subscript: Subscript) -> list[Subscript]:
    """Itself, and the dividends within it."""
    dividends = (term.dividend for term, _ in subscript.terms if isinstance(term, Division))
    return [subscript, *(part for dividend in dividends for part in _parts(dividend))]


def with_counters(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """The statements with no `index` left."""
    counters = _Counters(facts)
    return [trees.with_nodes(statement, counters.lowered) for statement in statements]


@dataclass
class _Counters:
    facts: Facts
    _made: dict[object, str] = field(default_factory=dict)  # the operands so far, by contents

    def lowered(self, node: Expression) -> Expression:
        if not isinstance(node, Position):
            return node
        subscript, dtype, facts = node.subscript, node.dtype, self.facts
        divides = any(isinstance(term, Division) for term, _ in subscript.terms)
        own = I64 if dtype.is_integer and dtype.size == 8 else integer_for([subscript], facts)
        if is_exact_in(subscript, dtype.part, facts) and not divides:
            own = dtype.part if dtype.is_inexact else own
        return trees.converted(self._value(subscript, own), dtype)

    def _value(self, subscript: Subscript, dtype: Dtype) -> Expression:
        letters = list(dict.fromkeys(subscript.indices))
        if not (letters or subscript.index_operands):
            return literal(value_at(subscript, {}), dtype)
        if not letters[1:] and is_listable(subscript, heuristics.LISTED_INDICES, self.facts):
            values = [value_at(subscript, x) for x in points(letters, self.facts)]
            return self._array(tuple(literal(x, dtype).value for x in values), dtype, letters[0])
        terms = [self._multiple(term, factor, dtype) for term, factor in subscript.terms]
        terms += [literal(subscript.offset, dtype)] * bool(subscript.offset)
        return trees.sum_of(terms, dtype)

    def _multiple(self, term: Term, factor: int, dtype: Dtype) -> Expression:
        alone = Subscript(((term, 1),))
        value: Expression
        if len(set(alone.indices)) < 2 and is_listable(
            alone, heuristics.LISTED_INDICES, self.facts
        ):
            return self._value(Subscript(((term, factor),)), dtype)
        if isinstance(term, Division):
            value = self._divided(term, dtype)
        elif isinstance(term, str):
            value = Function(trees.COUNT, (self._array(None, dtype, term),))
        else:
            value = trees.converted(term, dtype)
        if abs(factor) != 1:
            value = trees.fold("mul", dtype, [literal(abs(factor), dtype), value])
        return trees.negated(value, factor < 0)

    def _divided(self, division: Division, dtype: Dtype) -> Expression:
        dividend, divisor = self._value(division.dividend, dtype), Literal(division.divisor, dtype)
        quotient: Expression = trees.fold("div", dtype, [dividend, divisor])
        if range_of(division.dividend, self.facts).low < 0:  # then `div` may have rounded up
            lower = trees.fold("sub", dtype, [quotient, Literal(1, dtype)])
            multiple = trees.fold("mul", dtype, [quotient, divisor])
            quotient = Function(SELECTIONS["lt"], (lower, quotient, dividend, multiple))
        if not division.remainder:
            return quotient
        return trees.fold("sub", dtype, [dividend, trees.fold("mul", dtype, [quotient, divisor])])

    def _array(self, values: tuple[Scalar, ...] | None, dtype: Dtype, letter: str) -> Access:
        """An element of a constant that has these values, or without them, of a counter."""
        key = values, dtype, self.facts.sizes[letter]
        if key not in self._made:
            known = values and Known((len(values),), range(len(values)), list(values))
            stem = "indices" if known else "counter"
            self._made[key] = self.facts.constant(stem, known or None, dtype, [letter]).operand
        return Access(self._made[key], (letter,), dtype)


def literal(value: int, dtype: Dtype) -> Literal:
    """An integer that is too large for an integer dtype wraps. A float must hold it."""
    if dtype.is_inexact:
        return Literal(float(value), dtype)
    least, most = limits(dtype)
    return Literal((value - least) % (most - least + 1) + least, dtype)
