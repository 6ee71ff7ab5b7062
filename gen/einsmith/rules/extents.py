"""Operand types, and equalities between their extents. templates/check/extents.c is the twin."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.rules.errors import RuleError

MAX_RANK = 8
MAX_CONSTRAINTS = 64
MAX_BYTES = 2**63 - 1  # a 64-bit ptrdiff_t
UNKNOWN = "?"

Extent = int | str  # a number, UNKNOWN, or the name of a symbol


@dataclass(frozen=True)
class Type:
    dtype: Dtype
    shape: tuple[Extent, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    @property
    def fits(self) -> bool:
        """Whether its bytes can be counted, with the extents that are 0 or not known as 1."""
        count = prod(x for x in self.shape if isinstance(x, int) and x)
        return self.dtype.size * count <= MAX_BYTES

    @property
    def is_scalar(self) -> bool:
        return all(x == 1 for x in self.shape)


class Place(NamedTuple):
    input: int
    axis: int


class Equalities:
    """What is required of the inputs' extents so far.

    Each constraint replaces one free extent by a number or by another free extent, so none is
    repeated, and those that contradict each other are caught.
    """

    def __init__(self, inputs: Sequence[Type]) -> None:
        self.inputs = inputs
        self.constraints: dict[Place, Place | int] = {}

    def entry(self, place: Place) -> Extent:
        """The most that is known of an extent."""
        found = self._resolve(place)
        return found if isinstance(found, int) else self._given(found)

    def equate(self, first: Place, second: Place) -> bool:
        """Require two extents to be equal, unless they cannot be."""
        kept, replaced = self._resolve(first), self._resolve(second)
        if kept == replaced:
            return True
        if self._says(replaced) > self._says(kept):
            kept, replaced = replaced, kept
        if isinstance(replaced, int):
            return False
        if len(self.constraints) == MAX_CONSTRAINTS:
            raise RuleError(f"more than {MAX_CONSTRAINTS} equalities cannot be proved", "limit")
        self.constraints[replaced] = kept
        return True

    def _given(self, place: Place) -> Extent:
        return self.inputs[place.input].shape[place.axis]

    def _resolve(self, place: Place) -> Place | int:
        given = self._given(place)
        if isinstance(given, int):
            return given
        found: Place | int = place
        if given != UNKNOWN:
            users = (i for i, operand in enumerate(self.inputs) if given in operand.shape)
            first = next(users)
            found = Place(first, self.inputs[first].shape.index(given))
        while isinstance(found, Place) and found in self.constraints:
            found = self.constraints[found]
        return found

    def _says(self, extent: Place | int) -> int:
        """A number says more than a symbol, and a symbol more than an unknown extent."""
        return 2 if isinstance(extent, int) else int(self._given(extent) != UNKNOWN)
