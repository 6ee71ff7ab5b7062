"""A formula with loops, as a list of statements that each lie within some scopes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    ForLoop,
    Lookup,
    MatrixStatement,
    Requirement,
    Statement,
    Subscript,
    rewritten,
    written_indices,
)
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame


@dataclass(frozen=True)
class IfAnyTurn:
    """Beside a loop: runs once unless the loop has no turns, with the index of the first."""

    loop: ForLoop


@dataclass(frozen=True)
class FirstTurn:
    """Within these loops: runs only on the first turn of them all."""

    loops: tuple[ForLoop, ...]


@dataclass(frozen=True)
class Strips:
    """Around a loop, which then takes only `size` turns at a time."""

    loop: ForLoop
    size: int


@dataclass(frozen=True)
class Blocks:
    """A loop over blocks of a batch. With `in_lanes`, that is its temporaries' innermost axis."""

    letter: str
    size: int
    in_lanes: bool = False


Scope = ForLoop | IfAnyTurn | FirstTurn | Strips | Blocks


class Placed(NamedTuple):
    statement: Statement
    scopes: tuple[Scope, ...]  # from the outermost

    @property
    def name(self) -> str:
        """The operand that it writes."""
        return self.statement.target.operand

    @property
    def loops(self) -> list[ForLoop]:
        """Those around it that run it again and again."""
        once = {loop for x in self.scopes if isinstance(x, FirstTurn) for loop in x.loops}
        return [x for x in self.scopes if isinstance(x, ForLoop) and x not in once]

    @property
    def letters(self) -> set[str]:
        return {*self.statement.target.indices, *written_indices(self.statement.value)}

    @property
    def sources(self) -> set[str]:
        """The operands that its value reads."""
        return trees.names_in(self.statement.value)

    @property
    def stops(self) -> bool:
        """Whether the kernel may return from it."""
        own = self.statement
        if isinstance(own, MatrixStatement):
            return MATRIX_FUNCTIONS[own.function].can_fail and not own.batch
        return isinstance(own, Requirement)

    def with_elements(self, change: Callable[[Element], Element]) -> Placed:
        """With its target and the elements in its value changed, but not their index operands."""

        def changed(node: Expression) -> Expression:
            return change(node) if isinstance(node, Element) else node

        old = self.statement
        value = trees.as_fold(rewritten(old.value, changed))
        return self._replace(statement=replace(old, target=change(old.target), value=value))


Nest = Sequence[Placed]


class Body(NamedTuple):
    """A nest, cut at the start and the end of one loop."""

    before: Nest
    inside: Nest
    after: Nest
    loop: ForLoop

    @classmethod
    def of(cls, nest: Nest, loop: ForLoop) -> Body:
        first, *others = (n for n, x in enumerate(nest) if loop in x.scopes)
        end = max([first, *others]) + 1
        return cls(nest[:first], nest[first:end], nest[end:], loop)

    @property
    def outer(self) -> tuple[Scope, ...]:
        """The scopes around the loop."""
        scopes = self.inside[0].scopes
        return scopes[: scopes.index(self.loop)]

    @property
    def written(self) -> list[str]:
        return list(dict.fromkeys(x.name for x in self.inside))

    def lets(self, facts: Facts) -> set[str]:
        """The temporaries that it declares, and that nothing after it uses."""
        elsewhere = operands_of([*self.before, *self.after])
        return {x for x in self.written if facts.is_temporary(x) and x not in elsewhere}

    def holding(self, inside: Iterable[Placed]) -> list[Placed]:
        """The whole nest, with these in the place of the loop."""
        return [*self.before, *inside, *self.after]


@dataclass(frozen=True)
class Room:
    """How large the temporaries may be that these passes add."""

    frame: Frame  # in which a batch's letters span one block
    limit: int  # bytes of the stack, for each
    borrows: bool  # whether a larger one may go in the arena

    @property
    def facts(self) -> Facts:
        return self.frame.facts

    def holds(self, letters: Iterable[str], size: int) -> bool:
        return self.borrows or self.frame.capacity(set(letters)) * size <= self.limit


def nested(statements: Iterable[Statement]) -> Nest:
    return [Placed(replace(s, loops=()), s.loops) for s in statements]


def with_each_loop(nest: Nest, change: Callable[[Body], Nest]) -> Nest:
    """The nest after a change to each of its loops, the inner before the outer."""
    depths = {x: n for one in nest for n, x in enumerate(one.scopes) if isinstance(x, ForLoop)}
    for loop in sorted(depths, key=lambda x: -depths[x]):
        if any(loop in x.scopes for x in nest):
            nest = change(Body.of(nest, loop))
    return nest


def runs_of(nest: Nest) -> Iterator[tuple[tuple[Scope, ...], list[Statement]]]:
    """Each run of statements that have the same scopes."""
    for scopes, run in groupby(nest, lambda x: x.scopes):
        yield scopes, [x.statement for x in run]


def operands_of(nest: Nest) -> frozenset[str]:
    return trees.operands_of(*(x.statement for x in nest))


def uses_of(nest: Nest, name: str) -> list[Element]:
    return [x for one in nest for x in trees.elements_of(one.statement) if x.operand == name]


def lasting(nest: Nest, facts: Facts) -> set[str]:
    """The temporaries that outlive a run: several use them, or each turn fills one slice."""
    counts = Counter(x for _, run in runs_of(nest) for x in trees.operands_of(*run))
    sliced = (x.name for x in nest if turn_letters(x.scopes) & set(x.statement.target.indices))
    return set(filter(facts.is_temporary, {*sliced, *(x for x in counts if counts[x] > 1)}))


def turn_letters(scopes: Iterable[Scope]) -> set[str]:
    """The letters that have just one index within these scopes."""
    loops = (x.loop if isinstance(x, IfAnyTurn) else x for x in scopes)
    return {x.letter for x in loops if isinstance(x, ForLoop)}


def must_follow(later: Placed, earlier: Nest, facts: Facts) -> bool:
    """Whether either writes what the other uses, or may stop what the other shows the caller."""

    def shows(one: Placed) -> bool:
        return one.stops or not facts.is_temporary(one.name)

    if any(shows(x) and shows(later) and (x.stops or later.stops) for x in earlier):
        return True
    return later.name in operands_of(earlier) or any(x.name in later.sources for x in earlier)


def shape_of(operand: Operand, facts: Facts) -> list[Size]:
    return [facts.sizes[x] if isinstance(x, str) else Size(x) for x in operand.axes]


def plain(letter: str, offset: int = 0) -> Subscript:
    return Subscript(((letter, 1),), offset)


def element_of(operand: Operand, subscripts: Sequence[Subscript], facts: Facts) -> Element:
    """An Access if the subscripts are distinct letters that span the operand, or else a Lookup."""
    letters = tuple(dict.fromkeys(x.plain for x in subscripts if x.plain))
    if [facts.sizes[x] for x in letters] == shape_of(operand, facts):
        return Access(operand.name, letters, operand.dtype)
    return Lookup(operand.name, tuple(subscripts), operand.dtype)


def with_axis(nest: Nest, name: str, letter: str, facts: Facts) -> list[Placed]:
    """The statements with a temporary given a first axis, so that it has a slice for each turn."""
    old = facts.operands[name]
    facts.operands[name] = replace(old, axes=(letter, *old.axes))

    def change(x: Element) -> Element:
        subscripts = (plain(letter), *x.subscripts)
        return element_of(facts.operands[name], subscripts, facts) if x.operand == name else x

    return [x.with_elements(change) for x in nest]


def per_turn(element: Element) -> Element:
    """A lone number is made a Lookup. The rule for beta = 0 would take an Access for a scalar."""
    return element if element.subscripts else Lookup(element.operand, (), element.dtype)
