"""Take the loops' letters out of a run of statements, which is then like a formula of its own.

`B[t,i,a]` becomes `B_t[i,a]`, an element of a slice that counts as an operand. So no pass sees a
hazard between `x[t+1,i]` and `x[t,j]`. Where a slice will not do, the letter becomes an index
operand with no axes, as in `x[turn_t[] + k]`, of which the passes assume nothing. Either way, Frame
takes the view of the element as it was written.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from einsmith.model.dtypes import I64
from einsmith.model.formula import (
    Access,
    Bounds,
    Element,
    Expression,
    Fold,
    Lookup,
    Position,
    Statement,
    Subscript,
    rewritten,
)
from einsmith.model.operand import Operand
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts, Slice
from einsmith.plan.lower.loops.nest import element_of, per_turn, shape_of
from einsmith.read import reach

Fixed = tuple[tuple[int, Subscript], ...]  # the subscripts that pick a slice, each with its axis


def sliced(run: Sequence[Statement], letters: set[str], facts: Facts) -> list[Statement]:
    if not letters:
        return list(run)
    slicer = _Slicer(letters, facts)
    found = [x for statement in run for x in trees.elements_of(statement)]
    for name in dict.fromkeys(statement.target.operand for statement in run):
        slicer.settle(name, [x for x in found if x.operand == name])
    return list(map(slicer.statement, run))


def turn_operand(letter: str, facts: Facts) -> Access:
    """The index operand that holds a loop's index."""
    if letter not in facts.turn_operands:
        facts.turn_operands[letter] = name = facts.fresh_name(f"turn_{letter}")
        facts.operands[name] = Operand(name, I64, "input", ())
    operand = facts.operands[facts.turn_operands[letter]]
    return Access(operand.name, (), operand.dtype)


@dataclass
class _Slicer:
    letters: set[str]  # of the loops
    facts: Facts
    _overlapping: set[str] = field(default_factory=set)  # the operands that must keep their names

    def settle(self, name: str, uses: Sequence[Element]) -> None:
        """A written operand is sliced only if its slices are sure to lie apart."""
        picked = dict.fromkeys(map(self._fixed, uses))
        if not all(_lie_apart(a, b) for a, b in combinations(picked, 2)):
            self._overlapping.add(name)

    def statement(self, old: Statement) -> Statement:
        def change(node: Expression) -> Expression:
            match node:
                case Access() | Lookup():
                    new = self._element(node)
                    return node if new == node else per_turn(new)
                case Position():
                    return replace(node, subscript=self._subscript(node.subscript))
                case Fold():
                    ranges = (Bounds(x, *map(self._subscript, ends)) for x, *ends in node.ranges)
                    return replace(node, ranges=tuple(ranges))
            return node

        target = change(old.target)
        assert isinstance(target, Element)
        return replace(old, target=target, value=trees.as_fold(rewritten(old.value, change)))

    def _element(self, old: Element) -> Element:
        if self.letters.isdisjoint(old.indices):
            return old
        fixed = () if old.operand in self._overlapping else self._fixed(old)
        kept = (x for axis, x in enumerate(old.subscripts) if axis not in dict(fixed))
        operand = self._slice(old.operand, fixed) if fixed else self.facts.operands[old.operand]
        return element_of(operand, list(map(self._subscript, kept)), self.facts)

    def _subscript(self, old: Subscript) -> Subscript:
        def change(leaf: str | Element) -> str | Element:
            if not isinstance(leaf, str):
                return self._element(leaf)
            return turn_operand(leaf, self.facts) if leaf in self.letters else leaf

        return old.with_leaves(change)

    def _fixed(self, element: Element) -> Fixed:
        """Its subscripts that hold only the loops' letters, and stay within their axes."""
        operand = self.facts.operands[element.operand]
        shape = shape_of(operand, self.facts)[: -2 if operand.symmetry else None]
        if operand.known:  # whose entries go by its whole shape
            return ()
        return tuple(
            (axis, x)
            for axis, (x, extent) in enumerate(zip(element.subscripts, shape, strict=False))
            if x.terms and reach.is_static(x) and self.letters.issuperset(x.indices)
            if reach.stays_inside(x, extent, self.facts.sizes)
        )

    def _slice(self, name: str, fixed: Fixed) -> Operand:
        facts, wanted, whole = self.facts, Slice(name, fixed), self.facts.operands[name]
        own = next((x for x, known in facts.slices.items() if known == wanted), None)
        if own is None:
            own = facts.fresh_name("_".join([name, *(_as_name(x) for _, x in fixed)]))
            axes = tuple(x for axis, x in enumerate(whole.axes) if axis not in dict(fixed))
            role = "output" if whole.role == "temporary" else whole.role
            facts.slices[own] = wanted
            facts.operands[own] = replace(whole, name=own, role=role, axes=axes, strides=())
        return facts.operands[own]


def _lie_apart(first: Fixed, second: Fixed) -> bool:
    """Whether on some axis they differ by a number, and so on every turn."""
    others = dict(second)
    return any(
        axis in others and x.terms == others[axis].terms and x.offset != others[axis].offset
        for axis, x in first
    )


def _as_name(subscript: Subscript) -> str:
    """Such as `t_plus_1`."""
    side = f"_{'plus' if subscript.offset > 0 else 'minus'}_{abs(subscript.offset)}"
    return "_".join(subscript.indices) + side * bool(subscript.offset)
