"""The types that a model declares: its inputs' open extents, and checks of what is computed."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from einsmith.importers.graph.tensors import Shape, Tensor, checked_shape
from einsmith.importers.refusal import require
from einsmith.importers.request import Request
from einsmith.model.dtypes import Dtype
from einsmith.read.wording import printable, shown

# An extent that is left open is its symbol, or empty if it has none.
Extents = Sequence[int | str]


@dataclass(frozen=True)
class Declared:
    """A tensor's type as the model states it. None is what it does not state."""

    dtype: Dtype | None
    extents: Extents | None

    def __str__(self) -> str:
        listed = ",".join(printable(str(x)) or "?" for x in self.extents or ())
        return str(self.dtype or "") + ("" if self.extents is None else f"[{listed}]")

    def admits(self, tensor: Tensor, symbols: Mapping[str, int]) -> bool:
        """A symbol that `symbols` lacks admits any extent."""
        if self.dtype not in (None, tensor.dtype):
            return False
        if self.extents is None:
            return True
        return len(self.extents) == tensor.rank and all(
            n == (x if isinstance(x, int) else symbols.get(x, n))
            for x, n in zip(self.extents, tensor.shape, strict=True)
        )

    def contradiction(self, subject: str, tensor: Tensor) -> str:
        return f"{subject} is declared as {self}, but is {tensor}"


def named_extents(place: int, extents: Extents) -> Extents:
    """An input's extents, with a name for `--size` where the model has none: `input0.2`."""
    return [f"input{place}.{axis}" if x == "" else x for axis, x in enumerate(extents)]


def symbol_values(inputs: Sequence[Extents], request: Request) -> dict[str, int]:
    """What the flags give. A symbol that stands first in any shape is the batch size in all."""
    symbols = {x for extents in inputs for x in extents if isinstance(x, str)}
    known = f"they have {printable(', '.join(sorted(symbols)))}" if symbols else "all are fixed"
    for symbol in request.sizes:
        cause = f"--size: its inputs have no size called {shown(symbol)}; {known}"
        require(symbol in symbols, cause)
    if request.batch is None:
        return dict(request.sizes)
    first = [x for extents in inputs for x in extents[:1] if isinstance(x, str)]
    require(first, "--batch has no use, as the model fixes its batch size")
    return dict.fromkeys(first, request.batch) | dict(request.sizes)


def fixed_shape(extents: Extents, values: Mapping[str, int]) -> Shape:
    """An input's shape. The refusal names every extent that has no value."""
    causes = [
        f"the extent of its axis {axis} is left open; "
        f"fix it with {'' if axis else '--batch N or '}--size {shlex.quote(printable(x))}=N"
        for axis, x in enumerate(extents)
        if isinstance(x, str) and x not in values
    ]
    require(not causes, "; ".join(causes))
    return checked_shape(x if isinstance(x, int) else values[x] for x in extents)
