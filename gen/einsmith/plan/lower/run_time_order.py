"""Choose among a few contraction orders at run time, by their operation counts at the real sizes.

The best order of a chain depends on which of its sizes are small. So it is ordered again with each
run-time size in turn taken to be smaller or larger than the others, and the orders that then save
much get code of their own.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from einsmith.model.formula import Statement, free_indices
from einsmith.model.kernel import Kernel
from einsmith.model.sizes import Size
from einsmith.plan.ir.loops import branch
from einsmith.plan.ir.numbers import Number, product, terms
from einsmith.plan.ir.problem import TYPICAL_EXTENT
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.ir.steps import Block, Test
from einsmith.plan.lower import kernels, rewriting, trees
from einsmith.plan.lower.algebra import Algebra
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import extent_of
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver

STRATEGY = "order chosen at run time"


def with_other_orders(found: list[Schedule], kernel: Kernel, solve: Solver) -> list[Schedule]:
    """Each of these schedules, which compute nothing twice, behind tests for cheaper orders."""
    options = kernel.options
    bounded = options.small or options.reproducible or options.max_stack is not None
    products = (x for x in kernel.formula.folds if x.summed and trees.is_product(x))
    chained = sum(len(x.arguments) - 1 for x in products) > 1
    looped = kernel.formula.has_loops
    if bounded or looped or not chained or len(kernel.formula.reads) > heuristics.REORDERED_READS:
        return found
    variants = _variants(kernel, _terms_of(found[0]))
    others = [kernels.candidates(x, solve, once=True)[0] for x in variants]
    return [_choosing([*others, usual]) for usual in found] if others else found


def taken(schedule: Schedule, arguments: Mapping[str, int]) -> Schedule:
    """The schedule that runs at these sizes."""
    if schedule.strategy != STRATEGY:
        return schedule
    counts = [_at(count, arguments) for count in _weighted_terms(schedule.children)]
    return schedule.children[counts.index(min(counts))]


def _variants(kernel: Kernel, usual: Number) -> Iterator[Kernel]:
    """The kernel with sizes to expect that give another order, from the one that saves most."""
    gains: dict[Number, tuple[float, dict[str, int]]] = {}
    for sizes in _skewed(kernel.size_arguments):
        facts = Facts.of(replace(kernel, expected_sizes=sizes))
        statements = rewriting.simplified(kernel.formula.statements, Algebra(facts, whole=True))
        own = sum(_terms(statement, facts.sizes) for statement in statements)
        gain = _at(usual, sizes) / max(1, _at(own, sizes))
        if gain >= heuristics.RUN_TIME_ORDER_GAIN:
            gains.setdefault(own, (gain, sizes))
    best = sorted(gains.values(), key=lambda x: -x[0])[: heuristics.MOST_RUN_TIME_ORDERS]
    for number, (_, sizes) in enumerate(best):
        # Its routines are named after it, and no row begins with a digit.
        yield replace(kernel, name=f"{number}order_{kernel.name}", expected_sizes=sizes)


def _skewed(letters: Sequence[str]) -> Iterator[dict[str, int]]:
    extents = (heuristics.SMALL_RUN_TIME_EXTENT, TYPICAL_EXTENT)
    for own, others in (extents, extents[::-1]) if letters[1:] else ():
        yield from (dict.fromkeys(letters, others) | {letter: own} for letter in letters)


def _choosing(orders: Sequence[Schedule]) -> Schedule:
    """The first order that has no more terms than any later one. The last is the usual one."""
    counts, usual = _weighted_terms(orders), orders[-1]
    body: Block = (usual,)
    for place in reversed(range(len(orders) - 1)):
        excesses = (later - counts[place] for later in counts[place + 1 :])
        tests = [Test("product_reaches", excess, 0) for excess in excesses if excess != 0]
        body = branch(tests, (orders[place],), body)
    children = tuple(orders)
    return replace(
        usual, strategy=STRATEGY, parameters={}, children=children, body=body, short_vectors=False
    )


def _weighted_terms(orders: Sequence[Schedule]) -> list[Number]:
    """With a handicap on all but the usual order, which the cost model has found the best."""
    handicap, par = heuristics.RUN_TIME_ORDER_HANDICAP
    return [_terms_of(x) * (par if x is orders[-1] else handicap) for x in orders]


def _terms_of(schedule: Schedule) -> Number:
    return sum(_terms(one.statement, one.sizes) for one in schedule.passes)


def _terms(statement: Statement, sizes: Mapping[str, Size]) -> Number:
    """The number of terms in all its reductions."""
    nests: Iterable[tuple[str, ...]] = (
        (*free_indices(node), *node.summed) for node in trees.reductions(statement.value)
    )
    return sum(product(extent_of(sizes[x]) for x in letters) for letters in nests)


def _at(number: Number, arguments: Mapping[str, int]) -> int:
    values = {f"n_{letter}": size for letter, size in arguments.items()}
    return sum(times * math.prod(values[x] for x in names) for names, times in terms(number))
