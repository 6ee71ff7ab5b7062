"""One operator of a model, with its tensors, as the functions that translate it see it."""

from dataclasses import dataclass
from math import inf

from ai_edge_litert import schema_py_generated as schema

from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.maps import clamped
from einsmith.importers.graph.model import HasInputs
from einsmith.importers.graph.tensors import Stored, Tensor
from einsmith.importers.refusal import require
from einsmith.importers.tflite.file import Fields, enum_name
from einsmith.model.dtypes import I8, U8

ACTIVATIONS = {
    "NONE": (-inf, inf),
    "RELU": (0, inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
    "RELU_0_TO_1": (0, 1),
}


@dataclass
class Node(HasInputs):
    name: str
    result: Stored
    given_options: Fields | None

    def options(self, kind: str) -> Fields:
        """The schema's table `kind`Options."""
        wanted = getattr(schema, f"{kind}OptionsT")
        found = self.given_options or Fields(wanted())
        require(found.stands_for(wanted), "it has the options of another operator")
        return found

    def moved(self) -> Tensor:
        """The first input of an operator that copies bytes, whatever they stand for."""
        x = self.input(0)
        require(x.dtype is self.result.dtype, f"it turns {x.dtype} into {self.result.dtype}")
        return x.raw

    def operands(self, count: int, per_axis: int | None = None) -> list[Tensor]:
        """The first inputs of arithmetic, which are of the result's kind.

        The second may be quantised along the axis `per_axis`.
        """
        found = [self.input(place) for place in range(count)]
        stored = [*(x.stored for x in found), self.result]
        listed = f"{', '.join(map(_kind, stored[:-1]))} -> {_kind(self.result)}"
        quantised = self.result.dtype in (I8, U8)
        alike = len({_kind(x) for x in stored}) == 1
        sound = self.result.dtype.kind != "bool" and (quantised or not self.result.quantisation)
        require(alike and sound, f"the types {listed} are not supported")
        for place, x in enumerate(stored):
            x.check_scales()
            axis = x.quantisation.axis if x.quantisation else None
            allowed = axis is None or (axis == per_axis and place == 1)
            require(allowed, f"scales along axis {axis} are not supported")
        return found

    def activated(self, layer: Layer, options: Fields) -> Layer:
        name = enum_name(schema.ActivationFunctionType, options.fusedActivationFunction)
        require(name in ACTIVATIONS, f"the fused activation {name} is not supported")
        require(name == "NONE" or self.result.dtype.kind != "complex", "it clamps complex numbers")
        return clamped(layer, *ACTIVATIONS[name])


def _kind(stored: Stored) -> str:
    return f"quantised {stored.dtype}" if stored.quantisation else stored.dtype.name
