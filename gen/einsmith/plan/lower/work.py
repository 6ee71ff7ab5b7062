"""Count the work of a formula's schedule: its operations, and its traffic through the caches."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from einsmith.model.dtypes import Dtype
from einsmith.model.formula import Element, Fold, Statement, free_indices
from einsmith.model.functions import CHEAP
from einsmith.model.sizes import Size
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.ir.passes import Pass
from einsmith.plan.lower import matrix_work, sparsity, trees
from einsmith.plan.lower.facts import Facts, Window
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.cpu import Cpu
from einsmith.plan.machine.machine import Machine

Arguments = Mapping[str, int]  # a kernel's run-time sizes


class Operations(NamedTuple):
    multiplications: int
    others: int  # additions and all else
    flops: int  # both together, where a complex product is 6 and any other complex operation 2


def once(statements: Sequence[Statement], facts: Facts) -> list[Pass]:
    """The passes of a schedule that repeats nothing."""
    table = (facts.sizes, facts.operands, facts.patterns)
    return [Pass(s, sparsity.triangle_of(s), {}, False, *table) for s in statements]


def operations(passes: Iterable[Pass], arguments: Arguments) -> Operations:
    multiplications = others = flops = 0
    for node, (products, rest) in _counts(passes, arguments):
        dtype = node.arithmetic.accumulator if isinstance(node, Fold) else node.dtype
        multiplications, others = multiplications + products, others + rest
        if dtype.kind != "complex":
            flops += products + rest
        elif isinstance(node, Fold) or node.name not in CHEAP:
            flops += 6 * products + 2 * rest
    return Operations(multiplications, others, flops)


def arithmetic_cycles(passes: Iterable[Pass], arguments: Arguments, machine: Machine) -> float:
    """A rough time, to set against that of the traffic. It needs no micro-kernel to be planned."""
    total = 0.0
    for one in passes:
        excess = heuristics.TRIANGLE_EXCESS if one.triangle else 1
        for node, count in _counts([one], arguments):
            lanes = max(1, max(machine.target.widths, default=0) // node.dtype.size)
            busy = _busy_lanes(one, lanes)
            total += excess * _cycles_per_vector(node, machine.cpu) * sum(count) / busy
    return total


def _busy_lanes(one: Pass, lanes: int) -> float:
    """On average, if the loops around a pass cut the rows of a matrix into short pieces."""
    *rows, column = one.statement.target.indices or [""]
    size = dict(one.loops).get(column) if rows else None
    return size / ceil_div(size, lanes) if size else lanes


def _cycles_per_vector(node: trees.Compound, cpu: Cpu) -> float:
    if isinstance(node, Fold):
        return 1 / (2 * cpu.arithmetic_ports) if node.summed else 1
    return 1 if node.name in CHEAP else heuristics.FUNCTION_CYCLES


def memory_cycles(passes: Iterable[Pass], arguments: Arguments, cpu: Cpu) -> float:
    """The time to move operands and temporaries through the caches, and to get an arena."""
    total, borrowed = 0.0, dict[str, float]()
    for one in passes:
        facts, target = _facts_at(one, arguments), one.statement.target
        total += _short_runs(one, facts, cpu)
        for element in dict.fromkeys(trees.elements_of(one.statement)):
            size = facts.typical(set(element.indices)) * element.dtype.size
            if known := facts.operands[element.operand].known:
                size = min(size, len(known.positions) * element.dtype.size)
            held = min(size, _held_bytes(element, one, facts))
            rereads = _trips(one, set(element.indices), facts) - 1
            reread = min(held, _reused_bytes(element, one, facts))
            total += size * cycles_per_byte(held, cpu)
            total += size * rereads * reread_cycles_per_byte(reread, element.dtype, cpu)
            if one.borrows and element == target:
                borrowed[target.operand] = held
    return total + sum(map(borrowing_cycles, borrowed.values()))


def has_short_runs(passes: Iterable[Pass], arguments: Arguments, cpu: Cpu) -> bool:
    return any(_short_runs(one, _facts_at(one, arguments), cpu) for one in passes if one.loops)


def _short_runs(one: Pass, facts: Facts, cpu: Cpu) -> float:
    found = dict.fromkeys(trees.elements_of(one.statement))
    given = (x for x in found if x.operand not in one.held and not facts.operands[x.operand].known)
    return sum(
        short_run_cycles(x, {y: facts.typical([y]) for y in x.indices}, dict(one.loops), cpu)
        for x in given
    )


def short_run_cycles(
    element: Element, extents: Mapping[str, int], block: Mapping[str, int], cpu: Cpu
) -> float:
    """What it adds to go through an operand in blocks that take a short piece of each of many
    rows, which defeats the prefetcher."""
    letters = list(dict.fromkeys(element.indices))
    held = [min(extents[x], block.get(x, extents[x])) for x in letters]
    cut = max((n for n, x in enumerate(letters) if held[n] < extents[x]), default=0)
    if math.prod(held[:cut]) <= heuristics.PREFETCHED_STREAMS:
        return 0
    run = math.prod(held[cut:]) * element.dtype.size
    size = math.prod(extents[x] for x in letters) * element.dtype.size
    misses = cycles_per_byte(size, cpu) - heuristics.HIT_CYCLES_PER_BYTE
    fetches = max(1, cpu.line_bytes / max(run, 1))  # of each cache line
    return size * misses * fetches * max(0, 1 - run / heuristics.LEAST_RUN_BYTES)


def largest_temporary(passes: Iterable[Pass], arguments: Arguments) -> float:
    """The bytes of the largest that the passes write."""
    writers = (one for one in passes if one.statement.target.operand in one.held)
    sizes = (_held_bytes(x.statement.target, x, _facts_at(x, arguments)) for x in writers)
    return max(sizes, default=0)


def cycles_per_byte(footprint: float, cpu: Cpu) -> float:
    """To read or write data of which so many bytes are in use at one time."""
    sizes = cpu.near_footprint_bytes, cpu.far_footprint_bytes
    misses = (
        cycles * (1 - size / footprint)
        for size, cycles in zip(sizes, heuristics.MISS_CYCLES_PER_BYTE, strict=True)
        if footprint > size
    )
    return heuristics.HIT_CYCLES_PER_BYTE + sum(misses)


def reread_cycles_per_byte(footprint: float, dtype: Dtype, cpu: Cpu) -> float:
    """An operand of 16-bit floats is widened again too."""
    widening = dtype.working.size / dtype.size
    return heuristics.REPACKING_FACTOR * widening * cycles_per_byte(widening * footprint, cpu)


def borrowing_cycles(size: float) -> float:
    return heuristics.MALLOC_CYCLES + heuristics.PAGE_FAULT_CYCLES_PER_BYTE * size


def large_extent(statements: Iterable[Statement], facts: Facts) -> int:
    """What to assume of run-time sizes where memory is concerned, as only large ones matter."""
    found = (x for statement in statements for x in trees.elements_of(statement))
    rank = max((facts.run_time_rank(set(x.indices)) for x in found), default=0)
    return heuristics.LARGE_EXTENT if rank > 1 else heuristics.LARGE_EXTENT**2


def _facts_at(one: Pass, arguments: Arguments) -> Facts:
    sizes = {
        x: Size(max(0, size.offset + arguments[size.follows])) if size.follows else size
        for x, size in one.sizes.items()
    }
    windows = ((x, size) for x, size in one.sizes.items() if isinstance(size, Window))
    sizes |= {x: Size(_average_length(own, sizes[x].offset, sizes)) for x, own in windows}
    return Facts(sizes, one.operands, patterns=one.patterns)


def _average_length(window: Window, whole: int, sizes: Mapping[str, Size]) -> int:
    """The ranges that index operands give are taken to cover their letter once between them."""
    if not window.ends:
        return ceil_div(whole, window.period)
    if any(not isinstance(x, str) for end in window.ends for x, _ in end.terms):
        rows = {x for end in window.ends for y in end.index_operands for x in y.indices}
        return ceil_div(whole, max(1, math.prod(sizes[x].offset for x in rows)))
    start, stop = (
        end.offset + sum(n * (sizes[str(x)].offset - 1) / 2 for x, n in end.terms)
        for end in window.ends
    )
    return min(whole, max(0, round(stop - start)))


def _rows(node: trees.Compound, one: Pass) -> set[str]:
    """The letters that it lacks, but which decide the ranges of those that it has."""
    own = {*free_indices(node), *(node.summed if isinstance(node, Fold) else ())}
    windows = (size for x in own if isinstance(size := one.sizes[x], Window))
    return {x for window in windows for end in window.ends for x in end.indices} - own


def _counts(
    passes: Iterable[Pass], arguments: Arguments
) -> Iterator[tuple[trees.Compound, sparsity.Count]]:
    for one in passes:
        facts, statement = _facts_at(one, arguments), one.statement
        letters = {x for element in trees.elements_of(statement) for x in element.indices}
        times = _trips(one, letters, facts)
        for part in statement.counted if isinstance(statement, trees.Opaque) else (statement,):
            for node, (products, others) in _node_counts(part, facts, one.triangle):
                repeats = times * facts.typical(_rows(node, one) & letters)
                yield node, sparsity.Count(repeats * products, repeats * others)


def _node_counts(
    statement: Statement, facts: Facts, triangle: sparsity.Triangle
) -> Iterator[tuple[trees.Compound, sparsity.Count]]:
    if (madds := matrix_work.multiply_adds(statement, facts)) is None:
        return sparsity.node_counts(statement, facts, triangle)
    return iter([(statement.value, sparsity.Count(madds, madds))])


def _trips(one: Pass, letters: set[str], facts: Facts) -> int:
    """How often the loops around a pass come back to something that has only these letters."""
    loops = dict(one.loops).items()  # of two loops over one letter, the inner counts
    trips = (ceil_div(facts.typical([x]), size) for x, size in loops if x not in letters)
    return max(1, math.prod(trips))


def _held_bytes(element: Element, one: Pass, facts: Facts) -> float:
    """The size of a temporary's storage; infinite for any other operand."""
    if element.operand not in one.held:
        return math.inf
    axes = zip(facts.operands[element.operand].axes, one.held[element.operand], strict=True)
    extents = (min(facts.typical([str(x)]), most or math.inf) for x, most in axes)
    return math.prod(extents) * element.dtype.size


def _reused_bytes(element: Element, one: Pass, facts: Facts) -> int:
    """The part of an operand that is read again and again by the innermost loop that it lacks."""
    lacking = [n for n, (letter, _) in enumerate(one.loops) if letter not in element.indices]
    outer = dict(one.loops[: max(lacking, default=0)])
    extents = (min(n := facts.typical([x]), outer.get(x, n)) for x in set(element.indices))
    return math.prod(extents) * element.dtype.size
