"""Stage a sparse product through scratch, to transpose an operand or to update one in place."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from einsmith.plan.ir.numbers import Number, ceil_div
from einsmith.plan.ir.problem import Problem, View, copy, dense_strides
from einsmith.plan.ir.schedule import Schedule, Solve, in_turn
from einsmith.plan.ir.steps import Scratch
from einsmith.plan.machine import heuristics
from einsmith.plan.machine.solver import Solver
from einsmith.plan.sparse.product import SparseProduct, only_stores
from einsmith.plan.transform import blocking


def scoped(parts: list[Schedule], main: Schedule, *scratch: Scratch) -> Schedule:
    """One part after another in a scope. `main` is the one whose choices stand for the whole."""
    short = all(part.short_vectors for part in parts)
    return replace(in_turn(parts, main), short_vectors=short).after(*scratch)


def elementwise(problem: Problem, sums: View) -> Problem:
    """What is left of a product whose sums are in `sums`: its epilogue and its stores."""
    return replace(problem, extents={x: problem.extents[x] for x in problem.free}, inputs=(sums,))


def _restricted(problem: Problem, letter: str, span: range) -> Problem:
    """The problem over a span of one letter, keeping its triangle if that still covers enough."""
    keeps = span.start == 0 or letter == (problem.triangle or ("", ""))[1]
    part = problem.part(letter, span.start, len(span))
    triangle = problem.triangle if keeps else part.triangle
    return replace(part, accumulate=problem.accumulate, triangle=triangle)


def changed_rows(product: SparseProduct, solve: Solve, inner: Solve) -> Schedule | None:
    """An update in place without its leading and trailing identity rows; None if it has none."""
    problem = product.problem
    if not (product.fixed and len(product.row_axes) == len(product.column_axes) == 1):
        return None
    [row], [column] = product.row_axes, product.column_axes
    changed = [index for index in product.all_rows() if not product.is_identity(index)]
    span = range(changed[0][0], changed[-1][0] + 1) if changed else range(0)
    if len(span) == row.extent:
        return None
    parts, main = [], Schedule("identity")
    if span:
        last = max((term.column[0] for n in span for term in product.terms((n,))), default=0)
        part = _restricted(_restricted(problem, row.letter, span), column.letter, range(last + 1))
        if part.triangle and part.triangle[0] == row.letter:
            across = part.triangle[1]
            if isinstance(extent := part.extents[across], int):
                part = _restricted(part, across, range(min(extent, span.stop)))
        parts.append(inner(part))
        main = parts[0].under("changed rows", along=row.letter, start=span.start, stop=span.stop)
    for rest in (range(span.start), range(span.stop, row.extent)):
        if rest and not only_stores(problem):  # an identity row still goes through the epilogue
            part = _restricted(problem, row.letter, rest)
            parts.append(solve(elementwise(part, part.output)))
    return scoped(parts, main)


@dataclass(frozen=True)
class Staging:
    """A product whose chosen operands pass through scratch that is contiguous along `letter`."""

    solve: Solver
    direct: Callable[[Problem, Solver], Iterator[Schedule]]  # plans the product on the scratch
    dense_free: list[str]  # the letters that may be blocked, to bound the scratch
    letter: str | None
    inputs: tuple[int, ...]  # those that are copied in first
    output: bool  # the sums are copied out afterwards

    def _elements(self, problem: Problem, *without: str) -> float:
        """The most scratch that the operands take, for one index of each letter of `without`."""
        views = [*(problem.inputs[n] for n in self.inputs), *[problem.output] * self.output]
        return sum(problem.capacity(view.strides.keys() - without) for view in views)

    def _lanes(self, problem: Problem) -> int:
        vectors = self.solve.machine.vectors(problem)
        return vectors[0].lanes if vectors and self.letter else 1

    def fits(self, problem: Problem) -> bool:
        """True if the smallest block fits in scratch."""
        least = self._elements(problem, *self.dense_free)
        lanes = self._lanes(problem) if self.inputs else 1
        return least * lanes * problem.work.size <= problem.scratch

    def schedule(self, problem: Problem) -> Schedule:
        """Block the problem until its scratch fits, along `letter` last, and stage each block."""
        room, lanes, letter = problem.scratch // 2, self._lanes(problem), self.letter
        if self.solve.machine.small:
            room = min(room, heuristics.SMALL_CODE_STAGING_BYTES)
        room //= problem.work.size
        long = [x for x in self.dense_free if problem.capacity([x]) > (lanes if x == letter else 1)]
        if self._elements(problem) <= room or not long:
            return self._staged(problem)
        cut, size = min(long, key=lambda x: x == letter), 1
        if cut == letter:
            most = min(int(room // self._elements(problem, cut)), problem.typical([cut]) - 1)
            size = max(1, most // lanes) * lanes
        return blocking.blocked(problem, cut, size, self.schedule)

    def _staged(self, problem: Problem) -> Schedule:
        machine, declared = self.solve.machine, list[Scratch]()

        def scratch(name: str, view: View) -> View:
            letters = sorted(view.strides, key=lambda x: x == self.letter)
            extents: dict[str, Number] = {x: problem.typical([x]) for x in letters}
            count = problem.typical(x for x in letters if x != self.letter)
            if self.letter and self.letter in letters:  # pad its rows to whole vectors
                lanes = 1 if machine.small else self._lanes(problem)
                pitch = ceil_div(problem.typical([self.letter]), lanes) * lanes
                extents[self.letter], count = pitch, count * pitch
            declared.append(Scratch(name := problem.fresh(name), problem.work, count))
            return View(name, problem.work, dense_strides(letters, extents), scratch=True)

        inputs, before, after = list(problem.inputs), [], []
        for n in self.inputs:
            inputs[n] = scratch(f"transposed{n}", inputs[n])
            before.append(self.solve(copy(problem.inputs[n], inputs[n], problem)))
        inner = replace(problem, inputs=tuple(inputs))
        if self.output:
            sums = scratch("sparse_sums", problem.output)
            # The copy reads every sum, so none may be left out that it would not overwrite.
            inner = replace(inner, output=sums, accumulate=0, divisor=None, epilogue_ops=())
            after = [self._copy_out(problem, sums)]
        main = min(self.direct(inner, self.solve), key=lambda schedule: schedule.cycles)
        named = main.under("staging through scratch", operands=len(declared))
        whole = scoped([*before, main, *after], named, *declared)
        forwarding = machine.cpu.pass_forwarding_cycles * len(declared)
        return replace(whole, cycles=whole.cycles + forwarding)

    def _copy_out(self, problem: Problem, sums: View) -> Schedule:
        contiguous = problem.innermost in (None, self.letter)
        if only_stores(problem) or contiguous or self.solve.machine.small:
            return self.solve(elementwise(problem, sums))
        # Only a plain copy is transposed in registers, so the epilogue takes a pass of its own.
        letters = sorted(problem.free, key=lambda x: x == problem.innermost)
        declared, view = blocking.temporary(problem, "transposed_sums", letters)
        parts = [self.solve(copy(sums, view, problem)), self.solve(elementwise(problem, view))]
        return scoped(parts, parts[0], declared)
