"""Plan every function of a library on one target."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from einsmith import targets
from einsmith.errors import InputError
from einsmith.model.kernel import Kernel
from einsmith.plan import kernels
from einsmith.plan.formulas.sequence import Refusal
from einsmith.plan.machine import Machine
from einsmith.plan.steps import (
    Block,
    Driver,
    Ladder,
    Loop,
    Plan,
    Read,
    Repeat,
    Routine,
    Scope,
    Scratch,
    Term,
    Tile,
    Wire,
    routines_of,
    walk,
)
from einsmith.read.library import Library
from einsmith.targets import Target
from einsmith.targets.vocabulary import words

FRAME_BYTES = 1024  # allowed to each function for its counters, saved registers and alignment
INLINE_TERMS = 512  # multiply-adds up to which a call's overhead is worth removing


@dataclass(frozen=True)
class Function:
    """A kernel on one target."""

    kernel: Kernel
    label: str
    body: Block

    @property
    def stack_bytes(self) -> int:
        return stack_bytes(self.body)


@dataclass(frozen=True)
class Planner:
    """Plans kernels for one target, so that they share their routines."""

    machine: Machine
    choices: Mapping[str, str] = field(default_factory=dict)  # kernel name to a plan's label
    places: Mapping[str, str] = field(default_factory=dict)  # kernel name to its row's, in messages

    @classmethod
    def of(cls, target: Target, library: Library) -> "Planner":
        machine = Machine(target, words(target), library.heap)
        places = {
            kernel.name: f"{row.place}: kernel.{row.kernel.name}"
            for row in library.rows
            for kernel in row.kernels
        }
        return cls(machine, library.tuned.get(target.name, {}), places)

    def candidates(self, kernel: Kernel) -> list[Plan]:
        """The tuned plan if there is one, and then the others from the cheapest."""
        choice = self.choices.get(kernel.name) if kernel.public else None
        plans = self.all_candidates(kernel) if choice else self._plans(kernel, self.machine)
        return sorted(plans, key=lambda plan: plan.label != choice)

    def all_candidates(self, kernel: Kernel) -> list[Plan]:
        """The cheapest plan, then the rest, with those for other unrolling and smaller tiles."""
        target = self.machine.target
        variants = (
            target,
            replace(target, unroll_limit=4 * target.unroll_limit),
            replace(target, unroll_limit=target.unroll_limit // 2),
            replace(target, registers=target.registers * 3 // 4),
        )
        plans: dict[str, Plan] = {}
        for variant in variants:
            for plan in self._plans(kernel, replace(self.machine, target=variant)):
                plans.setdefault(plan.label, plan)
        default, *others = plans.values()
        return [default, *sorted(others, key=lambda plan: plan.cycles)]

    def _plans(self, kernel: Kernel, machine: Machine) -> list[Plan]:
        try:
            return kernels.candidates(kernel, machine)
        except Refusal as refusal:
            raise InputError(f"{self.places.get(kernel.name, kernel.name)}: {refusal}") from None

    def function(self, kernel: Kernel) -> Function:
        plan = self.candidates(kernel)[0]
        return Function(kernel, plan.label, plan.steps())


def stale_choices(library: Library) -> Iterator[str]:
    """A note for each tuned plan that the planner no longer offers."""
    for target in targets.expand(library.tuned, library.outside):
        planner = Planner.of(target, library)
        for kernel in library.kernels:
            choice = planner.choices.get(kernel.name)
            if choice and planner.candidates(kernel)[0].label != choice:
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


def stack_bytes(body: Block) -> int:
    """A bound on the stack of a function with this body, and of all that it calls."""
    own, spills, deepest = FRAME_BYTES, 0, 0
    for step in walk(body):
        if isinstance(step, Scratch):
            own += step.count * step.dtype.size + 64
        elif isinstance(step, Driver):
            rows = step.block_rows if step.pack_a else 0
            own += (rows * step.block_depth + step.stack_elements) * step.work.size
            own += FRAME_BYTES * bool(step.parallel_work)
        elif isinstance(step, Tile | Scope):
            spills = max(spills, _values_bytes(step))
        deepest = max([deepest, *map(_routine_stack, routines_of(step))])
    return own + spills + deepest


def _values_bytes(step: Tile | Scope) -> int:
    """What spilling every value of a straight run of code would take."""
    run = step.finish if isinstance(step, Tile) else step.body
    total = sum(s.value.type.width for s in run if isinstance(s, Read | Repeat | Wire))
    if isinstance(step, Tile):
        inner = list(walk(step.body))
        unroll = max((s.unroll for s in inner if isinstance(s, Loop | Ladder)), default=0)
        terms = sum(isinstance(s, Term) for s in inner) + unroll * step.splits
        cells = step.rows * len(step.columns) * step.parts
        size = step.columns[0].width or step.work.size
        total += terms * (cells + step.rows + len(step.columns)) * size
    return total


@cache
def _routine_stack(routine: Routine) -> int:
    return stack_bytes(routine.body)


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
    return fixed and terms <= INLINE_TERMS and not half
