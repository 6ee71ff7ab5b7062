"""A whole model: its inputs, its layers in order, and its outputs."""

from dataclasses import dataclass, field, replace

from einsmith.importers.graph.constants import evaluated
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.moves import copy
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import require
from einsmith.read.limits import MAX_OPERANDS, MAX_RANK


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str  # the model's, so anything at all
    tensor: Tensor


@dataclass
class Graph:
    rounding: str  # as a row names it
    inputs: list[Port] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)

    def add(self, layer: Layer, origin: str) -> Tensor:
        """The layer's result, as stored."""
        constant = evaluated(layer, self.rounding)
        if constant is not None:
            return constant
        rank = max(len(operand.shape) for operand in layer.operands)
        require(rank <= MAX_RANK, f"it needs {rank} axes, over a row's limit of {MAX_RANK}")
        require(len(layer.reads) <= MAX_OPERANDS, f"it has over {MAX_OPERANDS} inputs")
        self.layers.append(replace(layer, origins=(origin,)))
        return Tensor(layer.target.buffer, layer.shape)

    def add_output(self, name: str, tensor: Tensor) -> None:
        """One that is an input, a constant or an earlier output takes a copy."""
        taken = {port.tensor.buffer for port in (*self.inputs, *self.outputs)}
        if tensor.buffer in taken or tensor.buffer.data is not None:
            self.layers.append(copy(tensor.raw))
            tensor = replace(tensor, buffer=self.layers[-1].target.buffer)
        self.outputs.append(Port(name, tensor))
