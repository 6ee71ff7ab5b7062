"""When a constant has an even-odd decomposition: its symmetry, and the products that can use it.

A matrix with B[x,i] = B[X-1-x, I-1-i] is centrosymmetric, and has parity 1. One with the opposite
sign is skew-centrosymmetric, and has parity -1. Either needs only half as many multiplications if
it is applied to the sums and the differences of mirrored elements.
"""

from collections.abc import Collection, Iterator, Sequence

from einsmith.model.dtypes import C128, F64, Dtype
from einsmith.model.formula import Access, Expression, Fold, Formula, Function, free_indices
from einsmith.model.operand import Known, Operand

# By how many epsilons of the largest entry two mirrored entries may differ. A basis that was
# computed by quadrature is symmetric only to rounding.
TOLERANCE = 64


def tolerance(known: Known, dtype: Dtype) -> float:
    epsilon = 2.0**-52 if dtype in (F64, C128) else 2.0**-23
    largest = max((abs(x or 0) for x in known.values), default=0)
    return TOLERANCE * epsilon * largest if dtype.is_inexact else 0


def mismatches(known: Known, dtype: Dtype, parity: int) -> Iterator[int]:
    """The positions of the entries that break this symmetry, as any that is not finite does."""
    last, most = known.shape[0] * known.shape[1] - 1, tolerance(known, dtype)
    for position, value in zip(known.positions, known.values, strict=True):
        gap = abs((value or 0) - parity * (known.at(last - position) or 0))
        if not gap <= most or gap == float("inf"):
            yield position


def is_constant_matrix(operand: Operand) -> bool:
    shape = operand.known.shape if operand.known and operand.role == "constant" else ()
    return len(shape) == 2 and min(shape) > 1


def parity_of(operand: Operand) -> int:
    """Of a constant matrix; 0 if it has neither symmetry."""
    assert operand.known
    for parity in (1, -1):
        if next(mismatches(operand.known, operand.dtype, parity), None) is None:
            return parity
    return 0


def contracted_letter(
    matrix: Access, others: Sequence[Expression], summed: Collection[str], kept: Collection[str]
) -> str | None:
    """The letter along which a factor can be split: one that is summed, with other factors that
    all lack the matrix's other letter. `kept` has the product's free letters."""
    letters = list(map(free_indices, others))
    for inner, outer in (matrix.indices[::-1], matrix.indices):
        partners = [x for x in letters if inner in x]
        survives = outer in kept or any(outer in x for x in letters)
        if inner in summed and partners and survives and all(outer not in x for x in partners):
            return inner
    return None


def sums_floats(node: Fold) -> bool:
    """Whether it is a floating-point product, or a sum of them."""
    how = node.arithmetic
    adds = how.operation == "mul" and how.reduction == "add"
    return adds and how.accumulator.is_inexact and how.casts[0].working == how.accumulator


def is_contracted(name: str, formula: Formula) -> bool:
    """Whether some product of the formula could split this matrix."""
    for node in (x for x in formula.folds if x.summed and x.arithmetic.reduction == "add"):
        factors = list(_factors(node, node))
        for place, factor in enumerate(factors):
            others = factors[:place] + factors[place + 1 :]
            if not (isinstance(factor, Access) and factor.operand == name):
                continue
            if contracted_letter(factor, others, node.summed, free_indices(node)):
                return True
    return False


def _factors(node: Expression, total: Fold) -> Iterator[Expression]:
    """Those of a term of `total`, through signs, parentheses, and divisors of the whole sum."""
    if isinstance(node, Function) and node.name == "neg":
        yield from _factors(node.arguments[0], total)
    elif not isinstance(node, Fold) or (node.summed and node is not total):
        yield node
    elif sums_floats(node):
        yield from (x for argument in node.arguments for x in _factors(argument, total))
    elif node.arithmetic.operation == "div" and node.arithmetic.accumulator.kind == "float":
        dividend, *divisors = node.arguments
        whole = all(x not in total.summed for divisor in divisors for x in free_indices(divisor))
        yield from _factors(dividend, total) if whole else [node]
    else:
        yield node
