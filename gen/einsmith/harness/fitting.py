"""Work out what each operand must be like for a kernel to run to its end.

templates/test/fitting.c draws to these demands. They are a good guess and no proof, since the
reference finds out on each draw whether it fits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from einsmith.harness.graph import old_value
from einsmith.model import formula
from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Function,
    MatrixStatement,
    Position,
    Requirement,
    Statement,
)
from einsmith.model.kernel import Kernel
from einsmith.model.matrices import MATRIX_FUNCTIONS, Part

# Of two demands on one operand, the later wins. esv_demand in vectors.h has the same order.
_DEMANDS = ("free", "ascending", "positive", "full_rank", "triangular", "definite")
Demand = Literal["free", "ascending", "positive", "full_rank", "triangular", "definite"]


@dataclass(frozen=True)
class Fit:
    """esv_fit in templates/test/vectors.h explains the fields."""

    demand: Demand
    is_argument: bool
    read: Part
    is_required: bool
    summed: tuple[str, ...]


def fits(kernel: Kernel) -> dict[str, Fit]:
    """By operand."""
    flow = _Flow(kernel)
    demands: dict[str, list[Demand]] = defaultdict(list)
    for fold in kernel.formula.folds:
        for name in (x for bounds in fold.ranges for x in pointers(bounds)):
            demands[name].append("ascending")
    arguments = set()
    for made in kernel.formula.matrix_statements:
        if flow.is_as_passed(made):
            arguments.add(made.matrix.operand)
        for name, demand in flow.demands(made):
            demands[name].append(demand)
    requirements = (s for s in kernel.formula.statements if isinstance(s, Requirement))
    required = {x for s in requirements for x in flow.sources(s.target.operand)}
    summed = _summed_letters(kernel)
    return {
        x.name: Fit(
            max(demands[x.name] or ["free"], key=_DEMANDS.index),
            x.name in arguments,
            flow.part_read(x.name) if x.name in arguments and not x.symmetry else "whole",
            x.name in required,
            summed.get(x.name, ()),
        )
        for x in kernel.operands
    }


def pointers(bounds: formula.Bounds) -> set[str]:
    """The operands that give both ends of a range."""
    start, stop = ({x.operand for x in end.index_operands} for end in (bounds.start, bounds.stop))
    return start & stop


class _Share(NamedTuple):
    """How an operand enters a matrix."""

    is_matrix: bool  # with its last two axes along the matrix's, or along sums
    is_term: bool  # and not a factor beside other arrays


class _Flow:
    """Follows values back to the operands that are passed, in whatever order they are written."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.writers: dict[str, list[Statement]] = defaultdict(list)
        for statement in kernel.formula.statements:
            self.writers[statement.target.operand].append(statement)
        self._shares: dict[str, dict[str, _Share]] = {}

    def is_passed_in(self, name: str) -> bool:
        return name not in self.writers or (
            self.kernel.by_name[name].role == "output" and old_value(self.kernel, name)[0]
        )

    def is_as_passed(self, made: MatrixStatement) -> bool:
        statements = self.kernel.formula.statements
        earlier = statements[: statements.index(made)]
        return all(s.target.operand != made.matrix.operand for s in earlier)

    def sources(self, name: str) -> set[str]:
        """Every operand on which one depends, and itself."""
        found, waiting = {name}, [name]
        while waiting:
            for statement in self.writers.get(waiting.pop(), ()):
                new = {x.operand for x in formula.elements(statement.value)} - found
                found |= new
                waiting += new
        return found

    def part_read(self, name: str) -> Part:
        parts = {
            MATRIX_FUNCTIONS[s.function].reads if isinstance(s, MatrixStatement) else "whole"
            for s in self.kernel.formula.statements
            if formula.reads(s.value, name) or (s.accumulate and s.target.operand == name)
        }
        return parts.pop() if len(parts) == 1 else "whole"

    def demands(self, made: MatrixStatement) -> Iterator[tuple[str, Demand]]:
        function, name = MATRIX_FUNCTIONS[made.function], made.matrix.operand
        wanted: Demand = "full_rank"
        if function.reads != "whole":
            wanted = (
                "triangular" if function.is_inverse and function.result != "whole" else "definite"
            )
        if self.is_as_passed(made):
            yield name, wanted
            return
        shares = self._of_operand(name, is_matrix=True)
        for source in (x for x in shares if x and self.is_passed_in(x)):
            if not shares[source].is_matrix:
                yield source, "positive"
            else:
                rows, columns = self.kernel.shape(self.kernel.by_name[source])[-2:]
                yield source, wanted if rows == columns else "full_rank"
        if not any(x.is_term for x in shares.values()):  # as in the normal equations
            for source in filter(self.is_passed_in, self.sources(name) - set(shares)):
                if any(self._is_matrix(x, s) for s, x in self._reads(source)):
                    yield source, "full_rank"

    def _reads(self, name: str) -> Iterator[tuple[Statement, Element]]:
        statements = self.kernel.formula.statements
        return ((s, x) for s in statements for x in formula.reads(s.value, name))

    def _is_matrix(self, element: Element, statement: Statement) -> bool:
        """Whether its last two axes are along neither the statement's batch nor a loop."""
        outer = {x for s in statement.target.subscripts[:-2] for x in s.indices}
        outer |= {loop.letter for loop in statement.loops}
        axes = [set(x.indices) - outer for x in element.subscripts[-2:]]
        return len(axes) == 2 and all(axes)

    def _of_operand(self, name: str, is_matrix: bool) -> dict[str, _Share]:
        found = {name: _Share(is_matrix, True)} if self.is_passed_in(name) else {}
        if name not in self._shares:
            self._shares[name] = {}  # until it is known, for a loop that comes back to it
            self._shares[name] = _either(
                [self._of_statement(s) for s in self.writers.get(name, ())]
            )
        return _either([found, self._shares[name]])

    def _of_statement(self, statement: Statement) -> dict[str, _Share]:
        if isinstance(statement, MatrixStatement):
            return {statement.target.operand: _Share(True, True)}
        return self._of(statement.value, statement)

    def _of(self, x: Expression, statement: Statement) -> dict[str, _Share]:
        """The operands that make `x` greater. One that a product has twice, as H in H P H', is not
        among them, nor is one that is subtracted. The name "" stands for an identity."""
        if isinstance(x, Element):
            return self._of_operand(x.operand, self._is_matrix(x, statement))
        if isinstance(x, Position) and x.is_delta:
            return {"": _Share(True, True)}
        if isinstance(x, Function) and x.name in ("conj", "where"):
            return _either([self._of(y, statement) for y in x.arguments[x.name == "where" :]])
        if not isinstance(x, Fold):
            return {}
        parts = [self._of(y, statement) for y in x.arguments]
        if x.arithmetic.operation != "mul":
            return _either(parts[:1] if x.arithmetic.operation in ("sub", "div") else parts)
        times = Counter(name for part in parts for name in part)
        is_scaled = not x.summed and sum(any(y.is_matrix for y in p.values()) for p in parts) < 2
        return {
            name: _Share(share.is_matrix, share.is_term and share.is_matrix and is_scaled)
            for part in parts
            for name, share in part.items()
            if times[name] == 1
        }


def _either(parts: list[dict[str, _Share]]) -> dict[str, _Share]:
    found: dict[str, _Share] = {}
    for name, share in (item for part in parts for item in part.items()):
        found[name] = max(share, found.get(name, share))
    return found


def _summed_letters(kernel: Kernel) -> dict[str, tuple[str, ...]]:
    """For each operand that is a matrix in some sum: the most letters that one sums it along."""
    found: dict[str, tuple[str, ...]] = {}
    for statement in kernel.formula.statements:
        fixed = {loop.letter for loop in statement.loops}
        for fold in formula.folds(statement.value):
            for element in formula.elements(fold) if fold.summed else ():
                letters = set(element.indices) - fixed
                summed = tuple(x for x in fold.summed if x in letters)
                if len(letters) > 1 and len(summed) > len(found.get(element.operand, ())):
                    found[element.operand] = summed
    return found
