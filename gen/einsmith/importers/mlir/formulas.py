"""Write an MLIR statement as a line of a formula.

A formula computes in the type of its left side, but MLIR types each operation. So a conversion is
written only around a part that has another width, or another sign where that matters, and
around a 16-bit float that MLIR rounds and a formula would keep in f32.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from math import inf, isfinite, isnan

from einsmith.importers import syntax
from einsmith.importers.literals import shortest
from einsmith.importers.mlir.bodies import Scalar
from einsmith.importers.mlir.types import with_sign, wrapped
from einsmith.importers.mlir.values import Statement, Storage, Use
from einsmith.importers.syntax import Apply, Leaf, Reduce, Tree, apply, nodes
from einsmith.model.arithmetic import COMPARISONS
from einsmith.model.dtypes import Dtype

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "neg": "-"}


@dataclass(frozen=True, eq=False)
class _Element(Leaf):
    text: str


@dataclass(frozen=True)
class Writer:
    statement: Statement
    names: Mapping[Storage, str]
    dtypes: Mapping[Storage, Dtype]
    letters: Mapping[int, str]

    def line(self) -> str:
        found = self.statement
        dtype = self.dtypes[found.target.storage]
        sign, value = "=", self._reduced(dtype)
        if found.reduction and found.reduction.op == "add" and self.accumulates:
            sign = "+="
        elif found.reduction and found.start:
            op = found.reduction.op
            value = apply(_OPERATORS.get(op, op), value, self._tree(found.start, dtype))
        leaves: dict[Leaf, str] = {x: x.text for x in nodes(value) if isinstance(x, _Element)}
        return f"{self._element(found.target).text} {sign} {syntax.text(value, leaves)}"

    @property
    def accumulates(self) -> bool:
        found = self.statement
        start = found.start
        return bool(
            start and start.op == "element" and found.uses[int(start.value)] == found.target
        )

    def _reduced(self, dtype: Dtype) -> Tree:
        found = self.statement
        value = (self._argument if found.reduction else self._tree)(found.value, dtype)
        if not found.reduction or not found.summed:
            return value
        summed = tuple(x for loop, x in self.letters.items() if loop in found.summed)
        # Each term of a product that is multiplied out must have every summed index.
        maps = ({x.loop for x in use.map} for use in found.reads if use.map and use != found.target)
        expands = dtype.is_integer and all(loops.issuperset(found.summed) for loops in maps)
        terms = _multiplied_out(value) if expands and found.reduction.op == "add" else []
        sums: list[Tree] = [Reduce(found.reduction.op, summed, x) for x in terms or [value]]
        return reduce(lambda a, b: apply("-", a, b), sums)

    def _tree(self, x: Scalar, working: Dtype, converts: bool = True) -> Tree:
        """`x`, of which `working` has the width. With `converts`, its leaves take that unasked."""
        if x.op == "number":
            return _number(x.value, working)
        if x.op == "element":
            use = self.statement.uses[int(x.value)]
            return _as(working, self._element(use), self.dtypes[use.storage], converts)
        if x.op == "cast":
            (argument,) = x.arguments
            own = with_sign(argument.dtype, x.signed)
            return _as(working, self._exactly(argument, own), own, converts)
        if x.op in COMPARISONS:
            own = with_sign(x.arguments[0].dtype, x.signed)
            return Apply(x.op, tuple(self._exactly(y, own) for y in x.arguments))
        if with_sign(working, x.signed) is not working:
            own = with_sign(working, x.signed)
            return _as(working, self._exactly(x, own), own, converts)
        arguments = [self._argument(y, working, converts) for y in ordered(x)]
        if x.op == "sub" and _first(x.arguments[1]) < _first(x.arguments[0]) < inf:
            return apply("+", apply("-", arguments[1]), arguments[0])  # in the operands' order
        return apply(_OPERATORS.get(x.op, x.op), *arguments)

    def _argument(self, x: Scalar, working: Dtype, converts: bool = True) -> Tree:
        """`x` for another operation to take. Arithmetic that is summed stays in f32, for speed."""
        if working.working is working or x.op in ("number", "element"):
            rounds = False
        elif x.op == "cast":
            rounds = x.arguments[0].dtype.size > 1  # any byte is exact in f16 and bf16
        else:
            rounds = not self.statement.summed or _first(x) == inf
        return self._exactly(x, working) if rounds else self._tree(x, working, converts)

    def _exactly(self, x: Scalar, dtype: Dtype) -> Tree:
        """`x`, as a value of this very dtype."""
        inner = self._tree(x, dtype, converts=False)
        has_it = isinstance(inner, _Element) or (
            isinstance(inner, Apply) and inner.name in (dtype.name, *COMPARISONS)
        )
        return inner if has_it else apply(dtype.name, inner)

    def _element(self, use: Use) -> _Element:
        name = self.names[use.storage]
        if not use.storage.type.container and use.storage.argument:
            return _Element(name)
        subscripts = [
            syntax.affine_text({self.letters[loop]: k for loop, k in x.terms.items()}, x.offset)
            for x in use.map
        ]
        return _Element(syntax.element_text(name, subscripts))


def ordered(x: Scalar) -> list[Scalar]:
    """Its arguments; where their order is free, in that of the operands."""
    is_free = x.op in ("add", "mul", "min", "max", "and", "or")
    return sorted(x.arguments, key=_first) if is_free else list(x.arguments)


def _first(x: Scalar) -> float:
    """The place of its first operand."""
    return min((y.value for y in x.parts() if y.op == "element"), default=inf)


def _as(working: Dtype, value: Tree, dtype: Dtype, converts: bool) -> Tree:
    return value if converts or dtype is working else apply(working.name, value)


def _multiplied_out(value: Tree) -> list[Tree]:
    """(a - za) * (b - zb) as a first term less two others; nothing for any other value.

    A formula's arguments go by first appearance, so this has them in quantized_matmul's order.
    """
    match value:
        case Apply("*", (Apply("-", (a, za)) as shifted, Apply("-", (b, zb)))):
            texts = [x.text if isinstance(x, _Element) else "" for x in (a, b, za, zb)]
            if all("[" in x and "[]" not in x for x in texts[:2]) and all(
                map(str.isidentifier, texts[2:])
            ):
                return [apply("*", a, b), apply("*", za, b), apply("*", zb, shifted)]
    return []


def _number(value: int | float, dtype: Dtype) -> Tree:
    if dtype.kind != "float":
        return wrapped(int(value), dtype)
    if isfinite(value):
        return shortest(value, dtype)
    return apply("/", 0 if isnan(value) else 1 if value > 0 else -1, 0)
