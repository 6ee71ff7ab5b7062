"""Split a formula into the statements that a programmer would write plain loops for.

Those loops are the baseline of `einsmith bench`, so they must not repeat work needlessly.
"""

from dataclasses import replace
from math import prod

from einsmith.harness.layout import Sizes
from einsmith.model import formula
from einsmith.model.formula import Access, Expression, Fold, Function, Statement, free_indices
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand


def broken_up(kernel: Kernel, sizes: Sizes) -> Kernel:
    """The kernel with one contraction to a statement, and loop-invariant sums in temporaries."""
    statements: list[Statement] = []
    operands = list(kernel.operands)

    def held(fold: Fold, order: tuple[str, ...]) -> Access:
        free = free_indices(fold)
        indices = tuple(x for x in dict.fromkeys((*order, *free)) if x in free)
        operands.append(Operand(f"held {len(operands)}", fold.dtype, "temporary", indices))
        statements.append(Statement(Access(operands[-1].name, indices, fold.dtype), fold))
        return Access(operands[-1].name, indices, fold.dtype)

    def visit(x: Expression, around: tuple[str, ...]) -> Expression:
        if not isinstance(x, Fold | Function):
            return x
        repeated = isinstance(x, Fold) and x.summed and len(free_indices(x)) < len(around)
        x = opened(x, tuple(y for y in around if y in free_indices(x)) if repeated else around)
        return held(x, around) if repeated and isinstance(x, Fold) else x

    def opened(x: Fold | Function, around: tuple[str, ...]) -> Fold | Function:
        inside = (*around, *x.summed) if isinstance(x, Fold) else around
        x = replace(x, arguments=tuple(visit(y, inside) for y in x.arguments))
        while isinstance(x, Fold) and (part := _first_product(x, sizes)):
            rest = [y for y in x.arguments if y not in part.arguments]
            summed = tuple(y for y in x.summed if y not in part.summed)
            x = _with(x, summed, (held(part, inside), *rest))
        return x

    for whole in kernel.formula.statements:
        for statement in _terms(whole, kernel):
            value = opened(statement.value, tuple(dict.fromkeys(statement.target.indices)))
            assert isinstance(value, Fold)
            statements.append(replace(statement, value=value))
    split = replace(kernel.formula, statements=tuple(statements))
    return replace(kernel, formula=split, operands=tuple(operands))


def _with(fold: Fold, summed: tuple[str, ...], arguments: tuple[Expression, ...]) -> Fold:
    how = replace(fold.arithmetic, casts=fold.arithmetic.casts[:1] * len(arguments))
    return Fold(how, summed, arguments)


def _first_product(fold: Fold, sizes: Sizes) -> Fold | None:
    """The cheapest part of a chain that can be summed by itself."""
    how, arrays = fold.arithmetic, [x for x in fold.arguments if free_indices(x)]
    is_product = (how.operation, how.reduction) == ("mul", "add")
    if not is_product or len(arrays) < 3 or how.casts[0].working != how.accumulator:
        return None
    parts = []
    for letter in fold.summed:
        own = tuple(x for x in arrays if letter in free_indices(x))
        others = {y for x in arrays if x not in own for y in free_indices(x)}
        letters = {y for x in own for y in free_indices(x)}
        if len(own) < len(arrays):
            part = _with(fold, tuple(x for x in fold.summed if x in letters - others), own)
            part = replace(part, arithmetic=replace(part.arithmetic, result=how.accumulator))
            parts.append((prod(sizes[x] for x in letters), part))
    return min(parts, key=lambda x: x[0])[1] if parts else None


def _terms(statement: Statement, kernel: Kernel) -> list[Statement]:
    """A sum of contractions as one statement for each, all but the first accumulating."""
    target, value = statement.target, statement.value
    how = value.arithmetic
    adds = (how.operation, how.reduction, value.summed) == ("add", "add", ())
    if (
        not (adds and isinstance(target, Access) and any(x.summed for x in formula.folds(value)))
        or {*how.casts, how.accumulator} != {how.result}
        or kernel.by_name[target.operand].symmetric
    ):
        return [statement]
    first = [x for x in value.arguments if formula.reads(x, target.operand)]
    if first[1:]:
        return [statement]

    def alone(x: Expression) -> Fold:
        is_sum = isinstance(x, Fold) and x.arithmetic.reduction == "add" and x.dtype == how.result
        return x if isinstance(x, Fold) and is_sum else _with(value, (), (x,))

    terms = (*first, *(x for x in value.arguments if x not in first))
    return [Statement(target, alone(x), statement.accumulate or n > 0) for n, x in enumerate(terms)]


def shared_index(kernel: Kernel) -> str | None:
    """The batch index, if one outer loop over it can enclose all the statements."""
    statements = kernel.formula.statements
    written = {x.target.operand for x in statements}
    uses = [x.target for x in statements]
    uses += [x for x in kernel.formula.reads if x.operand in written]
    if not all(isinstance(x, Access) and x.indices for x in uses):
        return None
    index = uses[0].indices[0]
    leads = all(x.indices[0] == index and index not in x.indices[1:] for x in uses)
    summed = any(index in fold.summed for fold in kernel.formula.folds)
    mirrored = any(kernel.by_name[x].symmetric and len(kernel.by_name[x].axes) < 3 for x in written)
    return index if leads and statements[1:] and not summed and not mirrored else None
