"""Say what each kernel computes, which schedule it gets on each target, and why.

The cycles are the cost model's estimate, with a run-time size taken as 200. The stack is the
bound that the header states, and then what the compiler reports. That and the size of the code
are measured with CC and CFLAGS, or with a target's own cross compiler.
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from einsmith import m4
from einsmith.api.arena import Arena, arena
from einsmith.build import pipeline
from einsmith.build.choice import by_name, default_targets, named_targets
from einsmith.build.code_size import Measures, measure
from einsmith.build.progress import note
from einsmith.build.testing_sites import toolchain_for
from einsmith.build.testing_tools import select
from einsmith.build.toolchain import Toolchain
from einsmith.cli import explain_programs
from einsmith.cli.options import TABLE_HELP, add_cpu_model, add_target, cpu_model_of, vet
from einsmith.emit.functions import Writer
from einsmith.emit.signature import (
    forms,
    general_name,
    part_names,
    public_name,
    rest_name,
    threaded_name,
)
from einsmith.harness.timed import timed
from einsmith.model import even_odd
from einsmith.model.kernel import Kernel
from einsmith.model.program import Program
from einsmith.plan.extensions import worthwhile
from einsmith.plan.ir import dump
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, borrowing_of, routines
from einsmith.plan.lower.summary import summary
from einsmith.plan.machine import heuristics
from einsmith.plan.planner import Function, Planner
from einsmith.read.library import Library
from einsmith.rules.classes import classify
from einsmith.targets import Target

RUNNERS_UP = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help=TABLE_HELP)
    parser.add_argument(
        "kernel",
        nargs="?",
        metavar="KERNEL",
        help="just this kernel or program, named without the library's prefix; may hold * and ?",
    )
    parser.add_argument(
        "--dump",
        action="store_true",
        help="print each stage instead: formula, problems, schedule, steps and m4 calls",
    )
    add_target(parser)
    add_cpu_model(parser)


def run(options: argparse.Namespace) -> int:
    whole = pipeline.read(options.table, options.cpu_model)
    name = options.kernel
    if name and name not in whole.by_name:
        name = name.removeprefix(f"{whole.name}_")
    programs = [p for p in whole.programs if fnmatchcase(p.name, name or "*")]
    arenas = _arenas(whole, programs, options.target)
    lines = (explain_programs.describe(whole.name, p, arenas[p.name]) for p in programs)
    described = ["\n".join(own) + "\n\n" for own in lines]
    if name and programs and not any(fnmatchcase(kernel, name) for kernel in whole.by_name):
        print("".join(described), end="")
        return 0
    library, kernels = select(whole, [name] if name else [], "KERNEL")
    toolchain = Toolchain.from_environment()
    vet(whole, toolchain.pointer_bits)
    targets = named_targets(library, options.target, toolchain) or default_targets(toolchain)
    targets = worthwhile(library, targets, by_name(library, options.target, toolchain))
    if options.dump:
        for target, kernel in product(targets, kernels):
            print("\n".join(_stages(library, kernel, target)), end="\n\n")
        return 0
    builders = {t: own for t in targets if (own := toolchain_for(t, toolchain))}
    shown = {kernel.name for kernel in kernels}
    rows = tuple(
        row
        if row.kernel.name in shown
        else replace(row, members=tuple(m for m in row.members if m.name in shown))
        for row in library.rows
    )
    sizes = {
        target: measure(replace(library, rows=rows), target, own)
        for target, own in builders.items()
        if kernels
    }
    fits = {name: own for made in sizes.values() for name, own in made.library.fits.items()}
    planners = [Planner.of(target, replace(library, fits=fits)) for target in reversed(targets)]
    for kernel in kernels:
        print("\n".join(_describe(library, kernel, planners, sizes)), end="\n\n")
    print("".join(described), end="")
    if whole.dispatch and not name:
        dtypes = " ".join(map(str, whole.dispatch.dtypes))
        print(f"[dispatch] {', '.join(whole.dispatch.ops)} on {dtypes}")
    if whole.blas and not name:
        print(f"[library] blas: gemm and gemv in the precisions {', '.join(whole.blas)}")
    return 0


def _arenas(
    library: Library, programs: Sequence[Program], wanted: Sequence[str]
) -> dict[str, Arena]:
    """By program. The kernels are planned only if one must be lent scratch."""
    if not any(call.kernel.needs_scratch for program in programs for call in program.calls):
        return {program.name: arena(program) for program in programs}
    toolchain = Toolchain.from_environment()
    targets = named_targets(library, wanted, toolchain) or default_targets(toolchain)
    return {x.program.name: x.arena for x in pipeline.plan(library, targets).programs}


def _describe(
    library: Library,
    kernel: Kernel,
    planners: Sequence[Planner],
    sizes: Mapping[Target, Measures],
) -> list[str]:
    ranked = [planner.candidates(kernel) for planner in planners]
    lines = _heading(library, kernel, ranked[0][0])
    lines.append(f"  cpu     {cpu_model_of(library, [x.machine.target for x in planners])}")
    written = _by_target(kernel)
    for planner, (chosen, *others) in zip(planners, ranked, strict=True):
        target = planner.machine.target
        function = Function.of(kernel, chosen)
        for message in planner.notes(kernel, chosen):
            note(message)
        first, *then = shown = list(dump.outline(chosen, written))
        lines += [f"  {target.label:7} {first}", *(f"{'':10}{part}" for part in then)]
        reason = _reason(planner, kernel, chosen, len(others) + 1)
        lines.append(f"{'':10}why: {reason}, at about {chosen.cycles:,.0f} cycles")
        for other in others[:RUNNERS_UP]:
            own = "; ".join(x.strip() for x in dump.outline(other, written) if x not in shown)
            lines.append(f"{'':12}not {own or dump.one_line(other)}: {other.cycles:,.0f}")
        code = _code(library.name, kernel, target, function.body, sizes)
        measured = sizes[target].stack[kernel.name] if target in sizes else 0
        stack = f"at most {max(function.stack_bytes, measured):,} bytes"
        stack += f", measured {measured:,}" if measured else ""
        lines.append(f"{'':10}stack: {stack}; code: {code}")
        lines += (f"{'':10}arena: {x}" for x in _arena(function))
    return lines


def _arena(function: Function) -> Iterator[str]:
    if borrowing := borrowing_of(function.body):
        size = borrowing.bytes(dict.fromkeys(function.kernel.size_arguments, TYPICAL_EXTENT))
        flops = summary(function.kernel, function.schedule).without_arena.flops
        unaided = "ES_ERROR_MEMORY" if borrowing.fallback is None else f"{flops:,} flops"
        yield f"{size:,} bytes{', or from malloc' * borrowing.heap}; with none, {unaided}"


def _by_target(kernel: Kernel) -> dict[str, str]:
    """The statements as the user wrote them, by the operand that they write. With loops, those no
    longer match the stages."""
    found: dict[str, str] = {}
    for line in () if kernel.formula.has_loops else kernel.formula.lines:
        name = line.partition("[")[0].split()[-1]
        found[name] = found.get(name, "") + line + "\n"
    return found


def _stages(library: Library, kernel: Kernel, target: Target) -> Iterator[str]:
    function = Planner.of(target, library).function(kernel)
    stages: dict[str, Iterable[str]] = {
        "formula": kernel.formula.lines,
        "statements, in their order of contraction": summary(kernel, function.schedule).lines,
        "problems": dump.problems(function.schedule),
        "schedule": dump.outline(function.schedule),
        "steps": dump.steps(function.body),
        "m4 calls": map(m4.restored, Writer(library.name, target).kernel(function)),
    }
    for title, lines in stages.items():
        yield f"== {public_name(library.name, kernel)} on {target.label}: {title}"
        yield from lines


def _reason(planner: Planner, kernel: Kernel, chosen: Schedule, count: int) -> str:
    if kernel.name in planner.fits:
        return "the cheapest that comes nearest to max_stack with this compiler"
    if chosen.tuned:
        return "the fastest that einsmith tune timed"
    return f"the cheapest of {count} schedules" if count > 1 else "the one schedule for such sizes"


def _code(
    library: str,
    kernel: Kernel,
    target: Target,
    body: Block,
    sizes: Mapping[Target, Measures],
) -> str:
    if target not in sizes:
        return "not built by this compiler"
    if not any(sizes[target].code.values()):
        return "not measured, since nm gives no sizes for these objects"
    # On its own, a target's function has the public name.
    writer = Writer(library, target)
    parts = [public_name(library, kernel, form) for form in forms(kernel) if form != "lookup"]
    parts += [rest_name(library, kernel, target), *part_names(library, kernel, target)]
    parts += [threaded_name(library, kernel, target), general_name(library, kernel, target)]
    own = sum(sizes[target].code.get(name, 0) for name in parts)
    names = map(writer.routine_name, routines([body]))
    shared = sum(sizes[target].code.get(name, 0) for name in names)
    return f"{own:,} bytes" + f", and {shared:,} shared with other kernels" * bool(shared)


def _heading(library: Library, kernel: Kernel, schedule: Schedule) -> list[str]:
    """What is the same on every target, and the order and counts of the best one's schedule."""
    plain, (steps, needed, count, _) = kernel.as_contraction, summary(kernel, schedule)
    types = ", ".join(f"{x.name}: {x.dtype}" for x in kernel.operands)
    classes: Sequence[str] = ()
    if plain:
        classes = classify([access.indices for access in plain.inputs], plain.target.indices)
        how = plain.arithmetic
        types = f"{', '.join(map(str, plain.dtypes))} -> {how.result}, reduced in {how.accumulator}"
    extents = (f"{x} = {'?' if size.follows == x else size}" for x, size in kernel.sizes.items())
    given = dict.fromkeys(kernel.size_arguments, TYPICAL_EXTENT)
    assumed = assumed_sizes = f" with {', '.join(given)} = {TYPICAL_EXTENT}" if given else ""
    simple = plain and kernel.is_dense and len(plain.inputs) <= 2
    flops = timed(kernel, given).operations if simple else count.flops
    repeats = count.flops >= heuristics.NOTED_REPETITION * needed.flops > 0
    assumed += f", of which {count.flops - needed.flops:,} repeat work" * repeats
    return [
        f"{public_name(library.name, kernel)}: {kernel.formula}",
        f"  class   {', '.join(classes) or 'none'}",
        f"  types   {types}",
        f"  sizes   {', '.join(extents) or 'none'}",
        *(f"  {'' if n else 'order':8}{step}" for n, step in enumerate(() if simple else steps)),
        f"  flops   {flops:,}{assumed}",
        f"  counts  {count.multiplications:,} multiplications, {count.others:,} other operations",
        *(f"  hint    {x}" for x in _even_odd_hints(kernel, assumed_sizes)),
    ]


def _even_odd_hints(kernel: Kernel, assumed_sizes: str) -> Iterator[str]:
    """A line for each constant that `even_odd` could name, to save multiplications."""
    for operand in filter(even_odd.is_constant_matrix, kernel.operands):
        name = operand.name
        if operand.parity or not even_odd.is_contracted(name, kernel.formula):
            continue
        if parity := even_odd.parity_of(operand):
            split = (replace(x, parity=parity) if x is operand else x for x in kernel.operands)
            before, after = (
                summary(x).needed.multiplications
                for x in (kernel, replace(kernel, operands=tuple(split)))
            )
            if after < before:
                yield (
                    f'even_odd = ["{name}"] would save {before - after:,} of {before:,} '
                    f"multiplications{assumed_sizes}"
                )
