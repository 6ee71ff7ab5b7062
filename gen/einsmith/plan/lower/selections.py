"""Make each `where` one comparison and one blend, by merging it with its condition.

A vector compares in lanes as wide as those that it then selects. So the sides of a comparison are
widened where that changes no outcome, and best of all to the dtype of the selection itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from einsmith.model.arithmetic import COMPARISONS, Arithmetic
from einsmith.model.dtypes import BOOL, BY_NAME, C128, F32, F64, I32, I64, Dtype
from einsmith.model.formula import (
    Expression,
    Fold,
    Function,
    Literal,
    Position,
    Statement,
    Subscript,
)
from einsmith.model.functions import SELECTIONS
from einsmith.model.ranges import limits
from einsmith.plan.lower import positions, trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics

_BOTH, _EITHER = ("and", "mul", "min"), ("or", "add", "max")  # operations on bools


def with_selections(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    def change(node: Expression) -> Expression:
        if isinstance(node, Function) and node.name == "where":
            return selected(*node.arguments, facts=facts)
        return node

    return [trees.with_nodes(statement, change) for statement in statements]


def selected(*arguments: Expression, facts: Facts) -> Expression:
    """`where(condition, a, b)`. The condition may have any dtype, and holds where it is not 0."""
    condition, a, b = arguments
    return _Selector(a.dtype, facts).where(condition, a, b)


def is_selection(node: Expression) -> bool:
    return isinstance(node, Function) and node.name in SELECTIONS.values()


@dataclass(frozen=True)
class _Selector:
    dtype: Dtype
    facts: Facts

    def where(self, condition: Expression, a: Expression, b: Expression) -> Expression:
        if isinstance(condition, Position) and condition.is_delta:
            return self.where(self._equality(condition.subscript), a, b)
        if isinstance(condition, Fold) and not condition.summed:
            how, (first, *others) = condition.arithmetic, condition.arguments
            if not others and (first.dtype == BOOL or {*how.casts, how.result} == {BOOL}):
                return self.where(first, a, b)
            if others and how.operation in COMPARISONS:
                return self._compared(condition, a, b) or self._on_truth(condition, a, b)
            # Each further condition repeats one side.
            few = trees.size(a) + trees.size(b) <= heuristics.REPEATED_SIDE_NODES
            if few and {*how.casts, how.result} == {BOOL} and how.operation in (*_BOTH, *_EITHER):
                rest = others[0] if not others[1:] else trees.fold(how.operation, BOOL, others)
                inner = self.where(rest, a, b)
                return self.where(first, *((inner, b) if how.operation in _BOTH else (a, inner)))
        own = condition.dtype.working
        nonzero = _comparison("ne", own, condition, Literal(0, own))
        return self._compared(nonzero, a, b) or self._on_truth(nonzero, a, b)

    def _on_truth(self, comparison: Fold, a: Expression, b: Expression) -> Expression:
        """For a comparison that has to be done in other lanes, and so beforehand."""
        return Function("where", (trees.converted(comparison, self.dtype), a, b))

    def _equality(self, gap: Subscript) -> Fold:
        """The comparison of a delta's two sides, each of which has fewer letters than the gap."""
        left = Subscript(tuple((x, n) for x, n in gap.terms if n > 0))
        right = Subscript(tuple((x, -n) for x, n in gap.terms if n < 0))
        if left.index_operands or not right.terms:  # whose range the offset would widen
            right = replace(right, offset=-gap.offset)
        else:
            left = replace(left, offset=gap.offset)
        own = positions.integer_for([left, right], self.facts)
        return _comparison("eq", own, Position(left, own), Position(right, own))

    def _compared(self, comparison: Fold, a: Expression, b: Expression) -> Expression | None:
        relation, casts = comparison.arithmetic.operation, comparison.arithmetic.casts
        lanes = self._lanes(comparison)
        if lanes is None:
            return None
        x, y = (self._side(side, casts[0], lanes) for side in comparison.arguments)
        if relation == "ne":
            relation, a, b = "eq", b, a
        elif relation in ("gt", "ge"):
            relation, x, y = relation.replace("g", "l"), y, x
        return Function(SELECTIONS[relation], (a, b, x, y))

    def _lanes(self, comparison: Fold) -> Dtype | None:
        """The dtype in which to compare; None if there is none as wide as the selection's."""
        casts, dtype = comparison.arithmetic.casts, self.dtype
        own = casts[0].working
        if len(set(casts)) > 1 or own.kind == "complex" or dtype == C128:
            return None
        if _holds(dtype, own):
            return dtype
        # Integers that round stay on their side of any that does not.
        rounds = own.is_integer and dtype.kind == "float"
        if rounds and any(map(self._is_exact, comparison.arguments)):
            return dtype
        if own.size >= dtype.size:
            return own if own.size == dtype.size else None
        return (
            F64 if own == F32 else BY_NAME[f"{'i' if own.kind == 'int' else 'u'}{8 * dtype.size}"]
        )

    def _is_exact(self, side: Expression) -> bool:
        """Whether the selection's dtype, a float, is sure to hold this integer."""
        if isinstance(side, Position):
            return side.is_delta or positions.is_exact_in(side.subscript, self.dtype, self.facts)
        if isinstance(side, Literal):
            return abs(side.value) < positions.EXACT_INTEGERS[self.dtype]
        return side.dtype.kind != "float" and _holds(self.dtype, side.dtype)

    def _side(self, side: Expression, cast: Dtype, lanes: Dtype) -> Expression:
        if isinstance(side, Position) and side.dtype == cast and cast in (I32, I64):
            return replace(side, dtype=lanes)
        is_exact = _holds(lanes, cast) or (lanes.kind == "float" and self._is_exact(side))
        if isinstance(side, Literal) and side.dtype == cast and is_exact:
            number = side.value.real
            return Literal(float(number) if lanes.is_inexact else int(number), lanes)
        own = side if _holds(cast, side.dtype) else trees.converted(side, cast)
        return trees.converted(own, lanes)


def _comparison(relation: str, dtype: Dtype, x: Expression, y: Expression) -> Fold:
    return Fold(Arithmetic((dtype, dtype), relation, "add", BOOL, BOOL), (), (x, y))


def _holds(wide: Dtype, narrow: Dtype) -> bool:
    """Whether a real dtype has every value of another."""
    if wide == narrow or "complex" in (wide.kind, narrow.kind):
        return wide == narrow
    if narrow.is_inexact:
        return wide.is_inexact and wide.size > narrow.size
    if wide.is_inexact:
        return limits(narrow).magnitude <= positions.EXACT_INTEGERS.get(wide, 1)
    return limits(narrow).fits(wide)
