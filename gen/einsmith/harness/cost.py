"""Roughly what it costs to compute a formula, whatever the plan."""

from collections.abc import Iterator
from math import ceil, prod

from einsmith.harness.layout import Sizes, extents
from einsmith.model.formula import Access, Expression, Fold, Function, free_indices
from einsmith.model.kernel import Kernel

_SPARSE_PENALTY = 16  # how much more a listed entry may cost than a dense one


def folds(expression: Expression) -> Iterator[Fold]:
    if isinstance(expression, Fold):
        yield expression
    if isinstance(expression, Fold | Function):
        for argument in expression.arguments:
            yield from folds(argument)


def nest_of(fold: Fold) -> tuple[str, ...]:
    return (*free_indices(fold), *fold.summed)


def contraction_cost(fold: Fold, sizes: Sizes) -> int:
    """The terms it takes to compute `fold`: a sum of products is done a letter at a time."""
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
    """The share of a lone product's terms that its sparsest factor leaves."""
    if fold.arithmetic.operation != "mul" or sum(bool(free_indices(x)) for x in fold.arguments) > 2:
        return 1
    known = (kernel.by_name[x.operand].known for x in fold.arguments if isinstance(x, Access))
    return min((len(x.positions) / max(prod(x.shape), 1) for x in known if x), default=1)


def work(kernel: Kernel, arguments: Sizes) -> int:
    """An estimate that holds even if run-time sizes leave the kernel no good order of summing."""
    sizes = {x: max(size, 1) for x, size in extents(kernel, arguments).items()}
    fixed = {x: 1 if kernel.sizes[x].follows else size for x, size in sizes.items()}
    total = 0
    for statement in kernel.formula.statements:
        own = 0
        for fold in folds(statement.value):
            terms = contraction_cost(fold, fixed) * prod(
                sizes[x] // fixed[x] for x in nest_of(fold)
            )
            share = _SPARSE_PENALTY * density(kernel, fold)
            own += terms if share >= 1 else ceil(terms * share)
        # A statement may write little of its target, such as the diagonal, but all is checked.
        axes = kernel.by_name[statement.target.operand].axes
        grown = prod(sizes[x] // fixed[x] for x in axes if isinstance(x, str))
        total += max(own, grown, prod(sizes[x] for x in set(statement.target.indices)))
    return total
