"""Schedules that keep a whole item in registers: its graph, inside loops over the batch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from einsmith.model.formula import Expression, Fold, MatrixStatement, Statement, free_indices
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number
from einsmith.plan.ir.passes import Pass
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule, ranked
from einsmith.plan.ir.steps import Test
from einsmith.plan.lower import rewriting, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.batch import factorising
from einsmith.plan.lower.batch.graph import Graph
from einsmith.plan.lower.batch.guards import Fallbacks, GuardedNest
from einsmith.plan.lower.batch.lanes import lane_counts
from einsmith.plan.lower.batch.letters import (
    batch_letters,
    can_unroll,
    is_guarded,
    is_one_problem,
    likely_lanes,
    loop_letters,
)
from einsmith.plan.lower.batch.nests import Nest
from einsmith.plan.lower.batch.unrolling import unrolled
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.sparsity import assembled_share, triangle_of
from einsmith.plan.lower.stages import Stage
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine


class NoScheduleError(Exception):
    """Straight-line code cannot do a part of what it can do whole."""


def schedules(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner, most_cycles: float = math.inf
) -> list[Schedule]:
    """Those along any letter that looks likely, but for those that must take over `most_cycles`."""
    lanes = likely_lanes(statements, frame) if can_unroll(statements) else ()
    found = (_along(statements, frame, assigner, x, most_cycles) for x in lanes)
    return ranked(x for schedules in found for x in schedules)


def for_one_item(
    statements: Sequence[Statement], frame: Frame, assigner: Assigner
) -> list[Schedule]:
    fits = can_unroll(statements)
    return list(_along(statements, frame, assigner, None, math.inf)) if fits else []


def stage(statements: Sequence[Statement], frame: Frame, assigner: Assigner, lane: str) -> Stage:
    """The cheapest with lanes along this letter."""
    fits = can_unroll(statements) and lane in batch_letters(statements, frame)
    if not (fits and (found := ranked(_along(statements, frame, assigner, lane, math.inf)))):
        raise NoScheduleError
    return titled(found[0], statements)


def titled(schedule: Schedule, statements: Sequence[Statement]) -> Stage:
    named = schedule.under("statement", target=statements[-1].target.operand)
    title = "; ".join(map(trees.statement_text, statements))
    return Stage.of(replace(named, title=title), *statements)


def _along(
    statements: Sequence[Statement],
    frame: Frame,
    assigner: Assigner,
    lane: str | None,
    most_cycles: float,
) -> Iterator[Schedule]:
    """With lanes along a letter, or with None, for a single item."""
    machine, loops = assigner.solve.machine, loop_letters(statements, frame, lane)
    if machine.small or (is_guarded(statements) and (machine.reproducible or not assigner.seldom)):
        return
    frame = replace(frame, facts=frame.facts.copy()) if is_guarded(statements) else frame
    if not (graph := _graph(statements, frame, loops, lane, machine)):
        return
    if graph.guards.nodes and not (graph.writes or graph.scatters):  # it would only check twice
        return
    extents, typical = _merged(graph, frame, loops)
    counts = [n for n in lane_counts(graph, machine) if n == 1 or n <= typical.get(lane or "", 0)]
    if counts[-1:] != [1] or (graph.guards.whole and assigner.threads and not frame.depth):
        return
    tests = [Test("at_least", frame.span(x).length, 1) for x in loops if frame.may_be_empty(x)]
    varying = sum(not loops or loops[-1] in node.letters for node in graph.untested.operations)
    tests = [] if graph.guards.whole else tests  # which are checked even if there is no item
    fallbacks = cache(partial(Fallbacks.of, graph, statements, frame, loops, assigner))
    strided = any(not isinstance(x.stride(lane), int) for x in graph.arrays)
    for lanes in dict.fromkeys([*counts[:2], 1] if strided else counts[:2]):
        least = varying / machine.cpu.vector_ports * math.prod(typical.values()) / lanes
        if least < most_cycles and (lanes > 1 or lanes == counts[0] or strided):
            narrower = tuple(n for n in counts if n < lanes)
            nest = Nest(graph.untested, machine, extents, typical, lanes, narrower)
            if graph.guards.nodes:
                nest = GuardedNest(**vars(nest), fallbacks=fallbacks())
                if nest.alive_bytes > machine.scratch:
                    continue
            if nest.main.width <= heuristics.WIDEST_BUILT_VECTOR or not nest.main.builds_vectors:
                schedule = _schedule(nest, graph)
                body, passes = branch(tests, schedule.body), _passes(statements, frame, loops)
                yield replace(schedule, body=body, passes=passes)


def _graph(
    statements: Sequence[Statement],
    frame: Frame,
    loops: Sequence[str],
    lane: str | None,
    machine: Machine,
) -> Graph | None:
    """That of one item, unless its code would be too long."""
    most = heuristics.UNROLLED_ITEM_FACTOR * machine.target.unroll_limit
    size, made = (
        _size(statements, frame, loops),
        [s for s in statements if isinstance(s, MatrixStatement)],
    )
    if not made:
        if is_one_problem(statements):
            most = min(most, heuristics.SINGLE_PROBLEM_OPERATIONS)
        return unrolled(statements, frame, loops, machine.reproducible) if size <= most else None
    # Triangles and complex numbers make the estimate so rough that the graph has the last word.
    most_in_lanes = heuristics.MATRIX_ITEM_FACTOR * machine.target.unroll_limit
    in_lanes = bool(machine.target.widths) and any(lane in s.batch for s in made)
    if size > 2 * (most_in_lanes if in_lanes else most):
        return None
    graph = unrolled(statements, frame, loops, ordered=False)
    if graph and in_lanes and lane_counts(graph, machine)[1:]:
        moves = heuristics.TRANSPOSING_INSTRUCTIONS * (len(graph.reads) + len(graph.writes))
        return graph if len(graph.operations) + moves <= most_in_lanes else None
    return graph if graph and len(graph.nodes) <= most else None


def _schedule(nest: Nest, graph: Graph) -> Schedule:
    """`nest` is for when none of the scalars that `graph` tests is 0. That is the usual case, whose
    loop is then free of tests."""
    schedule = nest.schedule()
    if nest.waits_on_split_lines:  # narrower vectors are then at least as fast
        nest = replace(nest, lanes=nest.narrower[0], narrower=nest.narrower[1:])
        schedule = replace(nest.schedule(), cycles=schedule.cycles)
    if not graph.tested:
        return schedule
    scalars = tuple(View(x.array.pointer, x.array.dtype, {}) for x in graph.tested)
    general = replace(nest, graph=graph)
    return replace(schedule, body=(ir.WhenZero(scalars, (general,), schedule.body),))


def repeated(node: Expression, loops: Sequence[str]) -> list[str]:
    """The loops in which a value does not change, but out of which it cannot be hoisted."""
    own = free_indices(node)
    innermost = max((place for place, x in enumerate(loops) if x in own), default=0)
    return [x for x in loops[:innermost] if x not in own]


def named_repeats(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str]
) -> list[Statement]:
    """The statements, after one for each largest subexpression that those loops would repeat."""
    written, named = {s.target.operand for s in statements}, list[Statement]()

    def change(node: Expression) -> Expression:
        if not isinstance(node, trees.Compound):
            return node
        if repeated(node, loops) and written.isdisjoint(trees.names_in(node)):
            named.append(frame.facts.let("shared", node))
            return named[-1].target
        return replace(node, arguments=tuple(map(change, node.arguments)))

    def within(statement: Statement) -> Statement:
        arguments = tuple(map(change, statement.value.arguments))
        return replace(statement, value=replace(statement.value, arguments=arguments))

    others = list(map(within, statements))
    return named + others


def _passes(
    statements: Sequence[Statement], frame: Frame, loops: Sequence[str]
) -> tuple[Pass, ...]:
    """What it computes, and how often. A temporary of its own holds a single element."""
    facts, stored = frame.facts, frame.storage
    if is_guarded(statements):  # so that what the graph computes once is counted once
        statements = rewriting.with_temporaries(statements, facts)
    statements = named_repeats(statements, frame, loops)
    own = (s.target for s in statements if s.target.operand not in stored)
    held: dict[str, tuple[int | None, ...]] = {x.operand: (1,) * len(x.subscripts) for x in own}
    held |= {name: x.held for name, x in stored.items() if x.held is not None}
    borrowed = {name for name, x in stored.items() if x.borrowed}
    table = (facts.sizes, facts.operands, facts.patterns)
    return tuple(
        Pass(s, triangle_of(s), held, s.target.operand in borrowed, *table, trips)
        for s in statements
        for trips in [tuple((x, 1) for x in repeated(s.target, loops))]
    )


def _size(statements: Sequence[Statement], frame: Frame, loops: Sequence[str]) -> float:
    """About how many operations an item has; infinite if it cannot be unrolled."""

    longest = heuristics.LONGEST_INNER_AXIS

    def points(letters: Sequence[str]) -> float:
        lengths = [frame.span(x).length for x in dict.fromkeys(letters) if x not in loops]
        return math.prod(
            n if isinstance(n, int) and 0 < n <= longest else math.inf for n in lengths
        )

    summed = {x for s in statements for node in trees.reductions(s.value) for x in node.summed}
    if any(frame.span(x).past != 0 for x in summed) or not frame.capacity(loops):
        return math.inf
    total = sum(points(statement.target.indices) for statement in statements)
    for node in (x for statement in statements for x in trees.nodes(statement.value, True)):
        own = node.summed if isinstance(node, Fold) else ()
        terms = points((*free_indices(node), *own)) * assembled_share(node, frame.facts)
        total += terms * max(1, len(node.arguments) - 1)
    for made in (s for s in statements if isinstance(s, MatrixStatement)):
        each = factorising.operations(made.function, *(points([x]) for x in made.axes))
        total += points(made.batch) * each * (4 if made.target.dtype.kind == "complex" else 1)
    return total


def _merged(
    graph: Graph, frame: Frame, loops: Sequence[str]
) -> tuple[dict[str, Number], dict[str, int]]:
    """The loops' extents and their typical values, where those that move as one are merged.
    A fallback needs the index of each."""
    extents = {x: frame.span(x).length for x in loops}
    typical = {x: frame.typical([x]) for x in loops}
    for outer in () if graph.guards.item else reversed(loops[:-1]):
        lane = loops[-1]
        if all(x.stride(outer) == x.stride(lane) * extents[lane] for x in graph.arrays):
            extents[lane] *= extents.pop(outer)
            typical[lane] *= typical.pop(outer)
    return extents, typical
