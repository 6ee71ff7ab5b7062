"""What `einsmith bench` times: a kernel's sizes, its operation count and its baseline.

The baseline is the plain loops that a programmer would write, so the formula is first split into
statements that repeat no work needlessly.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import repeat
from math import ceil, prod

from einsmith.harness import layout
from einsmith.harness.cases import upright
from einsmith.harness.cost import contraction_cost, is_staged, nest_of, work
from einsmith.harness.fitting import pointers
from einsmith.harness.solves import matrix_temporaries, solve_of
from einsmith.model import formula
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import (
    Access,
    Expression,
    Fold,
    ForLoop,
    Function,
    MatrixStatement,
    Statement,
    free_indices,
)
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand

_DEFAULTS = (4000, 1000, 400, 200, 96, 48, 24, 16)
_DEFAULT_WORK = 1 << 24
_DEFAULT_ELEMENTS = 1 << 18
_ENTRIES_A_ROW = 8  # by default, where row pointers cut up an index
_LOOP_WORK = 1 << 24  # beyond which a plain loop does only part of its job


def broken_up(kernel: Kernel, sizes: layout.Sizes) -> Kernel:
    """The kernel with one contraction to a statement, and loop-invariant sums in temporaries."""
    statements: list[Statement] = []
    operands = list(kernel.operands)
    made = matrix_temporaries(kernel.formula.statements)
    loops: tuple[ForLoop, ...] = ()  # around the statement at hand
    # A sum that depends on these is worked out only where their ranges reach.
    sparse = {
        x.letter
        for fold in kernel.formula.folds
        for x in fold.ranges
        if x.start.index_operands or x.stop.index_operands
    }

    def varying(indices: Iterable[str]) -> tuple[str, ...]:
        return tuple(x for x in dict.fromkeys(indices) if all(x != y.letter for y in loops))

    def held(fold: Fold, order: tuple[str, ...]) -> Access:
        free = free_indices(fold)
        indices = tuple(x for x in varying((*order, *free)) if x in free)
        operands.append(Operand(f"held {len(operands)}", fold.dtype, "temporary", indices))
        target = Access(operands[-1].name, indices, fold.dtype)
        statements.append(Statement(target, fold, loops=loops))
        return target

    def visit(x: Expression, around: tuple[str, ...]) -> Expression:
        if not isinstance(x, Fold | Function):
            return x
        free = varying(free_indices(x))
        may_move = isinstance(x, Fold) and bool(x.summed) and sparse.isdisjoint(free)
        repeated = may_move and len(free) < len(around)
        x = opened(x, tuple(y for y in around if y in free) if repeated else around)
        if isinstance(x, Fold) and (repeated or (may_move and solve_of(x, made))):
            return held(x, around)
        return x

    def opened(x: Fold | Function, around: tuple[str, ...]) -> Fold | Function:
        inside = (*around, *x.summed) if isinstance(x, Fold) else around
        x = replace(x, arguments=tuple(visit(y, inside) for y in x.arguments))
        while isinstance(x, Fold) and sparse.isdisjoint(free_indices(x)):
            if not (part := _first_product(x, sizes, varying)):
                break
            rest = [y for y in x.arguments if y not in part.arguments]
            summed = tuple(y for y in x.summed if y not in part.summed)
            x = _with(x, summed, (held(part, inside), *rest))
        return x

    for whole in kernel.formula.statements:
        loops = whole.loops
        for statement in _terms(whole, kernel):
            around = varying(statement.target.indices)
            value = opened(statement.value, around)
            assert isinstance(value, Fold)
            is_plain = type(statement) is Statement and isinstance(statement.target, Access)
            symmetry = kernel.by_name[statement.target.operand].symmetry
            if solve_of(value, made) and (statement.accumulate or symmetry or not is_plain):
                value = _with(value, (), (held(value, around),))
            statements.append(replace(statement, value=value))
    split = replace(kernel.formula, statements=tuple(statements))
    return replace(kernel, formula=split, operands=tuple(operands))


def _with(fold: Fold, summed: tuple[str, ...], arguments: tuple[Expression, ...]) -> Fold:
    how = replace(fold.arithmetic, casts=fold.arithmetic.casts[:1] * len(arguments))
    return Fold(how, summed, arguments)


def _first_product(
    fold: Fold, sizes: layout.Sizes, varying: Callable[[Iterable[str]], tuple[str, ...]]
) -> Fold | None:
    """The cheapest part of a chain that can be summed by itself."""
    how, arrays = fold.arithmetic, [x for x in fold.arguments if varying(free_indices(x))]
    is_product = (how.operation, how.reduction) == ("mul", "add") and not fold.ranges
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
            parts.append((prod(sizes[x] for x in varying(letters)), part))
    return min(parts, key=lambda x: x[0])[1] if parts else None


def _terms(statement: Statement, kernel: Kernel) -> list[Statement]:
    """A sum of contractions as one statement for each, all but the first accumulating."""
    target, value = statement.target, statement.value
    how = value.arithmetic
    adds = (how.operation, how.reduction, value.summed) == ("add", "add", ())
    if (
        type(statement) is not Statement
        or not (adds and isinstance(target, Access) and any(x.summed for x in formula.folds(value)))
        or {*how.casts, how.accumulator} != {how.result}
        or kernel.by_name[target.operand].symmetry
    ):
        return [statement]
    first = [x for x in value.arguments if formula.reads(x, target.operand)]
    if first[1:]:
        return [statement]

    def alone(x: Expression) -> Fold:
        is_sum = isinstance(x, Fold) and x.arithmetic.reduction == "add" and x.dtype == how.result
        return x if isinstance(x, Fold) and is_sum else _with(value, (), (x,))

    terms = (*first, *(x for x in value.arguments if x not in first))
    return [
        replace(statement, value=alone(x), accumulate=statement.accumulate or n > 0)
        for n, x in enumerate(terms)
    ]


def shared_index(kernel: Kernel) -> str | None:
    """The batch index, if one outer loop over it can enclose all the statements."""
    statements = kernel.formula.statements
    written = {x.target.operand for x in statements}
    uses = [x.target for x in statements]
    uses += [x for x in kernel.formula.reads if x.operand in written]
    in_loop = any(x.loops for x in statements)
    if in_loop or not all(isinstance(x, Access) and x.indices for x in uses):
        return None
    index = uses[0].indices[0]
    leads = all(x.indices[0] == index and index not in x.indices[1:] for x in uses)
    summed = any(index in fold.summed for fold in kernel.formula.folds)
    leads &= all(x.batch for x in statements if isinstance(x, MatrixStatement))
    mirrored = any(kernel.by_name[x].symmetry and len(kernel.by_name[x].axes) < 3 for x in written)
    return index if leads and statements[1:] and not summed and not mirrored else None


@dataclass(frozen=True)
class Timed:
    """A kernel at the sizes of its benchmark, and the plain loops that it is timed against."""

    kernel: Kernel
    sizes: Mapping[str, int]  # of every name
    loops: Kernel  # the kernel, split into one statement for each loop nest
    # By statement of `loops`: the shortened trip counts of loops that would take too long.
    clipped: Mapping[int, Mapping[str, int]]
    loop_share: float = 1  # the fraction of the work that the shortened loops do

    @property
    def case(self) -> tuple[int, ...]:
        """The sizes as a test case lists them, with run-time strides that leave no gaps."""
        return layout.case_sizes(self.kernel, self.sizes, repeat(0))

    @property
    def operations(self) -> int:
        """A contraction's scalar operations, with 6 for a complex product and 2 for a sum."""
        [statement] = self.kernel.formula.statements
        fold = statement.value
        terms, nest = contraction_cost(fold, self.sizes), prod(self.sizes[x] for x in nest_of(fold))
        applied = terms if terms < nest else terms * (len(fold.arguments) - 1)
        joined = terms if fold.summed or statement.accumulate else 0
        if fold.arithmetic.accumulator.kind != "complex":
            return applied + joined
        return applied * (6 if fold.arithmetic.operation == "mul" else 2) + 2 * joined

    @property
    def accumulator(self) -> Dtype:
        """The dtype in which most of the work is accumulated."""
        heaviest = max(self.kernel.formula.folds, key=lambda x: contraction_cost(x, self.sizes))
        return heaviest.arithmetic.accumulator

    @property
    def bytes(self) -> int:
        """The bytes of operands that one call reads or writes."""
        arrays = (x for x in self.kernel.operands if x.role not in ("scalar", "temporary"))
        return sum(x.dtype.size * self._touched(x) for x in arrays)

    def _touched(self, operand: Operand) -> int:
        targets = (statement.target for statement in self.kernel.formula.statements)
        uses = (*self.kernel.formula.reads, *targets)
        own = (set(x.indices) for x in uses if x.operand == operand.name)
        named = sum(prod(self.sizes[x] for x in indices) for indices in own)
        size = prod(layout.shape_of(operand, self.sizes))
        return min(named, len(operand.known.positions) if operand.known else size)


def timed(kernel: Kernel, given: Mapping[str, int]) -> Timed:
    """`kernel` at the `given` run-time sizes, with the others equal and of moderate cost."""
    least = layout.least_arguments(kernel)
    most = _DEFAULT_WORK // 8 if is_staged(kernel) else _DEFAULT_WORK  # their loops are never cut
    ranges = [x for fold in kernel.formula.folds for x in fold.ranges]
    entries = {kernel.sizes[x.letter].follows for x in ranges if pointers(x)}
    for default in (*_DEFAULTS, 8, 4, 2) if len(least) >= 4 else _DEFAULTS:
        even = {x: default * _ENTRIES_A_ROW if x in entries else default for x in least}
        wanted = upright(kernel, even)
        arguments = layout.fitted(kernel, {x: max(wanted[x], least[x]) for x in least})
        small = layout.largest_operand(kernel, arguments) <= _DEFAULT_ELEMENTS
        if small and work(kernel, arguments) <= most:
            break
    sizes = layout.extents(kernel, {x: given.get(x, arguments[x]) for x in least})

    # The outermost loops are cut first, which leaves the inner ones as they would be.
    clipped: dict[int, dict[str, int]] = {}
    loops = broken_up(kernel, sizes)
    if ranges or is_staged(kernel):  # a part of the job would change what the rest does
        return Timed(kernel, sizes, loops, clipped)
    statements, outer = loops.formula.statements, shared_index(loops)
    costs = [_loop_cost(x.value, x.target.indices, sizes) for x in statements]
    share = _LOOP_WORK / max(sum(costs), 1)
    for number, statement in enumerate(statements):
        left, short = ceil(costs[number] * share), dict(sizes)
        summed = (x for fold in formula.folds(statement.value) for x in fold.summed)
        for x in dict.fromkeys((*statement.target.indices, *summed)):
            cost = _loop_cost(statement.value, statement.target.indices, short)
            if share < 1 and (x == outer or (cost > left and sizes[x] > 1)):
                short[x] = max(1, int(share * sizes[x]) if x == outer else left * sizes[x] // cost)
                clipped.setdefault(number, {})[x] = short[x]
    done = (
        _loop_cost(x.value, x.target.indices, {**sizes, **clipped.get(number, {})})
        for number, x in enumerate(statements)
    )
    return Timed(kernel, sizes, loops, clipped, sum(done) / sum(costs) if clipped else 1)


def _loop_cost(value: Fold, outer: tuple[str, ...], sizes: Mapping[str, int]) -> int:
    """The trips of the innermost loops, where each sum is a loop nest within those around it."""

    def trips(x: Expression) -> int:
        if not isinstance(x, Fold | Function):
            return 0
        inner = sum(map(trips, x.arguments))
        if isinstance(x, Fold) and x.summed:
            return prod(sizes[y] for y in x.summed) * max(inner, 1)
        return inner

    return prod(sizes[x] for x in set(outer)) * max(trips(value), 1)
