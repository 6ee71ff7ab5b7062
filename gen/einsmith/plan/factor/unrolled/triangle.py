"""Substitution, for `inv_lower` and `inv_upper`."""

from dataclasses import dataclass, field
from itertools import combinations

from einsmith.plan.factor.unrolled.arrays import Array
from einsmith.plan.factor.unrolled.code import Entry
from einsmith.plan.factor.unrolled.factorisation import Factorisation
from einsmith.plan.factor.unrolled.sides import Strip, substitute
from einsmith.plan.ir.steps import Op


@dataclass
class Triangle(Factorisation):
    """The table has the reciprocals of the diagonal. If later jobs need it, the rest of the
    triangle follows."""

    NAME = "substitution"

    _matrix: Array | None = field(default=None, init=False)

    @property
    def size(self) -> int:
        return self.rows * (self.rows + 1) // 2

    def _offset(self, row: int, column: int) -> int:
        low, high = sorted((row, column))
        return self.rows + high * (high - 1) // 2 + low

    def factorise(self, matrix: Array) -> Op:
        code, scalar, self._matrix = self.code, self.code.scalar, matrix
        for k in range(self.rows):
            pivot = matrix.entry(code, k, k, scalar)
            if len(pivot) == 1:
                self.table.put(k, (self.checked_reciprocal(*pivot),))
            else:
                self.table.put(k, self.complex_reciprocal(pivot, code.magnitude(pivot)))
        for pair in () if self.is_fused else combinations(range(self.rows), 2):
            row, column = pair if self.function == "inv_upper" else pair[::-1]
            self.table.put(self._offset(row, column), matrix.entry(code, row, column, scalar))
        return self.are_regular()

    def solve(self, strip: Strip, transposed: bool) -> None:
        code, table, type = self.code, self.table, strip.vector

        def entry(row: int, column: int) -> Entry:
            if not self._matrix:
                return table.entry(self._offset(row, column), type)
            matrix = self._matrix.transposed if transposed else self._matrix
            return matrix.entry(code, row, column, type)

        order = range(self.rows)[:: 1 if (self.function == "inv_lower") != transposed else -1]
        lines = strip.read(self.rows)
        table.reopen()
        substitute(code, lines, order, entry, lambda k: table.entry(k, type))
        strip.write(lines)
