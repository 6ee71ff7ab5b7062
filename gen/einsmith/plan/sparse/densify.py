"""Write a sparse operand out in scratch, for the problems that cannot leave its zeros out."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from einsmith.plan.constants import data
from einsmith.plan.constants.layouts import everything, swapped
from einsmith.plan.constants.window import Axis, is_constant, is_vast
from einsmith.plan.ir.loops import nest
from einsmith.plan.ir.numbers import Number, variable
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import (
    Block,
    Branch,
    Constant,
    Deferred,
    Hold,
    Index,
    Scope,
    Scratch,
    Test,
)
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse.listing import Listing, Position
from einsmith.plan.transform import blocking


def is_all_read(view: View) -> bool:
    """Whether its structure says nothing."""
    assert view.entries
    known = view.entries.known
    if is_constant(known) or len(known.values) < math.prod(known.shape):
        return False
    return known.values.count(None) == len(known.values)


def plan(problem: Problem, view: View, solve: Solver) -> Schedule:
    """Solve with a copy of `view` in scratch, a block at a time."""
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
        return blocking.shrunk(problem, letters, most, solve)

    stem = view.pointer.removeprefix("p_")
    room: dict[str, Number] = {x: problem.typical([x]) for x in letters}
    name = problem.fresh(f"whole_{stem}")
    whole = View(name, view.dtype, dense_strides(letters, room), scratch=True)
    inner = solve(swapped(problem, view, replace(whole, cast=view.cast)))
    copying = copy(replace(view, cast=None), whole, problem)
    scratch = Scratch(name, view.dtype, problem.typical(letters))
    body = (Scope((scratch, _Densify(copying, stem, solve), inner)),)
    cycles = inner.cycles + solve.machine.cpu.densify_cycles * problem.typical(letters)
    return Schedule("densified operand", {"operand": stem}, (inner,), cycles, body)


@dataclass(frozen=True)
class _Densify(Deferred):
    copying: Problem
    operand: str
    solve: Solver

    def outline(self) -> Block:
        fill = _entry_by_entry if is_vast(self.copying.inputs[0]) else _element_by_element
        return fill(self.copying, self.operand, self.solve)


def _element_by_element(problem: Problem, stem: str, solve: Solve) -> Block:
    """Make a copy from two arrays as large as the operand: its fixed values, and which are read."""
    [view], letters = problem.inputs, list(problem.extents)
    assert view.entries
    known = view.entries.known
    fixed, flags, flag = (problem.fresh(f"{word}_{stem}") for word in ("fixed", "is_read", "reads"))
    marks = [0] * data.full_size(known, view.dtype)
    for position, value in zip(known.positions, known.values, strict=True):
        marks[position] = value is None
    table = data.indices(marks)

    def element(here: Problem) -> Block:
        source = here.inputs[0]
        assert source.entries
        place = source.entries.offset
        read = _moved(View(source.pointer, view.dtype, {}, source.offset), here, solve)
        given = _moved(View(fixed, view.dtype, {}, place), here, solve)
        return (
            Index(flag, ((View(flags, table.dtype, {}, place), 1),), 0),
            Branch((Test("equal", variable(flag), 1),), read, given),
        )

    constants = (Constant(fixed, everything(view).data()), Constant(flags, table))
    return (*constants, *nest(problem, letters, element))


def _entry_by_entry(problem: Problem, stem: str, solve: Solve) -> Block:
    """Make a copy by writing zeros, and then the listed entries that fall in each of its rows.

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
                return _moved(source(there, number), there, solve)

            listing = Listing(within, [axis], [((x,),) for x in places], f"entry_{stem}")
            return Scope((*listing.constants(), *listing.loop(entry)) if places else ())

        scopes = (
            each(fixed, lambda _, number: View(name, view.dtype, {}, number)),
            each(read, lambda at, _: View(view.pointer, view.dtype, {}, at.inputs[0].offset)),
        )
        return tuple(scope for scope in scopes if scope.body)

    zero = View(problem.fresh("zero"), view.dtype, {})
    steps = (
        Hold(zero.pointer, zero.dtype, 0),
        solve(replace(problem, inputs=(zero,))),
        Constant(name, data.listed(fixed.values(), view.dtype)),
        *nest(problem, [x for x in problem.extents if x != along], row),
    )
    return (Scope(steps),)


def _moved(source: View, here: Problem, solve: Solve) -> Block:
    """Copy one element to where the problem's output starts."""
    return (solve(copy(source, here.output.without(here.extents), here)),)
