"""Lower a sequence of statements with no memory but the stack, fusing their loops.

A temporary that fits in scratch is computed whole, like Halide's `compute_root`. The producer and
consumers of a larger one share a loop and hold one block of it at a time, like `compute_at`.
Where they cannot, it is inlined, and so computed again for each use.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from einsmith.model.formula import Element, Expression, elements, free_indices
from einsmith.plan.ir.limits import ScratchRefusal
from einsmith.plan.lower import even_odd, in_place, rewriting, sparsity, trees
from einsmith.plan.lower.assignment import Assigner
from einsmith.plan.lower.dependence import Group, can_fuse, depends_on, invariants
from einsmith.plan.lower.frame import Frame
from einsmith.plan.lower.stages import Stage, allocate
from einsmith.plan.lower.temporaries import Blocking, block_size, whole_vectors
from einsmith.plan.machine import heuristics
from einsmith.targets.target import SCRATCH_BYTES

MOST_SCRATCH = 2 << 20  # bytes of a temporary that can be neither blocked nor avoided


@dataclass(frozen=True)
class Fuser:
    assigner: Assigner

    def lower(self, group: Group, frame: Frame) -> list[Stage]:
        """The stages of a whole formula. If it runs over a long batch, they share that loop."""
        targets = [statement.target for statement in group]
        block_bytes = self.assigner.solve.machine.cpu.fused_block_bytes
        batch = [x for x in self._fusable(group) if all(x in target.indices for target in targets)]
        for letter in batch[:1] if group[1:] else ():
            if _rereads(group, letter, frame, 2 * block_bytes):
                break
            sizes = [frame.capacity(x.indices) * x.dtype.size for x in targets]
            items = [frame.capacity(set(x.indices) - {letter}) * x.dtype.size for x in targets]
            if sum(sizes) > 2 * block_bytes and max(items) <= self.assigner.limit:
                return self._fused(group, frame, letter, targets, block_bytes)
        return self._in_turn(group, frame)

    def _in_turn(self, statements: Group, frame: Frame) -> list[Stage]:
        stages: list[Stage] = []
        for place, statement in enumerate(statements):
            if statement.target.operand not in frame.storage:
                if not self.assigner.fits(statement.target, frame):
                    return stages + self._with_large_temporary(statements[place:], frame)
                allocation, frame = allocate(statement.target, frame)
                stages.append(allocation)
            stages += self.assigner.statement(statement, frame)
        return stages

    def _with_large_temporary(self, statements: Group, frame: Frame) -> list[Stage]:
        """The stages for statements of which the first makes a temporary that does not fit."""
        large, end = [], 0  # the large temporaries whose live ranges overlap, and their last use
        for place, target in enumerate(s.target for s in statements):
            is_new = place <= end and target.operand not in frame.storage
            if is_new and not self.assigner.fits(target, frame):
                large.append(target)
                uses = (target.operand in trees.operands_of(s) for s in statements)
                end = max([end, *(n for n, used in enumerate(uses) if used)])
        group, rest = list(statements[: end + 1]), statements[end + 1 :]

        for place, statement in enumerate(group[1:], 1):  # what is independent moves ahead
            if statement.target not in large and not depends_on(
                statement, group[:place], frame.facts
            ):
                return self._in_turn([group.pop(place), *group, *rest], frame)
        stages, lanes = [], large[0].indices[-1:]
        widest = max(self.assigner.solve.machine.target.widths, default=0)
        if not even_odd.has_split(group) or frame.capacity(lanes) * large[0].dtype.size > widest:
            lanes = ()  # or else they are one vector, which is better not cut
        for letter in self._fusable(group):
            if frame.varies(letter) and letter in large[0].indices and letter not in lanes:
                live_out = trees.operands_of(*rest)
                for target in (s.target for s in group):
                    if target.operand not in frame.storage and target.operand in live_out:
                        allocation, frame = allocate(target, frame)
                        stages.append(allocation)
                stages += self._fused(group, frame, letter, large, self.assigner.limit)
                return stages + self._in_turn(rest, frame)
        if rewritten := self._without_large_temporary(group, frame):
            return self._in_turn([*rewritten, *rest], frame)
        if not _can_hold(group[0].target, frame):
            raise ScratchRefusal(_too_large(group, frame))
        allocation, frame = allocate(group[0].target, frame)
        return [allocation, *self._in_turn(statements, frame)]

    def _without_large_temporary(self, group: Group, frame: Frame) -> Group | None:
        """Equal statements that are a step nearer to doing without the first one's temporary,
        where loops cannot be fused: by inlining it, or by updating the output in place."""
        (let, *consumers), facts, solve = group, frame.facts, self.assigner.solve
        for node in list(trees.nodes(let.value))[1:]:
            outermost = set(free_indices(node)) <= set(let.target.indices)
            if outermost and trees.contracts(node) and self.assigner.fits(node, frame):
                kept = facts.let("kept", node)  # so that inlining does not repeat it
                return [kept, trees.replaced(let, node, kept.target), *consumers]
        roomy = _can_hold(let.target, frame) and solve.machine.scratch >= SCRATCH_BYTES
        split = even_odd.has_split(group)  # inlined, a matrix would be applied whole
        if split and solve.machine.reproducible:
            return None
        hold = roomy and (split or _inlining_explodes(group, frame))
        if not hold and (inlined := rewriting.inlined(group, facts, forced=True)):
            return inlined
        if len(group) == 2 and (updates := in_place.stored_in_target(group, facts)):
            if sparse := in_place.as_sparse_updates(updates, frame, solve):
                return sparse
            safe = [x for update in updates for x in in_place.without_hazards(update, facts)]
            fusable = len(safe) == 4 and all(map(self._fusable, (safe[:2], safe[2:])))
            if fusable and not self._fits_stretched(let.target, frame):
                return safe
        return None

    def _fused(
        self, group: Group, frame: Frame, letter: str, held: Sequence[Element], limit: int
    ) -> list[Stage]:
        """One loop over blocks of a letter, in which each of `held` takes at most `limit` bytes.
        Contractions that are invariant in it are hoisted."""
        for node in invariants(group, letter):
            if self._fits_stretched(node, frame):
                facts, let = frame.facts, frame.facts.let("fixed", node)
                facts.patterns[let.target] = sparsity.pattern(node, facts)
                known = sparsity.structure(node, let.target.indices, facts)
                sparse = frame.depth == 0 and not self.assigner.solve.machine.reproducible
                allocation, frame = allocate(let.target, frame, known if sparse else None)
                group = [trees.replaced(s, node, let.target) for s in group]
                hoisted = [allocation, *self.assigner.statement(let, frame)]
                return hoisted + self._fused(group, frame, letter, held, limit)
        limit = min(limit, self.assigner.limit)
        items = (frame.capacity(set(x.indices) - {letter}) for x in held)
        tiny = min(items) < heuristics.SINGLE_ITEM_ELEMENTS
        sizes = (block_size(letter, x.indices, x.dtype.size, limit, frame, 0, tiny) for x in held)
        size = min(sizes)
        new = {s.target.operand: s.target for s in reversed(group)}
        new = {name: target for name, target in new.items() if name not in frame.storage}
        item = sum(frame.capacity(set(x.indices) - {letter}) * x.dtype.size for x in new.values())
        scratch = self.assigner.solve.machine.scratch
        if len(new) > heuristics.FEW_TEMPORARIES and size * item > scratch:
            size = whole_vectors(int(min(scratch, heuristics.BATCH_STACK_BYTES) / item))
        if even_odd.has_split(group) and scratch >= SCRATCH_BYTES:
            size = max(size, self._lanes_along(letter, new.values(), frame))
        by = Blocking(letter, size)
        return [self.assigner.loop(group, frame, by, lambda inner: self._in_turn(group, inner))]

    def _lanes_along(self, letter: str, temporaries: Iterable[Element], frame: Frame) -> int:
        """The items that fill a vector, if the letter is the temporaries' innermost and they then
        fit in a stretched stack. A split matrix leaves no other letter to cut or to vectorise."""
        own = [x for x in temporaries if x.indices[-1:] == (letter,)]
        item = max((frame.capacity(x.indices[:-1]) * x.dtype.size for x in own), default=math.inf)
        counts = (n // x.dtype.size for n in self.assigner.solve.machine.target.widths for x in own)
        fitting = (n for n in counts if n * item <= heuristics.SPLIT_BLOCK_BYTES)
        return max((n for n in fitting if n < frame.capacity([letter])), default=1)

    def _fusable(self, group: Group) -> list[str]:
        """The letters whose loops can be fused: the last target's from the outermost, and then
        those that it sums. A batch goes before all of them."""
        last, ordered = group[-1], self.assigner.solve.machine.reproducible
        letters = dict.fromkeys((*last.target.indices, *last.value.summed))
        return _batch_first([x for x in letters if can_fuse(group, x, ordered)], group)

    def _fits_stretched(self, value: Expression, frame: Frame) -> bool:
        """Whether it fits under the higher limit for temporaries that are costly to block."""
        roomy = self.assigner.solve.machine.scratch >= SCRATCH_BYTES
        return frame.bytes_for(value) <= (2 * SCRATCH_BYTES if roomy else self.assigner.limit)


def _batch_first(letters: Sequence[str], group: Group) -> list[str]:
    """A loop over a letter that all the arrays of the highest rank have, such as attention's heads,
    reads least twice. It goes first, unless it would cut their rows."""
    arrays = [x.indices for statement in group for x in trees.elements_of(statement)]
    largest = [axes for axes in arrays if len(axes) == max(map(len, arrays)) > 2]
    return sorted(letters, key=lambda letter: not all(letter in axes[:-1] for axes in largest))


def _rereads(group: Group, letter: str, frame: Frame, most_bytes: int) -> bool:
    """Whether statements would lose by sharing a loop over a letter: each block would read a large
    operand again, or copy the halo of a padded one."""
    read = (x for statement in group for x in elements(statement.value))
    for element in (x for x in read if x.operand in frame.storage):
        if letter not in element.indices:
            if frame.capacity(element.indices) * element.dtype.size > most_bytes:
                return True
        elif any(
            letter in x.steps and x.steps.keys() - {letter}
            for x in frame.view(element).indexing.boundaries
        ):
            return True
    return False


def _can_hold(temporary: Element, frame: Frame) -> bool:
    return frame.capacity(temporary.indices) * temporary.dtype.size <= MOST_SCRATCH


def _inlining_explodes(group: Group, frame: Frame) -> bool:
    """Whether the first statement already repeats a sum many times, and is read more than once.
    Inlining it, as for a matrix squared over and over, would grow exponentially."""
    let, *others = group
    reads = [x for s in others for x in elements(s.value) if x.operand == let.target.operand]
    if len(reads) < 2:
        return False
    copies = Counter(trees.canonical(x, frame.facts.sizes)[0] for x in trees.reductions(let.value))
    return max(copies.values(), default=0) >= heuristics.MOST_RECOMPUTED_SUMS


def _too_large(group: Group, frame: Frame) -> str:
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
