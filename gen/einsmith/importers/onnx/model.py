"""Turn an .onnx file into a table."""

from contextlib import suppress
from dataclasses import replace

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, TypeProto, ValueInfoProto

from einsmith.importers.graph.declared import Declared, named_extents, symbol_values
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.model import Graph, Port
from einsmith.importers.graph.table import write_graph
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.imported import Imported
from einsmith.importers.onnx import arithmetic, layout, quantised, sliding
from einsmith.importers.onnx.node import Node
from einsmith.importers.onnx.quantised import integer_product
from einsmith.importers.onnx.tensors import blank, constant, declared_type, text, type_of
from einsmith.importers.refusal import Refusal, Refusals, require
from einsmith.importers.request import Request
from einsmith.read.wording import printable, shown

OPERATORS = {
    name: function
    for module in (arithmetic, layout, quantised, sliding)
    for name, function in module.OPERATORS.items()
}
_STANDARD = ("", "ai.onnx")
# What exporters write for an extent with no symbol. Two such extents need not be equal.
_PLACEHOLDERS = {"?", "*", "-1", "None"}
_NO_INFERENCE = (
    onnx.checker.ValidationError,
    onnx.defs.SchemaError,
    onnx.shape_inference.InferenceError,
    KeyError,
    RuntimeError,
    TypeError,
    ValueError,
)


def translate(request: Request, content: bytes, table: Imported) -> None:
    reader, refusals = _Reader(_parsed(content), request), Refusals()
    for place, declared in enumerate(reader.inputs):
        with refusals.at(f"{request.path}: input {shown(text(declared.name))}"):
            reader.add_input(place, declared)
    for place, node in enumerate(reader.proto.node):
        name = text(node.name or "".join(map(text, node.output[:1])))
        domain = "" if node.domain in _STANDARD else f"{text(node.domain)}."
        operator = printable(domain + text(node.op_type))
        label = f"node {place} ({shown(name)}): {operator}"
        with refusals.at(f"{request.path}: {label}"):
            warnings = reader.translate(node, f"node {place} {operator}")
            table.warnings += (f"{request.path}: warning: {label}: {cause}" for cause in warnings)
        reader.assume(node)
    for declared in reader.proto.output:
        with refusals.at(f"{request.path}: output {shown(text(declared.name))}"):
            reader.add_output(declared)
    refusals.finish()
    # What follows a stale declaration is as stale, so the first stands for all.
    table.warnings += (f"{request.path}: warning: {cause}" for cause in reader.doubts[:1])
    write_graph(reader.graph, table)


def _parsed(content: bytes) -> ModelProto:
    damaged = "this is no ONNX model, or it is truncated or damaged"
    try:
        model = onnx.load_model_from_string(content)
    except (DecodeError, ValueError) as error:
        raise Refusal(damaged) from error
    require(model.graph.output and model.opset_import, damaged)
    return model


class _Reader:
    def __init__(self, model: ModelProto, request: Request) -> None:
        self.proto, self.folder, self.graph = model.graph, request.path.parent, Graph("onnx")
        self.opset = max(
            (x.version for x in model.opset_import if x.domain in _STANDARD), default=0
        )
        self.initialisers = {x.name: x for x in self.proto.initializer}
        self.inputs = [x for x in self.proto.input if x.name not in self.initialisers]
        self.declared = {x.name: x.type for x in (*self.proto.input, *self.proto.value_info)}
        self._output_types = {x.name: x.type for x in self.proto.output}
        self._placeholders = _PLACEHOLDERS - request.sizes.keys()
        shapes = []
        for place, declared in enumerate(self.inputs):
            with suppress(Refusal):  # which add_input reports
                shapes.append(self._input_type(place, declared).extents or [])
        self.symbols = symbol_values(shapes, request)
        self.doubts: list[str] = []
        # None for a value of which a refusal has left nothing known.
        self.known: dict[str, Tensor | None] = {}
        self._nodes: dict[str, Node] = {}  # by the value that each gives

    def _input_type(self, place: int, proto: ValueInfoProto) -> Declared:
        found = declared_type(proto.type)
        extents = ["" if x in self._placeholders else x for x in found.extents or ()]
        return replace(found, extents=found.extents and named_extents(place, extents))

    def declare(self, name: str) -> None:
        taken = name in self.known or name in self.initialisers
        require(not taken, f"{shown(text(name))} already has a value")
        self.known[name] = None

    def add_input(self, place: int, declared: ValueInfoProto) -> None:
        self.declare(declared.name)
        tensor = self.known[declared.name] = blank(self._input_type(place, declared), self.symbols)
        self.graph.inputs.append(Port(text(declared.name), tensor))

    def tensor(self, name: str) -> Tensor | None:
        if name not in self.known:
            sparse = any(x.values.name == name for x in self.proto.sparse_initializer)
            require(not sparse, f"{shown(text(name))} is sparse, which is not supported")
            require(name in self.initialisers, f"nothing before gives {shown(text(name))} a value")
            found = constant(self.initialisers[name], self.folder)
            self._check(name, found, self.declared.get(name))
            self.known[name] = found
        return self.known[name]

    def translate(self, proto: NodeProto, origin: str) -> list[str]:
        """Add the node to the graph, and return its warnings."""
        supported = proto.domain in _STANDARD and proto.op_type in OPERATORS
        require(supported, "this operator is not supported")
        require(not proto.overload, f"the overload {shown(text(proto.overload))} is not supported")
        require(self.opset > 0, "the model names no version of ONNX's operators")
        require(proto.output, "it has no output")
        require(not any(proto.output[1:]), "only its first output is supported")
        inputs = [self.tensor(name) if name else None for name in proto.input]
        self.declare(proto.output[0])
        if any(name and x is None for name, x in zip(proto.input, inputs, strict=True)):
            return []
        node = Node(inputs, proto, self.opset, self.folder, self.graph, origin)
        found = OPERATORS[proto.op_type](node)
        if node.name == "QuantizeLinear" and (product := integer_product(node, self._source)):
            found, node.origin = product, f"the product that {origin} ends"
        result = node.add(found) if isinstance(found, Layer) else found
        self.known[proto.output[0]] = result
        node.check_attributes()
        node.check_inputs()
        self._check(proto.output[0], result, self.declared.get(proto.output[0]))
        self._nodes[proto.output[0]] = node
        return node.warnings

    def _check(self, name: str, tensor: Tensor, proto: TypeProto | None) -> None:
        """Refuse a value that contradicts its declaration.

        Some declarations are often left wrong in sound models, and only raise a doubt: a symbol
        that serves for several sizes, a shape of no axes, which ONNX's checker takes for want of
        any, and an extent of 1 that is left from before an input's was opened.
        """
        declared = declared_type(proto or TypeProto())
        if declared.admits(tensor, self.symbols):
            return
        cause = declared.contradiction(shown(text(name)), tensor)
        trusted = ["" if x == 1 and self.symbols else x for x in declared.extents or ()]
        if not replace(declared, extents=trusted or None).admits(tensor, {}):
            self.known[name] = None  # or all that follows from it would be refused too
            raise Refusal(cause)
        self.doubts.append(cause)

    def _source(self, node: Node, place: int) -> Node | None:
        return self._nodes.get(node.proto.input[place])

    def assume(self, proto: NodeProto) -> None:
        """Take a refused node's results to be of the right types, to judge later nodes too."""
        missing = [name for name in proto.output if name and self.known.get(name) is None]
        inferred = self._inferred(proto) if missing else {}
        for name in missing:
            self.known[name] = None
            sources = inferred, self._output_types, self.declared  # the last that serves wins
            for found in (types[name] for types in sources if name in types):
                with suppress(Refusal):
                    self.known[name] = blank(declared_type(found), self.symbols)

    def add_output(self, declared: ValueInfoProto) -> None:
        if tensor := self.tensor(declared.name):
            self._check(declared.name, tensor, declared.type)
            self.graph.add_output(text(declared.name), tensor)

    def _inferred(self, proto: NodeProto) -> dict[str, TypeProto]:
        with suppress(Refusal, *_NO_INFERENCE):
            types = {name: type_of(x) for name in proto.input if name and (x := self.tensor(name))}
            schema = onnx.defs.get_schema(proto.op_type, self.opset, proto.domain)
            return onnx.shape_inference.infer_node_outputs(schema, proto, types)
        return {}
