"""Estimate a formula's operation count without the planner, to keep test cases affordable."""

from math import ceil, prod

from einsmith.harness.layout import Sizes, extents
from einsmith.model.formula import Access, Fold, folds, free_indices
from einsmith.model.kernel import Kernel

_SPARSE_PENALTY = 16  # how much more a listed entry may cost than a dense one


def nest_of(fold: Fold) -> tuple[str, ...]:
    """The letters of its loop nest."""
    return (*free_indices(fold), *fold.summed)


def contraction_cost(fold: Fold, sizes: Sizes) -> int:
    """The number of terms in `fold`, if a chain of products is summed one letter at a time."""
    arithmetic, nest = fold.arithmetic, prod(sizes[x] for x in nest_of(fold))
    separable = arithmetic.operation == "mul" and arithmetic.reduction in ("add", "mean")
    if len(fold.arguments) < 2 or not separable:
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


def work(kernel: Kernel, arguments: Sizes) -> int:
    """The operations of one call, assuming that no run-time size gains from the order of sums."""
    sizes = {x: max(size, 1) for x, size in extents(kernel, arguments).items()}
    fixed = {x: 1 if kernel.sizes[x].follows else size for x, size in sizes.items()}
    at_run_time = {x: sizes[x] // fixed[x] for x in sizes}
    total = 0
    for statement in kernel.formula.statements:
        own = 0
        for fold in folds(statement.value):
            terms = contraction_cost(fold, fixed) * prod(at_run_time[x] for x in nest_of(fold))
            share = _SPARSE_PENALTY * density(kernel, fold)
            own += terms if share >= 1 else ceil(terms * share)
        # A statement may write little of its target, such as the diagonal, but all is checked.
        axes = kernel.by_name[statement.target.operand].axes
        grown = prod(at_run_time[x] for x in axes if isinstance(x, str))
        total += max(own, grown, prod(sizes[x] for x in set(statement.target.indices)))
    return total
