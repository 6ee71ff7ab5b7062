"""Share the blocks of a formula among threads."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from einsmith.model.formula import Fold, Statement, free_indices
from einsmith.plan import parallel
from einsmith.plan.ir.numbers import product, variable, variables
from einsmith.plan.ir.problem import View
from einsmith.plan.ir.schedule import Schedule
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame, Span, WithLiterals
from einsmith.plan.lower.pieces import touched


def in_chunks(
    name: str,
    statements: Sequence[Statement],
    frame: Frame,
    letter: str,
    grain: int,
    body: Callable[[Frame], Schedule],
) -> Schedule:
    """`body` for chunks of a letter, each a multiple of `grain`, in a routine called `name`."""
    nests = [
        (*free_indices(node), *(node.summed if isinstance(node, Fold) else ()))
        for statement in statements
        for node in trees.nodes(statement.value)
    ]
    nest = max(
        ([x for x in nest if x != letter] for nest in nests if letter in nest),
        key=frame.typical,
        default=[],
    )
    span = frame.span(letter)
    each = product(frame.span(x).length + frame.may_be_empty(x) for x in nest)
    chunks = parallel.Chunks(name, letter, span.length, grain, each, "chunk")
    if chunks.is_trifling:
        return body(replace(frame, depth=frame.depth + 1))
    part = Span(span.start + variable(chunks.start), variable(chunks.length))
    inner = body(replace(frame.within(letter, part), depth=frame.depth + 1))
    facts = frame.facts
    names = sorted(x for x in touched(statements) if x in frame.storage)
    passed = [x for x in names if facts.operands[x].role != "constant"]
    views = [View(frame.storage[x].pointer, frame.storage[x].dtype, {}) for x in passed]
    written = {frame.storage[x].pointer for s in statements if (x := s.target.operand) in passed}
    sizes = {f"n_{size.follows}" for size in facts.sizes.values() if size.follows}
    strides = {v for x in passed for s in frame.storage[x].strides for v in variables(s)}
    inner = replace(inner, body=(WithLiterals(frame, inner.body),))
    return chunks.schedule(inner, views, written, sizes | strides)
