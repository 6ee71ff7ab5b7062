"""What each kind of factorisation offers, and the test of its pivots."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from einsmith.model.dtypes import BOOL
from einsmith.plan.factor.unrolled.arrays import Array
from einsmith.plan.factor.unrolled.code import Code, Entry
from einsmith.plan.factor.unrolled.sides import Strip
from einsmith.plan.factor.unrolled.table import Table
from einsmith.plan.ir.steps import Op, Value, Vector


@dataclass
class Factorisation(ABC):
    """Writes the code of one job. One that only uses factors finds them in `table`."""

    NAME: ClassVar[str]
    WORDS: ClassVar[tuple[str, ...]] = ()  # that its vectors need, beside sums and products

    code: Code
    function: str
    rows: int
    columns: int
    vector: Vector  # along the lines of the matrix
    table: Table  # for the factors
    spare: Table  # for what is needed only to make them
    is_fused: bool  # whether the same job makes and uses them
    _products: Value | None = field(default=None, init=False)  # of pivots and their reciprocals

    @property
    @abstractmethod
    def size(self) -> int:
        """The elements of the table."""

    @abstractmethod
    def factorise(self, matrix: Array) -> Op:
        """Fill the table. The result is a comparison that holds if all went well."""

    @abstractmethod
    def solve(self, strip: Strip, transposed: bool) -> None:
        """Read the strip's sides, and write the solutions."""

    def write_value(self, result: Array) -> None:
        """Write the value of a function that is not an inverse."""
        raise NotImplementedError

    def checked_reciprocal(self, size: Value) -> Value:
        """The reciprocal of a real scalar, which `are_regular` then vouches for."""
        code = self.code
        inverse = code.one_over(size)
        earlier = (self._products,) if self._products else ()
        self._products = code.op("madd" if earlier else "mul", size, inverse, *earlier)
        return inverse

    def complex_reciprocal(self, pivot: Entry, size: Value) -> Entry:
        """Scaled by about its size, since the pivot's square may be out of range."""
        code, scale = self.code, self.checked_reciprocal(size)
        return code.scaled(code.inverted(code.scaled(pivot, scale)), scale)

    def are_regular(self) -> Op:
        """A number times its reciprocal is finite, unless either is NaN or infinite."""
        assert self._products
        scalar = self.code.scalar
        return Op("lt", scalar, (self._products, Op("identity", scalar, ("min",))))


def fails(comparison: Op) -> Op:
    return Op("eq", Vector(BOOL), (comparison, 0))
