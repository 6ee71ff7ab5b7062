"""Load and store matrices a piece of a row at a time, whichever way they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from einsmith.plan.factor.unrolled.code import Code, Line, Piece
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Bind, Load, Op, Value, Vector
from einsmith.plan.machine.cost import Work

# A matrix whose code is made on demand. It gives a piece of a row, or None if that is all zeros.
# Lanes past the piece's end hold anything.
Rows = Callable[[int, Piece], Value | None]


def line_of(code: Code, rows: Rows, row: int, length: int, vector: Vector) -> Line:
    return [rows(row, piece) for piece in code.pieces(length, vector)]


def rows_of(code: Code, lines: Callable[[int], Line], vector: Vector) -> Rows:
    """The matrix of these lines of such vectors. Each has zeros past its end."""

    def piece_of(row: int, piece: Piece) -> Value | None:
        line, chunk = lines(row), piece.start // code.holds(vector)
        if chunk >= len(line) or not (value := line[chunk]):
            return None
        while value.type.width < piece.type.width:
            value = code.join([value, code.constant(0, value.type)])
        return code.fitted(value, piece.type)

    return piece_of


def bound(name: str, view: View, writable: bool = False) -> Bind:
    """A pointer to reals: the view's elements, or their parts."""
    parts = view.dtype.size // view.dtype.part.size
    real = replace(view, dtype=view.dtype.part, offset=view.offset * parts)
    return Bind(name, real, writable, parts=parts > 1)


@dataclass(frozen=True)
class Array:
    """A matrix in memory. Its strides and its offset count elements."""

    name: str  # of a Bind, to the real and imaginary parts if it is complex
    row: Number
    column: Number
    offset: Number = 0

    @property
    def transposed(self) -> "Array":
        return replace(self, row=self.column, column=self.row)

    def at(self, row: Number, column: Number) -> "Array":
        return replace(self, offset=self.offset + row * self.row + column * self.column)

    def entry(self, code: Code, row: int, column: int, type: Vector) -> tuple[Value, ...]:
        start = self.at(row, column).offset * code.parts
        return tuple(code.load(self.name, start + n, type, 1) for n in range(code.parts))

    def piece(self, code: Code, row: Number, piece: Piece) -> Value:
        """It touches no other element, and has zeros past its end."""
        type, parts, lanes = piece.type, code.parts, piece.length * code.parts
        start = self.at(row, piece.start).offset * parts
        if lanes == type.lanes == 1 or (lanes > 1 and (self.column == 1 or piece.length == 1)):
            return code.load(self.name, start, type, lanes if lanes < type.lanes else None)
        places = (start + n // parts * self.column * parts + n % parts for n in range(lanes))
        loads = (Load(self.name, "splat", code.scalar, place) for place in places)
        work = Work(loads=lanes, shuffles=lanes - 1)
        return code.add(Op("build", type, (*loads, *[0] * (type.lanes - lanes))), work)

    def rows(self, code: Code, height: int, vector: Vector) -> Rows:
        """The whole matrix, of which all may be read."""
        if self.row == 1 != self.column and height > 1:
            return transposed(code, self.transposed.rows(code, 1, vector), height, vector)
        return lambda row, piece: self.piece(code, row, piece)

    def lower(self, code: Code) -> Rows:
        """Its lower triangle, and zeros in place of the rest."""

        def piece_of(row: int, piece: Piece) -> Value | None:
            length = min(piece.length, row + 1 - piece.start)
            return self.piece(code, row, piece._replace(length=length)) if length > 0 else None

        return piece_of

    def write(self, code: Code, rows: Rows, height: int, width: int, vector: Vector) -> None:
        if vector.width and self.row == 1 != self.column and height > 1:
            columns = transposed(code, rows, width, vector)
            self.transposed.write(code, columns, width, height, vector)
            return
        for piece in code.pieces(width, vector):
            for row in range(height):
                self.write_piece(code, row, piece, rows(row, piece))

    def write_piece(self, code: Code, row: Number, piece: Piece, value: Value | None) -> None:
        value, parts = value or code.constant(0, piece.type), code.parts
        start = self.at(row, piece.start).offset * parts
        if self.column == 1 or piece.length == 1:
            code.write(self.name, start, value, piece.length * parts)
            return
        for n in range(piece.length * parts):
            place = start + n // parts * self.column * parts + n % parts
            code.write(self.name, place, code.lane(value, n, code.scalar), 1)


def transposed(code: Code, rows: Rows, width: int, vector: Vector) -> Rows:
    """The transpose of a matrix that is so wide. Its pieces have zeros past their ends."""
    across = code.pieces(width, vector)

    @cache
    def tile(down: Piece, along: Piece) -> list[Value] | None:
        sources = [rows(down.start + n, along) for n in range(down.length)]
        if not any(sources):
            return None
        sources += [None] * (code.holds(down.type) - down.length)
        return _tile(code, [x or code.constant(0, along.type) for x in sources])

    def piece_of(column: int, piece: Piece) -> Value | None:
        along = across[column // code.holds(vector)]
        columns = tile(piece, along)
        return columns[column - along.start] if columns else None

    return piece_of


def _tile(code: Code, rows: Sequence[Value]) -> list[Value]:
    """Transpose as many rows as a vector has elements.

    Squares lie side by side in the wider of the two vectors, and are transposed together: first
    within blocks of 16 bytes, and then block by block.
    """
    if not rows[0].type.width:
        return list(rows)
    side = min(len(rows), code.holds(rows[0].type))
    square = [code.join(rows[n::side]) for n in range(side)]
    size, parts = code.holds(square[0].type), code.parts
    block = square[0].type.block // parts
    blocks, half = side // block, block // 2
    zero = code.constant(0, square[0].type)

    def shuffled(first: int, second: int, elements: Sequence[int]) -> Value:
        if square[first] == square[second] == zero:
            return zero
        lanes = [x * parts + n for x in elements for n in range(parts)]
        return code.shuffle(square[first], square[second], lanes)

    def interleaved(row: int) -> Value:
        first, base = row - row % block + row % block // 2, row % 2 * half
        order = [n - n % block + base + n % block // 2 + n % 2 * size for n in range(size)]
        return shuffled(first, first + half, order)

    def unzipped(row: int) -> Value:
        odd, pair = divmod(row // block, blocks // 2)
        first, order = 2 * pair * block + row % block, []
        for n in range(size):
            source, place = divmod(n % side // block, blocks // 2)
            order.append(n - n % side + (2 * place + odd) * block + n % block + source * size)
        return shuffled(first, first + block, order)

    for stage, count in ((interleaved, block), (unzipped, blocks)):
        for _ in range(count.bit_length() - 1):
            square = [stage(row) for row in range(side)]
    groups = [square]
    while code.holds(groups[0][0].type) > len(rows):
        groups = [[code.half(x, v) for v in group] for group in groups for x in ("low", "high")]
    return [value for group in groups for value in group]
