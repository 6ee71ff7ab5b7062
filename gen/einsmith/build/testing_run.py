"""Run a test program and read its verdicts, the lines that templates/test/isolate.c prints."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from einsmith.build.ninja import usable_cores
from einsmith.build.progress import Progress
from einsmith.errors import InputError

_VERDICT = re.compile(r"esv (PASS|FAIL|SKIP) (\S+) (\S+) ?(.*)")
_MOST_LINES = 40  # of what a sanitizer or a runner says
ENVIRONMENT = {
    "OMP_WAIT_POLICY": "passive",  # the tests use more threads than there may be cores
    "ASAN_OPTIONS": "detect_leaks=0",  # the core counts the kernels' blocks itself
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "winedbg.exe=d;mscoree=d;mshtml=d",  # a crash must not wait for a click
}


@dataclass(frozen=True)
class Result:
    outcome: str  # "PASS", "FAIL" or "SKIP"
    kernel: str
    level: str
    why: str = ""


@dataclass
class _Share:
    """One process, which tests every n-th kernel."""

    process: subprocess.Popen[str]
    lines: list[str] = field(default_factory=list)


def run_program(
    program: Path, runner: Sequence[str], kernels: int, local: bool, most: int | None = None
) -> list[Result]:
    """Every verdict, and a failure if the program did not finish. Its output goes to a log.

    A `local` program runs once on each core, or `most` times. One that runs once has no arguments.
    """
    count = min(usable_cores(), most or kernels) if local else 1
    shares: list[_Share] = []
    begun: list[str] = []

    def read(share: _Share) -> None:
        assert share.process.stdout
        for line in share.process.stdout:
            share.lines.append(line.rstrip())
            if line.startswith("esv BEGIN "):
                begun.append(line.split()[-1])
                progress.state = f"kernel {len(begun)} of {kernels}, {begun[-1]}"
        share.process.stdout.close()
        share.process.wait()

    with Progress(program.name, "starting") as progress, ThreadPoolExecutor(count) as pool:
        try:
            for number in range(count):
                arguments = ["--share", str(number), str(count)] if count > 1 else []
                shares.append(_Share(_start([*runner, str(program.absolute()), *arguments], local)))
            list(pool.map(read, shares))
        finally:
            for share in shares:
                _stop(share.process, local)
    log = "".join(f"{line}\n" for share in shares for line in share.lines)
    program.with_name(f"{program.name}.log").write_text(log, encoding="utf-8")
    return [result for share in shares for result in _results(share, program)]


def _start(command: Sequence[str], local: bool) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command,
            env=ENVIRONMENT | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            # So that its children can be stopped with it. A user's runner may need the terminal.
            process_group=0 if local else None,
        )
    except OSError as error:
        raise InputError(f"cannot run {shlex.join(command)}: {error.strerror}") from error


def _stop(process: subprocess.Popen[str], local: bool) -> None:
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            (os.killpg if local else os.kill)(process.pid, signal.SIGKILL)


def _results(share: _Share, program: Path) -> list[Result]:
    results: list[Result] = []
    kernel, ended = "", False
    said: list[str] = []  # while this kernel ran
    for line in share.lines:
        if line.startswith("esv BEGIN "):
            kernel, said = line.split()[-1], []
        elif line == "esv END":
            ended = True
        elif verdict := _VERDICT.fullmatch(line):
            outcome, name, level, why = verdict.groups()
            if outcome == "FAIL" and said:
                why, said = why + _quoted(said), []
            results.append(Result(outcome, name, level, why))
        elif line and not line.startswith(("[ ", "[=", "ERROR: ")):  # cmocka's own
            said.append(line)
    status = share.process.returncode
    if not ended or (status and all(result.outcome != "FAIL" for result in results)):
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        why = f"{program.name} {how}{'' if ended else ' before the end of its tests'}"
        results.append(Result("FAIL", kernel or "(no kernel)", "all", why + _quoted(said)))
    return results


def _quoted(lines: Sequence[str]) -> str:
    return "".join(f"\n    {line}" for line in lines[:_MOST_LINES])
