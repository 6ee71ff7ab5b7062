"""Right sides and their solutions, a strip of columns at a time, with vectors along the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from einsmith.plan.factor.unrolled.arrays import Array, line_of, rows_of
from einsmith.plan.factor.unrolled.code import Code, Entry, Line
from einsmith.plan.factor.unrolled.table import Table
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.steps import Value, Vector
from einsmith.plan.machine import heuristics


@dataclass(frozen=True)
class Strip:
    code: Code
    sides: Array
    result: Array
    width: int
    vector: Vector
    is_identity: bool  # whether its sides are the first columns of that
    staging: Table  # for rows that change places, where an operand's rows are not contiguous

    def read(self, height: int) -> list[Line]:
        code = self.code
        rows = self.sides.rows(code, height, self.vector)
        pieces = code.pieces(self.width, self.vector)
        return [
            [
                None if self.is_identity and not 0 <= row - x.start < x.length else rows(row, x)
                for x in pieces
            ]
            for row in range(height)
        ]

    def write(self, lines: Sequence[Line]) -> None:
        rows = rows_of(self.code, lines.__getitem__, self.vector)
        self.result.write(self.code, rows, len(lines), self.width, self.vector)

    def read_permuted(self, order: Sequence[Value]) -> list[Line]:
        """The rows with these numbers."""
        code, pieces = self.code, self.code.pieces(self.width, self.vector)
        if self._has_whole_rows(self.sides):
            return [[self.sides.piece(code, variable(x.name), y) for y in pieces] for x in order]
        rows = self.sides.rows(code, len(order), self.vector)
        for row in range(len(order)):
            line = line_of(code, rows, row, self.width, self.vector)
            self.staging.put_line(row * self._pitch, line, self.vector)
        return self._staged([variable(x.name) for x in order])

    def write_permuted(self, lines: Sequence[Line], order: Sequence[Value]) -> None:
        """Each line goes to the row with that number."""
        code, places = self.code, [variable(x.name) for x in order]
        if self._has_whole_rows(self.result):
            for row, line in zip(places, lines, strict=True):
                for piece, value in zip(code.pieces(self.width, self.vector), line, strict=True):
                    self.result.write_piece(code, row, piece, value)
            return
        for row, line in zip(places, lines, strict=True):
            self.staging.put_line(row * self._pitch, line, self.vector)
        self.staging.size = max(self.staging.size, len(lines) * self._pitch)
        self.write(self._staged(range(len(lines))))

    @property
    def _pitch(self) -> int:
        return self.code.padded(self.width, self.vector)

    def _has_whole_rows(self, array: Array) -> bool:
        return array.column == 1 or self.width == 1

    def _staged(self, rows: Sequence[Number]) -> list[Line]:
        self.staging.reopen()
        return [self.staging.line(row * self._pitch, self.width, self.vector) for row in rows]


def substitute(
    code: Code,
    lines: list[Line],
    order: Sequence[int],
    entry: Callable[[int, int], Entry],
    reciprocal: Callable[[int], Entry] | None = None,
    conjugate: bool = False,
) -> None:
    """Solve a triangular system in place, finding the unknowns in this order. With no reciprocals
    of its diagonal, that is all ones.

    A few rows are summed at a time: enough to hide latency, and few enough for the registers.
    """
    height = max(1, heuristics.SUBSTITUTED_VECTORS // len(lines[0]))
    for start in range(0, len(order), height):
        stop = min(start + height, len(order))
        for place, known in enumerate(order[:stop]):
            if reciprocal and place >= start:
                lines[known] = code.times(reciprocal(known), lines[known])
            for row in order[max(start, place + 1) : stop] if any(lines[known]) else ():
                lines[row] = code.minus(lines[row], entry(row, known), lines[known], conjugate)
