"""The type checks of a library: one for each kernel, and with [dispatch] those of the API."""

from collections.abc import Iterator, Sequence

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.check_tables import class_calls, rule_calls
from einsmith.emit.signature import public_name
from einsmith.model.kernel import Kernel
from einsmith.read.library import Library

CHECKS_PER_FILE = 500

_Operand = tuple[str, str, int, tuple[int, ...]]  # name, dtype, rank, indices
_Index = tuple[str, int, int, int]  # name, input, axis, follows
_Form = tuple[tuple[_Operand, ...], tuple[_Index, ...]]


def units(library: Library, most_files: int | None = None) -> list[Unit]:
    """The files of the checks. They include NAME.h, which declares the public functions."""
    name = library.name
    found = [
        plain_unit(f"{name}_check.h", name, ["check/check.h"]),
        plain_unit(f"{name}_check.c", name, ["check/report.c", "check/extents.c", "check/row.c"]),
    ]
    kernels = library.kernels
    each = max(CHECKS_PER_FILE, len(kernels) // most_files + 1 if most_files else 0)
    for number, start in enumerate(range(0, len(kernels), each)):
        calls = _row_checks(name, kernels[start : start + each])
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


def _row_checks(library: str, kernels: Sequence[Kernel]) -> Iterator[Call]:
    yield call("ROWS_START")
    numbers: dict[_Form, int] = {}
    for kernel in kernels:
        form = _form(kernel)
        if form not in numbers:
            numbers[form] = len(numbers)
            yield from _form_calls(form, numbers[form])
        offsets = [kernel.sizes[index].offset for index in kernel.formula.indices]
        function = f"{public_name(library, kernel)}_check"
        yield call("ROW_CHECK", function, kernel.name, numbers[form], offsets or [0])


def _form(kernel: Kernel) -> _Form:
    formula = kernel.contraction
    number = {index: place for place, index in enumerate(formula.indices)}
    accesses = (*formula.inputs, formula.target)
    operands = tuple(
        (access.operand, dtype.name, len(access.indices), tuple(number[x] for x in access.indices))
        for access, dtype in zip(
            accesses,
            (*kernel.contraction.dtypes, kernel.contraction.arithmetic.result),
            strict=True,
        )
    )
    indices: dict[str, _Index] = {}
    for position, access in enumerate(formula.inputs):
        for axis, index in enumerate(access.indices):
            leader = kernel.sizes[index].follows
            indices.setdefault(index, (index, position, axis, number[leader] if leader else -1))
    return operands, tuple(indices.values())


def _form_calls(form: _Form, number: int) -> Iterator[Call]:
    operands, indices = form
    yield call("FORM_START", number)
    for name, dtype, rank, axes in operands:
        yield call("FORM_OPERAND", name, dtype, rank, axes or [0])
    yield call("FORM_INDICES", number)
    for index in indices:
        yield call("FORM_INDEX", *index)
    yield call("FORM_END", number, len(operands) - 1, len(indices))
