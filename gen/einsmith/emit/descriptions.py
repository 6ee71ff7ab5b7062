"""What the comment above a kernel's declaration says, in any language."""

import textwrap
from collections.abc import Iterable, Iterator

from einsmith.emit.signature import stride_parameter
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand

WIDTH = 94
_TIE = "\N{NO-BREAK SPACE}"  # a space at which no line breaks


def wrapped(lines: Iterable[str]) -> list[str]:
    return [
        piece.replace(_TIE, " ")
        for line in lines
        for piece in textwrap.wrap(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    ]


def description(kernel: Kernel, stack_bytes: int) -> list[str]:
    """The formula, what the table says of the operands, and the arguments in their order."""
    operands = ", ".join(_typed(kernel, x) for x in kernel.parameters)
    arguments = f"{operands}; stack: at most {stack_bytes} bytes."
    return wrapped((*kernel.formula.lines, *_facts(kernel), arguments))


def _typed(kernel: Kernel, operand: Operand) -> str:
    shape = f"[{','.join(map(str, kernel.shape(operand)))}]"
    return (
        f"{operand.name}:{_TIE}{operand.dtype}{' by value' if operand.role == 'scalar' else shape}"
    )


def _facts(kernel: Kernel) -> Iterator[str]:
    operands = kernel.operands
    topics = {
        "Built in": [_typed(kernel, x) for x in operands if x.role == "constant"],
        "Structure": [_structure(x) for x in operands if x.known and x.role == "input"],
        "Symmetric, and stored whole": [x.name for x in kernel.parameters if x.symmetric],
        "Strides, in elements": [
            f"{x.name} along {stride.index} is "
            f"{stride_parameter(x, stride) if stride.elements is None else stride.elements}"
            for x in operands
            for stride in x.strides
        ],
        "Outside their shapes": [
            f"{x.name} reads as {x.fill}"
            for x in operands
            if x.fill is not None and any(x.name == y.operand for y in kernel.formula.reads)
        ],
    }
    yield from (f"{topic}: {', '.join(items)}." for topic, items in topics.items() if items)
    if kernel.options.reproducible:
        yield "Gives the same bits on every target."
    if kernel.returns_status:
        yield "Returns ES_OK, or ES_ERROR_INDEX with nothing written if an index leads outside."


def _structure(operand: Operand) -> str:
    assert operand.known
    return f"only {sum(x is None for x in operand.known.values)} entries of {operand.name} are read"
