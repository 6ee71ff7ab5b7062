"""How a temporary may be laid out."""

from collections.abc import Iterator, Sequence

from einsmith.model.formula import Access, Expression, Fold, Statement, elements
from einsmith.plan.lower import trees
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.sparsity import pattern
from einsmith.plan.machine import heuristics


def orders(
    access: Access, value: Expression, reader: Statement, frame: Frame
) -> Iterator[Sequence[int]]:
    """Its axes from the outermost: as its largest input has them, with a letter innermost along
    which the vectors of its reader, or else its own, can run."""
    facts, letters = frame.facts, access.indices
    inputs = sorted(elements(value), key=lambda element: -frame.typical(element.indices))
    dense = [x for x in inputs if not facts.operands[x.operand].known] or inputs
    natural = [
        x for x in dict.fromkeys(x for e in dense + inputs for x in e.indices) if x in letters
    ]
    batch = [x for x in reader.target.indices[:1] if x in frame.spans]

    def innermost(element: Access | Expression) -> list[str]:
        strides = frame.view(element).strides
        return [x for x in letters if strides.get(x) == 1 and frame.bound(x) != 1]

    lanes = innermost(reader.target) + [x for element in dense[:1] for x in innermost(element)]
    lanes = lanes or [x for element in inputs for x in innermost(element)][:1]
    for owner in (value, reader.value):
        # Vectors mostly run along a letter that a sparse factor lacks, but a constant has stripes.
        factors = owner.arguments if isinstance(owner, trees.Compound) else ()
        taken = {x for factor in factors if (found := pattern(factor, facts)) for x in found[0]}
        lanes += [x for x in natural if x not in taken and frame.bound(x) != 1][-1:] * bool(taken)
        if owner is value and any(facts.operands[x.operand].role == "constant" for x in inputs):
            lanes += [x for x in natural if x in taken and frame.bound(x) != 1][-1:]
    for lane in dict.fromkeys(lanes or natural[-1:] or [""]):
        order = sorted(natural, key=lambda x: (x == lane, x not in batch))
        yield [letters.index(x) for x in order]


def with_turned_factor(
    statement: Statement, letter: str, frame: Frame
) -> tuple[Statement, Expression] | None:
    """The statement with a copy of a small factor that every block of `letter` would have to turn
    for the target's vectors, and that copy."""
    lane = statement.target.indices[-1]
    if lane == letter or frame.capacity([lane]) < 2:
        return None
    for node in trees.nodes(statement.value):
        for factor in node.arguments if isinstance(node, Fold) and node.summed else ():
            if not (isinstance(factor, Access) and lane in factor.indices):
                continue
            stored, view = frame.storage[factor.operand], frame.view(factor)
            still = letter not in factor.indices and not (stored.known or stored.scratch)
            if (
                still
                and not view.runs_along(lane)
                and frame.capacity(factor.indices) <= heuristics.HOISTED_TRANSPOSE_ELEMENTS
            ):
                copy = trees.as_fold(factor)
                value = trees.substituted(statement.value, factor, copy)
                return trees.revalued(statement, value), copy
    return None
