"""A library's programs, for templates/program.m4."""

from collections.abc import Iterator, Mapping

from einsmith.api.arena import arena
from einsmith.emit import data
from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.numbers import bare, literal
from einsmith.emit.signature import parameter, public_name
from einsmith.model.dtypes import Scalar
from einsmith.model.operand import Operand
from einsmith.model.program import Buffer, Program
from einsmith.plan.constants.layouts import everything
from einsmith.plan.ir.problem import Entries, View
from einsmith.plan.ir.steps import Constant
from einsmith.read.library import Library


def declarations(library: Library, stacks: Mapping[str, int]) -> Iterator[Call]:
    """For the header. `stacks` has each program's bytes of stack."""
    for program in library.programs:
        operands, stack = ", ".join(map(str, program.parameters)), stacks[program.name]
        yield from _signature(program)
        yield call(
            "DECLARE_PROGRAM", *_names(library, program), operands, arena(program).bytes, stack
        )


def arrays(library: Library) -> list[data.Spelling]:
    return data.shared(map(_constants, library.programs))


def units(library: Library) -> list[Unit]:
    if not library.programs:
        return []
    calls = [call("BEGIN_PROGRAMS"), *map(data.declaration, arrays(library))]
    for program in library.programs:
        calls += _functions(library, program)
    calls.append(call("END_PROGRAMS"))
    return [unit(f"{library.name}_programs.c", library.name, ["program.m4"], calls)]


def _names(library: Library, program: Program) -> tuple[str, ...]:
    """Those of its two functions, and of the macro that is its arena's size."""
    own, given = (f"{library.name}_{name}" for name in program.entries)
    return own, given, f"{own.upper()}_ARENA_BYTES"


def _signature(program: Program) -> list[Call]:
    takes = (call(f"TAKES_{x.role.upper()}", parameter(x), x.dtype) for x in program.parameters)
    return [call("SIGNATURE"), *takes]


def _constants(program: Program) -> tuple[Constant, ...]:
    found = []
    for buffer in program.buffers("constant"):
        assert buffer.known
        view = View(parameter(buffer), buffer.dtype, {}, entries=Entries(buffer.known, {}))
        found.append(Constant(view.pointer, everything(view).data()))
    return tuple(found)


def _functions(library: Library, program: Program) -> Iterator[Call]:
    own, given, size = _names(library, program)
    places, named = arena(program), {x.name for step in program.calls for x in step.buffers}
    inside = program.buffers("arena")
    yield from (*_signature(program), call("BEGIN_PROGRAM", given))
    yield from (call("UNUSED", parameter(x)) for x in program.parameters if x.name not in named)
    yield call("USE_ARENA", places.alignment if places.bytes else 1) if inside else call("NO_ARENA")
    for buffer in inside:
        offset = places.offsets[buffer.name]
        yield call("IN_ARENA", parameter(buffer), buffer.dtype, offset, buffer.bytes)
    yield from map(data.pointer, _constants(program))
    reuses = len({buffer.dtype for buffer in inside if buffer.dtype.size > 1}) > 1
    yield call("BLANK")
    for step in program.calls:
        passed = map(_argument, step.kernel.parameters, step.operands)
        macro = "CALL_OR_FAIL" if step.kernel.returns_status else "CALL"
        yield call(macro, public_name(library.name, step.kernel), [*passed, *step.numbers])
        yield from [call("TYPES_MAY_CHANGE")] * reuses
    yield call("END_PROGRAM", own, given, size, places.bytes > 0)


def _argument(operand: Operand, passed: Buffer | Scalar) -> str:
    if not isinstance(passed, Buffer):
        return literal(passed, operand.dtype)
    by_value = operand.role == "scalar" and passed.role != "scalar"
    return bare("INDEX_ELEMENT", parameter(passed), 0) if by_value else parameter(passed)
