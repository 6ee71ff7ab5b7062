"""Where the factors and the right sides lie.

Rows of both are padded to whole vectors. Right sides are solved a band of columns at a time, in a
buffer: on the stack for a small matrix, and otherwise after the factors in the workspace. Scalar
code needs no padding, and solves a square system in the result itself.
"""

from dataclasses import dataclass
from typing import Literal

from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.sizes import Size
from einsmith.plan.factor.blocked import tiles
from einsmith.plan.factor.blocked.code import Code
from einsmith.plan.factor.job import Task
from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.steps import Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine

Buffer = Literal["result", "stack", "workspace"]


def fixed(size: Size) -> int | None:
    return None if size.follows else size.offset


def narrowest(vectors: list[Vector], count: Number | None) -> Vector:
    """The first that holds so many elements, or else the last."""
    return next((x for x in vectors if isinstance(count, int) and count <= x.lanes), vectors[-1])


def is_small(task: Task) -> bool:
    """Whether the right sides go on the stack."""
    return not task.rows.follows and task.rows.offset <= heuristics.STACKED_SIDE_ROWS


def most_sides(task: Task) -> int | None:
    """In any one solve; None if only the run knows."""
    if not MATRIX_FUNCTIONS[task.function].is_inverse:
        return 0
    counts = [fixed(task.columns if x is None else x) for x in task.uses]
    return None if None in counts else max((x or 0 for x in counts), default=0)


def may_need_buffer(task: Task) -> bool:
    """Whether some target would put the right sides in the workspace."""
    most = most_sides(task)
    return not is_small(task) and (most is None or most > (task.function != "pinv"))


@dataclass(frozen=True)
class Layout:
    task: Task
    vector: Vector  # along the rows of the factors
    reflectors: int  # in a block, for QR
    side_vector: Vector  # the widest along the rows of right sides
    band: int  # the most right sides in the buffer
    buffer: Buffer

    @classmethod
    def of(cls, task: Task, machine: Machine) -> "Layout":
        vectors, n = tiles.usable(machine, Vector(task.dtype)), fixed(task.columns)
        vector, reflectors = narrowest(vectors, n), 0
        if not MATRIX_FUNCTIONS[task.function].is_square:
            reflectors = vector.lanes if tiles.is_lean(machine) else _reflectors(n, vector)
            reflectors = 1 if machine.reproducible else reflectors
        room = heuristics.FACTOR_BLOCK
        if is_small(task):
            stack = min(machine.scratch, heuristics.SIDE_BUFFER_BYTES)
            room = min(room, stack // task.dtype.size // max(1, task.rows.offset + reflectors))
        side_vector = narrowest([x for x in vectors if x.lanes <= max(1, room)], most_sides(task))
        if tiles.is_lean(machine):
            room = 1
        buffer: Buffer = "stack" if is_small(task) else "workspace"
        if not (side_vector.width or reflectors):
            buffer = "result"
        return cls(task, vector, reflectors, side_vector, _band(task, side_vector, room), buffer)

    @property
    def spare_rows(self) -> int:
        """Of the workspace, beside the matrix's own: a block for QR, or LU's list of swaps."""
        return self.reflectors + (self.task.function in ("inv", "det"))

    @property
    def overrun(self) -> int:
        """The columns past a row's last that vectors reach, if they may start at any column."""
        return self.vector.lanes - 1 if self.reflectors == 1 else 0

    def pitch(self, code: Code, n: Number) -> Number:
        return self._tight_pitch(n) or self._odd_pitch(code, n)

    def _tight_pitch(self, n: Number | None) -> int | None:
        if not isinstance(n, int) or n * self.task.dtype.size >= heuristics.ALIASED_ROW_BYTES:
            return None
        return max(1, ceil_div(n + self.overrun, self.vector.lanes)) * self.vector.lanes

    def _odd_pitch(self, code: Code, n: Number) -> Number:
        """An odd number of vectors, so that a column uses every set of the cache."""
        lanes = self.vector.lanes
        return code.floor(n + self.overrun + lanes - 1, 2 * lanes) + lanes

    @property
    def shape(self) -> tuple[Size, Size]:
        """Of the workspace. Whether a large one fits the stack decides a kernel's signature, and
        so must not depend on the target."""
        task, rows, columns = self.task, self.task.rows, self.task.columns
        if is_small(task) or rows.follows or columns.follows:
            spare, band = self.spare_rows, self.band * (self.buffer == "workspace")
            padding = self.overrun + 2 * self.vector.lanes - 1
            if tight := self._tight_pitch(fixed(columns)):
                padding = tight - columns.offset
        else:
            widths = (0, 16, 32, heuristics.FACTOR_VECTOR_BYTES)
            vectors = [Vector(task.dtype, x) for x in widths]
            vector, side_vector = (
                narrowest(vectors, x) for x in (columns.offset, most_sides(task))
            )
            spare = _reflectors(columns.offset, vector) if self.reflectors else self.spare_rows
            band = _band(task, side_vector, heuristics.FACTOR_BLOCK) * may_need_buffer(task)
            padding = 3 * vector.lanes - 2
        return (
            Size(rows.offset + spare, rows.follows),
            Size(columns.offset + padding + band, columns.follows),
        )


def _reflectors(n: int | None, vector: Vector) -> int:
    is_wide = n is None or n > 2 * heuristics.REFLECTOR_BLOCK
    return heuristics.REFLECTOR_BLOCK if is_wide else vector.lanes


def _band(task: Task, vector: Vector, room: int) -> int:
    """Whole vectors, and at least one, that cut the right sides evenly."""
    most, count = max(1, room // vector.lanes), most_sides(task)
    if count is not None:
        needed = max(1, ceil_div(count, vector.lanes))
        most = ceil_div(needed, ceil_div(needed, most))
    return most * vector.lanes
