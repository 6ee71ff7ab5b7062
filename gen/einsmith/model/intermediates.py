"""Which kernels may need scratch beyond the stack, and so take an arena in an `es_context`.

Users' programs depend on the answer, so it goes by the formula as written, and not by any plan.
docs/c-api.md states the rule. A later version may widen it, but never narrow it.
"""

import math
from collections.abc import Iterator

from einsmith.model.formula import (
    Element,
    Expression,
    Fold,
    Function,
    MatrixStatement,
    Statement,
    elements,
    folds,
    free_indices,
    is_own_element,
    on_one_axis,
)
from einsmith.model.kernel import Kernel

LARGE_ELEMENTS = 4096  # past which an array is large


def may_need_scratch(kernel: Kernel) -> bool:
    """Whether it has a large intermediate value, and is not a batch of small items."""
    formula = kernel.formula

    def is_large(letters: set[str]) -> bool:
        sizes = [kernel.sizes[x] for x in letters]
        return any(x.follows for x in sizes) or math.prod(x.offset for x in sizes) > LARGE_ELEMENTS

    values = [x for s in formula.statements for x in _intermediate_indices(s, kernel)]
    if not any(map(is_large, values)):
        return False
    temporaries = (x for x in formula.reads if kernel.by_name[x.operand].role == "temporary")
    if any(map(_is_window, temporaries)):  # no loop can then be fused along the window
        return True
    targets = [statement.target for statement in formula.statements]
    arrays = list(
        filter(is_large, [*values, *(set(x.indices) for x in (*formula.reads, *targets))])
    )
    batch = set.intersection(*arrays, *(set(x.indices) for x in targets))
    batch -= {loop.letter for statement in formula.statements for loop in statement.loops}
    for name in {x.operand for x in targets}:
        uses = [x for x in (*targets, *formula.reads) if x.operand == name]
        batch = {x for x in batch if not uses[1:] or on_one_axis(uses, x)}
    return any(is_large(letters - batch) for letters in arrays)


def _is_window(element: Element) -> bool:
    """Whether a subscript has several indices, as in `T[y+r,x]`."""
    return any(len(subscript.terms) > 1 for subscript in element.subscripts)


def _intermediate_indices(statement: Statement, kernel: Kernel) -> Iterator[set[str]]:
    """Those of each intermediate value. One that is no let lasts for just one turn of a loop."""
    if kernel.by_name[statement.target.operand].role == "temporary":
        yield set(statement.target.indices)
    turns = {loop.letter for loop in statement.loops}
    yield from (set(free_indices(x)) - turns for x in _intermediates(statement))


def _intermediates(statement: Statement) -> Iterator[Expression]:
    target, value = statement.target, statement.value
    if isinstance(statement, MatrixStatement):  # its factors
        yield statement.matrix
    if any(x.operand == target.operand and not is_own_element(x, target) for x in elements(value)):
        yield target
    one_sum = sum(bool(fold.summed) for fold in folds(value)) <= 1
    for node in _computed(value):
        factors = [x for x in node.arguments if free_indices(x)]
        if isinstance(node, Fold) and node.summed and len(factors) > 2:
            yield from (node, *factors)
        elif node is not value and not (one_sum and _is_per_output(node, target)):
            yield node


def _is_per_output(node: Expression, target: Element) -> bool:
    return set(free_indices(node)) == set(target.indices)


def _computed(node: Expression) -> Iterator[Fold | Function]:
    if isinstance(node, Fold | Function):
        yield node
        for argument in node.arguments:
            yield from _computed(argument)
