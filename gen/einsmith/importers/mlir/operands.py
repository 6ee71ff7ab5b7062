"""The names and dtypes that a row gives to a function's storage and loops."""

import string
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, count

from einsmith.importers import toml
from einsmith.importers.mlir.types import with_sign
from einsmith.importers.mlir.values import Extent, Statement, Storage
from einsmith.model.dtypes import Dtype


def operand_names(statements: Sequence[Statement]) -> dict[Storage, str]:
    """Inputs are a, b, c and so on, outputs out, and temporaries t1, t2 and so on."""
    written = list(dict.fromkeys(found.target.storage for found in statements))
    read = dict.fromkeys(use.storage for found in statements for use in found.reads)
    inputs = [storage for storage in read if storage not in written]
    outputs = [storage for storage in written if storage.is_passed]
    temporaries = [storage for storage in written if storage not in outputs]
    names = dict(zip(inputs, _names("abcdefgh", "in"), strict=False))
    names |= zip(outputs, _names(["out"] * (len(outputs) == 1), "out"), strict=False)
    return names | dict(zip(temporaries, _names([], "t"), strict=False))


def operand_dtypes(statements: Sequence[Statement]) -> dict[Storage, Dtype]:
    """MLIR's integers have no sign, so each takes that of the first operation that cares."""
    signs: dict[Storage, bool] = {}
    for found in statements:
        last = found.reduction or found.value
        if last.signed is not None and (
            last.op != "cast" or not last.arguments[0].dtype.is_integer
        ):
            signs.setdefault(found.target.storage, last.signed)
        for x in found.scalars:
            for argument in x.arguments if x.signed is not None else ():
                if argument.op == "element":
                    signs.setdefault(found.uses[int(argument.value)].storage, bool(x.signed))
    stored = {x: x.type.dtype for x in operand_names(statements)}
    return {x: with_sign(dtype, None if x.content else signs.get(x)) for x, dtype in stored.items()}


class Letters:
    """A name for each size. A statement that has one size twice takes a second, linked name."""

    def __init__(self, for_pattern: bool) -> None:
        first = string.ascii_letters if for_pattern else "ijklmnpqrs"
        self._unused = _names(first, "i")
        self._names: dict[tuple[Extent, int], str] = {}

    def of_loops(self, found: Statement) -> dict[int, str]:
        uses = (*found.reads, found.target)
        loops = dict.fromkeys(loop for use in uses for x in use.map for loop in x.terms)
        seen, names = Counter[Extent](), {}
        for loop in loops:
            root = found.loops[loop].root
            names[loop] = self.of_extent(root, seen[root])
            seen[root] += 1
        return names

    def of_extent(self, extent: Extent, repeat: int = 0) -> str:
        key = extent.root, repeat
        if key not in self._names:
            self._names[key] = next(self._unused)
        return self._names[key]

    def sizes(self) -> dict[str, toml.Value]:
        return {
            name: x.value if x.value is not None else self._names[x, 0] if repeat else "?"
            for (x, repeat), name in self._names.items()
        }


def _names(first: Sequence[str], stem: str) -> Iterator[str]:
    return chain(first, (f"{stem}{number}" for number in count(len(first) + 1)))
