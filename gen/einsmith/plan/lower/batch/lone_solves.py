"""A batch of small solves as one stage, in a formula that cannot go one item to a lane as a whole,
since it is too large or sums over its batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from einsmith.model.formula import Element, MatrixStatement, Statement
from einsmith.plan.lower import trees
from einsmith.plan.lower.facts import Facts
from einsmith.plan.lower.solves import Solve
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.machine import Machine


@dataclass(frozen=True)
class LoneSolve(trees.Opaque):
    """A factorisation and its only use. Its value just lists the arrays that they read."""

    made: MatrixStatement = field(kw_only=True)
    use: Statement = field(kw_only=True)  # as a user would write it, and so no Solve

    @property
    def statements(self) -> list[Statement]:
        return [self.made, self.use]

    @property
    def whole_letters(self) -> tuple[str, ...]:
        letters = (x for element in trees.elements_of(self) for x in element.indices)
        return tuple(x for x in letters if x not in self.made.batch)


def with_lone_solves(
    statements: Sequence[Statement], facts: Facts, machine: Machine
) -> list[Statement]:
    """With a LoneSolve wherever one suits. The statements' solves must have been isolated."""
    done = list(statements)
    if machine.small or machine.reproducible:
        return done
    for made in (s for s in statements if isinstance(s, MatrixStatement) and s.batch):
        uses = [s for s in done if isinstance(s, Solve) and s.made == made]
        if len(uses) != 1 or not _is_small(uses[0], facts):
            continue
        start, end = done.index(made), done.index(uses[0])
        if trees.names_in(made.value).isdisjoint(s.target.operand for s in done[start:end]):
            done[end] = _joined(uses[0])
            del done[start]
    return done


def _is_small(solve: Solve, facts: Facts) -> bool:
    letters = (*solve.made.axes, *solve.side_letters)
    longest = max(facts.typical([x]) for x in letters)
    return not facts.run_time_rank(letters) and longest <= heuristics.LONGEST_LANE_MATRIX


def _joined(solve: Solve) -> LoneSolve:
    letters = dict(zip(solve.made.batch, solve.batch, strict=True))
    target, value = (trees.renamed(x, letters) for x in (solve.made.target, solve.made.value))
    assert isinstance(target, Element)
    made = replace(solve.made, target=target, value=trees.as_fold(value))
    read = [made.matrix, *filter(None, [solve.sides])]
    summed = dict.fromkeys(x for e in read for x in e.indices if x not in solve.target.indices)
    listed = trees.fold("mul", solve.target.dtype, read, summed)
    return LoneSolve(solve.target, listed, made=made, use=Statement(solve.target, solve.value))
