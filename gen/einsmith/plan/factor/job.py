"""The work on one matrix, and what a method that does it must offer."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from einsmith.model.dtypes import Dtype
from einsmith.model.sizes import Size
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block
from einsmith.plan.machine.solver import Solver


class Task(NamedTuple):
    """All that a method is chosen by."""

    function: str  # of model.matrices
    dtype: Dtype  # f32, f64, c64 or c128, which every array of a job has
    rows: Size
    columns: Size
    # For each use, its number of right sides; None where it is the function's own value.
    uses: tuple[Size | None, ...]


class Matrix(NamedTuple):
    """Element [i,j] lies `i * row + j * column` elements from where the view starts."""

    view: View
    row: Number
    column: Number

    def at(self, i: Number, j: Number) -> "Matrix":
        """The part that starts at this element."""
        offset = self.view.offset + i * self.row + j * self.column
        return self._replace(view=replace(self.view, offset=offset))

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.view, self.column, self.row)

    def reversed(self, rows: Number, columns: Number | None = None) -> "Matrix":
        """So many rows from the last to the first, and likewise the columns, if those are given."""
        flipped = Matrix(self.at(rows - 1, 0).view, 0 - self.row, self.column)
        return flipped if columns is None else flipped.transposed.reversed(columns).transposed


class RightSides(NamedTuple):
    matrix: Matrix  # with one right side in each column
    columns: Number
    transposed: bool  # if so, they meet the function's value transposed, but not conjugated


@dataclass(frozen=True)
class Job:
    """Factorise a matrix, or use its factors, or both at once. No two of its arrays overlap.

    `result` gets the function's value, times any right sides, with all its zeros. That of `det` is
    1 x 1. A run-time extent may be 0, and a matrix that turns out wider than tall is singular.
    """

    function: str
    rows: Number
    columns: Number
    matrix: Matrix | None  # None if an earlier job has factorised it
    workspace: Matrix | None  # which holds the factors; None in a job that does both
    result: Matrix | None  # None in a job that only factorises
    sides: RightSides | None = None
    # What to run on finding the matrix singular. It may return, so nothing is written to `result`
    # until that is ruled out.
    on_singular: Block = ()
    # If so, `on_singular` does not return, and all results from such a matrix must be NaN.
    in_batch: bool = False
    threads: bool = False  # whether its products may start some


class Method(Protocol):
    """A way to do all the jobs of one Task. It is plain data, such as a frozen dataclass."""

    @property
    def name(self) -> Schedule:
        """A schedule with no code, that tells it from the Task's other methods."""

    @property
    def cycles(self) -> float:
        """A rough cost of the whole Task, by which methods compete."""

    @property
    def workspace(self) -> tuple[Size, Size] | None:
        """The rows and columns of the row-major array in which it keeps factors from job to job.
        None if the Task has one use, and a single job is to do it all."""

    def schedule(self, job: Job, solve: Solver) -> Schedule:
        """The code for one job."""
