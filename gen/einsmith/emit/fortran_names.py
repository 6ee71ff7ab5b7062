"""The names of a kernel's arguments in Fortran, which ignores case."""

import re
from itertools import count

from einsmith.model.kernel import Kernel

MAX_ARGUMENT = 28  # characters, so that a declaration fits on a line

# What the module imports.
IMPORTED = re.compile(r"iso_c_binding|c_(bool|size_t|int(8|16|32|64)_t|(float|double)(_complex)?)")


def size_name(index: str) -> str:
    return f"size_{index}" if index.islower() else f"size_cap_{index.lower()}"


class Arguments:
    """Each keeps the table's name where it can. Of `P` and `p`, the first becomes `cap_p`."""

    def __init__(self, procedure: str, kernel: Kernel) -> None:
        self._taken = {procedure.lower()}
        self.sizes = {x: self._unique(size_name(x)) for x in kernel.size_arguments}
        names = [x.name for x in kernel.parameters]
        found = {x: self._operand(x) for x in sorted(names, key=lambda x: not x.islower())}
        self.operands = {x: found[x] for x in names}
        self.strides = [
            self._unique(f"stride_{found[x.name]}_{stride.index}")
            for x, stride in kernel.stride_arguments
        ]

    def in_order(self) -> list[str]:
        return [*self.operands.values(), *self.sizes.values(), *self.strides]

    def _operand(self, name: str) -> str:
        clashes = name.lower() in self._taken and not name.islower()
        return self._unique(f"cap_{name.lower()}" if clashes else name)

    def _unique(self, wish: str) -> str:
        suffixes = (f"_{n}" * (n > 1) for n in count(1))
        names = (wish[: MAX_ARGUMENT - len(suffix)] + suffix for suffix in suffixes)
        name = next(x for x in names if self._is_free(x.lower()))
        self._taken.add(name.lower())
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and not IMPORTED.fullmatch(name)
