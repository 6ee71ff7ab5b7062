"""The main subgraph of a .tflite file, with every tensor and operator number checked."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers.number_types import SOffsetTFlags, VOffsetTFlags
from flatbuffers.table import Table

from einsmith.importers.graph import tensors
from einsmith.importers.graph.declared import Extents
from einsmith.importers.graph.tensors import Buffer, Quantisation, Shape, Stored, Tensor
from einsmith.importers.refusal import Refusal, require
from einsmith.model import dtypes
from einsmith.model.dtypes import BF16, F32
from einsmith.read.wording import printable, shown

_DTYPES = {
    "BOOL": dtypes.BOOL,
    **{f"INT{8 * x.size}": x for x in dtypes.ALL if x.kind == "int"},
    **{f"UINT{8 * x.size}": x for x in dtypes.ALL if x.kind == "uint"},
    **{f"FLOAT{8 * x.size}": x for x in (dtypes.F16, F32, dtypes.F64)},
    "BFLOAT16": BF16,
    "COMPLEX64": dtypes.C64,
    "COMPLEX128": dtypes.C128,
}
UNSET_TYPE = "FLOAT32"  # what an option that names a type reads as when it is left out
_DAMAGE = (struct.error, IndexError, TypeError, ValueError, OverflowError, AttributeError)

_VTABLE_HEADER = 4  # bytes, before the two for each field


def enum_name(enum: type, value: int) -> str:
    names = (name for name, x in vars(enum).items() if name[0] != "_" and x == value)
    return next(names, f"number {value}")


@dataclass(frozen=True)
class Operator:
    name: str
    inputs: list[int]  # -1 for one that is left out
    outputs: list[int]
    options: Fields | None
    unread: list[str]  # what else it sets


class ModelFile:
    def __init__(self, content: bytes) -> None:
        require(content[4:8] == b"TFL3", "this is no TFLite model, as it lacks the mark TFL3")
        try:
            model = schema.ModelT.InitFromPackedBuf(content, 0)
            unknown = _unknown_options(content, model) if model.subgraphs else []
        except _DAMAGE as error:
            raise Refusal("this TFLite model is truncated or damaged") from error
        require(model.version == 3, f"its schema has version {model.version}, not 3")
        require(model.subgraphs, "this TFLite model has no subgraph")
        main = model.subgraphs[0]
        self._content = content
        self._buffers, self._tensors = model.buffers or [], main.tensors or []
        self.inputs, self.outputs = self._numbers(main.inputs), self._numbers(main.outputs)
        require(self.outputs, "this TFLite model has no output")
        self.operators = [
            self._operator(Fields(x), model.operatorCodes or [], options)
            for x, options in zip(main.operators or [], unknown, strict=True)
        ]
        for buffer in self._buffers:
            require(buffer.offset + buffer.size <= len(content), "this TFLite model is truncated")

    def name(self, number: int) -> str:
        return bytes(self._tensors[number].name or b"").decode(errors="replace")

    def label(self, number: int) -> str:
        return f"tensor {number} ({shown(self.name(number))})"

    def shape(self, number: int) -> Shape:
        """The shape that the file stores, which has a placeholder for each open extent."""
        return tensors.checked_shape(_listed(self._tensors[number].shape))

    def extents(self, number: int) -> Extents | None:
        """The declared shape, or None if the file does not tell it from a scalar's."""
        tensor = self._tensors[number]
        shape, signature = _listed(tensor.shape), _listed(tensor.shapeSignature)
        if not signature:
            return shape if shape or tensor.hasRank else None
        sound = len(shape) in (0, len(signature)) and all(
            x in (-1, n) for x, n in zip(signature, shape, strict=False)
        )
        require(sound, f"{self.label(number)} has the shape {shape}, but the signature {signature}")
        return ["" if x == -1 else x for x in signature]

    def input_extents(self, number: int) -> Extents:
        """Files from before `has_rank` have no inputs of an open rank."""
        found = self.extents(number)
        ranked = found is not None or not any(tensor.hasRank for tensor in self._tensors)
        require(ranked, "its rank is left open; export the model with a fixed rank")
        return found or []

    def has_signature(self, number: int) -> bool:
        return bool(_listed(self._tensors[number].shapeSignature))

    def stored(self, number: int) -> Stored:
        tensor, label = Fields(self._tensors[number]), self.label(number)
        kind = enum_name(schema.TensorType, tensor.type)
        require(kind in _DTYPES, f"{label} has the unsupported type {kind}")
        require(tensor.sparsity is None, f"{label} is sparse, which is not supported")
        require(not tensor.isVariable, f"{label} is a variable, which is not supported")
        dtype, found = _DTYPES[kind], tensor.quantization
        tensor.ignore("name", "shape", "shapeSignature", "hasRank", "buffer")  # read elsewhere
        unread = ", ".join(tensor.unread())
        require(not unread, f"{label} has the unsupported field {unread}")
        plain = not (found and found.detailsType)
        require(plain, f"{label} has an unsupported kind of quantisation")
        if not dtype.is_integer or not found or found.scale is None or not any(found.scale):
            return Stored(dtype)
        scales, zero_points = np.asarray(found.scale), _listed(found.zeroPoint) or [0]
        limits = np.iinfo(tensors.numpy_dtype(dtype))
        sound = len(zero_points) in (1, len(scales)) and limits.min <= min(zero_points)
        require(sound and max(zero_points) <= limits.max, f"{label} has unsound zero points")
        axis = int(found.quantizedDimension) if len(scales) > 1 else None
        pair = Tensor.constant(F32, scales), Tensor.constant(dtype, zero_points)
        return Stored(dtype, Quantisation(*pair, axis))

    def blank(self, number: int, shape: Shape) -> Tensor:
        """The tensor on a new buffer."""
        stored = self.stored(number)
        return Tensor(Buffer(stored.dtype), shape, stored.quantisation)

    def constant(self, number: int) -> Tensor:
        tensor, place = self.blank(number, self.shape(number)), self._tensors[number].buffer
        require(place < len(self._buffers), f"{self.label(number)} has no buffer")
        buffer, dtype = self._buffers[place], tensor.dtype
        content = b"" if buffer.data is None else bytes(buffer.data)
        if buffer.offset > 1:
            content = self._content[buffer.offset : buffer.offset + buffer.size]
        wanted = prod(tensor.shape) * dtype.size
        require(content or not wanted, f"nothing gives {self.label(number)} a value")
        require(
            len(content) == wanted,
            f"{self.label(number)} is {tensor}, but has {len(content):,} bytes",
        )
        return replace(tensor, buffer=Buffer.holding(dtype, content))

    def _operator(self, operator: Fields, codes: list[Any], unknown: list[str]) -> Operator:
        require(
            operator.opcodeIndex < len(codes), "this TFLite model names an operator that it lacks"
        )
        code = codes[operator.opcodeIndex]
        # Older files fill only the deprecated field.
        name = enum_name(schema.BuiltinOperator, max(code.builtinCode, code.deprecatedBuiltinCode))
        if name == "CUSTOM":
            name += f" {printable(bytes(code.customCode or b'').decode(errors='replace'))}"
        inputs, outputs = self._numbers(operator.inputs, least=-1), self._numbers(operator.outputs)
        options = operator.builtinOptions and Fields(operator.builtinOptions)
        # A variable is refused as a tensor. The format is that of options which are refused.
        operator.ignore("mutatingVariableInputs", "customOptionsFormat")
        operator.ignore("builtinOptionsType", "debugMetadataIndex")
        return Operator(name, inputs, outputs, options, operator.unread() + unknown)

    def _numbers(self, vector: Iterable[int] | None, least: int = 0) -> list[int]:
        numbers = _listed(vector)
        sound = all(least <= number < len(self._tensors) for number in numbers)
        require(sound, "this TFLite model names a tensor that it lacks")
        return numbers


def _unknown_options(content: bytes, model: Any) -> list[list[str]]:
    """For each operator, the options that were dropped as newer than the installed schema."""
    stored, found = schema.Model.GetRootAs(content).Subgraphs(0), []
    for place, operator in enumerate(model.subgraphs[0].operators or []):
        table, options = stored.Operators(place).BuiltinOptions(), operator.builtinOptions
        if table is None or not operator.builtinOptionsType:
            names = []
        elif options is None:
            names = [f"table number {operator.builtinOptionsType}"]
        else:
            names = [f"number {number}" for number in _unknown_fields(table, options)]
        found.append([f"{name}, which this ai-edge-litert does not know," for name in names])
    return found


def _listed(vector: Iterable[int] | None) -> list[int]:
    return [] if vector is None else [int(number) for number in vector]


class Fields:
    """A proxy for one of the schema's tables, which records the fields that are read.

    A field that is set but never read is refused, even one that a later schema adds.
    """

    def __init__(self, table: Any) -> None:
        self._table, self._read = table, set[str]()

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        return getattr(self._table, name)

    def stands_for(self, kind: type) -> bool:
        return isinstance(self._table, kind)

    def ignore(self, *names: str) -> None:
        """Accept fields that change nothing."""
        self._read.update(names)

    def unread(self) -> list[str]:
        """The schema's names for those that differ from their defaults."""
        defaults = vars(type(self._table)())
        return [
            re.sub("[A-Z]", r"_\g<0>", name).lower()
            for name, value in vars(self._table).items()
            if name not in self._read and _is_set(value, defaults[name])
        ]


def _is_set(value: Any, default: Any) -> bool:
    if hasattr(value, "__len__"):
        return len(value) > 0
    return bool(value != default)


def _unknown_fields(stored: Table, unpacked: Any) -> list[int]:
    """The numbers of the fields that a file sets, and that the installed schema does not have."""
    vtable = stored.Pos - stored.Get(SOffsetTFlags, stored.Pos)
    count = (stored.Get(VOffsetTFlags, vtable) - _VTABLE_HEADER) // 2
    later = range(len(vars(unpacked)), count)
    return [number for number in later if stored.Offset(_VTABLE_HEADER + 2 * number)]
