"""Gather indices: a kernel checks all their bounds first, and later loads each at its use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from einsmith.model.dtypes import I32, Dtype
from einsmith.model.formula import Element, Subscript
from einsmith.model.ranges import limits
from einsmith.plan.constants.layouts import everything
from einsmith.plan.indexing.boundaries import is_never_negative, span
from einsmith.plan.indexing.views import Terms, index_terms, steps_of
from einsmith.plan.ir.indexing import GatherIndex
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product, variable
from einsmith.plan.ir.problem import EpilogueOp, Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import (
    Block,
    CheckIndex,
    Constant,
    Hold,
    Index,
    Loop,
    Scope,
    Scratch,
    Step,
    Test,
)
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import unsigned
from einsmith.plan.machine.solver import Solver, Unsolved


def checks(
    subscript: Subscript,
    extent: Number,
    extents: Mapping[str, Number],
    view_of: Callable[[Element], View],
    solve: Solver,
) -> Block:
    """Steps that return an error if a gather index leaves its axis. Extents may be 0."""
    return _check(index_terms(subscript, view_of), subscript, extent, extents, solve)


def fused(steps: Sequence[Step]) -> Block:
    """The same checks with neighbouring loops fused, and with none made twice."""
    found: list[Step] = []
    for step in steps:
        last = found[-1] if found else None
        if (
            isinstance(step, Loop)
            and isinstance(last, Loop)
            and (step.counter, step.stop) == (last.counter, last.stop)
        ):
            found[-1] = replace(last, body=fused(last.body + step.body))
        elif step not in found:
            found.append(step)
    return tuple(found)


def _check(
    terms: Terms, subscript: Subscript, extent: Number, extents: Mapping[str, Number], solve: Solver
) -> Block:
    """A loop over the index operands. The subscript's other letters reduce the allowed range."""
    steps = steps_of(subscript)
    counters = {x: variable(f"i_{x}") for view, _ in terms for x in view.strides}
    others = {x: step for x, step in steps.items() if x not in counters}
    start = sum((step * counters[x] for x, step in steps.items() if x in counters), 0 * extent)
    low, high = (subscript.offset + start + end for end in span(others, extents))
    least, most, (index, factor) = 0 - low, extent - 1 - high, terms[0]
    own = {x: extents[x] for x in counters}
    if len(terms) == 1 and start == 0 and reduces_faster(index, own, solve):
        if factor == 1 and _always_within(index.dtype, least, most):
            return ()
        body, needed = _check_extremes(index, factor, own, least, most, solve), [*others, *own]
    else:
        here, constants = in_memory(tuple((view.at(counters), n) for view, n in terms))
        body, needed = (CheckIndex(here, least, most),), list(others)
        for letter in reversed(counters):
            body = (Loop(f"i_{letter}", 0, extents[letter], 1, body),)
        body = (Scope(constants + body),) if constants else body
    maybe_empty = (extents[x] for x in needed if not is_never_negative(extents[x] - 1))
    return branch((Test("at_least", count, 1) for count in maybe_empty), body)


def reduces_faster(index: View, extents: Mapping[str, Number], solve: Solver) -> bool:
    """Whether there are enough indices, and vectors to take them."""
    count, machine = product(extents.values()), solve.machine
    many = not isinstance(count, int) or count >= heuristics.LEAST_REDUCED_INDICES
    return many and bool(machine.target.widths) and not (index.entries or machine.small)


def _always_within(dtype: Dtype, least: Number, most: Number) -> bool:
    low, high = limits(dtype)
    return isinstance(least, int) and isinstance(most, int) and least <= low and high <= most


def _check_extremes(
    index: View,
    factor: int,
    extents: Mapping[str, Number],
    least: Number,
    most: Number,
    solve: Solver,
) -> Block:
    """Find the least and the greatest index with vectors, and check those two.

    If none may be negative, one pass will do: taken as unsigned, a negative one is the greatest.
    """
    one_pass = factor > 0 and least == 0
    work = unsigned(index.dtype.size) if one_pass else index.dtype
    extreme = View("extreme_index", index.dtype, {}, scratch=True)
    steps: Block = (Scratch(extreme.pointer, extreme.dtype, 1),)
    for reduction in ("max",) if one_pass else ("min", "max"):
        problem = Problem(extents, (index,), extreme, "mul", reduction, work, work)
        steps += (Unsolved(problem, solve), CheckIndex(((extreme, factor),), least, most))
    return (Scope(steps),)


def extreme(
    name: str, index: View, extents: Mapping[str, Number], reduction: str, solve: Solver
) -> tuple[Block, View]:
    """Steps that find the "min" or the "max" of some indices, and the view that then holds it."""
    ((index, _),), constants = in_memory(((index, 1),))
    held = View(name, index.dtype, {}, scratch=True)
    problem = Problem(extents, (index,), held, "mul", reduction, index.dtype, index.dtype)
    return (Scratch(name, held.dtype, 1), Scope((*constants, Unsolved(problem, solve)))), held


def saturated(
    name: str, index: View, extents: Mapping[str, Number], reduction: str, solve: Solver
) -> tuple[Block, Number, list[Test]]:
    """The same of the indices taken as unsigned, in a variable. It is the extreme, and none is
    negative, if the tests hold. They fail for an index that some target's variables cannot hold."""
    ((index, _),), constants = in_memory(((index, 1),))
    work, held = unsigned(index.dtype.size), View(f"held_{name}", index.dtype, {}, scratch=True)
    problem = Problem(extents, (index,), held, "mul", reduction, work, work)
    tests, most = [Test("at_least", variable(name), 0)], limits(I32).high
    if work.size > I32.size:
        constants += (Hold("most_index", work, most),)
        problem = replace(
            problem, epilogue_ops=(EpilogueOp("min", (View("most_index", work, {}),)),)
        )
        tests.append(Test("at_least", most - 1, variable(name)))
    finding = Scratch(held.pointer, held.dtype, 1), Scope((*constants, Unsolved(problem, solve)))
    return (*finding, Index(name, ((held, 1),), 0)), variable(name), tests


def in_memory(terms: Terms) -> tuple[Terms, Block]:
    """The same terms with memory for any constant among them, and its declarations."""
    constants: dict[str, Constant] = {}

    def stored(view: View) -> View:
        if not view.entries:
            return view
        name = f"indices_{view.pointer.removeprefix('p_')}"
        constants[name] = Constant(name, everything(view).data())
        return View(name, view.dtype, view.entries.strides, view.entries.offset)

    return tuple((stored(view), factor) for view, factor in terms), tuple(constants.values())


def letters(view: View) -> list[str]:
    """The letters on which the view's gather indices depend."""
    return list(dict.fromkeys(x for index in view.indexing.indices for x in index.strides))


def invariant(problem: Problem) -> GatherIndex | None:
    """A gather index that depends on no letter, and so is just an offset."""
    gathers = (gather for view in problem.views for gather in view.indexing.gathers)
    return next((x for x in gathers if not any(view.strides for view, _ in x.terms)), None)


def hoisted(problem: Problem, gather: GatherIndex, solve: Solver) -> Schedule:
    """Load an invariant gather index into a variable, and add that to the views' offsets."""
    name = problem.fresh("gathered")

    def moved(view: View) -> View:
        for same in view.indexing.gathers:
            if (same.terms, same.bias) == (gather.terms, gather.bias):
                others = tuple(x for x in view.indexing.gathers if x is not same)
                view = view.along(same.axis, variable(name))
                view = replace(view, indexing=replace(view.indexing, gathers=others))
        return view

    rest = problem.with_views(moved)
    inner = solve(rest)
    terms, constants = in_memory(gather.terms)
    index = (*constants, Index(name, terms, gather.bias)) if name in rest.variables() else ()
    return replace(inner, cycles=inner.cycles + solve.machine.cpu.index_cycles).after(*index)
