"""What the nodes of every format have: inputs by place, of which some may be left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import Refusal, require


@dataclass
class HasInputs:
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
