"""Turn a .tflite file into a table."""

from contextlib import suppress

from einsmith.importers.graph.layers import Layer
from einsmith.importers.graph.model import Graph, Port
from einsmith.importers.graph.table import write_graph
from einsmith.importers.graph.tensors import Tensor
from einsmith.importers.imported import Imported
from einsmith.importers.refusal import Refusal, Refusals, require
from einsmith.importers.request import Request
from einsmith.importers.tflite import arithmetic, layout
from einsmith.importers.tflite.file import ModelFile, Operator
from einsmith.importers.tflite.node import Node
from einsmith.read.wording import shown

OPERATORS = {**arithmetic.OPERATORS, **layout.OPERATORS}


def translate(request: Request, content: bytes, table: Imported) -> None:
    file, graph, refusals = ModelFile(content), Graph("tflite"), Refusals()
    require(not request.sizes, "a TFLite model names no sizes, so --size has no use; see --batch")
    opened = any(map(file.has_open_batch, file.inputs))
    require(
        request.batch is None or opened, "--batch has no use, as the model fixes its batch size"
    )
    tensors = _Tensors(file, request.batch)
    for number in file.inputs:
        with refusals.at(f"{request.path}: input"):
            require(number not in tensors.known, f"{file.label(number)} is listed twice")
            tensors.known[number] = file.blank(number, request.batch)
            graph.inputs.append(Port(file.name(number), tensors.known[number]))
    for place, operator in enumerate(file.operators):
        named = "".join(f" ({shown(file.name(number))})" for number in operator.outputs[:1])
        with refusals.at(f"{request.path}: node {place}{named}: {operator.name}"):
            _translate(operator, f"node {place} {operator.name}", tensors, graph)
        tensors.assume(operator.outputs)
    for number in file.outputs:
        with refusals.at(f"{request.path}: output"):
            graph.add_output(file.name(number), tensors.get(number))
    refusals.finish()
    write_graph(graph, table)


class _Tensors:
    """A model's tensors by number."""

    def __init__(self, file: ModelFile, batch: int | None) -> None:
        self.file, self.batch = file, batch
        self.known: dict[int, Tensor] = {}

    def get(self, number: int) -> Tensor:
        if number not in self.known:
            self.known[number] = self.file.constant(number)
        return self.known[number]

    def assume(self, numbers: list[int]) -> None:
        """Take a refused node's results as declared, so that later nodes can be judged too."""
        for number in numbers:
            if number not in self.known:
                with suppress(Refusal):
                    self.known[number] = self.file.blank(number, self.batch)


def _translate(operator: Operator, origin: str, tensors: _Tensors, graph: Graph) -> None:
    require(operator.name in OPERATORS, "this operator is not supported")
    require(len(operator.outputs) == 1, f"it must have one output, not {len(operator.outputs)}")
    (output,) = operator.outputs
    inputs = [None if number < 0 else tensors.get(number) for number in operator.inputs]
    require(output not in tensors.known, f"{tensors.file.label(output)} already has a value")
    stored = tensors.file.stored(output)
    found = OPERATORS[operator.name](Node(operator.name, inputs, stored, operator.options))
    result = graph.add(found, origin) if isinstance(found, Layer) else found
    tensors.known[output] = Tensor(result.buffer, result.shape, stored.quantisation)
