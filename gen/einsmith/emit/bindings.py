"""Optional bindings: the Fortran module NAME.f90 and the DLPack header, for templates/bindings/."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count

from einsmith.api.library import PlannedLibrary
from einsmith.emit.calls import Call, Unit, call, plain_unit, unit
from einsmith.emit.signature import Form, public_forms, public_name, wrapped
from einsmith.errors import InputError
from einsmith.model.dtypes import I8
from einsmith.model.formula import Lookup
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand
from einsmith.model.program import Program
from einsmith.model.sizes import Size
from einsmith.read.library import Library

MAX_NAME = 63
MAX_DEFAULT_INTEGER = 2**31 - 1
LIST_WIDTH = 64  # of the items on one line, which may have 132 characters in all

MAX_ARGUMENT = 28  # characters, so that a declaration fits on a line

# What the module imports.
IMPORTED = re.compile(r"iso_c_binding|c_(bool|size_t|int(8|16|32|64)_t|(float|double)(_complex)?)")


def file_names(library: Library) -> list[str]:
    """The names of `units`, with no need to plan the library."""
    check_names(library)
    name, wanted = library.name, library.bindings
    return [f"{name}.f90"] * wanted.fortran + [f"{name}_dlpack.h"] * wanted.dlpack


def units(planned: PlannedLibrary) -> list[Unit]:
    name, wanted = planned.library.name, planned.library.bindings
    found = [_fortran_module(planned)] if wanted.fortran else []
    if wanted.dlpack:
        found.append(plain_unit(f"{name}_dlpack.h", name, ["bindings/dlpack.h"]))
    return found


def _fortran_module(planned: PlannedLibrary) -> Unit:
    library = planned.library
    bound = _bound(library)
    contexts = any(form == "context" for _, form in bound.values())
    pointers = contexts or any(form == "lookup" for _, form in bound.values())
    calls = [call("BEGIN_MODULE", pointers), *(call("EXPORT", name) for name in bound)]
    calls += [call("SIZE_CONSTANT", f"{library.name}_{x.name}", x.value) for x in library.sizes]
    for program, arena, _ in planned.programs:
        *entries, size = _program_names(library, program)
        calls += [call("EXPORT", entry) for entry in entries]
        calls.append(call("SIZE_CONSTANT", size, arena.bytes))
    calls += [call("STATUSES")] * any(
        x.may_be_singular or x.has_requirement for x in library.kernels
    )
    calls += [call("CONTEXT_TYPE")] * contexts
    calls.append(call("INTERFACES"))
    for name, (kernel, form) in bound.items():
        calls += (_of_sizes if form in ("bytes", "lookup") else _procedure)(name, kernel, form)
    for program in library.programs:
        own, given, _ = _program_names(library, program)
        calls += [*_program(own, program, False), *_program(given, program, True)]
    calls.append(call("END_MODULE"))
    return unit(f"{library.name}.f90", library.name, ["bindings/fortran.m4"], calls)


def _bound(library: Library) -> dict[str, tuple[Kernel, Form]]:
    """The kernels' functions by name, less any generated name that Fortran cannot take."""
    taken = {public_name(library.name, kernel).lower() for kernel in library.kernels}
    taken |= {name.lower() for x in library.programs for name in _program_names(library, x)}
    taken |= {f"{library.name}_{x.name}".lower() for x in library.sizes}
    return {
        name: (kernel, form)
        for kernel in library.kernels
        for form in public_forms(library, kernel)
        for name in [public_name(library.name, kernel, form)]
        if form == "row" or (len(name) <= MAX_NAME and name.lower() not in taken)
    }


def _of_sizes(name: str, kernel: Kernel, form: Form) -> Iterator[Call]:
    sizes = list(_Arguments(name, kernel).sizes.values())
    yield from (call("BLANK"), call("OF_SIZES", name, _lines(sizes), form == "lookup"))
    yield from (*(call("SIZE", x) for x in sizes), call("END_PROCEDURE", name, True))


def _procedure(name: str, kernel: Kernel, form: Form) -> Iterator[Call]:
    arguments = _Arguments(name, kernel, ["es_context"] * (form == "context"))
    context = [arguments.unique("context")] * (form == "context")
    yield call("BLANK")
    yield from (call("REMARK", line) for line in wrapped(kernel.formula.lines))
    yield call("PROCEDURE", name, kernel.returns_status, _lines(context + arguments.in_order()))
    yield from (call("CONTEXT", x) for x in context)
    yield from (call("SIZE", x) for x in (*arguments.sizes.values(), *arguments.strides))
    for operand in kernel.parameters:
        own = arguments.operands[operand.name]
        shape = _shape(operand, kernel, arguments)
        yield call("OPERAND", own, operand.dtype, _intent(operand, kernel), shape)
    yield call("END_PROCEDURE", name, kernel.returns_status)


def _program_names(library: Library, program: Program) -> list[str]:
    return [f"{library.name}_{x}" for x in (*program.entries, f"{program.name}_arena_bytes")]


def _program(name: str, program: Program, takes_arena: bool) -> Iterator[Call]:
    arguments = _Arguments(name, program)
    extra = [arguments.unique("arena")] * takes_arena
    yield from (call("BLANK"), call("PROCEDURE", name, True, _lines(arguments.in_order() + extra)))
    for buffer in program.parameters:
        own = arguments.operands[buffer.name]
        extents = [_extent(Size(extent), "") for extent in reversed(buffer.shape)]
        widths = [len(f"{extent}_c_size_t") for extent in reversed(buffer.shape)]
        intent = {"scalar": "value", "input": "in", "output": "inout"}[buffer.role]
        yield call("OPERAND", own, buffer.dtype, intent, _lines(extents, widths, len(own)))
    yield from (call("OPERAND", x, I8, "inout", _lines([call("ANY_EXTENT")])) for x in extra)
    yield call("END_PROCEDURE", name, True)


def _intent(operand: Operand, kernel: Kernel) -> str:
    """Fortran's intent. Only an operand that is overwritten whole is `out`, which discards it."""
    if operand.role != "output":
        return "value" if operand.role == "scalar" else "in"
    own = [s for s in kernel.formula.statements if s.target.operand == operand.name]
    keeps = any(s.accumulate or isinstance(s.target, Lookup) for s in own)
    # A loop of no turns leaves it as it was.
    keeps |= any(loop.letter not in s.target.indices for s in own for loop in s.loops)
    is_read = any(x.operand == operand.name for x in kernel.formula.reads)
    return "inout" if keeps or is_read or operand.strides or kernel.returns_status else "out"


def _shape(operand: Operand, kernel: Kernel, arguments: _Arguments) -> list[Call]:
    """An operand's extents, reversed, since Fortran is column-major."""
    if operand.strides:
        return _lines([call("ANY_EXTENT")])
    sizes = kernel.shape(operand)[::-1]
    names = [arguments.sizes[size.follows] if size.follows else "" for size in sizes]
    widths = [len(f"{x} + {size.offset}_c_size_t") for x, size in zip(names, sizes, strict=True)]
    indent = len(arguments.operands[operand.name])
    return _lines(list(map(_extent, sizes, names)), widths, indent)


def _extent(size: Size, argument: str) -> Call:
    number = call("NUMBER", abs(size.offset), abs(size.offset) > MAX_DEFAULT_INTEGER)
    return call("FOLLOWS", argument, size.offset, number) if argument else number


def _lines(items: Sequence[str], widths: Sequence[int] = (), used: int = 0) -> list[Call]:
    """Wrap a list of items into lines. `used` characters of the first are already taken."""
    lines: list[list[str]] = [[]]
    for item, width in zip(items, widths or map(len, items), strict=True):
        if lines[-1] and used + width > LIST_WIDTH:
            lines.append([])
            used = 0
        lines[-1].append(item)
        used += width + 2
    return [call("PIECE", line) for line in lines if line]


def check_names(library: Library) -> None:
    """Refuse names that Fortran cannot take, if a Fortran module is wanted."""
    if not library.bindings.fortran:
        return
    if not library.rows:
        raise InputError("--fortran binds a table's rows, and this table has no [kernel.NAME]")
    if len(library.name) > MAX_NAME or IMPORTED.fullmatch(library.name.lower()):
        raise InputError(
            f'the library name "{library.name}" cannot name a Fortran module; choose one of at '
            f"most {MAX_NAME} characters that iso_c_binding does not use"
        )
    problems = []
    owners: dict[str, str] = {}
    sections: list[tuple[str, str, dict[str, tuple[str, ...]]]] = []  # names, each with its sizes
    for row in library.rows:
        sized = {public_name(library.name, k): k.size_arguments for k in row.kernels}
        sections.append((f"{row.place}: kernel.{row.kernel.name}", "row", sized))
    for x in library.programs:
        sized = dict.fromkeys(_program_names(library, x), ())
        sections.append((f"{x.place}: program.{x.name}", "program", sized))
    for size in library.sizes:
        sections.append((f"{size.place}: library", "size", {f"{library.name}_{size.name}": ()}))
    for place, noun, names in sections:
        causes = []
        for name, sizes in names.items():
            folded = name.lower()
            if len(name) > MAX_NAME:
                causes.append(f"{name} has {len(name)} characters, over the limit of {MAX_NAME}")
            elif owners.get(folded) == name:
                causes.append(f"{name} is also the name of a procedure")
            elif folded in owners:
                causes.append(f"{name} and {owners[folded]} differ only in case")
            elif IMPORTED.fullmatch(folded):
                causes.append(f"{name} is a name of iso_c_binding")
            elif folded in map(_size_name, sizes):
                causes.append(f"{name} is also the name of one of its arguments")
            owners.setdefault(folded, name)
        if causes:
            problems.append(f"{place}: in Fortran, {causes[0]}; rename the {noun}")
    if problems:
        raise InputError("\n".join(problems))


def _size_name(index: str) -> str:
    return f"size_{index}" if index.islower() else f"size_cap_{index.lower()}"


class _Arguments:
    """The names of a procedure's arguments in Fortran, which ignores case.

    Each keeps the table's name where it can. Of `P` and `p`, the first becomes `cap_p`.
    """

    def __init__(self, procedure: str, owner: Kernel | Program, taken: Sequence[str] = ()) -> None:
        self._taken = {procedure.lower(), *taken}
        sizes = owner.size_arguments if isinstance(owner, Kernel) else ()
        strides = owner.stride_arguments if isinstance(owner, Kernel) else ()
        self.sizes = {x: self.unique(_size_name(x)) for x in sizes}
        names = [x.name for x in owner.parameters]
        found = {x: self._operand(x) for x in sorted(names, key=lambda x: not x.islower())}
        self.operands = {x: found[x] for x in names}
        self.strides = [
            self.unique(f"stride_{found[x.name]}_{stride.index}") for x, stride in strides
        ]

    def in_order(self) -> list[str]:
        return [*self.operands.values(), *self.sizes.values(), *self.strides]

    def _operand(self, name: str) -> str:
        clashes = name.lower() in self._taken and not name.islower()
        return self.unique(f"cap_{name.lower()}" if clashes else name)

    def unique(self, wish: str) -> str:
        suffixes = (f"_{n}" * (n > 1) for n in count(1))
        names = (wish[: MAX_ARGUMENT - len(suffix)] + suffix for suffix in suffixes)
        name = next(x for x in names if self._is_free(x.lower()))
        self._taken.add(name.lower())
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and not IMPORTED.fullmatch(name)
