"""NAME.f90, the iso_c_binding module, for templates/bindings/fortran.m4."""

import re
from collections.abc import Iterator, Sequence

from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.signature import public_name
from einsmith.errors import InputError
from einsmith.model.formula import Access
from einsmith.model.kernel import Kernel
from einsmith.model.sizes import Size
from einsmith.read.library import Library

MAX_NAME = 63
MAX_DEFAULT_INTEGER = 2**31 - 1
LIST_WIDTH = 64  # of the items on one line, which may have 132 characters in all

# What the module imports.
_IMPORTED = re.compile(r"iso_c_binding|c_(bool|size_t|int(8|16|32|64)_t|(float|double)(_complex)?)")


def module(library: Library) -> Unit:
    _check_names(library)
    names = [public_name(library.name, kernel) for kernel in library.kernels]
    calls = [call("BEGIN_MODULE"), *(call("EXPORT", name) for name in names), call("INTERFACES")]
    for name, kernel in zip(names, library.kernels, strict=True):
        calls += _subroutine(name, kernel)
    calls.append(call("END_MODULE"))
    return unit(f"{library.name}.f90", library.name, ["bindings/fortran.m4"], calls)


def _subroutine(name: str, kernel: Kernel) -> Iterator[Call]:
    formula = kernel.contraction
    operands = [access.operand for access in (*formula.inputs, formula.target)]
    sizes = [_size_name(index) for index in kernel.size_arguments]
    yield call("SUBROUTINE", name, str(formula), _lines([*operands, *sizes]))
    yield from (call("SIZE", size) for size in sizes)
    for access, dtype in zip(formula.inputs, kernel.contraction.dtypes, strict=True):
        yield call("OPERAND", access.operand, dtype, "in", _shape(access, kernel))
    intent = "inout" if formula.accumulate else "out"
    shape = _shape(formula.target, kernel)
    yield call(
        "OPERAND", formula.target.operand, kernel.contraction.arithmetic.result, intent, shape
    )
    yield call("END_SUBROUTINE", name)


def _size_name(index: str) -> str:
    """The indices m and M are different, and Fortran's names ignore case."""
    return f"size_{index}" if index.islower() else f"size_cap_{index.lower()}"


def _shape(access: Access, kernel: Kernel) -> list[Call]:
    """Fortran's first axis is the one that moves fastest, which is C's last."""
    sizes = [kernel.sizes[index] for index in reversed(access.indices)]
    widths = [len(f"size_cap_{size}_c_size_t") for size in sizes]
    return _lines([_extent(size) for size in sizes], widths)


def _extent(size: Size) -> Call:
    number = call("NUMBER", abs(size.offset), abs(size.offset) > MAX_DEFAULT_INTEGER)
    if size.follows is None:
        return number
    return call("FOLLOWS", _size_name(size.follows), size.offset, number)


def _lines(items: Sequence[str], widths: Sequence[int] = ()) -> list[Call]:
    """A list in pieces that each fit on a line."""
    lines: list[list[str]] = []
    used = LIST_WIDTH
    for item, width in zip(items, widths or map(len, items), strict=True):
        if used + width > LIST_WIDTH:
            lines.append([])
            used = 0
        lines[-1].append(item)
        used += width + 2
    return [call("PIECE", line) for line in lines]


def _check_names(library: Library) -> None:
    if not library.rows:
        raise InputError("--fortran binds a table's rows, and this table has no [kernel.NAME]")
    if len(library.name) > MAX_NAME or _IMPORTED.fullmatch(library.name.lower()):
        raise InputError(
            f'the library name "{library.name}" cannot name a Fortran module; choose one of at '
            f"most {MAX_NAME} characters that iso_c_binding does not use"
        )
    problems = []
    owners: dict[str, str] = {}
    for row in library.rows:
        causes = []
        for kernel in row.kernels:
            name = public_name(library.name, kernel)
            folded = name.lower()
            if len(name) > MAX_NAME:
                causes.append(f"{name} has {len(name)} characters, over the limit of {MAX_NAME}")
            elif folded in owners:
                causes.append(f"{name} and {owners[folded]} differ only in case")
            elif _IMPORTED.fullmatch(folded):
                causes.append(f"{name} is a name of iso_c_binding")
            elif folded in map(_size_name, kernel.size_arguments):
                causes.append(f"{name} is also the name of one of its arguments")
            owners.setdefault(folded, name)
        if causes:
            problems.append(
                f"{row.place}: kernel.{row.kernel.name}: in Fortran, {causes[0]}; rename the row"
            )
    if problems:
        raise InputError("\n".join(problems))
