"""Take away boundary conditions, gathers and scatters, so that no other strategy meets one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from einsmith.plan.constants.layouts import stored_unpacked
from einsmith.plan.constants.window import has_memory, is_stored_dense
from einsmith.plan.indexing import boundaries, halos, indices
from einsmith.plan.ir.loops import each
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Step
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine
from einsmith.plan.machine.solver import Solver
from einsmith.plan.microkernel import dot_product, gathered, outer_product
from einsmith.plan.transform.blocking import staged


def applies(problem: Problem, _: Machine) -> bool:
    return any(view.indexing for view in problem.views)


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """Each takes away one thing, and the search comes back here for the next."""
    output = problem.output
    if schedule := boundaries.settled(problem, solve):
        yield schedule
    elif constants := [view for view in problem.views if view.indexing and is_stored_dense(view)]:
        yield stored_unpacked(problem, constants[0], solve)
    elif gather := indices.invariant(problem):
        yield indices.hoisted(problem, gather, solve)
    elif letters := (*output.indexing.serial, *indices.letters(output)):
        yield each(problem, letters[0], solve)
        if _sums_before_scattering(problem):
            yield staged(problem, solve)
    elif output.indexing:
        yield boundaries.clipped(problem, output, solve)
    elif _pads_a_vast_constant(problem):
        yield halos.with_input_tiles(problem, solve)
    elif any(view.indexing.gathers for view in problem.views):
        yield from _gathering(problem, solve)
    else:
        yield from _padding(problem, solve)


def _sums_before_scattering(problem: Problem) -> bool:
    """Whether a small block of sums could share a register tile, as an element's matrix can."""
    fits = problem.capacity(problem.free) * problem.accumulator.size <= problem.scratch // 2
    single = bool(problem.output.indexing.gathers) and {*problem.free} <= problem.gathered
    return fits and single and bool(problem.summed) and not problem.continues


def _pads_a_vast_constant(problem: Problem) -> bool:
    """True if it pads or gathers from a constant too sparse to store, and is no mere copy."""
    is_copy = len(problem.views) == 2 and not problem.summed
    return not is_copy and any(view.indexing and not has_memory(view) for view in problem.views)


def _gathering(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """A loop over one letter of a gather index, or a copy of the gathered rows to scratch."""
    letters = problem.gathered
    yield from _in_registers(problem, solve)
    letter = next(x for x in problem.extents if x in letters)
    if letter in problem.summed and not problem.resumable:
        yield staged(problem, solve)
    else:
        yield each(problem, letter, solve)
    # Rows that are copied together can share a register tile, or fill a vector.
    shares = any(letters.isdisjoint(view.strides) and view.strides for view in problem.inputs)
    short = problem.typical(set(problem.extents) - letters) < heuristics.GATHER_IN_PLACE_ROW
    if len(problem.views) > 2 and (shares or short):
        yield halos.with_input_tiles(problem, solve)


def _in_registers(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """Micro-kernels that load the indices as they sum, if only summed letters have any."""
    if not problem.gathered <= {*problem.summed} or any(x.entries for x in problem.views):
        return
    if any(x.indexing.boundaries for x in problem.inputs) or problem.triangle:
        return
    if any(x.indexing for x in problem.epilogue_operands):
        return
    constants: dict[str, Step] = {}

    def stored(index: View) -> View:
        ((index, _),), made = indices.in_memory(((index, 1),))
        constants.update((index.pointer, x) for x in made)
        return index

    inputs = (replace(x, indexing=x.indexing.with_indices(stored)) for x in problem.inputs)
    problem = replace(problem, inputs=tuple(inputs))
    for strategy in (outer_product.candidates, dot_product.candidates, gathered.dot_products):
        yield from (x.after(*constants.values()) for x in strategy(problem, solve))


def _padding(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """Input tiles with a halo: everywhere, or at the borders alone if copying takes long."""
    padded = [view for view in problem.views if view.indexing]
    if not problem.summed and all(view == padded[0] for view in padded):
        yield boundaries.clipped(problem, padded[0], solve)
        return
    yield halos.with_input_tiles(problem, solve)
    sizes = {x: problem.typical([x]) for x in problem.extents}
    copied = sum(halos.InputTile(view, sizes).count for view in padded)
    light = problem.typical(problem.extents) < heuristics.HALO_COPY_TERMS * copied
    border = partial(halos.with_input_tiles, solve=solve, is_border=True)
    if light and not solve.machine.small and (peeled := boundaries.peeled(problem, solve, border)):
        yield replace(peeled, cycles=peeled.cycles * solve.machine.cpu.border_peeling_factor)
