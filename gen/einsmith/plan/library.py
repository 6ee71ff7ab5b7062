"""The planned library: every function on every target, as a value for `emit` to print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from einsmith import targets
from einsmith.model.formula import Position
from einsmith.model.kernel import Kernel, Options
from einsmith.plan.budgets import stack
from einsmith.plan.extensions import extension
from einsmith.plan.ir.sharing import SharedRoutines
from einsmith.plan.ir.steps import Block, Constant, Routine, routines, walk
from einsmith.plan.lower import trees
from einsmith.plan.machine import heuristics
from einsmith.plan.planner import Function, Planner, capped
from einsmith.read.library import Library
from einsmith.targets import Target


class Twin(NamedTuple):
    """A kernel that only calls another, since it is the same in all but name."""

    kernel: Kernel
    original: Kernel


@dataclass(frozen=True)
class Level:
    """A library's kernels on one target."""

    definitions: Sequence[Function | Twin]
    routines: Sequence[tuple[Routine, Options]]  # that those call, callees first
    functions: Mapping[str, Function]  # by name, for the public kernels
    hidden_stack: int  # the most bytes that a hidden kernel takes
    base: Target | None = None  # the level that it extends
    borrowed: Sequence[tuple[Kernel, Target]] = ()  # kernels whose function is a lower level's
    notes: Sequence[str] = ()  # on the tuning that it could not use


@dataclass(frozen=True)
class Stacks:
    """The most bytes of stack that the calls of a library take, on any of its targets."""

    kernels: Mapping[str, int]
    programs: Mapping[str, int]  # without their arenas
    deepest: int  # of all kernels, with those that only the run-time API and BLAS call

    def at_least(self, other: Stacks) -> Stacks:
        return Stacks(
            {name: max(n, other.kernels.get(name, 0)) for name, n in self.kernels.items()},
            {name: max(n, other.programs.get(name, 0)) for name, n in self.programs.items()},
            max(self.deepest, other.deepest),
        )

    def plus(self, extra: int) -> Stacks:
        return Stacks(
            {name: n + extra for name, n in self.kernels.items()},
            {name: n + extra for name, n in self.programs.items()},
            self.deepest + extra,
        )


@dataclass(frozen=True)
class PlannedKernels:
    library: Library
    hidden: Sequence[Kernel]  # that only the run-time API and BLAS call
    levels: Mapping[Target, Level]
    inline: Mapping[Target, Sequence[Function]]  # the header's forms, from the best target down
    stacks: Stacks  # the planner's own bounds


def plan(library: Library, hidden: Sequence[Kernel], chosen: Sequence[Target]) -> PlannedKernels:
    options = replace(library.options, max_stack=None)
    with_options = (replace(k, options=options) if k.options == Options() else k for k in hidden)
    kernels = (*library.kernels, *with_options)
    levels: dict[Target, Level] = {}
    for target in chosen:
        planner, extends = Planner.of(target, library), extension(target, levels)
        own = extends.own(library, kernels, planner) if extends else kernels
        levels[target] = level = _level(library, own, planner)
        if extends:
            base, mine = levels[extends.base], {(k.name, k.public) for k in own}
            owners = {(k.name, k.public): owner for k, owner in base.borrowed}
            others = (k for k in kernels if (k.name, k.public) not in mine)
            borrowed = [(k, owners.get((k.name, k.public), extends.base)) for k in others]
            functions = {**base.functions, **level.functions}
            levels[target] = replace(
                level, functions=functions, base=extends.base, borrowed=borrowed
            )
    stacks = _stated_stacks(library, list(levels.values()))
    return PlannedKernels(library, hidden, levels, _inline_forms(library, levels), stacks)


def _level(library: Library, kernels: Sequence[Kernel], planner: Planner) -> Level:
    families = {row.kernel.name: row.members for row in library.rows}
    definitions: list[Function | Twin] = []
    planned: dict[str, Function] = {}
    notes: list[str] = []
    for kernel in kernels:
        seeks = kernel.public and kernel.options.seeks_members
        members = families.get(kernel.name, ()) if seeks else ()
        chosen = planner.choices.get(kernel.name), planner.fits.get(kernel.name)
        key = repr((replace(kernel, name="", public=True), chosen))
        if key in planned and not members:
            function = planned[key]
            definitions.append(Twin(kernel, function.kernel))
        else:
            function = planner.function(kernel)
            definitions.append(replace(function, members=members))
            if not members:
                planned[key] = function
        notes += planner.notes(kernel, function.schedule)
    return replace(_gathered(definitions), notes=notes)


def _gathered(definitions: Sequence[Function | Twin]) -> Level:
    """The level of these definitions, with the routines that they call."""
    untuned = (x.body for x in definitions if isinstance(x, Function) and not x.schedule.tuned)
    shared = SharedRoutines({routine.name: routine for routine in routines(untuned)})
    definitions = [
        replace(x, body=shared.adopted(x.body))
        if isinstance(x, Function) and x.schedule.tuned
        else x
        for x in definitions
    ]
    own = {(x.kernel.name, x.kernel.public): x for x in definitions if isinstance(x, Function)}
    run = [
        (x.kernel, x if isinstance(x, Function) else own[x.original.name, x.original.public])
        for x in definitions
    ]
    called = {r.name: (r, x.options) for x in own.values() for r in routines([x.body])}
    functions = {kernel.name: function for kernel, function in run if kernel.public}
    hidden_stack = max((x.stack_bytes for kernel, x in run if not kernel.public), default=0)
    return Level(definitions, list(called.values()), functions, hidden_stack)


def of_functions(library: Library, target: Target, functions: Sequence[Function]) -> PlannedKernels:
    """A library for one target whose kernels are planned already, and have no inline forms."""
    level = _gathered([replace(x, schedule=replace(x.schedule, tuned=True)) for x in functions])
    return PlannedKernels(library, (), {target: level}, {}, _stated_stacks(library, [level]))


def _inline_forms(library: Library, levels: Mapping[Target, Level]) -> dict[Target, list[Function]]:
    """Those of each level that extends no other, and last plain C for any other caller."""
    small = list(filter(_is_small, library.kernels))
    forms = {
        target: [replace(level.functions[kernel.name], kernel=kernel) for kernel in small]
        for target, level in reversed(list(levels.items()))
        if not level.base
    }
    if (portable := targets.known()["portable"]) not in forms:
        forms[portable] = list(map(Planner.of(portable, library).function, small))
    # The header cannot call the library's routines, or see its data.
    linked = {x.kernel.name for own in forms.values() for x in own if _needs_library(x.body)}
    forms = {t: [x for x in own if x.kernel.name not in linked] for t, own in forms.items()}
    return forms if forms[portable] else {}


def _needs_library(body: Block) -> bool:
    return bool(routines([body])) or any(isinstance(step, Constant) for step in walk(body))


def _is_small(kernel: Kernel) -> bool:
    """Whether the header offers the kernel inline."""
    terms = 1
    for size in kernel.sizes.values():
        terms *= size.offset
    half = any(operand.dtype.name == "f16" for operand in kernel.operands)
    fixed = not (kernel.size_arguments or any(operand.known for operand in kernel.operands))
    for value in (statement.value for statement in kernel.formula.statements):
        # These may need data on one target and not on another, and the header serves them all.
        fixed &= not any(isinstance(x, Position) for x in trees.leaves(value))
        fixed &= not any(map(trees.is_arg_reduction, trees.nodes(value)))
    return fixed and terms <= heuristics.INLINE_MADDS and not (half or kernel.options.small)


def _stated_stacks(library: Library, levels: Sequence[Level]) -> Stacks:
    """What the header promises."""
    planned, hidden = [x.functions for x in levels], max(x.hidden_stack for x in levels)
    stacks = {k.name: max(fs[k.name].stack_bytes for fs in planned) for k in library.kernels}
    for row in library.rows:
        member = max((stacks[member.name] for member in row.members), default=0)
        stacks[row.kernel.name] = capped(stacks[row.kernel.name] + member, row.kernel.options)
    programs = {
        program.name: capped(
            stack.PROGRAM_BYTES + max(stacks[step.kernel.name] for step in program.calls),
            library.options,
        )
        for program in library.programs
    }
    return Stacks(stacks, programs, max([hidden, *stacks.values()]))
