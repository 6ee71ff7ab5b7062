"""What `einsmith explain` says of a program: its calls, and where its buffers lie."""

from einsmith.api.arena import Arena, scratch_name
from einsmith.model.program import Buffer, KernelCall, Program


def describe(library: str, program: Program, places: Arena) -> list[str]:
    lines = [f"{library}_{program.name}: a program of {', '.join(map(str, program.parameters))}"]
    for number, call in enumerate(program.calls, 1):
        lines.append(f"  {'calls' if number == 1 else '':7} {number}. {_written(call)}")
    lines.append(f"  arena   {places.bytes:,} bytes, for a peak of {places.peak:,} live bytes")
    for buffer in program.buffers("arena"):
        life = places.lives[buffer.name]
        lines.append(
            f"{'':10}{buffer}, {life.size:,} bytes at {places.offsets[buffer.name]:,}, "
            f"from call {life.first + 1} to {life.last + 1}"
        )
    for name in (x for n in range(len(program.calls)) if (x := scratch_name(n)) in places.lives):
        lines.append(
            f"{'':10}{name}, {places.lives[name].size:,} bytes at {places.offsets[name]:,}"
        )
    return lines


def _written(call: KernelCall) -> str:
    passed = (x.name if isinstance(x, Buffer) else str(x) for x in (*call.operands, *call.numbers))
    return f"{call.kernel.name}({', '.join(passed)})"
