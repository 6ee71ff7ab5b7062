"""One node of a model, as the functions that translate it see it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from onnx import AttributeProto, NodeProto, defs, helper

from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.model import Graph, HasInputs
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.onnx.tensors import text
from einsmith.importers.refusal import Refusal, refuse_unread, require
from einsmith.read.wording import shown

T = TypeVar("T")

REALS = ("int", "uint", "float")


@dataclass
class Node(HasInputs):
    proto: NodeProto
    opset: int
    folder: Path  # the model's
    graph: Graph
    origin: str  # how the table's comments name it
    warnings: list[str] = field(default_factory=list)
    _understood: set[str] = field(default_factory=lambda: {"consumed_inputs"})  # an old hint

    @property
    def name(self) -> str:
        return self.proto.op_type

    def add(self, layer: Layer) -> Tensor:
        return self.graph.add(layer, self.origin)

    def alike(self, count: int, kinds: Collection[str] = REALS) -> list[Tensor]:
        """The first inputs. They and all the others have one dtype, of one of these kinds."""
        found = [self.input(place) for place in range(count)]
        dtypes = [x.dtype for x in self.inputs if x]
        sound = len(set(dtypes)) == 1 and dtypes[0].kind in kinds
        require(sound, f"inputs of {', '.join(map(str, dtypes))} are not supported")
        return found

    def attribute(self, name: str, kind: int) -> Any:
        """None if it is absent."""
        self._understood.add(name)
        for found in self.proto.attribute:
            if found.name == name:
                sound = found.type == kind and not found.ref_attr_name
                require(sound, f"its attribute {name} has the wrong type")
                return helper.get_attribute_value(found)
        return None

    def ignore(self, *names: str) -> None:
        """Accept attributes that change nothing."""
        self._understood.update(names)

    def integer(self, name: str, default: T) -> int | T:
        found = self.attribute(name, AttributeProto.INT)
        return default if found is None else int(found)

    def flag(self, name: str, default: bool = False) -> bool:
        found = self.integer(name, int(default))
        require(found in (0, 1), f"the attribute {name} = {found} is not supported")
        return bool(found)

    def real(self, name: str, default: float) -> float:
        found = self.attribute(name, AttributeProto.FLOAT)
        require(found == found, f"its attribute {name} is not a number")
        return default if found is None else float(found)

    def integers(self, name: str, default: T) -> list[int] | T:
        found = self.attribute(name, AttributeProto.INTS)
        return default if found is None else list(found)

    def string(self, name: str) -> str:
        return text(self.attribute(name, AttributeProto.STRING) or "")

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        found = self.string(name) or choices[0]
        require(found in choices, f"the attribute {name} = {shown(found)} is not supported")
        return found

    def listed(self, name: str, place: int) -> list[int] | None:
        """Integers that older opsets have as an attribute, and newer ones as an input."""
        tensor = self.optional(place)
        return tensor.integers(name) if tensor else self.integers(name, None)

    def required(self, name: str, place: int) -> list[int]:
        found = self.listed(name, place)
        if found is None:
            raise Refusal(f"it lacks its {name}")
        return found

    def check_attributes(self) -> None:
        """Refuse those that its translation never asked for, or that its opset does not have."""
        names = [text(x.name) for x in self.proto.attribute]
        refuse_unread("attribute", (name for name in names if name not in self._understood))
        for name in names:
            require(names.count(name) == 1, f"it has the attribute {name} twice")
        # The translations serve every opset, so they also ask for attributes that this one lacks.
        if self.opset <= defs.onnx_opset_version() and defs.has(self.name, self.opset):
            allowed = defs.get_schema(self.name, self.opset).attributes
            for name in names:
                require(name in allowed, f"it has no attribute {name} in opset {self.opset}")
            for name, found in allowed.items():
                require(name in names or not found.required, f"it lacks its attribute {name}")
