"""Make a dense copy of a sparse operand in scratch, for a problem that cannot skip its zeros."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from einsmith.plan.constants import data
from einsmith.plan.constants.layouts import everything, swapped
from einsmith.plan.constants.window import Axis, is_constant, is_vast
from einsmith.plan.ir import steps as ir
from einsmith.plan.ir.loops import nest
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Block, Branch, Constant, Scope, Scratch, Test
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse.coo import CooList, Position
from einsmith.plan.transform import blocking


def is_trivial_structure(view: View) -> bool:
    """True if every entry is read at run time, so that its structure says nothing."""
    assert view.entries
    known = view.entries.known
    return not is_constant(known) and known.values.count(None) == math.prod(known.shape)


def schedule(problem: Problem, view: View, solve: Solver) -> Schedule:
    """Solve with a dense copy of `view` in scratch, in blocks if it does not fit."""
    letters = list(view.strides)
    most = problem.scratch // 2 // view.dtype.size
    if problem.capacity(letters) > most:
        free = [x for x in letters if x in problem.free]
        if problem.capacity(x for x in letters if x not in free) <= most:
            letter = max(free, key=lambda x: problem.capacity([x]))
            others = problem.capacity(x for x in letters if x != letter)
            return blocking.blocked(problem, letter, max(1, int(most // others)), solve)
        if not problem.resumable:
            return blocking.staged(problem, solve)
        return blocking.blocked_to_fit(problem, letters, most, solve)

    stem = view.pointer.removeprefix("p_")
    room: dict[str, Number] = {x: problem.typical([x]) for x in letters}
    name = problem.fresh(f"dense_{stem}")
    dense = View(name, view.dtype, dense_strides(letters, room), scratch=True)
    inner = solve(swapped(problem, view, replace(dense, cast=view.cast)))
    copying = copy(replace(view, cast=None), dense, problem)
    scratch = Scratch(name, view.dtype, problem.typical(letters))
    body = (Scope((scratch, _Densify(copying, stem, solve), inner)),)
    cycles = inner.cycles + solve.machine.cpu.densify_cycles * problem.typical(letters)
    return Schedule("densified operand", {"operand": stem}, (inner,), cycles, body)


@dataclass(frozen=True)
class _Densify(ir.Deferred):
    """The steps that fill the dense copy."""

    copying: Problem
    operand: str
    solve: Solver

    def outline(self) -> Block:
        fill = _scatter if is_vast(self.copying.inputs[0]) else _select
        return fill(self.copying, self.operand, self.solve)


def _select(problem: Problem, stem: str, solve: Solve) -> Block:
    """Copy each element from the operand or from an array of fixed values, as a mask says."""
    [view], letters = problem.inputs, list(problem.extents)
    assert view.entries
    known = view.entries.known
    fixed, flags, flag = (problem.fresh(f"{word}_{stem}") for word in ("fixed", "is_read", "reads"))
    marks = [0] * data.full_size(known, view.dtype)
    for position, value in zip(known.positions, known.values, strict=True):
        marks[position] = value is None
    mask = data.indices(marks)

    def element(here: Problem) -> Block:
        source = here.inputs[0]
        assert source.entries
        place = source.entries.offset
        read = _copy_element(View(source.pointer, view.dtype, {}, source.offset), here, solve)
        given = _copy_element(View(fixed, view.dtype, {}, place), here, solve)
        return (
            ir.Index(flag, ((View(flags, mask.dtype, {}, place), 1),), 0),
            Branch((Test("equal", variable(flag), 1),), read, given),
        )

    constants = (Constant(fixed, everything(view).data()), Constant(flags, mask))
    return (*constants, *nest(problem, letters, element))


def _scatter(problem: Problem, stem: str, solve: Solve) -> Block:
    """Fill the copy with zeros, and then scatter the nonzeros into it, row by row.

    A row runs along the letter on which entries are neighbours. Without one, it is one element.
    """
    [view] = problem.inputs
    assert view.entries
    known, name = view.entries.known, problem.fresh(f"fixed_{stem}")
    along = next((x for x, stride in view.entries.strides.items() if stride == 1), "")
    listed = list(zip(known.positions, known.values, strict=True))
    fixed = {place: value for place, value in listed if value is not None and value != 0}
    read = [place for place, value in listed if value is None]

    def row(here: Problem) -> Block:
        entries = here.inputs[0].entries
        assert entries
        axis = Axis(along, 1, math.prod(known.shape), entries.offset)
        within = replace(here, extents={x: n for x, n in here.extents.items() if x == along})

        def each(places: Collection[int], source: Callable[[Problem, Number], View]) -> Scope:
            def entry(positions: Sequence[Position], number: Number) -> Block:
                there = here.at(positions[0])
                return _copy_element(source(there, number), there, solve)

            points = CooList(within, [axis], [((x,),) for x in places], f"entry_{stem}")
            return Scope((*points.constants(), *points.loop(entry)) if places else ())

        scopes = (
            each(fixed, lambda _, number: View(name, view.dtype, {}, number)),
            each(read, lambda at, _: View(view.pointer, view.dtype, {}, at.inputs[0].offset)),
        )
        return tuple(scope for scope in scopes if scope.body)

    zero = View(problem.fresh("zero"), view.dtype, {})
    steps = (
        ir.Hold(zero.pointer, zero.dtype, 0),
        solve(replace(problem, inputs=(zero,))),
        Constant(name, data.listed(fixed.values(), view.dtype)),
        *nest(problem, [x for x in problem.extents if x != along], row),
    )
    return (Scope(steps),)


def _copy_element(source: View, here: Problem, solve: Solve) -> Block:
    """Copy one element to where the problem's output starts."""
    return (solve(copy(source, here.output.without(here.extents), here)),)
