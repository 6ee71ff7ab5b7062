"""What is known of a formula's letters and operands, as rewriting adds to them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from einsmith.model.formula import Access, Expression, Fold, Statement, free_indices
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.lower.trees import Compound, as_fold, renamed, revalued

Pattern = tuple[tuple[str, ...], frozenset[tuple[int, ...]]]  # letters, and where it is not 0


@dataclass
class Tally:
    entries: int = 0


@dataclass(frozen=True)
class Facts:
    sizes: dict[str, Size]
    operands: dict[str, Operand]
    patterns: dict[Expression, Pattern | None] = field(default_factory=dict)  # found so far
    olds: set[str] = field(default_factory=set)  # outputs read as they were, and their temporaries
    followed: Tally = field(default_factory=Tally)  # of patterns, through all products so far

    @classmethod
    def of(cls, kernel: Kernel) -> "Facts":
        return cls(dict(kernel.sizes), dict(kernel.by_name))

    def copy(self) -> "Facts":
        return Facts(dict(self.sizes), dict(self.operands), dict(self.patterns), set(self.olds))

    def typical(self, letters: Iterable[str]) -> int:
        sizes = (self.sizes[x] for x in letters)
        return math.prod(TYPICAL_EXTENT if size.follows else size.offset for size in sizes)

    def growth(self, letters: Iterable[str]) -> int:
        """How many of these letters have their sizes at run time."""
        return sum(self.sizes[x].follows is not None for x in letters)

    def is_temporary(self, name: str) -> bool:
        return self.operands[name].role == "temporary"

    def letter_like(self, letter: str) -> str:
        """A new letter of the same size."""
        return self.letter_of(self.sizes[letter], letter.rstrip("0123456789"))

    def letter_of(self, size: Size, stem: str = "whole") -> str:
        name = _unused(stem, self.sizes)
        self.sizes[name] = size
        return name

    def let(self, stem: str, value: Expression, letters: Iterable[str] | None = None) -> Statement:
        """The statement that gives `value` to a new temporary."""
        axes = tuple(self.axes(value) if letters is None else letters)
        name = _unused(stem, self.operands)
        self.operands[name] = Operand(name, value.dtype, "temporary", axes)
        return Statement(Access(name, axes, value.dtype), as_fold(value))

    def axes(self, value: Expression) -> list[str]:
        """Its letters as its largest argument has them, with the others where a summed one was."""
        free = free_indices(value)
        if not isinstance(value, Compound):
            return list(free)
        own = self.axes(max(reversed(value.arguments), key=lambda x: self.typical(free_indices(x))))
        gap = next((place for place, x in enumerate(own) if x not in free), 0)
        others = [x for x in free if x not in own]
        return [x for x in (*own[:gap], *others, *own[gap:]) if x in free]

    def apart(self, expression: Expression, taken: set[str]) -> Expression:
        """With a letter of its own, not among `taken`, for each sum. They join `taken`."""
        if isinstance(expression, Fold) and (
            clashes := [x for x in expression.summed if x in taken]
        ):
            expression = renamed(expression, {x: self.letter_like(x) for x in clashes})
        if not isinstance(expression, Compound):
            return expression
        taken.update(expression.summed if isinstance(expression, Fold) else ())
        arguments = tuple(self.apart(argument, taken) for argument in expression.arguments)
        return replace(expression, arguments=arguments)

    def with_value(self, statement: Statement, value: Expression) -> Statement:
        """The statement with an equal value, whose sums are made `apart`."""
        return revalued(statement, self.apart(value, set(statement.target.indices)))


def _unused(stem: str, taken: Iterable[str]) -> str:
    names = set(taken)
    return next(x for n in range(1, len(names) + 2) if (x := f"{stem}{n}") not in names)
