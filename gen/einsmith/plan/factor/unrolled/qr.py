"""Householder QR factorisation, for `pinv` and `qr_r`. A line is a row.

Each column is divided by the sum of its sizes before its reflector is made, so that no square
leaves the range. A reflector is I - g v v^H.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from einsmith.plan.factor.unrolled.arrays import Array, line_of, rows_of
from einsmith.plan.factor.unrolled.code import Entry, Line
from einsmith.plan.factor.unrolled.factorisation import Factorisation
from einsmith.plan.factor.unrolled.sides import Strip, substitute
from einsmith.plan.ir.steps import Op, Value, Vector
from einsmith.plan.machine import heuristics


class Qr(Factorisation):
    """The table has the rows of R. Then, for each reflector, come v, g and the reciprocal of R's
    diagonal element, or for `qr_r` that element."""

    NAME = "QR"
    WORDS = ("abs", "flip_sign")

    @property
    def _pitch(self) -> int:
        return self.code.padded(self.columns, self.vector)

    def _reflector(self, k: int) -> int:
        return self.columns * self._pitch + k * (self.rows + 2)

    def _weight(self, k: int) -> int:
        return self._reflector(k) + self.rows

    def _diagonal(self, k: int) -> int:
        return self._weight(k) + 1

    @property
    def size(self) -> int:
        return self._reflector(self.columns)

    def factorise(self, matrix: Array) -> Op:
        code, vector = self.code, self.vector
        rows = matrix.rows(code, self.rows, vector)
        lines = [line_of(code, rows, i, self.columns, vector) for i in range(self.rows)]
        self.table.reopen()
        for k in range(self.columns):
            done = k // code.holds(vector)
            lines[k:] = [[*[None] * done, *line[done:]] for line in lines[k:]]
            self._reflect(lines, k)
            self.table.put_line(k * self._pitch, lines[k], vector)
        return self.are_regular()

    def _reflect(self, lines: list[Line], k: int) -> None:
        """Make the reflector of column k, and apply it to the others."""
        code, table, vector, scalar = self.code, self.table, self.vector, self.code.scalar
        below, chunk = range(k, self.rows), k // code.holds(vector)
        sizes = self._sum([code.op("abs", x) for i in below if (x := lines[i][chunk])])
        size = code.total(code.entry([sizes], k % code.holds(vector), vector, scalar))
        scale = self.checked_reciprocal(size)

        def element(i: int) -> Entry:
            entry = code.scaled(code.entry(lines[i], k, vector, vector), scale)
            if i > k:
                table.put(self._reflector(k) + i, entry)
            return entry

        products = self._products_with(lines[k:], map(element, below), conjugate=True)
        square = code.op("mul", code.entry(products, k, vector, scalar)[0], scale)
        real, *imaginary = (code.fitted(x, scalar) for x in element(k))
        norm = code.op("sqrt", square)
        # It has the sign of the first element, so that their sum does not cancel.
        signed = code.op("flip_sign", norm, real)
        head = (code.op("add", real, signed), *imaginary)
        table.put(self._reflector(k) + k, head)
        table.put(self._weight(k), code.inverted(code.scaled(head, signed)))
        diagonal = code.op("mul", code.op("neg", signed), size)
        kept = diagonal if self.function == "qr_r" else self.checked_reciprocal(diagonal)
        table.put(self._diagonal(k), (kept,))
        self._subtract(lines, k, code.plus(products, (signed,), lines[k]), vector, False)

    def _sum(self, values: Sequence[Value]) -> Value:
        sums = list(values[: heuristics.REFLECTOR_SUMS])
        for n, value in enumerate(values[len(sums) :]):
            sums[n % len(sums)] = self.code.op("add", sums[n % len(sums)], value)
        return self.code.total(sums)

    def _products_with(
        self, lines: Sequence[Line], entries: Iterable[Entry], conjugate: bool
    ) -> Line:
        """The sum of each line times its entry."""
        code, width = self.code, len(lines[0])
        count = max(1, min(heuristics.REFLECTOR_SUMS // width, len(lines) // 2))
        sums: list[Line] = [[None] * width] * count
        for n, (line, entry) in enumerate(zip(lines, entries, strict=True)):
            sums[n % count] = code.plus(sums[n % count], entry, line, conjugate)
        columns = ([x for x in column if x] for column in zip(*sums, strict=True))
        return [code.total(column) if column else None for column in columns]

    def _subtract(
        self, lines: list[Line], k: int, products: Line, type: Vector, conjugate: bool
    ) -> None:
        """The second half of a reflection: take g v times these products from the lines."""
        code, table = self.code, self.table
        weighted = code.times(table.entry(self._weight(k), type), products)
        for i in range(k, self.rows):
            entry = table.entry(self._reflector(k) + i, type)
            lines[i] = code.minus(lines[i], entry, weighted, conjugate)

    def solve(self, strip: Strip, transposed: bool) -> None:
        code, table, type, order = self.code, self.table, strip.vector, range(self.columns)

        def reflect(lines: list[Line], k: int) -> None:
            table.reopen()
            entries = (table.entry(self._reflector(k) + i, type) for i in range(k, self.rows))
            products = self._products_with(lines[k:], entries, not transposed)
            table.reopen()
            self._subtract(lines, k, products, type, transposed)

        def upper(row: int, column: int) -> Entry:
            return table.entry(row * self._pitch + column, type)

        def reciprocal(k: int) -> Entry:
            return table.entry(self._diagonal(k), type, real=True)

        if transposed:
            lines = strip.read(self.columns)
            table.reopen()
            substitute(code, lines, order, lambda i, k: upper(k, i), reciprocal)
            lines += [[None] * len(lines[0])] * (self.rows - self.columns)
            for k in order[::-1]:
                reflect(lines, k)
        else:
            lines = strip.read(self.rows)
            for k in order:
                reflect(lines, k)
            del lines[self.columns :]
            substitute(code, lines, order[::-1], upper, reciprocal)
        strip.write(lines)

    def write_value(self, result: Array) -> None:
        code, table, vector = self.code, self.table, self.vector
        table.reopen()

        @cache
        def row(k: int) -> Line:
            """With the sign that makes its diagonal element positive."""
            (diagonal,) = table.entry(self._diagonal(k), vector, real=True)
            line: Line = [
                code.op("flip_sign", table.piece(k * self._pitch, x), code.fitted(diagonal, x.type))
                if x.start + code.holds(vector) > k
                else None
                for x in code.pieces(self.columns, vector)
            ]
            return code.triangular(line, k, code.op("abs", diagonal), vector, upper=True)

        result.write(code, rows_of(code, row, vector), self.columns, self.columns, vector)
