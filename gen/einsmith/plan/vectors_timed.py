"""Choose the sizes at which a kernel is timed, and count what it does there."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from einsmith.model.kernel import Kernel
from einsmith.plan.vectors import contraction_cost, extents, largest_operand, least_arguments, work

_DEFAULTS = (4000, 1000, 400, 200, 96, 48, 24, 16)
_DEFAULT_WORK = 1 << 24
_DEFAULT_ELEMENTS = 1 << 18
_LOOP_WORK = 1 << 24  # beyond which a plain loop does only part of its job


@dataclass(frozen=True)
class Timed:
    kernel: Kernel
    sizes: Mapping[str, int]  # of every index
    clipped: Mapping[str, int]  # the indices of which the plain loops cover only so many

    @property
    def loop_share(self) -> float:
        """The part of the work that the plain loops do."""
        return prod(count / self.sizes[x] for x, count in self.clipped.items())

    @property
    def operations(self) -> int:
        """One for each scalar operation, with 6 for a complex product and 2 for a complex sum."""
        formula, arithmetic = self.kernel.contraction, self.kernel.contraction.arithmetic
        terms = contraction_cost(self.kernel, self.sizes)
        nest = prod(self.sizes.values())
        applied = terms if terms < nest else terms * (len(formula.inputs) - 1)
        joined = terms if formula.summed or formula.accumulate else 0
        if arithmetic.accumulator.kind != "complex":
            return applied + joined
        return applied * (6 if arithmetic.operation == "mul" else 2) + 2 * joined

    @property
    def bytes(self) -> int:
        """Those of the operands that a call touches."""
        formula = self.kernel.contraction
        dtypes = (*self.kernel.contraction.dtypes, self.kernel.contraction.arithmetic.result)
        return sum(
            dtype.size * prod(self.sizes[x] for x in set(access.indices))
            for access, dtype in zip((*formula.inputs, formula.target), dtypes, strict=True)
        )


def timed(kernel: Kernel, given: Mapping[str, int]) -> Timed:
    """`kernel` at the `given` run-time sizes, with the others equal and of moderate cost."""
    least = least_arguments(kernel)
    for default in _DEFAULTS if len(least) < 4 else (*_DEFAULTS, 8, 4, 2):
        arguments = {x: max(default, least[x]) for x in least}
        small = largest_operand(kernel, arguments) <= _DEFAULT_ELEMENTS
        if small and work(kernel, arguments) <= _DEFAULT_WORK:
            break
    sizes = extents(kernel, arguments | {x: given[x] for x in least if x in given})

    # The outermost loops are cut first, which leaves the inner ones as they would be.
    clipped, nest = {}, prod(sizes.values())
    for x in (*kernel.contraction.target.indices, *kernel.contraction.summed):
        if nest > _LOOP_WORK and sizes[x] > 1:
            rest = nest // sizes[x]
            clipped[x] = max(1, _LOOP_WORK // rest)
            nest = rest * clipped[x]
    return Timed(kernel, sizes, clipped)
