"""Turn a .tflite file into a table."""

from contextlib import suppress

from einsmith.importers.graph import declared
from einsmith.importers.graph.declared import Declared, Extents, fixed_shape
from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.model import Graph, Port
from einsmith.importers.graph.table import write_graph
from einsmith.importers.graph.tensors import Shape, Tensor
from einsmith.importers.imported import Imported
from einsmith.importers.refusal import Refusal, Refusals, refuse_unread, require
from einsmith.importers.request import Request
from einsmith.importers.tflite import arithmetic, layout
from einsmith.importers.tflite.file import ModelFile, Operator
from einsmith.importers.tflite.node import Node
from einsmith.read.wording import shown

OPERATORS = {**arithmetic.OPERATORS, **layout.OPERATORS}


def translate(request: Request, content: bytes, table: Imported) -> None:
    file, refusals = ModelFile(content), Refusals()
    reader = _Reader(file, request)
    for place, number in enumerate(file.inputs):
        with refusals.at(f"{request.path}: input {shown(file.name(number))}"):
            reader.add_input(place, number)
    for place, operator in enumerate(file.operators):
        named = "".join(f" ({shown(file.name(number))})" for number in operator.outputs[:1])
        with refusals.at(f"{request.path}: node {place}{named}: {operator.name}"):
            reader.translate(operator, f"node {place} {operator.name}")
        reader.assume(operator.outputs)
    for number in file.outputs:
        with refusals.at(f"{request.path}: output"):
            if tensor := reader.tensor(number):
                reader.graph.add_output(file.name(number), tensor)
    refusals.finish()
    write_graph(reader.graph, table)


class _Reader:
    def __init__(self, file: ModelFile, request: Request) -> None:
        self.file, self.graph = file, Graph("tflite")
        shapes = []
        for place in range(len(file.inputs)):
            with suppress(Refusal):  # which add_input reports
                shapes.append(self._input_extents(place))
        self.symbols = declared.symbol_values(shapes, request)
        self.is_resized = False  # whether an input has another shape than the file stores for it
        # By number. None for a tensor of which a refusal has left nothing known.
        self.known: dict[int, Tensor | None] = {}

    def _input_extents(self, place: int) -> Extents:
        return declared.named_extents(place, self.file.input_extents(self.file.inputs[place]))

    def add_input(self, place: int, number: int) -> None:
        """Of its open extents, only the batch size defaults to the one that the file stores."""
        require(number not in self.known, "it is listed twice")
        self.known[number] = None
        extents, stored = self._input_extents(place), self.file.shape(number)
        default = {x: n for x, n in zip(extents[:1], stored, strict=False) if isinstance(x, str)}
        shape = fixed_shape(extents, default | self.symbols)
        self.is_resized |= shape != stored
        tensor = self.known[number] = self.file.blank(number, shape)
        self.graph.inputs.append(Port(self.file.name(number), tensor))

    def tensor(self, number: int) -> Tensor | None:
        if number not in self.known:
            self.known[number] = self.file.constant(number)
        return self.known[number]

    def translate(self, operator: Operator, origin: str) -> None:
        require(operator.name in OPERATORS, "this operator is not supported")
        require(len(operator.outputs) == 1, f"it must have one output, not {len(operator.outputs)}")
        (output,) = operator.outputs
        inputs = [None if number < 0 else self.tensor(number) for number in operator.inputs]
        require(output not in self.known, f"{self.file.label(output)} already has a value")
        if any(n >= 0 and x is None for n, x in zip(operator.inputs, inputs, strict=True)):
            return
        stored = self.file.stored(output)
        node = Node(inputs, operator.name, stored, operator.options)
        found = OPERATORS[operator.name](node)
        result = self.graph.add(found, origin) if isinstance(found, Layer) else found
        unread = operator.options.unread() if operator.options else []
        refuse_unread("option", unread + operator.unread)
        node.check_inputs()
        stated = Declared(stored.dtype, self._declared_extents(output))
        require(stated.admits(result, {}), stated.contradiction("its result", result))
        self.known[output] = Tensor(result.buffer, result.shape, stored.quantisation)

    def _declared_extents(self, number: int) -> Extents | None:
        """A shape with no signature is that for the inputs' stored shapes, and for no others."""
        holds = self.file.has_signature(number) or not self.is_resized
        return self.file.extents(number) if holds else None

    def assume(self, numbers: list[int]) -> None:
        """Take a refused node's results as declared, so that later nodes can be judged too."""
        for number in numbers:
            if number not in self.known:
                self.known[number] = None
                with suppress(Refusal):
                    self.known[number] = self.file.blank(number, self._assumed_shape(number))

    def _assumed_shape(self, number: int) -> Shape:
        """An open first extent is taken for the batch size."""
        extents = self._declared_extents(number)
        if extents is None:
            raise Refusal("its shape is not known")
        batches = [n for port in self.graph.inputs for n in port.tensor.shape[:1]]
        return fixed_shape([*batches[:1], *extents[1:]] if "" in extents[:1] else extents, {})
