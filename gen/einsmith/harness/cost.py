"""Estimate a formula's operation count without the planner, to keep test cases affordable."""

from math import ceil, prod

from einsmith.harness.fitting import pointers
from einsmith.harness.layout import Sizes, extents
from einsmith.model.formula import (
    Access,
    Fold,
    MatrixStatement,
    Requirement,
    Statement,
    folds,
    free_indices,
)
from einsmith.model.kernel import Kernel

_SPARSE_PENALTY = 16  # how much more a listed entry may cost than a dense one
_FACTORISATION_SAVING = 8  # a factorisation of n x n costs as much as n^3 terms over this


def nest_of(fold: Fold) -> tuple[str, ...]:
    """The letters of its loop nest."""
    return (*free_indices(fold), *fold.summed)


def row_letters(fold: Fold) -> set[str]:
    """Those along which its ranges tile their index, as `r` in `k in ptr[r]..ptr[r+1]`. So they
    add nothing to the number of its terms."""
    return {
        letter
        for bounds in fold.ranges
        for start, stop in zip(
            bounds.start.index_operands, bounds.stop.index_operands, strict=False
        )
        if start.operand == stop.operand in pointers(bounds)
        for own, following in zip(start.subscripts, stop.subscripts, strict=True)
        if own != following
        for letter in own.indices
    }


def contraction_cost(fold: Fold, sizes: Sizes) -> int:
    """The number of terms in `fold`, if a chain of products is summed one letter at a time."""
    arithmetic, nest = fold.arithmetic, prod(sizes[x] for x in nest_of(fold))
    separable = arithmetic.operation == "mul" and arithmetic.reduction in ("add", "mean")
    if len(fold.arguments) < 2 or not separable or fold.ranges:
        return nest
    factors = [set(free_indices(x)) for x in fold.arguments]

    def beside(letter: str) -> set[str]:
        return set().union(*(factor for factor in factors if letter in factor))

    cost, left = 0, list(fold.summed)
    while left:
        letter = min(left, key=lambda x: prod(sizes[y] for y in beside(x)))
        letters = beside(letter)
        cost += prod(sizes[x] for x in letters)
        factors = [*(factor for factor in factors if letter not in factor), letters - {letter}]
        left.remove(letter)
    if len(factors) > 1:
        cost += prod(sizes[x] for x in free_indices(fold))
    return min(cost, nest)


def density(kernel: Kernel, fold: Fold) -> float:
    """The fraction of nonzeros in the sparser factor of a product of two. Otherwise 1."""
    if fold.arithmetic.operation != "mul" or sum(bool(free_indices(x)) for x in fold.arguments) > 2:
        return 1
    known = (kernel.by_name[x.operand].known for x in fold.arguments if isinstance(x, Access))
    return min((len(x.positions) / max(prod(x.shape), 1) for x in known if x), default=1)


def is_staged(kernel: Kernel) -> bool:
    """Whether it has a loop, a requirement or a matrix function."""
    return any(map(_is_run_in_full, kernel.formula.statements))


def _is_run_in_full(statement: Statement) -> bool:
    return bool(statement.loops) or isinstance(statement, MatrixStatement | Requirement)


def work(kernel: Kernel, arguments: Sizes) -> int:
    """The operations of one call, assuming that no run-time size gains from the order of sums."""
    sizes = {x: max(size, 1) for x, size in extents(kernel, arguments).items()}
    return sum(_work_of(statement, kernel, sizes) for statement in kernel.formula.statements)


def least_effort(kernel: Kernel, arguments: Sizes) -> int:
    """The work that the reference cannot sample: all up to the last staged statement."""
    sizes = {x: max(size, 1) for x, size in extents(kernel, arguments).items()}
    statements = list(kernel.formula.statements)
    while statements and not _is_run_in_full(statements[-1]):
        statements.pop()
    return sum(_work_of(statement, kernel, sizes) for statement in statements)


def _work_of(statement: Statement, kernel: Kernel, whole: Sizes) -> int:
    turns = prod(whole[loop.letter] for loop in statement.loops)
    sizes = {**whole, **{loop.letter: 1 for loop in statement.loops}}
    own, rows = 0, set[str]()
    for fold in folds(statement.value):
        rows |= row_letters(fold)
        tiled = {x: 1 if x in rows else size for x, size in sizes.items()}
        fixed = {x: 1 if kernel.sizes[x].follows else size for x, size in tiled.items()}
        terms = contraction_cost(fold, fixed) * prod(tiled[x] // fixed[x] for x in nest_of(fold))
        terms //= prod(whole[x] // sizes[x] for x in rows)  # if a loop takes a row a turn
        share = _SPARSE_PENALTY * density(kernel, fold)
        own += terms if share >= 1 else ceil(terms * share)
    if isinstance(statement, MatrixStatement):
        own *= 2 + sizes[statement.axes[1]] // _FACTORISATION_SAVING
    # A statement may write little of its target, such as the diagonal, but all is checked.
    axes = kernel.by_name[statement.target.operand].axes
    grown = prod(whole[x] for x in axes if isinstance(x, str) and kernel.sizes[x].follows)
    return max(turns * max(own, prod(sizes[x] for x in set(statement.target.indices))), grown)
