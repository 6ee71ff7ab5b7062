"""Build a library's benchmark program and run it."""

import contextlib
import platform
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from einsmith.build.compile import check_tools, compile_units
from einsmith.build.library import thread_flags
from einsmith.build.lock import locked
from einsmith.build.pipeline import units as library_units
from einsmith.build.progress import Progress
from einsmith.build.publish import work_folder
from einsmith.build.testing_tools import link, native_flags
from einsmith.build.toolchain import Toolchain
from einsmith.errors import EinsmithError
from einsmith.harness.emit.bench import native_units, table_unit, timer_unit
from einsmith.harness.timed import Timed
from einsmith.read.library import Library
from einsmith.targets import Target

_ERRORS = {
    7: "ES_ERROR_INDEX",
    8: "ES_ERROR_MEMORY",
    9: "ES_ERROR_SINGULAR",
    10: "ES_ERROR_REQUIRE",
}


@dataclass(frozen=True)
class Machine:
    level: int  # that the kernels run at
    peaks: dict[int, dict[int, float]]  # flops a second, by threads and then by bytes in a float


@dataclass(frozen=True)
class Timing:
    timed: Timed
    machine: Machine
    forms: tuple[float, ...]  # the seconds of the kernel, then of what it is timed beside
    agrees: bool  # whether those gave the kernel's answer, where they do the whole job
    status: int = 0  # if this is an error, the kernel was not timed and `forms` is empty

    @property
    def failure(self) -> str:
        """Why it was not timed."""
        error = _ERRORS.get(self.status, f"the error {self.status}")
        return f"not timed: it returns {error} on all the data that were drawn at these sizes"

    @property
    def seconds(self) -> float:
        return self.forms[0]

    @property
    def loop_seconds(self) -> float:
        """Those of the faster plain loop, scaled up to the whole job."""
        return min(self.forms[1:]) / self.timed.loop_share


def loop_flags(toolchain: Toolchain) -> tuple[str, ...]:
    return ("-O3", *native_flags(toolchain))


def build_program(
    library: Library,
    kernels: Sequence[Timed],
    targets: Sequence[Target],
    toolchain: Toolchain,
    out: Path,
) -> Path:
    check_tools(toolchain)
    name, threads = library.name, thread_flags(library, toolchain)
    work = work_folder(out, f"{name}-bench")
    with Progress(name, "planning"):
        units = [*library_units(library, targets), timer_unit(name), table_unit(name, kernels)]
    plain = (*loop_flags(toolchain), "-fwrapv", "-ffp-contract=fast")
    with locked(work):
        objects = compile_units(units, toolchain, work / f"{name}-library", threads)
        objects += compile_units(native_units(name, kernels), toolchain, work / "loops", plain)
        link(toolchain, objects, work / "bench", [*threads, "-lm"])
    return work.absolute() / "bench"


def run_program(program: Path, kernels: Sequence[Timed], peaks: bool = True) -> Iterator[Timing]:
    """Each kernel's timing, as it is taken. With `peaks`, the machine's are measured first."""
    level, rates, done = 0, {}, 0
    with subprocess.Popen(
        [str(program), *["--no-peaks"] * (not peaks)], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                match line.split():
                    case ["level", number]:
                        level = int(number)
                    case ["peak", threads, single, double]:
                        rates[int(threads)] = {4: float(single), 8: float(double)}
                    case ["time", _, agrees, *seconds]:
                        forms = tuple(map(float, seconds))
                        yield Timing(kernels[done], Machine(level, rates), forms, agrees == "1")
                        done += 1
                    case ["fails", _, error]:
                        yield Timing(kernels[done], Machine(level, rates), (), True, int(error))
                        done += 1
        except BaseException:
            process.kill()
            raise
    if done < len(kernels):
        status = process.returncode
        how = f"signal {-status}" if status < 0 else f"status {status}"
        raise EinsmithError(f"the benchmark ended with {how} at {kernels[done].kernel.name}")


def cpu_name() -> str:
    with contextlib.suppress(OSError):
        facts = Path("/proc/cpuinfo").read_text(encoding="utf-8", errors="replace")
        if name := re.search(r"^(?:model name|Model|cpu)\s*: (.+)$", facts, re.MULTILINE):
            return " ".join(name[1].split())
    return platform.processor() or platform.machine()
