"""Build each round of the kernels' trials side by side, and time them against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from einsmith.api.catalogue import catalogue
from einsmith.api.library import PlannedLibrary
from einsmith.build.anywhere import on_this_cpu
from einsmith.build.benchmark import run_program
from einsmith.build.compile import check_tools, compile_units
from einsmith.build.descent import Descent, Effort
from einsmith.build.library import thread_flags
from einsmith.build.lock import locked
from einsmith.build.progress import Progress, note
from einsmith.build.publish import work_folder
from einsmith.build.testing_tools import link
from einsmith.build.toolchain import Toolchain
from einsmith.emit import library as emitted
from einsmith.errors import EinsmithError, InputError
from einsmith.harness.emit.bench import peak_unit, table_unit, timer_unit
from einsmith.harness.layout import size_slots
from einsmith.harness.timed import Timed
from einsmith.plan.extensions import extension
from einsmith.plan.library import of_functions
from einsmith.plan.planner import Function, Planner
from einsmith.plan.trials import Trials
from einsmith.read.library import Library, Row
from einsmith.targets import Target

MOST_PLANS = 32
# So that where a small trial happens to lie does not decide how fast it is.
_ALIGNED = "-falign-functions=64"


def running_target(wanted: Sequence[Target], toolchain: Toolchain) -> Target:
    """The best of `wanted` that this CPU runs."""
    runnable = on_this_cpu(wanted, toolchain)
    if not runnable:
        raise InputError(f"this CPU does not run {', '.join(t.label for t in wanted)}")
    return runnable[-1]


def owners(
    library: Library, kernels: Sequence[Timed], target: Target, wanted: Sequence[Target]
) -> dict[Target, list[Timed]]:
    """The kernels by the level whose function runs on `target`: its own, or one that it extends.
    The lowest level comes first."""
    if not (extends := extension(target, wanted)):
        return {target: list(kernels)}
    planner = Planner.of(target, replace(library, tuned={}))
    own = {kernel.name for kernel in extends.own(library, library.kernels, planner)}
    borrowed = [one for one in kernels if one.kernel.name not in own]
    kept = [one for one in kernels if one.kernel.name in own]
    return {**owners(library, borrowed, extends.base, wanted), target: kept}


def tune(
    library: Library,
    kernels: Sequence[Timed],
    target: Target,
    toolchain: Toolchain,
    out: Path,
    effort: Effort,
) -> Iterator[tuple[Timed, Descent]]:
    """Each kernel that has more than one schedule, as its descent ends."""
    check_tools(toolchain)
    planner = Planner.of(target, replace(library, tuned={}))
    cached = planner.machine.cpu.l1_bytes // 2  # operands of so many bytes need no cache blocks
    going = [
        (one, Descent(Trials(planner, one.kernel, _arguments(one)), effort, one.bytes > cached))
        for one in kernels
    ]
    work = work_folder(out, f"{library.name}-tune")
    while going:
        with Progress(library.name, "planning"):
            rounds = [(one, descent, descent.entrants()) for one, descent in going]
        yield from ((one, x) for one, x, entrants in rounds if x.rounds and not entrants)
        if not (rounds := [x for x in rounds if x[2]]):
            return
        going = [(one, descent) for one, descent, _ in rounds]
        timed = [one for one, _ in going]
        rivals = [[x.trial.function for x in entrants] for *_, entrants in rounds]
        with locked(work):
            program = _program(library, timed, rivals, target, toolchain, work)
            timings = list(run_program(program, timed, peaks=False))
        for timing, (one, descent, entrants) in zip(timings, rounds, strict=True):
            if not timing.agrees:
                raise EinsmithError(f"schedules of {one.kernel.name} disagree; run einsmith test")
            if timing.status:
                note(f"{one.kernel.name} is {timing.failure}")
                going = [x for x in going if x[0] is not one]
            else:
                descent.learn(entrants, timing.forms)


def _arguments(one: Timed) -> dict[str, int]:
    """The run-time sizes and strides, by their variables in the kernel's steps."""
    kernel = one.kernel
    values = dict(zip(size_slots(kernel), one.case, strict=True))
    strides = ((operand.name, stride.axis) for operand, stride in kernel.stride_arguments)
    sizes = {f"n_{x}": values[x] for x in kernel.size_arguments}
    return sizes | {f"s{axis}_{name}": values[name, axis] for name, axis in strides}


def _program(
    library: Library,
    timed: Sequence[Timed],
    rivals: Sequence[Sequence[Function]],
    target: Target,
    toolchain: Toolchain,
    work: Path,
) -> Path:
    """The program that times each kernel's `rivals`, which become the rows of a library."""
    named = [
        [replace(x, kernel=replace(x.kernel, name=f"k{number}_{n}")) for n, x in enumerate(group)]
        for number, group in enumerate(rivals)
    ]
    functions, name = [function for group in named for function in group], library.name
    rows = tuple(Row(function.kernel, (), "") for function in functions)
    field = replace(library, rows=rows, dispatch=None, blas=(), programs=())
    planned = PlannedLibrary(
        field, of_functions(field, target, functions), (), catalogue(field), ()
    )
    units = [x for x in emitted.units(planned) if not x.name.startswith(f"{name}_check")]
    kernels = [[function.kernel for function in group] for group in named]
    units += [timer_unit(name), peak_unit(name), table_unit(name, timed, kernels)]
    threads = thread_flags(field, toolchain)
    aligned = [_ALIGNED] * ("__GNUC__" in toolchain.macros)
    objects = compile_units(units, toolchain, work / name, [*threads, *aligned])
    link(toolchain, objects, work / "tune", threads)
    return work.absolute() / "tune"
