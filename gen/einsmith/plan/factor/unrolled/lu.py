"""LU factorisation with partial pivoting, for `inv` and `det`. It has no branches.

A line is a column, so a vector holds several rows, and no rows change places. The pivot's row is
read from memory by its number. Its multiplier is exactly 1, so that the update leaves zeros in its
lanes, and it is never chosen again.
"""

from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import combinations

from einsmith.model.dtypes import I64
from einsmith.plan.factor.unrolled.arrays import Array, line_of
from einsmith.plan.factor.unrolled.code import Entry, Line
from einsmith.plan.factor.unrolled.factorisation import Factorisation
from einsmith.plan.factor.unrolled.sides import Strip, substitute
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.steps import Op, Value, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cost import Work

INDEX = Vector(I64)
MOST_LANES = 62  # of a column, since the search for a pivot has a bit for each


@dataclass
class Lu(Factorisation):
    """The table has the columns, which become those of L. Then come the rows of U, with reciprocals
    on the diagonal, and last the pivots' row numbers, or the determinant."""

    NAME = "LU"
    WORDS = ("div", "abs", "max", "limit_below", "flip_sign", "equal_lanes")

    _order: list[Value] = field(default_factory=list, init=False)  # those row numbers
    _pivots: list[Entry] = field(default_factory=list, init=False)

    @property
    def _pitch(self) -> int:
        return self.code.padded(self.rows, self.vector)

    @property
    def size(self) -> int:
        return self.rows * (self._pitch + self.rows + 1)

    def _in_upper(self, row: int, column: Number) -> Number:
        return self.rows * (self._pitch + row) + column

    def factorise(self, matrix: Array) -> Op:
        code, table, vector, count = self.code, self.table, self.vector, self.rows
        columns = matrix.transposed.rows(code, count, vector)
        lines = [line_of(code, columns, j, count, vector) for j in range(count)]
        for j, line in enumerate(lines):
            table.put_line(j * self._pitch, line, vector)
        table.reopen()
        room = code.machine.target.registers * heuristics.UNROLLED_LU_REGISTER_SHARE
        is_looped = count * len(lines[0]) > room
        coming = self._multipliers(0, lines[0])
        for k in range(count - 1):
            multipliers = coming
            # The next pivot is sought first, since that takes long and needs few instructions.
            line = self._updated(k, k + 1, None if is_looped else lines[k + 1], multipliers)
            coming = self._multipliers(k + 1, line)
            if is_looped and k + 2 < count:
                with code.loop("column", k + 2, count, 1) as column:
                    self._updated(k, column, None, multipliers)
            for j in () if is_looped else range(k + 2, count):
                lines[j] = self._updated(k, j, lines[j], multipliers)
        if self.function == "det":
            table.put(self._in_upper(count, 0), self._determinant())
        elif not self.is_fused:
            for k, row in enumerate(self._order):
                number = code.add(Op("cast", code.scalar, ("i64", row)), Work(simple=1))
                table.put(self._in_upper(count, k), (number,))
        return self.are_regular()

    def _determinant(self) -> Entry:
        code, integer = self.code, partial(self.code.integer, result=INDEX)
        inversions = (integer("gt", INDEX, *pair) for pair in combinations(self._order, 2))
        swaps = reduce(partial(integer, "add", INDEX), inversions, code.constant(0, INDEX))
        sign = integer("msub", INDEX, 2, integer("and", INDEX, swaps, 1), 1)
        first = code.add(Op("cast", code.scalar, ("i64", sign)), Work(simple=1))
        product = code.scaled(self._pivots[0], first)
        for pivot in self._pivots[1:]:
            product = code.product(product, pivot)
            self.checked_reciprocal(code.magnitude(product))
        return product

    def _in_column(self, column: Number, row: Value, type: Vector) -> Entry:
        offset = column * self._pitch + variable(row.name)
        return self.table.entry(offset, type, after=self.code.ready[row])

    def _updated(self, k: int, column: Number, line: Line | None, multipliers: Line) -> Line:
        """A column after pivot k. If its line is not given, that is loaded."""
        start = column * self._pitch
        above = self._in_column(column, self._order[k], self.vector)
        self.code.pinned.update(above)  # or gcc loads a scalar, and shuffles that
        line = line or self.table.line(start, self.rows, self.vector)
        line = self.code.minus(line, above, multipliers)
        if self.function == "inv":
            self.table.put(self._in_upper(k, column), above)
        self.table.put_line(start, line, self.vector)
        return line

    def _multipliers(self, k: int, line: Line) -> Line:
        """Choose the pivot of column k, and divide the column by it."""
        code, table, vector, start = self.code, self.table, self.vector, k * self._pitch
        values = [x for x in line if x]
        sizes = [code.op("abs", x) for x in values]
        # A NaN stays in its lanes, so only the last search must be sure to find it.
        greatest = self._greatest(sizes, "max" if k == self.rows - 1 else "limit_below")
        self._order.append(row := self._first_row(sizes, greatest))
        pivot, size = self._in_column(k, row, vector), code.fitted(greatest, code.scalar)
        self._pivots.append(tuple(code.fitted(part, code.scalar) for part in pivot))
        if code.parts == 2:
            inverse = self.complex_reciprocal(self._pivots[k], size)
            table.put(self._in_upper(k, k), inverse)
            table.put_line(start, code.times(inverse, line), vector)
            one = code.constant(1, code.scalar), code.constant(0, code.scalar)
            table.put(start + variable(row.name), one)
            return table.line(start, self.rows, vector)

        # The divisions need not wait for the row's number, which gives only the sign.
        def signed(value: Value) -> Value:
            return code.op("flip_sign", value, code.fitted(pivot[0], value.type))

        line = [signed(code.op("div", x, code.fitted(greatest, x.type))) for x in values]
        reciprocal = code.fitted(self.checked_reciprocal(size), code.narrowest(vector, 1))
        table.put(self._in_upper(k, k), (signed(reciprocal),))
        if k + 1 < self.rows:
            table.put_line(start, line, vector)
        return line

    def _greatest(self, sizes: list[Value], word: str) -> Value:
        """In every lane. For a complex column, it is that of all the parts."""
        code, lanes = self.code, self.vector.lanes
        level = list(sizes)
        while level[-1].type != self.vector:
            level[-1] = code.join([level[-1], level[-1]])
        while level[1:]:
            level = [*level[2:], code.op(word, *level[:2])]
        greatest, distance = level[0], 1
        while distance < lanes:
            others = code.shuffle(greatest, greatest, [n ^ distance for n in range(lanes)])
            greatest, distance = code.op(word, greatest, others), 2 * distance
        return greatest

    def _first_row(self, sizes: list[Value], greatest: Value) -> Value:
        """The first that has this size. It is a row of the matrix, even if there is none."""
        code, integer = self.code, partial(self.code.integer, result=INDEX)
        bits = None
        for chunk, size in enumerate(sizes):
            own = integer("equal_lanes", size.type, size, code.fitted(greatest, size.type))
            code.ready[own] += heuristics.LANE_BITS_LATENCY
            shifted = own, 1 << chunk * self.vector.lanes
            bits = integer("madd", INDEX, *shifted, bits) if bits else own
        assert bits
        lane = integer("first_bit", self.vector, bits, self.rows * code.parts - 1)
        return integer("div", INDEX, lane, 2) if code.parts == 2 else lane

    def _row_numbers(self) -> list[Value]:
        if self.is_fused:
            return self._order
        code, offsets = self.code, (self._in_upper(self.rows, k) for k in range(self.rows))
        numbers = (self.table.entry(x, code.scalar, real=True)[0] for x in offsets)
        return [code.integer("as_index", INDEX, x, result=INDEX) for x in numbers]

    def solve(self, strip: Strip, transposed: bool) -> None:
        code, down = self.code, range(self.rows)
        self.table.reopen()
        order = self._row_numbers()

        def lower(row: int, column: int) -> Entry:
            return self._in_column(column, order[row], strip.vector)

        def upper(row: int, column: int) -> Entry:
            return self.table.entry(self._in_upper(row, column), strip.vector)

        if transposed:
            lines = strip.read(self.rows)
            substitute(code, lines, down, lambda i, k: upper(k, i), lambda k: upper(k, k))
            substitute(code, lines, down[::-1], lambda i, k: lower(k, i))
            strip.write_permuted(lines, order)
        else:
            lines = strip.read_permuted(order)
            substitute(code, lines, down, lower)
            substitute(code, lines, down[::-1], upper, lambda k: upper(k, k))
            strip.write(lines)

    def write_value(self, result: Array) -> None:
        code = self.code
        self.table.reopen()
        for n, part in enumerate(self.table.entry(self._in_upper(self.rows, 0), code.scalar)):
            code.write(result.name, n, part, 1)
