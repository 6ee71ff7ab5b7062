"""What a function does, as statements over named storage, with its sizes tied together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.importers.mlir.bodies import Scalar
from einsmith.importers.mlir.structured import Map
from einsmith.importers.mlir.types import Affine, Type
from einsmith.importers.refusal import require


@dataclass(eq=False)
class Extent:
    """A size. Those that must be equal have one root."""

    value: int | None = None
    parent: Extent | None = None

    @property
    def root(self) -> Extent:
        found = self
        while found.parent:
            found = found.parent
        return found

    def equate(self, other: Extent) -> None:
        a, b = self.root, other.root
        agree = a.value is None or b.value is None or a.value == b.value
        require(agree, f"the extents {a.value} and {b.value} must be equal")
        if a is not b:
            a.value, b.parent = b.value if a.value is None else a.value, a


@dataclass(frozen=True)
class Result:
    """One of the values that a function returns."""

    place: int  # from 0
    count: int  # of all the results
    name: str


@dataclass(eq=False)
class Storage:
    """An operand of the row."""

    type: Type
    extents: Sequence[Extent]
    argument: str = ""  # its name, if it is one of the function's
    content: bytes | None = None  # a constant's
    result: Result | None = None

    @property
    def is_passed(self) -> bool:
        """Whether the kernel's caller provides it."""
        return bool(self.argument or self.result)


@dataclass(eq=False)
class Value:
    """A tensor, a memref or a scalar."""

    storage: Storage
    # The number that all its elements are. It is not stored until something needs it to be.
    splat: int | float | None = None
    # Another value's storage, or a constant's, is never written.
    is_writable: bool = True

    @property
    def type(self) -> Type:
        return self.storage.type


@dataclass(frozen=True)
class Use:
    storage: Storage
    map: Map


@dataclass(frozen=True)
class Statement:
    """`target = value`, or `target = reduction(start, reduction over the other loops of value)`."""

    loops: Sequence[Extent]
    uses: Sequence[Use]  # by the place that an element of `value` names
    target: Use
    value: Scalar
    reduction: Scalar | None = None  # for its op and its sign
    start: Scalar | None = None  # None is the reduction's identity

    @property
    def scalars(self) -> list[Scalar]:
        return [x for tree in (self.value, self.start) if tree for x in tree.parts()]

    @property
    def reads(self) -> list[Use]:
        places = sorted({int(x.value) for x in self.scalars if x.op == "element"})
        return [self.uses[place] for place in places]

    @property
    def summed(self) -> list[int]:
        kept = {loop for x in self.target.map for loop in x.terms}
        return [loop for loop in range(len(self.loops)) if loop not in kept]


def copying(source: Value, target: Storage) -> Statement:
    whole = tuple(Affine({loop: 1}) for loop in range(len(target.extents)))
    dtype = target.type.dtype
    value = (
        Scalar("element", dtype)
        if source.splat is None
        else Scalar("number", dtype, value=source.splat)
    )
    return Statement(target.extents, [Use(source.storage, whole)], Use(target, whole), value)
