"""The names of a kernel's or a program's arguments in Fortran, which ignores case."""

import re
from itertools import count

from einsmith.model.kernel import Kernel
from einsmith.model.program import Program

MAX_ARGUMENT = 28  # characters, so that a declaration fits on a line

# What the module imports.
IMPORTED = re.compile(r"iso_c_binding|c_(bool|size_t|int(8|16|32|64)_t|(float|double)(_complex)?)")


def size_name(index: str) -> str:
    return f"size_{index}" if index.islower() else f"size_cap_{index.lower()}"


class Arguments:
    """Each keeps the table's name where it can. Of `P` and `p`, the first becomes `cap_p`."""

    def __init__(self, procedure: str, owner: Kernel | Program) -> None:
        self._taken = {procedure.lower()}
        sizes, strides = (
            (owner.size_arguments, owner.stride_arguments)
            if isinstance(owner, Kernel)
            else ((), ())
        )
        self.sizes = {x: self.unique(size_name(x)) for x in sizes}
        names = [x.name for x in owner.parameters]
        found = {x: self._operand(x) for x in sorted(names, key=lambda x: not x.islower())}
        self.operands = {x: found[x] for x in names}
        self.strides = [
            self.unique(f"stride_{found[x.name]}_{stride.index}") for x, stride in strides
        ]

    def in_order(self) -> list[str]:
        return [*self.operands.values(), *self.sizes.values(), *self.strides]

    def _operand(self, name: str) -> str:
        clashes = name.lower() in self._taken and not name.islower()
        return self.unique(f"cap_{name.lower()}" if clashes else name)

    def unique(self, wish: str) -> str:
        suffixes = (f"_{n}" * (n > 1) for n in count(1))
        names = (wish[: MAX_ARGUMENT - len(suffix)] + suffix for suffix in suffixes)
        name = next(x for x in names if self._is_free(x.lower()))
        self._taken.add(name.lower())
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and not IMPORTED.fullmatch(name)
