"""The symbol table: a formula's letters and operands, with those that the passes add."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from einsmith.model.dtypes import I64, Dtype
from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Lookup,
    Statement,
    Subscript,
    free_indices,
)
from einsmith.model.kernel import Kernel
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Known, Operand
from einsmith.model.sizes import Size
from einsmith.plan.ir.passes import Pattern
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.lower.trees import Compound, as_fold, canonical, names_in, renamed, with_value


@dataclass
class Tally:
    entries: int = 0


@dataclass(frozen=True)
class Window(Size):
    """The size of letters that cover only a part of it, such as a range. A frame's span for `name`
    serves them all, and so also the letters that later passes make like them."""

    name: str = ""
    # These two are for counts of work.
    ends: tuple[Subscript, ...] = ()  # the bounds, if it is a range
    period: int = 1  # its letters take only one index in so many


class Slice(NamedTuple):
    """The part of an operand that one turn of a loop uses; see loops/slices.py."""

    operand: str
    fixed: tuple[tuple[int, Subscript], ...]  # the axes that it lacks, each with its subscript


@dataclass(frozen=True)
class Facts:
    sizes: dict[str, Size]
    operands: dict[str, Operand]
    reproducible: bool = False  # whether each operation must round as the manual says
    patterns: dict[Expression, Pattern | None] = field(default_factory=dict)  # found so far
    old_outputs: set[str] = field(default_factory=set)  # see beta_zero.record_old_outputs
    followed: Tally = field(default_factory=Tally)  # the work spent on patterns so far
    expected: Mapping[str, int] = field(default_factory=dict)  # see Kernel.expected_sizes
    may_stop: bool = False  # whether it may return before it has written all its outputs
    has_loops: bool = False  # if so, each run of statements is planned without the others
    inverses: set[str] = field(default_factory=set)  # the temporaries of functions such as inv
    slices: dict[str, Slice] = field(default_factory=dict)  # by their names as operands
    turn_operands: dict[str, str] = field(default_factory=dict)  # each loop's index, by letter
    settled: frozenset[str] = frozenset()  # outputs that earlier runs have written, so are not old

    @classmethod
    def of(cls, kernel: Kernel) -> "Facts":
        sizes, operands, expected = dict(kernel.sizes), dict(kernel.by_name), kernel.expected_sizes
        made = kernel.formula.matrix_statements
        inverses = (s.target.operand for s in made if MATRIX_FUNCTIONS[s.function].is_inverse)
        return cls(
            sizes,
            operands,
            kernel.options.reproducible,
            expected=expected or {},
            may_stop=kernel.has_requirement or kernel.may_be_singular,
            has_loops=any(s.loops for s in kernel.formula.statements),
            inverses=set(inverses),
        )

    def copy(self) -> "Facts":
        sizes, operands = dict(self.sizes), dict(self.operands)
        patterns, old = dict(self.patterns), set(self.old_outputs)
        return replace(
            self,
            sizes=sizes,
            operands=operands,
            patterns=patterns,
            old_outputs=old,
            followed=Tally(),
        )

    def typical(self, letters: Iterable[str]) -> int:
        """The product of these letters' sizes, with a typical one for each run-time size."""
        sizes = (self.sizes[x] for x in letters)
        return math.prod(
            self.expected.get(x.follows, TYPICAL_EXTENT) if x.follows else x.offset for x in sizes
        )

    def run_time_rank(self, letters: Iterable[str]) -> int:
        """How many of these letters have a run-time size."""
        return sum(self.sizes[x].follows is not None for x in letters)

    def canonical(self, expression: Expression) -> tuple[Hashable, list[str]]:
        """As trees.canonical, with these sizes and symmetries."""
        names = names_in(expression)
        symmetric = {x for x in names if self.operands[x].symmetry == "symmetric"}
        return canonical(expression, self.sizes, symmetric)

    def is_temporary(self, name: str) -> bool:
        return self.operands[name].role == "temporary"

    def whole_operand(self, name: str) -> str:
        return self.slices[name].operand if name in self.slices else name

    def unsliced(self, element: Element) -> Element:
        """An element with the loops' letters back in its subscripts."""
        letters = {name: letter for letter, name in self.turn_operands.items()}

        def leaf(x: str | Element) -> str | Element:
            return x if isinstance(x, str) else letters.get(x.operand) or self.unsliced(x)

        subscripts = [x.with_leaves(leaf) for x in element.subscripts]
        name, fixed = self.slices.get(element.operand, (element.operand, ()))
        for axis, subscript in fixed:
            subscripts.insert(axis, subscript)
        if tuple(subscripts) == element.subscripts:
            return element
        plain = tuple(x.plain or "" for x in subscripts)
        if isinstance(element, Access) and all(plain):
            return Access(name, plain, element.dtype)
        return Lookup(name, tuple(subscripts), element.dtype)

    def unsliced_subscript(self, subscript: Subscript) -> Subscript:
        return self.unsliced(Lookup("", (subscript,), I64)).subscripts[0]

    def fresh_name(self, stem: str) -> str:
        """For an operand."""
        return _unused(stem, self.operands) if stem in self.operands else stem

    def fresh_letter_like(self, letter: str) -> str:
        return self.fresh_letter(self.sizes[letter], letter.rstrip("0123456789"))

    def fresh_letter(self, size: Size, stem: str) -> str:
        name = _unused(stem, self.sizes)
        self.sizes[name] = size
        return name

    def window(self, size: Size, ends: tuple[Subscript, ...] = ()) -> Window:
        whole_ends = tuple(map(self.unsliced_subscript, ends))
        return Window(size.offset, size.follows, self.fresh_letter(size, "window"), whole_ends)

    def letter_on(self, window: Window, like: str) -> str:
        return self.fresh_letter(window, like.rstrip("0123456789"))

    def let(self, stem: str, value: Expression, letters: Iterable[str] | None = None) -> Statement:
        """The statement that gives `value` to a new temporary."""
        axes = tuple(self.axes(value) if letters is None else letters)
        name = _unused(stem, self.operands)
        self.operands[name] = Operand(name, value.dtype, "temporary", axes)
        return Statement(Access(name, axes, value.dtype), as_fold(value))

    def constant(
        self, stem: str, known: Known | None, dtype: Dtype, letters: Iterable[str]
    ) -> Access:
        """An element of a new constant. One with no entries is a counter; see positions.py."""
        name, axes = _unused(stem, self.operands), tuple(letters)
        self.operands[name] = Operand(name, dtype, "constant", axes, known=known)
        return Access(name, axes, dtype)

    def axes(self, value: Expression) -> list[str]:
        """The axes of a temporary for `value`: its free letters in the order of its largest
        argument, with the others in the place of a summed one."""
        free = free_indices(value)
        if not isinstance(value, Compound):
            return list(free)
        own = self.axes(max(reversed(value.arguments), key=lambda x: self.typical(free_indices(x))))
        gap = next((place for place, x in enumerate(own) if x not in free), 0)
        others = [x for x in free if x not in own]
        return [x for x in (*own[:gap], *others, *own[gap:]) if x in free]

    def uniquified(self, node: Expression, taken: set[str]) -> Expression:
        """The expression with summed letters renamed so that no two sums share one, and none is
        among `taken`. They are added to `taken`."""
        if isinstance(node, Fold) and (clashes := [x for x in node.summed if x in taken]):
            node = renamed(node, {x: self.fresh_letter_like(x) for x in clashes})
        if not isinstance(node, Compound):
            return node
        taken.update(node.summed if isinstance(node, Fold) else ())
        return replace(node, arguments=tuple(self.uniquified(x, taken) for x in node.arguments))

    def with_uniquified(self, statement: Statement, value: Expression) -> Statement:
        return with_value(statement, self.uniquified(value, set(statement.target.indices)))


def _unused(stem: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(x for n in range(1, len(names) + 2) if (x := f"{stem}{n}") not in names)
