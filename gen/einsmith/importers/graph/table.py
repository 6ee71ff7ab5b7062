"""Write a graph as a table: a row for each layer, and `[program.invoke]`, which calls them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from einsmith.importers import toml
from einsmith.importers.graph.fusion import fused
from einsmith.importers.graph.layers import Layer, Read, Subscript
from einsmith.importers.graph.model import Graph, Port
from einsmith.importers.graph.tensors import Buffer, Shape, Tensor
from einsmith.importers.imported import Imported
from einsmith.importers.literals import literal
from einsmith.importers.syntax import Leaf, affine_text, element_text, text
from einsmith.read.data.npy import npy_bytes

_MAX_LISTED = 4  # scales or zero points; more go in a file
_KEYS = ("shapes", "fill", "constants", "scales", "zero_points")


def write_graph(graph: Graph, table: Imported) -> None:
    inputs, outputs = _named("input", graph.inputs), _named("output", graph.outputs)
    ports = inputs | outputs
    buffers = {port.tensor.buffer: name for name, port in ports.items()}
    layers = fused(graph.layers, [port.tensor.buffer for port in graph.outputs])
    calls = []
    for number, layer in enumerate(layers, 1):
        buffers.setdefault(layer.target.buffer, f"t{number}")
        row = _Row(f"{layer.kind}{number}", layer, table)
        remarks = [", ".join(layer.origins)] if layer.origins else []
        table.add(f"kernel.{row.name}", row.entries(graph.rounding), remarks)
        passed = (f"{operand} = {buffers[buffer]}" for operand, buffer in row.arguments.items())
        calls.append(f"{row.name}({', '.join(passed)})")
    program: dict[str, toml.Value] = {
        "inputs": list(inputs),
        "outputs": list(outputs),
        "buffers": {name: str(port.tensor) for name, port in ports.items()},
        "calls": calls,
    }
    table.add("program.invoke", program, [_described(name, port) for name, port in ports.items()])


def _named(stem: str, ports: Sequence[Port]) -> dict[str, Port]:
    return {f"{stem}{number}": port for number, port in enumerate(ports)}


def _described(name: str, port: Port) -> str:
    parts = [f'{name} is the model\'s "{toml.tame(port.name)}"']
    found = port.tensor.quantisation
    if found and found.axis is not None:
        parts.append(f"quantised along axis {found.axis}")
    elif found and found.scale and found.zero_point:
        parts.append(f"scale {_numbers(found.scale)[0]}")
        parts.append(f"zero point {_numbers(found.zero_point)[0]}")
    return ", ".join(parts)


def _numbers(tensor: Tensor) -> list[int | float]:
    return [literal(x.item(), tensor.dtype) for x in tensor.values("quantisation").flat]


class _Row:
    def __init__(self, name: str, layer: Layer, table: Imported) -> None:
        self.name, self.layer, self.table = name, layer, table
        self.operands = dict(zip(layer.operands, _operand_names(layer.operands), strict=True))
        self.arguments: dict[str, Buffer] = {}
        self.keys: dict[str, dict[str, toml.Value]] = {key: {} for key in _KEYS}
        for read, operand in self.operands.items():
            self._describe(read, operand)

    def entries(self, rounding: str) -> dict[str, toml.Value]:
        layer = self.layer
        leaves: dict[Leaf, str] = {read: self._element(read) for read in self.operands}
        dtypes = {operand: read.buffer.dtype.name for read, operand in self.operands.items()}
        used = dict.fromkeys(
            x for read in (layer.target, *layer.reads) for s in read.subscripts for x in s.terms
        )
        # One dtype does not stand for an index operand's.
        alike = len({*dtypes.values()}) == 1 and not any(x.index_operands for x in layer.reads)
        return {
            "formula": f"{leaves[layer.target]} = {text(layer.value, leaves)}",
            "types": layer.target.buffer.dtype.name if alike else dtypes,
            "sizes": {x: layer.sizes[x] for x in used},
            **self.keys,
            **({"rounding": rounding} if layer.is_quantised else {}),
        }

    def _element(self, read: Read) -> str:
        return element_text(self.operands[read], [self._subscript(s) for s in read.subscripts])

    def _subscript(self, subscript: Subscript) -> str:
        through = {self._element(subscript.through): 1} if subscript.through else {}
        return affine_text({**through, **subscript.terms}, subscript.offset)

    def _describe(self, read: Read, operand: str) -> None:
        if None in read.plain_indices(self.layer.sizes):
            self.keys["shapes"][operand] = list(read.shape)
        if read.fill is not None:
            self.keys["fill"][operand] = read.fill
        if read.buffer.data is None:
            self.arguments[operand] = read.buffer
        else:
            self.keys["constants"][operand] = self._file(operand, read.buffer, read.shape)
        if read.scaling:
            scale, zero_point = read.scaling.scale, read.scaling.zero_point
            axis = read.scaling.indices
            if scale:
                self.keys["scales"][operand] = self._parameter(f"{operand}_scale", scale, axis)
            data = zero_point.buffer.data if zero_point else None
            if zero_point and (not scale or data is None or data.any()):
                alike = zero_point.size == 1 or (data is not None and len({*data}) == 1)
                name = f"{operand}_zero_point"
                self.keys["zero_points"][operand] = self._parameter(
                    name, zero_point, () if alike else axis
                )

    def _parameter(self, name: str, tensor: Tensor, axis: Sequence[str]) -> toml.Value:
        value: toml.Value
        data = tensor.buffer.data
        if data is None:
            self.arguments[name], value = tensor.buffer, "?"
            axis = axis if tensor.size != 1 else ()
        elif not axis or tensor.size == 1:
            value = _numbers(tensor)[0]
        elif tensor.size <= _MAX_LISTED:
            value = _numbers(tensor)
        else:
            value = self._file(name, tensor.buffer, (tensor.size,))
        return {",".join(axis): value} if axis else value

    def _file(self, operand: str, buffer: Buffer, shape: Shape) -> str:
        content = npy_bytes(shape, buffer.dtype, buffer.content)
        return self.table.add_constant(self.name, operand, content)


def _operand_names(operands: Sequence[Read]) -> Iterator[str]:
    """A role that several have is numbered."""
    counts, seen = Counter(operand.role for operand in operands), Counter[str]()
    for operand in operands:
        seen[operand.role] += 1
        yield operand.role if counts[operand.role] == 1 else f"{operand.role}{seen[operand.role]}"
