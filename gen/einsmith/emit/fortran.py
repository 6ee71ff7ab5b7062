"""NAME.f90, the iso_c_binding module, for templates/bindings/fortran.m4."""

from collections.abc import Iterator, Sequence

from einsmith.api.arena import arena
from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.descriptions import wrapped
from einsmith.emit.fortran_names import IMPORTED, Arguments, size_name
from einsmith.emit.signature import public_name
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


def module(library: Library) -> Unit:
    _check_names(library)
    names = [public_name(library.name, kernel) for kernel in library.kernels]
    calls = [call("BEGIN_MODULE"), *(call("EXPORT", name) for name in names)]
    for program in library.programs:
        *entries, size = _program_names(library, program)
        calls += [call("EXPORT", entry) for entry in entries]
        calls.append(call("ARENA_SIZE", size, arena(program).bytes))
    calls.append(call("INTERFACES"))
    for name, kernel in zip(names, library.kernels, strict=True):
        calls += _procedure(name, kernel)
    for program in library.programs:
        own, given, _ = _program_names(library, program)
        calls += [*_program(own, program, False), *_program(given, program, True)]
    calls.append(call("END_MODULE"))
    return unit(f"{library.name}.f90", library.name, ["bindings/fortran.m4"], calls)


def _procedure(name: str, kernel: Kernel) -> Iterator[Call]:
    arguments = Arguments(name, kernel)
    yield call("BLANK")
    yield from (call("REMARK", line) for line in wrapped(kernel.formula.lines))
    yield call("PROCEDURE", name, kernel.returns_status, _lines(arguments.in_order()))
    yield from (call("SIZE", x) for x in (*arguments.sizes.values(), *arguments.strides))
    for operand in kernel.parameters:
        own = arguments.operands[operand.name]
        shape = _shape(operand, kernel, arguments)
        yield call("OPERAND", own, operand.dtype, _intent(operand, kernel), shape)
    yield call("END_PROCEDURE", name, kernel.returns_status)


def _program_names(library: Library, program: Program) -> list[str]:
    return [f"{library.name}_{x}" for x in (*program.entries, f"{program.name}_arena_bytes")]


def _program(name: str, program: Program, takes_arena: bool) -> Iterator[Call]:
    arguments = Arguments(name, program)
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
    """Only what is overwritten whole is `out`, as a caller may discard its old value."""
    if operand.role != "output":
        return "value" if operand.role == "scalar" else "in"
    own = (s for s in kernel.formula.statements if s.target.operand == operand.name)
    keeps = any(s.accumulate or isinstance(s.target, Lookup) for s in own)
    is_read = any(x.operand == operand.name for x in kernel.formula.reads)
    return "inout" if keeps or is_read or operand.strides or kernel.returns_status else "out"


def _shape(operand: Operand, kernel: Kernel, arguments: Arguments) -> list[Call]:
    """Fortran's first axis is the one that moves fastest, which is C's last."""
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
    """A list in pieces that each fit on a line, of which the first has `used` characters."""
    lines: list[list[str]] = [[]]
    for item, width in zip(items, widths or map(len, items), strict=True):
        if lines[-1] and used + width > LIST_WIDTH:
            lines.append([])
            used = 0
        lines[-1].append(item)
        used += width + 2
    return [call("PIECE", line) for line in lines if line]


def _check_names(library: Library) -> None:
    if not library.rows:
        raise InputError("--fortran binds a table's rows, and this table has no [kernel.NAME]")
    if len(library.name) > MAX_NAME or IMPORTED.fullmatch(library.name.lower()):
        raise InputError(
            f'the library name "{library.name}" cannot name a Fortran module; choose one of at '
            f"most {MAX_NAME} characters that iso_c_binding does not use"
        )
    problems = []
    owners: dict[str, str] = {}
    sections = [
        (
            f"{row.place}: kernel.{row.kernel.name}",
            "row",
            {public_name(library.name, k): k.size_arguments for k in row.kernels},
        )
        for row in library.rows
    ]
    sections += [
        (f"{x.place}: program.{x.name}", "program", dict.fromkeys(_program_names(library, x), ()))
        for x in library.programs
    ]
    for place, noun, names in sections:
        causes = []
        for name, sizes in names.items():
            folded = name.lower()
            if len(name) > MAX_NAME:
                causes.append(f"{name} has {len(name)} characters, over the limit of {MAX_NAME}")
            elif folded in owners:
                causes.append(f"{name} and {owners[folded]} differ only in case")
            elif IMPORTED.fullmatch(folded):
                causes.append(f"{name} is a name of iso_c_binding")
            elif folded in map(size_name, sizes):
                causes.append(f"{name} is also the name of one of its arguments")
            owners.setdefault(folded, name)
        if causes:
            problems.append(f"{place}: in Fortran, {causes[0]}; rename the {noun}")
    if problems:
        raise InputError("\n".join(problems))
