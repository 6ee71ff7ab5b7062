"""A kernel's C names, its parameters (for templates/signature.m4), and its doc comment."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal

from einsmith.emit.calls import Call, call
from einsmith.model.kernel import Kernel, context_names, lookup_names
from einsmith.model.operand import Operand, Stride, Symmetry
from einsmith.model.program import Buffer
from einsmith.plan.ir.steps import Routine
from einsmith.read.library import Library
from einsmith.targets import Target

WIDTH = 94
_TIE = "\N{NO-BREAK SPACE}"  # a space at which no line breaks


# A kernel's functions: itself, the size of its arena, itself with a context, and its look-up.
Form = Literal["row", "bytes", "context", "lookup"]


def forms(kernel: Kernel) -> tuple[Form, ...]:
    """Those that each target defines. If size matters, the header has the look-up inline."""
    found: tuple[Form, ...] = ("row", "bytes", "context") if kernel.takes_context else ("row",)
    return (*found, "lookup") if kernel.has_lookup and not kernel.options.small else found


def public_forms(library: Library, kernel: Kernel) -> list[Form]:
    """Those whose names the table has not taken for something else."""
    return [x for x in forms(kernel) if x == "row" or _name(kernel, x) not in library.left_out]


def _name(kernel: Kernel, form: Form) -> str:
    if form == "lookup":
        return lookup_names(kernel.name)[0]
    return kernel.name if form == "row" else context_names(kernel.name)[form == "context"]


def public_name(library: str, kernel: Kernel, form: Form = "row") -> str:
    return f"{library}_{_name(kernel, form)}"


def level_name(library: str, kernel: Kernel, target: Target, form: Form = "row") -> str:
    """The name of the kernel's function for one target, which NAME_private.h declares."""
    return f"es_{library}_{target.name}_{form if kernel.public else 'any'}_{kernel.name}"


def part_names(library: str, kernel: Kernel, target: Target) -> tuple[str, str, str]:
    """The functions of a kernel that borrows: its arena's layout, and its code with and without."""
    stem, name = f"es_{library}_{target.name}", kernel.name
    return f"{stem}_layout_{name}", f"{stem}_in_arena_{name}", f"{stem}_on_stack_{name}"


def threaded_name(library: str, kernel: Kernel, target: Target) -> str:
    """The code of a kernel that uses threads, as a function that takes the context last."""
    return f"es_{library}_{target.name}_threaded_{kernel.name}"


def rest_name(library: str, entry: Kernel, target: Target) -> str:
    """The name of a family's fallback, which takes the sizes that no member has."""
    return f"es_{library}_{target.name}_rest_{entry.name}"


def general_name(library: str, kernel: Kernel, target: Target) -> str:
    """The name of a kernel's code for the sizes that have no jump."""
    return f"es_{library}_{target.name}_general_{'row' if kernel.public else 'any'}_{kernel.name}"


def parameter(operand: Operand | Buffer) -> str:
    return f"{'value' if operand.role == 'scalar' else 'p'}_{operand.name}"


def stride_parameter(operand: Operand, stride: Stride) -> str:
    return f"stride{stride.axis}_{operand.name}"


def size_parameter(index: str) -> str:
    return "extent_t" if index == "t" else f"size_{index}"  # size_t is taken


def number_parameters(kernel: Kernel) -> dict[str, str]:
    """The size and stride parameters, each with the name of its variable in a schedule's steps."""
    found = {size_parameter(x): f"n_{x}" for x in kernel.size_arguments}
    for operand, stride in kernel.stride_arguments:
        own = f"s{stride.axis}_{operand.name}"
        found[stride_parameter(operand, stride) if kernel.public else own] = own
    return found


def signature(kernel: Kernel, form: Form = "row") -> list[Call]:
    """The calls that define PARAMETERS and ARGUMENTS for `kernel`."""
    if form in ("bytes", "lookup"):
        sizes = (call("TAKES_SIZE", name) for name in arguments(kernel, form))
        result = (
            call("RETURNS_SIZE") if form == "bytes" else call("RETURNS_KERNEL", f"fn_{kernel.name}")
        )
        return [call("SIGNATURE"), *sizes, result]
    return [
        call("SIGNATURE"),
        *[call("TAKES_CONTEXT")] * (form == "context"),
        *(call(f"TAKES_{x.role.upper()}", parameter(x), x.dtype) for x in kernel.parameters),
        *(
            call("TAKES_NUMBER" if name == own else "TAKES_SIZE", name)
            for name, own in number_parameters(kernel).items()
        ),
        *[call("RETURNS_STATUS")] * kernel.returns_status,
    ]


def routine_numbers(routine: Routine) -> dict[str, str]:
    """As `number_parameters`, for a routine."""
    return {size_parameter(x) if routine.takes_sizes else x: x for x in routine.numbers}


def routine_signature(routine: Routine, context: bool) -> list[Call]:
    takes = "TAKES_SIZE" if routine.takes_sizes else "TAKES_NUMBER"
    return [
        call("SIGNATURE"),
        *(
            call("TAKES_OUTPUT" if name in routine.written else "TAKES_INPUT", name, dtype)
            for name, dtype in routine.inputs
        ),
        call("TAKES_OUTPUT", *routine.output),
        *(call(takes, name) for name in routine_numbers(routine)),
        *[call("TAKES_CONTEXT")] * context,
        *[call("RETURNS_STATUS")] * routine.returns_status,
    ]


def arguments(kernel: Kernel, form: Form = "row") -> list[str]:
    """The names of the parameters that `signature` declares."""
    if form in ("bytes", "lookup"):
        return list(map(size_parameter, kernel.size_arguments))
    context = ["context"] * (form == "context")
    return [*context, *map(parameter, kernel.parameters), *number_parameters(kernel)]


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
    passed = " by value" if operand.role == "scalar" else shape
    return f"{operand.name}:{_TIE}{operand.dtype}{passed}"


def _facts(kernel: Kernel) -> Iterator[str]:
    operands = kernel.operands
    topics = {
        "Built in": [_typed(kernel, x) for x in operands if x.role == "constant"],
        "Split into even and odd halves": [x.name for x in operands if x.parity],
        "Structure": [_structure(x) for x in operands if x.known and x.role == "input"],
        "Symmetric, and stored whole": _having("symmetric", kernel),
        "Hermitian, with a real diagonal, and stored whole": _having("hermitian", kernel),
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
    failures = {
        "ES_ERROR_INDEX with nothing written if an index leads outside": kernel.checks_indices,
        "ES_ERROR_MEMORY with nothing written if it gets no scratch": kernel.needs_scratch,
        "ES_ERROR_SINGULAR if a matrix cannot be factorised": kernel.may_be_singular,
        "ES_ERROR_REQUIRE if a requirement does not hold": kernel.has_requirement,
    }
    if possible := [text for text, applies in failures.items() if applies]:
        yield f"Returns ES_OK, or {', or '.join(possible)}."


def _having(symmetry: Symmetry, kernel: Kernel) -> list[str]:
    return [x.name for x in kernel.parameters if x.symmetry == symmetry]


def _structure(operand: Operand) -> str:
    assert operand.known
    return f"only {sum(x is None for x in operand.known.values)} entries of {operand.name} are read"
