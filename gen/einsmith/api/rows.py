"""The tree in which the run-time API finds a row. templates/runtime/rows.c makes the same keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from einsmith.model.arithmetic import OPERATIONS, OPS
from einsmith.model.dtypes import ALL, Dtype
from einsmith.model.formula import Access
from einsmith.model.kernel import Kernel

# In the order of ES_OP_*.
OPERATION_CODES = (*OPS, "matmul", "einsum", *OPERATIONS[len(OPS) :])
MOST_LOOPS = 60

Key = tuple[int, ...]


@dataclass(frozen=True)
class Node:
    key: Key
    children: tuple["Node", ...] = ()
    kernel: Kernel | None = None  # of a leaf


def row_tree(kernels: Iterable[Kernel], dtypes: Sequence[Dtype]) -> Node:
    """Patterns, then which sizes are fixed, then the sizes. Of equal rows, the first is kept."""
    patterns: dict[Key, dict[Key, dict[Key, Kernel]]] = {}
    for kernel in kernels:
        if kernel.is_dense and _is_reachable(kernel, dtypes):
            indices = kernel.formula.indices
            sizes = [kernel.sizes[x] for x in indices]
            follows = tuple(indices.index(s.follows) if s.follows else -1 for s in sizes)
            group = patterns.setdefault(_pattern_key(kernel), {}).setdefault(follows, {})
            group.setdefault(tuple(size.offset for size in sizes), kernel)

    def groups(found: dict[Key, dict[Key, Kernel]]) -> tuple[Node, ...]:
        return tuple(
            Node(key, tuple(Node(sizes, kernel=found[key][sizes]) for sizes in sorted(found[key])))
            for key in sorted(found, key=lambda key: (len(set(key) - {-1}), -key.count(-1)))
        )

    return Node((), tuple(Node(key, groups(patterns[key])) for key in sorted(patterns)))


def breadth_first(root: Node) -> list[Node]:
    """Every node, with the children of each side by side."""
    nodes = [root]
    for node in nodes:  # grows as it goes
        nodes.extend(node.children)
    return nodes


def _is_reachable(kernel: Kernel, dtypes: Sequence[Dtype]) -> bool:
    """Whether some expression can mean what the kernel computes."""
    arithmetic = kernel.contraction.arithmetic
    return (
        set(kernel.contraction.dtypes) <= set(dtypes)
        and arithmetic.reduction == "add"
        and (arithmetic.operation == "mul" or not kernel.contraction.summed)
        and not kernel.contraction.accumulate
        and len(kernel.formula.indices) <= MOST_LOOPS
    )


def _pattern_key(kernel: Kernel) -> Key:
    formula, how = kernel.contraction, kernel.contraction.arithmetic

    def operand(access: Access) -> int:
        key = 16 + ALL.index(access.dtype)
        for index in access.indices:
            key = key * 64 + formula.indices.index(index)
        return key

    first, last, accumulator = map(ALL.index, (how.casts[0], how.casts[-1], how.accumulator))
    operation = OPERATION_CODES.index(how.operation)
    return (
        len(formula.inputs) << 24 | operation << 12 | first << 8 | last << 4 | accumulator,
        operand(formula.target),
        *map(operand, formula.inputs),
    )
