"""LDL factorisation of a positive definite matrix, for `inv_spd` and `chol`.

The pivots are taken from the last to the first. Each pivot's line is then a row of the lower
triangle, so a solve needs no transpose: A = M^H D M, where M is unit lower triangular. `chol` must
go from the first pivot, and so works on the columns, with all the indices reversed.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate

from einsmith.plan.factor.unrolled.arrays import Array, Rows, line_of, rows_of, transposed
from einsmith.plan.factor.unrolled.code import Entry, Line, Piece
from einsmith.plan.factor.unrolled.factorisation import Factorisation
from einsmith.plan.factor.unrolled.sides import Strip, substitute
from einsmith.plan.ir.steps import Op, Value
from einsmith.plan.machine import heuristics

# By the bytes of a real. Beside such a pivot, a square that underflows is below a rounding error.
_LEAST_PIVOT = {4: 2.0**-51, 8: 2.0**-484}


class Ldl(Factorisation):
    """The table has D's reciprocals, or for `chol` D, and then the rows of M short of the diagonal.
    The spare one has the rows of D M."""

    NAME = "LDL"

    @cached_property
    def _starts(self) -> list[int]:
        lengths = (self.code.padded(x, self.vector) for x in (self.rows, *range(self.rows)))
        return list(accumulate(lengths))

    @property
    def size(self) -> int:
        return self._starts[-1]

    def factorise(self, matrix: Array) -> Op:
        code, vector = self.code, self.vector
        rows, pivots = self._source(matrix), list[Value]()
        for panel in self._panels():
            lines = {i: line_of(code, rows, i, i + 1, vector) for i in panel}
            self.table.reopen()
            self.spare.reopen()
            for k in range(self.rows - 1, panel[0], -1):
                self._update(lines, k, self.table.line(self._starts[k], panel[0] + 1, vector))
            pivots.append(code.entry(lines[panel[0]], panel[0], vector, code.scalar)[0])
            for k in panel:
                pivots += self._eliminate(lines, k, pivots[-1])
        # A NaN reaches every later pivot, so the last is compared in the way that keeps it.
        least = pivots[0]
        for pivot in pivots[1:]:
            least = code.op("where_lt", least, pivot, least, pivot)
        bound = code.held("least_pivot", _LEAST_PIVOT[code.scalar.dtype.size])
        return Op("ge", code.scalar, (least, bound))

    def _source(self, matrix: Array) -> Rows:
        code, last = self.code, self.rows - 1
        lower = matrix.lower(code)
        if self.function != "chol":
            return lower
        columns = transposed(code, lambda i, x: lower(last - i, x), self.rows, self.vector)
        whole = code.pieces(self.rows, self.vector)

        def piece_of(row: int, piece: Piece) -> Value | None:
            value = columns(last - row, whole[piece.start // code.holds(self.vector)])
            return value and code.fitted(value, piece.type)

        return piece_of

    def _panels(self) -> Iterator[range]:
        """Runs of lines that fit the registers together, from the last line."""
        code, top = self.code, self.rows - 1
        while top >= 0:
            shared = len(code.pieces(top + 1, self.vector)) * code.parts
            room = code.machine.target.registers - shared - heuristics.FACTOR_SPARE_REGISTERS
            sums = accumulate(len(code.pieces(i + 1, self.vector)) for i in range(top, -1, -1))
            height = max(1, sum(x <= room for x in sums)) if self.spare.name else top + 1
            yield range(top, top - height, -1)
            top -= height

    def _eliminate(self, lines: dict[int, Line], k: int, pivot: Value) -> list[Value]:
        """Take line k from the others. If the next pivot is among them, that is the result."""
        code, vector, start = self.code, self.vector, self._starts[k]
        line, inverse = code.first(lines.pop(k), k, vector), code.one_over(pivot)
        self.spare.put_line(start, line, vector)
        coming = []
        if lines:
            # It is found apart, in scalars, so that one instruction lies between two divisions.
            following = code.entry(lines[k - 1], k - 1, vector, code.scalar)[0]
            for part in code.entry(line, k - 1, vector, code.scalar):
                following = code.op("msub", inverse, code.op("mul", part, part), following)
            code.one_over(following)
            coming.append(following)
        multipliers = code.times((inverse,), line)
        self.table.put_line(start, multipliers, vector)
        self.table.put(k, (pivot if self.function == "chol" else inverse,))
        self._update(lines, k, multipliers)
        return coming

    def _update(self, lines: dict[int, Line], k: int, multipliers: Line) -> None:
        for i, line in lines.items():
            type = self.code.narrowest(self.vector, i + 1)
            factor = self.spare.entry(self._starts[k] + i, type)
            lines[i] = self.code.minus(line, factor, multipliers, conjugate=True)

    def solve(self, strip: Strip, transposed: bool) -> None:
        code, table, order = self.code, self.table, range(self.rows)

        def multiplier(row: int, column: int) -> Entry:
            return table.entry(self._starts[row] + column, strip.vector)

        lines = strip.read(self.rows)
        table.reopen()
        substitute(code, lines, order[::-1], lambda i, k: multiplier(k, i), None, not transposed)
        lines = [code.times(table.entry(k, strip.vector, real=True), lines[k]) for k in order]
        table.reopen()
        substitute(code, lines, order, multiplier, None, transposed)
        strip.write(lines)

    def write_value(self, result: Array) -> None:
        code, vector, last = self.code, self.vector, self.rows - 1
        self.table.reopen()

        @cache
        def column(number: int) -> Line:
            k = last - number
            root = code.op("sqrt", *self.table.entry(k, code.scalar, real=True))
            scaled = code.times((root,), self.table.line(self._starts[k], k, vector))
            line = line_of(code, rows_of(code, lambda _: scaled, vector), 0, k + 1, vector)
            return code.triangular(line, k, root, vector, upper=False)

        rows = transposed(code, rows_of(code, column, vector), self.rows, vector)
        result.write(code, lambda i, x: rows(last - i, x), self.rows, self.rows, vector)
