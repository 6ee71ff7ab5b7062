"""How a temporary is stored: the order of its axes, and its blocking if it is too large."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Literal,
    Statement,
    elements,
    free_indices,
)
from einsmith.plan.ir.numbers import ceil_div
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.sparsity import pattern
from einsmith.plan.machine import heuristics


def layouts(
    temporary: Access, value: Expression, consumer: Statement, frame: Frame
) -> Iterator[Sequence[int]]:
    """The orders of its axes that are worth trying, each from the outermost. They follow the
    largest input, but put innermost a letter along which consumer or producer can vectorise."""
    facts, letters = frame.facts, temporary.indices
    inputs = sorted(elements(value), key=lambda element: -frame.typical(element.indices))
    dense = [x for x in inputs if not facts.operands[x.operand].known] or inputs
    natural = list(dict.fromkeys(x for e in dense + inputs for x in e.indices if x in letters))
    natural[:0] = (x for x in letters if x not in natural)  # which only bounds have
    batch = [x for x in consumer.target.indices[:1] if x in frame.spans]

    def contiguous(element: Expression) -> list[str]:
        strides = frame.view(element).strides
        return [x for x in letters if strides.get(x) == 1 and frame.varies(x)]

    own = [x for element in dense[:1] for x in contiguous(element)]
    if not own and value in consumer.value.arguments:  # then try the consumer's dot products
        partners = (x for x in consumer.value.arguments if isinstance(x, Access))
        own = [x for other in partners for x in contiguous(other) if x in consumer.value.summed][:1]
    lanes = contiguous(consumer.target) + own
    lanes = lanes or [x for element in inputs for x in contiguous(element)][:1]
    for owner in (value, consumer.value):
        # SpMM vectorises along a letter that the sparse factor lacks, unless it is vector-blocked.
        factors = owner.arguments if isinstance(owner, trees.Compound) else ()
        sparse = {x for factor in factors if (found := pattern(factor, facts)) for x in found[0]}
        lanes += [x for x in natural if sparse and x not in sparse and frame.varies(x)][-1:]
        if owner is value and any(facts.operands[x.operand].role == "constant" for x in inputs):
            lanes += [x for x in natural if x in sparse and frame.varies(x)][-1:]
    for lane in dict.fromkeys(lanes or natural[-1:] or [""]):
        order = sorted(natural, key=lambda x: (x == lane, x not in batch))
        yield [letters.index(x) for x in order]


def product_axes(value: Expression, output: Element, facts: Facts) -> list[str]:
    """The axes of a large temporary on the way to `output`. They are its largest argument's, with
    the new letters in the place of the summed, so that it is a GEMM or a batch of them. The
    output's rows, along which loops are best fused, are not left innermost."""
    axes = facts.axes(value)
    if len(axes) == 2 and axes[0] in output.indices[-1:] and _is_of_dot_products(value):
        return axes[::-1]  # either way it transposes a factor, and this way its consumer need not
    rows_last = trees.contracts(value) and output.indices[1:] and axes[-1:] == [output.indices[0]]
    return [axes[-1], *axes[:-1]] if rows_last else axes


def _is_of_dot_products(value: Expression) -> bool:
    """Whether every factor runs along a summed letter."""
    if not (isinstance(value, Fold) and value.summed):
        return False
    return all(isinstance(x, Access) and x.indices[-1:] == value.summed for x in value.arguments)


def factor_to_transpose(statement: Statement, letter: str, frame: Frame) -> Access | None:
    """A small factor that is better transposed once, ahead of a loop over `letter`: it is
    invariant in that loop, and not contiguous along the target's vectors."""
    lane = statement.target.indices[-1]
    if lane == letter or frame.capacity([lane]) < 2:
        return None
    for factor in (x for node in trees.reductions(statement.value) for x in node.arguments):
        if isinstance(factor, Access) and lane in factor.indices:
            stored = frame.storage[factor.operand]
            invariant = letter not in factor.indices and not (stored.known or stored.scratch)
            small = frame.capacity(factor.indices) <= heuristics.HOISTED_TRANSPOSE_ELEMENTS
            if invariant and small and not frame.view(factor).runs_along(lane):
                return factor
    return None


class Blocking(NamedTuple):
    """A loop over `size` indices of a letter at a time: Halide's split."""

    letter: str
    size: int


def block_size(
    letter: str,
    letters: Sequence[str],
    size: int,
    limit: int,
    frame: Frame,
    reread: float = 0,
    several: bool = False,
) -> int:
    """How many indices of `letter` to take at a time, so that a temporary with axes `letters` and
    elements of `size` bytes fits in `limit`. Each block reads an operand of `reread` elements.
    With `several`, matrices do not go one at a time: a loop's tiny statements would then wait on
    one another."""
    others = [x for x in letters if x != letter and frame.varies(x)]
    item, bound = frame.capacity(others), frame.bound(letter) or limit + 1
    count = limit // size // math.prod(frame.bound(x) or heuristics.CHAIN_ROW for x in others)
    few = heuristics.SMALL_ITEMS_BYTES // size
    if item == math.inf and reread < item:
        count = 1
    elif len(others) > 1 and letter != letters[-1] and reread <= item:  # a batch of matrices
        singly = item >= heuristics.SINGLE_ITEM_ELEMENTS and not several
        count = 1 if singly else min(count, int(few // item))
    elif not others:
        count = min(count, few)
    count = min(count, bound - 1)
    if count > 1 and frame.bound(letter) and bound < 4 * count:  # a few blocks, all alike
        return ceil_div(bound, ceil_div(bound, count))
    return whole_vectors(count)


def whole_vectors(count: int) -> int:
    """A block size of at most `count`, that fills vectors if it can."""
    multiple = heuristics.FUSED_BLOCK_MULTIPLE
    return count // multiple * multiple or count // 4 * 4 or max(1, count)


def _rows_in_cache(letter: str, value: Expression, consumer: Statement, frame: Frame) -> int:
    """How many rows of an input stay in the first cache, if the consumer reads them again after
    `value` has, as a normalisation does."""
    rest = trees.substituted(consumer.value, value, Literal(0, value.dtype))
    shared = trees.names_in(rest) & trees.names_in(value)
    rows = (x for x in elements(value) if x.operand in shared and x.indices[:1] == (letter,))
    row = max((frame.capacity(x.indices[1:]) * x.dtype.size for x in rows), default=0)
    if not 0 < row < math.inf:
        return sys.maxsize
    count = int(heuristics.REUSED_ROWS_BYTES // row)
    return whole_vectors(max(count, heuristics.FUSED_BLOCK_MULTIPLE))


def blocking(value: Expression, consumer: Statement, limit: int, frame: Frame) -> Blocking:
    """The next loop to split, so that a temporary for `value` comes to fit in `limit` bytes.
    The consumer's free letters are tried first, since a summed one leaves partial sums."""
    size, lane = value.dtype.size, consumer.target.indices[-1:]
    own = list(filter(frame.varies, free_indices(value)))
    free = [x for x in dict.fromkeys(consumer.target.indices) if x in own]
    letters = list(dict.fromkeys([x for x in free if x not in lane] + own))
    is_chain = len(list(trees.reductions(value))) > 1
    for letter in free:
        others = [x for x in letters if x != letter]
        invariant = (x.indices for x in elements(value) if letter not in x.indices)
        reread = max(map(frame.capacity, invariant), default=0)
        costly = min(
            heuristics.REREAD_BYTES / size, heuristics.REREAD_ROWS * frame.capacity(others)
        )
        streamed = costly < reread < math.inf and not is_chain
        # Where the rows can be cut too, a block of the columns holds whole vectors.
        whole = streamed or (letter in lane and len(free) > 1 and not is_chain)
        thinnest = 1 if len(letters) > 2 else heuristics.FUSED_BLOCK_MULTIPLE if whole else 4
        if thinnest * frame.capacity(others) * size <= limit:
            axes = [*others, letter] if letter in lane else letters
            count = block_size(letter, axes, size, limit, frame, reread)
            return Blocking(letter, min(count, _rows_in_cache(letter, value, consumer, frame)))
    if is_chain and free:
        # Every block of a summed letter repeats the earlier products, so thin the rows first.
        row = max(free, key=lambda x: frame.capacity([x]))
        length = math.prod(frame.bound(x) or heuristics.CHAIN_ROW for x in letters if x != row)
        if max(1, limit // size // length) < frame.capacity([row]):
            return Blocking(row, block_size(row, letters, size, limit, frame, math.inf))

    # No free letter is enough: split one of run-time size, or else the longest.
    letters.sort(key=lambda x: x not in free)
    unbounded = [x for x in letters if frame.bound(x) is None]
    letter = unbounded[0] if unbounded else max(letters, key=lambda x: frame.typical([x]))
    usual = heuristics.DEFAULT_BLOCK
    item = math.prod(min(frame.bound(x) or usual, 4 * usual) for x in letters if x != letter)
    most, half = max(1, limit // size), frame.typical([letter]) // 2
    count = max(most // item, min(8, half) if len(unbounded) > 1 else 1)
    if item > most and not unbounded:
        count = max(1, min(usual, half))
    return Blocking(letter, min(count, (frame.bound(letter) or most + 1) - 1) or 1)
