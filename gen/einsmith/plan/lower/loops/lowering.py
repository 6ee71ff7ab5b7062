"""The schedule of a formula's runs: the loops around them, and the temporaries that they share."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from einsmith.model.formula import Element, ForLoop, Statement
from einsmith.plan.ir.limits import ScratchRefusal
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, ceil_div, variable
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Alias, Block, Hold, Let, Loop, Scratch, Test
from einsmith.plan.lower import subscripts, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch.straight_line import titled
from einsmith.plan.lower.factorisations import MatrixJob
from einsmith.plan.lower.frame import Frame, Span, Storage, extent_of
from einsmith.plan.lower.fusion import MOST_SCRATCH
from einsmith.plan.lower.loops.nest import Blocks, FirstTurn, IfAnyTurn, Nest, Placed, Strips
from einsmith.plan.lower.loops.runs import Run
from einsmith.plan.lower.stages import Stage, allocate, blocked, cheapest, sequenced, threaded
from einsmith.plan.machine import heuristics

# The schedules of one run. The flag says whether they may borrow from an arena.
Candidates = Callable[[Run, Frame, bool], list[Schedule]]


def lower(
    nest: Nest, runs: Sequence[Run], frame: Frame, how: Assigner, plan: Candidates, borrows: bool
) -> Schedule:
    targets = (*(x.statement.target for x in nest), *(s.target for x in runs for s in x.statements))
    declared = {x.operand: x for x in reversed(targets)}
    lanes = (x.letter for run in runs for x in run.scopes if isinstance(x, Blocks) and x.in_lanes)
    jobs = (s for run in runs for s in run.statements if isinstance(s, MatrixJob))
    workspaces = {x.workspace.operand for x in jobs if x.workspace}
    lowering = _Lowering(how, plan, borrows, declared, next(lanes, None), workspaces)
    return lowering.sequence(runs, 0, frame)


@dataclass(frozen=True)
class _Lowering:
    assigner: Assigner
    plan: Candidates
    borrows: bool
    declared: Mapping[str, Element]  # the first target that each operand is
    lane: str | None  # the batch letter that is innermost in temporaries
    workspaces: Container[str]  # but not in these, which hold factors in a method's own layout

    def sequence(self, runs: Sequence[Run], depth: int, frame: Frame) -> Schedule:
        """Of runs whose first `depth` scopes are open already."""
        parts: list[list[Run]] = []
        for scope, group in groupby(runs, lambda x: x.scopes[depth : depth + 1]):
            alike = list(group)
            parts += [alike] if scope else [[run] for run in alike]
        counts = Counter(x for part in parts for x in _operands(part))
        shared = {x for x in counts if counts[x] > 1}
        shared.update(x for part in parts for x in self._outliving(part, depth, frame))
        stages = []
        for name in sorted(shared & self.declared.keys() - frame.storage.keys()):
            allocation, frame = self._allocated(self.declared[name], frame)
            stages.append(allocation)
        for part in parts:
            stages += self._stages(part, depth, frame)
        return sequenced(stages)

    def _outliving(self, part: Sequence[Run], depth: int, frame: Frame) -> Iterator[str]:
        """The temporaries that only this part uses, but that must last through its whole scope."""
        match part[0].scopes[depth : depth + 1]:
            case (ForLoop() as loop,) | (Strips(loop),):
                for run in part:
                    first = any(isinstance(x, FirstTurn) and loop in x.loops for x in run.scopes)
                    sliced = (x for x in run.written if loop.letter in self.declared[x].indices)
                    yield from run.written if first else sliced if run.scopes[depth] == loop else ()
            case (Blocks(),) if self.assigner.threads and self.borrows and not frame.depth:
                yield from (x for run in part for x in self._too_large_for_a_thread(run, frame))

    def _too_large_for_a_thread(self, run: Run, frame: Frame) -> Iterator[str]:
        """Threads would each need an arena of their own for a block of these, so they are whole."""
        batch = {x.letter for x in run.scopes if isinstance(x, Blocks)}
        for scope in run.scopes:
            if isinstance(scope, Blocks | Strips):
                letter = scope.letter if isinstance(scope, Blocks) else scope.loop.letter
                frame = frame.within(letter, Span(0, scope.size))
        for name in (x for x in run.written if not run.facts.is_temporary(x)):
            whole = self.declared[name]
            if batch <= {*whole.indices} and not self.assigner.fits(whole, frame):
                yield name

    def _allocated(self, temporary: Element, frame: Frame) -> tuple[Stage, Frame]:
        facts, name, letters = frame.facts, temporary.operand, temporary.indices
        borrowed = self.borrows and not self.assigner.fits(temporary, frame)
        if not borrowed and frame.bytes_for(temporary) > MOST_SCRATCH:
            raise ScratchRefusal(
                f"the temporary {name} lasts through a loop, and is too large for the stack; "
                "make it an output instead"
            )
        lane = None if name in self.workspaces else self.lane
        order = sorted(range(len(letters)), key=lambda axis: letters[axis] == lane)
        allocation, frame = allocate(temporary, frame, order=order, borrowed=borrowed)
        # No run writes it whole, so this pass of no operations stands for holding it.
        holding, held = Statement(temporary, trees.as_fold(temporary)), frame.storage[name].held
        table = (facts.sizes, facts.operands, facts.patterns)
        passes = (Pass(holding, None, {name: held or ()}, borrowed, *table),)
        return replace(allocation, passes=passes), frame

    def _stages(self, part: Sequence[Run], depth: int, frame: Frame) -> list[Stage]:
        def body(inner: Frame) -> Schedule:
            return self.sequence(part, depth + 1, inner)

        match part[0].scopes[depth : depth + 1]:
            case (ForLoop() as loop,):
                schedule = _turns(loop, frame, body)
            case (IfAnyTurn(loop),):
                tests = [Test("at_least", frame.span(loop.letter).length, 1)]
                inner = _on_turn(loop.letter, _first_index(loop, frame), frame, body)
                schedule = replace(inner, body=branch(tests, inner.body))
            case (FirstTurn(loops),):
                tests = [
                    Test("equal", frame.turns[x.letter], _first_index(x, frame)) for x in loops
                ]
                inner, trips = body(frame), frame.facts.typical(x.letter for x in loops)
                schedule = inner.under("first turn", of=tuple(x.letter for x in loops))
                cycles = inner.cycles / max(trips, 1)
                schedule = replace(schedule, cycles=cycles, body=branch(tests, inner.body))
            case (Strips() as strips,):
                schedule = _strips(strips, frame, body)
            case (Blocks() as blocks,):
                schedule = self._blocks(blocks, part, depth, frame)
            case _:
                return self._run(part[0], frame)
        return [Stage(schedule, _operands(part))]

    def _run(self, run: Run, frame: Frame) -> list[Stage]:
        frame, aliases = _with_slices(run, replace(frame, facts=run.facts))
        ways = []
        for schedule in self.plan(run, frame.with_constants(), self.borrows):
            own = schedule
            if schedule.strategy != "sequence":
                own = titled(schedule, run.statements).schedule
            own = replace(own, passes=tuple(run.repeated(own.passes)))
            ways.append((schedule, [Stage(own.after(*aliases) if aliases else own, run.operands)]))
        node = f"the run that ends with {trees.text(run.statements[-1].target)}"
        return cheapest(node, ways, self.assigner.solve.machine.pins)

    def _blocks(self, blocks: Blocks, part: Sequence[Run], depth: int, frame: Frame) -> Schedule:
        letter, size = blocks.letter, blocks.size
        statements = [s for run in part for s in run.statements]
        # The length of a block is worth knowing where a turn is little more than its loops.
        peel = (
            blocks.in_lanes
            and sum(trees.size(s.value) for s in statements) <= heuristics.PEELED_GROUP_NODES
        )

        def loop(lowering: _Lowering, outer: Frame) -> Schedule:
            return blocked(
                outer, letter, size, lambda x: lowering.sequence(part, depth + 1, x), peel=peel
            )

        if self.assigner.routine_names and not frame.depth:
            name, on_stack = next(self.assigner.routine_names), replace(self, borrows=False)
            with suppress(ScratchRefusal):
                group = [_unsliced(s, frame) for s in statements]
                return threaded(name, group, frame, letter, size, lambda x: loop(on_stack, x))
        return loop(self, frame)


def _operands(runs: Sequence[Run]) -> frozenset[str]:
    return frozenset[str]().union(*(run.operands for run in runs))


def _unsliced(statement: Statement, frame: Frame) -> Statement:
    """With its elements as they were written."""
    whole = Placed(statement, ()).with_elements(frame.facts.unsliced).statement
    value = subscripts.changed(whole.value, frame.facts.unsliced_subscript)
    return replace(whole, value=trees.as_fold(value))


def _first_index(loop: ForLoop, frame: Frame) -> Number:
    return extent_of(frame.facts.sizes[loop.letter]) - 1 if loop.reverse else 0


def _on_turn(
    letter: str, index: Number, frame: Frame, body: Callable[[Frame], Schedule]
) -> Schedule:
    """The body for one index of a loop. That gets a variable, since none may be negative."""
    name, facts = f"index_{letter}", frame.facts
    declarations: Block = (Let(name, "smaller", index, index),) * (index != variable(name))
    if operand := facts.operands.get(facts.turn_operands.get(letter, "")):
        storage = Storage(f"p_{operand.name}", operand.dtype, (), (), ())
        frame = replace(frame, storage={**frame.storage, operand.name: storage})
        declarations += (Hold(storage.pointer, operand.dtype, name),)
    here = index if isinstance(index, int) and index >= 0 else variable(name)
    inner = body(replace(frame, turns={**frame.turns, letter: here}).nonempty([letter]))
    return inner.after(*declarations) if declarations else inner


def _turns(loop: ForLoop, frame: Frame, body: Callable[[Frame], Schedule]) -> Schedule:
    letter = loop.letter
    start, length, *_ = frame.span(letter)
    counter = f"{'back' if loop.reverse else 'index'}_{letter}"
    index = start + length - 1 - variable(counter) if loop.reverse else variable(counter)
    inner = _on_turn(letter, index, frame, body)
    first = 0 if loop.reverse else start
    steps = (Loop(counter, first, first + length, 1, (inner,)),)
    chosen = inner.under("for", each=letter, reversed=loop.reverse)
    return replace(chosen, cycles=(inner.cycles + 1) * frame.typical([letter]), body=steps)


def _strips(strips: Strips, frame: Frame, body: Callable[[Frame], Schedule]) -> Schedule:
    letter, size = strips.loop.letter, strips.size
    extent = frame.span(letter).length
    if isinstance(extent, int):
        if extent <= size:
            return body(frame)
        size = next((n for n in range(size, size // 2, -1) if extent % n == 0), size)
    counter, lets = f"strip_{letter}", list[Let]()
    start: Number = variable(counter)
    count: Number = size
    if not isinstance(extent, int) or extent % size:
        lets.append(Let(f"strip_turns_{letter}", "smaller", extent - start, size))
        count = variable(lets[-1].name)
    if strips.loop.reverse:
        lets.append(Let(f"strip_start_{letter}", "smaller", *(extent - start - count,) * 2))
        start = variable(lets[-1].name)
    inner = body(frame.within(letter, Span(start, count, size, True)))
    steps = (Loop(counter, 0, extent, size, (*lets, inner)),)
    cycles = inner.cycles * ceil_div(frame.typical([letter]), size)
    return replace(inner.under("strips", along=letter, size=size), cycles=cycles, body=steps)


def _with_slices(run: Run, frame: Frame) -> tuple[Frame, Block]:
    """The frame with storage for a run's slices, and the pointers to declare for them. Each slice
    of a written operand has its own, or a strategy might take two for an update in place."""
    storage, aliases = dict(frame.storage), list[Alias]()
    names = sorted(trees.operands_of(*run.statements) & frame.facts.slices.keys())
    for name in names:
        operand, fixed = frame.facts.slices[name]
        whole = storage[operand]
        kept = [axis for axis in range(len(whole.shape)) if axis not in dict(fixed)]
        pointer = whole.pointer
        if operand in run.written:
            pointer = whole.pointer.removesuffix(operand) + name
            aliases.append(Alias(pointer, Scratch(whole.pointer, whole.dtype, 0)))
        storage[name] = replace(
            whole,
            pointer=pointer,
            shape=tuple(whole.shape[x] for x in kept),
            strides=tuple(whole.strides[x] for x in kept),
            origins=tuple(whole.origins[x] for x in kept),
            held=whole.held and tuple(whole.held[x] for x in kept),
        )
    return replace(frame, storage=storage), tuple(aliases)
