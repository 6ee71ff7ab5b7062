"""Count the instructions that a program runs between its calls of mark, outside main."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

_WASM_INSTRUCTION = re.compile(r"\t[a-z]")
_WASM_STRUCTURE = re.compile(r"\t(block|loop|end_\w+)\b")
_WASM_JUMP = re.compile(r"\t(br|br_if|br_table|return|unreachable)\b")
_X86_VECTOR = re.compile(r"\t(\{vex\} )?[vk]\w+(\t|$)")
_X86_PARKING = re.compile(r"\tvmov[dq]\t(%\w+), (%\w+)$")


def under_qemu(runner: Sequence[str], program: Path) -> list[int]:
    """qemu logs the instructions of each block as it translates it, and then each run of it."""
    command = [runner[0], "-d", "op,exec,nochain", *runner[1:], str(program)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace"
    ) as qemu:
        assert qemu.stderr
        counts = list(_between_marks(qemu.stderr))
    if qemu.returncode:
        raise SystemExit(f"{program} ended with status {qemu.returncode}")
    return counts[1:]


def _between_marks(log: Iterable[str]) -> Iterator[int]:
    sizes: dict[str, int] = {}
    translated = total = 0
    for line in log:
        if line.startswith("Trace"):
            if translated:
                sizes[line], translated = translated, 0
            if line.endswith(" mark\n"):
                yield total
                total = 0
            elif not line.endswith(" main\n"):
                total += sizes[line]
        elif line.startswith(" ---- "):
            translated += 1


def under_node(runner: Sequence[str], program: Path) -> list[int]:
    """For a program from `self_counting` assembly, whose marks print the running total."""
    done = subprocess.run([*runner, str(program)], capture_output=True, text=True, check=True)
    return [after - before for before, after in pairwise(map(int, done.stdout.split()))]


def self_counting(assembly: str) -> str:
    """WebAssembly in which each straight run first adds its length to the variable `executed`.

    The markers of blocks and loops are not counted, and nor are the moves of locals and the
    constants, since an engine turns those into operands.
    """
    lines: list[str] = []
    run: list[str] = []

    def end_run() -> None:
        free = ("\tlocal.", "\ti32.const", "\ti64.const")
        if length := sum(not line.startswith(free) for line in run):
            lines.extend(["\ti32.const 0", "\ti32.const 0", "\ti32.load executed"])
            lines.extend([f"\ti32.const {length}", "\ti32.add", "\ti32.store executed"])
        lines.extend(run)
        run.clear()

    for line in assembly.splitlines():
        if _WASM_INSTRUCTION.match(line) and not _WASM_STRUCTURE.match(line):
            run.append(line)
            if _WASM_JUMP.match(line):
                end_run()
        else:
            end_run()
            lines.append(line)
    return "\n".join([*lines, ""])


def without_vectors(assembly: str) -> str:
    """x86 assembly with a nop for each vector instruction, so that qemu can run AVX-512.

    No branch of a product depends on its operands' values, so it takes the same path. Moves that
    park an integer in a vector register park it in memory instead.
    """

    def place(register: str) -> str:
        number = register.removeprefix("%xmm")
        return f"parked+{8 * int(number)}(%rip)" if number.isdigit() else register

    def stand_in(line: str) -> str:
        if (move := _X86_PARKING.match(line)) and line.count("%xmm") == 1:
            return f"\tmov {place(move[1])}, {place(move[2])}"
        return "\tnop" if _X86_VECTOR.match(line) else line

    return "\n".join([".lcomm parked, 256", *map(stand_in, assembly.splitlines()), ""])
