"""Decide whether a product skips the zeros of its inputs, and offer the schedules that do."""

import math
from collections.abc import Iterator
from dataclasses import replace

from einsmith.plan.constants import data
from einsmith.plan.constants.window import density, is_constant
from einsmith.plan.ir.loops import branch, each
from einsmith.plan.ir.problem import Problem, View
from einsmith.plan.ir.schedule import Schedule, Solve
from einsmith.plan.ir.steps import Hold, Test, Vector
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse import blocked, csr, staging, unrolled, vectorisation
from einsmith.plan.sparse.product import SparseProduct, has_epilogue, is_sparse, sparse_product
from einsmith.plan.sparse.staging import Staging
from einsmith.plan.sparse.vectorisation import Vectorisation
from einsmith.plan.transform.blocking import staged


def is_in_place(problem: Problem) -> bool:
    """True if the output overwrites elements of an input that other outputs still need."""
    output = problem.output
    return any(
        view.pointer == output.pointer and (view.strides != output.strides or bool(problem.summed))
        for view in problem.inputs
    )


def can_skip_zeros(problem: Problem) -> bool:
    """True for a plain sum of products whose known inputs are worth taking entry by entry."""
    plain = problem.is_product and problem.work == problem.accumulator and len(problem.inputs) <= 2
    if not plain or any(view.indexing for view in problem.views):
        return False
    if problem.ordered and not (any(map(is_sparse, problem.inputs)) or is_in_place(problem)):
        return False
    for view in problem.inputs:
        if view.entries:
            known = view.entries.known
            if is_constant(known) and not is_sparse(view) and not is_in_place(problem):
                small = problem.summed and len(known.values) <= heuristics.FEW_CONSTANT_ENTRIES
                if not (small and (density(known) < 1 or _needs_prefetching(problem))):
                    return False
            exact = data.holds(view.cast or problem.work, view.dtype)
            if not (exact and data.holds(problem.work, view.cast or view.dtype)):
                return False
    return True


def rules_out_dense(problem: Problem) -> bool:
    """True if dense code could make a NaN of 0 * infinity, store too many zeros, or stall."""
    for known in (x.entries.known for x in problem.inputs if x.entries and is_sparse(x)):
        large = math.prod(known.shape) > heuristics.FEW_CONSTANT_ENTRIES
        wasteful = large and density(known) < heuristics.INTEGER_DENSITY
        if wasteful or problem.work.kind in ("float", "complex"):
            return True
    return _needs_prefetching(problem)


def _needs_prefetching(problem: Problem) -> bool:
    """True if a small constant multiplies many long rows of floats, which only CSR prefetches."""
    letter, dense = problem.innermost, [view for view in problem.inputs if not view.entries]
    if not (letter and len(dense) == 1 and problem.summed and problem.work.kind == "float"):
        return False
    [source], [matrix] = dense, (view for view in problem.inputs if view.entries)
    plain = source.dtype == problem.work and source.runs_along(letter)
    shared = all(x not in source.strides for x in problem.free if x in matrix.strides)
    entries = problem.capacity(matrix.strides)
    small = heuristics.PREFETCHED_STREAMS**2 < entries <= heuristics.FEW_CONSTANT_ENTRIES
    return plain and shared and small and problem.capacity([letter]) > heuristics.WIDE_SPMM_COLUMNS


def candidates(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    product = sparse_product(problem)
    if product is None:
        return
    inner, summed = product.dense_summed, problem.summed
    most_in_place = min(problem.scratch, heuristics.IN_PLACE_COLUMN_BYTES) // problem.work.size
    if problem.ordered and inner != summed[len(summed) - len(inner) :]:
        # The kernels loop over the dense summed letters innermost, which would reorder this sum.
        yield each(problem, summed[0], solve) if problem.resumable else staged(problem, solve)
    elif product.hypersparse and not (is_in_place(problem) or _may_clear_first(problem)):
        yield staged(problem, solve)
    elif not is_in_place(problem):
        yield from _direct(problem, solve)
        yield from () if problem.resumes else _transposed(product, solve, False)
    elif _columns_are_independent(product) and product.row_count <= most_in_place:

        def best(part: Problem) -> Schedule:
            return min(_in_place(part, solve), key=lambda schedule: schedule.cycles)

        trimmed = staging.changed_rows(product, solve, best)
        yield from [trimmed] if trimmed else _in_place(problem, solve)


def _direct(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """The schedules that use the operands where they lie."""
    product, machine = sparse_product(problem.simplified()), solve.machine
    assert product
    looped: list[Schedule] = []
    for simd in vectorisation.choices(product.problem, machine, product.dense_free):
        looped += _csr(product, simd, solve)
        if not (machine.small or problem.resumes):
            yield from unrolled.candidates(product, simd, False)
    yield from looped
    if not (machine.small or problem.ordered):
        small = replace(machine, small=True)
        scalars = Vectorisation(product.problem, small, None, Vector(problem.work))
        yield from blocked.candidates(product, solve, next(_csr(product, scalars, solve)))


def _csr(product: SparseProduct, simd: Vectorisation, solve: Solve) -> Iterator[Schedule]:
    """The CSR schedules, after a pass that clears the output if they leave out its empty rows."""
    problem, schedules = product.problem, csr.candidates(product, simd)
    if not product.hypersparse or problem.accumulate == 1:
        return schedules
    zero = View(problem.fresh("zero"), problem.accumulator, {})
    fill = replace(staging.elementwise(problem, zero), accumulate=0, triangle=None)
    clear = solve(fill).after(Hold(zero.pointer, zero.dtype, 0))
    clear = replace(clear, body=branch([Test("equal", problem.accumulate, 0)], clear.body))
    return (staging.scoped([clear, schedule], schedule) for schedule in schedules)


def _may_clear_first(problem: Problem) -> bool:
    """True if it is right to treat every row as empty, and then to redo those that are not."""
    unread = all(view.pointer != problem.output.pointer for view in problem.views[:-1])
    if problem.accumulate == 0:
        return unread
    joins_last = problem.ordered and not problem.continues  # which turns an old -0 into 0
    return not (has_epilogue(problem) or joins_last) and (unread or problem.accumulate == 1)


def _transposed(product: SparseProduct, solve: Solver, in_place: bool) -> Iterator[Schedule]:
    """For each dense letter of over 2 indices, stage the operands that are strided along it."""
    problem, machine, letters = product.problem, solve.machine, product.dense_free
    for letter in letters if machine.vectors(problem) and not machine.small else ():
        moving = ((n, view) for n, view in enumerate(problem.inputs) if letter in view.strides)
        inputs = tuple(n for n, view in moving if not view.runs_along(letter))
        output = letter != problem.innermost
        stage = Staging(solve, _direct, letters, letter, inputs, output or in_place)
        if (inputs or output) and problem.typical([letter]) > 2 and stage.fits(problem):
            yield stage.schedule(problem)


def _columns_are_independent(product: SparseProduct) -> bool:
    """True if, in an update in place, each dense column of the output needs only its old self."""
    output, letters = product.problem.output, product.dense_free
    aliases = [view for view in product.problem.inputs if view.pointer == output.pointer]
    alike = all(view.strides.get(x) == output.strides[x] for view in aliases for x in letters)
    return product.fixed and alike and not any(view.entries for view in aliases)


def _in_place(problem: Problem, solve: Solver) -> Iterator[Schedule]:
    """The schedules that hold the new columns, in registers or scratch, until the old are read."""
    product, machine = sparse_product(problem), solve.machine
    assert product
    letters = product.dense_free
    for simd in vectorisation.choices(problem, machine, letters) if not machine.small else ():
        yield from unrolled.candidates(product, simd, True)
    yield from _transposed(product, solve, True)
    letter = vectorisation.innermost(problem, letters)
    yield Staging(solve, _direct, letters, letter, (), True).schedule(problem)
