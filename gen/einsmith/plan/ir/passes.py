"""The record of what a formula's schedule computes and how often, from which work is counted."""

from collections.abc import Mapping
from typing import NamedTuple

from einsmith.model.formula import Expression, Statement
from einsmith.model.operand import Operand
from einsmith.model.sizes import Size

Pattern = tuple[tuple[str, ...], frozenset[tuple[int, ...]]]  # letters, and nonzeros' coordinates


class Pass(NamedTuple):
    """One statement. It is computed again on each trip of a loop whose letter it lacks."""

    statement: Statement
    triangle: tuple[str, str] | None  # the row and column, if only a lower triangle is computed
    # For each temporary that it uses, the most indices that each axis holds; None for no limit.
    held: Mapping[str, tuple[int | None, ...]]
    borrows: bool  # whether its target is in the arena
    sizes: dict[str, Size]  # these three are the formula's symbol table
    operands: dict[str, Operand]
    patterns: dict[Expression, Pattern | None]
    loops: tuple[tuple[str, int], ...] = ()  # each letter and block size, from the outermost

    def within(self, letter: str, size: int) -> "Pass":
        return self._replace(loops=((letter, size), *self.loops))
