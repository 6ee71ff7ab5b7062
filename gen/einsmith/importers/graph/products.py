"""Products of matrices, and einsum."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

from einsmith.importers.graph.layers import Axis, Draft, Layer, Read, Subscript
from einsmith.importers.graph.maps import factor
from einsmith.importers.graph.tensors import Stored, Tensor, broadcast
from einsmith.importers.literals import literal
from einsmith.importers.refusal import require
from einsmith.importers.syntax import Reduce, Tree, apply
from einsmith.read.wording import shown

Flags = tuple[bool, bool]  # for the two matrices

_TERM = r"[A-Za-z]*(?:\.\.\.[A-Za-z]*)?"


def biased(draft: Draft, value: Tree, bias: Tensor | None, axis: Axis, count: int) -> Tree:
    """`value` plus a bias with one element for each of the `count` places along `axis`."""
    if bias is None:
        return value
    require(bias.size == count, f"its bias is {bias}, but it has {count} output channels")
    return apply("+", value, draft.read("b", bias.raw.reshaped([count]), [axis]))


def dense(x: Tensor, weights: Tensor, bias: Tensor | None, stored: Stored) -> Layer:
    """The weights are [outputs, inputs], and `x` is any number of rows of inputs."""
    require(weights.rank == 2, f"its weights must be a matrix, not {weights}")
    outputs, inputs = weights.shape
    require(inputs and x.size % inputs == 0, f"{x} is not rows for the weights {weights}")
    draft = Draft(m=x.size // inputs, n=outputs, k=inputs)
    rows = x.reshaped([x.size // inputs, inputs])
    product = apply("*", draft.read("x", rows, "mk"), draft.read("W", weights, "nk"))
    value = biased(draft, Reduce("add", ("k",), product), bias, "n", outputs)
    return draft.layer("dense", stored, "mn", value)


def matmul(a: Tensor, b: Tensor, stored: Stored, transposed: Flags = (False, False)) -> Layer:
    """As NumPy's: leading axes broadcast, and a vector has no `m`, or no `n`."""
    draft, axes, value = _product(a, b, transposed)
    return draft.layer("matmul", stored, axes, value)


def gemm(
    a: Tensor, b: Tensor, c: Tensor | None, alpha: float, beta: float, transposed: Flags
) -> Layer:
    require(a.rank == b.rank == 2, f"{a} and {b} must be matrices")

    def scaled(number: float, value: Tree) -> Tree:
        return value if number == 1 else apply("*", literal(number, a.dtype), value)

    draft, axes, product = _product(a, b, transposed)
    value = scaled(alpha, product)
    if c is not None and beta != 0:
        shape = draft.sizes["m"], draft.sizes["n"]
        require(broadcast(shape, c.shape) == shape, f"{c} does not broadcast to {list(shape)}")
        value = apply("+", value, scaled(beta, factor(draft, "C", c, axes)))
    return draft.layer("gemm", a.stored, axes, value)


def _product(a: Tensor, b: Tensor, transposed: Flags) -> tuple[Draft, list[str], Tree]:
    """The indices of a product of matrices, those of its result, and its value."""
    require(a.rank and b.rank, f"cannot multiply {a} by {b}, as one is a scalar")
    left = "k" if a.rank == 1 else "km" if transposed[0] else "mk"
    right = "k" if b.rank == 1 else "nk" if transposed[1] else "kn"
    sizes = dict(zip(left, a.shape[-2:], strict=True))
    others = dict(zip(right, b.shape[-2:], strict=True))
    require(sizes["k"] == others["k"], f"cannot multiply {a} by {b}: their inner extents differ")
    draft = Draft(**sizes | others)
    batch = draft.indices(broadcast(a.shape[:-2], b.shape[:-2]))

    def operand(role: str, x: Tensor, letters: str) -> Read:
        return draft.read(role, x, [*draft.stretched(batch, x.shape[:-2]), *letters])

    value = Reduce("add", ("k",), apply("*", operand("A", a, left), operand("B", b, right)))
    return draft, [*batch, *(x for x in "mn" if x in draft.sizes)], value


def einsum(equation: str, operands: Sequence[Tensor]) -> Layer:
    """With `...` and an implicit output, and an extent of 1 stretches, all as in NumPy."""
    found = re.fullmatch(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?", equation.replace(" ", ""))
    require(found, f"{shown(equation)} is no einsum equation")
    assert found
    terms, output = found[1].split(","), found[2]
    require(len(terms) == len(operands), f"{shown(equation)} is not for {len(operands)} inputs")
    labels = [_labels(term, x) for term, x in zip(terms, operands, strict=True)]
    extents: dict[str, int] = {}
    for names, x in zip(labels, operands, strict=True):
        for name, extent in zip(names, x.shape, strict=True):
            (extents[name],) = broadcast((extents.get(name, 1),), (extent,))
    dots = sorted((name for name in extents if name[0] == "."), key=len, reverse=True)
    if output is None:
        counts = Counter(found[1])
        output = "..." + "".join(sorted(x for x in counts if x.isalpha() and counts[x] == 1))
    before, ellipsis, after = output.partition("...")
    result = [*before, *(dots if ellipsis else ()), *after]
    sound = len(set(result)) == len(result) and set(result) <= set(extents)
    require(sound, f"the output of {shown(equation)} repeats a letter, or has a new one")
    draft = Draft()
    index = dict(zip(extents, draft.indices(list(extents.values())), strict=True))

    def operand(names: Sequence[str], x: Tensor) -> Tree:
        pairs = zip(names, x.shape, strict=True)
        return draft.read(
            "x", x, [index[k] if extents[k] == n else Subscript({}) for k, n in pairs]
        )

    value = reduce(lambda a, b: apply("*", a, b), map(operand, labels, operands))
    if summed := tuple(index[name] for name in extents if name not in result):
        value = Reduce("add", summed, value)
    return draft.layer("einsum", operands[0].stored, [index[name] for name in result], value)


def _labels(term: str, x: Tensor) -> list[str]:
    """A label for each axis. Those under `...` are dots, as many as their place from its end."""
    before, ellipsis, after = term.partition("...")
    spare = x.rank - len(before) - len(after)
    require(spare >= 0 if ellipsis else spare == 0, f"{shown(term)} does not fit {x}")
    return [*before, *("." * place for place in range(spare, 0, -1)), *after]
