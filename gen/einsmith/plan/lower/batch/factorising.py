"""The matrix functions of one small matrix, as operations of a graph.

The code has no branches, scales nothing, and multiplies by each pivot's reciprocal. That is as
stable as LAPACK's while the pivots are far from underflow and overflow, so each of those is
*guarded*. Other code takes a matrix that fails a guard, as every singular one does; see guards.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from einsmith.model.dtypes import F32, F64
from einsmith.plan.lower.batch.calculator import Calculator
from einsmith.plan.lower.batch.graph import Node
from einsmith.plan.machine.machine import unsigned

Vector = list[Node]
Matrix = list[Vector]  # by rows

# A guarded number lies from 1 / LIMIT to LIMIT. What underflows beside it is then below rounding.
LIMIT = {F32: 2.0**102, F64: 2.0**969}
NOISE = {F32: 2.0**-20, F64: 2.0**-49}  # a few roundings


class Factors(ABC):
    """Of one matrix, which has zeros wherever its function does not read."""

    def __init__(self, matrix: Matrix, calculator: Calculator) -> None:
        self.calculator, self.dtype = calculator, matrix[0][0].dtype
        self.rows, self.columns = len(matrix), len(matrix[0])
        self.zero = calculator.number(0, self.dtype)
        self.guards: list[Node] = []  # unsigned, with the top bit set if it fails
        self._factorise([list(row) for row in matrix])

    @abstractmethod
    def _factorise(self, a: Matrix) -> None:
        """It may overwrite `a`."""

    @abstractmethod
    def value(self) -> Matrix:
        """The function's own. A determinant is 1 x 1."""

    def _guard(self, magnitude: Node, least: Node | None = None) -> None:
        calc, dtype = self.calculator, magnitude.dtype
        ends = least or calc.number(1 / LIMIT[dtype], dtype), calc.number(LIMIT[dtype], dtype)
        self.guards.append(
            calc.nodes.apply("outside", magnitude, *ends, dtype=unsigned(dtype.size))
        )

    def _magnitude(self, x: Node) -> Node:
        """Its absolute value, or the square of that if it is complex."""
        calc = self.calculator
        return calc.squared_modulus(x) if x.dtype.kind == "complex" else calc.nodes.apply("abs", x)

    def _reciprocal(self, x: Node) -> Node:
        calc = self.calculator
        if x in calc.units:
            return x
        if x.dtype.kind == "complex":
            return calc.mul(calc.conj(x), self._reciprocal(calc.squared_modulus(x)))
        return calc.nodes.apply("div", calc.number(1, x.dtype), x)


class Invertible(Factors):
    @abstractmethod
    def solved(self, side: Vector, transposed: bool) -> Vector:
        """The product of the function's value, or of its transpose, with one right side."""

    def value(self) -> Matrix:
        return [self.solved(self._unit(n), transposed=True) for n in range(self.columns)]

    def _unit(self, place: int) -> Vector:
        return [self.calculator.number(int(n == place), self.dtype) for n in range(self.columns)]

    def _substituted(
        self, triangle: Matrix, reciprocals: Vector, side: Vector, lower: bool, transposed: bool
    ) -> Vector:
        """Solve with the `lower` or upper triangle, given the reciprocals of its diagonal."""
        calc, order = self.calculator, range(self.columns)
        found: dict[int, Node] = {}
        for i in order if lower != transposed else reversed(order):
            known = (
                (triangle[k][i] if transposed else triangle[i][k], x) for k, x in found.items()
            )
            found[i] = calc.mul(calc.minus_products(side[i], known), reciprocals[i])
        return [found[i] for i in order]


class Triangle(Invertible):
    is_lower = True

    def _factorise(self, a: Matrix) -> None:
        diagonal = [a[k][k] for k in range(self.rows)]
        for pivot in diagonal:
            self._guard(self._magnitude(pivot))
        self._triangle, self._reciprocals = a, list(map(self._reciprocal, diagonal))

    def solved(self, side: Vector, transposed: bool) -> Vector:
        return self._substituted(self._triangle, self._reciprocals, side, self.is_lower, transposed)


class UpperTriangle(Triangle):
    is_lower = False


class Ldl(Invertible):
    """L D L', where L has a unit diagonal. No square root stands between one pivot and the next."""

    def _factorise(self, a: Matrix) -> None:
        """`a` becomes L D."""
        calc, size = self.calculator, self.rows
        self._lower = [self._unit(i) for i in range(size)]
        self._pivots: Vector = []
        self._reciprocals: Vector = []
        for j in range(size):
            for i in range(j, size):
                pairs = ((a[i][k], calc.conj(self._lower[j][k])) for k in range(j))
                a[i][j] = calc.minus_products(a[i][j], pairs)
            self._pivots.append(pivot := calc.real(a[j][j]))
            self._guard(pivot)
            self._reciprocals.append(self._reciprocal(pivot))
            for i in range(j + 1, size):
                self._lower[i][j] = calc.mul(a[i][j], self._reciprocals[j])

    def solved(self, side: Vector, transposed: bool) -> Vector:
        calc, ones = self.calculator, [self.calculator.number(1, self.dtype)] * self.rows
        conjugate = [list(map(calc.conj, row)) for row in self._lower]
        first, last = (conjugate, self._lower) if transposed else (self._lower, conjugate)
        forward = self._substituted(first, ones, side, lower=True, transposed=False)
        scaled = list(map(calc.mul, forward, self._reciprocals))
        return self._substituted(last, ones, scaled, lower=True, transposed=True)

    def value(self) -> Matrix:
        """It is exactly Hermitian."""
        calc, inverse = self.calculator, super().value()
        for i, row in enumerate(inverse):
            row[:i] = (calc.conj(inverse[j][i]) for j in range(i))
            row[i] = calc.converted(calc.real(row[i]), self.dtype)
        return inverse


class Cholesky(Ldl):
    def value(self) -> Matrix:
        calc = self.calculator
        roots = [calc.nodes.apply("sqrt", pivot) for pivot in self._pivots]
        return [list(map(calc.mul, row, roots)) for row in self._lower]


class _Swap(NamedTuple):
    """The pivot's row changes places with `row`, if `best` is less than `rival`."""

    row: int
    best: Node
    rival: Node


class _Elimination(Factors):
    """LU with partial pivoting, by compare and blend: the pivot's row changes places with each row
    below that starts with a larger element. As in LINPACK, L's earlier columns are not swapped."""

    def _factorise(self, a: Matrix) -> None:
        self._factors = a
        self._swaps: list[list[_Swap]] = []
        self._reciprocals: Vector = []
        for k in range(self._steps):
            self._pivot(k)
            self._reciprocals.append(self._reciprocal(a[k][k]))
            for row in a[k + 1 :]:
                row[k] = self.calculator.mul(row[k], self._reciprocals[k])
                for j in range(k + 1, self.columns):
                    row[j] = self.calculator.msub(row[k], a[k][j], row[j])

    @property
    def _steps(self) -> int:
        return self.rows

    def _pivot(self, k: int) -> None:
        calc, a = self.calculator, self._factors
        best, swaps = self._magnitude(a[k][k]), []
        for i in (i for i in range(k + 1, self.rows) if a[i][k] not in calc.zeros):
            swaps.append(swap := _Swap(i, best, self._magnitude(a[i][k])))
            best = calc.nodes.apply("limit_below", best, swap.rival)
            for j in range(k, self.columns):
                a[k][j], a[i][j] = self._swapped(swap, a[k][j], a[i][j])
        self._swaps.append(swaps)
        self._guard(best)

    def _swapped(self, swap: _Swap, upper: Node, lower: Node) -> tuple[Node, Node]:
        select = self.calculator.selected
        return (
            select("where_lt", lower, upper, swap.best, swap.rival),
            select("where_lt", upper, lower, swap.best, swap.rival),
        )


class Lu(_Elimination, Invertible):
    def solved(self, side: Vector, transposed: bool) -> Vector:
        calc, a, size = self.calculator, self._factors, self.rows
        if transposed:
            x = self._substituted(a, self._reciprocals, side, lower=False, transposed=True)
            for k in reversed(range(size)):
                x[k] = calc.minus_products(x[k], ((a[i][k], x[i]) for i in range(k + 1, size)))
                for swap in reversed(self._swaps[k]):
                    x[k], x[swap.row] = self._swapped(swap, x[k], x[swap.row])
            return x
        x = list(side)
        for k in range(size):
            for swap in self._swaps[k]:
                x[k], x[swap.row] = self._swapped(swap, x[k], x[swap.row])
            for i in range(k + 1, size):
                x[i] = calc.msub(a[i][k], x[k], x[i])
        return self._substituted(a, self._reciprocals, x, lower=False, transposed=False)


class _DownToTwo(_Elimination):
    """It stops at the last 2 x 2, the only size for which a closed form is as accurate."""

    @property
    def _steps(self) -> int:
        return max(0, self.rows - 2)

    def _minor(self) -> Node:
        """The determinant of what is left."""
        calc, a = self.calculator, self._factors
        if self.rows == 1:
            return a[0][0]
        return calc.msub(a[-1][-2], a[-2][-1], calc.mul(a[-2][-2], a[-1][-1]))


class Inverse(_DownToTwo):
    """For an inverse that solves nothing. It borders that of what is left with a row and a column
    for each step, from the last."""

    def _factorise(self, a: Matrix) -> None:
        super()._factorise(a)
        calc, part = self.calculator, self.dtype.part
        self._guard(size := self._magnitude(self._minor()))
        # Where the minor's products nearly cancel, LU might find a pivot of exactly 0. This guard
        # cannot stand alone, since a limit that is NaN may let a NaN pass.
        term = self._magnitude(calc.mul(a[-2][-2], a[-1][-1]))
        noise = calc.number(NOISE[part] ** (1 if part == self.dtype else 2), part)
        self._guard(size, least=calc.mul(term, noise))

    def value(self) -> Matrix:
        calc, a, scale = self.calculator, self._factors, self._reciprocal(self._minor())
        adjugate = [[a[-1][-1], calc.neg(a[-2][-1])], [calc.neg(a[-1][-2]), a[-2][-2]]]
        inverse = [[calc.mul(x, scale) for x in row] for row in adjugate]
        for k in reversed(range(self._steps)):
            below = [row[k] for row in a[k + 1 :]]
            right = [calc.mul(x, self._reciprocals[k]) for x in a[k][k + 1 :]]
            inverse = [
                [calc.minus_products(self.zero, zip(row, below, strict=True)), *row]
                for row in inverse
            ]
            starts = [self._reciprocals[k], *(self.zero for _ in right)]
            top = [
                calc.minus_products(start, zip(right, column, strict=True))
                for start, *column in zip(starts, *inverse, strict=True)
            ]
            inverse.insert(0, top)
            for row, swap in product(inverse, reversed(self._swaps[k])):
                row[0], row[swap.row - k] = self._swapped(swap, row[0], row[swap.row - k])
        return inverse


class Determinant(_DownToTwo):
    def _factorise(self, a: Matrix) -> None:
        super()._factorise(a)
        calc, total = self.calculator, self._minor()
        for k, swaps in enumerate(self._swaps):
            self._guard(self._magnitude(total))
            pivot = a[k][k]
            for swap in swaps:
                pivot = self._swapped(swap, pivot, calc.neg(pivot))[0]
            total = calc.mul(total, pivot)
        if self.rows == 2:  # in which both products may overflow, and yet their difference not
            self._guard(self._magnitude(total), least=calc.number(0, self.dtype.part))
        self._determinant = total

    def value(self) -> Matrix:
        return [[self._determinant]]


class _Reflection(NamedTuple):
    """I - tau v v'. The vector is 1 in the row of the pivot, 0 above it and `tail` below."""

    tau: Node
    tail: Vector

    def conjugated(self, calc: Calculator) -> "_Reflection":
        return _Reflection(calc.conj(self.tau), list(map(calc.conj, self.tail)))

    def adjoint(self, calc: Calculator) -> "_Reflection":
        return self._replace(tau=calc.conj(self.tau))

    def applied(self, x: Sequence[Node], calc: Calculator) -> Vector:
        k = len(x) - len(self.tail) - 1
        pairs = list(zip(self.tail, x[k + 1 :], strict=True))
        along = calc.mul(self.tau, calc.plus_products(x[k], ((calc.conj(v), y) for v, y in pairs)))
        return [*x[:k], calc.sub(x[k], along), *(calc.msub(v, along, y) for v, y in pairs)]


class Qr(Invertible):
    """By Householder's reflections, which leave R's diagonal real."""

    def _factorise(self, a: Matrix) -> None:
        calc, columns = self.calculator, [list(column) for column in zip(*a, strict=True)]
        self._reflections: list[_Reflection] = []
        self._reciprocals: Vector = []
        for k in range(self.columns):
            head, *below = columns[k][k:]
            self._guard(squares := calc.squared_modulus(head, *below))
            norm = calc.nodes.apply("sqrt", squares)
            # The sign is the one with which the difference below cannot cancel.
            pivot = self._signed_as(calc.real(head), calc.neg(norm), norm)
            difference = calc.sub(head, pivot)
            self._reciprocals.append(self._reciprocal(pivot))
            scale = self._reciprocal(difference)
            tau = calc.neg(calc.mul(difference, self._reciprocals[k]))
            self._reflections.append(_Reflection(tau, [calc.mul(x, scale) for x in below]))
            columns[k][k:] = [calc.converted(pivot, self.dtype), *(self.zero for _ in below)]
            for j in range(k + 1, self.columns):
                columns[j] = self._reflections[k].adjoint(calc).applied(columns[j], calc)
        self._upper = [[column[i] for column in columns] for i in range(self.columns)]

    def _signed_as(self, sign: Node, positive: Node, negative: Node) -> Node:
        calc = self.calculator
        return calc.selected("where_lt", negative, positive, sign, calc.number(0, sign.dtype))

    def solved(self, side: Vector, transposed: bool) -> Vector:
        calc, upper = self.calculator, (self._upper, self._reciprocals)
        if transposed:
            x = self._substituted(*upper, side, lower=False, transposed=True)
            x += [self.zero] * (self.rows - self.columns)
            for reflection in reversed(self._reflections):
                x = reflection.conjugated(calc).applied(x, calc)
            return x
        for reflection in self._reflections:
            side = reflection.adjoint(calc).applied(side, calc)
        return self._substituted(*upper, side, lower=False, transposed=False)


class QrUpper(Qr):
    def value(self) -> Matrix:
        """Each row takes the sign that makes its diagonal positive."""
        calc = self.calculator
        return [
            [self._signed_as(calc.real(row[k]), x, calc.neg(x)) for x in row]
            for k, row in enumerate(self._upper)
        ]


_BY_FUNCTION: dict[str, Callable[[Matrix, Calculator], Factors]] = {
    "inv": Lu,
    "inv_spd": Ldl,
    "inv_lower": Triangle,
    "inv_upper": UpperTriangle,
    "pinv": Qr,
    "chol": Cholesky,
    "qr_r": QrUpper,
    "det": Determinant,
}


def factorised(function: str, matrix: Matrix, calculator: Calculator, solves: bool) -> Factors:
    """Unless it `solves`, only the function's own value is wanted."""
    if function == "inv" and not solves and len(matrix) > 1:
        return Inverse(matrix, calculator)
    return _BY_FUNCTION[function](matrix, calculator)


def operations(function: str, rows: float, columns: float) -> float:
    """About how many it takes to factorise a real matrix."""
    if function in ("inv_lower", "inv_upper"):
        return rows
    return rows * columns * columns / (6 if function in ("inv_spd", "chol") else 1)
