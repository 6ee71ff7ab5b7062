"""What the nodes of every format have: inputs by place, of which some may be left out."""

from collections.abc import Sequence

from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.refusal import Refusal


class HasInputs:
    inputs: Sequence[Tensor | None]

    def optional(self, place: int) -> Tensor | None:
        return self.inputs[place] if place < len(self.inputs) else None

    def input(self, place: int) -> Tensor:
        tensor = self.optional(place)
        if tensor is None:
            raise Refusal(f"it lacks input {place}")
        return tensor

    def every_input(self) -> list[Tensor]:
        """There must be one at least."""
        return [self.input(place) for place in range(len(self.inputs) or 1)]
