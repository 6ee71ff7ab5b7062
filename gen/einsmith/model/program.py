"""A program: calls of kernels over named buffers, as one C function."""

from dataclasses import dataclass
from typing import Literal

from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Known

# A scalar is an input that is passed by value. An output may also be read.
Role = Literal["input", "scalar", "output", "constant", "arena"]


@dataclass(frozen=True)
class Buffer:
    name: str
    dtype: Dtype
    role: Role
    count: int  # of elements
    shape: tuple[int, ...]  # only for people to read
    known: Known | None = None  # a constant's values

    @property
    def bytes(self) -> int:
        return self.count * self.dtype.size

    def __str__(self) -> str:
        shape = "" if self.role == "scalar" else f"[{','.join(map(str, self.shape))}]"
        return f"{self.name}: {self.dtype}{shape}"


@dataclass(frozen=True)
class KernelCall:
    kernel: Kernel
    operands: tuple[Buffer | Scalar, ...]  # one for each of its parameters
    numbers: tuple[int, ...]  # its run-time sizes, and then its strides

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return tuple(x for x in self.operands if isinstance(x, Buffer))


@dataclass(frozen=True)
class Program:
    name: str  # the C name, less the library's prefix
    parameters: tuple[Buffer, ...]  # the inputs, and then the outputs
    calls: tuple[KernelCall, ...]
    place: str  # "table.toml:7", for messages

    def buffers(self, role: Role) -> tuple[Buffer, ...]:
        """Those that the calls name, in order of first appearance."""
        found = {x.name: x for call in self.calls for x in call.buffers if x.role == role}
        return tuple(found.values())

    @property
    def entries(self) -> tuple[str, str]:
        """The names of the function with an arena of its own, and of that with the caller's."""
        return entries(self.name)


def entries(name: str) -> tuple[str, str]:
    return name, f"{name}_with_arena"
