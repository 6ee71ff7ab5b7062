"""An array of factors, in registers or in memory."""

from dataclasses import dataclass, field, replace

from einsmith.plan.factor.unrolled.arrays import bound
from einsmith.plan.factor.unrolled.code import Code, Entry, Line, Piece
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.steps import Value, Vector


@dataclass
class Table:
    """Offsets count elements. A line takes whole vectors, and is read in those in which it was put.

    An element in memory is broadcast by its load, which leaves the shuffle ports free, and may be
    found by a run-time offset. Only scalars are kept in registers.
    """

    code: Code
    name: str | None  # of the Bind through which it is written; None for registers
    workspace: View | None = None  # if it is not scratch of that name
    size: int = 0  # that has been written, as far as offsets are fixed
    _entries: dict[int, Entry] = field(default_factory=dict)
    _written: dict[int, float] = field(default_factory=dict)  # the cycle, by offset
    _reader: str = ""

    def reopen(self) -> None:
        """Read through a new pointer whose origin is concealed. The compiler then neither turns
        loads into shuffles, nor holds on to what it loaded before."""
        if self.name:
            self._reader = f"{self.name}{len(self.code.values) + self.code.forgotten}"
            self.code.forgotten += 1
            view = self.workspace or View(self.name, self.code.scalar.dtype, {})
            self.code.append(replace(bound(self._reader, view), concealed=True))

    def put(self, offset: Number, entry: Entry) -> None:
        """A real entry leaves the imaginary part unset."""
        if self.name:
            self._store(offset, self.code.packed(entry), len(entry))
        else:
            assert isinstance(offset, int)
            self._entries[offset] = entry

    def put_line(self, offset: Number, line: Line, vector: Vector) -> None:
        code = self.code
        for chunk, value in enumerate(line):
            start = offset + chunk * code.holds(vector)
            if value and self.name:
                self._store(start, value, value.type.lanes)
            elif value:
                self.put(start, (value,))

    def entry(self, offset: Number, type: Vector, real: bool = False, after: float = 0) -> Entry:
        """`after` is the cycle in which a run-time offset is known."""
        code, parts = self.code, range(1 if real else self.code.parts)
        if self.name:
            return tuple(self._load(offset, n, type, 1, after) for n in parts)
        assert isinstance(offset, int)
        return tuple(code.fitted(x, type) for x in self._entries[offset])

    def piece(self, offset: Number, piece: Piece) -> Value:
        if self.name:
            return self._load(offset + piece.start, 0, piece.type, None, 0)
        return self.entry(offset + piece.start, piece.type)[0]

    def line(self, offset: Number, length: int, vector: Vector) -> Line:
        return [self.piece(offset, piece) for piece in self.code.pieces(length, vector)]

    def _store(self, offset: Number, value: Value, lanes: int) -> None:
        code = self.code
        code.write(str(self.name), offset * code.parts, value, lanes)
        if isinstance(offset, int):
            elements = range(offset, offset + max(1, lanes // code.parts))
            self._written |= dict.fromkeys(elements, code.ready[value])
            self.size = max(self.size, elements.stop)

    def _load(
        self, offset: Number, part: int, type: Vector, lanes: int | None, after: float
    ) -> Value:
        code = self.code
        value = code.load(self._reader, offset * code.parts + part, type, lanes)
        written = self._written.get(offset, 0) if isinstance(offset, int) else 0
        code.ready[value] = max(written, after) + code.machine.cpu.forwarding_cycles
        return value
