"""The files of a test program, for templates/test."""

from collections.abc import Sequence
from dataclasses import dataclass

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.signature import Form, forms, level_name, public_forms, public_name, signature
from einsmith.harness.cases import Case
from einsmith.harness.emit.descriptors import Descriptors
from einsmith.harness.layout import Slot, size_slots
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library
from einsmith.targets import Target

_MOST_INLINE_WORK = 1 << 20  # far beyond any kernel that a header inlines


@dataclass(frozen=True)
class Subject:
    kernel: Kernel
    cases: Sequence[Case]


def core_units(library: str, runner: str, kernels: Sequence[Kernel] | None = None) -> list[Unit]:
    """The handwritten core, with the runner "cmocka" or "plain". It suits `kernels`, or any."""
    matrices = kernels is None or any(kernel.formula.matrix_statements for kernel in kernels)
    head = [] if matrices else [call("WITHOUT_MATRICES")]
    files = {
        "test-reference.c": "number operation value function reference fold dot extremes run",
        "test-data.c": "problem subscripts random data indices fitting",
        "test-output.c": "expect sample output" + " dense matrix items residual" * matrices,
        "test-trial.c": f"region isolate trial main_{runner}",
    }
    return [
        unit(
            name,
            library,
            ["test/core.m4"],
            [*head, *(call("PART", f"test/{x}") for x in parts.split())],
        )
        for name, parts in files.items()
    ]


def suite_unit(
    library: Library,
    subjects: Sequence[Subject],
    targets: Sequence[Target],
    inline_forms: Sequence[str] = (),
    detect: bool = False,
) -> Unit:
    """The kernels' descriptors, and the thunks that call them on each target.

    With `detect`, the program asks the CPU which targets it runs, and tests the public names too.
    Without, it assumes that they all run.
    """
    calls = [call("SUITE_FILE"), *(call("TARGET", target.name) for target in targets)]
    descriptors = Descriptors()
    for number, subject in enumerate(subjects):
        kernel = subject.kernel
        functions = {form: _functions(library, kernel, targets, form) for form in forms(kernel)}
        calls += descriptors.of(number, kernel, subject.cases)
        calls += [*signature(kernel), passes(kernel)]
        sizes = [call("SIZE_AT", size_slots(kernel).index(x)) for x in kernel.size_arguments]
        by_sizes = ([call("A_SIZE")] * len(sizes), sizes)
        if kernel.takes_context:
            calls.append(
                call("LENDER", number, functions["bytes"], *by_sizes, functions["context"])
            )
        lookups = (functions.get("lookup", []), *by_sizes, f"fn_{kernel.name}")
        calls.append(call("THUNK", number, functions["row"], kernel.takes_context, *lookups))
    numbers = range(len(subjects))
    calls += [call("THUNKS", "library"), *(call("ENTRY", n) for n in numbers), call("END_TABLE")]
    calls += [call("KERNELS"), *(call("KERNEL_ENTRY", n) for n in numbers), call("END_TABLE")]
    calls.append(call("LEVELS", inline_forms))
    for form, target in enumerate(targets):
        calls.append(call("TARGET_LEVEL", target.name, target.level if detect else 0, form))
    lowest = min(target.level for target in targets)
    if detect:
        calls.append(call("NAMED_LEVEL", "public", "library", lowest, len(targets)))
    calls += [call("NAMED_LEVEL", name, name, lowest, 0) for name in inline_forms]
    flushes = sorted({dtype for target in targets for dtype in target.flushes})
    calls += [call("END_TABLE"), call("SUITE", library.heap, flushes)]
    return unit("test-suite.c", library.name, ["test/suite.m4"], calls)


def _functions(
    library: Library, kernel: Kernel, targets: Sequence[Target], form: Form
) -> list[str]:
    """One of a kernel's functions on each target, and then by its public name."""
    own = (call("ON", t.name, level_name(library.name, kernel, t, form)) for t in targets)
    is_public = form in public_forms(library, kernel)
    return [*own, public_name(library.name, kernel, form) if is_public else call("NO_FUNCTION")]


def inline_unit(library: str, subjects: Sequence[Subject], form: str) -> Unit:
    """Thunks that call the kernels with NAME_INLINE defined."""
    calls, entries = [call("INLINE_FILE")], []
    for number, subject in enumerate(subjects):
        if subject.cases[0].work > _MOST_INLINE_WORK:
            entries.append(call("NO_ENTRY"))
            continue
        calls.append(passes(subject.kernel))
        calls.append(call("INLINE_THUNK", number, public_name(library, subject.kernel)))
        entries.append(call("ENTRY", number))
    calls += [call("THUNKS", form), *entries, call("END_TABLE")]
    return unit(f"test-{form}.c", library, ["test/thunks.m4"], calls)


def passes(kernel: Kernel) -> Call:
    """What a thunk passes to `kernel`, from its operands and a case's sizes."""
    operands = [
        call("SCALAR_AT", number, x.dtype) if x.role == "scalar" else call("POINTER_AT", number)
        for x in kernel.parameters
        for number in [kernel.operands.index(x)]
    ]
    strides = ((operand.name, stride.axis) for operand, stride in kernel.stride_arguments)
    passed: list[Slot] = [*kernel.size_arguments, *strides]
    slots = size_slots(kernel)
    sizes = [call("SIZE_AT", slots.index(x)) for x in passed]
    return call("PASSES", [*operands, *sizes], kernel.returns_status)
