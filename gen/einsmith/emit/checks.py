"""The type checks of a library: one for each kernel, and with [dispatch] those of the API."""

from collections.abc import Iterable, Iterator, Sequence

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.check_forms import NONE, Form, form_of
from einsmith.emit.check_tables import class_calls, rule_calls
from einsmith.emit.signature import public_name
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library

CHECKS_PER_FILE = 500


def units(library: Library, most_files: int | None = None) -> list[Unit]:
    """The files of the checks. They include NAME.h, which declares the public functions."""
    name = library.name
    kernels = library.kernels
    small = all(x.small for x in [k.options for k in kernels] or [library.options])

    def lean(calls: Iterable[Call]) -> list[Call]:
        return [call("BEGIN_SMALL"), *calls, call("END_SMALL")] if small else list(calls)

    shared = [call("PLAIN_C", Call(f"check/{x}.c")) for x in ("report", "extents", "row")]
    if small:
        forms = [form_of(kernel)[0] for kernel in kernels]
        shared = [*(call("WITHOUT", Call(x)) for x in _unneeded(forms)), *shared]
    found = [
        plain_unit(f"{name}_check.h", name, ["check/check.h"]),
        unit(f"{name}_check.c", name, ["check/plain.m4"], lean(shared)),
    ]
    each = max(CHECKS_PER_FILE, len(kernels) // most_files + 1 if most_files else 0)
    for number, start in enumerate(range(0, len(kernels), each)):
        calls = lean(_row_checks(name, kernels[start : start + each]))
        found.append(unit(f"{name}_check_rows_{number}.c", name, ["check/rows.m4"], calls))
    if library.dispatch:
        rules = rule_calls(library.rules, library.dispatch)
        found += [
            plain_unit(f"{name}_expr.h", name, ["check/expr.h"]),
            plain_unit(f"{name}_pattern.c", name, ["check/pattern.c"]),
            unit(f"{name}_rules.c", name, ["check/rules.m4"], rules),
            unit(f"{name}_classify.c", name, ["check/classes.m4"], class_calls()),
        ]
    return found


def plain_unit(name: str, library: str, files: Sequence[str]) -> Unit:
    """The file that joins `files`, plain C from templates/, and gives them the library's names."""
    return unit(name, library, ["check/plain.m4"], [call("PLAIN_C", Call(file)) for file in files])


def _unneeded(forms: Sequence[Form]) -> Iterator[str]:
    if not any(operand.strides for form in forms for operand in form.operands):
        yield "STRIDES"
    if all(index.follows == NONE for form in forms for index in form.indices):
        yield "RUN_TIME_SIZES"


def _row_checks(library: str, kernels: Sequence[Kernel]) -> Iterator[Call]:
    yield call("ROWS_START")
    numbers: dict[Form, int] = {}
    for kernel in kernels:
        form, offsets = form_of(kernel)
        if form not in numbers:
            numbers[form] = len(numbers)
            yield from _form_calls(form, numbers[form])
        function = f"{public_name(library, kernel)}_check"
        yield call("ROW_CHECK", function, kernel.name, numbers[form], offsets or [0])


def _form_calls(form: Form, number: int) -> Iterator[Call]:
    names = [*(operand[0] for operand in form.operands), *(index[0] for index in form.indices)]
    strides = [stride for operand in form.operands for stride in operand.strides or ()]
    yield call("FORM_START", number, names, 1 + max(len(name.encode()) for name in names), strides)
    yield call("FORM_OPERANDS", number)
    start = 0
    for n, (_, dtype, axes, own) in enumerate(form.operands):
        yield call("FORM_OPERAND", n, dtype, len(axes), axes or [0], start if own else -1)
        start += len(own or ())
    yield call("FORM_INDICES", number)
    for n, index in enumerate(form.indices, len(form.operands)):
        yield call("FORM_INDEX", n, *index[1:])
    counts = form.inputs, len(form.operands), len(form.indices)
    yield call("FORM_END", number, *counts, bool(strides))
