"""Plan every function of a library on one target."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from traceback import clear_frames

from einsmith import targets
from einsmith.errors import InputError
from einsmith.model.kernel import Kernel, Options
from einsmith.plan import format1
from einsmith.plan.budgets import fitting, loops, stack
from einsmith.plan.budgets.machines import suited
from einsmith.plan.ir.limits import Refusal
from einsmith.plan.ir.schedule import Key, Schedule
from einsmith.plan.ir.steps import Block, Routine, Tile, routines_of, walk
from einsmith.plan.lower import kernels
from einsmith.plan.machine.machine import Machine
from einsmith.plan.search import Search
from einsmith.read.library import Fit, Library
from einsmith.targets import Target
from einsmith.targets.facts import with_unroll_limit
from einsmith.targets.vocabulary import words

INLINE_TERMS = 512  # multiply-adds up to which a call's overhead is worth removing


@dataclass(frozen=True)
class Function:
    """A kernel on one target."""

    kernel: Kernel
    schedule: Schedule
    body: Block
    options: Options  # the kernel's, or for size if nothing else fits its stack

    @classmethod
    def of(cls, kernel: Kernel, plan: Schedule) -> "Function":
        options = replace(kernel.options, small=kernel.options.small or plan.small)
        return cls(kernel, plan, plan.steps(), options)

    @property
    def stack_bytes(self) -> int:
        return _within(stack.bound(self.body), self.kernel.options)


@dataclass(frozen=True)
class Stacks:
    """The most bytes of stack that the calls of a library take, on any of its targets."""

    kernels: Mapping[str, int]
    programs: Mapping[str, int]  # without their arenas
    deepest: int  # of all kernels, with those that only the run-time API and BLAS call

    def at_least(self, other: "Stacks") -> "Stacks":
        return Stacks(
            {name: max(n, other.kernels.get(name, 0)) for name, n in self.kernels.items()},
            {name: max(n, other.programs.get(name, 0)) for name, n in self.programs.items()},
            max(self.deepest, other.deepest),
        )

    def plus(self, extra: int) -> "Stacks":
        return Stacks(
            {name: n + extra for name, n in self.kernels.items()},
            {name: n + extra for name, n in self.programs.items()},
            self.deepest + extra,
        )


@dataclass(frozen=True)
class Planner:
    """Plans kernels for one target, so that they share their routines."""

    machine: Machine
    choices: Mapping[str, str] = field(default_factory=dict)  # kernel name to a plan's label
    places: Mapping[str, str] = field(default_factory=dict)  # kernel name to its row's, in messages
    related: frozenset[str] = frozenset()  # the kernels of families
    general: Mapping[str, Kernel] = field(default_factory=dict)  # whose loops a small kernel calls
    fits: Mapping[str, Fit] = field(default_factory=dict)  # which come before `choices`

    @classmethod
    def of(cls, target: Target, library: Library) -> "Planner":
        machine = Machine(target, words(target), library.heap)
        places = {
            kernel.name: f"{row.place}: kernel.{row.kernel.name}"
            for row in library.rows
            for kernel in row.kernels
        }
        related = frozenset(k.name for row in library.rows if row.members for k in row.kernels)
        general = loops.general_forms(library.kernels)
        tuned, fits = library.tuned.get(target.name, {}), library.fits.get(target.name, {})
        return cls(machine, tuned, places, related, general, fits)

    def candidates(self, kernel: Kernel) -> list[Schedule]:
        """The tuned plan if there is one, and then the others from the cheapest."""
        if kernel.public and (fit := self.fits.get(kernel.name)):
            return [fitting.chosen(kernel, suited(self.machine, kernel), fit)]
        choice = self.choices.get(kernel.name) if kernel.public else None
        plans = self.all_candidates(kernel) if choice else self._plans(kernel, self.machine)
        return sorted(plans, key=lambda plan: format1.label(plan) != choice)

    def all_candidates(self, kernel: Kernel) -> list[Schedule]:
        """The cheapest plan, then the rest, with those for other unrolling and smaller tiles."""
        target = self.machine.target
        variants = (
            target,
            with_unroll_limit(target, 4 * target.unroll_limit),
            with_unroll_limit(target, target.unroll_limit // 2),
            replace(target, registers=target.registers * 3 // 4),
        )
        plans: dict[Key, Schedule] = {}
        for variant in variants:
            for plan in self._plans(kernel, replace(self.machine, target=variant)):
                plans.setdefault(plan.key, plan)
        default, *others = plans.values()
        return [default, *sorted(others, key=lambda plan: plan.cycles)]

    def every_option(self, kernel: Kernel) -> list[fitting.Option]:
        return fitting.every_option(kernel, suited(self.machine, kernel))

    def _plans(self, kernel: Kernel, machine: Machine) -> list[Schedule]:
        machine, budget = suited(machine, kernel), kernel.options.max_stack
        with self._blaming(kernel):
            if kernel.public and kernel.name in self.general:
                return [loops.calling(kernel, self.general[kernel.name], machine)]
            if budget is None:
                return kernels.candidates(kernel, Search(machine))
            # A family's entry and the member that it calls are on the stack together.
            shares = 2 if kernel.name in self.related and kernel.options.seeks_members else 1
            return fitting.candidates(kernel, machine, budget // shares)

    @contextmanager
    def _blaming(self, kernel: Kernel) -> Iterator[None]:
        """Report what cannot be planned at the kernel's row."""
        place = self.places.get(kernel.name, kernel.name)
        try:
            yield
        except Refusal as refusal:
            raise InputError(f"{place}: {refusal}") from None
        except RecursionError:
            raise InputError(f"{place}: the formula is too deep to plan; split the row") from None
        except MemoryError as error:
            clear_frames(error.__traceback__)
            raise InputError(f"{place}: there is not enough memory to plan this row") from None

    def function(self, kernel: Kernel) -> Function:
        with self._blaming(kernel):
            return Function.of(kernel, self.candidates(kernel)[0])


def stale_choices(library: Library) -> Iterator[str]:
    """A note for each tuned plan that the planner no longer offers."""
    for target in targets.expand(library.tuned, library.outside):
        planner = Planner.of(target, library)
        for kernel in library.kernels:
            choice = planner.choices.get(kernel.name)
            if choice and format1.label(planner.candidates(kernel)[0]) != choice:
                yield (
                    f"the tuning of {kernel.name} for {target.name} is ignored, since this "
                    "version has no such plan; run einsmith tune again"
                )


def routines(blocks: Iterable[Block]) -> list[Routine]:
    """The routines that these blocks call, directly or not, callees first."""
    found: dict[str, Routine] = {}

    def visit(block: Block) -> None:
        for routine in (r for step in walk(block) for r in routines_of(step)):
            if routine.name not in found:
                visit(routine.body)
                found[routine.name] = routine

    for block in blocks:
        visit(block)
    return list(found.values())


def stated_stacks(
    library: Library, planned: Sequence[Mapping[str, Function]], hidden: int
) -> Stacks:
    """What the header promises, for each target's functions. No hidden one passes `hidden`."""
    stacks = {k.name: max(fs[k.name].stack_bytes for fs in planned) for k in library.kernels}
    for row in library.rows:
        member = max((stacks[member.name] for member in row.members), default=0)
        stacks[row.kernel.name] = _within(stacks[row.kernel.name] + member, row.kernel.options)
    programs = {
        program.name: _within(
            stack.PROGRAM_BYTES + max(stacks[step.kernel.name] for step in program.calls),
            library.options,
        )
        for program in library.programs
    }
    return Stacks(stacks, programs, max([hidden, *stacks.values()]))


def _within(size: int, options: Options) -> int:
    return size if options.max_stack is None else min(size, options.max_stack)


def weight(body: Block) -> int:
    """Roughly the statements in a body, which is what compiling it costs."""
    total = 0
    for step in walk(body):
        total += 1
        if isinstance(step, Tile):
            total += step.rows * len(step.columns) * (2 + sum(1 for _ in walk(step.body)))
    return total + 10


def is_small(kernel: Kernel) -> bool:
    """Whether the header offers the kernel inline."""
    terms = 1
    for size in kernel.sizes.values():
        terms *= size.offset
    half = any(operand.dtype.name == "f16" for operand in kernel.operands)
    fixed = not (kernel.size_arguments or any(operand.known for operand in kernel.operands))
    return fixed and terms <= INLINE_TERMS and not (half or kernel.options.small)
