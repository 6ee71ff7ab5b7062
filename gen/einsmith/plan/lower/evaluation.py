"""Work out subscripts at one point, in variables of the generated C."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from einsmith.model.formula import Division, Element, Subscript
from einsmith.model.sizes import Size
from einsmith.plan.indexing.boundaries import is_never_negative
from einsmith.plan.indexing.indices import in_memory
from einsmith.plan.ir.numbers import Number, product, terms, variable
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.steps import Block, Index, IndexTerms, Let, Quotient, Scratch
from einsmith.plan.lower.frame import Frame
from einsmith.plan.machine.solver import Solver, Unsolved

Position = Mapping[str, Number]


@dataclass
class Evaluator:
    """A letter stands for its index in `position`, or else for the start of its span. Like every
    other variable, those that it declares are never negative."""

    frame: Frame
    solve: Solver
    steps: Block = ()  # that declare them
    _known: dict[object, Number] = field(default_factory=dict)

    def number(self, subscript: Subscript, position: Position | None = None) -> Number:
        """If it has an index operand, it must have been checked."""
        own, rest = self.sum(subscript, position)
        if not own:
            return rest
        self.steps += (Index(name := self._fresh("index"), own, rest),)
        return variable(name)

    def sum(
        self, subscript: Subscript, position: Position | None = None
    ) -> tuple[IndexTerms, Number]:
        """Its multiples of index operands, and all the rest."""
        subscript = self.frame.facts.unsliced_subscript(subscript)
        starts = {x: self.frame.span(x).start for x in subscript.indices}
        position = {**starts, **self.frame.turns, **(position or {})}
        own: IndexTerms = ()
        rest: Number = subscript.offset
        for term, factor in subscript.terms:
            if isinstance(term, str):
                rest += position[term] * factor
            elif term in self.frame.quotients and isinstance(term, Division):
                rest += self.frame.quotients[term] * factor
            elif not isinstance(term, Division):
                own += ((self._element(term, position), factor),)
            elif (dividend := self.sum(term.dividend, position))[0]:
                own += ((Quotient(*dividend, term.divisor, term.remainder), factor),)
            else:
                quotient = self.quotient(dividend[1], term.divisor)
                rest += (
                    dividend[1] - quotient * term.divisor if term.remainder else quotient
                ) * factor
        return own, rest

    def quotient(self, dividend: Number, divisor: int) -> Number:
        """Rounded down. C rounds towards 0, so what may be negative is first made up for."""
        whole: Number = 0
        for names, factor in terms(dividend):
            if factor < 0 or not names or factor % divisor == 0:
                whole += product(map(variable, names)) * (factor // divisor)
        left = dividend - whole * divisor
        return whole if isinstance(left, int) else whole + self._let("quotient", left, divisor)

    def smaller(self, left: Number, right: Number) -> Number:
        return self._chosen("smaller", left, right)

    def larger(self, left: Number, right: Number) -> Number:
        return self._chosen("larger", left, right)

    def _chosen(self, function: Literal["smaller", "larger"], *sides: Number) -> Number:
        for greater, lesser in (sides, sides[::-1]):
            if is_never_negative(greater - lesser):
                return greater if function == "larger" else lesser
        return self._let(function, *sides)

    def _let(self, function: Literal["smaller", "larger", "quotient"], *sides: Number) -> Number:
        if (function, sides) not in self._known:
            self.steps += (Let(name := self._fresh(function), function, *sides),)
            self._known[function, sides] = variable(name)
        return self._known[function, sides]

    def _element(self, element: Element, position: Position) -> View:
        view = self.frame.whole_view(element).at(position).without(element.indices)
        if view.indexing:  # it may be a fill
            held = View(self._fresh("filled"), view.dtype, {}, scratch=True)
            copy = Problem({}, (view,), held, "mul", "add", view.dtype, view.dtype)
            self.steps += (Scratch(held.pointer, held.dtype, 1), Unsolved(copy, self.solve))
            return held
        ((view, _),), constants = in_memory(((view, 1),))
        self.steps += tuple(x for x in constants if x not in self.steps)
        return view

    def _fresh(self, stem: str) -> str:
        """The symbol table knows it as a letter, so that no other variable is given its name."""
        return self.frame.facts.fresh_letter(Size(1), stem)
