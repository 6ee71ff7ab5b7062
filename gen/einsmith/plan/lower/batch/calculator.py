"""Arithmetic on a graph's nodes, in which known zeros, ones and signs cost nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from einsmith.model.dtypes import Dtype, Scalar
from einsmith.model.formula import Literal
from einsmith.plan.lower.batch.graph import Builder, Node, Operation, Place


@dataclass
class Calculator:
    """A real operand may meet a complex one, and is then converted."""

    place_of: Callable[[Literal], Place]
    nodes: Builder = field(default_factory=Builder)
    zeros: set[Node] = field(default_factory=set)  # which take a product out of its sum
    units: dict[Node, bool] = field(default_factory=dict)  # 1 and -1, and whether it is negative

    def literal(self, literal: Literal) -> Node:
        """One that the user wrote. If it is 0, it must still pass a NaN on."""
        return self.nodes.read(self.place_of(literal), literal.dtype)

    def number(self, value: Scalar, dtype: Dtype) -> Node:
        """One that may be dropped from a product."""
        node = self.nodes.read(self.place_of(Literal(value, dtype)), dtype, apart=value == 0)
        if value == 0:
            self.zeros.add(node)
        elif value in (1, -1):
            self.units[node] = value == -1
        return node

    def cast(self, node: Node, cast: Dtype, dtype: Dtype) -> Node:
        """The node, converted to `cast` and then to `dtype`."""
        if node in self.zeros or node in self.units:
            value = 0 if node in self.zeros else -1 if self.units[node] else 1
            if value >= 0 or cast.kind not in ("uint", "bool"):
                return self.number(value, dtype)
        return self.nodes.converted(self.nodes.converted(node, cast), dtype)

    def converted(self, node: Node, dtype: Dtype) -> Node:
        return self.cast(node, dtype, dtype)

    def real(self, node: Node) -> Node:
        return self.converted(node, node.dtype.part)

    def imaginary(self, node: Node) -> Node:
        return self.real(self.nodes.apply("imag_part", node))

    def conj(self, node: Node) -> Node:
        is_real = node.dtype.kind != "complex" or node in self.zeros or node in self.units
        return node if is_real else self.nodes.apply("conj", node)

    def neg(self, node: Node) -> Node:
        if node in self.zeros:
            return node
        if node in self.units:
            return self.number(1 if self.units[node] else -1, node.dtype)
        negative, plain = _signed(node)
        return plain if negative else self.nodes.apply("neg", node)

    def add(self, left: Node, right: Node) -> Node:
        left, right = self._alike(left, right)
        if left in self.zeros or right in self.zeros:
            return right if left in self.zeros else left
        if _signed(left)[0]:
            left, right = right, left
        negative, plain = _signed(right)
        return self.nodes.apply("sub" if negative else "add", left, plain)

    def sub(self, left: Node, right: Node) -> Node:
        return self.add(left, self.neg(right))

    def mul(self, left: Node, right: Node) -> Node:
        return self.madd(left, right, self.number(0, left.dtype))

    def madd(self, left: Node, right: Node, total: Node) -> Node:
        left, right, total = self._alike(left, right, total)
        if left in self.zeros or right in self.zeros:
            return total
        for unit, other in ((left, right), (right, left)):
            if unit in self.units:
                return self.add(total, self.neg(other) if self.units[unit] else other)
        (first, left), (second, right) = _signed(left), _signed(right)
        if total in self.zeros:
            product = self.nodes.apply("mul", left, right)
            return self.neg(product) if first != second else product
        negative, total = _signed(total)
        word = "madd" if (first != second) == negative else "msub"
        result = self.nodes.apply(word, left, right, total)
        return self.neg(result) if negative else result

    def msub(self, left: Node, right: Node, total: Node) -> Node:
        return self.madd(self.neg(left), right, total)

    def plus_products(self, total: Node, pairs: Iterable[tuple[Node, Node]]) -> Node:
        for left, right in pairs:
            total = self.madd(left, right, total)
        return total

    def minus_products(self, total: Node, pairs: Iterable[tuple[Node, Node]]) -> Node:
        return self.plus_products(total, ((self.neg(left), right) for left, right in pairs))

    def squared_modulus(self, *values: Node) -> Node:
        """The sum of theirs."""
        parts = [self.real(x) for x in values]
        parts += [self.imaginary(x) for x in values if x.dtype.kind == "complex"]
        return self.plus_products(self.number(0, parts[0].dtype), ((x, x) for x in parts))

    def selected(self, word: str, taken: Node, other: Node, *compared: Node) -> Node:
        """By one of the words such as "where_lt"."""
        return taken if taken is other else self.nodes.apply(word, taken, other, *compared)

    def _alike(self, *operands: Node) -> list[Node]:
        dtype = max((x.dtype for x in operands), key=lambda dtype: dtype.size)
        return [x if x.dtype == dtype else self.converted(x, dtype) for x in operands]


def _signed(node: Node) -> tuple[bool, Node]:
    """Whether it is a negation, and the node without that."""
    if isinstance(node, Operation) and node.word == "neg":
        return True, node.arguments[0]
    return False, node
