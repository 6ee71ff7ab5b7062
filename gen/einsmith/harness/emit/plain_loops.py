"""The plain C loops that `einsmith bench` times a kernel against, for templates/bench/loops.m4."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from math import prod

from einsmith.emit.calls import Argument, Call, call
from einsmith.emit.signature import number_parameters, parameter, signature, size_parameter
from einsmith.harness.emit.descriptors import Descriptors, packed
from einsmith.harness.solves import Result, matrix_temporaries, result_of
from einsmith.harness.timed import Timed, shared_index
from einsmith.model import formula
from einsmith.model.arithmetic import ARG_REDUCTIONS, COMPARISONS
from einsmith.model.dtypes import BOOL, I64, Dtype
from einsmith.model.formula import (
    Access,
    Bounds,
    Division,
    Element,
    Expression,
    Fold,
    Function,
    Literal,
    MatrixStatement,
    Position,
    Requirement,
    Statement,
    Subscript,
    Term,
)
from einsmith.model.functions import FUNCTIONS
from einsmith.model.matrices import MATRIX_FUNCTIONS
from einsmith.model.operand import Operand

_MOST_EXPANDED = 1 << 26  # elements of a sparse constant; a larger one is searched


def loop_forms(timed: Timed) -> int:
    return 1 + any(_can_stream(timed, x) for x in timed.loops.formula.statements)


def _can_stream(timed: Timed, statement: Statement) -> bool:
    """Whether the target can hold the sums, so that its last index can be the innermost loop."""
    target, how = statement.target, statement.value.arithmetic
    holds_sums = how.result == how.accumulator and how.reduction not in ("mean", *ARG_REDUCTIONS)
    is_plain = isinstance(target, Access) and not timed.loops.by_name[target.operand].symmetry
    outer = {shared_index(timed.loops), *(loop.letter for loop in statement.loops)}
    row = [x for x in target.indices if x not in outer][-1:]
    has_row = bool(row) and not any(row[0] in x.indices for x in statement.value.bounds)
    is_read = formula.reads(statement.value, target.operand)
    return holds_sums and is_plain and has_row and bool(statement.value.summed) and not is_read


def plain_loops(number: int, timed: Timed, descriptors: Descriptors) -> list[Call]:
    """Form 0 sums each element in a variable. Form 1 streams along rows, where it can."""
    constants = (x for x in timed.kernel.operands if x.role == "constant")
    calls = [y for x in constants for y in descriptors.known(x)] + signature(timed.kernel)
    for form in range(loop_forms(timed)):
        calls += [call("PLAIN", number, form), *_Loops(timed, descriptors).body(form == 1)]
    return calls


class _Loops:
    """Writes one form of the loops. Sizes, operands and variables are named by number."""

    def __init__(self, timed: Timed, descriptors: Descriptors) -> None:
        self.timed, self.kernel, self.descriptors = timed, timed.loops, descriptors
        self.letters = {x: number for number, x in enumerate(timed.sizes)}
        self.made = matrix_temporaries(self.kernel.formula.statements)
        self.arrays = (*self.kernel.operands, *(x for s in self.made.values() for x in _rooms(s)))
        self.operands = {x.name: number for number, x in enumerate(self.arrays)}
        self.outer = shared_index(self.kernel)
        self.fixed = {self.outer}  # the letters of the loops around the statement at hand
        self.clipped = dict(timed.clipped.get(0, {}))
        self.variables = (f"x{n}" for n in count())
        self.calls: list[Call] = []

    def body(self, streams: bool) -> list[Call]:
        for x, letter in self.letters.items():
            size = self.kernel.sizes[x]
            argument = size_parameter(size.follows) if size.follows else ""
            self._add("EXTENT", letter, size.offset, argument)
        for operand in self.arrays:
            self._declare(operand)
        for _ in self._within([self.outer] if self.outer else []):
            self._block(range(len(self.kernel.formula.statements)), 0, streams)
        return [*self.calls, call("END_PLAIN")]

    def _block(self, numbers: Iterable[int], depth: int, streams: bool) -> None:
        """The statements with these numbers, which are all within `depth` loops."""
        statements = self.kernel.formula.statements
        for loop, group in groupby(numbers, lambda n: statements[n].loops[depth : depth + 1]):
            if loop:
                self._add(
                    "REVERSED_LOOP" if loop[0].reverse else "LOOP", self.letters[loop[0].letter]
                )
                self._block(group, depth + 1, streams)
                self._add("CLOSE")
                continue
            for number in group:
                self.clipped = dict(self.timed.clipped.get(number, {}))
                self._add("OPEN", "")
                self._statement(statements[number], streams)
                self._add("CLOSE")

    def _statement(self, statement: Statement, streams: bool) -> None:
        self.fixed = {self.outer, *(loop.letter for loop in statement.loops)}
        if isinstance(statement, Requirement):
            self._add("REQUIRE_THAT", self._value(statement.value))
        elif isinstance(statement, MatrixStatement):
            self._factorising(statement)
        elif solve := self._solve_in(statement):
            self._solving(statement, solve)
        elif streams and _can_stream(self.timed, statement):
            self._streaming(statement)
        else:
            self._summing(statement)

    def _varying(self, indices: Iterable[str]) -> list[str]:
        return [x for x in dict.fromkeys(indices) if x not in self.fixed]

    def _add(self, macro: str, *arguments: Argument) -> None:
        self.calls.append(call(macro, *arguments))

    def _within(
        self, indices: Iterable[str], triangle: Sequence[str] = (), ranges: Sequence[Bounds] = ()
    ) -> Iterator[None]:
        """Open a loop nest, yield once for its body, and close it.

        `triangle` is a row index and a column index, to cover only a lower triangle.
        """
        indices = list(indices)
        bounds = {x.letter: (x.start, x.stop) for x in ranges}
        for x in indices:
            if x in bounds:
                self._add("BOUNDED_LOOP", self.letters[x], *map(self._subscript, bounds[x]))
            elif x in self.clipped:
                self._add("SHORT_LOOP", self.letters[x], self.clipped[x])
            elif triangle and x == triangle[1]:
                self._add("LOWER_LOOP", self.letters[x], self.letters[triangle[0]])
            else:
                self._add("LOOP", self.letters[x])
        yield
        self.calls += [call("CLOSE")] * len(indices)

    def _extents(self, operand: Operand) -> list[Call | int]:
        return [x if isinstance(x, int) else call("SIZE", self.letters[x]) for x in operand.axes]

    def _declare(self, operand: Operand) -> None:
        number, dtype, extents = self.operands[operand.name], operand.dtype, self._extents(operand)
        names = list(number_parameters(self.timed.kernel))[len(self.timed.kernel.size_arguments) :]
        named = dict(zip(self.timed.kernel.stride_arguments, names, strict=True))
        given: dict[int, Argument] = {
            x.axis: named[operand, x] if x.elements is None else x.elements for x in operand.strides
        }
        if operand.role == "temporary" and self.outer:
            given[0], extents[0] = 0, 1
        for axis in reversed(range(len(extents))):
            is_last = axis == len(extents) - 1
            dense = 1 if is_last else call("STEP_OVER", number, axis + 1, extents[axis + 1])
            self._add("STRIDE", number, axis, given.get(axis, dense))
        if operand.role == "temporary":
            self._add("TEMPORARY", number, dtype, extents)
        elif operand.role == "constant" and operand.known:
            total, name = prod(operand.known.shape), self.descriptors.name(operand)
            searched = total > _MOST_EXPANDED and len(operand.known.positions) < total
            self._add("SEARCHED" if searched else "EXPANDED", number, dtype, name, total)
        else:
            self._add(operand.role.upper() + "_ARRAY", number, dtype, parameter(operand))

    def _place(self, element: Element) -> tuple[list[Call], list[Call]]:
        """The element's subscripts, and the bounds checks that they need."""
        if isinstance(element, Access):
            return [call("INDEX", self.letters[x]) for x in element.indices], []
        operand, found, tests = self.kernel.by_name[element.operand], [], []
        for subscript, extent in zip(element.subscripts, self._extents(operand), strict=True):
            name = self._subscript(subscript)
            found.append(Call(name))
            tests += [call("INSIDE", name, extent)] * (operand.fill is not None)
        return found, tests

    def _subscript(self, subscript: Subscript) -> str:
        terms = [call("SCALED", self._index(x), times) for x, times in subscript.terms]
        self._add("SUBSCRIPT", name := next(self.variables), subscript.offset, terms)
        return name

    def _index(self, x: Term) -> str:
        if isinstance(x, Division):
            macro = "REMAINDER_OF" if x.remainder else "QUOTIENT_OF"
            return call(macro, self._subscript(x.dividend), x.divisor)
        return call("INDEX", self.letters[x]) if isinstance(x, str) else self._value(x)

    def _at(self, name: str, place: Sequence[Call]) -> Call:
        number = self.operands[name]
        offsets = [call("OFFSET", number, axis, x) for axis, x in enumerate(place)]
        return call("AT", number, offsets)

    def _value(self, x: Expression) -> str:
        """Add the code that computes `x`, and return the variable that holds it."""
        if isinstance(x, Position):
            value = call("IS_ZERO" if x.is_delta else "AS_SIGNED", self._subscript(x.subscript))
            return self._converted(self._let(I64, value), I64, x.dtype)
        if isinstance(x, Fold) and x.arithmetic.reduction in ARG_REDUCTIONS:
            return self._chosen(x)
        if isinstance(x, Fold):
            how = x.arithmetic
            return self._converted(self._reduced(x), how.accumulator, how.result)
        if isinstance(x, Literal):
            return self._let(x.dtype, call("NUMBER_OF", x.dtype, packed(x.value, x.dtype)))
        if isinstance(x, Function):
            libm, arguments = FUNCTIONS[x.name].libm, list(map(self._value, x.arguments))
            return self._let(x.dtype, call("CALLED", x.name, x.dtype, libm, arguments))
        (place, tests), fill = self._place(x), self.kernel.by_name[x.operand].fill
        loaded = call("LOADED", self._at(x.operand, place), x.dtype)
        if tests and fill is not None:
            outside = call("NUMBER_OF", x.dtype, packed(fill, x.dtype))
            loaded = call("OR_ELSE", tests, loaded, outside)
        return self._let(x.dtype, loaded)

    def _converted(self, value: str, source: Dtype, dtype: Dtype) -> str:
        return value if source == dtype else self._let(dtype, call("CONVERT", value, source, dtype))

    def _let(self, dtype: Dtype, value: Call) -> str:
        """A new variable with this value."""
        self._add("LET", name := next(self.variables), dtype, value)
        return name

    def _term(self, fold: Fold) -> str:
        """One term, in the accumulator's type."""
        how = fold.arithmetic
        pairs = zip(fold.arguments, how.casts, strict=True)
        left, *others = [self._converted(self._value(x), x.dtype, cast) for x, cast in pairs]
        dtype = BOOL if others and how.operation in COMPARISONS else how.casts[0].working
        for right, cast in zip(others, how.casts[1:], strict=True):
            applied = call("APPLY", how.operation, left, right, how.casts[0], cast)
            left = self._let(dtype, applied)
        return self._converted(left, dtype, how.accumulator)

    def _reduced(self, fold: Fold) -> str:
        if not fold.summed:
            return self._term(fold)
        total, dtype = next(self.variables), fold.arithmetic.accumulator
        self._add("START", total, _join(fold), dtype)
        is_mean = fold.arithmetic.reduction == "mean"
        self.calls += [call("START_COUNT", total)] * is_mean
        for _ in self._within(fold.summed, ranges=fold.ranges):
            self._add("JOIN", total, _join(fold), self._term(fold), dtype)
            self.calls += [call("COUNT_TERM", total)] * is_mean
        self.calls += [call("MEAN", total, dtype)] * is_mean
        return total

    def _chosen(self, fold: Fold) -> str:
        index, how = next(self.variables), fold.arithmetic
        self._add("START_CHOICE", index, how.accumulator)
        for _ in self._within(fold.summed, ranges=fold.ranges):
            beats = "gt" if how.reduction == "argmax" else "lt"
            self._add("CHOOSE", index, beats, self._term(fold), self.letters[fold.summed[0]])
        return self._let(how.result, Call(index))

    def _summing(self, statement: Statement) -> None:
        target, how = statement.target, statement.value.arithmetic
        operand = self.kernel.by_name[target.operand]
        indices = self._varying(target.indices)
        is_plain = isinstance(target, Access)
        triangle = target.indices[-2:] if operand.symmetry and self._spans(target) else ()
        reads = formula.reads(statement.value, target.operand)
        # The values wait in a copy if storing them would spoil what is still to be read.
        waits = any(x != target or not is_plain for x in reads)
        if waits:
            self._add("WAITING", how.accumulator, [call("SIZE", self.letters[x]) for x in indices])
            for _ in self._within(indices, triangle):
                self._add("WAIT", self._reduced(statement.value))
            self._add("REWIND")
        for _ in self._within(indices, triangle):
            if waits:
                self._add("RESUME", value := next(self.variables), how.accumulator)
            else:
                value = self._reduced(statement.value)
            self._store(statement, value)

    def _spans(self, target: Element) -> bool:
        """Whether the statement's own loops run over all of the last two axes."""
        return isinstance(target, Access) and self.fixed.isdisjoint(target.indices[-2:])

    def _store(self, statement: Statement, value: str) -> None:
        name, how = statement.target.operand, statement.value.arithmetic
        place, tests = self._place(statement.target)
        element, symmetry = self._at(name, place), self.kernel.by_name[name].symmetry
        if symmetry and not self._spans(statement.target):
            tests.append(call("IS_LOWER", *place[-2:]))
        self._add("ONLY_IF", tests)
        if statement.accumulate:
            old = self._let(how.result, call("LOADED", element, how.result))
            old = self._converted(old, how.result, how.accumulator)
            joined = call("APPLY", _join(statement.value), value, old, *[how.accumulator] * 2)
            value = self._let(how.accumulator, joined)
        self._add("FINISH", element, value, how.accumulator, how.result)
        if symmetry:
            image = self._at(name, [*place[:-2], place[-1], place[-2]])
            if symmetry == "hermitian":
                self._add("MIRROR_CONJUGATE", image, element, how.result)
            else:
                self._add("MIRROR", image, element)
        self._add("CLOSE")

    def _streaming(self, statement: Statement) -> None:
        target, fold = statement.target, statement.value
        *outer, last = self._varying(target.indices)
        element = self._at(target.operand, self._place(target)[0])
        for _ in self._within(outer):
            for _ in () if statement.accumulate else self._within([last]):
                self._add("CLEAR", element, _join(fold), fold.dtype)
            for _ in self._within([*fold.summed, last], ranges=fold.ranges):
                self._add("JOIN", element, _join(fold), self._term(fold), fold.dtype)

    def _solve_in(self, statement: Statement) -> Result | None:
        """The statement as one solve for each right side, if that cannot spoil a later side."""
        found, name = result_of(statement, self.made), statement.target.operand
        spoils = bool(formula.reads(statement.value, name))
        is_solve = found and found.sides and not self.kernel.by_name[name].symmetry
        return found if is_solve and not spoils else None

    def _item(self, room: Operand, batch: Sequence[str], *place: Call) -> Call:
        """An element of one of a matrix's rooms, or else its first."""
        return self._at(room.name, [*(call("INDEX", self.letters[x]) for x in batch), *place])

    def _factors(self, made: MatrixStatement, batch: Sequence[str]) -> Call:
        arrays = (self._item(room, batch) for room in _rooms(made)[:2])
        return call("FACTORS_AT", made.function, *(self.letters[x] for x in made.axes), *arrays)

    def _factorising(self, made: MatrixStatement) -> None:
        name, dtype, (factors, _, vector) = made.target.operand, made.target.dtype, _rooms(made)
        readers = (s for s in self.kernel.formula.statements if formula.reads(s.value, name))
        is_formed = any(
            len(formula.reads(s.value, name)) > 1 or not self._solves_with(s, made) for s in readers
        )
        for _ in self._within(self._varying(made.batch)):
            for _ in self._within(made.axes):
                place = (call("INDEX", self.letters[x]) for x in made.axes)
                element = self._item(factors, made.batch, *place)
                self._add("FINISH", element, self._value(made.value), dtype, dtype)
            failure = call("NOTE_SINGULAR" if made.batch else "RETURN_SINGULAR")
            can_fail = MATRIX_FUNCTIONS[made.function].can_fail
            self._add(
                "FACTORISE", dtype, self._factors(made, made.batch), failure if can_fail else ""
            )
            if is_formed:
                value = self._item(self.kernel.by_name[name], made.batch)
                room = self._item(vector, made.batch)
                self._add("FORM_FROM", dtype, self._factors(made, made.batch), room, value)

    def _solves_with(self, statement: Statement, made: MatrixStatement) -> bool:
        solve = self._solve_in(statement)
        return solve is not None and solve.made == made

    def _solving(self, statement: Statement, solve: Result) -> None:
        assert solve.sides
        dtype, vector, start = solve.element.dtype, _rooms(solve.made)[2], Call("0")

        def entry(letter: str) -> Call:
            return self._item(vector, solve.batch, start, call("INDEX", self.letters[letter]))

        for _ in self._within(
            x for x in self._varying(statement.target.indices) if x != solve.kept
        ):
            for _ in self._within([solve.summed]):
                sides = Function("neg", (solve.sides,)) if solve.negated else solve.sides
                self._add("FINISH", entry(solve.summed), self._value(sides), dtype, dtype)
            factors = self._factors(solve.made, solve.batch)
            self._add(
                "SOLVE_WITH", dtype, factors, solve.transposed, self._item(vector, solve.batch)
            )
            for _ in self._within([solve.kept]):
                element = self._at(statement.target.operand, self._place(statement.target)[0])
                self._add("FINISH", element, entry(solve.kept), dtype, dtype)


def _rooms(made: MatrixStatement) -> list[Operand]:
    """The arrays `a`, `r` and `x` of templates/bench/matrices.h, for each matrix of the batch."""
    rows, columns = made.axes
    shapes: dict[str, tuple[str | int, ...]] = {
        "a": made.axes,
        "r": (columns, columns),
        "x": (2, rows),
    }
    name, dtype = made.target.operand, made.target.dtype
    return [
        Operand(f"{x} of {name}", dtype, "temporary", (*made.batch, *axes))
        for x, axes in shapes.items()
    ]


def _join(fold: Fold) -> str:
    return "add" if fold.arithmetic.reduction == "mean" else fold.arithmetic.reduction
