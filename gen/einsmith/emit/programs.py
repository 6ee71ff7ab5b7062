"""A library's programs, for templates/program.m4."""

from collections.abc import Iterator, Mapping

from einsmith.api.arena import scratch_name
from einsmith.api.library import PlannedLibrary, PlannedProgram
from einsmith.emit import data
from einsmith.emit.calls import Call, Unit, call, unit
from einsmith.emit.numbers import bare, literal
from einsmith.emit.signature import parameter, public_name
from einsmith.model.dtypes import Scalar
from einsmith.model.operand import Operand
from einsmith.model.program import Buffer, Program
from einsmith.plan.ir.steps import Constant
from einsmith.read.library import Library


def declarations(planned: PlannedLibrary, stacks: Mapping[str, int]) -> Iterator[Call]:
    """For the header. `stacks` has each program's bytes of stack."""
    for program, arena, _ in planned.programs:
        names, operands = _names(planned.library, program), ", ".join(map(str, program.parameters))
        yield from _signature(program)
        yield call("DECLARE_PROGRAM", *names, operands, arena.bytes, stacks[program.name])


def arrays(planned: PlannedLibrary) -> list[data.Spelling]:
    """The read-only data that the library must define for its programs."""
    return data.shared(map(_constants, planned.programs))


def units(planned: PlannedLibrary) -> list[Unit]:
    if not planned.programs:
        return []
    library = planned.library
    calls = [call("BEGIN_PROGRAMS"), *map(data.declaration, arrays(planned))]
    for program in planned.programs:
        calls += _functions(library, program)
    calls.append(call("END_PROGRAMS"))
    return [unit(f"{library.name}_programs.c", library.name, ["program.m4"], calls)]


def _names(library: Library, program: Program) -> tuple[str, ...]:
    """The C names of its function, of the one that is given an arena, and of the arena's size."""
    own, given = (f"{library.name}_{name}" for name in program.entries)
    return own, given, f"{own.upper()}_ARENA_BYTES"


def _signature(program: Program) -> list[Call]:
    takes = (call(f"TAKES_{x.role.upper()}", parameter(x), x.dtype) for x in program.parameters)
    return [call("SIGNATURE"), *takes]


def _constants(planned: PlannedProgram) -> tuple[Constant, ...]:
    return tuple(Constant(parameter(buffer), array) for buffer, array in planned.constants)


def _functions(library: Library, planned: PlannedProgram) -> Iterator[Call]:
    program, arena, _ = planned
    own, given, size = _names(library, program)
    named = {x.name for step in program.calls for x in step.buffers}
    inside = program.buffers("arena")
    yield from (*_signature(program), call("BEGIN_PROGRAM", given))
    yield from (call("UNUSED", parameter(x)) for x in program.parameters if x.name not in named)
    yield (
        call("USE_ARENA", arena.alignment if arena.bytes else 1)
        if arena.lives
        else call("NO_ARENA")
    )
    for buffer in inside:
        offset = arena.offsets[buffer.name]
        yield call("IN_ARENA", parameter(buffer), buffer.dtype, offset, buffer.bytes)
    yield from map(data.pointer, _constants(planned))
    reuses = len({buffer.dtype for buffer in inside if buffer.dtype.size > 1}) > 1
    reuses |= len(arena.lives) > len(inside)
    yield call("BLANK")
    for number, step in enumerate(program.calls):
        passed = map(_argument, step.kernel.parameters, step.operands)
        macro = "CALL_OR_FAIL" if step.kernel.returns_status else "CALL"
        if (scratch := scratch_name(number)) in arena.lives:
            name = public_name(library.name, step.kernel, "context")
            yield from (
                call("SCOPE"),
                call("LEND", arena.offsets[scratch], arena.lives[scratch].size),
            )
            yield from (call(macro, name, [call("LENT"), *passed, *step.numbers]), call("CLOSE"))
        else:
            yield call(macro, public_name(library.name, step.kernel), [*passed, *step.numbers])
        yield from [call("TYPES_MAY_CHANGE")] * reuses
    yield call("END_PROGRAM", own, given, size, arena.bytes > 0)


def _argument(operand: Operand, passed: Buffer | Scalar) -> str:
    if not isinstance(passed, Buffer):
        return literal(passed, operand.dtype)
    by_value = operand.role == "scalar" and passed.role != "scalar"
    return bare("INDEX_ELEMENT", parameter(passed), 0) if by_value else parameter(passed)
