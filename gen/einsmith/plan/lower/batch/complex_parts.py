"""Split a graph's complex numbers into real and imaginary parts, each in a vector of its own.

A product is then four multiply-adds and no shuffle, a conjugate is free, and so is the imaginary
part of a number that is known to be real.
"""

from dataclasses import dataclass, field

from einsmith.model.dtypes import Dtype
from einsmith.model.functions import SELECTIONS
from einsmith.plan.lower.batch.calculator import Calculator
from einsmith.plan.lower.batch.graph import Graph, Node, Operation, Place, Read, UnsuitableError

Parts = tuple[Node, Node]


def split(graph: Graph, calculator: Calculator) -> Graph:
    """The same graph in real arithmetic. `calculator` is the one that made it."""
    if not any(_is_complex(x.dtype) for x in (*graph.nodes, *graph.arrays)):
        return graph
    splitter = _Splitter(calculator)
    for node in graph.nodes:
        splitter.add(node)
    writes: dict[Place, Node] = {}
    for place, node in graph.writes.items():
        if _is_complex(place.array.dtype):
            writes.update(zip(_places(place), splitter.parts(node), strict=True))
        else:
            writes[place] = splitter.real[node]
    if any(_is_complex(x.value.dtype) or _is_complex(x.place.array.dtype) for x in graph.scatters):
        raise UnsuitableError
    scatters = [x._replace(value=splitter.real[x.value]) for x in graph.scatters]
    guards = graph.guards.mapped(splitter.real)
    return calculator.nodes.graph(writes, scatters, graph.constants, guards)


def _is_complex(dtype: Dtype) -> bool:
    return dtype.kind == "complex"


def _places(place: Place) -> tuple[Place, Place]:
    """Those of an element's real and imaginary part."""
    old = place.array
    array = old._replace(
        dtype=old.dtype.part,
        strides=tuple((x, 2 * stride) for x, stride in old.strides),
        gathers=tuple(x._replace(stride=2 * x.stride) for x in old.gathers),
        parts=True,
    )
    return Place(array, 2 * place.offset), Place(array, 2 * place.offset + 1)


@dataclass
class _Splitter:
    calculator: Calculator
    real: dict[Node, Node] = field(default_factory=dict)
    imaginary: dict[Node, Node] = field(default_factory=dict)  # of the complex nodes alone

    def parts(self, node: Node) -> Parts:
        real = self.real[node]
        return real, self.imaginary.get(node) or self.calculator.number(0, real.dtype)

    def add(self, node: Node) -> None:
        """Its arguments must have been added."""
        if node.dtype.kind == "bool" and any(map(_is_complex, _sources(node))):
            raise UnsuitableError
        if _is_complex(node.dtype):
            found = self._read(node) if isinstance(node, Read) else self._computed(node)
            self.real[node], self.imaginary[node] = found
        elif isinstance(node, Read):
            self.real[node] = self._read(node)[0] if _is_complex(node.place.array.dtype) else node
        else:
            self.real[node] = self._on_parts(node, [self.real[x] for x in node.arguments])

    def _read(self, node: Read) -> Parts:
        calc, dtype = self.calculator, node.dtype.part
        if node in calc.zeros or node in calc.units:
            return calc.converted(node, dtype), calc.number(0, dtype)
        if not _is_complex(node.place.array.dtype):
            return calc.nodes.read(node.place, dtype), calc.number(0, dtype)
        real, imaginary = (calc.nodes.read(x, dtype) for x in _places(node.place))
        return real, imaginary

    def _on_parts(self, node: Operation, arguments: list[Node]) -> Node:
        """The same operation, on these real arguments."""
        calc, dtype = self.calculator, node.dtype.part
        if tuple(arguments) == node.arguments and dtype == node.dtype:
            return node
        if node.word == "convert":
            return calc.converted(arguments[0], dtype)
        if node.word == "neg":
            return calc.neg(arguments[0])
        if node.word in SELECTIONS.values():
            return calc.selected(node.word, *arguments)
        if node.word == "madd":  # whose factor may have turned out to be a known 0
            return calc.madd(*arguments)
        return calc.nodes.apply(
            node.word, *arguments, dtype=dtype, count=node.count, scalar=node.scalar
        )

    def _computed(self, node: Operation) -> Parts:
        calc, zero = self.calculator, self.calculator.number(0, node.dtype.part)
        real, imaginary = ([self.parts(x)[n] for x in node.arguments] for n in (0, 1))
        match node.word:
            case "conj":
                return real[0], calc.neg(imaginary[0])
            case "imag_part":
                return imaginary[0], zero
            case "add" | "sub":
                join = calc.add if node.word == "add" else calc.sub
                return join(*real), join(*imaginary)
            case "mul" | "madd" | "msub":
                (a, c, *total), (b, d, *imaginary_total) = real, imaginary
                a, b = (calc.neg(a), calc.neg(b)) if node.word == "msub" else (a, b)
                return (
                    calc.msub(b, d, calc.madd(a, c, [*total, zero][0])),
                    calc.madd(b, c, calc.madd(a, d, [*imaginary_total, zero][0])),
                )
            case "div" if imaginary[1] in calc.zeros:
                imaginary[1] = real[1]
            case "where":
                imaginary[0] = real[0]
            case word if word in SELECTIONS.values():
                imaginary[2:] = real[2:]
            case "convert" | "neg" | "mean" | "unless_zero":
                pass
            case _:
                raise UnsuitableError
        return self._on_parts(node, real), self._on_parts(node, imaginary)


def _sources(node: Node) -> list[Dtype]:
    return [node.place.array.dtype] if isinstance(node, Read) else [x.dtype for x in node.arguments]
