"""Loop-invariant code motion: of statements, of subexpressions, and of some factors of a product.

What moves ahead of a loop runs only if that has turns. A factorisation that might fail cannot pass
an earlier statement that writes an output, so it stays where it is, and runs on the first turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    MatrixStatement,
    Statement,
    elements,
    free_indices,
    written_indices,
)
from einsmith.model.sizes import Size
from einsmith.plan.lower import sparsity, trees
from einsmith.plan.lower.beta_zero import beta_scalars
from einsmith.plan.lower.contraction_order import Product
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.loops.nest import (
    Body,
    FirstTurn,
    IfAnyTurn,
    Nest,
    Placed,
    Room,
    must_follow,
    per_turn,
    turn_letters,
)
from einsmith.plan.machine import heuristics


def hoisted(body: Body, room: Room, lane: str | None) -> Nest:
    """`lane` is the letter of a batch that has one item in each lane."""
    varying = set(body.written) - _invariant_operands(body, room, lane)
    inside: list[Placed] = []
    for one in body.inside:
        is_own = one.name in varying and one.loops[-1:] == [body.loop]
        if is_own and not isinstance(one.statement, MatrixStatement):
            inside += _Namer(body, one, room, varying).statements()
        else:
            inside.append(one)
    body, facts, loop, outer = body._replace(inside=inside), room.facts, body.loop, body.outer
    invariant = _invariant_operands(body, room, lane)
    guard = () if facts.sizes[loop.letter].offset > 0 else (IfAnyTurn(loop),)
    ahead, staying = list[Placed](), list[Placed]()
    for one in inside:
        *others, last = one.scopes
        if one.name not in invariant:
            staying.append(one)
        elif isinstance(last, FirstTurn):
            staying.append(one._replace(scopes=(*others, FirstTurn((loop, *last.loops)))))
        elif must_follow(one, staying, facts):
            staying.append(one._replace(scopes=(*one.scopes, FirstTurn((loop,)))))
        else:
            ahead.append(one._replace(scopes=(*outer, *guard, *one.scopes[len(outer) + 1 :])))
    return body.holding([*ahead, *staying])


def _invariant_operands(body: Body, room: Room, lane: str | None) -> set[str]:
    """Those that the loop writes, but that every turn leaves and finds the same."""
    facts, lets = room.facts, body.lets(room.facts)

    def may_move(one: Placed) -> bool:
        own = one.statement
        if body.loop.letter in one.letters or one.loops[-1:] != [body.loop]:
            return False
        if isinstance(own, MatrixStatement):
            # Its factors would be kept and used item by item, which is slower than lanes are.
            in_lanes = lane in own.batch and one.name in facts.inverses
            return not in_lanes and room.holds((*own.batch, *own.axes), own.target.dtype.size)
        return one.name not in lets or room.holds(own.target.indices, own.target.dtype.size)

    found = set()
    for name in body.written:
        places = [n for n, x in enumerate(body.inside) if x.name == name]
        writers = [body.inside[n] for n in places]
        early = [x for x in body.inside[: places[-1] + 1] if name in x.sources]
        if name in lets:  # each turn starts it anew
            settles = all(x.name == name for x in early)
        else:
            settles = not (early or writers[1:] or writers[0].statement.accumulate)
        if settles and all(map(may_move, writers)):
            found.add(name)
    while stale := {
        x.name for x in body.inside if x.name in found and x.sources & ({*body.written} - found)
    }:
        found -= stale
    return found


@dataclass
class _Namer:
    """Gives a let to each invariant part of one statement."""

    body: Body
    placed: Placed
    room: Room
    varying: set[str]  # the operands that change from turn to turn
    _lets: list[Statement] = field(default_factory=list)

    def statements(self) -> list[Placed]:
        old = self.placed.statement
        whole = trees.can_store_value(old)
        value = self._changed(old.value) if whole else self._within(old.value)
        new = trees.with_value(old, value) if self._lets else old
        return [self.placed._replace(statement=x) for x in (*self._lets, new)]

    def _changed(self, node: Expression) -> Expression:
        if self._is_invariant(node) and self._is_worth_keeping(node):
            facts, fixed = self.room.facts, turn_letters(self.placed.scopes)
            axes = [x for x in facts.axes(node) if x not in fixed]
            self._lets.append(facts.let("invariant", node, axes))
            return per_turn(self._lets[-1].target)
        return self._within(node)

    def _within(self, node: Expression) -> Expression:
        # Outside its range, a reduction may read nothing.
        if not isinstance(node, trees.Compound) or (isinstance(node, Fold) and node.ranges):
            return node
        if isinstance(node, Fold) and not self.room.facts.reproducible:
            node = self._regrouped(node)
        return replace(node, arguments=tuple(map(self._changed, node.arguments)))

    def _is_invariant(self, node: Expression) -> bool:
        fixed = self.body.loop.letter not in written_indices(node)
        return fixed and self.varying.isdisjoint(trees.names_in(node))

    def _is_worth_keeping(self, node: Expression) -> bool:
        facts = self.room.facts
        if isinstance(node, Element):  # the value of a function such as chol
            nest = (*self.body.before, *self.body.inside)
            works = any(
                isinstance(x.statement, MatrixStatement) for x in nest if x.name == node.operand
            )
        elif isinstance(node, Fold):
            works = bool(node.summed) or len(node.arguments) > 1
        else:
            works = isinstance(node, trees.Compound) and not trees.signed(node)[0]
        letters = set(free_indices(node)) - turn_letters(self.placed.scopes)
        if not works or not self.room.holds(letters, node.dtype.size):
            return False
        keeps_zeros = sparsity.pattern(node, facts) is None
        return keeps_zeros and not (_forms_inverse(node, facts) or self._has_beta(node))

    def _has_beta(self, node: Expression) -> bool:
        """Whether a scalar of 0 in it may have to leave an old output unread."""
        facts = self.room.facts
        old = {name for name, x in facts.operands.items() if x.role == "output"} | self.varying
        betas = beta_scalars(self.placed.statement, replace(facts, old_outputs=old))
        return not trees.is_sum(node) and any(x in betas for x in elements(node))

    def _regrouped(self, node: Fold) -> Fold:
        """A sum or a product, with the invariant arguments that had better go together as one."""
        how, fixed = node.arithmetic, list(map(self._is_invariant, node.arguments))
        places = [n for n, is_fixed in enumerate(fixed) if is_fixed]
        if trees.is_sum(node) and 1 < len(places) < len(fixed):
            return self._grouped(node, places) or node
        if not (trees.is_product(node) and trees.is_uniform(node) and how.reduction == "add"):
            return node
        arrays = [n for n in places if free_indices(node.arguments[n])]
        found = (self._grouped(node, x) for x in _groups(arrays, len(fixed)))
        options = [
            x for x in found if x and (x.summed != node.summed or len(x.arguments) < len(fixed))
        ]
        if not options:
            return node
        best = min(options, key=self._cost_with_first_kept)
        trips = self.room.facts.typical([self.body.loop.letter])
        if self._cost_with_first_kept(best) >= trips * _cost(node, self._facts_of_one_turn()):
            return node
        kept, *others = best.arguments
        return self._regrouped(replace(best, arguments=(self._changed(kept), *others)))

    def _grouped(self, node: Fold, places: Sequence[int]) -> Fold | None:
        """The same, with these arguments joined as its first; None if that cannot be kept."""
        how = node.arithmetic
        others = [x for n, x in enumerate(node.arguments) if n not in places]
        needed = {y for x in others for y in free_indices(x)}
        own = [x for x in node.summed if x not in needed]
        group = trees.fold(how.operation, how.accumulator, [node.arguments[n] for n in places], own)
        if not self._is_worth_keeping(group):
            return None
        how = replace(how, casts=(how.accumulator,) * (len(others) + 1))
        return Fold(how, tuple(x for x in node.summed if x in needed), (group, *others))

    def _cost_with_first_kept(self, product: Fold) -> float:
        facts, (first, *others) = self._facts_of_one_turn(), product.arguments
        kept = facts.let("invariant", first)
        each = _cost(replace(product, arguments=(kept.target, *others)), facts)
        return _cost(kept.value, facts) + self.room.facts.typical([self.body.loop.letter]) * each

    def _facts_of_one_turn(self) -> Facts:
        facts = self.room.facts.copy()
        facts.sizes.update(dict.fromkeys(turn_letters(self.placed.scopes), Size(1)))
        return facts


def _forms_inverse(node: Expression, facts: Facts) -> bool:
    """Whether it has an inverse as a factor that it does not sum, and so cannot be a solve."""
    inverses = (x for x in elements(node) if x.operand in facts.inverses)
    return any(
        {y for s in x.subscripts[-2:] for y in s.indices} <= {*free_indices(node)} for x in inverses
    )


def _groups(places: Sequence[int], factors: int) -> Iterator[Sequence[int]]:
    """The sets of a product's invariant factors to weigh. Of many, only the whole set is."""
    if len(places) <= heuristics.WEIGHED_INVARIANT_FACTORS:
        for size in range(1, min(len(places), factors - 1) + 1):
            yield from combinations(places, size)
    elif len(places) < factors:
        yield places


def _cost(product: Fold, facts: Facts) -> float:
    factors = list(zip(product.arguments, product.arithmetic.casts, strict=True))
    dtype = product.arithmetic.accumulator
    return Product(factors, product.summed, dtype, facts, whole=True).orders()[0].cost
