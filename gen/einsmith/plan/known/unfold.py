"""Write a structured operand out in full, for the problems that cannot leave its zeros out."""

import math
from dataclasses import replace

from einsmith.plan import blocks
from einsmith.plan.known import data
from einsmith.plan.known.layouts import everything, swapped
from einsmith.plan.known.window import is_constant
from einsmith.plan.loops import nest
from einsmith.plan.numbers import Number, variable
from einsmith.plan.problem import Problem, View, copy, dense_strides
from einsmith.plan.steps import Block, Branch, Constant, Index, Plan, Scope, Scratch, Solve, Test

CYCLES = 4  # for each element


def is_all_read(view: View) -> bool:
    """Whether its structure says nothing."""
    assert view.entries
    known = view.entries.known
    if is_constant(known) or len(known.values) < math.prod(known.shape):
        return False
    return known.values.count(None) == len(known.values)


def plan(problem: Problem, view: View, solve: Solve) -> Plan:
    """Solve with a copy of `view` in scratch, a block at a time."""
    assert view.entries
    entries, letters = view.entries, list(view.strides)
    most = problem.scratch // 2 // view.dtype.size
    if problem.capacity(letters) > most:
        free = [x for x in letters if x in problem.free]
        if problem.capacity(x for x in letters if x not in free) <= most:
            letter = max(free, key=lambda x: problem.capacity([x]))
            others = problem.capacity(x for x in letters if x != letter)
            return blocks.blocked(problem, letter, max(1, int(most // others)), solve)
        if not problem.resumable:
            return blocks.staged(problem, solve)
        return blocks.shrunk(problem, letters, most, solve)

    stem = view.pointer.removeprefix("p_")
    name, fixed, flags, flag = (
        problem.fresh(f"{word}_{stem}") for word in ("whole", "fixed", "is_read", "reads")
    )
    room: dict[str, Number] = {x: problem.typical([x]) for x in letters}
    whole = View(name, view.dtype, dense_strides(letters, room), scratch=True)
    inner = solve(swapped(problem, view, replace(whole, cast=view.cast)))

    def steps() -> Block:
        known = entries.known
        marks = [0] * data.full_size(known)
        for position, value in zip(known.positions, known.values, strict=True):
            marks[position] = value is None
        table = data.indices(marks)

        def element(here: Problem) -> Block:
            source, to = here.inputs[0].without(letters), here.output.without(letters)
            assert source.entries
            place = source.entries.offset
            sources = (
                View(source.pointer, view.dtype, {}, source.offset),
                View(fixed, view.dtype, {}, place),
            )
            read, given = (solve(copy(x, to, here)).steps() for x in sources)
            return (
                Index(flag, ((View(flags, table.dtype, {}, place), 1),), 0),
                Branch((Test("equal", variable(flag), 1),), read, given),
            )

        return (
            Scope(
                (
                    Scratch(name, view.dtype, problem.typical(letters)),
                    Constant(fixed, everything(view).data()),
                    Constant(flags, table),
                    *nest(copy(view, whole, problem), letters, element),
                    *inner.steps(),
                )
            ),
        )

    cycles = inner.cycles + CYCLES * problem.typical(letters)
    return Plan(f"{stem} written out in full; {inner.label}", cycles, steps)
