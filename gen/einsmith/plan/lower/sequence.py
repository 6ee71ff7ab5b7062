"""Plan statements in turn. Those around a large temporary share one loop, in which it is small."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from einsmith.model.formula import (
    Access,
    Element,
    Expression,
    Fold,
    Lookup,
    Statement,
    elements,
    free_indices,
)
from einsmith.model.operand import Known
from einsmith.plan.ir.limits import Refusal
from einsmith.plan.ir.steps import WhenZero
from einsmith.plan.lower import cuts, in_place, rewriting, sparse_updates, sparsity, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.beta_zero import beta_scalars, with_beta_zero
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.pieces import Piece, UnlessIdle, sealed, touched
from einsmith.plan.machine import heuristics
from einsmith.plan.transform import symmetry
from einsmith.targets.target import SCRATCH_BYTES

MOST_SCRATCH = 2 << 20  # bytes of a temporary that can be neither cut nor avoided


@dataclass(frozen=True)
class Sequencer:
    assigner: Assigner

    def whole(self, statements: Sequence[Statement], frame: Frame) -> list[Piece]:
        """In one loop, if they all go over a long batch."""
        targets = [statement.target for statement in statements]
        for letter in _shared_letters(statements)[:1] if statements[1:] else ():
            sizes = [frame.capacity(x.indices) * x.dtype.size for x in targets]
            items = [frame.capacity(set(x.indices) - {letter}) * x.dtype.size for x in targets]
            if (
                sum(sizes) > 2 * self.assigner.machine.cpu.fused_block_bytes
                and max(items) <= self.assigner.limit
            ):
                return self._fused(
                    statements, frame, letter, targets, self.assigner.machine.cpu.fused_block_bytes
                )
        return self.run(statements, frame)

    def run(self, statements: Sequence[Statement], frame: Frame) -> list[Piece]:
        pieces: list[Piece] = []
        for place, statement in enumerate(statements):
            target = statement.target
            if target.operand not in frame.storage:
                if not self.assigner.fits(target, frame):
                    return pieces + self._around(statements[place:], frame)
                frame = _opened(target, frame, pieces)
            pieces += self._single(statement, frame)
        return pieces

    def _single(self, statement: Statement, frame: Frame) -> list[Piece]:
        if not isinstance(statement, trees.Mirror):
            return self._switched(statement, frame)
        indices = statement.target.indices
        if frame.capacity(indices) == 0:
            return []
        extents = {x: frame.span(x).length for x in indices}
        source, target = (frame.view(statement.target, written) for written in (False, True))
        plan = symmetry.mirror(source, target, extents, self.assigner.solve)
        return [Piece(plan, touched([statement]))]

    def _switched(
        self, statement: Statement, frame: Frame, settled: Sequence[Access] = ()
    ) -> list[Piece]:
        """With other code for when a scalar that multiplies an old output is 0."""
        scalar = next((x for x in beta_scalars(statement, frame.facts) if x not in settled), None)
        if scalar is None:
            return self.assigner.assign(statement, frame, sparsity.triangle_of(statement))
        cases = (with_beta_zero(statement, scalar, frame.facts), statement)
        off, on = (sealed(self._switched(x, frame, [*settled, scalar])) for x in cases)
        body = (UnlessIdle(WhenZero(frame.view(scalar), (off,), (on,)), on),)
        return [Piece(replace(on, body=body), touched([statement]))]

    def _around(self, statements: Sequence[Statement], frame: Frame) -> list[Piece]:
        """For statements of which the first makes a temporary that is too large."""
        limit, large, end = self.assigner.limit, [], 0
        for place, statement in enumerate(statements):
            target = statement.target
            if (
                place <= end
                and target.operand not in frame.storage
                and not self.assigner.fits(target, frame)
            ):
                large.append(target)
                end = max(
                    [end, *(n for n, s in enumerate(statements) if target.operand in touched([s]))]
                )
        group, rest = list(statements[: end + 1]), statements[end + 1 :]

        for place, statement in enumerate(group[1:], 1):
            if statement.target not in large and not _conflicts(statement, group[:place]):
                return self.run([group.pop(place), *group, *rest], frame)
        for letter in _shared_letters(group):
            if frame.bound(letter) != 1 and letter in large[0].indices:
                pieces: list[Piece] = []
                for target in (s.target for s in group):
                    if target.operand not in frame.storage and target.operand in touched(rest):
                        frame = _opened(target, frame, pieces)
                return (
                    pieces + self._fused(group, frame, letter, large, limit) + self.run(rest, frame)
                )
        for node in list(trees.nodes(group[0].value))[1:]:
            outermost = set(free_indices(node)) <= set(group[0].target.indices)
            if outermost and trees.contracts(node) and self.assigner.fits(node, frame):
                let = frame.facts.let("kept", node)  # so that the copies below do not repeat it
                value = trees.substituted(group[0].value, node, let.target)
                return self.run([let, trees.revalued(group[0], value), *statements[1:]], frame)
        first, machine = group[0].target, self.assigner.machine
        holdable = frame.capacity(first.indices) * first.dtype.size <= MOST_SCRATCH
        held = holdable and machine.scratch >= SCRATCH_BYTES and _doubles_again(group, frame)
        if not held and (inlined := rewriting.inlined(group, frame.facts, by_choice=False)):
            return self.run([*inlined, *rest], frame)
        if len(group) == 2 and (split := in_place.by_way_of_target(group, frame.facts)):
            if updates := sparse_updates.as_updates(split, frame, self.assigner.solve):
                return self.run([*updates, *rest], frame)
            safe = [part for s in split for part in in_place.made_safe(s, frame.facts)]
            strips = len(safe) == 4 and all(map(_shared_letters, (safe[:2], safe[2:])))
            if strips and not self._keeps(first, frame):
                return self.run([*safe, *rest], frame)

        if not holdable:
            raise Refusal(_too_large(group, frame))
        pieces = []
        frame = _opened(first, frame, pieces)
        return pieces + self.run(statements, frame)

    def _fused(
        self,
        statements: Sequence[Statement],
        frame: Frame,
        letter: str,
        held: Sequence[Element],
        limit: int,
    ) -> list[Piece]:
        """In blocks along a letter, in which each of `held` fits."""
        if node := next(
            (x for x in _invariants(statements, letter) if self._keeps(x, frame)), None
        ):
            facts, pieces = frame.facts, list[Piece]()
            let = facts.let("fixed", node)
            facts.patterns[let.target] = sparsity.pattern(node, facts)
            known = sparsity.structure(node, let.target.indices, facts)
            whole = frame.depth == 0 and not self.assigner.machine.reproducible
            frame = _opened(let.target, frame, pieces, known if whole else None)
            rest = [
                trees.revalued(s, trees.substituted(s.value, node, let.target)) for s in statements
            ]
            return pieces + self._single(let, frame) + self._fused(rest, frame, letter, held, limit)
        size = min(
            cuts.along(letter, x.indices, x.dtype.size, min(limit, self.assigner.limit), frame).size
            for x in held
        )
        cut = cuts.Cut(letter, size)
        return self.assigner.over(statements, frame, cut, lambda inner: self.run(statements, inner))

    def _keeps(self, value: Expression, frame: Frame) -> bool:
        """Whether it can be held whole, where cutting it would cost much."""
        size = frame.capacity(free_indices(value)) * value.dtype.size
        roomy = self.assigner.machine.scratch >= SCRATCH_BYTES
        return size <= (2 * SCRATCH_BYTES if roomy else self.assigner.limit)


def _doubles_again(group: Sequence[Statement], frame: Frame) -> bool:
    """Whether the first statement already repeats a sum many times, and is read more than once.

    Copying it to its readers, as for a matrix squared over and over, would grow exponentially.
    """
    let, *others = group
    reads = [x for s in others for x in elements(s.value) if x.operand == let.target.operand]
    if len(reads) < 2:
        return False
    sums = (x for x in trees.nodes(let.value) if isinstance(x, Fold) and x.summed)
    copies = Counter(trees.canonical(x, frame.facts.sizes)[0] for x in sums)
    return max(copies.values(), default=0) >= heuristics.MOST_RECOMPUTED_SUMS


def _invariants(statements: Sequence[Statement], letter: str) -> Iterator[Expression]:
    """The sums that are the same for every block along a letter."""
    written = {statement.target.operand for statement in statements}
    for node in (x for s in statements for x in list(trees.nodes(s.value))[1:]):
        still = letter not in free_indices(node) and written.isdisjoint(trees.names_in(node))
        if still and trees.contracts(node):
            yield node


def _opened(
    target: Element, frame: Frame, pieces: list[Piece], known: Known | None = None
) -> Frame:
    assert isinstance(target, Access)
    frame, scratch = frame.holding(target, None, known)
    pieces.append(Piece(opens=(target.operand, scratch)))
    return frame


def _shared_letters(statements: Sequence[Statement]) -> list[str]:
    """The letters along which the statements can go a block at a time, from the outermost."""
    written = {statement.target.operand for statement in statements}
    found = [x for s in statements for x in trees.elements_of(s) if x.operand in written]
    if any(isinstance(element, Lookup) for element in found):
        return []

    def keeps_its_place(letter: str) -> bool:
        places = {(x.operand, tuple(y == letter for y in x.indices)) for x in found}
        return len(places) == len(written) and all(any(axes) for _, axes in places)

    return list(filter(keeps_its_place, dict.fromkeys(statements[-1].target.indices)))


def _conflicts(statement: Statement, earlier: Sequence[Statement]) -> bool:
    """Whether it cannot go before them."""
    written = {other.target.operand for other in earlier}
    return statement.target.operand in touched(earlier) or not written.isdisjoint(
        touched([statement])
    )


def _too_large(group: Sequence[Statement], frame: Frame) -> str:
    first, sources = group[0].target, trees.names_in(group[0].value)
    growing = [x for x in first.indices if frame.bound(x) is None]
    need = f"over {MOST_SCRATCH:,} bytes of scratch"
    if growing:
        need = f"scratch that grows with the run-time size of {growing[0]}"
    for statement in group[1:]:
        if (name := statement.target.operand) in sources:
            return (
                f"updating {name} in place would need {need}, since its old elements are read "
                "after others are written; write the result to another operand"
            )
    return f"the temporary {first.operand} would need {need}; make it an output instead"
