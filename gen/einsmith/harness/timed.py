"""Choose the sizes at which a kernel is timed, and count what it does there."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from math import ceil, prod

from einsmith.harness import layout
from einsmith.harness.cost import contraction_cost, nest_of, work
from einsmith.harness.loops import broken_up, shared_index
from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Expression, Fold, Function, folds
from einsmith.model.kernel import Kernel
from einsmith.model.operand import Operand

_DEFAULTS = (4000, 1000, 400, 200, 96, 48, 24, 16)
_DEFAULT_WORK = 1 << 24
_DEFAULT_ELEMENTS = 1 << 18
_LOOP_WORK = 1 << 24  # beyond which a plain loop does only part of its job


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
        formula = self.kernel.formula
        uses = (*formula.reads, *(statement.target for statement in formula.statements))
        own = (set(x.indices) for x in uses if x.operand == operand.name)
        named = sum(prod(self.sizes[x] for x in indices) for indices in own)
        size = prod(layout.shape_of(operand, self.sizes))
        return min(named, len(operand.known.positions) if operand.known else size)


def timed(kernel: Kernel, given: Mapping[str, int]) -> Timed:
    """`kernel` at the `given` run-time sizes, with the others equal and of moderate cost."""
    least = layout.least_arguments(kernel)
    for default in (*_DEFAULTS, 8, 4, 2) if len(least) >= 4 else _DEFAULTS:
        arguments = layout.fitted(kernel, {x: max(default, least[x]) for x in least})
        small = layout.largest_operand(kernel, arguments) <= _DEFAULT_ELEMENTS
        if small and work(kernel, arguments) <= _DEFAULT_WORK:
            break
    sizes = layout.extents(kernel, {x: given.get(x, arguments[x]) for x in least})

    # The outermost loops are cut first, which leaves the inner ones as they would be.
    clipped: dict[int, dict[str, int]] = {}
    loops = broken_up(kernel, sizes)
    statements, outer = loops.formula.statements, shared_index(loops)
    costs = [_loop_cost(x.value, x.target.indices, sizes) for x in statements]
    share = _LOOP_WORK / max(sum(costs), 1)
    for number, statement in enumerate(statements):
        left, short = ceil(costs[number] * share), dict(sizes)
        summed = (x for fold in folds(statement.value) for x in fold.summed)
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
