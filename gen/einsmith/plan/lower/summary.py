"""What `explain`, `bench` and `build` say of a formula's contraction order and operation count."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from einsmith.model.formula import ForLoop, Formula, MatrixStatement, Statement
from einsmith.model.kernel import Kernel
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import even_odd, rewriting, run_time_order, solves, trees, work
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.loops import runs
from einsmith.plan.lower.loops.nest import FirstTurn, IfAnyTurn, Room, Scope
from einsmith.plan.lower.ranges import windows
from einsmith.targets.target import SCRATCH_BYTES

INDENT = "    "


class Summary(NamedTuple):
    lines: list[str]  # the statements, with parentheses that give the order
    needed: work.Operations  # if each value were computed once
    operations: work.Operations  # that the schedule does
    without_arena: work.Operations  # that it does if it gets no arena


def summary(
    kernel: Kernel, schedule: Schedule | None = None, arguments: work.Arguments | None = None
) -> Summary:
    """The formula after rewriting, in a schedule's contraction order, at these run-time sizes."""
    schedule = schedule or Schedule("")
    arguments = arguments or dict.fromkeys(kernel.size_arguments, TYPICAL_EXTENT)
    algebra = Algebra(Facts.of(kernel), schedule.order, schedule.computes_once)
    lines, passes = list[str](), list[Pass]()
    opened: tuple[Scope, ...] = ()
    for run in _runs((kernel.fast_path or kernel).formula, algebra):
        statements = run.with_temporaries()
        lines += _braces(opened, opened := run.scopes)
        lines += (INDENT * len(opened) + x for x in _lines(statements, run.facts))
        statements = [x for s in statements for x in even_odd.in_halves(s, run.facts)]
        statements = [x for s in statements for x in windows.all_opened(s, Frame.of(run.facts))]
        passes += run.repeated(work.once(statements, run.facts))
    lines += _braces(opened, ())
    needed = work.operations(passes, arguments)
    done, unaided = (
        max(needed, work.operations(passes, arguments), key=lambda count: count.flops)
        for passes in (schedule.passes, schedule.fallback_passes or schedule.passes)
    )
    if (taken := run_time_order.taken(schedule, arguments)).passes is not schedule.passes:
        needed = done = work.operations(taken.passes, arguments)
    return Summary(lines, needed, done, unaided)


def _runs(formula: Formula, algebra: Algebra) -> list[runs.Run]:
    def ordered(statements: Sequence[Statement], own: Algebra) -> list[Statement]:
        return even_odd.isolated(rewriting.simplified(statements, own), own.facts)

    if not formula.has_loops:
        return [runs.Run((), ordered(formula.statements, algebra), algebra.facts)]
    room = Room(Frame.of(algebra.facts), SCRATCH_BYTES // 2, algebra.whole)
    return runs.ordered(runs.optimised(formula, room, None), algebra, ordered)


def _lines(statements: Sequence[Statement], facts: Facts) -> list[str]:
    lines: list[str] = []
    for statement in statements:
        if isinstance(statement, trees.Mirror):
            if not statement.diagonal_only:
                image = "conjugate" if statement.conjugates else "mirror"
                lines[-1] += f", the lower triangle and its {image} image"
            lines[-1] += ", with a real diagonal" * statement.conjugates
        elif isinstance(statement, MatrixStatement):
            name, function = statement.target.operand, statement.function
            lines.append(f"factorise {trees.text(statement.matrix)}, for {function}, as {name}")
        else:
            let = "let " * facts.is_temporary(statement.target.operand)
            lines.append(let + trees.statement_text(statement) + _manner(statement))
    return lines


def _manner(statement: Statement) -> str:
    if isinstance(statement, solves.Solve):
        return ", by a solve" if statement.sides else ", formed from the factors"
    return ", in even and odd halves" * even_odd.has_split([statement])


def _braces(opened: Sequence[Scope], wanted: Sequence[Scope]) -> Iterator[str]:
    """The lines that close some scopes and open others."""
    common = sum(opened[:n] == wanted[:n] for n in range(1, min(len(opened), len(wanted)) + 1))
    yield from (INDENT * depth + "}" for depth in reversed(range(common, len(opened))))
    for depth, scope in list(enumerate(wanted))[common:]:
        match scope:
            case ForLoop(letter, reverse):
                yield f"{INDENT * depth}for {letter}{' reversed' * reverse} {{"
            case IfAnyTurn(loop):
                yield f"{INDENT * depth}unless {loop.letter} has no turns {{"
            case FirstTurn(loops):
                letters = " and ".join(x.letter for x in loops)
                yield f"{INDENT * depth}on the first turn of {letters} {{"
