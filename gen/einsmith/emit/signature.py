"""A kernel's C names and parameters, for templates/signature.m4."""

from einsmith.emit.calls import Call, call
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand, Stride
from einsmith.model.program import Buffer
from einsmith.targets import Target


def public_name(library: str, kernel: Kernel) -> str:
    return f"{library}_{kernel.name}"


def level_name(library: str, kernel: Kernel, target: Target) -> str:
    """The hidden function that is `kernel` on one target. NAME_private.h declares it."""
    return f"es_{library}_{target.name}_{'row' if kernel.public else 'any'}_{kernel.name}"


def rest_name(library: str, entry: Kernel, target: Target) -> str:
    """The hidden function for the sizes that no member of a family has."""
    return f"es_{library}_{target.name}_rest_{entry.name}"


def parameter(operand: Operand | Buffer) -> str:
    return f"{'value' if operand.role == 'scalar' else 'p'}_{operand.name}"


def stride_parameter(operand: Operand, stride: Stride) -> str:
    return f"stride{stride.axis}_{operand.name}"


def size_parameter(index: str) -> str:
    return "extent_t" if index == "t" else f"size_{index}"  # size_t is taken


def number_parameters(kernel: Kernel) -> dict[str, str]:
    """The parameters that follow the operands, each with the variable that plans know it by."""
    found = {size_parameter(x): f"n_{x}" for x in kernel.size_arguments}
    for operand, stride in kernel.stride_arguments:
        own = f"s{stride.axis}_{operand.name}"
        found[stride_parameter(operand, stride) if kernel.public else own] = own
    return found


def signature(kernel: Kernel) -> list[Call]:
    """The calls that define PARAMETERS and ARGUMENTS for `kernel`."""
    return [
        call("SIGNATURE"),
        *(call(f"TAKES_{x.role.upper()}", parameter(x), x.dtype) for x in kernel.parameters),
        *(
            call("TAKES_NUMBER" if name == own else "TAKES_SIZE", name)
            for name, own in number_parameters(kernel).items()
        ),
        *[call("RETURNS_STATUS")] * kernel.returns_status,
    ]


def arguments(kernel: Kernel) -> list[str]:
    """The names of the parameters that `signature` declares."""
    return [*map(parameter, kernel.parameters), *number_parameters(kernel)]
