"""Find the structure of a matrix that statements assemble from `delta`, blocks and triangles.

The statements are run at build time, on entries that are either numbers or unknown. An entry that
is the same number whenever it is read becomes part of the operand's structure, which products then
use as they would an input's. The statements that write only such entries are left out.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from einsmith.model import formula
from einsmith.model.dtypes import Scalar
from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    MatrixStatement,
    Position,
    Statement,
    Subscript,
)
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Known
from einsmith.plan.lower import positions, trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.machine import heuristics

Value = Scalar | None  # None is known only at run time
Point = Mapping[str, int]


class Entry(NamedTuple):
    value: Value
    writers: frozenset[int] = frozenset()  # the statements whose value it may hold, by place

    def joined(self, other: "Entry") -> "Entry":
        """What is known of an entry that may be either."""
        return Entry(
            self.value if self.value == other.value else None, self.writers | other.writers
        )


class Matrix(NamedTuple):
    """The last axes of an operand. Any before them are a batch, whose items have one structure."""

    shape: tuple[int, ...]
    is_batch: bool

    def subscripts(self, element: Element) -> tuple[Subscript, ...]:
        return element.subscripts[-len(self.shape) :]

    def letters(self, element: Element) -> list[str]:
        return list(dict.fromkeys(x for y in self.subscripts(element) for x in y.indices))

    def position(self, element: Element, point: Point) -> int | None:
        """None if it lies outside."""
        position = 0
        for subscript, extent in zip(self.subscripts(element), self.shape, strict=True):
            if not 0 <= (index := positions.value_at(subscript, point)) < extent:
                return None
            position = position * extent + index
        return position


def with_structures(statements: Sequence[Statement], facts: Facts) -> list[Statement]:
    """Give operands their structures in `facts`, and return the statements that remain."""
    matrices = _assembled(statements, facts)
    if not matrices:
        return list(statements)
    run = _Run(statements, matrices, facts)
    run.statements(range(len(statements)), 0)
    done: dict[int, Statement] = dict(enumerate(statements))
    for name in matrices:
        _apply(name, run, done)
    return list(done.values())


def _assembled(statements: Sequence[Statement], facts: Facts) -> dict[str, Matrix]:
    """The operands that may have a structure, since they have something of known zeros in them."""
    found: dict[str, Matrix] = {}
    for statement in statements:
        name, leaves = statement.target.operand, list(trees.leaves(statement.value))
        if isinstance(statement, MatrixStatement):
            seeded = MATRIX_FUNCTIONS[statement.function].result != "whole"
        else:
            seeded = any(isinstance(x, Position) and x.is_delta for x in leaves)
            seeded |= not trees.names_in(statement.value).isdisjoint(found)
            seeded |= leaves == [Literal(0, leaves[0].dtype)] and facts.is_temporary(name)
        if seeded and name not in found and (matrix := _matrix(name, statements, facts)):
            found[name] = matrix
    return found


def _matrix(name: str, statements: Sequence[Statement], facts: Facts) -> Matrix | None:
    """None if its entries cannot be followed."""
    operand = facts.operands[name]
    writers = [s for s in statements if s.target.operand == name]
    uses = [x for s in statements for x in trees.elements_of(s) if x.operand == name]
    if operand.symmetry or operand.fill is not None:
        return None
    sizes = [facts.sizes[x] if isinstance(x, str) else None for x in operand.axes]
    extents = [
        axis if size is None else None if size.follows else size.offset
        for axis, size in zip(operand.axes, sizes, strict=True)
    ]
    if operand.role == "temporary":  # one that each turn of a loop declares may lose that axis
        turns = {loop.letter for loop in writers[0].loops}
        pairs = zip(writers[0].target.indices, extents, strict=True)
        extents = [None if letter in turns else extent for letter, extent in pairs]
    rank = len(extents)
    while rank > 1 and (rank > 2 or None in extents[-rank:]):
        if not all(s.target.subscripts[-rank].plain for s in writers) and extents[-rank]:
            break
        rank -= 1
    shape = tuple(x for x in extents[len(extents) - rank :] if isinstance(x, int))
    if len(shape) < max(rank, 1) or not 0 < math.prod(shape) <= heuristics.ASSEMBLED_ENTRIES:
        return None
    matrix = Matrix(shape, rank < len(extents))
    for use in dict.fromkeys(uses):
        letters = matrix.letters(use)
        if any(x.index_operands for x in use.subscripts) or facts.run_time_rank(letters):
            return None
        if facts.typical(letters) > heuristics.ASSEMBLED_ENTRIES:
            return None
        if any(matrix.position(use, x) is None for x in positions.points(letters, facts)):
            return None
    return matrix


@dataclass
class _Run:
    """Runs the statements on the entries of some matrices."""

    program: Sequence[Statement]
    matrices: Mapping[str, Matrix]
    facts: Facts
    now: dict[str, list[Entry]] = field(default_factory=dict)
    # What each entry may be when it is read: by a right side, and by each `+=`.
    read: dict[str, dict[int, Entry]] = field(default_factory=dict)
    added_to: dict[int, dict[int, Entry]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, matrix in self.matrices.items():
            self.read[name] = {}
            if not self.facts.is_temporary(name):
                self.now[name] = [Entry(None)] * math.prod(matrix.shape)

    def statements(self, places: Sequence[int], depth: int) -> None:
        """A loop runs until a further turn changes nothing, and may have no turns at all."""
        for loop, group in groupby(places, lambda n: self.program[n].loops[depth : depth + 1]):
            inside, before = list(group), None
            for place in () if loop else inside:
                self._statement(place)
            while loop and before != self.now:
                before = dict(self.now)
                self.statements(inside, depth + 1)
                for name, old in before.items():
                    self.now[name] = list(map(Entry.joined, old, self.now[name]))

    def _statement(self, place: int) -> None:
        statement = self.program[place]
        for element in dict.fromkeys(formula.elements(statement.value)):
            if element.operand in self.now:
                self._note(element, self.read[element.operand])
        target = statement.target
        if not (matrix := self.matrices.get(target.operand)):
            return
        old = self.now.get(target.operand)
        if statement.accumulate:
            self._note(target, self.added_to.setdefault(place, {}))
        new = list(old or [Entry(None)] * math.prod(matrix.shape))
        written = self.written(statement)
        is_sure = old is None or self._writes_every_item(statement, matrix)
        followed = self._is_followed(statement)
        for position, points in written.items():
            value = self._stored(statement, points[0]) if followed and not points[1:] else None
            if statement.accumulate:
                adds = trees.joining(statement.value) == "add"
                value = _sum([new[position].value, value]) if adds else None
            entry = Entry(value, frozenset([place]))
            new[position] = entry if is_sure else entry.joined(new[position])
        self.now[target.operand] = new

    def written(self, statement: Statement) -> dict[int, list[dict[str, int]]]:
        """The entries that it writes, each with the indices at which it does."""
        target = statement.target
        matrix, found = self.matrices[target.operand], dict[int, list[dict[str, int]]]()
        for point in positions.points(matrix.letters(target), self.facts):
            position = matrix.position(target, point)
            assert position is not None
            found.setdefault(position, []).append(point)
        return found

    def _note(self, element: Element, seen: dict[int, Entry]) -> None:
        matrix, entries = self.matrices[element.operand], self.now[element.operand]
        for point in positions.points(matrix.letters(element), self.facts):
            position = matrix.position(element, point)
            assert position is not None
            seen[position] = entries[position].joined(seen.get(position, entries[position]))

    def _writes_every_item(self, statement: Statement, matrix: Matrix) -> bool:
        """Whether each time that it runs, it writes all its entries in all of the batch."""
        target, facts = statement.target, self.facts
        batch = target.subscripts[: -len(matrix.shape)]
        for subscript, axis in zip(batch, facts.operands[target.operand].axes, strict=False):
            letter = subscript.plain
            if not letter or target.indices.count(letter) > 1:
                return False
            if facts.sizes[letter] != facts.sizes.get(str(axis)):
                return False
        return not any(loop.letter in target.indices for loop in statement.loops)

    def _is_followed(self, statement: Statement) -> bool:
        """Whether it is quick to work out its entries."""
        letters = {x for node in formula.folds(statement.value) for x in node.summed}
        letters.update(self.matrices[statement.target.operand].letters(statement.target))
        few = self.facts.typical(letters) <= heuristics.ASSEMBLED_TERMS
        return few or not trees.contracts(statement.value)

    def _stored(self, statement: Statement, point: Point) -> Value:
        if not isinstance(statement, MatrixStatement):
            return self._value(statement.value, point)
        row, column = (point.get(x) for x in statement.target.indices[-2:])
        part = MATRIX_FUNCTIONS[statement.function].result
        if row is None or column is None or part == "whole":
            return None
        return 0 if (column > row if part == "lower" else column < row) else None

    def _value(self, node: Expression, point: Point) -> Value:
        """Only such arithmetic is done as cannot round."""
        match node:
            case Literal():
                return node.value if node.value == node.value else None
            case Position():
                subscript = node.subscript
                if subscript.index_operands or not node.is_delta or {*node.indices} - {*point}:
                    return None
                return int(positions.value_at(subscript, point) == 0)
            case Function():
                value = self._value(node.arguments[0], point) if node.name in _LINEAR else None
                if value is None or value == 0:
                    return value
                return _LINEAR[node.name](value) if node.dtype.is_inexact else None
            case Fold():
                return self._folded(node, point)
        return self._element(node, point)

    def _element(self, element: Element, point: Point) -> Value:
        known = self.facts.operands[element.operand].known
        matrix = Matrix(known.shape, False) if known else self.matrices.get(element.operand)
        if not matrix or not (known or element.operand in self.now):
            return None
        if any(x.index_operands for x in element.subscripts):
            return None
        if not point.keys() >= {*matrix.letters(element)}:
            return None
        position = matrix.position(element, point) if matrix.shape else 0
        if position is None:
            return None
        value = known.at(position) if known else self.now[element.operand][position].value
        return value if value == value else None

    def _folded(self, node: Fold, point: Point) -> Value:
        how, facts = node.arithmetic, self.facts
        if not (trees.is_product(node) or trees.is_sum(node)) or how.reduction == "mean":
            return None
        inner = () if facts.run_time_rank(node.summed) or node.ranges else node.summed
        outer = {x: n for x, n in point.items() if x not in node.summed}
        terms = []
        for own in positions.points(inner, facts):
            values = [self._value(x, outer | own) for x in node.arguments]
            terms.append(_sum(values) if how.operation == "add" else _product(node, values))
            if terms[-1] is None:
                return None
        total = _sum(terms)
        if total and inner != node.summed:
            return None
        converts = {*how.casts, *(x.dtype for x in node.arguments)} != {node.dtype}
        return None if converts and total not in (0, 1) else total


_LINEAR = {"neg": lambda x: -x, "conj": lambda x: x.conjugate()}


def _sum(values: Sequence[Value]) -> Value:
    terms = [x for x in values if x != 0]
    return None if terms[1:] else terms[0] if terms else 0


def _product(node: Fold, values: Sequence[Value]) -> Value:
    """A 0 that is written as a number must still pass a NaN on."""
    pairs = zip(node.arguments, values, strict=True)
    if any(value == 0 and not isinstance(x, Literal) for x, value in pairs):
        return 0
    factors = [x for x in values if x != 1]
    return None if factors[1:] else factors[0] if factors else 1


def _apply(name: str, run: _Run, done: dict[int, Statement]) -> None:
    """Give an operand its structure, if that is of use, and change the statements that write it."""
    facts, matrix, read = run.facts, run.matrices[name], dict(run.read[name])
    operand = facts.operands[name]
    writers = {n: s for n, s in enumerate(run.program) if s.target.operand == name}
    overwriting = {n: s for n, x in writers.items() if (s := _overwriting(x, n, run))}
    for place in writers.keys() - overwriting.keys():
        for position, entry in run.added_to.get(place, {}).items():
            read[position] = entry.joined(read.get(position, entry))
    listed = sorted(position for position, entry in read.items() if entry.value != 0)
    in_sums = list(_uses(name, run.program))
    if not any(in_sums) or len(listed) > heuristics.FULL_DENSITY * math.prod(matrix.shape):
        return
    if name in facts.inverses:  # a product with it is a solve
        return
    if matrix.is_batch and facts.may_stop and not all(in_sums):
        return  # a copy must keep the NaN that fills the result for a singular item
    values = [read[position].value for position in listed]
    # A factorisation has to run, since it gives a status.
    is_temporary = facts.is_temporary(name) and not any(map(trees.is_opaque, writers.values()))
    if is_temporary and not matrix.is_batch and None not in values:
        known = Known(matrix.shape, listed, values)
        facts.operands[name] = replace(operand, role="constant", known=known)
        for place in writers:
            del done[place]
        return
    needed = {n for entry in read.values() if entry.value is None for n in entry.writers}
    # The passes for loops and batches may copy it, or read it as a dense matrix.
    is_plain = is_temporary and all(in_sums) and not (matrix.is_batch or facts.has_loops)
    known = Known(matrix.shape, listed, values, is_stored=not is_plain or needed >= writers.keys())
    done.update(overwriting)
    facts.operands[name] = replace(operand, known=known)
    for place in writers:
        statement = done[place]
        if statement.value.arguments == (Literal(0, operand.dtype),) and is_temporary:
            # As a constant's, this 0 is dropped from products in straight-line code too.
            zero = facts.constant("zero", Known((), [], []), operand.dtype, ())
            statement = trees.with_value(statement, zero)
        if not (known.is_stored or place in needed):
            fields = statement.target, statement.value, statement.accumulate
            statement = trees.Unneeded(*fields, loops=statement.loops)
        done[place] = statement


def _overwriting(statement: Statement, place: int, run: _Run) -> Statement | None:
    """A `+=` as an `=`, if it adds to known entries, which memory then need not hold."""
    old, dtype = run.added_to.get(place), statement.target.dtype
    if not old or statement.value.arithmetic.accumulator != dtype:
        return None
    written = run.written(statement)
    values = [old[position].value for position in written]
    if None in values or any(points[1:] for points in written.values()):
        return None
    if trees.joining(statement.value) != "add" or not run.facts.is_temporary(
        statement.target.operand
    ):
        return None
    plain = replace(statement, accumulate=False)
    if not any(values):
        return plain
    start: Expression = Literal(values[0] or 0, dtype)
    if len(set(values)) > 1:
        letters = run.matrices[statement.target.operand].letters(statement.target)
        shape = tuple(run.facts.typical([x]) for x in letters)
        start = run.facts.constant(
            "start", Known(shape, range(len(values)), values), dtype, letters
        )
    return replace(plain, value=trees.fold("add", dtype, [start, statement.value]))


def _uses(name: str, statements: Sequence[Statement]) -> Iterator[bool]:
    """For each read of an operand, whether it is a factor in a sum of products."""

    def within(node: Expression, in_sum: bool) -> Iterator[bool]:
        if isinstance(node, Element) and node.operand == name:
            yield in_sum
        elif isinstance(node, trees.Compound):
            if isinstance(node, Fold):
                in_sum = trees.is_product(node) and (in_sum or bool(node.summed))
                in_sum &= not node.ranges
            elif node.name != "neg":
                in_sum = False
            for argument in node.arguments:
                yield from within(argument, in_sum)

    for statement in statements:
        yield from within(statement.value, False)
