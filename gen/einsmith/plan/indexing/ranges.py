"""Where a subscript lies inside its axis, worked out at build time as far as the sizes allow."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from einsmith.plan.ir.indexing import Boundary
from einsmith.plan.ir.numbers import Number, terms, variable, variables
from einsmith.plan.ir.problem import Problem
from einsmith.plan.ir.steps import Block, Let, Scope


def is_never_negative(number: Number) -> bool:
    """For sizes, strides and counters, none of which is negative."""
    return all(coefficient >= 0 for _, coefficient in terms(number))


def span(steps: Mapping[str, int], extents: Mapping[str, Number]) -> tuple[Number, Number]:
    """The least and the greatest sum of index times step."""
    ends = [(step, step * (extents[letter] - 1)) for letter, step in steps.items()]
    return sum(end for step, end in ends if step < 0), sum(end for step, end in ends if step > 0)


def is_inside(boundary: Boundary, extents: Mapping[str, Number]) -> bool:
    low, high = (boundary.offset + end for end in span(boundary.steps, extents))
    return is_never_negative(low) and is_never_negative(boundary.extent - 1 - high)


def is_outside(boundary: Boundary, extents: Mapping[str, Number]) -> bool:
    low, high = (boundary.offset + end for end in span(boundary.steps, extents))
    return any(map(is_never_negative, (-1 - high, low - boundary.extent, 0 - boundary.extent)))


@dataclass
class Cuts:
    """Finds the stretch of one letter over which limits hold, whatever the other letters are."""

    problem: Problem
    letter: str
    _lets: list[Let] = field(default_factory=list)

    def inside(self, boundaries: Iterable[Boundary]) -> tuple[Number, Number]:
        """Its start and stop, where 0 <= start <= stop <= the letter's extent."""
        extents = self.problem.extents
        start: Number = 0
        stop = extents[self.letter]
        for boundary in boundaries:
            step = boundary.steps[self.letter]
            others = {x: n for x, n in boundary.steps.items() if x != self.letter}
            low, high = (boundary.offset + end for end in span(others, extents))
            short, room = 0 - low, boundary.extent - high
            if step < 0:
                short, room = 1 - room, 1 - short
            start = self._extreme("larger", "start", start, self._steps(short, abs(step), "start"))
            stop = self._extreme("smaller", "stop", stop, self._steps(room, abs(step), "stop"))
        return self._extreme("smaller", "start", start, stop), stop

    def scope(self, needed: Iterable[Number], body: Block) -> Block:
        """`body`, after the declarations on which the `needed` numbers depend."""
        names = {name for number in needed for name in variables(number)}
        kept: Block = ()
        for let in reversed(self._lets):
            if let.name in names:
                names |= variables(let.left) | variables(let.right)
                kept = (let, *kept)
        return (Scope(kept + body),) if kept else body

    def _steps(self, distance: Number, step: int, name: str) -> Number:
        """How many steps it takes to go so far."""
        ahead = self._extreme("larger", name, distance, 0) + step - 1
        if isinstance(ahead, int):
            return ahead // step
        return ahead if step == 1 else self._let(name, "quotient", ahead, step)

    def _extreme(
        self, function: Literal["smaller", "larger"], name: str, left: Number, right: Number
    ) -> Number:
        for greater, lesser in ((left, right), (right, left)):
            if is_never_negative(greater - lesser):
                return greater if function == "larger" else lesser
        return self._let(name, function, left, right)

    def _let(
        self,
        name: str,
        function: Literal["smaller", "larger", "quotient"],
        left: Number,
        right: Number,
    ) -> Number:
        fresh = self.problem.fresh(f"{name}{len(self._lets)}_{self.letter}")
        self._lets.append(Let(fresh, function, left, right))
        return variable(fresh)
