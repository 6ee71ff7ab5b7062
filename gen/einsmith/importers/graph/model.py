"""A whole model (its inputs, its layers in order, and its outputs), and the base of its nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from einsmith.importers.graph.constants import evaluated
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.moves import copy
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import Refusal, require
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


@dataclass
class HasInputs:
    """The base of each format's nodes: inputs by position, of which some may be left out."""

    inputs: Sequence[Tensor | None]
    _places_read: set[int] = field(default_factory=set, kw_only=True)

    def optional(self, place: int) -> Tensor | None:
        self._places_read.add(place)
        return self.inputs[place] if place < len(self.inputs) else None

    def input(self, place: int) -> Tensor:
        tensor = self.optional(place)
        if tensor is None:
            raise Refusal(f"it lacks input {place}")
        return tensor

    def every_input(self) -> list[Tensor]:
        """There must be one at least."""
        return [self.input(place) for place in range(len(self.inputs) or 1)]

    def check_inputs(self) -> None:
        """Refuse one that its translation never asked for."""
        for place, tensor in enumerate(self.inputs):
            require(not tensor or place in self._places_read, f"its input {place} is not supported")
